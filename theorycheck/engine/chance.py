"""Testing "with probability at least 1 − δ" at one case, on trials that the search has never seen."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from theorycheck.engine.probe import Mistake, Probe, blame
from theorycheck.engine.rates import LEVEL
from theorycheck.errors import Inaccurate
from theorycheck.spaces.domain import Point

_LOOKS = 32  # a test doubles its trials at each look, so none takes more
_BATCH = 4096
_NEAR = 1.1  # a rate this close to δ is not worth more trials
_RESOLVED = 2500  # in units of 1/δ: the trials that tell δ from about 1.2δ
_FIRST_HEAT = 3  # in units of 1/δ: a rate of 2δ then shows no failure one time in 400


@dataclass(frozen=True)
class Test:
    """The outcome of a sequential exact binomial test.

    It has ``rejected`` a failure rate of δ or less, or has ``cleared`` the case of twice that, or neither.
    """

    failures: int
    trials: int
    delta: float
    rejected: bool = False
    cleared: bool = False
    needed: int = 0
    """About how many trials it would take to do either."""

    @property
    def ratio(self) -> float:
        return self.failures / self.trials / self.delta

    def __str__(self) -> str:
        return (
            f"{self.failures:,} of {self.trials:,} fresh trials failed, where δ = {self.delta:g} is allowed"
        )


def too_high(delta: float) -> float:
    """The failure rate that a pass has to rule out: twice δ, or half way to 1 where that is less."""
    return min(2 * delta, (1 + delta) / 2)


class Tester:
    """Runs the tests of one run. The k-th gets 1/(k(k+1)) of the level, so all of them stay within it."""

    def __init__(self, probe: Probe, rng: np.random.Generator, level: float = LEVEL) -> None:
        self.probe, self.rng, self.level = probe, rng, level
        self.tests = self.trials = 0
        self.effort: float = 1
        self.deadline = math.inf

    def most_trials(self) -> float:
        """What one test may take. A batch of trials costs far less than as many calls."""
        return self.effort * (4_000_000 if self.probe.batched else 250_000)

    def failures(self, point: Point, n: int, rng: np.random.Generator) -> tuple[int, int, float]:
        """How many of ``n`` trials fail, how many were run in time, and the δ that the claim allows."""
        failures = done = 0
        try:
            chance = self.probe.call(point)
            while done < n and not (done and time.perf_counter() > self.deadline):
                self.probe.before_call(point)
                size = min(_BATCH if chance.batched else _BATCH // 16, n - done)
                scores = self.probe.trials(chance, self.probe.floor(point), rng, size)[0]
                failures, done = failures + int((scores > 0).sum()), done + size
        except Inaccurate:
            return 0, 0, 1.0
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            raise Mistake(blame(error, self.probe.claim), point) from error
        self.trials += done
        return failures, done, chance.delta

    def test(self, point: Point, least: int = 64, decisive: bool = False) -> Test:
        """Double the trials until the failures are too many for δ, or too few to become so.

        A ``decisive`` test goes on until it has also cleared the case.
        """
        from scipy.special import bdtr, bdtrc

        self.tests += 1
        level = self.level / (self.tests * (self.tests + 1) * _LOOKS)
        failures = trials = 0
        draws = self.probe.draws
        while True:
            more, done, delta = self.failures(point, batch := max(trials, least), self.rng)
            failures, trials = failures + more, trials + done
            if (
                self.probe.draws == draws or not done
            ):  # one outcome, repeated, is no evidence of a probability
                return Test(failures, max(trials, 1), delta)
            if failures and bdtrc(failures - 1, trials, delta) <= level:
                return Test(failures, trials, delta, rejected=True)
            cleared = bool(bdtr(failures, trials, too_high(delta)) <= level)
            low = failures <= _NEAR * delta * trials
            needed = _needed(failures / trials, delta, level)
            hopeless = low and needed > self.most_trials()
            settled = (low or trials >= _RESOLVED / delta) and (cleared or not decisive)
            if settled or hopeless or done < batch or trials >= self.most_trials():
                return Test(failures, trials, delta, cleared=cleared, needed=max(needed, 2 * trials))

    def hardest(self, points: Sequence[Point]) -> Point:
        """The case that fails most often, by heats that drop the easier half and double the trials.

        The search's few trials cannot tell δ from 2δ. If no trial fails, the first case is returned.
        """
        counts = np.zeros(len(points)), np.zeros(len(points))  # failures, and the number that δ allows
        left, heat = list(range(len(points))), _FIRST_HEAT
        while len(left) > 1 and time.perf_counter() < self.deadline:
            for i in left:
                n = min(heat / self.probe.call(points[i]).delta, self.most_trials() / len(left) / 4)
                failures, done, delta = self.failures(points[i], math.ceil(n), self.rng)
                counts[0][i] += failures
                counts[1][i] += delta * done
            left.sort(key=lambda i: -counts[0][i] / (counts[1][i] or 1))
            left = [i for i in left[: (len(left) + 1) // 2] if counts[0][i]] or left[:1]
            heat *= 2
        return points[left[0]]


def _needed(rate: float, delta: float, level: float) -> int:
    """The trials at which a case with this failure rate, or δ if that is less, is cleared (Chernoff)."""
    from scipy.special import rel_entr

    p, q = min(rate, delta), too_high(delta)
    return math.ceil(-math.log(level) / (rel_entr(p, q) + rel_entr(1 - p, 1 - q)))
