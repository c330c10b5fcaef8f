"""Results as terminal text, Markdown, LaTeX and pytest files."""

import dataclasses
import io
import re
import runpy
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from markdown_it import MarkdownIt
from rich.console import Console

import theorycheck as tc
from theorycheck.engine.cases import Case, encode
from theorycheck.engine.loading import claims_in
from theorycheck.engine.rates import Comparison, Exponent
from theorycheck.engine.results import Record, Result
from theorycheck.report import export, markdown, terminal
from theorycheck.report.formulas import as_unicode

MDP = {
    "type": "mdp",
    "P": [[["1/3", "2/3"], ["1", "0"]], [["0", "1"], ["0", "1"]]],
    "r": [["1/7", "0"], ["1", "1"]],
    "gamma": "9/10",
    "allowed": [[True, True], [True, False]],
}
CASE = Case({"mdp": MDP, "x": {"type": "reals", "value": "5/8"}}, 4 / 3, "<=", 1.25, "[1]", "4/3", "5/4")
REFUTED = Result(
    id="mine.bound", verdict="refuted", certified=True, case=CASE, command="theorycheck check a.py"
)

LEMMAS = """
import theorycheck as tc
from theorycheck import spaces

@tc.claim("mine.sum", mdp=spaces.mdps(), Q=spaces.q_functions(), n=spaces.integers(1, 3),
          episodic=spaces.fixed("yes"), variants=[tc.Variant("it's halved", c=0.5)])
def bound(mdp, Q, n, episodic, c={c}):
    return tc.le(tc.solve(mdp).V.max() + 0 * n * Q.sum(), c / (1 - mdp.gamma))
"""


def printed(renderable):
    console = Console(file=io.StringIO(), width=80)
    console.print(renderable)
    return console.file.getvalue()


def everywhere(text):
    """A run with this text in every field that a user writes."""
    variant = Result(id=text, name=text, verdict="held", expected="refuted", reason=text)
    result = dataclasses.replace(
        REFUTED,
        **dict.fromkeys(("id", "title", "statement", "source", "reason", "scope", "command"), text),
        assumptions=[text],
        variants=[variant],
        notes={text: text, "test": text},
        exponents=[Exponent(text, 1, 0.9, 1.1, 1)],
        case=Case({text: {"type": "choice", "value": text}}, 2, "<=", 1, text),
    )
    model = {"name": text, "S": 1, "A": 1, "gamma": 0.5, "notes": [text], "V": [1], "policy": [0]}
    return Record(results=[result], command=text, model=model | {"states": [text], "actions": [text]})


def test_a_counterexample_is_listed_in_fractions():
    lines = [" ".join(line.split()) for line in terminal.describe(REFUTED).splitlines()]
    assert lines[0] == "✗ mine.bound: refuted (expected held)"
    start = lines.index("mdp: 2 states, 2 actions, γ = 9/10")
    assert lines[start + 2 : start + 6] == ["0 0 1/7 0 (1/3), 1 (2/3)", "0 1 0 0", "1 0 1 1", "x = 5/8"]
    assert "left = 4/3 ≈ 1.33333, right = 5/4 = 1.25" in lines
    assert lines[-1] == "Rerun: theorycheck check a.py"


def test_close_sides_get_the_digits_that_tell_them_apart():
    result = dataclasses.replace(REFUTED, case=Case({}, 1 + 1e-8, "<=", 1.0), tightness=1 + 1e-8)
    assert "left = 1.00000001, right = 1" in repr(result)
    assert "Tightness: 1.00000001" in repr(result)


def test_a_model_that_changes_with_the_step_lists_every_step():
    model = tc.FiniteHorizonMDP([[[1.0]]], [[[0.25]], [[0.75]]], 2)
    text = " ".join(repr(dataclasses.replace(REFUTED, case=Case(encode({"m": model})))).split())
    assert "H = 2, starts in 0 step state action reward next state 0 0 0 0.25 0 1 0 0 0.75 0" in text


def test_a_large_case_is_abridged_and_says_so():
    inputs = {"mdp": tc.MDP(np.full((50, 2, 50), 0.02), np.zeros((50, 2)), 0.5), "Q": np.zeros((50, 20))}
    result = dataclasses.replace(REFUTED, case=Case(encode(inputs)))
    text = repr(result)
    assert len(text.splitlines()) < 70
    assert all(more in text for more in ("76 more rows", "(42 more)", "12 more columns"))
    assert export.latex(result).count("($0.02$)") == 50 * 2 * 50


def test_measurements_notes_and_surviving_variants_are_shown():
    result = Result(
        id="rate",
        verdict="consistent",
        expected="consistent",
        exponents=[Exponent("in h", 3.02, 2.9, 3.1, 3, side="at most")],
        comparisons=[Comparison("error", 0.3, 0.2, 0.4, ">=", 0.1)],
        variants=[
            Result(id="rate", name="h²", verdict="inconclusive", expected="refuted", reason="Too wide.")
        ],
        notes={
            "got": [1.5, 2.0],
            "likely cause": "a sign",
            "scores": {"tests": [{"name": "bonus", "score": 1}]},
        },
    )
    text = " ".join(repr(result).split())
    assert text.startswith("✗ rate: consistent, but 1 broken variant not refuted")
    for part in (
        "in h 3.02 [2.9, 3.1] ≤ 3 ≤ 3.5 consistent",
        "0.3 [0.2, 0.4] ≥ 0.1",
        "✗ h²: inconclusive Too wide.",
    ):
        assert part in text
    assert "Got = [1.5, 2] Likely cause: a sign Tests name score bonus 1" in text
    summary = printed(terminal.summary(Record(results=[result])))
    assert "1 not as expected" in summary
    assert "0 of 1 deliberately broken variant refuted" in summary


