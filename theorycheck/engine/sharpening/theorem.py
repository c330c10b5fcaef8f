"""A guessed factor put into its claim, and handed to the prover."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from theorycheck.engine.claims import Claim
from theorycheck.engine.proving import proof_of
from theorycheck.engine.results import Result
from theorycheck.engine.run import declared
from theorycheck.engine.sharpening.guessing import Factor
from theorycheck.engine.sharpening.ratios import multiplied, restated
from theorycheck.engine.sharpening.variable import Variable
from theorycheck.spaces.domain import Point

_EFFORT = 400_000  # the prover's steps for one guess: about four seconds


def with_formula(claim: Claim, variable: Variable, factor: Factor) -> Claim:
    """The claim with its larger side multiplied by the factor."""
    spaces, name = dict(claim.spaces), variable.name
    if variable.kind != "input":
        while name in spaces:
            name += "_"
        spaces[name] = variable.as_space()
    changed = restated(claim, spaces, functools.partial(_bounded, factor, name))
    statement = (
        f"The smaller side of {claim.id} is at most {factor.text(variable.name)} times its larger side."
    )
    return changed.with_options(id=f"{claim.id}.sharpened", title="", statement=statement, source="")


def _bounded(factor: Factor, name: str, small: Any, large: Any, inputs: Mapping[str, Any]) -> tuple[Any, Any]:
    return small, multiplied(large, *factor.parts(inputs[name]))


def _nonnegative(small: Any, large: Any, inputs: Mapping[str, Any]) -> tuple[Any, Any]:
    return 0, large


def proved(claim: Claim, before_call: Callable[[Point], None]) -> Result:
    """The prover's result on a claim, with its check on concrete cases."""
    outcome = declared(claim) | proof_of(claim, _EFFORT, before_call)
    outcome.setdefault("verdict", "inconclusive")
    outcome.update(expected="proved", domain=str(claim.domain), file="")  # no file holds this claim
    return Result(**outcome)


def is_measure(claim: Claim, before_call: Callable[[Point], None]) -> bool:
    """Whether the larger side is proved never to be negative. A factor of at most 1 then proves the claim."""
    return proved(restated(claim, claim.spaces, _nonnegative), before_call).verdict == "proved"
