"""A case as plain data: its inputs by name, with every real number written as an exact fraction."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from theorycheck.errors import InputError
from theorycheck.mdp.model import MDP, FiniteHorizonMDP
from theorycheck.validation import is_exact


@dataclass(frozen=True)
class Case:
    """A stored case, and the two sides at its worst entry.

    ``inputs`` maps each name to ``{"type": …}`` and its numbers (see `encode`). ``exact_lhs`` and
    ``exact_rhs`` are fractions, or balls such as ``[1.41 +/- 1e-20]``, where the case was replayed.
    """

    inputs: dict[str, Any]
    lhs: float | None = None
    sign: str = ""
    rhs: float | None = None
    entry: str = ""
    exact_lhs: str | None = None
    exact_rhs: str | None = None

    def values(self) -> dict[str, Any]:
        """The inputs as the claim receives them."""
        return decode(self.inputs)


def encode(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """A claim's arguments, exact or not, as JSON data."""
    return {name: _encode(value) for name, value in inputs.items()}


def decode(data: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments again, in floats."""
    try:
        return {name: _decode(**value) for name, value in data.items()}
    except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"a stored case is damaged: {error}") from None


def _encode(value: Any) -> dict[str, Any]:
    if isinstance(value, MDP | FiniteHorizonMDP):
        allowed = {} if value.allowed is None else {"allowed": value.allowed.tolist()}
        if isinstance(value, MDP):
            return {
                "type": "mdp",
                "P": _text(value.P),
                "r": _text(value.r),
                "gamma": _text(value.gamma),
                **allowed,
            }
        P, r = (_text(table[0] if len(table) == 1 else table) for table in value.stages)
        return {
            "type": "finite-horizon mdp",
            "P": P,
            "r": r,
            "H": int(value.H),
            "rho": _text(value.rho),
            **allowed,
        }
    if isinstance(value, str | bool):
        return {"type": "choice", "value": value}
    array = np.asanyarray(value)
    if is_exact(value) or array.dtype.kind == "f":
        return {"type": "reals", "value": _text(value)}
    if array.dtype.kind in "iub":
        return {"type": "integers", "value": array.tolist()}
    return {"type": "fixed", "value": type(value).__name__}


def _decode(type: str, **fields: Any) -> Any:
    if type == "mdp":
        P, r, gamma = (_numbers(fields[name]) for name in ("P", "r", "gamma"))
        return MDP(P, r, gamma, fields.get("allowed"))
    if type == "finite-horizon mdp":
        P, r, rho = (_numbers(fields[name]) for name in ("P", "r", "rho"))
        return FiniteHorizonMDP(P, r, fields["H"], rho, fields.get("allowed"))
    value = fields["value"]
    if type == "reals":
        return _numbers(value)
    if type not in ("integers", "choice", "fixed"):
        raise ValueError(f"unknown type {type!r}")
    return np.array(value) if isinstance(value, list) else value


def _text(x: Any) -> Any:
    return np.asarray(np.frompyfunc(str, 1, 1)(np.asarray(x, dtype=object)), dtype=object).tolist()


def _numbers(text: Any) -> Any:
    if isinstance(text, list):
        return np.array([_numbers(entry) for entry in text])
    return float(Fraction(text)) if "/" in text else float(text)
