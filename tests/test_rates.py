"""Verdicts of experiments, and the coverage of their intervals."""

import dataclasses
import json
import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from theorycheck import InputError
from theorycheck.engine import rates
from theorycheck.engine.rates import Comparison, Estimate, Exponent, Findings, Plot, Series


@pytest.mark.parametrize(
    ("numbers", "side", "verdict"),
    [
        ((3.1, 2.9, 3.3), "equal", "consistent"),
        ((3.3, 3.2, 3.4), "equal", "inconclusive"),
        ((3.0, 2.4, 3.2), "equal", "inconclusive"),
        ((3.6, 3.4, 3.8), "equal", "inconclusive"),
        ((4.0, 3.8, 4.2), "equal", "refuted"),
        ((2.0, 1.8, 2.2), "equal", "refuted"),
        ((2.0, 1.0, 3.4), "at most", "consistent"),
        ((3.0, 2.0, 4.0), "at most", "inconclusive"),
        ((4.0, 3.8, 4.2), "at most", "refuted"),
        ((4.0, 3.8, 4.2), "at least", "consistent"),
        ((2.7, 2.6, 2.8), "at least", "inconclusive"),
        ((2.0, 1.8, 2.2), "at least", "refuted"),
    ],
)
def test_exponent_verdict(numbers, side, verdict):
    assert Exponent("h", *numbers, theory=3, side=side).verdict == verdict


def test_spacing_narrows_the_band():
    assert [Exponent("K", 0.8, 0.78, 0.82, 0.5, s).verdict for s in (2, 0.5)] == ["consistent", "refuted"]


@pytest.mark.parametrize(
    ("numbers", "verdicts"),
    [
        ((1.0, 0.9, 1.1), "ccc"),
        ((1 + 1e-13,) * 3, "ccc"),
        ((1 + 1e-6,) * 3, "crr"),
        ((0.8, 0.7, 0.9), "rcr"),
        ((5.0, 2.0, 99.0), "crr"),
        ((1.0, 0.0, 1.1), "ici"),
        ((1.0, 0.0, 9.0), "iii"),
    ],
)
def test_comparison_verdict(numbers, verdicts):
    assert "".join(Comparison("e", *numbers, r, 1).verdict[0] for r in (">=", "<=", "==")) == verdicts


def test_a_reference_of_zero_needs_a_resolution():
    assert Comparison("bias", 0, -0.1, 0.1, "==", 0).verdict == "inconclusive"
    assert Comparison("bias", 0, -0.1, 0.1, "==", 0, resolution=0.2).verdict == "consistent"


def test_findings_take_the_worst_verdict():
    good, vague, bad = (Exponent("h", x, x, x, 3) for x in (3, 3.4, 4))
    assert Findings([good]).verdict == "consistent"
    assert Findings([good, vague]).verdict == Findings(constants=[good]).verdict == "inconclusive"
    assert Findings([vague, bad]).verdict == "refuted"
    assert Findings([good], [rates.compare("e", 1, ">=", 2)]).verdict == "refuted"


def test_findings_are_plain_json():
    x = np.arange(1, 4)
    plot = Plot("t", "x", "y", [Series.of("s", x, [rates.proportion_interval(k, 9) for k in x])])
    findings = Findings([rates.fit_exponent("h", x, x**2, np.int64(2))], plots=[plot], trials=np.int64(5))
    text = json.dumps(dataclasses.asdict(findings), allow_nan=False)
    assert json.loads(text)["exponents"][0]["estimate"] == approx(2)


@pytest.mark.parametrize("count", [0, 1, 37, 100])
def test_proportions_leave_the_level_in_each_tail(count):
    rate = rates.proportion_interval(count, 100)
    tails = stats.binom.sf(count - 1, 100, rate.low), stats.binom.cdf(count, 100, rate.high)
    assert tails == approx((rates.LEVEL / 2 if count else 1, rates.LEVEL / 2 if count < 100 else 1), rel=1e-4)
    wider = rates.bounded_interval(count / 100, 100)
    assert wider.low - 1e-12 <= rate.low and rate.high <= wider.high + 1e-12
    assert wider.high - wider.low < 1.15 * (rate.high - rate.low)


@pytest.mark.parametrize("sign", [1, -1])
def test_means_of_squared_errors_are_covered_where_students_interval_fails(sign):
    x = sign * np.random.default_rng(0).normal(size=(5000, 200)) ** 2
    found = [rates.mean_interval(row, level=0.002) for row in x]
    assert sum(not e.low <= sign <= e.high for e in found) <= 10
    assert np.sum(np.abs(x.mean(1) - sign) > stats.t.isf(0.001, 199) * stats.sem(x, axis=1)) > 20


def test_slope_margin_matches_the_delta_method():
    x = np.array([1, 2, 4, 8])
    slope = rates.fit_slope(x, x**3, errors=1e-4 * x**3)
    margin = stats.norm.isf(rates.LEVEL / 2) * 1e-4 / (math.log(2) * math.sqrt(5))
    assert (slope.estimate, 3 - slope.low, slope.high - 3) == approx((3, margin, margin), rel=1e-3)


def test_samples_tell_three_from_four():
    h = np.array([10, 40, 160])
    squares = h[:, None] ** 4 * np.random.default_rng(0).normal(size=(3, 2000)) ** 2
    assert [rates.fit_exponent("h", h, squares, k).verdict for k in (4, 3)] == ["consistent", "refuted"]


def test_an_event_never_seen_gives_no_exponent():
    points = [rates.proportion_interval(k, 100) for k in (50, 0)]
    assert rates.fit_exponent("n", [1, 100], points, -1).verdict == "inconclusive"


def test_crossing():
    points = [Estimate("", y, y - 0.1, y + 0.1) for y in (0.8, 0.6, 0.4, 0.2)]
    found = rates.crossing([1, 4, 16, 64], points, 0.5)
    assert (found.low, found.estimate, found.high) == approx((4, 8, 16))
    assert rates.crossing([1, 4, 16, 64], points, 0.25).high > 1e50
    assert rates.crossing([1, 4, 16, 64], points, 0.95).low < 1e-50


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Estimate("c", math.nan, 0, 1), "c: estimate"),
        (lambda: Estimate("c", 2, 0, 1), "outside"),
        (lambda: Exponent("h", 1, 1, 1, 1, side="above"), "side must"),
        (lambda: Comparison("e", 1, 1, 1, "<", 1), "relation must"),
        (lambda: Series("s", [1, 2], [1]), "s: y must have shape"),
        (lambda: rates.fit_slope([1, 1], [1, 2]), "two different"),
        (lambda: rates.fit_slope([1, 2], [1, 0]), "positive"),
        (lambda: rates.fit_slope([1, 2], [1, 2, 3]), "expected 2 points"),
        (lambda: rates.proportion_interval(5, 4), "trials must"),
        (lambda: rates.mean_interval([1]), "at least two"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_pooled_parts_are_run_up_to_the_first_that_is_refuted():
    unsure = Findings([Exponent("vague", 1, 0, 2, 1)], trials=1)
    good, bad = (Findings([], [rates.compare("size", x, "<=", 1)], trials=10) for x in (0, 2))
    assert rates.pooled([good, unsure, good], "").verdict == "inconclusive"
    parts = iter([unsure, good, bad, good])
    found = rates.pooled(parts, "The rest.")
    assert (found.verdict, found.trials, found.not_shown) == ("refuted", 21, "The rest.")
    assert list(parts) == [good]
