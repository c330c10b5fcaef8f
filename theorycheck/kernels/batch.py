"""Policy iteration on eight small models at once, one in each lane of a vector."""

from typing import Any

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.linear import backup, factor, substitute
from theorycheck.kernels.planning import iterate_policies
from theorycheck.kernels.simd import (
    LANES,
    above,
    greater,
    in_lanes,
    largest,
    lesser,
    load,
    splat,
    store,
    zero_tables,
)
from theorycheck.kernels.tables import ROW_ERROR
from theorycheck.validation import Array

_SWEEPS = 2  # backups that choose the first policy: far cheaper than the round that they usually save
_CLEAR = 64  # a lead of this many roundings of the largest value is more than `improve` would call a tie


@kernel(allocates=False)
def _transpose(models: Array, first: int, lanes: Array) -> None:
    """Copy ``models[model, i]``, from ``first`` on, to ``lanes[i, lane]``. The last fills any spare lanes."""
    for i in range(len(lanes)):
        for lane in range(LANES):
            lanes[i, lane] = models[np.uint64(min(first + lane, len(models) - 1)), i]


@kernel(allocates=False)
def _are_distributions(P: Array) -> bool:
    """Whether every row of ``P[s, a, s']`` is a distribution in every lane, to rounding."""
    S, A, _ = P.shape
    invalid = splat(0.0)
    for s in range(S):
        for a in range(A):
            miss, least = splat(-1.0), splat(0.0)
            for j in range(S):
                miss, least = miss + P[s, a, j], lesser(least, P[s, a, j])
            invalid = above(0.0, least, 1.0, invalid)
            invalid = above((S * ROW_ERROR) ** 2, miss * miss, invalid, 1.0)  # a NaN is invalid too
    return largest(invalid) == 0


@kernel(allocates=False)
def _follow(P: Array, r: Array, actions: Array, P_pi: Array, r_pi: Array) -> None:
    """The chain and rewards of ``actions[s]``, which differ from lane to lane."""
    S, A = r.shape
    for s in range(S):
        action, reward = actions[s], r[s, 0]
        for a in range(1, A):
            reward = above(a, action, reward, r[s, a])
        r_pi[s] = reward
        for j in range(S):
            chance = P[s, 0, j]
            for a in range(1, A):
                chance = above(a, action, chance, P[s, a, j])
            P_pi[s, j] = chance


@kernel(allocates=False)
def _greedy(Q: Array, actions: Array, tops: Array) -> tuple[Array, Array]:
    """Make ``actions[s]`` greedy, and ``tops[s]`` their Q.

    Return for each lane: 1 if it moved, and its least winning lead.
    """
    S, A = Q.shape
    moved, lead = splat(0.0), splat(np.inf)
    for s in range(S):
        best, second, action = splat(-np.inf), splat(-np.inf), splat(0.0)
        for a in range(A):
            action = above(Q[s, a], best, a, action)
            second, best = greater(second, lesser(best, Q[s, a])), greater(best, Q[s, a])
        change = action - actions[s]
        moved, lead = above(change * change, 0.0, 1.0, moved), lesser(lead, best - second)
        actions[s], tops[s] = action, best
    return moved, lead


@kernel(allocates=False)
def _settle(
    P: Array, r: Array, gamma: Any, eps: float, W: Array, V: Array, Q: Array, actions: Array
) -> Array:
    """Improve all the lanes' policies together. Return 1 where they end on clear winners, 0 elsewhere."""
    S, A = r.shape
    scale = splat(0.0)
    for s in range(S):
        for a in range(A):
            scale = greater(scale, greater(r[s, a], 0.0 - r[s, a]))
    enough = _CLEAR * eps * scale / (1.0 - gamma)
    tops = W[0]  # scratch whenever the factors are not in use
    _greedy(r, actions, tops)
    for _ in range(_SWEEPS):
        backup(P, r, gamma, tops, Q)
        _greedy(Q, actions, tops)
    for _ in range(S * A + 1):  # a lane that needs more rounds is left unsettled
        _follow(P, r, actions, W, V)
        factor(W, gamma)
        substitute(W, V)
        backup(P, r, gamma, V, Q)
        moved, lead = _greedy(Q, actions, tops)
        if largest(above(lead, enough, moved, 0.0)) == 0:
            break
    return above(lead, enough, 1.0 - moved, 0.0)


@kernel
def iterate_many(P: Array, r: Array, gamma: Array, eps: float, V: Array, Q: Array, policy: Array) -> bool:
    """Solve each model along the first axis. False, at once, if a row of ``P`` is not a distribution.

    Lanes settle the models whose best actions win by far more than rounding; `iterate_policies` the rest.
    """
    n, S, A = r.shape
    chances, rewards, q = zero_tables(S * A, S, LANES), zero_tables(S, A, LANES), zero_tables(S, A, LANES)
    rows, notes = zero_tables(S + 2, S, LANES), zero_tables(1, 2, LANES)[0]
    v, actions, discount, settled = rows[0], rows[1], notes[0], notes[1]
    given_P, given_r = P.reshape(n, S * A * S), r.reshape(n, S * A)
    flat_P, flat_r = chances.reshape(S * A * S, LANES), rewards.reshape(S * A, LANES)
    lanes_P, lanes_r = in_lanes(chances.reshape(S, A, S, LANES), 3, LANES), in_lanes(rewards, 2, LANES)
    lanes_Q, work = in_lanes(q, 2, LANES), in_lanes(rows, 2, LANES)
    for first in range(0, n, LANES):
        _transpose(given_P, first, flat_P)
        _transpose(given_r, first, flat_r)
        for lane in range(LANES):
            discount[lane] = gamma[min(first + lane, n - 1)]
        if not _are_distributions(lanes_P):
            return False
        store(
            settled,
            (0,),
            _settle(lanes_P, lanes_r, load(discount, (0,)), eps, work[2:], work[0], lanes_Q, work[1]),
        )
        for lane in range(min(LANES, n - first)):
            i = first + lane
            if not settled[lane]:
                iterate_policies(P[i], r[i], gamma[i], eps, V[i], Q[i], policy[i])
                continue
            for s in range(S):
                V[i, s], policy[i, s] = v[s, lane], int(actions[s, lane])
                for a in range(A):
                    Q[i, s, a] = q[s, a, lane]
    return True
