"""Looking for a counterexample: Hypothesis first, then climbs on the margin between the two sides."""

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

_TRAIL = 8
_PLANS = [  # what each climb follows, and where it starts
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
    trail, reach = np.tile(x, (_TRAIL, 1)), 0.1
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
        if value < now - 1e-15 and not (
            heat and now - value < heat * min(distance, 1) * (1 - idle / patience) * rng.exponential()
        ):
            continue
        if value > now + 1e-12:
            gains += 1
            trail[gains % _TRAIL], reach = x, reach**0.8 * step**0.2
        if value > mark + 0.02 * distance + 1e-7:
            mark, idle = value, 0
        if value >= best - 1e-15:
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
        if strict and slack < 10 * floor:
            return -2.0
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
    queue = [point for _, point in sorted(ranked, key=lambda pair: pair[0])[-2:]]
    elite: dict[str, dict[tuple[int, ...], tuple[float, Point]]] = {"ratio": {}, "gap": {}, "spread": {}}

    for turn, (measure, origin) in enumerate(itertools.cycle(_PLANS)):
        if queue or probe.probabilistic:
            measure = "ratio"
        elif measure == "spread" and not several:
            measure = "gap" if origin == "grid" else "ratio"
        tally.rescale()
        probe.trial_seed = int(rng.integers(2**62))
        probe.focus = rng.random() if rng.random() < 0.4 else None
        grid = int(rng.choice([2, 2, 4, 4, 6])) if origin == "grid" and not probe.probabilistic else 0
        score, best = _guide(tally, measure, strict=grid > 0 or measure == "spread"), elite[measure]
        if queue:
            start, grid = queue.pop(), 0
        elif origin == "elite" and best:
            start = _offspring(sorted(best.values(), key=lambda pair: -pair[0]), rng)
        else:
            layout = domain.layout({axis: _size(*span, turn, rng) for axis, span in domain.ranges.items()})
            start = max((layout.confined(sample(layout, rng).x, grid) for _ in range(4)), key=score)
        patience = (15 + 3.5 * min(start.layout.size, 100)) * (1 + turn / 40) ** 0.5
        patience = min(patience / (6 if probe.probabilistic else 1), max(tally.most / 25, 6))
        point, value = climb(
            score, start, rng, patience, goal=goal, grid=grid, heat=rng.choice([0, 0.05, 0.2])
        )
        if grid and value <= goal:
            point, value = climb(_guide(tally, measure), point, rng, patience / 2, goal=goal)
        probe.focus = None
        if value > 0:
            yield point
        key = tuple(point.layout.sizes.values())
        if value <= goal and value >= best.get(key, (-math.inf,))[0]:
            best[key] = value, point


def _size(lo: int, hi: int, turn: int, rng: np.random.Generator) -> int:
    """Mostly near the smallest size at first, then anywhere, the largest included."""
    if rng.random() < 0.35 + 0.5 / (1 + turn / 8):
        return min(hi, lo + int(rng.geometric(0.6)) - 1 + (lo == 1 and rng.random() < 0.6))
    return hi if rng.random() < 0.3 else int(lo * ((hi + 1) / lo) ** rng.random())


def _offspring(elite: list[tuple[float, Point]], rng: np.random.Generator) -> Point:
    """One of the best cases so far: as it is, one size larger or smaller, or with a part drawn afresh."""
    point = elite[min(int(rng.geometric(0.5)), len(elite)) - 1][1]
    layout, way = point.layout, rng.random()
    axes = [axis for axis, (lo, hi) in layout.domain.ranges.items() if lo < hi]
    if way < 0.25:
        return point
    if way < 0.7 and axes:
        axis = axes[int(rng.integers(len(axes)))] if rng.random() < 0.5 else axes[0]
        (lo, hi), n = layout.domain.ranges[axis], layout.sizes[axis]
        if n == lo or (n < hi and rng.random() < 0.7):
            return point.resized(axis, [*range(n), *rng.integers(n, size=min(hi - n, 1 + n // 6)).tolist()])
        return point.resized(axis, np.delete(np.arange(n), rng.integers(n)).tolist())
    other = sample(layout, rng).arrays()
    mixed = [
        np.where(rng.random((*old.shape[:-1], 1) if old.ndim > 1 else ()) < 0.25, new, old)
        for old, new in zip(point.arrays(), other, strict=True)
    ]
    return layout.pack(mixed)
