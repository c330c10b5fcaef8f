"""Synchronous Q-learning, TD learning and variance-reduced Q-learning (Chi, Chen and Wei, §3.3)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from theorycheck.algorithms.generative import SAMPLES, map_counts, pair_rows
from theorycheck.algorithms.planning import Values
from theorycheck.algorithms.tables import (
    as_discounted,
    as_policy,
    as_q_table,
    check_room,
    masked,
    read_only,
    suited,
)
from theorycheck.algorithms.trials import Spans, as_seed, run_trials
from theorycheck.errors import InputError
from theorycheck.exact.markers import floats_only
from theorycheck.kernels.q_learning import BLOCK, GROUP, follow, learn_by_alias, learn_by_comparing, tabulate
from theorycheck.kernels.random import streams
from theorycheck.kernels.sampling import alias_tables
from theorycheck.mdp.model import MDP
from theorycheck.memory import aligned
from theorycheck.validation import Array, as_array, as_count, as_numbers, as_real, floats

Schedule = Callable[[int, int], Array]
"""The step sizes η_t for start < t ≤ stop."""

_FEW = 14  # the mean number of successors up to which comparing with each beats an alias draw


@dataclass(frozen=True, eq=False)
class StateValues:
    """``V[trial, s]``."""

    V: Array


@dataclass(frozen=True, eq=False)
class Epochs(Values):
    """The last epoch's values, ``history[trial, epoch, s, a]``, and ``samples[epoch]`` per pair so far."""

    history: Array
    samples: Array


def rescaled_linear(gamma: float, t: ArrayLike, c: float = 1.0) -> Array:
    """The step size η_t = 1/(1 + c(1−γ)t) of Theorem 3.5."""
    return 1 / (1 + c * (1 - gamma) * np.asanyarray(t))


@floats_only(SAMPLES)
def q_learning(
    mdp: MDP,
    *,
    steps: int,
    trials: int = 1,
    seed: int = 0,
    c: float | None = None,
    eta: ArrayLike | None = None,
    Q0: ArrayLike = 0.0,
) -> Values:
    """Synchronous Q-learning (Algorithm 3, (26)–(28)): Q ← (1 − η_t)·Q + η_t·(r + γ·max_a′ Q(s′, a′)).

    Each step draws a fresh s′ for every pair.

    Args:
        mdp: The discounted model that is sampled.
        steps: The number of updates.
        trials: The number of independent runs.
        seed: Fixes the random draws.
        c: The constant in the step size η_t = 1/(1 + c(1−γ)t), for t = 1, 2, …. It is 1 by default.
        eta: In place of ``c``, a step size in (0, 1], or one for each update, ``[steps]``.
        Q0: The first table ``[s, a]``, or one number for all its entries.

    Returns:
        The last ``Q[trial, s, a]`` and its maximum ``V[trial, s]``.

    Example:
        With one state and η = 1 it is value iteration, and three steps give 1 + γ + γ².

        >>> import theorycheck as tc
        >>> tc.q_learning(tc.MDP(P=[[[1]]], r=[[1]], gamma=0.5), steps=3, eta=1).V
        array([[1.75]])
    """
    mdp, steps, trials = as_discounted(mdp), as_count(steps, "steps"), as_count(trials, "trials", 1)
    check_room(2 * trials * mdp.r.size, "ask for fewer trials")
    schedule, Q = _schedule(mdp.gamma, steps, c, eta), np.tile(_start(mdp, Q0), (trials, 1))
    _learner(mdp)(Q, mdp.r[mdp.offered], 0.0, streams(as_seed(seed), trials), steps, schedule)
    return _values(mdp, Q)


@floats_only(SAMPLES)
def td_learning(
    mdp: MDP,
    policy: ArrayLike | None = None,
    *,
    steps: int,
    trials: int = 1,
    seed: int = 0,
    c: float | None = None,
    eta: ArrayLike | None = None,
    V0: ArrayLike = 0.0,
) -> StateValues:
    """Synchronous TD learning (Algorithm 4, (32)): V ← (1 − η_t)·V + η_t·(r_π + γV(s′)).

    Each step draws a fresh s′ ~ P_π for every state. The reward is the mean r_π, and is not sampled.

    Args:
        mdp: The discounted model that is sampled.
        policy: Actions ``[s]``, or probabilities ``[s, a]``. It may be left out when every state offers one
            action.
        steps: The number of updates.
        trials: The number of independent runs.
        seed: Fixes the random draws.
        c, eta: The step sizes, as in `q_learning`.
        V0: The first values ``[s]``, or one number for all of them.

    Returns:
        The last ``V[trial, s]``.
    """
    if policy is None:
        if as_discounted(mdp).offered.sum() > mdp.S:
            raise InputError("policy is needed, since some state offers more than one action")
        policy = mdp.offered.argmax(axis=1)
    pi = as_policy(as_discounted(mdp), policy)
    process = MDP(pi[:, None] @ mdp.P, (pi * mdp.r).sum(axis=1, keepdims=True), mdp.gamma)
    V0 = as_array(V0, "V0")
    Q0 = as_array(V0, "V0", (mdp.S,))[:, None] if V0.ndim else V0
    return StateValues(q_learning(process, steps=steps, trials=trials, seed=seed, c=c, eta=eta, Q0=Q0).V)


