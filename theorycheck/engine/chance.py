"""Testing "with probability at least 1 − δ" at one case, on trials that the search has never seen."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from theorycheck.engine.certify import ONLY_CLOSE, is_only_close
from theorycheck.engine.probe import Mistake, Probe, blame
from theorycheck.engine.rates import LEVEL
from theorycheck.engine.relations import Chance
from theorycheck.engine.trials import Look, exact_trials, second_look
from theorycheck.errors import Inaccurate
from theorycheck.spaces.domain import Point

_LOOKS = 32  # a test doubles its trials at each look, so none takes more
_BATCH = 4096
_STEPS_IN_A_TRIAL = 20  # exact operations that take as long as one call of a trial, for the search's budget
_STEPS_BEFORE_A_TRIAL = 100_000  # exact operations, after which floats alone judge the assumptions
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
    exact: bool = False
    """Whether every trial was run in exact arithmetic."""
    confirmed: int = 0
    """How many failing trials were replayed, and failed exactly too."""
    doubt: str = ""
    """Why the failures behind a rejection may be rounding or overflow, or be outside the assumptions."""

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
    """Runs the tests of one run. The k-th gets 1/(k(k+1)) of the level, so all of them stay within it.

    Once floats have been caught failing a trial that holds, ``exactly`` is set, and trials are replayed.
    ``doubted`` keeps the cases whose failures could be neither confirmed nor excused.
    """

    def __init__(self, probe: Probe, rng: np.random.Generator, level: float = LEVEL) -> None:
        self.probe, self.rng, self.level = probe, rng, level
        self.tests = self.trials = 0
        self.effort: float = 1
        self.deadline = math.inf
        self.exactly = False
        self.doubted: list[tuple[Point, Test]] = []
        self._in_floats = 0

    def most_trials(self) -> float:
        """What one test may take. A batch of trials costs far less than as many calls, and a replay more."""
        if self.exactly:
            return self.effort * 50_000
        return self.effort * (4_000_000 if self.probe.batched else 250_000)

    def failures(
        self, point: Point, n: int, rng: np.random.Generator, exactly: bool = False
    ) -> tuple[int, int, float]:
        """How many of ``n`` trials fail, how many were run in time, and the δ that the claim allows."""
        failures = done = 0
        with self._blaming(point):
            chance = self.probe.call(point)
            while done < n and not (done and time.perf_counter() > self.deadline):
                size = min(_BATCH if chance.batched and not exactly else _BATCH // 16, n - done)
                failures, done = failures + self._batch(chance, point, rng, size, exactly), done + size
            self.trials += done
            return failures, done, chance.delta
        return 0, 0, 1.0

    def _batch(self, chance: Chance, point: Point, rng: np.random.Generator, n: int, exactly: bool) -> int:
        if exactly:
            before = rng.bit_generator.state
            failed, replayed = exact_trials(self.probe, point, rng, n)
            self.trials += replayed.steps // _STEPS_IN_A_TRIAL
            if failed:
                if rng.bit_generator.state != before:
                    self.probe.draws += 1
                return sum(failed)
        self.probe.before_call(point)
        self._in_floats += n
        return int((self.probe.trials(chance, point, rng, n)[0] > 0).sum())

    @contextlib.contextmanager
    def _blaming(self, point: Point) -> Iterator[None]:
        """An inaccurate solver ends the block, and anything else that the claim raises is its mistake."""
        try:
            yield
        except Inaccurate:
            pass
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            raise Mistake(blame(error, self.probe.claim), point) from error

    def test(self, point: Point, least: int = 64, decisive: bool = False) -> Test:
        """Test a case. A rejection in floats stands only after a second look at some failing trials.

        A ``decisive`` test goes on until it has also cleared the case.
        """
        test = self._sequential(point, least, decisive)
        if test.rejected and is_only_close(self.probe, point, _STEPS_BEFORE_A_TRIAL):
            return self._doubted(point, test, ONLY_CLOSE)
        if not test.rejected or test.exact:
            return test
        look = Look(obstacle="a solver was inaccurate")
        with self._blaming(point):
            rate = test.failures / test.trials
            look = second_look(self.probe, point, self.rng, rate, test.delta, self.deadline)
        if look.excused:
            if not self.exactly:
                self.exactly = True
                return self.test(point, least, decisive)
            doubt = "some of them hold in exact arithmetic, and others do not replay"
        elif look.confirmed and not look.obstacle:
            return dataclasses.replace(test, confirmed=look.confirmed)
        elif look.overflow:
            doubt = f"a machine integer overflows in them, and they do not replay: {look.obstacle}"
        elif look.steady:
            return test
        elif not self.probe.forgiving:
            self.probe.forgiving = True
            return self.test(point, least, decisive)
        else:
            doubt = f"they could be rounding, and do not replay: {look.obstacle or 'they did not recur'}"
        return self._doubted(point, test, doubt)

    def _doubted(self, point: Point, test: Test, doubt: str) -> Test:
        self.doubted.append((point, dataclasses.replace(test, doubt=doubt)))
        return self.doubted[-1][1]

    def _sequential(self, point: Point, least: int, decisive: bool) -> Test:
        """Double the trials until the failures are too many for δ, or too few to become so."""
        from scipy.special import bdtr, bdtrc

        self.tests += 1
        level = self.level / (self.tests * (self.tests + 1) * _LOOKS)
        failures = trials = 0
        draws, in_floats = self.probe.draws, self._in_floats
        while True:
            more, done, delta = self.failures(point, batch := max(trials, least), self.rng, self.exactly)
            failures, trials = failures + more, trials + done
            test = Test(failures, max(trials, 1), delta, exact=self._in_floats == in_floats)
            if self.probe.draws == draws or not done:  # one outcome, repeated, is no evidence of a chance
                return test
            if failures and bdtrc(failures - 1, trials, delta) <= level:
                return dataclasses.replace(test, rejected=True)
            cleared = bool(bdtr(failures, trials, too_high(delta)) <= level)
            low = failures <= _NEAR * delta * trials
            needed = _needed(failures / trials, delta, level)
            hopeless = low and needed > self.most_trials()
            settled = (low or trials >= _RESOLVED / delta) and (cleared or not decisive)
            if settled or hopeless or done < batch or trials >= self.most_trials():
                return dataclasses.replace(test, cleared=cleared, needed=max(needed, 2 * trials))

    def hardest(self, points: Sequence[Point]) -> Point:
        """The case that fails most often, by heats that drop the easier half and double the trials.

        The search's few trials cannot tell δ from 2δ. If no trial fails, the first case is returned.
        """
        counts = np.zeros(len(points)), np.zeros(len(points))  # failures, and the number that δ allows
        left, heat = list(range(len(points))), _FIRST_HEAT
        while len(left) > 1 and time.perf_counter() < self.deadline:
            for i in left:
                n = min(heat / self.probe.call(points[i]).delta, self.most_trials() / len(left) / 4)
                failures, done, delta = self.failures(points[i], math.ceil(n), self.rng, self.exactly)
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
