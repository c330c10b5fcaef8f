"""The bandit rules against indices recomputed from the whole history."""

import numpy as np
import pytest

from theorycheck.algorithms.bandits import linear_ucb, ucb

pytestmark = pytest.mark.theory

MEANS = np.array([0.2, 0.7, 0.5])
THETA = np.array([[1.0, 0.0], [0.0, 1.0], [0.6, 0.6]])
CONTEXTS = np.array([[1.0, 0.1], [0.2, 1.0], [0.7, 0.7]])


def test_ucb_pulls_an_arm_of_highest_index():
    run = ucb(MEANS, steps=300, C=0.7)
    arms, rewards = run.arms[0], run.rewards[0]
    assert sorted(arms[:3]) == [0, 1, 2]
    for t in range(3, 300):
        seen = [rewards[:t][arms[:t] == a] for a in range(3)]
        index = [x.mean() + np.sqrt(0.7 / len(x)) for x in seen]
        assert index[arms[t]] == pytest.approx(max(index))
    np.testing.assert_allclose(run.regret[0], 0.7 - MEANS[arms])


def test_ucb_draws_fair_rewards_and_ties():
    run = ucb(MEANS, steps=3, trials=6000)
    np.testing.assert_allclose([run.rewards[run.arms == a].mean() for a in range(3)], MEANS, atol=0.03)
    np.testing.assert_allclose(np.bincount(run.arms[:, 0]), 2000, rtol=0.1)


def test_ucb_pulls_a_bad_arm_a_logarithmic_number_of_times():
    T = 20_000
    arms = ucb(MEANS, steps=T, trials=10).arms
    assert ((arms == 2).sum(axis=1) <= 4 * np.log(T) / 0.2**2 + 1).all()


def test_linear_ucb_pulls_an_arm_of_highest_index():
    run = linear_ucb(THETA, CONTEXTS, steps=120, alpha=1.5, ridge=0.5, noise=0.3)
    X, arms, rewards = CONTEXTS[run.contexts[0]], run.arms[0], run.rewards[0]

    def fit(a, t):
        rows = np.flatnonzero(arms[:t] == a)
        gram = 0.5 * np.eye(2) + X[rows].T @ X[rows]
        return np.linalg.solve(gram, X[rows].T @ rewards[rows]), gram

    for t, x in enumerate(X):
        index = [
            w @ x + 1.5 * np.sqrt(x @ np.linalg.solve(gram, x)) for w, gram in (fit(a, t) for a in range(3))
        ]
        assert index[arms[t]] == pytest.approx(max(index))
        assert run.regret[0, t] == pytest.approx((THETA @ x).max() - THETA[arms[t]] @ x)
    np.testing.assert_allclose(run.theta[0], [fit(a, 120)[0] for a in range(3)], atol=1e-10)


def test_linear_ucb_draws_contexts_and_noise_as_told():
    run = linear_ucb(THETA, CONTEXTS, steps=20_000, weights=[0.25, 0, 0.75], noise=0.5)
    np.testing.assert_allclose(np.bincount(run.contexts[0]), [5000, 0, 15_000], rtol=0.06)
    noise = run.rewards[0] - (CONTEXTS @ THETA.T)[run.contexts[0], run.arms[0]]
    np.testing.assert_allclose(
        [noise.mean(), noise.std(), (abs(noise) < 0.5).mean()], [0, 0.5, 0.6827], atol=0.02
    )


def test_the_default_width_is_log_T():
    np.testing.assert_array_equal(ucb(MEANS, steps=500).arms, ucb(MEANS, steps=500, C=np.log(500)).arms)
