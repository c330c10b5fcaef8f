"""Looking for a counterexample: Hypothesis first, then climbs on the margin between the two sides."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from theorycheck.engine.probe import Tally
from theorycheck.engine.reading import UNMET, Reading
from theorycheck.kernels.moves import propose
from theorycheck.kernels.random import streams
from theorycheck.mdp.checks import Array
from theorycheck.spaces.domain import Domain, Point
from theorycheck.spaces.families import sample

Score = Callable[[Point], float]

_TRAIL = 8


def generate(domain: Domain, count: int, seed: int) -> list[Point]:
    """Up to ``count`` cases from Hypothesis."""
    import hypothesis

    from theorycheck.spaces.drawing import points

    found: list[Point] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(points(domain))
    def collect(point: Point) -> None:
        found.append(point)

    collect()
    return found


def climb(
    score: Score,
    point: Point,
    rng: np.random.Generator,
    patience: float,
    *,
    goal: float = 0.0,
    grid: int = 0,
    frozen: Array | None = None,
) -> tuple[Point, float]:
    """Improve a case until its score passes ``goal``, or ``patience`` steps bring no real gain.

    Sideways steps are taken, which crosses plateaus. ``frozen`` marks entries that must not move.
    """
    layout, x = point
    table, limits, state = layout.table, layout.limits, streams(int(rng.integers(2**62)), 1)[0]
    trail, reach = np.tile(x, (_TRAIL, 1)), 0.1
    best = mark = score(point)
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
        value = score(Point(layout, y))
        if value >= best - 1e-15:
            if value > best + 1e-12:
                gains += 1
                trail[gains % _TRAIL] = x
                reach = reach**0.8 * step**0.2
                if value > mark + 0.01 * abs(mark - UNMET if mark <= UNMET else mark) + 1e-7:
                    mark, idle = value, 0
            x, best = y, value
    return Point(layout, x), best


def search(tally: Tally, starts: list[Point], rng: np.random.Generator, goal: float) -> Iterator[Point]:
    """Yield cases that fail in floats, until the tally's budget is spent.

    A climb stops as soon as its score passes ``goal``; with no goal it goes on to the worst violation.
    """
    probe, domain = tally.probe, tally.probe.claim.domain

    def relative(point: Point) -> float:
        reading = tally.read(point)
        return reading.lead[0] if reading.informative else reading.score

    def absolute(point: Point) -> float:
        """The gap itself, which still guides where a side is zero or both share a large offset."""
        reading = tally.read(point)
        if not reading.informative or reading.score > 0:
            return reading.score
        slack = probe.floor(point) - min(reading.lead[1], 0)
        return -slack / (1 + slack) if slack < math.inf else reading.lead[0]

    def strict(point: Point) -> float:
        """The same, but shunning cases where the sides are simply equal, which would trap a climb."""
        value = absolute(point)
        return -2.0 if -10 * probe.floor(point) < value <= 0 else value

    ranked: list[tuple[Reading, Point]] = []
    for point in starts:
        ranked.append((reading := tally.read(point), point))
        if reading.score > 0:
            yield point
    queue = [
        point for reading, point in sorted(ranked, key=lambda pair: pair[0].score) if reading.score <= 0
    ][-2:]
    elite: dict[tuple[int, ...], tuple[float, Point]] = {}

    for turn in itertools.count():
        tally.rescale()
        probe.trial_seed = int(rng.integers(2**62))
        probe.focus = rng.random() if rng.random() < 0.5 else None
        score, grid, plan = relative, 0, turn % 8
        if queue:
            start = queue.pop()
        elif plan in (3, 7) and elite:
            start = _offspring(sorted(elite.values(), key=lambda pair: -pair[0]), rng)
        else:
            layout = domain.layout({axis: _size(*span, turn, rng) for axis, span in domain.ranges.items()})
            if plan in (2, 5) and not probe.probabilistic:
                score, grid = (strict, int(rng.choice([2, 4, 4, 6]))) if plan == 2 else (absolute, 0)
            draws = [layout.confined(sample(layout, rng).x, grid) for _ in range(4)]
            start = max(draws, key=score)
        patience = (20 + 5 * min(start.layout.size, 100)) * (1 + turn / 40) ** 0.5
        patience = min(patience / (8 if probe.probabilistic else 1), max(tally.most / 25, 6))
        point, value = climb(score, start, rng, patience, goal=goal, grid=grid)
        if (grid or score is not relative) and value <= 0:
            point, value = climb(relative, point, rng, patience / 2, goal=goal)
        probe.focus = None
        if value > 0:
            yield point
        key = tuple(point.layout.sizes.values())
        if value <= goal and value >= elite.get(key, (-math.inf,))[0]:
            elite[key] = value, point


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
