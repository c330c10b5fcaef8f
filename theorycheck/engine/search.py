"""Looking for a counterexample: Hypothesis first, then climbs on the margin between the two sides.

The chances and sizes here are heuristics. They decide how soon a counterexample is found, never whether it
counts as one; ``benchmarks/refuter.py`` measures a change to them.
"""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from theorycheck.engine.reading import UNMET
from theorycheck.engine.tally import Tally
from theorycheck.kernels.moves import propose
from theorycheck.kernels.random import streams
from theorycheck.spaces.domain import Point
from theorycheck.spaces.families import sample
from theorycheck.validation import Array

Score = Callable[[Point], float]

# One climb. Its "reach" is the size of step that has been working, as a share of an entry's range.
_TRAIL = 8  # earlier cases kept: the way from them to the present one points along a ridge
_FIRST_REACH = 0.1  # steps are drawn within a factor of ten of it, so the first can cross a whole range
_OLD_REACH, _NEW_STEP = 0.8, 0.2  # weights in a geometric mean, so that one lucky step does not set the reach
_LEVEL = 1e-15  # scores are of order 1, so a smaller fall is rounding, and the step counts as sideways
_RISE = 1e-12  # a smaller rise may be rounding too, and says nothing about which steps work
_REAL_GAIN = 0.02  # of the distance still to go: a climb that only creeps is better started afresh
_LEAST_GAIN = 1e-7  # ends a climb that nears a tight bound, where that distance shrinks for ever

# A strict score.
_EQUAL_WITHIN = 10  # tolerances: sides this close are equal but for rounding
_SHUNNED = -2.0  # below every informative score, which is at least −1, and above the trivial ones

# Setting up each climb, which is one "turn" of the search.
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


def climb(
    score: Score,
    point: Point,
    rng: np.random.Generator,
    patience: float,
    *,
    goal: float = 0.0,
    grid: int = 0,
    frozen: Array | None = None,
    heat: float = 0.0,
) -> tuple[Point, float]:
    """Improve a case until its score passes ``goal``, or ``patience`` steps bring no real gain.

    Sideways steps are taken, which crosses plateaus. With ``heat``, so are steps down by about that share of
    the distance still to go. ``frozen`` marks entries that must not move.
    """
    layout, x = point
    table, limits, state = layout.table, layout.limits, streams(int(rng.integers(2**62)), 1)[0]
    trail, reach = np.tile(x, (_TRAIL, 1)), _FIRST_REACH
    best = mark = now = score(point)
    idle = gains = 0
    while best <= goal and idle < patience:
        idle += 1
        y = np.empty(len(x))
        step = propose(x, y, trail, table, limits, reach, grid, state)
        if frozen is not None:
            np.copyto(y, x, where=frozen)
            layout.confined(y)
        if step == 0:
            break
        value = score(neighbour := Point(layout, y))
        distance = abs(best - UNMET if best <= UNMET else best)
        if value < now - _LEVEL and not (
            heat and now - value < heat * min(distance, 1) * (1 - idle / patience) * rng.exponential()
        ):
            continue
        if value > now + _RISE:
            gains += 1
            trail[gains % _TRAIL], reach = x, reach**_OLD_REACH * step**_NEW_STEP
        if value > mark + _REAL_GAIN * distance + _LEAST_GAIN:
            mark, idle = value, 0
        if value >= best - _LEVEL:
            point, best = neighbour, value
        x, now = y, value
    return point, best


def _guide(tally: Tally, measure: str, strict: bool = False) -> Score:
    """A score for climbing. No one measure suits every way of writing a relation.

    "ratio" is the gap relative to the sides. "gap" is the gap itself, which still guides where a side is
    zero. "spread" is the gap relative to the slackest entry's, which cancels an offset that both sides
    share. A ``strict`` score shuns cases where the sides are simply equal, which would trap a climb.
    """

    def score(point: Point) -> float:
        reading = tally.read(point)
        if not reading.informative or reading.score > 0:
            return reading.score
        value, gap, widest = reading.lead
        if gap == -math.inf or (measure == "ratio" and not strict):
            return value
        slack = (floor := tally.probe.floor(point)) - min(gap, 0)
        if strict and slack < _EQUAL_WITHIN * floor:
            return _SHUNNED
        return value if measure == "ratio" else -slack / (1 + slack if measure == "gap" else widest + floor)

    return score


def search(tally: Tally, starts: list[Point], rng: np.random.Generator, goal: float) -> Iterator[Point]:
    """Yield cases that fail in floats, until the tally's budget is spent.

    A climb stops as soon as its score passes ``goal``; with no goal it goes on to the worst violation.
    """
    probe, domain = tally.probe, tally.probe.claim.domain
    ranked, several = [], False
    for point in starts:
        if (reading := tally.read(point)).score > 0:
            yield point
        else:
            ranked.append((reading.score, point))
        several |= reading.lead[2] > 0
    queue = [point for _, point in sorted(ranked, key=lambda pair: pair[0])[-_BEST_STARTS:]]
    elite: dict[str, dict[tuple[int, ...], tuple[float, Point]]] = {"ratio": {}, "gap": {}, "spread": {}}

    for turn, (measure, origin) in enumerate(itertools.cycle(_PLANS)):
        if queue or probe.probabilistic:
            measure = "ratio"
        elif measure == "spread" and not several:
            measure = "gap" if origin == "grid" else "ratio"
        tally.rescale()
        probe.trial_seed = int(rng.integers(2**62))
        probe.focus = rng.random() if rng.random() < _FOCUS else None
        grid = int(rng.choice(_GRIDS)) if origin == "grid" and not probe.probabilistic else 0
        score, best = _guide(tally, measure, strict=grid > 0 or measure == "spread"), elite[measure]
        if queue:
            start, grid = queue.pop(), 0
        elif origin == "elite" and best:
            start = _offspring(sorted(best.values(), key=lambda pair: -pair[0]), rng)
        else:
            layout = domain.layout({axis: _size(*span, turn, rng) for axis, span in domain.ranges.items()})
            draws = (layout.confined(sample(layout, rng).x, grid) for _ in range(_FRESH_DRAWS))
            start = max(draws, key=score)
        patience = _patience(tally, start, turn)
        point, value = climb(score, start, rng, patience, goal=goal, grid=grid, heat=rng.choice(_HEATS))
        if grid and value <= goal:  # a shorter climb off the grid, as the peak may lie between its points
            point, value = climb(_guide(tally, measure), point, rng, patience / 2, goal=goal)
        probe.focus = None
        if value > 0:
            yield point
        key = tuple(point.layout.sizes.values())
        if value <= goal and value >= best.get(key, (-math.inf,))[0]:
            best[key] = value, point


def _patience(tally: Tally, start: Point, turn: int) -> float:
    """How many steps with no real gain end a climb."""
    patience = _BASE_PATIENCE + _PATIENCE_PER_ENTRY * min(start.layout.size, _MOST_ENTRIES)
    patience *= (1 + turn / _PATIENCE_TURNS) ** 0.5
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
