"""Judging answers against a function that computes the right one.

That function runs in floats too, so a mismatch is not yet a fault. Unless the role states what rounding can
do, a mismatch gets a second look: at how far the reference moves when its inputs are rounded differently,
and at what it gives in exact arithmetic.
"""

import contextlib
import copy
import functools
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from theorycheck.audit.findings import (
    ROUNDING,
    Finding,
    Grader,
    Inputs,
    Trial,
    compared,
    numbers,
    trial_at,
    worst_output,
)
from theorycheck.audit.settings import Settings
from theorycheck.audit.worker import arrays_in, plain
from theorycheck.engine.certify import MOST_EXACT, MOST_STEPS
from theorycheck.engine.claims import shown
from theorycheck.engine.relations import Unmet
from theorycheck.errors import InputError, NotExact
from theorycheck.kernels.moves import BOX, SIMPLEX
from theorycheck.spaces.domain import Point
from theorycheck.validation import Array

PRECISIONS = {"float64": ROUNDING, "float32": 32 * 2.0**-23}
"""The relative error of a short computation: 32 units in the last place."""

_NUDGES = 12  # a number at the end of its range moves in half of them, so it stays put once in 4096 cases
_SAFETY = 4  # random nudges partly cancel, where the errors of a long sum can all lean one way
_QUICK_STEPS = 100_000  # exact operations for each mismatch; the one that is reported gets the full allowance
_GROSS = 1e-3  # to excuse a miss of this share of the answer is no longer to judge it


class Unanswered(Exception):
    """The reference has no answer to a case. ``finding`` says whether that is its fault."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


@dataclass(frozen=True)
class Reference:
    """A role's reference, given as a function of its inputs. It returns numbers, or a tuple of outputs."""

    function: Callable[..., Any]
    labels: Sequence[str] = ()
    precision: str = "float64"
    rounding: Callable[[Inputs, Array], float] | None = None

    @property
    def states_rounding(self) -> bool:
        return self.rounding is not None

    def grader(self, trial: Trial, settings: Settings) -> Grader:
        """What judges an answer to this case. Raises `Unanswered` if nothing can."""
        expected = self._outputs(trial.inputs)
        spreads = functools.cache(lambda: self._noise(trial, list(expected.values())))
        exact = functools.cache(lambda: self._exact_in_floats(trial, list(expected.values())))

        def graded(i: int, label: str, part: Any) -> Finding:
            right = expected[label]
            try:
                got = numbers(part, [right.shape], hint="the reference must return them all")
            except InputError as error:
                return Finding("malformed", str(error) if len(expected) == 1 else f"for {label}, {error}")
            if not right.size:
                return Finding("passed")
            if self.rounding is not None:
                return compared(
                    label, got, right, settings.promise(right) + self.rounding(trial.inputs, right)
                )
            allowed = settings.promise(right) + PRECISIONS[self.precision] * np.abs(right).max()
            finding = compared(label, got, right, allowed)
            if not finding.failed:
                return finding
            finding = compared(label, got, right, allowed + _SAFETY * spreads()[i])
            if finding.failed or _is_gross(finding):
                right = exact()[i]
                finding = compared(label, got, right, finding.allowed)
            if not finding.failed and finding.error > allowed and _is_gross(finding):
                return Finding("unstable")
            return finding

        graders = [functools.partial(graded, i, label) for i, label in enumerate(expected)]
        return lambda answer: worst_output(answer, graders)

    def exact_sides(self, trial: Trial, finding: Finding) -> tuple[Any, Any]:
        """The worst entry of a finding again, in exact numbers. Raises `NotExact` if they cannot be had."""
        from theorycheck.exact import exact_data

        expected = self._exact(trial, MOST_STEPS)[finding.output]
        if expected.shape != finding.expected.shape:
            raise NotExact("the reference returns another shape in exact arithmetic")
        return exact_data(float(finding.got[finding.entry])), expected[finding.entry]

    def _outputs(self, inputs: Inputs) -> dict[str, Array]:
        """The right answer by label, in floats."""
        try:
            with np.errstate(all="ignore"):
                answer = self.function(**copy.deepcopy(dict(inputs)))
        except Unmet:
            raise Unanswered(Finding("skipped")) from None
        except (Exception, SystemExit) as error:
            raise Unanswered(Finding("error", f"the reference failed: {self._blamed(error)}")) from None
        parts = answer if isinstance(answer, tuple) and answer else (answer,)
        numbered = ["the answer"] if len(parts) == 1 else [f"output {i}" for i in range(len(parts))]
        labels = self.labels or getattr(answer, "_fields", numbered)
        try:
            if len(labels) != len(parts):
                raise InputError(f"`returns` names {len(labels)} outputs, and it returned {len(parts)}")
            return {label: _finite(plain(part)) for label, part in zip(labels, parts, strict=True)}
        except InputError as error:
            raise Unanswered(Finding("error", f"the reference failed: {error}")) from None

    def _noise(self, trial: Trial, expected: list[Array]) -> list[float]:
        """How far rounding, in the subject's precision, can move each output."""
        share, spreads = PRECISIONS[self.precision], self._spreads(trial, expected, ROUNDING)
        if share == ROUNDING:
            return spreads
        # The finest nudges also show the rounding inside the reference, which grows with the last digit.
        # Only coarse nudges reach a jump that lies nearby.
        coarse = self._spreads(trial, expected, share)
        return [max(fine * share / ROUNDING, wide) for fine, wide in zip(spreads, coarse, strict=True)]

    def _spreads(self, trial: Trial, expected: list[Array], share: float) -> list[float]:
        """How far each output moves when each input moves by up to a ``share`` of itself."""
        spreads = [0.0] * len(expected)
        if trial.point is None:
            return spreads
        nearby = map(trial_at, _nudged(trial.point, share))
        for near in (near for near in nearby if near.refusal is None):
            # Next to a case the reference may have no answer, as where an assumption is an equality.
            with contextlib.suppress(Unanswered):
                moved = self._outputs(near.inputs).values()
                for i, (there, here) in enumerate(zip(moved, expected, strict=False)):
                    if there.shape == here.shape:
                        spreads[i] = max(spreads[i], np.abs(there - here).max(initial=0))
        return spreads

    def _exact_in_floats(self, trial: Trial, expected: list[Array]) -> list[Array]:
        """The exact answer, rounded only at the end. Where there is none, ``expected`` stands."""
        try:
            rounded = [np.asarray(part.floats()) for part in self._exact(trial, _QUICK_STEPS)]
        except NotExact:
            return expected
        alike = [part.shape for part in rounded] == [part.shape for part in expected]
        return rounded if alike and all(np.isfinite(part).all() for part in rounded) else expected

    def _exact(self, trial: Trial, steps: int) -> list[Any]:
        from theorycheck.exact import exact_array, exact_data
        from theorycheck.exact.lifting import Lifter
        from theorycheck.exact.number import replaying
        from theorycheck.exact.operators import admitted
        from theorycheck.exact.outside import Outside

        if sum(array.size for array in arrays_in(trial.inputs)) > MOST_EXACT:
            raise NotExact(f"the case has more than {MOST_EXACT:,} numbers")
        lifter = Lifter(Outside())
        try:
            with replaying(steps):
                function = lifter.start(self.function)
                if trial.point is None:
                    answer = function(**{name: exact_data(x) for name, x in trial.inputs.items()})
                else:
                    answer = function(**trial.point.replayed(lifter))
                parts = [admitted(part) for part in (answer if isinstance(answer, tuple) else (answer,))]
                return [exact_array(np.ravel(part)).reshape(np.shape(part)) for part in parts]
        except (Exception, NotExact, Unmet) as error:
            raise NotExact(self._blamed(error)) from None

    def _blamed(self, error: BaseException) -> str:
        """An error's message, with the last line of the reference's file that it passed through."""
        file = getattr(getattr(self.function, "__code__", None), "co_filename", None)
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file
        ]
        what = str(error) if isinstance(error, InputError | NotExact) else f"{type(error).__name__}: {error}"
        return f"{shown(file)}:{lines[-1]}: {what}" if file and lines else what


