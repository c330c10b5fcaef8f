"""Datasets, concentrability and VI-LCB against direct transcriptions, closed forms and enumeration."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from theorycheck import exact
from theorycheck.algorithms.offline import (
    BRANCHES,
    all_policy_concentrability,
    concentrability,
    empirical_kernel,
    lcb_penalty,
    offline_dataset,
    pessimistic_bellman,
    pessimistic_fixed_point,
    vi_lcb,
)
from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP


def problem(seed, S=5, A=3, gamma=0.8):
    """A model, and a dataset whose pairs have from none to ten million samples."""
    rng = np.random.default_rng(seed)
    r = rng.random((S, 1)).round() * 0.7 + 0.3 * rng.random((S, A))
    mdp = MDP(rng.dirichlet(np.full(S, 0.3), (S, A)), r, gamma)
    return mdp, rng.multinomial(rng.choice([0, 50, 10**5, 10**7, 10**7], (S, A)), mdp.P)


def transcribed(counts, r, gamma, V, delta=0.1, c_b=144):
    """(48) and (49), one pair at a time: the backup, the penalty and the name of its term."""
    Q, b, term = np.zeros(r.shape), np.zeros(r.shape), np.zeros(r.shape, object)
    N, h = counts.sum(), 1 / (1 - gamma)
    for pair in np.ndindex(r.shape):
        n = counts[pair].sum()
        p = counts[pair] / n if n else np.full(len(V), 1 / len(V))
        k = c_b * math.log(N * h / delta) / n if n else math.inf
        spread = math.sqrt(k * (p @ (V - p @ V) ** 2)) if n else 0
        size, term[pair] = min(max((spread, "variance"), (2 * k * h, "range")), (h, "cap"))
        b[pair] = size + 5 / N
        Q[pair] = max(r[pair] + gamma * p @ V - b[pair], 0)
    return Q, b, term


def test_one_backup_is_the_printed_formula_on_every_branch():
    seen = set()
    for seed in range(10):
        mdp, counts = problem(seed)
        Q = np.random.default_rng(seed).uniform(-5, 10, mdp.r.shape)
        TQ, b, term = transcribed(counts, mdp.r, mdp.gamma, Q.max(axis=1))
        backup = pessimistic_bellman(counts, mdp.r, mdp.gamma, Q)
        np.testing.assert_allclose(backup.Q, TQ, atol=1e-13)
        np.testing.assert_allclose(lcb_penalty(counts, Q.max(axis=1), mdp.gamma), b, atol=1e-13)
        assert (np.array(BRANCHES)[backup.branch] == term).all()
        seen |= set(term.flat)
    assert seen == set(BRANCHES)


@pytest.mark.parametrize("gamma", [0.0, 0.05, 0.5, 0.9])
@pytest.mark.parametrize("seed", range(4))
def test_vi_lcb_iterates_the_printed_formula(seed, gamma):
    mdp, counts = problem(seed, gamma=gamma)
    history = [np.zeros(mdp.r.shape)]
    for _ in range(25):
        history.append(transcribed(counts, mdp.r, gamma, history[-1].max(axis=1), 0.05, 20)[0])
    options = {"delta": 0.05, "c_b": 20}
    kept = vi_lcb(counts, mdp.r, gamma, iterations=25, iterates=True, **options)
    assert history[-1].max() > 0.1
    np.testing.assert_allclose(kept.iterates, history, atol=1e-12)
    for steps in (1, 2, 7, 25):
        pruned = vi_lcb(counts, mdp.r, gamma, iterations=steps, **options)
        np.testing.assert_allclose(pruned.Q, history[steps], atol=1e-12)
    Q = pessimistic_fixed_point(counts, mdp.r, gamma, **options).Q
    np.testing.assert_allclose(transcribed(counts, mdp.r, gamma, Q.max(axis=1), 0.05, 20)[0], Q, atol=1e-13)


def test_an_action_that_trails_for_long_wakes_in_time():
    """Waiting pays ½ for ever; a walk of 12 unpaid steps leads to 1 for ever."""
    P, r = np.zeros((13, 2, 13)), np.zeros((13, 2))
    P[range(13), 0, range(13)] = P[range(13), 1, np.minimum(np.arange(1, 14), 12)] = 1
    r[:, 0], r[12] = 0.5, 1
    kept = vi_lcb(P * 1e10, r, 0.97, iterations=60, iterates=True)
    assert kept.iterates[10, 0].argmax() == 0
    assert kept.policy[0] == 1
    for steps in range(1, 61):
        np.testing.assert_allclose(vi_lcb(P * 1e10, r, 0.97, iterations=steps).Q, kept.iterates[steps])


def test_the_default_number_of_iterations_is_that_of_theorem_5_4():
    assert vi_lcb([[[1000]]], [[1]], 0.9).iterations == math.ceil(10 * math.log(10_000))


def test_the_fixed_point_of_one_state_at_a_long_horizon():
    N, h = 10**15, 10**4
    b = 2 * 144 * math.log(N * h / 0.1) / N * h + 5 / N
    assert pessimistic_fixed_point([[[N]]], [[1]], 0.9999).V[0] == pytest.approx((1 - b) * h, rel=1e-11)


def test_a_replay_encloses_the_rational_fixed_point():
    """With k = 1/100 the first iterate, 55181/56320, lies above the fixed point 1151975/1195776."""
    counts, r = np.array([[[46_080, 184_320]], [[0, 0]]]), np.array([[1.0], [0.0]])

    def errors(counts, r, gamma):
        delta = 230_400 / (1 - gamma) / math.exp(16)
        first = vi_lcb(counts, r, gamma, delta=delta, iterations=1).Q[0, 0]
        limit = pessimistic_fixed_point(counts, r, gamma, delta=delta).Q[0, 0]
        return first - Fraction(55_181, 56_320), limit - Fraction(1_151_975, 1_195_776)

    for error in exact.exactly(errors)(counts, r, 0.01):
        assert error.value.contains(0)
        assert abs(error) < 1e-15


def test_a_stack_of_datasets_gives_each_its_own_answer():
    mdp, _ = problem(0)
    stack = (
        offline_dataset(mdp, np.full((5, 3), 1 / 15), 10**7, trials=4) * np.arange(1, 5)[:, None, None, None]
    )
    together = vi_lcb(stack, mdp.r, mdp.gamma, iterations=30, iterates=True)
    for trial, counts in enumerate(stack):
        alone = vi_lcb(counts, mdp.r, mdp.gamma, iterations=30)
        np.testing.assert_allclose(together.iterates[trial, -1], alone.Q, atol=1e-13)
        np.testing.assert_allclose(vi_lcb(stack, mdp.r, mdp.gamma, iterations=30).Q[trial], alone.Q)
        np.testing.assert_array_equal(
            lcb_penalty(stack, alone.V, 0.8)[trial], lcb_penalty(counts, alone.V, 0.8)
        )


def test_datasets_follow_the_joint_law():
    mdp, _ = problem(1, S=3, A=2)
    behaviour = np.array([[0.5, 0.1], [0.15, 0.25], [0, 0]])
    stack, joint = offline_dataset(mdp, behaviour, 1000, trials=4000, seed=3), behaviour[..., None] * mdp.P
    assert (stack.sum(axis=(1, 2, 3)) == 1000).all()
    assert (np.abs(stack.mean(axis=0) / 1000 - joint) <= 6 * np.sqrt(joint / 4e6)).all()
    assert stack[:, 0, 0].sum(axis=1).var() == pytest.approx(250, rel=0.15)
    np.testing.assert_array_equal(offline_dataset(mdp, behaviour, 1000, seed=3), stack[0])
    assert not offline_dataset(mdp, behaviour, 10**18)[2].any()


def test_a_law_that_exceeds_one_by_rounding():
    assert offline_dataset(MDP([[[1]]], [[0]], 0.5), [[1 + 2**-52]], 7).tolist() == [[[7]]]


def test_the_empirical_kernel_is_uniform_on_holes():
    assert empirical_kernel([[[1, 3]], [[0, 0]]]).tolist() == [[[0.25, 0.75]], [[0.5, 0.5]]]


def test_concentrability_against_enumeration():
    mdp, _ = problem(2, S=3, A=2)
    behaviour, rho = np.arange(1, 7).reshape(3, 2) / 21, np.array([0.7, 0.3, 0])
    laws = []
    for policy in itertools.product(range(2), repeat=3):
        states = sum(
            0.2 * 0.8**t * rho @ np.linalg.matrix_power(mdp.P[range(3), policy], t) for t in range(200)
        )
        laws.append(states[:, None] * np.eye(2)[list(policy)])
    best = max(laws, key=lambda d: (d * mdp.r).sum())
    assert concentrability(mdp, behaviour, rho) == pytest.approx((best / behaviour).max())
    clipped = (np.minimum(best, 1 / 3) / behaviour).max()
    assert concentrability(mdp, behaviour, rho, clipped=True) == pytest.approx(clipped)
    assert concentrability(mdp, behaviour, rho, policy=[1, 1, 1]) == pytest.approx(
        (laws[-1] / behaviour).max()
    )
    assert all_policy_concentrability(mdp, behaviour, rho) == pytest.approx((laws / behaviour).max())
    assert concentrability(mdp, best, rho) == pytest.approx(1)
    assert concentrability(mdp, (best == 0) / (best == 0).sum(), rho) == math.inf


def test_actions_that_are_not_offered():
    allowed = np.array([[False, True], [True, True]])
    mdp = MDP(np.full((2, 2, 2), 0.5), [[np.nan, 0.0], [1, 0.5]], 0.5, allowed)
    for samples in (5, 10**8):
        counts = offline_dataset(mdp, allowed / 3, samples)
        result = vi_lcb(counts, [[np.nan, 0.0], [1, 0.5]], 0.5, allowed=allowed)
        assert result.Q[0, 0] == -np.inf
        assert result.policy.tolist() == [1, 0]
    np.testing.assert_allclose(result.V, [0.5, 1.5], atol=0.02)
    again = pessimistic_bellman(counts, mdp.r, 0.5, result.Q, allowed=allowed)
    np.testing.assert_allclose(again.Q, result.Q, atol=1e-8)
    assert all_policy_concentrability(mdp, allowed / 3, [0.5, 0.5]) == pytest.approx(1.5)
    with pytest.raises(InputError, match="does not offer"):
        offline_dataset(mdp, np.full((2, 2), 0.25), 10)
    with pytest.raises(InputError, match="does not offer"):
        vi_lcb(np.ones((2, 2, 2)), mdp.r, 0.5, allowed=allowed)


def test_awkward_arrays_are_read_and_left_alone():
    mdp, counts = problem(3)
    awkward = np.asfortranarray(counts.astype(np.float32))
    plain = counts.astype(float)
    np.testing.assert_array_equal(vi_lcb(awkward, mdp.r, 0.8).Q, vi_lcb(plain, mdp.r, 0.8).Q)
    np.testing.assert_array_equal(plain, counts)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"counts": np.ones((2, 1, 3))}, "counts must have shape"),
        ({"counts": [[[1, -1]], [[1, 1]]]}, r"counts\[0, 0, 1\] is -1"),
        ({"counts": [[[1, 1]], [[0.5, 1]]]}, r"counts\[1, 0, 0\] is 0.5"),
        ({"counts": np.full((2, 1, 2), np.nan)}, "is nan"),
        ({"counts": np.zeros((2, 1, 2))}, "no transition"),
        ({"r": [[0], [2]]}, r"r\[1, 0\] is 2"),
        ({"r": [[0], [np.nan]]}, r"r\[1, 0\] is nan"),
        ({"r": [0, 1]}, "r must have shape"),
        ({"gamma": 1}, "gamma"),
        ({"delta": 0}, "delta"),
        ({"c_b": -1}, "c_b"),
        ({"iterations": 0}, "iterations"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        vi_lcb(**{"counts": np.ones((2, 1, 2)), "r": [[0], [1]], "gamma": 0.5, **change})
