"""Deciding a case by replaying the claim without rounding."""

import dataclasses
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from theorycheck.engine.cases import Case, Live, add_values, encode
from theorycheck.engine.claims import shown
from theorycheck.engine.probe import Probe, blame
from theorycheck.engine.reading import read
from theorycheck.engine.relations import Line, Relation, Unmet, aligned, evaluation, relations_of
from theorycheck.engine.residuals import NEAR, ends, equates_inputs, neighbours, residuals
from theorycheck.engine.sides import written_sides
from theorycheck.engine.solving import MAGNIFIED, Solver
from theorycheck.errors import NotExact, Undecided
from theorycheck.mdp.description import Described, leaves
from theorycheck.spaces.domain import Point
from theorycheck.validation import floats

if TYPE_CHECKING:
    from theorycheck.exact.code import Branch

MOST_STEPS = 3_000_000
"""The most operations in one replay. A loop that ends by underflow in floats never ends exactly."""

MOST_EXACT = 30_000
"""The most numbers in a case that is replayed exactly, or stored as fractions."""

ONLY_CLOSE = (
    "the case meets an assumed equality only within a tolerance. "
    "Assume tc.eq(a, b) if they are equal, or tc.le on their distance if they are only close"
)

_NEGLIGIBLE = 1e-30  # balls this narrow overlap because the sides are equal
_NUDGE = 2.0**-46  # of an entry of a model: some fifty units in its last place
_AWAY = 0.1  # of the way to a random case: even the fourth power of such a step exceeds a tolerance
_CASES_AWAY = 3  # one might lie along the equality by luck
_CASES_NEARBY = 4  # in opposite pairs, so that at the edge of a failure two lie inside it
_WIDE = 1e-6  # of the sides: far more than rounding adds up to
_MISREAD = "floats and the replay differ by more than rounding explains, so it may be another computation"

_HOLDS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq}


@dataclass(frozen=True)
class ExactRun:
    """What exact arithmetic says of a case.

    ``fails`` is a certificate, and ``broken`` is then the entry that fails, of the relation at ``place``.
    ``disputed`` is a failure that cannot be one: it rests on a float from outside, or on a branch that
    floats do not take. ``undecided`` means that two balls overlap; if those are the sides, the violation is
    ``at_most`` so large. ``overflow`` says that it met an integer which a machine integer cannot hold.
    ``solved`` is the case that was run, where its last digits had to move to meet an equality.
    ``tolerant`` says that a tolerance for rounding, as that of `np.allclose`, may have mattered.
    ``leeway`` is the widest difference seen within one. A failure that ``needs_leeway`` meets its assumptions
    only by that. ``line`` has the assumption that is unmet, or would be with no leeway.
    """

    outcome: Literal["fails", "holds", "unmet", "disputed", "undecided", "impossible"]
    reason: str = ""
    broken: Relation | None = None
    at_most: float = math.inf
    steps: int = 0
    branches: Sequence["Branch"] = ()
    trusted: Sequence[str] = ()
    overflow: bool = False
    place: int = 0
    solved: Point | None = None
    tolerant: bool = False
    leeway: float = 0.0
    needs_leeway: bool = False
    line: Line = ("", 0)

    @property
    def is_in_order(self) -> bool:
        """Whether it holds, or leaves open only that two sides which agree to thirty places are equal."""
        return self.outcome == "holds" or self.at_most < _NEGLIGIBLE


def entries(point: Point) -> int:
    """How many numbers a case holds, those of a fixed model included."""
    values = [x for described in point.described().values() for x in leaves(described)]
    models = [x.description() for x in values if isinstance(x, Described)]
    return point.layout.size + sum(model.fields[name].size for model in models for name in model.laws)


