"""Planning by other methods: linear programmes, enumeration and the defining series.

All are exact in a replay. Policies are tables of probabilities unless named
``actions``, and Q tables are finite: an unoffered action has the value of the one that it copies.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from theorycheck.errors import InputError
from theorycheck.exact.markers import roundoff, widen
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.oracles.convex import optimum
from theorycheck.validation import Array

TIGHT = {
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
    "small_matrix_value": 1e-12,
}

_MOST = 100_000


def _flow(mdp: MDP) -> Array:
    """The matrix ``[pair, s']`` of 1{s = s′} − γP(s′|s, a)."""
    return (np.eye(mdp.S)[:, None, :] - mdp.gamma * mdp.P).reshape(-1, mdp.S)


def lp_values(mdp: MDP) -> Array:
    """V*, as the least V with V(s) ≥ r(s, a) + γP_{s,a}V for every pair."""
    if mdp.exact:
        from theorycheck.exact.library.programmes import common_solution

        return common_solution([1] * mdp.S, -_flow(mdp), -mdp.r.ravel(), bounds=(None, None)).x
    import cvxpy as cp

    V, scale = cp.Variable(mdp.S), np.abs(mdp.r).max() or 1.0
    optimum(cp.Problem(cp.Minimize(cp.sum(V)), [_flow(mdp) @ V >= mdp.r.ravel() / scale]), "HIGHS", **TIGHT)
    return scale * V.value


def lp_occupancy(mdp: MDP, rho: Array) -> Array:
    """An optimal occupancy ``[s, a]``: the flow from ``rho`` that collects the most reward.

    A replay ends where several are optimal, since it cannot know which one the float solver chose.
    """
    if mdp.exact:
        return (1 - mdp.gamma) * _exact_flow(mdp, rho).x.reshape(mdp.r.shape)
    import cvxpy as cp

    d, scale = cp.Variable(mdp.r.size, nonneg=True), np.abs(mdp.r).max() or 1.0
    constraints = [_flow(mdp).T @ d == rho, cp.multiply(~mdp.offered.ravel(), d) == 0]
    optimum(cp.Problem(cp.Maximize(mdp.r.ravel() / scale @ d), constraints), "HIGHS", **TIGHT)
    return (1 - mdp.gamma) * d.value.reshape(mdp.r.shape)


def lp_reward(mdp: MDP, rho: Array) -> Any:
    """The reward that an optimal occupancy collects. It replays even where several are optimal."""
    if mdp.exact:
        return -(1 - mdp.gamma) * _exact_flow(mdp, rho).fun
    return (lp_occupancy(mdp, rho) * mdp.r).sum()


def _exact_flow(mdp: MDP, rho: Array) -> Any:
    from theorycheck.exact.library.programmes import common_solution

    bounds = [(0, None if offered else 0) for offered in mdp.offered.ravel()]
    return common_solution(-mdp.r.ravel(), A_eq=_flow(mdp).T, b_eq=rho, bounds=bounds)


def deterministic_policies(mdp: MDP | FiniteHorizonMDP, steps: int = 1) -> Array:
    """Every choice of offered actions, ``[policy, steps · S]``, in lexicographic order."""
    choices = [np.flatnonzero(row).tolist() for row in mdp.offered] * int(steps)
    policies = list(itertools.islice(itertools.product(*choices), _MOST + 1))
    if len(policies) > _MOST:
        raise InputError(f"the model has more than {_MOST:,} deterministic policies, too many to enumerate")
    return np.array(policies, dtype=np.int64)


def induced_chain(mdp: MDP, pi: Array) -> tuple[Array, Array]:
    """P_π and r_π."""
    return (pi[..., None] * mdp.P).sum(axis=1), (pi * mdp.r).sum(axis=1)


def solved_values(P: Array, r: Array, gamma: float) -> Array:
    """(I − γP)⁻¹r by a general linear solve, for chains ``P[..., s, s']`` and rewards ``r[..., s]``."""
    return np.linalg.solve(np.eye(P.shape[-1]) - gamma * P, r[..., None])[..., 0]


def enumerated_values(mdp: MDP) -> Array:
    """``V[policy, s]`` for each of `deterministic_policies`. Its maximum over policies is V*."""
    states, actions = np.arange(mdp.S), deterministic_policies(mdp)
    return solved_values(mdp.P[states, actions], mdp.r[states, actions], mdp.gamma)


def enumerated_q(mdp: MDP) -> Array:
    """Q*, as the largest Q^π over all deterministic policies."""
    return mdp.r + mdp.gamma * (mdp.P @ enumerated_values(mdp).T).max(axis=2)


def visits_series(mdp: MDP, pi: Array) -> Array:
    """Σ γᵗP_πᵗ, with the number of terms doubled until the tail is below rounding (2⁻⁶⁴ in a replay)."""
    step = mdp.gamma * induced_chain(mdp, pi)[0]
    total, tail = np.eye(mdp.S), mdp.gamma
    if mdp.exact:
        step = widen(step, 2.0**-200)  # balls, since the rationals would double in length each time
    while tail > (roundoff() or 2.0**-64):
        total, step, tail = total + step @ total, step @ step, tail * tail
        tail = widen(tail, 2.0**-200)
    return widen(total, tail * mdp.h)


def series_values(mdp: MDP, pi: Array) -> Array:
    """V^π from its definition (3)."""
    return visits_series(mdp, pi) @ (pi * mdp.r).sum(axis=1)


def series_occupancy(mdp: MDP, pi: Array, rho: Array) -> Array:
    """The occupancy ``[s, a]`` from its definition (7)."""
    return (1 - mdp.gamma) * (rho @ visits_series(mdp, pi))[:, None] * pi


def path_values(mdp: FiniteHorizonMDP) -> Array:
    """``V[policy, t, s]`` from (8), summed over all paths, for each of ``deterministic_policies(mdp, H)``."""
    actions = deterministic_policies(mdp, mdp.H).reshape(-1, mdp.H, mdp.S)

    def paths(t: int, s: int, chance: Array, earned: Array) -> Iterator[Array]:
        earned = earned + mdp.r[t, s, actions[:, t, s]]
        if t == mdp.H - 1:
            yield chance * earned
        else:
            for j in range(mdp.S):
                yield from paths(t + 1, j, chance * mdp.P[t, s, actions[:, t, s], j], earned)

    V, one = np.zeros(actions.shape), np.ones(len(actions))
    for t, s in np.ndindex(mdp.H, mdp.S):
        V[:, t, s] = sum(paths(t, s, one, 0 * one))
    return V
