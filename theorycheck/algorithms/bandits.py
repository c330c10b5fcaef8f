"""The two UCB rules of Dean's Lecture 22: for a multi-armed bandit, and for a linear contextual one."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.algorithms.tables import check_room
from theorycheck.algorithms.trials import Spans, as_seed, run_trials
from theorycheck.errors import InputError
from theorycheck.exact.markers import floats_only
from theorycheck.kernels.bandits import pull_linear_ucb, pull_ucb
from theorycheck.kernels.random import streams
from theorycheck.kernels.sampling import alias_tables
from theorycheck.validation import Array, as_array, as_count, as_distributions, as_real


@dataclass(frozen=True, eq=False)
class Pulls:
    """``arms``, ``rewards`` and ``regret`` as ``[trial, t]``. A pull's regret is the gap μ* − μ_a."""

    arms: Array
    rewards: Array
    regret: Array


@dataclass(frozen=True, eq=False)
class ContextualPulls(Pulls):
    """With the number of each context drawn, ``[trial, t]``, and the estimates ``theta[trial, a, i]``."""

    contexts: Array
    theta: Array


@floats_only("the rewards are drawn at random")
def ucb(means: ArrayLike, *, steps: int, trials: int = 1, seed: int = 0, C: float | None = None) -> Pulls:
    """Pull argmax μ̂_a + √(C/N_a) on Bernoulli arms, with untried arms first and ties broken at random.

    ``C`` defaults to log T, at which each confidence bound fails with probability at most 1/T².

    Args:
        means: Each arm's probability of paying 1, ``[a]``.
        steps: The number T of pulls.
        trials: The number of independent runs.
        seed: Fixes the random draws.
        C: The constant in the bonus. At the default, log T, each upper bound fails with probability at most
            1/T².

    Returns:
        The ``arms`` pulled, their ``rewards``, and their gaps μ* − μ_a as ``regret``, each ``[trial, t]``.

    Example:
        The first three pulls try each arm once, so their regret is the sum of the gaps.

        >>> import theorycheck as tc
        >>> float(tc.ucb([0.25, 0.5, 0.75], steps=3).regret.sum())
        0.75
    """
    means = as_array(means, "means").copy()
    if means.ndim != 1 or means.size == 0 or means.min() < 0 or means.max() > 1:
        raise InputError("means must list at least one arm's probability of reward, each in [0, 1]")
    steps, trials, arms, rewards = _outputs(steps, trials)
    width = math.log(steps) if C is None else as_real(C, "C", 0)
    states, shape = streams(as_seed(seed), trials), (trials, len(means))
    pulls, totals, index = np.zeros(shape), np.zeros(shape), np.full(shape, np.inf)

    def job(part: slice, spans: Spans) -> None:
        for start, stop in spans:
            for i in range(part.start, part.stop):
                out = arms[i, start:stop], rewards[i, start:stop]
                pull_ucb(means, width, states[i], pulls[i], totals[i], index[i], *out)

    run_trials(job, trials=trials, steps=steps, cost=20 + len(means))
    return Pulls(arms, rewards, means.max() - means[arms])


@floats_only("the contexts and rewards are drawn at random")
def linear_ucb(
    theta: ArrayLike,
    contexts: ArrayLike,
    *,
    steps: int,
    trials: int = 1,
    seed: int = 0,
    weights: ArrayLike | None = None,
    noise: float = 1.0,
    alpha: float = 1.0,
    ridge: float = 1.0,
) -> ContextualPulls:
    """See a context x, and pull argmax θ̂_aᵀx + α√(xᵀA_a⁻¹x), where A_a = λI + Σxxᵀ over the pulls of a.

    θ̂_a is the ridge estimate. Arm a pays θ_aᵀx plus Gaussian noise.

    Args:
        theta: The true parameters ``[a, i]``.
        contexts: The possible contexts ``[n, i]``, of which each step draws one.
        steps: The number of pulls.
        trials: The number of independent runs.
        seed: Fixes the random draws.
        weights: The probability ``[n]`` of each context, uniform by default.
        noise: The standard deviation of the noise.
        alpha: The bonus's α ≥ 0.
        ridge: The regulariser λ > 0.

    Returns:
        The ``arms``, ``rewards`` and ``regret`` of the pulls and the row numbers of their ``contexts``, each
        ``[trial, t]``, and the last estimates ``theta[trial, a, i]``.
    """
    theta, contexts = as_array(theta, "theta"), as_array(contexts, "contexts").copy()
    if not (
        theta.ndim == contexts.ndim == 2
        and theta.shape[1] == contexts.shape[1]
        and theta.size * contexts.size
    ):
        raise InputError(
            f"theta and contexts must have shapes (A, d) and (n, d), not {theta.shape} and {contexts.shape}"
        )
    (A, d), n = theta.shape, len(contexts)
    law = alias_tables(np.full(n, 1 / n) if weights is None else as_distributions(weights, "weights", (n,)))
    alpha, noise = as_real(alpha, "alpha", 0), as_real(noise, "noise", 0)
    ridge = as_real(ridge, "ridge", 1e-100)
    if math.sqrt(ridge) < 1e-6 * abs(contexts).max():  # the updates of A⁻¹ would cancel to nothing
        raise InputError(
            f"ridge must be at least 1e-12 of the largest squared entry of contexts, not {ridge:g}"
        )
    steps, trials, arms, rewards = _outputs(steps, trials)
    check_room(trials * A * d * d, "ask for fewer trials")
    means, states, seen = contexts @ theta.T, streams(as_seed(seed), trials), np.zeros_like(arms)
    inverse, estimate = np.tile(np.eye(d) / ridge, (trials, A, 1, 1)), np.zeros((trials, A, d))

    def job(part: slice, spans: Spans) -> None:
        scratch = np.zeros((A, d)), np.zeros(A)
        for start, stop in spans:
            for i in range(part.start, part.stop):
                learner = states[i], inverse[i], estimate[i], *scratch
                out = seen[i, start:stop], arms[i, start:stop], rewards[i, start:stop]
                pull_linear_ucb(means, contexts, law, alpha, noise, *learner, *out)

    run_trials(job, trials=trials, steps=steps, cost=50 + A * d * d)
    return ContextualPulls(arms, rewards, means.max(axis=1)[seen] - means[seen, arms], seen, estimate)


def _outputs(steps: int, trials: int) -> tuple[int, int, Array, Array]:
    steps, trials = as_count(steps, "steps", 1), as_count(trials, "trials", 1)
    check_room(3 * trials * steps, "ask for fewer trials or steps")
    return steps, trials, np.zeros((trials, steps), np.int64), np.zeros((trials, steps))
