"""RLHF: the claims of Section 8, cases with closed-form answers, and the fits against cone programmes."""

import math

import numpy as np
import pytest
from scipy.special import rel_entr

from theorycheck.algorithms.preferences import NoMinimiser, dpo, reward_mle, vpo, vpo_online
from theorycheck.algorithms.rlhf import (
    implicit_reward,
    kl_policy,
    optimal_kl_value,
    preference_dataset,
    vpo_objective,
)
from theorycheck.claims import catalogue
from theorycheck.engine.claims import Run
from theorycheck.oracles.rlhf import best_kl_policy, pessimistic_reward

pytestmark = pytest.mark.theory

claims = catalogue("rlhf.*")

ONE_WIN, SIX_TO_FOUR = [[[0, 1], [0, 0]]], [[[0, 6], [4, 0]]]
R = np.array([[0.5, -0.3, 0.0], [-0.6, 0.2, 0.9]])
PI_REF, RHO = np.array([[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]]), np.array([0.3, 0.7])
LAWS = {"pi_ref": PI_REF, "pi_cal": PI_REF[::-1], "rho": RHO}


def test_the_online_rate_is_met_with_no_optimism_as_it_says():
    [rate] = catalogue("rlhf.vpo-online-rate")
    found = rate(Run(0, thorough=False), growth=-math.inf)
    assert found.verdict == "consistent" and "α = 0 passes" in found.not_shown


def test_six_wins_to_four():
    """With β = 1 and uniform laws the stationary policy is (6 − sign·α/2)/(10 − sign·α)."""
    assert dpo(SIX_TO_FOUR, 1).policy[0, 0] == pytest.approx(0.6)
    assert dpo(SIX_TO_FOUR, 0.5, pi_ref=[[0.1, 0.9]]).policy[0, 0] == pytest.approx(0.2)
    assert vpo(SIX_TO_FOUR, 1, alpha=1).policy[0, 0] == pytest.approx(6.5 / 11)
    assert vpo(SIX_TO_FOUR, 1, alpha=1, sign=1, bound=5).policy[0, 0] == pytest.approx(5.5 / 9)


def test_a_far_worse_answer_leaves_the_odds_of_the_others_alone():
    fit = reward_mle([[[0, 6, 1], [4, 0, 1], [0, 0, 0]]], features=[[[1], [0], [-5000]]])
    assert fit.theta[0] == pytest.approx(math.log(6 / 4))


def test_one_comparison_has_no_maximum_likelihood_but_a_pessimistic_fit():
    with pytest.raises(NoMinimiser):
        reward_mle(ONE_WIN)
    assert reward_mle(ONE_WIN, bound=3).r.tolist() == [[3, -3]]
    assert vpo(ONE_WIN, 1, alpha=1).policy[0, 0] == pytest.approx(3 / 4)


@pytest.mark.parametrize("q", [0.5, 1e-3, 1e-100])
def test_the_online_objective_falls_without_limit(q):
    """If the loser has probability q, it is ½·log(q/(1−q)) + log 2."""
    value = vpo_objective(implicit_reward([[1 - q, q]], 1), ONE_WIN, 1, alpha=1, sign=1)
    assert value == pytest.approx(math.log(q / (1 - q)) / 2 + math.log(2))


def test_the_regularised_policy_solves_the_cone_programme():
    pi, value = best_kl_policy(R, 0.4, PI_REF, RHO)
    np.testing.assert_allclose(kl_policy(R, 0.4, pi_ref=PI_REF), pi, atol=1e-4)
    assert optimal_kl_value(R, 0.4, pi_ref=PI_REF, rho=RHO) == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize("features", [None, np.stack([R, PI_REF], axis=-1)], ids=["tabular", "linear"])
def test_offline_vpo_solves_the_cone_programme(features):
    wins = preference_dataset(R, 60)
    r, _ = pessimistic_reward(wins, 0.4, 6, **LAWS, features=features)
    fit = vpo(wins, 0.4, alpha=6, **LAWS, features=features)
    np.testing.assert_allclose(fit.policy, kl_policy(r, 0.4, pi_ref=PI_REF), atol=1e-3)


def test_the_likelihood_recovers_the_reward_from_drawn_comparisons():
    wins = preference_dataset(R, 10**12, behaviour=PI_REF, rho=RHO)
    np.testing.assert_allclose((wins.sum(axis=1) + wins.sum(axis=2)) / 2e12, RHO[:, None] * PI_REF, atol=1e-5)
    np.testing.assert_allclose(reward_mle(wins).r, R - R.mean(axis=1, keepdims=True), atol=1e-3)


def test_online_vpo_plays_its_own_update_and_learns_the_optimal_policy():
    options = {"alpha": 5, "bound": 2, **LAWS}
    run, longer = (vpo_online(R, 0.8, rounds=rounds, **options) for rounds in (40_000, 60_000))
    wins, policy, best = run.wins[0], run.policy[0], kl_policy(R, 0.8, pi_ref=PI_REF)
    np.testing.assert_allclose(policy, vpo(wins, 0.8, sign=1, **options).policy, atol=1e-8)
    np.testing.assert_allclose(policy, best, atol=0.06)
    late, drawn = longer.wins[0] - wins, 2 * RHO[:, None, None] * best[:, :, None] * best[:, None, :]
    np.testing.assert_allclose((late + late.swapaxes(1, 2)) / 20_000, drawn, atol=0.03)
    for t, played in [(0, PI_REF), (40_000, policy)]:
        assert longer.gaps[0, t] == pytest.approx(0.8 * RHO @ rel_entr(played, best).sum(axis=1))


def test_online_vpo_first_draws_its_answers_from_the_reference_policy():
    """With up to three answers, a slip in the running sum of their chances cannot show."""
    pi_ref = np.array([[0.05, 0.4, 0.1, 0.3, 0.15]])
    wins = vpo_online(np.zeros((1, 5)), 1, rounds=1, bound=1, pi_ref=pi_ref, trials=4000).wins.mean(axis=0)
    np.testing.assert_allclose((wins.sum(axis=1) + wins.sum(axis=2)) / 2, pi_ref, atol=0.03)
