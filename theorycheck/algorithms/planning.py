"""Planning in a known model: optimal values, the values and occupancy of a policy, and one backup.

Equation numbers are those of Chi, Chen and Wei. Every function here is exact on an exact model.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import theorycheck.exact as exact
from theorycheck.algorithms.chains import (
    SMALL,
    UNBLOCKED,
    chain,
    chain_values,
    improving_policies,
    last_solution,
    q_values,
    resolvent,
    rounding_in,
    tie_tolerance,
)
from theorycheck.algorithms.tables import (
    Model,
    as_discounted,
    as_model,
    as_policy,
    greedy_values,
    masked,
    offered_actions,
    suited,
)
from theorycheck.equations import defined_by
from theorycheck.errors import InputError
from theorycheck.exact.markers import stays_float
from theorycheck.kernels.iterative import modified_policy_iteration
from theorycheck.kernels.linear import policy_values
from theorycheck.kernels.planning import backward_induction, backward_values, iterate_policies
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.validation import Array, as_distributions, floats

FAR_SIGHTED = 0.99999
"""The discount past which a gap hidden by rounding can add up to a visible loss."""

_INT = np.dtype(np.int64)
_TOLERANCES = [rounding_in(S) for S in range(SMALL + 1)]


@dataclass(frozen=True, eq=False, init=False)
class Values:
    """``V[s]`` and ``Q[s, a]``. On a finite horizon, ``V[t, s]`` for t = 0, …, H and ``Q[t, s, a]``."""

    V: Array
    Q: Array

    def __init__(self, V: Array, Q: Array) -> None:
        fields = self.__dict__  # twice as quick as the initialiser that a frozen dataclass is given
        fields["V"], fields["Q"] = V, Q


@dataclass(frozen=True, eq=False, init=False)
class Solution(Values):
    """V* and Q*, with the lowest-numbered optimal action as ``policy[s]`` (``policy[t, s]``)."""

    policy: Array

    def __init__(self, V: Array, Q: Array, policy: Array) -> None:
        fields = self.__dict__
        fields["V"], fields["Q"], fields["policy"] = V, Q, policy


class _DeferredValues(Values):
    """Q can cost more than finding V did, since that skips most actions. It waits until it is read."""

    def __init__(self, mdp: MDP, V: Array) -> None:
        vars(self).update(V=V, _source=(mdp, V.copy()))

    @functools.cached_property
    def Q(self) -> Array:
        mdp, V = vars(self)["_source"]
        return _sparse().q_values(mdp, V) if type(mdp) is SparseMDP else masked(mdp, q_values(mdp, V))


class _DeferredSolution(_DeferredValues, Solution):
    def __init__(self, mdp: MDP, V: Array, policy: Array) -> None:
        super().__init__(mdp, V)
        vars(self).update(policy=policy)


def _sparse() -> Any:
    """Imported late, since SciPy's sparse solvers take longer to load than a small check takes to run."""
    from theorycheck.algorithms import sparse

    return sparse


def one_step_on(mdp: Any, V: Any) -> Any:
    """r + γPV for the prover, or r + PV one step later on a finite horizon. ``V`` may be a stack."""
    if len(mdp.r.shape) == 3:
        return mdp.r + (mdp.P * V[1:, None, None]).sum(-1)
    return mdp.r + mdp.gamma * (mdp.P * V[..., None, None, :]).sum(-1)


def _optimality(let: Any, mdp: Any) -> Solution:
    mdp = let.model(mdp)
    if let.is_episodic(mdp):
        V = let.unknown("V^*", (mdp.H + 1, mdp.S), lambda mdp: solve(mdp).V, mdp)
        Q = let.named("Q^*", one_step_on(mdp, V), "Bellman's equation")
        let.define(V[:-1], Q.max(-1), "the best action")
        let.define(V[-1], 0, "nothing is paid after the last step")
    else:
        Q = let.unknown("Q^*", mdp.r.shape, lambda mdp: solve(mdp).Q, mdp)
        V = let.named("V^*", Q.max(-1))
        let.define(Q, one_step_on(mdp, V), "Bellman's equation")
    return Solution(V.copy(), Q.copy(), Q.argmax(-1))


