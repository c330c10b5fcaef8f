"""What a log teaches with no model beside it: its coverage, and VI-LCB's policy beside the plug-in's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from theorycheck.algorithms.coverage import NEEDS_A_DISCOUNT, lower_values, reward_range
from theorycheck.algorithms.planning import solve
from theorycheck.errors import InputError
from theorycheck.mdp.lone_logs import Log, read_log
from theorycheck.mdp.model import MDP
from theorycheck.mdp.sparse import from_rows
from theorycheck.mdp.storage import Source
from theorycheck.validation import Array, as_real

_MANY_STATES = 100  # in a shorter log, a state that is met once is no sign of a measurement


@dataclass(frozen=True)
class LogPlan:
    """A policy and its estimated values, by state. The action is None where the log has none.

    ``c_b`` is VI-LCB's constant, and None for the plug-in. A plan is not ``informative`` if the penalty
    pushes every value to the least possible.
    """

    c_b: float | None
    informative: bool
    policy: tuple[str | None, ...]
    values: tuple[float, ...]


@dataclass(frozen=True)
class LogPlans:
    """A log alone. ``visits`` is by state, and ``pairs`` counts every action in every state that was met."""

    states: tuple[str, ...]
    actions: tuple[str, ...]
    gamma: float
    transitions: int
    visits: tuple[int, ...]
    pairs: int
    visited_pairs: int
    least_visits: int
    delta: float
    plug_in: LogPlan
    plans: tuple[LogPlan, ...]
    notes: tuple[str, ...]


def plans_from_log(
    path: Source, gamma: float, *, delta: float = 0.1, c_b: float | Sequence[float] = (144.0, 1.0)
) -> LogPlans:
    """Plan from a log alone: by VI-LCB, and in the model that its frequencies give.

    Both choose among the actions that the log takes in each state.

    Args:
        path: A CSV file with the columns state, action, reward and next_state.
        gamma: The discount γ in [0, 1).
        delta: The failure probability δ in `lcb_penalty`.
        c_b: The constant of `lcb_penalty`, or several. 144 is the published one.

    Returns:
        The log's coverage, the ``plug_in`` plan, and one of VI-LCB's ``plans`` for each ``c_b``.
    """
    if (gamma := as_real(gamma, "gamma", 0, 1)) == 1:
        raise InputError(NEEDS_A_DISCOUNT)
    delta = as_real(delta, "delta", 0, 1, open_lo=True, open_hi=True)
    log = read_log(path)
    visits, own = log.counts.sum(axis=1).reshape(log.rewards.shape), slice(len(log.states))
    is_left = visits.any(axis=1)
    offered, ended = (visits > 0) | ~is_left[:, None], np.arange(len(visits)) == len(log.states)

    def plan(constant: float | None, informative: bool, policy: Array, V: Array) -> LogPlan:
        actions = (
            log.actions[a] if known else None for a, known in zip(policy[own], is_left[own], strict=True)
        )
        return LogPlan(constant, informative, tuple(actions), tuple(V[own].tolist()))

    best, plans = solve(_plug_in(log, visits, gamma, offered)), []
    lo, hi = reward_range(*log.extremes)
    # VI-LCB takes the rewards as known. One that varies is replaced by Hoeffding's lower bound on its mean.
    margin = (hi - lo) * np.sqrt(math.log(visits.size / delta) / (2 * visits.clip(min=1)))
    rewards = np.maximum(np.where(log.varies, log.rewards - margin, log.rewards), lo)
    for constant in np.ravel(c_b).tolist():
        fit, low = lower_values(log.counts, rewards, gamma, offered, ended, (lo, hi), delta, constant)
        plans.append(plan(float(constant), bool((fit.V[own] > 0).any()), fit.policy, low))
    return LogPlans(
        states=log.states,
        actions=log.actions,
        gamma=gamma,
        transitions=int(visits.sum()),
        visits=tuple(visits[own].sum(axis=1).tolist()),
        pairs=visits[own].size,
        visited_pairs=int(np.count_nonzero(visits)),
        least_visits=int(visits[visits > 0].min()),
        delta=delta,
        plug_in=plan(None, True, best.policy, best.V),
        plans=tuple(plans),
        notes=tuple(_notes(log, int(np.count_nonzero(~is_left[own])), lo, hi, gamma)),
    )


def _plug_in(log: Log, visits: Array, gamma: float, offered: Array) -> MDP:
    """The model of the log's frequencies, in which a state that is never left stays as it is."""
    A = visits.shape[1]
    seen, unseen = log.counts.tocoo(), np.flatnonzero(visits == 0)
    p = np.r_[seen.data / visits.ravel()[seen.row], np.ones(len(unseen))]
    P = scipy.sparse.coo_array((p, (np.r_[seen.row, unseen], np.r_[seen.col, unseen // A])), seen.shape)
    return from_rows(P, log.rewards, gamma, offered)


def _notes(log: Log, never_left: int, lo: float, hi: float, gamma: float) -> list[str]:
    notes = [*log.notes, f"VI-LCB assumes that every reward, seen or not, lies in [{lo:g}, {hi:g}]"]
    if log.varies.any():
        notes.append(
            f"the reward varies at {np.count_nonzero(log.varies):,} of the pairs; VI-LCB is given a lower "
            "confidence bound on its mean, which adds δ to the chance of failure"
        )
    if len(log.states) > max(_MANY_STATES, log.counts.sum() / 2):
        notes.append("few states are met twice; if they are measurements, put them in bins first")
    if never_left:
        notes.append(
            f"the log never leaves {never_left:,} of the states; the plug-in values them at 0, and VI-LCB at "
            "the least possible value"
        )
    if gamma < 0.5:
        notes.append("the guarantees of VI-LCB assume gamma ≥ 1/2")
    return notes
