"""One run of a sampled claim: search, confirm, simplify, and say what the evidence amounts to."""

import contextlib
import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from theorycheck.engine.cases import decode
from theorycheck.engine.certify import Replay, is_stable, record, replay
from theorycheck.engine.chance import Test, Tester
from theorycheck.engine.claims import Claim
from theorycheck.engine.probe import Mistake, Probe, Spent, Tally
from theorycheck.engine.rates import LEVEL
from theorycheck.engine.reading import UNMET
from theorycheck.engine.search import Score, climb, generate, search
from theorycheck.engine.simplify import Simplifier
from theorycheck.errors import InputError
from theorycheck.spaces.domain import Point
from theorycheck.spaces.families import sample

Outcome = dict[str, Any]
"""The fields of a `Result` that a run decides."""

DEFAULT_CASES, DEFAULT_CHANCE_CASES = 50_000, 1_500
_LEAST_INFORMATIVE = 10
_REPLAY_COST = 50  # in cases


class Refuter:
    """With ``sharpen`` the run goes on past a violation, to the largest that it can find."""

    def __init__(
        self, claim: Claim, cases: float | None, seconds: float | None, effort: int, seed: int, sharpen: bool
    ) -> None:
        self.claim, self.seconds, self.effort, self.seed, self.sharpen = claim, seconds, effort, seed, sharpen
        self.rng = np.random.default_rng(seed)
        self.probe = Probe(claim)
        self.tester = Tester(self.probe, self.rng.spawn(1)[0])
        self.tally = Tally(self.probe, cases or (math.inf if seconds else (claim.cases or 0) * effort))
        self.doubts: list[str] = []
        self.rounding, self.faint = 0, ""

    def run(self) -> Outcome:
        try:
            with np.errstate(all="ignore"):
                outcome = self._run()
        except Mistake as mistake:
            outcome = self._mistaken(mistake)
        tally = self.tally
        return {"cases": tally.cases, "informative": tally.informative, "kinds": dict(tally.kinds), **outcome}

    def single(self, point: Point) -> Outcome:
        """The verdict on one case."""
        try:
            with np.errstate(all="ignore"):
                reading, evidence = self.probe.read(point), None
                if reading.score > 0 or (self.probe.probabilistic and reading.score > UNMET):
                    evidence = self._confirm(point, last=True)
        except Mistake as mistake:
            return {"verdict": "error", "reason": str(mistake), "case": record(self.probe, point)}
        counts = {"cases": 1, "informative": int(reading.informative)}
        if evidence:
            return self._refuted(point, evidence) | counts
        if reading.score <= UNMET or self.doubts:
            reason = (
                self.doubts[0] if self.doubts else "it misses the assumptions, or a solver was inaccurate"
            )
            return {"verdict": "inconclusive", "reason": f"This case decides nothing: {reason}."} | counts
        reason = "The claim holds on this one case. Check it again to search the others."
        return {"verdict": "held", "reason": reason, "case": record(self.probe, point)} | counts

    def _run(self) -> Outcome:
        best: tuple[float, Point, Replay | Test] | None = None
        given = [self.claim.domain.point(example) for example in self.claim.examples]
        if "" in self.claim.pins:
            with contextlib.suppress(InputError):  # a pin that the space has outgrown; the search takes over
                given.insert(0, self.claim.domain.point(decode(self.claim.pins[""])))
        with contextlib.suppress(Spent):
            for point in self._candidates(given):
                ratio = self.probe.read(point).ratio
                if (best is None or ratio > best[0]) and (evidence := self._confirm(point)):
                    best = ratio, point, evidence
                    if not self.sharpen or isinstance(evidence, Test):
                        break
        if best is None:
            return self._unrefuted()
        _, point, evidence = best
        if not any(point is example for example in given):
            point, evidence = self._simplified(point, evidence)
        return self._refuted(point, evidence)

    def _candidates(self, given: list[Point]) -> Iterator[Point]:
        domain, tally = self.claim.domain, self.tally
        limit, tally.most = tally.most, math.inf
        for point in given:
            if tally.read(point).score > 0 or (self.probe.probabilistic and self.claim.expected):
                yield point
        self._warm_up()
        default = DEFAULT_CHANCE_CASES if self.probe.probabilistic else DEFAULT_CASES
        tally.most = tally.cases + (limit or default * self.effort)
        if self.seconds:
            tally.deadline = time.perf_counter() + self.seconds
        if self.claim.exhaustive or domain.count() <= min(tally.most, 10 * default):
            tally.most = math.inf
            yield from (point for point in domain.everything() if tally.read(point).score > 0)
            return
        starts = given + generate(domain, int(min(max(tally.most / 5, 1), 30 * self.effort)), self.seed)
        yield from search(tally, starts, self.rng, math.inf if self.sharpen else 0.0)

    def _warm_up(self) -> None:
        """Compile before the clock starts, and learn whether the claim is probabilistic."""
        domain = self.claim.domain
        smallest = domain.layout({axis: lo for axis, (lo, _) in domain.ranges.items()})
        for _ in range(50):
            if self.probe.read(point := sample(smallest, self.rng)).score > UNMET:
                break
        climb(lambda _: -1.0, point, self.rng, 1)

    def _confirm(self, point: Point, last: bool = False) -> Replay | Test | None:
        """The evidence that a violation is real, or None."""
        if self.probe.probabilistic:
            test = self.tester.test(point, least=1024 if last else 64)
            self.tally.most -= test.trials // 64
            return test if test.rejected else None
        self.tally.most -= _REPLAY_COST
        replayed = replay(self.claim, point)
        if replayed.outcome == "fails":
            return replayed
        if replayed.outcome in ("holds", "unmet"):
            self.rounding += 1
            return None
        if not self.probe.plainly_fails(point):
            self.faint = f"the sides are no larger than rounding errors, and {replayed.reason}"
            return None
        if not is_stable(self.probe, point, self.rng):
            self.doubts.append(f"the violation changes with the case's last digits, and {replayed.reason}")
            return None
        if replayed.outcome == "undecided" and len(self.doubts) < 3 and not last:  # another may be decidable
            self.doubts.append(replayed.reason)
            return None
        return replayed

    def _simplifier(self, score: Score, share: float = 1, **options: Any) -> Simplifier:
        def guarded(point: Point) -> float:
            try:
                return score(point)
            except Mistake:
                return 3 * UNMET

        budget = min(5000, max(self.tally.most, self.tally.cases, 100)) * share
        deadline = time.perf_counter() + max(self.seconds, 1) * share if self.seconds else math.inf
        return Simplifier(guarded, self.rng, budget, deadline, **options)

    def _as_tight(self, ratio: float, failing: bool) -> Score:
        """A score that is positive on cases that are as tight as ``ratio``, to four digits."""

        def score(point: Point) -> float:
            reading = self.probe.read(point)
            if not reading.informative or (reading.score > 0) != failing:
                return min(-1.0, reading.score)
            return 1.0 if ratio == -math.inf else max(reading.ratio - ratio + 1e-4 * abs(ratio) + 1e-12, -1.0)

        return score

    def _simplified(self, point: Point, evidence: Replay | Test) -> tuple[Point, Replay | Test]:
        if isinstance(evidence, Test):
            return self._simplified_chance(point, evidence)
        ratio = self.probe.read(point).ratio
        score = self._as_tight(ratio, True) if self.sharpen else lambda p: self.probe.read(p).score

        def evidence_at(candidate: Point) -> Replay | None:
            candidate = self._canonical(candidate)
            replayed = replay(self.claim, candidate)
            if self.probe.read(candidate).score <= 0 or replayed.outcome not in ("fails", evidence.outcome):
                return None
            return (
                replayed
                if replayed.outcome == "fails" or is_stable(self.probe, candidate, self.rng)
                else None
            )

        # Replaying every step is slow, and needed only where floats and rationals break a tie differently.
        for options in ({}, {"confirm": lambda candidate: evidence_at(candidate) is not None}):
            simple = self._simplifier(score, **options).run(point)
            if found := evidence_at(simple):
                return self._canonical(simple), found
        return point, evidence

    def _canonical(self, point: Point) -> Point:
        """The case that a reader gets back from its stored fractions."""
        return point.exact()[0] if point.layout.size <= 1000 else point

    def _simplified_chance(self, point: Point, test: Test) -> tuple[Point, Test]:
        n, seed = int(min(max(20 / test.delta, 100), 1000)), int(self.rng.integers(2**62))
        enough = n * (test.failures / test.trials + test.delta) / 2

        def score(candidate: Point) -> float:
            if self.probe.read(candidate).score <= UNMET:
                return UNMET
            failures, delta = self.tester.failures(candidate, n, np.random.default_rng(seed))
            return (failures - max(enough, 1.5 * n * delta)) / n

        simple = self._simplifier(score, 0.03).run(point)
        again = self.tester.test(simple)
        return (simple, again) if again.rejected else (point, test)

    def _refuted(self, point: Point, evidence: Replay | Test) -> Outcome:
        if isinstance(evidence, Test):
            reason = f"{evidence}: an exact binomial test rejects the claim at level {LEVEL:g}."
            return {"verdict": "refuted", "reason": reason, "tightness": evidence.ratio} | {
                "case": record(self.probe, point)
            }
        reading, certified = self.probe.read(point), evidence.outcome == "fails"
        reason = "The counterexample fails in exact arithmetic too."
        if not certified:
            reason = f"It fails in floats, beyond rounding, but cannot be replayed: {evidence.reason}."
        return {
            "verdict": "refuted",
            "reason": reason,
            "certified": certified,
            "tightness": _finite(reading.ratio),
            "gap": _finite(reading.gap),
            "case": record(self.probe, point, evidence),
        }

    def _unrefuted(self) -> Outcome:
        tally, point = self.tally, self.tally.tightest
        if self.faint and tally.size < 1e-4 * self.probe.unit:
            self.doubts.append(self.faint)
        outcome: Outcome = {"tightness": _finite(tally.ratio), "gap": _finite(tally.gap)}
        reason = f"No counterexample in {tally.informative:,} informative cases of {tally.cases:,}."
        if point is not None and self.probe.probabilistic:
            test = self.tester.test(point, least=512)
            if test.rejected:
                return self._refuted(*self._simplified_chance(point, test))
            outcome = {"tightness": test.ratio}
            reason += f" At the hardest, {test}."
        elif point is not None and tally.ratio > 0 and self.claim.domain.count() > tally.cases:
            share = 1 if self.sharpen else 0.05
            point = self._simplifier(self._as_tight(tally.ratio, False), share).run(point)
            outcome["tightness"] = max(tally.ratio, self.probe.read(point).ratio)
        if self.rounding:
            reason += f" {self.rounding:,} apparent violations were rounding."
        if point is not None and point.layout.size <= 2000 and point.layout.sizes.get("S", 0) <= 30:
            outcome["case"] = record(self.probe, point)
        weakness = self._weakness()
        if weakness and not (self.doubts or tally.undecided):
            outcome["notes"] = {"trivial": True}
        return outcome | {"verdict": "inconclusive" if weakness else "held", "reason": weakness or reason}

    def _weakness(self) -> str:
        """Why a run with no counterexample still shows nothing, if it does not."""
        tally, where = self.tally, self.claim.location
        least = 1 if tally.cases >= self.claim.domain.count() else _LEAST_INFORMATIVE
        if self.doubts:
            return f"It fails in floats, but that could not be confirmed: {self.doubts[0]}."
        if tally.undecided > tally.cases / 10:
            return f"A solver was inaccurate in {tally.undecided:,} of {tally.cases:,} cases."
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
        for kind in (kind for kind, count in tally.kinds.items() if count < least):
            return f"Only {tally.kinds[kind]} of {tally.cases:,} cases reached “{kind}”."
        return ""

    def _mistaken(self, mistake: Mistake) -> Outcome:
        """The smallest case on which the claim's code goes wrong in the same place."""
        place, last = str(mistake).partition(": ")[0], mistake

        def score(point: Point) -> float:
            nonlocal last
            try:
                self.probe.read(point)
            except Mistake as again:
                if str(again).startswith(place) and type(again.__cause__) is type(mistake.__cause__):
                    last = again
                    return 1.0
            return -1.0

        with np.errstate(all="ignore"):
            score(point := self._simplifier(score, 0.1).run(mistake.point))
            return {"verdict": "error", "reason": str(last), "case": record(self.probe, point)}


def _finite(x: float) -> float | None:
    return float(x) if math.isfinite(x) else None
