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
    bound, work = r.copy(), np.zeros((3, S))
    w, priced, size = work[0], work[1], work[2]
    myopic(r, policy)
    for s in range(S):
        V[s] = r[s, policy[s]]
    least, most, extent = _recentre(w, V)
    budget, moved = 60 + S // 2, A > 1
    while True:
        scale = 0.0
        for s in range(S):
            scale = max(scale, abs(r[s, policy[s]]))
        sweeps, first = 0, 0.0
        while True:
            before = most - least
            for s in range(S):
                V[s] = r[s, policy[s]] + gamma * _expect(P, s, policy[s], w)
            least, most, extent = _recentre(w, V)
            span, floor = most - least, eps * (scale + extent)
            first, sweeps, budget = max(first, span), sweeps + 1, budget - 1
            if span <= floor or (moved and sweeps > 1 and span <= first / 16):
                break
            if budget <= 0 or (sweeps > 3 and span > 16 * floor and span * (span / before) ** budget > floor):
                return False
        rise = -math.inf
        for s in range(S):
            rise = max(rise, w[s] - priced[s])
            priced[s], size[s] = w[s], scale + extent
        for s in range(S):
            incumbent = r[s, policy[s]] + gamma * _expect(P, s, policy[s], w)
            for a in range(A):
                bound[s, a] += gamma * rise
                if a == policy[s]:
                    bound[s, a] = incumbent
                elif bound[s, a] >= incumbent - 64 * floor:
                    bound[s, a] = r[s, a] + gamma * _expect(P, s, a, w)
        moved = improve(P, r, gamma, w, size, eps, bound, policy)
        if span <= floor and not moved:
            break
        if budget <= 0:
            return False
    smallest, largest = math.inf, 0.0
    for s in range(S):
        V[s] += gamma / (1 - gamma) * (least + most) / 2
        smallest, largest = min(smallest, abs(V[s])), max(largest, abs(V[s]))
        policy[s] = 0
    improve(P, r, gamma, w, size, eps, bound, policy)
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
