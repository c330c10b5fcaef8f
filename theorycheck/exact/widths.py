"""The widths of machine numbers, which a replay does not imitate.

Arithmetic never overflows in a replay. A cast that would wrap, or an operation on bits that depends on the
width, ends it. A value does not remember its type, so those are held to the narrowest type met so far.
"""

from typing import Any

import numpy as np

from theorycheck.errors import NotExact
from theorycheck.exact.blurring import check_type
from theorycheck.exact.state import MACHINE_RANGE, this_replay

LAST_DIGITS = 256
"""In units of the last place: what an ordinary computation in floats loses."""

BITWISE = {"invert", "left_shift", "right_shift", "bitwise_and", "bitwise_or", "bitwise_xor"}


def note_type(dtype: Any) -> None:
    """Remember that this replay holds values of an integer type, or of one of its stand-ins."""
    limits, (least, most) = _limits(dtype), this_replay.met.integers
    check_type(dtype)
    this_replay.met.integers = max(least, limits[0]), min(most, limits[1])


def fitted(x: Any, dtype: Any) -> Any:
    """``x``, the result of a cast to ``dtype``, unless that is an integer type too narrow for it."""
    if dtype is None or np.dtype(dtype).kind not in "iu":
        return x
    note_type(dtype)
    # An array's own dtype reads as int64 in a replay, whatever it is in floats.
    limits = this_replay.met.integers if isinstance(dtype, np.dtype) else _limits(dtype)
    if not _within(x, limits):
        raise NotExact("a value does not fit the integer type that it is cast to")
    return x


def check_narrow(*values: Any) -> None:
    """Refuse integers that would wrap if they had the narrowest type met so far."""
    limits = this_replay.met.integers
    if limits != MACHINE_RANGE and not all(_within(x, limits) for x in values):
        raise NotExact("the result may depend on the width of an integer type")


def _limits(dtype: Any) -> tuple[int, int]:
    limits = np.iinfo(getattr(dtype, "machine", dtype))
    return int(limits.min), int(limits.max)


def _within(x: Any, limits: tuple[int, int]) -> bool:
    array = np.asarray(x)
    return not array.size or bool(limits[0] <= array.min() and array.max() <= limits[1])
