"""Policy-gradient methods against differentiation, the Fisher pseudoinverse and convex programmes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from theorycheck import exact
from theorycheck.algorithms import trials
from theorycheck.algorithms.planning import evaluate, solve
from theorycheck.algorithms.policy_gradient import (
    direct_gradient,
    npg,
    npg_step,
    project_simplex,
    projected_pg,
    soft_npg,
    softmax_gradient,
    softmax_pg,
    uniform_policy,
)
from theorycheck.algorithms.soft import soft_bellman, soft_evaluate, soft_solve, soft_value_iteration
from theorycheck.errors import Inaccurate, InputError
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.oracles import gradients as oracle

BANDIT = MDP([[[1], [1]]], [[1, 0]], 0.5)
SMALL = MDP([[[0.5, 0.5], [0, 1]], [[1, 0], [0.25, 0.75]]], [[0.5, 0], [0.25, 1]], 0.75, [[1, 1], [1, 1]])
RUNS = [projected_pg, softmax_pg, npg, lambda mdp, **options: soft_npg(mdp, tau=0.1, **options)]


def problem(S, A, gamma=0.9, kind="dense"):
    """A model, a policy that tries every offered action, and a start."""
    rng = np.random.default_rng(S + 100 * A)
    P, allowed = rng.exponential(size=(S, A, S)), None
    if kind == "ring":
        P *= ((np.arange(S)[:, None] - np.arange(S) + 1) % S <= 2)[:, None]
    if kind == "action sets":
        allowed = np.arange(A) != np.arange(S)[:, None] % (A + 1)
    mdp = MDP(P / P.sum(2, keepdims=True), rng.normal(size=(S, A)), gamma, allowed)
    pi = rng.uniform(0.2, 1, (S, A)) * mdp.offered
    return mdp, pi / pi.sum(1, keepdims=True), rng.dirichlet(np.full(S, 5.0))


@pytest.fixture(params=[(1, 4), (3, 1), (4, 3, 0.0), (9, 2, 0.99), (5, 3, 0.8, "action sets")], ids=str)
def small(request):
    return problem(*request.param)


def test_gradients_match_a_complex_step(small):
    assert_allclose(direct_gradient(*small), oracle.gradient_in_policy(*small), atol=1e-10)
    assert_allclose(softmax_gradient(*small), oracle.gradient_in_logits(*small), atol=1e-10)


def test_the_complex_step_matches_symbolic_differentiation():
    import sympy as sp

    theta = sp.Matrix(2, 2, sp.symbols("t:4"))
    w = theta.applyfunc(sp.exp)
    pi = sp.Matrix(2, 2, lambda s, a: w[s, a] / sum(w[s, :]))
    chain = sp.Matrix(2, 2, lambda s, j: sum(pi[s, a] * SMALL.P[s, a, j] for a in range(2)))
    reward = sp.Matrix(
        2, 1, lambda s, _: sum(pi[s, a] * (SMALL.r[s, a] - sp.log(pi[s, a])) for a in range(2))
    )
    V = (sp.eye(2) - SMALL.gamma * chain).LUsolve(reward)[0]
    point = np.array([[0.3, -1], [2, 0.5]])
    expected = [float(V.diff(t).subs(dict(zip(theta, point.flat, strict=True)))) for t in theta]
    assert_allclose(oracle.gradient_in_logits(SMALL, softmax(point, 1), np.eye(2)[0], 1).ravel(), expected)


@pytest.mark.parametrize("tau", [0, 0.02])
def test_npg_step_matches_the_fisher_pseudoinverse(small, tau):
    mdp, pi, rho = small
    expected = oracle.tilt(pi, 0.03 * oracle.natural_gradient(mdp, pi, rho, tau))
    assert_allclose(npg_step(mdp, pi, 0.03, tau), expected, atol=1e-10)


def test_the_fisher_oracle_refuses_a_nearly_singular_matrix():
    with pytest.raises(Inaccurate):
        oracle.natural_gradient(BANDIT, np.array([[1 - 1e-13, 1e-13]]), np.ones(1))


def test_projection_matches_a_quadratic_programme():
    x = np.random.default_rng(0).normal(size=(19, 7)) * np.geomspace(0.01, 10, 19)[:, None]
    assert_allclose(project_simplex(x), oracle.nearest_distributions(x), atol=1e-5)


@pytest.mark.parametrize(
    ("x", "nearest"),
    [
        ([5], [1]),
        ([2, 2, 1], [0.5, 0.5, 0]),
        ([1e300, 1e300, -1e300], [0.5, 0.5, 0]),
        ([[[0.5, 0.2, -1]]], [[[0.65, 0.35, 0]]]),
    ],
)
def test_projection_in_closed_form(x, nearest):
    assert_allclose(project_simplex(x), nearest, atol=1e-15)


@pytest.mark.parametrize(
    "shape", [(5, 3, 0.8, "action sets"), (17, 2), (45, 3, 0.99), (45, 2, 0.99, "ring")], ids=str
)
@pytest.mark.parametrize("method", ["projected", "softmax", "natural", "soft"])
def test_runs_follow_the_oracle_step_by_step(shape, method):
    """The two largest models take the sweeps, and the fall back from them."""
    mdp, pi, rho = problem(*shape)
    etas, tau = [0.02, 0.05, 0.01], 0.1 * (method == "soft")
    run = {
        "projected": lambda: projected_pg(mdp, steps=3, eta=etas, rho=rho, policy=pi),
        "softmax": lambda: softmax_pg(mdp, steps=3, eta=etas, rho=rho, policy=pi),
        "natural": lambda: npg(mdp, steps=3, eta=etas, policy=pi),
        "soft": lambda: soft_npg(mdp, steps=3, eta=etas, tau=tau, policy=pi),
    }[method]()
    for t, eta in enumerate([*etas, 0]):
        V = oracle.value(mdp, pi, np.eye(mdp.S), tau)
        assert_allclose(run.V[t], V, rtol=1e-10, atol=1e-10)
        if method == "projected":
            pi = project_simplex(
                np.where(mdp.offered, pi + eta * oracle.gradient_in_policy(mdp, pi, rho), -99)
            )
        elif method == "softmax":
            pi = oracle.tilt(pi, eta * oracle.gradient_in_logits(mdp, pi, rho))
        else:
            Q = mdp.r + mdp.gamma * mdp.P @ V
            pi = oracle.tilt(pi ** (1 - eta * tau * mdp.h), eta * mdp.h * (Q - V[:, None]))
    assert_allclose(run.policy, pi, atol=1e-10)


@pytest.mark.parametrize("S", [6, 50])
def test_values_keep_their_digits_as_gamma_nears_one(S):
    mdp, _, _ = problem(S, 3, 1 - 2.0**-40)
    mdp = mdp.replace(r=abs(mdp.r))
    run = npg(mdp, steps=5, eta=2.0**-42)
    assert_allclose(run.V[-1], evaluate(mdp, run.policy).V, rtol=1e-13)


def test_the_vector_exponential_is_accurate_over_its_whole_range():
    r = -np.linspace(0, 700, 5001)[None]
    assert_allclose(npg(MDP(np.ones((1, 5001, 1)), r, 0), steps=1, eta=1).policy, softmax(r), rtol=1e-13)


@pytest.mark.parametrize("run", RUNS)
def test_thinning_and_splitting_into_calls_change_nothing(run, monkeypatch):
    mdp, _, _ = problem(4, 3)
    whole = run(mdp, steps=23, eta=np.linspace(0.1, 0.2, 23))
    monkeypatch.setattr(trials, "_CALL", 500)
    thin = run(mdp, steps=23, eta=np.linspace(0.1, 0.2, 23), every=5)
    assert thin.t.tolist() == [0, 5, 10, 15, 20, 23]
    assert_array_equal(thin.V, whole.V[thin.t])
    assert_array_equal(thin.policy, whole.policy)


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("eta", [0.1, []])
def test_no_steps_give_the_uniform_policy(run, eta):
    mdp, _, _ = problem(5, 3, kind="action sets")
    assert_allclose(run(mdp, steps=0, eta=eta).policy, uniform_policy(mdp))


@pytest.mark.parametrize("run", [npg, projected_pg])
def test_a_huge_step_is_policy_iteration(run, small):
    mdp, _, _ = small
    assert_allclose(run(mdp, steps=12, eta=1e30 ** np.linspace(1, 9, 12)).V[-1], solve(mdp).V, atol=1e-11)


def test_an_action_comes_back_after_its_probability_underflows():
    """Investing looks bad until state 1 has learnt its action."""
    mdp = MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[0.5, 0], [1, -1]], 0.9)
    assert npg(mdp, steps=1, eta=1e3).policy[0, 1] == 0
    assert_allclose(npg(mdp, steps=20, eta=1e3).V[-1], [9, 10])


def test_a_zero_stays_zero_except_under_soft_policy_iteration():
    assert_array_equal(npg_step(BANDIT, [1], 5), [[0, 1]])
    assert_array_equal(npg_step(BANDIT, [1], 0.25, tau=1), [[0, 1]])
    assert_allclose(npg_step(BANDIT, [1], 0.5, tau=1), softmax([[1, 0]]))


def test_soft_evaluation_matches_a_linear_solve(small):
    mdp, pi, _ = small
    values, V = soft_evaluate(mdp, pi, 0.3), oracle.value(mdp, pi, np.eye(mdp.S), 0.3)
    assert_allclose(values.V, V)
    assert_allclose(values.Q, np.where(mdp.offered, mdp.r + mdp.gamma * mdp.P @ V, -np.inf))


def test_soft_solve_matches_the_occupancy_programme(small):
    mdp, _, rho = small
    best, (policy, value) = soft_solve(mdp, 0.4), oracle.best_soft_policy(mdp, rho, 0.4)
    assert_allclose(best.V @ rho, value, atol=1e-6 * mdp.h)
    assert_allclose(best.policy, policy, atol=1e-3)
    assert_allclose(soft_bellman(mdp, best.Q, 0.4), best.Q, atol=1e-12)


def test_soft_iterations_reach_the_soft_optimum(small):
    mdp, _, _ = small
    best, iterates = soft_solve(mdp, 0.4), soft_value_iteration(mdp, steps=4000, tau=0.4)
    assert_allclose(iterates.values[0], 0.4 * np.log(mdp.offered.sum(1)))
    assert_allclose(iterates.V, best.V)
    assert_allclose(iterates.policy, best.policy)
    assert_allclose(soft_npg(mdp, steps=20, eta=(1 - mdp.gamma) / 0.4, tau=0.4).policy, best.policy)


def test_a_tiny_temperature_gives_the_ordinary_optimum(small):
    assert_allclose(soft_solve(small[0], 1e-300).Q, solve(small[0]).Q, atol=1e-12)


def test_soft_npg_step_matches_the_proximal_programme():
    mdp, pi, _ = problem(3, 4)
    expected = oracle.proximal_policy(pi, soft_evaluate(mdp, pi, 0.5).Q, 0.5, (0.1 - 0.05 * 0.5) / 0.05)
    assert_allclose(npg_step(mdp, pi, 0.05, 0.5), expected, atol=1e-4)


PI, RHO = np.array([[0.75, 0.25], [0.5, 0.5]]), np.array([0.25, 0.75])


@pytest.mark.parametrize("mdp", [SMALL, SMALL.replace(allowed=[[1, 1], [0, 1]])], ids=["all", "action sets"])
@pytest.mark.parametrize(
    "f",
    [
        lambda mdp, pi, rho: projected_pg(mdp, steps=12, eta=0.1, rho=rho).V,
        lambda mdp, pi, rho: softmax_pg(mdp, steps=5, eta=0.5, policy=pi).policy,
        lambda mdp, pi, rho: npg(mdp, steps=3, eta=1 / np.sqrt(np.arange(1, 4))).V,
        lambda mdp, pi, rho: soft_npg(mdp, steps=3, eta=0.5, tau=0.5).V,
        lambda mdp, pi, rho: soft_solve(mdp, 0.1).policy,
        lambda mdp, pi, rho: soft_evaluate(mdp, pi, 0.1).V,
        lambda mdp, pi, rho: project_simplex(mdp.r),
        direct_gradient,
        softmax_gradient,
        oracle.gradient_in_policy,
        lambda mdp, pi, rho: oracle.natural_gradient(mdp, pi, rho, 0.5),
    ],
)
def test_exact_replays_agree_with_floats(f, mdp):
    pi = PI if mdp.allowed is None else np.array([[0.75, 0.25], [0, 1]])
    assert_allclose(exact.exactly(f)(mdp, pi, RHO).floats(), f(mdp, pi, RHO), atol=1e-13)


def test_a_replay_of_soft_solve_encloses_the_closed_form():
    def miss(mdp, tau):
        return soft_solve(mdp, tau).V[0] - mdp.h * tau * np.log(1 + np.exp(1 / tau))

    ball = exact.Exact(exact.exactly(miss)(BANDIT, 0.5)).value
    assert ball.contains(0) and ball.rad() < 1e-14


def test_arguments_are_neither_changed_nor_fussy():
    pi, rho = np.asfortranarray(PI, np.float32), np.array([0, 1])
    pi.flags.writeable = False
    run = softmax_pg(SMALL, steps=3, eta=np.int32(2), rho=rho, policy=pi)
    assert_array_equal(run.V, softmax_pg(SMALL, steps=3, eta=2.0, rho=[0.0, 1.0], policy=PI).V)
    assert rho.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: npg(SMALL, steps=-1, eta=1), "steps"),
        (lambda: npg(SMALL, steps=2, eta=-1), "eta"),
        (lambda: npg(SMALL, steps=2, eta=[1, np.nan]), r"eta\[1\]"),
        (lambda: npg(SMALL, steps=2, eta=[1, 2, 3]), "one for each step"),
        (lambda: npg(SMALL, steps=2, eta=1e305), "too large"),
        (lambda: npg(SMALL, steps=10**12, eta=1), "every="),
        (lambda: npg(SMALL, steps=1, eta=1, every=0), "every"),
        (lambda: npg(SMALL, steps=1, eta=1, policy=[0, 2]), "policy"),
        (lambda: npg(FiniteHorizonMDP(SMALL.P, SMALL.r, 2), steps=1, eta=1), "discounted"),
        (lambda: softmax_pg(SMALL, steps=1, eta=1, rho=[1, 1]), "rho"),
        (lambda: soft_npg(SMALL, steps=1, eta=1, tau=1), r"at most \(1 − gamma\)/tau = 0.25"),
        (lambda: soft_solve(SMALL, 0), "tau"),
        (lambda: soft_bellman(SMALL, [1, 2], 1), "Q must have shape"),
        (lambda: project_simplex([]), "at least one"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
