"""Policy optimisation with exact gradients: §6 of Chi, Chen and Wei. Throughout, h = 1/(1−γ)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.algorithms.planning import evaluate, occupancy
from theorycheck.algorithms.soft import soft_evaluate
from theorycheck.algorithms.tables import as_discounted, as_policy, check_room, suited
from theorycheck.algorithms.trials import Spans, run_trials
from theorycheck.equations import defined_by
from theorycheck.errors import InputError
from theorycheck.exact.markers import roundoff
from theorycheck.kernels.policy_gradient import NATURAL, PROJECTED, SOFTMAX, ascend
from theorycheck.kernels.simd import LANES, padded
from theorycheck.kernels.simplex import project
from theorycheck.mdp.model import MDP
from theorycheck.memory import aligned
from theorycheck.validation import Array, as_array, as_count, as_distributions, as_real, floats

_REFINE_FROM = 41  # with fewer states, elimination is cheaper than refining the last values


@dataclass(frozen=True, eq=False)
class Ascent:
    """The last ``policy[s, a]`` of a run, and the values ``V[i, s]`` of its iterates ``t[i]``.

    ``t`` runs from 0 to the last step. With entropy regularisation the values are the soft ones, V_τ.
    """

    policy: Array
    V: Array
    t: Array


def uniform_policy(mdp: MDP) -> Array:
    """Equal probabilities ``[s, a]`` for the actions that each state offers."""
    weights = np.where(as_discounted(mdp).offered, 1.0, 0.0)
    return weights / weights.sum(axis=1, keepdims=True)


def _visits(let: Any, mdp: Any, policy: Any, rho: Any) -> Any:
    """For the prover: h·d(s) as a column, from a uniform start by default."""
    rho = let.broadcast_to(1 / let.reals(mdp.S), (mdp.S,)) if rho is None else rho
    return mdp.h * let.call(occupancy, mdp, policy, rho).sum(-1, keepdims=True)


def _slope_in_policy(let: Any, mdp: Any, policy: Any, rho: Any = None) -> Any:
    mdp = let.discounted(mdp)
    return _visits(let, mdp, policy, rho) * let.call(evaluate, mdp, policy).Q


@defined_by(_slope_in_policy)
def direct_gradient(mdp: MDP, policy: ArrayLike, rho: ArrayLike | None = None) -> Array:
    """∂V(ρ)/∂π(s, a) = h·d(s)·Q(s, a), below (58). d is the policy's `occupancy` of the states.

    Args:
        mdp: A discounted model.
        policy: Actions ``[s]``, or probabilities ``[s, a]``.
        rho: The law ``[s]`` of the first state, uniform by default.

    Returns:
        The gradient ``[s, a]``. It is 0 at an action that is not offered.
    """
    return _gradient(PROJECTED, mdp, policy, rho)


def _slope_in_logits(let: Any, mdp: Any, policy: Any, rho: Any = None) -> Any:
    mdp = let.discounted(mdp)
    values = let.call(evaluate, mdp, policy)
    return _visits(let, mdp, policy, rho) * let.policy(mdp, policy) * (values.Q - values.V[:, None])


@defined_by(_slope_in_logits)
def softmax_gradient(mdp: MDP, policy: ArrayLike, rho: ArrayLike | None = None) -> Array:
    """∂V(ρ)/∂θ(s, a) = h·d(s)·π(a|s)·(Q(s, a) − V(s)), below (59). d is the `occupancy` of the states.

    Args:
        mdp: A discounted model.
        policy: π = softmax(θ), as probabilities ``[s, a]`` or actions ``[s]``. It is not the logits θ.
        rho: The law ``[s]`` of the first state, uniform by default.

    Returns:
        The gradient ``[s, a]``. It is 0 at an action that is not offered.

    Example:
        One state, and an even choice between the rewards 0 and 1: h·π·(Q − V) = 2·½·(∓½).

        >>> import theorycheck as tc
        >>> tc.softmax_gradient(tc.MDP(P=[[[1], [1]]], r=[[0, 1]], gamma=0.5), [[0.5, 0.5]])
        array([[-0.5,  0.5]])
    """
    return _gradient(SOFTMAX, mdp, policy, rho)


def project_simplex(x: ArrayLike) -> Array:
    """The distribution nearest to each vector in the Euclidean norm: max{x − c, 0}, where c makes the sum 1.

    Args:
        x: Vectors along the last axis, ``[…, i]``.

    Returns:
        The distributions, in the shape of ``x``.

    Example:
        Here c = ¼.

        >>> import theorycheck as tc
        >>> tc.project_simplex([1, 0.5, -1])
        array([0.75, 0.25, 0.  ])
    """
    x = as_array(x, "x")
    if x.ndim == 0 or x.size == 0:
        raise InputError(f"x must hold at least one vector of numbers, not have shape {x.shape}")
    rows = x.reshape(-1, x.shape[-1])
    points, nearest = np.zeros((2, x.shape[-1], padded(len(rows))))
    points[:, : len(rows)] = rows.T
    project(points, nearest)
    return nearest.T[: len(rows)].copy().reshape(x.shape)


def projected_pg(
    mdp: MDP,
    *,
    steps: int,
    eta: ArrayLike,
    rho: ArrayLike | None = None,
    policy: ArrayLike | None = None,
    every: int = 1,
) -> Ascent:
    """Projected policy gradient (58): π ← the projection of π + η∇V(ρ) on the simplex.

    Args:
        mdp: A discounted model.
        steps: The number of updates.
        eta: The step size η ≥ 0, or one for each update, ``[steps]``.
        rho: The law ``[s]`` of the first state, uniform by default.
        policy: The first policy, as actions ``[s]`` or probabilities ``[s, a]``; uniform by default.
        every: Keep the values of the iterates 0, ``every``, 2·``every``, … and of the last.

    Returns:
        The last ``policy[s, a]``, and the values ``V[i, s]`` of the iterates ``t[i]``.
    """
    return _run(PROJECTED, mdp, steps, eta, 0.0, rho, policy, every)


def softmax_pg(
    mdp: MDP,
    *,
    steps: int,
    eta: ArrayLike,
    rho: ArrayLike | None = None,
    policy: ArrayLike | None = None,
    every: int = 1,
) -> Ascent:
    """Softmax policy gradient (59): θ ← θ + η∇V(ρ), with π = softmax(θ).

    Args:
        mdp: A discounted model.
        steps: The number of updates.
        eta: The step size η ≥ 0, or one for each update, ``[steps]``.
        rho: The law ``[s]`` of the first state, uniform by default.
        policy: The first policy, as actions ``[s]`` or probabilities ``[s, a]``; uniform by default.
        every: Keep the values of the iterates 0, ``every``, 2·``every``, … and of the last.

    Returns:
        The last ``policy[s, a]``, and the values ``V[i, s]`` of the iterates ``t[i]``.
    """
    return _run(SOFTMAX, mdp, steps, eta, 0.0, rho, policy, every)


def npg(mdp: MDP, *, steps: int, eta: ArrayLike, policy: ArrayLike | None = None, every: int = 1) -> Ascent:
    """Natural policy gradient (60), as multiplicative weights: π ← π·exp(ηhQ^π), normalised.

    The run is kept in logits, so an action whose probability underflows can still come back.

    Args:
        mdp: A discounted model.
        steps: The number of updates.
        eta: The step size η ≥ 0, or one for each update, ``[steps]``.
        policy: The first policy, as actions ``[s]`` or probabilities ``[s, a]``; uniform by default.
        every: Keep the values of the iterates 0, ``every``, 2·``every``, … and of the last.

    Returns:
        The last ``policy[s, a]``, and the values ``V[i, s]`` of the iterates ``t[i]``.

    Example:
        With one state and a gap of 1 in reward, each step multiplies the odds by exp(ηh). Here that is 2.

        >>> import theorycheck as tc
        >>> from math import log
        >>> mdp = tc.MDP(P=[[[1], [1]]], r=[[0, 1]], gamma=0.5)
        >>> tc.npg(mdp, steps=2, eta=log(2) / 2).policy
        array([[0.2, 0.8]])
    """
    return _run(NATURAL, mdp, steps, eta, 0.0, None, policy, every)


def soft_npg(
    mdp: MDP, *, steps: int, eta: ArrayLike, tau: float, policy: ArrayLike | None = None, every: int = 1
) -> Ascent:
    """Entropy-regularised NPG (61): π ← π^(1−ητh)·exp(ηhQ_τ^π), normalised.

    Args:
        mdp: A discounted model.
        steps: The number of updates.
        eta: The step size η in [0, (1−γ)/τ], or one for each update, ``[steps]``. At the largest this is soft
            policy iteration.
        tau: The temperature τ ≥ 0.
        policy: The first policy, as actions ``[s]`` or probabilities ``[s, a]``; uniform by default.
        every: Keep the values of the iterates 0, ``every``, 2·``every``, … and of the last.

    Returns:
        The last ``policy[s, a]``, and the soft values V_τ of the iterates ``t[i]`` as ``V[i, s]``.
    """
    return _run(NATURAL, mdp, steps, eta, tau, None, policy, every)


def _multiplicative_update(let: Any, mdp: Any, policy: Any, eta: Any, tau: Any = None) -> Any:
    """With a temperature the policy must be positive, which keeps 0⁰ out of the largest step."""
    mdp = let.discounted(mdp)
    pi, reach = let.policy(mdp, policy), let.real(eta, "eta", 0) * mdp.h
    if tau is None:
        weights = pi * let.exp(reach * let.call(evaluate, mdp, pi).Q)
    else:
        Q = let.call(soft_evaluate, mdp, pi, tau).Q
        let.require(reach * tau <= 1, "eta in range")
        let.require(pi > 0, "the policy is positive")
        weights = pi * let.exp(reach * (Q - tau * let.log(pi)))
    return weights / weights.sum(-1, keepdims=True)


@defined_by(_multiplicative_update)
def npg_step(mdp: MDP, policy: ArrayLike, eta: float, tau: float = 0.0) -> Array:
    """One update of `npg`, or of `soft_npg` if τ > 0: π ← π^(1−ητh)·exp(ηhQ_τ^π), normalised.

    Args:
        mdp: A discounted model.
        policy: Actions ``[s]``, or probabilities ``[s, a]``.
        eta: The step size η in [0, (1−γ)/τ].
        tau: The temperature τ ≥ 0.

    Returns:
        The new policy ``[s, a]``.
    """
    return _run(NATURAL, mdp, 1, eta, tau, None, policy, 1).policy


def _gradient(rule: int, mdp: MDP, policy: ArrayLike, rho: ArrayLike | None) -> Array:
    """The direction that a run would take from ``policy``."""
    _, direction = suited(as_discounted(mdp), _ascend)(mdp, rule, 1, 0.0, 0.0, rho, as_policy(mdp, policy), 1)
    return np.where(mdp.offered, direction, 0.0)


def _run(rule: int, mdp: MDP, *settings: Any) -> Ascent:
    return suited(as_discounted(mdp), _ascend)(mdp, rule, *settings)[0]


def _as_step_sizes(mdp: MDP, eta: ArrayLike, steps: int, tau: float) -> Array:
    """One step size or ``steps`` of them, as a vector."""
    if isinstance(eta, float):
        largest = as_real(eta, "eta", 0)
        etas = np.ones(1) * largest
    else:
        etas = as_array(eta, "eta")
        if etas.shape not in [(), (steps,)]:
            raise InputError(f"eta must be one number or {steps}, one for each step, not shape {etas.shape}")
        etas = etas.flatten()
        as_real(floats(etas).min(initial=0), "eta", 0)
        largest = float(etas.max()) if steps else 0.0
    reach = largest * mdp.h
    if reach * tau > 1.000000001:
        raise InputError(f"eta must be at most (1 − gamma)/tau = {(1 - mdp.gamma) / tau:g}, not {largest:g}")
    if reach * mdp.h * (float(abs(mdp.r).max()) + tau * mdp.A) > 1e300:
        raise InputError(f"eta = {largest:g} is too large: eta·Q/(1 − gamma) must stay below 1e300")
    return etas


def _ascend(
    mdp: MDP,
    rule: int,
    steps: int,
    eta: ArrayLike,
    tau: float,
    rho: ArrayLike | None,
    policy: ArrayLike | None,
    every: int,
) -> tuple[Ascent, Array]:
    """A run, and the direction ``[s, a]`` of its last step."""
    S, A, width = mdp.S, mdp.A, padded(mdp.S)
    steps, every, tau = as_count(steps, "steps"), as_count(every, "every", 1), as_real(tau, "tau", 0, 1e100)
    etas, rows = _as_step_sizes(mdp, eta, steps, tau), 1 - -steps // every
    check_room(rows * S, "keep fewer iterates with every=")
    tables, vectors, V = aligned((5, A, width)), aligned((S + 6, width)), np.empty((rows, S))
    r, barrier, theta, pi, direction = tables[:, :, :S].transpose(0, 2, 1)
    r[:], vectors[0, :S] = mdp.r, 1 / S if rho is None else as_distributions(rho, "rho", (S,))
    if mdp.allowed is not None:
        barrier[~mdp.allowed] = theta[~mdp.allowed] = -np.inf
    if policy is not None:
        with np.errstate(divide="ignore"):
            theta += as_policy(mdp, policy) if rule == PROJECTED else np.log(as_policy(mdp, policy))
    G, eps = _discounted_blocks(mdp), roundoff()

    def job(_: slice, spans: Spans) -> None:
        refining = S >= _REFINE_FROM and not mdp.exact
        for span in spans:
            refining = ascend(
                G, mdp.gamma, tables, vectors, rule, tau, etas, eps, V, every, steps, *span, refining
            )

    run_trials(job, trials=1, steps=steps + 1, cost=width * (S * (A + S / 20) / 4 + 2 * A))
    return Ascent(pi.copy(), V, np.minimum(np.arange(rows) * every, steps)), direction


def _discounted_blocks(mdp: MDP) -> Array:
    """γP as ``[block, s′, a, lane]``."""
    G = aligned((padded(mdp.S) // LANES, mdp.S, mdp.A, LANES))
    for block, first in zip(G, range(0, mdp.S, LANES), strict=True):
        block[..., : mdp.S - first] = mdp.gamma * mdp.P[first : first + LANES].T
    return G
