"""Q-learning, TD and variance reduction, against plain NumPy on the same samples and exact moments."""

import math
from fractions import Fraction

import numpy as np
import pytest

from theorycheck.algorithms import trials as runner
from theorycheck.algorithms.planning import evaluate, solve
from theorycheck.algorithms.q_learning import (
    empirical_bellman,
    q_learning,
    q_learning_path,
    td_learning,
    variance_reduced_q_learning,
)
from theorycheck.errors import InputError, NotExact
from theorycheck.exact.markers import exactly
from theorycheck.kernels.q_learning import tabulate
from theorycheck.kernels.random import streams, uniform
from theorycheck.kernels.sampling import alias_tables, draw
from theorycheck.mdp.model import MDP, FiniteHorizonMDP


def model(S, A, gamma=0.8):
    """Dense, with rewards of both signs, and with some actions withheld."""
    rng = np.random.default_rng(S * A)
    allowed = rng.random((S, A)) < 0.6
    allowed[np.arange(S), rng.integers(A, size=S)] = True
    return MDP(rng.dirichlet(np.ones(S), (S, A)), rng.normal(size=(S, A)), gamma, allowed)


def loop(p, gamma, S):
    """State 0 pays 1 and stays with probability p. The other states pay nothing and never return."""
    P = np.full((S, 1, S), 1 / (S - 1))
    P[:, 0, 0] = 0
    P[0, 0] *= 1 - p
    P[0, 0, 0] = p
    return MDP(P, np.eye(S, 1), gamma)


def loop_moments(p, gamma, etas):
    """E V and E V² at state 0 of `loop`, where V ← (1 − η + ηγ·Bernoulli(p))·V + η."""
    mean = square = 0.0
    for eta in etas:
        first, second = 1 - eta + eta * gamma * p, p * (1 - eta + eta * gamma) ** 2 + (1 - p) * (1 - eta) ** 2
        mean, square = first * mean + eta, second * square + 2 * eta * first * mean + eta**2
    return mean, square


def assert_moments(x, mean, square):
    for values, wanted in [(x, mean), ((x - mean) ** 2, square - mean**2)]:
        assert abs(values.mean() - wanted) <= 5.5 * values.std() / math.sqrt(len(values))


def by_hand(mdp, path, etas, Q):
    Q = np.where(mdp.offered, Q, -np.inf)
    for sample, eta in zip(path, etas, strict=True):
        Q = (1 - eta) * Q + eta * (mdp.r + mdp.gamma * Q.max(axis=1)[sample])
    return Q


@pytest.mark.parametrize(("S", "A"), [(2, 1), (3, 3), (7, 4)])
def test_each_trial_is_the_update_on_its_own_stream(S, A):
    mdp, Q0, etas = model(S, A), np.arange(S * A).reshape(S, A), 1 / (1 + 0.5 * 0.2 * np.arange(1, 31))
    run = q_learning(mdp, steps=30, trials=19, seed=5, c=0.5, Q0=Q0)
    for trial, state in enumerate(streams(5, 19)):
        path = np.zeros((30, S, A), int)
        for t, s, a in np.argwhere(np.broadcast_to(mdp.offered, path.shape)):
            path[t, s, a] = mdp.P[s, a].cumsum().searchsorted(uniform(state))
        wanted = by_hand(mdp, path, etas, Q0)
        np.testing.assert_allclose(run.Q[trial], wanted, atol=1e-12)
        np.testing.assert_allclose(run.V[trial], wanted.max(axis=1), atol=1e-12)
        np.testing.assert_allclose(q_learning_path(mdp, path, eta=etas, Q0=Q0).Q[-1], wanted, atol=1e-12)


@pytest.mark.parametrize("S", [2, 20])
@pytest.mark.parametrize(
    ("options", "etas"),
    [
        ({}, 1 / (1 + 0.1 * np.arange(1, 101))),
        ({"c": 3}, 1 / (1 + 0.3 * np.arange(1, 101))),
        ({"eta": 0.2}, [0.2] * 100),
        ({"eta": np.arange(1, 101) ** -0.6}, np.arange(1, 101) ** -0.6),
    ],
)
def test_td_has_the_exact_moments(S, options, etas):
    V = td_learning(loop(0.9, 0.9, S), steps=100, trials=10_000, **options).V
    assert_moments(V[:, 0], *loop_moments(0.9, 0.9, etas))


@pytest.mark.parametrize("S", [2, 20])
def test_an_epoch_of_variance_reduction_has_the_exact_moments(S):
    """On `loop`, the epoch moves Q̄ by (T̃ − Q̄) times an independent run of TD."""
    p, gamma, start = 0.8, 0.75, 2.0
    run = variance_reduced_q_learning(
        loop(p, gamma, S), epochs=1, trials=10_000, c1=0.05, c2=0.1, Q0=start * np.eye(S, 1)
    )
    K, N = math.ceil(0.05 * 64 * math.log(320 * S)), math.ceil(0.1 * 4 * 16 * math.log(80 * S))
    mean, square = loop_moments(p, gamma, 1 / (1 + np.arange(1, K + 1) / 4))
    drift, noise = 1 + gamma * p * start - start, (gamma * start) ** 2 * p * (1 - p) / N
    assert run.samples.tolist() == [K + N]
    assert_moments(run.V[:, 0] - start, drift * mean, (drift**2 + noise) * square)


