"""Random local moves on a case, each staying inside its space.

A case is one flat vector, cut into blocks of rows. ``table[b]`` holds a block's kind, start, number of
rows, width and twin (the next block of the same kind and shape, or −1). ``limits[b]`` holds its bounds,
whether they scale with 1/(1−γ), and its cumulative chance of being picked. Block 0 is γ.

The chances and sizes here are heuristics. They decide how soon a counterexample is found, never whether it
counts as one; ``benchmarks/refuter.py`` measures a change to them.
"""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.random import below, uniform
from theorycheck.validation import Array

BOX, INTEGER, SIMPLEX, VERTEX = range(4)

_KIND, _START, _ROWS, _WIDTH, _TWIN = range(5)  # the columns of ``table``
_LOW, _HIGH, _SCALES, _CHANCE = range(4)  # the columns of ``limits``

# Moves on a box, each listed as often as it is tried. Worst cases mostly lie on the boundary, so snapping to
# it and nudging one entry come first. The last three act on a row or on the whole block.
_SNAP, _NUDGE, _REDRAW, _APPROACH, _TIE, _SWAP, _NUDGE_TWO, _SHIFT, _JITTER, _STRETCH = range(10)
_ENTRY_MOVES = (_SNAP,) * 3 + (_NUDGE,) * 4 + (_REDRAW, _APPROACH, _TIE, _SWAP, _NUDGE_TWO)
_BOX_MOVES = (*_ENTRY_MOVES, _SHIFT, _SHIFT, _JITTER, _STRETCH)

# Moves on a distribution, likewise. Worst cases are mostly sparse, so those that empty an outcome are many.
_POINT_MASS, _POUR_ALL, _POUR_SOME, _REWEIGH, _SHAKE, _COPY_ROW, _FLATTEN, _LEAN = range(8)
_MASS_MOVES = (_POINT_MASS,) * 3 + (_POUR_ALL,) * 2 + (_POUR_SOME,) * 3 + (_REWEIGH,) * 2
_SIMPLEX_MOVES = (*_MASS_MOVES, _SHAKE, _COPY_ROW, _FLATTEN, _LEAN)

_ATTEMPTS = 8  # a move can change nothing, as when it snaps an entry that is already at its bound
_MOVES_DECAY = 1.1  # one more move joins a proposal with chance e^−1.1 ≈ ⅓, as some gains need two at once
_FINEST_STEP = 1e-4  # of a range; finer steps come only from following the size that has been working
_GRID_STEP = 1.5  # over √grid: a few cells, since rounding to the grid would undo a smaller step
_NEAR_TIE = 1e-3  # of a step: breaks a tie in favour of either side, at almost no cost in value
_LEAP = 4  # a full step multiplies one distance by e⁴, so a limit at zero is reached in a few moves
_BROAD_LEAP = 3  # the same for many entries at once, which disturbs more

# How often each optional part of a move is taken.
_TO_ZERO = 0.4  # an anchor is 0 rather than a bound, where 0 is inside: signs often matter
_ROWS_TRADE = 0.3  # a copied row is exchanged instead, which relabels two actions or states
_FOLLOW_TRAIL = 0.15  # extrapolate from an earlier case
_TO_THE_LIMIT = 0.06  # `_rescale`; rare, since it moves most of the case
_UNIT_STEP = 0.3  # an integer moves by exactly 1, where a small step would be rounded away
_PULL = 0.2  # move relative to the twin: many bounds are tight when two inputs nearly agree
_PULL_ONE_ROW = 0.6  # they often differ in one row only,
_PULL_ALL_THE_WAY = 0.4  # and agree exactly elsewhere
_TWIN_FOLLOWS = 0.3  # the twin makes the same move, so the two stay as close as they were
_VALUES_FOLLOW = 0.7  # after a change of γ, values keep their share of 1/(1−γ)

# Zoomed moves work at the scale that a case has reached. Near a limit, wider ones are lost.
_OWN_RANGE = 0.35  # a box is moved within the range that its entries span, often the ε of the claim
_SCALE_A_RUN = 0.08  # in a sequence over many scales, a term can grow only if the later ones do
_CLOSE = 0.3  # twins within this share of their range are moved as a base and a difference
_AS_A_PAIR = 0.85  # the rest of their moves may part them again
_ERASE, _TO_A_CORNER, _REDIRECT, _TO_THE_WIDEST, _ADJUST, _SCALE_ALL = range(6)
_DIFFERENCE_MOVES = (
    _ERASE,
    _TO_A_CORNER,
    _TO_A_CORNER,
    _REDIRECT,
    _TO_THE_WIDEST,
    _ADJUST,
    _ADJUST,
    _SCALE_ALL,
)

