"""Solving many models of one shape in a single call."""

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.algorithms.chains import SMALL, tie_tolerance
from theorycheck.algorithms.planning import Solution, solve
from theorycheck.algorithms.trials import Spans, run_trials
from theorycheck.errors import InputError
from theorycheck.exact.markers import floats_only
from theorycheck.kernels.planning import iterate_many
from theorycheck.kernels.tables import is_stochastic
from theorycheck.mdp.checks import Array, as_array, as_distributions, as_numbers
from theorycheck.mdp.model import MDP


@floats_only("a batch is solved in floats; solve its models one by one")
def solve_batch(P: ArrayLike, r: ArrayLike, gamma: ArrayLike) -> Solution:
    """`solve` for the stacked models ``P[model, s, a, s']`` and ``r[model, s, a]``, with one γ or one each.

    The results have a leading axis for the model.
    """
    kernels = as_numbers(P, "P")
    if kernels.ndim != 4 or kernels.shape[1] != kernels.shape[3] or kernels.size == 0:
        raise InputError(f"P must have shape (models, S, A, S), not {kernels.shape}")
    n, S, A, _ = kernels.shape
    if not is_stochastic(_read_only(kernels).reshape(-1, S)):
        kernels = as_distributions(kernels, "P", axes=("model", "state", "action"))
    kernels, rewards = _read_only(kernels), _read_only(as_array(r, "r", (n, S, A)))
    gammas = as_array(gamma, "gamma")
    if gammas.shape not in [(), (n,)]:
        raise InputError(f"gamma must be one number or {n} of them, not an array of shape {gammas.shape}")
    gammas = np.full(n, gammas)
    # The model with the most extreme rewards and discounts is valid only if all are.
    for extreme in (gammas.min(), gammas.max()):
        MDP([[[1.0]]], [[max(rewards.max(), -rewards.min())]], extreme)
    V, Q, policy = np.empty((n, S)), np.empty((n, S, A)), np.empty((n, S), np.int64)
    eps = tie_tolerance(MDP(kernels[0], rewards[0], gammas[0]))

    def job(part: slice, spans: Spans) -> None:
        for _ in spans:
            if S <= SMALL:
                iterate_many(kernels[part], rewards[part], gammas[part], eps, V[part], Q[part], policy[part])
                continue
            for i in range(part.start, part.stop):
                best = solve(MDP(kernels[i], rewards[i], gammas[i]))
                V[i], Q[i], policy[i] = best.V, best.Q, best.policy

    run_trials(job, trials=n, steps=1, cost=2 * S * S * (A + min(S, SMALL)))
    return Solution(V, Q, policy)


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
