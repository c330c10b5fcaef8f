"""Deciding whether a violation seen in floats is real, by replaying the claim without rounding."""

import math
import operator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from theorycheck.engine.cases import Case, encode
from theorycheck.engine.claims import Claim
from theorycheck.engine.probe import Mistake, Probe, blame
from theorycheck.engine.relations import Unmet, aligned, relations_of
from theorycheck.errors import NotExact, Undecided
from theorycheck.kernels.moves import BOX
from theorycheck.spaces.domain import Point

_MOST_STEPS = 3_000_000  # a loop that ends by underflow in floats never ends exactly
_HOLDS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq}

MOST_EXACT = 30_000
"""The most numbers in a case that is replayed exactly, or stored as fractions."""


@dataclass(frozen=True)
class Replay:
    """What exact arithmetic says of a case. ``sides`` has lhs and rhs for each relation.

    An undecided replay that got as far as the sides bounds their violation by ``at_most``.
    """

    outcome: Literal["fails", "holds", "unmet", "undecided", "impossible"]
    reason: str = ""
    sides: tuple[tuple[Any, Any], ...] = ()
    at_most: float = math.inf


def entries(point: Point) -> int:
    """How many numbers a case holds, those of a fixed model included."""
    return point.layout.size + sum(value.P.size for value in point.inputs().values() if hasattr(value, "P"))


def replay(claim: Claim, point: Point) -> Replay:
    """Run the claim's unchanged function on the rational form of a case."""
    from theorycheck.exact import exact_array, lift
    from theorycheck.exact.number import limited

    if entries(point) > MOST_EXACT:
        return Replay("impossible", f"the case has more than {MOST_EXACT:,} numbers")
    try:
        with limited(_MOST_STEPS):
            relations = relations_of(lift(claim.__wrapped__)(**point.exact()[1]))
        sides = tuple(aligned(exact_array(r.lhs), exact_array(r.rhs)) for r in relations)
    except Unmet:
        return Replay("unmet")
    except (NotExact, Exception) as error:
        if not isinstance(error, NotExact):
            return Replay("impossible", blame(error, claim, "this has no exact counterpart"))
        return Replay(
            "undecided" if isinstance(error, Undecided) else "impossible", blame(error, claim, str(error))
        )
    doubts = []
    for relation, pair in zip(relations, sides, strict=True):
        for lhs, rhs in np.broadcast(*pair):
            if not (np.isfinite(lhs) and np.isfinite(rhs)):
                doubts.append((math.inf, "a side is not finite in exact arithmetic"))
                continue
            try:
                if not _HOLDS[relation.sign](lhs, rhs):
                    return Replay("fails", sides=sides)
            except Undecided:
                doubts.append(((lhs - rhs).bound(), "the sides are too close to compare as balls"))
    at_most, reason = max(doubts, default=(0.0, ""))
    return Replay("undecided" if doubts else "holds", reason, sides, at_most)


def is_stable(probe: Probe, point: Point, rng: np.random.Generator) -> bool:
    """Whether a violation keeps its size when the last digits of the case change. Rounding errors do not."""
    layout, gap = point.layout, probe.read(point).gap
    real = np.repeat(layout.table[:, 0] == BOX, layout.table[:, 2] * layout.table[:, 3])

    distinct, alike = np.unique(point.x, return_inverse=True)

    def agrees() -> bool:
        jitter = rng.uniform(-1e-12, 1e-12, len(distinct))[alike]  # equal numbers stay equal
        try:
            reading = probe.read(layout.confined(point.x * (1 + jitter) + 0.01 * jitter * real))
        except Mistake:
            return False
        return reading.score > 0 and abs(reading.gap - gap) <= 1e-3 * gap

    return all(agrees() for _ in range(24))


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
