"""``theorycheck explain``, and the checking of a lesson's steps."""

import re

import numpy as np
import pytest
from typer.testing import CliRunner

import theorycheck as tc
from theorycheck import spaces
from theorycheck.cli import app
from theorycheck.engine.cases import decode
from theorycheck.engine.lessons import Chain, Drop, Line
from theorycheck.engine.worked_proofs import worked_proof
from theorycheck.lessons import LESSONS, lessons_for
from theorycheck.report import teaching


def explain(*words, status=0):
    outcome = CliRunner().invoke(app, ["explain", *map(str, words)], catch_exceptions=False)
    assert outcome.exit_code == status
    return outcome.stdout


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
    assert (proved["broken"], [line["slack"] for line in proved["lines"]]) == (None, [0, 0, 1.5])
    assert (dropped["broken"], dropped["entry"], proved["entry"]) == (1, [1], [1])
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
    for part in ("‖TQ₁−TQ₂‖_∞ ≤ γ", "Broken variant:", "next state", "Lesson: Why the Bellman"):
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
    assert re.search(
        r"≤ γ max_{s,a}\|Q₁\(s,a\) − Q₂\(s,a\)\| +0\.37 ", explain("contraction", "--gamma", 0.37)
    )


def test_a_step_that_breaks_elsewhere_says_where():
    def lines(x, top=1, higher=1):
        return [Line("", "x", x), Line("<=", "a", np.array([top, 1])), Line("<=", "b", np.array([1, higher]))]

    drops = [Drop("both", "", {"top": 0.25, "higher": 0.75})]
    example = {"x": np.array([0.5, 0.5])}
    run = Chain(lines, {"x": spaces.arrays(2)}, example=lambda _: example, drops=drops).worked()["runs"][1]
    assert teaching.reason(run, 1) == "Here 0.5 is more than 0.25."
    assert teaching.reason(run, 2) == "At the entry [1], 1 is more than 0.75."


MINE = """
import theorycheck as tc

@tc.claim(mdp=tc.spaces.mdps())
def at_most_the_horizon(mdp):
    print("noise")
    return tc.le(tc.solve(mdp).V, 1 / (1 - mdp.gamma))

@tc.claim(mdp=tc.spaces.mdps())
def at_most_one(mdp):
    return tc.le(tc.solve(mdp).V, 1)

def halves(x, by=2):
    return [tc.Line("", "x/2", x / by), tc.Line("<=", "x", x, "Halving shrinks.")]

drops = [tc.Drop("half", "", {"by": 0.5})]
chain = tc.Chain(halves, {"x": tc.spaces.reals(0, 1)}, example=lambda _: {"x": 0.5}, drops=drops)
"""


def test_a_users_claim_is_worked_on_their_model(tmp_path):
    (file := tmp_path / "mine.py").write_text(MINE)
    tc.save_mdp(tc.MDP([[[1.0]]], [[0.75]], 0.5), model := tmp_path / "m.npz")
    text = explain(file, "at_most_the_horizon", "--mdp", model)
    # V* = 0.75/(1 − ½). The reward is ¼ short of 1, and so V* is ½ short of the horizon.
    assert "V*(s): (1.5)" in text and "noise" not in text
    assert re.search(r" 1\.75 +slack 0\.25 ", text) and re.search(r"≤ 1/\(1−γ\) +2 +slack 0\.5 ", text)
    assert "no proof to work through" in explain(file, "at_most_one")
    assert re.search(r"≤ x +0\.5 +slack 0\.25", explain(file, "halves"))
    assert "Here 1 is more than 0.5." in explain(file, "halves", "--drop", "half")
    with pytest.raises(tc.InputError, match="has 3 claims"):
        explain(file)


@pytest.mark.parametrize(
    "id", ["lemma.simulation", "online.optimism-on-event", "robust.versus-standard", "pg.npg-improvement"]
)
def test_each_step_of_the_prover_holds_in_numbers(id):
    lines = [line for part in worked_proof(*tc.catalogue(id))["paragraphs"] for line in part["lines"]]
    assert any(line["slack"] > 0 for line in lines)
    for line in lines:
        rise = line["value"] - line["left_value"]
        assert line["holds"]
        assert rise == pytest.approx({"==": 0, "<=": 1, ">=": -1}[line["sign"]] * line["slack"], abs=1e-6)


