"""Worst cases by other methods: the primal programmes, moving mass by hand, and enumeration."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from theorycheck.errors import Inaccurate, InputError
from theorycheck.exact.markers import floats_only
from theorycheck.mdp.model import MDP
from theorycheck.oracles.convex import optimum
from theorycheck.oracles.planning import TIGHT, deterministic_policies, solved_values
from theorycheck.validation import Array, is_exact

_CONIC_ERROR = 1e-6  # of the span of V


def primal(p: Array, V: Array, sigma: float, divergence: str = "tv") -> Any:
    """min qV over the distributions q within ``sigma`` of ``p``, as written, by cvxpy.

    HiGHS solves total variation to about 10⁻¹⁰ of the span of V, and Clarabel the others to about 10⁻⁶.
    Under total variation ``p`` may be a stack of rows, and a replay finds the same minimum by `mass_moving`.
    """
    if divergence not in ("tv", "chi2", "kl"):
        raise InputError(f"divergence must be 'tv', 'chi2' or 'kl', not {divergence!r}")
    if divergence != "tv":
        return _conic_programme(p[p > 0], V[p > 0], sigma, divergence)
    return mass_moving(p, V, sigma) if is_exact(p) else _linear_programme(p, V, sigma)


@floats_only("it solves a linear programme in floats")
def _linear_programme(P: Array, V: Array, sigma: float) -> Array:
    import cvxpy as cp

    rows, cost = P.reshape(-1, len(V)), (V - V.min()) / (np.ptp(V) or 1.0)
    q = cp.Variable(rows.shape, nonneg=True)
    ball = [cp.sum(q, axis=1) == 1, cp.sum(cp.abs(q - rows), axis=1) / 2 <= sigma]
    optimum(cp.Problem(cp.Minimize(cp.sum(q @ cost)), ball), "HIGHS", **TIGHT)
    return V.min() + np.ptp(V) * (q.value.reshape(P.shape) @ cost)


@floats_only("it solves a conic programme in floats")
def _conic_programme(p: Array, V: Array, sigma: float, divergence: str) -> float:
    import cvxpy as cp

    if sigma == 0 or np.ptp(V) == 0:
        return float(p @ V)
    q = cp.Variable(len(p), nonneg=True)
    if divergence == "chi2":
        distance, radius = cp.norm2(cp.multiply(q - p, 1 / np.sqrt(p))), np.sqrt(sigma)
    elif sigma < 1e-6:
        raise Inaccurate("Clarabel cannot resolve a Kullback–Leibler radius below 1e-6")
    else:
        distance, radius = cp.sum(cp.rel_entr(q, p)), sigma
    cost = (V - V.min()) / np.ptp(V)
    least = optimum(cp.Problem(cp.Minimize(cost @ q), [cp.sum(q) == 1, distance <= radius]))
    # Beside a tiny probability, Clarabel can end outside the ball. The distance is convex, so this share of
    # the way back to p is enough to enter it.
    q.value = q.value / q.value.sum()
    if (1 - radius / max(distance.value, radius)) * (cost @ p - least) > _CONIC_ERROR:
        raise Inaccurate("Clarabel's answer lies outside the ball")
    return float(V.min() + np.ptp(V) * least)


def moved_mass(P: Array, order: Sequence[int] | Array, sigma: float) -> Array:
    """The rows of ``P`` with mass σ, or all there is, moved from the end of ``order`` to its first state."""
    lowest, *others = order
    q, left = P.copy(), sigma + 0 * P[..., 0]
    for state in reversed(others):
        taken = np.minimum(left, P[..., state])
        q[..., state] -= taken
        q[..., lowest] += taken
        left = left - taken
    return q


def mass_moving(P: Array, V: Array, sigma: float) -> Array:
    """min qV over the total-variation ball of each row ``P[..., s']``, exactly in a replay."""
    return moved_mass(P, np.argsort(V), sigma) @ V


def vertex_kernels(mdp: MDP, sigma: float) -> Array:
    """A kernel in the total-variation set for each ranking of the states. One is worst for any given V."""
    if mdp.S > 6:
        raise InputError(f"{mdp.S} states have too many rankings to enumerate; the limit is 6")
    return np.stack([moved_mass(mdp.P, order, sigma) for order in itertools.permutations(range(mdp.S))])


def enumerated_robust_values(mdp: MDP, sigma: float) -> Array:
    """V^{π,σ} of (65) as ``[policy, s]``: each deterministic policy at its worst over `vertex_kernels`."""
    states, actions = np.arange(mdp.S), deterministic_policies(mdp)
    chains = vertex_kernels(mdp, sigma)[:, states, actions]
    return solved_values(chains, mdp.r[states, actions] + 0 * chains[..., 0], mdp.gamma).min(axis=0)


def enumerated_robust_q(mdp: MDP, sigma: float) -> Array:
    """Q^{*,σ} of (66) under total variation: the best policy against its worst kernel, with no iteration."""
    V = enumerated_robust_values(mdp, sigma)
    return mdp.r + mdp.gamma * (vertex_kernels(mdp, sigma) @ V.T).min(axis=0).max(axis=-1)
