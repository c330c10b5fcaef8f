"""What a claim returns: both sides of a relation, never a bool."""

import collections
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from types import CodeType, FrameType, TracebackType
from typing import Any, NamedTuple

import numpy as np

from theorycheck.engine.dropped import where_dropped
from theorycheck.engine.written_equalities import each_met, equated, has_threshold
from theorycheck.equations import defined_by
from theorycheck.errors import InputError
from theorycheck.exact.state import this_replay
from theorycheck.exact.tolerances import tolerates
from theorycheck.exact.widths import LAST_DIGITS
from theorycheck.validation import Array, as_real, is_exact

Informative = bool | np.bool_ | Mapping[str, Any]

SIDES_OWN_DIGITS = LAST_DIGITS * sys.float_info.epsilon
"""The share of a side that is nothing but its last digits."""

_NEVER_CHECKED = "this relation is never checked: return it, in a list if there are several"


Line = tuple[str, int]


class Site(NamedTuple):
    """Where an equality is written as a condition: the call of `assume`, and its place among the call's."""

    line: Line
    place: int


class Residual(NamedTuple):
    """One side of an assumed equality less the other, and whether that is more than rounding.

    One that was written as a condition has a ``site``, and ``is_met`` if that was true, tolerance and all.
    """

    values: Array
    missed: bool
    site: Site | None = None
    is_met: bool = False


class _Evaluation(threading.local):
    """The case that this thread is checking in floats.

    ``slack`` is how far rounding may move a value there, or None outside a check. ``stretched`` says that an
    assumption was met only within it. ``loose`` has the relations that seem thrown away, and where.
    While ``sites`` is set, it collects the code and the offset of the call that makes each relation.

    While ``residuals`` is a list, each assumed equality is added to it. If ``wanted`` is positive, they are
    not enforced, and the claim is left once there are so many.
    """

    slack: float | None = None
    stretched = False
    loose: tuple[tuple["Relation", TracebackType], ...] = ()
    sites: dict["Relation", tuple[CodeType, int]] | None = None
    residuals: list[Residual] | None = None
    wanted = 0


evaluation = _Evaluation()


@dataclass(slots=True, eq=False)
class Relation:
    """``lhs sign rhs``, entry by entry. Made by `le`, `ge` and `eq`."""

    lhs: Any
    sign: str
    rhs: Any
    informative: Informative | None = None
    label: str = ""

    def __bool__(self) -> bool:
        raise InputError("a relation is not a bool: return it from the claim, or a list of several")

    def ordered(self) -> tuple[Any, Any]:
        """The side that should be smaller, then the other."""
        return (self.rhs, self.lhs) if self.sign == ">=" else (self.lhs, self.rhs)


def le(lhs: Any, rhs: Any, *, informative: Informative | None = None, label: str = "") -> Relation:
    """Claim that lhs ≤ rhs, for numbers or entry by entry.

    ``informative`` says whether this case could have failed; by default it could unless both sides are
    zero. A dictionary names several kinds of informative case, and each kind must then be reached.
    ``label`` tells this relation from the others that a claim returns.
    """
    return _watched(Relation(as_now(lhs), "<=", as_now(rhs), informative, label))


def ge(lhs: Any, rhs: Any, *, informative: Informative | None = None, label: str = "") -> Relation:
    """Claim that lhs ≥ rhs. See `le`."""
    return _watched(Relation(as_now(lhs), ">=", as_now(rhs), informative, label))


def eq(lhs: Any, rhs: Any, *, informative: Informative | None = None, label: str = "") -> Relation:
    """Claim that lhs = rhs. See `le`; by default every case is informative."""
    return _watched(Relation(as_now(lhs), "==", as_now(rhs), informative, label))


def as_now(side: Any) -> Any:
    """A side as it is now. The claim may go on to change it, as ``V += step`` does in a loop."""
    if isinstance(side, float):
        return side
    if type(side) in (list, tuple):
        return type(side)(map(as_now, side))
    if isinstance(side, tuple | collections.deque):
        return tuple(map(as_now, side))
    return side.copy() if hasattr(type(side), "copy") else side


def _watched(relation: Relation) -> Relation:
    if evaluation.slack is not None and (line := where_dropped(sys._getframe(2))):
        evaluation.loose += ((relation, line),)
    if evaluation.sites is not None:
        caller = sys._getframe(2)
        evaluation.sites[relation] = caller.f_code, caller.f_lasti
    return relation


def _check_kept(returned: list[Relation]) -> None:
    loose, evaluation.loose = evaluation.loose, ()
    kept = set(returned)
    for relation, line in loose:
        if relation not in kept:
            raise InputError(_NEVER_CHECKED).with_traceback(line)


@dataclass(frozen=True)
class Chance:
    """A relation that may fail with probability at most ``delta``. Made by `whp`."""

    trial: Callable[..., Any]
    delta: float
    batched: bool


