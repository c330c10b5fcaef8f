"""Where an audit leaves a case unjudged: how much time the extremes get, and which slips are forgiven.

A sound LP solver slips now and then on a hard case, while a faulty subject slips again and again.
"""

from collections import Counter, defaultdict

import numpy as np

from theorycheck.audit.draws import LARGE, has_ties
from theorycheck.audit.findings import Finding, Trial
from theorycheck.audit.settings import Settings

_SECONDS = 1.0  # of the subject's time, for each kind of extreme
_SLIPS = {"ordinary": 2, "huge": 5, "large": 5, "long": 5}  # for each 400 cases
_LP_ERROR = 1e-6
"""What an LP solver at its default tolerance can lose at each step, where actions nearly tie."""


class Leniency:
    """The account of one audit. Each kind of extreme has its own time, so that one cannot starve another.

    Nothing is forgiven on a case that is not extreme.
    """

    def __init__(self) -> None:
        self.spent: defaultdict[str, float] = defaultdict(float)
        self.slips: Counter[str] = Counter()
        self.errors: list[float] = []
        self.calls = self.slow = 0

    def affords(self, trial: Trial, slowest: float) -> bool:
        """Whether to try an extreme case, given the seconds of the subject's ``slowest`` call so far."""
        affordable = self.spent[self._kind(trial)] + self._foreseen(trial, slowest) <= _SECONDS
        if not affordable:
            self.slow += 1
        return affordable

    def forgives(self, trial: Trial, finding: Finding, seconds: float, quick: bool) -> bool:
        """Record a call. A subject that is ``quick`` elsewhere may hang only on huge rewards."""
        kind = self._kind(trial) if trial.extreme else "ordinary"
        self.spent[kind] += seconds
        self.calls += 1
        if finding.kind == "hung":
            forgiven = trial.extreme and (kind == "huge" or not quick)
            if forgiven:
                self.slow += 1
            return forgiven
        most = _SLIPS[kind] * np.ceil(self.calls / Settings.cases)
        if self.slips[kind] >= most or not self._is_slip(trial, kind, finding):
            return False
        self.slips[kind] += 1
        if finding.kind == "wrong":
            self.errors.append(finding.error)
        return True

    def summary(self) -> str:
        """A sentence on the cases left unjudged, to follow the reason for a verdict."""
        counts = {
            "it was too slow": self.slow,
            "it gave up on huge rewards": self.slips.total() - len(self.errors),
            f"it missed by up to {max(self.errors, default=0):.2g}, as a sound solver can": len(self.errors),
        }
        causes = "; ".join(f"{n} where {cause}" for cause, n in counts.items() if n)
        return causes and f". Hard cases left unjudged: {causes}"

    def _kind(self, trial: Trial) -> str:
        """The way in which a case is extreme."""
        return "large"

    def _foreseen(self, trial: Trial, slowest: float) -> float:
        """The seconds that a case is known to take."""
        return 0.0

    def _is_slip(self, trial: Trial, kind: str, finding: Finding) -> bool:
        if finding.kind != "wrong" or kind == "ordinary":
            return False
        return bool(finding.error <= 1e-10 * np.abs(finding.expected).max())


class ModelLeniency(Leniency):
    """The same for cases with a model, where a job that can be done ``by_programming`` is forgiven more."""

    def __init__(self, settings: Settings, discounted: bool, by_programming: bool) -> None:
        super().__init__()
        self.settings, self.discounted, self.by_programming = settings, discounted, by_programming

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

    def _is_slip(self, trial: Trial, kind: str, finding: Finding) -> bool:
        if super()._is_slip(trial, kind, finding):
            return True
        if not self.by_programming:
            return False
        if finding.kind != "wrong":
            return finding.kind == "crashed" and kind == "huge"
        mdp = trial.inputs["mdp"]
        hard = kind != "ordinary" or (mdp.S >= 5 and mdp.gamma <= 0.99)
        return (
            hard and finding.error <= finding.allowed + _LP_ERROR * mdp.h and has_ties(mdp, _LP_ERROR * mdp.h)
        )
