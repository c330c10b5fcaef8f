"""Deciding whether a violation seen in floats is real, by replaying the claim without rounding."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from theorycheck.engine.cases import Case, encode
from theorycheck.engine.claims import Claim
from theorycheck.engine.probe import Mistake, Probe, blame
from theorycheck.engine.relations import Relation, Unmet, aligned, relations_of
from theorycheck.errors import NotExact, Undecided
from theorycheck.kernels.moves import BOX
from theorycheck.spaces.domain import Point

MOST_EXACT = 30_000
"""The most numbers in a case that is replayed exactly, or stored as fractions."""


@dataclass(frozen=True)
class Replay:
    """What exact arithmetic says of a case. ``sides`` has lhs and rhs for each relation."""

    outcome: Literal["fails", "holds", "unmet", "undecided", "impossible"]
    reason: str = ""
    sides: tuple[tuple[Any, Any], ...] = ()


def entries(point: Point) -> int:
    """How many numbers a case holds, those of a fixed model included."""
    return point.layout.size + sum(value.P.size for value in point.inputs().values() if hasattr(value, "P"))


def replay(claim: Claim, point: Point) -> Replay:
    """Run the claim's unchanged function on the rational form of a case."""
    from theorycheck.exact import exact_array, lift

    if entries(point) > MOST_EXACT:
        return Replay("impossible", f"the case has more than {MOST_EXACT:,} numbers")
    try:
        relations = relations_of(lift(claim.__wrapped__)(**point.exact()[1]))
        sides = tuple(aligned(exact_array(r.lhs), exact_array(r.rhs)) for r in relations)
    except Unmet:
        return Replay("unmet")
    except (NotExact, Exception) as error:
        reason = blame(error, claim).replace(f"{type(error).__name__}: ", "", isinstance(error, NotExact))
        return Replay("undecided" if isinstance(error, Undecided) else "impossible", reason)
    outcomes = {
        _decide(a, r, b) for r, pair in zip(relations, sides, strict=True) for a, b in np.broadcast(*pair)
    }
    if "fails" in outcomes:
        return Replay("fails", sides=sides)
    if "undecided" in outcomes:
        return Replay("undecided", "the two sides are too close to compare in ball arithmetic")
    return Replay("holds", sides=sides)


def _decide(lhs: Any, relation: Relation, rhs: Any) -> str:
    if not (np.isfinite(lhs) and np.isfinite(rhs)):  # 0/0 exactly, where floats divided two rounding errors
        return "holds"
    try:
        return (
            "holds" if {"<=": lhs.__le__, ">=": lhs.__ge__, "==": lhs.__eq__}[relation.sign](rhs) else "fails"
        )
    except Undecided:
        return "undecided"


def is_stable(probe: Probe, point: Point, rng: np.random.Generator) -> bool:
    """Whether a violation keeps its size when the last digits of the case change. Rounding errors do not."""
    layout, gap = point.layout, probe.read(point).gap
    real = np.repeat(layout.table[:, 0] == BOX, layout.table[:, 2] * layout.table[:, 3])

    def agrees(draws: int) -> bool:
        jitter = rng.uniform(-1e-12, 1e-12, draws)
        try:
            reading = probe.read(layout.confined(point.x * (1 + jitter) + 0.01 * jitter * real))
        except Mistake:
            return False
        return reading.score > 0 and abs(reading.gap - gap) <= 1e-3 * gap

    # One change for the whole case keeps its ties; a change for each entry breaks them.
    return any(all(agrees(draws) for _ in range(24)) for draws in (1, layout.size))


def record(probe: Probe, point: Point, replayed: Replay | None = None) -> Case:
    """A case as data, with both sides where the claim yields them."""
    inputs = encode(point.exact()[1] if entries(point) <= MOST_EXACT else point.inputs())
    try:
        worst = probe.worst(point)
    except (Exception, SystemExit, Unmet):  # the case of a mistake has no sides
        worst = None
    if worst is None:
        return Case(inputs)
    position, relation, entry = worst
    lhs, rhs = (float(side[entry]) for side in aligned(relation.lhs, relation.rhs))
    if not np.isfinite([lhs, rhs]).all():
        return Case(inputs)
    exact: list[str | None] = [None, None]
    if replayed and position < len(replayed.sides) and replayed.sides[position][0].ndim == len(entry):
        exact = [_short(side[entry]) for side in replayed.sides[position]]
    where = f"{relation.label} {list(entry) or ''}".strip()
    return Case(inputs, lhs, relation.sign, rhs, where, *exact)


def _short(number: Any) -> str:
    return text if len(text := repr(number)) <= 60 else f"≈{number.floats():.17g}"
