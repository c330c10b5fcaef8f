"""Maps onto the simplex, for eight states at a time. An entry of −inf gets no mass.

Tables are indexed ``[a, s]``, with the states padded to a multiple of `LANES`.
"""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.simd import LANES, above, exp, greater, load, splat, store, summed
from theorycheck.validation import Array


@kernel(inline=True)
def tops(x: Array, s: int) -> Array:
    """The largest entry of each of the eight states from s."""
    top = load(x, (0, s))
    for a in range(1, len(x)):
        top = greater(top, load(x, (a, s)))
    return top


@kernel(inline=True)
def lower(x: Array) -> None:
    """Shift each state's entries so that the largest is 0."""
    A, S = x.shape
    for s in range(0, S, LANES):
        top = tops(x, s)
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
def project(x: Array, pi: Array) -> None:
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
            level, before, kept = greater(level, total / count), kept, summed(count)
        for a in range(A):
            store(pi, (a, s), greater(load(x, (a, s)) - level, 0.0))
