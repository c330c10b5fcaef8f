"""The list of NumPy, SciPy and Python calls that the prover follows, and the methods of a table.

A function's own signature is the list of keywords that it follows: any other raises.
"""

import functools
import operator
import string
from collections.abc import Callable
from typing import Any

import numpy as np

from theorycheck.exact.library.python import Integer, Real
from theorycheck.exact.number import Exact
from theorycheck.prover import arithmetic as a
from theorycheck.prover import indexing, scalars
from theorycheck.prover.ledger import NeedsSize
from theorycheck.prover.solutions import linear_solution
from theorycheck.prover.tables import Table, as_numbers, as_table, build, need, stacked
from theorycheck.prover.terms import Untraceable


def _converted(x: Any, dtype: Any = None) -> Table:
    """``x`` itself, if it has the type. Only a conversion that changes no value is followed."""
    table = as_table(x)
    if dtype is None:
        return table
    real = dtype is float or (isinstance(dtype, type) and issubclass(dtype, Real))
    if not real and (dtype not in (int, Integer) or table.kind == "real"):
        raise Untraceable("it converts an array to a type that may change its values")
    kind = "real" if real else "int"
    if table.kind == kind:
        return table.copy().view_of(table)  # NumPy copies if the widths differ, and otherwise does not
    return Table(table.axes, as_numbers(table).data.copy(), kind)


def _array(x: Any, dtype: Any = None) -> Table:
    made = _converted(as_table(x).copy(), dtype).copy()
    made.shared = not made.ndim  # += changes an array of no axes, where it would leave a scalar alone
    return made


def _asarray(x: Any, dtype: Any = None) -> Table:
    return _converted(x, dtype) if type(x) is Table and x.ndim else _array(x, dtype)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Table:
    return _array(indexing.broadcast_to(as_table(fill_value).copy(), shape), dtype)


def _full_like(like: Any, fill_value: Any, dtype: Any = None) -> Table:
    like = as_table(like)
    return _full(like.shape, fill_value, dtype or {"real": float, "int": int}[like.kind])


def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Table:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if not set(inputs + output) <= {*string.ascii_letters, ","}:
        raise Untraceable("einsum is given an ellipsis")
    once = sorted(letter for letter in inputs if letter != "," and inputs.count(letter) == 1)
    result = a.contracted(operands, inputs.split(","), list(output) if arrow else once)
    return result.view_of(as_table(operands[0])) if len(operands) == 1 else result


def _tensordot(x: Any, y: Any, axes: Any = 2) -> Table:
    x, y = as_table(x), as_table(y)
    pairs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(np.atleast_1d, axes)
    left, right = list(range(x.ndim)), list(range(x.ndim, x.ndim + y.ndim))
    for i, j in zip(*pairs, strict=True):
        right[j] = left[i]
    return a.contracted([x, y], [left, right], [n for n in left + right if (n in left) != (n in right)])


def _dot(x: Any, y: Any) -> Table:
    x, y = as_table(x), as_table(y)
    if not x.ndim or not y.ndim:
        return a.multiply(x, y)
    return _tensordot(x, y, (-1, -2 if y.ndim > 1 else -1))


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Table:
    size = a.absolute(x)
    infinite = type(ord) is Exact and not ord.is_finite and ord > 0
    if ord is None or (ord == 2 and len(a.positions(size, axis)) == 1):
        return a.sqrt(a.total(a.multiply(x, x), axis, keepdims=keepdims))
    if len(a.positions(size, axis)) == 1 and (infinite or ord == 1):
        return (a.largest if infinite else a.total)(size, axis, keepdims=keepdims)
    if size.ndim == 2 and axis is None and not keepdims and (infinite or ord == 1):
        return a.largest(a.total(size, 1 if infinite else 0))
    raise Untraceable("the prover does not read this norm")


def _variance(x: Any, axis: Any = None, *, keepdims: bool = False) -> Table:
    return a.mean(a.power(a.subtract(x, a.mean(x, axis, keepdims=True)), 2), axis, keepdims=keepdims)