def whp(trial: Callable[..., Any], *, delta: float, batched: bool = False) -> Chance:
    """Claim that the relation returned by ``trial(rng)`` holds with probability at least 1 − ``delta``.

    ``rng`` is a NumPy generator, and must be the trial's only source of randomness. With ``batched``,
    ``trial(rng, n)`` runs n independent trials at once, and the first axis of its relation counts them.
    """
    if not callable(trial):
        raise InputError("whp needs a function trial(rng) that returns a relation")
    if evaluation.slack is not None and where_dropped(sys._getframe(1)):
        raise InputError(_NEVER_CHECKED)
    return Chance(trial, as_real(delta, "delta", 0, 1, open_lo=True, open_hi=True), batched)


class Unmet(BaseException):
    """A case does not meet the claim's assumptions, and misses them by ``distance`` (0 to 1)."""

    def __init__(self, distance: float, is_equality: bool = False) -> None:
        self.distance, self.is_equality = distance, is_equality
        if this_replay.running:
            this_replay.met.unmet = self
        else:
            evaluation.stretched = True  # a bare except may go on from here

    @property
    def line(self) -> Line:
        """Where the claim makes the assumption."""
        lines = [(frame.f_code.co_filename, n) for frame, n in traceback.walk_tb(self.__traceback__)]
        return next(line for line in reversed(lines) if line[0] != assume.__code__.co_filename)


def _assumption(let: Any, condition: Any) -> None:
    if isinstance(condition, list | tuple | Iterator):
        for part in condition:
            _assumption(let, part)
    elif isinstance(condition, Relation):
        small, large = condition.ordered()
        let.assume(let.at_most(small, large))
        if condition.sign == "==":
            let.assume(let.at_most(large, small))
    else:
        let.assume(condition)


@defined_by(_assumption)
def assume(condition: Any) -> None:
    """Skip this case unless the condition holds: at every entry of an array, a list or a generator.

    Given a relation, as in ``assume(le(distance, 0.01))``, the search is also led towards cases that meet it.
    Floats let a relation pass within rounding, and an exact replay then decides. The search moves its cases
    onto an equality, written as ``eq(a, b)``, or inside the call as ``a == b`` or ``np.allclose(a, b)``.
    """
    is_true = condition is True or condition is np.True_
    if is_true and evaluation.residuals is None and not this_replay.running:
        return
    if isinstance(condition, Relation):
        if evaluation.loose:
            evaluation.loose = tuple(pair for pair in evaluation.loose if pair[0] is not condition)
        _assume_relation(condition)
    elif isinstance(condition, list | tuple | Iterator):
        for part in condition:
            assume(part)
        if this_replay.running and not _meets_thresholds(sys._getframe(1)):
            raise Unmet(1.0)
    else:
        holds = is_true or bool(truths(condition).all())
        if evaluation.residuals is not None or not (holds or evaluation.slack is None):
            holds = _assume_as_written(sys._getframe(1), holds)
        elif holds and this_replay.running:
            holds = _meets_thresholds(sys._getframe(1))
        if not holds:
            raise Unmet(1.0)


def _meets_thresholds(caller: FrameType) -> bool:
    """Whether the small distances that a true condition writes for equalities count as 0 in this replay."""
    from theorycheck.exact import exact_array

    if not has_threshold(caller):
        return True
    this_replay.met.threshold = True
    if not this_replay.strict:  # a replay that certifies must compute nothing twice
        return True
    tolerated = list[bool]()  # of every entry, so that the replay notes the widest difference
    for left, right in equated(caller, exactly=True, partly=True):
        lefts, rights = aligned(exact_array(left), exact_array(right))
        tolerated += map(tolerates, lefts.flat, rights.flat)
    return all(tolerated)


def _assume_relation(
    relation: Relation, enforced: bool = True, site: Site | None = None, is_met: bool = False
) -> None:
    missed = _missed(relation)
    is_equality = relation.sign == "==" and (bool(missed) or evaluation.residuals is not None)
    if is_equality:
        left, right = aligned(relation.lhs, relation.rhs)
        if evaluation.residuals is not None:
            evaluation.residuals.append(Residual(np.ravel(left - right), bool(missed), site, is_met))
            if len(evaluation.residuals) == evaluation.wanted:
                raise Unmet(0.0)
            enforced = enforced and not evaluation.wanted
        is_equality = "f" in (left.dtype.kind, right.dtype.kind)  # there is no way to slide integers together
    if missed and enforced:
        raise Unmet(missed / (1 + missed) if np.isfinite(missed) else 1.0, is_equality)


