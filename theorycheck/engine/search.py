"""Looking for a counterexample: Hypothesis first, then climbs on the margin between the two sides.

The chances and sizes here are heuristics. They decide how soon a counterexample is found, never whether it
counts as one; ``benchmarks/refuter.py`` measures a change to them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from theorycheck.engine import patterns
from theorycheck.engine.climbs import FLAT, LEAST_GAIN, ascend, climb
from theorycheck.engine.edges import Score
from theorycheck.engine.probe import Spent
from theorycheck.engine.reading import UNMET
from theorycheck.engine.tally import Tally
from theorycheck.spaces.domain import Layout, Point
from theorycheck.spaces.families import sample

Plan = tuple[str, str]

# A strict score.
_EQUAL_WITHIN = 10  # tolerances: sides this close are equal but for rounding
_SHUNNED = -2.0  # below every informative score, which is at least −1, and above the trivial ones

# Setting up each climb.
_BEST_STARTS = 2  # given cases that are climbed from; the rest of the budget goes to varied starts
_FRESH_DRAWS = 4  # a fresh start is the best of these, which is cheap beside a climb from a poor one
_FOCUS = 0.4  # the chance of following one entry alone, since one that is always tight hides the others
_GRIDS = (2, 2, 4, 4, 6)  # cells to a range: halves, quarters and thirds give exact ties, which floats miss
_HEATS = (0, 0.05, 0.2)  # a cold climb suits a smooth score and a hot one a rugged score, and either may come
_BASE_PATIENCE, _PATIENCE_PER_ENTRY = 15, 3.5  # idle steps: enough to try each entry a few times
_MOST_ENTRIES = 100  # patience stops growing here, or one large case would take the budget
_PATIENCE_TURNS = 40  # patience grows as √(1 + turn/this): once short climbs have failed, try longer ones
_TRIALS_COST = 6  # divides the patience of a probabilistic claim, where each case is many trials
_BUDGET_SHARES = 25  # patience is at most one such share of the budget, which leaves room for many starts
_LEAST_PATIENCE = 6  # the least that a small budget cuts it to, so that a climb can still move

# The sizes of a fresh start. Small cases are quick, and most false claims already fail on one.
_SMALL, _SMALL_AT_FIRST = 0.35, 0.5  # the lasting chance of a small size, and the extra chance in turn 0
_EARLY_TURNS = 8  # the extra chance has halved by then
_STOP_GROWING = 0.6  # the chance that a small size stops at each value, from the least upwards
_ONE_MORE = 0.6  # the chance of adding 1 where the least size is 1, at which many claims are trivial
_LARGEST = 0.3  # the chance that any other size is the largest, where a missing factor of it shows most

# A start from the "elite", the best case so far of each size.
_NEXT_BEST = 0.5  # each is picked half as often as the one above it, so the best does not take every turn
_AS_IT_IS = 0.25  # a draw below this keeps the case, as its climb may only have run out of patience
_RESIZED = 0.7  # one from there up to this resizes it, which no step of a climb can; the rest redraw a part
_ANY_AXIS = 0.5  # otherwise the first axis is resized, which in a model is the states
_GROW = 0.7  # growing is likelier than shrinking, since fresh starts already favour small sizes
_GROWTH = 6  # an axis gains one entry, and one more for each this many, so that large sizes are reached
_REDRAWN = 0.25  # the share of rows drawn afresh: enough to leave a local peak, and keep most of the case

# What each climb follows (see `_guide`), and where it starts: at a random case, at one rounded to a grid, or
# at one of the elite. "ratio" comes most often, since it suits the usual bound with two positive sides.
_PLANS = [
    *[("ratio", "fresh"), ("ratio", "fresh"), ("ratio", "grid"), ("ratio", "elite"), ("spread", "fresh")],
    *[("spread", "grid"), ("ratio", "fresh"), ("spread", "elite"), ("gap", "grid"), ("ratio", "elite")],
    ("gap", "fresh"),
]

# Most false claims fall to a few plain climbs. After those the search goes "deep": it zooms, follows edges,
# climbs on patterns, and persists where a climb has done well. A "kin" start has the sizes of the best case.
_PLAIN_CASES = 3000
_DEEP_SHARES = {  # of the cases, and not of the turns, since a climb on a pattern is far shorter than others
    ("ratio", "pattern"): 5,
    ("ratio", "fresh"): 3,
    ("ratio", "kin"): 4,
    ("ratio", "elite"): 2,
    ("ratio", "grid"): 1,
    ("spread", "pattern"): 1,
    ("spread", "fresh"): 1,
    ("spread", "elite"): 1,
    ("spread", "grid"): 0.5,
    ("gap", "grid"): 0.5,
    ("gap", "fresh"): 0.5,
}
_HANDICAP = 1000  # cases that each plan is taken to have spent already, so that the rarer ones start later
_FAVOURED = 3  # times its share: for the plan that has come nearest, and for "spread" where it applies
_CLEAR_LEAD = 1e-3  # so that a plan does not take the lead by polishing the same peak
_DEEP_PATIENCE = 200  # more idle steps: the short climbs that a small case gets have failed by now
_PROMISING = 0.7  # a climb that beat this share of the earlier ones goes on,
_PERSISTENCE = 3  # with so many times the patience
_PATTERN_GRIDS = (0, 0, 1, 2)  # a long chain mostly needs certain moves and exact ties
_PATTERN_DRAWS = 20  # a pattern is all or nothing more often than a fresh case is

# A count, such as a number of steps, rises only after long walks on the level, mostly at the largest size.
_FEW_RATIOS = 60  # a claim whose ratio has taken no more values than this is taken for a count
_LEAST_RATIO = 1e-6  # a smaller one may be rounding beside a zero
_WALK, _WALK_SHARE = ("ratio", "walk"), 60  # three quarters of the cases
_WALK_PATIENCE = 20  # times the usual
_WALK_ON = 0.6  # the chance of going on from the best level so far, which took long to reach


def search(tally: Tally, starts: list[Point], rng: np.random.Generator, goal: float) -> Iterator[Point]:
    """Yield cases that fail in floats, until the tally's budget is spent. See `Search`."""
    run = Search(tally, rng, goal)
    yield from run.begin(starts)
    yield from run.turns()