def _span(x: Any, axis: Any = None, *, keepdims: bool = False) -> Table:
    return a.subtract(a.largest(x, axis, keepdims=keepdims), a.least(x, axis, keepdims=keepdims))


def _logsumexp(x: Any, axis: Any = None, b: Any = 1, keepdims: bool = False) -> Table:
    return a.log(a.total(a.multiply(b, a.exp(x)), axis, keepdims=keepdims))


def _softmax(x: Any, axis: Any = None) -> Table:
    return a.divide(a.exp(x), a.total(a.exp(x), axis, keepdims=True))


def _xlogy(x: Any, y: Any) -> Table:
    """x·log y, which is 0 where x is."""
    need(a.either(a.greater(y, 0), a.equal(x, 0)) if x is not y else a.greater_equal(y, 0), "a logarithm")
    return a.multiply(x, a.numeric(scalars.log, real=True)(y))


def _along(x: Any, axis: int, part: Any) -> Table:
    x = as_table(x)
    return indexing.select(x, (*[slice(None)] * range(x.ndim)[axis], part))


def _diff(x: Any, *, axis: int = -1) -> Table:
    x = as_table(x).copy()
    return a.subtract(_along(x, axis, slice(1, None)), _along(x, axis, slice(None, -1)))


def _product(x: Any, axis: Any = None) -> Table:
    def combine(indices: list[Any], entries: list[Any]) -> Any:
        if indices:
            raise NeedsSize("it multiplies along an axis")
        return functools.reduce(operator.mul, entries)

    return a.reduced(as_numbers(as_table(x)), axis, False, combine, as_numbers(as_table(x)).kind)


def _cumsum(x: Any, axis: Any = None) -> Table:
    return indexing.by_numpy(lambda data: np.cumsum(data, axis), as_numbers(as_table(x)).copy())


def _diag(x: Any) -> Table:
    x = as_table(x)
    if x.ndim == 1:
        return a.multiply(indexing.identity(x.shape[0]), x)
    return _einsum("ii->i", x)


def _expand_dims(x: Any, axis: int) -> Table:
    x = as_table(x)
    return indexing.select(x, (*[slice(None)] * range(x.ndim + 1)[axis], None))


def _swapaxes(x: Any, first: int, second: int) -> Table:
    order = list(range(as_table(x).ndim))
    order[first], order[second] = order[second], order[first]
    return indexing.transposed(x, order)


def _repeat(x: Any, repeats: Any, axis: int) -> Table:
    x = as_table(x)
    if x.axes[axis] != 1:
        return indexing.by_numpy(lambda data: np.repeat(data, operator.index(repeats), axis), x.copy())
    axes = list(x.axes)
    [axes[axis]] = indexing.as_shape(repeats)
    return build(axes, x.broadcast_at, x.kind)


def _extreme(pairwise: Callable[[Any, Any], Table], along: Callable[..., Table]) -> Callable[..., Table]:
    def function(*items: Any) -> Table:
        if len(items) == 1 and type(items[0]) is Table and items[0].ndim == 1:
            return along(items[0])
        return functools.reduce(
            pairwise, (as_table(x).item() for x in (items[0] if len(items) == 1 else items))
        )

    return function


def _python_sum(items: Any, start: Any = 0) -> Any:
    return a.add(start, a.total(items, 0)) if type(items) is Table else functools.reduce(a.add, items, start)


def _python_test(along: Callable[..., Table], builtin: Callable[..., bool]) -> Callable[[Any], Any]:
    return lambda items: along(items) if type(items) is Table and items.ndim == 1 else builtin(items)


def _logic(function: Callable[..., Table]) -> Callable[..., Table]:
    """``&``, ``|`` and ``~`` are logic only on booleans, and ``~`` only on NumPy's."""

    def apply(*operands: Any) -> Table:
        tables = [as_table(x) for x in operands]
        if any(table.kind != "bool" for table in tables) or (len(tables) == 1 and not tables[0].ndim):
            raise Untraceable("it works on the bits of a number")
        return function(*tables)

    return apply


