"""Offline RL (Chi, Chen and Wei, Section 5): datasets, concentrability and VI-LCB.

A dataset is the table ``counts[s, a, s']`` of its transitions, which is all that VI-LCB reads of it. A stack
``counts[trial, s, a, s']`` is many datasets, and gives results with the same leading axis.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import theorycheck.exact as exact
from theorycheck.algorithms.planning import occupancy, solve
from theorycheck.algorithms.tables import as_discounted, check_offered, fill_unoffered
from theorycheck.algorithms.trials import Spans, as_seed, run_trials
from theorycheck.errors import InputError
from theorycheck.exact.markers import floats_only, stays_float, widen
from theorycheck.kernels.offline import frequencies, iterate, penalties
from theorycheck.mdp.model import MDP, action_sets
from theorycheck.mdp.sparse import count_rows, is_matrix
from theorycheck.validation import (
    Array,
    as_array,
    as_count,
    as_discount,
    as_distributions,
    as_numbers,
    as_real,
    check_size,
    floats,
    is_exact,
)

BRANCHES = ("variance", "range", "cap")
"""The terms of the penalty (49), √(k·Var), 2kh and h, in the order in which `Pessimistic.branch` counts."""


@dataclass(frozen=True, eq=False)
class Pessimistic:
    """``Q[s, a]`` after some pessimistic backups, and the penalty term ``branch[s, a]`` of the last one.

    ``iterates[τ, s, a]``, for τ = 0, …, ``iterations``, is kept on request.
    """

    Q: Array
    branch: Array
    iterations: int
    iterates: Array | None = None

    @property
    def V(self) -> Array:
        """max_a Q(s, a)."""
        return self.Q.max(axis=-1)

    @property
    def policy(self) -> Array:
        """The greedy policy (51), with ties to the lowest-numbered action."""
        return self.Q.argmax(axis=-1)


class _Penalty(NamedTuple):
    """What (49) reads of each dataset: P̂[pair, s'], k[pair] = c_b·log(Nh/δ)/N(s, a), and N[trial].

    A sparse dataset has ``places``, as `iterate` takes them.
    """

    P: Array
    places: tuple[Array, Array] | None
    visits: Array
    k: Array
    N: Array
    gamma: float
    shape: tuple[int, ...]


@floats_only("it draws a random dataset")
def offline_dataset(
    mdp: MDP, behaviour: ArrayLike, samples: int, *, trials: int | None = None, seed: int = 0
) -> Array:
    """Independent transitions (43): (s, a) ~ d^b and s′ ~ P(·|s, a).

    Args:
        mdp: A discounted model.
        behaviour: The law d^b ``[s, a]`` of the data's pairs. The whole table sums to 1.
        samples: The number N of transitions. The time taken does not grow with it.
        trials: The number of datasets to stack. By default there is one, with no axis for it.
        seed: Fixes the random draws.

    Returns:
        ``counts[s, a, s']``, or with ``trials``, ``counts[trial, s, a, s']``.
    """
    law, samples = _as_behaviour(mdp, behaviour), as_count(samples, "samples", 1)
    stack = () if trials is None else (as_count(trials, "trials", 1),)
    check_size(mdp.S, mdp.A, *stack)
    return draw_counts(floats(law[..., None] * mdp.P), samples, stack, seed)


def draw_counts(joint: Array, samples: int, stack: tuple[int, ...], seed: int) -> Array:
    """How often each cell of the law ``joint`` comes up in independent draws, with leading axes ``stack``."""
    # NumPy gives the last cell whatever rounding leaves over, so that cell is the likeliest.
    p, cells = joint.ravel() / joint.sum(), np.flatnonzero(joint)
    cells = cells[np.argsort(p[cells], kind="stable")]
    counts = np.zeros((*stack, p.size), np.int64)
    counts[..., cells] = np.random.default_rng(as_seed(seed)).multinomial(samples, p[cells], stack)
    return counts.reshape(*stack, *joint.shape)


def empirical_kernel(counts: ArrayLike) -> Array:
    """The estimate after (46): P̂(s′|s, a) = N(s, a, s′)/N(s, a), and uniform where N(s, a) = 0.

    Args:
        counts: The dataset ``[s, a, s']``, or a stack ``[trial, s, a, s']``, whose axis the results keep.

    Returns:
        P̂ in the shape of ``counts``.
    """
    P, _, shape = _estimate(counts)
    return P.reshape(*shape, -1)


def concentrability(
    mdp: MDP, behaviour: ArrayLike, rho: ArrayLike, *, clipped: bool = False, policy: ArrayLike | None = None
) -> float:
    """C* = max d*(s, a)/d^b(s, a) of Definition 5.1, with 0/0 = 0. d* is the optimal policy's `occupancy`.

    Args:
        mdp: A discounted model.
        behaviour: The law d^b ``[s, a]`` of the data's pairs. The whole table sums to 1.
        rho: The law ``[s]`` of the first state.
        clipped: Whether to cap d* at 1/S (Remark 5.2).
        policy: Actions ``[s]`` or probabilities ``[s, a]``, in place of the policy that `solve` returns.
            Where several are optimal, C* depends on the choice.

    Returns:
        C*, which is infinite if the data miss a pair that the policy visits.

    Example:
        One state, whose better action makes up a quarter of the data.

        >>> import theorycheck as tc
        >>> mdp = tc.MDP(P=[[[1], [1]]], r=[[0, 1]], gamma=0.5)
        >>> tc.concentrability(mdp, behaviour=[[0.75, 0.25]], rho=[1])
        4.0
    """
    law = _as_behaviour(mdp, behaviour)
    d = occupancy(mdp, solve(mdp).policy if policy is None else policy, rho)
    return _largest_ratio(np.minimum(d, 1.0 / mdp.S) if clipped else d, law)


def all_policy_concentrability(mdp: MDP, behaviour: ArrayLike, rho: ArrayLike) -> float:
    """The largest d^π(s, a)/d^b(s, a) over all policies too, found by planning to visit each pair."""
    law, most = _as_behaviour(mdp, behaviour), np.zeros((mdp.S, mdp.A))
    for s, a in np.argwhere(mdp.offered):
        visit = np.zeros_like(most)
        visit[s, a] = 1.0
        most[s, a] = occupancy(mdp, solve(mdp.replace(r=visit)).policy, rho)[s, a]
    return _largest_ratio(most, law)


def lcb_penalty(
    counts: ArrayLike, V: ArrayLike, gamma: float, *, delta: float = 0.1, c_b: float = 144.0
) -> Array:
    """The penalty (49): b(s, a) = min{max{√(k·Var_P̂(V)), 2kh}, h} + 5/N.

    Here k = c_b·log(Nh/δ)/N(s, a), h = 1/(1−γ), and N is the size of the dataset.

    Args:
        counts: The dataset ``[s, a, s']``, or a stack ``[trial, s, a, s']``, whose axis the results keep.
        V: The values ``[s]`` whose variance is taken.
        gamma: The discount γ in [0, 1).
        delta: The failure probability δ in (0, 1).
        c_b: The constant in k; 144 is the published one.

    Returns:
        b as ``[s, a]``.
    """
    P, _, _, k, N, gamma, shape = _penalty(as_numbers(counts, "counts"), gamma, delta, c_b)
    b = penalties(P, k, as_array(V, "V", shape[-2:-1]).copy(), 1 / (1 - gamma))
    return (b.reshape(len(N), -1) + 5 / N[:, None]).reshape(shape)


def pessimistic_bellman(
    counts: ArrayLike,
    r: ArrayLike,
    gamma: float,
    Q: ArrayLike,
    *,
    delta: float = 0.1,
    c_b: float = 144.0,
    allowed: ArrayLike | None = None,
) -> Pessimistic:
    """One pessimistic backup (48): max{r + γP̂V − b(V), 0}, with V = max_a Q and b from `lcb_penalty`.

    Args:
        counts: The dataset ``[s, a, s']``, or a stack ``[trial, s, a, s']``, whose axis the results keep.
        r: The known rewards ``[s, a]``, in [0, 1].
        gamma: The discount γ in [0, 1).
        Q: Any table ``[s, a]``.
        delta: The failure probability δ in `lcb_penalty`.
        c_b: The constant of `lcb_penalty`; 144 is the published one.
        allowed: Which actions each state offers, ``[s, a]``; all by default.

    Returns:
        The new ``Q[s, a]`` with its ``V[s]`` and ``policy[s]``, and the penalty term used, ``branch[s, a]``.
    """
    penalty, r, mask = _problem(counts, r, gamma, delta, c_b, allowed)
    Q = as_numbers(Q, "Q", r.shape)
    if mask is not None:
        Q = fill_unoffered(Q, mask)
    Q, branch = _advance(penalty, r, as_array(Q, "Q"), 1, prune=False)
    return Pessimistic(_masked(Q, mask), branch, 1)


def vi_lcb(
    counts: ArrayLike,
    r: ArrayLike,
    gamma: float,
    *,
    delta: float = 0.1,
    c_b: float = 144.0,
    iterations: int | None = None,
    iterates: bool = False,
    allowed: ArrayLike | None = None,
) -> Pessimistic:
    """VI-LCB (Algorithm 5): repeat `pessimistic_bellman` from Q = 0, as in (50).

    With the published ``c_b`` the result is 0 until a pair has thousands of samples.

    Args:
        counts: The dataset ``[s, a, s']``, or a stack ``[trial, s, a, s']``, whose axis the results keep.
            A SciPy matrix with the row ``s * A + a`` for each pair stays sparse.
        r: The known rewards ``[s, a]``, in [0, 1].
        gamma: The discount γ in [0, 1).
        delta: The failure probability δ in `lcb_penalty`.
        c_b: The constant of `lcb_penalty`; 144 is the published one.
        iterations: The number of backups. The default is Theorem 5.4's ⌈h·log(Nh)⌉, for a stack's largest N.
        iterates: Whether to keep every iterate.
        allowed: Which actions each state offers, ``[s, a]``; all by default.

    Returns:
        The last ``Q[s, a]`` with its ``V[s]`` and ``policy[s]`` and, if kept, ``iterates[τ, s, a]`` from τ =
        0.

    Example:
        One state, whose better action was never tried and so gets Q = 0. With c_b = 0 the other's penalty is
        5/N, so it gets (r − 5/N)/(1−γ) = 0.9.

        >>> import theorycheck as tc
        >>> fit = tc.vi_lcb([[[100], [0]]], r=[[0.5, 1]], gamma=0.5, c_b=0, iterations=60)
        >>> fit.Q, fit.policy
        (array([[0.9, 0. ]]), array([0]))
    """
    penalty, r, mask = _problem(counts, r, gamma, delta, c_b, allowed)
    if iterations is None:
        h = 1 / (1 - penalty.gamma)
        iterations = max(1, math.ceil(h * math.log(penalty.N.max() * h)))
    iterations, Q = as_count(iterations, "iterations", 1), np.zeros(penalty.shape)
    if not iterates:
        Q, branch = _advance(penalty, r, Q, iterations, prune=not is_exact(Q))
        return Pessimistic(_masked(Q, mask), branch, iterations)
    history = np.zeros((*Q.shape[:-2], iterations + 1, *r.shape))
    for step in range(1, iterations + 1):
        Q, branch = _advance(penalty, r, Q, 1, prune=False)
        history[..., step, :, :] = Q
    return Pessimistic(_masked(Q, mask), branch, iterations, _masked(history, mask))


def pessimistic_fixed_point(
    counts: ArrayLike,
    r: ArrayLike,
    gamma: float,
    *,
    delta: float = 0.1,
    c_b: float = 144.0,
    allowed: ArrayLike | None = None,
) -> Pessimistic:
    """Q̂*_pe of Lemma 5.3: the fixed point of `pessimistic_bellman`, accurate to rounding.

    An exact replay encloses it. On [0, h]^SA the operator contracts by γ if γ ≥ ½, and by γ² + ¼ if not.

    Args:
        counts: The dataset ``[s, a, s']``, or a stack ``[trial, s, a, s']``, whose axis the results keep.
        r: The known rewards ``[s, a]``, in [0, 1].
        gamma: The discount γ in [0, 1).
        delta: The failure probability δ in `lcb_penalty`.
        c_b: The constant of `lcb_penalty`; 144 is the published one.
        allowed: Which actions each state offers, ``[s, a]``; all by default.

    Returns:
        ``Q[s, a]`` with its ``V[s]`` and ``policy[s]``.
    """
    penalty, r, mask = _problem(counts, r, gamma, delta, c_b, allowed)
    gamma = penalty.gamma
    modulus = gamma if gamma >= 0.5 else gamma * gamma + 0.25
    iterations = math.ceil(math.log(2.0**-53) / math.log(modulus))
    guess = _guess(penalty, r, iterations)
    if is_exact(r):
        guess = np.minimum(exact.exact_data(guess), 1 / (1 - gamma))
    Q, branch = _advance(penalty, r, guess, 1, prune=False)
    Q = widen(Q, np.abs(Q - guess).max() * modulus / (1 - modulus))
    return Pessimistic(_masked(Q, mask), branch, iterations + 1)


@stays_float
def _guess(penalty: _Penalty, r: Array, iterations: int) -> Array:
    """The compiled iteration, also in a replay."""
    start = np.zeros(penalty.shape)
    return _advance(_Penalty(*map(floats, penalty)), floats(r), start, iterations, prune=True)[0]


def _advance(penalty: _Penalty, r: Array, start: Array, steps: int, prune: bool) -> tuple[Array, Array]:
    """Q and the penalty's branches after ``steps`` backups from ``start``."""
    P, places, _, k, N, gamma, shape = penalty
    Q, branch, tail = np.zeros(shape), np.zeros(shape, np.int64), 5 / N
    Q[...] = start
    tables, branches = Q.reshape(-1, *r.shape), branch.reshape(-1, *r.shape)

    def job(part: slice, spans: Spans) -> None:
        rows = slice(part.start * r.size, part.stop * r.size)
        for first, last in spans:
            data = P[rows], places, k[rows], tail[part]
            iterate(*data, r, gamma, last - first, prune, tables[part], branches[part])

    run_trials(job, trials=len(N), steps=steps, cost=3 * r.size + P.size / len(N) / 20)
    return Q, branch


def _estimate(counts: ArrayLike) -> tuple[Array, Array, tuple[int, ...]]:
    """P̂[pair, s'], N(s, a) as [pair], and the shape of a Q table."""
    table = as_numbers(counts, "counts")
    if table.ndim not in (3, 4) or table.shape[-1] != table.shape[-3] or table.size == 0:
        raise InputError(f"counts must have shape (S, A, S) or (trials, S, A, S), not {table.shape}")
    P = np.zeros((table.size // table.shape[-1], table.shape[-1]))
    P[...] = table.reshape(P.shape)
    visits = np.zeros(len(P))
    if not frequencies(P, visits):
        table = floats(table)
        where = np.argwhere(~((table >= 0) & (table < 2**63) & (table == np.floor(table))))[0].tolist()
        raise InputError(f"counts{where} is {table[tuple(where)]}; counts are whole numbers from 0 to 2**63")
    return P, visits, table.shape[:-1]


def _sparse_estimate(counts: Any) -> tuple[Array, tuple[Array, Array], Array, tuple[int, ...]]:
    """The same for a SciPy matrix, with P̂ and its places as `iterate` takes them."""
    pairs, S = counts.shape if counts.ndim == 2 else (0, 0)
    if pairs * S == 0 or pairs % S:
        raise InputError(f"sparse counts must have shape (S·A, S), a row for each pair, not {counts.shape}")
    rows = count_rows(counts, S, pairs // S)
    visits = rows.sum(axis=1)
    P = rows.data / np.repeat(visits, np.diff(rows.indptr))
    return P[None], (rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32)), visits, (S, pairs // S)


def _penalty(counts: ArrayLike, gamma: float, delta: float, c_b: float) -> _Penalty:
    gamma, c_b = as_discount(gamma), as_real(c_b, "c_b", 0)
    delta = as_real(delta, "delta", 0, 1, open_lo=True, open_hi=True)
    if is_matrix(counts):
        P, places, visits, shape = _sparse_estimate(counts)
    else:
        places, (P, visits, shape) = None, _estimate(counts)
    visits = visits.reshape(-1, shape[-2] * shape[-1])
    N = visits.sum(axis=1)
    if N.min() == 0:
        raise InputError("counts holds no transition")
    k = (c_b * (np.log(N / (1 - gamma)) - math.log(delta)))[:, None] / np.maximum(visits, 1.0)
    k[visits == 0] = 1.0  # k is infinite there, and from ½ on it makes no difference
    return _Penalty(P, places, visits.reshape(shape), k.ravel(), N, gamma, shape)


def _problem(
    counts: ArrayLike, r: ArrayLike, gamma: float, delta: float, c_b: float, allowed: ArrayLike | None
) -> tuple[_Penalty, Array, Array | None]:
    """An action that is not offered has no data, so its Q stays 0 and the kernel needs no action sets."""
    penalty = _penalty(counts, gamma, delta, c_b)
    S, A = penalty.shape[-2:]
    rewards = np.zeros((S, A))
    rewards[...] = as_numbers(r, "r", (S, A))
    mask = action_sets(allowed, S, A)
    if mask is not None:
        check_offered(floats(penalty.visits) > 0, mask, "counts")
        rewards[~mask] = 0.0
    if not (rewards.min() >= 0 and rewards.max() <= 1):
        where = np.argwhere(~((rewards >= 0) & (rewards <= 1)))[0].tolist()
        raise InputError(f"r{where} is {rewards[tuple(where)]}; VI-LCB needs rewards in [0, 1]")
    return penalty, rewards, mask


def _as_behaviour(mdp: MDP, behaviour: ArrayLike) -> Array:
    table = as_numbers(behaviour, "behaviour", (as_discounted(mdp).S, mdp.A))
    law = as_distributions(table.ravel(), "behaviour, a law on all the pairs (s, a)").reshape(table.shape)
    check_offered(floats(law) > 0, mdp.offered, "behaviour")
    return law


def _masked(Q: Array, mask: Array | None) -> Array:
    return Q if mask is None else np.where(mask, Q, -np.inf)


def _largest_ratio(d: Array, law: Array) -> float:
    needed = d > 0
    return math.inf if (law[needed] == 0).any() else float((d[needed] / law[needed]).max())
