"""Robust backups and values against cvxpy primals, moved mass, enumeration and high-precision duals."""

import contextlib

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from theorycheck import exact
from theorycheck.algorithms.generative import empirical_mdp, sample_counts
from theorycheck.algorithms.planning import solve
from theorycheck.algorithms.robust import (
    DIVERGENCES,
    robust_bellman,
    robust_evaluate,
    robust_model_based,
    robust_solve,
    robust_value_iteration,
    worst_case,
    worst_kernel,
)
from theorycheck.errors import Inaccurate, InputError, NotExact
from theorycheck.mdp.model import MDP
from theorycheck.oracles import robust as oracle


def rows(rng, *shape, tiny=0.0):
    weights = rng.random(shape) * (rng.random(shape) < 0.7)
    weights = np.where(rng.random(shape) < tiny, 10 ** rng.uniform(-14, -3, shape), weights)
    weights += np.eye(shape[-1])[rng.integers(0, shape[-1], shape[:-1])] / 4
    return weights / weights.sum(axis=-1, keepdims=True)


def model(rng, S, A, gamma):
    allowed = (rng.random((S, A)) < 0.8) | np.eye(A, dtype=bool)[rng.integers(0, A, S)]
    return MDP(rows(rng, S, A, S), rng.integers(-2, 4, (S, A)), gamma, allowed)


def distance(q, p, divergence):
    if divergence == "tv":
        return abs(q - p).sum() / 2
    assert not q[p == 0].any()
    if divergence == "chi2":
        return ((q - p)[p > 0] ** 2 / p[p > 0]).sum()
    return (q[q > 0] * np.log(q[q > 0] / p[q > 0])).sum()


@mpmath.workdps(60)
def precise_dual(p, V, sigma, divergence):
    """The textbook dual, maximised by ternary search in 60 digits."""
    p, V = [mpmath.mpf(x) for x in p[p > 0]], [mpmath.mpf(v) for v in V[p > 0]]
    p, low = [x / sum(p) for x in p], min(V)

    def dual(log):
        t = mpmath.exp(log)
        if divergence == "kl":
            return -t * (mpmath.log(mpmath.fdot(p, [mpmath.exp((low - v) / t) for v in V])) + sigma)
        return t - mpmath.sqrt(
            (1 + mpmath.mpf(sigma)) * mpmath.fdot(p, [max(t + low - v, 0) ** 2 for v in V])
        )

    a, b = mpmath.mpf(-50), mpmath.mpf(40)
    for _ in range(70):
        left, right = (51 * a + 49 * b) / 100, (49 * a + 51 * b) / 100
        a, b = (left, b) if dual(left) < dual(right) else (a, right)
    return float(low + dual(a))


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_the_worst_case_matches_the_primal(divergence):
    rng = np.random.default_rng(0)
    for sigma in [0, 0.01, 0.2, 0.7, 1, 5] * 5:
        S = rng.integers(1, 9)
        p, V = rows(rng, S), rng.integers(-3, 4, S) + 100.0
        found = worst_case(p, V, sigma, divergence)
        assert found.value == pytest.approx(oracle.primal(p, V, sigma, divergence), rel=0, abs=6e-6)
        assert_allclose([found.q.sum(), found.q @ V], [1, found.value], rtol=1e-13)
        assert found.q.min() >= 0
        assert distance(found.q, p, divergence) <= sigma + 1e-12


@pytest.mark.parametrize("divergence", ["chi2", "kl"])
def test_curved_balls_are_accurate_at_tiny_probabilities_and_radii(divergence):
    rng = np.random.default_rng(1)
    for sigma in [1e-30, 1e-18, 1e-9, 1e-4, 0.1, 0.69, 3, 20, 1e4] * 4:
        S = rng.integers(2, 7)
        p, V = rows(rng, S, tiny=0.3), rng.random(S) ** rng.choice([1, 8])
        truth, mdp = precise_dual(p, V, sigma, divergence), MDP(np.tile(p, (S, 1, 1)), np.zeros((S, 1)), 0.5)
        found = worst_case(p, V, sigma, divergence)
        quick = 2 * robust_bellman(mdp, V[:, None], sigma, divergence)[0, 0]
        assert_allclose([found.value, found.q @ V, quick], truth, rtol=0, atol=1e-13)


