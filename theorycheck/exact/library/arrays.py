"""What a replay may call in NumPy to make, move and sum arrays."""

import functools
import math
from collections.abc import Callable, Iterator, MappingView
from typing import Any

import numpy as np

from theorycheck.errors import NotExact
from theorycheck.exact.array import (
    ExactArray,
    WholeArray,
    apart,
    apply_ufunc,
    check_ordered,
    exact_array,
    exact_dtype,
    exact_result,
    is_rounded,
    is_whole,
    laid_out_as,
    mend,
    without_overflow,
)
from theorycheck.exact.library.complexes import Complex
from theorycheck.exact.library.entries import only
from theorycheck.exact.library.python import Integer, Real, Real32, integer_type, limits
from theorycheck.exact.number import Exact
from theorycheck.exact.widths import check_narrow, fitted

Function = Callable[..., Any]

_MOVES = """all any append apply_along_axis argwhere array_equal
    array_split atleast_1d atleast_2d block broadcast_arrays broadcast_shapes broadcast_to choose
    column_stack compress concatenate copy copyto count_nonzero delete diag diag_indices diagflat diagonal
    dstack expand_dims extract fill_diagonal flatnonzero flip fliplr flipud hstack indices insert
    isscalar ix_ meshgrid moveaxis ndim nonzero place put put_along_axis
    putmask ravel ravel_multi_index real repeat reshape resize roll select shape size
    split squeeze stack swapaxes take take_along_axis tile transpose tril tril_indices triu
    triu_indices unravel_index vstack where"""
_ORDERINGS = """argmax argmin argpartition argsort intersect1d isin lexsort partition searchsorted setdiff1d
    sort union1d unique"""
_CONSTANTS = "eye identity ones ones_like tri zeros zeros_like"  # their floats are 0 and 1
_INTEGER_TYPES = "int8 int16 int32 int64 uint8 uint16 uint32 uint64"
_CONVERSIONS = "array asanyarray asarray ascontiguousarray"
_OF_ONE = "amax amin cumprod cumsum diff max min prod ptp sum trace vander"  # how many arrays they combine
_OF_TWO = "convolve correlate dot inner kron outer tensordot vdot"


class Ufunc:
    """A ufunc that notices a replay also when it is given plain integers."""

    def __init__(self, ufunc: np.ufunc) -> None:
        self._ufunc = ufunc
        for method in ("reduce", "accumulate", "outer", "at", "reduceat"):
            setattr(self, method, functools.partial(apply_ufunc, ufunc, method))

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        if Complex in map(type, inputs):
            return self._ufunc(*inputs, **options)
        return apply_ufunc(self._ufunc, "__call__", *inputs, **options)


class _Indexer:
    """Stands for ``np.r_`` and the like."""

    def __init__(self, indexer: Any) -> None:
        self._indexer = indexer

    def __getitem__(self, key: Any) -> Any:
        return exact_result(self._indexer[key])


def _typed(options: dict[str, Any]) -> dict[str, Any]:
    return options if options.get("dtype") is None else options | {"dtype": exact_dtype(options["dtype"])}


def _check_listed(function: Function, x: Any) -> None:
    if isinstance(x, Iterator | MappingView):
        raise NotExact(f"np.{function.__name__} takes a generator or a view as one object; give it a list")


def _check_stored(array: Any) -> None:
    if is_whole(array):
        check_narrow(array)


def _move(function: Function) -> Function:
    def move(*args: Any, **options: Any) -> Any:
        _check_listed(function, args[0] if args else None)
        made = function(*args, **_typed(options))
        if made is None or "out" in options:  # it wrote into an array
            mend(*args, *options.values())
        if made is None or "out" in options or function is np.insert:  # it cast values to an array's type
            _check_stored(args[0] if made is None and args else made)
        return fitted(exact_result(made), options.get("dtype"))

    return move


def _ordering(function: Function) -> Function:
    def order(*args: Any, **options: Any) -> Any:
        check_ordered(*args, *options.values())
        if function in (np.argsort, np.argpartition, np.partition) and args:  # ours order ties as floats do
            args = (_conversion(np.asarray)(args[0]), *args[1:])
        return exact_result(function(*args, **options))

    return order


