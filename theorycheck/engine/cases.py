"""A case as plain data: its inputs by name, with every real number written as an exact fraction."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from theorycheck.engine.relations import Unmet
from theorycheck.errors import InputError
from theorycheck.mdp.arrays import from_arrays
from theorycheck.mdp.description import (
    MAPPED,
    RECORD,
    SOURCE,
    Described,
    Description,
    Fields,
    Inputs,
    Mapped,
    Named,
    describe,
    made,
    name_of,
)
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.mdp.undiscounted import Undiscounted
from theorycheck.validation import is_exact

Stored = dict[str, Any]
"""One input as JSON data: its ``"type"``, and its numbers or its fields."""

MODELS: dict[str, type[Described]] = {model.TAG: model for model in (MDP, FiniteHorizonMDP, Undiscounted)}
"""The only classes that a stored file can name."""

_LONGEST_VALUE = 1_000_000  # characters; a mapped value is only shown, so it is not worth a large file
_USER_ERRORS = (Exception, SystemExit, Unmet)


class Live:
    """The described inputs of a case, with the user's constructors. Any copy or pickle of it is empty."""

    def __init__(self, inputs: Mapping[str, Any] | None = None) -> None:
        self.inputs = inputs or {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Live, ()


@dataclass(frozen=True)
class Case:
    """A stored case, and the two sides at its worst entry.

    ``inputs`` maps each name to ``{"type": …}`` and its numbers (see `encode`). ``exact_lhs`` and
    ``exact_rhs`` are fractions, or balls such as ``[1.41 +/- 1e-20]``, where the case was replayed.
    ``lhs_code`` and ``rhs_code`` are the sides as the claim's code writes them, and ``notation`` is the
    claim's own.
    """

    inputs: dict[str, Any]
    lhs: float | None = None
    sign: str = ""
    rhs: float | None = None
    entry: str = ""
    exact_lhs: str | None = None
    exact_rhs: str | None = None
    lhs_code: str = ""
    rhs_code: str = ""
    notation: dict[str, str] = field(default_factory=dict, kw_only=True)
    live: Live = field(default_factory=Live, compare=False, repr=False, kw_only=True)  # never stored

    def values(self) -> dict[str, Any]:
        """The inputs as the claim receives them. Where its classes are not at hand, as `decode` has them."""
        values, sources = decode(self.inputs), {}
        for name, described in self.live.inputs.items():
            with contextlib.suppress(*_USER_ERRORS):  # the case may be one that a constructor refuses
                values[name], readable = _remade(described, values[name])
                if not readable:
                    sources[name] = decode({name: self.inputs[name]})[name]  # no constructor has touched it
        return Inputs(values, sources) if sources else values


class Outline(NamedTuple):
    """The description of a stored input that has fields. ``maker`` names the user's class or function."""

    maker: str
    fields: Mapping[str, Stored]
    axes: Mapping[str, Any]
    laws: Any


def encode(inputs: Mapping[str, Any]) -> dict[str, Stored]:
    """A claim's arguments, exact or not, made or only described, as JSON data."""
    return {name: _encode(describe(value), str) for name, value in inputs.items()}


def add_values(stored: Mapping[str, Stored], inputs: Mapping[str, Any]) -> None:
    """Put beside each mapped input its value, for a reader. This runs the user's code, in floats."""
    from theorycheck.exact.number import simple_fraction

    def simply(x: Any) -> str:
        return str(simple_fraction(x) or x) if type(x) is float and np.isfinite(x) else str(x)

    for name, x in inputs.items():
        if isinstance(x, Description):
            add_values(stored[name]["fields"], x.fields)
        if isinstance(x, Description) and x.tag == MAPPED:
            with contextlib.suppress(*_USER_ERRORS):  # then it is shown by its source alone
                if len(str(value := _encode(describe(made(x)), simply))) <= _LONGEST_VALUE:
                    stored[name]["value"] = value


def decode(data: Mapping[str, Stored]) -> dict[str, Any]:
    """The arguments again, in floats. A record comes back as `Fields`, and a mapped input as `Mapped`."""
    try:
        return {name: _decode(value) for name, value in data.items()}
    except (ArithmeticError, AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"a stored case is damaged: {error}") from None


def outline(stored: Stored) -> Outline | None:
    """The fields of a stored input, or None if it is a single ``"value"``."""
    if (model := MODELS.get(stored["type"])) is not None:
        fields = {name: {"type": "field", "value": x} for name, x in stored.items() if name != "type"}
        return Outline("", fields, model.AXES, model.LAWS)
    if stored["type"] in (RECORD, MAPPED):
        return Outline(stored["name"], stored["fields"], stored.get("axes", {}), stored.get("laws", ()))
    return None


def is_constant(given: Any) -> bool:
    """Whether a value that a claim gave is shown in a stored case, but can be had only from the claim."""
    return isinstance(describe(given), Description | Named)


def _encode(x: Any, number: Callable[[Any], str]) -> Stored:
    if isinstance(x, Described):
        model = x.description()
        return {"type": model.tag, **{name: _encode(v, number)["value"] for name, v in model.fields.items()}}
    if isinstance(x, Description):
        return {
            "type": x.tag,
            "name": name_of(x.constructor),
            "fields": {name: _encode(part, number) for name, part in x.fields.items()},
            "axes": {name: list(axes) for name, axes in x.axes.items()},
            "laws": list(x.laws),
        }
    if isinstance(x, Named):
        return {"type": "fixed", "value": x.text}
    if x is None or isinstance(x, str | bool):
        return {"type": "choice", "value": x}
    if is_exact(x) or isinstance(x, Fraction) or np.asarray(x).dtype.kind == "f":
        text = np.frompyfunc(number, 1, 1)(np.asarray(x, dtype=object))
        return {"type": "reals", "value": np.asarray(text, dtype=object).tolist()}
    return {"type": "integers", "value": np.asarray(x).tolist()}


def _decode(stored: Stored) -> Any:
    kind = stored["type"]
    if kind in MODELS:
        make = from_arrays if kind == Undiscounted.TAG else MODELS[kind]
        return make(**{name: _numbers(x) for name, x in stored.items() if name != "type"})
    if kind == RECORD:
        return Fields(**{name: _decode(part) for name, part in stored["fields"].items()})
    if kind == MAPPED:
        value = {"value": _decode(stored["value"])} if "value" in stored else {}
        return Mapped(made_from=_decode(stored["fields"][SOURCE]), **value)
    value = stored["value"]
    if kind == "reals":
        return _numbers(value)
    if kind not in ("integers", "choice", "fixed"):
        raise ValueError(f"unknown type {kind!r}")
    return np.array(value) if isinstance(value, list) else value


def _numbers(text: Any) -> Any:
    """Reals are stored as text, and integers and booleans as themselves."""
    if isinstance(text, list):
        return np.array([_numbers(entry) for entry in text])
    if isinstance(text, int):
        return text
    return float(Fraction(text)) if "/" in text else float(text)


def _remade(described: Any, decoded: Any) -> tuple[Any, bool]:
    """An input from its stored numbers and its constructors, and whether it shows them unchanged."""
    if not isinstance(described, Description):
        return described if is_constant(described) else decoded, True
    parts = {name: _remade(part, getattr(decoded, name)) for name, part in described.fields.items()}
    fields = {name: value for name, (value, _) in parts.items()}
    before = encode(fields) if described.tag == RECORD and all(ok for _, ok in parts.values()) else None
    value = described.call(described.constructor, fields)
    kept = all(getattr(value, name, None) is part for name, part in fields.items())
    return value, kept and before is not None and before == encode(fields)
