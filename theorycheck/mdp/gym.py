"""Models from Gymnasium environments that publish a table ``P[s][a]`` of (p, s', reward, terminated)."""

import dataclasses
import warnings
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from theorycheck.errors import InputError
from theorycheck.mdp.gym_steps import compare_steps
from theorycheck.mdp.model import MDP
from theorycheck.mdp.named import NamedModel, Transitions, from_transitions
from theorycheck.validation import as_distributions


def import_gymnasium() -> ModuleType:
    """The ``gymnasium`` package, or an error that names the extra to install."""
    try:
        import gymnasium
    except ImportError:
        raise InputError("this needs Gymnasium: pip install 'theorycheck[gym]'") from None
    return gymnasium


def from_gymnasium(env: Any, gamma: float) -> MDP:
    """The model of a tabular Gymnasium environment.

    A copy of the environment is played, and it is refused if its ``step`` contradicts its table.

    Args:
        env: The environment or its id. It must publish ``P[s][a]``, a list of (probability, next state,
            reward, terminated).
        gamma: The discount γ in [0, 1].

    Returns:
        The `MDP`. Transitions that terminate go to a sink, which is added as the last state.
    """
    model = read_gymnasium(env, gamma)
    for note in model.notes:
        warnings.warn(note, stacklevel=2)
    return model.mdp


def read_gymnasium(env: Any, gamma: float) -> NamedModel:
    """As `from_gymnasium`, with the names and the law of the first state."""
    if isinstance(env, str):
        gymnasium = import_gymnasium()
        if ":" in env:  # Gymnasium would import the module named before the colon
            raise InputError(f"{env!r} names a module; make the environment yourself and pass that")
        try:
            made = gymnasium.make(env)
        except (gymnasium.error.Error, ImportError) as error:
            raise InputError(f"Gymnasium cannot make {env!r}: {error}") from None
        with made:
            return read_gymnasium(made, gamma)
    core = getattr(env, "unwrapped", env)
    if not isinstance(getattr(core, "P", None), Mapping | list | tuple):
        raise InputError(f"{type(core).__name__} is not tabular: it has no transition table P[state][action]")
    table = {s: _entries(row, f"P[{s}]") for s, row in _entries(core.P, "P").items()}
    states = _numbering(list(table))
    model = _from_table(table, states, gamma)
    terminal = model.terminal
    notes = compare_steps(core, table, {s for s, i in states.items() if terminal[i]})
    model = dataclasses.replace(model, notes=(*model.notes, *notes))
    start = getattr(core, "initial_state_distrib", None)
    if start is None:
        return model
    law = np.zeros(model.mdp.S)  # an added sink comes last, and no episode starts there
    own = model.mdp.S if model.sink is None else model.sink
    law[:own] = as_distributions(start, "initial_state_distrib", (own,))
    return dataclasses.replace(model, start=law)


def _from_table(choices: dict[Any, dict[Any, Any]], states: dict[Any, int], gamma: float) -> NamedModel:
    actions = _numbering([a for row in choices.values() for a in row])
    rows = []
    for s, row in choices.items():
        for a, outcomes in row.items():
            try:
                for p, successor, reward, ends in outcomes:
                    rows.append(
                        (states[s], actions[a], states[successor], float(p), float(reward), bool(ends))
                    )
            except KeyError as error:
                raise InputError(
                    f"state {s}, action {a}: the next state {error} is not in the table"
                ) from None
            except (TypeError, ValueError):
                raise InputError(
                    f"state {s}, action {a}: an outcome is (probability, next state, reward, terminated)"
                ) from None
    if not rows:
        raise InputError("the transition table P is empty")
    columns = Transitions(*map(np.array, zip(*rows, strict=True)))
    return from_transitions(columns, list(map(str, states)), list(map(str, actions)), gamma)


def _entries(level: Any, name: str) -> dict[Any, Any]:
    if not isinstance(level, Mapping | list | tuple):
        raise InputError(f"{name} must be a dict or a list, not {type(level).__name__}")
    return dict(level if isinstance(level, Mapping) else enumerate(level))


def _numbering(keys: list[Any]) -> dict[Any, int]:
    """Integer keys in increasing order, any others in the order given."""
    whole = all(isinstance(key, int | np.integer) for key in keys)
    return {key: i for i, key in enumerate(dict.fromkeys(sorted(keys) if whole else keys))}
