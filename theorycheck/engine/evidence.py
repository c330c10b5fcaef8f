"""From a violation seen in floats to evidence that can be trusted, on the simplest case that gives it."""

import math
import time
from collections.abc import Callable

import numpy as np

from theorycheck.engine.certify import Replay, is_stable, replay
from theorycheck.engine.chance import Test, Tester
from theorycheck.engine.probe import Mistake, Probe
from theorycheck.engine.reading import UNMET
from theorycheck.engine.search import Score
from theorycheck.engine.simplify import Simplifier
from theorycheck.spaces.domain import Point

Evidence = Replay | Test


class Judge:
    """Confirms and simplifies the violations of one run, and remembers those that it turned down.

    Simplifying takes no more evaluations (``cases``) or time (``seconds``) than the search was given.
    """

    def __init__(self, probe: Probe, rng: np.random.Generator) -> None:
        self.probe, self.rng, self.tester = probe, rng, Tester(probe, rng.spawn(1)[0])
        self.cases = self.seconds = math.inf
        self.doubts: list[str] = []
        self.rounding, self.excused, self.faint = 0, 0, ""
        probe.excused = self.excuse

    def confirm(self, point: Point, last: bool = False) -> Evidence | None:
        """The evidence that a violation is real, or None. ``last`` says that no other case will follow."""
        if self.probe.probabilistic:
            test = self.tester.test(point, least=1024 if last else 64)
            if not test.rejected and test.failures == test.trials:
                self.doubts.append("every trial failed at a case where the trial did not draw from its rng")
            return test if test.rejected else None
        self.probe.check_repeatable(point)
        replayed = replay(self.probe.claim, point)
        if replayed.outcome == "fails":
            return replayed
        if replayed.outcome == "unmet" or replayed.at_most < self.probe.read(point).gap / 2:
            self.rounding += 1
        elif not self.probe.plainly_fails(point):
            self.faint = f"the sides are no larger than rounding errors, and {replayed.reason}"
        elif replayed.outcome == "undecided":
            self.doubts.append(replayed.reason)
        elif not is_stable(self.probe, point, self.rng):
            self.doubts.append(f"the violation changes with the case's last digits, and {replayed.reason}")
        else:
            return replayed
        return None

    def excuse(self, point: Point) -> bool:
        """Whether a side that is not finite in floats, such as √(−10⁻¹⁷), is finite and in order exactly."""
        replayed = replay(self.probe.claim, point)
        self.excused += (fine := replayed.outcome == "unmet" or replayed.at_most < 1e-30)
        return fine

    def simplified(
        self, point: Point, evidence: Evidence, spent: int, keep_ratio: bool = False
    ) -> tuple[Point, Evidence]:
        """A simpler counterexample, with evidence of its own that is at least as good.

        One that was hard to find, in ``spent`` cases, is hard to find again in a smaller size.
        """
        if isinstance(evidence, Test):
            return self._simplified_chance(point, evidence)
        probe = self.probe
        score = self._as_tight(point) if keep_ratio else lambda case: probe.read(case).score

        def evidence_at(case: Point) -> Replay | None:
            case = _as_stored(case)
            if probe.read(case).score <= 0:
                return None
            replayed = replay(probe.claim, case)
            if replayed.outcome == "fails":
                return replayed
            as_good = replayed.outcome == evidence.outcome and probe.plainly_fails(case)
            return replayed if as_good and is_stable(probe, case, self.rng) else None

        steps = max(min(self.cases, 5000 + 3 * spent, 25_000), min(15 * point.layout.size, 5000))
        # Replaying every step is slow, and needed only where floats and rationals break a tie differently.
        for confirm in (lambda _: True, lambda case: evidence_at(case) is not None):
            simple = self._simplify(point, score, steps, confirm)
            if found := evidence_at(simple):
                return _as_stored(simple), found
        return point, evidence

    def simplified_tightest(self, point: Point, share: float) -> Point:
        """A simpler case that is as tight, for a ``share`` of the search's cost."""
        return self._simplify(point, self._as_tight(point), min(share * self.cases, 5000))

    def simplified_mistake(self, mistake: Mistake) -> Mistake:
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

    def _simplified_chance(self, point: Point, test: Test) -> tuple[Point, Test]:
        n, seed = int(min(max(10 / test.delta, 100), 1000)), int(self.rng.integers(2**62))
        enough = n * (test.failures / test.trials + 2 * test.delta) / 3

        def score(case: Point) -> float:
            if self.probe.read(case).score <= UNMET:
                return UNMET
            failures, delta = self.tester.failures(case, n, np.random.default_rng(seed))
            return (failures - max(enough, 2 * n * delta)) / n

        simple = self._simplify(point, score, min(self.cases, 400))
        again = self.tester.test(simple)
        return (simple, again) if again.rejected else (point, test)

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
        return Simplifier(guarded, self.rng, steps, deadline, confirm).run(point)


def _as_stored(point: Point) -> Point:
    """The case that a reader gets back from its stored fractions."""
    return point.exact()[0] if point.layout.size <= 1000 else point
