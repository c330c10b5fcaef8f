"""The list of NumPy, SciPy and Python calls that the prover follows.

A function's own signature is the list of keywords that it follows: any other raises.
"""

import functools
import itertools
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
from theorycheck.prover.numbers import as_number, made_by
from theorycheck.prover.solutions import linear_solution, shrinking_part
from theorycheck.prover.tables import NUMPY, Table, as_numbers, as_table, broadcast, build, need, stacked
from theorycheck.prover.terms import Untraceable
from theorycheck.prover.unread import Unread
from theorycheck.prover.unread_calls import UNREAD, unknown


def _converted(x: Any, dtype: Any = None) -> Table:
    """``x`` itself, if it has the type. Only a conversion that changes no value is followed."""
    table = as_table(x)
    if dtype is None:
        return table
    real = dtype is float or (isinstance(dtype, type) and issubclass(dtype, Real))
    if not real and (dtype not in (int, Integer) or table.kind in ("real", "mixed")):
        raise Untraceable("it converts an array to a type that may change its values")
    kind = "real" if real else "int"
    made = Table(table.axes, as_numbers(table).cells.copy(), kind)
    # NumPy copies only if the type differs, which may depend on its width or on the values.
    return made.view_of(table) if table.kind in (kind, "mixed") else made


def array(x: Any, dtype: Any = None) -> Table:
    return _converted(as_table(x).copy(), dtype).copy().as_array()


def _asarray(x: Any, dtype: Any = None) -> Table:
    return _converted(x, dtype) if type(x) is Table and x.ndim else array(x, dtype)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Table:
    return array(indexing.broadcast_to(as_table(fill_value).copy(), shape), dtype)


def _reals(shape: Any, fill_value: int, dtype: Any) -> Table:
    return _full(shape, fill_value, float if dtype is None else dtype)


def _full_like(like: Any, fill_value: Any, dtype: Any = None) -> Table:
    like = as_table(like)
    return _full(like.shape, fill_value, {"real": float, "int": int}[like.kind] if dtype is None else dtype)


def _tensordot(x: Any, y: Any, axes: Any = 2) -> Table:
    x, y = as_table(x), as_table(y)
    pairs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(np.atleast_1d, axes)
    left, right = list(range(x.ndim)), list(range(x.ndim, x.ndim + y.ndim))
    for i, j in zip(*pairs, strict=True):
        if left[i] in right or right[j] in left:
            raise Untraceable("tensordot is given an axis twice")
        right[j] = left[i]
    return a.contracted([x, y], [left, right], [n for n in left + right if (n in left) != (n in right)])


def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Table:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    if not set((inputs + output).replace("...", "")) <= {*string.ascii_letters, ","}:
        raise Untraceable("the prover does not read these subscripts")
    if optimize and any(as_table(x).kind == "bool" for x in operands):  # NumPy may sum them first, as logic
        raise Untraceable("it does arithmetic on booleans alone")

    def labels(text: str, ndim: int) -> list[Any]:
        """The axes under an ellipsis are numbered from the right, as they line up."""
        head, dots, tail = text.partition("...")
        return [*head, *range(len(head + tail) - ndim if dots else 0, 0), *tail]

    named = [labels(text, as_table(x).ndim) for text, x in zip(inputs.split(","), operands, strict=True)]
    dotted = sorted({name for names in named for name in names if isinstance(name, int)})
    once = "".join(sorted(letter for letter in inputs if letter.isalpha() and inputs.count(letter) == 1))
    output = output if arrow else f"...{once}"
    if dotted and "..." not in output:
        raise Untraceable("the output of einsum lacks its ellipsis")
    result = a.contracted(operands, named, labels(output, len(output) - 3 + len(dotted)))
    if len(operands) == 1 and result.ndim:
        return result.view_of(as_table(operands[0]))
    return result.as_array() if optimize else result


