"""The chain on which softmax policy gradient takes super-polynomial time (Theorem 6.3 of Chi, Chen and Wei).

Action 1 is optimal everywhere, but it looks bad at a state until the states below have learnt it. By then
its probability has collapsed, and each state waits far longer than the one before.

| State                        | Action | Reward               | Next state                          |
|------------------------------|--------|----------------------|-------------------------------------|
| buffer s = 1, 2 (b_s copies) | 0, 1   | −γ^(2s), γ^(2s)      | end                                 |
| primary s = 3, …, H          | 0      | r_s + γ²p·τ_(s−2)    | end                                 |
|                              | 1      | 0                    | adjoint s−1                         |
|                              | 2      | r_s                  | adjoint s−2 with probability p      |
| adjoint s = 1, …, H          | 0      | γτ_s                 | end                                 |
|                              | 1      | 0                    | chain state s (a copy at random)    |
| booster (m for each above)   | 0      | 0                    | the state that it boosts            |

The buffers and the primary states are the chain states. Runs start from uniform logits, with ρ uniform.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.algorithms.trials import Spans, run_trials
from theorycheck.errors import Inaccurate, InputError
from theorycheck.exact.markers import floats_only
from theorycheck.instances.family import Provenance
from theorycheck.kernels.simd import padded
from theorycheck.kernels.softmax_chain import Chain, climb, direction, margins
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array, as_array, as_count, as_real, check_size

_LONGEST = 200 * math.log(10)  # log time; further on, the probabilities that drive the flow underflow


@dataclass(frozen=True, eq=False)
class Passage:
    """First times: ``thresholds[s − 1]`` for V(s) ≥ τ_s, and ``T`` for ‖V* − V‖∞ ≤ the accuracy.

    A time is inf if the run ended first. ``V`` holds the last values: chain states, then adjoint states.
    """

    thresholds: Array
    T: float
    V: Array


@dataclass(frozen=True, eq=False)
class SoftmaxChain:
    """The chain on which softmax PG is slow, as tabulated in this module; see `paper_form` and `small`.

    The blow-up needs tens of thousands of states, so `run` and `flow` lump the copies of a state, which stay
    identical.

    Args:
        gamma: The discount γ in (0, 1).
        p: The probability that action 2 reaches an adjoint state. At 0 the trap is gone and the time is
            linear in S: that is the control.
        m: The number of boosters of each chain state and each adjoint state.
        b1, b2: The numbers of copies of the two buffers.
        tau: The thresholds ``[H]``, with τ_s at ``tau[s − 1]`` and H ≥ 3.
        r: The rewards ``[H]``, with r_s at ``r[s − 1]``.
    """

    gamma: float
    p: float
    m: int
    b1: int
    b2: int
    tau: Array
    r: Array

    provenance: ClassVar[Provenance] = Provenance(
        "Li, Wei, Chi and Chen, Softmax policy gradient methods can take exponential time to converge, "
        "Mathematical Programming (2023)",
        reconstructed="the whole construction, and the sequences and conditions of `paper_form`",
        ours="the parameters of `small`, the lumped model and its gradient flow",
    )

    def __post_init__(self) -> None:
        gamma = as_real(self.gamma, "gamma", 0, 1, open_lo=True, open_hi=True)
        p, tau = as_real(self.p, "p", 0, 1), as_array(self.tau, "tau").copy()
        if tau.ndim != 1 or len(tau) < 3:
            raise InputError(f"tau must list the thresholds of at least 3 states, not have shape {tau.shape}")
        r = as_array(self.r, "r", tau.shape).copy()
        tau.flags.writeable = r.flags.writeable = False
        counts = {name: as_count(getattr(self, name), name, 1) for name in ("m", "b1", "b2")}
        vars(self).update(counts, gamma=gamma, p=p, tau=tau, r=r)
        best = self.values()[: self.H]
        beaten = tau >= best
        beaten[2:] |= r[2:] + gamma**2 * p * best[:-2] >= best[2:]
        if beaten.any():
            raise InputError(
                f"action 1 is not optimal at state {beaten.argmax() + 1} or its adjoint: "
                "shorten the chain, raise gamma, or lower p, tau or r"
            )

    @classmethod
    def paper_form(cls, gamma: float, H: int, p: float, m: int, b1: int, b2: int) -> Self:
        """τ_s = ½γ^(2s/3) and r_s = ½γ^(2s/3 + 5/6), as reconstructed.

        The conditions of the proof, also reconstructed and not enforced, are γ > 0.96, H < 0.19/(1−γ),
        γ^(2H) ≥ ⅔, p ≤ (1−γ)/2016, b₁ ≤ m/79776, 8m ≤ b₂ ≤ 15m and η < (1−γ)²/5.

        Args:
            gamma, p, m, b1, b2: As for the chain.
            H: Its length, at least 3.
        """
        gamma = as_real(gamma, "gamma", 0, 1, open_lo=True, open_hi=True)
        tau = gamma ** (2 * np.arange(1, as_count(H, "H", 3) + 1) / 3) / 2
        return cls(gamma, p, m, b1, b2, tau, tau * gamma ** (5 / 6))

    @classmethod
    def small(cls, m: int, p: float = 0.04) -> Self:
        """Our variant with H = 10, outside the theorem's conditions, whose blow-up real iterations reach.

        With η = 10 it takes about 10⁴ steps at m = 10³, and 5·10⁶ at m = 10⁴.

        Args:
            m: The number of boosters of each state, and of copies of each buffer.
            p: As for the chain.
        """
        gamma, s = 0.995, np.arange(1, 11)
        return cls(gamma, p, m, m, m, 0.07 * s, gamma**2 * 0.07 * (s - 1) + 0.035)

    @property
    def H(self) -> int:
        """The length of the chain."""
        return len(self.tau)

    @property
    def S(self) -> int:
        """The number of states of the full model."""
        return 2 * self.H - 1 + self.b1 + self.b2 + 2 * self.H * self.m

    def values(self) -> Array:
        """V* = γ^(2s) at the chain states s = 1, …, H, then γ^(2s+1) at their adjoint states."""
        best = self.gamma ** (2 * np.arange(1, self.H + 1))
        return np.concatenate([best, self.gamma * best])

    def mdp(self) -> MDP:
        """The full model. Its first 2H states are those of `values`; the end is the last state."""
        H, S, gamma, best = self.H, self.S, self.gamma, self.values()
        check_size(S, 3)
        lumps = np.concatenate([np.arange(2 * H), np.repeat([0, 1], [self.b1 - 1, self.b2 - 1])])
        entry = np.zeros((2 * H, S))  # a uniform law on the copies of each lumped state
        entry[lumps, np.arange(len(lumps))] = 1 / np.bincount(lumps)[lumps]
        P, r, allowed = np.zeros((S, 3, S)), np.zeros((S, 3)), np.zeros((S, 3), dtype=bool)
        for state, s in enumerate(lumps):
            allowed[state] = True, True, 2 <= s < H
            if s < 2:
                r[state, :2] = -best[s], best[s]
            elif s < H:
                r[state] = self.r[s] + gamma**2 * self.p * self.tau[s - 2], 0, self.r[s]
                P[state, 1], P[state, 2] = entry[H + s - 1], self.p * entry[H + s - 2]
            else:
                r[state, 0], P[state, 1] = gamma * self.tau[s - H], entry[s - H]
        P[len(lumps) : -1, 0], allowed[:, 0] = np.repeat(entry, self.m, axis=0), True
        P[..., -1] = np.maximum(1 - P.sum(axis=2), 0)
        return MDP(P, r, gamma, allowed)

    def run(self, *, steps: int, eta: float, accuracy: float = 0.15, natural: bool = False) -> Passage:
        """Softmax PG from uniform logits, until every passage is made. Times are numbers of updates.

        Args:
            steps: The most updates to make.
            eta: The step size η.
            accuracy: The value of ‖V* − V‖∞ whose first passage is ``T``.
            natural: Whether to run NPG instead.
        """
        steps, eta = as_count(steps, "steps"), as_real(eta, "eta", 0, 1e100)
        accuracy, chain, theta = _as_accuracy(accuracy), self._chain(), self._logits()
        V, times = np.empty(theta.shape[1]), np.full(self.H + 1, np.inf)

        def job(_: slice, spans: Spans) -> bool:
            return any(climb(chain, bool(natural), eta, accuracy, theta, V, times, *span) for span in spans)

        run_trials(job, trials=1, steps=steps + 1, cost=50 * self.H)
        return Passage(times[:-1], float(times[-1]), V[: 2 * self.H])

    @floats_only("the gradient flow is integrated numerically")
    def flow(self, accuracy: float = 0.15) -> Passage:
        """The limit of softmax PG as η → 0. Times are values of ηt, and may reach 10²⁰⁰.

        The curve (θ, log(1 + ηt)) is followed by its arc length, which resolves both the long plateaus and
        the sudden escapes.

        Args:
            accuracy: The value of ‖V* − V‖∞ whose first passage is ``T``.
        """
        from scipy.integrate import RK45
        from scipy.optimize import brentq

        accuracy, chain, theta = _as_accuracy(accuracy), self._chain(), self._logits()
        free, pi, gradient = theta == 0, np.empty(theta.shape), np.zeros(theta.shape)
        V, margin = np.empty(theta.shape[1]), np.empty(self.H + 1)

        def tangent(_: float, point: Array) -> Array:
            theta[free] = point[:-1]
            direction(chain, False, theta, pi, V, gradient)
            velocity = np.append(gradient[free], math.exp(-max(point[-1], 0)))
            return velocity / math.hypot(*velocity.tolist())

        def margins_at(point: Array) -> Array:
            tangent(0, point)
            margins(chain, accuracy, V, margin)
            return margin

        def margin_on(length: float, curve: Any, i: int) -> float:
            return margins_at(curve(length))[i]

        solver = RK45(tangent, 0, np.zeros(free.sum() + 1), np.inf, max_step=0.5, rtol=1e-8, atol=1e-8)
        times = np.where(margins_at(solver.y) >= 0, 0.0, np.inf)
        while np.isinf(times).any() and solver.y[-1] < _LONGEST:
            if failure := solver.step():
                raise Inaccurate(f"the gradient flow could not be integrated: {failure}")
            for i in np.flatnonzero((margins_at(solver.y) >= 0) & np.isinf(times)):
                curve = solver.dense_output()
                times[i] = math.expm1(curve(brentq(margin_on, solver.t_old, solver.t, (curve, i)))[-1])
        tangent(0, solver.y)
        return Passage(times[:-1], float(times[-1]), V[: 2 * self.H])

    def _chain(self) -> Chain:
        copies = np.append([self.b1, self.b2], np.ones(self.H - 2))
        tables = copies, self.tau.copy(), self.r.copy(), self.values()[: self.H]
        return self.gamma, self.p, float(self.m), float(self.S), *tables

    def _logits(self) -> Array:
        theta = np.zeros((3, padded(2 * self.H)))
        theta[2, :2] = theta[2, self.H :] = theta[1, 2 * self.H :] = -np.inf
        return theta


def _as_accuracy(accuracy: ArrayLike) -> float:
    return as_real(accuracy, "accuracy", 1e-9)