_ROUNDING = 1e-14  # a relative change this small is rounding, not a move
_DUST = 1e-15  # a probability this small is lost in its row's sum
_GRID_BIAS = 0.3  # under ½, so that probabilities tend to round down and leave the rest to the largest


@kernel
def _signed(state: Array) -> float:
    """A uniform number in [−1, 1)."""
    return 2 * uniform(state) - 1


@kernel
def _heads(state: Array) -> bool:
    """A fair coin."""
    return uniform(state) < 0.5


@kernel
def _step(state: Array, reach: float) -> float:
    """A signed step: within a factor of ten of the size that has been working, or of any size up to 1."""
    size = reach * 10 ** _signed(state) if _heads(state) else _FINEST_STEP ** (uniform(state) ** 2)
    return size * _signed(state)


@kernel
def _bounds(x: Array, limits: Array, b: int) -> tuple[float, float]:
    """The range of block b, at the case's own γ."""
    scale = 1 / (1 - x[0]) if limits[b, _SCALES] else 1.0
    return limits[b, _LOW] * scale, limits[b, _HIGH] * scale


@kernel
def _entries(table: Array, b: int) -> tuple[int, int]:
    """Where block b starts and stops in the case."""
    return table[b, _START], table[b, _START] + table[b, _ROWS] * table[b, _WIDTH]


@kernel
def _move_box(
    x: Array, start: int, rows: int, width: int, lo: float, hi: float, step: float, state: Array
) -> None:
    size, span = rows * width, hi - lo
    i, j = start + below(state, size), start + below(state, size)
    row = i - (i - start) % width
    first, count = (row, width) if _heads(state) else (start, size)
    if _heads(state):  # entries of one row compete in a maximum, so they make the likeliest pair
        j = row + below(state, width)
    anchor = 0.0
    if not (lo < 0 < hi and uniform(state) < _TO_ZERO):
        anchor = lo if _heads(state) else hi
    move = _BOX_MOVES[below(state, len(_BOX_MOVES))]
    if move == _SNAP:
        x[i] = anchor
    elif move == _NUDGE:
        x[i] += span * step
    elif move == _REDRAW:
        x[i] = lo + span * uniform(state)
    elif move == _APPROACH:
        x[i] = anchor + (x[i] - anchor) * math.exp(_LEAP * step)
    elif move == _TIE:
        x[i] = x[j] + (span * step * _NEAR_TIE if _heads(state) else 0.0)
    elif move == _SWAP:
        x[i], x[j] = x[j], x[i]
    elif move == _NUDGE_TWO:  # keeps their difference, or their sum
        x[i] += span * step
        x[j] += span * step if _heads(state) else -span * step
    else:
        centre = anchor if _heads(state) else x[i]
        for k in range(first, first + count):
            if move == _SHIFT:
                x[k] += span * step
            elif move == _JITTER:
                x[k] += span * step * _signed(state)
            elif move == _STRETCH:
                x[k] = centre + (x[k] - centre) * math.exp(_BROAD_LEAP * step)


@kernel
def _source(x: Array, row: int, width: int, state: Array) -> int:
    """An outcome to take mass from: any that has some, however little, or one drawn by its mass."""
    source, mass = row, uniform(state)
    if _heads(state):
        source += below(state, width)
        for _ in range(width):
            if x[source] > 0:
                break
            source = row + (source - row + 1) % width
    else:
        while source < row + width - 1 and mass > x[source]:
            mass -= x[source]
            source += 1
    return source