@dataclass
class Search:
    """One climb after another, each of which is a turn.

    A climb stops as soon as its score passes ``goal``; with no goal it goes on to the worst violation.
    """

    tally: Tally
    rng: np.random.Generator
    goal: float
    turn: int = 0
    deep: bool = False
    several: bool = False
    """Whether a relation has several entries."""
    queue: list[Point] = field(default_factory=list)
    """Cases to climb from before any other."""
    elite: dict[str, dict[tuple[int, ...], tuple[float, Point]]] = field(default_factory=dict)
    """By measure and sizes, the best case and its score."""
    peaks: dict[str, list[float]] = field(default_factory=dict)
    """By measure, the scores at which climbs ended."""
    ratios: set[float] = field(default_factory=set)
    """The values that the ratio has taken, until they are too many for a count."""
    costs: dict[Plan, float] = field(default_factory=dict)
    """What each deep plan has spent."""
    leader: tuple[float, Plan | None] = (-1.0, None)
    """The highest score that a climb on the ratio ended at, and its plan."""
    _highest: tuple[float, Point] | None = None  # in this turn

    def begin(self, starts: list[Point]) -> Iterator[Point]:
        """Yield the starts that fail, and queue the best of the others."""
        ranked = []
        for start in starts:
            reading = self.tally.reach(point := _copied(start))
            if reading.score > 0:
                yield start if np.array_equal(start.x, point.x) else point
            else:
                ranked.append((reading.score, point))
            self.several |= reading.lead[2] > 0
        self.queue = [point for _, point in sorted(ranked, key=lambda pair: pair[0])[-_BEST_STARTS:]]

    def turns(self, until: float = math.inf) -> Iterator[Point]:
        """Yield cases that fail. No turn begins once the tally has spent ``until``."""
        tally = self.tally
        while tally.spent < until:
            self.deep |= not tally.probe.probabilistic and (
                tally.spent > _PLAIN_CASES or self.goal == math.inf
            )
            plan, before, was_queued, self._highest = self._plan(), tally.spent, bool(self.queue), None
            try:
                point, value = self._take_turn(plan)
            except Spent:
                if self._highest:
                    self._remember("ratio", self._highest[1], self._highest[0])
                    if not was_queued:  # the next round takes it up, but only once, or it might never end
                        self.queue.append(self._highest[1])
                raise
            finally:
                tally.probe.focus, self.turn = None, self.turn + 1
                if self.deep:
                    self.costs[plan] = self.costs.get(plan, 0) + tally.spent - before
            if value > 0:
                yield point

    def _remember(self, measure: str, point: Point, value: float) -> None:
        """Let a case join the elite, if it is the best of its sizes."""
        best, key = self.elite.setdefault(measure, {}), tuple(point.layout.sizes.values())
        if value <= self.goal and value >= best.get(key, (-math.inf,))[0]:
            best[key] = value, point

    def learn_from(self, other: "Search") -> None:
        """Take over the best cases of another search of the same claim."""
        self.ratios |= other.ratios
        for measure, best in other.elite.items():
            for value, point in best.values():
                self._remember(measure, point, value)

    def _take_turn(self, plan: Plan) -> tuple[Point, float]:
        tally, rng, probe = self.tally, self.rng, self.tally.probe
        measure, origin = plan
        if self.queue or probe.probabilistic:
            measure = "ratio"
        elif measure == "spread" and not self.several:
            measure = "gap" if origin == "grid" else "ratio"
        tally.rescale()
        probe.trial_seed = int(rng.integers(2**62))
        probe.focus = rng.random() if rng.random() < _FOCUS else None
        grid = int(rng.choice(_GRIDS)) if origin == "grid" and not probe.probabilistic else 0
        score = self._guide(measure, strict=grid > 0 or measure == "spread")
        if plan == _WALK:
            point, value = self._walk()
        elif self.queue:
            point, value = self._climb(measure, score, self.queue.pop(), 0)
        elif origin == "pattern" and (long := patterns.lengthened(self._layout(), rng)):
            point, value = self._climb_pattern(measure, score, long)
        else:
            point, value = self._climb(measure, score, self._start(measure, origin, score, grid), grid)
        self._remember(measure, point, value)
        if self.deep and measure == "ratio" and self.leader[0] + _CLEAR_LEAD < value <= self.goal:
            self.leader = value, plan
        return point, value

    def _plan(self) -> Plan:
        if not self.deep:
            return _PLANS[self.turn % len(_PLANS)]
        shares = _DEEP_SHARES | {_WALK: _WALK_SHARE} if 2 < len(self.ratios) <= _FEW_RATIOS else _DEEP_SHARES

        def used(plan: Plan) -> float:
            is_favoured = plan == self.leader[1] or (plan[0] == "spread" and self.several)
            share = shares[plan] * (_FAVOURED if is_favoured else 1)
            return (self.costs.get(plan, 0) + _HANDICAP) / share

        return min(shares, key=used)

    def _layout(self) -> Layout:
        domain = self.tally.probe.claim.domain
        return domain.layout(
            {axis: _size(*span, self.turn, self.rng) for axis, span in domain.ranges.items()}
        )

    def _start(self, measure: str, origin: str, score: Score, grid: int) -> Point:
        if origin == "elite" and (best := self.elite.get(measure)):
            return _offspring(sorted(best.values(), key=lambda pair: -pair[0]), self.rng)
        layout = self._layout()
        if origin == "kin" and (best := self.elite.get(measure)):
            layout = _kindred(max(best.values(), key=lambda pair: pair[0])[1].layout, self.rng)
        draws = (layout.confined(sample(layout, self.rng).x, grid) for _ in range(_FRESH_DRAWS))
        return max(draws, key=score)

    def _climb(self, measure: str, score: Score, start: Point, grid: int) -> tuple[Point, float]:
        rng, goal, start = self.rng, self.goal, _copied(start)
        patience, heat = _patience(self.tally, start, self.turn), rng.choice(_HEATS)
        if grid or not self.deep:
            point, value = climb(score, start, rng, patience, goal=goal, grid=grid, heat=heat)
            if grid and value <= goal:  # a shorter climb off the grid, as the peak may lie between its points
                point, value = climb(self._guide(measure), point, rng, patience / 2, goal=goal)
            return point, value
        point, value = ascend(score, start, rng, patience + _DEEP_PATIENCE, goal, heat)
        return self._persist(measure, score, point, value)

    def _persist(self, measure: str, score: Score, point: Point, value: float) -> tuple[Point, float]:
        """Go on from the end of a climb, with more patience, if it did better than most."""
        peaks = self.peaks.setdefault(measure, [])
        is_promising = sum(peak < value - LEAST_GAIN for peak in peaks) > _PROMISING * len(peaks)
        peaks.append(value)
        if not is_promising or not FLAT < value <= self.goal:
            return point, value
        patience = _PERSISTENCE * _patience(self.tally, point, self.turn)
        return ascend(score, point, self.rng, patience, self.goal)

    def _climb_pattern(self, measure: str, score: Score, layout: Layout) -> tuple[Point, float]:
        pattern = patterns.Pattern(layout, self.rng)

        def short_score(short: Point) -> float:
            return score(pattern.expand(short))

        short, grid = pattern.short, int(self.rng.choice(_PATTERN_GRIDS))
        draws = (short.confined(sample(short, self.rng).x, grid) for _ in range(_PATTERN_DRAWS))
        value, start = max(((short_score(draw), draw) for draw in draws), key=lambda pair: pair[0])
        if UNMET < value <= FLAT:  # with nothing to climb, another pattern is the better try
            return pattern.expand(start), value
        patience = _patience(self.tally, start, 0)
        point = pattern.expand(ascend(short_score, start, self.rng, patience, self.goal)[0])
        return self._persist(measure, score, point, score(point))

    def _walk(self) -> tuple[Point, float]:
        layout = self.tally.probe.claim.domain.largest().layout
        best = self.elite.get("ratio", {}).get(tuple(layout.sizes.values()))
        if self.queue:
            start = self.queue.pop()
        else:
            start = best[1] if best and self.rng.random() < _WALK_ON else sample(layout, self.rng)
        patience = _patience(self.tally, start, 0, _WALK_PATIENCE)
        return climb(self._guide("ratio"), _copied(start), self.rng, patience, goal=self.goal)

    def _guide(self, measure: str, strict: bool = False) -> Score:
        """A score for climbing. No one measure suits every way of writing a relation.

        "ratio" is the gap relative to the sides. "gap" is the gap itself, which still guides where a side is
        zero. "spread" is the gap relative to the slackest entry's, which cancels an offset that both sides
        share. A ``strict`` score shuns cases where the sides are simply equal, which would trap a climb.
        """
        tally, ratios = self.tally, self.ratios

        def score(point: Point) -> float:
            reading = tally.reach(point)
            if self._highest is None or reading.score >= self._highest[0]:
                self._highest = reading.score, point
            if len(ratios) <= _FEW_RATIOS and reading.ratio > _LEAST_RATIO:
                ratios.add(reading.ratio)
            if not reading.informative or reading.score > 0:
                return reading.score
            value, gap, widest = reading.lead
            if gap == -math.inf or (measure == "ratio" and not strict):
                return value
            slack = (floor := tally.probe.floor(point)) - min(gap, 0)
            if strict and slack < _EQUAL_WITHIN * floor:
                return _SHUNNED
            if measure == "ratio":
                return value
            return -slack / (1 + slack if measure == "gap" else widest + floor)

        return score


