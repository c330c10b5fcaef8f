"""An offline log with no model: its own cells name the states and actions, and give the rewards."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from theorycheck.errors import InputError
from theorycheck.mdp.logs import LOG_FORMAT, refuse, repeats_of, tally
from theorycheck.mdp.storage import Source, as_table, reading
from theorycheck.mdp.table import Table, read_table
from theorycheck.mdp.transition_csv import indices, ordered
from theorycheck.validation import Array

MAX_PAIRS = 10_000_000
"""The most states times actions that a log alone may name. Each pair takes about 200 bytes to plan with."""

_LARGEST_REWARD = 1e250  # times any count and any horizon, it is still a float


@dataclass(frozen=True)
class Log:
    """``counts`` is a SciPy matrix with a row for each pair. Its last state, past ``states``, is the end.

    ``rewards[s, a]`` are means, and ``varies[s, a]`` says where they are of unequal ones. ``extremes`` are
    the least and the greatest reward.
    """

    states: tuple[str, ...]
    actions: tuple[str, ...]
    counts: Any
    rewards: Array
    varies: Array
    extremes: tuple[float, float]
    notes: tuple[str, ...]


def read_log(path: Source) -> Log:
    """The log in a CSV file with the columns state, action, reward and next_state."""
    with reading(path) as file, as_table(file, LOG_FORMAT):
        required = ("state", "action", "reward", "next_state")
        optional = ("terminated", "truncated", "done", "count", "probability", "outcome")
        table = read_table(file, required, optional)
        if _is_a_model(table):
            raise InputError(
                "each pair's probabilities sum to 1, so it is a model and not a log; use --mdp, or if it is "
                "a log, remove that column"
            )
        repeats = repeats_of(table)
        if not repeats.any():
            raise InputError("every count is 0")
        table, repeats = table.rows(repeats > 0), repeats[repeats > 0]
        ends, paid = _endings(table), table.numbers("reward")
        refuse(table, ~np.isfinite(paid), "the reward is {reward}; it must be finite")
        refuse(table, np.abs(paid) > _LARGEST_REWARD, "the reward {reward} is too large; the limit is 1e250")
        onward = table.rows(~ends)
        states = ordered([*table.cells["state"], *onward.cells["next_state"]])
        actions = ordered(table.cells["action"])
        S, A = len(states) + 1, len(actions)
        if (S - 1) * A > MAX_PAIRS:
            raise InputError(
                f"its {S - 1:,} states and {A:,} actions make {(S - 1) * A:,} pairs, and the limit is "
                f"{MAX_PAIRS:,}; if they are measurements, put them in bins first"
            )
        pair = indices(table, "state", states) * A + indices(table, "action", actions)
        successor = np.full(len(ends), S - 1)
        successor[~ends] = indices(onward, "next_state", states)
    counts = tally(pair, successor, repeats, S, A)
    rewards = np.zeros(S * A)
    rewards[pair] = paid
    varies = np.bincount(pair, paid != rewards[pair], S * A) > 0
    rewards[varies] = np.bincount(pair, repeats * paid, S * A)[varies] / counts.sum(axis=1)[varies]
    is_guessed = ends.any() and "terminated" not in table and "truncated" not in table
    return Log(
        tuple(states),
        tuple(actions),
        counts,
        rewards.reshape(S, A),
        varies.reshape(S, A),
        (float(paid.min()), float(paid.max())),
        ("done is read as terminated; a time limit belongs in a truncated column",) if is_guessed else (),
    )


def _groups(table: Table, *columns: str) -> Array:
    """A number for each row, which it shares with those that agree with it in the columns."""
    cells = np.column_stack([table.codes[column] for column in columns if column in table])
    return np.unique(cells, axis=0, return_inverse=True)[1].ravel()


def _is_a_model(table: Table) -> bool:
    """A log may have a probability too, that of its action, but each pair's do not sum to 1."""
    if "probability" not in table:
        return False
    try:
        p = table.numbers("probability")
    except InputError:
        return False
    sums = np.bincount(_groups(table, "state", "action", "outcome"), p)
    return bool(np.allclose(sums, 1, atol=0.03))  # as far as a model's may be rounded


def _endings(table: Table) -> Array:
    """Which rows terminate. A time limit ends an episode too, but not the rewards that would have come."""
    if "terminated" in table:
        return table.flags("terminated")
    done = table.flags("done")
    if "truncated" in table:
        return done & ~table.flags("truncated")
    if done.any():
        move = _groups(table, "state", "action", "next_state")
        refuse(
            table,
            done & np.isin(move, move[~done]),
            "done may mean that the episode terminated or that it timed out, since the same move also occurs "
            "without it; give a terminated column",
        )
    return done
