"""Judging answers that no one array defines, such as a policy, or values up to a constant."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from theorycheck.audit.findings import Finding, Grader, Inputs, Trial, compared, numbers, worst_output
from theorycheck.audit.settings import Settings
from theorycheck.errors import InputError
from theorycheck.validation import Array


@dataclass(frozen=True)
class Output:
    """One thing that a subject returns.

    ``sides(inputs, answer)`` gives what it got and what was expected, in floats or exact numbers alike.
    ``rounding(inputs, expected)`` is the error that floating point excuses. ``read`` turns a well-shaped
    answer into the form that ``sides`` takes, and raises `InputError` if it cannot. ``infinite`` permits +∞.
    ``by_value`` says that the sides are what the answer is worth, and not the answer itself.
    """

    label: str
    shapes: Callable[[Inputs], Sequence[tuple[int, ...]]]
    sides: Callable[[Inputs, Array], tuple[Array, Array]]
    rounding: Callable[[Inputs, Array], float]
    read: Callable[[Inputs, Array], Array] = lambda _, answer: answer
    infinite: bool = False
    by_value: bool = False


class Outputs:
    """A role's reference, given as one `Output` for each thing that the subject returns."""

    states_rounding = True

    def __init__(self, *outputs: Output) -> None:
        self.outputs = outputs

    def grader(self, trial: Trial, settings: Settings) -> Grader:
        """What judges an answer to this case."""
        graders = [functools.partial(_graded, output, trial.inputs, settings) for output in self.outputs]
        return lambda answer: worst_output(answer, graders)

    def exact_sides(self, trial: Trial, finding: Finding) -> tuple[Any, Any]:
        """The worst entry of a finding again, with the case and the answer read as rationals."""
        from theorycheck.exact import exact_array, exact_data, lift

        output, answer = self.outputs[finding.output], exact_data(self.answer_of(trial, finding))
        sides = lift(output.sides)({name: exact_data(x) for name, x in trial.inputs.items()}, answer)
        got, expected = (exact_array(np.ravel(side)).reshape(np.shape(side))[finding.entry] for side in sides)
        return got, expected

    def answer_of(self, trial: Trial, finding: Finding) -> Array:
        """The part of an answer that a finding is about, as its `Output` reads it."""
        output = self.outputs[finding.output]
        part = finding.answer[finding.output] if len(self.outputs) > 1 else finding.answer
        return output.read(trial.inputs, numbers(part, output.shapes(trial.inputs), infinite=output.infinite))


def _graded(output: Output, inputs: Inputs, settings: Settings, part: Any) -> Finding:
    try:
        shapes, hint = output.shapes(inputs), "list them all in `returns`"
        answer = output.read(inputs, numbers(part, shapes, infinite=output.infinite, hint=hint))
    except InputError as error:
        return Finding("malformed", str(error))
    got, expected = map(np.asarray, output.sides(inputs, answer))
    allowed = settings.promise(expected) + output.rounding(inputs, expected)
    return compared(output.label, got, expected, allowed)._replace(by_value=output.by_value)
