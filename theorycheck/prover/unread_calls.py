"""The calls whose values the prover does not read. Each takes only what NumPy takes, and gives its shape."""

from collections.abc import Callable, Sequence
from typing import Any

from theorycheck.prover import arithmetic as a
from theorycheck.prover.numbers import as_number
from theorycheck.prover.scalars import Condition
from theorycheck.prover.tables import Axis, Table, as_table, broadcast, build, need
from theorycheck.prover.tensors import Function
from theorycheck.prover.terms import Untraceable, Variable, as_poly, is_positive
from theorycheck.prover.unread import Unread


def unknown(axes: Sequence[Axis], kind: str) -> Table:
    """A table of which nothing is known but its shape and type."""
    function = Function("", tuple(map(as_poly, axes)))
    return build(axes, lambda at: Condition(function(*at)) if kind == "bool" else function(*at), kind)


def _some_entries(kind: str, least: int) -> Table:
    length = Variable("", "unread")
    length.least, length.whole = least, True
    return unknown([length.poly], kind)


def _isclose(x: Any, y: Any, /, rtol: Any = 0, atol: Any = 0, *, equal_nan: bool = False) -> Table:
    return unknown(broadcast([as_table(part).axes for part in (x, y, rtol, atol)]), "bool")


def _allclose(*args: Any, **options: Any) -> Table:
    _isclose(*args, **options)
    return unknown((), "bool")


def _numbers_are_close(x: Any, y: Any, /, *, rel_tol: Any = 0, abs_tol: Any = 0) -> Table:
    for tolerance in (rel_tol, abs_tol):
        need(a.greater_equal(as_number(tolerance), 0), "a tolerance that is not negative")
    return _isclose(as_number(x), as_number(y))


def _array_equal(x: Any, y: Any, /) -> Table:
    as_table(x), as_table(y)
    return unknown((), "bool")


def _argsort(x: Any, /, axis: Any = -1, *, kind: str | None = None) -> Table:
    if kind not in (None, "stable") or axis is None or isinstance(axis, tuple):
        raise Untraceable("the prover does not read this form of argsort")
    a.positions(as_table(x), axis)
    return unknown(as_table(x).axes, "int")


def _unique(x: Any, /) -> Table:
    x = as_table(x)
    return _some_entries(x.kind, least=int(all(is_positive(as_poly(n)) for n in x.axes)))


def _flatnonzero(x: Any, /) -> Table:
    as_table(x)
    return _some_entries("int", least=0)


def _of_matrices(x: Any, kind: str, square: bool = False) -> Table:
    """One number for each matrix along the last two axes."""
    x = as_table(x)
    if x.ndim < 2 or (square and x.axes[-1] != x.axes[-2]):
        raise Untraceable("an array is not a matrix of the right shape")
    a.need_entries(x, None)
    return unknown(x.axes[:-2], kind)


def _rank(x: Any, /, *, tol: Any = 0) -> Table:
    as_number(tol)
    return _of_matrices(x, "int")


_SHAPED: dict[str, Callable[..., Table]] = {
    "numpy.isclose": _isclose,
    "numpy.allclose": _allclose,
    "math.isclose": _numbers_are_close,
    "numpy.array_equal": _array_equal,
    "numpy.count_nonzero": lambda x, /, axis=None: unknown(a.total(x, axis).axes, "int"),
    "numpy.argsort": _argsort,
    "numpy.unique": _unique,
    "numpy.flatnonzero": _flatnonzero,
    "numpy.isfinite": lambda x, /: unknown(as_table(x).axes, "bool"),
    "math.isfinite": lambda x, /: unknown(as_number(x).axes, "bool"),
    "numpy.linalg.matrix_rank": _rank,
    "numpy.linalg.det": lambda x, /: _of_matrices(x, "real", square=True),
    "numpy.linalg.cond": lambda x, /: _of_matrices(x, "real"),
}


def _unread(name: str) -> Callable[..., Unread]:
    return lambda *args, **options: Unread(name, _SHAPED[name](*args, **options))


UNREAD = {name: _unread(name) for name in _SHAPED}
