"""The models and data on which VI-LCB is tried."""

from dataclasses import dataclass

import numpy as np

from theorycheck.algorithms.offline import concentrability
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array


def falling_state(gamma: float) -> MDP:
    """A state that pays 1 until it falls into a sink, at a rate that makes its value hard to estimate."""
    p = (4 * gamma - 1) / (3 * gamma)
    return MDP([[[p, 1 - p]], [[0.0, 1.0]]], [[1], [0]], gamma)


def many_coins(S: int, A: int, gamma: float, p: float) -> MDP:
    """The hardest model for pessimism that we know. Its two last states absorb, and the first of them pays.

    Every other pair leads to the paying one with probability p. So each is another chance to overestimate,
    with nearly h at stake, and pays its penalty only once.
    """
    P, r = np.zeros((S, A, S)), np.zeros((S, A))
    P[:-2, :, -2:] = p, 1 - p
    P[-2, :, -2] = P[-1, :, -1] = r[-2] = 1
    return MDP(P, r, gamma)


def coin_weights(S: int, A: int, paying: int) -> Array:
    """How often `many_coins` is sampled: each coin has weight 1, and one paying pair has ``paying``."""
    weights = np.zeros((S, A), np.int64)
    weights[:-2], weights[-2, 0] = 1, paying
    return weights


@dataclass(frozen=True)
class Task:
    """A model and its data. ρ is uniform on the first ``len(losses)`` states, where alone choices matter.

    ``losses[s, a]`` is what choosing a loses from s, and a policy fails if it loses over ``epsilon`` from ρ.
    """

    mdp: MDP
    behaviour: Array
    losses: Array
    epsilon: float

    @property
    def scale(self) -> float:
        """S·C*·h³/ε²."""
        rho = (np.arange(self.mdp.S) < len(self.losses)) / len(self.losses)
        return self.mdp.S * concentrability(self.mdp, self.behaviour, rho) * self.mdp.h**3 / self.epsilon**2


def _falling(S: int, h: float, gap: float) -> MDP:
    """S − 1 states pay 1 until they fall into a sink. Action 1 is worth 3h/4, and action 0 ``gap`` less."""
    gamma, live = 1 - 1 / h, np.arange(S - 1)
    stay = (1 - 1 / (3 * h / 4 - np.array([gap, 0]))) / gamma
    P, r = np.zeros((S, 2, S)), np.zeros((S, 2))
    P[live, :, live], P[live, :, -1], P[-1, :, -1], r[live] = stay, 1 - stay, 1, 1
    return MDP(P, r, gamma)


def close_call(S: int, C: float, h: float, epsilon: float) -> Task:
    """Two actions 5ε apart are sampled equally often, so their penalties cancel and the noise decides.

    Each has 1/C of the optimal policy's visits, and the rest of the data go to the sink.
    """
    behaviour = np.zeros((S, 2))
    behaviour[:-1], behaviour[-1, 0] = 3 / 4 / C / (S - 1), 1 - 3 / 2 / C
    return Task(_falling(S, h, 5 * epsilon), behaviour, np.tile([5 * epsilon, 0], (S - 1, 1)), epsilon)


def rare_optimum(S: int, C: float, h: float, epsilon: float) -> Task:
    """Of two actions 2ε apart, the better has only 1/C of the data, so its penalty decides."""
    behaviour = np.zeros((S, 2))
    behaviour[:-1], behaviour[-1, 0] = 3 / 4 / (S - 1) * np.array([1 - 1 / C, 1 / C]), 1 / 4
    return Task(_falling(S, h, 2 * epsilon), behaviour, np.tile([2 * epsilon, 0], (S - 1, 1)), epsilon)


def lucky_actions(rarity: float, A: int = 30) -> Task:
    """Action 0 leads to reward 1 for ever with probability ¾, and each other with ¼.

    The others are sampled with probability ``rarity`` each, and C* does not count them.
    """
    P, r, behaviour = np.zeros((3, A, 3)), np.zeros((3, A)), np.zeros((3, A))
    P[0], P[0, 0], P[1, :, 1], P[2, :, 2], r[1] = (0, 1 / 4, 3 / 4), (0, 3 / 4, 1 / 4), 1, 1, 1
    behaviour[0, 1:], behaviour[:, 0] = rarity, (1 - (A - 1) * rarity) / 3
    return Task(MDP(P, r, 1 / 2), behaviour, (np.arange(A) > 0)[None] / 2, 1 / 4)