def _constant(function: Function) -> Function:
    def make(*args: Any, **options: Any) -> Any:
        made = function(*args, **_typed(options))
        for given in args[1:]:
            if isinstance(given, type):  # a dtype given by position
                exact_dtype(given)
        return exact_array(made.astype(np.int64)) if made.dtype.kind == "f" else exact_result(made)

    return make


def _conversion(function: Function) -> Function:
    def convert(x: Any, dtype: Any = None, **options: Any) -> Any:
        _check_listed(function, x)
        mend(x)
        made = function(x, None if dtype is None else exact_dtype(dtype), **options)
        if made.dtype.kind in "fu" and not isinstance(x, np.ndarray):  # large integers, or an infinity
            return exact_array(x)
        return fitted(apart(exact_result(made), x, dtype), dtype)

    return convert


def _combination(function: Function, count: int) -> Function:
    def combine(*args: Any, **options: Any) -> Any:
        dtype = options.pop("dtype", None)
        arrays, rest = args[:count], args[count:]
        if function is np.diff and any(np.asarray(x).dtype == object for x in (*rest, *options.values())):
            dtype = float  # a real number at an end makes all the differences real
        elif any(isinstance(x, Exact | ExactArray) for x in (*rest, *options.values())):
            only(not is_whole(np.asarray(arrays[0])), "a real `initial` or `out` for integers")
        if dtype is not None:
            only(np.dtype(dtype) != bool, "a sum or product in booleans")
            arrays = tuple(_conversion(np.asarray)(array, dtype) for array in arrays)
        return without_overflow(lambda *exact: function(*exact, *rest, **options), *arrays)

    return combine


def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Any:
    if len(operands) == 1 and type(operands[0]) is WholeArray:
        view = np.einsum(str.strip(subscripts), np.asarray(operands[0]))
        if np.may_share_memory(view, operands[0]):  # nothing was summed, and the claim may write through it
            return exact_result(view)
    return without_overflow(functools.partial(np.einsum, str.strip(subscripts)), *operands)


def _arange(*bounds: Any, dtype: Any = None) -> Any:
    if not any(isinstance(bound, Exact) for bound in bounds):
        return _conversion(np.asarray)(np.arange(*map(int, bounds), dtype=np.int64), dtype)
    only(dtype is None or exact_dtype(dtype) is object, "a range of integers with real bounds")
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    steps = start + Exact(step) * np.arange(math.ceil(Exact(stop - start) / step))
    return _conversion(np.asarray)(steps, dtype)


def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    return start + Exact(stop - start) * np.arange(num) / max(num - 1 if endpoint else num, 1)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return exact_result(np.full(shape, _conversion(np.asarray)(fill_value, dtype)))


def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    model = _conversion(np.asarray)(a)
    filled = _full(np.shape(model), fill_value, dtype or np.asarray(model).dtype)
    return exact_result(laid_out_as(model, filled)) if np.ndim(model) else filled


def _round(a: Any, decimals: Any = 0) -> Any:
    rounded = exact_array([a]).round(decimals)[0]
    return Integer(rounded) if np.asarray(a).dtype.kind == "i" else rounded


def _pad(array: Any, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Any:
    if mode != "constant":
        raise TypeError("only constant padding is replayed")
    _check_stored(padded := np.pad(array, pad_width, constant_values=constant_values))
    return exact_result(padded)


def _nan_to_num(x: Any, *, nan: Any = 0, posinf: Any = None, neginf: Any = None) -> Any:
    if np.asarray(x).dtype.kind in "ib":
        return exact_result(np.array(x))
    x = exact_array(x).copy()
    for found, value in ((np.isnan(x), nan), (x == math.inf, posinf), (x == -math.inf, neginf)):
        if np.any(found):
            if value is None:
                raise NotExact("an infinity would become the largest float")
            x = exact_array(np.where(found, exact_array(value), x))
    return x


def _nanmean(a: Any, axis: Any = None) -> Any:
    a = exact_array(a)
    return _skipping_nans(np.sum, 0)(a, axis) / np.sum(~np.isnan(a), axis=axis)


def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    bins = exact_array(bins)
    if not np.all(bins[:-1] <= bins[1:]):
        raise NotExact("only increasing bins are replayed")
    return exact_result(bins.searchsorted(exact_array(x), side="left" if right else "right"))


def _cross(a: Any, b: Any) -> Any:
    def product(a: Any, b: Any) -> Any:
        return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]

    if not np.shape(a)[-1] == np.shape(b)[-1] == 3:
        raise NotExact("only the cross product in three dimensions is replayed")
    return without_overflow(product, a, b)


