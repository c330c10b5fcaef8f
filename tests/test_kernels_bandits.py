"""The bandit rules against indices recomputed from the whole history."""

import numpy as np
import pytest

from theorycheck.algorithms.bandits import linear_ucb, ucb
from theorycheck.errors import InputError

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


def test_a_trial_does_not_depend_on_the_others(monkeypatch):
    def runs(trials):
        options = {"steps": 5000, "trials": trials, "seed": 3}
        return ucb(MEANS, **options).rewards[0], linear_ucb(THETA, CONTEXTS, **options).rewards[0]

    alone = runs(1)
    monkeypatch.setattr("theorycheck.algorithms.trials._CALL", 1e5)
    np.testing.assert_array_equal(alone, runs(30))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: ucb([], steps=1), "means"),
        (lambda: ucb([1.5], steps=1), "means"),
        (lambda: ucb(MEANS, steps=1, C=-1), "C must"),
        (lambda: linear_ucb(THETA, np.ones((2, 3)), steps=1), "shapes"),
        (lambda: linear_ucb(THETA, CONTEXTS, steps=1, ridge=0), "ridge"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