@defined_by(_optimality)
def solve(mdp: Model) -> Solution:
    """The optimal values (6): Q* = r + γPV* and V* = max_a Q*, or (8)–(10) on a finite horizon.

    V is the value of the policy found, to its last digits. Past 32 states, one that is far below h·‖r‖, with
    h = 1/(1−γ), may keep only eight. Actions that rounding cannot tell apart count as tied, which may cost
    about 10⁻¹⁴·h of the values' size. Past h = 10⁵, in models of up to 32 states, such ties are settled in
    rational arithmetic. On a `SparseMDP` the error is about 10⁻¹¹ of the largest value, and a tie may go to
    any action. With γ = 1, V is the best total reward.

    Args:
        mdp: A discounted or finite-horizon model.

    Returns:
        ``V[s]``, ``Q[s, a]`` and the lowest-numbered optimal actions ``policy[s]``. Q is −inf at an action
        that is not offered. On a finite horizon each has a leading axis for the step, and ``V[H]`` is 0.

    Example:
        One state, whose actions pay 0 and 1. V* = 1/(1−γ) = 2, and Q* = r + γV*.

        >>> import theorycheck as tc
        >>> best = tc.solve(tc.MDP(P=[[[1], [1]]], r=[[0, 1]], gamma=0.5))
        >>> best.V, best.Q, best.policy
        (array([2.]), array([[1., 2.]]), array([1]))
    """
    if type(mdp) is not MDP or mdp.S > SMALL or mdp.exact:
        if type(mdp) is SparseMDP:
            return _DeferredSolution(mdp, *_sparse().optimum(mdp))
        return suited(as_model(mdp), _solve)(mdp)
    V, Q, policy = np.empty(mdp.S), np.empty(mdp.r.shape), np.empty(mdp.S, _INT)
    iterate_policies(mdp.P, mdp.r, mdp.gamma, _TOLERANCES[mdp.S], V, Q, policy)
    if mdp.allowed is not None:
        Q, policy = masked(mdp, Q), offered_actions(mdp, policy)
    if mdp.gamma > FAR_SIGHTED:
        rounding = 8 * _TOLERANCES[mdp.S] * mdp.h * abs(mdp.r).max()
        if np.count_nonzero(V[:, None] - Q <= rounding) > mdp.S:
            policy = solve(exact.exact_data(mdp)).policy
            return Solution(**vars(evaluate(mdp, policy)), policy=policy)
    return Solution(V, Q, policy)


def _consistency(let: Any, mdp: Any, policy: Any) -> Values:
    mdp = let.model(mdp)
    pi = let.policy(mdp, policy)
    name = let.label(pi, r"\pi")
    if let.is_episodic(mdp):
        V = let.unknown(f"V^{{{name}}}", (mdp.H + 1, mdp.S), lambda *data: evaluate(*data).V, mdp, pi)
        Q = let.named(f"Q^{{{name}}}", one_step_on(mdp, V), "Bellman's equation")
        let.define(V[:-1], (pi * Q).sum(-1), "the policy's action")
        let.define(V[-1], 0, "nothing is paid after the last step")
    else:
        Q = let.unknown(f"Q^{{{name}}}", mdp.r.shape, lambda *data: evaluate(*data).Q, mdp, pi)
        V = let.named(f"V^{{{name}}}", (pi * Q).sum(-1), "the policy's action")
        let.define(Q, one_step_on(mdp, V), "Bellman's equation")
    return Values(V.copy(), Q.copy())


