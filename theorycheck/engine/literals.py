"""Values as Python source, exact to the bit. An expression may use the names ``np`` and ``tc``."""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from theorycheck.mdp.description import Described, Description, name_of

_SHORT = 12  # characters; a longer decimal is written as a fraction, if it is one
_LARGEST_DENOMINATOR = 10**6
_FEW_OUTCOMES = 3  # up to so many, a table of point masses is as easy to read in full


def _refuse(value: Any) -> str:
    raise ValueError(f"a {type(value).__name__} cannot be written as Python source")


def literal(value: Any, other: Callable[[Any], str] = _refuse) -> str:
    """An expression for a number, a text, an array, a model, or a list, tuple or dictionary of them.

    Anything else is passed to ``other``, which by default raises ``ValueError``.
    """
    if isinstance(value, Described):
        return _call(value.description())
    if type(value) is np.ndarray and value.dtype.kind in "fiubU":
        return _array(value)
    if isinstance(value, np.generic) and value.dtype.kind in "fiubU":
        value = value.item()
    if type(value) is float:
        return _real(value)
    if value is None or type(value) in (bool, int, str, bytes, complex, range):
        return repr(value)
    if type(value) is dict:
        return "{" + ", ".join(f"{literal(k, other)}: {literal(v, other)}" for k, v in value.items()) + "}"
    if type(value) not in (list, tuple, set):
        return other(value)
    items = ", ".join(literal(item, other) for item in value)
    if type(value) is tuple:
        return f"({items},)" if len(value) == 1 else f"({items})"
    return f"[{items}]" if type(value) is list else f"set([{items}])"


def _real(x: float) -> str:
    if not math.isfinite(x):
        return repr(x).replace("inf", "np.inf").replace("nan", "np.nan")
    if len(repr(x)) > _SHORT:
        top, bottom = Fraction(x).limit_denominator(_LARGEST_DENOMINATOR).as_integer_ratio()
        if top / bottom == x and len(fraction := f"{top} / {bottom}") < len(repr(x)):
            return fraction
    return repr(x)


def _array(array: np.ndarray) -> str:
    if array.size == 0:
        return f"np.zeros({array.shape}, {array.dtype.str!r})"
    usual = array.dtype in (np.float64, np.int64) or array.dtype.kind in "bU"
    return f"np.array({literal(array.tolist())}{'' if usual else f', np.{array.dtype}'})"


def _call(model: Description) -> str:
    fields = (f"{name}={_field(value, name in model.laws)}" for name, value in model.fields.items())
    return f"tc.{name_of(model.constructor)}({', '.join(fields)})"


def _field(value: Any, is_law: bool) -> str:
    """A model's constructor makes its own arrays, so plain lists and whole numbers will do."""
    table = np.asarray(value)
    if is_law and table.ndim > 1 and table.shape[-1] > _FEW_OUTCOMES:
        outcomes = table.argmax(axis=-1)
        if np.array_equal(table, outcomes[..., None] == np.arange(table.shape[-1])):
            return f"np.eye({table.shape[-1]})[{outcomes.tolist()}]"
    return re.sub(r"(?<!-0)\.0\b", "", literal(table.tolist()))
