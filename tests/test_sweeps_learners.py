"""Users' learners and the built-in ones on the hard families."""

import csv
import json

import numpy as np
import pytest
from pytest import approx

import theorycheck as tc
from theorycheck import InputError, instances
from theorycheck.algorithms.q_learning import q_learning_path
from theorycheck.algorithms.robust import robust_solve
from theorycheck.report.sweep_files import save_sweep
from theorycheck.sweeps.learners import built_in
from theorycheck.sweeps.named import NAMED
from theorycheck.sweeps.run import sweep

POLICY = instances.HiddenAction(0.9, 0.25)
TREE = instances.EpisodicTree(6, 2, 2, 0.2)
DECISIONS = [
    POLICY,
    instances.QEstimation(0.9, 0.25),
    instances.ValueEstimation(0.9, 0.25),
    instances.OfflinePair(0.9, 0.2, copies=2),
    instances.RobustPair(0.9, 0.1, 0.2),
    instances.RobustPair(0.9, 0.1, 0.01, "chi2"),
]
OTHERS = [TREE, instances.LectureChain(4, 2), instances.FourStates(0.8), instances.RewardProcess(0.8, 0.5)]


def planner(samples, answer="policy"):
    return getattr(robust_solve(samples.empirical_mdp(), samples.sigma, samples.divergence), answer)


def wander(env):
    for _ in range(env.episodes):
        env.reset()
        while not env.step(env.rng.integers(env.A))[2]:
            pass


def covers(row, value):
    return row["low"] <= value <= row["high"]


@pytest.mark.parametrize("family", DECISIONS, ids=repr)
def test_a_users_planner_agrees_with_the_built_in(family):
    budgets = [family.samples_needed(0.1)]
    (mine,) = sweep(family, planner, budgets=budgets, options={"answer": family.answer}, trials=400).rows
    (theirs,) = sweep(family, budgets=budgets, trials=4000).rows
    assert covers(mine, theirs["estimate"])
    assert mine["high"] < 0.45 and theirs["high"] >= theirs["floor"]


@pytest.mark.parametrize("family", DECISIONS + OTHERS, ids=repr)
def test_every_built_in_runs(family):
    for name in built_in(family):
        result = sweep(family, name, budgets=[20], trials=40)
        assert result.findings.trials == 40 and result.findings.verdict != "refuted"


def test_the_hypothesis_is_hidden_and_random():
    for guess in ([0, 0], [1, 0]):
        (row,) = sweep(POLICY, lambda samples, guess=guess: guess, budgets=[10**6], trials=400).rows
        assert covers(row, 0.5)


def test_a_learner_that_beats_the_floor_is_refuted():
    class Leaky(instances.HiddenAction):
        def draw(self, rng, trials=None):
            return np.zeros((trials, 1), int)

    result = sweep(Leaky(0.9, 0.25), lambda samples: [0, 0], budgets=[10], trials=200)
    assert result.findings.verdict == "refuted"


@pytest.mark.parametrize("family", OTHERS[:2], ids=repr)
def test_random_play_has_its_exact_regret(family):
    exact = 30 * family.gap * (1 - family.uniform_success)
    for learner in (wander, "uniform"):
        (row,) = sweep(family, learner, budgets=[30], trials=300).rows
        assert row["estimate"] == approx(exact, rel=0.05)


def test_shuffled_samples_give_td_its_exact_error():
    def td(samples):
        return q_learning_path(samples.empirical_mdp(), samples.next_states()).V[-1]

    process = instances.RewardProcess(0.8)
    (row,) = sweep(process, td, budgets=[200], trials=1000).rows
    assert covers(row, process.td_mse(200)) and row["high"] < 3 * row["low"]


