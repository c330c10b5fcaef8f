"""Policy iteration and backward induction on plain arrays.

``size[s]`` is the value of the same policy under the rewards |r|. Rounding moves V(s) by at most about
``eps * size[s]``, so two actions are tied when their gap is within that. With ``eps`` = 0 nothing is.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.linear import backup, factor, substitute
from theorycheck.validation import Array


@kernel(allocates=False)
def beats(
    P: Array, r: Array, gamma: float, V: Array, size: Array, eps: float, s: int, a: int, b: int
) -> bool:
    """Whether Q(s, a) > Q(s, b) beyond rounding.

    What the two actions share cancels before anything is summed, so a gap shows even where it is below the
    last digit of Q.
    """
    gap = r[s, a] - r[s, b]
    noise = 0.0 if gap == 0 else abs(r[s, a]) + abs(r[s, b])
    for j in range(len(V)):
        if j != s and P[s, a, j] != P[s, b, j]:
            gap += gamma * (P[s, a, j] - P[s, b, j]) * (V[j] - V[s])
            noise += gamma * (P[s, a, j] + P[s, b, j]) * (size[j] + size[s])
    return gap > eps * noise


@kernel(allocates=False)
def improve(
    P: Array, r: Array, gamma: float, V: Array, size: Array, eps: float, Q: Array, policy: Array
) -> bool:
    """Move ``policy`` to the best action of Q = r + γPV, staying put on a tie. Whether anything moved."""
    S, A = r.shape
    largest = 0.0
    for s in range(S):
        largest = max(largest, size[s])
    moved = False
    for s in range(S):
        best = policy[s]
        for a in range(A):
            if a != best:
                gap = Q[s, a] - Q[s, best]
                # At least the noise that `beats` sums: two rows of mass 1, each entry weighing two sizes.
                unsure = eps * (abs(r[s, a]) + abs(r[s, best]) + 4 * largest)
                if gap > unsure or (gap > -unsure and beats(P, r, gamma, V, size, eps, s, a, best)):
                    best = a
        if best != policy[s]:
            policy[s], moved = best, True
    return moved


@kernel
def myopic(r: Array, policy: Array) -> None:
    """The first action with the highest reward, in each state."""
    for s in range(len(policy)):
        best = 0
        for a in range(1, r.shape[1]):
            if r[s, a] > r[s, best]:
                best = a
        policy[s] = best


@kernel(allocates=False)
def values_and_sizes(
    P: Array, r: Array, gamma: float, policy: Array, W: Array, V: Array, size: Array
) -> None:
    """Fill ``V`` and ``size`` for the actions ``policy[s]``. ``W[S, S]`` is scratch."""
    S, signed = len(V), False
    for s in range(S):
        a = policy[s]
        V[s], size[s] = r[s, a], abs(r[s, a])
        signed |= V[s] < 0
        for j in range(S):
            W[s, j] = P[s, a, j]
    factor(W, gamma)
    substitute(W, V)
    if signed:
        substitute(W, size)
    else:
        for s in range(S):
            size[s] = V[s]


@kernel(allocates=False)
def raise_records(V: Array, record: Array) -> bool:
    """record ← max{record, V}, and whether that changed it."""
    rose = False
    for s in range(len(V)):
        if V[s] > record[s]:
            record[s], rose = V[s], True
    return rose


@kernel(inline=True)
def lowest_best(
    P: Array, r: Array, gamma: float, V: Array, size: Array, eps: float, Q: Array, policy: Array
) -> None:
    """Set ``policy`` to the lowest-numbered of the best actions, so that it does not depend on the path."""
    for s in range(len(policy)):
        policy[s] = 0
    improve(P, r, gamma, V, size, eps, Q, policy)


@kernel(inline=True)
def iterate_against(
    respond: Callable[..., None],
    adversary: Any,
    P: Array,
    r: Array,
    gamma: float,
    eps: float,
    V: Array,
    Q: Array,
    policy: Array,
) -> None:
    """Policy iteration from the myopic policy, ending on V*, Q* and the lowest-numbered optimal actions.

    Each policy is evaluated in ``P``, and then ``respond(adversary, …)`` may change ``P`` and evaluate it
    again. A true improvement lifts some value above its record. A round that lifts none was moved by rounding
    and doubles ``eps``, so the loop cannot cycle.

    It must stay inlined: a compiled function that takes another as an argument cannot be cached.
    """
    S = len(V)
    work = np.empty((S + 2, S))
    W, size, record = work[:S], work[S], work[S + 1]
    myopic(r, policy)
    for s in range(S):
        record[s] = -np.inf
    moved = True
    while moved:
        values_and_sizes(P, r, gamma, policy, W, V, size)
        respond(adversary, P, r, gamma, policy, W, V, size)
        if not raise_records(V, record):
            eps *= 2
        backup(P, r, gamma, V, Q)
        moved = improve(P, r, gamma, V, size, eps, Q, policy)
    lowest_best(P, r, gamma, V, size, eps, Q, policy)


@kernel(inline=True)
def _leave_alone(
    _: None, P: Array, r: Array, gamma: float, policy: Array, W: Array, V: Array, size: Array
) -> None:
    """The response when there is no adversary."""


@kernel
def iterate_policies(P: Array, r: Array, gamma: float, eps: float, V: Array, Q: Array, policy: Array) -> None:
    """`iterate_against` a model that stays as it is."""
    iterate_against(_leave_alone, None, P, r, gamma, eps, V, Q, policy)


@kernel
def backward_induction(P: Array, r: Array, eps: float, V: Array, Q: Array, policy: Array) -> None:
    """Fill the zero tables ``V``, ``Q`` and ``policy``. ``P`` and ``r`` hold one stage or all H."""
    H, S, _ = Q.shape
    size, later = np.zeros(S), np.zeros(S)
    for t in range(H - 1, -1, -1):
        P_t, r_t = P[t % len(P)], r[t % len(r)]
        backup(P_t, r_t, 1.0, V[t + 1], Q[t])
        improve(P_t, r_t, 1.0, V[t + 1], later, eps, Q[t], policy[t])
        for s in range(S):
            a = policy[t, s]
            V[t, s] = Q[t, s, a]
            total = abs(r_t[s, a])
            for j in range(S):
                total += P_t[s, a, j] * later[j]
            size[s] = total
        size, later = later, size


@kernel
def backward_values(P: Array, r: Array, pi: Array, V: Array, Q: Array) -> None:
    """Fill the zero tables ``V`` and ``Q`` with the values of ``pi[t, s, a]``."""
    H, S, A = Q.shape
    for t in range(H - 1, -1, -1):
        backup(P[t % len(P)], r[t % len(r)], 1.0, V[t + 1], Q[t])
        for s in range(S):
            for a in range(A):
                V[t, s] += pi[t, s, a] * Q[t, s, a]
