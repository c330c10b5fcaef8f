"""Maps onto the simplex, applied to each row of a table. An entry of −inf gets no mass."""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.mdp.checks import Array


@kernel
def lower(x: Array) -> None:
    """Shift each row so that its largest entry is 0."""
    S, A = x.shape
    for s in range(S):
        top = x[s, 0]
        for a in range(1, A):
            top = max(top, x[s, a])
        for a in range(A):
            x[s, a] -= top


@kernel
def softmax(theta: Array, pi: Array, mass: Array) -> None:
    """π ← softmax(θ). θ is lowered first, so nothing overflows, and then log π = θ − log ``mass``."""
    lower(theta)
    S, A = theta.shape
    for s in range(S):
        total = 0.0
        for a in range(A):
            pi[s, a] = math.exp(theta[s, a])
            total += pi[s, a]
        mass[s] = total
        for a in range(A):
            pi[s, a] /= total


@kernel
def project(x: Array, pi: Array) -> None:
    """π ← the distribution nearest to x, which is max(x − level, 0) for some level (Michelot, 1986).

    x is lowered first, so the level is at least −1. Each round raises it and drops the entries below it.
    """
    lower(x)
    S, A = x.shape
    for s in range(S):
        level, kept = -1.0, A + 1
        while True:
            total, count = 0.0, 0
            for a in range(A):
                if x[s, a] > level:
                    total += x[s, a]
                    count += 1
            if count >= kept:
                break
            level, kept = (total - 1) / count, count
        for a in range(A):
            pi[s, a] = max(x[s, a] - level, 0.0)
