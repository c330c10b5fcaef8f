"""Generative sampling and model-based planning, against exact laws and enumeration."""

import itertools

import numpy as np
import pytest
from scipy import stats

from theorycheck.algorithms import trials as runner
from theorycheck.algorithms.generative import empirical_mdp, model_based, sample_counts
from theorycheck.errors import InputError
from theorycheck.kernels.counts import BATCH
from theorycheck.mdp.model import MDP

RNG = np.random.default_rng(0)
GAPPY = MDP(
    RNG.dirichlet(np.ones(3), (3, 3)), RNG.normal(size=(3, 3)) / 20, 0.9, [[0, 1, 1], [1, 0, 0], [1, 1, 1]]
)


def counts_of(p, samples, trials):
    """Independent multinomials, from a model whose rows are all ``p``."""
    mdp = MDP(np.tile(p, (len(p), 1, 1)), np.zeros((len(p), 1)), 0)
    return sample_counts(mdp, samples=samples, trials=trials // len(p)).reshape(-1, len(p))


@pytest.mark.parametrize(
    ("n", "p"),
    [
        *[(n, p) for n in (5, 60, 5000) for p in (0.01, 0.17, 0.5, 0.9)],
        (10**6, 0.99e-5),
        (10**6, 1e-5),
        (10**9, 0.3),
        (10**13, 3e-13),
        (10**15, 1e-13),
    ],
)
@pytest.mark.parametrize("side", [0, 1])
def test_two_outcomes_are_binomial(n, p, side):
    x = counts_of(np.roll([p, 1 - p], side), n, 200_000)[:, side]
    edges = np.unique(stats.binom.ppf([1e-4, 1e-3, *np.linspace(0.01, 0.99, 40), 0.999], n, p))
    edges = edges[edges < n]
    law = np.diff([0, *stats.binom.cdf(edges, n, p), 1])
    found = np.bincount(edges.searchsorted(x), minlength=len(law))
    assert stats.chisquare(found, len(x) * law).pvalue > 1e-8


def test_huge_samples_keep_their_spread():
    n, p = 4 * 10**18, 0.25
    z = (counts_of([p, 1 - p], n, 200_000)[:, 0] - n // 4) / np.sqrt(n * p * (1 - p))
    assert stats.kstest(z, "norm").pvalue > 1e-8


@pytest.mark.parametrize("n", [10, 1000])
def test_counts_have_the_multinomial_mean_and_covariance(n):
    p = np.array([0, 0.1, 0.6, 0, 0.3, 0])
    x = counts_of(p, n, 60_000)
    assert (x.sum(axis=1) == n).all()
    assert not x[:, p == 0].any()
    z = (x - n * p) / np.sqrt(n)
    np.testing.assert_allclose(z.mean(axis=0), 0, atol=0.012)
    np.testing.assert_allclose(z.T @ z / len(z), np.diag(p) - np.outer(p, p), atol=0.008)


def test_rows_and_trials_that_are_drawn_side_by_side_are_independent():
    """The rows differ, so each batch mixes both methods and a draw that went to another row would show."""
    n, p = 200, np.random.default_rng(1).uniform(0.01, 0.99, (2, BATCH // 2 + 3))
    mdp = MDP(np.stack([p, 1 - p], axis=-1), 0 * p, 0)
    z = (sample_counts(mdp, samples=n, trials=8000)[..., 0] - n * p) / np.sqrt(n * p * (1 - p))
    z = z.reshape(4000, -1)
    assert abs(z.T @ z / len(z) - np.eye(z.shape[1])).max() < 7 / np.sqrt(len(z) / 2)


def test_a_trial_of_several_batches_does_not_depend_on_how_it_is_split(monkeypatch):
    mdp = MDP(np.random.default_rng(1).dirichlet(np.ones(3), (3, BATCH - 20)), np.zeros((3, BATCH - 20)), 0)
    counts = sample_counts(mdp, samples=100, trials=5)
    monkeypatch.setattr(runner, "_CALL", 1.0)
    monkeypatch.setattr("theorycheck.algorithms.generative._BLOCK", 100.0)
    np.testing.assert_array_equal(sample_counts(mdp, samples=100, trials=2), counts[:2])


@pytest.mark.parametrize("samples", [7, 10**4])
def test_a_trial_depends_on_the_seed_and_its_number_alone(monkeypatch, samples):
    counts = sample_counts(GAPPY, samples=samples, trials=9, seed=3)
    np.testing.assert_array_equal(counts.sum(axis=-1)[0], samples * GAPPY.offered)
    monkeypatch.setattr(runner, "_CALL", 1.0)
    monkeypatch.setattr(runner, "_TINY", 1.0)
    monkeypatch.setattr("theorycheck.algorithms.generative._BLOCK", 100.0)
    np.testing.assert_array_equal(sample_counts(GAPPY, samples=samples, trials=4, seed=3), counts[:4])


@pytest.mark.parametrize("xi", [0, 0.5])
def test_the_plan_is_the_best_policy_of_the_sampled_model(xi):
    run = model_based(GAPPY, samples=5, trials=30, seed=1, xi=xi)
    policies = [np.array(pi) for pi in itertools.product(*map(np.flatnonzero, GAPPY.offered))]
    s = np.arange(3)
    for trial, counts in enumerate(sample_counts(GAPPY, samples=5, trials=30, seed=1)):
        P, r = counts / 5, run.r[trial]
        values = [np.linalg.solve(np.eye(3) - 0.9 * P[s, pi], r[s, pi]) for pi in policies]
        np.testing.assert_allclose(run.V[trial], np.max(values, axis=0), atol=1e-12)
        np.testing.assert_allclose(run.Q[trial], r + 0.9 * P @ run.V[trial], atol=1e-12)
        np.testing.assert_array_equal(run.policy[trial], policies[np.sum(values, axis=1).argmax()])
        np.testing.assert_array_equal(empirical_mdp(GAPPY, counts).P[GAPPY.offered], P[GAPPY.offered])


def test_the_perturbation_is_uniform_and_breaks_ties_evenly():
    twins = MDP(np.ones((1, 2, 1)), [[1, 1]], 0.5)
    assert not model_based(twins, samples=1, trials=10).policy.any()
    run = model_based(twins, samples=1, trials=4000, xi=1e-6)
    assert stats.kstest((run.r.ravel() - 1) / 1e-6, "uniform").pvalue > 1e-8
    assert stats.binomtest(run.policy.sum(), 4000).pvalue > 1e-8


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sample_counts(GAPPY, samples=1.5), "samples"),
        (lambda: sample_counts(GAPPY, samples=1, trials=10**9), "trials"),
        (lambda: model_based(GAPPY, samples=0), "samples"),
        (lambda: model_based(GAPPY, samples=1, xi=-1), "xi"),
        (lambda: empirical_mdp(GAPPY, np.zeros((3, 3, 3))), "state 0, action 1"),
        (lambda: empirical_mdp(GAPPY, -np.ones((3, 3, 3))), "negative"),
        (lambda: empirical_mdp(GAPPY, np.ones((3, 3))), "shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
