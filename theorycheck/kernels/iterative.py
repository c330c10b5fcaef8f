"""Planning by sweeps, for models too large to factor at every step."""

import math

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.planning import improve, myopic
from theorycheck.mdp.checks import Array


@kernel(vectorise=True)
def _expect(P: Array, s: int, a: int, V: Array) -> float:
    total = 0.0
    for j in range(len(V)):
        total += P[s, a, j] * V[j]
    return total


@kernel(vectorise=True)
def _sweep(P: Array, r: Array, gamma: float, policy: Array, w: Array, Tw: Array) -> None:
    """Tw ← r_π + γP_π·w, four rows at a time so that they share each load of w."""
    S = len(w)
    for first in range(0, S, 4):
        s, t, u, v = first, min(first + 1, S - 1), min(first + 2, S - 1), min(first + 3, S - 1)
        a, b, c, d = policy[s], policy[t], policy[u], policy[v]
        one, two, three, four = 0.0, 0.0, 0.0, 0.0
        for j in range(S):
            one += P[s, a, j] * w[j]
            two += P[t, b, j] * w[j]
            three += P[u, c, j] * w[j]
            four += P[v, d, j] * w[j]
        Tw[s], Tw[t] = r[s, a] + gamma * one, r[t, b] + gamma * two
        Tw[u], Tw[v] = r[u, c] + gamma * three, r[v, d] + gamma * four


@kernel(allocates=False)
def _reprice(P: Array, r: Array, gamma: float, w: Array, rise: float, bar: Array, bound: Array) -> None:
    """Keep ``bound`` above r + γPw after a ``rise`` in w, and make it exact where it reaches ``bar``."""
    for s in range(len(w)):
        for a in range(r.shape[1]):
            bound[s, a] += gamma * rise
            if bound[s, a] >= bar[s]:
                bound[s, a] = r[s, a] + gamma * _expect(P, s, a, w)


@kernel
def _recentre(w: Array, Tw: Array) -> tuple[float, float, float]:
    """Set w ← Tw less a constant. Return the least and greatest of Tw − w, and the new ‖w‖."""
    least, most, low, high = math.inf, -math.inf, math.inf, -math.inf
    for s in range(len(w)):
        least, most = min(least, Tw[s] - w[s]), max(most, Tw[s] - w[s])
        low, high = min(low, Tw[s]), max(high, Tw[s])
    for s in range(len(w)):
        w[s] = Tw[s] - (low + high) / 2
    return least, most, (high - low) / 2


@kernel
def modified_policy_iteration(P: Array, r: Array, gamma: float, eps: float, V: Array, policy: Array) -> bool:
    """Try for V* and the lowest-numbered optimal actions. False if the chain mixes too slowly.

    It keeps values w up to a constant. V^π lies between Tw + γh·min(Tw − w) and the same with max, so the
    policy's sweeps stop when that span is down to rounding. ``bound`` stays above r + γPw, and only actions
    whose bound reaches the incumbent are ever multiplied out. It also declines values so uneven that the
    smallest would lose their digits.
    """
    S, A = r.shape
    bound, work = r.copy(), np.zeros((4, S))
    w, priced, size, bar = work[0], work[1], work[2], work[3]
    myopic(r, policy)
    for s in range(S):
        V[s] = r[s, policy[s]]
    budget, moved, last = 60 + S // 2, A > 1, False
    while True:
        scale = 0.0
        for s in range(S):
            scale = max(scale, abs(r[s, policy[s]]))
        least, most, extent = _recentre(w, V)
        span, floor, sweeps = most - least, eps * (scale + extent), 0
        if last and not moved:
            break
        enough = max(floor, span / 16) if moved else floor
        while True:
            _sweep(P, r, gamma, policy, w, V)
            before, sweeps, budget = span, sweeps + 1, budget - 1
            least, most = math.inf, -math.inf
            for s in range(S):
                least, most = min(least, V[s] - w[s]), max(most, V[s] - w[s])
            span = most - least
            if budget < 0 or (sweeps > 3 and span > 16 * floor and span * (span / before) ** budget > floor):
                return False
            if span <= enough:
                break
            for s in range(S):
                w[s] = V[s] - (least + most) / 2
        rise, last = -math.inf, span <= floor
        for s in range(S):
            rise = max(rise, w[s] - priced[s])
            priced[s], size[s], bar[s] = w[s], scale + extent, V[s] - 64 * floor
            bound[s, policy[s]] = -math.inf
        _reprice(P, r, gamma, w, rise, bar, bound)
        for s in range(S):
            bound[s, policy[s]] = V[s]
        moved = improve(P, r, gamma, w, size, eps, bound, policy)
        for s in range(S):
            V[s] = bound[s, policy[s]]
    smallest, largest = math.inf, 0.0
    for s in range(S):
        V[s] += gamma / (1 - gamma) * (least + most) / 2
        smallest, largest = min(smallest, abs(V[s])), max(largest, abs(V[s]))
        policy[s] = 0
    improve(P, r, gamma, priced, size, eps, bound, policy)
    return smallest >= 1e-6 * largest


@kernel
def look_ahead(
    P: Array, r: Array, gamma: float, V: Array, size: Array, policy: Array, backward: bool
) -> None:
    """One in-place sweep from a policy's values, which carries good news along a whole chain of states.

    It raises ``V`` and switches ``policy`` where the gain is far beyond rounding.
    """
    S, A = r.shape
    for i in range(S):
        s = S - 1 - i if backward else i
        best, V[s] = V[s], 0.0
        for a in range(A):
            value = (r[s, a] + gamma * _expect(P, s, a, V)) / (1 - gamma * P[s, a, s])
            if value > best + 1e-10 * (size[s] + abs(value)) / (1 - gamma * P[s, a, s]):
                best, policy[s] = value, a
        V[s] = best
