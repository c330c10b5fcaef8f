"""The families that cases are drawn from: where the bugs and the tight cases of tabular RL live.

A block is made from a style and a table of integer codes. Style 0, and a small code in any style, give
simple fractions, so a case shrinks when they do. Both Hypothesis and the search's restarts draw through here.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from theorycheck.kernels.moves import INTEGER, SIMPLEX
from theorycheck.spaces.domain import Domain, Layout, Point
from theorycheck.spaces.space import Block
from theorycheck.validation import Array

STYLES = 16
CODES_PER_ROW = 4
DISCOUNTS = (0.5, 0.9, 0.0, 0.75, 0.99, 0.25, 0.8, 0.95, 0.999, 0.1, 0.9999, 0.01)

_SMALL = 4
_UNITS = np.array([0, 10, 5, 2.5, 7.5, 1, 9, 2, 8, 3, 7, 4, 6, 0, 10, 5]) / 10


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
        if 0 < twin < b and style % 3 == 2:
            array = _near(arrays[twin], array, block.kind >= SIMPLEX, rng)
        if style and (small := (code[..., 3:] if block.kind >= SIMPLEX else code) < _SMALL).any():
            array = np.where(small, make(0), array)
        arrays.append(np.asarray(array))
    return layout.pack(arrays)


def sample(layout: Layout, rng: np.random.Generator) -> Point:
    """A random case of the given sizes."""
    blocks = layout.domain.blocks
    codes = [rng.integers(2**30, size=code_shape(b, n)) for b, n in zip(blocks, layout.shapes, strict=True)]
    return assemble(layout, rng.integers(STYLES, size=len(blocks)).tolist(), codes, rng)


def uniform(domain: Domain, rng: np.random.Generator) -> Point:
    """A case with every size and number drawn evenly from its range."""
    layout = domain.layout({axis: int(rng.integers(lo, hi + 1)) for axis, (lo, hi) in domain.ranges.items()})
    arrays: list[Any] = []
    for b, (block, shape) in enumerate(zip(domain.blocks, layout.shapes, strict=True)):
        lo, hi = layout.bounds(b, arrays[0] if b else 0)
        if block.kind >= SIMPLEX:
            arrays.append(lo + (1 - shape[-1] * lo) * rng.dirichlet(np.ones(shape[-1]), shape[:-1]))
        elif block.kind == INTEGER:
            arrays.append(rng.integers(int(lo), int(hi) + 1, shape))
        else:
            arrays.append(rng.uniform(lo, hi, shape))
    return layout.pack(arrays)


def _discount(lo: float, hi: float, code: int, rng: np.random.Generator, style: int) -> float:
    if style < 10:
        simple = [gamma for gamma in DISCOUNTS if lo <= gamma <= hi] + [lo, hi]
        return simple[code % len(simple)]
    if style < 13:
        return rng.uniform(lo, hi)
    return 1 - (1 - lo) * ((1 - hi) / (1 - lo)) ** rng.random()


def _entries(lo: float, hi: float, whole: bool, code: Array, rng: np.random.Generator, style: int) -> Array:
    unit, noise = _UNITS[code % len(_UNITS)], rng.random(code.shape)
    if style in (5, 6):  # at the ends
        unit = code % 2
    elif style == 7:  # mostly at the lower end
        unit = code % 4 == 1
    elif style == 8 and code.ndim > 1:  # tied along the last axis
        unit = np.broadcast_to(unit[..., :1], code.shape)
    elif style == 9:  # small gaps on one large value
        unit = rng.random() + (noise - 0.5) * 10 ** rng.uniform(-7, -1)
    elif style in (10, 11) and (whole or lo > 0):  # every order of magnitude
        return lo - whole + (hi - lo + 1) ** noise if whole else lo * (hi / lo) ** noise
    elif style == 10:
        return np.clip(0, lo, hi) + 1e-6**noise * np.where(code % 2 * (lo < 0), lo - hi, hi - lo)
    elif style > 10:
        unit = noise
    return lo + (hi - lo) * np.asarray(unit, dtype=float)


def _rows(block: Block, shape: tuple[int, ...], code: Array, rng: np.random.Generator, style: int) -> Array:
    outcomes = np.arange(width := shape[-1])
    if style >= 13:  # dense
        rows = rng.gamma(1 if style < 15 else 0.2, size=shape) + 1e-300
        return rows / rows.sum(axis=-1, keepdims=True)
    first, second, weight = code[..., 0] % width, code[..., 1] % width, _UNITS[code[..., 2] % len(_UNITS)]
    if style in (3, 4, 8):
        weight = 0 * weight
    elif style in (6, 7):  # rare transitions
        weight = 10.0 ** -(1 + code[..., 3] % 12)
    elif style == 12:  # spread evenly, or nearly
        return (1 - weight[..., None] ** 4) / width + weight[..., None] ** 4 * (outcomes == first[..., None])
    if len(shape) > 1 and block.axes[-1] in block.axes[:-1]:  # a kernel: rows know the state they leave
        here = np.indices(shape[:-1])[block.axes.index(block.axes[-1])]
        if style in (8, 9):  # a chain: the first action moves on, and the others stay, step back or reset
            onward = np.indices(shape[:-1])[-1] == 0
            back = [here, np.maximum(here - 1, 0), 0 * here][code.flat[3] % 3]
            first, second = np.where(onward | (len(shape) == 2), np.minimum(here + 1, width - 1), back), here
        elif style in (7, 10):  # sticky states, and an absorbing one
            first = np.where((code[..., 3] % 2 == 0) | (here == width - 1), here, first)
            weight = np.where(here == width - 1, 0, weight)
    rows = (outcomes == first[..., None]) * (1 - weight[..., None])
    rows += (outcomes == second[..., None]) * weight[..., None]
    if style == 11 and len(shape) > 1:  # identical actions
        rows[..., -1, :] = rows[..., 0, :]
    return rows


def _near(twin: Array, other: Array, stochastic: bool, rng: np.random.Generator) -> Array:
    """Something close to ``twin``: shifted, nudged everywhere, or changed in a few rows."""
    way, size = rng.integers(3), 10 ** rng.uniform(-4, 0)
    if way == 0 and not stochastic:
        return twin + size * (other - twin).mean()
    changed = 1.0 if way == 1 or twin.ndim == 0 else rng.random((*twin.shape[:-1], 1)) < 0.4
    return twin + size * changed * (other - twin)
