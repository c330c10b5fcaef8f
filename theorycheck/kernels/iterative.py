"""Planning by repeated passes over the states, for models too large to factor at every step."""

import math

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.linear import LEAST_SHARE, expect
from theorycheck.kernels.planning import improve, lowest_best, myopic
from theorycheck.kernels.simd import LANES, greater, largest, load, splat, zero_tables
from theorycheck.validation import Array

_LEAST_BUDGET = 60  # passes allowed, plus one for every two states; a direct solve is quicker beyond that
_SHRINK = 16  # a policy that may yet be replaced is evaluated only until its span has shrunk this much
_FIRST_SHRINK = 4  # the myopic policy nearly always is replaced
_WARM_UP = 3  # passes before the span's rate of decay is trusted to forecast the rest
_NOISY = 16  # within this many roundings, the span is too noisy for that forecast
_CONTENDER = 64  # an action within this many roundings of the incumbent may be tied, so it is priced exactly
_SLACK = 1 + 1e-9  # on a row's sum of squares: above its rounding, and that of the row's own sum
_SURE_GAIN = 1e-10  # a relative gain that rounding cannot explain


@kernel(inline=True)
def _pair(policy: Array, s: int) -> tuple[np.uint64, np.uint64]:
    """State s, or the last state, and its action. Unsigned indices are spared the test for a negative one."""
    state = np.uint64(min(s, len(policy) - 1))
    return state, np.uint64(policy[state])


@kernel(vectorise=True, allocates=False)
def _pass(P: Array, r: Array, gamma: float, policy: Array, w: Array, Tw: Array, backward: bool) -> None:
    """Tw ← r_π + γP_π·w, four rows at a time so that they share each load of w.

    Passes that alternate in direction each start on the rows that are still in the cache.
    """
    S = len(w)
    for i in range(0, S, 4):
        first = max(S - 4 - i, 0) if backward else i
        (s, a), (t, b) = _pair(policy, first), _pair(policy, first + 1)
        (u, c), (v, d) = _pair(policy, first + 2), _pair(policy, first + 3)
        one, two, three, four = 0.0, 0.0, 0.0, 0.0
        for j in range(S):
            one += P[s, a, j] * w[j]
            two += P[t, b, j] * w[j]
            three += P[u, c, j] * w[j]
            four += P[v, d, j] * w[j]
        Tw[s], Tw[t] = r[s, a] + gamma * one, r[t, b] + gamma * two
        Tw[u], Tw[v] = r[u, c] + gamma * three, r[v, d] + gamma * four


@kernel(allocates=False)
def _changes(w: Array, Tw: Array) -> tuple[float, float]:
    """The least and greatest of Tw − w."""
    fall, rise, whole = splat(-math.inf), splat(-math.inf), len(w) // LANES * LANES
    for s in range(0, whole, LANES):
        change = load(Tw, (s,)) - load(w, (s,))
        fall, rise = greater(fall, 0.0 - change), greater(rise, change)
    least, most = -largest(fall), largest(rise)
    for s in range(whole, len(w)):
        least, most = min(least, Tw[s] - w[s]), max(most, Tw[s] - w[s])
    return least, most


@kernel(vectorise=True, allocates=False)
def _reprice(
    P: Array, r: Array, gamma: float, w: Array, priced: Array, bar: Array, bound: Array, skew: Array
) -> bool:
    """Keep ``bound`` above r + γPw as w moves from ``priced``. Where it reaches ``bar``, make it exact: True.

    A move Δ raises a row's mean by at most max Δ. By Cauchy–Schwarz, it also raises it by at most
    m + ‖Δ − m‖₂·``skew``, where m is Δ's plain mean and ``skew[s, a]`` ≥ ‖P[s, a] − 1/S‖₂.
    """
    S, A = r.shape
    least, most = _changes(priced, w)
    unit, mean, spread = max(most - least, 1e-300), 0.0, 0.0  # in this unit, no square underflows
    for s in range(S):
        mean += w[s] - priced[s]
    mean /= S
    for s in range(S):
        spread += ((w[s] - priced[s] - mean) / unit) ** 2
    distance, contested = unit * math.sqrt(spread), False
    for s in range(S):
        for a in range(A):
            bound[s, a] += gamma * min(most, mean + skew[s, a] * distance)
            if bound[s, a] >= bar[s]:
                total, squares, contested = 0.0, 0.0, True
                for j in range(S):
                    total += P[s, a, j] * w[j]
                    squares += P[s, a, j] * P[s, a, j]
                bound[s, a], skew[s, a] = r[s, a] + gamma * total, math.sqrt(_SLACK * squares - 1 / S)
    return contested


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
    whose bound reaches the incumbent are ever multiplied out. Every value has h times the rounding of one
    pass, so it also declines values too small to keep their digits, as when an episode soon ends.
    """
    S, A = r.shape
    bound, skew, work = r.copy(), np.ones((S, A)), zero_tables(1, 4, S)[0]
    w, priced, size, bar = work[0], work[1], work[2], work[3]
    myopic(r, policy)
    for s in range(S):
        V[s] = r[s, policy[s]]
    budget, moved, last = _LEAST_BUDGET + S // 2, A > 1, False
    shrink, contested = _FIRST_SHRINK, False
    while True:
        scale = 0.0
        for s in range(S):
            scale = max(scale, abs(r[s, policy[s]]))
        least, most = _changes(w, V)
        extent = _recentre(w, V)
        span, floor, passes = most - least, eps * (scale + extent), 0
        if last and not moved:
            break
        enough = max(floor, span / shrink) if moved else floor
        while True:
            _pass(P, r, gamma, policy, w, V, budget % 2 == 1)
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
        last, shrink = span <= floor, _SHRINK
        for s in range(S):
            size[s], bar[s], bound[s, policy[s]] = scale + extent, V[s] - _CONTENDER * floor, -math.inf
        contested = _reprice(P, r, gamma, w, priced, bar, bound, skew)
        for s in range(S):
            priced[s], bound[s, policy[s]] = w[s], V[s]
        moved = contested and improve(P, r, gamma, w, size, eps, bound, policy)
        for s in range(S):
            V[s] = bound[s, policy[s]]
    smallest = math.inf
    for s in range(S):
        V[s] += gamma / (1 - gamma) * (least + most) / 2
        smallest = min(smallest, abs(V[s]))
    if contested:  # otherwise nothing is tied
        lowest_best(P, r, gamma, priced, size, eps, bound, policy)
    return smallest >= LEAST_SHARE * (scale + extent) / (1 - gamma)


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