@kernel
def _move_simplex(
    x: Array, start: int, rows: int, width: int, vertex: bool, step: float, state: Array
) -> None:
    row = start + width * below(state, rows)
    target = row + below(state, width)
    source = _source(x, row, width, state)
    move = _POINT_MASS if vertex else _SIMPLEX_MOVES[below(state, len(_SIMPLEX_MOVES))]
    if move == _POINT_MASS:
        for k in range(row, row + width):
            x[k] = 1.0 if k == target else 0.0
    elif move in (_POUR_ALL, _POUR_SOME):
        moved = x[source] if move == _POUR_ALL else min(x[source], abs(step))
        x[source] -= moved
        x[target] += moved
    elif move == _REWEIGH:
        x[source] *= math.exp(_LEAP * step)
    elif move == _SHAKE:
        for k in range(row, row + width):
            x[k] += step * _signed(state)
    elif move == _COPY_ROW:
        other = start + width * below(state, rows)
        swap = uniform(state) < _ROWS_TRADE
        for k in range(width):
            x[row + k], x[other + k] = x[other + k], x[row + k] if swap else x[other + k]
    elif move == _FLATTEN:  # towards the uniform law, or away from it
        for k in range(row, row + width):
            x[k] += min(1.0, _BROAD_LEAP * step) * (1 / width - x[k])
    elif move == _LEAN:  # every row leans to the same outcome
        for k in range(rows * width):
            goal = 1.0 if k % width == target - row else 0.0
            x[start + k] += step * (goal - x[start + k])


@kernel
def _pull(x: Array, start: int, twin: int, rows: int, width: int, step: float, state: Array) -> None:
    """Move a row, or the whole block, onto its twin, towards it or away from it."""
    first, count = 0, rows * width
    if uniform(state) < _PULL_ONE_ROW:
        first, count = width * below(state, rows), width
    kept = 0.0 if uniform(state) < _PULL_ALL_THE_WAY else math.exp(_LEAP * step)
    for k in range(first, first + count):
        x[start + k] = x[twin + k] + kept * (x[start + k] - x[twin + k])


@kernel
def _spanned(x: Array, start: int, stop: int, lo: float, hi: float, state: Array) -> tuple[float, float]:
    """The range that some entries span, often made even about 0. It is (lo, hi) if they are all equal."""
    least, most = hi, lo
    for k in range(start, stop):
        least, most = min(least, x[k]), max(most, x[k])
    if lo < 0 < hi and _heads(state):
        least, most = min(least, -most), max(most, -least)
    return (least, most) if least < most else (lo, hi)


@kernel
def _scale_run(x: Array, start: int, stop: int, step: float, state: Array) -> None:
    """Multiply one entry and all after it, or all before it, by one factor."""
    i = start + below(state, stop - start)
    first, last = (i, stop) if _heads(state) else (start, i + 1)
    for k in range(first, last):
        x[k] *= math.exp(step)


@kernel
def _distance(x: Array, start: int, twin: int, count: int, is_law: bool) -> float:
    """Between a row and its twin: in total variation for distributions, and otherwise the largest."""
    total = largest = 0.0
    for k in range(count):
        total += abs(x[start + k] - x[twin + k])
        largest = max(largest, abs(x[start + k] - x[twin + k]))
    return total / 2 if is_law else largest


@kernel
def _widest(x: Array, start: int, twin: int, rows: int, width: int, is_law: bool) -> float:
    """The largest `_distance` over a block's rows."""
    widest = 0.0
    for row in range(0, rows * width, width):
        widest = max(widest, _distance(x, start + row, twin + row, width, is_law))
    return widest


@kernel
def _move_difference(
    x: Array, start: int, twin: int, rows: int, width: int, is_law: bool, step: float, state: Array
) -> None:
    """Move a block relative to its twin, on the scale of their distance, and mostly no further from it."""
    widest, first = _widest(x, start, twin, rows, width, is_law), width * below(state, rows)
    row, other = start + first, twin + first
    i = below(state, width)
    j = (i + 1 + below(state, max(width - 1, 1))) % width
    move = _DIFFERENCE_MOVES[below(state, len(_DIFFERENCE_MOVES))]
    if move == _SCALE_ALL:
        for k in range(rows * width):
            x[start + k] = x[twin + k] + math.exp(_LEAP * step) * (x[start + k] - x[twin + k])
    elif move in (_ERASE, _TO_THE_WIDEST):
        own = _distance(x, row, other, width, is_law)
        factor = widest / own if own > 0 and move == _TO_THE_WIDEST else 0.0
        for k in range(width):
            x[row + k] = x[other + k] + factor * (x[row + k] - x[other + k])
    elif move == _TO_A_CORNER and is_law:
        for k in range(width):
            x[row + k] = x[other + k]
        x[row + i] += widest
        x[row + j] -= widest
    elif move == _TO_A_CORNER:
        x[row + i] = x[other + i] + (widest if _heads(state) else -widest)
    else:
        moved = x[row + i] - x[other + i] if move == _REDIRECT else widest * step
        x[row + i] -= moved
        if is_law:
            x[row + j] += moved


