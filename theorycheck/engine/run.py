"""`check`, `prove` and `replay`: from a claim of any kind to its result."""

import dataclasses
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from theorycheck.engine.claims import Claim, Run, Variant, shown
from theorycheck.engine.outcomes import Outcome
from theorycheck.engine.probe import blame
from theorycheck.engine.proofs import with_note
from theorycheck.engine.rates import Comparison, Exponent, Findings
from theorycheck.engine.refuter import Budget, Refuter
from theorycheck.engine.relations import Unmet
from theorycheck.engine.results import Result, standing
from theorycheck.engine.source import standalone
from theorycheck.engine.supervision.board import Board
from theorycheck.engine.supervision.limits import Limits, experiment_limits, search_limits
from theorycheck.engine.supervision.stops import stopped
from theorycheck.engine.supervision.unfinished import untried
from theorycheck.engine.supervision.watch import Stopped, Watch
from theorycheck.errors import Inaccurate, InputError
from theorycheck.validation import as_count, as_real

EFFORT = {"quick": 1, "thorough": 10}

# The prover counts its work in steps of about ten microseconds, so that no verdict depends on the clock.
_EFFORT_IN_A_SECOND = 100_000
_EFFORT_IN_A_CASE = 3  # of a claim about tables
_FULL_EFFORT = 700_000
_SHORT_EFFORT = 5_000  # for a claim whose author has a proof, however few its cases
_LEAST_EFFORT = 2_000  # less would not pay for loading the prover


def check(
    claim: Claim,
    *,
    cases: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    profile: str = "quick",
) -> Result:
    """Try to refute a claim, and each of its broken variants.

    With neither ``cases`` nor ``seconds`` the budget is the claim's own. A call that hangs or exhausts memory
    is stopped: the verdict is then ``inconclusive``, with that case.

    Args:
        claim: A function declared with `claim` or `experiment`.
        cases: The budget of the search as a number of cases, which makes it repeatable.
        seconds: The budget of the search as a time.
        seed: Fixes the random draws.
        profile: "quick", or "thorough" for ten times the claim's own budget and larger experiments.

    Returns:
        The ``verdict`` and its ``reason``, any ``counterexample``, and the results of the ``variants``.

    Example:
        x² ≤ x fails for every x above 1.

        >>> import theorycheck as tc
        >>> @tc.claim(x=tc.spaces.reals(0, 2))
        ... def square_is_smaller(x):
        ...     return tc.le(x * x, x)
        >>> result = tc.check(square_is_smaller)
        >>> result.verdict, result.counterexample["x"] > 1
        ('refuted', True)
    """
    checker = Checker(cases, seconds, seed, profile)
    return checker.with_variants(checker.alone(claim), claim)


def prove(claim: Claim, *, seconds: float | None = None) -> Result:
    """Try to prove a claim from its own code, for every size if that can be done. There is no search.

    Args:
        claim: Made with `claim`. Its broken variants are not run.
        seconds: About how long to try, 7 by default. It is counted in steps, so the verdict is repeatable.

    Returns:
        ``proved``, with its ``scope`` and ``proof``; or ``inconclusive``, with the line that stopped it.

    >>> import theorycheck as tc
    >>> @tc.claim(mdp=tc.spaces.mdps(), pi=tc.spaces.policies())
    ... def nothing_beats_the_optimum(mdp, pi):
    ...     return tc.le(tc.evaluate(mdp, pi).V, tc.solve(mdp).V)
    >>> tc.prove(nothing_beats_the_optimum).every_size
    True
    """
    if not isinstance(claim, Claim) or claim.experimental:
        raise InputError(f"expected a claim made with @tc.claim(…), not {claim!r}")
    effort = (
        _FULL_EFFORT
        if seconds is None
        else as_real(seconds, "seconds", 0, open_lo=True) * _EFFORT_IN_A_SECOND
    )
    start, watch = time.perf_counter(), Watch(claim.id)
    found = guarded(claim, watch, lambda: _proof(claim, effort, watch), search_limits(None, 1))
    outcome: Outcome = declared(claim) | {"verdict": "inconclusive", "domain": str(claim.domain)} | found
    outcome |= {"expected": claim.expected or "proved", "seconds": round(time.perf_counter() - start, 3)}
    return Result(**outcome)


def _proof(claim: Claim, effort: float, watch: Watch) -> Outcome:
    from theorycheck.engine.proving import proof_of

    return proof_of(claim, effort, watch.before_call)


