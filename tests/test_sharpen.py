"""The best factor over a variable. Each expected factor is a closed form."""

import math
import re
from fractions import Fraction

import numpy as np
import pytest
import sympy
from typer.testing import CliRunner

import theorycheck as tc
from theorycheck import spaces
from theorycheck.cli import app
from theorycheck.engine.sharpening import curve
from theorycheck.engine.sharpening.guessing import guesses
from theorycheck.engine.sharpening.seeking import Seeker
from theorycheck.engine.sharpening.variable import settings_of, variable_of
from theorycheck.engine.sharpening.witnesses import witness

GAMMA = sympy.Symbol("gamma")
DISCOUNT, UNIT = spaces.discounts(0, 0.99), spaces.reals(0, 1)


def claim(function, **inputs):
    return tc.claim("bound", **(inputs or {"g": DISCOUNT, "x": UNIT}))(function)


def is_formula(text, expected):
    return sympy.simplify(sympy.sympify(text, {"gamma": GAMMA, "H": sympy.Symbol("H")}) - expected) == 0


@tc.claim(mdp=spaces.mdps(states=(2, 4), actions=2, gamma=(0.1, 0.9)), V=spaces.value_functions())
def _lookahead(mdp, V):
    best = tc.solve(mdp).V
    policy = (mdp.r + mdp.gamma * mdp.P @ V).argmax(1)
    return tc.le(abs(best - tc.evaluate(mdp, policy).V).max(), abs(V - best).max())


@pytest.fixture(scope="module")
def found():
    return tc.sharpen(_lookahead, over="gamma")


def test_the_error_and_its_measure_give_the_theorem(found):
    assert is_formula(found.formula, 2 * GAMMA / (1 - GAMMA)) and found.converged
    assert found.theorem.verdict == "proved" and found.theorem.every_size
    assert found.theorem.id != _lookahead.id  # the claim itself is false
    assert "check-sat" in found.theorem.to_smtlib()
    assert [e.estimate for e in found.exponents] == [1]


def test_a_case_that_is_said_to_attain_the_formula_does(found):
    attained = [setting for setting in found.settings if setting.sharp == "attained"]
    assert attained
    for setting in attained:
        gamma, case = Fraction(str(setting.value)), setting.case
        assert Fraction(case.exact_lhs) == 2 * gamma / (1 - gamma) * Fraction(case.exact_rhs) > 0
        assert setting.tightest["mdp"].gamma == setting.value


def test_a_formula_says_where_the_claim_holds(found):
    [crossing] = found.crossings
    assert crossing.estimate == crossing.low == 1 / 3 < crossing.high < 0.34
    assert "proved for 0.1 ≤ γ ≤ 1/3" in found.holds and "fails, in exact arithmetic" in found.holds


def test_a_crossing_lies_between_a_proof_and_a_failure():
    """The formula 20γ passes 1 at 0.05, but the factor only at √0.005."""
    bent = claim(lambda g, x: tc.le(x * np.minimum(20 * g, 200 * g * g), 1))
    found = tc.sharpen(bent, over="gamma", at=[0.1, 0.25, 0.5, 0.75, 0.9])
    [crossing] = found.crossings
    assert found.formula == "20*gamma" and crossing.low == 0.05 and 0.005**0.5 < crossing.high < 0.1


def test_a_root_of_the_formula_with_no_failure_beyond_it_is_no_crossing():
    capped = claim(lambda g, x: tc.le(x * np.minimum(1.25 * g, 1), 1))
    found = tc.sharpen(capped, over="gamma", at=[0.1, 0.25, 0.5, 0.75])
    assert found.formula == "5*gamma/4" and not found.crossings and "fails" not in found.holds


def test_a_falling_formula_holds_from_a_count_on():
    found = tc.sharpen(claim(lambda v: tc.le(2.5 * v[0] / len(v), v.max()), v=spaces.arrays("S")), over="S")
    assert "proved for 3 ≤ S ≤ 6" in found.holds and [(c.low, c.high) for c in found.crossings] == [(2, 3)]


