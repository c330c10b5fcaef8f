"""What an audit allows on hard cases: how much time the extremes get, and how much more error.

An allowance depends on the case alone, so a case is judged alike wherever it comes, and when it is replayed.
"""

from collections import defaultdict

import numpy as np

from theorycheck.algorithms.planning import solve
from theorycheck.audit.draws import LARGE, has_ties
from theorycheck.audit.findings import Finding, Trial
from theorycheck.audit.settings import Settings
from theorycheck.mdp.model import MDP

_SECONDS = 1.0  # of the subject's processor time, for each kind of extreme, at the default `timeout` or less
_EXTREME_ERROR = 1e-10  # as a share of the largest entry
_LP_REWARD = 1e10  # beyond this, LP solvers may give up
_LP_ERROR = 1e-6
"""What an LP solver at its default tolerance can lose at each step, where actions nearly tie."""


class Leniency:
    """The account of one audit. Each kind of extreme has its own time, so that one cannot starve another."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.seconds = _SECONDS * max(settings.timeout / Settings.timeout, 1)
        self.spent: defaultdict[str, float] = defaultdict(float)
        self.slow = self.refused = 0

    def affords(self, trial: Trial, slowest: float) -> bool:
        """Whether to try an extreme case, given the seconds of the subject's ``slowest`` call so far."""
        affordable = self.spent[self._kind(trial)] + self._foreseen(trial, slowest) <= self.seconds
        if not affordable:
            self.slow += 1
        return affordable

    def leaves_out(self, trial: Trial, finding: Finding, seconds: float, quick: bool) -> bool:
        """Record a call, and say whether its case falls outside the domain.

        A subject that is ``quick`` elsewhere may hang only on huge rewards.
        """
        if not trial.extreme:
            return False
        kind = self._kind(trial)
        self.spent[kind] += seconds
        if finding.kind == "hung" and (kind == "huge" or not quick):
            self.slow += 1
            return True
        if finding.kind == "crashed" and self._may_refuse(trial):
            self.refused += 1
            return True
        return False

    def allowance(self, trial: Trial, finding: Finding) -> float:
        """The error that a case allows beyond the promise and rounding."""
        return 0.0

    def summary(self) -> str:
        """A sentence on the cases left out, to follow the reason for a verdict."""
        counts = {
            "it was too slow (a longer `timeout` lets more in)": self.slow,
            "it gave up on huge rewards": self.refused,
        }
        causes = "; ".join(f"{n} where {cause}" for cause, n in counts.items() if n)
        return causes and f". Hard cases left out of the domain: {causes}"

    def _may_refuse(self, trial: Trial) -> bool:
        """Whether raising on an extreme case only puts it outside the domain."""
        return False

    def _kind(self, trial: Trial) -> str:
        """The way in which a case is extreme."""
        return "large"

    def _foreseen(self, trial: Trial, slowest: float) -> float:
        """The seconds that a case is known to take."""
        return 0.0


class ModelLeniency(Leniency):
    """The same for cases with a model, where a job that can be done ``by_programming`` is allowed more."""

    def __init__(self, settings: Settings, discounted: bool, by_programming: bool) -> None:
        super().__init__(settings)
        self.discounted, self.by_programming = discounted, by_programming

    def _kind(self, trial: Trial) -> str:
        mdp = trial.inputs["mdp"]
        if np.abs(mdp.r).max() > 100 * LARGE:
            return "huge"
        return "long" if self.discounted and mdp.gamma > 0.99 else "large"

    def _foreseen(self, trial: Trial, slowest: float) -> float:
        if self._kind(trial) != "long":
            return 0.0
        # An iterative solver takes time in proportion to the horizon, and has already met the longest.
        return float(slowest * trial.inputs["mdp"].h * (1 - self.settings.gamma[1]))

    def _may_refuse(self, trial: Trial) -> bool:
        is_unasked = self.settings.rewards == Settings.rewards
        return self.by_programming and is_unasked and bool(np.abs(trial.inputs["mdp"].r).max() > _LP_REWARD)

    def allowance(self, trial: Trial, finding: Finding) -> float:
        mdp = trial.inputs["mdp"]
        is_large = max(mdp.S, mdp.A) > 64 or mdp.S * mdp.A > 200
        is_extreme = (
            is_large or self._kind(trial) == "huge" or (self.discounted and mdp.gamma >= 0.999 and mdp.S > 2)
        )
        allowed = _EXTREME_ERROR * float(np.abs(finding.expected).max()) if is_extreme else 0.0
        if self.by_programming and (is_extreme or mdp.S >= 5) and _misleads_a_solver(mdp, finding.by_value):
            allowed += _LP_ERROR * mdp.h
        return allowed


def _misleads_a_solver(mdp: MDP, by_value: bool) -> bool:
    """Whether actions nearly tie. A policy can lose only to a gap that is real, yet within the tolerance."""
    if not by_value:
        return has_ties(mdp, _LP_ERROR * mdp.h)
    best = solve(mdp)
    gaps = best.V[:, None] - best.Q
    return bool(((gaps > 1e-14 * np.abs(best.V).max()) & (gaps <= _LP_ERROR)).any())
