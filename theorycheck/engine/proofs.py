"""A proof that an author wrote for sympy."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from theorycheck.engine.claims import Claim, Proof
from theorycheck.engine.outcomes import Outcome, unproved
from theorycheck.engine.relations import Relation, relations_of


def with_note(claim: Claim, proof: Proof, outcome: Outcome) -> Outcome:
    """What a `Proof` adds to a claim that has held.

    It is a second function, so it cannot settle the claim.
    """
    if gap := unproved_step(proof, claim.keywords):
        return outcome | unproved(gap)
    return outcome | {"reason": f"{outcome['reason']} sympy establishes its proof for {proof.scope}."}


def unproved_step(proof: Proof, keywords: Mapping[str, Any]) -> str | None:
    """The first relation of a proof that sympy cannot establish, or None if it establishes them all."""
    taken = inspect.signature(proof.function).parameters
    return _unproved(relations_of(proof.function(**{n: keywords[n] for n in keywords if n in taken})))


def _unproved(relations: list[Relation]) -> str | None:
    import sympy

    if not relations:
        return "the proof has no relations"
    for relation in relations:
        sides = [
            np.asarray(getattr(side, "tolist", lambda s=side: s)(), dtype=object)
            for side in relation.ordered()
        ]
        for small, large in np.broadcast(*sides):
            slack = sympy.sympify(large, strict=True) - sympy.sympify(small, strict=True)
            if slack.has(sympy.Float):
                return f"{relation.label or slack} holds a float, so it is not exact"
            forms = (tidy(slack) for tidy in (lambda x: x, sympy.cancel, sympy.factor, sympy.simplify))
            if not any(form.is_zero if relation.sign == "==" else form.is_nonnegative for form in forms):
                return (
                    f"sympy could not establish {relation.label or f'{small} {relation.sign} {large}'[:200]}"
                )
    return None
