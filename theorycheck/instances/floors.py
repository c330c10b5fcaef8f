"""Exact floors: the least error of any rule that tells coins apart from n tosses of each.

A floor bounds the error averaged over the hypotheses, so an experiment must draw the hidden one at random.
Sums run over 12 standard deviations on either side of the mean, which leaves out less than 10⁻²⁰.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from theorycheck.errors import InputError
from theorycheck.validation import Array, as_count, as_real

MAX_VARIANCE = 1e11
"""The largest variance of a count whose law is tabulated: about 8 million terms."""


def kl(a: float, b: float) -> float:
    """The divergence a·ln(a/b) + (1−a)·ln((1−a)/(1−b)) between two coins.

    Args:
        a: The bias of the first coin, in [0, 1].
        b: The bias of the second, in (0, 1).

    Example:
        Against a fair coin, one that all but never shows heads has divergence ln 2.

        >>> import theorycheck as tc
        >>> round(tc.instances.kl(1e-20, 0.5), 6)
        0.693147
    """
    a, b = as_real(a, "a", 0, 1), as_real(b, "b", 0, 1, open_lo=True, open_hi=True)
    return _kl_term(a, b, a - b) + _kl_term(1 - a, 1 - b, b - a)


def _kl_term(p: float, q: float, difference: float) -> float:
    """p·ln(p/q). Near p = q only the difference keeps its digits; far away it may round to −q."""
    if p == 0:
        return 0.0
    if abs(difference) < q / 2:
        return p * math.log1p(difference / q)
    return p * (math.log(p) - math.log(q))


def window(mean: float, variance: float) -> Array:
    """The integers that a sum of independent steps of size at most 1 takes, but for negligible tails."""
    if variance > MAX_VARIANCE:
        raise InputError(f"too many samples for an exact sum: a count would have variance {variance:.3g}")
    reach = 12 * math.sqrt(variance) + 40
    return np.arange(math.floor(mean - reach), math.ceil(mean + reach) + 1)


def binomial(n: int, p: float) -> tuple[Array, Array]:
    """The counts that Bin(n, p) takes, in order, and their probabilities."""
    if p in (0, 1):
        return np.array([n * int(p)]), np.ones(1)
    k = window(n * p, n * p * (1 - p))
    k = k[(k >= 0) & (k <= n)]
    logs = np.append(0.0, np.cumsum(np.log((n - k[:-1]) * p / (k[1:] * (1 - p)))))
    mass = np.exp(logs - logs.max())
    return k, mass / mass.sum()


def two_point_error(n: int, lo: float, hi: float) -> float:
    """The least average error in telling if one coin has bias ``lo`` or ``hi``: ½ Σₖ min(f₀(k), f₁(k)).

    Args:
        n: The number of tosses. f₀ and f₁ are the binomial laws of the number of heads.
        lo, hi: The two biases, with 0 ≤ lo ≤ hi ≤ 1. Each is the true one with probability ½.

    Example:
        After one toss the best guess follows the coin, and errs with probability ¼.

        >>> import theorycheck as tc
        >>> round(tc.instances.two_point_error(1, 0.25, 0.75), 12)
        0.25
    """
    (k0, f0), (k1, f1) = _laws(n, lo, hi)
    return float(np.minimum(np.interp(k1, k0, f0, left=0, right=0), f1).sum() / 2)


def best_arm_error(n: int, lo: float, hi: float, arms: int = 2) -> float:
    """The least average error in finding the one coin of bias ``hi`` among ``arms``, the rest having ``lo``.

    The best rule picks the largest count and breaks ties uniformly. With two arms both coins are tossed, so
    this is smaller than `two_point_error`.

    Args:
        n: The number of tosses of each coin.
        lo, hi: The two biases, with 0 ≤ lo ≤ hi ≤ 1.
        arms: The number of coins, at least 2.
    """
    arms = as_count(arms, "arms", 2)
    (k0, f0), (k1, f1) = _laws(n, lo, hi)
    beyond = np.append(np.cumsum(f0[:0:-1])[::-1], 0.0)
    above = np.minimum(np.interp(k1, k0, beyond, left=1, right=0), 1)  # P(a rival's count > k)
    equal = np.interp(k1, k0, f0, left=0, right=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        tie = np.minimum(equal / (1 - above), 1)  # P(a rival's count = k, given that it is at most k)
        share = np.where(tie > 0, -np.expm1(arms * np.log1p(-tie)) / (arms * tie), 1)
        lose = -np.expm1((arms - 1) * np.log1p(-above) + np.log(np.minimum(share, 1)))
    return float(np.sum(f1 * lose))


def any_copy_error(error: float, copies: int) -> float:
    """The probability 1 − (1 − error)^copies that some independent copy is wrong.

    Args:
        error: The probability that one copy is wrong.
        copies: The number of copies, at least 1.
    """
    error, copies = as_real(error, "error", 0, 1), as_count(copies, "copies", 1)
    return 1.0 if error == 1 else -math.expm1(copies * math.log1p(-error))


def samples_needed(floor: Callable[[int], float], delta: float) -> int:
    """The least n at which a decreasing ``floor(n)`` is at most ``delta``.

    Args:
        floor: A function from a whole number n ≥ 0 to an error.
        delta: The error to reach, in [10⁻¹², 1).
    """
    from scipy.optimize import brentq

    delta = as_real(delta, "delta", 1e-12, 1, open_hi=True)
    excess = functools.cache(lambda n: floor(n) - delta)
    n = 0
    while excess(n) > 0:
        n = max(1, 4 * n)
    if n > 1:
        n = round(brentq(lambda x: excess(round(x)), n // 4, n, xtol=1, maxiter=500))
    while excess(n) > 0:
        n += 1
    while n > 0 and excess(n - 1) <= 0:
        n -= 1
    return n


def _laws(n: int, lo: float, hi: float) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    n, lo = as_count(n, "n"), as_real(lo, "lo", 0, 1)
    return binomial(n, lo), binomial(n, as_real(hi, "hi", lo, 1))
