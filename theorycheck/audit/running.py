"""Running an audit: try the cases in order, and turn the first failure into a small, confirmed accusation."""

import contextlib
import dataclasses
import inspect
import itertools
import sys
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from theorycheck.audit.causes import likely_cause
from theorycheck.audit.extent import Extent
from theorycheck.audit.findings import Finding, Inputs, Trial
from theorycheck.audit.reference import is_beyond_doubt
from theorycheck.audit.shrinking import simplest
from theorycheck.audit.subject import Function, Subject
from theorycheck.audit.worker import Outcome
from theorycheck.audit.writing import regression_test
from theorycheck.engine.cases import Case, Live, add_values, encode
from theorycheck.engine.certify import MOST_EXACT
from theorycheck.engine.probe import Spent
from theorycheck.engine.results import Result
from theorycheck.errors import InputError, NotExact

if TYPE_CHECKING:
    from theorycheck.audit.roles import Role

_SHRINKING_SECONDS = 3.0  # of processor time, for simplifying a failure
_RESTART_SECONDS = 0.2  # what it costs to start a subject's process again
_ENOUGH = 50  # judged cases, an eighth of the default budget
_FEWEST = 10  # cases that could have failed, as for a claim; a small budget needs a quarter of its cases
_EASY = 0.1  # an `_effort` that no honest subject needs seconds for


class WrongSignature(InputError):
    """The subject cannot be called with the arguments of its role."""


def run(role: "Role", function: Function) -> Result:
    """Audit ``function`` in ``role``."""
    start, settings = time.perf_counter(), role.settings
    names = _keywords(role, function)
    given = [role.given(inputs, "only") for inputs in settings.only or ()]
    subject = Subject(function, settings.isolate, role.adapter or role.converter, names)
    # Threads of BLAS spin while they wait for one another, so a busy machine would make a subject look slow.
    with contextlib.closing(subject), threadpool_limits(1):
        audit = _Audit(role, function, subject, given)
        try:
            fields = audit.verdict()
        except _Undeclared as error:
            fields = {"verdict": "error", "reason": str(error)}
    name, promise = getattr(function, "__name__", type(function).__name__), f"ε = {settings.epsilon:g}"
    if settings.relative:
        promise += f" + {settings.relative:g} of the largest entry"
    if role.declared.precision != "float64":
        promise += f", in {role.declared.precision}"
    return Result(
        id=f"audit.{role.name.replace('_', '-')}",
        title=name if name == role.name else f"{name} as {role.name.replace('_', ' ')}",
        statement=f"{name}({', '.join(role.parameters)}) {role.declared.statement} ({promise}).",
        cases=audit.cases,
        informative=audit.informative,
        seed=settings.seed,
        seconds=round(time.perf_counter() - start, 3),
        **fields,
    )


class _Undeclared(Exception):
    """The role could not make its next case."""


