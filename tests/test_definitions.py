"""Defining equations that no claim of the catalogue reads. A proof checks each against the real function."""

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces
from theorycheck.algorithms.optimism import ucb_vi_backup, ucb_vi_bonus, ucb_vi_estimate, ucb_vi_plan
from theorycheck.algorithms.policy_gradient import direct_gradient, npg_step, softmax_gradient
from theorycheck.algorithms.rlhf import kl_value, optimal_kl_value, vpo_objective
from theorycheck.algorithms.soft import soft_solve, soft_value_iteration

SPACES = {
    "mdp": spaces.mdps(states=(1, 4), actions=(1, 3), gamma=(0, 0.9)),
    "episodic": spaces.finite_horizon_mdps(states=(1, 4), actions=(1, 3), horizon=(1, 4)),
    "pi": spaces.policies(least=0.01),
    "counts": spaces.datasets(most=1),
    "r": spaces.rewards(),
    "wins": spaces.arrays("S", "A", "A", values=(0, 3)),
    "x": spaces.reals(0.1, 3),
    "k": spaces.integers(1, 20),
}


def proof_of(function):
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    return tc.prove(tc.claim(**{name: SPACES[name] for name in names})(function))


def gradients(mdp, pi):
    direct = direct_gradient(mdp, pi)
    return tc.eq(softmax_gradient(mdp, pi), pi * (direct - (pi * direct).sum(axis=1, keepdims=True)))


def soft_backups(mdp, x, k):
    best = soft_solve(mdp, x).Q
    error = abs(soft_value_iteration(mdp, steps=k, tau=x).Q - best).max()
    return tc.le(error, mdp.gamma**k * abs(best).max())


def estimate(counts):
    return tc.ge(ucb_vi_estimate(counts), 0)


def bonus(counts, x, k):
    return tc.ge(ucb_vi_bonus(counts, k, x), 0)


def capped_plan(episodic, counts, x):
    return tc.le(ucb_vi_plan(episodic, counts, alpha=x, cap=True).Q, episodic.H)


def uniform_defaults(r, pi, x):
    return tc.le(kl_value(r, pi, x), optimal_kl_value(r, x))


def default_calibration(r, wins, pi, x):
    first, second = (vpo_objective(y, wins, x, alpha=2, sign=-1, pi_ref=pi) for y in (r, r + x))
    return tc.eq(first, second)


@pytest.mark.parametrize(
    "function",
    [
        gradients,
        soft_backups,
        estimate,
        bonus,
        capped_plan,
        uniform_defaults,
        default_calibration,
    ],
)
def test_a_definition_agrees_with_its_function(function):
    result = proof_of(function)
    assert (result.verdict, result.every_size) == ("proved", True), result.reason


def step_too_long_at_rare_inputs(mdp, pi, x):
    return tc.ge(npg_step(mdp, pi, (1 - mdp.gamma) * np.where(x == 1.2345, 2, 1), 1), 0)


def half_a_distribution_at_rare_inputs(episodic, x):
    P_hat = episodic.P * np.where(x == 1.2345, 0.5, 1)
    return tc.le(ucb_vi_backup(episodic, P_hat, episodic.r, cap=True).Q, episodic.H)


@pytest.mark.parametrize(
    ("function", "words"),
    [(step_too_long_at_rare_inputs, "eta in range"), (half_a_distribution_at_rare_inputs, "row of P_hat")],
)
def test_what_a_function_would_refuse_is_not_proved(function, words):
    result = proof_of(function)
    assert result.verdict != "proved" and words in result.reason
