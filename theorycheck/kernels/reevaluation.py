"""Evaluating a policy again and again as it changes, with eight states to a vector.

The state is the last axis of every table, padded to a multiple of `LANES`. The discounted kernel is
``G[block, s′, a, lane]`` = γP(s′|s, a). A policy's table ``W`` has a row γP_π(s′|·) for each s′, and then
the rewards r_π and the leak 1−γ. ``visits`` is ρ(I − γP_π)⁻¹, the occupancy d over 1−γ.
"""

import math

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.linear import LEAST_SHARE
from theorycheck.kernels.simd import LANES, keep_rolled, load, splat, store
from theorycheck.validation import Array

# A backup leaves this many roundings of noise, so a stricter test of convergence might never be met.
_VALUES_SETTLE, _VISITS_SETTLE = 16, 32


@kernel(inline=True)
def mix(G: Array, r: Array, gamma: float, pi: Array, W: Array) -> None:
    """Fill the table ``W`` of the policy ``pi[a, s]``."""
    blocks, S, A, _ = G.shape
    for block in range(blocks):
        s, total = block * LANES, splat(0.0)
        for a in range(A):
            total = total + load(pi, (a, s)) * load(r, (a, s))
        store(W, (S, s), total)
        store(W, (S + 1, s), splat(1 - gamma))
        for j in range(0, S, 2):  # two rows share each load of π
            k, total, more = min(j + 1, S - 1), splat(0.0), splat(0.0)
            for a in range(A):
                total = total + load(pi, (a, s)) * load(G, (block, j, a, 0))
                more = more + load(pi, (a, s)) * load(G, (block, k, a, 0))
                keep_rolled()
            store(W, (j, s), total)
            store(W, (k, s), more)


@kernel(inline=True)
def backup(G: Array, r: Array, V: Array, Q: Array) -> None:
    """Q ← r + γPV, two actions at a time, and backwards to start on what `mix` left in the cache."""
    blocks, S, A, _ = G.shape
    for block in range(blocks - 1, -1, -1):
        for a in range(0, A, 2):
            s, b = block * LANES, min(a + 1, A - 1)
            first, second = load(r, (a, s)), load(r, (b, s))
            for j in range(S):
                first = first + load(G, (block, j, a, 0)) * V[j]
                second = second + load(G, (block, j, b, 0)) * V[j]
            store(Q, (a, s), first)
            store(Q, (b, s), second)


@kernel(inline=True)
def eliminate(W: Array, V: Array) -> None:
    """V ← V^π by Gauss–Jordan elimination, which leaves its multipliers in ``W`` and its pivots in the leak.

    As in `linear.eliminate`, each pivot is rebuilt from its row's sum, so nothing is subtracted. That one
    takes an entry at a time, and a step of NPG with it is 1.3 times as slow at 7 states and 2.3 times at 30.
    """
    S, width = len(W) - 2, W.shape[1]
    for k in range(S):
        pivot = W[S + 1, k]
        for j in range(k + 1, S):
            pivot += W[j, k]
        W[k, k], scale = 0.0, 1 / pivot
        for s in range(0, width, LANES):
            store(W, (k, s), load(W, (k, s)) * scale)
        for j in range(k + 1, S + 2):
            entry = W[j, k]
            if entry != 0:
                for s in range(0, width, LANES):
                    store(W, (j, s), load(W, (j, s)) + load(W, (k, s)) * entry)
    for s in range(0, width, LANES):
        store(V, (s,), load(W, (S, s)) / load(W, (S + 1, s)))


@kernel(vectorise=True)
def count_visits(W: Array, rho: Array, visits: Array) -> None:
    """Fill ``visits`` from what `eliminate` left in ``W``."""
    S = len(W) - 2
    for s in range(S):
        visits[s] = rho[s] / W[S + 1, s]
    for k in range(S - 1, -1, -1):
        total = visits[k]
        for s in range(S):
            total += W[k, s] * visits[s]
        visits[k] = total


@kernel
def refine_values(W: Array, gamma: float, eps: float, V: Array, spare: Array) -> bool:
    """Refine the guess ``V`` into V^π by backups. False if they cost more than elimination would.

    The backups run on u = V − V(0). Once Tu − u is a constant c, to rounding, V^π = u + c/(1−γ). That
    multiplies the rounding by h, so it is also False if the values are too small beside that.
    """
    S, width = len(W) - 2, W.shape[1]
    for _ in range(S):
        first = V[0]
        for s in range(0, width, LANES):
            store(V, (s,), load(V, (s,)) - first)
        for s in range(0, width, LANES):
            total = load(W, (S, s))
            for j in range(S):
                total = total + load(W, (j, s)) * V[j]
            store(spare, (s,), total)
        low, high, size = math.inf, -math.inf, 0.0
        for s in range(S):
            low, high = min(low, spare[s] - V[s]), max(high, spare[s] - V[s])
            size = max(size, abs(W[S, s]) + abs(V[s]))
        settled = high - low <= _VALUES_SETTLE * eps * size
        rest = gamma * (low + high) / (2 * (1 - gamma)) if settled else 0.0
        for s in range(0, width, LANES):
            store(V, (s,), load(spare, (s,)) + rest)
        if settled:
            return abs(rest) + size >= LEAST_SHARE * size / (1 - gamma)
    return False


@kernel(vectorise=True)
def refine_visits(W: Array, rho: Array, gamma: float, eps: float, visits: Array, spare: Array) -> bool:
    """Refine the guess ``visits`` by backups, until none moves beyond its own rounding. False as above."""
    S, width = len(W) - 2, W.shape[1]
    for _ in range(S):
        mass = 0.0
        for s in range(S):
            mass += visits[s]
        scale, settled = 1 / ((1 - gamma) * mass), True
        for j in range(S):
            total = 0.0
            for s in range(width):
                total += W[j, s] * visits[s]
            spare[j] = total
        for s in range(S):
            spare[s] = rho[s] + scale * spare[s]
            settled &= abs(spare[s] - visits[s]) <= _VISITS_SETTLE * eps * spare[s]
            visits[s] = spare[s]
        if settled:
            return True
    return False
