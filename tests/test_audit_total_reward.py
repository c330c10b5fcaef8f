"""The planner's audit at γ = 1: sound planners are never accused, and the usual faults are certified."""

import itertools
import json

import numpy as np
import pytest
from scipy.optimize import linprog
from typer.testing import CliRunner

import theorycheck as tc
from theorycheck import audit
from theorycheck.audit import shrinking, task_draws
from theorycheck.audit.settings import Settings
from theorycheck.audit.total_reward import _rationals
from theorycheck.cli import app
from theorycheck.exact import exact_data
from theorycheck.exact.data import exact_distributions
from theorycheck.oracles.total_reward import best_totals


def idle_pairs(P, r):
    """The actions with which one can earn 0 for ever."""
    pairs = r == 0
    for _ in r:
        pairs = pairs & (P @ ~pairs.any(axis=1) == 0)
    return pairs


def programme(P, r, gamma):
    """The least V with V ≥ r + γPV, and V ≥ 0 wherever one can earn 0 for ever."""
    S, A = r.shape
    rows = gamma * P.reshape(-1, S) - np.repeat(np.eye(S), A, axis=0)
    bounds = [(0 if idle else None, None) for idle in idle_pairs(P, r).any(axis=1)]
    return linprog(np.ones(S), rows, -r.ravel(), bounds=bounds).x


def heading(P, usable, goal):
    """In each state that has one, a usable action that may lead nearer the goal."""
    policy, reached = np.zeros(len(P), dtype=int), goal.copy()
    for _ in P:
        onward = usable & (P @ reached > 0) & ~reached[:, None]
        policy = np.where(onward.any(axis=1), onward.argmax(axis=1), policy)
        reached |= onward.any(axis=1)
    return policy


def careful_policy(P, r, V):
    idle = idle_pairs(P, r)
    done = idle.any(axis=1) & (V < 1e-9)
    return np.where(done, idle.argmax(axis=1), heading(P, r + P @ V >= V[:, None] - 1e-9, done))


def iterated(P, r, V, threshold=1e-13):
    while True:
        V, before = (r + P @ V).max(axis=1), V
        if abs(V - before).max() <= threshold * max(abs(V).max(), 1):
            return V


def careful_iteration(P, r, gamma):
    """Value iteration from below: from the totals of a policy whose rewards stop."""
    going = ~idle_pairs(P, r).any(axis=1)
    pairs, V = (np.arange(len(r)), heading(P, np.ones(r.shape, dtype=bool), ~going)), np.zeros(len(r))
    V[going] = np.linalg.solve(np.eye(going.sum()) - P[pairs][going][:, going], r[pairs][going])
    V = iterated(P, r, V)
    return V, r + P @ V, careful_policy(P, r, V)


def plain_iteration(P, r, gamma):
    return iterated(P, r, np.zeros(len(r)))


def clipped(P, r, gamma):
    return tc.solve(tc.MDP(P, r, min(gamma, 0.999))).V


def clipped_policy(P, r, gamma):
    return tc.solve(tc.MDP(P, r, min(gamma, 0.999))).policy


def terminal(P, r):
    return (np.einsum("sas->sa", P) == 1).all(axis=1)


def plain_programme(P, r, gamma):
    S = len(r)
    bounds = [(0, 0) if end else (None, None) for end in terminal(P, r)]
    return linprog(np.ones(S), (P - np.eye(S)[:, None]).reshape(-1, S), -r.ravel(), bounds=bounds).x


def improved(P, r, policy, rounds):
    """Policy iteration that knows to leave out the terminal states."""
    states, going, V = np.arange(len(r)), ~terminal(P, r), np.zeros(len(r))
    for _ in range(rounds):
        chain = P[states, policy][going][:, going]
        V[going] = np.linalg.solve(np.eye(going.sum()) - chain, r[states, policy][going])
        Q = r + P @ V
        if not (better := Q.max(axis=1) > V + 1e-9).any():
            break
        policy = np.where(better, Q.argmax(axis=1), policy)
    return V


def improper_start(P, r, gamma):
    return improved(P, r, np.zeros(len(r), dtype=int), 1000)


def proper_start(P, r, gamma, rounds=1000):
    return improved(P, r, heading(P, np.ones(r.shape, dtype=bool), terminal(P, r)), rounds)


def short_sighted(P, r, gamma):
    """The policy after 2,000 sweeps."""
    V = np.zeros(len(r))
    for _ in range(2000):
        V = (r + P @ V).max(axis=1)
    return (r + P @ V).argmax(axis=1)


def values_for_q(P, r, gamma):
    return programme(P, r, gamma)[:, None] + 0 * r


def greedy(P, r, gamma):
    return (r + P @ programme(P, r, gamma)).argmax(axis=1)


def dividing(P, r, gamma):
    return iterated(P, r, np.full(len(r), float(r.min()) / (1 - gamma)))


def early(P, r, gamma):
    V = np.zeros(len(r))
    while abs((following := (r + P @ V).max(axis=1)) - V).max() > 1e-6:
        V = following
    return V


def myopic(P, r, gamma):
    return r.argmax(axis=1)


@pytest.fixture(autouse=True)
def brief_simplifying(monkeypatch):
    monkeypatch.setattr(shrinking, "_BUDGET", 40)


def audited(fn, **options):
    return audit.planner(fn, **{"gamma": 1, "cases": 60, "isolate": False, **options})


