"""A stored case taken apart for showing, by the names and axes of its fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from theorycheck.engine.cases import Case, Outline, Stored, outline
from theorycheck.errors import InputError
from theorycheck.mdp.description import MAPPED, SOURCE


class Table(NamedTuple):
    """A stored array, with its axes if they are known."""

    name: str
    value: list[Any]
    axes: Sequence[str | int] = ()


@dataclass
class Parts:
    """What a case holds. A field is named by its path, such as ``game.P``.

    ``origins`` say how the user's classes and functions made their inputs. ``models`` are the inputs with
    a kernel ``P[s, a, s']`` and rewards ``r[s, a]``, whatever their class, each as a mapping of its fields.
    """

    origins: list[str] = field(default_factory=list)
    models: list[tuple[str, Mapping[str, Any]]] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    scalars: list[tuple[str, Any]] = field(default_factory=list)

    def add(self, name: str, stored: Stored, axes: Sequence[str | int] = ()) -> None:
        whole = outline(stored)
        if whole is None and isinstance(stored["value"], list):
            self.tables.append(Table(name, stored["value"], axes))
        elif whole is None:
            self.scalars.append((name, stored["value"]))
        else:
            self._add_fields(name, stored, whole)

    def _add_fields(self, name: str, stored: Stored, whole: Outline) -> None:
        if stored["type"] == MAPPED:
            self.origins.append(f"{name} = {whole.maker}({name}.{SOURCE})")
            if "value" in stored:
                self.add(name, stored["value"])
        elif whole.maker:
            self.origins.append(f"{name} = {whole.maker}({', '.join(whole.fields)})")
        if model := _model(whole):
            self.models.append((name, model))
        for key, part in whole.fields.items():
            if key not in model:
                self.add(f"{name}.{key}", part, whole.axes.get(key, ()))


def parts(case: Case) -> Parts:
    """The parts of a case. Raises `InputError` if it is damaged."""
    found = Parts()
    try:
        for name, stored in case.inputs.items():
            found.add(name, stored)
    except (AttributeError, KeyError, RecursionError, TypeError) as error:
        raise InputError(f"a stored case is damaged: {error}") from None
    return found


def _model(whole: Outline) -> dict[str, Any]:
    """The fields that a table of transitions shows, or none if there is no such table to make."""
    values = {name: part["value"] for name, part in whole.fields.items() if outline(part) is None}
    axes = {name: tuple(names) for name, names in whole.axes.items()}
    is_kernel = "P" in whole.laws and axes["P"] in (("S", "A", "S"), ("H", "S", "A", "S"))
    if not is_kernel or axes.get("r") not in (("S", "A"), ("H", "S", "A")):
        return {}
    shown = ["P", "r"]
    if "gamma" in values and "gamma" not in axes:
        shown.append("gamma")
    elif "H" in values and "H" not in axes and "rho" in whole.laws and axes["rho"] == ("S",):
        shown += ["H", "rho"]
    if "allowed" in values and axes.get("allowed") == ("S", "A") and type(values["allowed"][0][0]) is bool:
        shown.append("allowed")
    return {name: values[name] for name in shown}
