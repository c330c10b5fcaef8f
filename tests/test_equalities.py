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


def read(x, y, c=0):
    tc.assume(np.allclose(x, y))
    return tc.le(x - c, y)


def read_from_math(x, y, c=0):
    tc.assume(math.isclose(x, y, abs_tol=1e-8))
    return tc.le(x - c, y)


def read_from_a_distance(x, y, c=0):
    tc.assume(abs(x - y) < 1e-8)
    return tc.le(x - c, y)


def kept_in_a_variable(x, y, c=0):
    is_equal = np.isclose(x, y)
    tc.assume(is_equal)
    return tc.le(x - c, y)


def beside_another_condition(x, y, c=0):
    tc.assume(x > 0 and math.isclose(x, y, abs_tol=1e-8))
    return tc.le(x - c, y)


def a_threshold_that_a_loop_repeats(x, y):
    for sign in (1, -1):
        tc.assume(abs(x - y) < 1e-5)
        yield tc.le(10 * sign * (x - y), 1e-5)


def a_named_threshold(x, y, epsilon=1e-6):
    half = epsilon / 2
    tc.assume(abs(x - y) <= epsilon)
    return tc.le(x - y, half)


def half_a_threshold(x, y):
    tc.assume(abs(x - y) <= 1e-6)
    return tc.le(x - y, 5e-7)


@pytest.mark.parametrize("function", [a_threshold_that_a_loop_repeats, a_named_threshold, half_a_threshold])
def test_a_threshold_of_the_theorem_is_no_equality(function):
    assert tc.check(tc.claim(x=spaces.reals(0, 1), y=spaces.reals(0, 1))(function), cases=2000).certified


PAIR = {"x": spaces.reals(0, 1), "y": spaces.reals(0, 1)}
TOLERANT = [read, read_from_math, read_from_a_distance, kept_in_a_variable, beside_another_condition]


@pytest.mark.parametrize("function", TOLERANT)
@pytest.mark.parametrize("apart", [2.0**-30, 2.0**-52])
def test_a_tolerance_refutes_nothing_that_the_equality_implies(function, apart):
    result = tc.replay(tc.claim(**PAIR)(function), {"x": 0.3 + apart, "y": 0.3})
    assert result.verdict in ("held", "inconclusive")


@pytest.mark.parametrize("function", TOLERANT)
def test_a_wide_failure_is_certified_only_on_the_equality(function):
    false = tc.claim(**PAIR)(function).changed(c=-0.5)
    assert tc.replay(false, {"x": 0.3, "y": 0.3}).certified
    beside = tc.replay(false, {"x": 0.3 + 2.0**-30, "y": 0.3})
    assert beside.verdict == "suspect" and "only within a tolerance" in beside.reason


@pytest.mark.parametrize("function", [kept_in_a_variable, beside_another_condition])
def test_a_pass_names_the_failures_that_were_only_close(function):
    claim = tc.claim(**PAIR, examples=[{"x": 0.3 + 2.0**-27, "y": 0.3}])(function)
    result = tc.check(claim, cases=3000)
    assert result.verdict == "held" and "dismissed as only close to an assumed equality" in result.reason


def with_no_tolerance(x, y):
    tc.assume(x == y)
    return tc.le(x, y)


@pytest.mark.parametrize("function", [read, read_from_math, read_from_a_distance, with_no_tolerance])
def test_a_pass_says_where_it_read_a_tolerance_as_equal(function):
    result = tc.check(tc.claim(**PAIR)(function), cases=500)
    said = f"test_equalities.py:{function.__code__.co_firstlineno + 1} was read as “equal”"
    assert result.verdict == "held" and (said in result.reason) == (function in TOLERANT)


def test_a_tolerance_in_an_algorithm_is_taken_as_written():
    @tc.claim(**PAIR)
    def first_of_a_tie(x, y):
        return tc.ge(x if np.isclose(x, y) else max(x, y), y)

    assert tc.replay(first_of_a_tie, {"x": 0.3, "y": 0.3 + 2.0**-30}).certified


def test_an_identity_between_balls_counts_as_equal():
    @tc.claim(**PAIR)
    def logarithms(x, y):
        tc.assume(np.allclose(np.log(np.exp(x)), x))
        return tc.le(x, y)

    assert tc.replay(logarithms, {"x": 0.7, "y": 0.3}).certified


