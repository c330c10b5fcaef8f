"""Equalities among a claim's assumptions: the search reaches them, and a certificate meets them exactly."""

import math
from fractions import Fraction

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces

INPUTS = {
    "P": spaces.simplices("S", "S", least=0.01, S=3),
    "mu": spaces.distributions(least=0.01),
    "shift": spaces.reals(0.1, 0.2),
}


def lopsided(P, mu):
    """False, as a stationary chain need not be reversible."""
    return tc.le(mu[0] * P[0, 1], mu[1] * P[1, 0] + 0.1)


def as_a_relation(P, mu, shift):
    tc.assume(tc.eq(mu @ P + shift, mu + shift))
    return lopsided(P, mu)


def as_allclose(P, mu, shift):
    tc.assume(np.allclose(mu @ P, mu))
    return lopsided(P, mu)


def as_an_operator(P, mu, shift):
    tc.assume((0.1 * mu @ P == mu / 10).all())
    return lopsided(P, mu)


def as_a_small_norm(P, mu, shift):
    tc.assume(np.abs(mu @ P - mu).max() < 1e-9)
    return lopsided(P, mu)


def one_at_a_time(P, mu, shift):
    for s in range(3):
        tc.assume(mu @ P[:, s] == mu[s])
    return lopsided(P, mu)


def fractions(result, name):
    return np.vectorize(Fraction, otypes=[object])(result.case.inputs[name]["value"])


@pytest.mark.parametrize(
    "function", [as_a_relation, as_allclose, as_an_operator, as_a_small_norm, one_at_a_time]
)
def test_a_certificate_is_stationary_in_fractions(function):
    claim = tc.claim(**INPUTS)(function)
    result = tc.check(claim, cases=2000)
    assert result.certified, result.reason
    P, mu = fractions(result, "P"), fractions(result, "mu")
    assert list(mu @ P) == list(mu)
    assert [*P.sum(axis=1), mu.sum()] == [1] * 4 and min(*P.flat, *mu) >= Fraction(1, 100)
    assert mu[0] * P[0, 1] > mu[1] * P[1, 0] + Fraction(1, 10)
    assert tc.replay(claim, result.counterexample).certified


@pytest.mark.parametrize("function", [as_a_relation, as_allclose, as_an_operator])
def test_a_case_with_no_simple_fractions_is_solved_for(function):
    P = np.array([[0.1, 0.8, 0.1], [0.1, 0.1, 0.8], [0.7, 0.1, 0.2]]) + np.pi / 1000 * np.array([1, -2, 1])
    mu = np.linalg.matrix_power(P, 256)[0]
    result = tc.replay(tc.claim(**INPUTS)(function), {"P": P, "mu": mu / mu.sum(), "shift": 0.1})
    assert result.certified, result.reason
    assert list(fractions(result, "mu") @ fractions(result, "P")) == list(fractions(result, "mu"))
    assert abs(fractions(result, "P").astype(float) - P).max() < 1e-12


def test_simplifying_does_not_lean_on_a_tolerance():
    @tc.claim(x=spaces.reals(0, 1), y=spaces.reals(0, 1), n=spaces.integers(1, 9))
    def parabola(x, y, n):
        tc.assume(n % 2 == 0)
        tc.assume(math.isclose(3 * x + n / 70, y * y))
        return tc.le(x, 0.2)

    result = tc.check(parabola, cases=1000)
    x, y, n = (Fraction(result.case.inputs[name]["value"]) for name in "xyn")
    assert result.certified and 3 * x + n / 70 == y * y


def test_a_true_claim_holds_on_cases_that_meet_its_equality():
    @tc.claim(**INPUTS, f=spaces.arrays("S"))
    def stationary_chains_do_not_expand(P, mu, shift, f):
        tc.assume(np.allclose(mu @ P, mu))
        return tc.le(mu @ (P @ f) ** 2, mu @ f**2)

    result = tc.check(stationary_chains_do_not_expand, cases=1000)
    assert result.verdict == "held" and "held exactly" in result.reason
    assert result.informative > 50 and result.tightness > 0.99


def test_a_failure_at_an_irrational_root_is_only_suspect():
    @tc.claim(x=spaces.reals(0, 2))
    def root_of_two(x):
        tc.assume(tc.eq(x * x, 2))
        return tc.le(x, 1.4)

    result = tc.check(root_of_two, cases=300)
    assert result.verdict == "suspect" and "meets its equalities exactly" in result.reason


@pytest.mark.parametrize(
    "equalities",
    [
        lambda x, y: [tc.eq((x - y) ** 2, 0)],  # floats accept a difference of 10⁻⁸
        lambda x, y: [tc.eq(x + 1, y + 1 + 1e-8), tc.eq(x + 1e-16, y + 1e-8)],  # nothing meets both
    ],
)
def test_rounding_in_an_equality_breaks_no_true_claim(equalities):
    @tc.claim(x=spaces.reals(0, 1), y=spaces.reals(0, 1))
    def same(x, y):
        tc.assume(equalities(x, y))
        return tc.le(1 + 1000 * abs(x - y), 1)

    assert tc.check(same, cases=300).verdict not in ("refuted", "suspect", "error")


def test_a_solution_just_outside_the_space_is_no_counterexample():
    @tc.claim(x=spaces.reals(0, 1), y=spaces.reals(1, 2))
    def beyond(x, y):
        tc.assume(tc.eq(x, y + 1e-15))
        return tc.le(x, 0.5)

    assert not tc.check(beyond, cases=300).certified
    assert not tc.replay(beyond, {"x": 1 - 1e-15, "y": 1.0}).certified


def test_a_wide_tolerance_is_part_of_the_statement():
    @tc.claim(x=spaces.reals(0, 1), y=spaces.reals(0, 1))
    def near(x, y):
        tc.assume(np.allclose(x, y, atol=0.1))
        return tc.le(x - y, 0.05)

    assert tc.check(near, cases=2000).certified
