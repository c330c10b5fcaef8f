"""Climbing along the edge of a drop, where a greedy choice flips or an assumption ends.

Many bounds are tight on such an edge. A move that gains room before the drop changes neither side, so a plain
climb cannot tell it from one that loses room. Here each move is followed by a push towards the edge, on a
*lever*: one number, or the scale of one block, that raises the score until it drops.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from theorycheck.kernels.moves import BOX, SIMPLEX
from theorycheck.spaces.domain import Point

Score = Callable[[Point], float]

_PROBE = 1e-7  # the step that measures a slope
_SMOOTH = 1e-12, 1e-3  # what that step costs: less is rounding, and more is a drop
_ENTRIES_TRIED = 20  # as levers, after the blocks; it bounds the cost where there is no edge
_GAIN = 0.01  # of the distance still to go: how near the edge a case is kept
_LEAST_DISTANCE = 0.02  # stands in for a smaller distance, so that the pushes stay few
_DROP = 10  # times the gain that was due: a fall this large is the edge, and not a smooth peak
_MOST_PUSHES = 24  # enough to grow from the least gain to any score, and then halve back to it
_OVER_THE_EDGE = 0.3  # a move that loses this share of the height is not worth a push
_SAME_SLOPE = 5  # a slope that changes by more than this factor was measured across a drop
_IDLE_SWEEPS = 3  # a sweep with no gain has still moved sideways, which may open a way for the next
_LEVEL = 1e-13  # scores are of order 1, so a smaller change is rounding


class _Lever(NamedTuple):
    """``part`` is shifted if it is one entry, and scaled if it is a block."""

    part: int | slice
    slope: float

    def moved(self, point: Point, step: float) -> Point:
        x = point.x.copy()
        if isinstance(self.part, slice):
            x[self.part] *= math.exp(min(step, 5))  # more would only overflow
        else:
            x[self.part] += step
        return point.layout.confined(x)

    def lifted(self, point: Point, gain: float) -> Point:
        """The case that would score ``gain`` more, were there no edge."""
        return self.moved(point, gain / self.slope)

    def corrected(self, due: float, gained: float) -> "_Lever":
        """With the slope that a lift has just shown."""
        share = gained / due
        return _Lever(self.part, self.slope * share) if 1 / _SAME_SLOPE < share < _SAME_SLOPE else self


def follow_edge(
    score: Score, point: Point, now: float, rng: np.random.Generator, goal: float
) -> tuple[Point, float]:
    """Improve a case that scores ``now``, if it is near an edge, by sending its entries to extremes."""
    point, now, lever = _find_lever(score, point, now, rng)
    if lever is None:
        return point, now
    corners, idle = list(_corners(point)), 0
    while idle < _IDLE_SWEEPS:
        mark = now
        for index in rng.permutation(len(corners)):
            if now > goal:
                return point, now
            if (moved := _cornered(point, *corners[index])) is not None:
                point, now, lever = _try_move(score, point, now, lever, moved)
        idle = 0 if now > mark + _gain(mark) else idle + 1
    return point, now


def _gain(now: float) -> float:
    return _GAIN * max(abs(now), _LEAST_DISTANCE)


def _find_lever(
    score: Score, point: Point, now: float, rng: np.random.Generator
) -> tuple[Point, float, _Lever | None]:
    layout = point.layout
    blocks = [cut for cut, kind in zip(layout.slices, layout.table[:, 0], strict=True) if kind == BOX][1:]
    entries = [k for cut in blocks for k in range(cut.start, cut.stop)]
    # Blocks come first, since a scale seldom meets a bound.
    parts: list[int | slice] = [blocks[b] for b in rng.permutation(len(blocks))]
    for part in [*parts, *rng.permutation(entries)[:_ENTRIES_TRIED].tolist()]:
        for step in (_PROBE, -_PROBE):  # the slope is measured downhill, as uphill may be over the edge
            fall = now - score(_Lever(part, 0).moved(point, step))
            if _SMOOTH[0] < fall < _SMOOTH[1]:
                lever, gain = _Lever(part, -fall / step), _gain(now)
                point, now, lever = _push(score, point, now, lever, gain)
                if score(lever.lifted(point, 2 * gain)) < now - _DROP * gain:
                    return point, now, lever
    return point, now, None


def _push(score: Score, point: Point, now: float, lever: _Lever, gain: float) -> tuple[Point, float, _Lever]:
    """Go on until the score is within about ``gain`` of the edge: in growing steps, and then by halves."""
    step, growing = 2 * gain, True
    for _ in range(_MOST_PUSHES):
        value = score(further := lever.lifted(point, step))
        if value > now + _LEVEL:
            point, now, lever = further, value, lever.corrected(step, value - now)
        else:
            growing = False
        step = 4 * step if growing else step / 2
        if step < gain:
            break
    return point, now, lever


def _try_move(
    score: Score, point: Point, now: float, lever: _Lever, moved: Point
) -> tuple[Point, float, _Lever]:
    """Take a move if it loses nothing, or if the lever then wins back more than it lost."""
    value, gain = score(moved), _gain(now)
    if value < now - _OVER_THE_EDGE * abs(1 + now):
        return point, now, lever
    if value >= now - _LEVEL:
        point, now = moved, value
    due = now + gain - value
    reached = score(lifted := lever.lifted(moved, due))
    corrected = lever.corrected(due, reached - value)
    if value < reached <= now:
        reached = score(lifted := corrected.lifted(lifted, now + gain - reached))
    if reached > now + _LEVEL:
        return _push(score, lifted, reached, corrected, gain)
    return point, now, lever


def _corners(point: Point) -> Iterator[tuple[int, int, bool]]:
    """Each block, entry and direction. An outcome only goes up."""
    for b, cut in enumerate(point.layout.slices[1:], 1):
        directions = (True,) if point.layout.table[b, 0] >= SIMPLEX else (True, False)
        yield from ((b, k, up) for k in range(cut.start, cut.stop) for up in directions)


def _cornered(point: Point, b: int, k: int, up: bool) -> Point | None:
    """The case with an outcome made certain, or an entry made as extreme as any in its block."""
    layout, x = point.layout, point.x.copy()
    kind, start, _, width, _ = layout.table[b].tolist()
    if kind >= SIMPLEX:
        row = k - (k - start) % width
        x[row : row + width] = 0
        x[k] = 1
    else:
        least, most = x[layout.slices[b]].min(), x[layout.slices[b]].max()
        if layout.limits[b, 0] < 0 < layout.limits[b, 1]:
            least, most = min(least, -most), max(most, -least)
        x[k] = most if up else least
    return None if layout.confined(x).x[k] == point.x[k] else Point(layout, x)
