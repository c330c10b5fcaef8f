"""Store the catalogue's counterexamples and tightest cases, so that no run depends on a lucky search.

Run ``python tools/pin.py PATTERN…`` after adding a broken variant or an erratum. A pin that
still breaks its claim is kept; delete its file to search afresh.
The status is 1 if a false form did not fail.

With ``--tightest``, each inequality that a run leaves slack also gets a long search of its own. Its tightest
case is stored, and every later run starts from there.
"""

import argparse
import dataclasses
import functools
import json
import sys
from typing import Any

import theorycheck as tc
from theorycheck.claims import PINS, TIGHTEST, catalogue
from theorycheck.engine.relations import relations_of
from theorycheck.files import write_atomically

_TIGHT = 0.99  # a run that gets this far by itself needs no stored case
_LONGER = 10  # the long search, in the claim's own budgets


def counterexamples(claim: tc.Claim) -> dict[str, Any]:
    """A failing case for each false form of the claim, or None where none was found."""
    false = {"": claim} if claim.expected else {}
    false |= {variant.name: claim.broken(variant) for variant in claim.variants}
    pins = {}
    for name, broken in false.items():
        enough = ("refuted", "suspect") if name else ("refuted",)  # an erratum needs a certificate
        result = tc.check(broken.with_options(variants=()), seconds=10)
        print(f"{claim.id} [{name}]: {result.verdict} in {result.cases:,} cases. {result.reason}")
        pins[name] = result.case.inputs if result.case and result.verdict in enough else None
    return pins


def tightest_cases(claim: tc.Claim) -> dict[str, Any]:
    """The tightest case of each slack inequality."""
    claim, pins = claim.with_options(variants=(), proof=None, provable=False), {}
    for relation in tc.check(claim).relations:
        if relation.ratio is None or relation.ratio >= _TIGHT:
            continue
        result = tc.sharpen(only(claim, relation.label), cases=_LONGER * (claim.cases or 1000))
        print(f"{claim.id} [{relation.label}]: from {relation.ratio:.4g} to {result.tightness}")
        if result.verdict != "held":
            sys.exit(repr(result))
        if result.case:
            pins[TIGHTEST + relation.label] = result.case.inputs
    return pins


def only(claim: tc.Claim, label: str) -> tc.Claim:
    """The claim with one of its relations, which a tighter one would otherwise hide from the search."""

    @functools.wraps(claim.function)
    def one(**inputs: Any) -> list[tc.Relation]:
        relations = enumerate(relations_of(claim.function(**inputs)), 1)
        return [relation for place, relation in relations if label == (relation.label or f"relation {place}")]

    return dataclasses.replace(claim, function=one)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="ids, topics or globs; by default every claim")
    parser.add_argument(
        "--tightest", action="store_true", help="also store each slack relation's tightest case"
    )
    options, missing = parser.parse_args(arguments), False
    for claim in (claim for claim in catalogue(*options.patterns) if not claim.experimental):
        found = counterexamples(claim)
        missing |= None in found.values()
        pins = {name: pin for name, pin in claim.pins.items() if name in found or name.startswith(TIGHTEST)}
        pins |= {name: pin for name, pin in found.items() if pin is not None}
        if options.tightest and not claim.expected:
            pins |= tightest_cases(claim.with_options(pins=pins))
        lines = [f"{json.dumps(name, ensure_ascii=False)}: {json.dumps(pin)}" for name, pin in pins.items()]
        write_atomically(PINS / f"{claim.id}.json", "{\n" + ",\n".join(lines) + "\n}\n")
    return int(missing)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