def run_exactly(probe: Probe, point: Point, steps: int | None = None, proving: bool = False) -> ExactRun:
    """Run the claim's unchanged function on the rational form of a case.

    With ``proving``, a case that holds must also do so whatever rounding did to the floats from outside.
    Otherwise a case that meets the assumed equalities within rounding gives way to one that does exactly.
    """
    found = _run(probe, point, steps, proving)
    if proving or not (found.outcome == "unmet" or found.needs_leeway):
        return found
    spent = found.steps

    def call(case: Point) -> None:
        nonlocal spent
        spent += attempt(probe, case, steps, _returned).steps

    solver = Solver(probe, point, call)
    if solved := solver.solution():
        found = dataclasses.replace(_run(probe, solved, steps, proving), solved=solved)
        spent += found.steps
    elif solver.has_root_nearby():
        reason = f"{probe.claim.location}: no case in fractions was found that meets its equalities exactly"
        found = dataclasses.replace(found, outcome="undecided", reason=reason, needs_leeway=False)
    # Where a search moves its cases onto the equalities, one that is not on them is no evidence.
    is_stray = probe.missed_equalities > 0 and not solved
    is_excused = found.needs_leeway and (is_stray or _gap(found).bound() <= MAGNIFIED * found.leeway)
    if is_excused and equates_inputs(probe.call, point, found.line):
        found = ExactRun("unmet", branches=found.branches, solved=found.solved, needs_leeway=True)
    return dataclasses.replace(found, steps=spent)


def _gap(found: ExactRun) -> Any:
    return 0 if found.broken is None else abs(found.broken.lhs - found.broken.rhs)


def _run(probe: Probe, point: Point, steps: int | None, proving: bool) -> ExactRun:
    found = attempt(probe, point, steps, _returned)
    if found.outcome == "fails" and (difference := other_branch(probe, point, found)):
        return dataclasses.replace(found, outcome="disputed", reason=difference)
    if _may_be_misread(probe, point, found, steps):
        reason = f"{probe.claim.location}: {_MISREAD}"
        return dataclasses.replace(found, outcome="disputed", reason=reason, at_most=math.inf)
    if found.outcome == "fails" and found.tolerant:
        strictly = attempt(probe, point, steps, _returned, strict=True)
        if strictly.outcome == "unmet" and not _is_a_check(probe, point, steps):
            reason = f"{probe.claim.location}: {ONLY_CLOSE}"
            leeway = max(found.leeway, strictly.leeway)
            return dataclasses.replace(
                found, outcome="disputed", reason=reason, leeway=leeway, needs_leeway=True, line=strictly.line
            )
    if found.trusted and (found.outcome == "fails" or (proving and found.outcome in ("holds", "unmet"))):
        again = attempt(probe, point, steps, _returned, doubting=True)
        if again.outcome != found.outcome or again.branches != found.branches:
            names = ", ".join(list(dict.fromkeys(found.trusted))[:3])
            reason = (
                f"it depends on the last digits of {names}, which may have been rounded outside the claim"
            )
            outcome: Any = "disputed" if found.outcome == "fails" else "undecided"
            return dataclasses.replace(found, outcome=outcome, reason=reason, at_most=math.inf)
    if found.trusted and found.outcome == "undecided" and not (proving or found.is_in_order):
        # The balls around floats from outside leave it open. It is excused if it holds on those very floats.
        again = attempt(probe, point, steps, _returned, as_data=True)
        if again.is_in_order:
            return dataclasses.replace(again, steps=found.steps + again.steps)
    return found


def _may_be_misread(probe: Probe, point: Point, found: ExactRun, steps: int | None) -> bool:
    """Whether floats contradict a replay, and neither rounding nor a tie accounts for it.

    They do not if the replay comes out the same when each number is blurred by its rounding. Nor does a tie
    account for a failure that floats also miss at a random neighbour.
    """
    if not (difference := _contradiction(probe, point, found)):
        return False
    blurred = attempt(probe, point, steps, _returned, as_data=True, blurred=True)
    if found.is_in_order:
        return blurred.outcome == "holds" or blurred.at_most < difference / 2
    if blurred.outcome == found.outcome:
        return True
    nearby = neighbours(point, _CASES_NEARBY if found.outcome == "fails" else 0, NEAR)
    replays = ((case, attempt(probe, case, steps, _returned)) for case in nearby)
    return any(again.outcome == "fails" and _contradiction(probe, case, again) for case, again in replays)


