"""The soft maximum over actions, with its policy, and value iteration with it."""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.linear import backup
from theorycheck.validation import Array


@kernel
def tilt(Q: Array, prior: Array, tau: float, s: int, pi: Array) -> float:
    """π(·|s) ← prior·exp(Q/τ)/Z, and return τ·log Z. The largest Q(s, ·) must have some prior weight."""
    top, total = Q[s, 0], 0.0
    for a in range(Q.shape[1]):
        top = max(top, Q[s, a])
    for a in range(Q.shape[1]):
        pi[s, a] = prior[s, a] * math.exp((Q[s, a] - top) / tau)
        total += pi[s, a]
    for a in range(Q.shape[1]):
        pi[s, a] /= total
    return top + tau * math.log(total)


@kernel
def soften(Q: Array, prior: Array, tau: float, V: Array, pi: Array) -> None:
    """`tilt` in every state, with the soft maxima in ``V``."""
    for s in range(len(V)):
        V[s] = tilt(Q, prior, tau, s, pi)


@kernel
def soft_backups(
    P: Array, r: Array, gamma: float, prior: Array, tau: float, Q: Array, pi: Array, values: Array
) -> None:
    """Given the soft maximum of ``Q`` in ``values[0]``, make one backup for each further row, and fill it."""
    for t in range(1, len(values)):
        backup(P, r, gamma, values[t - 1], Q)
        soften(Q, prior, tau, values[t], pi)
