"""The exact floors, against enumeration and scipy's binomial law."""

import itertools
import math

import numpy as np
import pytest
from scipy.stats import binom

from theorycheck import InputError, instances
from theorycheck.instances.floors import binomial

COINS = [(0.3, 0.6), (0.9, 0.95), (0.0, 0.2), (0.5, 1.0), (0.0, 1.0), (0.4, 0.4)]


@pytest.mark.parametrize(("n", "p"), [(0, 0.3), (7, 0.5), (1000, 0.999), (10**9, 0.3), (10**9, 1e-9)])
def test_binomial_law(n, p):
    k, mass = binomial(n, p)
    np.testing.assert_allclose(mass, binom.pmf(k, n, p), rtol=1e-8, atol=1e-300)
    assert binom.cdf(k[0] - 1, n, p) + binom.sf(k[-1], n, p) < 1e-20


@pytest.mark.parametrize(("lo", "hi"), COINS)
@pytest.mark.parametrize("n", [0, 1, 6, 300])
def test_two_point_error_is_half_the_overlap(n, lo, hi):
    k = np.arange(n + 1)
    overlap = np.minimum(binom.pmf(k, n, lo), binom.pmf(k, n, hi)).sum()
    assert instances.two_point_error(n, lo, hi) == pytest.approx(overlap / 2, abs=1e-14)


@pytest.mark.parametrize(("lo", "hi"), COINS)
@pytest.mark.parametrize(("n", "arms"), [(0, 3), (1, 2), (5, 2), (4, 3), (2, 5)])
def test_best_arm_error_is_the_bayes_risk(n, arms, lo, hi):
    counts = np.array(list(itertools.product(range(n + 1), repeat=arms)))
    likelihoods = [binom.pmf(counts, n, np.where(good, hi, lo)).prod(axis=1) for good in np.eye(arms)]
    risk = 1 - np.max(likelihoods, axis=0).sum() / arms
    assert instances.best_arm_error(n, lo, hi, arms) == pytest.approx(risk, abs=1e-14)


def test_floors_vanish_for_distant_coins():
    assert instances.best_arm_error(10**8, 0.1, 0.9) == instances.two_point_error(10**8, 0.1, 0.9) == 0


def test_two_point_error_exceeds_the_divergence_bound():
    for n in (1, 30, 1000):
        assert instances.two_point_error(n, 0.4, 0.45) >= math.exp(-n * instances.kl(0.4, 0.45)) / 4


def test_copies():
    assert instances.any_copy_error(0.1, 3) == pytest.approx(1 - 0.9**3)
    assert instances.any_copy_error(1e-20, 10) == pytest.approx(1e-19, rel=1e-12, abs=0)
    assert instances.any_copy_error(1, 2) == 1


@pytest.mark.parametrize(("delta", "least"), [(0.6, 0), (0.25, 1), (0.001, 499), (0.0011, 454)])
def test_samples_needed_is_the_first_crossing(delta, least):
    assert instances.samples_needed(lambda n: 0.5 / (n + 1), delta) == least


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: instances.two_point_error(-1, 0.1, 0.2), "n must"),
        (lambda: instances.two_point_error(5, 0.3, 0.2), "hi must"),
        (lambda: instances.best_arm_error(5, 0.1, 0.2, 1), "arms must"),
        (lambda: instances.best_arm_error(10**15, 0.4, 0.5), "too many samples"),
        (lambda: instances.samples_needed(lambda n: 0.5, 0), "delta must"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
