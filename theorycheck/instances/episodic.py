"""Hard families for online episodic learning. Steps count from 0, and a budget is a number of episodes."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.instances.family import Family, Provenance
from theorycheck.mdp.model import FiniteHorizonMDP
from theorycheck.validation import Array, as_count, as_real, check_size


class EpisodicFamily(Family):
    """A family on which an episode either plays optimally or loses `gap`. Its floor is on expected regret."""

    H: int
    A: int

    @property
    @abstractmethod
    def gap(self) -> float:
        """The regret of an episode that misses."""

    @property
    @abstractmethod
    def uniform_success(self) -> float:
        """The probability that an episode of uniformly random actions does not miss, on average."""

    @abstractmethod
    def key_move(self, hidden: ArrayLike | None = None) -> tuple[int, int, int]:
        """The step, state and action that an episode on the member ``hidden`` must contain not to miss."""


@dataclass(frozen=True)
class EpisodicTree(EpisodicFamily):
    """A waiting state, then a full ``A``-ary tree with ``d`` levels: the instance behind (37).

    In state 0, action 0 waits, for at most W−1 steps, where W = ⌊H/3⌋; any other move goes to the root, state
    1. From a leaf every action reaches the good state, S−2, with probability ½, and otherwise the bad state,
    S−1. One of the M = W·A^d triples (step, leaf, action) has ½ + ε instead, and ``hidden`` is its number.
    The good state pays 1 in each of the last G = H − W − d steps.

    Args:
        H: The horizon, at least 3d.
        A: The number of actions, at least 2.
        d: The number of levels, at least 2.
        epsilon: The advantage ε of the hidden triple, in (0, ½).
    """

    H: int
    A: int
    d: int
    epsilon: float

    provenance: ClassVar[Provenance] = Provenance(
        "Domingues, Ménard, Kaufmann and Valko, ALT 2021 (PMLR 132), §3.1 and Theorem 9",
        secondary="the structure, its conditions and the published constant",
        reconstructed="the step indices and the formula of the floor",
    )

    def __post_init__(self) -> None:
        vars(self).update(A=as_count(self.A, "A", 2), d=as_count(self.d, "d", 2))
        vars(self)["H"] = as_count(self.H, "H", 3 * self.d)
        vars(self)["epsilon"] = as_real(self.epsilon, "epsilon", 0, 0.5, open_lo=True, open_hi=True)

    @classmethod
    def hardest(cls, H: int, A: int, d: int, episodes: int) -> Self:
        """The family with ε = (1 − 1/M)·√(M/(8K)), which nearly maximises the floor for K episodes.

        Its floor is over half the largest possible regret, so even blind play shows the slope ½ in K here.

        Args:
            H, A, d: As for the family.
            episodes: K, at least M/2.
        """
        M = cls(H, A, d, 0.25).M
        return cls(H, A, d, (1 - 1 / M) * math.sqrt(M / (8 * as_count(episodes, "episodes", (M + 1) // 2))))

    @property
    def S(self) -> int:
        """The number of states."""
        return 3 + (self.A**self.d - 1) // (self.A - 1)

    @property
    def W(self) -> int:
        """The number of steps at which the waiting state can be left."""
        return self.H // 3

    @property
    def M(self) -> int:
        """The number of hypotheses."""
        return self.W * self.A**self.d

    @property
    def G(self) -> int:
        """The number of steps at which the good state pays."""
        return self.H - self.W - self.d

    @property
    def optimal_value(self) -> float:
        """V* = G(½ + ε) at the start."""
        return self.G * (0.5 + self.epsilon)

    @property
    def gap(self) -> float:
        return self.G * self.epsilon

    @property
    def uniform_success(self) -> float:
        return 1 / self.M

    @property
    def choices(self) -> tuple[int, tuple[int, ...]]:
        return self.M, ()

    def key_move(self, hidden: ArrayLike | None = None) -> tuple[int, int, int]:
        leaves = self.A ** (self.d - 1)
        number = self._hidden(hidden)
        wait, leaf, action = map(int, np.unravel_index(number, (self.W, leaves, self.A)))
        return self.d + wait, self.S - 2 - leaves + leaf, action

    def mdp(self, hidden: ArrayLike | None = None) -> FiniteHorizonMDP:
        H, S, A = self.H, self.S, self.A
        check_size(S, A, H)
        good, bad, first_leaf = S - 2, S - 1, S - 2 - A ** (self.d - 1)
        P, r = np.zeros((H, S, A, S)), np.zeros((H, S, A))
        P[:, 0, :, 1] = 1
        P[: self.W - 1, 0, 0, :2] = 1, 0
        children = np.arange(2, good)
        P[:, 1 + (children - 2) // A, (children - 2) % A, children] = 1
        P[:, first_leaf:good, :, good:] = 0.5
        P[:, good, :, good] = P[:, bad, :, bad] = r[H - self.G :, good] = 1
        P[self.key_move(hidden)][good:] = 0.5 + self.epsilon, 0.5 - self.epsilon
        return FiniteHorizonMDP(P, r, H)

    def floor(self, episodes: int, /) -> float:
        """GεK·(1 − 1/M − √(−K·ln(1−4ε²)/(4M))): a bound on every learner's regret over K = ``episodes``.

        Regret never falls, so beyond the K at which this formula peaks the floor stays at its peak.
        """
        blind, rate = 1 - 1 / self.M, -math.log1p(-4 * self.epsilon**2) / (4 * self.M)
        K = min(as_count(episodes, "episodes"), math.ceil((2 * blind / 3) ** 2 / rate))
        return self.gap * K * max(blind - math.sqrt(K * rate), 0.0)

    def published_bound(self, episodes: int) -> float:
        """√(H³SAK)/(48√6), stated for the hardest ε and K = ``episodes`` ≥ HSA."""
        K = as_count(episodes, "episodes", self.H * self.S * self.A)
        return math.sqrt(self.H**3 * self.S * self.A * K / 6) / 48


@dataclass(frozen=True)
class LectureChain(EpisodicFamily):
    """States 0, …, H−1 in a row. One action moves right, the others left, and only state H−1 pays, so V* = 1.

    ``hidden[s]`` is the action that moves right in state s. The lecture's chain, the default, has action 1.

    Args:
        H: The horizon and the number of states, at least 2.
        A: The number of actions, at least 2.

    Example:
        Uniform play must guess H − 1 moves, so it is worth A^−(H−1).

        >>> import theorycheck as tc
        >>> mdp = tc.instances.LectureChain(H=3, A=2).mdp()
        >>> float(tc.evaluate(mdp, [[0.5, 0.5]] * 3).V[0, 0])
        0.25
    """

    H: int
    A: int

    provenance: ClassVar[Provenance] = Provenance(
        "Dean, Cornell CS 4/5789, Lecture 22",
        read="the chain",
        ours="a hidden action in each state, and the exponent H−1 where the lecture has H",
    )

    def __post_init__(self) -> None:
        vars(self).update(H=as_count(self.H, "H", 2), A=as_count(self.A, "A", 2))

    @property
    def gap(self) -> float:
        return 1.0

    @property
    def uniform_success(self) -> float:
        """A^−(H−1): the last action does not matter."""
        return float(self.A) ** -(self.H - 1)

    @property
    def choices(self) -> tuple[int, tuple[int, ...]]:
        return self.A, (self.H,)

    def key_move(self, hidden: ArrayLike | None = None) -> tuple[int, int, int]:
        return self.H - 2, self.H - 2, int(self._right(hidden)[-2])

    def mdp(self, hidden: ArrayLike | None = None) -> FiniteHorizonMDP:
        H, A = self.H, self.A
        check_size(H, A)
        moves = np.where(self._right(hidden)[:, None] == np.arange(A), 1, -1)
        r = np.zeros((H, A))
        r[-1] = 1
        return FiniteHorizonMDP(np.eye(H)[np.clip(np.arange(H)[:, None] + moves, 0, H - 1)], r, H)

    def floor(self, episodes: int, /) -> float:
        """The regret of the first of the ``episodes``, which is blind. Only uniform play finds it hard."""
        return min(as_count(episodes, "episodes"), 1) * (1 - self.uniform_success)

    def _right(self, hidden: ArrayLike | None) -> Array:
        return self._hidden(1 if hidden is None else hidden)