@floats_only(SAMPLES)
def variance_reduced_q_learning(
    mdp: MDP,
    *,
    epochs: int,
    trials: int = 1,
    seed: int = 0,
    delta: float = 0.1,
    c1: float = 1.0,
    c2: float = 1.0,
    Q0: ArrayLike = 0.0,
) -> Epochs:
    """Variance-reduced Q-learning (Wainwright, 2019, §3), which halves its error bound in each epoch.

    With D pairs and M epochs, epoch m averages ⌈c₂·4ᵐh²·log(8MD/δ)⌉ empirical backups of its first iterate Q̄
    into T̃. It then makes ⌈c₁h³·log(8MDh/δ)⌉ steps towards T_k(Q) − T_k(Q̄) + T̃, with one sample for both T_k.

    Args:
        mdp: The discounted model that is sampled.
        epochs: The number M of epochs.
        trials: The number of independent runs.
        seed: Fixes the random draws.
        delta: The failure probability δ in (0, 1].
        c1: The constant in the number of steps of an epoch.
        c2: The constant in the number of backups averaged.
        Q0: The first table ``[s, a]``, or one number for all its entries.

    Returns:
        The last ``Q[trial, s, a]`` and ``V[trial, s]``, Q after each epoch as
        ``history[trial, epoch, s, a]``, and the draws from each pair up to then as ``samples[epoch]``.
    """
    mdp, epochs, trials = as_discounted(mdp), as_count(epochs, "epochs", 1), as_count(trials, "trials", 1)
    check_room(trials * (epochs + 1) * mdp.r.size, "ask for fewer trials or epochs")
    c1, c2 = as_real(c1, "c1", 0, open_lo=True), as_real(c2, "c2", 0, open_lo=True)
    Q, states = np.tile(_start(mdp, Q0), (trials, 1)), streams(as_seed(seed), trials)
    log = math.log(8 * epochs * Q.shape[1]) - math.log(as_real(delta, "delta", 0, 1, open_lo=True))
    averaged, inner = c2 * mdp.h**2 * log, c1 * mdp.h**3 * (log + math.log(mdp.h))
    if max(math.log2(averaged) + 2 * epochs, math.log2(inner * epochs)) > 61:
        raise InputError("this needs over 2**61 samples of each pair; lower epochs, c1 or c2")
    steps, sample_sizes = (
        math.ceil(inner),
        [math.ceil(math.ldexp(averaged, 2 * m + 2)) for m in range(epochs)],
    )
    learn, schedule = _learner(mdp), _schedule(mdp.gamma, steps, None, None)
    history = np.empty((trials, epochs, mdp.S, mdp.A))
    last = _values(mdp, Q)
    for m, samples in enumerate(sample_sizes):
        learn(Q, _mean_backup(mdp, last.V, samples, states), last.V, states, steps, schedule)
        last = _values(mdp, Q)
        history[:, m] = last.Q
    return Epochs(last.V, last.Q, history, np.cumsum([steps + samples for samples in sample_sizes]))


def q_learning_path(
    mdp: MDP, next_states: ArrayLike, *, eta: ArrayLike | None = None, Q0: ArrayLike = 0.0
) -> Values:
    """Every iterate ``Q[t, s, a]``, t = 0, …, T, of Q-learning on the given samples ``next_states[t, s, a]``.

    Nothing is random, so this is exact on an exact model. ``eta`` is one step size or one for each step, and
    may leave (0, 1] so that its range can be put to the test. The default is that of `q_learning`.
    """
    return suited(as_discounted(mdp), _path)(mdp, next_states, eta, Q0)


def empirical_bellman(mdp: MDP, Q: ArrayLike, next_states: ArrayLike) -> Array:
    """The empirical backup (27): r(s, a) + γ·max_a′ Q(s′, a′) at the given s′ = ``next_states[s, a]``."""
    sample = as_numbers(next_states, "next_states", as_discounted(mdp).r.shape)
    return q_learning_path(mdp, sample[None], eta=1, Q0=as_q_table(mdp, Q)).Q[1]


def _path(mdp: MDP, next_states: ArrayLike, eta: ArrayLike | None, Q0: ArrayLike) -> Values:
    path = floats(as_numbers(next_states, "next_states"))
    if path.shape[1:] != mdp.r.shape:
        raise InputError(f"next_states must have shape (steps, {mdp.S}, {mdp.A}), not {path.shape}")
    path = path[:, mdp.offered]
    if not np.isin(path, range(mdp.S)).all():
        raise InputError(f"next_states must hold states, which are numbered 0 to {mdp.S - 1}")
    etas, Q = np.empty(len(path)), np.empty((len(path) + 1, path.shape[1]))
    etas[:] = rescaled_linear(mdp.gamma, 1 + np.arange(len(path))) if eta is None else _etas(eta, len(path))
    Q[0] = _start(mdp, Q0)
    path = path.astype(np.int64, order="C")
    follow(mdp.r[mdp.offered], mdp.gamma, _owners(mdp), path, etas, Q, np.empty(mdp.S))
    return _values(mdp, Q)


