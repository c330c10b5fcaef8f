"""Finding the simplest case that shows the same thing: a failure, a mistake, or how tight a bound is."""

import math
import time
from collections.abc import Callable

import numpy as np

from theorycheck.engine.certify import ExactRun, run_exactly
from theorycheck.engine.chance import Test
from theorycheck.engine.edges import Score
from theorycheck.engine.evidence import Evidence, Finding, Judge
from theorycheck.engine.probe import Mistake
from theorycheck.engine.projecting import Projector
from theorycheck.engine.reading import UNMET
from theorycheck.engine.simplify import Simplifier
from theorycheck.spaces.domain import Point

_REPLAYED_STEPS = 300_000  # the exact operations that simplifying may take, where floats cannot guide it
_MOST_REPLAYS = 200
_PROJECTED_STEP = 6  # plain steps that take as long as one that must return to the equalities


class Shrinker:
    """Takes no more evaluations (``cases``) or time (``seconds``) than the search was given."""

    def __init__(self, judge: Judge) -> None:
        self.judge, self.probe, self.rng = judge, judge.probe, judge.rng
        self.cases = self.seconds = math.inf

    def failure(self, point: Point, evidence: Evidence, spent: int, keep_ratio: bool = False) -> Finding:
        """A simpler failing case, with evidence of its own that is at least as good.

        One that was hard to find, in ``spent`` cases, is hard to find again in a smaller size.
        """
        if isinstance(evidence, Test):
            return self._chance(point, evidence)
        probe = self.probe

        def evidence_at(case: Point) -> ExactRun | None:
            replayed = run_exactly(probe, _as_stored(case))
            if replayed.outcome == "fails":
                return replayed
            as_good = replayed.outcome == evidence.outcome and self.judge.is_suspect(case, replayed)
            return replayed if as_good else None

        if probe.read(point).score > 0 and probe.read(point).gap < math.inf:
            score = self._as_tight(point) if keep_ratio else lambda case: probe.read(case).score
            steps = max(min(self.cases, 5000 + 3 * spent, 12_000), min(15 * point.layout.size, 5000))
            # Replaying every step is slow, and needed only where the two break a tie differently.
            plans = [(score, lambda _: True), (score, lambda case: evidence_at(case) is not None)]
        else:  # floats cannot see this failure
            steps = min(_REPLAYED_STEPS / (evidence.steps + 1), _MOST_REPLAYS)
            plans = [(lambda case: 1.0 if evidence_at(case) else -1.0, lambda _: True)]
        for score, confirm in plans:
            simple = self._simplify(point, score, steps, confirm)
            if found := evidence_at(simple):
                return _as_stored(simple), found
        return point, evidence

    def tightest(self, point: Point, share: float) -> Point:
        """A simpler case that is as tight, for a ``share`` of the search's cost."""
        return self._simplify(point, self._as_tight(point), min(share * self.cases, 5000))

    def mistake(self, mistake: Mistake) -> Mistake:
        """The same mistake, on the simplest case that makes it in the same place."""
        place = str(mistake).partition(": ")[0]

        def again(point: Point) -> Mistake | None:
            try:
                self.probe.read(point)
            except Mistake as other:
                if str(other).startswith(place) and type(other.__cause__) is type(mistake.__cause__):
                    return other
            return None

        return again(self._simplify(mistake.point, lambda case: 1 if again(case) else -1, 600)) or mistake

    def _chance(self, point: Point, test: Test) -> tuple[Point, Test]:
        if test.exact or test.doubt:  # floats would lead to the cases where they are wrong
            return point, test
        tester = self.judge.tester
        n, seed = int(min(max(10 / test.delta, 100), 1000)), int(self.rng.integers(2**62))
        enough = n * (test.failures / test.trials + 2 * test.delta) / 3

        def score(case: Point) -> float:
            if self.probe.read(case).score <= UNMET:
                return UNMET
            failures, _, delta = tester.failures(case, n, np.random.default_rng(seed))
            return (failures - max(enough, 2 * n * delta)) / n

        simple = self._simplify(point, score, min(self.cases, 400))
        again = test if simple is point else tester.test(simple)
        return (simple, again) if again.rejected and not again.doubt else (point, test)

    def _as_tight(self, point: Point) -> Score:
        """A score that is positive on cases with the same outcome and, to four digits, the same ratio."""
        first = self.probe.read(point)

        def score(case: Point) -> float:
            reading = self.probe.read(case)
            if not reading.informative or (reading.score > 0) != (first.score > 0):
                return min(-1.0, reading.score)
            if first.ratio == -math.inf:
                return 1.0
            return max(reading.ratio - first.ratio + 1e-4 * abs(first.ratio) + 1e-12, -1.0)

        return score

    def _simplify(
        self, point: Point, score: Score, steps: float, confirm: Callable[[Point], bool] = lambda _: True
    ) -> Point:
        def guarded(case: Point) -> float:
            try:
                return score(case)
            except Mistake:
                return 3 * UNMET

        deadline = time.perf_counter() + max(self.seconds, 3)
        projector = Projector(self.probe)
        if projector.notice(point):
            simplifier = Simplifier(
                guarded, self.rng, steps / _PROJECTED_STEP, deadline, confirm, projector.move
            )
        else:
            simplifier = Simplifier(guarded, self.rng, steps, deadline, confirm)
        return simplifier.run(point)


def _as_stored(point: Point) -> Point:
    """The case that a reader gets back from its stored fractions."""
    return point.exact()[0] if point.layout.size <= 1000 else point
