"""Arrays of exact numbers that NumPy treats as it treats float arrays, linear solves included."""

import functools
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq_mat

from theorycheck.errors import NotExact, Undecided
from theorycheck.exact.functions import FUNCTIONS, PREDICATES
from theorycheck.exact.number import Exact


class ExactArray(np.ndarray):
    """An object array whose entries are all `Exact`."""

    def floats(self) -> np.ndarray:
        """The nearest floats."""
        return np.array([Exact(x).floats() for x in self.flat]).reshape(self.shape)

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, exact_array(value))

    def round(self, decimals: Any = 0, out: None = None) -> Any:  # type: ignore[override]
        return np.rint(self * 10**decimals) / 10**decimals

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return apply_ufunc(ufunc, method, *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if own := LINEAR_ALGEBRA.get(function.__name__):
            return own(*args, **options)
        return exact_result(super().__array_function__(function, types, args, options))


def exact_array(x: Any, read: Callable[[Any], Exact] = Exact) -> Any:
    """``x`` with every entry read as an exact number: an `ExactArray`, or an `Exact` for a scalar."""
    if type(x) in (Exact, ExactArray):
        return x
    source = np.asarray(x)
    if source.ndim == 0:
        return read(source.item())
    array = np.empty(source.size, dtype=object)
    array[:] = [entry if type(entry) is Exact else read(entry) for entry in source.ravel().tolist()]
    return array.reshape(source.shape).view(ExactArray)


def exact_result(x: Any) -> Any:
    """What a NumPy function returned, with its real numbers made exact. Integers and booleans stay."""
    if type(x) in (tuple, list):
        return type(x)(map(exact_result, x))
    if isinstance(x, float) or (type(x) is np.ndarray and x.dtype == np.float64):
        return exact_array(x)
    if isinstance(x, np.ndarray) and x.dtype == object:
        if all(type(entry) is Exact for entry in x.flat):
            return x.view(ExactArray) if x.ndim else x.item()
        if all(entry is None or isinstance(entry, numbers.Real) for entry in x.flat):
            return exact_array(np.asarray(x), lambda entry: Exact(entry or 0))
    return np.asarray(x) if type(x) is ExactArray and x.dtype != object else x


@functools.cache
def _object_loop(ufunc: np.ufunc) -> np.ufunc:
    scalar = FUNCTIONS.get(ufunc.__name__)
    return ufunc if scalar is None else np.frompyfunc(scalar, ufunc.nin, 1, identity=None)


def apply_ufunc(ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
    """Run a ufunc entry by entry in exact arithmetic."""
    index = 1 if method in ("at", "reduceat") else None
    operands = [x if i == index else np.asarray(exact_array(x)) for i, x in enumerate(inputs)]
    options.pop("dtype", None)
    if out is not None:
        if out[0].dtype.kind == "f":
            raise NotExact("an exact result was written into a float array")
        options["out"] = np.asarray(out[0])
    with np.errstate(all="ignore"):
        result = getattr(_object_loop(ufunc), method)(*operands, **options)
    if out is not None:
        return out[0]
    return np.asarray(result, dtype=bool)[()] if ufunc.__name__ in PREDICATES else exact_result(result)


def _matrices(*arrays: np.ndarray) -> list[Any]:
    rows = [[[x.value for x in row] for row in array] for array in arrays]
    if all(x.is_rational for array in arrays for x in array.flat):
        return [fmpq_mat(matrix) for matrix in rows]
    return [arb_mat([[arb(x) for x in row] for row in matrix]) for matrix in rows]


def _solve(a: Any, b: Any) -> Any:
    a, b = exact_array(a), exact_array(b)
    if a.ndim > 2:
        return np.stack([_solve(matrix, b[i] if b.ndim == a.ndim else b) for i, matrix in enumerate(a)])
    left, right = _matrices(a, b.reshape(len(b), -1))
    try:
        entries = left.solve(right).entries()
    except ZeroDivisionError:
        raise Undecided("a matrix is singular, or too nearly so to invert") from None
    return exact_array([Exact(x) for x in entries]).reshape(b.shape)


LINEAR_ALGEBRA: dict[str, Callable[..., Any]] = {
    "solve": _solve,
    "inv": lambda a: _solve(a, np.eye(np.shape(a)[-1], dtype=int)),
    "det": lambda a: Exact(_matrices(exact_array(a))[0].det()),
}
