"""From a case that meets the assumed equalities within rounding, to one beside it that meets them exactly.

Most equalities are linear in some of the entries, as values are in the rewards. Those are solved for in
fractions. This only proposes a case: a whole replay then checks the assumptions as they are written.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from theorycheck.engine.probe import Probe
from theorycheck.engine.projecting import MOST_ENTRIES
from theorycheck.engine.reading import read
from theorycheck.engine.relations import Unmet, evaluation, relations_of
from theorycheck.engine.residuals import FAR, checks_among, ends, joined, residuals
from theorycheck.kernels.moves import SIMPLEX
from theorycheck.spaces.domain import Point
from theorycheck.validation import Array, floats

MAGNIFIED = 1e4
"""By so much may a bound magnify an error in what it assumes: the longest default horizon."""

_DUST = 1e-12  # of a range: an entry this near to its bound is meant to be on it
_LAST_DIGITS = 1e-10  # of a range: no entry moves further
_STEP = 1e-4  # of a range: a bend then shows well above rounding, and a kink is seldom crossed
_BEND = 1e-7  # of the change that a step makes: a residual that bends less is taken for linear
_NOISE = 1e-13  # the rounding in a residual whose terms are of order 1
_FINE = 1e-3  # of a step, for a slope at the case itself
_INDEPENDENT = 1e-4  # the share of an entry's effect that the entries before it must not have had
_EXACT_STEP = 2**60  # its inverse: any step gives a linear map exactly, and this one crosses no kink


class Shifted(Point):
    """A case whose rational form has ``shifts`` added to some entries."""

    shifts: dict[int, Any]

    def _rational(self, lifter: Any) -> Any:
        x = super()._rational(lifter)
        for k, shift in self.shifts.items():
            x[k] += shift
        return x


class _Unknown(NamedTuple):
    """An entry of a ``block``. A probability is taken from the largest of its row, which is its ``payer``."""

    block: int
    entry: int
    payer: int | None
    step: float


class Solver:
    """``replay`` runs the claim on a case in exact arithmetic."""

    def __init__(self, probe: Probe, point: Point, replay: Callable[[Point], None]) -> None:
        self.probe, self.replay, self.point = probe, replay, point
        self.count = 0
        self.missing: Array | None = None  # the exact residual, if it is one of rounding alone
        if point.layout.size > MOST_ENTRIES or not (found := residuals(probe.call, point)):
            return
        self.checks = checks_among(found, probe.call, point, FAR)
        if self.checks:
            found = residuals(probe.call, point, checks=self.checks)
        if any(residual.missed for residual in found) or joined(found).dtype.kind != "f":
            return
        self.count, self.values = len(found), joined(found)
        missing = self._exactly(point)
        if missing is not None and np.any(floats(missing)):
            self.missing = missing

    def solution(self) -> Shifted | None:
        """The case that meets the equalities exactly, if this one just misses them and one is found."""
        if self.missing is None:
            return None
        lows, highs = ends(self.point)
        x, dust = self.point.x.copy(), _DUST * (highs - lows)
        for end in (lows, highs):
            np.copyto(x, end, where=abs(x - end) < dust)
        base = self.point.layout.confined(x)
        if (missing := self._exactly(base)) is None or (values := self._in_floats(base, [])) is None:
            return None
        unknowns, tried = list(_unknowns(base)), set[tuple[_Unknown, ...]]()
        # Features and weights come last among the inputs, and an equality is most often linear in those.
        for first in sorted({unknown.block for unknown in unknowns}, reverse=True) or [0]:
            ordered = sorted(unknowns, key=lambda unknown: unknown.block != first)
            if (chosen := self._linear(base, values, ordered)) not in tried:
                tried.add(chosen)
                if solved := self._solve(base, missing, chosen):
                    return solved
        return None

    def has_root_nearby(self) -> bool:
        """Whether a change in the last digits would remove the exact residual, to first order.

        That is not so if it would also remove a failure, which the residual then caused.
        """
        if self.missing is None:
            return False
        changes = {u: self._in_floats(self.point, [(u, _FINE)]) for u in _unknowns(self.point)}
        columns = {u: (now - self.values) / (_FINE * _STEP) for u, now in changes.items() if now is not None}
        if not columns:
            return False
        slopes, missing = np.array(list(columns.values())).T, floats(self.missing)
        step = np.linalg.lstsq(slopes, missing, rcond=_INDEPENDENT)[0]
        is_removed = abs(slopes @ step - missing).max() < 10 * _INDEPENDENT * abs(missing).max()
        # At a double root these slopes are of the size of their own step, and so promise too much.
        if not (is_removed and abs(step).max() < _LAST_DIGITS and abs(slopes).max() > _STEP):
            return False
        root = _moved(self.point, list(zip(columns, -step / _STEP, strict=True)))
        gap = self._gap(self.point)
        return not (gap > 0 and (gap < MAGNIFIED * abs(step).max() or self._gap(root) < gap / 2))

    def _gap(self, point: Point) -> float:
        """The widest gap in floats, or NaN if the claim gives none."""
        probe = self.probe
        try:
            return read(relations_of(probe.call(point)), probe.relative, probe.floor(point)).widest_gap
        except (Exception, SystemExit, Unmet):
            return math.nan

    def _linear(self, base: Point, values: Array, unknowns: list[_Unknown]) -> tuple[_Unknown, ...]:
        """Entries with independent effects, in all of which together the residual seems linear."""
        chosen, basis, expected = list[_Unknown](), np.zeros((0, len(values))), values
        for unknown in unknowns:
            if len(chosen) == len(values):
                break
            if (alone := self._in_floats(base, [(unknown, 1.0)])) is None:
                continue
            effect = alone - values
            new = effect - effect @ basis.T @ basis
            if (size := np.linalg.norm(new)) < _INDEPENDENT * np.linalg.norm(effect) + 10 * _NOISE:
                continue
            together = self._in_floats(base, [*((other, 1.0) for other in chosen), (unknown, 0.5)])
            if together is not None and abs(together - expected - effect / 2).max() < _BEND * size + _NOISE:
                chosen.append(unknown)
                basis, expected = np.vstack([basis, new / size]), expected + effect
        return tuple(chosen)

    def _solve(self, base: Point, missing: Array, unknowns: tuple[_Unknown, ...]) -> Shifted | None:
        from flint import fmpq, fmpq_mat

        from theorycheck.exact.number import Exact

        step, columns = Exact(1) / _EXACT_STEP, []
        for unknown in unknowns:
            if (moved := self._exactly(_shifted(base, {unknown: step}))) is None:
                return None
            columns.append((moved - missing) / step)
        rows = [[number.value for number in row] for row in zip(*columns, -missing, strict=True)]
        if not all(type(number) is fmpq for row in rows for number in row):
            return None
        reduced, rank = fmpq_mat(rows).rref()
        if rank != len(unknowns) or any(reduced[i, i] != 1 for i in range(rank)):
            return None
        solved = _shifted(base, {unknown: Exact(reduced[i, rank]) for i, unknown in enumerate(unknowns)})
        left = self._exactly(solved) if _is_inside(solved) else None
        return solved if left is not None and not np.any(floats(left)) else None

    def _exactly(self, point: Point) -> Array | None:
        from theorycheck.exact import exact_array

        slack, evaluation.slack = evaluation.slack, None  # a reading in floats may be waiting on this replay
        try:
            found = residuals(self.replay, point, self.count, self.checks)
        finally:
            evaluation.slack = slack
        values = [number for residual in found for number in exact_array(residual.values)]
        return exact_array(values) if len(values) == len(self.values) else None

    def _in_floats(self, point: Point, moves: list[tuple[_Unknown, float]]) -> Array | None:
        """The residual once some entries have moved, each by a share of its step."""
        found = residuals(self.probe.call, _moved(point, moves), self.count, self.checks)
        if not found or len(values := joined(found)) != len(self.values) or not np.isfinite(values).all():
            return None
        return values


def _moved(point: Point, moves: list[tuple[_Unknown, float]]) -> Point:
    x = point.x.copy()
    for unknown, share in moves:
        x[unknown.entry] += share * unknown.step
        if unknown.payer is not None:
            x[unknown.payer] -= share * unknown.step
    return Point(point.layout, x)


def _unknowns(point: Point) -> Iterator[_Unknown]:
    """The entries that have room to move, but for γ, which the ranges of others follow.

    Those that are no simple fraction come first, so that a case keeps the numbers that read well.
    """
    from theorycheck.exact.number import simple_fraction

    layout, x = point
    lows, highs = ends(point)
    room, found = np.minimum(x - lows, highs - x), []
    for b, cut in enumerate(layout.slices[1:], 1):
        kind, start, _, width, _ = layout.table[b].tolist()
        for k in range(cut.start, cut.stop):
            row = k - (k - start) % width
            payer = row + int(x[row : row + width].argmax()) if kind == SIMPLEX else None
            if room[k] > _LAST_DIGITS * (highs[k] - lows[k]) and k != payer:
                step = _STEP * (highs[k] - lows[k])
                found.append(_Unknown(b, k, payer, step if x[k] + step < highs[k] else -step))
    yield from sorted(found, key=lambda u: (simple_fraction(float(x[u.entry])) is not None, -room[u.entry]))


def _shifted(base: Point, shifts: dict[_Unknown, Any]) -> Shifted:
    point = Shifted(*base)
    point.shifts = {}
    for unknown, shift in shifts.items():
        point.shifts[unknown.entry] = shift
        if unknown.payer is not None:
            point.shifts[unknown.payer] = point.shifts.get(unknown.payer, 0) - shift
    return point


def _is_inside(point: Shifted) -> bool:
    """Whether the shifts are only in the last digits, and leave every entry exactly within its range."""
    from theorycheck.exact.ranges import inner_end

    x, (lows, highs) = point._rational(None), ends(point)
    return all(
        shift.bound() < _LAST_DIGITS * (highs[k] - lows[k])
        and inner_end(lows[k], 1) <= x[k]
        and x[k] < inner_end(highs[k] - _DUST * abs(highs[k]), -1)  # a top that follows 1/(1−γ) was rounded
        for k, shift in point.shifts.items()
    )
