"""The spaces: they stay in range, reach the edges, are seldom degenerate, and shrink to simple cases."""

from fractions import Fraction
from random import Random

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, find, given, seed, settings

import theorycheck as tc
from theorycheck import spaces, strategies
from theorycheck.engine.cases import decode, encode
from theorycheck.engine.climbs import climb
from theorycheck.engine.starts import generate
from theorycheck.spaces.domain import Domain

EVERYTHING = Domain(
    {
        "mdp": spaces.mdps(states=(1, 4), rewards=(-2, 3)),
        "P": spaces.kernels(),
        "Q": spaces.q_functions(),
        "pi": spaces.policies(least=0.05),
        "greedy": spaces.policies(deterministic=True),
        "rho": spaces.distributions(),
        "counts": spaces.datasets(most=50),
        "episodic": spaces.finite_horizon_mdps(horizon=(1, 3)),
        "x": spaces.reals(1e-3, 10),
        "n": spaces.integers(-3, 400),
        "ball": spaces.choices("tv", "kl"),
    }
)


def assert_in_range(case):
    mdp = case["mdp"]
    S, A = mdp.S, mdp.A
    assert 0 <= mdp.gamma <= 0.9999
    assert case["P"].shape == case["counts"].shape == case["episodic"].P.shape[1:] == (S, A, S)
    for rows, least in [
        (mdp.P, 0),
        (case["P"], 0),
        (case["pi"], 0.05),
        (case["rho"], 0),
        (case["episodic"].P, 0),
    ]:
        assert rows.min() >= least
        assert abs(rows.sum(-1) - 1).max() < 2e-15
    assert -2 <= mdp.r.min() <= mdp.r.max() <= 3
    assert 0 <= case["Q"].min() <= case["Q"].max() <= mdp.h
    assert case["greedy"].shape == (S,) and set(case["greedy"]) <= set(range(A))
    assert case["counts"].dtype == np.int64 and 0 <= case["counts"].min() <= case["counts"].max() <= 50
    assert 1e-3 <= case["x"] <= 10 and type(case["n"]) is int and -3 <= case["n"] <= 400
    assert case["ball"] in ("tv", "kl")


@pytest.mark.parametrize("grid", [0, 4])
def test_draws_and_moves_stay_in_range(grid):
    rng = np.random.default_rng(0)

    def wander(point):
        assert_in_range(point.inputs())
        return -1.0

    for point in generate(EVERYTHING, 25, seed=0):
        climb(wander, point, rng, 150, grid=grid)
        for heir in (None, 0):
            wander(point.resized("S", [0], heir))
        wander(point.resized("A", [0, 0]))


def test_exact_cases_lie_exactly_in_range_and_survive_storage():
    for point in generate(EVERYTHING, 20, seed=1):
        nearest, case = point.exact()
        assert (case["mdp"].P.sum(-1) == 1).all() and (case["pi"].sum(-1) == 1).all()
        assert (case["Q"] <= case["mdp"].h).all() and (case["pi"] >= 0.05).all()
        np.testing.assert_allclose(nearest.x, point.x, rtol=1e-11, atol=1e-15)
        np.testing.assert_allclose(
            EVERYTHING.point(decode(encode(case))).x, nearest.x, rtol=1e-11, atol=1e-15
        )


@pytest.fixture(scope="module")
def models():
    return [point.inputs()["mdp"] for point in generate(Domain({"mdp": spaces.mdps()}), 500, seed=0)]


EDGES = {
    "one state": lambda m: m.S == 1,
    "one action": lambda m: m.A == 1,
    "largest": lambda m: m.S == 6,
    "deterministic": lambda m: m.S > 2 and (m.P.max(2) == 1).all(),
    "sparse": lambda m: m.S > 3 and (m.P > 0).sum(2).max() == 2,
    "dense": lambda m: m.S > 2 and (m.P > 0).all(),
    "absorbing": lambda m: m.S > 2 and m.A > 1 and (m.P[-1, :, -1] == 1).all() and m.P.max(2).min() < 1,
    "tied rewards": lambda m: m.S > 1 and m.A > 1 and (m.r[:, 0] == m.r[:, -1]).all() and np.ptp(m.r) > 0,
    "identical actions": lambda m: m.S > 2 and m.A > 1 and (m.P[:, 0] == m.P[:, -1]).all(),
    "rare transition": lambda m: ((m.P > 0) & (m.P < 1e-8)).any(),
    "gamma 0": lambda m: m.gamma == 0,
    "gamma 0.9999": lambda m: m.gamma == 0.9999,
    "chain": lambda m: m.S > 3 and (np.diag(m.P[:, 0], 1) > 0).all() and (np.triu(m.P[:, 0], 2) == 0).all(),
}


@pytest.mark.parametrize("edge", EDGES)
def test_models_reach_the_edges(models, edge):
    assert sum(map(EDGES[edge], models)) >= 2


def test_models_are_seldom_degenerate(models):
    roomy = [m for m in models if m.S > 1 and m.A > 1]
    assert len(roomy) > len(models) / 2
    assert np.mean([np.ptp(m.r) == 0 for m in roomy]) < 0.15
    assert np.mean([(m.P[0, 0] == m.P).all() for m in roomy]) < 0.15


def test_failures_shrink_to_small_models_with_simple_fractions():
    def myopia_fails(mdp):
        return (tc.solve(mdp).V - tc.evaluate(mdp, mdp.r.argmax(1)).V).max() > 1e-6

    found = [
        find(
            strategies.mdps(states=(1, 5), actions=(1, 3)),
            myopia_fails,
            settings=settings(
                database=None, deadline=None, max_examples=500, phases=[Phase.generate, Phase.shrink]
            ),
            random=Random(start),
        )
        for start in range(6)
    ]
    assert sum((m.S, m.A) == (2, 2) for m in found) >= 5
    for m in found:
        assert all(
            float(Fraction(x).limit_denominator(100)) == pytest.approx(x, abs=1e-15)
            for x in [*m.P.flat, *m.r.flat, m.gamma]
        )


@seed(0)
@settings(max_examples=15, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(
    strategies.inputs(mdp=spaces.mdps(states=(30, 60)), pi=spaces.policies()), strategies.datasets(states=3)
)
def test_strategies_work_with_given_at_any_size(case, counts):
    assert 30 <= case["mdp"].S == len(case["pi"]) <= 60
    assert counts.shape[::2] == (3, 3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: spaces.mdps(gamma=1), "gamma must lie in"),
        (lambda: spaces.mdps(states=(3, 2)), "states is an empty range"),
        (lambda: spaces.mdps(actions=0), "actions must be at least 1"),
        (lambda: strategies.mdps(states=10**5), "the limit is"),
        (lambda: spaces.reals(0, np.inf), "must lie in"),
        (lambda: spaces.integers(0, 2.5), "whole number"),
        (lambda: Domain({"a": spaces.mdps(states=2), "b": spaces.policies(states=3)}), "nothing in common"),
        (lambda: Domain({"p": spaces.distributions(states=5, least=0.3)}), "cannot each be at least"),
        (lambda: Domain({"x": spaces.reals(0, 1)}).point({"x": 2}), "x is outside"),
    ],
)
def test_bad_spaces_name_the_cause(make, message):
    with pytest.raises(tc.InputError, match=message):
        make()


def test_a_domain_shows_a_fixed_number_or_text():
    domain = Domain({"c": spaces.fixed(144), "ball": spaces.fixed("tv")})
    assert str(domain) == "c: only 144; ball: only 'tv'"
