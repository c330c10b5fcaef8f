"""Hard families for a generative model (Theorem 3.2 and (35) of Chi, Chen and Wei).

All are built from a state with reward 1 that stays with probability p = (4γ−1)/(3γ), or with p + α, and
otherwise falls to a sink. Its value at p is 3h/4. A budget of n means n samples of every state-action pair.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.instances.coins import Coins
from theorycheck.instances.family import (
    CoinFamily,
    Provenance,
    as_stack,
    first_action_only,
    weights_on,
)
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array, as_array, as_count, as_numbers, as_real, check_size

_AZAR = "Azar, Munos and Kappen, Machine Learning 91 (2013), Theorem 3"


def stay_probability(gamma: float) -> float:
    """p = (4γ−1)/(3γ), for which 1 − γp = 4(1−γ)/3."""
    return (4 * gamma - 1) / (3 * gamma)


@dataclass(frozen=True)
class _Loops(CoinFamily):
    gamma: float
    epsilon: float
    K: int = 1

    def __post_init__(self) -> None:
        vars(self)["gamma"] = as_real(self.gamma, "gamma", 0.4, 1, open_hi=True)
        vars(self)["epsilon"] = as_real(self.epsilon, "epsilon", 0, self.largest_epsilon, open_lo=True)
        vars(self)["K"] = as_count(self.K, "K", 1)

    @property
    def largest_epsilon(self) -> float:
        """The largest accuracy for which the construction is valid."""
        return self.h / 8

    @property
    def p(self) -> float:
        """The lower of the two staying probabilities."""
        return stay_probability(self.gamma)

    @property
    def alpha(self) -> float:
        """The rise in p that raises the value by exactly 2ε."""
        leak = 1 - self.gamma * self.p
        return 2 * self.epsilon * leak**2 / (self.gamma * (1 + 2 * self.epsilon * leak))

    def _value(self, raised: Array) -> Array:
        return 1 / (1 - self.gamma * (self.p + self.alpha * raised))

    def _loops(self, raised: Array) -> MDP:
        """States 0, …, K−1 stay with probability p, or p + α where ``raised[s, a]``, or fall to sink K."""
        K, A = raised.shape
        P, r, states = np.zeros((K + 1, A, K + 1)), np.ones((K + 1, A)), np.arange(K)
        P[states, :, states] = np.where(raised, min(self.p + self.alpha, 1), self.p)
        P[:, :, K] = 1 - P.sum(axis=2)
        r[K] = 0
        return MDP(P, r, self.gamma, first_action_only(K + 1, A, K))


@dataclass(frozen=True)
class HiddenAction(_Loops):
    """Learning a policy: in each of ``K`` states one hidden action among ``L`` stays slightly longer.

    State K is the sink, and ``hidden[s]`` is the good action. V* = 3h/4 + 2ε, a wrong action loses exactly
    2ε, and a policy with π(good) ≤ ½ loses more than ε. The plug-in planner is the best rule, so its failure
    rate equals the floor.

    Args:
        gamma: The discount γ in [0.4, 1), with h = 1/(1−γ).
        epsilon: The accuracy ε in (0, h/8].
        K: The number of states besides the sink.
        L: The number of actions in each, at least 2.

    Example:
        With h = 4 and ε = ¼, the good action is worth 3h/4 + 2ε and the other 3h/4.

        >>> import theorycheck as tc
        >>> family = tc.instances.HiddenAction(gamma=0.75, epsilon=0.25)
        >>> mdp = family.mdp(hidden=[1])
        >>> [round(float(tc.evaluate(mdp, [action, 0]).V[0]), 9) for action in (1, 0)]
        [3.5, 3.0]
    """

    L: int = 2

    answer: ClassVar[str] = "policy"
    provenance: ClassVar[Provenance] = Provenance(
        _AZAR, read="the staying probability p", ours="the hidden action, the gap α and the exact floor"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["L"] = as_count(self.L, "L", 2)

    @property
    def optimal_value(self) -> float:
        """V* at every state but the sink."""
        return 3 * self.h / 4 + 2 * self.epsilon

    @property
    def choices(self) -> tuple[int, tuple[int, ...]]:
        return self.L, (self.K,)

    def mdp(self, hidden: ArrayLike | None = None) -> MDP:
        check_size(self.K + 1, self.L)
        return self._loops(self._hidden(hidden)[:, None] == np.arange(self.L))

    def values(self, hidden: ArrayLike, policy: ArrayLike) -> Array:
        """V^π(s) = 1/(1 − γ(p + α·π(good | s))), and 0 at the sink.

        Args:
            hidden: The good actions ``[K]``.
            policy: Actions ``[s]``, or probabilities ``[s, a]``.
        """
        return np.append(self._values(hidden, as_numbers(policy, "policy")[None])[0], 0.0)

    def _values(self, hidden: ArrayLike, policies: Array) -> Array:
        good = self._hidden(hidden)
        return self._value(weights_on(good, policies, np.arange(self.K), self.K + 1, self.L))

    def _losses(self, hidden: ArrayLike, policies: Array, /) -> Array:
        """‖V* − V^π‖∞."""
        return self._value(np.ones(1)) - self._values(hidden, policies).min(axis=1)

    @property
    def coins(self) -> Coins:
        return Coins(self.p, min(self.p + self.alpha, 1), self.K, self.L)


@dataclass(frozen=True)
class ValueEstimation(_Loops):
    """Evaluating a policy: ``K`` one-action states, each with value 3h/4 or 3h/4 + 2ε.

    State K is the sink, and ``hidden[s]`` is 1 where the state has the higher value. An estimate is wrong
    when it is off by ε or more.

    Args:
        gamma: The discount γ in [0.4, 1), with h = 1/(1−γ).
        epsilon: The accuracy ε in (0, h/8].
        K: The number of states besides the sink.
    """

    answer: ClassVar[str] = "V"
    provenance: ClassVar[Provenance] = Provenance(
        "Pananjady and Wainwright, IEEE Transactions on Information Theory (2021)",
        reconstructed="the two-state reward process",
        ours="the gap α, the independent copies and the exact floor",
    )

    @property
    def choices(self) -> tuple[int, tuple[int, ...]]:
        return 2, (self.K,)

    def mdp(self, hidden: ArrayLike | None = None) -> MDP:
        check_size(self.K + 1, 1)
        return self._loops(self._hidden(hidden)[:, None])

    def values(self, hidden: ArrayLike | None = None) -> Array:
        """``V[s]`` of the member ``hidden[K]``, in closed form."""
        return np.append(self._value(self._hidden(hidden)), 0.0)

    def _losses(self, hidden: ArrayLike, V: Array, /) -> Array:
        """‖V̂ − V‖∞."""
        return np.abs(as_array(as_stack(V, "V", (self.K + 1,)), "V") - self.values(hidden)).max(axis=1)

    def errors(self, hidden: ArrayLike, answers: ArrayLike) -> Array:
        # The midpoint is off by exactly ε from both values, and rounding must not let it pass.
        limit = self.epsilon - 8 * self.h * np.spacing(self.h)
        return (self._losses(hidden, as_numbers(answers, "V")) >= limit).astype(float)

    @property
    def coins(self) -> Coins:
        return Coins(self.p, min(self.p + self.alpha, 1), self.K)


@dataclass(frozen=True)
class QEstimation(_Loops):
    """Estimating Q*: each of ``K`` decision states has ``L`` actions, and each pair leads to its own loop.

    The decision states come first, then the KL loops, then their KL sinks. ``hidden[x, a]`` is 1 where the
    pair's loop stays with probability p + α; the two values of Q*(x, a) differ by more than 2ε.

    Args:
        gamma: The discount γ in [0.4, 1), with h = 1/(1−γ).
        epsilon: The accuracy ε in (0, 3γh/64].
        K: The number of decision states.
        L: The number of actions in each.
    """

    L: int = 1

    answer: ClassVar[str] = "Q"
    provenance: ClassVar[Provenance] = Provenance(
        _AZAR, read="the structure, p and α", ours="the exact floor"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["L"] = as_count(self.L, "L", 1)

    @property
    def largest_epsilon(self) -> float:
        return 3 * self.gamma * self.h / 64

    @property
    def alpha(self) -> float:
        """The paper's rise in p: 2(1−γp)²ε/γ²."""
        return 2 * (1 - self.gamma * self.p) ** 2 * self.epsilon / self.gamma**2

    @property
    def choices(self) -> tuple[int, tuple[int, ...]]:
        return 2, (self.K, self.L)

    def mdp(self, hidden: ArrayLike | None = None) -> MDP:
        K, L = self.K, self.L
        S = K + 2 * K * L
        check_size(S, L)
        stay = self.p + self.alpha * self._hidden(hidden).ravel()
        pairs = np.arange(K * L)
        loops, sinks = K + pairs, K + K * L + pairs
        P, r = np.zeros((S, L, S)), np.zeros((S, L))
        P[pairs // L, pairs % L, loops] = P[sinks, 0, sinks] = r[loops, 0] = 1
        P[loops, 0, loops], P[loops, 0, sinks] = stay, 1 - stay
        return MDP(P, r, self.gamma, first_action_only(S, L, slice(K, S)))

    def q_values(self, hidden: ArrayLike | None = None) -> Array:
        """Q*(x, a) = γ/(1 − γp_{x,a}) at the decision states of the member ``hidden``, both ``[K, L]``."""
        return self.gamma * self._value(self._hidden(hidden))

    def _losses(self, hidden: ArrayLike, Q: Array, /) -> Array:
        """The largest error at the decision states."""
        decisions = as_stack(Q, "Q", (self.K + 2 * self.K * self.L, self.L))[:, : self.K]
        return np.abs(as_array(decisions, "Q") - self.q_values(hidden)).max(axis=(1, 2))

    @property
    def coins(self) -> Coins:
        return Coins(self.p, self.p + self.alpha, self.K * self.L)
