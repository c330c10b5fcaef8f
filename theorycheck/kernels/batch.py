"""Policy iteration on eight small models at once, one in each lane of a vector."""

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.planning import iterate_policies
from theorycheck.kernels.simd import LANES, above, greater, largest, lesser, load, splat, store, zero_tables
from theorycheck.mdp.checks import Array


@kernel
def _transpose(P: Array, r: Array, first: int, tables: Array) -> None:
    """Put the models from ``first`` into the lanes. The last model fills any that are left over."""
    n, S, A = r.shape
    for s in range(S):
        for a in range(A):
            for j in range(S):
                for lane in range(LANES):
                    tables[s, a, j, lane] = P[np.uint64(min(first + lane, n - 1)), s, a, j]
            for lane in range(LANES):
                tables[s, a, S, lane] = r[np.uint64(min(first + lane, n - 1)), s, a]


@kernel(vectorise=True, allocates=False)
def _values(P: Array, policy: Array, gamma: Array, W: Array, V: Array) -> None:
    """Each lane's V^π, by the elimination of `eliminate`. Column S of ``P`` and ``W`` holds the rewards."""
    S, A = P.shape[:2]
    for s in range(S):
        action = load(policy, (s, 0))
        for j in range(S + 1):
            entry = load(P, (s, 0, j, 0))
            for a in range(1, A):
                entry = above(action, a - 0.5, load(P, (s, a, j, 0)), entry)
            store(W, (s, j, 0), entry)
        store(W, (s, s, 0), 1.0 - gamma)
    for k in range(S):
        pivot = leak = load(W, (k, k, 0))
        for j in range(k + 1, S):
            pivot = pivot + load(W, (k, j, 0))
        inverse = 1.0 / pivot
        store(W, (k, k, 0), inverse)
        for i in range(k + 1, S):
            weight = load(W, (i, k, 0)) * inverse
            row_sum = load(W, (i, i, 0)) + weight * leak
            for j in range(k + 1, S + 1):
                store(W, (i, j, 0), load(W, (i, j, 0)) + weight * load(W, (k, j, 0)))
            store(W, (i, i, 0), row_sum)
    for i in range(S - 1, -1, -1):
        total = load(W, (i, S, 0))
        for j in range(i + 1, S):
            total = total + load(W, (i, j, 0)) * load(V, (j, 0))
        store(V, (i, 0), total * load(W, (i, i, 0)))


@kernel(vectorise=True, allocates=False)
def _greedy(P: Array, V: Array, Q: Array, policy: Array) -> tuple[Array, Array]:
    """Back up ``V`` and act greedily. Return, for each lane, 1 if it moved and its least winning margin."""
    S, A = P.shape[:2]
    moved, margin = splat(0.0), splat(np.inf)
    for s in range(S):
        best, second, action = splat(-np.inf), splat(-np.inf), splat(0.0)
        for a in range(A):
            q = load(P, (s, a, S, 0))
            for j in range(len(V)):
                q = q + load(P, (s, a, j, 0)) * load(V, (j, 0))
            store(Q, (s, a, 0), q)
            action = above(q, best, a, action)
            second, best = greater(second, lesser(best, q)), greater(best, q)
        change = action - load(policy, (s, 0))
        moved, margin = above(change * change, 0.0, 1.0, moved), lesser(margin, best - second)
        store(policy, (s, 0), action)
    return moved, margin


@kernel
def iterate_many(P: Array, r: Array, gamma: Array, eps: float, V: Array, Q: Array, policy: Array) -> bool:
    """Solve each model along the first axis. False, at once, if a row of ``P`` is not a distribution.

    Lanes settle the models whose best actions win by far more than rounding; `iterate_policies` the rest.
    """
    n, S, A = r.shape
    tables = zero_tables(S * A, S + 1, LANES).reshape(S, A, S + 1, LANES)
    W, q, work = zero_tables(S, S + 1, LANES), zero_tables(S, A, LANES), zero_tables(3, S, LANES)
    v, actions, notes = work[0], work[1], work[2]
    for first in range(0, n, LANES):
        _transpose(P, r, first, tables)
        for lane in range(LANES):
            notes[0, lane] = gamma[min(first + lane, n - 1)]
        discount, scale, invalid = load(notes, (0, 0)), splat(0.0), splat(0.0)
        for s in range(S):
            store(actions, (s, 0), splat(0.0))
            for a in range(A):
                miss, reward = splat(-1.0), load(tables, (s, a, S, 0))
                for j in range(S):
                    chance = load(tables, (s, a, j, 0))
                    miss, invalid = miss + chance, above(splat(0.0), chance, 1.0, invalid)
                    store(tables, (s, a, j, 0), discount * chance)
                invalid = above(splat((S * 2.0**-50) ** 2), miss * miss, invalid, 1.0)
                scale = greater(scale, greater(reward, 0.0 - reward))
        if largest(invalid) > 0:
            return False
        _greedy(tables, v[:0], q, actions)  # with no values to back up, this is the myopic policy
        for _ in range(S * A + 1):
            _values(tables, actions, discount, W, v)
            moved, margin = _greedy(tables, v, q, actions)
            clear = above(margin, 64 * eps * scale / (1.0 - discount), 1.0, 0.0)
            if largest(moved * clear) == 0:
                break
        store(notes, (0, 0), clear * (1.0 - moved))
        for lane in range(min(LANES, n - first)):
            i = first + lane
            if notes[0, lane] == 0:
                iterate_policies(P[i], r[i], gamma[i], eps, V[i], Q[i], policy[i])
                continue
            for s in range(S):
                V[i, s], policy[i, s] = v[s, lane], int(actions[s, lane])
                for a in range(A):
                    Q[i, s, a] = q[s, a, lane]
    return True
