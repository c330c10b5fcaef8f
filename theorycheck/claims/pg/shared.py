"""The errata, small models and measurements that the policy-optimisation claims share."""

from collections.abc import Callable

import numpy as np

from theorycheck.algorithms.planning import evaluate, occupancy, solve
from theorycheck.algorithms.policy_gradient import Ascent
from theorycheck.engine.claims import Erratum, Variant
from theorycheck.instances.npg_bandit import NPGBandit
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array

E3 = Erratum(
    "E3",
    "wrong formula",
    "The lower bound after Theorem 6.4 is printed with exp(−ηΔT), which fits the update π·exp(ηQ). The "
    "tutorial's update is π·exp(ηQ/(1−γ)), so the exponent needs the factor 1/(1−γ). So corrected, it holds "
    "on models with one state, though not on every MDP. Its printed maximum also lacks the factor 1/A, and "
    "becomes 1/(AeηT). That is still of order 1/T, which is all that the tutorial takes from it.",
)
E4 = Erratum(
    "E4",
    "wrong formula",
    "The step size that frees NPG's rate from the number of actions is printed as η ≥ (1−γ)²/log A. There "
    "the error can grow like log²A/((1−γ)²T). The logarithm belongs in the numerator: η ≥ (1−γ)²·log A.",
)
E5 = Erratum(
    "E5",
    "missing assumption",
    "Theorem 6.2 claims convergence at every state, but the gradient is zero at a state that is never "
    "visited, so its policy never moves. For the same reason the Fisher step (60) equals multiplicative "
    "weights only at visited states. Both statements hold once ρ(s) > 0 for every s.",
)
T2 = Erratum(
    "T2",
    "typo",
    "The softmax gradient below (59) is printed with a factor η. The step size belongs to the update (59), "
    "which already has it, and not to the gradient.",
)
T3 = Erratum(
    "T3",
    "typo",
    "The parameter step below (60) is printed as η/(1−γ) times the advantage. The Moore–Penrose step is that "
    "vector minus its plain mean over each state's actions. The two give the same policy.",
)

# Wrong algorithms. Each runs the real one on another ``objective``, and is judged on the true model.
DESCENT = Variant("descent in place of ascent", objective=lambda mdp: mdp.replace(r=-mdp.r))
MYOPIC = Variant("the next reward in place of Q", objective=lambda mdp: mdp.replace(gamma=0))

TWO_ARMS = NPGBandit(0.5, 2, 1.0).mdp()
TWO_ISLANDS = MDP([[[1, 0], [1, 0]], [[0, 1], [0, 1]]], [[0, 0], [1, 0]], 0.5)
"""Two absorbing states. Only the second has anything to learn."""


def lock(gamma: float) -> MDP:
    """A reward of 1 for taking action 0 twice running. Any other move leads to an end with one action."""
    P = np.eye(3)[[[1, 2], [2, 2], [2, 2]]]
    return MDP(P, [[0, 0], [1, 0], [0, 0]], gamma, [[True, True], [True, True], [True, False]])


def state_occupancy(mdp: MDP, pi: Array, rho: Array) -> Array:
    """d(s), as a column."""
    return occupancy(mdp, pi, rho).sum(axis=1, keepdims=True)


def mismatch(mdp: MDP, rho: Array) -> float:
    """‖d*/ρ‖∞, for the lowest-numbered optimal policy."""
    return (state_occupancy(mdp, solve(mdp).policy, rho)[:, 0] / rho).max()


def centred(x: Array) -> Array:
    """x[s, a] less its unweighted mean over the actions."""
    return x - x.sum(axis=1, keepdims=True) / x.shape[1]


def loss(mdp: MDP, pi: Array) -> Array:
    """V* − V^π at each state."""
    return solve(mdp).V - evaluate(mdp, pi).V


def gaps(mdp: MDP, run: Ascent) -> Array:
    """V*(ρ) − V(ρ) at each recorded iterate, with ρ uniform."""
    return (solve(mdp).V - run.V).mean(axis=1)


def worst_gaps(mdp: MDP, method: Callable[[MDP], Ascent]) -> Array:
    """The largest of the `gaps` as the rewards shrink, which is where a sublinear rate shows."""
    models = [mdp.replace(r=scale * mdp.r) for scale in 2 ** -np.arange(0, 18, 0.5)]
    return np.max([gaps(model, method(model)) for model in models], axis=0)
