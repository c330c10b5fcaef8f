"""The models on which the online learners are tried. Each starts in state 0, unless it says otherwise."""

import numpy as np

from theorycheck.mdp.model import FiniteHorizonMDP


def coin(p: float) -> FiniteHorizonMDP:
    """Two steps and one action. The start pays 0, and moves to a paying state with probability p."""
    return FiniteHorizonMDP([[[1 - p, p]], [[0.0, 1.0]]], [[0], [1]], 2)


def two_coins(gap: float) -> FiniteHorizonMDP:
    """S = A = H = 2: the start's two actions reach the paying state with probability ½ and ½ + gap."""
    paying = np.array([[0.5, 0.5 + gap], [1, 1]])
    return FiniteHorizonMDP(np.stack([1 - paying, paying], axis=-1), [[0, 0], [1, 1]], 2)


def coin_or_cash(gap: float) -> FiniteHorizonMDP:
    """S = 3 and A = H = 2: toss a fair coin for a reward of 1, or take ½ + gap for certain.

    Where the gap is positive, a learner pays for exploring. Where it is negative, one that does not explore
    gives the coin up after a bad first toss, and so loses in every episode of half its runs.
    """
    P = np.zeros((3, 2, 3))
    P[0, 0, 1:], P[0, 1, 2], P[1, :, 1], P[2, :, 2] = 0.5, 1, 1, 1
    return FiniteHorizonMDP(P, np.array([[0, 0.5 + gap], [1, 1], [0, 0]]), 2)


def rare_coins(H: int, rarity: float, p: float, coins: int = 5) -> FiniteHorizonMDP:
    """The hardest model for optimism that we know. It has one action, and two last states that absorb.

    The start leads to each of the ``coins`` with probability ``rarity``, and otherwise straight to a last
    state. From a coin, the paying one follows with probability p. So each coin is another chance to fail,
    with nearly H at stake, and the last states are visited too often for their bonuses to make up for it.
    """
    S = coins + 3
    P, r = np.zeros((S, 1, S)), np.zeros((S, 1))
    P[0, 0, 1:-2], P[0, 0, -2:], P[1:-2, 0, -2:] = rarity, (1 - coins * rarity) / 2, (p, 1 - p)
    P[-2, 0, -2] = P[-1, 0, -1] = r[-2] = 1
    return FiniteHorizonMDP(P, r, H)


def dense_coins(S: int) -> FiniteHorizonMDP:
    """`coin_or_cash` in each of S states, with the gaps −0.4 and 0.4 in turn, from a uniform start.

    The odd states pay at the second step. The coin leads to any state, and the cash to any even one.
    """
    odd = np.arange(S) % 2
    P, r = np.zeros((S, 2, S)), np.zeros((2, S, 2))
    P[:, 0], P[:, 1] = 1 / S, (1 - odd) / (1 - odd).sum()
    r[0, :, 1], r[1] = 0.1 + 0.8 * odd, odd[:, None]
    return FiniteHorizonMDP(P, r, 2, np.full(S, 1 / S))
