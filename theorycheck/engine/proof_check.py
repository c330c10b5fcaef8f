"""The check that every proof must pass: on concrete cases, the trace is the claim and each fact is true."""

import contextlib
from collections.abc import Iterator

import numpy as np

from theorycheck.engine.certify import run_exactly
from theorycheck.engine.climbs import climb
from theorycheck.engine.probe import Mistake, Probe
from theorycheck.engine.reading import UNMET
from theorycheck.engine.relations import Relation, Unmet, aligned, evaluation, relations_of
from theorycheck.exact.code import Branch, recording
from theorycheck.exact.copying import Copier
from theorycheck.kernels.moves import INTEGER
from theorycheck.prover.attempt import Reading
from theorycheck.prover.concrete import Concrete
from theorycheck.prover.goals import Argument
from theorycheck.prover.inputs import Given
from theorycheck.prover.terms import Untraceable, spend
from theorycheck.prover.tracing import Path
from theorycheck.spaces.domain import Point
from theorycheck.spaces.families import uniform_at

_CASES = 4
_ABOVE_THE_LEAST = 2  # sizes stay small, as terms are evaluated by loops
_CLIMBS, _PATIENCE = 4, 150
_CALL_COST = 4


class Mismatch(Untraceable):
    """The prover and the claim's own code disagree. The proof is then worth nothing."""


def check(probe: Probe, reading: Reading, rng: np.random.Generator, many: bool) -> bool:
    """Raise `Mismatch` unless a reading passes. Whether some case met the assumptions and stated something.

    ``many`` says that there are other readings, so that fewer cases will do for this one.
    """
    met, paths = False, reading.paths
    cases = _cases(probe, paths[0].symbols.given, rng, 2 if many else _CASES)
    for turn, (point, is_declared) in enumerate(cases):
        try:
            branches, relations = _run(probe, point)
        except Exception as error:
            if is_declared:
                raise Mismatch(f"the claim raises {type(error).__name__} on one of its cases") from error
            continue
        concrete = Concrete(paths[0].symbols, point, probe.floor(point), step=(turn + 1) % 3)
        path = _path_taken(concrete, paths, branches, relations)
        if relations is not None:
            for argument in reading.arguments(path):
                _check_facts(concrete, argument)
            met = met or (is_declared and bool(relations) and _surely_meets(probe, point, concrete, path))
    return met


def _cases(probe: Probe, given: Given, rng: np.random.Generator, count: int) -> Iterator[tuple[Point, bool]]:
    """Random cases, which have no ties for rounding to break, and whether each has declared sizes."""
    domain = probe.claim.domain

    def drawn(sizes: dict[str, int]) -> Point:
        layout = domain.layout({axis: given.get(axis, n) for axis, n in sizes.items()})
        point = uniform_at(layout, rng)
        for b in (key for key in given if isinstance(key, int)):
            point.x[layout.slices[b]] = given[b]
        return point

    def score(point: Point) -> float:
        spend(_CALL_COST)
        return min(probe.read(point).score - UNMET, 1.0)

    climbs = _CLIMBS
    for turn in range(count):
        # Each size moves through its values out of step with the others, so that no two axes stay alike.
        spans = enumerate(domain.ranges.items())
        point = drawn(
            {
                axis: min(lo + (turn + place + 1) % (_ABOVE_THE_LEAST + 1), hi)
                for place, (axis, (lo, hi)) in spans
            }
        )
        frozen = np.zeros(len(point.x), dtype=bool)
        for b in (key for key in given if isinstance(key, int)):
            frozen[point.layout.slices[b]] = True
        try:
            if score(point) <= 0 and climbs:
                yield point, True
                climbs -= 1
                point = climb(score, point, rng, _PATIENCE + 10 * len(point.x), frozen=frozen)[0]
        except Mistake as mistake:
            raise Mismatch(str(mistake)) from mistake
        yield point, True
    yield _with_least_integers(drawn({axis: lo for axis, (lo, _) in domain.ranges.items()}), given), True
    # A proof for every size covers one state too, where a kernel may well take another path.
    is_plain = all(part.text.isidentifier() for block in domain.blocks for part in block.lengths)
    if is_plain and len(domain.ranges) > 1:  # with equal sizes, a shape may be read in another way
        yield drawn(dict.fromkeys(domain.ranges, 2)), False
    if is_plain and any(lo > 1 and axis not in given for axis, (lo, _) in domain.ranges.items()):
        yield drawn(dict.fromkeys(domain.ranges, 1)), False


