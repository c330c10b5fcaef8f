"""Testing "with probability at least 1 − δ" at one case, on trials that the search has never seen."""

from dataclasses import dataclass

import numpy as np

from theorycheck.engine.probe import Mistake, Probe, blame
from theorycheck.engine.rates import LEVEL
from theorycheck.errors import Inaccurate
from theorycheck.spaces.domain import Point

_MOST_TRIALS = 100_000


@dataclass(frozen=True)
class Test:
    """The outcome of a sequential exact binomial test."""

    failures: int
    trials: int
    delta: float
    rejected: bool

    @property
    def ratio(self) -> float:
        return self.failures / self.trials / self.delta

    def __str__(self) -> str:
        return (
            f"{self.failures:,} of {self.trials:,} fresh trials failed, where δ = {self.delta:g} is allowed"
        )


class Tester:
    """Runs the tests of one run. The k-th gets 1/(k(k+1)) of the level, so all of them stay within it."""

    def __init__(self, probe: Probe, rng: np.random.Generator, level: float = LEVEL) -> None:
        self.probe, self.rng, self.level = probe, rng, level
        self.tests = self.trials = 0

    def failures(self, point: Point, n: int, rng: np.random.Generator) -> tuple[int, float]:
        """How many of ``n`` trials fail, and the δ that the claim allows."""
        try:
            chance = self.probe.function(**point.inputs())
            batches = [min(4096, n - done) for done in range(0, n, 4096)]
            scores = (self.probe.trials(chance, self.probe.floor(point), rng, size)[0] for size in batches)
            return sum(int((batch > 0).sum()) for batch in scores), chance.delta
        except Inaccurate:
            return 0, 1.0
        except Exception as error:
            raise Mistake(blame(error, self.probe.claim), point) from error

    def test(self, point: Point, least: int = 64) -> Test:
        """Double the trials until the failures are too many for δ, or too few to become so."""
        from scipy.special import bdtrc

        self.tests += 1
        looks = int(np.log2(_MOST_TRIALS / 64)) + 2
        level = self.level / (self.tests * (self.tests + 1) * looks)
        failures = trials = 0
        draws = self.probe.draws
        while True:
            more, delta = self.failures(point, batch := max(trials, least), self.rng)
            failures, trials, self.trials = failures + more, trials + batch, self.trials + batch
            if self.probe.draws == draws:  # one fixed outcome, repeated, is no evidence of a probability
                return Test(failures, trials, delta, False)
            if failures and bdtrc(failures - 1, trials, delta) <= level:
                return Test(failures, trials, delta, True)
            if failures <= delta * trials * 1.1 or trials >= min(2500 / delta, _MOST_TRIALS):
                return Test(failures, trials, delta, False)
