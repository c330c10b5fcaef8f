"""Interpolation, differences, integration and closeness."""

import bisect
import itertools
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from theorycheck.exact.array import exact_array, without_overflow
from theorycheck.exact.functions import isfinite, isnan, maximum
from theorycheck.exact.library.complexes import Complex
from theorycheck.exact.library.entries import entrywise, finite, objects, only
from theorycheck.exact.number import Exact
from theorycheck.exact.tolerances import FOR_ROUNDING, tolerates

_RTOL, _ATOL = Fraction(1, 10**5), Fraction(1, 10**8)


def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    xp, fp = objects(finite(xp)), objects(finite(fp))
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError("xp and fp must be vectors of one length")
    only(all(a <= b for a, b in itertools.pairwise(xp)), "interpolation between points that are out of order")

    def at(point: Exact) -> Any:
        if isnan(point):
            return point
        if point < xp[0]:
            return fp[0] if left is None else left
        if point >= xp[-1]:
            return fp[-1] if right is None or point == xp[-1] else right
        j = bisect.bisect_right(xp, point) - 1
        return fp[j] + (fp[j + 1] - fp[j]) * (point - xp[j]) / (xp[j + 1] - xp[j])

    return entrywise(at)(x)


def trapezoid(y: Any, x: Any = None, dx: Any = 1, axis: int = -1) -> Any:
    only(np.ndim(dx) == 0 and np.ndim(x) in (0, 1, np.ndim(y)), "a trapezoid rule with this spacing")
    only(np.asarray(y).dtype != bool, "a trapezoid rule on booleans")
    y = np.moveaxis(objects(y), axis, -1)
    widths = objects(dx) if x is None else np.diff(np.moveaxis(objects(x), axis if np.ndim(x) > 1 else 0, -1))
    return exact_array((widths * (y[..., 1:] + y[..., :-1])).sum(axis=-1)) / 2


def polyval(p: Any, x: Any) -> Any:
    only(np.asarray(p).dtype != bool, "a polynomial with boolean coefficients")
    return without_overflow(_horner, p, x)


def _horner(p: Any, x: Any) -> Any:
    value = exact_array(np.zeros(x.shape, dtype=int))
    for coefficient in p:
        value = value * x + coefficient
    return value


def _slopes(f: np.ndarray, spacing: Any, axis: int) -> Any:
    f = np.moveaxis(f, axis, -1)
    if f.shape[-1] < 2 or np.shape(spacing) not in ((), f.shape[-1:]):
        raise ValueError("a gradient needs two points or more, and a coordinate for each")
    widths = np.diff(objects(spacing)) if np.ndim(spacing) else np.repeat(objects(spacing), f.shape[-1] - 1)
    chords, before, after = np.diff(f) / widths, widths[:-1], widths[1:]
    inner = (after * chords[..., :-1] + before * chords[..., 1:]) / (before + after)
    return exact_array(np.moveaxis(np.concatenate([chords[..., :1], inner, chords[..., -1:]], -1), -1, axis))


def gradient(f: Any, *varargs: Any, axis: Any = None) -> Any:
    f = objects(finite(f))
    axes = range(f.ndim) if axis is None else np.atleast_1d(axis).tolist()
    spacings = varargs or (1,)
    if len(spacings) == 1 and np.ndim(spacings[0]) == 0:
        spacings *= len(axes)
    slopes = tuple(_slopes(f, spacing, i) for spacing, i in zip(spacings, axes, strict=True))
    return slopes[0] if len(slopes) == 1 else slopes


def _within(x: Exact, y: Exact, allowed: Exact, *tolerances: Exact) -> bool:
    if not abs(x - y) <= allowed:
        return False
    is_wide = any(tolerance.bound() > 1.001 * FOR_ROUNDING for tolerance in tolerances)  # a bound rounds up
    return is_wide or tolerates(x, y)


def isclose(a: Any, b: Any, rtol: Any = _RTOL, atol: Any = _ATOL, equal_nan: bool = False) -> Any:
    if isinstance(a, Complex) or isinstance(b, Complex):
        return abs(Complex.of(a) - b) <= exact_array(atol) + exact_array(rtol) * abs(Complex.of(b))

    def close(x: Exact, y: Exact, relative: Exact, absolute: Exact) -> bool:
        if isfinite(x) and isfinite(y):
            return _within(x, y, absolute + relative * abs(y), relative, absolute) or x == y
        return x == y or (equal_nan and isnan(x) and isnan(y))

    together = np.broadcast(*map(objects, (a, b, finite(rtol), finite(atol))))
    return np.array([close(*entries) for entries in together], dtype=bool).reshape(together.shape)[()]


def allclose(a: Any, b: Any, rtol: Any = _RTOL, atol: Any = _ATOL, equal_nan: bool = False) -> bool:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


def _math_isclose(a: Any, b: Any, *, rel_tol: Any = Fraction(1, 10**9), abs_tol: Any = 0) -> bool:
    a, b = Exact(a), Exact(b)
    if not (isfinite(a) and isfinite(b)):
        return bool(a == b)
    relative, absolute = Exact(rel_tol), Exact(abs_tol)
    return _within(a, b, maximum(relative * maximum(abs(a), abs(b)), absolute), relative, absolute)


COUNTERPARTS: dict[str, Callable[..., Any]] = {
    "math.isclose": _math_isclose,
    "numpy.allclose": allclose,
    "numpy.gradient": gradient,
    "numpy.interp": interp,
    "numpy.isclose": isclose,
    "numpy.polyval": polyval,
    "numpy.trapezoid": trapezoid,
    "scipy.integrate.trapezoid": trapezoid,
}
