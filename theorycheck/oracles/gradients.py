"""Policy optimisation by other methods: differentiation of the linear solve, and convex programmes.

Policies are tables ``[s, a]``. Nothing here uses the policy gradient theorem or a closed-form update.
"""

from collections.abc import Callable

import numpy as np

from theorycheck.errors import Inaccurate
from theorycheck.exact.markers import floats_only, widen
from theorycheck.mdp.model import MDP
from theorycheck.oracles.convex import optimum
from theorycheck.validation import Array


def value(mdp: MDP, pi: Array, rho: Array, tau: float = 0) -> Array:
    """V_τ^π(ρ) by a linear solve, for a stack ``pi[..., s, a]`` that may be complex or off the simplex."""
    reward = mdp.r - tau * np.log(np.where(pi == 0, 1.0, pi)) if tau else mdp.r
    system = np.eye(mdp.S) - mdp.gamma * (pi[..., None] * mdp.P).sum(axis=-2)
    return np.linalg.solve(system, (pi * reward).sum(axis=-1, keepdims=True))[..., 0] @ rho


def differentiate(mdp: MDP, f: Callable[[Array], Array]) -> Array:
    """The gradient at 0 of a function of a stack of shifts ``[..., s, a]``, by a complex step.

    A replay has no complex numbers. It takes central differences of step ε = 2⁻¹⁶⁰, whose error is of order
    ε² times the third derivative of a value, and widens them by ε·h⁴·(1 + max |r|).
    """
    units = np.eye(mdp.S * mdp.A).reshape(-1, mdp.S, mdp.A)
    if not mdp.exact:
        return (f(1e-100j * units).imag * 1e100).reshape(mdp.S, mdp.A)
    step = 0.5**160
    slopes = (f(step * units) - f(-step * units)) / (2 * step)
    return widen(slopes.reshape(mdp.S, mdp.A), step * mdp.h**4 * (1 + abs(mdp.r).max()))


def tilt(pi: Array, shift: Array) -> Array:
    """The softmax policy whose logits are log π + ``shift``."""
    weights = pi * np.exp(shift)
    return weights / weights.sum(axis=-1, keepdims=True)


def gradient_in_policy(mdp: MDP, pi: Array, rho: Array) -> Array:
    """∂V(ρ)/∂π(s, a), with V extended off the simplex by the linear solve."""
    return np.where(mdp.offered, differentiate(mdp, lambda shift: value(mdp, pi + shift, rho)), 0.0)


def gradient_in_logits(mdp: MDP, pi: Array, rho: Array, tau: float = 0) -> Array:
    """∂V_τ(ρ)/∂θ(s, a) at θ = log π."""
    return differentiate(mdp, lambda shift: value(mdp, tilt(pi, shift), rho, tau))


def softmax_scores(pi: Array) -> Array:
    """∂log π(a|s)/∂θ(s′, a′), as ``[(s, a), (s′, a′)]``."""
    S, A = pi.shape
    return np.eye(S * A) - np.repeat(np.repeat(np.eye(S), A, axis=0), A, axis=1) * pi.ravel()


def natural_gradient(mdp: MDP, pi: Array, rho: Array, tau: float = 0) -> Array:
    """F†∇V_τ(ρ) of (60), with the Fisher matrix written out and its Moore–Penrose pseudoinverse."""
    chain = (pi[..., None] * mdp.P).sum(axis=1)
    d = (np.linalg.solve(np.eye(mdp.S) - mdp.gamma * chain.T, (1 - mdp.gamma) * rho)[:, None] * pi).ravel()
    scores, gradient = softmax_scores(pi), gradient_in_logits(mdp, pi, rho, tau).ravel()
    fisher = scores.T @ (d[:, None] * scores)
    if mdp.exact:
        return _least_norm_solution(fisher, gradient).reshape(pi.shape)
    if d[d != 0].min() < 1e-4:
        raise Inaccurate("a pair is visited too rarely for the Fisher matrix to be inverted accurately")
    return (np.linalg.pinv(fisher, hermitian=True, rtol=1e-10) @ gradient).reshape(pi.shape)


def _least_norm_solution(F: Array, g: Array) -> Array:
    """F†g for a symmetric rational F: solve within its range, which Gram–Schmidt finds exactly."""
    basis: list[Array] = []
    for row in F:
        rest = row - sum(b * (b @ row) / (b @ b) for b in basis)
        if (rest != 0).any():
            basis.append(rest)
    if not basis:
        return 0 * g
    B = np.stack(basis)
    return B.T @ np.linalg.solve(B @ F @ B.T, B @ g)


@floats_only("a quadratic programme is solved in floating point")
def nearest_distributions(x: Array) -> Array:
    """The Euclidean projection of each row of ``x`` on the simplex, as a quadratic programme."""
    import cvxpy as cp

    p = cp.Variable(x.shape, nonneg=True)
    optimum(cp.Problem(cp.Minimize(cp.sum_squares(p - x)), [cp.sum(p, axis=1) == 1]))
    return p.value


@floats_only("a cone programme is solved in floating point")
def best_soft_policy(mdp: MDP, rho: Array, tau: float) -> tuple[Array, float]:
    """A maximiser of V_τ^π(ρ) and the maximum, from a concave programme over occupancies. Needs ρ > 0."""
    import cvxpy as cp

    S, A = mdp.S, mdp.A
    d = cp.Variable((S, A), nonneg=True)
    at_state = cp.sum(d, axis=1)
    entropy = -cp.sum(cp.rel_entr(d, cp.vstack([at_state] * A).T))
    arrivals = mdp.P.reshape(S * A, S).T @ cp.vec(d, order="C")
    constraints = [at_state == (1 - mdp.gamma) * rho + mdp.gamma * arrivals]
    if mdp.allowed is not None:
        constraints.append(d[~mdp.allowed] == 0)
    best = optimum(cp.Problem(cp.Maximize(cp.sum(cp.multiply(d, mdp.r)) + tau * entropy), constraints))
    return d.value / d.value.sum(axis=1, keepdims=True), mdp.h * best


@floats_only("a cone programme is solved in floating point")
def proximal_policy(pi: Array, Q: Array, tau: float, stiffness: float) -> Array:
    """In each state, the p that minimises −⟨p, Q⟩ − τ·entropy(p) + ``stiffness``·KL(p‖π). Needs π > 0."""
    import cvxpy as cp

    p = cp.Variable(pi.shape, nonneg=True)
    cost = -cp.multiply(p, Q) - tau * cp.entr(p) + stiffness * cp.rel_entr(p, pi)
    optimum(cp.Problem(cp.Minimize(cp.sum(cost)), [cp.sum(p, axis=1) == 1]))
    return p.value
