"""The law that each binomial method gives, integrated over its uniform numbers, against SciPy's masses.

No sampling is involved, so these tests see errors that would take 10¹⁰ draws and more to show.
"""

import math
from fractions import Fraction

import numba
import numpy as np
import pytest
from scipy import stats

from theorycheck.kernels.binomial import REJECT_FROM, by_inversion, by_rejection, by_squeeze
from theorycheck.kernels.simd import LANES, load, splat, store


@numba.njit
def attempts(n, p, u, v):
    """The base and the step of the squeeze, and then those of the rejection."""
    out = np.empty((4, len(u)))
    for i in range(0, len(u), LANES):
        inputs = splat(n), splat(p), load(u, (i,)), load(v, (i,))
        for row, x in enumerate(by_squeeze(*inputs) + by_rejection(*inputs)):
            store(out, (row, i), x)
    return out


@numba.njit
def inverted(n, p, u):
    out = np.empty(len(u))
    for i in range(0, len(u), LANES):
        base, step = by_inversion(splat(n), splat(p), load(u, (i,)))
        store(out, (i,), base + step)
    return out


def least(holds, size):
    """For each of ``size`` monotone conditions, the least number in [0, 1] that meets it, by bisection."""
    low = np.zeros(size)
    for bit in range(1, 54):
        low = np.where(holds(low + 2.0**-bit), low, low + 2.0**-bit)
    return low


@pytest.mark.parametrize(
    ("n", "p"),
    [(1, 0.5), (3, 1e-9), (19, 0.5), (99, 0.1), (10**6, 9.99e-6), (10**13, 3e-13), (4 * 10**18, 2e-18)],
)
def test_inversion_steps_at_the_distribution_function(n, p):
    k = np.arange(32)
    steps = least(lambda u: inverted(float(n), p, u) > k, len(k))
    masses = [
        math.comb(n, j) * Fraction(p) ** j * math.exp((n - j) * math.log1p(-p)) for j in range(min(n + 1, 32))
    ]
    np.testing.assert_allclose(steps[: len(masses)], np.cumsum(masses), rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    ("n", "p"),
    [
        *[(n, REJECT_FROM / n) for n in (20, 21, 23, 33, 100, 10**6, 10**12)],
        *[(n, p) for n in (65, 1000, 10**6, 10**9) for p in (0.17, 0.4999, 0.5)],
        *[(10**5, mean / 10**5) for mean in (10.5, 10.99, 11.01, 14, 30, 300)],
    ],
)
def test_rejection_keeps_each_count_in_proportion_to_its_mass(n, p):
    """The u of a count fill an interval, over which Gauss's rule integrates the chance of keeping it."""
    n, mode = float(n), math.floor((n + 1) * p)
    k = np.round(mode + np.linspace(-3.2, 4.4, 64) * math.sqrt(n * p * (1 - p))).clip(1, n - 1)

    def start(count):
        return least(lambda u: attempts(n, p, u, u)[3] + mode >= count, len(k))

    def integral(low, high):
        nodes, weights = np.polynomial.legendre.leggauss(LANES)
        u = (low + np.outer(nodes + 1, high - low) / 2).ravel()
        kept = 1 - least(lambda v: attempts(n, p, u, v)[2] >= 0, len(u))
        return weights @ kept.reshape(LANES, -1) * (high - low)

    low, high = start(k), start(k + 1)
    kink = np.clip(0.5, low, high)
    share = (integral(low, kink) + integral(kink, high)) / stats.binom.pmf(k, n, p)
    np.testing.assert_allclose(share, np.median(share), rtol=1e-6)


def test_the_hat_covers_the_law_and_the_law_the_squeeze():
    rng, u = np.random.default_rng(0), np.arange(2048) / 2048
    for mean in REJECT_FROM + np.geomspace(1e-3, 1e17, 150):
        n = float(math.ceil(mean / rng.choice([0.5, rng.uniform(0.1, 0.5), 10 ** rng.uniform(-6, -1)])))
        p = mean / n
        assert (attempts(n, p, u, 0 * u)[2] < 0).all()
        v = least(lambda v, n=n, p=p: attempts(n, p, np.full(LANES, 0.5), v)[0] >= 0, LANES)[0] + 1e-15
        out = attempts(n, p, u, np.full(len(u), v))
        squeezed = out[0] >= 0
        assert squeezed.mean() > 0.8
        np.testing.assert_array_equal(out[:2, squeezed], out[2:, squeezed])
