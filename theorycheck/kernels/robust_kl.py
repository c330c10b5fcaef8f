"""The robust backup over a Kullback–Leibler ball, in the form of the backups in ``robust``."""

import math

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.robust import ascending, rescale, support_range
from theorycheck.kernels.simd import LANES, above, exp, load, splat, store, summed
from theorycheck.mdp.checks import Array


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
        y = -beta * load(x, (j,))
        factor = exp(y)
        series = 1 / 24 + y * (1 / 120 + y * (1 / 720 + y * (1 / 5040 + y * (1 / 40320))))
        drop = above(y, -1 / 24, y + y * y * (1 / 2 + y * (1 / 6 + y * series)), factor - 1.0)
        weight = load(p, (j,)) * factor
        store(q, (j,), weight)
        mass, lost, first = mass + weight, lost + load(p, (j,)) * drop, first + weight * load(x, (j,))
    Z = summed(mass)
    return Z, -(math.log1p(summed(lost)) if Z > 0.5 else math.log(Z)), summed(first) / Z


@kernel
def _least(p: Array, x: Array, sigma: float, accuracy: float, q: Array) -> tuple[float, float]:
    """min qx over the ball, for x in [0, 1] with mass at 0, and the mass of ``q``, the unscaled minimiser.

    It is p on its lowest states if that is in the ball, and otherwise p·exp(−βx) with KL(q‖p) = σ. β comes
    from the cumulants, then from Halley's method on log KL against log β, kept inside a bracket.
    """
    lowest, rest, first = splat(0.0), splat(0.0), splat(0.0)
    for j in range(0, len(x), LANES):
        higher = above(load(x, (j,)), 0.0, load(p, (j,)), 0.0)
        store(q, (j,), load(p, (j,)) - higher)
        lowest, rest, first = lowest + load(q, (j,)), rest + higher, first + higher * load(x, (j,))
    Z, mean = summed(lowest), summed(first)
    if sigma >= 1 - Z - 1e-9 and sigma >= math.log1p(summed(rest) / Z):
        return 0.0, Z
    second, third, fourth = _moments(p, x, mean)
    beta = math.sqrt(2 * sigma / second)
    skew, tails = beta * third / second, beta * beta * (fourth / second - 3 * second)
    if abs(skew) < 1 and abs(tails) < 2:
        beta *= 1 + skew / 3 + 5 / 18 * skew * skew - tails / 8
    beta = min(beta, 16 / mean, 1e16)
    low, high, rounds = 0.0, math.inf, 0
    while True:
        Z, cost, mean = _tilt(p, x, beta, q)
        second, third, _ = _moments(q, x, mean)
        kl, curvature = cost - beta * mean, beta * beta * second / Z
        value, miss = (cost - sigma) / beta, sigma - kl
        if abs(miss) < accuracy * curvature:  # two more terms of the value's series in σ
            step = miss / curvature
            return value + miss * step / (2 * beta) * (1 - step * (1 - beta * third / (3 * second))), Z
        low, high = (beta, high) if miss > 0 else (low, beta)
        if abs(miss) <= 2e-15 * cost or low >= min(high * (1 - 1e-15), 1e300) or high < 1e-300:
            return value, Z
        step = math.log(sigma / kl) * kl / curvature if kl > 0 else 3.0
        bend = step * (2 - beta * third / second - curvature / kl) / 2
        step /= 1 + bend if abs(bend) < 0.5 else 1.0
        beta *= math.exp(min(max(step, -3.0), 3.0))
        rounds += 1
        slow = rounds > 8 and rounds % 2 == 0
        if slow or not low < beta < high:  # bisect, or widen a bracket that is still open
            beta = high / 16 if low == 0 else 16 * low if high == math.inf else low * math.sqrt(high / low)


@kernel
def kl_backup(P: Array, r: Array, gamma: float, sigma: float, V: Array, Q: Array, worst: Array) -> None:
    """The ball KL(q‖p) ≤ σ for σ > 0, by the dual: max over β of −(log p·exp(−βV) + σ)/β.

    Positive probabilities count as at least 10⁻²⁸⁰, below which the tilted weights would underflow.
    """
    S, order = len(V), ascending(V)
    work = np.zeros((3, -(-S // LANES) * LANES))
    p, x, q = work[0], work[1], work[2]
    accuracy = 1e-14 if len(worst) else 1e-4  # of β; the value's error is its fourth power
    low, high, span = math.inf, math.inf, 0.0
    for s in range(r.shape[0]):
        for a in range(r.shape[1]):
            least, most = support_range(P, s, a, V, order)
            if least != low or most != high:
                low, high, span = least, most, rescale(V, least, most, x)
            for j in range(S):
                p[j] = max(P[s, a, j], 1e-280) if P[s, a, j] > 0 else 0.0
            value, Z = _least(p, x, sigma, accuracy, q)
            Q[s, a] = r[s, a] + gamma * (low + span * max(value, 0.0))
            if len(worst):
                for j in range(S):
                    worst[s, a, j] = q[j] / Z
