"""The families that cases are drawn from: where the bugs and the tight cases of tabular RL live.

A block is made from a style and a table of integer codes. Style 0, and a small code in any style, give
simple fractions, so a case shrinks when they do. Both Hypothesis and the search's restarts draw through here.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any

import numpy as np

from theorycheck.kernels.moves import INTEGER, SIMPLEX
from theorycheck.spaces.domain import Domain, Layout, Point
from theorycheck.spaces.space import Block
from theorycheck.validation import Array


class _Discount(Enum):
    ROUND = auto()  # a discount that people write, so that a counterexample reads well
    EVEN = auto()  # anywhere in the range
    LONG = auto()  # even in the logarithm of the horizon, where a wrong power of 1/(1−γ) shows


class _Entries(Enum):
    FRACTIONS = auto()  # tenths and quarters of the range, which tie often and read well
    ENDS = auto()  # a bound that is linear in an entry is tight at an end of its range
    SPARSE = auto()  # mostly the lower end, as with a reward in one place
    TIED = auto()  # equal along the last axis, so that actions tie
    NEARLY_TIED = auto()  # small gaps on one large value, which upset a stopping rule or a greedy choice
    TINY = auto()  # every order of magnitude, down towards 0, where a ratio has its limit
    MAGNITUDES = auto()  # every order of magnitude of a count or a positive range; otherwise EVEN
    EVEN = auto()  # no structure at all, for what every other family would hide


class _Rows(Enum):
    TWO_OUTCOMES = auto()  # the fewest that give a variance
    CERTAIN = auto()  # point masses, the vertices, where a bound that is linear in a row is tight
    RARE = auto()  # one outcome of 10⁻¹ to 10⁻¹², which a sample misses and a threshold drops
    RARE_EXITS = auto()  # STICKY with RARE ways out: the slowest mixing
    CERTAIN_CHAIN = auto()  # a combination lock, the longest way to a reward
    CHAIN = auto()  # the same, where a move may fail and stay
    STICKY = auto()  # self-loops and an absorbing state, where values reach the whole horizon
    SAME_ACTIONS = auto()  # two identical actions, so that optimal policies tie
    NEARLY_UNIFORM = auto()  # the most entropy, where a bound that grows with the outcomes is tight
    DENSE = auto()  # uniform on the simplex: no structure at all
    PEAKED = auto()  # dense, with most of the mass on a few outcomes


def _by_style(*shares: tuple[Any, int]) -> tuple[Any, ...]:
    return tuple(family for family, count in shares for _ in range(count))


# The family of each style. One is listed as often as it is drawn, and the order fixes what a seed gives.
STYLES = 16
_DISCOUNT_FAMILIES = _by_style((_Discount.ROUND, 10), (_Discount.EVEN, 3), (_Discount.LONG, 3))
_ENTRY_FAMILIES = _by_style(
    *[(_Entries.FRACTIONS, 5), (_Entries.ENDS, 2), (_Entries.SPARSE, 1), (_Entries.TIED, 1)],
    *[(_Entries.NEARLY_TIED, 1), (_Entries.TINY, 1), (_Entries.MAGNITUDES, 1), (_Entries.EVEN, 4)],
)
_ROW_FAMILIES = _by_style(
    *[(_Rows.TWO_OUTCOMES, 3), (_Rows.CERTAIN, 2), (_Rows.TWO_OUTCOMES, 1), (_Rows.RARE, 1)],
    *[(_Rows.RARE_EXITS, 1), (_Rows.CERTAIN_CHAIN, 1), (_Rows.CHAIN, 1), (_Rows.STICKY, 1)],
    *[(_Rows.SAME_ACTIONS, 1), (_Rows.NEARLY_UNIFORM, 1), (_Rows.DENSE, 2), (_Rows.PEAKED, 1)],
)
_SIMPLEST = 0  # the style that gives simple fractions in every kind of block
_NEAR_A_TWIN = range(
    2, STYLES, 3
)  # a third of the styles: many bounds are tight when two inputs nearly agree

CODES_PER_ROW = 4
_FIRST, _SECOND, _WEIGHT, _DETAIL = range(CODES_PER_ROW)  # two outcomes, the second's chance, and a spare

# Both lists start with the simplest, since Hypothesis shrinks a code towards 0.
DISCOUNTS = (0.5, 0.9, 0.0, 0.75, 0.99, 0.25, 0.8, 0.95, 0.999, 0.1, 0.9999, 0.01)
_UNITS = np.array([0, 10, 5, 2.5, 7.5, 1, 9, 2, 8, 3, 7, 4, 6, 0, 10, 5]) / 10

_SMALL = 4  # a code below this gives the simplest style's entry, so that entries can shrink one at a time
_GAP_EXPONENTS = (-7, -1)  # of a near tie: from well above the engine's tolerance to plainly visible
_TINIEST = 1e-6  # of a range, for the same reason
_RAREST_EXPONENT = 12  # 10⁻¹² still shows in a row's sum
_PEAKED_SHAPE = 0.2  # of a Dirichlet law; well below 1, so that few outcomes take the mass
_DISTANCE_EXPONENTS = (-4, 0)  # from a twin, as a share of the way to an independent draw
_ROWS_CHANGED = 0.4  # under half, so that most rows still agree exactly


def code_shape(block: Block, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of the codes for a block of this shape."""
    return (*shape[:-1], CODES_PER_ROW) if block.kind >= SIMPLEX else shape


