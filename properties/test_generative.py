"""Learning from a generative model: the claims of §3, and cases with closed-form answers."""

import math

import numpy as np
import pytest
from scipy import stats

from theorycheck.algorithms.generative import empirical_mdp, model_based, sample_counts
from theorycheck.algorithms.q_learning import (
    q_learning,
    q_learning_path,
    td_learning,
    variance_reduced_q_learning,
)
from theorycheck.claims import catalogue
from theorycheck.instances.stochastic_approximation import FourStates
from theorycheck.kernels.random import uniform
from theorycheck.mdp.model import MDP

pytestmark = pytest.mark.theory

claims = catalogue(
    "generative.*", "errata.t6-step-schedules", without=["generative.*-lower", "generative.myopic-loss"]
)

FOUR = FourStates(0.9)
ONE_STATE = MDP([[[1], [1]]], [[0.25, 1]], 0.75)


def assert_mean(samples, wanted):
    assert abs(samples.mean() - wanted) <= 6 * samples.std() / math.sqrt(len(samples))


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({}, 4 / (1 + 20 / 4)),
        ({"Q0": 2}, 2 / (1 + 20 / 4)),
        ({"c": 0}, 4 * 0.75**20),
        ({"c": 0.5}, 4 * (7 * 8) / (27 * 28)),
        ({"eta": 0.5}, 4 * (7 / 8) ** 20),
    ],
)
def test_on_one_state_the_error_is_a_telescoping_product(options, error):
    """V* − V_T = (V* − V₀)·∏(1 − η_t(1−γ)), with V* = 4."""
    assert q_learning(ONE_STATE, steps=20, **options).V[0, 0] == pytest.approx(4 - error)


def test_a_given_path_takes_the_same_default_steps():
    V = q_learning_path(ONE_STATE, np.zeros((20, 1, 2))).V[:, 0]
    np.testing.assert_allclose(V, 4 - 4 / (1 + np.arange(21) / 4))


def test_only_the_state_with_two_actions_is_overestimated():
    V = q_learning(FOUR.mdp(), steps=1000, trials=10_000).V
    assert_mean((V[:, 2] - 7.5) ** 2, FOUR.td_mse(1000))
    assert V[:, 2].mean() < 7.5 < 8 < V[:, 1].mean()


def test_td_evaluates_a_mixed_policy():
    V = td_learning(ONE_STATE, [[2 / 3, 1 / 3]], steps=20, V0=[1]).V
    assert V[0, 0] == pytest.approx(2 - 1 / (1 + 20 / 4))


@pytest.mark.parametrize(("S", "trials"), [(5, 3000), (20, 3000), (500, 8)])
def test_two_full_steps_draw_independent_next_states(S, trials):
    """With η = 1, γ = ½ and r(s) = s, the second iterate is s + s′/2, which shows the next state s′."""
    p = np.arange(1, S + 1) / (S * (S + 1) / 2)
    mdp = MDP([[np.roll(p, s)] for s in range(S)], np.arange(S)[:, None], 0.5)
    following = 2 * (td_learning(mdp, steps=2, eta=1, trials=trials).V - np.arange(S))
    drawn = (following - np.arange(S)) % S
    mean = p @ np.arange(S)
    assert_mean(drawn.ravel(), mean)
    assert_mean(drawn.ravel() ** 2, p @ np.arange(S) ** 2)
    assert_mean(((drawn[:, :-1] - mean) * (drawn[:, 1:] - mean)).ravel(), 0)


def test_long_trials_are_the_same_one_by_one_and_side_by_side():
    mdp = MDP(np.full((20, 1, 20), 0.05), np.eye(20, 1), 0.9)
    alone, together = (td_learning(mdp, steps=200_000, trials=trials).V[:3] for trials in (3, 16))
    np.testing.assert_array_equal(alone, together)


