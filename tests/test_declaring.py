"""Declaring and changing claims and chains: options, keywords, signs, and what a file holds."""

import numpy as np
import pytest

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine.loading import claims_in

UNIT = spaces.reals(0, 1)
OPTIONS = ["source", "cases", "id", "title", "statement", "expected", "variants", "examples", "proof", "pins"]
OPTIONS += ["theory", "oracle", "exhaustive", "function", "spaces", "knobs", "name", "pytestmark"]


def verdict(claim):
    return tc.check(claim, cases=60).verdict


@pytest.mark.parametrize("name", OPTIONS)
def test_a_keyword_named_like_an_option_reaches_the_function(name):
    function = eval(f"lambda x, {name}=1: tc.le(x, {name})")
    variants = [tc.Variant("half", **{name: 0.5}), tc.Variant("searched", **{name: UNIT})]
    claim = tc.claim("bound", x=UNIT, source="A book", variants=variants)(function)
    result = tc.check(claim, cases=60)
    assert [r.verdict for r in (result, *result.variants)] == ["held", "refuted", "refuted"]
    changed, printed = claim.changed(**{name: 0.5}), claim.as_printed("printed", "Half", **{name: 0.5})
    assert (verdict(changed), changed.source, changed.id) == ("refuted", "A book", "bound")
    assert (verdict(printed), printed.expected, printed.id) == ("refuted", "refuted", "printed")
    assert (printed.title, printed.variants) == ("Half", ())


@pytest.mark.parametrize("name", [*OPTIONS, "self"])
def test_an_input_may_be_named_like_an_option(name):
    claim = tc.claim(**{name: UNIT})(eval(f"lambda {name}: tc.le({name}, 1)"))
    assert verdict(claim) == "held"
    assert verdict(claim.changed(**{name: spaces.reals(0, 2)})) == "refuted"
    assert claim(**{name: 0.25}).lhs == 0.25
    with pytest.raises(tc.InputError, match="is an input"):
        claim.changed(**{name: 2})


def test_options_can_still_be_changed():
    claim = tc.claim(x=UNIT)(lambda x, source=1: tc.le(x, source))
    assert claim.changed(cases=7).cases == 7
    assert claim.with_options(source="A book").source == "A book"
    with pytest.raises(AttributeError, match="fixed"):
        claim.function = abs


def test_one_variant_example_or_assumption_needs_no_list():
    options = {"variants": tc.Variant("half", c=0.5), "examples": {"x": 0.75}, "assumptions": "x ≤ 1"}
    result = tc.check(tc.claim(x=UNIT, **options)(lambda x, c=1: tc.le(x, c)), cases=60)
    assert result.ok and len(result.variants) == 1 and result.assumptions == ("x ≤ 1",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variants": "half"}, "variants must be a list"),
        ({"variants": {"c": 0.5}}, "variants must be a list"),
        ({"variants": [{"c": 0.5}]}, "variants must be a list"),
        ({"variants": [tc.Variant("half", d=0.5)]}, "unknown input 'd'"),
        ({"variant": []}, "did you mean the option variants"),
        ({"examples": [0.5]}, "examples must be a list"),
        ({"assumptions": 3}, "assumptions must be a list"),
        ({"source": 0.5}, "source must be text"),
        ({"proof": abs}, "proof must be a tc.Proof"),
        ({"erratum": "E1"}, "erratum must be a tc.Erratum"),
        ({"exhaustive": "no"}, "exhaustive must be True or False"),
        ({"models_up_to": "many"}, "models_up_to"),
        ({"cases": 0.5}, "cases"),
        ({"theory": 3}, "theory must be a dictionary"),
    ],
)
def test_an_ill_typed_option_is_refused_at_the_claims_line(options, message):
    with pytest.raises(tc.InputError, match=rf"test_declaring.py:\d+: .*{message}"):
        tc.claim(x=UNIT, **options)(lambda x, c=1: tc.le(x, c))


def test_a_file_gives_its_marked_claims_its_chains_and_the_claims_in_its_classes(tmp_path):
    (tmp_path / "mixed.py").write_text("""
import pytest
import theorycheck as tc

unit = tc.spaces.reals(0, 1)

@pytest.mark.filterwarnings("ignore")
@tc.claim(x=unit)
def marked(x):
    return tc.le(x, 0.5)

def steps(x):
    return [tc.Line("", "x", x), tc.Line("<=", "1", 1)]

chain = tc.Chain(steps, {"x": unit})

class TestBounds:
    limit = 0

    @tc.claim(x=unit)
    def method(self, x):
        return tc.le(x, self.limit)
""")
    found = {claim.id: verdict(claim) for claim in claims_in(tmp_path / "mixed.py")}
    assert found == {"marked": "refuted", "steps": "held", "method": "refuted"}


def step(sign, shift):
    return tc.Chain(
        lambda h: [tc.Line("", "h", h), tc.Line(sign, "h + shift", h + shift)], {"h": spaces.reals(1, 9)}
    )


@pytest.mark.parametrize(
    ("signs", "true", "false"),
    [
        (["=", "==", " = "], 0, 1),
        (["<=", "≤", r"\le", r"\leq"], 1, -1),
        ([">=", "≥", r"\ge", r"\geq"], -1, 1),
    ],
)
def test_each_spelling_of_a_sign_means_that_sign(signs, true, false):
    for sign in signs:
        assert verdict(step(sign, true)) == "held"
        result = tc.check(step(sign, false), cases=60)
        assert result.verdict == "refuted" and result.certified


@pytest.mark.parametrize("sign", ["<", ">", "≈", "=>", "!=", "", None])
def test_any_other_sign_is_an_error_in_the_users_file(sign):
    result = tc.check(step(sign, 1), cases=60)
    assert result.verdict == "error" and "sign" in result.reason and "test_declaring.py" in result.reason


def test_a_chain_needs_two_lines():
    assert verdict(tc.Chain(lambda x: [tc.Line("", "x", x)], {"x": UNIT})) == "error"


def test_a_line_keeps_the_value_that_it_had():
    def shrinking(x):
        V = 2 * x
        first = tc.Line("", "V", V)
        V /= 8
        return [first, tc.Line("<=", "x", x)]

    assert verdict(tc.Chain(shrinking, {"x": spaces.arrays(2)})) == "refuted"


def test_a_chain_reports_the_slack_of_each_step():
    def squares(x, top=1):
        yield tc.Line("", "x^2", x**2)
        yield tc.Line("=", "x x", x * x)
        yield tc.Line("<=", "x", x)
        yield tc.Line("<=", "top", top)

    chain = tc.Chain(squares, {"x": spaces.arrays(2)}, cases=200)
    assert chain.slack({"x": np.array([0.5, 0.25])}) == [0, 3 / 16, 1 / 2]
    assert chain.slack({"x": np.array([1e-12, 0.5])})[1] == pytest.approx(1e-12, abs=0, rel=1e-9)
    assert min(chain.slack()) >= 0
    assert chain.changed(top=0.5).slack()[2] < 0
    assert chain.changed(top=0.5).worked()["runs"][0]["broken"] == 3