class Inverse(Unread):
    """``factor`` times the inverse of a ``matrix``. It is read only in a product with a vector."""

    __slots__ = ("factor", "matrix")

    def __init__(self, matrix: Any, factor: Any = 1) -> None:
        self.matrix, self.factor = as_table(matrix).copy(), factor
        like = unknown(self.matrix.axes, "real")
        super().__init__("an inverse, other than in a product with a vector", like)


def _inverse(matrix: Any) -> Inverse:
    shrinking_part(as_numbers(as_table(matrix)))  # or NumPy may raise, even if the inverse is never used
    return Inverse(matrix)


def multiply(x: Any, y: Any) -> Any:
    for inverse, other in ((x, y), (y, x)):
        if type(inverse) is Inverse and not as_table(other).ndim:
            return Inverse(inverse.matrix, a.multiply(inverse.factor, other))
    return a.multiply(x, y)


def matmul(x: Any, y: Any) -> Table:
    if type(x) is Inverse:
        return linear_solution(x.matrix, a.multiply(x.factor, y))
    if type(y) is Inverse:
        return linear_solution(indexing.transposed(y.matrix), a.multiply(y.factor, x))
    return a.matmul(x, y)


def _dot(x: Any, y: Any) -> Table:
    x, y = as_table(x), as_table(y)
    if not x.ndim or not y.ndim:
        return a.multiply(x, y)
    return _tensordot(x, y, (-1, -2 if y.ndim > 1 else -1))


_real_size = a.numeric(scalars.absolute, real=True)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Table:
    if isinstance(axis, tuple) and len(axis) not in (1, 2):
        raise Untraceable("a norm runs over one axis or two")
    size = _real_size(x)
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
    terms = a.multiply(b, a.exp(x))
    return a.log(a.total(terms if terms.ndim else stacked([terms]), axis, keepdims=keepdims))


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
        if x.kind == "bool":
            raise Untraceable("it does arithmetic on booleans alone")
        return build(x.axes * 2, lambda indices: scalars.same(*indices) * x.at(indices[1:]), x.kind)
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


def _tile(x: Any, reps: Any) -> Table:
    x = as_table(x).copy()
    counts: list[Any] = indexing.as_shape(reps)
    pairs = itertools.zip_longest(x.axes[::-1], counts[::-1], fillvalue=1)
    if any(1 not in pair for pair in pairs):
        return indexing.by_numpy(lambda cells: np.tile(cells, counts), x)
    return build(broadcast([x.axes, counts]), x.broadcast_at, x.kind)


def _average(x: Any, axis: Any = None, weights: Any = None) -> Table:
    if weights is None:
        return a.mean(x, axis)
    x, weights = as_numbers(as_table(x)), as_numbers(as_table(weights))
    if weights.ndim != x.ndim and weights.axes == (x.axes[axis],):
        return a.divide(_tensordot(x, weights, (axis, 0)), a.total(weights))
    if weights.axes != x.axes:
        raise NeedsSize("two axes line up only at some sizes")
    return a.divide(a.total(a.multiply(x, weights), axis), a.total(weights, axis))


def _squeeze(x: Any, axis: int) -> Table:
    x = as_table(x)
    if x.axes[axis] != 1:
        raise NeedsSize("it takes away an axis that has length 1 only at some sizes", x.axes[axis])
    return _along(x, axis, 0).view_of(x)


def _joined(tables: Any, axis: int) -> Table:
    """``vstack`` along axis 0, and ``column_stack`` along axis 1."""
    parts = [as_table(x).copy() for x in tables]
    return indexing.concatenate([_expand_dims(x, axis) if x.ndim == 1 else x for x in parts], axis)


def _hstack(tables: Any) -> Table:
    parts = [x if x.ndim else stacked([x]) for x in map(as_table, tables)]
    return indexing.concatenate(parts, 0 if parts[0].ndim == 1 else 1)


def _broadcast_to(x: Any, shape: Any) -> Table:
    if isinstance(x, np.ndarray):  # a later write to it would not show
        raise NeedsSize("it takes a view of a constant array")
    return indexing.broadcast_to(x, shape)