def test_the_generator_is_xoshiro256_plus_plus():
    """The first words of Blackman and Vigna's generator from the state (1, 2, 3, 4)."""
    words = [41943041, 58720359, 3588806011781223, 3591011842654386, 9228616714210784205, 9973669472204895162]
    state = np.array([1, 2, 3, 4], np.uint64)
    assert [uniform(state) for _ in words] == [(word >> 11) / 2**53 for word in words]


def test_variance_reduction_uses_its_stated_samples():
    """With D = 5, M = 6 and δ = 0.1: K = ⌈100·log 24,000⌉ and N_m = ⌈100·4ᵐ·log 2,400⌉."""
    found = variance_reduced_q_learning(FOUR.mdp(), epochs=6, c1=0.1)
    assert found.samples[[0, -1]].tolist() == [1009 + 3114, 4_255_698]


def test_without_noise_each_epoch_restarts_q_learning():
    K = math.ceil(0.01 * 4**3 * math.log(8 * 3 * 2 * 4 / 0.1))
    found = variance_reduced_q_learning(ONE_STATE, epochs=3, c1=0.01)
    np.testing.assert_allclose(4 - found.history[0, :, 0, 1], 4 / (1 + K / 4) ** np.arange(1, 4))


@pytest.mark.parametrize(
    ("N", "p"),
    [(6, 0.4), (40, 0.2), (40, 0.7), (60, 0.1), (60, 0.2), (60, 0.7), (10**4, 0.3), (10**12, 1e-10)],
)
def test_counts_are_binomial(N, p):
    mdp = MDP([[[p, 1 - p]]] * 2, [[0], [0]], 0)
    counts = sample_counts(mdp, samples=N, trials=200_000)[..., 0].ravel()
    edges = np.unique(stats.binom.ppf(np.linspace(0.001, 0.99, 40), N, p))
    edges = edges[edges < N]
    law = np.diff([0, *stats.binom.cdf(edges, N, p), 1])
    assert stats.chisquare(np.bincount(edges.searchsorted(counts)), len(counts) * law).pvalue > 1e-9


def test_counts_are_binomial_at_the_least_mean_that_is_drawn_by_rejection():
    """The envelope fits worst at a mean of 10, and it takes millions of draws to see one that is off."""
    mdp = MDP([[[0.1, 0.9]]] * 2, [[0], [0]], 0)
    counts = sample_counts(mdp, samples=100, trials=1_000_000)[..., 0].ravel()
    law = np.diff([0, *stats.binom.cdf(range(24), 100, 0.1), 1])
    assert stats.chisquare(np.bincount(np.minimum(counts, 24)), len(counts) * law).pvalue > 1e-9


def test_the_empirical_kernel_is_the_frequencies():
    P = empirical_mdp(MDP(np.full((2, 1, 2), 0.5), [[0], [1]], 0.5), [[[1, 3]], [[2, 0]]]).P
    assert P.tolist() == [[[0.25, 0.75]], [[1, 0]]]


def test_the_plug_in_estimate_has_its_exact_error():
    V = model_based(FOUR.mdp(), samples=100, trials=50_000).V
    assert_mean((V[:, 1] - 7.5) ** 2, FOUR.plug_in_mse(100))


def test_the_perturbation_adds_half_of_xi_h_on_average():
    rise = model_based(ONE_STATE, samples=1, trials=5000, xi=0.5).V[:, 0] - 4
    assert stats.kstest(rise / (0.5 * 4), "uniform").pvalue > 1e-9


def test_the_perturbation_is_independent_of_the_samples():
    mdp = MDP([[[0.2, 0.8]]] * 2, [[0], [0]], 0.5)
    noise = model_based(mdp, samples=1, trials=5000, xi=1).r[:, 0, 0]
    stayed = sample_counts(mdp, samples=1, trials=5000)[:, 0, 0, 0]
    assert_mean((noise - 0.5) * (stayed - 0.2), 0)
