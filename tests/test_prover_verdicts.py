"""The prover alone proves nothing that the project knows to be false, and cvc5 agrees with what it proves."""

import runpy
from pathlib import Path

import pytest

import theorycheck as tc
from theorycheck import spaces
from theorycheck.engine import proving

SUPPORT = runpy.run_path(str(Path(__file__).with_name("prover_support.py")))
second_opinion = SUPPORT["second_opinion"]

# The underscores keep the plugin from checking them all.
_LEMMAS = SUPPORT["lemmas"]()
_CATALOGUE = [claim for claim in tc.catalogue() if not claim.experimental]
_FALSE = {
    **{f"{lemma.claim.id}, {lemma.false}": lemma.at(lemma.false) for lemma in _LEMMAS},
    **{claim.id: claim for claim in _CATALOGUE if claim.expected},
    **{f"{claim.id}, {v.name}": claim.broken(v) for claim in _CATALOGUE for v in claim.variants},
}
_TRUE = [*(lemma.at(lemma.true) for lemma in _LEMMAS), *(claim for claim in _CATALOGUE if claim.provable)]


@pytest.mark.parametrize("name", _FALSE)
def test_nothing_false_is_proved_even_without_the_concrete_check(name, monkeypatch):
    monkeypatch.setattr(proving, "check", lambda *_, **__: True)
    assert tc.prove(_FALSE[name], seconds=0.3).verdict == "inconclusive"


def questions(result):
    return [question for question in result.to_smtlib().split("(reset)") if "(check-sat)" in question]


@pytest.mark.parametrize("claim", _TRUE, ids=lambda claim: claim.id)
def test_a_second_solver_answers_unsat_to_every_question(claim):
    result = tc.prove(claim, seconds=None if claim.provable else 2)
    if result.verdict != "proved" and not claim.provable:
        pytest.skip("it has no quick proof")
    assert result.verdict == "proved", result.reason
    assert {second_opinion(question) for question in questions(result)} <= {"unsat"}


@tc.claim(mdp=spaces.mdps(), Q=spaces.q_functions(), R=spaces.q_functions())
def _contraction(mdp, Q, R):
    return tc.le(abs(tc.bellman(mdp, Q) - tc.bellman(mdp, R)).max(), mdp.gamma * abs(Q - R).max())


@pytest.mark.parametrize("reason", ["the denial of the goal", "no entry exceeds the maximum"])
def test_the_second_solver_finds_a_solution_once_a_fact_is_removed(reason):
    asked = [question for question in questions(tc.prove(_contraction)) if f"; {reason}\n" in question]
    assert asked
    for question in asked:
        lines = question.splitlines()
        kept = [line for before, line in zip(["", *lines], lines, strict=False) if before != f"; {reason}"]
        assert (second_opinion(question), second_opinion("\n".join(kept))) == ("unsat", "sat")
