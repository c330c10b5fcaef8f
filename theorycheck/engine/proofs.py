"""The two ways to earn ``proved``: symbolic algebra, and exact enumeration of a finite space."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from theorycheck.engine.certify import replay
from theorycheck.engine.claims import Claim, Proof
from theorycheck.engine.relations import relations_of


def unproved_step(proof: Proof, knobs: Mapping[str, Any]) -> str | None:
    """The first relation of a proof that sympy cannot establish, or None if it establishes them all."""
    import sympy

    taken = inspect.signature(proof.function).parameters
    relations = relations_of(proof.function(**{name: knobs[name] for name in knobs if name in taken}))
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
