"""A model as a CSV file with one transition a row: state, action, next state, probability, reward."""

import csv
import dataclasses
import io
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP
from theorycheck.mdp.named import NamedModel, Transitions, from_transitions
from theorycheck.mdp.sparse import transitions_of
from theorycheck.mdp.table import Table, label, read_table
from theorycheck.validation import Array

FORMAT = 1
"""The version that saved models carry, in every file type."""


def check_format(version: object) -> None:
    """Refuse a file from a later version of theorycheck."""
    if version != FORMAT:
        raise InputError(
            f"the file has format {version!r}; this version of theorycheck reads format {FORMAT}"
        )


def required_gamma(given: float | None, stored: float | None) -> float:
    """The caller's discount, or else the file's."""
    gamma = stored if given is None else given
    if gamma is None:
        raise InputError("it holds no discount factor; give gamma (--gamma on the command line)")
    return gamma


def read_csv(path: Path, gamma: float | None, outcome: int | str | None = None) -> NamedModel:
    """The model in a transition CSV, or that of one ``outcome`` if it holds several."""
    table = read_table(
        path,
        required=("state", "action", "next_state", "probability", "reward"),
        optional=("terminated", "done", "outcome", "gamma", "format"),
    )
    table = _of_outcome(table, outcome)
    if "format" in table:
        check_format(_constant(table, "format", "a file has one format"))
    stored = _constant(table, "gamma", "a model has one discount factor") if gamma is None else None

    states = ordered([*table.cells["state"], *table.cells["next_state"]])
    actions = ordered(table.cells["action"])
    state, action = indices(table, "state", states), indices(table, "action", actions)
    ends = table.flags("terminated" if "terminated" in table else "done")
    # A row that ends the episode needs no next state.
    has_next, successor = ~ends | table.read("next_state", bool).astype(bool), state.copy()
    successor[has_next] = indices(table if has_next.all() else table.rows(has_next), "next_state", states)
    rows = Transitions(
        state,
        action,
        successor,
        table.numbers("probability"),
        table.numbers("reward"),
        ends,
        _rounding(table, state * len(actions) + action),
    )
    model = from_transitions(
        rows, list(states), list(actions), required_gamma(gamma, stored), lambda i: f"line {table.lines[i]}: "
    )
    return dataclasses.replace(
        model, notes=(*model.notes, *_gaps(states, "state"), *_gaps(actions, "action"))
    )


def write_csv(mdp: MDP) -> str:
    """The text of a transition CSV that `read_csv` reads back to the bit."""
    unused = ~mdp.offered.any(axis=0)
    if unused.any():
        raise InputError(
            f"no state offers action {unused.argmax()}, which a CSV cannot say; use .npz or .json"
        )
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(("idstatefrom", "idaction", "idstateto", "probability", "reward", "gamma", "format"))
    entries = transitions_of(mdp).tocoo()
    columns = (*divmod(entries.row, mdp.A), entries.col, entries.data, mdp.r.ravel()[entries.row])
    writer.writerows((*row, mdp.gamma, FORMAT) for row in zip(*(x.tolist() for x in columns), strict=True))
    return text.getvalue()


def _of_outcome(table: Table, outcome: int | str | None) -> Table:
    if "outcome" not in table:
        if outcome is not None:
            raise InputError("it has no idoutcome column, so there is no outcome to choose")
        return table
    found, names = table.read("outcome", label), list(ordered(table.cells["outcome"]))
    if outcome is None and len(names) == 1:
        return table
    if outcome is None or label(str(outcome) or "?") not in names:
        listed = ", ".join(names if len(names) <= 6 else [*names[:3], "…", names[-1]])
        cause = "the file holds several models" if outcome is None else f"the file has no outcome {outcome!r}"
        raise InputError(
            f"{cause}: it has one model for each idoutcome ({listed}); "
            "choose one of those with outcome= (--outcome on the command line)"
        )
    return table.rows(found == label(str(outcome)))


def _constant(table: Table, column: str, rule: str) -> float | None:
    if column not in table:
        return None
    values = table.numbers(column)
    other = values != values[0]
    if other.any():
        row = int(other.argmax())
        raise InputError(
            f"line {table.lines[row]}: the {column} changes to {table.cell(column, row)}; {rule}"
        )
    return float(values[0])


def ordered(cells: Iterable[str]) -> dict[str, int]:
    """Numbers, and names like s1, s2, …, s10, go by their number. Others keep their order in the file."""
    names = list(dict.fromkeys(label(cell) for cell in cells if cell))
    parts = [m for name in names if (m := re.fullmatch(r"(|\D*?[^\d-]-?)(-?[0-9]{1,30})", name))]
    if len(parts) == len(names) and len({m[1] for m in parts}) == 1:
        names = [m[0] for m in sorted(parts, key=lambda m: int(m[2]))]
    return {name: i for i, name in enumerate(names)}


def indices(table: Table, column: str, names: dict[str, int]) -> Array:
    """The position of each cell's name. Two spellings of one word would silently make two states."""

    def word(name: str) -> str:
        return unicodedata.normalize("NFKC", name).casefold().rstrip(".") if len(name) > 1 else name

    spelling = {word(name): name for name in reversed(names)}

    def index(text: str) -> int:
        name = label(text)
        if spelling[word(name)] != name:
            raise ValueError(
                f"is also spelt {spelling[word(name)]!r}; use one spelling, or names that differ more"
            )
        return names[name]

    return table.read(column, index)


def _gaps(names: dict[str, int], kind: str) -> list[str]:
    """A note when numeric ids are not consecutive, so that an id no longer tells the position."""
    if all(re.fullmatch("[0-9]{1,30}", name) for name in names):
        ids = list(map(int, names))
        if ids[-1] - ids[0] >= len(ids):
            return [
                f"the {kind} ids have gaps; the {len(ids)} that occur are indexed from 0 in increasing order"
            ]
    return []


def _rounding(table: Table, pair: Array) -> Array:
    """Half a unit in the last decimal that each pair uses. One decimal, or none, is taken to be exact."""

    def decimals(text: str) -> int:
        found = re.fullmatch(r"\d*(?:[.,](\d*?)0*)? ?(%?)", text)
        return len(found[1] or "") + 2 * len(found[2]) if found else 17

    _, group = np.unique(pair, return_inverse=True)
    most = np.zeros(group.max() + 1, dtype=int)
    np.maximum.at(most, group, table.read("probability", decimals))
    return np.where(most >= 2, 0.5 * 10.0**-most, 0)[group]