@pytest.mark.parametrize("divergence", ["chi2", "kl"])
@pytest.mark.parametrize("chance", [1e-100, 1e-280, 1e-313, 5e-324])
def test_a_vanishing_chance_of_the_worst_state_barely_counts(divergence, chance):
    found = worst_case([1, chance], [1e200, 0], 0.1, divergence)
    assert 0.999e200 < found.value <= 1e200
    assert found.q[0] * 1e200 == pytest.approx(found.value, rel=1e-12)


@pytest.mark.parametrize("S", [1, 2, 7, 40, 130])
def test_total_variation_backups_match_moved_mass(S):
    rng = np.random.default_rng(S)
    for sigma in [0, 1e-12, 0.2, 0.5, 0.99, 1, 7]:
        mdp = model(rng, S, 3, 0.9)
        Q = np.where(mdp.offered, rng.normal(size=(S, 3)).round(1), -np.inf)
        least = oracle.mass_moving(mdp.P, Q.max(axis=1), sigma)
        assert_allclose(
            robust_bellman(mdp, Q, sigma), np.where(mdp.offered, mdp.r + 0.9 * least, -np.inf), atol=1e-13
        )
        assert_allclose(worst_kernel(mdp, Q.max(axis=1), sigma) @ Q.max(axis=1), least, atol=1e-13)


@pytest.mark.parametrize("outlier", [0.5, -1e9, 1e9])
@pytest.mark.parametrize("sigma", [1e-12, 0.01, 3])
def test_chi_square_backups_match_the_dual_whatever_lies_off_the_support(sigma, outlier):
    rng = np.random.default_rng(0)
    P, V = rows(rng, 6, 1, 6), np.append(rng.random(5), outlier)
    P[:4, 0] = np.pad(rows(rng, 4, 5), [(0, 0), (0, 1)])
    found = robust_bellman(MDP(P, np.zeros((6, 1)), 0.5), V[:, None], sigma, "chi2")
    least = [precise_dual(p, V, sigma, "chi2") for p in P[:, 0]]
    assert_allclose(2 * found[:, 0], least, rtol=1e-12)


def test_total_variation_values_match_enumeration_in_floats_and_exactly():
    rng = np.random.default_rng(2)
    for _ in range(40):
        mdp = model(rng, *rng.integers(1, 4, 2), rng.choice([0, 0.5, 0.9, 0.9999]))
        sigma = float(rng.choice([0, 0.001, 0.25, 1]))
        truth, best = exact.exactly(oracle.enumerated_robust_q)(mdp, sigma), robust_solve(mdp, sigma)
        assert_allclose(best.Q, np.where(mdp.offered, truth.floats(), -np.inf), rtol=0, atol=1e-12 * mdp.h)
        assert_allclose(robust_evaluate(mdp, best.policy, sigma).V, best.V, rtol=0, atol=1e-12 * mdp.h)
        replayed = robust_solve(exact.exact_data(mdp), sigma)
        assert (truth.max(axis=1) == replayed.V).all()
        assert_array_equal(replayed.policy, best.policy)


@pytest.mark.parametrize("divergence", DIVERGENCES)
@pytest.mark.parametrize("S", [3, 10, 50, 140])
def test_solutions_are_fixed_points(divergence, S):
    rng = np.random.default_rng(S)
    for gamma, sigma in [(0, 0.3), (0.5, 2), (0.9, 0.3), (0.9999, 0.01)]:
        mdp = model(rng, S, 3, gamma)
        best, close = robust_solve(mdp, sigma, divergence), {"rtol": 0, "atol": 1e-13 * mdp.h}
        assert_allclose(robust_bellman(mdp, best.Q, sigma, divergence), best.Q, **close)
        pi = mdp.offered / mdp.offered.sum(axis=1, keepdims=True)
        V = robust_evaluate(mdp, pi, sigma, divergence).V
        Q = robust_bellman(mdp, np.tile(V[:, None], 3), sigma, divergence)
        assert_allclose((pi * np.where(mdp.offered, Q, 0)).sum(axis=1), V, **close)
        assert_allclose(robust_solve(mdp, 0, divergence).V, solve(mdp).V, rtol=0, atol=1e-12 * mdp.h)


APART = MDP([[[1, 0]], [[0, 1]]], [[1], [0]], 0.5)


def test_only_total_variation_leaves_the_support():
    assert_allclose([robust_solve(APART, 0.5, name).V[0] for name in DIVERGENCES], [4 / 3, 2, 2])
    assert 3 * exact.exactly(robust_evaluate)(APART, [0, 0], 0.5).V[0] == 4


