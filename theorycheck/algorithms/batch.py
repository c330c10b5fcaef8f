"""Solving many models of one shape in a single call."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.algorithms.chains import SMALL, rounding_in
from theorycheck.algorithms.planning import FAR_SIGHTED, Solution, solve
from theorycheck.algorithms.tables import read_only
from theorycheck.algorithms.trials import Spans, run_trials
from theorycheck.errors import InputError
from theorycheck.exact.markers import floats_only
from theorycheck.kernels.batch import iterate_many
from theorycheck.kernels.simd import LANES
from theorycheck.mdp.model import MDP
from theorycheck.validation import Array, as_array, as_discount, as_distributions, as_numbers


@floats_only("a batch is solved in floats; solve its models one by one")
def solve_batch(P: ArrayLike, r: ArrayLike, gamma: ArrayLike) -> Solution:
    """`solve` for many discounted models of one shape, in floats. Every state offers every action.

    Args:
        P: The kernels ``[model, s, a, s']``.
        r: The rewards ``[model, s, a]``.
        gamma: One discount in [0, 1), or one for each, ``[model]``.

    Returns:
        ``V[model, s]``, ``Q[model, s, a]`` and ``policy[model, s]``.

    Example:
        A reward of 1 in every step is worth 1/(1−γ).

        >>> import theorycheck as tc
        >>> tc.solve_batch(P=[[[[1]]]] * 2, r=[[[1]]] * 2, gamma=[0.5, 0.75]).V[:, 0]
        array([2., 4.])
    """
    kernels = as_numbers(P, "P")
    if kernels.ndim != 4 or kernels.shape[1] != kernels.shape[3] or kernels.size == 0:
        raise InputError(f"P must have shape (models, S, A, S), not {kernels.shape}")
    n, S, A, _ = kernels.shape
    rewards, gammas = read_only(as_array(r, "r", (n, S, A))), as_array(gamma, "gamma")
    if gammas.shape not in [(), (n,)]:
        raise InputError(f"gamma must be one number or {n} of them, not an array of shape {gammas.shape}")
    as_discount(gammas.min())
    MDP([[[1.0]]], [[max(rewards.max(), -rewards.min())]], gammas.max())  # valid only if every model is
    gammas, V, Q, policy = (
        np.full(n, gammas),
        np.empty((n, S)),
        np.empty((n, S, A)),
        np.empty((n, S), np.int64),
    )
    alone = gammas > FAR_SIGHTED

    def job(P: Array, part: slice, spans: Spans) -> bool:
        next(spans)
        return iterate_many(
            P[part], rewards[part], gammas[part], rounding_in(S), V[part], Q[part], policy[part]
        )

    def solved(P: Array) -> bool:
        work, cost = functools.partial(job, read_only(P)), S * S * (A + S) / 8
        return all(run_trials(work, trials=n, steps=1, cost=cost, lanes=LANES))

    if S > SMALL or not solved(kernels):  # the kernel checks rows as it goes; this mends them or says why not
        kernels = as_distributions(kernels, "P", axes=("model", "state", "action"))
        if S > SMALL or not solved(kernels):
            alone[:] = True
    for i in np.flatnonzero(alone):
        best = solve(MDP(kernels[i], rewards[i], gammas[i]))
        V[i], Q[i], policy[i] = best.V, best.Q, best.policy
    return Solution(V, Q, policy)
