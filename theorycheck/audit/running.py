"""Running an audit: try the cases in order, and turn the first failure into a small, confirmed accusation."""

import contextlib
import dataclasses
import inspect
import itertools
import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from theorycheck.audit.causes import cause_of_hang, likely_cause
from theorycheck.audit.extent import Extent
from theorycheck.audit.leniency import Leniency
from theorycheck.audit.roles import Computation, Finding, Inputs, Role
from theorycheck.audit.shrinking import simplest
from theorycheck.audit.subject import Function, Subject
from theorycheck.audit.worker import Outcome
from theorycheck.audit.writing import regression_test
from theorycheck.engine.cases import Case, encode
from theorycheck.engine.certify import MOST_EXACT
from theorycheck.engine.probe import Spent
from theorycheck.engine.results import Result
from theorycheck.errors import InputError, NotExact
from theorycheck.mdp.model import MDP

# How much of the subject's processor time may go to simplifying a failure.
_SHRINKING_SECONDS = 3.0


class WrongSignature(InputError):
    """The subject cannot be called with the arguments of its role."""


def run(role: Role, function: Function) -> Result:
    """Audit ``function`` in ``role``."""
    start = time.perf_counter()
    _check_signature(role, function)
    with contextlib.closing(Subject(function, role.settings.isolate, role.adapter)) as subject:
        audit = _Audit(role, function, subject)
        fields = audit.verdict()
    name, settings = getattr(function, "__name__", type(function).__name__), role.settings
    promise = f"ε = {settings.epsilon:g}" + f" + {settings.relative:g} of the largest entry" * bool(
        settings.relative
    )
    return Result(
        id=f"audit.{role.name.replace('_', '-')}",
        title=f"{name} as {role.name.replace('_', ' ')}",
        statement=f"{name}({', '.join(role.parameters)}) {role.statement} ({promise}).",
        cases=audit.cases,
        informative=audit.informative,
        seed=settings.seed,
        seconds=round(time.perf_counter() - start, 3),
        **fields,
    )