def replay(claim: Claim, inputs: Mapping[str, Any], *, seed: int = 0) -> Result:
    """Check one case, such as a stored counterexample, in floats and then exactly.

    Args:
        claim: A function declared with `claim`.
        inputs: The value of each of the claim's inputs, by name.
        seed: Fixes the draws of a claim that makes any.

    Returns:
        The result for that case alone. It is ``inconclusive`` if the claim's spaces do not cover the case.

    Example:
        x² ≤ x fails at 2.

        >>> import theorycheck as tc
        >>> @tc.claim(x=tc.spaces.reals(0, 2))
        ... def square_is_smaller(x):
        ...     return tc.le(x * x, x)
        >>> tc.replay(square_is_smaller, {"x": 2.0}).verdict
        'refuted'
    """
    try:
        point = claim.domain.point(inputs)
    except InputError as error:
        outcome: Outcome = {
            "verdict": "inconclusive",
            "reason": f"The claim does not cover this case: {error}.",
        }
    else:
        refuter, watch = Refuter(claim, Budget(), as_count(seed, "seed")), Watch(claim.id)
        refuter.probe.before_call = watch.before_call
        outcome = guarded(claim, watch, lambda: refuter.single(point), search_limits(None, 1))
    outcome |= declared(claim) | {"expected": claim.expected or "held"}
    return Result(**outcome, seed=seed)


class Checker:
    """The settings of a run. It remembers experiments, so that a variant need not repeat one."""

    def __init__(
        self, cases: int | None, seconds: float | None, seed: int, profile: str, sharpen: bool = False
    ) -> None:
        if profile not in EFFORT:
            raise InputError(f"profile must be 'quick' or 'thorough', not {profile!r}")
        cases = None if cases is None else as_count(cases, "cases", 1)
        seconds = None if seconds is None else as_real(seconds, "seconds", 0, open_lo=True)
        self.budget = Budget(cases, seconds, EFFORT[profile])
        self.seed, self.profile, self.sharpen = as_count(seed, "seed"), profile, sharpen
        self.board: Board | None = None  # where a worker shows its supervisor what it is running
        self._findings: dict[tuple[Any, str], Findings] = {}

    def alone(self, claim: Claim) -> Result:
        """The claim's result, without its variants."""
        if not isinstance(claim, Claim):
            raise InputError(f"expected a claim made with @tc.claim(…), not {type(claim).__name__}")
        start, watch = time.perf_counter(), Watch(claim.id, self.board)
        if claim.experimental:
            limits = experiment_limits(self.budget.seconds, self.budget.effort)
            outcome = guarded(claim, watch, lambda: self._experiment(claim), limits)
        else:
            limits = search_limits(self.budget.seconds, self.budget.effort)
            outcome = guarded(claim, watch, lambda: self._sampled(claim, watch), limits)
        if outcome["verdict"] in ("refuted", "suspect", "error") and declared(claim)["file"]:
            outcome["code"] = standalone(claim)
        return Result(
            **declared(claim), **outcome, seed=self.seed, seconds=round(time.perf_counter() - start, 3)
        )

    def with_variants(self, result: Result, claim: Claim) -> Result:
        """The result, completed by those of the claim's broken variants."""
        if result.notes.get("stopped"):  # they share its code, and each would take as long to stop
            return dataclasses.replace(
                result, variants=tuple(untried(result, v.name) for v in claim.variants)
            )
        return dataclasses.replace(result, variants=tuple(self.variant(claim, v) for v in claim.variants))

    def variant(self, claim: Claim, variant: Variant) -> Result:
        """The result of one broken variant."""
        blank: dict[str, Any] = {
            "title": "",
            "statement": "",
            "source": "",
            "assumptions": (),
            "erratum": None,
        }
        result = dataclasses.replace(self.alone(claim.broken(variant)), name=variant.name, **blank)
        if result.found_by == "measurement" and self._relabels(claim, variant, result):
            return dataclasses.replace(result, found_by="relabelling")
        return result

    def _relabels(self, claim: Claim, variant: Variant, result: Result) -> bool:
        """Whether a variant measured nothing of its own."""
        if variant.changes.keys() == {"theory"}:
            return True
        own = self._findings.get(_experiment_key(claim))
        return isinstance(own, Findings) and _measured(result) <= _measured(own)

    def _sampled(self, claim: Claim, watch: Watch) -> Outcome:
        refuter = Refuter(claim, self.budget, self.seed, self.sharpen)
        refuter.probe.before_call = watch.before_call
        effort = self._proof_effort(claim)
        if effort >= _LEAST_EFFORT and not (self.sharpen or claim.exhaustive):
            refuter.prover = lambda: _proof(claim, effort, watch)
        outcome = refuter.run()
        if outcome["verdict"] != "held" or claim.expected or not claim.proof:
            return outcome
        watch.begin(experiment_limits(None, self.budget.effort))  # a proof is one long call
        return with_note(claim, claim.proof, outcome)

    def _proof_effort(self, claim: Claim) -> float:
        """The prover's steps: about a fifth of the search's time, unless a proof is expected."""
        if claim.provable:
            return _FULL_EFFORT * self.budget.effort
        cases, seconds = self.budget.limits(claim, probabilistic=False)
        if self.budget.seconds:
            return min(seconds * _EFFORT_IN_A_SECOND / 5, _FULL_EFFORT)
        has_tables = any(block.axes for block in claim.domain.blocks)
        share = min(cases * (_EFFORT_IN_A_CASE if has_tables else _EFFORT_IN_A_CASE / 3) / 5, _FULL_EFFORT)
        return max(share, _SHORT_EFFORT) if claim.proof else share

    def _experiment(self, claim: Claim) -> Outcome:
        key = _experiment_key(claim)
        if key not in self._findings:
            self._findings[key] = claim(Run(self.seed, self.profile == "thorough"))
        found = self._findings[key]
        if not isinstance(found, Findings):
            raise InputError(f"an experiment returns Findings, not {type(found).__name__}")
        if unknown := claim.theory.keys() - {exponent.name for exponent in found.exponents}:
            raise InputError(f"no exponent is called {min(unknown)!r}")
        if claim.theory:  # only what was restated is on trial
            restated = [
                dataclasses.replace(e, theory=claim.theory[e.name])
                for e in found.exponents
                if e.name in claim.theory
            ]
            found = Findings(restated, trials=found.trials)
        judged: list[Exponent | Comparison] = [*found.exponents, *found.comparisons]
        parts = [part.name for part in judged if part.verdict == found.verdict]
        reasons = {
            "consistent": "Every measurement is as near the theory as is asked. No experiment proves a rate.",
            "refuted": f"The measurements exclude the stated value of: {'; '.join(parts)}.",
            "inconclusive": f"The measurements do not settle: {'; '.join(parts) or 'anything'}.",
        }
        fields = {name: value for name, value in vars(found).items() if name != "trials"}
        counts = {"cases": found.trials, "informative": found.trials}
        if found.verdict == "refuted":
            fields["found_by"] = "measurement"
        return {"verdict": found.verdict, "reason": reasons[found.verdict], **counts, **fields}


