"""What an audit needs to know about a role, and the common kind of role: numbers against a reference."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from theorycheck.audit.settings import Settings
from theorycheck.audit.worker import Outcome
from theorycheck.errors import InputError
from theorycheck.mdp.arrays import layout_axes
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.validation import Array

Inputs = Mapping[str, Any]
Call = Callable[[Mapping[str, Any]], Outcome]
Cases = Callable[[np.random.Generator], Iterable[tuple[Inputs, bool]]]
Alteration = Callable[[Inputs], Iterable[tuple[str, Inputs]]]

POLICY_VALUE = "the value of its policy"

ROUNDING = 32 * 2.0**-52
"""The relative error allowed for each step of the horizon, on top of the promise."""


@dataclass(frozen=True)
class Finding:
    """What one case showed. ``got`` and ``expected`` are whole arrays, and ``entry`` is the worst."""

    kind: Literal["passed", "skipped", "undecided", "wrong", "malformed", "changed", "crashed", "hung"]
    message: str = ""
    label: str = ""
    got: Any = None
    expected: Any = None
    allowed: float = 0.0
    entry: tuple[int, ...] = ()
    answer: Any = None
    cause: str = ""

    @property
    def failed(self) -> bool:
        return self.kind not in ("passed", "skipped", "undecided")

    @property
    def error(self) -> float:
        return 0.0 if self.got is None else float(abs(self.got[self.entry] - self.expected[self.entry]))


@dataclass(frozen=True, kw_only=True)
class Role(ABC):
    """A job that a subject does. ``keywords`` are the caller's, to be repeated in a test to paste.

    ``cases(rng)`` yields inputs by name, each with whether it is extreme (see `models.Draw`). A role with an
    ``adapter`` runs its subject in an environment, so its cases are random and are not simplified. One that
    can be done ``by_programming`` is forgiven the slips of an LP solver on extreme cases.
    """

    name: str
    statement: str
    parameters: tuple[str, ...]
    settings: Settings
    keywords: Mapping[str, Any]
    cases: Cases
    adapter: Callable[..., Any] | None = None
    by_programming: bool = False

    @abstractmethod
    def examine(self, inputs: Inputs, call: Call) -> Finding:
        """Call the subject on a case, and judge what it does."""


@dataclass(frozen=True)
class Output:
    """One thing that a subject returns.

    ``sides(inputs, answer)`` gives what it got and what was expected, in floats or exact numbers alike.
    ``rounding(inputs, expected)`` is the error that floating point excuses. ``read`` turns a well-shaped
    answer into the form that ``sides`` takes, and raises `InputError` if it cannot. ``infinite`` permits +∞.
    """

    label: str
    shapes: Callable[[Inputs], Sequence[tuple[int, ...]]]
    sides: Callable[[Inputs, Array], tuple[Array, Array]]
    rounding: Callable[[Inputs, Array], float]
    read: Callable[[Inputs, Array], Array] = lambda _, answer: answer
    infinite: bool = False


@dataclass(frozen=True, kw_only=True)
class Computation(Role):
    """A role whose answers are determined by its inputs.

    ``alterations(inputs)`` yields a likely mistake of this role, with the inputs on which it would be right.
    """

    outputs: tuple[Output, ...]
    alterations: Alteration = lambda _: ()

    def examine(self, inputs: Inputs, call: Call) -> Finding:
        outcome = call(self.arguments(inputs))
        return misconduct(outcome, self.parameters) or self.judge(inputs, outcome.answer)

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        """The subject's arguments by name, in its own layout."""
        named, model = dict(inputs), inputs.get("mdp")
        if isinstance(model, MDP):
            named.update(P=model.P, r=model.r, gamma=model.gamma)
        elif isinstance(model, FiniteHorizonMDP):
            step = 0 if self.keywords.get("stationary", True) else slice(None)
            named.update(P=model.P[step], r=model.r[step], H=model.H)
        for name in named.keys() & {"P", "counts"}:
            named[name] = laid_out(named[name], self.settings.layout)
        if "r" in named and self.settings.reward_layout == "AS":
            named["r"] = np.swapaxes(named["r"], -1, -2)
        return {name: named[name] for name in self.parameters}

    def judge(self, inputs: Inputs, answer: Any) -> Finding:
        """The finding on the output that is furthest from its promise."""
        parts = (answer,) if len(self.outputs) == 1 else answer
        if not isinstance(parts, tuple) or len(parts) != len(self.outputs):
            return Finding(
                "malformed", f"it returned {described(answer)}, not a tuple of {len(self.outputs)}"
            )
        findings = [self._judge(*pair, inputs) for pair in zip(self.outputs, parts, strict=True)]
        worst = max(findings, key=lambda f: (f.failed, f.error / (f.allowed or 1)))
        return dataclasses.replace(worst, answer=answer)

    def exact_sides(self, inputs: Inputs, finding: Finding) -> tuple[Any, Any]:
        """The worst entry of a finding again, with the case and the answer read as rationals."""
        from theorycheck.exact import exact_array, exact_data, lift

        i = [output.label for output in self.outputs].index(finding.label)
        output, part = self.outputs[i], finding.answer[i] if len(self.outputs) > 1 else finding.answer
        answer = exact_data(output.read(inputs, np.asarray(part)))
        sides = lift(output.sides)({name: exact_data(x) for name, x in inputs.items()}, answer)
        got, expected = (exact_array(np.ravel(side)).reshape(np.shape(side))[finding.entry] for side in sides)
        return got, expected

    def _judge(self, output: Output, part: Any, inputs: Inputs) -> Finding:
        try:
            answer = output.read(inputs, numbers(part, output.shapes(inputs), infinite=output.infinite))
        except InputError as error:
            return Finding("malformed", str(error))
        got, expected = map(np.asarray, output.sides(inputs, answer))
        promised = self.settings.epsilon + self.settings.relative * np.abs(expected).max()
        return compared(output.label, got, expected, promised + output.rounding(inputs, expected))


