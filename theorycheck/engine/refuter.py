"""One run of a sampled claim: spend the budget, and say what the evidence amounts to."""

import contextlib
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from theorycheck.engine.cases import decode
from theorycheck.engine.certify import entries, record, replay
from theorycheck.engine.chance import Test
from theorycheck.engine.claims import Claim
from theorycheck.engine.evidence import Evidence, Judge
from theorycheck.engine.probe import Mistake, Probe, Spent, Tally
from theorycheck.engine.rates import LEVEL, Plot, Series
from theorycheck.engine.reading import UNMET
from theorycheck.engine.search import climb, search
from theorycheck.engine.starts import generate
from theorycheck.errors import InputError
from theorycheck.spaces.domain import Point
from theorycheck.spaces.families import sample

Outcome = dict[str, Any]
"""The fields of a `Result` that a run decides."""

_LEAST_INFORMATIVE = 10
_NO_FLOOR = 1e-290
_REPLAY_COST = 50  # in cases


@dataclass(frozen=True)
class Budget:
    """What the caller asked for. ``effort`` multiplies the defaults."""

    cases: int | None = None
    seconds: float | None = None
    effort: int = 1

    def limits(self, claim: Claim, probabilistic: bool) -> tuple[float, float]:
        """The most cases and the most seconds. Only a claim that nobody budgeted is cut short unasked."""
        if self.cases or self.seconds:
            return self.cases or math.inf, self.seconds or math.inf
        if claim.cases:
            return claim.cases * self.effort, math.inf
        return (1_500 if probabilistic else 100_000) * self.effort, 30 * self.effort


