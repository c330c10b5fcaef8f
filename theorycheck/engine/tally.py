"""The running totals of a search: its budget, its counts, and the cases that came nearest to failing."""

import heapq
import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from theorycheck.engine.probe import EXCUSED, UNDECIDED, Probe, Spent
from theorycheck.engine.projecting import Projector
from theorycheck.engine.reading import UNMET, Reading
from theorycheck.spaces.domain import Point

_TINY = 1e-4  # sides that stay below this share of the inputs' size get a tolerance of their own
_MOST_SHOWN = 64
_CONTENDERS = 8
_PROJECTING_COST = 0.25  # in cases, for each call: it ends at the equalities, and is not scored
_EXCUSE_COST = 20  # in cases: an excuse takes an exact replay


class Misses:
    """The cases in which one relation came nearest to failing, by each of three measures.

    The widest gap may be rounding in large sides, and the largest excess rounding beside a zero. So the
    largest excess is kept apart for every three orders of magnitude of the gap.
    """

    def __init__(self, point: Point) -> None:
        self.gap = self.ratio = -math.inf
        self.widest = self.tightest = point
        self.excesses: dict[int, tuple[float, Point]] = {}

    def nearest(self) -> Point:
        return self.widest if self.gap > 0 or self.ratio == -math.inf else self.tightest

    def others(self) -> list[Point]:
        by_gap = [point for _, (_, point) in sorted(self.excesses.items(), reverse=True)]
        return [self.tightest, self.widest, *by_gap]

    def absorb(self, other: "Misses") -> None:
        if other.gap > self.gap:
            self.gap, self.widest = other.gap, other.widest
        if other.ratio > self.ratio:
            self.ratio, self.tightest = other.ratio, other.tightest
        for order, (excess, point) in other.excesses.items():
            if order not in self.excesses or excess > self.excesses[order][0]:
                self.excesses[order] = excess, point


@dataclass
class Tally:
    """A probe under a budget, with the counts that a verdict rests on."""

    probe: Probe
    most: float = math.inf
    deadline: float = math.inf
    cases: int = 0
    charged: float = 0.0
    """What it has cost, in cases, to excuse cases and to move them onto equalities."""
    informative: int = 0
    unmet: int = 0
    undecided: int = 0
    kinds: Counter[str] = field(default_factory=Counter)
    gap: float = -math.inf
    ratio: float = -math.inf
    size: float = 0.0
    tightest: Point | None = None
    ratios: dict[tuple[str | int, str], float] = field(default_factory=dict)
    """The largest ratio of each relation, by its label or place, and its sign."""
    shown: list[Point] = field(default_factory=list)
    """Cases with a ratio, spread evenly over the run: every ``stride``-th."""
    stride: int = 8
    misses: list[Misses] = field(default_factory=list)
    """One for each relation that the claim returns."""
    contenders: list[tuple[float, int, Point]] = field(default_factory=list)
    """The cases of a probabilistic claim that looked hardest, as a heap."""
    round_ends: float = math.inf
    """What will have been spent when the present round of a lane ends."""
    pause_at: float = math.inf
    should_stop: Callable[[], bool] = bool
    """Asked once, after ``pause_at`` cases."""

    def __post_init__(self) -> None:
        self.projector = Projector(self.probe)

    @property
    def timed_out(self) -> bool:
        return time.perf_counter() > self.deadline

    @property
    def spent(self) -> float:
        return self.cases + self.charged

    def rescale(self) -> None:
        """Let the tolerance follow the sides, if they have only ever been tiny."""
        share = self.size / self.probe.unit
        self.probe.scale = share if 0 < share < _TINY else 1.0

    def reach(self, point: Point) -> Reading:
        """As `read`, but the case is first moved, in place, onto any equalities that the claim assumes."""
        probe, projector = self.probe, self.projector
        while True:
            is_on = not projector.is_needed or projector.move(point)
            missed = probe.missed_equalities
            if projector.calls:
                self.charged += _PROJECTING_COST * projector.calls
                projector.calls = 0
            reading = self.read(point)
            if probe.missed_equalities == missed or not is_on or not projector.notice(point):
                return reading

    def read(self, point: Point) -> Reading:
        spent = self.cases + self.charged
        if spent >= self.most or spent >= self.round_ends or time.perf_counter() > self.deadline:
            raise Spent
        if self.cases == self.pause_at and self.should_stop():
            raise Spent
        self.cases += 1
        reading = self.probe.read(point)
        if reading.informative:
            self._count(point, reading)
        elif reading is UNDECIDED:
            self.undecided += 1
        elif reading.score <= UNMET:
            self.unmet += 1
            if reading is EXCUSED:
                self.charged += _EXCUSE_COST
        if reading.score <= 0:
            self._nominate(point, reading.margins)
        if reading.kinds:
            for kind, met in reading.kinds.items():
                self.kinds[kind] += met
        return reading

    def absorb(self, other: "Tally") -> None:
        """Add the totals of another tally of the same claim, which is not probabilistic."""
        self.cases += other.cases
        self.charged += other.charged
        self.informative += other.informative
        self.unmet += other.unmet
        self.undecided += other.undecided
        self.kinds.update(other.kinds)
        if (other.ratio, other.gap) > (self.ratio, self.gap):
            self.ratio, self.tightest = other.ratio, other.tightest
        self.gap, self.size = max(self.gap, other.gap), max(self.size, other.size)
        for key, ratio in other.ratios.items():
            self.ratios[key] = max(ratio, self.ratios.get(key, -math.inf))
        for ours, theirs in zip(self.misses, other.misses, strict=False):
            ours.absorb(theirs)
        self.misses += other.misses[len(self.misses) :]

    def _count(self, point: Point, reading: Reading) -> None:
        self.informative += 1
        if reading.size > self.size:
            self.size = reading.size
        if self.probe.probabilistic:
            keep = heapq.heappush if len(self.contenders) < _CONTENDERS else heapq.heappushpop
            keep(self.contenders, (reading.score, self.cases, point))
        if reading.score > 0:  # a violation counts only once it is confirmed
            return
        self.keep_ratios(reading)
        if reading.ratio > self.ratio or (self.ratio == -math.inf and reading.gap > self.gap):
            self.ratio, self.tightest = reading.ratio, point
        if self.informative % self.stride == 0 and reading.ratio > 0:
            self.shown.append(point)
            if len(self.shown) > _MOST_SHOWN:
                self.shown, self.stride = self.shown[1::2], 2 * self.stride
        if reading.gap > self.gap:
            self.gap = reading.gap

    def keep_ratios(self, reading: Reading) -> None:
        for name, sign, ratio in reading.ratios:
            if ratio >= self.ratios.get((name, sign), -math.inf):
                self.ratios[name, sign] = ratio

    def _nominate(self, point: Point, margins: Any) -> None:
        while len(self.misses) < len(margins):
            self.misses.append(Misses(point))
        for misses, (_, gap, ratio, _, _, excess) in zip(self.misses, margins, strict=False):
            if gap > misses.gap:
                misses.gap, misses.widest = gap, point
            if ratio > misses.ratio:
                misses.ratio, misses.tightest = ratio, point
            if excess:
                order = int(math.log10(gap) // 3)
                if order not in misses.excesses or excess > misses.excesses[order][0]:
                    misses.excesses[order] = excess, point