def assemble(
    layout: Layout, styles: Sequence[int], codes: Sequence[Array], rng: np.random.Generator
) -> Point:
    """A case from one style and one table of codes for each block."""
    arrays: list[Array] = []
    for b, (block, style, code) in enumerate(zip(layout.domain.blocks, styles, codes, strict=True)):
        lo, hi = layout.bounds(b, arrays[0] if b else 0)
        make: Callable[[int], Any]
        if b == 0:
            make = partial(_discount, lo, hi, int(code), rng)
        elif block.kind >= SIMPLEX:
            make = partial(_rows, block, layout.shapes[b], code, rng)
        else:
            make = partial(_entries, lo, hi, block.kind == INTEGER, code, rng)
        array, twin = np.asarray(make(style)), layout.table[b, 4]
        if 0 < twin < b and style in _NEAR_A_TWIN:
            array = _near(arrays[twin], array, block.kind >= SIMPLEX, rng)
        small = (code[..., _DETAIL:] if block.kind >= SIMPLEX else code) < _SMALL
        if style != _SIMPLEST and small.any():
            array = np.where(small, make(_SIMPLEST), array)
        arrays.append(np.asarray(array))
    return layout.pack(arrays)


def sample(layout: Layout, rng: np.random.Generator) -> Point:
    """A random case of the given sizes."""
    blocks = layout.domain.blocks
    codes = [rng.integers(2**30, size=code_shape(b, n)) for b, n in zip(blocks, layout.shapes, strict=True)]
    return assemble(layout, rng.integers(STYLES, size=len(blocks)).tolist(), codes, rng)


def uniform(domain: Domain, rng: np.random.Generator) -> Point:
    """A case with every size and number drawn evenly from its range."""
    sizes = {axis: int(rng.integers(lo, hi + 1)) for axis, (lo, hi) in domain.ranges.items()}
    return uniform_at(domain.layout(sizes), rng)


def uniform_at(layout: Layout, rng: np.random.Generator) -> Point:
    """A case of the given sizes, with every number drawn evenly from its range."""
    arrays: list[Any] = []
    for b, (block, shape) in enumerate(zip(layout.domain.blocks, layout.shapes, strict=True)):
        lo, hi = layout.bounds(b, arrays[0] if b else 0)
        if block.kind >= SIMPLEX:
            arrays.append(lo + (1 - shape[-1] * lo) * rng.dirichlet(np.ones(shape[-1]), shape[:-1]))
        elif block.kind == INTEGER:
            arrays.append(rng.integers(int(lo), int(hi) + 1, shape))
        else:
            arrays.append(rng.uniform(lo, hi, shape))
    return layout.pack(arrays)


def _discount(lo: float, hi: float, code: int, rng: np.random.Generator, style: int) -> float:
    family = _DISCOUNT_FAMILIES[style]
    if family is _Discount.ROUND:
        simple = [gamma for gamma in DISCOUNTS if lo <= gamma <= hi] + [lo, hi]
        return simple[code % len(simple)]
    if family is _Discount.EVEN:
        return rng.uniform(lo, hi)
    return 1 - (1 - lo) * ((1 - hi) / (1 - lo)) ** rng.random()