@pytest.mark.parametrize(
    ("fn", "options"),
    [
        (programme, {"loops": "any"}),
        (careful_iteration, {"loops": "any", "returns": ("values", "q", "policy")}),
        (plain_iteration, {}),
        (proper_start, {}),
        (plain_programme, {}),
        (improper_start, {"loops": "none"}),
        (greedy, {"loops": "costly", "returns": "policy"}),
    ],
)
def test_a_sound_planner_holds(fn, options):
    result = audited(fn, **options)
    assert result.verdict == "held" and "in all 60 cases" in result.reason, result
    assert result.informative >= 40  # in the others every policy is best
    assert "γ 1;" in result.domain


@pytest.mark.parametrize(
    ("fn", "options", "cause"),
    [
        (clipped, {}, "γ = 0.999 in place of 1"),
        (clipped_policy, {"returns": "policy"}, ""),
        (greedy, {"returns": "policy"}, "goes round a loop for ever"),
        (early, {"loops": "none"}, "stopped early"),
        (short_sighted, {"returns": "policy", "loops": "none"}, ""),
        (plain_iteration, {"loops": "any"}, "has other solutions"),
        (plain_programme, {"loops": "any"}, "has other solutions"),
        (myopic, {"returns": "policy", "loops": "costly"}, "loses for ever"),
    ],
)
def test_a_wrong_answer_is_certified_on_a_small_task(fn, options, cause, tmp_path):
    result = audited(fn, **options)
    assert result.verdict == "refuted" and result.certified, result
    assert cause in result.notes["likely cause"] and result.counterexample["mdp"].S <= 3
    result.save(tmp_path / "case.json")
    (stored,) = tc.load_results(tmp_path / "case.json")
    assert stored.counterexample["mdp"] == result.counterexample["mdp"]
    assert audit.planner(fn, only=[stored.counterexample], isolate=False, **options).certified


@pytest.mark.parametrize(("fn", "error"), [(improper_start, "LinAlgError"), (dividing, "ZeroDivisionError")])
def test_a_crash_is_refuted(fn, error):
    result = audited(fn)
    assert result.verdict == "refuted" and error in result.reason and result.counterexample["mdp"].S <= 2


def test_a_cap_on_the_rounds_of_policy_iteration_is_refuted():
    result = audited(lambda P, r, gamma: proper_start(P, r, gamma, rounds=50))
    assert result.certified and result.counterexample["mdp"].S > 50


def test_a_wrong_table_with_the_right_maxima_gets_no_false_cause():
    result = audited(values_for_q, returns="q")
    assert result.certified and not result.notes["likely cause"]


def test_the_exported_test_fails_until_the_planner_is_repaired():
    source = audited(greedy, returns="policy").to_pytest()
    exec(source, names := {"greedy": greedy})
    with pytest.raises(AssertionError, match="got 0, expected 1"):
        names["test_greedy_as_planner"]()
    names["greedy"] = lambda P, r, gamma: careful_policy(P, r, programme(P, r, gamma))
    names["test_greedy_as_planner"]()


def test_a_policy_that_only_delays_its_way_out_is_optimal():
    waiting = tc.from_arrays([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[0, 1], [0, 0]], 1)
    result = audited(lambda P, r, gamma: np.full((2, 2), 0.5), returns="policy", only=[{"mdp": waiting}])
    assert result.verdict == "held"


@pytest.mark.parametrize("returns", ["q", "shifted-values"])
def test_other_answers_have_an_exact_reference(returns):
    """State 0 pays 1 a step, and ends half of the time."""
    task = tc.from_arrays([[[0.5, 0.5]], [[0, 1]]], [[1], [0]], 1)
    result = audited(
        lambda P, r, gamma: r if returns == "q" else r[:, 0], returns=returns, only=[{"mdp": task}]
    )
    assert result.certified and result.case.exact_rhs == "2"
    assert result.case.exact_lhs == {"q": "1", "shifted-values": "3/2"}[returns]


def test_a_range_that_reaches_one_has_both_kinds_of_model():
    both = audited(programme, gamma=(0.5, 1), cases=20)
    assert both.verdict == "held" and both.cases == 20 and "with no discount" in both.domain
    assert audited(clipped, gamma=(0, 0.99), cases=20).verdict == "held"
    assert audited(clipped, gamma=(0, 1), cases=20).counterexample["mdp"].gamma == 1


def test_the_oracle_agrees_with_a_linear_programme():
    drawn = task_draws.tasks(Settings(cases=120), "any", np.random.default_rng(1))
    for task in itertools.islice(drawn, 0, None, 2):
        V = best_totals(_rationals(exact_distributions(task.P)), _rationals(exact_data(task.r)))
        np.testing.assert_allclose([float(v) for v in V], programme(task.P, task.r, 1), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gamma": 0.9, "loops": "none"}, "needs gamma=1"),
        ({"loops": "some"}, "loops must be one of"),
        ({"gamma": 1.5}, "gamma"),
        ({"rewards": (1, 2)}, "must include 0"),
        ({"states": 1}, "every total at 0"),
        ({"only": [{"mdp": tc.from_arrays([[[1]]], [[1]], 1)}]}, "never stop"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(tc.InputError, match=message):
        audited(programme, **options)


def test_the_command_takes_a_discount_of_one(tmp_path):
    (file := tmp_path / "myopia.py").write_text("def plan(P, r, gamma):\n    return r.argmax(axis=1)\n")
    flags = ["--gamma", "1", "--loops", "costly", "--returns", "policy", "--option", "isolate=false"]
    ran = CliRunner().invoke(
        app, ["audit", "planner", f"{file}:plan", *flags, "--json", "--out", str(tmp_path)]
    )
    assert ran.exit_code == 1 and json.loads(ran.stdout)["results"][0]["certified"]
    assert "γ = 1" in (page := (tmp_path / "index.html").read_text()) and "got -inf" in page
    assert "tc.from_arrays(" in CliRunner().invoke(app, ["replay", str(tmp_path), "--pytest"]).stdout