def _outer(function: Callable[[Any, Any], Table]) -> Callable[[Any, Any], Table]:
    return lambda x, y: function(indexing.select(as_table(x).copy(), (..., *[None] * as_table(y).ndim)), y)


def _no_list(x: Any) -> Table:
    if type(x) in (list, tuple):
        raise Untraceable("Python joins and compares lists otherwise than NumPy does arrays")
    return as_table(x)


def _extreme(pairwise: Callable[[Any, Any], Table], along: Callable[..., Table]) -> Callable[..., Table]:
    """Python's ``max`` or ``min``, which gives back one of the very objects that it is given."""

    def function(*items: Any) -> Table:
        if len(items) == 1 and type(items[0]) is Table and items[0].ndim == 1:
            return made_by(NUMPY, along(items[0]))
        tables = [_no_list(x) for x in (items[0] if len(items) == 1 else items)]
        if any(x.ndim or x.kind == "bool" for x in tables):
            raise Untraceable("an array or a bool is used as one number")
        found, kinds = functools.reduce(pairwise, tables), {x.kind for x in tables}
        found = Table((), found.cells.copy(), kinds.pop() if len(kinds) == 1 else "mixed")
        makers = {x.maker for x in tables}
        found.maker = makers.pop() if len(makers) == 1 else ""
        return found.as_array() if any(x.shared for x in tables) else found

    return function


def _python_sum(items: Any, start: Any = 0) -> Any:
    """Of no rows, Python's sum is the very ``start``, whatever shape and type a row would have had."""
    start = _no_list(start)
    if type(items) is not Table:
        return functools.reduce(operator.add, map(_no_list, items), start)
    if start.kind == items.kind == "bool":
        raise Untraceable("it does arithmetic on booleans alone")
    found, has_rows = a.add(start, a.total(items, 0)), a.greater(items.shape[0], 0)
    if found.ndim or start.shared or start.kind == "bool":
        need(has_rows, "a sum of at least one row")
    elif found.kind != start.kind and not has_rows.entries()[0].truth:
        found.kind = "mixed"
    return made_by(NUMPY if has_rows.entries()[0].truth else "", found)


def _python_test(along: Callable[..., Table], builtin: Callable[..., bool]) -> Callable[[Any], Any]:
    return lambda items: along(items) if type(items) is Table and items.ndim == 1 else builtin(items)


def as_float(x: Any) -> Table:
    return _converted(as_number(x).item(), float).item()


def _of_numbers(function: Callable[..., Table]) -> Callable[..., Table]:
    """A function of ``math``, which takes no arrays, and reads an integer as a real."""
    return lambda *numbers: function(*map(as_float, numbers))


def _clip(x: Any, a_min: Any = ..., a_max: Any = ..., **ends: Any) -> Table:
    """Unlike the method, it takes both ends or else only ``min=`` and ``max=``."""
    if a_min is a_max is ...:
        return a.clip(x, **ends)
    if ends:
        raise Untraceable("clip is given its ends twice")
    return a.clip(x, a_min, a_max)


def _sign(x: Any) -> Table:
    return a.where(a.greater(x, 0), 1, a.where(a.less(x, 0), -1, a.subtract(x, x)))