class _Audit:
    def __init__(self, role: Role, function: Function, subject: Subject) -> None:
        self.role, self.function, self.subject, self.settings = role, function, subject, role.settings
        self.rng = np.random.default_rng(role.settings.seed)
        self.cases = self.informative = 0
        self.passed: list[tuple[Inputs, Finding]] = []
        self.answers: Counter[int] = Counter()
        self.last_seconds = self.slowest = self.hardest = 0.0
        self.slowest_warm = 0.0  # leaves out the first call, which may import or compile

    def verdict(self) -> dict[str, Any]:
        """The fields of the result that depend on what the subject does."""
        tightness, doubt, leniency = 0.0, "", Leniency(self.role)
        extent = Extent()
        for inputs, extreme in self._cases():
            if extreme and not leniency.affords(inputs, self.slowest_warm):
                continue
            quick = extreme and self._is_stuck(inputs)
            finding = self._examine(inputs, self.settings.timeout / (1 if quick else 4) if extreme else None)
            if leniency.forgives(inputs, extreme, finding, self.last_seconds, quick):
                continue
            self.cases += 1
            self.informative += finding.kind not in ("skipped", "undecided")
            if finding.failed:
                return self._accusation(inputs, finding)
            if finding.kind not in ("skipped", "undecided"):
                extent.add(inputs)
            doubt = doubt or finding.message
            tightness = max(tightness, finding.error / (finding.allowed or 1))
            self.passed = [*self.passed[-999:], (inputs, finding)]
            self.slowest = max(self.slowest, self.last_seconds)
            self.slowest_warm = max(self.slowest_warm, self.last_seconds * (self.cases > 1))
            self.hardest = max(self.hardest, _effort(inputs))
        if doubt or 2 * self.informative <= self.cases:
            return {"verdict": "inconclusive", "reason": doubt or "too few cases could be judged"}
        reason = f"it kept its promise in all {self.informative} cases{leniency.summary()}"
        return {"verdict": "held", "reason": reason, "tightness": tightness, "domain": str(extent)}

    def _cases(self) -> Iterator[tuple[Inputs, bool]]:
        if self.settings.only is not None:
            example = next(iter(self.role.cases(self.rng)))[0]
            yield from ((_like(example, inputs), False) for inputs in self.settings.only)
        elif self.settings.seconds is None:
            yield from self.role.cases(self.rng)
        else:
            deadline = time.perf_counter() + self.settings.seconds
            while time.perf_counter() < deadline:
                for case in self.role.cases(self.rng):
                    yield case
                    if time.perf_counter() > deadline:
                        return

    def _examine(self, inputs: Inputs, seconds: float | None = None) -> Finding:
        limit = seconds or self.settings.timeout * min(1 + _effort(inputs) / 2, 6)

        def call(arguments: Inputs) -> Outcome:
            outcome = self.subject(list(arguments.values()), limit)
            self.last_seconds = outcome.seconds
            return outcome

        finding = self.role.examine(inputs, call)
        self.answers[_digest(finding)] += 1
        return finding

    def _afresh(self, *cases: Inputs) -> Finding:
        """The finding on the last of some cases, given in order to a subject that has seen nothing else."""
        self.subject.close()
        return [self._examine(inputs) for inputs in cases][-1]

    def _accusation(self, inputs: Inputs, finding: Finding) -> dict[str, Any]:
        role, original, cases = self.role, (inputs, finding), [inputs]
        repeatable = isinstance(role, Computation) and role.adapter is None
        if self.settings.only is not None:
            cases = [*(earlier for earlier, _ in self.passed), inputs]
        elif repeatable:
            cases, finding = self._smallest(inputs, finding)
        inputs, exact = cases[-1], None
        if finding.kind == "hung" and not self._is_stuck(inputs):
            reason = f"{finding.message}. It may only be slow: raise `timeout`, or narrow `states` or `gamma`"
            return {
                **self._report(cases, dataclasses.replace(finding, message=reason)),
                "verdict": "inconclusive",
            }
        if finding.kind == "hung":
            finding = dataclasses.replace(finding, cause=finding.cause or cause_of_hang(role, inputs))
        if isinstance(role, Computation) and repeatable and finding.kind == "wrong":
            with contextlib.suppress(NotExact):
                exact = role.exact_sides(inputs, finding) if _entries(inputs) <= MOST_EXACT else None
            if exact and abs(exact[0] - exact[1]).floats() <= finding.allowed * (1 - 1e-3):
                reason = "a mismatch in floating point did not survive exact arithmetic"
                return {"verdict": "inconclusive", "reason": reason, "case": Case(encode(inputs))}
            cause = finding.cause or likely_cause(role, [(inputs, finding), original, *self._more_failures()])
            finding = dataclasses.replace(finding, cause=cause)
        return {**self._report(cases, finding, exact), "verdict": "refuted"}

    def _smallest(self, inputs: Inputs, finding: Finding) -> tuple[list[Inputs], Finding]:
        """The simplest calls that make the subject fail in the same way, and what it then does."""
        echoes = [earlier for earlier, found in self.passed if _digest(found) == _digest(finding) != 0]
        if echoes and not self.subject.isolated and self._repeats_itself():
            cause = "it keeps state between calls: its wrong answers repeat those to earlier cases"
            return [echoes[0], inputs], dataclasses.replace(finding, cause=cause)
        hung = finding.kind == "hung"
        if hung and _entries(inputs) <= 20 and self._is_stuck(inputs):
            return [inputs], finding
        patience = 0.25 + 20 * self.slowest if hung else 2 + 20 * max(self.slowest, self.last_seconds)
        spent = 0.0

        def fails(case: Inputs) -> bool:
            nonlocal spent
            if spent > _SHRINKING_SECONDS:
                raise Spent
            found = self._examine(case, patience)
            spent += self.last_seconds + 0.2 * self.subject.ended
            return found.kind == finding.kind

        small = simplest(inputs, fails, self.settings, self.rng)
        if (again := self._afresh(small)).kind == finding.kind:
            return [small], again
        if hung or self._afresh(inputs).kind == finding.kind:
            return [inputs], finding
        history = [earlier for earlier, _ in self.passed]
        alike = [earlier for earlier in history if _shapes(earlier) == _shapes(inputs)]
        for earlier in (*echoes[:1], *alike[-1:], *history[-1:], *alike[:1], *history[:1]):
            if (again := self._afresh(earlier, inputs)).failed:
                cause = "it keeps state between calls: alone this case passes, and after another it fails"
                return [earlier, inputs], dataclasses.replace(again, cause=cause)
        cause = f"it is random, or keeps state: it failed at call {self.cases}, and passes this case alone"
        return [inputs], dataclasses.replace(finding, cause=cause)

    def _more_failures(self) -> list[tuple[Inputs, Finding]]:
        """A few less special cases that it gets wrong, since many causes fit the smallest by chance."""
        failures: list[tuple[Inputs, Finding]] = []
        patience, spent = 2 + 20 * self.slowest, 0.0
        for inputs, _ in itertools.islice(self.role.cases(self.rng), 30, 90):
            if spent > 1 or len(failures) == 4:
                break
            if _effort(inputs) < 0.1 and (_entries(inputs) > 4 or self.settings.states[1] == 1):
                finding = self._examine(inputs, patience)
                spent += self.last_seconds + 0.2 * self.subject.ended
                failures += [(inputs, finding)] * (finding.kind == "wrong")
        return failures

    def _repeats_itself(self) -> bool:
        """The sign of a stale cache in a subject that cannot be restarted."""
        repeats = [self.answers[_digest(finding)] > 1 for _, finding in self._more_failures()]
        return len(repeats) > 1 and all(repeats)

    def _is_stuck(self, inputs: Inputs) -> bool:
        """Whether a timeout shows a hang: the case is easy, or it was quick on cases nearly as hard."""
        if self.role.adapter:
            return False
        easy = _effort(inputs) < 0.1 and _entries(inputs) <= 100
        return easy or (
            self.slowest_warm < self.settings.timeout / 200 and _effort(inputs) < 30 * self.hardest
        )

    def _report(self, cases: Sequence[Inputs], finding: Finding, exact: Any = None) -> dict[str, Any]:
        case, sentences = Case(encode(cases[-1])), [finding.message]
        notes = {"failure": finding.kind, "likely cause": finding.cause}
        notes["test"] = regression_test(self.role, self.function, cases)
        if finding.got is not None:
            got, expected = float(finding.got[finding.entry]), float(finding.expected[finding.entry])
            entry = f"{finding.label} at {list(finding.entry)}" if finding.entry else finding.label
            texts = [
                text if len(text := repr(side)) <= 24 else f"≈{side.floats():.17g}" for side in exact or ()
            ]
            case = Case(case.inputs, got, "==", expected, entry, *texts)
            off = f"off by {finding.error:.3g}, where {finding.allowed:.3g} is allowed"
            sentences.insert(0, f"{entry}: got {got:.15g}, expected {expected:.15g} ({off})")
        if np.size(finding.got) > 1:
            notes |= {"got": finding.got.tolist(), "expected": finding.expected.tolist()}
        reason = ". ".join(sentence for sentence in sentences if sentence)
        return {"reason": reason, "case": case, "notes": notes, "certified": exact is not None}