@pytest.mark.parametrize("S", [4, 20])
def test_the_learners_approach_the_true_values(S):
    mdp = model(S, 3)
    best, pi = solve(mdp), mdp.offered / mdp.offered.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(q_learning(mdp, steps=200_000).Q[0], best.Q, atol=0.05)
    np.testing.assert_allclose(td_learning(mdp, pi, steps=200_000).V[0], evaluate(mdp, pi).V, atol=0.05)
    run = variance_reduced_q_learning(mdp, epochs=14)
    np.testing.assert_allclose(run.Q[0], best.Q, atol=2e-4)
    np.testing.assert_array_equal(run.history[:, -1], run.Q)


@pytest.mark.parametrize("S", [4, 20])
@pytest.mark.parametrize(
    "learn",
    [
        lambda mdp, **options: q_learning(mdp, steps=500, **options),
        lambda mdp, **options: variance_reduced_q_learning(mdp, epochs=2, c1=0.1, **options),
    ],
)
def test_a_trial_depends_on_the_seed_and_its_number_alone(monkeypatch, S, learn):
    mdp = model(S, 3)
    Q = learn(mdp, trials=40).Q
    assert len(np.unique(Q.max(axis=2)[:, 0])) == 40
    assert not np.array_equal(learn(mdp, seed=1).Q[0], Q[0])
    monkeypatch.setattr(runner, "_CALL", 2e3)
    monkeypatch.setattr(runner, "_TINY", 1.0)
    monkeypatch.setenv("THEORYCHECK_THREADS", "3")
    np.testing.assert_array_equal(learn(mdp, trials=21).Q, Q[:21])


def test_no_steps_leave_the_start():
    np.testing.assert_array_equal(td_learning(loop(0.5, 0.5, 2), steps=0, V0=[3, 4]).V, [[3, 4]])


def test_a_path_replays_in_rationals():
    mdp = loop(0.5, 0.5, 2)
    Q = exactly(q_learning_path)(mdp, [[[0], [1]], [[0], [1]], [[1], [1]]]).Q
    assert Q[:, 0, 0].tolist() == [0, Fraction(2, 3), 1, 1]
    assert exactly(empirical_bellman)(mdp, np.array([[0.1], [0.3]]), [[1], [0]])[0, 0] == Fraction(23, 20)
    with pytest.raises(NotExact):
        exactly(q_learning)(mdp, steps=1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: q_learning(m, steps=-1), "steps"),
        (lambda m: q_learning(m, steps=1, trials=0), "trials"),
        (lambda m: q_learning(m, steps=1, c=-1), "c must"),
        (lambda m: q_learning(m, steps=1, c=1, eta=0.5), "not both"),
        (lambda m: q_learning(m, steps=1, eta=1.5), "eta must lie"),
        (lambda m: q_learning(m, steps=2, eta=[0.5, 0]), "eta must lie"),
        (lambda m: q_learning(m, steps=3, eta=[0.5, 0.5]), "each of 3 steps"),
        (lambda m: q_learning(m, steps=1, Q0=np.nan), "Q0"),
        (lambda m: q_learning(m, steps=1, Q0=[1, 2]), "Q0"),
        (lambda m: q_learning(FiniteHorizonMDP(m.P, m.r, 2), steps=1), "discounted"),
        (lambda m: td_learning(m, steps=1), "policy is needed"),
        (lambda m: td_learning(m, m.offered.argmax(axis=1), steps=1, V0=[1]), "V0"),
        (lambda m: variance_reduced_q_learning(m, epochs=40), "lower epochs"),
        (lambda m: variance_reduced_q_learning(m, epochs=1, delta=0), "delta"),
        (lambda m: q_learning_path(m, np.zeros((3, 3))), "next_states must have shape"),
        (lambda m: q_learning_path(m, np.full((1, 3, 3), 3)), "numbered 0 to 2"),
        (lambda m: empirical_bellman(m, m.r, np.full((3, 3), -1)), "numbered 0 to 2"),
        (lambda m: empirical_bellman(m, m.r, np.full((3, 3), 0.5)), "numbered 0 to 2"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(model(3, 3))


def test_lanes_and_scalars_give_the_same_bits():
    mdp = model(70, 9)
    np.testing.assert_array_equal(
        q_learning(mdp, steps=20, trials=2).Q, q_learning(mdp, steps=20, trials=17).Q[:2]
    )


def test_a_dense_model_follows_its_alias_draws():
    mdp, etas, state = model(70, 9), [0.5] * 3, streams(0, 1)[0]
    tables, path = alias_tables(mdp.P), np.zeros((3, 70, 9), int)
    for t, s, a in np.argwhere(np.broadcast_to(mdp.offered, path.shape)):
        path[t, s, a] = draw(tables, s * 9 + a, state)
    np.testing.assert_allclose(
        q_learning(mdp, steps=3, eta=0.5).Q[0], by_hand(mdp, path, etas, 0), atol=1e-12
    )


def test_the_comparisons_resolve_tiny_probabilities():
    targets, cutoffs = np.empty(3, np.int64), np.empty(4, np.uint64)
    tabulate(np.array([[1e-15, 0, 1 - 3e-15, 2e-15]]), targets, cutoffs)
    assert targets.tolist() == [0, 2, 3]
    assert int(cutoffs[1]) == pytest.approx(1e-15 * 2**64, abs=2)
    assert 2**64 - int(cutoffs[2]) == pytest.approx(2e-15 * 2**64, abs=2)