def _real(x: Any) -> Table:
    return _converted(as_table(x).item(), float).copy()


_BOTH: dict[str, Callable[..., Any]] = {  # functions of NumPy that are also methods
    "sum": a.total,
    "max": a.largest,
    "min": a.least,
    "mean": a.mean,
    "var": _variance,
    "std": lambda x, axis=None: a.sqrt(_variance(x, axis)),
    "prod": _product,
    "cumsum": _cumsum,
    "any": a.some,
    "all": a.every,
    "argmax": a.argmax,
    "argmin": lambda x, axis=None, *, keepdims=False: a.argmax(a.negative(x), axis, keepdims=keepdims),
    "clip": a.clip,
    "dot": _dot,
    "reshape": indexing.reshaped,
    "ravel": lambda x: indexing.reshaped(x, -1),
    "swapaxes": _swapaxes,
    "repeat": _repeat,
    "trace": lambda x: _einsum("ii", x),
}
_ANYWHERE: dict[str, Callable[..., Any]] = {  # in NumPy and in math
    "sqrt": a.sqrt,
    "exp": a.exp,
    "log": a.log,
    "log2": lambda x: a.divide(a.log(x), a.log(2)),
    "log10": lambda x: a.divide(a.log(x), a.log(10)),
    "log1p": lambda x: a.log(a.add(x, 1)),
    "expm1": lambda x: a.subtract(a.exp(x), 1),
}
_OPERATORS: dict[str, Callable[..., Any]] = {
    "add": a.add,
    "sub": a.subtract,
    "mul": a.multiply,
    "truediv": a.divide,
    "pow": a.power,
    "matmul": a.matmul,
    "and": _logic(a.both),
    "or": _logic(a.either),
}
_COMPARISONS = {
    "lt": a.less,
    "le": a.less_equal,
    "gt": a.greater,
    "ge": a.greater_equal,
    "eq": a.equal,
    "ne": a.not_equal,
}
_SAME_NAME = "add subtract multiply divide power negative absolute maximum minimum matmul where"
_SAME_NAME += " greater greater_equal less less_equal equal not_equal"

ALWAYS: dict[str, Callable[..., Any]] = {
    **{f"{module}.{name}": function for module in ("numpy", "math") for name, function in _ANYWHERE.items()},
    "numpy.zeros": lambda shape, dtype=float: _full(shape, 0, dtype),
    "numpy.ones": lambda shape, dtype=float: _full(shape, 1, dtype),
    "numpy.full": _full,
    "numpy.zeros_like": lambda like, dtype=None: _full_like(like, 0, dtype),
    "numpy.ones_like": lambda like, dtype=None: _full_like(like, 1, dtype),
}
"""Followed here even on constants, so that √2 stays a root, and a new array can take traced entries."""

