"""Policy evaluation on plain arrays: backups, and an LU factorisation of I − γP_π without pivoting.

Results are written into arrays that the caller passes, so a loop can call these without allocating.
An entry may be a vector from `in_lanes`, and then one call serves a model in each lane.
"""

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.simd import nonzero
from theorycheck.validation import Array

LEAST_SHARE = 1e-6
"""A value below this share of what its rounding scales with keeps too few digits. Elimination does better."""


@kernel(vectorise=True, allocates=False)
def expect(P: Array, s: int, a: int, V: Array) -> float:
    """The mean of ``V`` under ``P[s, a]``."""
    total = 0.0
    for j in range(len(V)):
        total += P[s, a, j] * V[j]
    return total


@kernel(vectorise=True, allocates=False)
def backup(P: Array, r: Array, gamma: float, V: Array, Q: Array) -> None:
    """Q ← r + γPV."""
    S, A = r.shape
    for s in range(S):
        for a in range(A):
            Q[s, a] = r[s, a] + gamma * expect(P, s, a, V)


@kernel(allocates=False)
def maximise(Q: Array, V: Array) -> None:
    """V(s) ← max_a Q(s, a)."""
    for s in range(len(V)):
        best = Q[s, 0]
        for a in range(1, Q.shape[1]):
            best = max(best, Q[s, a])
        V[s] = best


@kernel(allocates=False)
def mix(P: Array, r: Array, pi: Array, P_pi: Array, r_pi: Array) -> None:
    """The chain ``P_pi[s, s']`` and rewards ``r_pi[s]`` of the policy ``pi[s, a]``."""
    S, A = r.shape
    for s in range(S):
        r_pi[s] = 0.0
        for j in range(S):
            P_pi[s, j] = 0.0
        for a in range(A):
            weight = pi[s, a]
            if nonzero(weight):
                r_pi[s] += weight * r[s, a]
                for j in range(S):
                    P_pi[s, j] += weight * P[s, a, j]


@kernel(allocates=False)
def factor(W: Array, gamma: float) -> None:
    """Overwrite the stochastic matrix ``W`` with the LU factors of I − γW, off-diagonal signs dropped."""
    for i in range(len(W)):
        for j in range(len(W)):
            W[i, j] *= gamma
        W[i, i] = 1 - gamma
    eliminate(W)


@kernel(vectorise=True, allocates=False)
def eliminate(W: Array) -> None:
    """Factor the matrix whose off-diagonal is that of −W, and whose row sums are the diagonal of ``W``.

    Each pivot is rebuilt from its row's sum (Grassmann, Taksar and Heyman, 1985). Nothing is subtracted, so
    every entry is accurate to rounding however small the sums are.
    """
    S = len(W)
    for k in range(S):
        leak, pivot = W[k, k], W[k, k]  # read twice: uncompiled, += changes a vector in place
        for j in range(k + 1, S):
            pivot += W[k, j]
        W[k, k] = pivot
        for i in range(k + 1, S):
            if nonzero(W[i, k]):
                weight = W[i, k] / pivot
                row_sum = W[i, i] + weight * leak
                for j in range(k + 1, S):
                    W[i, j] += weight * W[k, j]
                W[i, k], W[i, i] = weight, row_sum


@kernel(vectorise=True, allocates=False)
def substitute(W: Array, x: Array) -> None:
    """x ← (I − γP_π)⁻¹x, given the factors from `factor`."""
    S = len(x)
    for i in range(S):
        total = x[i]
        for j in range(i):
            total += W[i, j] * x[j]
        x[i] = total
    for i in range(S - 1, -1, -1):
        total = x[i]
        for j in range(i + 1, S):
            total += W[i, j] * x[j]
        x[i] = total / W[i, i]


@kernel(allocates=False)
def substitute_left(W: Array, x: Array) -> None:
    """x ← x(I − γP_π)⁻¹, given the factors from `factor`. From ρ this gives h times the state occupancy."""
    S = len(x)
    for i in range(S):
        weight = x[i] / W[i, i]
        x[i] = weight
        for j in range(i + 1, S):
            x[j] += weight * W[i, j]
    for i in range(S - 1, -1, -1):
        weight = x[i]
        for j in range(i):
            x[j] += weight * W[i, j]


@kernel(allocates=False)
def invert(W: Array, inverse: Array) -> None:
    """Fill the zero table ``inverse`` with the inverse of the matrix that `eliminate` reads in ``W``."""
    eliminate(W)
    for i in range(len(W)):
        inverse[i, i] = 1.0
        substitute_left(W, inverse[i])


@kernel(allocates=False)
def policy_values(P: Array, r: Array, gamma: float, pi: Array, W: Array, V: Array, Q: Array) -> None:
    """V ← V^π and Q ← Q^π for ``pi[s, a]``. ``W[S, S]`` is left holding the factors of I − γP_π."""
    mix(P, r, pi, W, V)
    factor(W, gamma)
    substitute(W, V)
    backup(P, r, gamma, V, Q)
