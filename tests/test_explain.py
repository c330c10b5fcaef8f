"""``theorycheck explain``, and the checking of a lesson's steps."""

import re

import numpy as np
import pytest
from typer.testing import CliRunner

import theorycheck as tc
from theorycheck import spaces
from theorycheck.cli import app
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.lessons import LESSONS, lessons_for


def explain(*words, status=0):
    outcome = CliRunner().invoke(app, ["explain", *map(str, words)], catch_exceptions=False)
    assert outcome.exit_code == status
    return outcome.output


def test_a_false_step_is_found_although_the_conclusion_is_true():
    def lines(x, power=1):
        return [Line("", "x", x), Line("<=", "x^p", x**power), Line("<=", "2", 2)]

    chain = Chain(
        name="toy",
        title="",
        setting="",
        function=lines,
        spaces={"x": spaces.arrays(3)},
        example=lambda _: {"x": np.array([1, 0.5, 0])},
        drops=[Drop("linear", "", {"power": 2})],
    )
    proved, dropped = chain.worked()["runs"]
    assert (proved["broken"], [line["slack"] for line in proved["lines"]]) == (None, [0, 0, 1])
    assert (dropped["broken"], dropped["entry"]) == (1, [1])
    assert [(line["value"], line["holds"]) for line in dropped["lines"]] == [
        (0.5, True),
        (0.25, False),
        (2, True),
    ]
    result = tc.check(chain.as_claim())
    assert result.ok
    assert result.variants[0].case.entry.startswith("step 1")


def test_only_the_relevant_lessons_are_worked():
    assert [lesson["name"] for lesson in lessons_for(["robust.tv-duality", "dp.variance"])] == ["duality"]


def test_with_no_id_the_lessons_are_listed():
    assert [line.split()[0] for line in explain().splitlines()] == [lesson.name for lesson in LESSONS]


def test_a_claim_comes_with_its_counterexamples_and_its_lesson():
    text = explain("dp.bellman-contraction")
    for part in ("‖TQ₁−TQ₂‖_∞ ≤ γ", "Broken variant:", "next state", "left = ", "Lesson: Why the Bellman"):
        assert part in text
    assert all(part in explain("errata.t1-*") for part in ("Erratum T1", "Counterexample:"))


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)
def test_a_lesson_reads_at_80_columns_with_no_latex_left(lesson):
    text = explain(lesson.name)
    assert max(map(len, text.splitlines())) <= 80
    assert not re.search(r"[\\$]|✗", text)
    assert "breaks first" in explain(lesson.name, "--drop", lesson.chains[0].drops[0].name)


@pytest.mark.parametrize("lesson", [x for x in LESSONS if x.chains[0].model], ids=lambda lesson: lesson.name)
def test_every_step_holds_on_a_users_model(lesson, tmp_path):
    rng = np.random.default_rng(0)
    allowed = np.arange(3) <= np.arange(7)[:, None]
    tc.save_mdp(
        tc.MDP(rng.dirichlet(np.ones(7), (7, 3)), rng.normal(size=(7, 3)), 0.99, allowed), tmp_path / "m.npz"
    )
    text = " ".join(explain(lesson.name, "--mdp", tmp_path / "m.npz").split())
    assert "S = 7, A = 3, γ = 0.99" in text and "rescaled" in text
    assert text.count("Every step holds") == len(lesson.chains)


def test_the_numbers_follow_the_discount():
    # The two tables are 1 apart, so the last line is γ itself.
    assert re.search(r"≤ γ ‖Q₁−Q₂‖_∞ +0\.37 ", explain("contraction", "--gamma", 0.37))


def test_an_answer_is_marked():
    assert "Right" in explain("overestimation", "--answer", "3/4")
    assert "Not yet" in explain("overestimation", "--answer", "0.7", status=1)
    assert "Not yet" in explain("contraction", "--answer", "43.9", status=1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["dp.vi-rat"], "did you mean"),
        (["dp"], "explain takes one"),
        (["optimism", "--drop", "luck"], "bonus or noiseless-rewards"),
        (["dp.variance", "--drop", "x"], "need a lesson"),
        (["preferences", "--gamma", "0.5"], "its own example"),
        (["contraction", "--gamma", "1"], "gamma"),
        (["contraction", "--answer", "1/0"], "takes a number"),
    ],
)
def test_a_wrong_call_says_what_would_work(words, message):
    with pytest.raises(tc.InputError, match=message):
        explain(*words)
