"""The two ways to earn ``proved``: symbolic algebra, and exact enumeration of a finite space."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from theorycheck.engine.certify import replay
from theorycheck.engine.claims import Claim, Proof
from theorycheck.engine.relations import Relation, Unmet, relations_of
from theorycheck.engine.symbols import symbolic_relations
from theorycheck.errors import NotExact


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


def unproved_case(claim: Claim) -> str | None:
    """Why exact arithmetic does not settle some case of a finite space, or None if it settles them all."""
    for point in claim.domain.everything():
        if (replayed := replay(claim, point)).outcome not in ("holds", "unmet"):
            return f"at {point.inputs()}: {replayed.reason or 'it fails by less than floats can show'}"
    return None


def enumerated_scope(claim: Claim) -> str:
    inputs = "; ".join(f"{name}: {space}" for name, space in claim.spaces.items())
    return f"all {claim.domain.count():,.0f} cases ({inputs}), exactly" if inputs else "its one case, exactly"
