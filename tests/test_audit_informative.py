"""A case counts for an audit of a policy only if some policy would have failed it."""

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import audit


def first_action(P, r, gamma):
    return np.zeros(len(r), dtype=int)


def first_actions(P, r, H):
    return np.zeros((H, len(r)), dtype=int)


def learns_nothing(env, gamma, steps):
    return np.zeros(env.observation_space.n, dtype=int)


@pytest.mark.parametrize(
    ("role", "fn", "options"),
    [
        (audit.planner, first_action, {"actions": 1}),
        (audit.planner, first_action, {"actions": 1, "gamma": 1}),
        (audit.finite_planner, first_actions, {"actions": 1}),
        (audit.learner, learns_nothing, {"actions": 1}),
        # No two policies differ by more than 0.001/(1 − 0.9), or by more than 0.001·H.
        (audit.planner, first_action, {"rewards": (10, 10.001), "gamma": 0.9, "epsilon": 0.02}),
        (audit.finite_planner, first_actions, {"rewards": (10, 10.001), "horizon": (1, 9), "epsilon": 0.02}),
    ],
)
def test_an_audit_that_any_policy_passes_is_inconclusive(role, fn, options):
    result = role(fn, returns="policy", cases=30, isolate=False, **options)
    assert (result.verdict, result.informative) == ("inconclusive", 0)
    assert "any answer would have passed" in result.reason


@pytest.mark.parametrize(("second_reward", "informative"), [(1, 0), (0.96, 0), (0.94, 1)])
def test_a_case_counts_if_its_worst_policy_misses(second_reward, informative):
    bandit = tc.MDP([[[1], [1]]], [[1, second_reward]], 0.5)  # the second action loses twice its gap
    result = audit.planner(first_action, returns="policy", epsilon=0.1, only=[{"mdp": bandit}], isolate=False)
    assert (result.verdict, result.informative) == ("held", informative)


def test_a_policy_that_loses_for_ever_makes_a_task_count():
    task = tc.from_arrays([[[0, 1], [1, 0]], [[0, 1], [0, 1]]], [[0, -1e-9], [0, 0]], 1)
    result = audit.planner(first_action, returns="policy", only=[{"mdp": task}], isolate=False)
    assert (result.verdict, result.informative) == ("held", 1)