def _vectorize(function: Function) -> Function:
    """NumPy gives all the results the type of the first."""

    def call(*args: Any) -> Any:
        results = np.asarray(np.frompyfunc(function, len(args), 1)(*map(np.asarray, args)), dtype=object)
        if not is_whole(first := results.flat[0]):
            return exact_array(results)
        narrow = results.astype(bool if isinstance(first, bool | np.bool_) else np.int64)
        if not np.all(narrow == results):
            raise NotExact("np.vectorize cuts its results down to the type of the first")
        return exact_result(narrow)

    return call


def _skipping_nans(function: Function, neutral: Any) -> Function:
    def reduce(a: Any, axis: Any = None) -> Any:
        if np.asarray(a).dtype.kind in "ib":
            return _combination(function, 1)(a, axis=axis)
        a = exact_array(a)
        if neutral and np.isnan(a).all(axis=axis).any():
            raise TypeError("a slice holds only NaNs")
        return function(exact_array(np.where(np.isnan(a), exact_array(neutral), a)), axis=axis)

    return reduce


def deferring(counterpart: Function, original: Function) -> Function:
    """Leave to NumPy a complex number, which has its own rules, and the floats of our own validation."""

    def call(*args: Any, **options: Any) -> Any:
        if args and (type(args[0]) is Complex or is_rounded(args[0])):
            return original(*args, **options)
        return counterpart(*args, **options)

    return call


COUNTERPARTS: dict[str, Any] = {
    **{f"numpy.{name}": _move(getattr(np, name)) for name in _MOVES.split()},
    **{f"numpy.{name}": _ordering(getattr(np, name)) for name in _ORDERINGS.split()},
    **{f"numpy.{name}": _constant(getattr(np, name)) for name in _CONSTANTS.split()},
    **{f"numpy.{name}": _conversion(getattr(np, name)) for name in _CONVERSIONS.split()},
    **{f"numpy.{name}": _combination(getattr(np, name), 1) for name in _OF_ONE.split()},
    **{f"numpy.{name}": _combination(getattr(np, name), 2) for name in _OF_TWO.split()},
    **{f"numpy.{name}": _Indexer(getattr(np, name)) for name in ("r_", "c_", "ogrid")},
    **{f"numpy.{name}": integer_type(getattr(np, name)) for name in _INTEGER_TYPES.split()},
    "numpy.integer": Integer,
    "numpy.floating": Real,
    "numpy.float64": Real,
    "numpy.longdouble": Real,
    "numpy.float32": Real32,
    "numpy.finfo": lambda dtype: limits(getattr(dtype, "machine", np.float64)),
    "numpy.empty": _constant(np.zeros),
    "numpy.empty_like": _constant(np.zeros_like),
    "numpy.full": _full,
    "numpy.full_like": _full_like,
    "numpy.fromiter": lambda items, dtype: _conversion(np.array)(list(items), dtype),
    "numpy.arange": _arange,
    "numpy.linspace": _linspace,
    "numpy.logspace": lambda start, stop, num=50, *, base=10: Exact(base) ** _linspace(start, stop, num),
    "numpy.geomspace": lambda start, stop, num=50: start * (Exact(stop) / start) ** _linspace(0, 1, num),
    "numpy.einsum": _einsum,
    "numpy.pad": _pad,
    "numpy.clip": lambda a, *args, **options: exact_result(np.asanyarray(a)).clip(*args, **options),
    "numpy.mean": lambda a, *args, **options: np.mean(exact_array(a), *args, **_typed(options)),
    "numpy.round": _round,
    "numpy.around": _round,
    "numpy.nan_to_num": _nan_to_num,
    "numpy.cross": _cross,
    "numpy.digitize": _digitize,
    "numpy.nanmean": _nanmean,
    "numpy.nansum": _skipping_nans(np.sum, 0),
    "numpy.nanmax": _skipping_nans(np.max, -math.inf),
    "numpy.nanmin": _skipping_nans(np.min, math.inf),
    "numpy.vectorize": _vectorize,
}

UNCHANGED = {"numpy": "bool_ errstate ndarray ndenumerate ndindex s_", "numpy.linalg": "LinAlgError"}
