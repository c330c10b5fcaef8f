"""Arrays that NumPy treats as it treats its own, but whose arithmetic neither rounds nor overflows."""

import functools
import math
import numbers
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from theorycheck.errors import NotExact, Undecided
from theorycheck.exact.blurring import check_type
from theorycheck.exact.flat import Flat
from theorycheck.exact.functions import FUNCTIONS, PREDICATES, isnan, maximum, minimum
from theorycheck.exact.number import Exact, Whole
from theorycheck.exact.state import spend, this_replay
from theorycheck.exact.widths import BITWISE, check_narrow, fitted, note_type

_COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
_TESTS = _COMPARISONS | PREDICATES.keys()
_LOGICAL = {"logical_and", "logical_or", "logical_not", "logical_xor"}
_GROWING = {"add", "subtract", "multiply", "power", "square", "matmul", "left_shift", "lcm"}
_BY_OPERATORS = {  # NumPy's loop over objects only applies Python's operator
    *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "power", "square", "matmul"),
    *("negative", "positive", "absolute", "conjugate", "floor", "ceil", "trunc", *_COMPARISONS),
}
_ON_INTEGERS = {  # these give integers or booleans for integers
    *(_BY_OPERATORS - {"divide"}),
    *(
        "maximum",
        "minimum",
        "fmax",
        "fmin",
        "fmod",
        "clip",
        "sign",
        "gcd",
        "lcm",
        "left_shift",
        "right_shift",
    ),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "invert", *_LOGICAL, *PREDICATES),
}
_ROOM = 2**62  # machine integers are used below this, as sizes are judged in floats

UFUNCS = _BY_OPERATORS | _ON_INTEGERS | FUNCTIONS.keys()
"""The names of the ufuncs that `apply_ufunc` follows."""