@defined_by(_consistency)
def evaluate(mdp: Model, policy: ArrayLike) -> Values:
    """The values (3)–(5) of a policy: Q^π = r + γPV^π and V^π(s) = Σ_a π(a|s)·Q^π(s, a).

    Args:
        mdp: A discounted or finite-horizon model.
        policy: Actions ``[s]``, or probabilities ``[s, a]``. On a finite horizon either may have a leading
            axis for the step; where H = S = A, a table of integers is read as actions ``[t, s]``.

    Returns:
        ``V[s]`` and ``Q[s, a]``, or on a finite horizon ``V[t, s]`` for t = 0, …, H and ``Q[t, s, a]``.

    Example:
        An even choice between the rewards 0 and 1 is worth ½/(1−γ).

        >>> import theorycheck as tc
        >>> mdp = tc.MDP(P=[[[1], [1]]], r=[[0, 1]], gamma=0.5)
        >>> tc.evaluate(mdp, [[0.5, 0.5]]).V
        array([1.])
    """
    if type(mdp) is SparseMDP:
        return _DeferredValues(mdp, _sparse().values(mdp, as_policy(mdp, policy)))
    V, Q = suited(as_model(mdp), _evaluate)(mdp, policy)
    return Values(V, masked(mdp, Q))


def _backup(let: Any, mdp: Any, Q: Any) -> Any:
    mdp = let.discounted(mdp)
    return one_step_on(mdp, let.reals(Q, "Q", mdp.r.shape).max(-1))


@defined_by(_backup)
def bellman(mdp: MDP, Q: ArrayLike) -> Array:
    """One backup (11): TQ(s, a) = r(s, a) + γ·Σ P(s′|s, a)·max_a′ Q(s′, a′).

    Args:
        mdp: A discounted model.
        Q: Any table ``[s, a]``.

    Returns:
        TQ as ``[s, a]``, with −inf at an action that is not offered.

    Example:
        With one state, TQ = r + γ·max Q.

        >>> import theorycheck as tc
        >>> tc.bellman(tc.MDP(P=[[[1], [1]]], r=[[0, 1]], gamma=0.5), [[4, 2]])
        array([[2., 3.]])
    """
    if type(mdp) is SparseMDP:
        return _sparse().q_values(mdp, greedy_values(mdp, Q))
    return masked(mdp, suited(as_discounted(mdp), _bellman)(mdp, Q))


def _flow(let: Any, mdp: Any, policy: Any, rho: Any = None) -> Any:
    mdp = let.model(mdp)
    pi, rho = let.policy(mdp, policy), let.distributions(mdp.rho if rho is None else rho, "rho", (mdp.S,))
    name = "d^{" + let.label(pi, r"\pi") + "}"
    d = let.unknown(name, mdp.r.shape[:-1], lambda *data: occupancy(*data).sum(-1), mdp, pi, rho, law=True)
    inflow = ((d[..., None] * pi)[..., None] * mdp.P).sum((-3, -2))
    if let.is_episodic(mdp):
        let.define(d[0], rho, "the first state")
        let.define(d[1:], inflow[:-1], "the flow equation")
    else:
        let.define(d, (1 - mdp.gamma) * rho + mdp.gamma * inflow, "the flow equation")
    return d[..., None] * pi


@defined_by(_flow)
def occupancy(mdp: Model, policy: ArrayLike, rho: ArrayLike | None = None) -> Array:
    """The occupancy (7) of a policy: d(s, a) = (1−γ)·Σ γᵗ·Pr(sₜ = s, aₜ = a).

    Args:
        mdp: A discounted or finite-horizon model.
        policy: Actions ``[s]`` or probabilities ``[s, a]``, as in `evaluate`.
        rho: The law ``[s]`` of the first state. A discounted model needs it; a finite-horizon one has its
            own.

    Returns:
        ``d[s, a]``, which sums to 1. On a finite horizon, ``d[t, s, a]`` = Pr(sₜ = s, aₜ = a).

    Example:
        State 0 is left after one step and for ever, so its share is 1 − γ.

        >>> import theorycheck as tc
        >>> mdp = tc.MDP(P=[[[0, 1]], [[0, 1]]], r=[[0], [0]], gamma=0.75)
        >>> tc.occupancy(mdp, [0, 0], rho=[1, 0])[:, 0]
        array([0.25, 0.75])
    """
    if type(mdp) is SparseMDP:
        pi = as_policy(mdp, policy)
        return _sparse().state_occupancy(mdp, pi, _first_law(mdp, rho))[:, None] * pi
    return suited(as_model(mdp), _occupancy)(mdp, policy, rho)


