"""Validation of arguments. Each function returns its argument in the one form that kernels take.

Exact numbers and arrays (anything with a ``floats`` method) are validated through their float
shadow and come back exact.
"""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from theorycheck.errors import InputError

Array = NDArray[Any]

MAX_ENTRIES = 250_000_000
"""The most entries that a dense kernel may have: 2 GB, or 5,000 states with 10 actions."""

_FLOAT = np.dtype(np.float64)
_EPS = float(np.finfo(np.float64).eps)


def is_exact(x: object) -> bool:
    """Whether ``x`` is a number or an array of an exact replay."""
    return hasattr(x, "floats")


def floats(x: Any) -> Any:
    """The nearest floats to an exact number or array. Anything else comes back as it is."""
    return x.floats() if hasattr(x, "floats") else x


def check_size(S: int, A: int, steps: int = 1) -> None:
    """Refuse a dense model past the size limit. Call this before allocating it."""
    entries = int(steps) * int(S) * int(A) * int(S)
    if entries > MAX_ENTRIES:
        raise InputError(
            f"a dense model with {S:,} states and {A:,} actions needs {entries:,} transition entries; "
            f"the limit is {MAX_ENTRIES:,} (5,000 states with 10 actions)"
        )


def as_real(
    x: Any,
    name: str,
    lo: float = -math.inf,
    hi: float = math.inf,
    *,
    open_lo: bool = False,
    open_hi: bool = False,
) -> float:
    """A finite number between ``lo`` and ``hi``."""
    if type(x) is float:
        value = x
    else:
        if isinstance(x, np.ndarray) and x.ndim == 0:
            x = x.item()
        if isinstance(x, bool) or not (is_exact(x) or isinstance(x, numbers.Real)) or np.ndim(x):
            raise InputError(f"{name} must be a number, not {x!r}")
        value = math.inf if isinstance(x, int) and abs(x) > 10**308 else float(floats(x))
        x = x if is_exact(x) else value
    lo, hi = floats(lo), floats(hi)
    if (
        not (math.isfinite(value) and lo <= value <= hi)
        or (open_lo and value == lo)
        or (open_hi and value == hi)
    ):
        left = "(" if open_lo or math.isinf(lo) else "["
        right = ")" if open_hi or math.isinf(hi) else "]"
        raise InputError(f"{name} must lie in {left}{lo:g}, {hi:g}{right}, not {value!r}")
    return x


def as_count(n: Any, name: str, least: int = 0) -> int:
    """A whole number, at least ``least``, that fits a kernel's 64 bits. ``1e6`` counts as whole."""
    if type(n) is not int:
        n = floats(n)
        if isinstance(n, bool) or not isinstance(n, numbers.Real) or not math.isfinite(n) or n % 1:
            raise InputError(f"{name} must be a whole number, not {n!r}")
        n = math.floor(n)
    if not least <= n < 2**63:
        raise InputError(f"{name} must be {f'at least {least}' if n < least else 'below 2**63'}, not {n}")
    return n


def as_discount(gamma: Any) -> float:
    """A discount factor in [0, 1)."""
    return as_real(gamma, "gamma", 0, 1, open_hi=True)


def as_numbers(x: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> Array:
    """A C-ordered float64 (or exact) array, not yet checked for NaN. It may share memory with ``x``."""
    if type(x) is np.ndarray and x.dtype is _FLOAT and x.flags.c_contiguous:
        array: Array = x
    elif is_exact(x):
        array = x  # type: ignore[assignment]
    else:
        try:
            array = np.asarray(x)
            if array.dtype.kind not in "biufO":
                raise TypeError(f"its entries are {array.dtype}")
            exact = [entry for entry in array.flat if is_exact(entry)] if array.dtype == object else []
            # Adding an exact zero turns a plain container of exact numbers into an exact array.
            array = (
                np.add(array, type(exact[0])(0)) if exact else np.asarray(array, dtype=np.float64, order="C")
            )
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{name} must be a rectangular array of real numbers: {error}") from None
    if shape is not None and array.shape != shape:
        raise InputError(f"{name} must have shape {tuple(map(int, shape))}, not {array.shape}")
    return array


def as_array(x: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> Array:
    """As `as_numbers`, with every entry finite."""
    array = as_numbers(x, name, shape)
    finite = np.isfinite(floats(array))
    if np.count_nonzero(finite) != array.size:
        where = _first(~finite)
        raise InputError(f"{name}{list(where)} is {floats(array)[where]}; every entry must be finite")
    return array


def as_distributions(
    x: ArrayLike, name: str, shape: tuple[int, ...] | None = None, axes: tuple[str, ...] = ()
) -> Array:
    """Probabilities along the last axis. ``axes`` names the other axes in messages.

    Rows that miss 1 by no more than float32 or six decimals explain are rescaled.
    """
    array = as_numbers(x, name, shape)
    shadow = floats(array)
    if shadow.ndim == 0 or shadow.size == 0:
        raise InputError(f"{name} must hold at least one probability")
    sums = shadow.sum(axis=-1)
    miss = np.abs(sums - 1)
    rounding = 4 * _EPS * shadow.shape[-1]
    if shadow.min() >= 0 and miss.max() <= rounding:
        return array

    def place(row: tuple[int, ...]) -> str:
        if axes:
            return f"{name} at " + ", ".join(f"{axis} {i}" for axis, i in zip(axes, row, strict=True))
        return f"{name}{list(row) if row else ''}"

    # 1 − Σp can land a few ulps below zero; that is rounding, not a negative probability.
    invalid = ~((shadow >= -rounding) & (shadow < np.inf))
    if invalid.any():
        where = _first(invalid)
        raise InputError(
            f"{place(where[:-1])}: the probability of outcome {where[-1]} is {shadow[where]}; "
            "probabilities must be finite and not negative"
        )
    wrong = miss > 1e-6 * (1 + np.count_nonzero(shadow, axis=-1) / 2)
    if wrong.any():
        row = _first(wrong)
        raise InputError(f"{place(row)}: the probabilities sum to {sums[row]:.10g}, not 1")
    array = np.maximum(array, 0)
    return np.where((miss > rounding)[..., None], array / array.sum(axis=-1, keepdims=True), array)


def _first(mask: Array) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(np.argmax(mask), np.shape(mask)))