@kernel
def _fit_pair(
    x: Array, start: int, twin: int, rows: int, width: int, lo: float, hi: float, is_law: bool
) -> None:
    """Bring two blocks back inside their range by shifting both, which keeps their difference."""
    for row in range(0, rows * width, width):
        top, added = row, 0.0
        for k in range(row, row + width):
            shift = max(lo - min(x[start + k], x[twin + k]), 0.0)
            if not is_law:
                shift += min(hi - max(x[start + k], x[twin + k]), 0.0)
            x[start + k] += shift
            x[twin + k] += shift
            added += shift
            top = k if x[start + k] > x[start + top] else top
        if is_law:
            x[start + top] -= added
            x[twin + top] -= added


@kernel
def _rescale(x: Array, table: Array, limits: Array, state: Array) -> None:
    """Scale together the distances of all the numbers that lie near an end of their range.

    A ratio whose two sides tend to zero is often largest in that limit.
    """
    factor = math.exp(2 * uniform(state) - 1.3)  # from about ¼ to 2, so mostly closer
    near = 0.5 * 0.05 ** uniform(state)  # from a fortieth of the range to half, which takes in every number
    for b in range(1, len(table)):
        lo, hi = _bounds(x, limits, b)
        start, stop = _entries(table, b)
        for k in range(start, stop):
            end = lo if 2 * x[k] < lo + hi else hi
            if abs(x[k] - end) <= near * (hi - lo):
                x[k] = end + factor * (x[k] - end)


@kernel
def confine(x: Array, table: Array, limits: Array, grid: int) -> None:
    """Bring a case back inside its space; with ``grid`` > 0, onto multiples of 1/grid of each range."""
    for b in range(len(table)):
        kind, width = table[b, _KIND], table[b, _WIDTH]
        is_law = kind in (SIMPLEX, VERTEX)
        lo, hi = _bounds(x, limits, b)
        start, stop = _entries(table, b)
        for row in range(start, stop, width):
            total, top = 0.0, row
            for k in range(row, row + width):
                x[k] = max(lo, x[k] if is_law else min(hi, x[k]))
                total += x[k]
                top = k if x[k] > x[top] else top
            rest = 0.0
            for k in range(row, row + width):
                if kind == VERTEX:
                    x[k] = 0.0
                elif kind == SIMPLEX:
                    if abs(total - 1) > _ROUNDING:
                        spare = max(total - width * lo, 1e-300)  # never 0, though the row may be all at lo
                        x[k] = lo + (1 - width * lo) * (x[k] - lo) / spare
                    if grid:
                        x[k] = max(lo, math.floor(x[k] * grid + _GRID_BIAS) / grid)
                    x[k] = lo if x[k] < _DUST else x[k]
                elif grid and hi > lo:
                    x[k] = min(hi, lo + (hi - lo) * math.floor((x[k] - lo) / (hi - lo) * grid + 0.5) / grid)
                if kind == INTEGER:
                    x[k] = math.floor(x[k] + 0.5)
                if k != top:
                    rest += x[k]
            if kind == VERTEX or (kind == SIMPLEX and (abs(rest + x[top] - 1) > _DUST or x[top] > 1)):
                x[top] = 1 - rest
                if x[top] < lo:  # rounding to the grid gave away more than there was
                    for k in range(row, row + width):
                        x[k] = 1 / width


@kernel
def _confine_discount(x: Array, limits: Array) -> None:
    """γ cannot wait for `confine`, since the ranges of other blocks follow from it."""
    x[0] = max(limits[0, _LOW], min(limits[0, _HIGH], x[0]))


@kernel
def _move_pair(x: Array, table: Array, limits: Array, b: int, step: float, state: Array) -> bool:
    """If block b is close to its twin, move their difference or both alike. Says whether it was."""
    start, twin = table[b, _START], table[table[b, _TWIN], _START]
    rows, width, is_law = table[b, _ROWS], table[b, _WIDTH], table[b, _KIND] == SIMPLEX
    lo, hi = _bounds(x, limits, b)
    if not 0 < _widest(x, start, twin, rows, width, is_law) < _CLOSE * (hi - lo):
        return False
    if _heads(state):
        _move_difference(x, start, twin, rows, width, is_law, step, state)
    else:
        for k in range(rows * width):  # the twin holds the difference meanwhile
            x[twin + k] -= x[start + k]
        if is_law:
            _move_simplex(x, start, rows, width, False, step, state)
        else:
            _move_box(x, start, rows, width, lo, hi, step, state)
        for k in range(rows * width):
            x[twin + k] += x[start + k]
    _fit_pair(x, start, twin, rows, width, lo, hi, is_law)
    return True


