"""Dynamic programming: the catalogue's claims, and textbook cases with known answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import theorycheck as tc
from theorycheck.algorithms.batch import solve_batch
from theorycheck.algorithms.iteration import policy_iteration, value_iteration
from theorycheck.algorithms.sparse.sweeps import Sweeps
from theorycheck.claims import catalogue
from theorycheck.errors import InputError
from theorycheck.oracles import planning as oracle

pytestmark = pytest.mark.theory
claims = catalogue("dp.*", "errata.t1-*")

# State 0 moves on for 8 or stays for 7. State 1 moves back, for 0 or for 4.
TEMPTATION = tc.MDP([[[0, 1], [1, 0]], [[1, 0], [1, 0]]], [[8, 7], [0, 4]], 0.5)


def corridor(S, gamma):
    """Step left or right; only stepping right in the last state pays."""
    states = np.arange(S)
    P = np.eye(S)[np.stack([np.maximum(states - 1, 0), np.minimum(states + 1, S - 1)], axis=1)]
    return tc.MDP(P, np.outer(states == S - 1, [0, 1]), gamma)


def test_a_sticky_pair_of_states_has_its_closed_form():
    mdp = tc.MDP([[[0.75, 0.25]], [[0.25, 0.75]]], [[1], [0]], 0.99)
    assert_allclose(tc.solve(mdp).V, [5150 / 101, 4950 / 101], rtol=1e-14)
    assert_allclose(tc.occupancy(mdp, [0, 0], [1, 0]), [[103 / 202], [99 / 202]], rtol=1e-14)


def test_the_larger_reward_now_is_the_wrong_choice():
    best = tc.solve(TEMPTATION)
    assert_allclose(best.Q, [[13.5, 14], [7, 11]])
    assert_array_equal(best.policy, [1, 1])


@pytest.mark.parametrize("S", [3, 50])
def test_ties_go_to_the_lowest_numbered_action(S):
    best = tc.solve(tc.MDP(np.random.default_rng(0).dirichlet(np.ones(S), (S, 3)), -np.ones((S, 3)), 0.9))
    assert_allclose(best.V, -10)
    assert not best.policy.any()


def test_a_tie_between_now_and_later_goes_to_the_lowest_numbered_action():
    mdp = tc.MDP(np.eye(3)[[[1, 2], [1, 1], [2, 2]]], [[0, 0.3], [0.3, 0.3], [0, 0]], 0.5)
    assert not tc.solve(mdp).policy.any()
    assert not tc.solve(mdp.replace(P=mdp.P[:, ::-1], r=mdp.r[:, ::-1])).policy.any()


def test_a_gap_below_the_last_digit_of_the_values_is_seen():
    assert tc.solve(tc.MDP([[[1], [1]]], [[1, 1 + 1e-13]], 0.999999)).policy[0] == 1


@pytest.mark.parametrize("S", [5, 40, 300])
def test_a_far_reward_is_discounted_by_its_distance(S):
    assert_allclose(tc.solve(corridor(S, 0.9)).V, 10 * 0.9 ** np.arange(S)[::-1], rtol=1e-12)


def test_policy_iteration_learns_one_state_of_a_corridor_a_step():
    assert_array_equal(policy_iteration(corridor(4, 0.9)).policies, np.tri(5, 4, -1)[:, ::-1])


def test_value_iteration_by_hand():
    run = value_iteration(TEMPTATION, steps=2, history=True)
    assert_allclose(run.history, [[[0, 0], [0, 0]], [[8, 7], [0, 4]], [[10, 11], [4, 8]]])
    assert 0 < 14 - value_iteration(TEMPTATION, epsilon=1e-3).V[0] <= 1e-3


@pytest.mark.parametrize(("S", "reach"), [(60, 60), (60, 3), (300, 300), (300, 3)])
def test_large_models_match_general_linear_algebra(S, reach):
    rng, states = np.random.default_rng(0), np.arange(S)
    weights = rng.random((S, 3, S)) * ((states - states[:, None] + 1) % S < reach)[:, None]
    mdp = tc.MDP(
        weights / weights.sum(axis=2, keepdims=True), rng.random((S, 1)) + rng.random((S, 3)) / 9, 0.95
    )
    best, pi, rho = tc.solve(mdp), rng.dirichlet(np.ones(3), S), rng.dirichlet(np.ones(S))
    V = oracle.solved_values(mdp.P[states, best.policy], mdp.r[states, best.policy], 0.95)
    assert_allclose([best.V, best.Q.max(axis=1), (mdp.r + 0.95 * mdp.P @ V).max(axis=1)], [V] * 3, rtol=1e-12)
    assert_allclose(tc.evaluate(mdp, pi).V, oracle.series_values(mdp, pi), rtol=1e-12)
    assert_allclose(tc.occupancy(mdp, pi, rho), oracle.series_occupancy(mdp, pi, rho), rtol=1e-12)


def test_a_large_model_whose_states_differ_in_their_best_action_has_its_closed_form():
    """Odd states pay 1. The best action leads to them, and the other pays 0.1 more and leads to the rest."""
    odd = np.arange(200) % 2
    best = np.arange(2) == odd[:, None]
    found = tc.solve(tc.MDP((best[..., None] == odd) / 100, odd[:, None] + np.where(best, 0, 0.1), 0.5))
    assert_array_equal(found.policy, odd)
    assert_allclose(found.V, odd + 1, rtol=1e-12)


@pytest.mark.parametrize("reach", [3, 30, 520])
def test_sparse_models_match_general_linear_algebra(reach):
    """Each pair has two successors among the next ``reach`` states, its own included."""
    S, rng = 520, np.random.default_rng(0)
    pairs = np.arange(3 * S).repeat(2)
    successors = (pairs // 3 + rng.integers(reach, size=len(pairs))) % S
    P = csr_array((np.tile([0.3, 0.7], 3 * S), (pairs, successors)), (3 * S, S))
    mdp = tc.from_arrays(P, rng.random((S, 3)), 0.95)
    best, states = tc.solve(mdp), np.arange(S)
    V = oracle.solved_values(mdp.P[states, best.policy], mdp.r[states, best.policy], 0.95)
    assert_allclose([best.V, (mdp.r + 0.95 * mdp.P @ V).max(axis=1)], [V, V], rtol=1e-10)
    assert_allclose(tc.evaluate(mdp, best.policy).V, V, rtol=1e-10)
    swept = Sweeps(mdp).by_falling_value()  # `solve` turns to policy iteration if sweeps never settle
    assert swept is not None
    assert_allclose(swept, V, rtol=1e-10)


def test_a_batch_matches_enumeration():
    rng = np.random.default_rng(0)
    P, r, gamma = rng.dirichlet(np.full(4, 0.3), (43, 4, 3)), rng.normal(size=(43, 4, 3)), rng.random(43)
    P[::5, :, 2], r[::5, :, 2] = P[::5, :, 1], r[::5, :, 1]
    Q, batch = (
        np.array([oracle.enumerated_q(tc.MDP(*model)) for model in zip(P, r, gamma, strict=True)]),
        solve_batch(P, r, gamma),
    )
    assert_allclose(batch.Q, Q, atol=1e-11)
    assert_allclose(batch.V, Q.max(axis=2), atol=1e-11)
    assert_array_equal(batch.policy, Q.round(9).argmax(axis=2))


def test_in_a_batch_too_ties_go_to_the_lowest_numbered_action():
    """With equal rewards every policy is optimal, and only rounding tells the actions apart."""
    P = np.random.default_rng(0).dirichlet(np.ones(4), (40, 4, 3))
    batch = solve_batch(P, np.ones((40, 4, 3)), 0.9)
    assert_allclose(batch.V, 10)
    assert not batch.policy.any()


def test_a_policy_is_one_action_or_one_distribution_in_each_state():
    assert_allclose(tc.evaluate(TEMPTATION, np.array([0, 1])).V, [40 / 3, 32 / 3])
    with pytest.raises(InputError, match="negative"):
        tc.evaluate(TEMPTATION, np.array([[1.5, -0.5], [0, 1]]))


def test_an_action_that_is_not_offered_is_never_taken():
    best = tc.solve(TEMPTATION.replace(allowed=[[True, False], [False, True]]))
    assert_allclose(best.Q, [[40 / 3, -np.inf], [-np.inf, 32 / 3]])
    assert_array_equal(best.policy, [0, 1])


def test_a_deadline_changes_the_best_action():
    # Stay for 0.1, or take 0.3 and stop: stay until the last step.
    best = tc.solve(tc.FiniteHorizonMDP(np.eye(2)[[[0, 1], [1, 1]]], [[0.1, 0.3], [0, 0]], 5))
    assert_allclose(best.V[:, 0], [0.7, 0.6, 0.5, 0.4, 0.3, 0])
    assert_array_equal(best.policy[:, 0], [0, 0, 0, 0, 1])