class _Audit:
    def __init__(self, role: "Role", function: Function, subject: Subject, given: Sequence[Trial]) -> None:
        self.role, self.function, self.subject, self.settings = role, function, subject, role.settings
        self.given, self.rng = given, np.random.default_rng(role.settings.seed)
        self.cases = self.informative = 0
        self.leniency = role.leniency()
        self.passed: deque[tuple[Trial, Finding]] = deque(maxlen=1000)
        self.answers: Counter[int] = Counter()
        self.last_seconds = self.slowest = self.hardest = 0.0
        self.slowest_warm = 0.0  # leaves out the first call, which may import or compile

    def verdict(self) -> dict[str, Any]:
        """The fields of the result that depend on what the subject does."""
        tightness, largest, doubt, passed, unstable = 0.0, 0.0, "", 0, 0
        leniency, extent = self.leniency, Extent()
        for trial in self._trials():
            if trial.extreme and not leniency.affords(trial, self.slowest_warm):
                continue
            quick, seconds = trial.extreme and self._is_stuck(trial), None
            if trial.extreme:
                seconds = self.settings.timeout if quick else self.settings.timeout / 4
            finding = self._examine(trial, seconds)
            if not self.given and leniency.leaves_out(trial, finding, self.last_seconds, quick):
                continue
            self.cases += 1
            if finding.kind == "unready":
                return {"verdict": "error", "reason": finding.message}
            if finding.kind == "loading":
                return {"verdict": "inconclusive", "reason": finding.message}
            if finding.kind == "error":
                return self._fault_of_reference(trial, finding)
            if finding.failed:
                self.informative += 1
                return self._accusation(trial, finding)
            if finding.kind == "passed":
                passed += 1
                self.informative += self.role.could_fail(trial, finding)
                extent.add(self.role.measures(trial))
            elif finding.kind == "unstable":
                unstable += 1
            doubt = doubt or finding.message
            tightness = max(tightness, finding.error / (finding.allowed or 1))
            if finding.expected is not None and largest <= self.settings.epsilon:
                largest = max(largest, np.abs(finding.expected).max())
            if finding.kind != "skipped":
                self._remember(trial, finding)

        unjudged = leniency.summary()
        if unstable:
            unjudged += f". Left unjudged: {unstable} where rounding the inputs moves the reference as far"
        if 0 < largest <= self.settings.epsilon and not self.given:
            doubt = doubt or "every right answer was within ε of 0, so 0 would have passed: lower `epsilon`"
        trivial = passed - self.informative
        if self.informative < min(_FEWEST, passed / 4) and not self.given:
            doubt = doubt or (
                f"any answer would have passed {trivial} of the {passed} cases: lower `epsilon`, or widen "
                "the range of `actions` or `rewards`"
            )
        if doubt:
            return {"verdict": "inconclusive", "reason": doubt}
        # Most cases may miss an assumption, so long as enough meet it.
        tried = passed + unstable if passed >= _ENOUGH else self.cases
        if 2 * passed <= tried:
            return {"verdict": "inconclusive", "reason": f"too few cases could be judged{unjudged}"}
        aside = f", of which {trivial} allowed any answer" if trivial else ""
        reason = f"it kept its promise in all {passed} cases{aside}{unjudged}"
        return {"verdict": "held", "reason": reason, "tightness": tightness, "domain": self._domain(extent)}

    def _remember(self, trial: Trial, finding: Finding) -> None:
        self.passed.append((trial, finding))
        self.slowest = max(self.slowest, self.last_seconds)
        if len(self.passed) > 1:
            self.slowest_warm = max(self.slowest_warm, self.last_seconds)
        self.hardest = max(self.hardest, self._effort(trial))

    def _domain(self, extent: Extent) -> str:
        parts = [str(extent)]
        if self.role.domain is not None and self.given:
            parts.insert(0, "only the given cases")
        elif self.role.domain is not None:
            parts[:0] = (f"{name}: {space}" for name, space in self.role.spaces.items())
        return "; ".join(part for part in parts if part)

    def _trials(self) -> Iterator[Trial]:
        if self.given:
            yield from self.given
        elif self.settings.seconds is None:
            yield from self._drawn()
        else:
            deadline = time.perf_counter() + self.settings.seconds
            while time.perf_counter() < deadline:
                for trial in self._drawn():
                    yield trial
                    if time.perf_counter() > deadline:
                        return

    def _drawn(self) -> Iterator[Trial]:
        try:
            yield from self.role.trials(self.rng)
        except InputError as error:
            raise _Undeclared(f"no case could be made: {error}") from error
        except Exception as error:  # the user's function for hard cases
            raise _Undeclared(f"no case could be made: {type(error).__name__}: {error}") from error

    def _examine(self, trial: Trial, seconds: float | None = None) -> Finding:
        limit = seconds or self.settings.timeout * min(1 + self._effort(trial) / 2, 6)
        self.last_seconds = 0.0

        def call(arguments: Inputs) -> Outcome:
            outcome = self.subject(list(arguments.values()), limit)
            self.last_seconds = outcome.seconds
            return outcome

        finding = self.role.examine(trial, call)
        if finding.kind == "wrong" and self.role.adapter is None:
            allowed = finding.allowed + self.leniency.allowance(trial, finding)
            finding = finding._replace(
                kind="passed" if finding.error <= allowed else "wrong", allowed=allowed
            )
        self.answers[_digest(finding)] += 1
        return finding

    def _afresh(self, *trials: Trial) -> Finding:
        """The finding on the last of some cases, given in order to a subject that has seen nothing else."""
        self.subject.close()
        return [self._examine(trial) for trial in trials][-1]

    def _fault_of_reference(self, trial: Trial, finding: Finding) -> dict[str, Any]:
        if not self.given:
            small = self._simplest(trial, "error", 2 + 20 * self.slowest)
            if (again := self._examine(small)).kind == "error":
                trial, finding = small, again
        return {"verdict": "error", "reason": finding.message, "case": _stored(trial)}

    def _accusation(self, trial: Trial, finding: Finding) -> dict[str, Any]:
        role, original, trials = self.role, (trial, finding), [trial]
        if self.given:
            trials = [*(earlier for earlier, _ in self.passed), trial]
        elif role.adapter is None:
            trials, finding = self._smallest(trial, finding)
        trial = trials[-1]
        if finding.kind == "hung" and not self._is_stuck(trial):
            reason = (
                f"{finding.message}. It may only be slow: raise `timeout`, or narrow the sizes or `gamma`"
            )
            finding = finding._replace(message=reason)
            return {**self._report(trials, finding), "verdict": "inconclusive"}
        if finding.kind == "hung":
            finding = finding._replace(cause=finding.cause or self._cause_of_hang(trial))
        if finding.kind != "wrong" or role.adapter is not None:
            return {**self._report(trials, finding), "verdict": "refuted"}

        from theorycheck.exact import exact_data

        try:
            if role.entries(trial.inputs) > MOST_EXACT:
                raise NotExact(f"the case has more than {MOST_EXACT:,} numbers")
            exact = role.reference.exact_sides(trial, finding)
            survives = abs(exact[0] - exact[1]) > exact_data(finding.allowed * (1 - 1e-3))
        except NotExact as obstacle:
            exact = None
            if not role.reference.states_rounding and not is_beyond_doubt(trial, finding):
                reason = f"The reference may be the one that is off, and has no exact replay: {obstacle}"
                finding = finding._replace(message=reason)
                return {**self._report(trials, finding), "verdict": "suspect"}
        if exact and not survives:
            reason = "a mismatch in floating point did not survive exact arithmetic"
            return {"verdict": "inconclusive", "reason": reason, "case": _stored(trial)}
        failures = [(trial, finding), original, *self._more_failures()]
        cause = finding.cause or likely_cause(role, failures)
        if not cause and not self.settings.relative and all(_is_slight(found) for _, found in failures):
            advice = "That is under a millionth of the answer; if it promises only that, pass `relative`"
            finding = finding._replace(message=advice)
        return {
            **self._report(trials, finding._replace(cause=cause), exact),
            "verdict": "refuted",
        }

    def _cause_of_hang(self, trial: Trial) -> str:
        """What in the case makes it hang, as shown by an answer without that, and a hang with it again."""
        for cause, inputs in self.role.reliefs(trial.inputs):
            if self._afresh(Trial(inputs)).kind == "passed":
                # The answer may be due to the fresh start alone.
                return cause if self._examine(trial, 0.25 + 20 * self.last_seconds).kind == "hung" else ""
        return ""

    def _smallest(self, trial: Trial, finding: Finding) -> tuple[list[Trial], Finding]:
        """The simplest calls that make the subject fail in the same way, and what it then does."""
        echoes = [earlier for earlier, found in self.passed if _digest(found) == _digest(finding) != 0]
        if echoes and not self.subject.isolated and self._repeats_itself():
            cause = "it keeps state between calls: its wrong answers repeat those to earlier cases"
            return [echoes[0], trial], finding._replace(cause=cause)
        hung = finding.kind == "hung"
        if hung and self.role.entries(trial.inputs) <= 20 and self._is_stuck(trial):
            return [trial], finding  # small enough to read, and each further hang costs a wait
        patience = 0.25 + 20 * self.slowest if hung else 2 + 20 * max(self.slowest, self.last_seconds)
        small = self._simplest(trial, finding.kind, patience)
        if (again := self._afresh(small)).kind == finding.kind:
            return [small], again
        if hung or self._afresh(trial).kind == finding.kind:
            return [trial], finding
        history, shapes = [earlier for earlier, _ in self.passed], self.role.shapes(trial.inputs)
        alike = [earlier for earlier in history if self.role.shapes(earlier.inputs) == shapes]
        for earlier in (*echoes[:1], *alike[-1:], *history[-1:], *alike[:1], *history[:1]):
            if (again := self._afresh(earlier, trial)).failed:
                cause = "it keeps state between calls: alone this case passes, and after another it fails"
                return [earlier, trial], again._replace(cause=cause)
        cause = f"it is random, or keeps state: it failed at call {self.cases}, and passes this case alone"
        return [trial], finding._replace(cause=cause)

    def _simplest(self, trial: Trial, kind: str, patience: float) -> Trial:
        """The simplest case found that gives this kind of finding, with ``patience`` seconds for a call."""
        spent = 0.0
        # Where rounding is measured, the reference's own time can be most of the cost.
        is_slow = self.role.has_slow_reference or not self.role.reference.states_rounding

        def fails(case: Trial) -> bool:
            nonlocal spent
            if spent > _SHRINKING_SECONDS:
                raise Spent
            start = time.thread_time()
            found = self._examine(self.role.settled(case), patience)
            spent += self._last_cost() + (time.thread_time() - start if is_slow else 0)
            return found.kind == kind

        try:
            return self.role.settled(simplest(trial, fails, self.role.spaces, self.rng))
        except InputError:  # the role lets no case like this one be simplified
            return trial

    def _last_cost(self) -> float:
        return self.last_seconds + _RESTART_SECONDS if self.subject.ended else self.last_seconds

    def _more_failures(self) -> list[tuple[Trial, Finding]]:
        """A few less special cases that it gets wrong, since many causes fit the smallest by chance."""
        failures: list[tuple[Trial, Finding]] = []
        patience, spent = 2 + 20 * self.slowest, 0.0
        with contextlib.suppress(_Undeclared):
            for trial in itertools.islice(self._drawn(), 30, 90):  # past the textbook cases, and still small
                if spent > 1 or len(failures) == 4:
                    break
                if self._effort(trial) < _EASY and self.role.is_telling(trial.inputs):
                    finding = self._examine(trial, patience)
                    spent += self._last_cost()
                    if finding.kind == "wrong":
                        failures.append((trial, finding))
        return failures

    def _repeats_itself(self) -> bool:
        """The sign of a stale cache in a subject that cannot be restarted."""
        repeats = [self.answers[_digest(finding)] > 1 for _, finding in self._more_failures()]
        return len(repeats) > 1 and all(repeats)

    def _is_stuck(self, trial: Trial) -> bool:
        """Whether a timeout shows a hang: the case is easy, or it was quick on cases nearly as hard."""
        if self.role.adapter:
            return False
        effort = self._effort(trial)
        if effort < _EASY and self.role.entries(trial.inputs) <= 100:
            return True
        return self.slowest_warm < self.settings.timeout / 200 and effort < 30 * self.hardest

    def _effort(self, trial: Trial) -> float:
        """Roughly the seconds that an iteration in plain Python would take on a case."""
        return self.role.sweeps(trial) * (1e-5 + 3e-7 * self.role.entries(trial.inputs))

    def _report(self, trials: Sequence[Trial], finding: Finding, exact: Any = None) -> dict[str, Any]:
        case, sentences = _stored(trials[-1]), [finding.message]
        notes = {"failure": finding.kind, "likely cause": finding.cause}
        notes["test"] = regression_test(self.role, self.function, [trial.described() for trial in trials])
        if finding.got is not None:
            got, expected = float(finding.got[finding.entry]), float(finding.expected[finding.entry])
            entry = f"{finding.label} at {list(finding.entry)}" if finding.entry else finding.label
            texts = [
                text if len(text := repr(side)) <= 24 else f"≈{side.floats():.17g}" for side in exact or ()
            ]
            stored = max(got, -sys.float_info.max)  # a policy may be worth −∞, which JSON cannot hold
            case = dataclasses.replace(
                Case(case.inputs, stored, "==", expected, entry, *texts), live=case.live
            )
            case = dataclasses.replace(case, lhs_code="got", rhs_code="expected")
            off = f"off by {finding.error:.3g}, where {finding.allowed:.3g} is allowed"
            sentences.insert(0, f"{entry}: got {got:.15g}, expected {expected:.15g} ({off})")
        if np.size(finding.got) > 1 and np.isfinite(finding.got).all():
            notes |= {"got": finding.got.tolist(), "expected": finding.expected.tolist()}
        reason = ". ".join(sentence for sentence in sentences if sentence)
        return {"reason": reason, "case": case, "notes": notes, "certified": exact is not None}


