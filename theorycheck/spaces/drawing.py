"""A domain as a Hypothesis strategy.

The codes of a small case are drawn at the largest sizes, and a list of labels picks the states and
actions that are present. Hypothesis can then drop any one of them without disturbing the others.

Hypothesis mixes the constants of every imported local module into its draws, except integers below 100 and
more than 50 bytes. Only such draws are made here, so that a seed gives the same cases in any program.
"""

import math
from typing import Any

import numpy as np
from hypothesis import strategies as st

from theorycheck.kernels.moves import SIMPLEX
from theorycheck.spaces.domain import Domain, Point
from theorycheck.spaces.families import STYLES, assemble, code_shape, sample
from theorycheck.spaces.formulas import formula

_MOST_CODES = 600  # beyond this a case is built from a seed
_MOST_INTEGER = 99
_LEAST_BYTES = 51


def points(domain: Domain, *, shrinkable: bool = True) -> st.SearchStrategy[Point]:
    """Cases of the domain. Shuffled labels only serve shrinking, and take half the time of a draw."""
    orders = st.permutations if shrinkable else st.just
    largest = {axis: min(hi, max(lo, 8)) for axis, (lo, hi) in domain.ranges.items()}
    shapes = [code_shape(block, block.shape(largest)) for block in domain.blocks]
    labelled = {
        axis: st.tuples(st.integers(lo, largest[axis]), orders(range(largest[axis])))
        for axis, (lo, _) in domain.ranges.items()
    }
    # One draw holds the styles, every table and a seed. Hypothesis would fill separate draws with zeros.
    ends = np.cumsum([len(shapes), *map(math.prod, shapes)])
    everything = _bytes(int(ends[-1]) + 4)

    @st.composite
    def small(draw: Any) -> Point:
        styles, *tables, seed = np.split(np.frombuffer(draw(everything), np.uint8).astype(np.int64), ends)
        drawn = {axis: draw(strategy) for axis, strategy in labelled.items()}
        labels: dict[str, Any] = {axis: np.sort(order[:n]) for axis, (n, order) in drawn.items()}
        codes = []
        for block, shape, table in zip(domain.blocks, shapes, tables, strict=True):
            code = table.reshape(shape)
            rows = block.kind >= SIMPLEX
            for position, axis in enumerate(block.axes[:-1] if rows else block.axes):
                if isinstance(axis, str):
                    kept = labels[axis] if axis in labels else formula(axis).kept(largest, labels)
                    code = code.take(kept, axis=position)
            if rows and isinstance(axis := block.axes[-1], str) and axis in labels:
                code[..., :2] = np.searchsorted(labels[axis], code[..., :2] % largest[axis])
            codes.append(code)
        layout = domain.layout({axis: len(kept) for axis, kept in labels.items()})
        return assemble(layout, (styles * STYLES // 256).tolist(), codes, np.random.default_rng(seed))

    @st.composite
    def large(draw: Any) -> Point:
        rng = np.random.default_rng(list(draw(_bytes(4))))
        sizes = {axis: _size(draw, lo, hi, rng) for axis, (lo, hi) in domain.ranges.items()}
        return sample(domain.layout(sizes), rng)

    if sum(map(math.prod, shapes)) > _MOST_CODES or max(largest.values(), default=0) > _MOST_INTEGER:
        return large()
    return (
        small() if all(largest[axis] == hi for axis, (_, hi) in domain.ranges.items()) else small() | large()
    )


def _bytes(count: int) -> st.SearchStrategy[bytes]:
    size = max(count, _LEAST_BYTES)
    return st.binary(min_size=size, max_size=size).map(lambda drawn: drawn[:count])


def _size(draw: Any, lo: int, hi: int, rng: np.random.Generator) -> int:
    """A size. In a wide range Hypothesis picks an end or a stretch, and ``rng`` a size within that."""
    steps = min(hi - lo, _MOST_INTEGER)
    step = draw(st.integers(0, steps))
    if step == steps:
        return hi
    if step == 0 or steps == hi - lo:
        return lo + step
    return lo + 1 + int((step - 1 + rng.random()) * (hi - lo - 1) / (steps - 1))
