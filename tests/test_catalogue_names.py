"""The names of the catalogue's sides keep up with its code."""

import ast
import inspect

import numpy as np
import pytest

import theorycheck as tc
from theorycheck.claims import TIGHTEST, notation
from theorycheck.engine.cases import decode
from theorycheck.engine.probe import Probe
from theorycheck.engine.relations import Chance, Unmet, relations_of
from theorycheck.engine.sides import written_sides
from theorycheck.report.formulas import as_unicode

# Ids, since pytest would check a list of the claims themselves.
IDS = [claim.id for claim in tc.catalogue() if not claim.experimental]


def cases_of(claim):
    pins = [pin for name, pin in claim.pins.items() if not name or name.startswith(TIGHTEST)]
    return [*map(decode, pins), *claim.examples]


def sides(claim, inputs):
    """Each side's code and numbers at a case. A claim with high probability shows no sides."""
    probe, point = Probe(claim), claim.domain.point(inputs)
    if isinstance(returned := probe.call(point), Chance):
        return []
    found = []
    for place, relation in enumerate(relations_of(returned)):
        found += zip(written_sides(probe, point, place), (relation.lhs, relation.rhs), strict=True)
    return found


def test_each_table_is_a_claims_and_names_its_variants_alone():
    claims = {claim.id: claim for claim in tc.catalogue()}
    for id, table in notation.tables().items():
        inner = {key for key, value in table.items() if not isinstance(value, str)}
        assert inner <= {variant.name for variant in claims[id].variants}, id
        assert all(table[variant].keys() <= table.keys() for variant in inner), id


@pytest.mark.parametrize("id", IDS)
def test_every_side_has_a_name_and_every_name_a_side(id):
    (claim,) = tc.catalogue(id)
    seen = set(claim.spaces)
    for form in (claim, *map(claim.broken, claim.variants)):
        for inputs in cases_of(form):
            codes = {code for code, _ in sides(form, inputs)}
            assert not {code for code in codes - form.notation.keys() if not code.isdecimal()}
            seen |= codes
        assert not any("\\" in as_unicode(name) or "; " in name for name in form.notation.values())
    source = ast.parse(inspect.getsource(inspect.getmodule(claim.function)))
    # A relation that no stored case returns is still in the source.
    calls = [node for node in ast.walk(source) if isinstance(node, ast.Call)]
    written = {ast.unparse(x) for c in calls if ast.unparse(c.func) in ("le", "ge", "eq") for x in c.args}
    assert not claim.notation.keys() - seen - written


@pytest.mark.parametrize("id", IDS)
def test_a_variant_that_renames_sides_renames_each_that_it_changes(id):
    (claim,) = tc.catalogue(id)
    for variant in claim.variants:
        if not (renamed := notation.tables().get(claim.id, {}).get(variant.name)):
            continue
        broken = claim.broken(variant)
        inputs = cases_of(broken)[0]
        try:
            before = sides(claim.changed(**broken.spaces), inputs)
        except Unmet:  # the claim itself says nothing of this case
            continue
        for (code, new), (_, old) in zip(sides(broken, inputs), before, strict=False):
            same = np.shape(new) == np.shape(old) and np.allclose(new, old, rtol=1e-9, atol=1e-12)
            assert same or code in renamed, f"{variant.name} changes {code}"
