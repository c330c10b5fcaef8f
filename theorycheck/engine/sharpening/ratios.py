"""The ratio of a claim's smaller side to its larger: in floats for a search, and exactly for a result."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

from theorycheck.engine.certify import ExactRun, attempt, other_branch
from theorycheck.engine.claims import Claim
from theorycheck.engine.probe import Probe
from theorycheck.engine.reading import Reading
from theorycheck.engine.relations import Chance, Relation, aligned, relations_of
from theorycheck.errors import InputError, Undecided
from theorycheck.exact import exact_array
from theorycheck.exact.number import Exact
from theorycheck.exact.operators import admitted
from theorycheck.spaces.domain import Point
from theorycheck.spaces.space import Space

Rewrite = Callable[[Any, Any, Mapping[str, Any]], tuple[Any, Any]]
"""New sides, from the smaller one, the larger one and the inputs."""

_AS_WRITTEN: dict[str, Any] = {
    **dict.fromkeys(["variants", "examples"], ()),
    **dict.fromkeys(["expected", "erratum", "proof"], None),
    **dict.fromkeys(["exhaustive", "provable"], False),
    "knobs": {},
    "pins": {},
    "pytestmark": [],
}


def restated(claim: Claim, spaces: Mapping[str, Space], rewrite: Rewrite) -> Claim:
    """The claim with each inequality rewritten. Any input that ``spaces`` adds goes to ``rewrite`` alone."""
    function: Any = functools.partial(_rewritten, claim.__wrapped__, tuple(claim.spaces), rewrite)
    function.__wrapped__ = claim.function  # so that a message names the user's line
    keyword = inspect.Parameter.KEYWORD_ONLY
    function.__signature__ = inspect.Signature([inspect.Parameter(name, keyword) for name in spaces])
    return dataclasses.replace(claim, function=function, spaces=spaces, **_AS_WRITTEN)


def _rewritten(function: Any, names: tuple[str, ...], rewrite: Rewrite, /, **inputs: Any) -> list[Relation]:
    relations = []
    for relation in inequalities(function(**{name: inputs[name] for name in names})):
        small, large = rewrite(*relation.ordered(), inputs)
        relations.append(Relation(small, "<=", large, relation.informative, relation.label))
    return relations


def inequalities(returned: Any) -> list[Relation]:
    """What a claim returned, if a factor can be put in it."""
    if type(returned) is Chance:
        raise InputError("a probabilistic claim has no factor to find; sharpen it without over=")
    relations = relations_of(returned)
    if any(relation.sign == "==" for relation in relations):
        raise InputError("an equation has no factor to find; return tc.le(error, measure)")
    return relations


def multiplied(side: Any, times: Any, over: Any = 1) -> Any:
    """``times / over * side``, where a side may be a list."""
    if type(side) in (list, tuple):
        return [multiplied(item, times, over) for item in side]
    return times * side / over


def with_factor(claim: Claim, spaces: Mapping[str, Space], factor: float) -> Claim:
    """The claim with its larger side multiplied by a number. A search is guided best near the true one."""
    return restated(claim, spaces, lambda small, large, _: (small, multiplied(large, float(factor))))


def float_ratio(reading: Reading) -> float:
    """The ratio less its tolerance, so that a search gains nothing from sides that are lost in rounding."""
    if not reading.informative or reading.score <= -1:
        return 0.0
    return (1 + reading.score) / max(1 - reading.score, 1e-16)


def replayed(probe: Probe, point: Point, floats_agree: bool = True) -> ExactRun:
    """An exact replay whose ``broken`` is the entry with the largest ratio, if the replay is to be trusted.

    With ``floats_agree``, floats must take the same branches, as they must for any certificate.
    """
    found = attempt(probe, point, None, _largest)
    if found.broken is not None and floats_agree and (difference := other_branch(probe, point, found)):
        return ExactRun("disputed", difference)
    return found


def exact_ratio(found: ExactRun) -> Exact | None:
    """The ratio of a replay that has one."""
    return None if found.broken is None else _ratio(*found.broken.ordered())


def larger_side(found: ExactRun) -> float:
    """That of a replay, or NaN if it has no sides."""
    return math.nan if found.broken is None else float(found.broken.ordered()[1].floats())


def _ratio(small: Exact, large: Exact) -> Exact:
    """It is infinite where no factor would do or the larger side is negative, and 0 where any would do."""
    try:
        if large > 0:
            return small / large if small > 0 else Exact(0)
        return Exact(math.inf if small > 0 or large < 0 else 0)
    except Undecided:  # a ball around 0 shows nothing
        return Exact(0)


def _largest(returned: Any) -> ExactRun:
    entries = []
    for relation in inequalities(returned):
        small, large = aligned(*(exact_array(admitted(side)) for side in relation.ordered()))
        for pair in zip(small.flat, large.flat, strict=True):
            if pair[0].is_finite and pair[1].is_finite:
                lhs, rhs = pair[::-1] if relation.sign == ">=" else pair
                entries.append(Relation(lhs, relation.sign, rhs, label=relation.label))
    if not entries:
        return ExactRun("undecided", "no entry has two finite sides")
    return ExactRun("holds", broken=max(entries, key=_rank))


def _rank(entry: Relation) -> Any:
    ratio = _ratio(*entry.ordered())
    return ratio.fraction() if ratio.is_rational else ratio.floats()