def test_a_named_sweep_keeps_its_theory_only_when_unchanged():
    assert [e.theory for e in sweep("generative-accuracy", trials=500).findings.exponents] == [-2, -2]
    changed = sweep("generative-accuracy", over={"epsilon": [0.1, 0.4]}, fixed={"h": 20}, trials=500).findings
    assert not changed.exponents and changed.constants[1].estimate == approx(-2, abs=0.01)


def test_a_learner_that_never_learns_gets_no_exponent():
    found = sweep(
        POLICY, lambda samples: [0, 0], over={"h": [5, 50]}, budgets=[1, 9], theory=3, trials=90
    ).findings
    assert found.verdict == "inconclusive" and "does not cross" in found.not_shown


@pytest.mark.parametrize("name", NAMED)
def test_named_grids_are_valid(name):
    assert len(sweep(name, budgets=[2], trials=2).rows) >= 3


def test_an_edited_learner_cannot_resume(tmp_path):
    run = {"budgets": [5], "trials": 10, "checkpoint": tmp_path / "c.json"}
    assert sweep(POLICY, lambda samples: [0, 0], **run) == sweep(POLICY, lambda samples: [0, 0], **run)
    with pytest.raises(InputError, match="learner's code"):
        sweep(POLICY, lambda samples: [1, 0], **run)


def test_files(tmp_path):
    result = sweep(POLICY, over={"h": [5, 50]}, theory=3, trials=300)
    files = save_sweep(result, tmp_path)
    saved = json.loads(files[0].read_text(encoding="utf-8"))
    table = [
        {k: float(v) for k, v in row.items()} for row in csv.DictReader(files[1].read_text().splitlines())
    ]
    assert saved["rows"] == table == result.rows
    assert (saved["format"], saved["exponents"][0]["theory"]) == (1, 3)
    assert [path.read_bytes()[1:4] for path in files[2:]] == [b"PNG"] * 2


@pytest.mark.parametrize(
    ("family", "learner", "keywords", "message"),
    [
        ("nothing", None, {}, "no sweep named"),
        (tc.MDP([[[1]]], [[0]], 0.5), None, {}, "family must"),
        (POLICY, "mvp", {}, "one of plug-in, q-learning"),
        (POLICY, None, {"options": {"c_b": 1}}, "no option 'c_b'"),
        (POLICY, None, {"over": {"sigma": [1, 2]}}, "no parameter 'sigma'"),
        (POLICY, None, {"over": {"h": [10]}}, "two different"),
        (POLICY, None, {"over": [10, 20]}, "over must"),
        (POLICY, None, {"theory": 3}, "give over"),
        (POLICY, None, {"budgets": [0]}, "budget must"),
        (POLICY, None, {"trials": 0}, "trials must"),
        (POLICY, lambda P, r, gamma: 0, {}, "one argument"),
        (POLICY, lambda samples: None, {}, "returned None"),
        (POLICY, lambda samples: [0], {}, "policy must have shape"),
        (POLICY, lambda samples: [2, 0], {}, "from 0 to 1"),
        (DECISIONS[3], lambda samples: samples.next_states(), {}, "offline data"),
        (TREE, lambda env: None, {}, "finished 0 of its 50"),
        (TREE, lambda env: env.step(0), {}, "call reset"),
        (TREE, lambda env: (env.reset(), env.step(2)), {}, "action must"),
        (TREE, lambda env: (env.reset(), env.reset()), {}, "after 0 of"),
        (TREE, lambda env: (wander(env), env.reset()), {}, "more than its 50"),
    ],
)
def test_bad_input(family, learner, keywords, message):
    with pytest.raises(InputError, match=message):
        sweep(family, learner, **{"budgets": [50], "trials": 2, **keywords})


def test_each_plot_has_its_own_title_in_words():
    found = sweep(instances.QEstimation(0.9, 0.25), over={"h": [10, 20]}, trials=20).findings
    assert [plot.title for plot in found.plots] == [
        "plug-in on the Q-estimation family",
        "plug-in on the Q-estimation family: scaling in h",
    ]