def test_a_threshold_that_the_bound_repeats_is_part_of_the_statement():
    @tc.claim(**PAIR)
    def stopping_rule(x, y):
        tc.assume(abs(y / 2 + x / 2 - x) < 1e-6)
        return tc.le(abs(x - y), 1e-6)

    assert tc.replay(stopping_rule, {"x": 0.3 + 1.5e-6, "y": 0.3}).certified


def test_reading_an_equality_again_adds_no_branch():
    def tenths(x):
        return x / 10 + 0.2 if x > 0 else 0

    @tc.claim(**PAIR)
    def branching(x, y):
        tc.assume(tenths(x) == y)  # 0.1 + 0.2 is not 0.3 in floats
        return tc.le(x, y)

    assert tc.replay(branching, {"x": 1.0, "y": 0.3}).certified


def test_a_certificate_computes_an_assumption_once():
    @tc.claim(**PAIR)
    def popping(x, y):
        left = [x, 0 * x, 0 * x]
        tc.assume(abs(left.pop()) < 1e-9)
        return tc.le(left[-1], y)  # true, unless a second entry is taken

    assert tc.replay(popping, {"x": 0.7, "y": 0.3}).verdict == "held"


def test_a_chain_that_is_all_but_reducible_has_one_stationary_distribution():
    nearly = {"P": np.array([[1 - 2.0**-44, 2.0**-44], [2.0**-44, 1 - 2.0**-44]]), "mu": [1, 0], "nu": [0, 1]}
    inputs = {
        "P": spaces.simplices("S", "S", S=2),
        "mu": spaces.distributions(),
        "nu": spaces.distributions(),
    }

    @tc.claim(**inputs, examples=[nearly])
    def unique(P, mu, nu):
        tc.assume(P > 0)
        tc.assume(np.allclose(mu @ P, mu) and np.allclose(nu @ P, nu))
        return tc.eq(mu, nu)

    assert not tc.replay(unique, nearly).certified
    assert tc.check(unique.with_options(examples=[]), cases=1500).verdict == "held"


def test_a_check_of_convergence_is_taken_as_written():
    @tc.claim(r=spaces.reals(0, 1), gamma=spaces.reals(0.3, 0.9))
    def iterated(r, gamma):
        V = 0
        for _ in range(40):
            V = r + gamma * V
        tc.assume(np.allclose(V, r + gamma * V))
        return tc.le(V, 0.9 / (1 - gamma))

    assert tc.check(iterated, cases=500).certified


def test_a_gap_that_the_residual_causes_is_no_suspect():
    @tc.claim(P=spaces.simplices("S", "S", S=2), mu=spaces.distributions())
    def two_states(P, mu):
        tc.assume(P > 0)
        tc.assume(tc.eq(mu @ P, mu))
        return tc.eq(mu[0], P[1, 0] / (P[0, 1] + P[1, 0]))

    case = {"P": np.array([[0.999, 0.001], [2.95e-13, 1 - 2.95e-13]]), "mu": [3e-10, 1 - 3e-10]}
    assert tc.replay(two_states, case).verdict in ("held", "inconclusive")


def test_an_irrational_constant_does_not_stop_the_reading_of_an_assumption():
    @tc.claim(**PAIR)
    def root(x, y):
        tc.assume(x > 0)
        tc.assume(x / 10 + 0.2 == y)
        return tc.le(x, 2**0.5 / 7)

    assert tc.replay(root, {"x": 1.0, "y": 0.3}).certified
    assert tc.replay(root, {"x": math.pi / 4, "y": math.pi / 40 + 0.2}).certified


def iterate(r, gamma, sweeps=40):
    """r(1 − γⁿ)/(1 − γ), which the next sweep changes by rγⁿ."""
    V = 0
    for _ in range(sweeps):
        V = r + gamma * V
    return V


def converged_in_part(r, gamma, x):
    """False at r = 1 and γ = 0.7, where V is 3.33 and the change is 6·10⁻⁷."""
    V = iterate(r, gamma)
    tc.assume(abs(V - r - gamma * V) < 1e-6)
    return tc.le(V, 3.3)


def converged_beside_an_equality(r, gamma, x):
    V = iterate(r, gamma)
    tc.assume(np.allclose(3 * x, r + 0.1) and np.allclose(V, r + gamma * V))
    return tc.le(V, 3)


