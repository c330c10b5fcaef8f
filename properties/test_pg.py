"""Policy optimisation: the catalogue's claims, and textbook cases with answers from elsewhere."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp, softmax

from theorycheck.algorithms.planning import evaluate, solve
from theorycheck.algorithms.policy_gradient import (
    npg,
    npg_step,
    project_simplex,
    projected_pg,
    soft_npg,
    softmax_pg,
)
from theorycheck.algorithms.soft import soft_bellman, soft_evaluate, soft_solve, soft_value_iteration
from theorycheck.claims import catalogue
from theorycheck.mdp.model import MDP
from theorycheck.oracles import gradients as oracle

pytestmark = pytest.mark.theory

claims = catalogue(
    "pg.*",
    "errata.e4-*",
    "errata.e5-*",
    "errata.t2-*",
    "errata.t3-*",
    without=["pg.softmax-lower", "pg.npg-lower*", "pg.npg-one-state"],
)

TWO_ARMS = MDP([[[1], [1]]], [[1, 0]], 0.5)
TWO_OF_THREE = MDP([[[1], [1], [1]]], [[1, 7, 0]], 0.5, [[True, False, True]])
BANDITS = pytest.mark.parametrize("mdp", [TWO_ARMS, TWO_OF_THREE], ids=["two arms", "and one not offered"])


def random_model(S, A, gamma):
    rng = np.random.default_rng(S)
    return MDP(rng.dirichlet(np.ones(S), (S, A)), rng.random((S, A)), gamma), rng.dirichlet(np.ones(S))


@BANDITS
def test_npg_adds_each_step_to_the_log_odds(mdp):
    etas = np.array([0.1, 0.7, 0.2, 0.4, 0.3])
    run = npg(mdp, steps=5, eta=etas, every=2)
    assert_allclose(run.V[:, 0], 2 * expit(2 * np.append(0, etas).cumsum()[[0, 2, 4, 5]]))


def test_a_run_of_several_kernel_calls_takes_each_of_its_steps_in_turn():
    etas = np.linspace(0, 1e-6, 2_000_000)
    run = npg(TWO_ARMS, steps=len(etas), eta=etas, every=len(etas))
    assert run.policy[0, 0] == pytest.approx(expit(2))  # the steps add up to 1, and h = 2


@BANDITS
def test_projected_pg_moves_at_constant_speed_and_stops_at_the_vertex(mdp):
    assert_allclose(projected_pg(mdp, steps=4, eta=0.2).V[:, 0], 2 * np.array([0.5, 0.7, 0.9, 1, 1]))


@BANDITS
def test_softmax_pg_leaves_a_gap_of_one_over_two_eta_t(mdp):
    gap = 2 - softmax_pg(mdp, steps=10**5, eta=1, every=10**5).V[-1, 0]
    assert 2 * 10**5 * gap == pytest.approx(1, rel=1e-3)


def test_softmax_pg_nears_the_optimum_at_every_state():
    mdp, rho = random_model(3, 3, 0.5)
    assert_allclose(
        softmax_pg(mdp, steps=10**6, eta=1 / 64, rho=rho, every=10**6).V[-1], solve(mdp).V, atol=1e-3
    )


@BANDITS
@pytest.mark.parametrize("fraction", [0.3, 1])
def test_soft_npg_closes_a_fixed_share_of_the_log_odds(mdp, fraction):
    policy = soft_npg(mdp, steps=3, eta=fraction, tau=0.5).policy
    assert policy[0, 0] == pytest.approx(expit(2 * (1 - (1 - fraction) ** 3)))


@BANDITS
def test_soft_value_iteration_sums_a_geometric_series(mdp):
    step, iterates = 0.5 * logsumexp([2, 0]), soft_value_iteration(mdp, steps=3, tau=0.5)
    k = np.arange(4)
    assert_allclose(iterates.values[:, 0], 2 * step * (1 - 0.5**k) + 0.5**k * 0.5 * np.log(2))
    assert_allclose(iterates.policy[mdp.offered], softmax([2, 0]))
    assert_allclose(soft_solve(mdp, 0.5).V, 2 * step)


def test_the_soft_backup_is_a_log_sum_exp():
    (mdp, _), Q = random_model(4, 3, 0.8), np.linspace(-900, 900, 12).reshape(3, 4).T
    assert_allclose(soft_bellman(mdp, Q, 300), mdp.r + 0.8 * mdp.P @ (300 * logsumexp(Q / 300, axis=1)))


def test_npg_with_a_huge_step_is_policy_iteration():
    mdp, _ = random_model(6, 4, 0.9)
    pi = np.full((6, 4), 0.25)
    assert_allclose(npg_step(mdp, pi, 1e200), np.eye(4)[evaluate(mdp, pi).Q.argmax(axis=1)])


def test_tied_actions_keep_their_odds_under_a_huge_step():
    tied = MDP(np.ones((1, 3, 1)), [[1, 1, 0]], 0.5)
    assert_allclose(npg_step(tied, [[0.3, 0.1, 0.6]], 1e200), [[0.75, 0.25, 0]])


@pytest.mark.parametrize("S", [11, 43], ids=["by elimination", "by sweeps"])
def test_larger_models_follow_the_differentiated_value(S):
    (mdp, rho), pi = random_model(S, 2, 0.9), np.full((S, 2), 0.5)
    for _ in range(2):
        pi = oracle.tilt(pi, 5 * oracle.gradient_in_logits(mdp, pi, rho))
    run, soft = softmax_pg(mdp, steps=2, eta=5, rho=rho), soft_npg(mdp, steps=2, eta=0.1, tau=0.5)
    assert_allclose(run.policy, pi, rtol=1e-11)
    assert_allclose(run.V[-1], oracle.value(mdp, pi, np.eye(S)), rtol=1e-12)
    assert_allclose(soft.V[-1], oracle.value(mdp, soft.policy, np.eye(S), 0.5), rtol=1e-12)


def test_the_projection_solves_its_quadratic_programme():
    x = np.random.default_rng(0).normal(size=(11, 6))
    assert_allclose(project_simplex(x), oracle.nearest_distributions(x), atol=1e-5)


def test_the_soft_optimum_solves_the_programme_over_occupancies():
    mdp, rho = random_model(4, 3, 0.8)
    best, (policy, value) = soft_solve(mdp, 0.2), oracle.best_soft_policy(mdp, rho, 0.2)
    assert best.V @ rho == pytest.approx(value, rel=1e-6)
    assert_allclose(best.policy, policy, atol=1e-3)


def test_the_soft_step_solves_the_proximal_programme():
    (mdp, _), pi = random_model(3, 3, 0.8), np.tile([0.6, 0.3, 0.1], (3, 1))
    nearest = oracle.proximal_policy(pi, soft_evaluate(mdp, pi, 0.5).Q, 0.5, (1 - 0.8 - 0.1 * 0.5) / 0.1)
    assert_allclose(npg_step(mdp, pi, 0.1, 0.5), nearest, atol=1e-4)
