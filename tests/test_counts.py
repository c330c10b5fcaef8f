"""What a result says of its own evidence: where a failure came from, and how tight each relation was."""

from pathlib import Path

import pytest
from rich.console import Console

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine.results import Record
from theorycheck.report import markdown, terminal, wording


def bounds():
    @tc.claim(x=spaces.reals(0, 1), variants=[tc.Variant("half", c=0.5)], remark="Read on [0, 1].", cases=400)
    def three_relations(x, c=1):
        return [tc.le(x, c, label="range"), tc.le(x * (1 - x), 1), tc.eq(x + x, 2 * x)]

    return three_relations


def rate():
    variants = [
        tc.Variant("another exponent", theory={"in n": 3}),
        tc.Variant("another ceiling", ceiling=1),
        tc.Variant("another method", power=3),
    ]

    @tc.experiment(variants=variants)
    def squares(run, power=2, ceiling=4):
        at_two = tc.Comparison("at 2", *[2**power] * 3, "<=", ceiling)
        return tc.Findings([tc.Exponent("in n", power, power, power, 2)], [at_two])

    return squares


def test_a_search_and_a_pin_are_told_apart():
    [searched] = tc.check(bounds()).variants
    [pinned] = tc.check(bounds().with_options(pins={"half": searched.case.inputs})).variants
    assert (searched.found_by, pinned.found_by) == ("search", "pin")


def test_a_pin_that_no_longer_fails_gets_no_credit():
    [variant] = tc.check(bounds()).variants
    stale = bounds().with_options(variants=[tc.Variant("half", c=0.5, x=spaces.reals(0.51, 0.52))])
    [result] = tc.check(stale.with_options(pins={"half": variant.case.inputs})).variants
    assert result.found_by == "search"


def test_a_relabelling_and_a_measurement_are_told_apart():
    assert [v.found_by for v in tc.check(rate()).variants] == ["relabelling", "relabelling", "measurement"]


def test_the_totals_count_each_way_apart():
    totals = wording.totals(Record(results=[tc.check(bounds()), tc.check(rate())]))
    [line] = [fact for fact in totals.trust if "deliberately" in fact]
    assert "1 found by a fresh search, 1 measured afresh, 2 made by relabelling" in line


def test_the_table_counts_each_way_apart():
    console = Console(width=80, record=True)
    console.print(terminal.table(Record(results=[tc.check(rate())])))
    text = console.export_text()
    assert "3/3 (1m 2r)" in text and "m, measured afresh" in text


def test_each_relation_has_its_own_tightness():
    result = tc.check(bounds())
    ratios = {relation.label: relation.ratio for relation in result.relations}
    assert ratios == {"range": 1, "relation 2": pytest.approx(0.25, abs=1e-3), "relation 3": None}
    assert "By relation: relation 2: 0.2" in repr(result)


def test_a_floor_of_zero_is_not_called_slack():
    @tc.claim(x=spaces.reals(0, 1), cases=100)
    def not_negative(x):
        return tc.ge(x, 0)

    assert [relation.ratio for relation in tc.check(not_negative).relations] == [None]


def test_a_trivial_case_lends_a_relation_no_tightness():
    @tc.claim(x=spaces.reals(0, 1), cases=300)
    def trivial_above_half(x):
        return [tc.le(x, 1, informative=x <= 0.5, label="lower half"), tc.le(x, 1, label="all")]

    ratios = {relation.label: relation.ratio for relation in tc.check(trivial_above_half).relations}
    assert 0.4 < ratios["lower half"] <= 0.5 and ratios["all"] == 1


def test_a_claim_is_at_least_as_tight_as_its_variants_pins_show():
    @tc.claim(n=spaces.integers(0, 10**9), variants=[tc.Variant("half", c=0.5)], cases=50)
    def needle(n, c=1):
        return tc.le(0.9 if n == 123_456_789 else 0.1, c)

    pin = tc.replay(needle.changed(c=0.5), {"n": 123_456_789}).case.inputs
    assert tc.check(needle.with_options(pins={"half": pin})).tightness == pytest.approx(0.9)


def test_the_fields_are_stored_and_shown(tmp_path):
    result = tc.check(bounds().with_options(erratum=tc.Erratum("T9", "typo", "A slip.")))
    result.save(tmp_path / "result.json")
    assert tc.load_results(tmp_path / "result.json") == [result]
    for text in (repr(result), markdown.page(Record(results=[result]))):
        assert all(part in text for part in ("harmless slip", "Remark: Read on", "found by a fresh search"))


def test_an_early_file_claims_no_origin_for_its_variants():
    record = Record.load(Path(__file__).parent / "fixtures" / "results-format-1.json")
    variants = [variant for result in record.results for variant in result.variants]
    assert variants and wording.origins(variants) == {}
