"""Where an audit leaves a case unjudged: how much time the extremes get, and which slips are forgiven.

A sound LP solver slips now and then on a hard case, while a faulty subject slips again and again.
"""

from collections import Counter, defaultdict

import numpy as np

from theorycheck.audit.draws import LARGE, has_ties
from theorycheck.audit.roles import Finding, Inputs, Role
from theorycheck.audit.settings import Settings
from theorycheck.mdp.model import MDP

_SECONDS = 1.0
_SLIPS = {"ordinary": 2, "huge": 5, "large": 5, "long": 5}
_LP_ERROR = 1e-6
"""What an LP solver at its default tolerance can lose at each step, where actions nearly tie."""


class Leniency:
    """The account of one audit. Each kind of extreme has its own time, so that one cannot starve another."""

    def __init__(self, role: Role) -> None:
        self.role = role
        self.spent: defaultdict[str, float] = defaultdict(float)
        self.slips: Counter[str] = Counter()
        self.errors: list[float] = []
        self.calls = self.slow = 0

    def affords(self, inputs: Inputs, slowest: float) -> bool:
        """Whether to try an extreme case, given the seconds of the subject's ``slowest`` call so far."""
        kind = _extreme_kind(inputs)
        # An iterative solver takes time in proportion to the horizon, and has already met the longest.
        share = inputs["mdp"].h * (1 - self.role.settings.gamma[1]) if kind == "long" else 0
        affordable = self.spent[kind] + share * slowest <= _SECONDS
        self.slow += not affordable
        return affordable

    def forgives(self, inputs: Inputs, extreme: bool, finding: Finding, seconds: float, quick: bool) -> bool:
        """Record a call. A subject that is ``quick`` elsewhere may hang only on huge rewards."""
        kind = _extreme_kind(inputs) if extreme else "ordinary"
        self.spent[kind] += seconds
        self.calls += 1
        if finding.kind == "hung":
            forgiven = extreme and (kind == "huge" or not quick)
            self.slow += forgiven
            return forgiven
        most = _SLIPS[kind] * np.ceil(self.calls / Settings.cases)
        if self.role.settings.only or self.slips[kind] >= most or not self._is_slip(inputs, kind, finding):
            return False
        self.slips[kind] += 1
        self.errors += [finding.error] * (finding.kind == "wrong")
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

    def _is_slip(self, inputs: Inputs, kind: str, finding: Finding) -> bool:
        if finding.kind != "wrong":
            return finding.kind == "crashed" and kind == "huge" and self.role.by_programming
        if kind != "ordinary" and finding.error <= 1e-10 * np.abs(finding.expected).max():
            return True
        if not self.role.by_programming:
            return False
        mdp = inputs["mdp"]
        hard = kind != "ordinary" or (mdp.S >= 5 and mdp.gamma <= 0.99)
        return (
            hard and finding.error <= finding.allowed + _LP_ERROR * mdp.h and has_ties(mdp, _LP_ERROR * mdp.h)
        )


def _extreme_kind(inputs: Inputs) -> str:
    mdp = inputs.get("mdp")
    if mdp is not None and np.abs(mdp.r).max() > 100 * LARGE:
        return "huge"
    return "long" if isinstance(mdp, MDP) and mdp.gamma > 0.99 else "large"
