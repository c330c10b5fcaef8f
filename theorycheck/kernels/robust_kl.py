"""The robust backup over a Kullback–Leibler ball, in the form of the backups in ``robust``."""

import math

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.robust import ascending, rescale, support_range
from theorycheck.kernels.simd import LANES, above, exp, load, splat, store, summed, zero_tables
from theorycheck.validation import Array

# What is noted of each row: the range of V on its support, β and its bracket, and the tilt by β.
_FIELDS = 12
_FLOOR, _CEILING, _SPAN, _BETA, _LOW, _HIGH, _MASS, _COST, _MEAN, _SECOND, _THIRD, _VALUE = range(_FIELDS)

_SERIES_BELOW = 1 / 24  # for |y| under this, eight terms give eʸ − 1 to rounding, with no cancellation
_SCREEN = 1e-9  # slack for rounding in the quick test −log Z ≥ 1 − Z, which spares most rows a logarithm
_STRIDE = 3.0  # the most that log β moves in a step, since Halley's method is reliable only nearby
_PATIENCE = 8  # rounds after which every other step bisects, so that the bracket must close
_WIDEN = 16  # the factor by which an open bracket is searched
_TIE = 1e-30  # a gap this far below rounding is a tie, or its moments would underflow
_LEAST_CHANCE = 1e-280  # below this the tilted weights would underflow
# The relative accuracy of β. The value's error is its fourth power, but the worst q is only as good as β.
_FOR_VALUE, _FOR_KERNEL = 1e-4, 1e-14


@kernel(inline=True)
def _moments(p: Array, x: Array, mean: float) -> tuple[float, float, float]:
    """Σp(x − mean)ᵏ for k = 2, 3 and 4."""
    second, third, fourth = splat(0.0), splat(0.0), splat(0.0)
    for j in range(0, len(x), LANES):
        d = load(x, (j,)) - mean
        term = load(p, (j,)) * d * d
        second, third, fourth = second + term, third + term * d, fourth + term * (d * d)
    return summed(second), summed(third), summed(fourth)


@kernel(inline=True)
def _tilt(p: Array, x: Array, beta: float, q: Array) -> tuple[float, float, float]:
    """Set q ← p·exp(−βx). Return its mass Z, −log Z to full precision even where Z is near 1, and qx/Z."""
    mass, lost, first = splat(0.0), splat(0.0), splat(0.0)
    for j in range(0, len(x), LANES):
        weight = load(p, (j,)) * exp(-beta * load(x, (j,)))
        store(q, (j,), weight)
        mass, first = mass + weight, first + weight * load(x, (j,))
    Z = summed(mass)
    if Z <= 0.5:
        return Z, -math.log(Z), summed(first) / Z
    for j in range(0, len(x), LANES):
        y = -beta * load(x, (j,))
        series = 1 / 24 + y * (1 / 120 + y * (1 / 720 + y * (1 / 5040 + y * (1 / 40320))))
        drop = y + y * y * (1 / 2 + y * (1 / 6 + y * series))
        lost = lost + above(y, -_SERIES_BELOW, load(p, (j,)) * drop, load(q, (j,)) - load(p, (j,)))
    return Z, -math.log1p(summed(lost)), summed(first) / Z


@kernel(inline=True)
def _lowest(p: Array, x: Array, sigma: float, q: Array) -> tuple[bool, float, float]:
    """Set q ← p where x = 0. Return whether that is in the ball once scaled, its mass, and px."""
    lowest, rest, first = splat(0.0), splat(0.0), splat(0.0)
    for j in range(0, len(x), LANES):
        higher = above(load(x, (j,)), 0.0, load(p, (j,)), 0.0)
        store(q, (j,), load(p, (j,)) - higher)
        lowest, rest, first = lowest + load(q, (j,)), rest + higher, first + higher * load(x, (j,))
    Z = summed(lowest)
    return sigma >= 1 - Z - _SCREEN and sigma >= math.log1p(summed(rest) / Z), Z, summed(first)


@kernel(inline=True)
def _guess(p: Array, x: Array, sigma: float, mean: float) -> float:
    """A first β, from the cumulants of x."""
    second, third, fourth = _moments(p, x, mean)
    beta = math.sqrt(2 * sigma / second)
    skew, tails = beta * third / second, beta * beta * (fourth / second - 3 * second)
    skew, tails = min(1.0, max(-1.0, skew)), min(2.0, max(-2.0, tails))  # beyond these the series misleads
    beta *= 1 + skew / 3 + 5 / 18 * skew * skew - tails / 8
    return min(beta, 16 / mean, 1e16)  # a larger start would tilt nearly all the mass away, and show no slope


