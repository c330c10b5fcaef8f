"""The bandit on which natural policy gradient is as slow as Theorem 6.4 of Chi, Chen and Wei allows in T."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from theorycheck.exact.markers import floats_only
from theorycheck.instances.family import Provenance
from theorycheck.mdp.model import MDP
from theorycheck.validation import as_count, as_discount, as_real, check_size


@dataclass(frozen=True)
class NPGBandit:
    """One state and ``A`` actions. Action 0 pays ``delta`` and the others nothing, so V* = hΔ.

    On any one such bandit NPG converges geometrically. The worst Δ for T steps leaves a gap of order 1/T.

    Args:
        gamma: The discount γ in [0, 1), with h = 1/(1−γ).
        A: The number of actions, at least 2.
        delta: The reward Δ in (0, 1].
    """

    gamma: float
    A: int
    delta: float

    provenance: ClassVar[Provenance] = Provenance(
        "Khodadadian, Jhunjhunwala, Varma and Maguluri, On the linear convergence of natural policy gradient "
        "algorithm, IEEE Conference on Decision and Control (2021)",
        reconstructed="the instance, chosen to match the bound that Chi, Chen and Wei quote",
        ours="the exact gap and its worst case",
    )

    def __post_init__(self) -> None:
        delta = as_real(self.delta, "delta", 0, 1, open_lo=True)
        vars(self).update(gamma=as_discount(self.gamma), A=as_count(self.A, "A", 2), delta=delta)

    @classmethod
    def worst(cls, gamma: float, A: int, *, steps: int, eta: float) -> Self:
        """The bandit with the largest gap after ``steps`` steps: Δ = (1+ω)/(ηhT), and the gap is ω/(ηT).

        ω is `omega`. Where that Δ is above 1, the worst bandit has Δ = 1 and a smaller gap.

        Args:
            gamma, A: As for the bandit.
            steps: The number T of updates.
            eta: The step size η.
        """
        reach = as_real(eta, "eta", 0) * as_count(steps, "steps") / (1 - as_discount(gamma))
        peak = 1 + cls(gamma, A, 1.0).omega
        return cls(gamma, A, peak / max(peak, reach))

    @property
    def h(self) -> float:
        """The effective horizon 1/(1−γ)."""
        return 1 / (1 - self.gamma)

    @property
    @floats_only("Lambert's W is computed in floating point")
    def omega(self) -> float:
        """Lambert's W at (A−1)/e, which grows like log A."""
        from scipy.special import lambertw

        return float(lambertw((self.A - 1) / np.exp(1)).real)

    def mdp(self) -> MDP:
        """The bandit as a model."""
        check_size(1, self.A)
        rewards = [self.delta] + [0.0] * (self.A - 1)
        return MDP(np.ones((1, self.A, 1)), [rewards], self.gamma)

    def gap(self, *, steps: int, eta: float) -> float:
        """V* − V_T = hΔ·(A−1)/(A − 1 + exp(ηhΔT)), for T = ``steps`` of size ``eta`` from uniform."""
        odds = (self.A - 1) * self._decay(steps, eta)
        return self.h * self.delta * odds / (1 + odds)

    def floor(self, *, steps: int, eta: float) -> float:
        """The lower bound (hΔ/A)·exp(−ηhΔT) on `gap`, for T = ``steps`` of size ``eta``.

        Over Δ it peaks at 1/(AeηT).
        """
        return self.h * self.delta / self.A * self._decay(steps, eta)

    def _decay(self, steps: int, eta: float) -> float:
        return np.exp(-as_real(eta, "eta", 0) * self.h * self.delta * as_count(steps, "steps"))
