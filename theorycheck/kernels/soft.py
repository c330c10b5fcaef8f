"""The entropy-regularised maximum over actions, and value iteration with it."""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.linear import backup, maximise
from theorycheck.mdp.checks import Array


@kernel
def soften(Q: Array, offered: Array, tau: float, V: Array, pi: Array) -> None:
    """V ← τ·log Σ exp(Q/τ) and π ← softmax(Q/τ), over the offered actions. The others copy one of them."""
    maximise(Q, V)
    S, A = Q.shape
    for s in range(S):
        total = 0.0
        for a in range(A):
            pi[s, a] = math.exp((Q[s, a] - V[s]) / tau) if offered[s, a] else 0.0
            total += pi[s, a]
        for a in range(A):
            pi[s, a] /= total
        V[s] += tau * math.log(total)


@kernel
def soft_backups(
    P: Array, r: Array, gamma: float, offered: Array, tau: float, Q: Array, pi: Array, values: Array
) -> None:
    """Given the soft maximum of ``Q`` in ``values[0]``, make one backup for each further row, and fill it."""
    for t in range(1, len(values)):
        backup(P, r, gamma, values[t - 1], Q)
        soften(Q, offered, tau, values[t], pi)
