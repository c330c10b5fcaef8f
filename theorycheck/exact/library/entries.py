"""Small tools for the entries of exact arrays."""

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from theorycheck.errors import NotExact
from theorycheck.exact.array import exact_array
from theorycheck.exact.number import Exact, this_replay


def filled(entries: Any, shape: tuple[int, ...]) -> Any:
    """An exact array of this shape from a flat run of ints, rationals or balls. No axes give an `Exact`."""
    if this_replay.blurred:  # a library may round even a result that floats could hold
        entries = [arb(x.value) if x.is_rational else x for x in map(Exact, entries)]
    array = np.array([x if type(x) is Exact else Exact(x) for x in entries], dtype=object)
    return exact_array(array.reshape(shape))


def objects(x: Any) -> np.ndarray:
    """``x`` as a plain array of `Exact` entries, with no axes if it is a scalar."""
    return np.asarray(exact_array(x), dtype=object)


def finite(x: Any) -> Any:
    """``x`` made exact. It refuses infinities and NaN."""
    if any(type(entry.value) is float for entry in objects(x).flat):
        raise NotExact("a library call was given an infinity or NaN")
    return exact_array(x)


def entrywise(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of exact numbers, broadcast over arrays."""

    @functools.wraps(function)
    def broadcast(*args: Any) -> Any:
        together = np.broadcast(*map(objects, args))
        return filled([function(*entries) for entries in together], together.shape)

    return broadcast


def whole(x: Any) -> int:
    """The integer that ``x`` is."""
    x = exact_array(x)
    if not x.is_rational or x.value.q != 1:
        raise NotExact(f"a library call needs an integer, not {x!r}")
    return int(x.value.p)


def root(x: Exact) -> Exact:
    """The square root of a number known not to be negative, even if its ball reaches below 0."""
    return Exact(x.value.nonnegative_part().sqrt()) if type(x.value) is arb else x ** Fraction(1, 2)


def only(supported: Any, what: str) -> None:
    """Refuse a form of a call that has no counterpart."""
    if not supported:
        raise NotExact(f"{what} has no exact counterpart")