def _assume_as_written(caller: FrameType, holds: bool) -> bool:
    """Treat the sides that a condition compared as equalities. Says whether the claim may go on."""
    sides, line = equated(caller, this_replay.running), (caller.f_code.co_filename, caller.f_lineno)
    met = [holds] * len(sides)
    if len(sides) > 1 and not holds and evaluation.wanted and not this_replay.running:
        met = each_met(caller)
    for place, (left, right) in enumerate(sides):
        _assume_relation(Relation(left, "==", right), not holds, Site(line, place), met[place])
    in_floats = evaluation.slack is not None and not any(is_exact(side) for pair in sides for side in pair)
    if sides and not holds and (in_floats or evaluation.wanted):
        evaluation.stretched = True
        return True
    return holds


def _compares_as_a_whole(side: Any) -> bool:
    """Python orders its sequences by their first difference and its sets by inclusion, not entry by entry."""
    return not isinstance(side, float | np.ndarray) and isinstance(side, Sequence | Set)


def _missed(relation: Relation) -> float:
    """By how much a relation fails, over all its entries."""
    small, large = relation.ordered()
    equal = relation.sign == "=="
    if _compares_as_a_whole(small) or _compares_as_a_whole(large):
        small, large = aligned(small, large)
    holds = small == large if equal else small <= large
    if holds is True or np.all(holds):
        return 0.0
    if this_replay.running or is_exact(small) or is_exact(large):
        return 1.0
    small, large = aligned(small, large)
    if "f" not in (small.dtype.kind, large.dtype.kind):  # integers have no rounding
        return float(np.where(holds, 0, abs(small - large)).clip(max=1e300).sum())
    small, large = (side.astype(float) if side.dtype == object else side for side in (small, large))
    gap = np.where(holds, 0.0, abs(small - large))
    sizes = np.maximum(abs(small), abs(large))
    share = max(coarseness(small, large), SIDES_OWN_DIGITS)
    if gap.max() <= share * sizes.max(where=np.isfinite(sizes), initial=0) + (evaluation.slack or 0):
        evaluation.stretched = True
        return 0.0
    return float(gap.sum())


def truths(condition: Any) -> Array:
    """A condition as booleans. A function or a text would always be true, so it is refused."""
    array = np.asarray(list(condition) if isinstance(condition, Iterator) else condition)
    if array.dtype.kind not in "biuf" and not is_exact(condition):
        hint = "; did you mean to call it?" if callable(condition) else ""
        raise InputError(f"a condition must be a bool or an array of them, not {condition!r}{hint}")
    return array.astype(bool)


def coarseness(small: Array, large: Array) -> float:
    """The relative error to expect of sides in float32 or float16, and otherwise 0."""
    narrow = [side.dtype for side in (small, large) if side.dtype.kind == "f" and side.itemsize < 8]
    return max((LAST_DIGITS * float(np.finfo(dtype).eps) for dtype in narrow), default=0.0)


def all_of(items: Iterable[Any]) -> list[Any]:
    """What a list holds, or a generator yields. A loop would not see what the generator returns."""
    if not isinstance(items, Generator):
        return list(items)
    taken = []
    while True:
        try:
            taken.append(next(items))
        except StopIteration as end:
            if end.value is not None:
                raise InputError("it both yields and returns, and what it returns is never checked") from None
            return taken


def relations_of(returned: Any) -> list[Relation]:
    """What a claim returned, as a list of relations."""
    if type(returned) is Relation:
        items = [returned]
    else:
        items = all_of(returned) if isinstance(returned, tuple | list | Iterator) else [returned]
        for item in items:
            if type(item) is not Relation:
                what = "None" if item is None else f"a {type(item).__name__}"
                raise InputError(
                    f"it returned {what}; a claim returns both sides, as in `return tc.le(lhs, rhs)` "
                    "(or tc.ge, tc.eq, or a list of them)"
                )
    if evaluation.loose:
        _check_kept(items)
    return items


def aligned(small: Any, large: Any) -> tuple[np.ndarray, np.ndarray]:
    """Two sides as arrays of one shape. One may be stretched to the other's shape, but not both."""
    small, large = np.asanyarray(small), np.asanyarray(large)
    for side in (small, large):
        if type(side) is not np.ndarray and isinstance(side, np.matrix | np.ma.MaskedArray):
            raise InputError(f"a side of the relation is a {type(side).__name__}; give a plain array")
        if side.dtype.kind == "O" and side.ndim == 0 and isinstance(side.item(), Set):
            raise InputError("a side of the relation is a set, whose entries have no order; give a list")
        if side.dtype.kind not in "iufO":
            what = "a bool; give the two things compared" if side.dtype.kind == "b" else "not a real number"
            raise InputError(f"a side of the relation is {what}")
    if small.shape == large.shape:
        return small, large
    try:
        shape = np.broadcast_shapes(small.shape, large.shape)
    except ValueError:
        shape = None
    if shape is None or shape not in (small.shape, large.shape):
        raise InputError(f"the sides have shapes {small.shape} and {large.shape}, which do not match")
    return np.broadcast_to(small, shape, subok=True), np.broadcast_to(large, shape, subok=True)