def test_describing_imports_no_plotting_or_templates():
    code = (
        "import sys, theorycheck as tc; repr(tc.Result(id='a', verdict='held', statement='$x$'));"
        "sys.exit(bool({'matplotlib', 'jinja2'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_table_keeps_a_long_id_and_its_verdict_at_80_columns():
    result = Result(id="z" * 90, verdict="inconclusive", cases=12_345_678, tightness=1.234e-12)
    text = printed(terminal.table(Record(results=[result])))
    assert max(map(len, text.splitlines())) <= 80
    assert text.count("z") == 90
    assert all(part in text for part in ("inconclusive", "12,345,678", "1.234e-12"))


@pytest.mark.parametrize(
    ("latex", "line"),
    [
        (r"$\|Q_1\|_\infty \le \frac{2\varepsilon}{1-\gamma}$", "‖Q₁‖_∞ ≤ 2ε/(1−γ)"),
        (r"$\frac{a+b}{2c}$", "(a + b)/(2c)"),
        (r"$\frac{1}{x}^2$", "(1/x)²"),
        (r"$\sqrt{SA} \log T$", "√(SA) log T"),
        (r"$\hat V^{\pi}(s) - V^*$", "V̂^π(s)−V*"),
        ("costs $5 or $6", "costs $5 or $6"),
        (r"$\misspelt{x}$ and $x^$", r"$\misspelt{x}$ and $x^$"),
        (r"$\def\a{\a\a}\a$", r"$\def\a{\a\a}\a$"),
    ],
)
def test_formulas_keep_their_meaning_on_one_line(latex, line):
    assert as_unicode(latex) == line


def test_terminal_markup_and_control_codes_stay_text():
    record = everywhere("[red]:smile:[/x]\x1b[2J\r\x9b\u202e")
    views = (terminal.table, terminal.summary, terminal.model)
    for text in (*(printed(view(record)) for view in views), repr(record.results[0])):
        assert r"[red]:smile:[/x]\x1b[2J" in text
        assert not re.search("[\x1b\r\x9b\u202e]", text)


@pytest.mark.parametrize(
    "text",
    [
        "<img src=x> ![a](b) [c](d) <x:y> &amp;",
        "a | b\n\n# c\n```\n<p>\n````",
        "*a* _b_ ~~c~~ `d` \\",
        "1. a",
        "- a",
        "---",
    ],
)
def test_markdown_stays_text(text):
    def shape(source):
        tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(source)
        return [(token.type, [child.type for child in token.children or ()]) for token in tokens]

    assert shape(markdown.page(everywhere(text))) == shape(markdown.page(everywhere("plain")))


def test_markdown_has_the_counterexample_and_the_settings():
    page = markdown.page(Record(results=[REFUTED], seed=7))
    assert "| 0 | 0 | 1/7 | 0 (1/3), 1 (2/3) |" in page
    assert "Seed 7, quick profile" in page


def test_latex_has_exact_fractions():
    table = export.latex(REFUTED)
    found = {Fraction(int(a), int(b)) for a, b in re.findall(r"\\frac\{(\d+)\}\{(\d+)\}", table)}
    assert found == set(map(Fraction, ["9/10", "1/7", "1/3", "2/3", "5/8", "4/3", "5/4"]))
    assert r"\^{V} \ensuremath{\geq} 0" in export.latex(dataclasses.replace(REFUTED, id="V̂ ≥ 0"))


def test_latex_stays_text():
    hostile, plain = (
        export.latex(everywhere(t).results[0]) for t in ("\\input{x}} % $ & # ^^5c _\n\n", "a_")
    )
    assert r"{\textbackslash}input\{x\}\}" in hostile
    bare = [re.sub(r"\\[{}%$&#_]|\{\\text\w+\}", "", source) for source in (hostile, plain)]
    assert [bare[0].count(c) for c in "\\{}%$&#^_\n"] == [bare[1].count(c) for c in "\\{}%$&#^_\n"]


def test_an_exported_test_fails_until_the_claim_is_mended(tmp_path):
    lemmas, test = tmp_path / "lemmas.py", tmp_path / "test_kept.py"
    lemmas.write_text(LEMMAS.format(c=0.9))
    result = tc.check(claims_in(lemmas)[0], cases=500)

    def run(result):
        test.write_text(export.pytest_source(dataclasses.replace(result, code="")), encoding="utf-8")
        next(f for name, f in runpy.run_path(str(test)).items() if name.startswith("test_"))()

    with pytest.raises(AssertionError, match="refuted"):
        run(result)
    lemmas.write_text(LEMMAS.format(c=1))
    run(result)
    with pytest.raises(AssertionError, match="refuted"):
        run(result.variants[0])


def test_stored_text_never_becomes_code(tmp_path, monkeypatch):
    text = "'''\"\"\"); raise SystemExit #\n{x}"
    monkeypatch.chdir(tmp_path)
    (tmp_path / text).touch()
    result = dataclasses.replace(everywhere(text).results[0], name=text, file=text, notes={})
    code = compile(export.pytest_source(result), "test", "exec")
    assert "SystemExit" not in next(c for c in code.co_consts if hasattr(c, "co_names")).co_names
    damaged = dataclasses.replace(REFUTED, case=Case({"x": {"type": "reals", "value": "1/exit()"}}))
    with pytest.raises(tc.InputError, match="damaged"):
        export.pytest_source(damaged)


@pytest.mark.parametrize("write", [export.latex, export.pytest_source])
def test_a_result_with_no_case_cannot_be_exported(write):
    with pytest.raises(tc.InputError, match="no stored case"):
        write(Result(id="a", verdict="held"))