def converged_in_a_narrow_region(r, gamma, x):
    """False at r = 1 and γ = 0.003."""
    V = iterate(r, gamma, 2)
    tc.assume(np.allclose(V, r + gamma * V))
    return tc.le(V, 1.002)


def converged_by_a_flag(r, gamma, x):
    V = iterate(r, gamma)
    has_converged = np.allclose(V, r + gamma * V)
    tc.assume(has_converged)
    return tc.le(V, 4.1)


ITERATION = {"r": spaces.reals(0, 1), "gamma": spaces.reals(0, 0.99), "x": spaces.reals(0, 1)}


@pytest.mark.parametrize(
    ("function", "gamma"),
    [
        (converged_in_part, 0.7),
        (converged_beside_an_equality, 0.7),
        (converged_in_a_narrow_region, 0.003),
        (converged_by_a_flag, 0.77),
    ],
)
def test_a_failure_that_passes_a_check_of_convergence_is_never_dismissed(function, gamma):
    claim = tc.claim(**ITERATION)(function)
    assert tc.replay(claim, {"r": 1.0, "gamma": gamma, "x": 1.1 / 3}).verdict in ("refuted", "suspect")
    assert tc.check(claim, cases=2000).verdict in ("refuted", "suspect")


def test_a_true_claim_holds_under_a_check_of_convergence():
    @tc.claim(**ITERATION)
    def bounded(r, gamma, x):
        V = iterate(r, gamma)
        tc.assume(np.allclose(V, r + gamma * V))
        return tc.le(V, 4.6)  # the check needs γ⁴⁰(1 − γ) ≲ 10⁻⁵, so γ < 0.78

    result = tc.check(bounded, cases=1500)
    assert result.verdict == "held" and result.tightness > 0.9


def trials_when_close(x, y):
    tc.assume(np.allclose(x, y))
    return tc.whp(lambda rng, n: tc.le(x * (u := rng.random(n)), y * u), delta=0.1, batched=True)


def trials_when_flagged(x, y):
    is_equal = np.isclose(x, y)
    tc.assume(is_equal)
    return tc.whp(lambda rng, n: tc.le(x * (u := rng.random(n)), y * u), delta=0.1, batched=True)


@pytest.mark.parametrize("function", [trials_when_close, trials_when_flagged])
def test_trials_that_fail_only_within_a_tolerance_refute_nothing(function):
    result = tc.replay(tc.claim(**PAIR)(function), {"x": 0.3 + 2.0**-30, "y": 0.3})
    assert result.verdict == "suspect" and "only within a tolerance" in result.reason


def test_trials_do_not_pass_on_the_few_cases_that_meet_an_equality_by_luck():
    @tc.claim(P=spaces.simplices("S", "S", S=(1, 3)), mu=spaces.distributions())
    def reversible(P, mu):
        tc.assume(np.allclose(mu @ P, mu))
        flow = (mu[0] * P[0, -1] - mu[-1] * P[-1, 0]) * mu.min() * P.min()
        return tc.whp(lambda rng, n: tc.le(1 + flow * rng.random(n), 1.0001), delta=0.1, batched=True)

    result = tc.check(reversible, cases=300)
    assert result.verdict == "inconclusive" and "miss an assumed equality" in result.reason


@pytest.mark.parametrize(("bound", "verdict"), [(2, "refuted"), (5, "held")])
def test_trials_take_a_check_of_convergence_as_written(bound, verdict):
    @tc.claim(**ITERATION)
    def scaled(r, gamma, x):
        V = iterate(r, gamma)
        tc.assume(np.allclose(V, r + gamma * V))
        return tc.whp(lambda rng, n: tc.le(V * rng.random(n), bound), delta=0.1, batched=True)

    assert tc.check(scaled, cases=300).verdict == verdict


def test_a_case_that_only_an_earlier_tolerance_let_in_is_no_error():
    @tc.claim(x=spaces.reals(0, 1e-7), y=spaces.reals(0, 1e-7))
    def larger(x, y):
        tc.assume(tc.eq(max(x, y), x))
        return tc.le(y, x)

    assert all(tc.check(larger, cases=200, seed=seed).ok for seed in range(110, 120))
