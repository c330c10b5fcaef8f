"""Maps onto the simplex, for eight states at a time. An entry of −inf gets no mass.

Tables are indexed ``[a, s]``, with the states padded to a multiple of `LANES`.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, overload

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.simd import LANES, above, greater, load, splat, store
from theorycheck.mdp.checks import Array

_TAYLOR = tuple(1 / math.factorial(n) for n in range(13, 1, -1))
_LOG2_HEAD, _LOG2_TAIL = 0.6931471803691238, 1.9082149292705877e-10  # the head has 32 bits
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding this to n leaves the exponent field of 2ⁿ in the low bits


def exp(x: Array) -> Array:
    """The exponential of each lane, for x ≤ 0. Compiled, it is 0 where the result would be subnormal."""
    return np.exp(x)


@intrinsic
def _into_exponent(_: Any, x: Any) -> Any:
    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        words = ir.VectorType(ir.IntType(64), LANES)
        return builder.bitcast(builder.shl(builder.bitcast(values[0], words), words(52)), values[0].type)

    return x(x), build


@overload(exp, strict=False)
def _compiled_exp(x: Array) -> Callable[[Array], Array]:
    def series(x: Array) -> Array:
        c, rounded = _TAYLOR, x * (1 / math.log(2.0)) + _ROUNDER
        n = rounded - _ROUNDER
        t = x - n * _LOG2_HEAD - n * _LOG2_TAIL
        t2 = t * t
        t4 = t2 * t2
        tail = (c[0] * t + c[1]) * t2 + (c[2] * t + c[3])
        tail = tail * t4 + ((c[4] * t + c[5]) * t2 + (c[6] * t + c[7]))
        tail = tail * t4 + ((c[8] * t + c[9]) * t2 + (c[10] * t + c[11]))
        return above(x, -708.0, _into_exponent(rounded) * (tail * t2 + t + 1.0), 0.0)

    return series


@kernel(inline=True)
def lower(x: Array) -> None:
    """Shift each state's entries so that the largest is 0."""
    A, S = x.shape
    for s in range(0, S, LANES):
        top = load(x, (0, s))
        for a in range(1, A):
            top = greater(top, load(x, (a, s)))
        for a in range(A):
            store(x, (a, s), load(x, (a, s)) - top)


@kernel(inline=True)
def softmax(theta: Array, pi: Array, mass: Array) -> None:
    """π ← softmax(θ). θ is lowered first, so nothing overflows, and then log π = θ − log ``mass``."""
    lower(theta)
    A, S = theta.shape
    for s in range(0, S, LANES):
        total = splat(0.0)
        for a in range(A):
            weight = exp(load(theta, (a, s)))
            store(pi, (a, s), weight)
            total = total + weight
        store(mass, (s,), total)
        scale = 1.0 / total
        for a in range(A):
            store(pi, (a, s), load(pi, (a, s)) * scale)


@kernel
def project(x: Array, pi: Array, support: Array) -> None:
    """π ← the distribution nearest to x, which is max(x − level, 0) for some level (Michelot, 1986).

    x is lowered first, so the level is at least −1. Each round raises it and drops the entries below it.
    """
    lower(x)
    A, S = x.shape
    for s in range(0, S, LANES):
        level, before, kept = splat(-1.0), math.inf, LANES * (A + 1.0)
        while kept < before:
            total, count = splat(-1.0), splat(0.0)
            for a in range(A):
                entry = load(x, (a, s))
                total, count = total + above(entry, level, entry, 0.0), count + above(entry, level, 1.0, 0.0)
            level, before, kept = greater(level, total / count), kept, 0.0
            store(support, (s,), count)
            for lane in range(LANES):
                kept += support[s + lane]
        for a in range(A):
            store(pi, (a, s), greater(load(x, (a, s)) - level, 0.0))
