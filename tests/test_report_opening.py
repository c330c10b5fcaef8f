"""What a report says first, and whether its numbers say what they are."""

import html as entities
import re
from fractions import Fraction

import pytest
from typer.testing import CliRunner

import theorycheck as tc
from theorycheck import spaces
from theorycheck.claims import overview
from theorycheck.cli import app
from theorycheck.engine.cases import Case
from theorycheck.engine.rates import Exponent
from theorycheck.engine.results import Record, Result
from theorycheck.engine.run import declared
from theorycheck.report import cases, html, opening, sheets, wording


def text_of(record, tag="body"):
    inside = re.search(rf"(?s)<{tag}\b.*</{tag}>", html.page(record))[0]
    return " ".join(entities.unescape(re.sub(r"(?s)<script>.*</script>|<[^>]*>", "", inside)).split())


@pytest.fixture(scope="module")
def catalogue():
    """Every claim with the verdict that it expects. Nothing is run."""
    results = [Result(**fields, verdict=fields["expected"]) for fields in map(declared, tc.catalogue())]
    return Record(results=results, overview=overview.overview([result.id for result in results]))


def test_the_catalogue_opens_with_its_sources_headlines_and_errors(catalogue):
    header = text_of(catalogue, "header")
    assert "tabular reinforcement learning" in header and "Chi" in header and "Dean" in header
    assert "Statistical and Algorithmic Foundations" in header and "Exploration in MDPs" in header
    assert len(opening.headlines(catalogue)) == 6
    errata = {(c.erratum.tag, c.erratum.kind) for c in tc.catalogue("errata")}
    errors = {tag for tag, kind in errata if kind in ("wrong formula", "missing assumption")}
    assert set(re.findall(r"([A-Z]\d+), (?:wrong|missing)", header)) == errors
    assert f"{len(errors)} errors in the sources" in header


def test_every_pattern_of_the_overview_names_a_claim():
    for patterns in (*(patterns for *_, patterns in overview.HEADLINES), *overview.KEYWORDS.values()):
        assert tc.catalogue(*patterns)  # which refuses a pattern with no match


def test_only_true_statements_are_offered_as_corrections(catalogue):
    for result in filter(wording.is_erratum, catalogue.results):
        assert {other.expected for other in opening.counterparts(catalogue, result)} - {"refuted"}
        assert "refuted" not in {other.expected for other in opening.counterparts(catalogue, result)}


def test_a_users_run_opens_with_its_own_finding():
    held, refuted = (Result(id=name, verdict=name, file="mine.py") for name in ("held", "refuted"))
    header = text_of(Record(results=[held, refuted]), "header")
    assert "1 of 2 claims is refuted This run checks 2 claims from mine.py." in header
    audit = Result(id="audit.planner", title="plan as planner", verdict="held", informative=5)
    page = text_of(Record(results=[audit]))
    assert "plan as planner: held This run audits" in page and "variant" not in page


def test_a_models_report_explains_its_states_and_speaks_of_no_other_model(tmp_path):
    model = ["--mdp", "gym:FrozenLake-v1", "--gamma", "0.9", "--cases", "30", "--jobs", "1"]
    done = CliRunner().invoke(app, ["verify", "dp.bellman-contraction", *model, "--out", str(tmp_path)])
    assert done.exit_code == 0, done.output
    record = Record.load(tmp_path)
    solution, sink, *_ = sheets.users_model(record.model, 20)
    holes_and_goal = ["5", "7", "11", "12", "15"]
    assert [state for state, _, action in solution.rows if "none" in action] == [*holes_and_goal, "(end)"]
    assert "added to the source's 16" in sink.caption
    page = text_of(record)
    assert "≈1/3" in page and not re.search(r"\d{12}|variant|Headline", page)


@tc.claim(x=spaces.integers(0, 9), expected="refuted", notation={"x": "$n$", "x * x": "$n^2$"})
def squares(x, c=5):
    bound = c * x + 1
    return [tc.ge(x, 0), tc.le(x * x, bound, label="growth"), tc.eq(x, x)]


def test_sides_and_inputs_carry_their_names(tmp_path):
    tc.replay(squares, {"x": 6}).save(tmp_path / "case.json")
    (result,) = tc.load_results(tmp_path / "case.json")
    assert cases.sides(result.case) == "Claimed n² ≤ bound (growth); left = 36, right = 31"
    assert "n (x) = 6" in str(result)
    assert "Here n2 = 36 bound = 31" in text_of(Record(results=[result])).replace("36bound", "36 bound")


def test_a_call_over_several_lines_is_read_whole():
    @tc.claim(x=spaces.integers(0, 9))
    def spread(x):
        return {"γ": tc.le(x + 1,
                           x - 1, label="≤")}["γ"]  # fmt: skip

    case = tc.replay(spread, {"x": 2}).case
    assert (case.lhs_code, case.rhs_code) == ("x + 1", "x - 1")


