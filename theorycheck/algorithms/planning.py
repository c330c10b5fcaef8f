"""Planning in a known model: optimal values, the values and occupancy of a policy, and one backup.

Equation numbers are those of Chi, Chen and Wei. Every function here is exact on an exact model.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

import theorycheck.exact as exact
from theorycheck.algorithms.tables import (
    Model,
    as_discounted,
    as_model,
    as_policy,
    as_q_table,
    masked,
    offered_actions,
)
from theorycheck.errors import InputError
from theorycheck.kernels.linear import backup, factor, maximise, mix, policy_values, substitute_left
from theorycheck.kernels.planning import backward_induction, backward_values, improve, iterate_policies
from theorycheck.mdp.checks import Array, as_distributions
from theorycheck.mdp.model import MDP, FiniteHorizonMDP


@dataclass(frozen=True, eq=False)
class Values:
    """``V[s]`` and ``Q[s, a]``. On a finite horizon, ``V[t, s]`` for t = 0, …, H and ``Q[t, s, a]``."""

    V: Array
    Q: Array


@dataclass(frozen=True, eq=False)
class Solution(Values):
    """V* and Q*, with the lowest-numbered optimal action as ``policy[s]`` (``policy[t, s]``)."""

    policy: Array


def solve(mdp: Model) -> Solution:
    """The optimal values and policy (6), or (8)–(10) on a finite horizon, accurate to rounding."""
    if as_model(mdp).exact:
        V, Q, policy = exact.lift(_solve)(mdp, 0)
    else:
        V, Q, policy = _solve(mdp, tie_tolerance(mdp.S))
    return Solution(V, masked(mdp, Q), offered_actions(mdp, policy))


def evaluate(mdp: Model, policy: ArrayLike) -> Values:
    """V^π and Q^π (3)–(5), for actions ``[s]`` or probabilities ``[s, a]``.

    On a finite horizon the policy may also have a leading axis for the step.
    """
    V, Q = (exact.lift(_evaluate) if as_model(mdp).exact else _evaluate)(mdp, policy)
    return Values(V, masked(mdp, Q))


def bellman(mdp: MDP, Q: ArrayLike) -> Array:
    """One backup (12): TQ(s, a) = r(s, a) + γ·Σ P(s′|s, a)·max_a′ Q(s′, a′)."""
    return masked(mdp, (exact.lift(_bellman) if as_discounted(mdp).exact else _bellman)(mdp, Q))


def occupancy(mdp: Model, policy: ArrayLike, rho: ArrayLike | None = None) -> Array:
    """The occupancy (7) from s₀ ~ ``rho``: d[s, a] = (1−γ)·Σ γᵗ·Pr(sₜ = s, aₜ = a), which sums to 1.

    On a finite horizon it is d[t, s, a] = Pr(sₜ = s, aₜ = a), and ``rho`` defaults to the model's.
    """
    return (exact.lift(_occupancy) if as_model(mdp).exact else _occupancy)(mdp, policy, rho)


def tie_tolerance(S: int) -> float:
    """The relative error that rounding leaves in the values of a model with S states."""
    return (2 + math.isqrt(S)) * 2.0**-52


def _solve(mdp: Model, eps: float) -> tuple[Array, Array, Array]:
    S, A = mdp.S, mdp.A
    if isinstance(mdp, FiniteHorizonMDP):
        V, Q, policy = np.zeros((mdp.H + 1, S)), np.zeros((mdp.H, S, A)), np.zeros((mdp.H, S), np.int64)
        backward_induction(*mdp.stages, eps, V, Q, policy)
        return V, Q, policy
    if mdp.exact:
        return _solve_exactly(mdp)
    V, Q, policy = np.empty(S), np.empty((S, A)), np.empty(S, np.int64)
    iterate_policies(mdp.P, mdp.r, mdp.gamma, eps, np.empty((S + 2, S)), V, Q, policy)
    return V, Q, policy


def _solve_exactly(mdp: MDP) -> tuple[Array, Array, Array]:
    """Policy iteration with no tolerance."""
    policy, size = np.zeros(mdp.S, np.int64), np.zeros(mdp.S)
    while True:
        V, Q = _evaluate(mdp, policy)
        if not improve(mdp.P, mdp.r, mdp.gamma, V, size, 0, Q, policy):
            policy[:] = 0
            improve(mdp.P, mdp.r, mdp.gamma, V, size, 0, Q, policy)
            return V, Q, policy


def _evaluate(mdp: Model, policy: ArrayLike) -> tuple[Array, Array]:
    S, A, pi = mdp.S, mdp.A, as_policy(mdp, policy)
    if isinstance(mdp, FiniteHorizonMDP):
        V, Q = np.zeros((mdp.H + 1, S)), np.zeros((mdp.H, S, A))
        backward_values(*mdp.stages, pi, V, Q)
        return V, Q
    W, V, Q = np.empty((S, S)), np.empty(S), np.empty((S, A))
    if mdp.exact:
        mix(mdp.P, mdp.r, pi, W, V)
        V = np.linalg.solve(np.eye(S) - mdp.gamma * W, V)
        backup(mdp.P, mdp.r, mdp.gamma, V, Q)
    else:
        policy_values(mdp.P, mdp.r, mdp.gamma, pi, W, V, Q)
    return V, Q


def _bellman(mdp: MDP, Q: ArrayLike) -> Array:
    Q, V = as_q_table(mdp, Q), np.empty(mdp.S)
    maximise(Q, V)
    TQ = np.empty((mdp.S, mdp.A))
    backup(mdp.P, mdp.r, mdp.gamma, V, TQ)
    return TQ


def _occupancy(mdp: Model, policy: ArrayLike, rho: ArrayLike | None) -> Array:
    S, pi = mdp.S, as_policy(mdp, policy)
    if rho is None:
        if isinstance(mdp, MDP):
            raise InputError("rho, the law of the first state, is needed for a discounted model")
        rho = mdp.rho
    law = as_distributions(rho, "rho", (S,))
    if isinstance(mdp, FiniteHorizonMDP):
        d = np.empty(pi.shape)
        for t in range(mdp.H):
            d[t] = law[:, None] * pi[t]
            law = d[t].ravel() @ mdp.P[t].reshape(-1, S)
        return d
    W, law = np.empty((S, S)), (1 - mdp.gamma) * law
    mix(mdp.P, mdp.r, pi, W, np.empty(S))
    if mdp.exact:
        law = np.linalg.solve(np.eye(S) - mdp.gamma * W.T, law)
    else:
        factor(W, mdp.gamma)
        substitute_left(W, law)
    return law[:, None] * pi
