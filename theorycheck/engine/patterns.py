"""Regular cases: a long chain or a long sequence, made from a few numbers by repeating them.

A climb that must set each of ten states by itself gets no signal until nearly all are right. In a pattern the
inner states share one row, so it searches a case of about three states, whatever the size.
"""

import functools
from enum import Enum, auto

import numpy as np

from theorycheck.kernels.moves import BOX, SIMPLEX
from theorycheck.spaces.domain import Domain, Layout, Point
from theorycheck.spaces.space import Block, Space
from theorycheck.validation import Array

_LONG = 4  # the least length of an axis that is worth repeating along
_MOST_ENTRIES = 5000  # a pattern is a dense map from its numbers to those of a case
_LONGEST = 0.7  # the chance that a size is its largest: a pattern costs little more there, and shows the most
_ALIKE = 0.6  # the chance that an axis repeats as the others do: the parts of one construction agree
_GEOMETRIC = 0.6  # the chance that the ramps of a block that is never negative go by equal factors


class _Along(Enum):
    SAME = auto()  # a model that does not change with the step, or one action everywhere
    ENDS = auto()  # a start, a corridor and a goal
    ALTERNATING = auto()  # what drives an oscillation
    RAMP = auto()  # two ends, and between them a steady rise or fall


_WAYS = (
    _Along.SAME,
    _Along.SAME,
    _Along.ENDS,
    _Along.ENDS,
    _Along.ENDS,
    _Along.ALTERNATING,
    _Along.RAMP,
    _Along.RAMP,
)


def lengthened(layout: Layout, rng: np.random.Generator) -> Layout | None:
    """A layout to lay a pattern on, with most of its sizes at their largest. None if no axis is long."""
    domain, sizes = layout.domain, dict(layout.sizes)
    for axis, (_, hi) in domain.ranges.items():
        if hi >= _LONG and rng.random() < _LONGEST:
            sizes[axis] = hi
    for long in (domain.layout(sizes), layout):
        if long.size <= _MOST_ENTRIES and any(n >= _LONG for shape in long.shapes for n in shape):
            return long
    return None


class Pattern:
    """One random way to repeat along each long axis. ``short`` lays out the numbers that are left."""

    def __init__(self, layout: Layout, rng: np.random.Generator) -> None:
        self.layout = layout
        blocks, maps, geometric = list[Block](), [np.ones((1, 1))], [False]
        common = _WAYS[rng.integers(len(_WAYS))]
        for b, block in enumerate(layout.domain.blocks[1:], 1):
            lo, hi, scaled = layout.limits[b, :3].tolist()
            if 0 < (twin := layout.table[b, 4]) < b:  # twins repeat alike, so that they stay twins
                shape, matrix = blocks[twin - 1].axes, maps[twin]
                geometric.append(geometric[twin])
            else:
                shape, matrix = _repeating(block, layout.shapes[b], common, rng)
                geometric.append(block.kind == BOX and 0 <= lo < hi and rng.random() < _GEOMETRIC)
            if block.kind >= SIMPLEX:  # a short row may be wider, and `expand` restores the least probability
                lo = 0
            blocks.append(Block(block.kind, shape, lo, hi, bool(scaled)))
            maps.append(matrix)
        gamma = layout.domain.blocks[0]
        space = Space(
            "", tuple(blocks), lambda *_: None, lambda _: ((), {}, None), {}, (gamma.lo, gamma.hi), True
        )
        self.short = Domain({"pattern": space}).layout({})
        self._parts = list(zip(maps, geometric, self.short.slices, layout.slices, strict=True))

    def expand(self, point: Point) -> Point:
        """The case that the numbers of a ``short`` point stand for."""
        x = np.empty(self.layout.size)
        for matrix, geometric, short, whole in self._parts:
            if geometric:
                x[whole] = (point.x[short] ** matrix).prod(axis=1)
            else:
                x[whole] = matrix @ point.x[short]
        return self.layout.confined(x)


def _repeating(
    block: Block, shape: tuple[int, ...], common: _Along, rng: np.random.Generator
) -> tuple[tuple[int, ...], Array]:
    """The short shape of a block, and the matrix that takes its entries to those of the whole block."""
    ways = [common if rng.random() < _ALIKE else _WAYS[rng.integers(len(_WAYS))] for _ in shape]
    if block.kind >= SIMPLEX:  # so that an outcome can be certain
        ways[-1] = _Along.ENDS
    factors = [_weights(way, n) for way, n in zip(ways, shape, strict=True)]
    is_kernel = (
        block.kind >= SIMPLEX and isinstance(block.axes[-1], str) and block.axes[-1] in block.axes[:-1]
    )
    if not is_kernel or shape[-1] < _LONG:
        matrix: Array = functools.reduce(np.kron, [np.ones((1, 1)), *factors])
        return tuple(factor.shape[1] for factor in factors), matrix
    # A row names its outcomes from where it stands: the first state, one back, here, one on, and the last.
    rows, n = functools.reduce(np.kron, factors[:-1]), shape[-1]
    here = np.indices(shape[:-1])[block.axes.index(block.axes[-1])].ravel()
    targets = np.stack([0 * here, here - 1, here, here + 1, 0 * here + n - 1], axis=1).clip(0, n - 1)
    matrix = np.einsum("rq,rdt->rtqd", rows, np.eye(n)[targets]).reshape(len(rows) * n, -1)
    return (*(factor.shape[1] for factor in factors[:-1]), targets.shape[1]), matrix


def _weights(way: _Along, n: int) -> Array:
    """The share of each short entry in each of the n entries along an axis."""
    if n < _LONG:
        return np.eye(n)
    if way is _Along.SAME:
        return np.ones((n, 1))
    if way is _Along.ALTERNATING:
        return np.eye(2)[np.arange(n) % 2]
    rise = np.linspace(0, 1, n - 2)[:, None]
    inner = np.hstack([1 - rise, rise]) if way is _Along.RAMP else np.ones((n - 2, 1))
    weights = np.pad(inner, 1)
    weights[0, 0] = weights[-1, -1] = 1
    return weights