def _with_least_integers(point: Point, given: Given) -> Point:
    """The case in which loops are shortest and slices may be empty, which a random one seldom is."""
    for b, block in enumerate(point.layout.domain.blocks):
        if block.kind == INTEGER and not block.axes and not block.limits and b not in given:
            point.x[point.layout.slices[b]] = block.lo
    return point


def _run(probe: Probe, point: Point) -> tuple[list[Branch], list[Relation] | None]:
    """The branches that the claim takes in floats, and its relations if the case meets its assumptions."""
    spend(10 * _CALL_COST)
    probe.before_call(point)
    with recording() as branches, contextlib.suppress(Unmet):
        copier = Copier()
        relations_of(copier.start(probe.function)(**point.copied(copier)))
    try:
        return branches, relations_of(probe.call(point))
    except Unmet:
        return branches, None


def _surely_meets(probe: Probe, point: Point, concrete: Concrete, path: Path) -> bool:
    """Whether a case that meets the assumptions and takes a path in floats does so without rounding too."""
    evaluation.stretched = False
    probe.call(point)
    stated = (fact for fact in path.ledger.assumed if fact.uses and not fact.is_declared)
    is_in_doubt = evaluation.stretched or any(map(concrete.is_close_call, stated))
    return not is_in_doubt or run_exactly(probe, point).is_in_order


def _path_taken(
    concrete: Concrete, paths: list[Path], branches: list[Branch], relations: list[Relation] | None
) -> Path:
    """The path that agrees with a case. Several are open to it where a branch is on an unread value."""
    mismatch = Mismatch("a concrete case takes none of the traced ways through the claim")
    for path in paths:
        if all(map(concrete.meets, path.ledger.forks)):
            try:
                _check_trace(concrete, path, branches, relations)
                return path
            except Mismatch as error:
                mismatch = error
    raise mismatch


def _check_trace(
    concrete: Concrete, path: Path, branches: list[Branch], relations: list[Relation] | None
) -> None:
    if relations is None:  # nothing is claimed of this case
        return
    stated = [fact for fact in path.ledger.assumed if not fact.is_declared]
    if path.relations is None or not all(map(concrete.is_true, stated)):
        raise Mismatch("a case meets the claim's assumptions, but not the traced ones")
    expected = path.branches
    if path.ledger.counted:  # one traced turn of a loop stands for any number
        branches, expected = ([b for b in taken if not b.is_turn] for taken in (branches, expected))
    if branches != expected or len(relations) != len(path.relations):
        raise Mismatch("the claim takes other branches on numbers than on symbols")
    for real, traced in zip(relations, path.relations, strict=True):
        for side, table in zip(aligned(real.lhs, real.rhs), (traced.lhs, traced.rhs), strict=True):
            entries = list(concrete.entries(table))
            if real.sign != traced.sign or len(entries) != side.size or side.ndim != table.ndim:
                raise Mismatch("a traced side has another shape than the claim's own")
            accuracy = 1e3 * float(np.finfo(side.dtype).eps) if side.dtype.kind == "f" else 0.0
            for place, entry, indices in entries:
                gap = abs(concrete.value(entry, indices) - float(side[place]))
                if not gap <= concrete.allowance(entry, indices) + accuracy * abs(float(side[place])):
                    raise Mismatch("a traced side has another value than the claim's own")


def _check_facts(concrete: Concrete, argument: Argument) -> None:
    """Every fact is true, and so is the goal, but for what rests on a premise that this case fails."""
    if argument.derivation is None:
        return
    goal, denial = argument.goal, argument.derivation.denial
    unmet = denial.uses.union(*(fact.uses for fact in argument.premises if not concrete.is_true(fact)))
    used = argument.derivation.used()
    for fact in used:
        if fact.uses.isdisjoint(unmet) and not concrete.is_true(fact):
            raise Mismatch(f"a fact is false on a concrete case ({fact.why})")
    excess = goal.small - goal.large
    gaps = [concrete.value(excess, indices) for indices in concrete.every(goal.indices)]
    if gaps and not abs(max(gaps) - concrete.value(denial.poly)) <= concrete.allowance(denial.poly):
        raise Mismatch("the goal that was proved is not the claim's")
    # Rounding is allowed for in each fact, so a strict one passes at equality. What follows from it need not.
    is_covered = all(fact.uses.isdisjoint(unmet - denial.uses) for fact in used)
    if is_covered and gaps and max(gaps) > concrete.allowance(denial.poly):
        raise Mismatch("the goal that was proved fails on a concrete case")