def _experiment_key(claim: Claim) -> tuple[Any, str]:
    return claim.function, repr(claim.knobs)


def _measured(found: Findings | Result) -> set[tuple[float, float, float]]:
    return {(part.estimate, part.low, part.high) for part in (*found.exponents, *found.comparisons)}


def guarded(claim: Claim, watch: Watch, work: Callable[[], Outcome], limits: Limits) -> Outcome:
    """The outcome of ``work()``, or of whatever the claim's code did to end it."""
    try:
        return watch.run(work, limits)
    except KeyboardInterrupt as interrupt:
        case = "" if watch.point is None else f" on the case {watch.point.described()}"
        interrupt.add_note(f"theorycheck was running {claim.id} ({claim.location}){case}")
        raise
    except (Stopped, Exception, SystemExit, Unmet) as error:
        if watch.excess:
            return stopped(claim, watch.excess, watch.stack, watch.point)
        if isinstance(error, MemoryError):
            traceback.clear_frames(error.__traceback__)  # they hold what filled the memory
            stack = [
                (frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)
            ]
            return stopped(claim, "a call ran out of memory", stack[::-1], watch.point) | {
                "cases": watch.calls
            }
        if isinstance(error, Unmet):
            what = "an assumption failed, and an experiment or a proof has no other case to go on to"
            return {"verdict": "error", "reason": blame(error, claim, what)}
        verdict = "inconclusive" if isinstance(error, Inaccurate) else "error"
        return {"verdict": verdict, "reason": blame(error, claim)}


def declared(claim: Claim) -> dict[str, Any]:
    """The fields of a result that come from the claim's declaration."""
    file = claim.code.co_filename
    return {
        "id": claim.id,
        "expected": _expected(claim),
        "title": claim.title,
        "statement": claim.statement,
        "source": claim.source,
        "assumptions": tuple(claim.assumptions),
        "erratum": claim.erratum and {**vars(claim.erratum), "standing": standing(claim.erratum.kind)},
        "remark": claim.remark,
        "file": "" if Path(file).is_relative_to(Path(__file__).parents[1]) else shown(file),
    }


def _expected(claim: Claim) -> str:
    return claim.expected or (
        "consistent" if claim.experimental else "proved" if claim.exhaustive or claim.provable else "held"
    )
