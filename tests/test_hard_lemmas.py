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