def value_rounding(inputs: Inputs, expected: Array) -> float:
    """What rounding can leave in values: it grows with the horizon, and slowly with the states."""
    mdp = inputs["mdp"]
    steps = mdp.h if isinstance(mdp, MDP) else mdp.H
    return float(ROUNDING * steps * (1 + mdp.S**0.5 / 2) * max(np.abs(expected).max(), np.abs(mdp.r).max()))


def compared(label: str, got: Array, expected: Array, allowed: float) -> Finding:
    """The finding on two arrays that should agree to within ``allowed``."""
    errors = np.abs(got - expected)
    entry = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    kind: Any = "passed" if errors[entry] <= allowed else "wrong"
    return Finding(kind, "", label, got, expected, float(allowed), entry)


def misconduct(outcome: Outcome, parameters: Sequence[str]) -> Finding | None:
    """The finding on a call that crashed, hung or changed its arguments."""
    if outcome.kind == "crashed":
        return Finding("crashed", f"it crashed on a valid input: {outcome.message}")
    if outcome.kind == "hung":
        return Finding("hung", f"it hung: {outcome.message}")
    if outcome.changed:
        names = " and ".join(parameters[i] for i in outcome.changed)
        cause = f"input overwritten: an operation in place, such as += or an assignment to a view of {names}"
        return Finding("changed", f"it changed its input {names}", cause=cause)
    return None


def numbers(answer: Any, shapes: Sequence[tuple[int, ...]], *, infinite: bool = False) -> Array:
    """An answer as an array of one of the ``shapes``. Otherwise `InputError` says what it was."""
    array = _as_floats(answer)
    if array is None or array.shape not in shapes:
        wanted = " or ".join(map(str, dict.fromkeys(shapes)))
        several = isinstance(answer, tuple) and any(np.ndim(_as_floats(part)) for part in answer[:1])
        hint = (
            "; if that is several results, list them all in `returns`" if several and len(answer) < 4 else ""
        )
        raise InputError(f"it returned {described(answer)}, not real numbers of shape {wanted}{hint}")
    bad = ~(np.isfinite(array) | (infinite & (array == np.inf)))
    if bad.any():
        entry = np.argwhere(np.atleast_1d(bad))[0].tolist()
        raise InputError(f"it returned {np.atleast_1d(array)[tuple(entry)]} at {entry}")
    return array


def described(answer: Any) -> str:
    array = _as_floats(answer)
    if array is not None:
        return f"an array of shape {array.shape}" if array.ndim else f"the number {array}"
    return f"a sequence of {len(answer)} things" if isinstance(answer, tuple) else str(answer)


def laid_out(table: Array, layout: str) -> Array:
    """A table ``[…, s, a, s']`` in ``layout``, or the other way round."""
    return np.moveaxis(table, [axis - 3 for axis in layout_axes(layout)], [-3, -2, -1])


def _as_floats(answer: Any) -> Any:
    """The answer as one array, or None if it is not one."""
    try:
        array = np.asarray(answer)
    except ValueError:
        return None
    return array if array.dtype == np.float64 else None
