"""Random local moves on a case, each staying inside its space.

A case is one flat vector, cut into blocks of rows. ``table[b]`` holds a block's kind, start, number of
rows, width and twin (the next block of the same kind and shape, or −1). ``limits[b]`` holds its bounds,
whether they scale with 1/(1−γ), and its cumulative chance of being picked. Block 0 is γ.
"""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.random import below, uniform
from theorycheck.mdp.checks import Array

BOX, INTEGER, SIMPLEX, VERTEX = range(4)


@kernel
def _step(state: Array, reach: float) -> float:
    """A signed step: of any size from 10⁻⁴ to 1, or of about the size that has been working."""
    size = reach * 10 ** (2 * uniform(state) - 1) if uniform(state) < 0.5 else 1e-4 ** (uniform(state) ** 2)
    return size * (2 * uniform(state) - 1)


@kernel
def _move_box(
    x: Array, start: int, rows: int, width: int, lo: float, hi: float, step: float, state: Array
) -> None:
    size, span = rows * width, hi - lo
    i, j = start + below(state, size), start + below(state, size)
    row = i - (i - start) % width
    first, count = (row, width) if uniform(state) < 0.5 else (start, size)
    if uniform(state) < 0.5:
        j = row + below(state, width)
    anchor = 0.0 if lo < 0 < hi and uniform(state) < 0.4 else lo if uniform(state) < 0.5 else hi
    move = below(state, 16)
    if move < 3:
        x[i] = anchor
    elif move < 7:
        x[i] += span * step
    elif move == 7:
        x[i] = lo + span * uniform(state)
    elif move == 8:
        x[i] = anchor + (x[i] - anchor) * math.exp(4 * step)
    elif move == 9:  # a tie, or very nearly
        x[i] = x[j] + (span * step * 1e-3 if uniform(state) < 0.5 else 0.0)
    elif move == 10:
        x[i], x[j] = x[j], x[i]
    elif move == 11:
        x[i] += span * step
        x[j] += span * step * (1 if uniform(state) < 0.5 else -1)
    else:
        centre = anchor if uniform(state) < 0.5 else x[i]
        for k in range(first, first + count):
            if move < 14:
                x[k] += span * step
            elif move == 14:
                x[k] += span * step * (2 * uniform(state) - 1)
            else:
                x[k] = centre + (x[k] - centre) * math.exp(3 * step)


@kernel
def _move_simplex(
    x: Array, start: int, rows: int, width: int, vertex: bool, step: float, state: Array
) -> None:
    row = start + width * below(state, rows)
    target, source, mass = row + below(state, width), row, uniform(state)
    if uniform(state) < 0.5:  # an outcome that has mass, however little
        source += below(state, width)
        for _ in range(width):
            if x[source] > 0:
                break
            source = row + (source - row + 1) % width
    else:
        while source < row + width - 1 and mass > x[source]:
            mass -= x[source]
            source += 1
    move = 0 if vertex else below(state, 14)
    if move < 3:
        for k in range(row, row + width):
            x[k] = 1.0 if k == target else 0.0
    elif move < 8:
        moved = x[source] if move < 5 else min(x[source], abs(step))
        x[source] -= moved
        x[target] += moved
    elif move < 10:
        x[source] *= math.exp(4 * step)
    elif move == 10:
        for k in range(row, row + width):
            x[k] += step * (2 * uniform(state) - 1)
    elif move == 11:
        other = start + width * below(state, rows)
        swap = uniform(state) < 0.3
        for k in range(width):
            x[row + k], x[other + k] = x[other + k], x[row + k] if swap else x[other + k]
    elif move == 12:
        for k in range(row, row + width):
            x[k] += min(1.0, 3 * step) * (1 / width - x[k])
    else:  # every row leans the same way
        for k in range(rows * width):
            x[start + k] += step * ((k % width == target - row) - x[start + k])


@kernel
def _pull(x: Array, start: int, twin: int, rows: int, width: int, step: float, state: Array) -> None:
    """Move a row, or the whole block, onto its twin, towards it or away from it."""
    first, count = (width * below(state, rows), width) if uniform(state) < 0.6 else (0, rows * width)
    kept = 0.0 if uniform(state) < 0.4 else math.exp(4 * step)
    for k in range(first, first + count):
        x[start + k] = x[twin + k] + kept * (x[start + k] - x[twin + k])


@kernel
def _rescale(x: Array, table: Array, limits: Array, factor: float, reach: float) -> None:
    """Scale together the distances of all the numbers that lie within ``reach`` of an end of their range.

    A ratio whose two sides tend to zero is often largest in that limit.
    """
    for b in range(1, len(table)):
        scale = 1 / (1 - x[0]) if limits[b, 2] else 1.0
        lo, hi = limits[b, 0] * scale, limits[b, 1] * scale
        for k in range(table[b, 1], table[b, 1] + table[b, 2] * table[b, 3]):
            end = lo if 2 * x[k] < lo + hi else hi
            if abs(x[k] - end) <= reach * (hi - lo):
                x[k] = end + factor * (x[k] - end)


