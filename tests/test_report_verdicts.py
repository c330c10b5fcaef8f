"""Suspect cases and domains in every view, exported tests, and outputs with a narrow encoding."""

import ast
import dataclasses
import io
import json
import os
import runpy
import subprocess
import sys

import pytest
from rich.console import Console
from typer.testing import CliRunner

import theorycheck as tc
from theorycheck.cli import app
from theorycheck.engine.cases import Case
from theorycheck.engine.loading import claims_in
from theorycheck.engine.results import Record, Result
from theorycheck.report import html, markdown, terminal
from theorycheck.report.folder import write_run
from theorycheck.report.formulas import as_html, as_unicode
from theorycheck.report.spelling import legible

CASE = Case({"x": {"type": "reals", "value": "5/8"}}, 2.0, "<=", 1.0)
SUSPECT = Result(id="doubted", verdict="suspect", reason="eigs has no exact form.", case=CASE)
HELD = Result(
    id="kept",
    verdict="held",
    domain="x from 0 to 1",
    variants=[
        dataclasses.replace(SUSPECT, id="kept", name="halved", expected="refuted"),
        Result(id="kept", name="negated", verdict="refuted", expected="refuted", certified=True, case=CASE),
    ],
)
RECORD = Record(results=[SUSPECT, HELD])

LEMMAS = '''
import theorycheck as tc
from theorycheck import spaces

@tc.claim(γ=spaces.reals(0, 1))
def small(γ):
    r"""Half is the most

    $\\gamma^2 \\le 1/2$
    """
    return tc.le(γ**2, 0.5, label="γ² ≤ ½")

@tc.claim(pi=spaces.policies(deterministic=True))
def first_action(pi):
    return tc.le(pi.max(), 0)
'''


def printed(*renderables):
    console = Console(file=io.StringIO(), width=80)
    console.print(*renderables)
    return console.file.getvalue()


def in_terminal(record):
    return printed(terminal.table(record), terminal.summary(record)) + "".join(map(repr, record.results))


@pytest.fixture
def lemmas(tmp_path):
    (tmp_path / "lemmas.py").write_text(LEMMAS, encoding="utf-8")
    return tmp_path / "lemmas.py"


@pytest.mark.parametrize("view", [in_terminal, html.page, markdown.page])
def test_a_suspect_is_shown_with_its_case_and_counted_apart(view):
    text = " ".join(view(RECORD).replace("\\", "").split())
    for part in (
        "suspect (expected held)",
        "eigs has no exact form.",
        "Suspect case, which exact arithmetic could not settle",
        "x = 5/8",
        "1 of 2 deliberately broken variants refuted, and 1 suspect",
        "1 of 1 counterexample certified",
        "x from 0 to 1",
    ):
        assert part in text
    assert "Tightest case</summary>" not in text


def test_the_table_of_a_run_states_each_domain():
    text = printed(terminal.table(RECORD))
    assert "kept: x from 0 to 1" in text
    assert "1/2, 1 suspect" in text


def test_the_page_can_filter_by_suspect():
    page = html.page(RECORD)
    assert 'value="suspect"' in page
    assert 'data-kinds="suspect unexpected"' in page


def test_a_suspect_case_is_saved_and_replayed(lemmas, tmp_path):
    case = Case({"γ": {"type": "reals", "value": "1"}})
    stored = Result(id="small", verdict="suspect", case=case, file=str(lemmas))
    write_run(Record(results=[stored]), tmp_path)
    saved = tmp_path / "counterexamples" / "small.json"
    ran = CliRunner().invoke(app, ["replay", str(saved), "--claims", str(lemmas)], catch_exceptions=False)
    assert (ran.exit_code, ran.stdout.splitlines()[0]) == (1, "✗ small: refuted (expected held)")


@pytest.mark.parametrize("flags", [[], ["--pytest"]])
def test_replaying_a_withdrawn_claim_says_that_it_is_gone(tmp_path, flags):
    write_run(Record(results=[Result(id="errata.e9-optimism", verdict="refuted", case=CASE)]), tmp_path)
    with pytest.raises(tc.InputError, match="e9-optimism is no longer in the catalogue"):
        CliRunner().invoke(app, ["replay", str(tmp_path), *flags], catch_exceptions=False)
    assert "x = " in CliRunner().invoke(app, ["replay", str(tmp_path), "--latex"]).stdout


def test_no_test_is_exported_for_a_withdrawn_variant(tmp_path):
    variant = Result(id="dp.series", name="gone", verdict="refuted", case=CASE)
    write_run(Record(results=[Result(id="dp.series", verdict="held", variants=(variant,))]), tmp_path)
    command = ["replay", str(tmp_path), "--variant", "gone", "--pytest"]
    with pytest.raises(tc.InputError, match="no longer has the variant 'gone'"):
        CliRunner().invoke(app, command, catch_exceptions=False)


