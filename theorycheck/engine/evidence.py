"""From what floats suggest to evidence that can be trusted."""

import contextlib
import dataclasses
import math
from collections import Counter
from collections.abc import Iterable

import numpy as np

from theorycheck.engine.certify import ExactRun, entries, other_branch, rests_on_last_digits, run_exactly
from theorycheck.engine.chance import Test, Tester
from theorycheck.engine.probe import Mistake, Probe
from theorycheck.engine.rounding import is_systematic
from theorycheck.engine.tally import Tally
from theorycheck.engine.trials import exact_trials
from theorycheck.spaces.domain import Point
from theorycheck.spaces.families import uniform

Evidence = ExactRun | Test
Finding = tuple[Point, Evidence]

SAMPLES = 64
"""Random cases to replay before a pass. What fails on a tenth of the space escapes them once in 850 runs."""

_LEAST_STEPS = 8_000  # the exact operations that any pass may take, beside one for each case of its search
_SET_UP = 60  # what copying a claim costs, in operations
_MOST_OBSTACLES = 3  # after so many replays have met an obstacle, the next one will too
_TRIALS_SAMPLED = 8  # an overflow too rare to show in these is left to the test in floats
_MOST_DOUBTED = 4  # cases whose failing trials stay in doubt, before the search stops looking for a clear one
_MOST_ROUNDED = 500  # numbers in a given model: long fractions make a larger one slow to replay
_VISIBLE = 1e-6  # of the inputs' size: a gap this wide is worth a slow replay, though the floor allows it