class Refuter:
    """With ``sharpen`` the run goes on past a violation, to the largest that it can find."""

    def __init__(self, claim: Claim, budget: Budget, seed: int, sharpen: bool = False) -> None:
        self.claim, self.budget, self.seed, self.sharpen = claim, budget, seed, sharpen
        self.rng, self.probe = np.random.default_rng(seed), Probe(claim)
        self.judge, self.tally = Judge(self.probe, self.rng), Tally(self.probe)

    def run(self) -> Outcome:
        with np.errstate(all="ignore"):
            try:
                outcome = self._run()
            except Mistake as mistake:
                outcome = self._mistaken(self.judge.simplified_mistake(mistake))
        tally = self.tally
        return {"cases": tally.cases, "informative": tally.informative, "kinds": dict(tally.kinds), **outcome}

    def single(self, point: Point) -> Outcome:
        """The verdict on one case."""
        with np.errstate(all="ignore"):
            try:
                reading, evidence = self.tally.read(point), None
                self.tally.rescale()
                if self.probe.read(point).score > 0 or (self.probe.probabilistic and reading.score > UNMET):
                    evidence = self.judge.confirm(point, last=True)
                elif faint := self._faint_violation():
                    evidence = faint[2]
            except Mistake as mistake:
                return self._mistaken(mistake)
            counts = {"cases": 1, "informative": int(reading.informative)}
            if evidence:
                return self._refuted(point, evidence) | counts
            if reading.score <= UNMET or self.judge.doubts:
                why = [*self.judge.doubts, "it misses the assumptions, or a solver was inaccurate"][0]
                return {"verdict": "inconclusive", "reason": f"This case decides nothing: {why}."} | counts
            reason = "The claim holds on this one case. Check it again to search the others."
            return {"verdict": "held", "reason": reason, "case": record(self.probe, point)} | counts

    def _run(self) -> Outcome:
        best: tuple[float, Point, Evidence] | None = None
        given = [self.claim.domain.point(example) for example in self.claim.examples]
        if "" in self.claim.pins:
            with contextlib.suppress(InputError):  # a pin that the space has outgrown; the search takes over
                given.insert(0, self.claim.domain.point(decode(self.claim.pins[""])))
        with contextlib.suppress(Spent):
            for point in self._candidates(given):
                ratio, trials = self.probe.read(point).ratio, self.judge.tester.trials
                if best is not None and ratio <= best[0]:
                    continue
                if evidence := self.judge.confirm(
                    point, last=self.probe.probabilistic and _among(point, given)
                ):
                    best = ratio, point, evidence
                    if not self.sharpen or isinstance(evidence, Test):
                        break
                self.tally.most -= (self.judge.tester.trials - trials) // 64 or _REPLAY_COST
        if (best := best or self._faint_violation()) is None:
            return self._unrefuted()
        _, point, evidence = best
        if not _among(point, given):
            point, evidence = self.judge.simplified(point, evidence, self.tally.cases, self.sharpen)
        return self._refuted(point, evidence)

    def _faint_violation(self) -> tuple[float, Point, Evidence] | None:
        """A failure too small for floats to vouch for, as late in a linear rate, if exact arithmetic does."""
        for _, point in sorted(self.tally.faint.items(), reverse=True)[:4]:
            if (replayed := replay(self.claim, point)).outcome == "fails":
                self.probe.zoom = _NO_FLOOR
                return 0.0, point, replayed
        return None

    def _candidates(self, given: list[Point]) -> Iterator[Point]:
        domain, tally = self.claim.domain, self.tally
        for point in given:
            if tally.read(point).score > 0 or (self.probe.probabilistic and self.claim.expected):
                yield point
        self._warm_up()
        cases, seconds = self.judge.cases, self.judge.seconds = self.budget.limits(
            self.claim, self.probe.probabilistic
        )
        if not self.claim.exhaustive:
            tally.deadline = time.perf_counter() + seconds
        if self.claim.exhaustive or domain.count() <= min(cases, 100_000):
            yield from (point for point in domain.everything() if tally.read(point).score > 0)
            tally.rescale()
            if self.probe.zoom < 1:  # once more, at the tolerance that tiny sides call for
                yield from (point for point in domain.everything() if self.probe.read(point).score > 0)
            return
        tally.most = tally.cases + cases
        starts = given + generate(domain, int(min(max(cases / 5, 1), 30 * self.budget.effort)), self.seed)
        yield from search(tally, starts, self.rng, math.inf if self.sharpen else 0.0)

    def _warm_up(self) -> None:
        """Import and compile before the clock starts, and learn whether the claim is probabilistic."""
        domain = self.claim.domain
        smallest = domain.layout({axis: lo for axis, (lo, _) in domain.ranges.items()})
        for _ in range(50):
            if self.probe.read(point := sample(smallest, self.rng)).score > UNMET:
                break
        self.probe.check_repeatable(point)
        climb(lambda _: -1.0, point, self.rng, 1)
        import_module("hypothesis.strategies")

    def _mistaken(self, mistake: Mistake) -> Outcome:
        return {"verdict": "error", "reason": str(mistake), "case": record(self.probe, mistake.point)}

    def _refuted(self, point: Point, evidence: Evidence) -> Outcome:
        if isinstance(evidence, Test):
            reason = f"{evidence}: an exact binomial test rejects the claim at level {LEVEL:g}."
            case = record(self.probe, point)
            return {"verdict": "refuted", "reason": reason, "tightness": evidence.ratio, "case": case}
        reading, certified = self.probe.read(point), evidence.outcome == "fails"
        reason = "The counterexample fails in exact arithmetic too."
        if not certified:
            reason = f"It fails in floats, but no exact replay rules out rounding: {evidence.reason}."
        return {
            "verdict": "refuted",
            "reason": reason,
            "certified": certified,
            "tightness": _finite(reading.ratio),
            "gap": _finite(reading.gap),
            "case": record(self.probe, point, evidence),
        }

    def _unrefuted(self) -> Outcome:
        tally, judge, point = self.tally, self.judge, self.tally.tightest
        tally.informative -= min(judge.rounding, tally.informative)
        outcome: Outcome = {"tightness": _finite(tally.ratio), "gap": _finite(tally.gap)}
        reason = f"No counterexample in {tally.informative:,} informative cases of {tally.cases:,}."
        if time.perf_counter() > tally.deadline:
            reason += f" The search stopped after {judge.seconds:g} s."
        if point is not None and self.probe.probabilistic:
            test = judge.tester.test(point, least=512)
            if test.rejected:
                return self._refuted(*judge.simplified(point, test, tally.cases))
            outcome = {"tightness": test.ratio}
            reason += f" At the hardest, {test}."
        if rounding := judge.rounding + judge.excused:
            reason += f" {rounding:,} apparent failures were rounding."
        if point is not None and entries(point) <= 2000:
            if tally.ratio > 0 and tally.cases < self.claim.domain.count():
                point = judge.simplified_tightest(point, 1 if self.sharpen else 0.2)
                outcome["tightness"] = max(tally.ratio, self.probe.read(point).ratio)
            outcome["case"], outcome["plots"] = record(self.probe, point), self._under_the_bound(point)
        if outcome["tightness"] and not self.probe.probabilistic:  # any excess was within the tolerance
            outcome["tightness"] = min(outcome["tightness"], 1.0)
        if doubt := self._doubt():
            return outcome | {"verdict": "inconclusive", "reason": doubt}
        if lack := self._lack():
            return outcome | {"verdict": "inconclusive", "reason": lack, "notes": {"trivial": True}}
        return outcome | {"verdict": "held", "reason": reason}

    def _under_the_bound(self, tightest: Point) -> tuple[Plot, ...]:
        """One side against the other, on a sample of the cases tried."""
        if self.probe.sides(tightest) is None:
            return ()
        sides = [self.probe.sides(point) for point in (*self.tally.shown, tightest)]
        pairs = [
            [float(f"{x:.4g}") for x in pair] for pair in sides if pair and pair[0] > 1e-9 * max(pair[1], 1)
        ]
        if len({large for _, large in pairs}) < 10:
            return ()
        small, large = zip(*pairs, strict=True)
        ends = [min(large), max(large)]
        series = Series("cases tried", large, small), Series("equality", ends, ends, style="bound")
        return (Plot("Under the bound", "larger side", "smaller side", series),)

    def _doubt(self) -> str:
        """What the run saw and could not settle, if anything."""
        tally, judge = self.tally, self.judge
        tally.rescale()
        if doubts := judge.doubts or [judge.faint] * bool(judge.faint and self.probe.zoom < 1):
            return f"It fails in floats, but that could not be confirmed: {doubts[0]}."
        if self.probe.probabilistic and tally.informative and not self.probe.draws:
            return f"{self.claim.location}: the trial never drew from its rng, so it tried one outcome only."
        if tally.undecided > tally.cases / 10:
            return f"A solver was inaccurate in {tally.undecided:,} of {tally.cases:,} cases."
        return ""

    def _lack(self) -> str:
        """Why the run could not have failed, if it could not."""
        tally, where = self.tally, self.claim.location
        least = 1 if tally.cases >= self.claim.domain.count() else _LEAST_INFORMATIVE
        if tally.unmet == tally.cases > 0:
            return (
                f"{where}: none of {tally.cases:,} cases met the assumptions. Narrow the spaces, or give "
                "tc.assume a relation such as tc.le(x, y), which the search can follow."
            )
        if tally.informative < least:
            return (
                f"{where}: only {tally.informative} of {tally.cases:,} cases were informative, and "
                f"{tally.unmet:,} missed the assumptions. A case is trivial if the claim says so, or if "
                "both sides of an inequality are 0."
            )
        rare = [kind for kind, count in tally.kinds.items() if count < least]
        return f"Only {tally.kinds[rare[0]]} of {tally.cases:,} cases reached “{rare[0]}”." if rare else ""


def _among(point: Point, points: list[Point]) -> bool:
    return any(point is other for other in points)


def _finite(x: float) -> float | None:
    return float(x) if math.isfinite(x) else None
