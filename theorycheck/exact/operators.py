"""Python's arithmetic as a replay does it, and the check on every value that a user's code gets."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from theorycheck.errors import NotExact
from theorycheck.exact.array import (
    ExactArray,
    WholeArray,
    exact_array,
    exact_result,
    is_rounded,
    is_whole,
    machine_integer,
)
from theorycheck.exact.number import MAX_WHOLE_BITS, Exact, Whole, spend, this_replay
from theorycheck.mdp.description import Described

Binary = Callable[[Any, Any], Any]


class _Bit(int):
    """A sum or a product of two comparisons: an integer in Python, but still a bool in NumPy."""


_SAFE = {Exact, ExactArray, Whole, int, bool, str, type(None), np.bool_, tuple, list}
_BOOLS = (bool, np.bool_)
_TRUTHS = {bool, np.bool_, _Bit}
_SUMS = (operator.add, operator.iadd)


def admitted(x: Any) -> Any:
    """``x`` in the types of a replay. A machine float, or an integer that may have wrapped, is refused."""
    if type(x) in _SAFE:
        return x
    if isinstance(x, np.ndarray | np.generic | float | complex):
        if is_rounded(x):
            raise NotExact("this gave a rounded float")
        if np.asarray(x).dtype.kind == "f":  # an infinity, or an empty array
            return exact_array(x)
        if np.asarray(x).dtype.kind in "iu" and np.asarray(x).dtype != np.int64:
            raise NotExact(f"this gave integers of type {np.asarray(x).dtype}, which wrap around")
        return x if type(x) is WholeArray else exact_result(x)
    if isinstance(x, Described) and not x.exact:
        raise NotExact("this gave a model in floats")
    return x


def divide(a: Any, b: Any, apply: Binary = operator.truediv) -> Any:
    """a / b, where integers give a rational."""
    return apply(a, exact_array(b) if is_whole(a) and is_whole(b) else b)


def power(a: Any, b: Any, apply: Binary = operator.pow) -> Any:
    """a ** b, where integers give an integer or a rational."""
    if not (is_whole(a) and is_whole(b)):
        return apply(a, b)
    a, b = exact_result(a), exact_result(b)
    if isinstance(a, int) and isinstance(b, int) and (b < 0 or (a.bit_length() - 1) * b > MAX_WHOLE_BITS):
        if b > 0 and Whole in (type(a), type(b)):
            this_replay.met.overflow = True
        return Exact(a) ** b
    return apply(a, b)


def checked(apply: Binary) -> Binary:
    """An operator for a user's code, with both operands and the result `admitted`."""

    def operate(a: Any, b: Any) -> Any:
        if type(a) is Exact and type(b) is Exact:
            return apply(a, b)
        a, b = admitted(a), admitted(b)
        if type(a) in _TRUTHS and type(b) in _TRUTHS and not type(a) is type(b) is bool:
            if apply in _SUMS and a and b:
                raise NotExact("the sum of two comparisons is 2 in Python, but True in NumPy; use int(…)")
            a, b = bool(a), bool(b)
            if apply in (*_SUMS, operator.mul, operator.imul):
                return _Bit(apply(a, b))
        result = apply(a, b)
        if type(result) is not int:
            return admitted(result)
        spend(1 + (result.bit_length() >> 8))  # a loop that overflow would have ended runs on in a replay
        return machine_integer(result) if Whole in (type(a), type(b)) else result

    return operate


def is_same(a: Any, b: Any) -> bool:
    """``a is b``. A replay cannot tell whether a comparison gives Python's bool in floats, or NumPy's."""
    if type(a) is not type(b) and type(a) in _BOOLS and type(b) in _BOOLS and a == b:
        raise NotExact("`is` tells Python's bools from NumPy's; use the condition itself")
    return a is b


EXACT: dict[str, Binary] = {
    "truediv": divide,
    "itruediv": functools.partial(divide, apply=operator.itruediv),
    "pow": power,
    "ipow": functools.partial(power, apply=operator.ipow),
}
"""The operators that could turn integers into floats, by their names in `operator`."""

_OTHERS = ("add", "sub", "mul", "matmul", "floordiv", "mod", "lshift")

CHECKED: dict[str, Binary] = {
    name: checked(EXACT.get(name) or getattr(operator, name))
    for name in (*EXACT, *_OTHERS, *(f"i{name}" for name in _OTHERS))
}
"""Every operator that could round or overflow."""
