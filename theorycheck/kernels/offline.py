"""The pessimistic Bellman operator (48)–(49) of Chi, Chen and Wei, and its iteration.

``k[s, a]`` is c_b·log(Nh/δ)/N(s, a), the one place where the sample sizes enter, and ``tail`` is 5/N.
"""

import math

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.validation import Array

VARIANCE, RANGE, CAP = 0, 1, 2


@kernel(vectorise=True)
def frequencies(P: Array, visits: Array) -> bool:
    """Turn counts ``P[pair, s']`` into P̂, and fill ``visits[pair]``. False if some entry is no count."""
    S, wrong = P.shape[1], 0
    for row in range(len(P)):
        total = 0.0
        for s in range(S):
            n = P[row, s]
            wrong += 0 if (n >= 0) & (n < 2.0**63) & (n == np.floor(n)) else 1
            total += n
        visits[row] = total
        for s in range(S):
            P[row, s] = P[row, s] / total if total > 0 else 1.0 / S
    return wrong == 0


@kernel(inline=True)
def bernstein(k: float, variance: float, h: float) -> tuple[float, int]:
    """min{max{√(k·Var), 2kh}, h}, and which of the three terms that is."""
    b, branch = 2 * k * h, RANGE
    if k * variance > b * b:
        b, branch = math.sqrt(k * variance), VARIANCE
    if b >= h:
        return h, CAP
    return b, branch


@kernel(inline=True)
def moments(P: Array, row: int, V: Array) -> tuple[float, float]:
    """The mean and variance of ``V`` under ``P[row]``, in two passes so that nothing cancels."""
    mean = variance = 0.0
    for s in range(len(V)):
        mean += P[row, s] * V[s]
    for s in range(len(V)):
        variance += P[row, s] * (V[s] - mean) * (V[s] - mean)
    return mean, variance


@kernel(inline=True)
def _sparse_moments(P: Array, places: tuple[Array, Array], row: int, V: Array) -> tuple[float, float]:
    """`moments` of a compressed row. ``P[0]`` has the entries, and ``places`` its starts and successors."""
    (starts, successors), mean, variance = places, 0.0, 0.0
    for k in range(starts[row], starts[row + 1]):
        mean += P[0, k] * V[successors[k]]
    for k in range(starts[row], starts[row + 1]):
        variance += P[0, k] * (V[successors[k]] - mean) ** 2
    return mean, variance


@kernel(vectorise=True)
def penalties(P: Array, k: Array, V: Array, h: float) -> Array:
    """The penalty (49) of each row of ``P[pair, s']``, less its tail."""
    b = np.empty(len(k))
    for row in range(len(k)):
        b[row] = bernstein(k[row], moments(P, row, V)[1], h)[0]
    return b


@kernel(vectorise=True)
def iterate(
    P: Array,
    places: tuple[Array, Array] | None,
    k: Array,
    tail: Array,
    r: Array,
    gamma: float,
    steps: int,
    prune: bool,
    Q: Array,
    branch: Array,
) -> None:
    """Apply (48) ``steps`` times to each ``Q[trial, s, a]``, in place.

    ``P`` is ``[trial·s·a, s']``, or with ``places`` as `_sparse_moments` takes it.

    ``prune`` gives the same result sooner when Q lies in [0, h]. There a step that moves V by ΔV moves the
    difference of two backups by at most span(ΔV), so an action that trails by some gap can sleep until the
    spans add up to that gap. The last step computes every entry.
    """
    trials, S, A = Q.shape
    h = 1 / (1 - gamma)
    V, new, raw, wake = np.zeros(S), np.zeros(S), np.zeros(A), np.zeros((S, A))
    for trial in range(trials):
        for s in range(S):
            V[s] = Q[trial, s, 0]
            for a in range(A):
                V[s], wake[s, a] = max(V[s], Q[trial, s, a]), 0.0
        drift, left = 0.0, steps
        while left > 0:
            left -= 1
            everything = left == 0 or not prune
            for s in range(S):
                best = -2 * h - tail[trial]
                for a in range(A):
                    if everything or wake[s, a] <= drift:
                        row = (trial * S + s) * A + a
                        if places is None:
                            mean, variance = moments(P, row, V)
                        else:
                            mean, variance = _sparse_moments(P, places, row, V)
                        b, branch[trial, s, a] = bernstein(k[row], variance, h)
                        raw[a] = r[s, a] + gamma * mean - b - tail[trial]
                        Q[trial, s, a] = max(raw[a], 0.0)
                        best = max(best, raw[a])
                new[s] = max(best, 0.0)
                for a in range(A):
                    if not everything and wake[s, a] <= drift:
                        wake[s, a] = drift + (best - raw[a])
            low = high = new[0] - V[0]
            for s in range(S):
                low, high, V[s] = min(low, new[s] - V[s]), max(high, new[s] - V[s]), new[s]
            drift += high - low
            if prune and low == 0 and high == 0:
                left = min(left, 1)
