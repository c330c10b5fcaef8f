"""A case of an audit, what it showed, and the checks on an answer that every role shares."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from theorycheck.audit.worker import Outcome
from theorycheck.engine.relations import Unmet
from theorycheck.errors import InputError
from theorycheck.mdp.undiscounted import Undiscounted, is_undiscounted
from theorycheck.spaces.domain import Point
from theorycheck.validation import Array

Inputs = Mapping[str, Any]
Call = Callable[[Mapping[str, Any]], Outcome]
Random = np.random.Generator

ROUNDING = 32 * 2.0**-52
"""The relative error allowed for each step of the horizon, on top of the promise."""


class Trial(NamedTuple):
    """One case: its inputs by name and, if they came from the role's spaces, their ``point`` in those.

    An ``extreme`` one is tried only while the subject is quick, and may be left unanswered. A case that the
    user's constructor turned down has no inputs, and its ``refusal`` says why.
    """

    inputs: Inputs
    extreme: bool = False
    point: Point | None = None
    refusal: "Finding | None" = None

    def described(self) -> Inputs:
        """The inputs before the user's constructors ran, which is how they are stored and written."""
        inputs = self.inputs if self.point is None else self.point.described()
        return {name: Undiscounted(x) if is_undiscounted(x) else x for name, x in inputs.items()}


def trial_at(point: Point) -> Trial:
    """The case at a point of a role's spaces. Making it may run the user's code."""
    try:
        return Trial(point.inputs(), point=point)
    except Unmet:
        return Trial({}, point=point, refusal=Finding("skipped"))
    except (Exception, SystemExit) as error:
        message = f"an input could not be made: {type(error).__name__}: {error}"
        return Trial({}, point=point, refusal=Finding("error", message))


Draw = Callable[[Random], Iterable[Trial]]


class Finding(NamedTuple):
    """What one case showed. ``got`` and ``expected`` are whole arrays, and ``entry`` is the worst.

    A case is "skipped" if it could not have failed, and "unstable" if rounding alone can explain a gross
    miss. An "error" is the reference's fault. A subject is "unready" if an import fails, and "loading" if
    one does not end. ``by_value`` says that ``got`` is what the answer is worth,
    as for a policy, and not the answer itself. ``output`` is its position among several.
    """

    kind: Literal[
        "passed",
        "skipped",
        "unstable",
        "undecided",
        "error",
        "unready",
        "loading",
        "wrong",
        "malformed",
        "changed",
        "crashed",
        "hung",
    ]
    message: str = ""
    label: str = ""
    got: Any = None
    expected: Any = None
    allowed: float = 0.0
    entry: tuple[int, ...] = ()
    answer: Any = None
    cause: str = ""
    by_value: bool = False
    output: int = 0

    @property
    def failed(self) -> bool:
        """Whether the subject is at fault."""
        return self.kind in ("wrong", "malformed", "changed", "crashed", "hung")

    @property
    def error(self) -> float:
        return 0.0 if self.got is None else float(abs(self.got[self.entry] - self.expected[self.entry]))


Grader = Callable[[Any], Finding]
"""Judges an answer to one case."""


def worst_output(answer: Any, graders: Sequence[Grader]) -> Finding:
    """The finding on the output that is furthest from its promise, given a grader for each."""
    parts = (answer,) if len(graders) == 1 else answer
    if not isinstance(parts, tuple) or len(parts) != len(graders):
        return Finding("malformed", f"it returned {described(answer)}, not a tuple of {len(graders)}")
    findings = [grade(parts[i])._replace(answer=answer, output=i) for i, grade in enumerate(graders)]
    return max(findings, key=lambda f: (f.failed, f.kind == "unstable", f.error / (f.allowed or 1)))


def compared(label: str, got: Array, expected: Array, allowed: float) -> Finding:
    """The finding on two arrays that should agree to within ``allowed``."""
    errors = np.abs(got - expected)
    entry = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    kind: Any = "passed" if errors[entry] <= allowed else "wrong"
    return Finding(kind, "", label, got, expected, float(allowed), entry)


def misconduct(outcome: Outcome, parameters: Sequence[str]) -> Finding | None:
    """The finding on a call that crashed, hung or changed its arguments."""
    if outcome.kind == "unready":
        return Finding("unready", f"it could not import what it needs: {outcome.message}")
    if outcome.kind == "loading":
        return Finding("loading", f"it was still importing when {outcome.message}")
    if outcome.kind == "crashed":
        return Finding("crashed", f"it crashed on a valid input: {outcome.message}")
    if outcome.kind == "hung":
        return Finding("hung", f"it hung: {outcome.message}")
    if outcome.changed:
        names = " and ".join(parameters[i] for i in outcome.changed)
        cause = f"input overwritten: an operation in place, such as += or an assignment to a view of {names}"
        return Finding("changed", f"it changed its input {names}", cause=cause)
    return None


def numbers(
    answer: Any, shapes: Sequence[tuple[int, ...]], *, infinite: bool = False, hint: str = ""
) -> Array:
    """An answer as an array of one of the ``shapes``. Otherwise `InputError` says what it was.

    ``hint`` is advice for a caller whose function seems to return several results.
    """
    array = _filled(answer, shapes) if isinstance(answer, dict) else _as_floats(answer)
    if array is None or array.shape not in shapes:
        wanted = " or ".join(map(str, dict.fromkeys(shapes)))
        several = isinstance(answer, tuple) and any(np.ndim(_as_floats(part)) for part in answer[:1])
        hint = f"; if that is several results, {hint}" if hint and several and len(answer) < 4 else ""
        raise InputError(f"it returned {described(answer)}, not real numbers of shape {wanted}{hint}")
    bad = ~(np.isfinite(array) | (infinite & (array == np.inf)))
    if bad.any():
        entry = np.argwhere(np.atleast_1d(bad))[0].tolist()
        raise InputError(f"it returned {np.atleast_1d(array)[tuple(entry)]} at {entry}")
    return array


def _filled(entries: dict[tuple[int, ...], float], shapes: Sequence[tuple[int, ...]]) -> Array | None:
    """Entries by index as an array of the first shape that holds them. One that is missing is 0."""
    for shape in shapes:
        if all(len(index) == len(shape) and np.less(index, shape).all() for index in entries):
            array = np.zeros(shape)
            for index, x in entries.items():
                array[index] = x
            return array
    return None


def described(answer: Any) -> str:
    if isinstance(answer, dict):
        return f"a dictionary with indices up to {list(max(answer, default=()))}"
    array = _as_floats(answer)
    if array is not None:
        return f"an array of shape {array.shape}" if array.ndim else f"the number {array}"
    return f"a sequence of {len(answer)} things" if isinstance(answer, tuple) else str(answer)


def _as_floats(answer: Any) -> Any:
    """The answer as one array, or None if it is not one."""
    try:
        array = np.asarray(answer)
    except ValueError:
        return None
    return array if array.dtype == np.float64 else None
