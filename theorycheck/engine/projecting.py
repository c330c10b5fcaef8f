"""Moving a case onto the equalities that a claim assumes, in floats. No random case would meet them."""

import numpy as np

from theorycheck.engine.probe import Probe
from theorycheck.engine.relations import Residual, Site
from theorycheck.engine.residuals import NEAR, checks_among, ends, joined, residuals
from theorycheck.kernels.moves import SIMPLEX
from theorycheck.spaces.domain import Layout, Point
from theorycheck.validation import Array

MOST_ENTRIES = 600
"""The largest case that is moved. Each entry costs a call of the claim."""

_STEP = 1e-7  # of a range, for a derivative: about the square root of a float's precision
_ROUNDING = 1e-15  # what making a row sum to 1 again may move an entry by
_MOST_STEPS = 14  # a regular root takes about eight; one that takes more is singular, or out of range
_NO_PROGRESS = 4  # times the first residual: the slopes no longer apply
_UNSTUCK = 0.02  # of a range: the room that an entry at its bound is lent, once the others have not sufficed
_INDEPENDENT = 1e-11  # the squares of the singular values that count, beside the largest


class Projector:
    """Gauss-Newton steps, with Broyden's update between them, on slopes that are kept from case to case.

    A step is shared among the entries by their room to move. So one at its bound stays there if the others
    can do without it, which keeps the sparse cases in which most bounds are tight.
    """

    def __init__(self, probe: Probe) -> None:
        self.probe, self.calls = probe, 0
        self.is_needed = False
        self.moved_onto = set[Site]()
        self._counts: dict[Layout, int] = {}  # of the equalities, which may follow the sizes
        self._slopes: dict[Layout, Array] = {}
        self._checks = set[Site]()  # of the case that is being moved

    def notice(self, point: Point) -> bool:
        """Learn of the equalities that the claim reaches at a case. Says whether any is new."""
        layout = point.layout
        if self.probe.probabilistic or layout.size > MOST_ENTRIES:  # trials have no exact word on equalities
            return False
        found = residuals(self._call, point)
        if len(found) <= self._counts.get(layout, 0) or joined(found).dtype.kind != "f":
            return False
        self._counts[layout], self.is_needed = len(found), True
        self._slopes.pop(layout, None)
        return True

    def move(self, point: Point, frozen: Array | None = None) -> bool:
        """Move a case onto the equalities in place, if that can be done without its ``frozen`` entries."""
        layout = point.layout
        if layout not in self._counts and not self.notice(point):
            return True
        found, self._checks = residuals(self._call, point, self._counts[layout]), set()
        if any(residual.is_met and residual.missed for residual in found):
            # A case that passes a check of convergence must not be dragged to where the iteration is exact.
            self._checks = checks_among(found, self._call, point, NEAR)
        first = self._residual(point) if self._checks else _as_one(found)
        if first is None or not first.missed:
            return first is not None
        if frozen is not None and frozen.all():
            return False
        known = self._slopes.get(layout)
        moved = None
        if known is not None and len(known) == len(first.values):
            moved = self._newton(point, first.values, known, frozen, 0.0)
        if moved is None:
            slopes = self._slopes[layout] = self.slopes(point, first.values)
            moved = self._newton(point, first.values, slopes, frozen, 0.0)
            moved = moved or self._newton(point, first.values, slopes, frozen, _UNSTUCK)
        if moved is not None:
            point.x[:] = moved.x
            self.moved_onto |= {part.site for part in found if part.site and part.missed} - self._checks
        return moved is not None

    def slopes(self, point: Point, values: Array) -> Array:
        """The derivative of the residual ``values`` in each entry. A row of probabilities keeps its sum."""
        layout, (lows, highs) = point.layout, ends(point)
        slopes = np.zeros((len(values), layout.size))
        steps = _STEP * (highs - lows)
        steps[point.x + steps > highs] *= -1

        def change(part: int | slice, step: Array) -> Array:
            x = point.x.copy()
            x[part] += step
            moved = self._residual(layout.confined(x))
            return moved.values - values if moved and len(moved.values) == len(values) else 0 * values

        for b, cut in enumerate(layout.slices):
            if layout.table[b, 0] == SIMPLEX:
                steps[cut] = _STEP
            uneven = np.sqrt(np.arange(cut.start, cut.stop) + 2)  # so that no two changes cancel
            if steps[cut].any() and change(cut, steps[cut] * uneven / uneven[-1]).any():
                for k in range(cut.start, cut.stop):
                    slopes[:, k] = change(k, steps[k]) / steps[k]
        return slopes

    def _residual(self, point: Point) -> Residual | None:
        return _as_one(residuals(self._call, point, self._counts[point.layout], self._checks))

    def _call(self, point: Point) -> None:
        self.calls += 1
        self.probe.call(point)

    def _newton(
        self, point: Point, values: Array, slopes: Array, frozen: Array | None, lent: float
    ) -> Point | None:
        layout, most = point.layout, _NO_PROGRESS**2 * (values @ values)
        inverse = _inverse(point, slopes, frozen, lent)
        for _ in range(_MOST_STEPS):
            aim = point.x - inverse @ values
            if not np.isfinite(aim).all():
                return None
            moved = layout.confined(aim.copy())
            now = self._residual(moved)
            if now is None or len(now.values) != len(values) or now.values @ now.values > most:
                return None
            if not now.missed:
                return moved
            step, change = moved.x - point.x, now.values - values
            if not change @ change:
                return None
            met_a_bound = abs(moved.x - aim).max() > _STEP * abs(step).max() + _ROUNDING
            if met_a_bound:  # and has no room left there
                inverse = _inverse(moved, slopes, frozen, lent)
            else:
                inverse += np.outer(step - inverse @ change, change / (change @ change))
            point, values = moved, now.values
        return None


def _as_one(found: list[Residual]) -> Residual | None:
    """All the equalities as one. None if the claim did not get to them, or one is not finite."""
    if not found or not np.isfinite(values := joined(found).astype(float)).all():
        return None
    return Residual(values, any(residual.missed for residual in found))


def _inverse(point: Point, slopes: Array, frozen: Array | None, lent: float) -> Array:
    """The matrix from a residual to the least step that would make it, each entry weighed by its room."""
    layout, (lows, highs) = point.layout, ends(point)
    room = (np.minimum(point.x - lows, highs - point.x) + lent * (highs - lows)) * (highs - lows)
    if frozen is not None:
        room[frozen] = 0
    weighed = slopes * room
    for cut, (kind, _, rows, width, _) in zip(layout.slices, layout.table.tolist(), strict=True):
        if kind == SIMPLEX:  # what one outcome gains, the others lose
            part, shares = weighed[:, cut].reshape(-1, rows, width), room[cut].reshape(rows, width)
            totals = np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
            weighed[:, cut] -= (part.sum(axis=2, keepdims=True) * (shares / totals)).reshape(len(part), -1)
    squares, axes = np.linalg.eigh(weighed @ slopes.T)
    kept = squares > _INDEPENDENT * squares[-1]  # equalities are often redundant, as in μP = μ
    return weighed.T @ (axes[:, kept] / squares[kept]) @ axes[:, kept].T
