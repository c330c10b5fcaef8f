"""Naming the likely cause of a wrong answer. A cause is given only if it explains every failure at hand."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from theorycheck.audit.findings import Finding, Inputs, Trial
from theorycheck.audit.reference import Unanswered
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
    size = np.abs(expected).max()
    is_slight = finding.error < 1e-3 * size
    if not finding.by_value and is_slight and (got == got.astype(np.float32)).all():
        yield "it computes in single precision (float32)"
    for cause, altered in role.mistakes(inputs, finding):
        try:
            if role.reference.grader(Trial(altered), role.settings)(finding.answer).kind == "passed":
                yield cause
        except (InputError, Unanswered):
            continue
    if finding.by_value:
        if is_slight:
            yield "it takes a slightly worse action for the best: a tie tolerance, an early stop or float32"
        return
    yield from role.diagnoses(inputs, finding)
    for decimals in range(9):
        if np.abs(got - expected).max() <= 10.0**-decimals and (got == got.round(decimals)).all():
            yield "it rounds its answer, or stores it as integers"
            break
    if np.abs(got - expected.clip(got.min(), got.max())).max() <= allowed and np.ptp(got) > 0:
        yield "it clips its answer"
    if got.size > 1 and np.ptp(got - expected) <= max(2 * allowed, 0.01 * finding.error):
        yield "it is off by a constant"
    if finding.error < 1e-6 * size:
        yield "the error is under a millionth of the answer; if it promises only that, pass `relative`"
