"""The five headline properties as ordinary Hypothesis tests, to read and to copy.

Each draws inputs, calls the catalogue's claim on them, and compares the two sides that it returns.
``strategies.inputs`` gives a dictionary of values that share their sizes. `tc.check` does more with the same
claim: it steers towards the tightest case, and decides it in exact arithmetic.
"""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import theorycheck as tc
from theorycheck import spaces, strategies

pytestmark = pytest.mark.theory

repeatable = settings(max_examples=50, derandomize=True, deadline=None)
ROUNDING = 1e-9


@repeatable
@given(strategies.inputs(mdp=spaces.mdps(gamma=(0, 0.99)), Q1=spaces.q_functions(), Q2=spaces.q_functions()))
def test_the_bellman_operator_is_a_contraction(case):
    [contraction] = tc.catalogue("dp.bellman-contraction")
    relation = contraction(**case)
    assert relation.lhs <= relation.rhs + ROUNDING


@repeatable
@given(
    strategies.inputs(
        mdp=spaces.finite_horizon_mdps(states=(2, 4), horizon=(2, 6), stationary=True),
        counts=spaces.datasets(most=50),
        alpha=spaces.reals(0, 0.001),
    )
)
def test_ucb_vi_is_optimistic_when_its_bonus_covers_the_errors(case):
    [optimism] = tc.catalogue("online.plan-optimism")
    relation = optimism(**case)
    assert np.all(relation.lhs >= relation.rhs - ROUNDING)


@settings(repeatable, max_examples=15)
@given(st.data())
def test_vi_lcb_is_pessimistic(data):
    """This claim holds with high probability. `tc.replay` runs its trials at one case."""
    [pessimism] = tc.catalogue("offline.pessimism")
    result = tc.replay(pessimism, data.draw(strategies.inputs(**pessimism.spaces)))
    assume(result.verdict != "inconclusive")
    assert result.verdict == "held", result


@repeatable
@given(
    strategies.inputs(
        mdp=spaces.mdps(states=(2, 6)),
        V=spaces.value_functions(values=(-10, 10)),
        sigma=spaces.reals(0, 1),
        level=spaces.reals(0, 1),
    )
)
def test_the_robust_dual_equals_the_primal_that_cvxpy_solves(case):
    [duality] = tc.catalogue("robust.tv-duality")
    at_the_best_level, at_any_level, *_ = duality(**case, state=0)
    assert at_the_best_level.lhs == pytest.approx(at_the_best_level.rhs, abs=1e-6)
    assert np.all(at_any_level.lhs <= at_any_level.rhs + 1e-6)


@repeatable
@given(mdp=strategies.mdps(gamma=(0, 0.9)), eta=st.floats(0.01, 10), T=st.integers(1, 300))
def test_natural_policy_gradient_converges_like_one_over_t(mdp, eta, T):
    [rate] = tc.catalogue("pg.npg-rate")
    relation = rate(mdp=mdp, eta=eta, T=T)
    assert relation.lhs <= relation.rhs + ROUNDING
