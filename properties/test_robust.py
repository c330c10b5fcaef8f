"""Robust MDPs: the catalogue's claims, and textbook cases with known answers."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import theorycheck as tc
from theorycheck.algorithms.robust import robust_bellman, robust_model_based, robust_solve, worst_case
from theorycheck.claims import catalogue
from theorycheck.instances import RobustPair

pytestmark = pytest.mark.theory
claims = catalogue("robust.*", "errata.e2-*", without=["robust.*-lower"])


def least(p, V, sigma, divergence):
    """The worst case by the three roads: one row's value, its distribution, and a backup."""
    found, S = worst_case(p, V, sigma, divergence), len(p)
    mdp = tc.MDP(np.tile(p, (S, 1, 1)), np.ones((S, 1)), 0.5)
    return found.value, found.q @ V, 2 * (robust_bellman(mdp, np.c_[V], sigma, divergence)[-1, 0] - 1)


@pytest.mark.parametrize(("divergence", "value"), [("tv", 4 / 3), ("chi2", 2), ("kl", 2)])
def test_only_total_variation_moves_mass_off_the_support(divergence, value):
    apart = tc.MDP([[[1, 0]], [[0, 1]]], [[1], [0]], 0.5)
    assert_allclose(robust_solve(apart, 0.5, divergence).V, [value, 0])


def test_total_variation_moves_mass_from_the_best_states_to_the_worst():
    assert_allclose(worst_case([0.2, 0, 0.3, 0.5], [9, 1, 5, 3], 0.3).q, [0, 0.3, 0.2, 0.5])


@pytest.mark.parametrize("copies", [1, 11])
@pytest.mark.parametrize(("p", "q"), [(0.5, 0.3), (0.9, 0.05), (0.999, 0.5), (0.02, 0.001), (0.5, 0.499)])
def test_a_coin_is_biased_to_the_edge_of_each_ball(p, q, copies):
    kl = q * math.log(q / p) + (1 - q) * math.log((1 - q) / (1 - p))
    law, V = np.tile([p, 1 - p], copies) / copies, np.tile([5.0, 2.0], copies)
    for divergence, sigma in {"tv": p - q, "chi2": (p - q) ** 2 / (p * (1 - p)), "kl": kl}.items():
        assert_allclose(least(law, V, sigma, divergence), 2 + 3 * q, rtol=1e-12)


def test_a_wide_chi_square_ball_empties_the_best_state():
    # q = (¾, ¼, 0) is p·(η − V)₊ at η = 3/2, and lies at χ² = 7/8.
    assert_allclose(least(np.full(3, 1 / 3), np.array([0.0, 1.0, 4.0]), 7 / 8, "chi2"), 1 / 4, rtol=1e-12)


@pytest.mark.parametrize(("divergence", "V"), [("tv", [2.432432, 5.135135]), ("chi2", [4.065031, 10])])
def test_the_hard_pair_has_its_closed_form_and_is_learnt(divergence, V):
    sigma = 0.2 if divergence == "tv" else 0.01
    mdp = RobustPair(0.9, 0.1, sigma, divergence).mdp(1)
    assert_allclose(robust_solve(mdp, sigma, divergence).V, V, atol=1e-6)
    assert_allclose(robust_model_based(mdp, sigma, divergence, samples=10**12).V[0], V, atol=1e-3)


def test_each_trial_solves_the_dual_equation_of_its_own_samples():
    rng, draws = np.random.default_rng(0), {"samples": 30, "trials": 40}
    mdp = tc.MDP(rng.dirichlet(np.full(6, 0.3), (6, 2)), rng.random((6, 2)), 0.95)
    found = robust_model_based(mdp, 0.2, **draws)
    for counts, V, Q in zip(tc.sample_counts(mdp, **draws), found.V, found.Q, strict=True):
        dual = counts / 30 @ np.minimum.outer(V, V) - 0.2 * (V - V.min())
        assert_allclose(Q, mdp.r + 0.95 * dual.max(axis=-1), rtol=1e-12)
        assert_allclose(V, Q.max(axis=1), rtol=1e-12)


def test_the_printed_number_of_backups_also_fails_at_constants_of_100():
    [printed] = catalogue("errata.e2-*")
    assert printed(gamma=1 - 1e-6, bonus=1 / 20000, C=100).lhs == pytest.approx(49, abs=1e-3)
