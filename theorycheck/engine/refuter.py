"""One run of a sampled claim: spend the budget, and have every failure and near miss decided."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module

import numpy as np

from theorycheck.engine import outcomes
from theorycheck.engine.cases import decode
from theorycheck.engine.certify import entries, run_exactly
from theorycheck.engine.chance import Test
from theorycheck.engine.claims import Claim
from theorycheck.engine.climbs import climb
from theorycheck.engine.evidence import Finding, Judge
from theorycheck.engine.lanes import in_two_lanes
from theorycheck.engine.outcomes import Outcome
from theorycheck.engine.probe import Mistake, Probe, Spent
from theorycheck.engine.reading import UNMET
from theorycheck.engine.search import Search
from theorycheck.engine.shrinking import Shrinker
from theorycheck.engine.starts import generate
from theorycheck.engine.tally import Tally
from theorycheck.errors import InputError
from theorycheck.spaces.domain import Point
from theorycheck.spaces.families import sample, uniform, uniform_at

_SHORT_SEARCH = 8_000  # most false claims have failed by then
_MOST_ENUMERATED = 100_000
_STEPS_IN_A_CASE = 20  # exact operations that take as long as one case in floats, for the budget
_TRIALS_IN_A_CASE = 64
_ENTRANTS = 40  # random cases that join the search's own in the race for the hardest
_MISSED_TO_ONE = 9  # a check of convergence passes more often than this, and an equality of inputs less

# The search goes on past a suspect, as another case may replay. That is likelier where only a tie or a ball
# stood in the way than where a call has no exact counterpart.
_SUSPECTS = {"impossible": 4, "disputed": 40, "undecided": 40}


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
        if claim.cases or claim.exhaustive:
            return (claim.cases or _MOST_ENUMERATED) * self.effort, math.inf
        return (1_500 if probabilistic else 100_000) * self.effort, 30 * self.effort


class Refuter:
    """With ``sharpen`` the run goes on past a violation, to the largest that it can find.

    ``prover``, if it is set, is asked once: after a short search has found nothing.
    """

    def __init__(self, claim: Claim, budget: Budget, seed: int, sharpen: bool = False) -> None:
        self.claim, self.budget, self.seed, self.sharpen = claim, budget, seed, sharpen
        self.rng, self.probe = np.random.default_rng(seed), Probe(claim)
        self.judge, self.tally = Judge(self.probe, self.rng), Tally(self.probe)
        self.shrinker = Shrinker(self.judge)
        self.enumerating = self.cut_short = False
        self.prover: Callable[[], Outcome] | None = None
        self._proof: Outcome | None = None

    def run(self) -> Outcome:
        with np.errstate(all="ignore"):
            try:
                outcome = self._run()
            except Mistake as mistake:
                outcome = outcomes.mistaken(self.probe, self.shrinker.mistake(mistake))
        tally = self.tally
        counts = {"cases": tally.cases, "informative": tally.informative, "kinds": dict(tally.kinds)}
        if outcome["verdict"] in ("refuted", "suspect"):
            outcome.setdefault("found_by", "search")
        return counts | {"domain": str(self.claim.domain)} | outcome

    def single(self, point: Point) -> Outcome:
        """The verdict on one case."""
        with np.errstate(all="ignore"):
            try:
                outcome = self._single(point)
            except Mistake as mistake:
                outcome = outcomes.mistaken(self.probe, mistake)
        return {"cases": 1, "informative": self.tally.informative, "domain": "this one case"} | outcome

    def _single(self, point: Point) -> Outcome:
        probe, judge = self.probe, self.judge
        reading = self.tally.read(point)
        self.tally.rescale()
        if probe.probabilistic and reading.score > UNMET:
            return outcomes.tested(probe, point, judge.tester.test(point, least=1024, decisive=True))
        evidence = judge.confirm(point) if probe.read(point).score > 0 else judge.examine(point)
        if evidence or judge.suspects:
            return outcomes.failed(probe, point, evidence or judge.suspects[0][1])
        return outcomes.one_case(judge, point, met=reading.score > UNMET)

    def _run(self) -> Outcome:
        given = [self.claim.domain.point(example) for example in self.claim.examples]
        # Where a variant fails, the claim itself is likely to be near failing: so every pin is a start.
        for pin in self.claim.pins.values():
            with contextlib.suppress(InputError):  # a pin outside the spaces; the search takes over
                given.insert(0, self.claim.domain.point(decode(pin)))
        found = self._violation(given)
        if found is None and self.probe.probabilistic:
            return self._at_the_hardest()
        proof: Outcome = {}
        if found is None and self.claim.exhaustive and not self.cut_short:
            found, proof = self._every_case_exactly()
        elif found is None and not self.judge.suspects:
            found = self.judge.cross_examine(self.tally)
        if found is None and self.judge.suspects:
            found = self.judge.suspects[0]
        if found is None:
            outcome = self._unrefuted()
            return outcome | proof if proof and outcome["verdict"] == "held" else self._with_proof(outcome)
        if _among(found[0], given):
            return outcomes.failed(self.probe, *found) | {"found_by": "pin"}
        return outcomes.failed(self.probe, *self.shrinker.failure(*found, self.tally.cases, self.sharpen))

    def _is_proved(self) -> bool:
        if self._proof is None and self.prover and not (self.judge.suspects or self.probe.probabilistic):
            self._proof = self.prover()
        return "verdict" in (self._proof or {})

    def _with_proof(self, outcome: Outcome) -> Outcome:
        """A search that found nothing, and what the prover has to add. A proof needs no informative case."""
        if self._is_proved() and self._proof:
            return (
                outcome
                | self._proof
                | {"reason": f"{self._proof['reason']} {outcomes.searched(self.tally, False)}", "notes": {}}
            )
        return (
            outcome | {"reason": f"{outcome['reason']} {self._proof['reason']}"} if self._proof else outcome
        )

    def _violation(self, given: list[Point]) -> Finding | None:
        """The first failure in floats that is confirmed, or with ``sharpen`` the largest."""
        judge, best, best_ratio = self.judge, None, -math.inf
        try:
            for point in self._candidates(given):
                ratio, trials, steps = self.probe.read(point).ratio, judge.tester.trials, judge.steps
                if best is not None and ratio <= best_ratio:
                    continue
                suspects, pinned = len(judge.suspects), _among(point, given)
                if evidence := judge.confirm(point, last=self.probe.probabilistic and pinned):
                    best, best_ratio = (point, evidence), ratio
                    if not self.sharpen or isinstance(evidence, Test):
                        break
                elif len(judge.suspects) > suspects and self.sharpen:
                    best, best_ratio = judge.suspects[-1], ratio
                elif len(judge.suspects) > suspects:
                    enough = len(judge.suspects) >= _SUSPECTS[judge.suspects[-1][1].outcome]
                    if enough or (pinned and self.claim.expected):
                        break
                self.tally.most -= (judge.tester.trials - trials) // _TRIALS_IN_A_CASE
                self.tally.most -= min((judge.steps - steps) // _STEPS_IN_A_CASE, 50)
        except Spent:
            self.cut_short = self.tally.timed_out
        return best

    def _candidates(self, given: list[Point]) -> Iterator[Point]:
        domain, tally = self.claim.domain, self.tally
        for point in given:
            if tally.read(point).score > 0 or (self.probe.probabilistic and self.claim.expected):
                yield point
        self._warm_up()
        cases, seconds = self.budget.limits(self.claim, self.probe.probabilistic)
        self.shrinker.cases, self.shrinker.seconds = cases, seconds
        self.judge.tester.effort = self.budget.effort
        tally.deadline = self.judge.tester.deadline = time.perf_counter() + seconds
        self.enumerating = self.claim.exhaustive or domain.count() <= min(cases, _MOST_ENUMERATED)
        if self.enumerating:
            yield from (point for point in domain.everything(self.rng) if tally.read(point).score > 0)
            return
        tally.most = tally.cases + cases
        if cases > 2 * _SHORT_SEARCH and not self.claim.cases:  # an author's own budget is spent in full
            tally.pause_at, tally.should_stop = _SHORT_SEARCH, self._is_proved
        starts = given + generate(domain, int(min(max(cases / 5, 1), 30 * self.budget.effort)), self.seed)
        search = Search(tally, self.rng, math.inf if self.sharpen else 0.0)
        yield from search.begin(starts)
        yield from in_two_lanes(search, alone=_SHORT_SEARCH)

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

    def _every_case_exactly(self) -> tuple[Finding | None, Outcome]:
        """A counterexample in a finite space, or else what its exact enumeration amounts to."""
        obstacle, met = "", False
        for point in self.claim.domain.everything(self.rng):
            if self.tally.timed_out:
                return None, outcomes.unproved("the time ran out")
            replayed = run_exactly(self.probe, point, proving=True)
            if replayed.outcome == "fails":
                return (point, replayed), {}
            met |= replayed.outcome == "holds"
            if replayed.outcome not in ("holds", "unmet"):
                obstacle = obstacle or f"at {point.described()}: {replayed.reason}"
            if replayed.outcome == "impossible":
                break
        if obstacle or not met:
            return None, outcomes.unproved(obstacle or "no case meets the assumptions exactly")
        return None, outcomes.enumerated(self.claim)

    def _at_the_hardest(self) -> Outcome:
        """The verdict on a probabilistic claim that the search did not break."""
        tally, tester = self.tally, self.judge.tester
        if tester.doubted:
            return outcomes.failed(self.probe, *tester.doubted[0])
        overflowing = self.judge.overflowing_trials()
        if shortfall := outcomes.shortfall(tally, self.judge, self.cut_short, self.enumerating):
            return shortfall
        if self._meets_equalities_by_luck():
            return outcomes.unreached(self.claim)
        tally.rescale()
        if self.budget.seconds:
            tester.effort = math.inf
        tester.deadline = time.perf_counter() + self.shrinker.seconds
        drawn = [uniform(self.claim.domain, self.rng) for _ in range(min(_ENTRANTS, tally.cases // 4))]
        entrants = overflowing + [point for _, _, point in sorted(tally.contenders, reverse=True)]
        entrants += [point for point in drawn if self.probe.read(point).informative]
        point = tester.hardest(list({point.x.tobytes(): point for point in entrants}.values()))
        test = tester.test(point, least=512, decisive=True)
        if test.rejected:
            return outcomes.failed(self.probe, *self.shrinker.failure(point, test, tally.cases))
        outcome = outcomes.tested(self.probe, point, test)
        if self.claim.exhaustive:
            return outcome | outcomes.unproved("trials cannot be enumerated")
        return outcome | {"reason": f"{outcomes.searched(tally, self.cut_short)} {outcome['reason']}"}

    def _meets_equalities_by_luck(self) -> bool:
        """Whether random cases of the largest sizes miss an equality, which only special ones then meet."""
        probe, missed = self.probe, self.probe.missed_equalities
        if not missed or self.enumerating:
            return False
        layout = self.claim.domain.largest().layout
        met = sum(probe.read(uniform_at(layout, self.rng)).score > UNMET for _ in range(_ENTRANTS))
        return probe.missed_equalities - missed > _MISSED_TO_ONE * met

    def _unrefuted(self) -> Outcome:
        tally, point = self.tally, self.tally.tightest
        tally.informative -= min(self.judge.unmet, tally.informative)
        if point is not None and entries(point) > outcomes.MOST_SHOWN:
            point = None
        if point is not None and tally.ratio > 0 and not self.enumerating:
            point = self.shrinker.tightest(point, 1 if self.sharpen else 0.2)
        shortfall = outcomes.shortfall(tally, self.judge, self.cut_short, self.enumerating)
        return outcomes.held(tally, self.judge, point, self.cut_short) | (shortfall or {})


def _among(point: Point, points: list[Point]) -> bool:
    return any(point is other for other in points)
