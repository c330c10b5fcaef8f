"""Naming the likely cause of a wrong answer. A cause is given only if it explains every failure at hand."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from theorycheck.audit.findings import Finding, Inputs, Trial
from theorycheck.audit.reference import PRECISIONS, Unanswered
from theorycheck.errors import InputError

if TYPE_CHECKING:
    from theorycheck.audit.roles import Role


def likely_cause(role: "Role", failures: Sequence[tuple[Trial, Finding]]) -> str:
    """The first explanation that fits all of the failures, or nothing."""
    if failures[0][1].by_value and len(failures) < 4:
        return ""  # there are few policies, so one or two failures fit many causes
    first, *others = (list(_explanations(role, trial.inputs, finding)) for trial, finding in failures)
    return next((cause for cause in first if all(cause in other for other in others)), "")


def _explanations(role: "Role", inputs: Inputs, finding: Finding) -> Iterator[str]:
    got, expected, allowed = finding.got, finding.expected, finding.allowed
    if not finding.by_value and _is_single_precision(role, finding):
        yield "it computes in single precision (float32)"
    for cause, altered in role.mistakes(inputs, finding):
        try:
            if role.reference.grader(Trial(altered), role.settings)(finding.answer).kind == "passed":
                yield cause
        except (InputError, Unanswered):
            continue
    if finding.by_value:
        return
    yield from role.diagnoses(inputs, finding)
    roundings = [np.trunc(expected), np.floor(expected), *(expected.round(digits) for digits in range(9))]
    if any(np.array_equal(got, rounded) for rounded in roundings) and got.any():
        yield "it rounds its answer, or stores it as integers"
    if np.abs(got - expected.clip(got.min(), got.max())).max() <= allowed and np.ptp(got) > 0:
        yield "it clips its answer"
    if got.size > 1 and np.ptp(got - expected) <= 2 * allowed:
        yield "it is off by a constant"


def _is_single_precision(role: "Role", finding: Finding) -> bool:
    """Whether the answer is made of float32 numbers, and is right but for the rounding of those."""
    if role.declared.precision != "float64" or (finding.got != finding.got.astype(np.float32)).any():
        return False
    rounding = finding.allowed - role.settings.promise(finding.expected)
    coarser = PRECISIONS["float32"] / PRECISIONS["float64"]
    return bool(finding.error <= min(coarser * rounding, 1e-3 * np.abs(finding.expected).max()))