def test_the_provers_numbers_are_those_of_value_iteration():
    proof = worked_proof(*tc.catalogue("dp.vi-rate"), gamma=0.5)
    case = decode(proof["inputs"])
    mdp, k, iterates = case["mdp"], case["k"], [case["Q0"]]
    for _ in range(80):
        iterates.append(mdp.r + 0.5 * mdp.P @ iterates[-1].max(axis=1))
    errors = [abs(Q - iterates[-1]).max() for Q in iterates]
    first, *_, last = proof["paragraphs"][-1]["lines"]
    assert (first["left_value"], last["value"]) == pytest.approx((errors[k + 1], 0.5 ** (k + 1) * errors[0]))
    assert last["formula"] == r"\gamma^{k + 1} \varepsilon"


def test_a_proof_with_no_chain_still_gives_its_slack():
    @tc.claim(x=spaces.reals(2, 2.01))
    def square(x):
        return tc.le(2 * x - 1, x * x)

    assert worked_proof(square)["paragraphs"][-1]["text"].endswith("the sides are 3 and 4, a slack of 1.")


def test_a_claim_has_one_proof():
    by_the_lesson, by_the_prover = explain("dp.bellman-contraction"), explain("dp.vi-rate")
    assert "The rewards cancel" in by_the_lesson and "on this example" not in by_the_lesson
    assert "The rewards cancel" not in by_the_prover and "theorycheck explain contraction" in by_the_prover
    assert max(map(len, by_the_prover.splitlines())) <= 80
    assert "checks each of its" in explain("online.chain-trajectory")


def test_an_answer_is_marked():
    assert "Right" in explain("overestimation", "--answer", "3/4")
    assert "Not yet" in explain("overestimation", "--answer", "0.6", status=1)
    assert "Right" in explain("exploration", "--answer", "1,024")
    assert "Not yet" in explain("exploration", "--answer", "1023", status=1)
    assert "Not yet" in explain("contraction", "--answer", "43.9", status=1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["dp.vi-rat"], "did you mean"),
        (["dp"], "explain takes one"),
        (["optimism", "--drop", "luck"], "bonus or noiseless-rewards"),
        (["dp.variance", "--drop", "x"], "need a lesson"),
        (["preferences", "--gamma", "0.5"], "its own example"),
        (["dp.variance", "--gamma", "0.5"], "no discounted model"),
        (["dp.vi-rate", "--gamma", "0.99999"], "declared for γ from 0 to 0.9999"),
        (["dp.vi-rate", "dp.pi-rate"], "one lesson or claim"),
        (["--gamma", "0.5"], "need a claim or a lesson"),
        (["contraction", "--gamma", "1"], "gamma"),
        (["contraction", "--answer", "1/0"], "takes a number"),
    ],
)
def test_a_wrong_call_says_what_would_work(words, message):
    with pytest.raises(tc.InputError, match=message):
        explain(*words)


def test_an_example_has_no_zero_that_hides_a_term():
    @tc.claim(a=spaces.reals(0, 3), b=spaces.reals(0, 3))
    def means(a, b):
        return tc.le(a * b, (a * a + b * b) / 2)

    assert all(decode(worked_proof(means)["inputs"]).values())


def test_a_models_names_are_matched_to_the_numbers_in_a_proof(tmp_path):
    (model := tmp_path / "shop.csv").write_text(
        "state,action,next_state,probability,reward\nshut,wait,open,1,0\nopen,wait,shut,1,1\n"
    )
    (file := tmp_path / "mine.py").write_text(MINE)
    text = explain(file, "at_most_the_horizon", "--mdp", model, "--gamma", 0.5)
    assert "Its states are numbered 0 = shut, 1 = open." in text and "0 = wait." in text
    assert "V*(s): (0.6667, 1.333)" in text  # V(open) = 1/(1 − γ²)
    assert "at most the horizon" not in text  # a title that only repeats the id


def test_outcome_chooses_among_a_files_models(tmp_path):
    (model := tmp_path / "two.csv").write_text("s,a,sp,p,r,idoutcome\na,x,a,1,1/4,0\na,x,a,1,3/4,1\n")
    (file := tmp_path / "mine.py").write_text(MINE)
    for outcome, value in ((0, "0.5"), (1, "1.5")):  # r/(1 − γ)
        text = explain(file, "at_most_the_horizon", "--mdp", model, "--gamma", 0.5, "--outcome", outcome)
        assert re.search(rf"V\*\(s\): \(?{value}\b", text)
    with pytest.raises(tc.InputError, match="--outcome goes with --mdp"):
        explain("simulation", "--outcome", 1)