def _check_signature(role: Role, function: Function) -> None:
    wanted = f"the {role.name} audit calls fn({', '.join(role.parameters)})"
    if not callable(function):
        raise WrongSignature(f"{wanted}, so it needs a function, not {type(function).__name__}")
    try:
        inspect.signature(function, follow_wrapped=False).bind(*role.parameters)
    except TypeError as error:
        raise WrongSignature(f"{wanted}, which this function refuses: {error}") from None
    except ValueError:  # compiled code may have no signature
        pass


def _like(example: Inputs, inputs: Inputs) -> Inputs:
    """A caller's case in the form of the role's own."""
    if inputs.keys() != example.keys():
        raise InputError(f"each case in `only` needs the inputs {list(example)}, not {list(inputs)}")
    if "mdp" in inputs and (
        type(inputs["mdp"]) is not type(example["mdp"]) or inputs["mdp"].allowed is not None
    ):
        raise InputError(f"mdp in `only` must be a {type(example['mdp']).__name__} that offers every action")
    return {name: np.asarray(x) if isinstance(example[name], np.ndarray) else x for name, x in inputs.items()}


def _shapes(inputs: Inputs) -> list[tuple[int, ...]]:
    return [np.shape(x.P if hasattr(x, "P") else x) for x in inputs.values()]


def _entries(inputs: Inputs) -> int:
    return sum(map(math.prod, _shapes(inputs)))


def _effort(inputs: Inputs) -> float:
    """Roughly the seconds that value iteration in plain Python would take."""
    sweeps = 30 * inputs["mdp"].h if isinstance(inputs.get("mdp"), MDP) else 1
    return sweeps * (1e-5 + 3e-7 * _entries(inputs))


def _digest(finding: Finding) -> int:
    """A hash of the numbers returned, or 0 if there are none but zeros, which chance repeats."""
    return hash(finding.got.tobytes()) if finding.got is not None and finding.got.any() else 0