def _solve(mdp: Model) -> Solution:
    """Finite-horizon, exact and large models."""
    S, A, eps = mdp.S, mdp.A, tie_tolerance(mdp)
    V: Array
    policy: Array
    if isinstance(mdp, FiniteHorizonMDP):
        V, Q, policy = np.zeros((mdp.H + 1, S)), np.zeros((mdp.H, S, A)), np.zeros((mdp.H, S), np.int64)
        backward_induction(*mdp.stages, eps, V, Q, policy)
    else:
        V, Q, policy = np.empty(S), np.empty((S, A)), np.empty(S, np.int64)
        if not mdp.exact and modified_policy_iteration(mdp.P, mdp.r, mdp.gamma, eps, V, policy):
            return _DeferredSolution(mdp, V, offered_actions(mdp, policy))
        if S > UNBLOCKED or mdp.exact:
            V, Q, policy = last_solution(improving_policies(mdp, _first_policy(mdp), hurry=not mdp.exact))
        else:
            iterate_policies(mdp.P, mdp.r, mdp.gamma, eps, V, Q, policy)
    return Solution(V, masked(mdp, Q), offered_actions(mdp, policy))


@stays_float
def _first_policy(mdp: MDP) -> Array:
    """Where policy iteration starts. An exact step on a large model is dear, so floats go first."""
    if not mdp.exact or mdp.S <= SMALL:
        return floats(mdp.r).argmax(axis=1)
    return solve(MDP(floats(mdp.P), floats(mdp.r), min(floats(mdp.gamma), FAR_SIGHTED))).policy


def _evaluate(mdp: Model, policy: ArrayLike) -> tuple[Array, Array]:
    S, A, pi = mdp.S, mdp.A, as_policy(mdp, policy)
    V: Array
    if isinstance(mdp, FiniteHorizonMDP):
        V, Q = np.zeros((mdp.H + 1, S)), np.zeros((mdp.H, S, A))
        backward_values(*mdp.stages, pi, V, Q)
        return V, Q
    if S <= SMALL and not mdp.exact:
        V, Q = np.empty(S), np.empty((S, A))
        policy_values(mdp.P, mdp.r, mdp.gamma, pi, np.empty((S, S)), V, Q)
        return V, Q
    V = chain_values(mdp, pi)
    return V, q_values(mdp, V)


def _bellman(mdp: MDP, Q: ArrayLike) -> Array:
    return q_values(mdp, greedy_values(mdp, Q))


def _first_law(mdp: Model, rho: ArrayLike | None) -> Array:
    if rho is None:
        if isinstance(mdp, MDP):
            raise InputError("rho, the law of the first state, is needed for a discounted model")
        rho = mdp.rho
    return as_distributions(rho, "rho", (mdp.S,))


def _occupancy(mdp: Model, policy: ArrayLike, rho: ArrayLike | None) -> Array:
    S, pi, law = mdp.S, as_policy(mdp, policy), _first_law(mdp, rho)
    if isinstance(mdp, FiniteHorizonMDP):
        d = np.empty(pi.shape)
        for t in range(mdp.H):
            d[t] = law[:, None] * pi[t]
            law = d[t].ravel() @ mdp.P[t].reshape(-1, S)
        return d
    law = (1 - mdp.gamma) * law
    resolvent(chain(mdp, pi)[0], mdp.gamma, law, left=True)
    return law[:, None] * pi