def _etas(eta: ArrayLike, steps: int) -> Array:
    etas = as_array(eta, "eta")
    if etas.shape not in [(), (steps,)]:
        raise InputError(
            f"eta must be one number or one for each of {steps} steps, not of shape {etas.shape}"
        )
    return etas


def _schedule(gamma: float, steps: int, c: float | None, eta: ArrayLike | None) -> Schedule:
    if eta is None:
        scale = 1.0 if c is None else as_real(c, "c", 0)
        return lambda start, stop: rescaled_linear(gamma, np.arange(start + 1.0, stop + 1.0), scale)
    if c is not None:
        raise InputError("give c for rescaled-linear steps or eta for your own, not both")
    etas = _etas(eta, steps)
    if (outside := etas[(etas <= 0) | (etas > 1)]).size:
        raise InputError(f"eta must lie in (0, 1], not {outside[0]}")
    return lambda start, stop: etas[start:stop].copy() if etas.ndim else np.full(stop - start, etas)


def _start(mdp: MDP, Q0: ArrayLike) -> Array:
    table = as_numbers(Q0, "Q0")
    return as_q_table(mdp, table if table.ndim else table + np.zeros(mdp.r.shape), "Q0")[mdp.offered]


def _owners(mdp: MDP) -> Array:
    return np.append(mdp.offered.nonzero()[0], -1)


def _values(mdp: MDP, rows: Array) -> Values:
    Q = rows.take(pair_rows(mdp), axis=1)
    return Values(Q.max(axis=-1), masked(mdp, Q))


def _mean_backup(mdp: MDP, V: Array, samples: int, states: Array) -> Array:
    """The mean of ``samples`` empirical backups of each trial's ``V``, as ``[trial, offered pair]``."""
    means = np.empty((len(V), mdp.offered.sum()))

    def average(part: slice, counts: Array) -> None:
        means[part] = (counts * V[part, None]).sum(axis=-1) / samples

    map_counts(average, mdp, samples, states)
    return mdp.r[mdp.offered] + mdp.gamma * means


def _learner(mdp: MDP) -> Callable[[Array, ArrayLike, ArrayLike, Array, int, Schedule], None]:
    """A function that advances ``Q[trial, offered pair]`` and the trials' streams in place.

    The model alone decides how a word becomes a next state, so a trial's result does not depend on how many
    run beside it.
    """
    rows, owner = mdp.P[mdp.offered], _owners(mdp)
    successors = np.count_nonzero(rows)
    if few := successors <= _FEW * len(rows):
        targets, cutoffs = np.empty(successors, np.int64), np.empty(successors + 1, np.uint64)
        tabulate(read_only(rows), targets, cutoffs)
    else:
        tables = alias_tables(rows)

    def learn(Q: Array, r: ArrayLike, baseline: ArrayLike, states: Array, steps: int, etas: Schedule) -> None:
        inputs = np.broadcast_to(r, Q.shape), np.broadcast_to(baseline, (len(Q), mdp.S)), Q, states
        lanes = (GROUP,) if few or len(Q) > GROUP // 2 else ()

        def job(part: slice, spans: Spans) -> None:
            own = [_to_lanes(x[part]) if lanes else x[part].copy() for x in inputs]
            V = aligned((mdp.S, *lanes))
            advance = (
                partial(learn_by_comparing, targets, cutoffs)
                if few
                else partial(learn_by_alias, tables, aligned((2, BLOCK, *lanes), np.uint64))
            )
            for start, stop in spans:
                advance(owner, mdp.gamma, etas(start, stop), *own, V)
            Q[part], states[part] = (_from_lanes(x)[: len(Q[part])] if lanes else x for x in own[2:])

        cost = 1 + 0.3 * len(rows) + 0.05 * successors if few else 2.0 * len(rows)
        run_trials(job, trials=len(Q), steps=steps, cost=cost, lanes=math.prod(lanes))

    return learn


def _to_lanes(x: Array) -> Array:
    """``x[trial, i]`` as ``[group, i, lane]``. Spare lanes repeat the last trial."""
    groups = -(-len(x) // GROUP)
    lanes = aligned((groups, x.shape[1], GROUP), x.dtype)
    lanes[:] = x.take(np.arange(groups * GROUP).reshape(groups, GROUP), axis=0, mode="clip").swapaxes(1, 2)
    return lanes


def _from_lanes(x: Array) -> Array:
    return x.swapaxes(1, 2).reshape(-1, x.shape[1])