def _copied(point: Point) -> Point:
    """A score may move a case in place, which the other lane would see only if it ran on this core."""
    return Point(point.layout, point.x.copy())


def _patience(tally: Tally, start: Point, turn: int, times: float = 1) -> float:
    """How many steps with no real gain end a climb."""
    patience = _BASE_PATIENCE + _PATIENCE_PER_ENTRY * min(start.layout.size, _MOST_ENTRIES)
    patience *= times * (1 + turn / _PATIENCE_TURNS) ** 0.5
    if tally.probe.probabilistic:
        patience /= _TRIALS_COST
    return min(patience, max(tally.most / _BUDGET_SHARES, _LEAST_PATIENCE))


def _size(lo: int, hi: int, turn: int, rng: np.random.Generator) -> int:
    """Mostly near the smallest size at first, then anywhere, the largest included."""
    if rng.random() < _SMALL + _SMALL_AT_FIRST / (1 + turn / _EARLY_TURNS):
        size = lo + int(rng.geometric(_STOP_GROWING)) - 1
        if lo == 1 and rng.random() < _ONE_MORE:
            size += 1
        return min(hi, size)
    return hi if rng.random() < _LARGEST else int(lo * ((hi + 1) / lo) ** rng.random())


def _kindred(layout: Layout, rng: np.random.Generator) -> Layout:
    """The sizes of a good case, but small on the first axis. Spare states help a climb, and then slow it."""
    sizes = dict(layout.sizes)
    for axis, (lo, _) in list(layout.domain.ranges.items())[:1]:
        sizes[axis] = min(sizes[axis], max(lo, 2) + int(rng.geometric(_STOP_GROWING)) - 1)
    return layout.domain.layout(sizes)


