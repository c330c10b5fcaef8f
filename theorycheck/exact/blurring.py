"""Interval analysis of floats: what holds of these balls cannot be undone by rounding.

A replay does not know which float type a value has, so it allows for single precision throughout.
"""

from typing import Any

import numpy as np
from flint import arb, fmpq

from theorycheck.errors import Undecided
from theorycheck.exact.state import this_replay

_SINGLE = np.finfo(np.float32)
_DIGITS, _LEAST, _MOST = _SINGLE.nmant + 1, float(_SINGLE.tiny), float(_SINGLE.max)
_ROUNDING = 2 * float(_SINGLE.eps)  # a library's function may be off by more than the last place


def blurred(value: Any) -> Any:
    """A ball around what rounding could make of a rational or a ball, unless floats hold it as it is."""
    if type(value) is float or value == 0:
        return value
    ball = arb(value)
    if not _LEAST < abs(ball) < _MOST and not (type(value) is arb and ball.contains(0) and abs(ball) < _MOST):
        raise Undecided("floats may underflow or overflow")
    if type(value) is fmpq and ball.is_exact() and ball.bits() <= _DIGITS:
        return value
    return ball * arb(1, _ROUNDING)


def check_type(dtype: Any) -> None:
    """End a blurred replay at a type that may wrap an integer around, or change a number in a mere cast."""
    if this_replay.blurred:
        machine = np.dtype(getattr(dtype, "machine", dtype))
        if machine.kind == "u" or (machine.kind in "fi" and machine.itemsize < 8):
            raise Undecided("a narrow type may change a number")
