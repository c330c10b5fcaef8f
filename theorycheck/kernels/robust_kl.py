"""The robust backup over a Kullback–Leibler ball, in the form of the backups in ``robust``."""

import math

import numpy as np

from theorycheck.kernels.jit import kernel
from theorycheck.kernels.robust import ascending, normalise
from theorycheck.mdp.checks import Array

_TAYLOR = tuple(1 / math.factorial(n) for n in range(13, 1, -1))
_LOG2_HEAD, _LOG2_TAIL = 0.6931471803691238, 1.9082149292705877e-10  # the head has 32 bits
_ROUNDER = 1.5 * 2.0**52  # adding this leaves a whole number in the low bits


@kernel
def _decay(x: Array, beta: float, exp: Array, expm1: Array) -> None:
    """exp(−βx) and exp(−βx) − 1 for βx ≥ 0, written out so that the loop vectorises."""
    c = _TAYLOR
    for j in range(len(x)):
        y = max(-beta * x[j], -708.0)
        shifted = y * (1 / math.log(2.0)) + _ROUNDER
        n = shifted - _ROUNDER
        t = y - n * _LOG2_HEAD - n * _LOG2_TAIL
        t2 = t * t
        t4 = t2 * t2
        series = (c[0] * t + c[1]) * t2 + (c[2] * t + c[3])
        series = series * t4 + ((c[4] * t + c[5]) * t2 + (c[6] * t + c[7]))
        series = series * t4 + ((c[8] * t + c[9]) * t2 + (c[10] * t + c[11]))
        power = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
        rest = power * (series * t2 + t)
        exp[j], expm1[j] = rest + power, rest + (power - 1)


@kernel(vectorise=True)
def kl_backup(P: Array, r: Array, gamma: float, sigma: float, V: Array, Q: Array, worst: Array) -> None:
    """The ball KL(q‖p) ≤ σ for σ > 0, by the dual: max over β of −(log p·exp(−βV) + σ)/β.

    The worst case is q ∝ p·exp(−βV) with KL(q‖p) = σ, or p on its lowest states if that is in the ball.
    β comes from Newton's method on log KL against log β, kept inside a bracket.
    """
    S, order, work = len(V), ascending(V), np.empty((3, len(V)))
    x, tilt, drop = work[0], work[1], work[2]
    accuracy = 1e-14 if len(worst) else 1e-6  # of β; the value's error is its cube
    for s in range(r.shape[0]):
        for a in range(r.shape[1]):
            low, span = normalise(P, s, a, V, order, x)
            Z, rest, mean, variance, value = 0.0, 0.0, 0.0, 0.0, 0.0
            for j in range(S):
                tilt[j] = 1.0 if x[j] == 0 else 0.0
                Z += P[s, a, j] * tilt[j]
                rest += P[s, a, j] if x[j] > 0 else 0.0
                mean += P[s, a, j] * x[j]
            if sigma < math.log1p(rest / Z):
                for j in range(S):
                    variance += P[s, a, j] * (x[j] - mean) * (x[j] - mean)
                beta = min(math.sqrt(2 * sigma / variance), 16 / mean, 1e16)
                below, above, rounds = 0.0, math.inf, 0
                while True:
                    _decay(x, beta, tilt, drop)
                    Z, rest, mean, variance = 0.0, 0.0, 0.0, 0.0
                    for j in range(S):
                        Z += P[s, a, j] * tilt[j]
                        rest += P[s, a, j] * drop[j]
                        mean += P[s, a, j] * tilt[j] * x[j]
                    mean /= Z
                    for j in range(S):
                        variance += P[s, a, j] * tilt[j] * (x[j] - mean) * (x[j] - mean)
                    curvature = beta * beta * variance / Z
                    cost = -(math.log1p(rest) if Z > 0.5 else math.log(Z))
                    kl = cost - beta * mean
                    value, miss = (cost - sigma) / beta, sigma - kl
                    if abs(miss) < accuracy * curvature:
                        value += miss * miss / (2 * beta * curvature)
                        break
                    below, above = (beta, above) if miss > 0 else (below, beta)
                    if abs(miss) <= 1e-15 * cost or below >= min(above * (1 - 1e-15), 1e300):
                        break
                    step = math.log(sigma / kl) * kl / curvature if kl > 0 else 3.0
                    beta *= math.exp(min(max(step, -3.0), 3.0))
                    rounds += 1
                    slow = rounds > 8 and rounds % 2 == 0
                    if below > 0 and above < math.inf and (slow or not below < beta < above):
                        beta = below * math.sqrt(above / below)
            Q[s, a] = r[s, a] + gamma * (low + span * max(value, 0.0))
            if len(worst):
                for j in range(S):
                    worst[s, a, j] = P[s, a, j] * tilt[j] / Z
