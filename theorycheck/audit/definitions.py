"""Judging an answer piece by piece, such as each trajectory of a batch, against its definition."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from theorycheck.audit.findings import Finding, Grader, Inputs, Trial, compared, numbers, worst_output
from theorycheck.audit.outputs import Outputs
from theorycheck.audit.settings import Settings
from theorycheck.errors import InputError
from theorycheck.validation import Array

Piece = dict[str, Any]
"""The arguments of a definition."""

Misreading = Callable[[Piece], Piece]
"""The changes to a piece after which the definition gives what a certain mistake does."""

MISREADING = "misreading"
"""The extra input that holds a `Misreading`, in a case that is tried as an explanation."""


class Definitions(Outputs):
    """A reference with a definition for each output, by label.

    ``pieces(inputs)`` yields an index into the answer, with the arguments that define that part. An entry
    in no piece is padding, and is not judged. ``rounding(piece)`` is the error that floats excuse, as a
    multiple of ``unit``, the error of a short computation on numbers near 1.
    """

    def __init__(
        self,
        definitions: Mapping[str, Callable[..., Any]],
        shape: Callable[[Inputs], tuple[int, ...]],
        pieces: Callable[[Inputs], Iterable[tuple[Any, Piece]]],
        rounding: Callable[[Piece], float],
        unit: float,
    ) -> None:
        self.definitions, self.shape, self.pieces = definitions, shape, pieces
        self.rounding, self.unit = rounding, unit

    def grader(self, trial: Trial, settings: Settings) -> Grader:
        pieces, shape = list(self.pieces(trial.inputs)), self.shape(trial.inputs)
        # The floor is for numbers so small that float32 has lost its digits, or flushed them to 0.
        rounding = self.unit * max(self.rounding(piece) for _, piece in pieces) + 1e-30
        if misread := trial.inputs.get(MISREADING):
            pieces = [(where, piece | misread(piece)) for where, piece in pieces]

        def graded(label: str, part: Any) -> Finding:
            try:
                answer = numbers(part, [shape], hint="list them all in `returns`")
            except InputError as error:
                return Finding("malformed", str(error))
            got, expected = np.zeros(shape), np.zeros(shape)
            for where, piece in pieces:
                with np.errstate(all="ignore"):  # a misread piece may overflow, and then explains nothing
                    got[where], expected[where] = answer[where], self.definitions[label](**piece)
            return compared(label, got, expected, settings.promise(expected) + rounding)

        graders = [functools.partial(graded, label) for label in self.definitions]
        return lambda answer: worst_output(answer, graders)

    def exact_sides(self, trial: Trial, finding: Finding) -> tuple[Any, Any]:
        from theorycheck.exact import exact_array, exact_data, lift

        is_worst: Array = np.zeros(finding.got.shape, dtype=bool)
        is_worst[finding.entry] = True
        where, piece = next(pair for pair in self.pieces(trial.inputs) if is_worst[pair[0]].any())
        exact = {name: x if x is None else exact_data(x) for name, x in piece.items()}
        expected = exact_array(np.ravel(lift(self.definitions[finding.label])(**exact)))
        return exact_data(float(finding.got[finding.entry])), expected[int(is_worst[where].argmax())]