class _Faithful(np.ndarray):
    """What both kinds of array share."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return apply_ufunc(ufunc, method, *inputs, **options)

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        return fitted(exact_result(np.asarray(self).astype(exact_dtype(dtype), *args, **options)), dtype)

    def view(self, *kind: Any) -> Any:  # type: ignore[override]
        if kind and not (isinstance(kind[0], type) and issubclass(kind[0], np.ndarray)):
            raise NotExact("the bytes of an array were read as another type")
        return super().view(*kind)

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return without_overflow(np.dot, self, other)

    def storable(self, value: Any) -> Any:
        """``value`` as this array may hold it."""
        return exact_array(value)

    def fill(self, value: Any) -> None:
        super().fill(self.storable(value))

    def put(self, indices: Any, values: Any, mode: Any = "raise") -> None:
        super().put(indices, self.storable(values), mode)

    def resize(self, *_: Any, **__: Any) -> None:
        raise NotExact("an array was resized in place")

    flat = property(Flat, lambda self, value: Flat(self).__setitem__(slice(None), value))


def check_ordered(*values: Any) -> None:
    """Refuse a NaN. NumPy gives it a place in the order of floats, but not in that of objects."""
    for x in values:
        if isinstance(x, Exact | np.ndarray | list | tuple):
            entries = np.asarray(x, dtype=object).flat
            if any(isnan(entry) if type(entry) is Exact else entry != entry for entry in entries):
                raise NotExact("numbers were put in order with a NaN among them")


def _ordering(name: str) -> Any:
    def method(self: Any, *args: Any, **options: Any) -> Any:
        check_ordered(self, *args, *options.values())
        return getattr(np.ndarray, name)(self, *args, **options)

    return method


def _ranks(x: np.ndarray, axis: Any) -> np.ndarray:
    """Floats that are in the order of ``x`` along an axis, and tied where it is."""
    check_ordered(x)
    rows = np.asarray(x).ravel() if axis is None else np.moveaxis(np.asarray(x), axis, -1)
    order = rows.argsort(kind="stable")
    ordered, ranks = np.take_along_axis(rows, order, -1), np.zeros(rows.shape)
    np.put_along_axis(ranks, order[..., 1:], np.cumsum(ordered[..., :-1] < ordered[..., 1:], -1), -1)
    return ranks if axis is None else np.moveaxis(ranks, -1, axis)


class ExactArray(_Faithful):
    """An object array of `Exact` numbers."""

    argmax, argmin, searchsorted = map(_ordering, ["argmax", "argmin", "searchsorted"])

    def argsort(self, axis: Any = -1, *args: Any, **options: Any) -> Any:
        """NumPy has other algorithms for objects than for floats, and they leave ties in another order."""
        return exact_result(_ranks(self, axis).argsort(axis, *args, **options))

    def argpartition(self, kth: Any, axis: Any = -1, kind: Any = None, order: Any = None) -> Any:
        return exact_result(_ranks(self, axis).argpartition(kth, axis))

    def partition(self, kth: Any, axis: Any = -1, kind: Any = None, order: Any = None) -> None:
        ranks = _ranks(self, axis)
        places = np.partition(ranks, kth, axis).argsort(axis).argsort(axis)
        self[...] = np.take_along_axis(np.take_along_axis(self, ranks.argsort(axis), axis), places, axis)

    def sort(self, axis: Any = -1, *args: Any, **options: Any) -> None:
        """Overlapping balls have no order, but the k-th smallest can be enclosed all the same."""
        check_ordered(self)
        rows = np.moveaxis(np.asarray(self), axis, -1)
        for index in np.ndindex(rows.shape[:-1]):
            row = rows[index].tolist()
            try:
                row = sorted(row)
            except Undecided:
                for end in range(len(row), 1, -1):
                    for i in range(1, end):
                        row[i - 1], row[i] = minimum(row[i - 1], row[i]), maximum(row[i - 1], row[i])
            rows[index] = row

    def floats(self) -> np.ndarray:
        """The nearest floats."""
        return np.array([Exact(x).floats() for x in self.flat]).reshape(self.shape)

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, exact_array(value))

    def conjugate(self) -> Any:
        """NumPy makes no copy of a real array."""
        return self

    conj = conjugate

    def round(self, decimals: Any = 0, out: Any = None) -> Any:
        return np.divide(np.rint(self * Exact(10) ** decimals), Exact(10) ** decimals, out=out)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return exact_result(super().__array_function__(function, types, args, options))


def _as_reals(method: str) -> Any:
    return lambda self, *args, **options: getattr(exact_array(self), method)(*args, **options)


class WholeArray(_Faithful):
    """Integers or booleans, which still index and count, but turn exact rather than round or overflow."""

    mean, var, std = map(_as_reals, ["mean", "var", "std"])

    def __getitem__(self, index: Any) -> Any:
        entry = super().__getitem__(index)
        return Whole(entry) if isinstance(entry, np.integer) else entry

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value)
        check_narrow(np.asarray(self)[index])

    def storable(self, value: Any) -> Any:
        check_narrow(stored := np.array(value, dtype=self.dtype))
        return stored

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))


def exact_dtype(dtype: Any) -> Any:
    """Every float type stands for the reals, and every integer type for the integers."""
    check_type(dtype)
    kind = np.dtype(dtype).kind
    if kind in "iu":
        note_type(dtype)
    return object if kind in "fO" else np.int64 if kind in "iu" else dtype


def exact_array(x: Any, read: Callable[[Any], Exact] = Exact) -> Any:
    """``x`` with every entry read as an exact number: an `ExactArray`, or an `Exact` for a scalar."""
    if type(x) is Exact:
        return x
    source = np.asarray(x, dtype=object)
    if source.ndim == 0:
        return read(source.item())
    entries = source.ravel().tolist()
    if set(map(type, entries)) <= {Exact}:
        return x if type(x) is ExactArray else source.view(ExactArray)
    array = np.empty(source.size, dtype=object)
    array[:] = [entry if type(entry) is Exact else read(entry) for entry in entries]
    return laid_out_as(source, array.reshape(source.shape)).view(ExactArray)


def laid_out_as(model: np.ndarray, x: np.ndarray) -> np.ndarray:
    """``x`` in the memory order of ``model``. That decides whether a reshaped array is a view or a copy."""
    if model.flags.c_contiguous:
        return x
    copy = np.empty_like(model, dtype=x.dtype, subok=False)
    copy[...] = x
    return copy


def apart(made: Any, source: Any, dtype: Any) -> Any:
    """The result of converting ``source`` to ``dtype``, as a copy that cannot be changed if that is narrow.

    NumPy copies unless the source has that very type, which a replay does not remember.
    """
    machine = np.dtype(getattr(dtype, "machine", dtype))
    is_narrow = machine.kind in "fiu" and machine.itemsize < 8
    if is_narrow and isinstance(source, np.ndarray) and np.may_share_memory(made, source):
        made = made.copy()
        made.flags.writeable = False
    return made


def mend(*values: Any) -> None:
    """Make exact, in place, any integers that NumPy has written into these arrays of reals."""
    for x in values:
        if type(x) is ExactArray and x.flags.writeable and (exact := exact_array(x)) is not x:
            x[...] = exact


def exact_result(x: Any) -> Any:
    """What NumPy returned, in the types of a replay. Machine floats stay as they are, to be refused later."""
    if isinstance(x, np.ndarray):
        if x.dtype.kind in "ib":
            return x.view(WholeArray) if x.ndim else exact_result(np.asarray(x)[()])
        if x.dtype != object:
            return np.asarray(x)
        if all(type(entry) is Exact or isinstance(entry, numbers.Real) for entry in x.flat):
            return exact_array(x)
        return np.asarray(x)
    if isinstance(x, np.integer):
        return Whole(x)
    return type(x)(map(exact_result, x)) if type(x) in (tuple, list) else x


def is_rounded(x: Any) -> bool:
    """Whether ``x`` is a machine float, or an array of them. An infinity is not rounded."""
    if isinstance(x, np.ndarray):
        return x.dtype.kind in "fc" and x.size > 0
    return isinstance(x, complex) or (isinstance(x, float | np.floating) and math.isfinite(x))


def _operand(x: Any) -> np.ndarray:
    """A plain array. Integers that NumPy would round, or hold without their sign, become objects."""
    array = np.asarray(x)
    if array.dtype.kind in "fu" and not isinstance(x, np.ndarray | np.generic | float):
        return np.asarray(x, dtype=object)
    return array.astype(np.int64) if array.dtype.kind in "iu" and array.itemsize < 8 else array


def is_whole(x: Any) -> bool:
    """Whether ``x`` is an integer or a bool, or an array of them. An `Exact` never counts as one."""
    if not isinstance(x, np.ndarray):
        return isinstance(x, int | np.integer | np.bool_)
    if x.dtype == object:
        return x.size > 0 and all(isinstance(entry, int | np.integer) for entry in x.flat)
    return x.dtype.kind in "iub"


def machine_integer(n: Any) -> Whole:
    """An integer that floats hold in a machine type, where it may have wrapped around."""
    if abs(n) >= _ROOM:
        this_replay.met.overflow = True
    return Whole(n)


def _narrowed(x: Any) -> Any:
    """The result of arithmetic on integers, as integers again wherever they fit."""
    x = exact_array(x)
    if not all(entry.is_rational and entry.value.q == 1 for entry in np.ravel(np.asarray(x))):
        return x
    if type(x) is Exact:
        return machine_integer(x.value.p)
    if all(abs(entry.value) < _ROOM for entry in x.flat):
        return x.astype(np.int64)
    this_replay.met.overflow = True
    return x


def _whole_sum(x: np.ndarray) -> Whole:
    """The sum of machine integers. Their high and low halves are summed apart, and neither overflows."""
    spend(1 + x.size // 1000)
    return machine_integer((int((x >> 32).sum()) << 32) + int((x & (2**32 - 1)).sum()))


def without_overflow(function: Callable[..., Any], *operands: Any) -> Any:
    """A function that only adds, multiplies and compares, such as a dot product, on any numbers."""
    arrays = [_operand(x) for x in operands]
    if all(array.dtype == bool for array in arrays):  # NumPy's sum of products is then an "or" of "and"s
        return exact_result(function(*arrays))
    whole = all(type(x) is not ExactArray and is_whole(a) for x, a in zip(operands, arrays, strict=True))
    result = function(*map(exact_array, arrays))
    return _narrowed(result) if whole else exact_array(result)


def _fits(ufunc: np.ufunc, method: str, operands: list[Any], options: dict[str, Any]) -> bool:
    """Whether machine integers can hold every step, judged from the operands' magnitudes in floats."""
    name = ufunc.__name__
    if name not in _GROWING:
        return True
    if method == "at":
        return name in ("add", "subtract") and max(abs(x).max(initial=0) for x in operands[::2]) < 2**31
    if method == "reduceat" or "initial" in options:
        return False
    bound = {"subtract": np.add, "lcm": np.multiply, "left_shift": np.ldexp}.get(name, ufunc)
    if method == "__call__" and name not in ("matmul", "left_shift"):  # the largest entries usually settle it
        largest = [max(-float(x.min(initial=0)), float(x.max(initial=0))) for x in operands]
        if bound(*largest) < _ROOM:
            return True
    sizes = [abs(x.astype(float)) for x in operands]
    if name == "left_shift":
        sizes[1] = operands[1]
    axis = {"axis": options["axis"]} if "axis" in options else {}
    return bool(np.all(getattr(bound, method)(*sizes, **axis) < _ROOM))


