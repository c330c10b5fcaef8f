"""Keeping the rational form of a case inside its space, whatever rounding did to either."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from theorycheck.exact.number import Exact, simple_fraction
from theorycheck.validation import Array

_DIGITS = 9  # of an end that was computed, such as √2, no more can be relied on


def inner_end(end: float, inwards: int) -> Exact:
    """An end of a range. One that may have been rounded is moved to a short decimal that is surely inside."""
    if (simple := simple_fraction(float(end))) is not None:
        return Exact(simple)
    unit = Fraction(10) ** (math.floor(math.log10(abs(end))) - _DIGITS)
    return Exact((round(Fraction(end) / unit) + 2 * inwards) * unit)


def inside(exact: Any, floats: Array, lo: float, hi: float) -> Any:
    """The rational form of some numbers, between the `inner_end` of each bound if those leave room."""
    low, high = inner_end(lo, 1), inner_end(hi, -1)
    if low <= high:
        exact[floats <= low.floats()], exact[floats >= high.floats()] = low, high
    return exact


def on_simplex(exact: Any, floats: Array, least: float) -> Any:
    """Rational rows that sum to 1, with no entry below ``least``. The largest absorbs the rounding."""
    width = floats.shape[-1]
    low = min(inner_end(least, 1), Exact(1) / width)
    exact[floats <= low.floats() * (1 + 1e-14)] = low
    rows = exact.reshape(-1, width)
    rows[np.arange(len(rows)), floats.argmax(axis=-1).ravel()] += 1 - rows.sum(axis=1)
    return rows.reshape(floats.shape)