class Judge:
    """Decides the cases that one run nominates, and remembers what it could not decide.

    ``suspects`` fail in floats with no exact word either way. ``settled`` counts the cases that exact
    arithmetic found in order, and ``unmet`` those that met the assumptions in floats alone. ``dismissed``
    counts the failures in floats that a replay excused, by their cause. ``overflow`` is the obstacle of a
    replay that met an integer too large for a machine, and then could not finish.
    """

    def __init__(self, probe: Probe, rng: np.random.Generator) -> None:
        self.probe, self.rng, self.tester = probe, rng, Tester(probe, rng.spawn(1)[0])
        self.suspects: list[tuple[Point, ExactRun]] = []
        self.settled = self.unmet = self.steps = 0
        self.dismissed, self.overflow = Counter[str](), ""
        self.obstacles: list[str] = []
        probe.in_exact = self._in_exact

    def confirm(self, point: Point, last: bool = False) -> Evidence | None:
        """The evidence that a violation is real, or None. ``last`` says that no other case will follow."""
        if self.probe.probabilistic:
            test = self.tester.test(point, least=1024 if last else 64)
            if test.doubt and not last and len(self.tester.doubted) < _MOST_DOUBTED:
                return None
            return test if test.rejected else None
        self.probe.check_repeatable(point)
        replayed = self._run_exactly(point)
        if replayed.outcome == "fails":
            return replayed
        if replayed.outcome == "unmet" or self._was_rounding(point, replayed):
            if not (difference := other_branch(self.probe, point, replayed)):
                self._settle(replayed)
                cause = "only close to an assumed equality" if replayed.needs_leeway else "rounding"
                self.dismissed["integer overflow" if replayed.overflow else cause] += 1
                return None
            replayed = dataclasses.replace(replayed, outcome="disputed", reason=difference)
        if self.is_suspect(point, replayed):
            self.suspects.append((point, replayed))
        return None

    def is_suspect(self, point: Point, replayed: ExactRun) -> bool:
        """Whether a case that the replay left open fails by more than rounding explains."""
        if replayed.outcome != "disputed" and self._was_rounding(point, replayed):
            return False
        if replayed.outcome == "disputed" or self.probe.plainly_fails(point):
            return True
        return is_systematic(self.probe, point, self.rng)

    def cross_examine(self, tally: Tally) -> Finding | None:
        """A counterexample that floats could not see, among each relation's nearest misses or at random.

        The nearest miss of every relation is replayed. The others are, while the steps last. Floats say
        nothing of a case in which they overflow or underflow, which is what the random ones are for.
        """
        domain, seen = self.probe.claim.domain, set[bytes]()
        allowance = _LEAST_STEPS + tally.cases
        self.steps = 0

        def decided(points: Iterable[Point], nominated: bool, optional: bool) -> Finding | None:
            for point in points:
                if optional and (self.steps > allowance or (not nominated and self._is_blocked())):
                    break
                if (key := point.x.tobytes()) not in seen:
                    seen.add(key)
                    if not nominated:  # a hang is stopped sooner in floats
                        with contextlib.suppress(Mistake):
                            self.probe.read(point)
                    if found := self.examine(point, nominated, 4 * allowance):
                        return point, found
            return None

        others = [point for misses in tally.misses for point in misses.others()]
        drawn = (uniform(domain, self.rng) for _ in range(SAMPLES))
        found = decided([misses.nearest() for misses in tally.misses], nominated=True, optional=False)
        found = found or decided(others, nominated=True, optional=True)
        self.steps = 0
        found = found or decided([domain.largest()], nominated=False, optional=False)
        return found or decided(drawn, nominated=False, optional=True)

    def overflowing_trials(self) -> list[Point]:
        """The largest case, if its trials overflow. Floats could then pass a trial that fails."""
        point = self.probe.claim.domain.largest()
        failed, replayed = exact_trials(
            self.probe, point, self.rng.spawn(1)[0], _TRIALS_SAMPLED, _LEAST_STEPS
        )
        if not replayed.overflow:
            return []
        if not failed:
            self.overflow = replayed.reason
        self.tester.exactly = bool(failed)
        return [point]

    def _is_blocked(self) -> bool:
        return len(self.obstacles) >= _MOST_OBSTACLES and not self.settled

    def examine(self, point: Point, nominated: bool = True, steps: int | None = None) -> ExactRun | None:
        """The certificate, if a case that passed in floats fails exactly.

        A ``nominated`` case met the assumptions in floats. ``steps`` limits a precautionary replay.
        """
        doubtful = nominated and is_systematic(self.probe, point, self.rng)
        rounded = self.probe.claim.domain.has_rounded_model
        if rounded and not doubtful and entries(point) > _MOST_ROUNDED:
            if not nominated or self.probe.read(point).widest_gap < _VISIBLE * self.probe.unit:
                self.obstacles.append("the given model is large, and floats show no gap worth a slow replay")
                return None
            steps = None
        replayed = self._run_exactly(point, None if doubtful else steps)
        if replayed.outcome == "fails":
            if not (rounded and rests_on_last_digits(self.probe, point, replayed)):
                return replayed
            self.obstacles.append("it holds only to the last digits of the given model")
        elif replayed.outcome == "unmet":
            if nominated:
                self.unmet += 1
        elif replayed.outcome == "disputed" or (doubtful and not self._was_rounding(point, replayed)):
            self.suspects.append((point, replayed))
        else:
            self._settle(replayed)
        return None

    def _was_rounding(self, point: Point, replayed: ExactRun) -> bool:
        """Whether the exact sides are in order, or at least leave no room for the gap that floats show."""
        return replayed.outcome == "holds" or replayed.at_most < self.probe.read(point).widest_gap / 2

    def _settle(self, replayed: ExactRun) -> None:
        if replayed.outcome == "unmet":
            self.unmet += 1
        elif replayed.is_in_order:
            self.settled += 1
        else:
            self.obstacles.append(replayed.reason)

    def _run_exactly(self, point: Point, steps: int | None = None) -> ExactRun:
        replayed = run_exactly(self.probe, point, steps)
        if steps and replayed.overflow and replayed.steps > steps:  # floats cannot stand in for the rest
            self.steps += replayed.steps
            replayed = run_exactly(self.probe, point)
        if (
            replayed.overflow
            and replayed.outcome in ("impossible", "undecided")
            and replayed.at_most == math.inf
        ):
            self.overflow = self.overflow or replayed.reason
        self.steps += replayed.steps + _SET_UP
        return replayed

    def _in_exact(self, point: Point) -> bool | None:
        """Whether a case that floats cannot compute, such as √(−10⁻¹⁷), is in order. None if nobody knows."""
        replayed = run_exactly(self.probe, point)
        if replayed.outcome == "unmet" or replayed.is_in_order:
            self.dismissed["integer overflow" if replayed.overflow else "rounding or overflow"] += 1
            return True
        return False if replayed.outcome == "fails" else None