@functools.cache
def _object_loop(ufunc: np.ufunc) -> np.ufunc:
    name = ufunc.__name__
    if name in _BY_OPERATORS and name not in FUNCTIONS:
        return ufunc
    if name not in FUNCTIONS and name != "left_shift":
        raise NotExact(f"{name} has no exact counterpart")
    return np.frompyfunc(FUNCTIONS.get(name, lambda x, n: x * 2**n), ufunc.nin, 1, identity=None)


def apply_ufunc(ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
    """Run a ufunc in machine integers where that is safe, and otherwise entry by entry in exact numbers."""
    is_bitwise = ufunc.__name__ in BITWISE
    if is_bitwise:
        check_narrow(*inputs)
    result = _apply(ufunc, method, inputs, out, options)
    if is_bitwise or (options.get("casting") == "unsafe" and is_whole(result)):
        check_narrow(result)
    return result


def _apply(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], out: Any, options: dict[str, Any]) -> Any:
    name, index = ufunc.__name__, 1 if method in ("at", "reduceat") else None
    if method == "__call__" and len(inputs) > ufunc.nin:
        inputs, out = inputs[:-1], inputs[-1]
    if method in ("reduce", "accumulate") and len(inputs) == 2:
        inputs, options["axis"] = inputs[:1], inputs[-1]
    if isinstance(options.get("where"), np.ndarray):
        options["where"] = np.asarray(options["where"])
    out = inputs[0] if method == "at" else out[0] if type(out) is tuple else out
    if out is not None and method != "at":
        options["out"] = np.asarray(out)
    operands = [_index(x) if i == index else _operand(x) for i, x in enumerate(inputs)]
    values = [x for i, x in enumerate(operands) if i != index]
    named = options.pop("dtype", None)
    dtype = None if named is None else exact_dtype(named)
    with np.errstate(all="ignore"):
        if name in _LOGICAL or (dtype in (bool, np.dtype(bool)) and name not in _TESTS):
            if index is not None:
                raise NotExact(f"{name}.{method} has no exact counterpart")
            result = getattr(ufunc, method)(*(x.astype(bool) for x in operands), dtype=bool, **options)
            return _delivered(result, out)
        if name == "reciprocal" and is_whole(operands[0]):
            raise NotExact("NumPy rounds the reciprocal of an integer")
        if dtype is np.int64:
            operands = [fitted(x.astype(np.int64), named) for x in operands]
        if name == "add" and method == "reduce" and _is_plain_sum(operands[0], options):
            return _whole_sum(operands[0])
        whole = name in _ON_INTEGERS and dtype is not object
        machine = (
            whole and all(x.dtype.kind in "ib" for x in values) and _fits(ufunc, method, operands, options)
        )
        if machine or (any(map(is_rounded, values)) and all(x.dtype != object for x in values)):
            return _delivered(getattr(ufunc, method)(*operands, **options), out)
        if out is not None and out.dtype.kind in "fiu":
            raise NotExact("an exact result was written into an array of machine numbers")
        whole = whole and ExactArray not in map(type, inputs) and all(map(is_whole, values))
        exact = [x if i == index else np.asarray(exact_array(x)) for i, x in enumerate(operands)]
        if method == "at":
            exact[0] = operands[0]
        if "initial" in options:
            if whole and type(options["initial"]) is Exact:
                raise NotExact("NumPy cuts a real `initial` down to the type of the integers")
            options["initial"] = Exact(options["initial"])
        result = getattr(_object_loop(ufunc), method)(*exact, **options)
    if out is not None:
        return _delivered(result, out) if name in _TESTS or name in ("floor", "ceil", "trunc") else out
    if name in _TESTS:
        return exact_result(np.asarray(result, dtype=bool))
    return _narrowed(result) if whole else exact_array(result)


def _delivered(result: Any, out: Any) -> Any:
    """A result of machine numbers, or the array that they were written into."""
    if out is None:
        return exact_result(result)
    mend(out)
    return out


def _is_plain_sum(x: np.ndarray, options: dict[str, Any]) -> bool:
    """Whether a reduction is over all of an array of machine integers, with no other option."""
    plain = options.keys() <= {"axis", "where", "keepdims"} and options.get("where", True) is True
    whole_array = x.ndim == 1 or options.get("axis", 0) is None
    return x.dtype == np.int64 and plain and whole_array and not options.get("keepdims")


def _index(index: Any) -> Any:
    """An index that NumPy will not hand back to `apply_ufunc`."""
    return np.asarray(index) if isinstance(index, np.ndarray) else index


# NumPy asks a scalar, too, how to apply a ufunc. That takes arrays, which the scalar's own module lacks.
Exact.__array_ufunc__ = _Faithful.__array_ufunc__  # type: ignore[attr-defined]