def _entries(lo: float, hi: float, whole: bool, code: Array, rng: np.random.Generator, style: int) -> Array:
    family, unit, noise = _ENTRY_FAMILIES[style], _UNITS[code % len(_UNITS)], rng.random(code.shape)
    if family is _Entries.ENDS:
        unit = code % 2
    elif family is _Entries.SPARSE:
        unit = code % 4 == 1
    elif family is _Entries.TIED and code.ndim > 1:
        unit = np.broadcast_to(unit[..., :1], code.shape)
    elif family is _Entries.NEARLY_TIED:
        unit = rng.random() + (noise - 0.5) * 10 ** rng.uniform(*_GAP_EXPONENTS)
    elif family in (_Entries.TINY, _Entries.MAGNITUDES) and (whole or lo > 0):
        return lo - 1 + (hi - lo + 1) ** noise if whole else lo * (hi / lo) ** noise
    elif family is _Entries.TINY:
        downwards = (code % 2 == 1) & (lo < 0)
        return np.clip(0, lo, hi) + _TINIEST**noise * np.where(downwards, lo - hi, hi - lo)
    elif family in (_Entries.MAGNITUDES, _Entries.EVEN):
        unit = noise
    return lo + (hi - lo) * np.asarray(unit, dtype=float)


def _rows(block: Block, shape: tuple[int, ...], code: Array, rng: np.random.Generator, style: int) -> Array:
    family, outcomes = _ROW_FAMILIES[style], np.arange(width := shape[-1])
    if family in (_Rows.DENSE, _Rows.PEAKED):
        rows = rng.gamma(1 if family is _Rows.DENSE else _PEAKED_SHAPE, size=shape) + 1e-300  # never all 0
        return rows / rows.sum(axis=-1, keepdims=True)
    first, second = code[..., _FIRST] % width, code[..., _SECOND] % width
    weight = _UNITS[code[..., _WEIGHT] % len(_UNITS)]
    if family in (_Rows.CERTAIN, _Rows.CERTAIN_CHAIN):
        weight = 0 * weight
    elif family in (_Rows.RARE, _Rows.RARE_EXITS):
        weight = 10.0 ** -(1 + code[..., _DETAIL] % _RAREST_EXPONENT)
    elif family is _Rows.NEARLY_UNIFORM:
        lean = weight[..., None] ** 4  # the power keeps most rows close to uniform
        return (1 - lean) / width + np.where(outcomes == first[..., None], lean, 0)
    if len(shape) > 1 and block.axes[-1] in block.axes[:-1]:  # a kernel: rows know the state they leave
        here = np.indices(shape[:-1])[block.axes.index(block.axes[-1])]
        if family in (_Rows.CERTAIN_CHAIN, _Rows.CHAIN):
            # The first action moves on, and the others stay, step back or reset.
            onward = np.indices(shape[:-1])[-1] == 0
            back = [here, np.maximum(here - 1, 0), 0 * here][code.flat[_DETAIL] % 3]
            first, second = np.where(onward | (len(shape) == 2), np.minimum(here + 1, width - 1), back), here
        elif family in (_Rows.RARE_EXITS, _Rows.STICKY):
            first = np.where((code[..., _DETAIL] % 2 == 0) | (here == width - 1), here, first)
            weight = np.where(here == width - 1, 0, weight)
    rows = np.where(outcomes == first[..., None], 1 - weight[..., None], 0.0)
    rows += np.where(outcomes == second[..., None], weight[..., None], 0.0)
    if family is _Rows.SAME_ACTIONS and len(shape) > 1:
        rows[..., -1, :] = rows[..., 0, :]
    return rows


def _near(twin: Array, other: Array, stochastic: bool, rng: np.random.Generator) -> Array:
    """Something close to ``twin``: shifted, nudged everywhere, or changed in a few rows."""
    way, size = ("shift", "nudge", "rows")[rng.integers(3)], 10 ** rng.uniform(*_DISTANCE_EXPONENTS)
    if way == "shift" and not stochastic:
        return twin + size * (other - twin).mean()
    nudged = twin + size * (other - twin)
    if way == "nudge" or twin.ndim == 0:
        return nudged
    return np.where(rng.random((*twin.shape[:-1], 1)) < _ROWS_CHANGED, nudged, twin)