@kernel
def _move_a_block(
    parent: Array, x: Array, table: Array, limits: Array, step: float, zoom: bool, state: Array
) -> None:
    b, pick = 0, uniform(state)
    while b < len(table) - 1 and pick >= limits[b, _CHANCE]:
        b += 1
    kind, start, twin = table[b, _KIND], table[b, _START], table[b, _TWIN]
    rows, width = table[b, _ROWS], table[b, _WIDTH]
    may_pair = zoom and twin >= 0 and kind in (BOX, SIMPLEX) and uniform(state) < _AS_A_PAIR
    if may_pair and _move_pair(x, table, limits, b, step, state):
        return
    if twin >= 0 and uniform(state) < _PULL:
        _pull(x, start, table[twin, _START], rows, width, step, state)
    elif kind in (SIMPLEX, VERTEX):
        _move_simplex(x, start, rows, width, kind == VERTEX, step, state)
    elif kind == INTEGER and uniform(state) < _UNIT_STEP:
        x[start + below(state, rows * width)] += 1 if step > 0 else -1
    else:
        lo, hi = _bounds(x, limits, b)
        if zoom and uniform(state) < _OWN_RANGE:
            lo, hi = _spanned(x, start, start + rows * width, lo, hi, state)
        if zoom and uniform(state) < _SCALE_A_RUN:
            _scale_run(x, start, start + rows * width, step, state)
        else:
            _move_box(x, start, rows, width, lo, hi, step, state)
        _confine_discount(x, limits)
    if twin >= 0 and uniform(state) < _TWIN_FOLLOWS:
        for k in range(rows * width):
            x[table[twin, _START] + k] += x[start + k] - parent[start + k]


@kernel
def _follow_horizon(parent: Array, x: Array, table: Array, limits: Array) -> None:
    """Scale the blocks whose range grows with 1/(1−γ) by the change in it."""
    _confine_discount(x, limits)
    for b in range(len(table)):
        if limits[b, _SCALES]:
            start, stop = _entries(table, b)
            for k in range(start, stop):
                x[k] *= (1 - parent[0]) / (1 - x[0])


@kernel
def propose(
    parent: Array,
    x: Array,
    trail: Array,
    table: Array,
    limits: Array,
    reach: float,
    grid: int,
    zoom: bool,
    state: Array,
) -> float:
    """Write a neighbour of ``parent`` into ``x``, and return the size of the step taken.

    ``trail`` holds earlier cases of the climb. Their differences point along ridges that no single
    coordinate can follow. ``zoom`` adds the moves that work at the case's own scale.
    """
    for _ in range(_ATTEMPTS):
        for k in range(len(x)):
            x[k] = parent[k]
        step = _step(state, reach) if grid == 0 else _signed(state) * _GRID_STEP / math.sqrt(grid)
        moves = 1 + int(-math.log(1 - uniform(state)) / _MOVES_DECAY)
        if uniform(state) < _FOLLOW_TRAIL:
            old = below(state, len(trail))
            stretch = 2 ** (4 * uniform(state) - 2.5)  # from about ⅙ to 3 times the way already come
            for k in range(len(x)):
                x[k] += stretch * (parent[k] - trail[old, k])
            moves -= 1
        elif grid == 0 and uniform(state) < _TO_THE_LIMIT:
            _rescale(x, table, limits, state)
            moves -= 1
        for _ in range(moves):
            _move_a_block(parent, x, table, limits, step, zoom, state)
            if not _heads(state):  # otherwise the next move is of the same size, and may offset this one
                step = _step(state, reach)
            elif not _heads(state):
                step = -step
        if x[0] != parent[0] and uniform(state) < _VALUES_FOLLOW:
            _follow_horizon(parent, x, table, limits)
        confine(x, table, limits, grid)
        for k in range(len(x)):
            if abs(x[k] - parent[k]) > _ROUNDING * abs(parent[k]):
                return abs(step)
    return 0.0
