"""The instances on which Q-learning and TD are slow (Theorems 3.5 and 3.6 of Chi, Chen and Wei).

These bounds concern one algorithm each, so there is no hidden hypothesis and no floor. The exact references
are the moments of TD from V₀ = 0 and the mean squared error of the plug-in estimate.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.algorithms.q_learning import rescaled_linear
from theorycheck.errors import InputError
from theorycheck.instances.family import Provenance, first_action_only
from theorycheck.instances.floors import binomial
from theorycheck.instances.generative import stay_probability
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array, as_array, as_count, as_real


@dataclass(frozen=True)
class RewardProcess:
    """Two states and one action. State 0 pays 1 and stays with probability p = (4γ−1)/(3γ).

    Otherwise it moves to state 1, which is absorbing and pays τ = 1 − (1−γ)^λ.

    Args:
        gamma: The discount γ in [0.4, 1), with h = 1/(1−γ).
        lam: λ ≥ 0. The plug-in estimate has T·MSE of order h^(3−2λ), so 0 is the worst case.
    """

    gamma: float
    lam: float = 0.0

    hard_state: ClassVar[int] = 0
    provenance: ClassVar[Provenance] = Provenance(
        "Pananjady and Wainwright, IEEE Transactions on Information Theory (2021); "
        "Khamaru et al., SIAM Journal on Mathematics of Data Science (2021)",
        reconstructed="the process and its parameter λ",
        ours="the exact moments of TD and of the plug-in estimate",
    )

    def __post_init__(self) -> None:
        vars(self)["gamma"] = as_real(self.gamma, "gamma", 0.4, 1, open_hi=True)
        vars(self)["lam"] = as_real(self.lam, "lam", 0)

    @property
    def h(self) -> float:
        """The effective horizon 1/(1−γ)."""
        return 1 / (1 - self.gamma)

    @property
    def p(self) -> float:
        """The probability of staying in state 0."""
        return stay_probability(self.gamma)

    @property
    def tau(self) -> float:
        """The reward of the absorbing state."""
        return 1 - (1 - self.gamma) ** self.lam

    def mdp(self) -> MDP:
        """The process as a one-action model."""
        return MDP([[[self.p, 1 - self.p]], [[0.0, 1.0]]], [[1.0], [self.tau]], self.gamma)

    def values(self) -> Array:
        """V = ((3+τ)h/4, τh)."""
        return self.h * np.array([(3 + self.tau) / 4, self.tau])

    def td_moments(self, steps: int, eta: ArrayLike | None = None) -> tuple[float, float]:
        """The mean and the variance of synchronous TD's estimate at state 0, from V₀ = 0.

        Args:
            steps: The number of updates, at least 1.
            eta: A step size in (0, 1], or one for each update, ``[steps]``. By default η_t = 1/(1 + (1−γ)t).
        """
        gamma, p = self.gamma, self.p
        step = _step_sizes(gamma, steps, eta)
        keep = 1 - step * (1 - gamma * p)
        absorbed = _recurrence(1 - step * (1 - gamma), step * self.tau)
        mean = _recurrence(keep, step * (1 + gamma * (1 - p) * absorbed[:-1]))
        noise = (step * gamma) ** 2 * p * (1 - p)
        variance = _recurrence(keep**2 + noise, noise * (mean - absorbed)[:-1] ** 2)
        return float(mean[-1]), float(variance[-1])

    def td_mse(self, steps: int, eta: ArrayLike | None = None) -> float:
        """The mean squared error of TD at state 0, for ``steps`` and ``eta`` as in `td_moments`."""
        mean, variance = self.td_moments(steps, eta)
        return variance + (mean - float(self.values()[0])) ** 2

    def plug_in_mse(self, samples: int) -> float:
        """The mean squared error at state 0 of the value of the empirical model of ``samples`` draws."""
        return (1 - self.tau) ** 2 * _plug_in_mse(self.gamma, samples, actions=1)

    @property
    def plug_in_limit(self) -> float:
        """The limit of T·MSE for the plug-in estimate: (1−τ)²·9(4γ−1)h³/256."""
        return (1 - self.tau) ** 2 * 9 * (4 * self.gamma - 1) * self.h**3 / 256


@dataclass(frozen=True)
class FourStates:
    """The MDP on which Q-learning needs h⁴ samples, where TD and the plug-in estimate need h³.

    State 0 is a sink. States 1 and 2 pay 1, and stay with probability p = (4γ−1)/(3γ) or fall to the sink.
    State 1 has two identical actions, so it suffers from the maximum of two noisy estimates; state 2 has one,
    so Q-learning there is TD. State 3 is absorbing and pays 1, which exposes steps that are too small.

    Args:
        gamma: The discount γ in [¾, 1), with h = 1/(1−γ).
    """

    gamma: float

    hard_state: ClassVar[int] = 1
    provenance: ClassVar[Provenance] = Provenance(
        "Li, Cai, Chen, Wei and Chi, Is Q-learning minimax optimal?, Operations Research (2024), §4.3",
        read="p, the four states, the two identical actions and each state's role",
        reconstructed="the table of rewards and transitions",
        ours="the exact references",
    )

    def __post_init__(self) -> None:
        vars(self)["gamma"] = as_real(self.gamma, "gamma", 0.75, 1, open_hi=True)

    @property
    def h(self) -> float:
        """The effective horizon 1/(1−γ)."""
        return 1 / (1 - self.gamma)

    @property
    def process(self) -> RewardProcess:
        """State 2 and the sink on their own, with the exact moments of TD."""
        return RewardProcess(self.gamma)

    def mdp(self) -> MDP:
        """The model. Only state 1 offers a second action."""
        p = stay_probability(self.gamma)
        rows = np.array([[1, 0, 0, 0], [1 - p, p, 0, 0], [1 - p, 0, p, 0], [0, 0, 0, 1]])
        r = [[0, 0], [1, 1], [1, 1], [1, 1]]
        return MDP(np.stack([rows, rows], axis=1), r, self.gamma, first_action_only(4, 2, [0, 2, 3]))

    def values(self) -> Array:
        """V* = (0, 3h/4, 3h/4, h)."""
        return self.h * np.array([0, 0.75, 0.75, 1])

    def td_mse(self, steps: int, eta: ArrayLike | None = None) -> float:
        """The mean squared error of Q-learning at state 2, where it is TD.

        Args:
            steps, eta: As in `RewardProcess.td_moments`.
        """
        return self.process.td_mse(steps, eta)

    def absorbing_error(self, steps: int, eta: ArrayLike | None = None) -> float:
        """V*(3) − V_T(3) = h·∏(1 − η_t(1−γ)), which no sample affects.

        Args:
            steps, eta: As in `RewardProcess.td_moments`.
        """
        return self.h * float(np.prod(1 - _step_sizes(self.gamma, steps, eta) * (1 - self.gamma)))

    def plug_in_mse(self, samples: int) -> float:
        """The mean squared error at state 1 of the empirical optimal value, from ``samples`` draws a pair."""
        return _plug_in_mse(self.gamma, samples, actions=2)


def _plug_in_mse(gamma: float, samples: int, actions: int) -> float:
    """The mean squared error of 1/(1 − γ·max p̂), the maximum being over identical actions."""
    samples = as_count(samples, "samples", 1)
    stays, mass = binomial(samples, stay_probability(gamma))
    largest = np.diff(np.cumsum(mass) ** actions, prepend=0)
    return float(np.sum(largest * (1 / (1 - gamma * stays / samples) - 0.75 / (1 - gamma)) ** 2))


def _step_sizes(gamma: float, steps: int, eta: ArrayLike | None) -> Array:
    steps = as_count(steps, "steps", 1)
    if eta is None:
        return rescaled_linear(gamma, np.arange(1, steps + 1))
    sizes = as_array(eta, "eta")
    if sizes.shape not in [(), (steps,)] or sizes.min() <= 0 or sizes.max() > 1:
        raise InputError(f"eta must be one step size in (0, 1], or {steps} of them")
    return np.broadcast_to(sizes, steps)


def _recurrence(keep: Array, add: Array) -> Array:
    """x₀ = 0, …, x_T with x_t = keep_t·x_{t−1} + add_t: a bidiagonal system."""
    from scipy.linalg import solve_banded

    bands = np.stack([np.ones(len(keep) + 1), np.append(-keep, 0.0)])
    return solve_banded((1, 0), bands, np.append(0.0, add))