def test_a_changed_claim_keeps_the_notation_of_its_inputs_alone():
    assert squares.changed(c=1).notation == {"x": "$n$"}
    with pytest.raises(tc.InputError, match="notation"):
        squares.with_options(notation={"x": 1})


@pytest.mark.parametrize(
    "function",
    [lambda x: list(map(tc.le, [x], [1])), lambda x: tc.le(*[x], *[1]), eval("lambda x: tc.le(x, 1)")],
)
def test_sides_that_the_code_does_not_spell_out_get_no_name(function):
    result = tc.replay(tc.claim(x=spaces.integers(0, 9))(function), {"x": 2})
    assert cases.sides(result.case) == "Claimed left ≤ right; left = 2, right = 1"


def test_a_fraction_is_called_approximate_only_where_it_is():
    case = Case({}, 0.5, "<=", 1 / 3, "", "1/2", "1/3")
    assert [side.value for side in cases.both_sides(case)] == ["= 1/2 = 0.5", "= 1/3 ≈ 0.333333"]
    stored = {"rho": {"type": "reals", "value": [str(Fraction(x)) for x in (1 / 3, 1 - 2**-53, 0.25)]}}
    shown = cases.for_reading(Case(stored), failing=True).inputs
    assert shown["ρ"]["value"] == ["≈1/3", "≈0.9999999999999999", "1/4"]


def test_an_exponent_stands_beside_its_band_and_level():
    exponents = [Exponent("a", 4.05, 4.01, 4.09, 4), Exponent("b", 0.4, 0.3, 0.5, 0.5, 0.5, "at most")]
    result = Result(id="rate", verdict="consistent", expected="consistent", exponents=exponents)
    for text in (text_of(Record(results=[result])), " ".join(str(result).split())):
        assert "[3.5, 4.5]" in text and "≤ 0.75" in text and "probability 1e-09" in text


def test_a_failure_rate_is_not_called_a_ratio_of_sides():
    @tc.claim(p=spaces.reals(0.04, 0.05))
    def rare(p):
        return tc.whp(lambda rng, n: tc.ge(rng.random(n), p), delta=0.2, batched=True)

    page = text_of(Record(results=[tc.check(rare)]), "main")
    assert "failures / δ" in page and "over the δ allowed" in page and "smaller side" not in page


def test_plots_of_one_title_are_told_apart():
    plots = [tc.Plot("Samples", x, "y", []) for x in ("h", "ε")]
    assert [wording.caption(plot, plots) for plot in plots] == ["Samples, against h", "Samples, against ε"]


def test_a_verdict_is_said_once():
    assert wording.explained(Result(id="a", verdict="proved", reason="Proved by hand.")) == (
        "Proved",
        "by hand.",
    )


def test_an_audits_tightness_is_its_error_over_what_is_allowed():
    text = text_of(Record(results=[Result(id="audit.bellman", verdict="held", tightness=0.25)]), "main")
    assert "0.25 (the largest error found, over the error allowed)" in text and "smaller side" not in text


def test_errata_go_by_number():
    errata = [{"tag": tag, "kind": "typo", "note": "", "standing": "error"} for tag in ("E10", "E9")]
    results = [Result(id=e["tag"], verdict="refuted", expected="refuted", erratum=e) for e in errata]
    assert opening.errata(Record(results=results), "error") == results[::-1]
    assert wording.topics(results)["Errata"] == results[::-1]


def test_a_relation_held_by_a_keyword_is_read_too():
    @tc.claim(x=spaces.integers(0, 9))
    def through(x, relation=tc.le):
        return relation(x + 1, x - 1)

    assert cases.sides(tc.replay(through, {"x": 2}).case).startswith("Claimed x + 1 ≤ x - 1;")


def test_an_input_that_is_its_own_symbol_is_named_once():
    notation = {"Q": "$Q$", "delta": r"$\delta$", "x": "$n$"}
    case = Case(dict.fromkeys(notation), notation=notation)
    assert list(cases.named(cases.for_reading(case, failing=False)).inputs) == ["Q", "δ", "n (x)"]


@pytest.mark.parametrize(
    ("note", "shown"),
    [
        ("the reward varies", "The reward varies."),
        ("VI-LCB assumes [0, 1]", "VI-LCB assumes [0, 1]."),
        ("step() disagrees", "step() disagrees."),
        ("γ is small.", "γ is small."),
    ],
)
def test_notes_on_a_model_are_sentences(note, shown):
    model = {"name": "m", "S": 1, "A": 1, "gamma": 0.5, "states": ["s"], "actions": ["a"]}
    assert sheets.users_model(model | {"V": [0], "policy": [0], "notes": [note]})[-1].caption == shown


def test_an_audit_says_its_name_once_and_its_failure_in_words():
    def gae(rewards, values, next_values, terminated, truncated, gamma, lam):
        return 0 * rewards

    result = tc.audit.gae(gae)
    assert (result.title, result.notes["failure"]) == ("gae", "wrong")
    assert "Failure: it returned a wrong answer" in text_of(Record(results=[result]))
