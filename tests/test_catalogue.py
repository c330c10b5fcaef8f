"""The catalogue's own rules: every check can fail, is pinned, is run by one suite, and is documented."""

import inspect
import re
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import theorycheck as tc
from theorycheck.claims import TIGHTEST, TOPICS
from theorycheck.engine.cases import decode
from theorycheck.engine.loading import as_claims
from theorycheck.engine.proofs import unproved_step
from theorycheck.engine.results import standing
from theorycheck.engine.user_model import on_model

ROOT = Path(__file__).parents[1]
TOOL = runpy.run_path(str(ROOT / "tools" / "pages.py"))
pages = TOOL["pages"]
_CLAIMS = tc.catalogue()  # the underscore keeps the plugin from checking them all again

# These draw at random, or call a solver that stops at a tolerance, so a variant may be only suspect.
IN_FLOATS_ALONE = {
    "online.chain-convergence",
    "online.counts",
    "robust.chi2-duality",
    "robust.kl-duality",
    "rlhf.bounded-minimiser",
    "rlhf.vpo-direction",
}


def each(claims):
    return pytest.mark.parametrize("claim", claims, ids=lambda claim: claim.id)


@each(_CLAIMS)
def test_a_claim_is_stated_sourced_and_able_to_fail(claim):
    assert claim.title and claim.statement and claim.source
    assert claim.expected or claim.variants


@each([claim for claim in _CLAIMS if not claim.experimental])
def test_every_false_form_has_a_pin_inside_its_space(claim):
    false = {variant.name: claim.broken(variant) for variant in claim.variants}
    false |= {"": claim} if claim.expected else {}
    assert {name for name in claim.pins if not name.startswith(TIGHTEST)} == false.keys()
    for name, broken in false.items():
        enough = ("refuted", "suspect") if name and claim.id in IN_FLOATS_ALONE else ("refuted",)
        assert tc.replay(broken, decode(claim.pins[name])).verdict in enough, name


@each([claim for claim in _CLAIMS if any(name.startswith(TIGHTEST) for name in claim.pins)])
def test_a_stored_tightest_case_is_inside_its_space(claim):
    for name, pin in claim.pins.items():
        if name.startswith(TIGHTEST):
            claim.domain.point(decode(pin))  # raises if it is not


@pytest.mark.parametrize("id", ["pg.npg-rate", "pg.soft-npg-weighted-rate"])
def test_a_bound_that_fails_at_six_tenths_reports_more_tightness_than_that(id):
    [claim] = tc.catalogue(id)
    result = tc.check(claim.with_options(variants=(), cases=50))
    relation = claim.changed(factor=0.6)(**result.tightest)
    assert relation.lhs > relation.rhs and result.tightness > 0.6


def test_at_least_forty_claims_are_provable():
    provable = {claim.id for claim in _CLAIMS if claim.provable}
    assert len(provable) >= 40
    assert provable >= {
        "dp.bellman-contraction",
        "lemma.simulation",
        "lemma.performance-difference",
        "online.optimism-on-event",
        "offline.pessimism-on-event",
        "pg.npg-improvement",
        "robust.tv-weak-duality",
    }


@each([claim for claim in _CLAIMS if claim.provable])
def test_a_provable_claim_is_proved_for_every_size(claim):
    result = tc.prove(claim.with_options(variants=()))
    assert (result.verdict, result.every_size) == ("proved", True), result.reason


def test_a_provable_claim_needs_no_proof_on_one_model():
    rng = np.random.default_rng(0)
    mdp = tc.MDP(rng.dirichlet(np.ones(30), (30, 2)), rng.random((30, 2)), 0.9)
    result = tc.check(on_model(*tc.catalogue("dp.bellman-contraction"), mdp))
    assert result.expected == "held" and result.verdict in ("held", "proved")


@each([claim for claim in _CLAIMS if claim.proof])
def test_a_proof_does_not_also_prove_a_broken_variant(claim):
    taken = inspect.signature(claim.proof.function).parameters.keys()
    broken = [claim.broken(v) for v in claim.variants if v.changes.keys() & taken]
    assert broken, "no variant reaches the proof, so nothing shows that it can fail"
    for variant in broken:
        assert unproved_step(claim.proof, variant.knobs), variant.knobs


def test_every_claim_is_in_exactly_one_suite():
    files = [*(ROOT / "properties").glob("test_*.py"), *(ROOT / "lower_bounds").glob("test_*.py")]
    names = (item for file in files for item in runpy.run_path(str(file)).items())
    counts = Counter(claim.id for name, value in names for claim in as_claims(name, value))
    assert {claim.id: counts[claim.id] for claim in _CLAIMS if counts[claim.id] != 1} == {}


def test_claims_holds_declarations_alone():
    """Each module declares a claim, or holds the errata, spaces, proofs or wording of those beside it."""
    declaring = {Path(claim.code.co_filename).resolve() for claim in _CLAIMS}
    folder = Path(inspect.getfile(tc.catalogue)).resolve().parent
    others = {file for file in folder.rglob("*.py") if file.name != "__init__.py"} - declaring
    helping = {"shared", "setting", "proofs", "overview", "notation"}
    assert {file.stem for file in others} <= helping | {"sparse_model"}  # its claims are of a user's model


def test_every_erratum_appears_as_printed_and_corrected():
    printed = {claim.erratum.tag for claim in _CLAIMS if claim.erratum and claim.expected}
    assert printed == {claim.erratum.tag for claim in _CLAIMS if claim.erratum and not claim.expected}
    assert printed == {"E1", "E2", "E3", "E4", "E5", "E6", "E8", "T1", "T2", "T3", "T6"}


def test_seven_errata_are_errors_and_the_rest_harmless():
    errors = {c.erratum.tag for c in _CLAIMS if c.erratum and standing(c.erratum.kind) == "error"}
    assert errors == {"E1", "E2", "E3", "E4", "E5", "E6", "E8"}


_FOUND_CORRECT = tc.catalogue(*(id for ids in TOOL["CORRECT"].values() for id in ids))


@each([claim for claim in _FOUND_CORRECT if not (claim.provable or claim.exhaustive)])
def test_what_is_found_correct_without_a_proof_is_checked_tightly(claim):
    result = tc.check(claim.with_options(variants=(), proof=None))
    assert result.ok and result.relations
    assert [r for r in result.relations if r.sign != "==" and (r.ratio or 0) < TOOL["TIGHT"]] == []


@pytest.mark.parametrize("name", ["catalogue.md", "errata.md"])
def test_the_generated_pages_are_current(name):
    written = (ROOT / "docs" / name).read_text(encoding="utf-8")
    assert written == pages()[name], "run python tools/pages.py"


def test_the_errata_page_and_the_statements_name_only_real_claims():
    texts = [pages()["errata.md"], *(claim.statement for claim in _CLAIMS)]
    named = set(re.findall(rf"\b(?:{'|'.join(TOPICS)})\.[a-z][a-z0-9-]*", " ".join(texts)))
    assert "pg.npg-rate" in named and named <= {claim.id for claim in _CLAIMS}
