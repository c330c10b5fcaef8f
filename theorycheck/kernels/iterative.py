"""Planning by repeated passes over the states, for models too large to factor at every step."""

import math

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.linear import expect
from theorycheck.kernels.planning import improve, lowest_best, myopic
from theorycheck.validation import Array

_LEAST_BUDGET = 60  # passes allowed, plus one for every two states; a direct solve is quicker beyond that
_SHRINK = 16  # a policy that may yet be replaced is evaluated only until its span has shrunk this much
_WARM_UP = 3  # passes before the span's rate of decay is trusted to forecast the rest
_NOISY = 16  # within this many roundings, the span is too noisy for that forecast
_CONTENDER = 64  # an action within this many roundings of the incumbent may be tied, so it is priced exactly
_EVEN = 1e-6  # errors scale with the largest value, so one below this share of it would keep too few digits
_SURE_GAIN = 1e-10  # a relative gain that rounding cannot explain


@kernel(vectorise=True)
def _pass(P: Array, r: Array, gamma: float, policy: Array, w: Array, Tw: Array) -> None:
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
                bound[s, a] = r[s, a] + gamma * expect(P, s, a, w)


@kernel(inline=True)
def _changes(w: Array, Tw: Array) -> tuple[float, float]:
    """The least and greatest of Tw − w."""
    least, most = math.inf, -math.inf
    for s in range(len(w)):
        least, most = min(least, Tw[s] - w[s]), max(most, Tw[s] - w[s])
    return least, most


@kernel
def _recentre(w: Array, Tw: Array) -> float:
    """Set w ← Tw less a constant, and return the new ‖w‖."""
    low, high = math.inf, -math.inf
    for s in range(len(w)):
        low, high = min(low, Tw[s]), max(high, Tw[s])
    for s in range(len(w)):
        w[s] = Tw[s] - (low + high) / 2
    return (high - low) / 2


@kernel
def modified_policy_iteration(P: Array, r: Array, gamma: float, eps: float, V: Array, policy: Array) -> bool:
    """Try for V* and the lowest-numbered optimal actions. False if the chain mixes too slowly.

    It keeps values w up to a constant. V^π lies between Tw + γh·min(Tw − w) and the same with max, so the
    policy's passes stop when that span is down to rounding. ``bound`` stays above r + γPw, and only actions
    whose bound reaches the incumbent are ever multiplied out. It also declines values so uneven that the
    smallest would lose their digits.
    """
    S, A = r.shape
    bound, work = r.copy(), np.zeros((4, S))
    w, priced, size, bar = work[0], work[1], work[2], work[3]
    myopic(r, policy)
    for s in range(S):
        V[s] = r[s, policy[s]]
    budget, moved, last = _LEAST_BUDGET + S // 2, A > 1, False
    while True:
        scale = 0.0
        for s in range(S):
            scale = max(scale, abs(r[s, policy[s]]))
        least, most = _changes(w, V)
        extent = _recentre(w, V)
        span, floor, passes = most - least, eps * (scale + extent), 0
        if last and not moved:
            break
        enough = max(floor, span / _SHRINK) if moved else floor
        while True:
            _pass(P, r, gamma, policy, w, V)
            before, passes, budget = span, passes + 1, budget - 1
            least, most = _changes(w, V)
            span = most - least
            if budget < 0:
                return False
            if passes > _WARM_UP and span > _NOISY * floor and span * (span / before) ** budget > floor:
                return False
            if span <= enough:
                break
            for s in range(S):
                w[s] = V[s] - (least + most) / 2
        rise, last = -math.inf, span <= floor
        for s in range(S):
            rise = max(rise, w[s] - priced[s])
            priced[s], size[s], bar[s] = w[s], scale + extent, V[s] - _CONTENDER * floor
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
    lowest_best(P, r, gamma, priced, size, eps, bound, policy)
    return smallest >= _EVEN * largest


@kernel
def look_ahead(
    P: Array, r: Array, gamma: float, V: Array, size: Array, policy: Array, backward: bool
) -> None:
    """One in-place pass from a policy's values, which carries good news along a whole chain of states.

    It raises ``V`` and switches ``policy`` where the gain is far beyond rounding.
    """
    S, A = r.shape
    for i in range(S):
        s = S - 1 - i if backward else i
        best, V[s] = V[s], 0.0
        for a in range(A):
            value = (r[s, a] + gamma * expect(P, s, a, V)) / (1 - gamma * P[s, a, s])
            if value > best + _SURE_GAIN * (size[s] + abs(value)) / (1 - gamma * P[s, a, s]):
                best, policy[s] = value, a
        V[s] = best