@kernel(inline=True)
def _refine(row: Array, sigma: float, accuracy: float, rounds: int) -> bool:
    """Settle a row's value and say True, or take a step of Halley's method on log KL against log β."""
    beta, low, high, cost = row[_BETA], row[_LOW], row[_HIGH], row[_COST]
    second, third = row[_SECOND], row[_THIRD]
    kl, curvature = cost - beta * row[_MEAN], beta * beta * second / row[_MASS]
    value, miss = (cost - sigma) / beta, sigma - kl
    if abs(miss) < accuracy * curvature:  # two more terms of the value's series in σ
        step = miss / curvature
        row[_VALUE] = value + miss * step / (2 * beta) * (1 - step * (1 - beta * third / (3 * second)))
        return True
    low, high = (beta, high) if miss > 0 else (low, beta)
    # The miss is down to rounding, or the bracket has closed or left the range of floats.
    if abs(miss) <= 2e-15 * cost or low >= min(high * (1 - 1e-15), 1e300) or high < 1e-300:
        row[_VALUE] = value
        return True
    step = math.log(sigma / kl) * kl / curvature if kl > 0 else _STRIDE
    bend = step * (2 - beta * third / second - curvature / kl) / 2
    if abs(bend) < 0.5:  # a larger correction is not to be trusted, and Newton's step stands
        step /= 1 + bend
    beta *= math.exp(min(max(step, -_STRIDE), _STRIDE))
    slow = rounds > _PATIENCE and rounds % 2 == 0
    if slow or not low < beta < high:  # bisect, or widen a bracket that is still open
        if low == 0:
            beta = high / _WIDEN
        elif high == math.inf:
            beta = _WIDEN * low
        else:
            beta = low * math.sqrt(high / low)
    row[_BETA], row[_LOW], row[_HIGH] = beta, low, high
    return False


@kernel(vectorise=True, allocates=False)
def _least(p: Array, x: Array, sigma: float, accuracy: float, q: Array, rows: Array, done: Array) -> None:
    """min qx over the ball round each ``p[a]``, for x in [0, 1] with mass at 0, and its unscaled minimiser.

    That is p on its lowest states if this is in the ball, and otherwise p·exp(−βx) with KL(q‖p) = σ. Each
    stage waits on the last, so the rows go through a stage together and the processor overlaps their waits.
    """
    A, rounds = len(p), 0
    for a in range(A):
        done[a], rows[a, _MASS], rows[a, _MEAN] = _lowest(p[a], x[a], sigma, q[a])
        rows[a, _VALUE], rows[a, _LOW], rows[a, _HIGH] = 0.0, 0.0, math.inf
    for a in range(A):
        if not done[a]:
            rows[a, _BETA] = _guess(p[a], x[a], sigma, rows[a, _MEAN])
    finished = False
    while not finished:
        rounds, finished = rounds + 1, True
        for a in range(A):
            if not done[a]:
                rows[a, _MASS], rows[a, _COST], rows[a, _MEAN] = _tilt(p[a], x[a], rows[a, _BETA], q[a])
        for a in range(A):
            if not done[a]:
                rows[a, _SECOND], rows[a, _THIRD], _ = _moments(q[a], x[a], rows[a, _MEAN])
        for a in range(A):
            if not done[a]:
                done[a] = _refine(rows[a], sigma, accuracy, rounds)
                finished &= done[a]


@kernel
def kl_backup(P: Array, r: Array, gamma: float, sigma: float, V: Array, Q: Array, worst: Array) -> None:
    """The ball KL(q‖p) ≤ σ for σ > 0, by the dual: max over β of −(log p·exp(−βV) + σ)/β.

    Positive probabilities count as at least 10⁻²⁸⁰.
    """
    S, A, order = len(V), r.shape[1], ascending(V)
    work, rows = zero_tables(3, A, -(-S // LANES) * LANES), np.zeros((A, _FIELDS))
    p, x, q, done = work[0], work[1], work[2], np.empty(A, np.bool_)
    accuracy = _FOR_KERNEL if len(worst) else _FOR_VALUE
    for s in range(r.shape[0]):
        for a in range(A):
            least, most = support_range(P, s, a, V, order)
            if s == 0 or least != rows[a, _FLOOR] or most != rows[a, _CEILING]:
                rows[a, _FLOOR], rows[a, _CEILING] = least, most
                rows[a, _SPAN] = rescale(V, least, most, x[a])
                for j in range(S):
                    x[a, j] = x[a, j] if x[a, j] > _TIE else 0.0
            for j in range(S):
                p[a, j] = max(P[s, a, j], _LEAST_CHANCE) if P[s, a, j] > 0 else 0.0
        _least(p, x, sigma, accuracy, q, rows, done)
        for a in range(A):
            low, span, value = rows[a, _FLOOR], rows[a, _SPAN], rows[a, _VALUE]
            Q[s, a] = r[s, a] + gamma * (low + span * max(value, 0.0))
            if len(worst):
                for j in range(S):
                    worst[s, a, j] = q[a, j] / rows[a, _MASS]