METHODS: dict[str, Callable[..., Any]] = {  # functions of NumPy that are also methods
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
    "squeeze": _squeeze,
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
_SAME_NAME = "add subtract divide power negative absolute maximum minimum where floor_divide remainder"
_SAME_NAME += " greater greater_equal less less_equal equal not_equal"
_PAIRWISE = ("add", "subtract", "multiply", "maximum", "minimum")

ALWAYS: dict[str, Callable[..., Any]] = {
    **{f"numpy.{name}": function for name, function in _ANYWHERE.items()},
    **{f"math.{name}": _of_numbers(function) for name, function in _ANYWHERE.items()},
    "numpy.zeros": lambda shape, dtype=None: _reals(shape, 0, dtype),
    "numpy.ones": lambda shape, dtype=None: _reals(shape, 1, dtype),
    "numpy.full": _full,
    "numpy.empty": lambda shape, dtype=None: indexing.unset(_reals(shape, 0, dtype)),
    "numpy.empty_like": lambda like, dtype=None: indexing.unset(_full_like(like, 0, dtype)),
    "numpy.zeros_like": lambda like, dtype=None: _full_like(like, 0, dtype),
    "numpy.ones_like": lambda like, dtype=None: _full_like(like, 1, dtype),
}
"""Followed here even on constants, so that √2 stays a root, and a new array can take traced entries."""

ON_TABLES: dict[str, Callable[..., Any]] = {
    **{f"numpy.{name}": function for name, function in METHODS.items()},
    **{f"numpy.{name}": getattr(a, name) for name in _SAME_NAME.split()},
    **{f"numpy.{name}.outer": _outer(getattr(a, name)) for name in _PAIRWISE},
    "numpy.add.reduce": lambda x, axis=0, *, keepdims=False: a.total(x, axis, keepdims=keepdims),
    "numpy.maximum.reduce": lambda x, axis=0, *, keepdims=False: a.largest(x, axis, keepdims=keepdims),
    "numpy.minimum.reduce": lambda x, axis=0, *, keepdims=False: a.least(x, axis, keepdims=keepdims),
    **UNREAD,
    "numpy.clip": _clip,
    "numpy.reshape": lambda x, shape: indexing.reshaped(x, shape),
    "numpy.multiply": multiply,
    "numpy.matmul": matmul,
    "numpy.average": _average,
    "numpy.tile": _tile,
    "numpy.sort": indexing.ordered,
    "numpy.hstack": _hstack,
    "numpy.vstack": lambda tables: _joined(tables, 0),
    "numpy.column_stack": lambda tables: _joined(tables, 1),
    "numpy.size": lambda x: a.count(as_table(x)),
    "numpy.linalg.inv": _inverse,
    "numpy.amax": a.largest,
    "numpy.amin": a.least,
    "numpy.ptp": _span,
    "numpy.fabs": _real_size,
    "numpy.square": lambda x: a.power(x, 2),
    "numpy.sign": _sign,
    "numpy.logaddexp": lambda x, y: a.log(a.add(a.exp(x), a.exp(y))),
    "numpy.logical_and": a.both,
    "numpy.logical_or": a.either,
    "numpy.logical_not": a.opposite,
    "numpy.array": array,
    "numpy.asarray": _asarray,
    "numpy.asanyarray": _asarray,
    "numpy.copy": array,
    "numpy.full_like": _full_like,
    "numpy.eye": indexing.identity,
    "numpy.identity": indexing.identity,
    "numpy.arange": indexing.arange,
    "numpy.diag": _diag,
    "numpy.diff": _diff,
    "numpy.einsum": _einsum,
    "numpy.tensordot": lambda x, y, axes=2: _tensordot(x, y, axes).as_array(),
    "numpy.inner": lambda x, y: _tensordot(x, y, (-1, -1)),
    "numpy.outer": lambda x, y: _einsum("i,j->ij", x, y),
    "numpy.transpose": indexing.transposed,
    "numpy.expand_dims": _expand_dims,
    "numpy.broadcast_to": _broadcast_to,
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
    "math.fabs": _of_numbers(_real_size),
    "math.pow": _of_numbers(a.power),
    "builtins.abs": lambda x: abs(_no_list(x)),
    "builtins.len": lambda x: x.shape[0] if type(x) is Table else len(x),
    "builtins.max": _extreme(a.maximum, a.largest),
    "builtins.min": _extreme(a.minimum, a.least),
    "builtins.sum": _python_sum,
    "builtins.any": _python_test(a.some, any),
    "builtins.all": _python_test(a.every, all),
    "builtins.pow": lambda x, y: operator.pow(_no_list(x), _no_list(y)),
}
"""Followed here when an argument is traced. Otherwise the call is an exact replay's."""