def _offspring(elite: list[tuple[float, Point]], rng: np.random.Generator) -> Point:
    """One of the best cases so far: as it is, a little larger or smaller, or with a part drawn afresh."""
    point = elite[min(int(rng.geometric(_NEXT_BEST)), len(elite)) - 1][1]
    layout, way = point.layout, rng.random()
    axes = [axis for axis, (lo, hi) in layout.domain.ranges.items() if lo < hi]
    if way < _AS_IT_IS:
        return point
    if way < _RESIZED and axes:
        axis = axes[int(rng.integers(len(axes)))] if rng.random() < _ANY_AXIS else axes[0]
        (lo, hi), n = layout.domain.ranges[axis], layout.sizes[axis]
        if n == lo or (n < hi and rng.random() < _GROW):
            copied = rng.integers(n, size=min(hi - n, 1 + n // _GROWTH)).tolist()
            return point.resized(axis, [*range(n), *copied])
        return point.resized(axis, np.delete(np.arange(n), rng.integers(n)).tolist())
    other = sample(layout, rng).arrays()
    mixed = [
        np.where(rng.random((*old.shape[:-1], 1) if old.ndim > 1 else ()) < _REDRAWN, new, old)
        for old, new in zip(point.arrays(), other, strict=True)
    ]
    return layout.pack(mixed)