def _contradiction(probe: Probe, point: Point, found: ExactRun) -> float:
    """By how much floats come to the other verdict on a case than its replay. 0 unless that is wide."""
    if found.overflow or not (found.outcome in ("fails", "unmet") or found.is_in_order):
        return 0.0
    floor, was_stretched, evaluation.stretched = probe.floor(point), evaluation.stretched, False
    try:
        margins = read(relations_of(probe.call(point)), probe.relative, floor).margins
    except Unmet:
        return math.inf if found.outcome == "fails" else 0.0
    except (Exception, SystemExit, NotExact):  # floats overflowed, or the claim is at fault
        return 0.0
    finally:
        is_stretched, evaluation.stretched = evaluation.stretched, was_stretched
    if found.broken is None:
        gaps = [gap for score, gap, _, _, size, _ in margins if score > 0 and _WIDE * size < gap < math.inf]
        return 0.0 if is_stretched and found.outcome == "unmet" else max(gaps, default=0.0)
    if found.place >= len(margins) or not _gap(found).is_finite:
        return 0.0
    score, gap, *_ = margins[found.place]
    difference, size = _gap(found).bound() - gap, found.broken.lhs.bound() + found.broken.rhs.bound()
    return difference if score <= 0 and max(_WIDE * size, floor) < difference < math.inf else 0.0


def _is_a_check(probe: Probe, point: Point, steps: int | None) -> bool:
    """Whether cases well away from this one also meet the assumptions by a tolerance, and only so.

    It then equates no inputs. It checks a computation, such as that an iteration has converged.
    """
    rng, (lows, highs) = np.random.default_rng(0), ends(point)
    for _ in range(_CASES_AWAY):
        away = point.layout.confined(point.x + _AWAY * (rng.uniform(lows, highs) - point.x))
        if attempt(probe, away, steps, _returned).outcome not in ("holds", "fails"):
            return False
        if attempt(probe, away, steps, _returned, strict=True).outcome != "unmet":
            return False
    return True


def is_only_close(probe: Probe, point: Point, steps: int) -> bool:
    """Whether the case of a probabilistic claim meets an equality of its inputs by a tolerance alone."""
    lines = {found.site.line for found in residuals(probe.call, point) if found.site and found.missed}
    strictly = attempt(probe, point, steps, lambda _: ExactRun("holds"), strict=True)
    if strictly.outcome == "unmet":
        lines.add(strictly.line)
    return any(equates_inputs(probe.call, point, line) for line in lines)


def rests_on_last_digits(probe: Probe, point: Point, replayed: ExactRun) -> bool:
    """Whether the gap of a certificate changes with the last digits of a given model."""
    if not _gap(replayed).is_finite:
        return False
    moved = (attempt(probe, point, None, _returned, nudge=nudge) for nudge in (_NUDGE, -_NUDGE))
    decided = (found for found in moved if found.outcome in ("fails", "unmet") or found.is_in_order)
    return any((_gap(found) / _gap(replayed) - 1).bound() > 0.1 for found in decided)


def other_branch(probe: Probe, point: Point, replayed: ExactRun) -> str:
    """Where floats take another branch than a replay did, if they do. It is then another computation."""
    from theorycheck.exact.code import recording
    from theorycheck.exact.copying import Copier

    probe.before_call(point)
    with recording() as branches, probe.evaluating(point):
        try:
            copier = Copier()
            relations_of(copier.start(probe.function)(**point.copied(copier)))
        except (Exception, Unmet):  # floats went no further, so only this much can be compared
            branches += replayed.branches[len(branches) :]
    if replayed.outcome == "unmet":
        del branches[len(replayed.branches) :]
    for pair in itertools.zip_longest(branches, replayed.branches):
        if pair[0] != pair[1]:
            first = min(filter(None, pair), key=lambda branch: branch.position)
            return f"{shown(first.file)}:{first.line}: floats and exact numbers take different branches here"
    return ""


def _returned(returned: Any) -> ExactRun:
    return compared(relations_of(returned))


def attempt(
    probe: Probe,
    point: Point,
    steps: int | None,
    decide: Callable[[Any], ExactRun],
    *,
    doubting: bool = False,
    as_data: bool = False,
    nudge: float = 0.0,
    strict: bool = False,
    blurred: bool = False,
) -> ExactRun:
    """One replay, in which ``decide`` judges what the claim returns.

    ``doubting`` and ``as_data`` say how floats from outside are read, and ``nudge`` moves the case's models.
    A ``strict`` replay takes a tolerance for rounding as 0, and a ``blurred`` one allows for rounding itself.
    """
    from theorycheck.exact.code import recording
    from theorycheck.exact.lifting import Lifter
    from theorycheck.exact.number import replaying, this_replay
    from theorycheck.exact.outside import Outside

    if entries(point) > MOST_EXACT:
        return ExactRun("impossible", f"the case has more than {MOST_EXACT:,} numbers")
    probe.before_call(point)
    lifter, steps = Lifter(Outside(doubting, as_data)), steps or MOST_STEPS
    with replaying(steps, nudge, strict, blurred), recording() as branches:
        try:
            function = lifter.start(probe.function)
            found = decide(function(**point.replayed(lifter)))
            if this_replay.met.unmet:
                raise this_replay.met.unmet
        except Unmet as unmet:
            found = ExactRun("unmet", line=unmet.line)
        except Undecided as error:
            found = ExactRun("undecided", blame(error, probe.claim, str(error)))
        except NotExact as error:
            found = ExactRun("impossible", blame(error, probe.claim, str(error)))
        except Exception as error:
            found = ExactRun("impossible", blame(error, probe.claim, "this has no exact counterpart"))
        met, spent = this_replay.met, int(steps - this_replay.steps)
    return dataclasses.replace(
        found,
        steps=spent,
        branches=branches,
        trusted=lifter.outside.trusted,
        overflow=met.overflow,
        tolerant=met.threshold or met.leeway > 0,
        leeway=met.leeway,
    )


