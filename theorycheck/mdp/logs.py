"""Offline logs: a CSV file with one observed transition a row, counted against a model's names."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy

from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP
from theorycheck.mdp.named import NamedModel
from theorycheck.mdp.sparse import pair_laws
from theorycheck.mdp.storage import Source, as_table, reading
from theorycheck.mdp.table import Table, label, read_table
from theorycheck.validation import MAX_ENTRIES, Array

LOG_FORMAT = "A log is an uncompressed CSV file, with one transition a row"


def load_log(path: Source, model: MDP | NamedModel) -> Any:
    """Count the transitions of a CSV log with the columns state, action and next_state.

    A row marked ``terminated`` ends in a terminal state of the model. One that was only cut off by a time
    limit is an ordinary transition. A ``count`` column repeats rows; rewards are the model's, and not read.

    Args:
        path: The CSV file.
        model: The result of `read_model`, whose names the log uses, or an `MDP`, whose states and actions the
            log numbers from 0.

    Returns:
        ``counts[s, a, s']``. If that is past the dense limit, a SciPy matrix with the row ``s * A + a`` for
        each pair.
    """
    if not isinstance(model, MDP | NamedModel):
        raise InputError(f"model must be an MDP or the result of read_model, not {type(model).__name__}")
    counts = count_log(path, NamedModel.numbered(model) if isinstance(model, MDP) else model)
    pairs, S = counts.shape
    return counts if pairs * S > MAX_ENTRIES else counts.toarray().reshape(S, -1, S)


def count_log(path: Source, named: NamedModel) -> Any:
    """`load_log`, always as a SciPy matrix."""
    with reading(path) as file, as_table(file, LOG_FORMAT):
        table = read_table(
            file, ("state", "action", "next_state"), ("terminated", "truncated", "done", "count")
        )
        s = table.read("state", _finder(named.states, "states"))
        a = table.read("action", _finder(named.actions, "actions"))
        refuse(table, ~named.mdp.offered[s, a], "the model's state {state} does not offer action {action}")
        successor, repeats = _successors(table, named, s * named.mdp.A + a), repeats_of(table)
    return tally(s * named.mdp.A + a, successor, repeats, named.mdp.S, named.mdp.A)


def tally(pair: Array, successor: Array, repeats: Array, S: int, A: int) -> Any:
    """The counts of a log's rows, as a SciPy matrix with a row for each pair."""
    return scipy.sparse.csr_array((repeats.astype(np.int64), (pair, successor)), (S * A, S))


def repeats_of(table: Table) -> Array:
    """How often each row occurred."""
    if "count" not in table:
        return np.ones(len(table.lines))
    repeats = table.numbers("count")
    whole = (repeats >= 0) & (repeats < 1e12) & (repeats == np.floor(repeats))
    refuse(table, ~whole, "the count {count} is not a whole number between 0 and 1e12")
    return repeats


def _successors(table: Table, model: NamedModel, pair: Array) -> Array:
    """The model's next state for each row."""
    P, terminal = pair_laws(model.mdp), model.terminal
    find = _finder(model.states, "states")
    successor = table.read("next_state", lambda text: find(text) if text else -1)
    blank = successor < 0
    # With no sink by name, a terminal state serves if every pair that can end leads to the same one.
    exits = np.flatnonzero(terminal & ((model.mdp.offered & ~terminal[:, None]).ravel() @ P > 0))
    sink = model.sink if model.sink is not None else exits[0] if len(exits) == 1 else None
    may_end = np.zeros_like(blank) if sink is None else P[pair, np.full_like(pair, sink)] > 0
    may_go_on = ~blank & (P[pair, successor] > 0)

    if "terminated" in table:
        ends = table.flags("terminated")
    elif "done" in table and "truncated" in table:
        ends = table.flags("done") & ~(table.flags("truncated") & (may_go_on | ~may_end))
    elif "done" in table:
        done = table.flags("done") & may_end
        refuse(
            table,
            done & may_go_on & ~terminal[successor],
            "done may mean that the episode terminated or that it timed out; give a terminated column",
        )
        ends = done
    else:
        ends = may_end & ~may_go_on & ~blank & (model.sink is not None)
    refuse(table, blank & ~ends, "the next state is empty, and the row is not marked as terminated")

    moved = ends & ~(may_go_on & terminal[successor])
    if sink is None:
        refuse(
            table,
            moved & (blank | ~terminal[successor]),
            "the row is marked as terminated, but its next state {next_state!r} is not terminal in the model "
            "(absorbing, with no reward). A time limit belongs in a truncated column",
        )
        return successor
    refuse(
        table,
        moved & ~may_end,
        "the row is marked terminated, but in the model action {action} in state {state} never terminates. "
        "A time limit belongs in a truncated column",
    )
    return np.where(moved, sink, successor)


def _finder(names: Sequence[str], kind: str) -> Callable[[str], int]:
    index = {label(name): i for i, name in enumerate(names) if name}
    known = ", ".join(names if len(names) <= 8 else [*names[:5], "…", *names[-2:]])

    def find(text: str) -> int:
        if label(text) not in index:
            raise ValueError(f"is not among the model's {kind} ({known})")
        return index[label(text)]

    return find


def refuse(table: Table, wrong: Array, cause: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        cells = {column: table.cell(column, row) for column in table.cells}
        raise InputError(f"line {table.lines[row]}: {cause.format_map(cells)}")
