"""Offline RL: the claims of Section 5, and cases whose answers are known in closed form."""

import math

import numpy as np
import pytest
from scipy.stats import binom

from theorycheck.algorithms.offline import (
    BRANCHES,
    all_policy_concentrability,
    concentrability,
    lcb_penalty,
    offline_dataset,
    pessimistic_fixed_point,
    vi_lcb,
)
from theorycheck.algorithms.planning import evaluate, solve
from theorycheck.claims import catalogue
from theorycheck.claims.offline.setting import close_call, lucky_actions, rare_optimum
from theorycheck.engine.run import check
from theorycheck.mdp.model import MDP

pytestmark = pytest.mark.theory

claims = catalogue(
    "offline.*", "errata.e1-*", without=["offline.minimax-lower", "offline.hard-pair-coverage"]
)


def test_the_three_terms_of_the_penalty():
    """Every row is a fair coin between V = 0 and V = 2, so the variance is 1."""
    counts = np.zeros((2, 2, 2), int)
    counts[0, 0], counts[0, 1], counts[1, 0] = 500_000, 5000, 50
    N = 1_010_100
    c = 144 * math.log(2 * N / 0.1)
    expected = [[math.sqrt(c / 1e6), 4 * c / 1e4], [2, 2]]
    np.testing.assert_allclose(lcb_penalty(counts, [0, 2], 0.5), np.add(expected, 5 / N), rtol=1e-12)


def test_one_state_is_a_geometric_series():
    N, gamma = 10**6, 0.9
    pay = 1 - 2 * 144 * math.log(10 * N / 0.1) / N * 10 - 5 / N
    run = vi_lcb([[[N]]], [[1]], gamma, iterates=True)
    assert run.iterations == math.ceil(10 * math.log(10 * N))
    assert BRANCHES[run.branch[0, 0]] == "range"
    np.testing.assert_allclose(run.iterates.ravel(), pay * 10 * (1 - gamma ** np.arange(run.iterations + 1)))


def test_the_overshoot_at_a_small_discount():
    """With k = 1/100 the first iterate, 55181/56320, lies above the fixed point, 1151975/1195776."""
    problem, delta = ([[[46_080, 184_320]], [[0, 0]]], [[1], [0]], 0.01), 230_400 / 0.99 / math.exp(16)
    assert vi_lcb(*problem, delta=delta, iterations=1).V[0] == pytest.approx(55_181 / 56_320, rel=1e-12)
    assert pessimistic_fixed_point(*problem, delta=delta).V[0] == pytest.approx(
        1_151_975 / 1_195_776, rel=1e-12
    )


def test_a_slow_start_overtakes_a_quick_reward():
    """Staying pays ½ for ever. Leaving pays nothing for two steps, then 1 for ever."""
    counts = np.zeros((3, 2, 3), int)
    counts[0, 0, 0] = counts[0, 1, 1] = counts[1, :, 2] = counts[2, :, 2] = 10**6
    for steps in range(1, 12):
        stay, leave = 5 * (1 - 0.9**steps), 10 * max(0.81 - 0.9**steps, 0)
        run = vi_lcb(counts, [[0.5, 0], [0, 0], [1, 1]], 0.9, c_b=0, iterations=steps)
        assert run.V[0] == pytest.approx(max(stay, leave), abs=1e-4)


@pytest.mark.parametrize("c_b", [0, 0.05, 1])
def test_the_chance_of_overestimating_is_a_normal_tail(c_b):
    """A state that pays 1 until it falls is worth 7.5. The penalty is √(c_b·L) standard deviations."""
    N, p = 10**6, 2.6 / 2.7
    stays = np.arange(round(N * p) - 1200, round(N * p) + 1200)
    counts = np.zeros((len(stays), 2, 1, 2), int)
    counts[:, 0, 0, 0], counts[:, 0, 0, 1] = stays, N - stays
    above = vi_lcb(counts, [[1], [0]], 0.9, c_b=c_b).V[:, 0] > 7.5
    tail = math.erfc(math.sqrt(c_b * math.log(10 * N / 0.1) / 2) / 0.9) / 2
    assert binom.pmf(stays, N, p)[above].sum() == pytest.approx(tail, rel=0.2)


def test_a_dataset_has_n_samples_from_the_joint_law():
    mdp = MDP([[[0.9, 0.1], [0.2, 0.8]], [[0.5, 0.5], [0, 1]]], np.zeros((2, 2)), 0.5)
    counts = offline_dataset(mdp, [[0.1, 0.2], [0, 0.7]], 10**12)
    assert counts.sum() == 10**12
    np.testing.assert_allclose(counts / 1e12, [[[0.09, 0.01], [0.04, 0.16]], [[0, 0], [0, 0.7]]], rtol=1e-4)


def test_the_three_coefficients_on_a_two_state_chain():
    """Action 1 moves to the paying state, so d* is ¼ on (0, 1) and ¾ on (1, 1). Staying puts 1 on (0, 0)."""
    mdp = MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[0, 0], [0, 1]], 0.75)
    problem = mdp, [[0.1, 0.5], [0.2, 0.2]], [1, 0]
    assert concentrability(*problem) == pytest.approx(0.75 / 0.2)
    assert concentrability(*problem, clipped=True) == pytest.approx(0.5 / 0.2)
    assert all_policy_concentrability(*problem) == pytest.approx(1 / 0.1)


def test_the_headline_check_fails_with_a_constant_of_three_tenths():
    (pessimism,) = catalogue("offline.pessimism")
    assert check(pessimism.changed(c_b=0.3, variants=())).verdict == "refuted"


@pytest.mark.parametrize(
    "task, C", [(close_call(3, 8, 4, 0.01), 8), (rare_optimum(3, 32, 4, 0.5), 32), (lucky_actions(0), 1.5)]
)
def test_a_task_has_the_losses_and_the_coverage_that_it_states(task, C):
    mdp, live = task.mdp, len(task.losses)
    for a in (0, 1):
        lost = solve(mdp).V - evaluate(mdp, np.full(mdp.S, a)).V
        np.testing.assert_allclose(lost[:live], task.losses[:, a], atol=1e-12)
    assert task.scale == pytest.approx(mdp.S * C * mdp.h**3 / task.epsilon**2)
