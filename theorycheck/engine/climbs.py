"""Improving one case by small steps, on any score.

The chances and sizes here are heuristics, as those of the search are.
"""

import numpy as np

from theorycheck.engine.edges import Score, follow_edge
from theorycheck.engine.reading import UNMET
from theorycheck.kernels.moves import propose
from theorycheck.kernels.random import streams
from theorycheck.spaces.domain import Point
from theorycheck.validation import Array

# A climb's "reach" is the size of step that has been working, as a share of an entry's range.
_TRAIL = 8  # earlier cases kept: the way from them to the present one points along a ridge
_FIRST_REACH = 0.1  # steps are drawn within a factor of ten of it, so the first can cross a whole range
_OLD_REACH, _NEW_STEP = 0.8, 0.2  # weights in a geometric mean, so that one lucky step does not set the reach
_LEVEL = 1e-15  # scores are of order 1, so a smaller fall is rounding, and the step counts as sideways
_RISE = 1e-12  # a smaller rise may be rounding too, and says nothing about which steps work
_REAL_GAIN = 0.02  # of the distance still to go: a climb that only creeps is better started afresh
LEAST_GAIN = 1e-7  # ends a climb that nears a tight bound, where that distance shrinks for ever
FLAT = -0.9999  # a lower score has a side that is all but 0, and so no slope to follow
_WORTH_ANOTHER = 0.05  # of the distance still to go: after such a gain on an edge, a climb may gain again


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
    zoom: bool = False,
) -> tuple[Point, float]:
    """Improve a case until its score passes ``goal``, or ``patience`` steps bring no real gain.

    Sideways steps are taken, which crosses plateaus. With ``heat``, so are steps down by about that share of
    the distance still to go. ``frozen`` marks entries that must not move. ``zoom`` adds moves on the scale
    that the case has reached. ``score`` may itself move a case, in place, as `Tally.reach` does.
    """
    layout, x = point
    table, limits, state = layout.table, layout.limits, streams(int(rng.integers(2**62)), 1)[0]
    trail, reach = np.tile(x, (_TRAIL, 1)), _FIRST_REACH
    best = mark = now = score(point)
    idle = gains = 0
    while best <= goal and idle < patience:
        idle += 1
        y = np.empty(len(x))
        step = propose(x, y, trail, table, limits, reach, grid, zoom, state)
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
        if value > mark + _REAL_GAIN * distance + LEAST_GAIN:
            mark, idle = value, 0
        if value >= best - _LEVEL:
            point, best = neighbour, value
        x, now = y, value
    return point, best


def ascend(
    score: Score,
    point: Point,
    rng: np.random.Generator,
    patience: float,
    goal: float = 0.0,
    heat: float = 0.0,
) -> tuple[Point, float]:
    """A zoomed `climb`, by turns with `follow_edge` for as long as that gains."""
    point, value = climb(score, point, rng, patience, goal=goal, heat=heat, zoom=True)
    while FLAT < value <= goal:
        before = value
        point, value = follow_edge(score, point, value, rng, goal)
        if value <= before + _WORTH_ANOTHER * max(abs(before), _WORTH_ANOTHER):
            break
        point, value = climb(score, point, rng, patience / 2, goal=goal, zoom=True)
    return point, value
