"""The hard pair for offline learning (Theorem 5.5 of Chi, Chen and Wei). A budget is a dataset's size."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

import theorycheck.exact as exact
from theorycheck.instances.family import DecisionFamily, Provenance, weights_on
from theorycheck.instances.floors import kl, window
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array, as_count, as_numbers, as_real, check_size, is_exact


@dataclass(frozen=True)
class OfflinePair(DecisionFamily):
    """Two MDPs with ``S`` states that differ in which action stays longer in the rarely sampled state 0.

    Let μ put mass u = 2/(CS) on state 0 and the rest on state 1. A pair that does not stay redraws from μ.
    State 0 pays 1, and stays with probability p under the hidden action and q under the other, where p, q = γ
    ± 14(1−γ)²ε/γ. State 1 pays ½ for staying, or 0 for staying with probability 2γ−1. The others pay 0 and
    stay with probability γ. The data are drawn from μ with a uniform action; the test state is 0.

    Args:
        gamma: The discount γ in [⅔, 1), with h = 1/(1−γ).
        epsilon: The accuracy ε in (0, h/42].
        S: The number of states of a copy, at least 2.
        C: The *clipped* concentrability (Remark 5.2), at least 8γ/S. So one pair shows no factor S at a fixed
            unclipped one; copies do.
        copies: The number of disjoint pairs. Copy i has the states from i·S, its own ``hidden[i]``, and an
            equal share of the data and of the test distribution.
    """

    gamma: float
    epsilon: float
    S: int = 4
    C: float = 4.0
    copies: int = 1

    answer: ClassVar[str] = "policy"
    provenance: ClassVar[Provenance] = Provenance(
        "Li, Shi, Chen, Chi and Wei, Annals of Statistics (2024), Appendix C.2",
        read="the outline and the constant 14",
        reconstructed="the kernel",
        ours="the exact floor and the independent copies",
    )

    def __post_init__(self) -> None:
        vars(self)["gamma"] = as_real(self.gamma, "gamma", 2 / 3, 1, open_hi=True)
        vars(self)["epsilon"] = as_real(self.epsilon, "epsilon", 0, self.h / 42, open_lo=True)
        vars(self).update(S=as_count(self.S, "S", 2), copies=as_count(self.copies, "copies", 1))
        vars(self)["C"] = as_real(self.C, "C", 8 * self.gamma / self.S)

    @property
    def u(self) -> float:
        """The share of a copy's data that starts in its state 0."""
        return 2 / (self.C * self.S)

    @property
    def p(self) -> float:
        """The probability that the hidden action stays without a redraw."""
        return self.gamma + 14 * (1 - self.gamma) ** 2 * self.epsilon / self.gamma

    @property
    def q(self) -> float:
        """The same for the other action."""
        return 2 * self.gamma - self.p

    @property
    def stays(self) -> tuple[float, float]:
        """The two probabilities of being in state 0 after one step from it, redraws included."""
        return self.p + (1 - self.p) * self.u, self.q + (1 - self.q) * self.u

    @property
    def behaviour(self) -> Array:
        """The distribution ``d_b[s, a]`` of the data."""
        return np.tile(self._mu()[:, None], (self.copies, 2)) / (2 * self.copies)

    @property
    def rho(self) -> Array:
        """The test distribution: uniform over the copies' states 0."""
        return np.tile(np.eye(1, self.S)[0], self.copies) / self.copies

    @property
    def optimal_value(self) -> float:
        """V*(0) = h/2 + 1/(2(1 − γP)), where P is the larger of `stays`."""
        return self.h / 2 + 1 / (2 * (1 - self.gamma * self.stays[0]))

    @property
    def wrong_action_loss(self) -> float:
        """What the other action loses at state 0."""
        return self.optimal_value - self.h / 2 - 1 / (2 * (1 - self.gamma * self.stays[1]))

    @property
    def kl_per_sample(self) -> float:
        """The divergence, for one sample, between two hypotheses that differ in one copy."""
        P, Q = self.stays
        return self.u / (2 * self.copies) * (kl(P, Q) + kl(Q, P))

    @property
    def choices(self) -> tuple[int, tuple[int, ...]]:
        return 2, (self.copies,)

    def mdp(self, hidden: ArrayLike | None = None) -> MDP:
        return (exact.lift(self._model) if is_exact(self.gamma) else self._model)(hidden)

    def _model(self, hidden: ArrayLike | None) -> MDP:
        S, gamma = self.S, self.gamma
        check_size(S * self.copies, 2)
        P, r = np.zeros((self.copies, S, 2, self.copies, S)), np.zeros((S, 2))
        r[0], r[1, 0] = 1, 0.5
        for copy, good in enumerate(self._hidden(hidden)):
            stay = np.full((S, 2, 1), gamma)
            stay[0, good], stay[0, 1 - good], stay[1, 0], stay[1, 1] = self.p, self.q, 1, 2 * gamma - 1
            P[copy, :, :, copy] = stay * np.eye(S)[:, None] + (1 - stay) * self._mu()
        return MDP(P.reshape(S * self.copies, 2, -1), np.tile(r, (self.copies, 1)), gamma)

    def _gaps(self, hidden: ArrayLike, policies: Array) -> Array:
        """V* − V^π at state 0, as ``[trial, copy]``."""
        good, first = self._hidden(hidden), self.S * np.arange(self.copies)
        right = weights_on(good, policies, first, self.S * self.copies, 2)
        rest = weights_on(0 * good, policies, first + 1, self.S * self.copies, 2)
        gamma, (P, Q) = self.gamma, self.stays
        out, back = gamma * (1 - Q - right * (P - Q)), gamma * (1 - rest) * 2 * (1 - gamma) * self.u
        V = (1 - gamma + back + out * rest / 2) / ((1 - gamma) * (1 - gamma + out + back))
        return self.optimal_value - V

    def _losses(self, hidden: ArrayLike, policies: Array, /) -> Array:
        """V*(ρ) − V^π(ρ)."""
        return self._gaps(hidden, policies).mean(axis=1)

    def errors(self, hidden: ArrayLike, answers: ArrayLike) -> Array:
        """The share ``[trial]`` of the copies in which each policy loses more than ε.

        Args:
            hidden: The good action of each copy, ``[copies]``.
            answers: Actions ``[trial, s]``, or probabilities ``[trial, s, a]``.
        """
        return (self._gaps(hidden, as_numbers(answers, "policy")) > self.epsilon).mean(axis=1)

    def floor(self, N: int, /) -> float:
        """The error of the likelihood-ratio test on one copy, from ``N`` transitions, to within 10⁻¹².

        The test reads X, the hidden action's stays less the other's, and Y, the other's exits less the hidden
        action's. It errs when X·ln(P/Q) + Y·ln((1−Q)/(1−P)) < 0, and half the time at 0. The joint law is
        inverted from its characteristic function, at the few frequencies where that is not negligible.
        """
        from scipy.special import log1p  # unlike NumPy's, accurate for small complex numbers

        N, u, (P, Q) = as_count(N, "N"), self.u / self.copies, self.stays
        stays, exits, drift = N * u * (P + Q) / 2, N * u * (2 - P - Q) / 2, N * u * (P - Q) / 2
        X, Y = window(drift, stays), window(drift, exits)
        a, b = _frequencies(len(X), stays * (1 - u))[:, None], _frequencies(len(Y), exits * (1 - u))
        step = P * np.expm1(1j * a) + Q * np.expm1(-1j * a)
        step = step + (1 - Q) * np.expm1(1j * b) + (1 - P) * np.expm1(-1j * b)
        by_exits = np.exp(N * log1p(u * step / 2)) @ np.exp(-1j * np.outer(b, Y)) / (len(X) * len(Y))
        edge = -Y * (math.log((1 - Q) / (1 - P)) / math.log(P / Q))
        count = np.clip(np.ceil(edge) - X[0], 0, len(X))
        # Each frequency is summed over X < edge as a geometric series. The first is 0, whose ratio is 1.
        series = np.expm1(-1j * a[1:] * count) * (np.exp(-1j * a[1:] * X[0]) / np.expm1(-1j * a[1:]))
        below = np.sum(by_exits[0] * count) + np.sum(by_exits[1:] * series)
        tied = (edge % 1 == 0) & (X[0] <= edge) & (edge <= X[-1])
        ties = np.sum(by_exits[:, tied] * np.exp(-1j * a * edge[tied]))
        return max(float((below + ties / 2).real), 0.0)

    def hellinger_floor(self, N: int) -> float:
        """The weaker floor ½(1 − √(1 − B^2N)), for ``N`` samples of Bhattacharyya coefficient B each."""
        P, Q = self.stays
        apart = self.u / self.copies * (1 - math.sqrt(P * Q) - math.sqrt((1 - P) * (1 - Q)))
        return (1 - math.sqrt(-math.expm1(2 * as_count(N, "N") * math.log1p(-apart)))) / 2

    def _mu(self) -> Array:
        first, second = np.eye(2, self.S)
        return self.u * first + (1 - self.u) * second


def _frequencies(size: int, rate: float) -> Array:
    """The frequencies ω of a window at which the bound exp(−rate·(1 − cos ω)) exceeds e⁻⁴⁰."""
    omega = 2 * np.pi * np.fft.fftfreq(size)
    return omega[2 * rate * np.sin(omega / 2) ** 2 < 40]
