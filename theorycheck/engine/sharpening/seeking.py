"""The largest ratio at each setting, by sweeps that carry cases from one setting to the next."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from theorycheck.engine.certify import ExactRun
from theorycheck.engine.claims import Claim
from theorycheck.engine.climbs import ascend, climb
from theorycheck.engine.probe import Probe, Spent
from theorycheck.engine.reading import Reading
from theorycheck.engine.search import search
from theorycheck.engine.sharpening.ratios import exact_ratio, float_ratio, larger_side, replayed, with_factor
from theorycheck.engine.sharpening.ridges import follow_ridge
from theorycheck.engine.sharpening.variable import Variable
from theorycheck.engine.simplify import Simplifier
from theorycheck.engine.solving import Solver
from theorycheck.engine.tally import Tally
from theorycheck.errors import InputError
from theorycheck.spaces.domain import Point
from theorycheck.spaces.families import uniform

_ABOVE = 1.02  # a climb aims this far above the best ratio, and stops when it only creeps towards that
_FIRST_LOOK = 0.15  # of a search's cases: enough to learn the size of the ratio
_STARTS = 3  # of the carried cases, the best are climbed from
_BASE_PATIENCE, _PATIENCE_PER_ENTRY = 40, 6
_LOSS = 0.05  # of a ratio, which a ridge easily wins back
_UNSEEN_LOSS = 2e-4
_SAME = 1e-6  # an exact ratio this near to that of floats shows that they broke no tie differently


@dataclass(frozen=True)
class Found:
    """A case of the claim, and its ratio. That is exact if there was a ``replay`` with sides."""

    point: Point
    ratio: float
    replay: ExactRun

    @property
    def certified(self) -> bool:
        return self.replay.broken is not None


def better(known: Found | None, found: Found | None) -> Found | None:
    return found if found and (not known or found.ratio > known.ratio) else known


@dataclass
class Records(Tally):
    """A tally of the claim with a ``factor`` in it. It keeps each case that beat all before it."""

    factor: float = 1.0
    records: list[tuple[float, Point]] = field(default_factory=list)

    def read(self, point: Point) -> Reading:
        reading = super().read(point)
        if reading.informative:
            ratio = self.factor * float_ratio(reading)
            if not self.records or ratio > self.records[-1][0]:
                self.records.append((ratio, point))
        return reading

    def score(self, point: Point) -> float:
        return self.reach(point).score

    def own(self, point: Point) -> Point:
        """A case of the claim as one of this setting. It is a copy, since `score` may move it."""
        return Point(self.probe.claim.domain.layout(point.layout.sizes), point.x.copy())


class Seeker:
    """Searches one claim at any setting, under one budget."""

    def __init__(
        self, claim: Claim, variable: Variable, seed: int, before_call: Callable[[Point], None]
    ) -> None:
        self.claim, self.variable, self.rng = claim, variable, np.random.default_rng(seed)
        self.probe = Probe(claim)
        self.probe.before_call = before_call
        self.cases, self.most, self.deadline = 0, math.inf, math.inf
        self.scale = 1.0  # of the tolerance

    @property
    def is_spent(self) -> bool:
        return self.cases >= self.most or time.perf_counter() > self.deadline

    @contextlib.contextmanager
    def off_budget(self) -> Iterator[None]:
        """For a short search that must be finished, however much of the budget is left."""
        budget, self.most, self.deadline = (self.most, self.deadline), math.inf, math.inf
        yield
        self.most, self.deadline = budget

    @contextlib.contextmanager
    def counting(self, value: float, factor: float, cases: float) -> Iterator[Records]:
        """A tally at one setting. The block ends quietly when its ``cases`` are spent."""
        factor = factor if 0 < factor < math.inf else 1.0
        probe = Probe(with_factor(self.claim, self.variable.pinned(self.claim, value), factor))
        probe.before_call, probe.scale = self.probe.before_call, self.scale
        probe.in_exact = self._is_defined
        tally = Records(probe, min(cases, self.most - self.cases), self.deadline, factor=factor)
        with contextlib.suppress(Spent):
            yield tally
        self.cases += tally.cases

    def _is_defined(self, point: Point) -> bool | None:
        """True where exact numbers excuse a case that floats cannot compute, and otherwise None."""
        return (
            replayed(self.probe, self._of_the_claim(point), floats_agree=False).outcome in ("holds", "unmet")
            or None
        )

    def _on_equalities(self, point: Point) -> Point | None:
        """The case with its last digits moved to meet the assumed equalities, if that keeps its setting."""

        def replay(case: Point) -> None:
            replayed(self.probe, case, floats_agree=False)

        solved = Solver(self.probe, point, replay).solution()
        return (
            solved if solved and point.layout.slices[self.variable.block].start not in solved.shifts else None
        )

    def _of_the_claim(self, point: Point) -> Point:
        return Point(self.claim.domain.layout(point.layout.sizes), point.x)

    def warm_up(self, value: float) -> None:
        """Import and compile before the clock starts. Raises `Mistake` if the claim draws random numbers."""
        with self.counting(value, 1, math.inf) as tally:
            point = uniform(tally.probe.claim.domain, self.rng)
            tally.probe.check_repeatable(point)
            climb(tally.score, point, self.rng, 1)

    def searched(self, value: float, known: Found | None, cases: float) -> Found | None:
        """The best case of a search from random starts, or the ``known`` one if that is better."""
        if known is None and cases * _FIRST_LOOK >= 1:
            known = self._search(value, None, cases * _FIRST_LOOK)
        return self._search(value, known, cases)

    def _search(self, value: float, known: Found | None, cases: float) -> Found | None:
        with self.counting(value, _ABOVE * known.ratio if known else 1, cases) as tally:
            for _ in search(tally, [], self.rng, math.inf):
                pass
        return self.best(tally, known)

    def carried(self, found: Found, value: float, known: Found | None, cases: float) -> Found | None:
        """The best case that one from another setting leads to, or the ``known`` one if that is better."""
        starts: list[tuple[float, Point]] = []
        guesses = {guess.x.tobytes(): guess for guess in self.variable.moved(found.point, value, self.rng)}
        with self.counting(value, found.ratio, cases / 2) as tally:
            for start in guesses.values():
                own = tally.own(start)
                starts.append((tally.score(own), own))
        starts.sort(key=lambda pair: -pair[0])
        known = self.best(tally, known)
        return self.climbed([start for _, start in starts[:_STARTS]], value, known, cases - tally.cases)

    def climbed(
        self, starts: Sequence[Point], value: float, known: Found | None, cases: float
    ) -> Found | None:
        with self.counting(value, _ABOVE * known.ratio if known else 1, cases) as tally:
            for start in starts:
                ascend(tally.score, tally.own(start), self.rng, patience(start), goal=math.inf)
        return self.best(tally, known)

    def refined(self, start: Found, value: float, known: Found | None, cases: float) -> Found | None:
        """The top of the ridge that a case is on, or the ``known`` case if that is better.

        The case is first made simple, at some loss: fewer numbers, and the moves certain.
        """
        if not 0 < start.ratio < math.inf:
            return known
        with self.counting(value, start.ratio, cases) as tally:
            follow_ridge(tally.score, self._simpler(tally, start, _LOSS, cases / 4), self.rng, math.inf)
        return self.best(tally, known)

    def readable(self, found: Found, value: float, cases: float) -> Found:
        """A case with simpler numbers and, to four digits, the same ratio."""
        if not 0 < found.ratio < math.inf:
            return found
        with self.counting(value, found.ratio, math.inf) as tally:
            point = self._simpler(tally, found, _UNSEEN_LOSS / 2, cases)
            simple = self.certified(point, found.ratio * float_ratio(tally.read(point)))
            if (
                simple
                and simple.certified == found.certified
                and abs(simple.ratio / found.ratio - 1) < _UNSEEN_LOSS
            ):
                found = simple
        return found

    def _simpler(self, tally: Records, start: Found, loss: float, cases: float) -> Point:
        def is_near(point: Point) -> float:
            return float_ratio(tally.reach(point)) - (1 - loss)

        return Simplifier(is_near, self.rng, cases, self.deadline).run(tally.own(start.point))

    def best(self, tally: Records, known: Found | None) -> Found | None:
        """The best of a tally's records in exact arithmetic, or the ``known`` case if that is better.

        A climb ends on the edge of a tie or an assumption, where floats may be on the wrong side. Earlier
        records are further from it.
        """
        back = 1
        while back <= len(tally.records):
            ratio, point = tally.records[-back]
            if known and ratio <= known.ratio:
                break
            found = self.certified(point, ratio)
            known = better(known, found)
            if found and found.ratio >= ratio * (1 - _SAME):
                break
            back *= 2
        return known

    def certified(self, point: Point, in_floats: float) -> Found | None:
        """A case with its exact ratio, or with that of floats if the claim cannot be replayed at all."""
        point = self._of_the_claim(point)
        replay = replayed(self.probe, point)
        if replay.outcome == "unmet" and (solved := self._on_equalities(point)):
            replay = dataclasses.replace(replayed(self.probe, solved), solved=solved)
        if (ratio := exact_ratio(replay)) is not None:
            if not ratio.is_finite and (large := larger_side(replay)) < 0:
                raise InputError(
                    f"the larger side can be negative ({large:.3g}), so a factor in front of it is no bound; "
                    "state the claim as tc.le(error, measure), with a measure of at least 0"
                )
            return Found(point, ratio.floats(), replay)
        return Found(point, in_floats, replay) if replay.outcome == "impossible" else None


def patience(point: Point) -> int:
    """The idle steps that end a climb: enough to try each entry several times."""
    return _BASE_PATIENCE + _PATIENCE_PER_ENTRY * point.layout.size


def sweep(seeker: Seeker, settings: Sequence[float], cases: float, refine: bool) -> list[Found | None]:
    """The best case at each setting, from nothing, for about this many cases at each."""
    row: list[Found | None] = []
    last = None
    for value in settings:
        found = seeker.carried(last, value, None, cases / 4) if last else None
        found = seeker.searched(value, found, cases / 4 if last else cases)
        found = found and seeker.climbed([found.point], value, found, cases / 4)
        if found and refine:
            found = seeker.refined(found, value, found, cases)
        row.append(found)
        last = found if found and found.ratio > 0 else last
    carry_along(seeker, settings, row, cases / 4, range(len(settings))[::-1])
    return row


def carry_along(
    seeker: Seeker, settings: Sequence[float], row: list[Found | None], cases: float, order: Sequence[int]
) -> None:
    """Improve each case of a row from the one before it in this ``order``."""
    last = None
    for i in order:
        if last:
            row[i] = seeker.carried(last, settings[i], row[i], cases)
        if (found := row[i]) and found.ratio > 0:
            last = found
