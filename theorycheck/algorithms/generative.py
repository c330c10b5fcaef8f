"""Sampling from a generative model, and model-based planning on the samples (Chi, Chen and Wei, §3.1–3.2)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from theorycheck.algorithms.batch import solve_batch
from theorycheck.algorithms.planning import Solution, solve
from theorycheck.algorithms.tables import as_discounted, check_room, fill_unoffered, masked, offered_actions
from theorycheck.algorithms.trials import Spans, as_seed, run_trials
from theorycheck.errors import InputError
from theorycheck.exact.markers import floats_only
from theorycheck.kernels.counts import (
    BATCH,
    condition,
    count_by_binomials,
    count_by_draws,
    fill_uniform,
    scratch,
)
from theorycheck.kernels.random import streams
from theorycheck.kernels.sampling import alias_tables
from theorycheck.mdp.model import MDP
from theorycheck.mdp.sparse import SparseMDP
from theorycheck.validation import MAX_ENTRIES, Array, as_array, as_count, as_real, floats

SAMPLES = "it draws random samples"
_BLOCK = 2e7  # nanoseconds of counting that are never split


@dataclass(frozen=True, eq=False)
class PlugIn(Solution):
    """Each trial's solution of its empirical model, and the rewards ``r[trial, s, a]`` that it used."""

    r: Array


@floats_only(SAMPLES)
def sample_counts(mdp: MDP, *, samples: int, trials: int = 1, seed: int = 0) -> Any:
    """Draw next states (16) from every pair of a generative model, and count them.

    Args:
        mdp: A discounted model.
        samples: The number of draws from each pair. The cost does not grow with it.
        trials: The number of independent runs.
        seed: Fixes the random draws.

    Returns:
        ``counts[trial, s, a, s']``. Actions that a state does not offer have no counts. If a `SparseMDP` is
        too large for that table, each trial is instead a SciPy matrix like its ``transitions``.
    """
    samples, trials = as_count(samples, "samples"), as_count(trials, "trials", 1)
    if isinstance(mdp, SparseMDP):
        check_room(trials * mdp.transitions.nnz, "ask for fewer trials")
        drawn = list(_sparse_counts(mdp, samples, trials, seed))
        if trials * mdp.r.size * mdp.S > MAX_ENTRIES:
            return drawn
        return np.stack([counts.toarray() for counts in drawn]).reshape(trials, mdp.S, mdp.A, mdp.S)
    check_room(trials * as_discounted(mdp).P.size, "ask for fewer trials")
    counts = np.zeros((trials, mdp.S, mdp.A, mdp.S), np.int64)

    def keep(part: slice, found: Array) -> None:
        counts[part, mdp.offered] = found

    map_counts(keep, mdp, samples, streams(as_seed(seed), trials))
    return counts


def empirical_mdp(mdp: MDP, counts: ArrayLike) -> MDP:
    """The empirical model (18): P̂(s′|s, a) = N(s, a, s′)/N(s, a).

    Args:
        mdp: A discounted model, for its rewards, discount and action sets.
        counts: N as ``[s, a, s']``, or as `sample_counts` gives it for a sparse model. It needs a sample
            at every offered pair.

    Returns:
        ``mdp`` with the kernel P̂.
    """
    if isinstance(mdp, SparseMDP):
        return _sparse_estimate(mdp, counts)
    counts = as_array(counts, "counts", as_discounted(mdp).P.shape)
    counts = np.where(mdp.offered[..., None], counts, 1.0)
    if (unusable := (floats(counts) < 0).any(axis=-1) | ~floats(counts).any(axis=-1)).any():
        s, a = np.argwhere(unusable)[0]
        raise InputError(f"counts at state {s}, action {a} must hold a sample and no negative entry")
    return mdp.replace(P=counts / counts.sum(axis=-1, keepdims=True))


