"""Arrays of exact numbers that NumPy treats as it treats float arrays, linear solves included."""

import functools
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq_mat

from theorycheck.errors import NotExact, Undecided
from theorycheck.exact.functions import FUNCTIONS, PREDICATES
from theorycheck.exact.number import Exact, Whole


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
        if own := ARRAY_FUNCTIONS.get(function.__name__):
            return own(*args, **options)
        return exact_result(super().__array_function__(function, types, args, options))


class WholeArray(np.ndarray):
    """An integer array that still indexes and counts, but turns exact rather than round or overflow."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        plain = [np.asarray(x) for x in inputs]
        if "out" in options:
            options["out"] = tuple(np.asarray(x) if type(x) is WholeArray else x for x in options["out"])
        call = getattr(ufunc, method)
        if all(x.dtype.kind in "iub" for x in plain):
            growing = ufunc in _GROWING and method != "at"
            shape = {name: options[name] for name in ("axis",) if name in options}
            if not growing or np.all(abs(call(*(x.astype(float) for x in plain), **shape)) < 2**62):
                result = call(*plain, **options)
                if np.asarray(result).dtype.kind != "f":
                    return result if result is None or result.dtype == bool else guarded(result)
        return apply_ufunc(ufunc, method, *inputs, **options)


_GROWING = (np.add, np.multiply, np.power, np.square, np.matmul)


def guarded(x: Any) -> Any:
    """Integers as a `WholeArray`, or as a `Whole`; anything else unchanged."""
    array = np.asanyarray(x)
    if array.dtype.kind != "i":
        return x
    return array.view(WholeArray) if array.ndim else Whole(array)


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
        out = out if type(out) is tuple else (out,)
        if out[0].dtype.kind in "fi":
            raise NotExact("an exact result was written into an array of machine numbers")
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


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    size = abs(exact_array(x))
    if ord not in (None, "fro") and np.ndim(axis) + (axis is None) * (size.ndim - 1):  # a matrix norm
        if axis is not None or keepdims or ord not in (1, np.inf):
            raise NotExact("this matrix norm has no exact counterpart")
        return size.sum(axis=0 if ord == 1 else 1).max()
    if ord == np.inf:
        return size.max(axis=axis, keepdims=keepdims)
    power = Exact(2 if ord in (None, "fro") else ord)
    return np.sum(size**power if power else size > 0, axis=axis, keepdims=keepdims) ** (1 / (power or 1))


def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    def close(x: Exact, y: Exact) -> bool:
        return abs(x - y) <= atol + rtol * abs(y) if np.isfinite(y) else x == y

    return np.asarray(np.frompyfunc(close, 2, 1)(*(np.asarray(exact_array(x)) for x in (a, b))), dtype=bool)[
        ()
    ]


def _det(a: Any) -> Exact:
    return Exact(_matrices(exact_array(a))[0].det())


ARRAY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "solve": _solve,
    "inv": lambda a: _solve(a, np.eye(np.shape(a)[-1], dtype=int)),
    "det": _det,
    "slogdet": lambda a: (np.sign(det := _det(a)), np.log(abs(det))),
    "norm": _norm,
    "isclose": _isclose,
    "allclose": lambda *args, **options: bool(np.all(_isclose(*args, **options))),
}
