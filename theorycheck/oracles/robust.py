"""Worst cases by other methods: the primal programmes, moving mass by hand, and enumeration."""

import itertools
from collections.abc import Sequence

import numpy as np

from theorycheck.errors import Inaccurate, InputError
from theorycheck.exact.markers import floats_only
from theorycheck.mdp.checks import Array
from theorycheck.mdp.model import MDP
from theorycheck.oracles.convex import optimum
from theorycheck.oracles.planning import TIGHT, deterministic_policies, solved_values


@floats_only("it solves a convex programme in floats")
def primal(p: Array, V: Array, sigma: float, divergence: str = "tv") -> float:
    """min qV over the distributions q within ``sigma`` of ``p``, as written, by cvxpy.

    HiGHS solves total variation to about 10⁻¹⁰ of the span of V, and Clarabel the others to about 10⁻⁶.
    """
    import cvxpy as cp

    if divergence not in ("tv", "chi2", "kl"):
        raise InputError(f"divergence must be 'tv', 'chi2' or 'kl', not {divergence!r}")
    if divergence != "tv":
        p, V = p[p > 0], V[p > 0]
    low, span = V.min(), np.ptp(V)
    if sigma == 0 or span == 0:
        return float(p @ V)
    q = cp.Variable(len(p), nonneg=True)
    if divergence == "tv":
        ball = cp.norm1(q - p) / 2 <= sigma
    elif divergence == "chi2":
        ball = cp.norm2(cp.multiply(q - p, 1 / np.sqrt(p))) <= np.sqrt(sigma)
    elif sigma < 1e-6:
        raise Inaccurate("Clarabel cannot resolve a Kullback–Leibler radius below 1e-6")
    else:
        ball = cp.sum(cp.rel_entr(q, p)) <= sigma
    problem = cp.Problem(cp.Minimize((V - low) / span @ q), [cp.sum(q) == 1, ball])
    return float(
        low + span * (optimum(problem, "HIGHS", **TIGHT) if divergence == "tv" else optimum(problem))
    )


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