def _stored(trial: Trial) -> Case:
    described = trial.described()
    inputs = encode(described)
    add_values(inputs, described)
    return Case(inputs, live=Live(described))


def _keywords(role: "Role", function: Function) -> Sequence[str]:
    """The names by which to pass the arguments, or none to pass them in order.

    A subject that uses the very names of the reference gets its arguments by those, in whatever order.
    """
    wanted = f"the {role.name} audit calls fn({', '.join(role.parameters)})"
    if not callable(function):
        raise WrongSignature(f"{wanted}, so it needs a function, not {type(function).__name__}")
    try:
        signature = inspect.signature(function, follow_wrapped=False)
        named = {p.name for p in signature.parameters.values() if p.kind in _NAMEABLE}
        if not role.declared.parameters and named >= set(role.parameters):
            signature.bind(**dict.fromkeys(role.parameters))
            return role.parameters
        bound = signature.bind(*role.parameters).arguments
    except TypeError as error:
        raise WrongSignature(f"{wanted}, which this function refuses: {error}") from None
    except ValueError:  # compiled code may have no signature
        return ()
    for name, given in bound.items():
        is_misplaced = name in role.parameters and given in role.parameters and name != given
        if is_misplaced and not role.declared.parameters:
            raise WrongSignature(f"{wanted}, so {name} would get {given}; use that order or all those names")
    return ()


_NAMEABLE = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def _is_slight(finding: Finding) -> bool:
    return finding.kind == "wrong" and finding.error < 1e-6 * np.abs(finding.expected).max()


def _digest(finding: Finding) -> int:
    """A hash of the numbers returned, or 0 if there are none but zeros, which chance repeats."""
    return hash(finding.got.tobytes()) if finding.got is not None and finding.got.any() else 0