def is_beyond_doubt(trial: Trial, finding: Finding) -> bool:
    """Whether floats alone show a wrong answer: a gross miss, on numbers too plain to swamp one another.

    A reference that loses digits to 1 + x at a tiny x loses the same ones at every case nearby, so nudging
    the inputs does not expose it.
    """
    inputs = trial.inputs if trial.point is None else [trial.inputs, trial.point.x]
    sizes = np.abs(np.concatenate([array.ravel() for array in arrays_in(inputs)] or [[]]))
    return _is_gross(finding) and bool(((sizes == 0) | ((sizes >= 0.01) & (sizes <= 10))).all())


def _is_gross(finding: Finding) -> bool:
    return bool(finding.error > _GROSS * np.abs(finding.expected).max())


def _finite(part: Any) -> Array:
    try:
        shape = np.shape(part)
    except ValueError:
        raise InputError("it returned rows of unequal lengths") from None
    return numbers(part, [shape])


def _nudged(point: Point, share: float) -> Iterator[Point]:
    """Cases whose real numbers each differ from these by up to a ``share`` of themselves."""
    layout, rng = point.layout, np.random.default_rng(0)  # so that a case is judged alike wherever it comes
    blocks = list(zip(layout.domain.blocks, layout.slices, strict=True))
    for _ in range(_NUDGES):
        x = point.x.copy()
        for block, cut in blocks:
            if block.kind in (BOX, SIMPLEX):
                x[cut] *= 1 + rng.uniform(-share, share, x[cut].size)
        near = layout.confined(x.copy())
        for block, cut in blocks:
            if block.kind == BOX and block.lo == block.hi:  # a fixed number is rounded like any other
                near.x[cut] = x[cut]
        yield near