ON_TABLES: dict[str, Callable[..., Any]] = {
    **{f"numpy.{name}": function for name, function in _BOTH.items()},
    **{f"numpy.{name}": getattr(a, name) for name in _SAME_NAME.split()},
    "numpy.amax": a.largest,
    "numpy.amin": a.least,
    "numpy.ptp": _span,
    "numpy.fabs": a.absolute,
    "numpy.square": lambda x: a.power(x, 2),
    "numpy.sign": lambda x: a.where(a.greater(x, 0), 1, a.where(a.less(x, 0), -1, a.multiply(x, 0))),
    "numpy.logaddexp": lambda x, y: a.log(a.add(a.exp(x), a.exp(y))),
    "numpy.logical_and": a.both,
    "numpy.logical_or": a.either,
    "numpy.logical_not": a.opposite,
    "numpy.array": _array,
    "numpy.asarray": _asarray,
    "numpy.asanyarray": _asarray,
    "numpy.copy": _array,
    "numpy.full_like": _full_like,
    "numpy.eye": indexing.identity,
    "numpy.identity": indexing.identity,
    "numpy.arange": indexing.arange,
    "numpy.diag": _diag,
    "numpy.diff": _diff,
    "numpy.einsum": _einsum,
    "numpy.tensordot": _tensordot,
    "numpy.inner": lambda x, y: _tensordot(x, y, (-1, -1)),
    "numpy.outer": lambda x, y: _einsum("i,j->ij", x, y),
    "numpy.transpose": indexing.transposed,
    "numpy.expand_dims": _expand_dims,
    "numpy.broadcast_to": indexing.broadcast_to,
    "numpy.take_along_axis": indexing.take_along_axis,
    "numpy.stack": lambda rows, axis=0: stacked([as_table(row) for row in rows], axis),
    "numpy.concatenate": indexing.concatenate,
    "numpy.shape": lambda x: as_table(x).shape,
    "numpy.ndim": lambda x: as_table(x).ndim,
    "numpy.linalg.norm": _norm,
    "numpy.linalg.solve": linear_solution,
    "scipy.linalg.solve": linear_solution,
    "scipy.special.logsumexp": _logsumexp,
    "scipy.special.softmax": _softmax,
    "scipy.special.expit": lambda x: a.divide(1, a.add(1, a.exp(a.negative(x)))),
    "scipy.special.xlogy": _xlogy,
    "scipy.special.entr": lambda x: a.negative(_xlogy(x, x)),
    "scipy.special.rel_entr": lambda x, y: a.subtract(_xlogy(x, x), a.multiply(x, a.log(y))),
    "math.fabs": a.absolute,
    "math.pow": lambda x, y: _real(a.power(x, y)),
    "builtins.abs": a.absolute,
    "builtins.len": lambda x: x.shape[0] if type(x) is Table else len(x),
    "builtins.max": _extreme(a.maximum, a.largest),
    "builtins.min": _extreme(a.minimum, a.least),
    "builtins.sum": _python_sum,
    "builtins.any": _python_test(a.some, any),
    "builtins.all": _python_test(a.every, all),
    "builtins.pow": a.power,
}
"""Followed here when an argument is traced. Otherwise the call is an exact replay's."""


def _operator(function: Callable[..., Table]) -> Callable[[Table, Any], Table]:
    def apply(table: Table, other: Any) -> Table:
        if (
            type(other) in (list, tuple) and not table.ndim
        ):  # Python repeats a list where NumPy would scale it
            raise Untraceable("a number meets a list")
        return function(table, other)

    return apply


def _in_place(function: Callable[..., Table]) -> Callable[[Table, Any], Table]:
    def apply(table: Table, other: Any) -> Table:
        result = function(table, other)
        return indexing.overwrite(table, result) if table.ndim or table.shared else result

    return apply


def _attach_methods() -> None:
    """A table's methods are functions on tables, so they are attached here and not in its own module."""
    methods: dict[str, Any] = {
        **_BOTH,
        "__neg__": a.negative,
        "__abs__": a.absolute,
        "__getitem__": indexing.select,
        "__setitem__": indexing.assign,
        "__invert__": _logic(a.opposite),
        "T": property(indexing.transposed),
        "size": property(lambda table: a.count(table) if not table.is_numbered else table.data.size),
        "transpose": lambda x, *order: indexing.transposed(x, order[0] if len(order) == 1 else order or None),
        "flatten": lambda x: indexing.reshaped(x.copy(), -1).copy(),
        "astype": _array,
    }
    for name, function in _OPERATORS.items():
        methods[f"__{name}__"], methods[f"__i{name}__"] = _operator(function), _in_place(_operator(function))
        methods[f"__r{name}__"] = _operator(lambda table, other, function=function: function(other, table))
    methods |= {f"__{name}__": _operator(function) for name, function in _COMPARISONS.items()}
    for name, method in methods.items():
        setattr(Table, name, method)


_attach_methods()