@pytest.mark.parametrize(
    "factor",
    [lambda g: np.minimum(1 / (1 - g), 500), lambda g: np.minimum(g, 20 * g * g)],
    ids=["near 1", "near 0"],
)
def test_a_factor_that_changes_form_outside_the_default_settings_has_no_formula(factor):
    bent = claim(lambda g, x: tc.le(x * factor(g), 1), g=spaces.discounts(0, 0.9999), x=UNIT)
    found = tc.sharpen(bent, over="gamma", cases=10_000)
    assert found.formula is None and not found.exponents and "fall well below it" in found.reason


def test_an_exponent_is_not_bent_by_lower_order_terms():
    """The slopes of H(H + 1)/2 are about 1.8 at these sizes."""
    total = claim(lambda w: tc.le(np.cumsum(w).sum(), w.max()), w=spaces.arrays("H", H=(1, 5)))
    found = tc.sharpen(total, over="H", cases=12_000)
    [exponent] = found.exponents
    assert found.formula is None and exponent.low < 1.8 and exponent.estimate == exponent.high == 2


def test_it_is_shown_with_its_proof_and_plot(found):
    assert all(part in str(found) for part in (found.formula, "Proof.", "a case that attains it"))
    assert all(part in found._repr_html_() for part in (found.formula, "Proof", "<svg"))
    points, line = found.plots[0].series
    assert np.allclose(line.y, 2 * (np.array(line.x) - 1))  # 2γ/(1−γ) = 2(h − 1)
    assert np.allclose(points.y, 2 * (np.array(points.x) - 1), rtol=1e-3)


def test_a_factor_that_no_case_attains_comes_with_its_limit():
    found = tc.sharpen(claim(lambda g, x: tc.le(g * x * (1 - x), (1 - g) * x)), over="gamma")
    assert is_formula(found.formula, GAMMA / (1 - GAMMA))
    assert {s.sharp for s in found.settings} == {"limit"} and found.settings[0].limit == {"x": "0"}
    assert all(s.case.lhs < s.bound * s.case.rhs for s in found.settings)
    assert "x → 0" in " ".join(str(found).split())


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda g, x: tc.le(g * x, 1 - g), spaces.reals(0, 0.9999999)),
        (lambda g, x: tc.le(g * x * (1 - x), (1 - g) * x), spaces.reals(1e-9, 1)),
        (lambda g, x: tc.le(x * np.minimum(g, 0.98), 1), UNIT),
    ],
    ids=["short of the end", "short of the limit", "sharp only for most discounts"],
)
def test_a_proved_bound_that_is_not_sharp_is_no_formula(function, x):
    found = tc.sharpen(claim(function, g=DISCOUNT, x=x), over="gamma", cases=25_000)
    assert found.formula is None and found.theorem is None
    assert "is proved as an upper bound for every size, but was not shown to be sharp" in found.reason


def test_a_guess_that_fails_only_beyond_the_sizes_searched_is_no_formula():
    two = claim(lambda g, v: tc.le(g * v.sum(), v.max()), g=DISCOUNT, v=spaces.arrays("n", n=(1, 2)))
    found = tc.sharpen(two, over="gamma", cases=10_000)
    assert [s.ratio for s in found.settings] == pytest.approx([2 * s.value for s in found.settings])
    assert found.formula is None and "2*gamma fits the ratios" in found.reason


def test_a_guess_that_fails_between_the_settings_is_no_formula():
    spiked = claim(lambda g, x: tc.le(x * (g + np.maximum(0, 0.01 - abs(g - 0.6))), 1))
    found = tc.sharpen(spiked, over="gamma", cases=10_000)
    assert found.formula is None and "gamma fits the ratios, but is only a guess" in found.reason