def compared(relations: list[Relation]) -> ExactRun:
    """The verdict on exact sides. Of the entries that fail, the one with the widest gap is kept."""
    from theorycheck.exact import exact_array
    from theorycheck.exact.functions import isnan
    from theorycheck.exact.operators import admitted
    from theorycheck.exact.state import this_replay

    doubts, failures = [], []
    truly_infinite = this_replay.met.divergence and not this_replay.met.division_by_zero
    for place, relation in enumerate(relations):
        sides = aligned(exact_array(admitted(relation.lhs)), exact_array(admitted(relation.rhs)))
        for position, (lhs, rhs) in enumerate(zip(*(side.flat for side in sides), strict=True)):
            try:
                if _HOLDS[relation.sign](lhs, rhs):
                    continue
            except Undecided:
                doubts.append(((lhs - rhs).bound(), "the sides are too close to compare as balls"))
                continue
            if (lhs - rhs).is_finite or (truly_infinite and not isnan(lhs - rhs)):
                entry = list(map(int, np.unravel_index(position, sides[0].shape)))
                where = f"{relation.label} {entry or ''}".strip()
                failures.append(((lhs - rhs).bound(), Relation(lhs, relation.sign, rhs, label=where), place))
            else:
                doubts.append((math.inf, "a side is not finite in exact arithmetic"))
    if failures:
        _, broken, place = max(failures, key=lambda failure: failure[0])
        return ExactRun("fails", broken=broken, place=place)
    at_most, reason = max(doubts, default=(0.0, ""))
    return ExactRun("undecided" if doubts else "holds", reason, at_most=at_most)


def record(probe: Probe, point: Point, replayed: ExactRun | None = None) -> Case:
    """A case as data, with both sides where the claim yields them."""
    if replayed and replayed.solved:
        point = replayed.solved
    described = point.described()
    inputs = encode(point.exact()[1] if entries(point) <= MOST_EXACT else described)
    add_values(inputs, described)
    notation = dict(probe.claim.notation)
    return Case(inputs, *_sides(probe, point, replayed), notation=notation, live=Live(described))


def _sides(probe: Probe, point: Point, replayed: ExactRun | None) -> tuple[Any, ...]:
    """The fields of a `Case` that follow its inputs."""
    if replayed and (broken := replayed.broken) is not None:
        largest = np.finfo(float).max
        lhs, rhs = (float(np.clip(floats(side), -largest, largest)) for side in (broken.lhs, broken.rhs))
        # Only a certificate is known to take the branches that floats take, and so to return their relations.
        code = written_sides(probe, point, replayed.place) if replayed.outcome == "fails" else ()
        return lhs, broken.sign, rhs, broken.label, _short(broken.lhs), _short(broken.rhs), *code
    try:
        worst = probe.worst(point)
        if worst is None:
            return ()
        place, relation, entry = worst
        lhs, rhs = (float(side[entry]) for side in aligned(relation.lhs, relation.rhs))
    except (Exception, SystemExit, Unmet, NotExact):  # the case of a mistake has no sides
        return ()
    if not np.isfinite([lhs, rhs]).all():
        return ()
    where = f"{relation.label} {list(entry) or ''}".strip()
    return lhs, relation.sign, rhs, where, None, None, *written_sides(probe, point, place)


def _short(number: Any) -> str:
    return text if len(text := repr(number)) <= 60 else f"≈{number.digits(17)}"
