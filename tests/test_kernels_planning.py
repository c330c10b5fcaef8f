"""Planning against closed forms, linear programmes, enumeration, series and exact arithmetic."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from theorycheck import exact
from theorycheck.algorithms.batch import solve_batch
from theorycheck.algorithms.iteration import policy_iteration, value_iteration
from theorycheck.algorithms.planning import bellman, evaluate, occupancy, solve
from theorycheck.algorithms.policy_gradient import npg
from theorycheck.errors import Inaccurate, InputError
from theorycheck.kernels.iterative import _reprice
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.oracles import planning as oracle

GAMMAS = [0.0, 0.1, 0.5, 0.9, 0.99, 0.9999]


def edge_model(rng, largest=4):
    """Small, sparse, full of ties, with rewards of both signs and some actions withheld."""
    S, A = rng.integers(1, largest + 1, 2)
    weights = (rng.random((S, A, S)) < 0.3) + np.eye(S)[rng.integers(0, S, (S, A))]
    allowed = (rng.random((S, A)) < 0.8) | np.eye(A, dtype=bool)[rng.integers(0, A, S)]
    r = rng.integers(-2, 3, (S, A)) * rng.choice([1e-9, 1, 1e9])
    return MDP(weights / weights.sum(axis=2, keepdims=True), r, rng.choice(GAMMAS), allowed)


def large_model(kind, S, gamma, rng, A=3):
    P, states = np.zeros((S, A, S)), np.arange(S)
    r = rng.random((S, A))
    if kind in ("dense", "signed", "by state", "twins", "sink"):
        P = rng.dirichlet(np.ones(S), (S, A))
    for a in range(A):
        if kind == "garnet":
            for _ in range(3):
                P[states, a, rng.integers(0, S, S)] += 1 / 3
        if kind == "ring":
            P[states, a, (states + a - 1) % S] += 0.75
            P[states, a, (states + 1) % S] += 0.25
    if kind == "signed":
        r -= 0.75
    if kind == "by state":
        r[:] = r[:, :1]
    if kind == "twins":
        P[:, 2], r[:, 2] = P[:, 1], r[:, 1]
    if kind == "sink":
        P[0], r[0] = np.eye(S)[0], 0
    return MDP(P, r, gamma)


def some_policy(mdp, rng):
    weights = rng.random((mdp.S, mdp.A)) * mdp.offered
    return weights / weights.sum(axis=1, keepdims=True)


def test_solve_matches_enumeration_and_exact_arithmetic():
    rng = np.random.default_rng(0)
    for _ in range(150):
        mdp = edge_model(rng)
        found, truth = solve(mdp), exact.exactly(oracle.enumerated_q)(mdp)
        best = [
            next(a for a in np.flatnonzero(mdp.offered[s]) if q[a] == q.max()) for s, q in enumerate(truth)
        ]
        size = 1e-12 * mdp.h * abs(mdp.r).max()
        assert_allclose(found.Q, np.where(mdp.offered, truth.floats(), -np.inf), rtol=0, atol=size)
        assert_allclose(found.V, truth.floats().max(axis=1), rtol=0, atol=size)
        assert found.policy.tolist() == best
        replayed = solve(exact.exact_data(mdp))
        assert (truth.max(axis=1) == replayed.V).all()
        assert replayed.policy.tolist() == best


def test_solve_matches_both_linear_programmes():
    rng = np.random.default_rng(1)
    for kind in ["dense", "garnet", "ring"]:
        mdp, rho = large_model(kind, 40, 0.95, rng), rng.dirichlet(np.ones(40))
        best = solve(mdp)
        assert_allclose(best.V, oracle.lp_values(mdp), rtol=1e-9)
        assert_allclose(occupancy(mdp, best.policy, rho), oracle.lp_occupancy(mdp, rho), atol=1e-10)


@pytest.mark.parametrize("kind", ["dense", "signed", "by state", "twins", "sink", "garnet", "ring"])
@pytest.mark.parametrize("S", [20, 70, 270])
def test_every_road_reaches_the_fixed_point(kind, S):
    rng = np.random.default_rng(S)
    for gamma in GAMMAS:
        mdp, states = large_model(kind, S, gamma, rng), np.arange(S)
        best, pi, rho = solve(mdp), some_policy(mdp, rng), rng.dirichlet(np.ones(S))
        V = oracle.solved_values(mdp.P[states, best.policy], mdp.r[states, best.policy], gamma)
        Q, close = mdp.r + gamma * mdp.P @ V, {"rtol": 0, "atol": 1e-14 * mdp.h**2}
        assert_allclose(Q.max(axis=1), V, rtol=0, atol=1e-13 * mdp.h)
        assert_allclose(best.V, V, **close)
        assert_allclose(best.Q, Q, **close)
        assert_allclose(evaluate(mdp, pi).V, oracle.series_values(mdp, pi), **close)
        assert_allclose(occupancy(mdp, pi, rho), oracle.series_occupancy(mdp, pi, rho), rtol=1e-13 * mdp.h)
        assert kind != "twins" or best.policy.max() == 1
        assert kind != "sink" or best.V[0] == 0


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_the_bound_on_a_skipped_action_holds_and_is_reached(scale):
    """The values move along the row P[0, 0], which is where Cauchy–Schwarz is an equality."""
    mdp = large_model("dense", 37, 0.9, np.random.default_rng(0))
    mdp, start = mdp.replace(r=scale * mdp.r), np.zeros(37)
    bound, skew, w = mdp.r.copy(), np.ones((37, 3)), scale * (37 * mdp.P[0, 0] - 5)
    assert _reprice(mdp.P, mdp.r, 0.9, start, start, start - np.inf, bound, skew)
    assert not _reprice(mdp.P, mdp.r, 0.9, w, start, start + np.inf, bound, skew)
    slack = (bound - (mdp.r + 0.9 * mdp.P @ w)) / scale
    assert 0 <= slack.min() == slack[0, 0] < 1e-8


def test_a_deferred_q_survives_pickling_and_a_changed_v():
    mdp = large_model("dense", 70, 0.9, np.random.default_rng(2))
    best = solve(mdp)
    Q = mdp.r + 0.9 * mdp.P @ best.V
    best.V[:] = 0
    assert_allclose(pickle.loads(pickle.dumps(best)).Q, Q)


@pytest.mark.parametrize("S", [30, 100, 300])
@pytest.mark.parametrize("gamma", [0.2, 0.999])
def test_a_far_reward_keeps_its_digits_along_a_chain(S, gamma):
    states = np.arange(S)
    P = np.eye(S)[np.stack([np.maximum(states - 1, 0), np.minimum(states + 1, S - 1)], axis=1)]
    best = solve(MDP(P, np.outer(states == S - 1, [0, 1]), gamma))
    assert_allclose(best.V, gamma ** states[::-1] / (1 - gamma), rtol=1e-13)
    assert best.policy.all()


@pytest.mark.parametrize("gamma", [0.9999, 1 - 1e-8, 1 - 1e-13])
def test_values_stay_accurate_as_the_discount_nears_one(gamma):
    g = Fraction(gamma)
    V = [float((1 / (1 - g) + sign / (1 - g / 2)) / 2) for sign in (1, -1)]
    assert_allclose(solve(MDP([[[0.75, 0.25]], [[0.25, 0.75]]], [[1], [0]], gamma)).V, V, rtol=1e-15)


@pytest.mark.parametrize("S", [40, 200])
@pytest.mark.parametrize("gamma", [1 - 1e-7, 1 - 1e-9, 1 - 1e-12])
@pytest.mark.parametrize("prize", [0, 1])
def test_a_short_episode_keeps_its_digits_at_a_vast_horizon(S, gamma, prize):
    """State 0 ends it and is worth the prize. Without that state, the equations are well conditioned."""
    rng = np.random.default_rng(S)
    P, r = 0.6 * rng.dirichlet(np.ones(S), (S, 1)) + 0.4 * np.eye(S)[0], rng.random((S, 1))
    P[0], r[0] = np.eye(S)[0], prize * (1 - gamma)
    rest = np.linalg.solve(np.eye(S - 1) - gamma * P[1:, 0, 1:], r[1:, 0] + gamma * P[1:, 0, 0] * prize)
    mdp = MDP(P, r, gamma)
    for V in solve(mdp).V, evaluate(mdp, np.zeros(S, int)).V, npg(mdp, steps=2, eta=1).V[-1]:
        assert_allclose(V, [prize, *rest], rtol=1e-12)


@pytest.mark.parametrize("S", [2, 50, 270])
def test_a_gap_below_the_last_digit_of_q_is_seen(S):
    P, r = np.full((S, 2, S), 1 / S), np.tile([1, 1 + 1e-13], (S, 1))
    assert solve(MDP(P, r, 0.999999)).policy.all()


def test_near_ties_between_different_moves_are_settled_at_a_vast_horizon():
    rng = np.random.default_rng(7)
    P, r, gamma = rng.dirichlet(np.ones(3), (20, 3, 2)), 1 + rng.random((20, 3, 2)) / 1000, 1 - 2.0**-44
    batch = solve_batch(P, r, gamma)
    for i in range(20):
        mdp = MDP(P[i], r[i], gamma)
        V = exact.exactly(oracle.enumerated_values)(mdp).max(axis=0).floats()
        assert_allclose([solve(mdp).V, batch.V[i]], [V, V], rtol=1e-14)


def test_a_batch_mends_rows_that_are_only_rounded():
    P = np.random.default_rng(8).dirichlet(np.ones(5), (11, 5, 2)).astype(np.float32)
    assert_allclose(solve_batch(P, np.ones((11, 5, 2), int), 0.9999).V, 10_000, rtol=1e-12)


def test_evaluation_occupancy_and_backup_match_their_definitions():
    rng = np.random.default_rng(3)
    for _ in range(100):
        mdp = edge_model(rng)
        pi, rho = some_policy(mdp, rng), rng.dirichlet(np.ones(mdp.S))
        V, found = oracle.series_values(mdp, pi), evaluate(mdp, pi)
        close = {"rtol": 0, "atol": 1e-14 * mdp.h**2 * abs(mdp.r).max()}
        assert_allclose(found.V, V, **close)
        assert_allclose(found.Q, np.where(mdp.offered, mdp.r + mdp.gamma * mdp.P @ V, -np.inf), **close)
        assert_allclose(occupancy(mdp, pi, rho), oracle.series_occupancy(mdp, pi, rho), rtol=1e-14 * mdp.h)
        Q = np.where(mdp.offered, rng.normal(size=pi.shape), -np.inf)
        TQ = np.where(mdp.offered, mdp.r + mdp.gamma * mdp.P @ Q.max(axis=1), -np.inf)
        assert_allclose(bellman(mdp, Q), TQ)
        assert_allclose(bellman(mdp, np.where(mdp.offered, Q, 99.0)), TQ)


def test_finite_horizon_matches_enumeration_of_policies_and_paths():
    rng = np.random.default_rng(4)
    for i in range(30):
        base, H = edge_model(rng, largest=3), int(rng.integers(1, 4))
        P = base.P if i % 2 else rng.dirichlet(np.ones(base.S), (H, base.S, base.A))
        r = rng.integers(-2, 3, (H, base.S, base.A) if i % 3 else base.r.shape)
        mdp = FiniteHorizonMDP(P, r, H, rng.dirichlet(np.ones(base.S)), base.allowed)
        V, best = oracle.path_values(mdp), solve(mdp)
        assert_allclose(best.V, np.vstack([V.max(axis=0), np.zeros(mdp.S)]), atol=1e-13)
        assert_allclose(evaluate(mdp, best.policy).Q, best.Q, atol=1e-13)
        k = rng.integers(len(V))
        actions = oracle.deterministic_policies(mdp, H)[k].reshape(H, mdp.S)
        assert_allclose(evaluate(mdp, actions).V[:H], V[k], atol=1e-13)
        assert_allclose((occupancy(mdp, actions) * mdp.r).sum(), mdp.rho @ V[k, 0], atol=1e-13)
        pi = some_policy(mdp, rng)
        assert_array_equal(evaluate(mdp, pi).V, evaluate(mdp, np.stack([pi] * H)).V)
        assert_allclose(exact.exactly(solve)(mdp).V.floats(), best.V, atol=1e-13)


@pytest.mark.parametrize(
    "call", [lambda f, *x: exact.exactly(f)(*x), lambda f, m, *x: f(exact.exact_data(m), *x)]
)
def test_exact_models_give_rationals_lifted_or_not(call):
    mdp, fraction = MDP([[[0.75, 0.25]], [[0.25, 0.75]]], [[1], [0]], 0.99), exact.Exact
    assert list(101 * call(solve, mdp).V) == [5150, 4950]
    assert list(101 * call(evaluate, mdp, [0, 0]).V) == [5150, 4950]
    assert list(101 * call(policy_iteration, mdp).V) == [5150, 4950]
    assert list(202 * call(occupancy, mdp, [0, 0], np.array([1.0, 0.0]))[:, 0]) == [103, 99]
    assert call(bellman, mdp, np.array([[4.0], [0.0]]))[1, 0] == fraction(99) / 100
    episodic = FiniteHorizonMDP(mdp.P, mdp.r, 3)
    assert 8 * call(occupancy, episodic, [0, 0])[2, 0, 0] == 5
    assert 8 * call(evaluate, episodic, [0, 0]).V[0, 0] == 19


def test_value_iteration_follows_its_closed_form_and_has_no_cap():
    mdp = MDP([[[1.0]]], [[1.0]], 0.99)
    run = value_iteration(mdp, steps=250, history=True)
    assert_allclose(run.history[:, 0, 0], (1 - 0.99 ** np.arange(251)) / 0.01)
    assert value_iteration(mdp, steps=0, Q0=[[3]]).V == 3
    assert 0.98e-6 < 100 - value_iteration(mdp, epsilon=1e-6).V[0] <= 1e-6
    assert abs(value_iteration(MDP([[[1]]], [[5e-7]], 0.9999), epsilon=1e-4).V[0] - 1 / 200) <= 1e-4
    assert 100 * exact.exactly(value_iteration)(mdp, steps=2).V[0] == 199
    with pytest.raises(Inaccurate, match="rounding"):
        value_iteration(mdp, epsilon=1e-20)


def test_policy_iteration_is_greedy_at_every_step():
    rng = np.random.default_rng(5)
    for _ in range(50):
        mdp = edge_model(rng)
        run, size = policy_iteration(mdp), 1e-11 * mdp.h * abs(mdp.r).max()
        assert_allclose(run.V, oracle.enumerated_values(mdp).max(axis=0), rtol=0, atol=size)
        for Q, policy in zip(run.history, run.policies[1:], strict=False):
            assert_allclose(Q[np.arange(mdp.S), policy], Q.max(axis=1), rtol=0, atol=size)
        assert_array_equal(policy_iteration(mdp, steps=1).policies, run.policies[:2])


@pytest.mark.parametrize(("n", "S", "A"), [(300, 5, 3), (37, 1, 4), (50, 3, 1), (19, 7, 2), (3, 40, 2)])
def test_a_batch_matches_one_call_each(n, S, A):
    rng = np.random.default_rng(6)
    weights = (rng.random((n, S, A, S)) < 0.3) + np.eye(S)[rng.integers(0, S, (n, S, A))]
    P, r, gamma = (
        weights / weights.sum(axis=3, keepdims=True),
        rng.integers(-1, 3, (n, S, A)),
        rng.choice(GAMMAS, n),
    )
    batch = solve_batch(P, r, gamma)
    for i in range(n):
        best = solve(MDP(P[i], r[i], gamma[i]))
        assert_allclose(batch.Q[i], best.Q, atol=1e-10)
        assert_allclose(batch.V[i], best.V, atol=1e-10)
        assert_array_equal(batch.policy[i], best.policy)


TWO = MDP(np.full((2, 2, 2), 0.5), [[1, 0], [0, 1]], 0.5)
SOME = TWO.replace(allowed=[[True, True], [False, True]])


def test_any_layout_of_an_argument_gives_the_same_answer():
    pi = np.array([[0.25, 0.75], [1.0, 0.0]])
    frozen = pi.copy()
    frozen.flags.writeable = False
    for form in (pi.astype(np.float32), pi.T.copy().T, frozen, pi.tolist()):
        assert_allclose(evaluate(TWO, form).V, [0.375, 0.125])
    for form in (np.array([1, 0], np.uint8), np.array([0, 1])[::-1], [1.0, 0.0], [[0, 1], [1, 0]]):
        assert_array_equal(evaluate(TWO, form).V, [0, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: solve("model"), "mdp must be"),
        (lambda: evaluate(TWO, np.array([0, 2])), r"policy\[1\] is 2"),
        (lambda: evaluate(TWO, np.array([-1, 0])), r"policy\[0\] is -1"),
        (lambda: evaluate(TWO, [0.5, 0]), r"policy\[0\] is 0.5"),
        (lambda: evaluate(TWO, np.array([0, 0, 0])), "shape"),
        (lambda: evaluate(TWO, np.array([[0.5, 0.6], [1, 0]])), "state 0.*sum to 1.1"),
        (lambda: evaluate(TWO, np.array([[1.5, -0.5], [1, 0]])), "negative"),
        (lambda: evaluate(TWO, np.array([[np.nan, 1], [1, 0]])), "finite"),
        (lambda: evaluate(SOME, [0, 0]), "action 0 in state 1"),
        (lambda: bellman(TWO, [[0, -np.inf], [0, 0]]), "finite"),
        (lambda: bellman(SOME, [[0, 0], [0, np.nan]]), r"Q\[1, 1\] is nan"),
        (lambda: bellman(FiniteHorizonMDP(TWO.P, TWO.r, 2), TWO.r), "discounted"),
        (lambda: occupancy(TWO, [0, 0]), "rho"),
        (lambda: occupancy(TWO, [0, 0], [1, 1]), "rho"),
        (lambda: value_iteration(TWO), "steps or epsilon"),
        (lambda: value_iteration(TWO, steps=10**12, history=True), "history"),
        (lambda: policy_iteration(TWO, np.full((2, 2), 0.5)), "deterministic"),
        (lambda: solve_batch(TWO.P, TWO.r, 0.5), "shape"),
        (lambda: solve_batch([TWO.P, 2 * TWO.P], [TWO.r] * 2, 0.5), "model 1, state 0, action 0"),
        (lambda: solve_batch([TWO.P] * 2, [TWO.r] * 2, [0.5, 1]), "gamma"),
        (lambda: solve_batch([TWO.P], [TWO.r * 1e300], 0.5), "too large"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
