"""Entropy-regularised planning at temperature τ: §6.2 of Chi, Chen and Wei.

V_τ counts the entropy of every step. Q_τ = r + γPV_τ leaves out the first, whose action is given.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.algorithms.planning import Values, evaluate, one_step_on
from theorycheck.algorithms.tables import as_discounted, as_policy, as_q_table, check_room, masked, suited
from theorycheck.algorithms.trials import Spans, run_trials
from theorycheck.equations import defined_by
from theorycheck.exact.markers import widen
from theorycheck.kernels.soft import soft_backups, soften
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array, as_count, as_real, floats


@dataclass(frozen=True, eq=False)
class SoftSolution(Values):
    """``Q``, its soft maximum ``V`` = τ·log Σ exp(Q/τ), and the ``policy[s, a]`` ∝ exp(Q/τ)."""

    policy: Array


@dataclass(frozen=True, eq=False)
class SoftIterates(SoftSolution):
    """The last iterate, with ``values[k, s]``, the soft maximum of Q_k for k = 0, …, ``steps``."""

    values: Array


def _soft_consistency(let: Any, mdp: Any, policy: Any, tau: Any) -> Values:
    mdp, tau = let.discounted(mdp), let.real(tau, "tau", 0)
    pi = let.policy(mdp, policy)
    mark = r"_{\tau}^{" + let.label(pi, r"\pi") + "}"
    Q = let.unknown(f"Q{mark}", mdp.r.shape, lambda *data: soft_evaluate(*data).Q, mdp, pi, tau)
    V = let.named(f"V{mark}", (pi * Q - tau * let.plogp(pi)).sum(-1), "the policy's action and its entropy")
    let.define(Q, one_step_on(mdp, V), "Bellman's equation")
    return Values(V.copy(), Q.copy())


@defined_by(_soft_consistency)
def soft_evaluate(mdp: MDP, policy: ArrayLike, tau: float) -> Values:
    """V_τ^π and Q_τ^π: the values when each step also pays τ times the entropy of π(·|s).

    Args:
        mdp: A discounted model.
        policy: Actions ``[s]``, or probabilities ``[s, a]``.
        tau: The temperature τ ≥ 0.

    Returns:
        ``V[s]``, and ``Q[s, a]`` = r + γPV, which leaves out the entropy of the first step.
    """
    return suited(as_discounted(mdp), _soft_evaluate)(mdp, policy, as_real(tau, "tau", 0, 1e100))


def _soft_maximum(let: Any, name: str, Q: Any, tau: Any) -> tuple[Any, Any]:
    """For the prover: τ·log Σ exp(Q/τ), and the policy in proportion to exp(Q/τ)."""
    weights = let.exp(Q / let.real(tau, "tau", 0, open_lo=True))
    V = let.named(name, tau * let.log(weights.sum(-1)), "the soft maximum")
    return V, weights / weights.sum(-1, keepdims=True)


def _soft_backup(let: Any, mdp: Any, Q: Any, tau: Any) -> Any:
    mdp = let.discounted(mdp)
    return one_step_on(mdp, _soft_maximum(let, r"V_{\tau}", let.reals(Q, "Q", mdp.r.shape), tau)[0])


@defined_by(_soft_backup)
def soft_bellman(mdp: MDP, Q: ArrayLike, tau: float) -> Array:
    """One soft backup: r + γP·τ·log Σ_a′ exp(Q(·, a′)/τ).

    Args:
        mdp: A discounted model.
        Q: Any table ``[s, a]``.
        tau: The temperature τ > 0.

    Returns:
        The new table ``[s, a]``.
    """
    return soft_value_iteration(mdp, steps=1, tau=tau, Q0=as_q_table(as_discounted(mdp), Q)).Q


def _soft_backups(let: Any, mdp: Any, *, steps: Any, tau: Any, Q0: Any = None) -> SoftIterates:
    def kernel(steps: int, Q0: Array, mdp: MDP, tau: float) -> Array:
        return np.stack([soft_value_iteration(mdp, steps=k, tau=tau, Q0=Q0).Q for k in range(steps + 1)])

    def step(Q: Any) -> Any:
        return one_step_on(mdp, _soft_maximum(let, r"V_{\tau}", Q, tau)[0])

    mdp, tau = let.discounted(mdp), let.real(tau, "tau", 0, open_lo=True)
    first = 0 * mdp.r if Q0 is None else let.reals(Q0, "Q0", mdp.r.shape)
    stack = let.iterates("Q", first, step, steps, kernel, first, mdp, tau)
    weights = let.exp(stack / tau)
    values, last = tau * let.log(weights.sum(-1)), weights[steps]
    return SoftIterates(values[steps].copy(), stack[steps].copy(), last / last.sum(-1, keepdims=True), values)


@defined_by(_soft_backups)
def soft_value_iteration(mdp: MDP, *, steps: int, tau: float, Q0: ArrayLike | None = None) -> SoftIterates:
    """Soft value iteration: Q_k = r + γP·τ·log Σ_a′ exp(Q_{k−1}(·, a′)/τ).

    Args:
        mdp: A discounted model.
        steps: The number of backups.
        tau: The temperature τ > 0.
        Q0: The first table ``[s, a]``, zero by default.

    Returns:
        The last ``Q[s, a]``, its soft maximum ``V[s]``, the ``policy[s, a]`` ∝ exp(Q/τ), and the soft maximum
        of every iterate from k = 0 as ``values[k, s]``.
    """
    return suited(as_discounted(mdp), _soft_value_iteration)(mdp, steps, _as_temperature(tau), Q0)


def _soft_optimality(let: Any, mdp: Any, tau: Any) -> SoftSolution:
    mdp, tau = let.discounted(mdp), let.real(tau, "tau", 0, open_lo=True)
    Q = let.unknown(r"Q_{\tau}^*", mdp.r.shape, lambda *data: soft_solve(*data).Q, mdp, tau)
    V, policy = _soft_maximum(let, r"V_{\tau}^*", Q, tau)
    let.define(Q, one_step_on(mdp, V), "the soft Bellman equation")
    return SoftSolution(V.copy(), Q.copy(), policy)


@defined_by(_soft_optimality)
def soft_solve(mdp: MDP, tau: float) -> SoftSolution:
    """The fixed point of `soft_bellman`, by soft policy iteration and accurate to rounding.

    An exact replay encloses it.

    Args:
        mdp: A discounted model.
        tau: The temperature τ > 0.

    Returns:
        Q*_τ as ``Q[s, a]``, ``V[s]`` = τ·log Σ_a exp(Q/τ), and the ``policy[s, a]`` ∝ exp(Q/τ).

    Example:
        With two actions and no reward only entropy pays: V = τ·log 2/(1−γ), which here is log 2.

        >>> import theorycheck as tc
        >>> best = tc.soft_solve(tc.MDP(P=[[[1], [1]]], r=[[0, 0]], gamma=0.5), tau=0.5)
        >>> best.V.round(4), best.policy
        (array([0.6931]), array([[0.5, 0.5]]))
    """
    return suited(as_discounted(mdp), _soft_solve)(mdp, _as_temperature(tau))


def _as_temperature(tau: float) -> float:
    return as_real(tau, "tau", 0, 1e100, open_lo=True)


def _soft_evaluate(mdp: MDP, policy: ArrayLike, tau: float) -> Values:
    pi = as_policy(mdp, policy)
    bonus = -tau * (pi * np.log(np.where(pi > 0, pi, 1.0))).sum(axis=1, keepdims=True)
    r = mdp.r + bonus
    r.flags.writeable = False
    values = evaluate(MDP.trusted(**vars(mdp) | {"r": r}), pi)
    return Values(values.V, values.Q - bonus)


def _soft_value_iteration(mdp: MDP, steps: int, tau: float, Q0: ArrayLike | None) -> SoftIterates:
    S, A, steps, offered = mdp.S, mdp.A, as_count(steps, "steps"), np.where(mdp.offered, 1.0, 0.0)
    check_room(steps * S, "take fewer steps")
    Q, pi, values = np.zeros((S, A)), np.empty((S, A)), np.empty((steps + 1, S))
    if Q0 is not None:
        Q += as_q_table(mdp, Q0, "Q0")
    soften(Q, offered, tau, values[0], pi)

    def job(_: slice, spans: Spans) -> None:
        for start, stop in spans:
            soft_backups(mdp.P, mdp.r, mdp.gamma, offered, tau, Q, pi, values[start : stop + 1])

    run_trials(job, trials=1, steps=steps, cost=S * A * (S / 4 + 5))
    return SoftIterates(values[-1].copy(), masked(mdp, Q), pi, values)


def _soft_solve(mdp: MDP, tau: float) -> SoftSolution:
    """Values only rise, so the loop ends when none passes its record by more than rounding."""
    best, record = _soft_value_iteration(mdp, 0, tau, mdp.r), floats(np.full(mdp.S, -np.inf))
    while True:
        values = _soft_evaluate(mdp, best.policy, tau)
        V, Q = floats(values.V), as_q_table(mdp, values.Q)
        best, rose = _soft_value_iteration(mdp, 0, tau, Q), V - record > np.ldexp(abs(V).max(), -50)
        if not rose.any():
            break
        record[rose] = V[rose]
    if mdp.exact:
        residual = abs(as_q_table(mdp, _soft_value_iteration(mdp, 1, tau, Q).Q) - Q).max()
        best = _soft_value_iteration(mdp, 0, tau, widen(Q, mdp.h * residual))
    return SoftSolution(best.V, best.Q, best.policy)
