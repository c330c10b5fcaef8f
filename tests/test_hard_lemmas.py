"""The hard lemmas of the benchmark: each is false where it says, by a witness that no search supplied."""

import runpy
from pathlib import Path

import pytest

import theorycheck as tc

BENCHMARK = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "hard_lemmas.py"))
LEMMAS = BENCHMARK["LISTED"] | BENCHMARK["TUNING"] | BENCHMARK["HELD_OUT"]


@pytest.mark.parametrize("name", [name for name, lemma in LEMMAS.items() if lemma.witness])
def test_the_witness_breaks_the_false_constant_and_not_the_true_one(name):
    lemma = LEMMAS[name]
    result = tc.replay(lemma.at(lemma.false), lemma.witness)
    assert result.certified, result.reason
    if lemma.true is not None:
        assert tc.replay(lemma.at(lemma.true), lemma.witness).verdict == "held"


@pytest.mark.parametrize(
    "name",
    ["realisable_fitted_iteration", "approximate_value_iteration_6", "episodic_simulation", "doubling_sum"],
)
def test_the_search_finds_one_of_each_kind(name):
    lemma = LEMMAS[name]
    assert tc.check(lemma.at(lemma.false).with_options(cases=150_000)).certified
