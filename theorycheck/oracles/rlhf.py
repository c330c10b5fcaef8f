"""The optimisation problems of RLHF as exponential-cone programmes, solved by Clarabel.

Equation numbers are those of Chi, Chen and Wei. The arguments are validated arrays.
"""

import numpy as np

from theorycheck.exact.markers import floats_only
from theorycheck.oracles.convex import optimum
from theorycheck.validation import Array


@floats_only("a cone solver works in floating point")
def best_kl_policy(r: Array, beta: float, pi_ref: Array, rho: Array) -> tuple[Array, float]:
    """The maximiser (82) and the maximum (86) of J(r, π), with no use of their closed forms."""
    import cvxpy as cp

    pi = cp.Variable(r.shape, nonneg=True)
    value = rho @ cp.sum(cp.multiply(pi, r) - beta * cp.rel_entr(pi, pi_ref), axis=1)
    most = optimum(cp.Problem(cp.Maximize(value), [cp.sum(pi, axis=1) == 1]))
    return pi.value, most


@floats_only("a cone solver works in floating point")
def pessimistic_reward(
    wins: Array,
    beta: float,
    alpha: float,
    pi_ref: Array,
    pi_cal: Array,
    rho: Array,
    features: Array | None = None,
    bound: float | None = None,
) -> tuple[Array, float]:
    """The minimiser in (87) and the minimum of ℓ(r) + α·J*(r), problem (92). α = 0 gives the MLE."""
    import cvxpy as cp

    X, Y = pi_ref.shape
    phi = np.eye(X * Y) if features is None else features.reshape(X * Y, -1)
    theta, shift = cp.Variable(phi.shape[1]), cp.Variable()
    r = phi @ theta + shift
    x, y, z = np.nonzero(wins)
    loss = wins[x, y, z] @ cp.logistic(r[x * Y + z] - r[x * Y + y]) if len(x) else 0
    value = beta * rho @ cp.log_sum_exp(cp.reshape(r, (X, Y), order="C") / beta + np.log(pi_ref), axis=1)
    constraints = [(rho[:, None] * pi_cal).ravel() @ r == 0]
    if bound is not None:
        constraints.append(cp.abs(theta) <= bound)
    least = optimum(cp.Problem(cp.Minimize(loss + alpha * value if alpha else loss), constraints))
    return r.value.reshape(X, Y), least