def test_value_iteration_follows_its_closed_form():
    run = robust_value_iteration(APART, 0.5, steps=6, history=True)
    assert_allclose(run.history[:, 0, 0], (1 - 0.25 ** np.arange(7)) * 4 / 3)
    assert robust_value_iteration(APART, 0.5, epsilon=1e-9).V[0] == pytest.approx(4 / 3, abs=1e-9)
    assert 4 * exact.exactly(robust_value_iteration)(APART, 0.5, steps=2).V[0] == 5


def test_a_chi_square_backup_replays_as_a_ball():
    value = exact.exactly(worst_case)(np.array([0.5, 0.5]), np.array([0.0, 1.0]), 0.5, "chi2").value
    assert abs((1 - 2 * value) ** 2 * 2 - 1) < exact.Exact(1) / 10**30
    with pytest.raises(NotExact):
        exact.exactly(robust_bellman)(APART, APART.r, 0.5, "kl")


@pytest.mark.parametrize("divergence", DIVERGENCES)
def test_learning_plans_in_the_empirical_model(divergence):
    mdp = model(np.random.default_rng(3), 4, 3, 0.9)
    draws = {"samples": 20, "trials": 5, "seed": 7}
    solved = robust_model_based(mdp, 0.1, divergence, **draws)
    stopped = robust_model_based(mdp, 0.1, divergence, steps=3, **draws)
    for trial, counts in enumerate(sample_counts(mdp, **draws)):
        empirical = empirical_mdp(mdp, counts)
        assert_allclose(solved.Q[trial], robust_solve(empirical, 0.1, divergence).Q)
        assert_allclose(stopped.Q[trial], robust_value_iteration(empirical, 0.1, divergence, steps=3).Q)
        assert solved.policy[trial].tolist() == robust_solve(empirical, 0.1, divergence).policy.tolist()
    many = robust_model_based(mdp, 0.1, divergence, samples=10**10)
    assert_allclose(many.V[0], robust_solve(mdp, 0.1, divergence).V, atol=1e-2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: robust_bellman(APART, APART.r, -0.1), "sigma"),
        (lambda: robust_solve(APART, np.nan), "sigma"),
        (lambda: robust_solve(APART, 0.1, "l1"), "divergence"),
        (lambda: worst_case([0.5, 0.6], [0, 1], 0.1), "sum to 1.1"),
        (lambda: worst_case([[1.0]], [0], 0.1), "one distribution"),
        (lambda: worst_case([0.5, 0.5], [0], 0.1), "V must have shape"),
        (lambda: worst_kernel(APART, [0, np.inf], 0.1), "finite"),
        (lambda: robust_model_based(APART, 0.1, samples=0), "samples"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_worst_kl_law_stays_in_the_ball_when_gaps_underflow():
    rng = np.random.default_rng(0)
    for _ in range(3000):
        p = rng.random(12) ** rng.choice([1, 300]) + 1e-200
        p, V, sigma = p / p.sum(), rng.random(12) ** 500, 10 ** rng.uniform(-1, 3)
        q = worst_case(p, V, sigma, "kl").q
        assert np.sum(q * (np.log(np.maximum(q, 1e-300)) - np.log(p))) <= sigma * (1 + 1e-9)


def test_the_conic_oracle_gives_no_value_from_outside_the_ball():
    """By weak duality the worst value is at least the dual's at any λ."""
    p, V, sigma, heat = np.array([1 - 17e-9, 6e-10, 164e-10]), np.array([0.0, -4, 0]), 1e-3, 0.335
    with contextlib.suppress(Inaccurate):
        assert oracle.primal(p, V, sigma, "kl") >= -heat * (np.log(p @ np.exp(-V / heat)) + sigma) - 4e-6


@pytest.mark.parametrize("tail", [1e-33, 1e-40, 1e-200])
def test_a_negligible_tail_does_not_become_the_chi2_worst_case(tail):
    """With p(1 + σ) > 1 all mass can go to the middle state, and only about √(σ·tail) of it any lower."""
    for p in np.arange(50, 100) / 100:
        for middle in range(1, 10):
            found = worst_case([tail, p, 1 - p], [0, middle, 10], 4, "chi2")
            assert found.value == pytest.approx(middle, rel=1e-14)
            assert_allclose(found.q, [0, 1, 0], atol=1e-14)