def test_an_assumed_equality_is_met_exactly():
    def fixed_point(g, x, v):
        tc.assume(tc.eq(v, x + g * v))
        return tc.le(v, x)

    found = tc.sharpen(claim(fixed_point, g=DISCOUNT, x=UNIT, v=spaces.reals(0, 200)), over="gamma")
    assert is_formula(found.formula, 1 / (1 - GAMMA))


def test_a_case_that_only_floats_cannot_compute_is_passed_over():
    root = claim(lambda g, x: tc.le(g * x + np.sqrt((x + 0.1) - x - 0.1), 1))  # the root of exactly 0
    found = tc.sharpen(root, over="gamma", at=[0.5, 0.75], cases=1000)
    assert [s.ratio for s in found.settings] == pytest.approx([0.5, 0.75], rel=0.02)


def test_a_limit_stays_at_its_setting():
    """The ratio would reach 1 at a = 1, which the setting is near to but short of."""
    short = claim(lambda a, x: tc.le(a * x, 1), a=UNIT, x=UNIT)
    seeker = Seeker(short, variable_of(short, "a"), 0, lambda _: None)
    start = seeker.certified(short.domain.point({"a": 0.9995, "x": 1.0}), 0)
    assert start.ratio == 0.9995 and witness(seeker, start, 0.9995, Fraction(1), 1e-2, 200) is None


def test_over_a_size():
    returns = claim(lambda m: tc.le(tc.solve(m).V[0].max(), m.r.max()), m=spaces.finite_horizon_mdps())
    found = tc.sharpen(returns, over="H")
    assert found.formula == "H" and [s.ratio for s in found.settings] == [1, 2, 3, 4, 5]


def test_over_an_input_with_no_formula():
    root = claim(lambda n, x: tc.le(x * np.sqrt(n), 3), n=spaces.integers(1, 100), x=UNIT)
    found = tc.sharpen(root, over="n", at=[1, 4, 25, 100], cases=8000)
    assert found.formula is None and found.converged
    assert found.exponents[0].estimate == pytest.approx(0.5)
    assert [(c.low, c.high) for c in found.crossings] == [(9, 10)]


def test_a_search_that_has_not_converged_fits_no_exponent_and_clears_no_setting():
    found = tc.sharpen(_lookahead, over="gamma", cases=60)
    assert not found.converged and not found.exponents and found.formula is None and not found.crossings
    assert "has not converged" in str(found) and "No counterexample" not in found.holds


def test_sweeps_that_disagree_have_not_converged(monkeypatch):
    sweep, shares = curve.sweep, iter([0.5, 1, 0.7, 0.6, *[0.4] * 100])

    def unlucky(*args, **options):
        share = next(shares)
        return [
            found and type(found)(found.point, share * found.ratio, found.replay)
            for found in sweep(*args, **options)
        ]

    monkeypatch.setattr(curve, "sweep", unlucky)
    found = tc.sharpen(claim(lambda g, x: tc.le(x, np.sqrt(1 - g))), over="gamma", cases=12_000)
    assert not found.converged and not found.exponents


def test_growth_that_is_no_power_has_no_exponent():
    doubling = claim(lambda k, x: tc.le(2**k * x, 1), k=spaces.integers(1, 12), x=UNIT)
    found = tc.sharpen(doubling, over="k", cases=8000)
    assert found.converged and not found.exponents and "no power law" in found.reason


def test_a_measure_that_does_not_control_the_error():
    found = tc.sharpen(claim(lambda g, x: tc.le(g, x)), over="gamma", cases=5000)
    assert {s.ratio for s in found.settings} == {math.inf} and "No factor will do" in found.reason
    found = tc.sharpen(claim(lambda g, x: tc.le(x, x * x)), over="gamma", cases=15_000)
    assert not found.converged and not found.exponents and "no finite factor" in found.reason


