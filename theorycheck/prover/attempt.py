"""Tracing a claim as widely as it allows, and proving each of its goals."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from theorycheck.kernels.moves import INTEGER
from theorycheck.prover.goals import Argument, argue
from theorycheck.prover.inputs import Given
from theorycheck.prover.ledger import BRANCH, Fact, NeedsSize
from theorycheck.prover.terms import ZERO, OutOfEffort, Untraceable
from theorycheck.prover.tracing import Goal, Path, Subject, goals, paths

_MOST_READINGS = 64  # combinations of the sizes and integers that a trace needs as numbers
_FEW_NUMBERS = 24  # in the largest case, for real arithmetic at the declared sizes to be worth a try


@dataclass(frozen=True)
class Part:
    """One relation on one path, and the arguments for each of its goals. A step's ``need`` is a part too."""

    title: str
    path: Path
    arguments: Sequence[Sequence[Argument]]
    need: bool = False


@dataclass
class Reading:
    """The claim with some sizes and integers ``given``, and all that has been proved of it."""

    given: Given
    paths: list[Path]
    parts: list[Part] = field(default_factory=list)
    unproved: list[str] = field(default_factory=list)

    def arguments(self, path: Path) -> list[Argument]:
        """Those that serve one path."""
        found = (a for part in self.parts if part.path is path for proof in part.arguments for a in proof)
        return list({id(argument): argument for argument in found}.values())


def proved_readings(claim: Subject) -> list[Reading]:
    """The widest proof that can be had: for every size, and failing that at the declared ones."""
    domain = claim.domain
    readings = _proved(_traced(claim, set()))
    largest = domain.layout({axis: hi for axis, (_, hi) in domain.ranges.items()})
    single = {axis for axis, (lo, hi) in domain.ranges.items() if lo == hi}
    counted = {v.key for reading in readings for path in reading.paths for v in path.ledger.counted}
    if not counted <= (ranges := _ranges(claim)).keys() or _count(ranges, counted) > _MOST_READINGS:
        counted = set()
    for fixed in (single, counted, set(domain.ranges) if largest.size <= _FEW_NUMBERS else set()):
        if any(reading.unproved for reading in readings) and not fixed <= readings[0].given.keys():
            try:
                narrower = _proved(_traced(claim, fixed))
            except OutOfEffort:
                raise
            except Untraceable:
                continue
            if not any(reading.unproved for reading in narrower):
                return narrower
    return readings


def _traced(claim: Subject, fixed: set[Any]) -> list[Reading]:
    """A reading for each value of the ``fixed`` sizes and integers, and of any others that tracing needs."""
    domain, ranges = claim.domain, _ranges(claim)
    fixed = fixed | set(choice_blocks(claim))
    while True:
        keys = [key for key in ranges if key in fixed]
        try:
            values = itertools.product(*(range(ranges[key][0], ranges[key][1] + 1) for key in keys))
            givens = (dict(zip(keys, chosen, strict=True)) for chosen in values)
            return [Reading(given, list(paths(claim, given))) for given in givens]
        except NeedsSize as error:
            more = ({v.key for v in error.variables} or set(domain.ranges)) - fixed
            fixed = fixed | more
            if not more or not more <= ranges.keys():
                raise
            if (count := _count(ranges, fixed)) > _MOST_READINGS:
                limit = (
                    f"{count:,} declared values are more than the {_MOST_READINGS} that can be tried in turn"
                )
                raise Untraceable(f"{error}, and {limit}").with_traceback(error.__traceback__) from None


def _ranges(claim: Subject) -> dict[Any, tuple[int, int]]:
    """Those of the sizes by name, and of the integer inputs by block."""
    ranges: dict[Any, tuple[int, int]] = dict(claim.domain.ranges)
    for b, block in enumerate(claim.domain.blocks):
        if block.kind == INTEGER and not block.axes and not block.limits:
            ranges[b] = int(block.lo), int(block.hi)
    return ranges


def _count(ranges: dict[Any, tuple[int, int]], keys: set[Any]) -> int:
    return math.prod(ranges[key][1] - ranges[key][0] + 1 for key in keys)


def choice_blocks(claim: Subject) -> Iterator[int]:
    """The blocks that pick one of some given values."""
    b = 1
    for leaf in (
        part for space in claim.domain.spaces.values() for part in space.within() if part.recipe is None
    ):
        if leaf.given and leaf.blocks:
            yield b
        b += len(leaf.blocks)


def _proved(readings: list[Reading]) -> list[Reading]:
    """Prove the goals of each reading. A relation is given up at its first failure, and a need ends all."""
    known: dict[Any, list[Argument] | None] = {}
    failed: set[str] = set()

    def arguments(goal: Goal, assumed: Sequence[Fact], reading: Reading, path: Path) -> list[Argument] | None:
        # A branch is often only about `informative`, so a goal that all paths share is first tried without.
        is_shared = all(goal in _all_goals(other) for other in reading.paths if other.relations is not None)
        plain = tuple(fact for fact in assumed if BRANCH not in fact.uses)
        for premises in dict.fromkeys([plain, tuple(assumed)] if is_shared else [tuple(assumed)]):
            if (goal, premises) not in known:
                known[goal, premises] = argue(goal, premises, path.ledger.integers)
            if known[goal, premises]:
                return known[goal, premises]
        return None

    for reading in readings:
        for path in reading.paths:
            for fact, count in path.ledger.needed:
                found = arguments(_as_goal(fact), path.ledger.assumed[:count], reading, path)
                if found is None:
                    reading.unproved += [fact.why, *(title for title, _ in _titled(path))]
                    return readings
                reading.parts.append(Part(fact.why, path, [found], need=True))
    for reading in readings:
        for path in reading.paths:
            for title, relation in _titled(path):
                proofs = []
                for goal in goals(relation) if title not in failed else ():
                    if (found := arguments(goal, path.ledger.assumed, reading, path)) is None:
                        failed.add(title)
                        break
                    proofs.append(found)
                if title in failed:
                    reading.unproved.append(title)
                else:
                    reading.parts.append(Part(title, path, proofs))
    return readings


def _as_goal(fact: Fact) -> Goal:
    return Goal(ZERO, fact.poly, fact.indices, fact.sign == ">")


def _all_goals(path: Path) -> list[Goal]:
    needs = [_as_goal(fact) for fact, _ in path.ledger.needed]
    return needs + [goal for relation in path.relations or () for goal in goals(relation)]


def _titled(path: Path) -> list[tuple[str, Any]]:
    relations = path.relations or []
    if len(relations) == 1 and not relations[0].label:
        return [("the claim", relations[0])]
    return [(f"“{r.label}”" if r.label else f"relation {i}", r) for i, r in enumerate(relations, 1)]
