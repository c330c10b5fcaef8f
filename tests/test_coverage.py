"""The analysis of a log against its model."""

import dataclasses
import json

import numpy as np
import pytest
from scipy.sparse import csr_array
from typer.testing import CliRunner

from theorycheck.algorithms.coverage import coverage
from theorycheck.cli import app
from theorycheck.errors import InputError
from theorycheck.mdp.arrays import from_arrays
from theorycheck.mdp.model import MDP
from theorycheck.mdp.named import NamedModel

# Waiting costs 3 a step. Leaving costs 2 and works half of the time, so V* = −2/(1 − ¼) at γ = ½.
TOLL = NamedModel(
    MDP([[[1, 0], [0.5, 0.5]], [[0, 1], [0, 1]]], [[-3, -2], [0, 0]], 0.5), ("in", "out"), ("wait", "go")
)


def log(wait, go):
    return np.array([[[wait, 0], [go // 2, go // 2]], [[0, 0], [0, 0]]])


def test_a_large_log_gives_the_optimal_policy_and_nearly_its_value():
    found = coverage(TOLL, log(3 * 10**9, 10**9))
    assert (found.transitions, found.pairs, found.visited_pairs, found.least_visits) == (
        4 * 10**9,
        2,
        2,
        10**9,
    )
    assert found.concentrability == pytest.approx((2 / 3) / (1 / 4))
    assert found.clipped_concentrability == pytest.approx((1 / 2) / (1 / 4))
    assert found.optimal_value == pytest.approx(-8 / 3)
    assert "rescaled from [-3, 0]" in found.notes[0]
    for plan in found.plans:
        assert (plan.policy[0], plan.informative, plan.below_truth) == ("go", True, True)
        assert plan.true_value == pytest.approx(-8 / 3)
        assert -8 / 3 - 0.01 < plan.pessimistic_value < -8 / 3


def test_a_log_that_misses_the_optimal_action_says_so_in_plain_json():
    found = coverage(TOLL, log(20, 0), c_b=144)
    assert (found.concentrability, found.missing) == (None, (("in", "go"),))
    (plan,) = json.loads(json.dumps(dataclasses.asdict(found), allow_nan=False))["plans"]
    assert (plan["informative"], plan["pessimistic_value"], plan["true_value"]) == (False, -6, -6)


def test_a_plan_is_informative_only_if_it_says_something_at_the_start():
    counts = np.array([[[1, 0]], [[0, 10**9]]])
    mdp = MDP([[[1, 0]], [[0, 1]]], [[1], [1]], 0.5)
    assert [coverage(mdp, counts, rho=rho).plans[1].informative for rho in np.eye(2)] == [False, True]


def test_the_command_reports_on_a_log(tmp_path):
    model, logged = tmp_path / "model.csv", tmp_path / "log.csv"
    model.write_text("s,a,s',p,r\nin,wait,in,1,-3\nin,go,in,1/2,-2\nin,go,out,1/2,-2\nout,wait,out,1,0\n")
    logged.write_text("State;Action;Next State;Count\nin;wait;in;600\nin;go;in;100\nin;go;out;100\n")
    options = ["--mdp", model, "--gamma", 0.5, "--data", logged, "--out", tmp_path, "--jobs", 1]
    assert CliRunner().invoke(app, ["verify", "dp.value-range", *map(str, options)]).exit_code == 0
    found = json.loads((tmp_path / "results.json").read_text(encoding="utf-8"))["model"]["coverage"]
    assert (found["transitions"], found["concentrability"]) == (800, pytest.approx((2 / 3) / (1 / 4)))


def test_tied_actions_are_judged_by_the_one_in_the_log():
    assert coverage(MDP([[[1], [1]]], [[1, 1]], 0.9), [[[0], [5]]]).concentrability == pytest.approx(1)


def test_a_state_that_cannot_be_reached_needs_no_data():
    found = coverage(MDP([[[1, 0]], [[1, 0]]], [[1], [1]], 0.5), [[[4, 0]], [[0, 0]]], rho=[1, 0])
    assert (found.pairs, found.visited_pairs, found.least_visits) == (1, 1, 4)


def test_transitions_that_the_model_rules_out_are_counted():
    counts = log(10, 10)
    counts[0, 0, 1] = 3
    assert coverage(TOLL, counts).impossible_transitions == 3
    with pytest.raises(InputError, match="no transition"):
        coverage(TOLL, log(0, 0))


@pytest.mark.parametrize("seed", range(6))
def test_a_sparse_model_has_the_concentrability_of_its_dense_table(seed):
    rng, S = np.random.default_rng(seed), 600
    P = np.eye(S)[rng.integers(S, size=(S, 3, 3))].mean(axis=2)
    r, V = rng.normal(size=(S, 3)), np.zeros(S)
    for _ in range(400):
        V = (Q := r + 0.9 * P @ V).max(axis=1)
    best = np.arange(S), Q.argmax(axis=1)
    counts = np.zeros(P.shape)
    counts[best] = np.round(3 * P[best])
    d = np.linalg.solve(np.eye(S) - 0.9 * P[best].T, np.full(S, 0.1 / S))
    found = coverage(from_arrays(csr_array(P.reshape(-1, S)), r, 0.9), counts)
    assert found.concentrability == pytest.approx(S * d.max(), rel=1e-8)


def test_a_huge_penalty_elsewhere_does_not_make_actions_tie():
    """State 1 is never met. The log takes only the worse action in state 0."""
    mdp = MDP([[[1, 0], [1, 0]], [[0, 1], [0, 1]]], [[0, 1], [-1e20, -1e20]], 0.5)
    found = coverage(mdp, [[[9, 0], [0, 0]], [[0, 0], [0, 0]]], rho=[1, 0])
    assert (found.concentrability, found.missing) == (None, (("0", "1"),))


def test_a_pair_is_missing_however_late_the_best_policy_meets_it():
    """Its occupancy, 10⁻³⁹⁸, is below every float."""
    P = np.eye(200)[np.minimum(np.arange(200) + 1, 199), None]
    counts = P * (np.arange(200) < 199)[:, None, None]
    found = coverage(MDP(P, np.ones((200, 1)), 0.01), counts, rho=np.eye(200)[0])
    assert (found.concentrability, found.missing) == (None, (("199", "0"),))


@pytest.mark.parametrize(("gamma", "gap"), [(0.9999, 2e-6), (0.999999, 0.02)])
def test_a_worse_action_is_no_tie_on_a_long_horizon(gamma, gap):
    P = csr_array(np.roll(np.eye(600), 1, axis=1).repeat(2, axis=0))
    counts = P.toarray().reshape(600, 2, 600) * [[0], [1]]
    found = coverage(from_arrays(P, np.tile([1, 1 - gap], (600, 1)), gamma), counts, c_b=[])
    assert found.concentrability is None and len(found.missing) == 600
