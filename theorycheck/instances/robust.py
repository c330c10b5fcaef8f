"""The hard family for distributionally robust learning (after Theorem 7.2 of Chi, Chen and Wei)."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.errors import InputError
from theorycheck.instances.coins import Coins
from theorycheck.instances.family import (
    CoinFamily,
    Provenance,
    first_action_only,
    weights_on,
)
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array, as_count, as_numbers, as_real, check_size


@dataclass(frozen=True)
class RobustPair(CoinFamily):
    """``K`` states with reward 0, in each of which one hidden action among ``L`` reaches the goal sooner.

    The goal, state K, pays 1 and is nominally absorbing. Action ``hidden[s]`` moves there with probability p
    and the others with q < p; otherwise the state stays. The two probabilities are calibrated so that a wrong
    action loses exactly 2ε of robust value. A budget of n means n samples of every pair.

    Args:
        gamma: The discount γ in (0, 1).
        epsilon: The accuracy ε > 0, small enough for such p and q to exist.
        sigma: The radius σ ≥ 0 of the adversary's ball. For "tv" it is at most min{⅔, (1+γ)/2}.
        divergence: "tv" for ½‖P − P⁰‖₁, or "chi2" for Σ(P − P⁰)²/P⁰.
        K: The number of states besides the goal.
        L: The number of actions in each, at least 2.
    """

    gamma: float
    epsilon: float
    sigma: float
    divergence: str = "tv"
    K: int = 1
    L: int = 2

    answer: ClassVar[str] = "policy"
    provenance: ClassVar[Provenance] = Provenance(
        "Shi, Li, Wei, Chen, Geist and Chi, The curious price of distributional robustness, NeurIPS 2023",
        reconstructed="the two-state construction and its robust values",
        ours="the calibration to a loss of 2ε, the copies and the exact floor",
    )

    def __post_init__(self) -> None:
        if self.divergence not in ("tv", "chi2"):
            raise InputError(f"divergence must be 'tv' or 'chi2', not {self.divergence!r}")
        tv = self.divergence == "tv"
        vars(self)["gamma"] = as_real(self.gamma, "gamma", 0, 1, open_lo=True, open_hi=True)
        most = min(2 / 3, (1 + self.gamma) / 2) if tv else math.inf
        vars(self)["sigma"] = as_real(self.sigma, "sigma", 0, most)
        room = self.value(self.p) if tv else self.value(1) - self.value(self.q)
        vars(self)["epsilon"] = as_real(self.epsilon, "epsilon", 0, room / 2, open_lo=True, open_hi=True)
        vars(self).update(K=as_count(self.K, "K", 1), L=as_count(self.L, "L", 2))

    @property
    def p(self) -> float:
        """The hidden action's nominal probability of reaching the goal."""
        if self.divergence == "tv":
            return self.sigma + max(1 - self.gamma, self.sigma) / 2
        z, sigma = self._rate_for(self.value(self.q) + 2 * self.epsilon), self.sigma
        return (2 * z + sigma + math.sqrt(sigma**2 + 4 * sigma * z * (1 - z))) / (2 * (1 + sigma))

    @property
    def q(self) -> float:
        """The same for the other actions."""
        if self.divergence == "tv":
            return self.sigma + self._rate_for(self.value(self.p) - 2 * self.epsilon)
        return 1 - self.gamma if self.sigma < (1 - self.gamma) / 4 else self.sigma / (1 + self.sigma)

    @property
    def accuracy(self) -> float:
        """The loss of an even mixture, a little under ε. A policy that loses this much is wrong."""
        return self._loss(0.5)

    def value(self, x: float) -> float:
        """The robust value of a state whose action nominally reaches the goal with probability ``x``."""
        return self._value_at(self._rate(as_real(x, "x", 0, 1)))

    def optimal_values(self) -> Array:
        """The robust V*[s]."""
        start = self.value(self.p)
        return np.append(np.full(self.K, start), (1 + self._leak * start) / (1 - self.gamma + self._leak))

    @property
    def choices(self) -> tuple[int, tuple[int, ...]]:
        return self.L, (self.K,)

    def mdp(self, hidden: ArrayLike | None = None) -> MDP:
        """The nominal model whose good actions are ``hidden[K]``, all 0 by default."""
        K, L = self.K, self.L
        check_size(K + 1, L)
        reach = np.where(self._hidden(hidden)[:, None] == np.arange(L), self.p, self.q)
        P, r, states = np.zeros((K + 1, L, K + 1)), np.zeros((K + 1, L)), np.arange(K)
        P[states, :, states], P[:K, :, K] = 1 - reach, reach
        P[K, :, K] = r[K] = 1
        return MDP(P, r, self.gamma, first_action_only(K + 1, L, K))

    def _losses(self, hidden: ArrayLike, policies: Array, /) -> Array:
        """The largest loss of robust value, which is at the state with least weight on its hidden action."""
        good = self._hidden(hidden)
        return self._loss(weights_on(good, policies, np.arange(self.K), self.K + 1, self.L).min(axis=1))

    def errors(self, hidden: ArrayLike, answers: ArrayLike) -> Array:
        return (self._losses(hidden, as_numbers(answers, "policy")) >= self.accuracy).astype(float)

    @property
    def coins(self) -> Coins:
        return Coins(self.q, self.p, self.K, self.L)

    @property
    def _leak(self) -> float:
        """γ times the mass that the adversary takes off the goal. A χ² ball cannot leave the support."""
        return self.gamma * self.sigma if self.divergence == "tv" else 0.0

    def _rate(self, x: float) -> float:
        """What the adversary leaves of a nominal probability x of reaching the goal."""
        return max(x - (self.sigma if self.divergence == "tv" else math.sqrt(self.sigma * x * (1 - x))), 0.0)

    def _value_at(self, z: Any) -> Any:
        return self.gamma * self.h * z / (1 - self.gamma + self._leak + self.gamma * z)

    def _rate_for(self, value: float) -> float:
        return value * (1 - self.gamma + self._leak) / (self.gamma * (self.h - value))

    def _loss(self, weight: Any) -> Any:
        good, bad = self._rate(self.p), self._rate(self.q)
        return self._value_at(good) - self._value_at(weight * good + (1 - weight) * bad)