def test_the_same_seed_gives_the_same_result():
    first, second = (tc.sharpen(_lookahead, over="gamma", at=[0.3, 0.8], cases=600, seed=3) for _ in range(2))
    assert first == second and first.settings[0].ratio > 0


@pytest.mark.parametrize(
    "expected",
    [
        "2*gamma**3/(1 - gamma)**2",
        "(1 + gamma)/(1 - gamma)",
        "gamma/(8*(2 - gamma))",
        "20/19",
        "(10 - 7*gamma)/(13 + gamma)",
        "1 - gamma**5",
    ],
)
def test_a_guess_reads_as_it_computes(expected):
    expected, values = sympy.sympify(expected, {"gamma": GAMMA}), [0.1, 0.25, 0.5, 0.75, 0.9, 0.95]
    guess = guesses(values, [0.99999 * float(expected.subs(GAMMA, x)) for x in values], 0.02)[0]
    assert is_formula(guess.text("gamma"), expected)
    assert guess.at(Fraction(2, 7)) == expected.subs(GAMMA, sympy.Rational(2, 7))


@pytest.mark.parametrize("ends", [(0, 0.9999), (0.5, 0.95), (0.99, 0.9999), (0, 0.05), (1 / np.e, 0.37)])
def test_the_default_settings_lie_in_the_declared_range(ends):
    variable = variable_of(claim(lambda g: tc.le(g, 1), g=spaces.discounts(*ends)), "g")
    values = settings_of(variable, None)
    assert len(values) >= 6 and ends[0] <= values[0] and values[-1] <= ends[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"over": "H"}, "no discount, size or input of that name; give one of 'S', 'gamma'"),
        ({"over": "A"}, "its spaces fix A = 2"),
        ({"over": "V"}, "V is not a single number"),
        ({"over": ["gamma"]}, "over is one name"),
        ({"at": [0.5, 0.6]}, "at gives the values of what over names"),
        ({"over": "gamma", "at": 0.5}, "at is a list"),
        ({"over": "gamma", "at": [0.5]}, "at least two"),
        ({"over": "gamma", "at": [0.5, 0.99]}, "outside the claim's range"),
        ({"over": "S", "at": [2, 2.5]}, "whole number"),
    ],
)
def test_a_wrong_call_says_why(options, message):
    with pytest.raises(tc.InputError, match=re.escape(message)):
        tc.sharpen(_lookahead, **options)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda g, x: tc.eq(x, x), "an equation has no factor"),
        (lambda g, x: tc.whp(lambda rng: tc.le(rng.random(), 1), delta=0.1), "a probabilistic claim"),
        (lambda g, x: tc.le(x - 3, x - 2), "the larger side can be negative"),
        (lambda g, x: tc.le(x.missing, 1), r"test_sharpen.py:\d+: AttributeError"),
    ],
)
def test_a_claim_with_no_factor_says_why(function, message):
    with pytest.raises(tc.InputError, match=message):
        tc.sharpen(claim(function), over="gamma")


def test_the_command(tmp_path):
    file, plot = tmp_path / "mine.py", tmp_path / "factor.svg"
    file.write_text(
        "import theorycheck as tc\n"
        "@tc.claim('<b>', g=tc.spaces.discounts(), x=tc.spaces.reals(0, 1))\n"
        "def series(g, x):\n"
        "    return tc.le(x / (1 - g), 2)\n"
    )
    done = CliRunner().invoke(app, ["sharpen", str(file), "--at", "0.2,0.5,0.8,0.9", "--plot", str(plot)])
    assert done.exit_code == 0 and "<b>: the best factor is 1/(2*(1 - gamma))" in done.stdout
    assert "<svg" in plot.read_text()
    assert CliRunner().invoke(app, ["sharpen", str(file), "--cases", "5"]).exit_code == 1


def test_a_name_stays_text_in_a_notebook():
    found = tc.sharpen(_lookahead.with_options(id="<script>"), over="gamma", cases=20)
    assert "<script>" not in found._repr_html_()
