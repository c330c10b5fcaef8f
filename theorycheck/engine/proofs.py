"""Earning ``proved`` by symbolic algebra."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from theorycheck.engine.claims import Claim, Proof
from theorycheck.engine.outcomes import Outcome, unproved
from theorycheck.engine.relations import Relation, Unmet, relations_of
from theorycheck.engine.symbols import symbolic_relations
from theorycheck.errors import NotExact


def with_proof(claim: Claim, proof: Proof, searched: str) -> Outcome:
    """What a `Proof` adds to a claim that has held. It is a note, unless the claim's own code is proved."""
    if gap := unproved_step(proof, claim.keywords):
        return unproved(gap)
    if untied := unproved_statement(claim):
        return {"reason": f"{searched} Its proof, for {proof.scope}, does not settle the claim: {untied}."}
    return {"verdict": "proved", "scope": str(claim.domain), "reason": f"Proved by sympy. {searched}"}


def unproved_step(proof: Proof, keywords: Mapping[str, Any]) -> str | None:
    """The first relation of a proof that sympy cannot establish, or None if it establishes them all."""
    taken = inspect.signature(proof.function).parameters
    return _unproved(relations_of(proof.function(**{n: keywords[n] for n in keywords if n in taken})))


def unproved_statement(claim: Claim) -> str | None:
    """Why sympy does not establish the claim's own relations over its spaces, or None if it does.

    A `Proof` is a second function, and may say anything. Only this shows that the claim itself is true.
    """
    try:
        return _unproved(symbolic_relations(claim))
    except (NotExact, Unmet, Exception) as error:
        return f"its function cannot be read in symbols ({str(error) or type(error).__name__})"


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