@floats_only(SAMPLES)
def model_based(mdp: MDP, *, samples: int, trials: int = 1, seed: int = 0, xi: float = 0.0) -> PlugIn:
    """Algorithm 1: solve the `empirical_mdp` of the draws that `sample_counts` makes.

    Args:
        mdp: The discounted model that is sampled.
        samples: The number of draws from each pair.
        trials: The number of independent runs.
        seed: Fixes the random draws.
        xi: With ξ > 0 this is Algorithm 2, which first adds Unif(0, ξ) to each reward (20). A perturbation
            below the last digit of a reward is lost, and ties then go to the lowest-numbered action.

    Returns:
        ``V[trial, s]``, ``Q[trial, s, a]``, ``policy[trial, s]`` and the rewards used, ``r[trial, s, a]``.
        The values are those of the empirical model, not the policy's true ones.
    """
    samples, trials = as_count(samples, "samples", 1), as_count(trials, "trials", 1)
    if not isinstance(mdp, SparseMDP):
        as_discounted(mdp)
    check_room(2 * trials * mdp.S * (mdp.A + 1), "ask for fewer trials")
    xi, states = as_real(xi, "xi", 0, 1e300 * (1 - mdp.gamma)), streams(as_seed(seed), trials)
    V, policy = np.empty((trials, mdp.S)), np.empty((trials, mdp.S), np.int64)
    Q, r = np.empty((2, trials, mdp.S, mdp.A))
    if isinstance(mdp, SparseMDP):
        noise = np.random.default_rng([as_seed(seed), 1])
        for trial, counts in enumerate(_sparse_counts(mdp, samples, trials, seed)):
            r[trial] = mdp.r + xi * noise.random(mdp.r.shape)
            best = solve(_sparse_estimate(mdp.replace(r=r[trial]), counts))
            V[trial], Q[trial], policy[trial] = best.V, best.Q, best.policy
        return PlugIn(V, Q, policy, masked(mdp, r))
    rows = pair_rows(mdp)

    def plan(part: slice, counts: Array) -> None:
        noise = np.empty(counts.shape[:2])
        fill_uniform(states[part], noise)
        r[part] = mdp.r + xi * noise[:, rows]
        best = solve_batch((counts / samples).take(rows, axis=1), r[part], mdp.gamma)
        V[part], Q[part], policy[part] = best.V, best.Q, best.policy

    map_counts(plan, mdp, samples, states, extra=10 * mdp.P.size)
    return PlugIn(V, masked(mdp, Q), offered_actions(mdp, policy), masked(mdp, r))


def _sparse_counts(mdp: SparseMDP, samples: int, trials: int, seed: int) -> Iterator[Any]:
    rows, rng = mdp.transitions, np.random.default_rng(as_seed(seed))
    lengths = np.diff(rows.indptr)
    for _ in range(trials):
        counts = np.zeros(rows.nnz, np.int64)
        for length in np.unique(lengths[lengths > 0]):  # rows of one length are drawn in one call
            cells = rows.indptr[:-1][lengths == length, None] + np.arange(length)
            counts[cells] = rng.multinomial(samples, rows.data[cells])
        yield scipy.sparse.csr_array((counts, rows.indices.copy(), rows.indptr.copy()), rows.shape)


def _sparse_estimate(mdp: MDP, counts: Any) -> SparseMDP:
    if not scipy.sparse.issparse(counts):
        counts = as_array(counts, "counts", (mdp.S, mdp.A, mdp.S)).reshape(-1, mdp.S)
    elif counts.shape != (mdp.r.size, mdp.S):
        raise InputError(
            f"counts must have shape {(mdp.r.size, mdp.S)}, a row for each pair, not {counts.shape}"
        )
    rows = scipy.sparse.csr_array(counts, dtype=float, copy=True)
    visits = rows.sum(axis=1)
    if (unusable := mdp.offered.ravel() & ~(visits > 0)).any():
        s, a = divmod(int(unusable.argmax()), mdp.A)
        raise InputError(f"counts at state {s}, action {a} must hold a sample and no negative entry")
    rows.data /= np.repeat(np.where(visits > 0, visits, 1), np.diff(rows.indptr))
    return SparseMDP(rows, mdp.r, mdp.gamma, mdp.allowed)


def pair_rows(mdp: MDP) -> Array:
    """The place ``[s, a]`` of each pair among those offered. Any other has that of the pair it copies."""
    return fill_unoffered(mdp.offered.cumsum().reshape(mdp.S, mdp.A) - 1, mdp.offered)


def map_counts(
    use: Callable[[slice, Array], None], mdp: MDP, samples: int, states: Array, extra: float = 0.0
) -> None:
    """Call ``use(part, counts[trial, offered pair, s'])`` on each chunk of trials, advancing ``states``.

    ``extra`` is roughly the nanoseconds that ``use`` spends on a trial.
    """
    rows = mdp.P[mdp.offered]
    successors = int(np.count_nonzero(rows != 0))
    # Up to about 27 samples for each successor are drawn one by one. To move that changes what a seed draws.
    if direct := 3 * samples * len(rows) < 80 * successors:
        tables, cost = alias_tables(rows), samples + 4.0 * mdp.S
    else:
        condition(rows)
        cost = 12 * successors / len(rows) + 4 * mdp.S
    block = min(len(rows), BATCH * max(1, int(_BLOCK / (BATCH * cost))))

    def job(part: slice, spans: Spans) -> None:
        counts = np.zeros((part.stop - part.start, *rows.shape), np.int64)
        for start, stop in spans:
            some = slice(start * block, stop * block)
            if direct:
                count_by_draws(tables[some], samples, states[part], counts, some.start)
            else:
                count_by_binomials(rows[some], samples, states[part], counts, some.start, *scratch())
        use(part, counts)

    run_trials(job, trials=len(states), steps=-(-len(rows) // block), cost=block * cost + extra)