def test_an_audit_that_held_states_what_it_reached():
    def backup(P, r, gamma, Q):
        return r + gamma * P @ Q.max(axis=1)

    result = tc.audit.bellman(backup, states=(2, 3), actions=2, gamma=0.5, cases=40, isolate=False)
    assert result.verdict == "held"
    assert result.domain.startswith("states 2 to 3; actions 2; γ 0.5; rewards ")


def exported(result, folder):
    (folder / "test_kept.py").write_text(result.to_pytest(), encoding="utf-8")
    return next(f for name, f in runpy.run_path(str(folder / "test_kept.py")).items() if name[:5] == "test_")


@pytest.mark.parametrize("with_code", [True, False])
def test_the_exported_test_of_a_deterministic_policy_fails(lemmas, tmp_path, with_code):
    result = tc.check(claims_in(lemmas)[1], cases=200)
    assert result.verdict == "refuted"
    with pytest.raises(AssertionError):
        exported(result if with_code else dataclasses.replace(result, code=""), tmp_path)()


@pytest.mark.parametrize("verdict", ["suspect", "inconclusive", "error", "refuted"])
def test_an_exported_test_passes_only_on_a_pass(lemmas, tmp_path, monkeypatch, verdict):
    test = exported(Result(id="small", verdict="refuted", case=CASE, file=str(lemmas)), tmp_path)
    monkeypatch.setattr(tc, "replay", lambda *_, **__: Result(id="small", verdict=verdict))
    with pytest.raises(AssertionError, match=verdict):
        test()


@pytest.mark.parametrize(
    ("text", "encoding", "spelt"),
    [
        ("✗ ‖Q₁‖ ≤ 2γV × 10⁻¹²", "ascii", "FAIL ||Q_1|| <= 2gamma V x 10^-12"),
        ("✓ x² ≥ εδ, V̂ ≈ ∞", "cp1252", "ok x² >= epsilon delta, V_hat ~= inf"),
        ("γⁿ⁺¹ √S 中", "ascii", r"gamma^(n+1) sqrt S \u4e2d"),
        ("γ ≤ 1", "utf-8", "γ ≤ 1"),
    ],
)
def test_what_an_encoding_lacks_is_spelt_out(text, encoding, spelt):
    assert legible(text, encoding) == spelt


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_narrow_encoding_loses_nothing(lemmas, tmp_path, encoding):
    def run(*arguments):
        environment = {**os.environ, "PYTHONIOENCODING": encoding}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True
        )
        assert b"Traceback" not in done.stderr
        return done.stdout

    code = "import lemmas, theorycheck as tc; r = tc.check(lemmas.small); r.save('r.json'); print(r)"
    text = run("-c", code).decode(encoding)
    assert text.startswith("FAIL small: refuted")
    assert "gamma ** 2 <= 0.5" in text
    assert "?" not in text
    source = run("-m", "theorycheck", "replay", "r.json", "--pytest", "--claims", "lemmas.py")
    assert "γ² ≤ ½" in {node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)}
    assert b"?" not in run("-m", "theorycheck", "explain", "dp.vi-rate").partition(b"Lesson")[0]


@pytest.mark.parametrize(
    ("latex", "line"),
    [
        (r"a \not\le b", "a ≰ b"),
        (r"a \not= b", "a ≠ b"),
        (r"a/\frac{b}{c}", "a/(b/c)"),
        (r"a/{\dfrac{b}{c}}", "a/(b/c)"),
        (r"\frac{a}{b}c + 2\frac12", "(a/b)c + 2(1/2)"),
        (r"\log\frac{a}{b} = \frac{\log a}{b}", "log(a/b) = (log a)/b"),
        (r"\frac{a \pm b}{c}", "(a±b)/c"),
        (r"\sqrt[n+1]{x}", "x^(1/(n+1))"),
        (r"{x^2}^3", "(x²)³"),
        (r"\overline{a+b}", "bar(a + b)"),
        (r"\phantom{-}x", "x"),
        (r"\cancel{x}", r"$\cancel{x}$"),
        (r"\mathbb E \mathbb R \mathcal S \mathcal{H}", "𝔼ℝ𝒮ℋ"),
    ],
)
def test_a_formula_takes_no_other_meaning_in_the_terminal(latex, line):
    assert as_unicode(f"${latex}$") == line


def test_the_page_has_styled_letters_and_loses_no_stroke():
    assert all(sign in as_html(r"$\mathbb E \mathcal S \mathbf 1 \not\le$") for sign in "𝔼𝒮𝟏≰")
    assert as_html(r"$\cancel{x}$") == r"<code>\cancel{x}</code>"


def test_points_that_name_no_part_are_refused(tmp_path):
    (tmp_path / "student.py").write_text("")
    command = ["audit", "grade-ucb-vi", str(tmp_path / "student.py"), "--json", "--option"]
    with pytest.raises(tc.InputError, match="points must give parts their worth"):
        CliRunner().invoke(app, [*command, "points=3"], catch_exceptions=False)
    ran = CliRunner().invoke(app, [*command, 'points={"bonus": 2, "whole": 3}'], catch_exceptions=False)
    assert json.loads(ran.stdout)["max_score"] == 5