@kernel
def confine(x: Array, table: Array, limits: Array, grid: int) -> None:
    """Bring a case back inside its space; with ``grid`` > 0, onto multiples of 1/grid of each range."""
    for b in range(len(table)):
        kind, start, rows, width = table[b, 0], table[b, 1], table[b, 2], table[b, 3]
        scale = 1 / (1 - x[0]) if limits[b, 2] else 1.0
        lo, hi = limits[b, 0] * scale, limits[b, 1] * scale
        for row in range(start, start + rows * width, width):
            total, top = 0.0, row
            for k in range(row, row + width):
                x[k] = max(lo, x[k] if kind >= SIMPLEX else min(hi, x[k]))
                total += x[k]
                top = k if x[k] > x[top] else top
            rest = 0.0
            for k in range(row, row + width):
                if kind == VERTEX:
                    x[k] = 0.0
                elif kind == SIMPLEX:
                    if abs(total - 1) > 1e-14:
                        x[k] = lo + (1 - width * lo) * (x[k] - lo) / max(total - width * lo, 1e-300)
                    if grid:
                        x[k] = max(lo, math.floor(x[k] * grid + 0.3) / grid)
                    x[k] = lo if x[k] < 1e-15 else x[k]
                elif grid and hi > lo:
                    x[k] = min(hi, lo + (hi - lo) * math.floor((x[k] - lo) / (hi - lo) * grid + 0.5) / grid)
                if kind == INTEGER:
                    x[k] = math.floor(x[k] + 0.5)
                rest += x[k] if k != top else 0.0
            if kind >= SIMPLEX and (kind == VERTEX or abs(rest + x[top] - 1) > 1e-15):
                x[top] = 1 - rest
                if x[top] < lo:  # rounding to the grid gave away more than there was
                    for k in range(row, row + width):
                        x[k] = 1 / width


@kernel
def propose(
    parent: Array, x: Array, trail: Array, table: Array, limits: Array, reach: float, grid: int, state: Array
) -> float:
    """Write a neighbour of ``parent`` into ``x``, and return the size of the step taken.

    ``trail`` holds earlier cases of the climb. Their differences point along ridges that no single
    coordinate can follow.
    """
    for _ in range(8):
        for k in range(len(x)):
            x[k] = parent[k]
        step = _step(state, reach) if grid == 0 else (2 * uniform(state) - 1) * 1.5 / math.sqrt(grid)
        moves = 1 + int(-math.log(1 - uniform(state)) / 1.1)
        if uniform(state) < 0.15:
            old, stretch = below(state, len(trail)), 2 ** (4 * uniform(state) - 2.5)
            for k in range(len(x)):
                x[k] += stretch * (parent[k] - trail[old, k])
            moves -= 1
        elif grid == 0 and uniform(state) < 0.06:
            _rescale(x, table, limits, math.exp(2 * uniform(state) - 1.3), 0.5 * 0.05 ** uniform(state))
            moves -= 1
        for _ in range(moves):
            b, pick = 0, uniform(state)
            while b < len(table) - 1 and pick >= limits[b, 3]:
                b += 1
            kind, start, rows, width, twin = table[b, 0], table[b, 1], table[b, 2], table[b, 3], table[b, 4]
            scale = 1 / (1 - x[0]) if limits[b, 2] else 1.0
            if twin >= 0 and uniform(state) < 0.2:
                _pull(x, start, table[twin, 1], rows, width, step, state)
            elif kind >= SIMPLEX:
                _move_simplex(x, start, rows, width, kind == VERTEX, step, state)
            elif kind == INTEGER and uniform(state) < 0.3:
                x[start + below(state, rows * width)] += 1 if step > 0 else -1
            else:
                _move_box(x, start, rows, width, limits[b, 0] * scale, limits[b, 1] * scale, step, state)
                x[0] = max(limits[0, 0], min(limits[0, 1], x[0]))
            if (
                twin >= 0 and uniform(state) < 0.3
            ):  # the twin comes along, so the two stay as close as they were
                for k in range(rows * width):
                    x[table[twin, 1] + k] += x[start + k] - parent[start + k]
            step = step * (1 if uniform(state) < 0.5 else -1) if uniform(state) < 0.5 else _step(state, reach)
        if x[0] != parent[0] and uniform(state) < 0.7:  # values follow the horizon
            x[0] = max(limits[0, 0], min(limits[0, 1], x[0]))
            for b in range(len(table)):
                for k in range(table[b, 1], table[b, 1] + table[b, 2] * table[b, 3] * int(limits[b, 2])):
                    x[k] *= (1 - parent[0]) / (1 - x[0])
        confine(x, table, limits, grid)
        for k in range(len(x)):
            if abs(x[k] - parent[k]) > 1e-14 * abs(parent[k]):
                return abs(step)
    return 0.0
