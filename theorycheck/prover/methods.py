"""The operators and methods of a table. They are functions on tables, so they are attached from here."""

from collections.abc import Callable, Sequence
from typing import Any

from theorycheck.prover import arithmetic as a
from theorycheck.prover import calls, indexing
from theorycheck.prover.numbers import OfArrays, giving, made_by, maker_from
from theorycheck.prover.tables import NUMPY, Table, as_table
from theorycheck.prover.terms import Untraceable
from theorycheck.prover.unread import Unread, passing_unread


def _logic(function: Callable[..., Table]) -> Callable[..., Table]:
    """``&``, ``|`` and ``~`` are logic only on booleans, and ``~`` only on NumPy's."""

    def apply(*operands: Any) -> Table:
        tables = [as_table(x) for x in operands]
        if any(table.kind != "bool" for table in tables) or (len(tables) == 1 and not tables[0].ndim):
            raise Untraceable("it works on the bits of a number")
        return function(*tables)

    return apply


_OPERATORS: dict[str, Callable[..., Any]] = {
    "add": a.add,
    "sub": a.subtract,
    "mul": calls.multiply,
    "truediv": a.divide,
    "floordiv": a.floor_divide,
    "mod": a.remainder,
    "pow": a.raised,
    "matmul": calls.matmul,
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


def _operator(function: Callable[..., Table]) -> Callable[[Table, Any], Table]:
    def apply(table: Table, other: Any) -> Table:
        # Python repeats or extends a list where NumPy would scale it.
        if isinstance(other, Sequence) and (type(table) is not Table or not table.ndim):
            raise Untraceable("a number meets a list")
        return made_by(maker_from(table, other), function(table, other))

    return apply


def _unary(function: Callable[..., Table]) -> Callable[[Table], Table]:
    return lambda table: made_by(maker_from(table), function(table))


def _in_place(function: Callable[..., Table]) -> Callable[[Table, Any], Table]:
    def apply(table: Table, other: Any) -> Table:
        result = function(table, other)
        if result.ndim < table.ndim:  # as after @, which NumPy does not stretch again
            raise Untraceable("it writes entries of another shape or type into an array")
        return indexing.overwrite(table, result) if table.ndim or table.shared else result

    return apply


def _reflected(function: Callable[..., Table]) -> Callable[[Table, Any], Table]:
    return lambda table, other: function(other, table)


def _flatten(table: Any) -> Table:
    return indexing.reshaped(as_table(table).copy(), -1).copy()


def _transpose(table: Any, *order: Any) -> Table:
    return indexing.transposed(table, order[0] if len(order) == 1 else order or None)


def _size(x: Any) -> Any:
    table = as_table(x)
    return table.cells.size if table.is_numbered else a.count(table)


def attach() -> None:
    operators: dict[str, Any] = {
        **{f"__{name}__": _operator(function) for name, function in (_OPERATORS | _COMPARISONS).items()},
        **{f"__r{name}__": _operator(_reflected(function)) for name, function in _OPERATORS.items()},
        "__neg__": _unary(a.negative),
        "__abs__": _unary(a.absolute),
        "__invert__": _logic(a.opposite),
    }
    methods: dict[str, Any] = {
        **calls.METHODS,
        "astype": lambda table, dtype: calls.array(table, float if dtype is None else dtype),
        "transpose": _transpose,
        "flatten": _flatten,
    }
    of_arrays = {name: giving(NUMPY, passing_unread(method)) for name, method in methods.items()} | {
        "T": property(giving(NUMPY, passing_unread(_transpose))),
        "size": property(passing_unread(_size)),
    }
    on_tables = {
        **{name: vars(Table)[name] for name in ("shape", "ndim", "item", "copy")},
        "__getitem__": giving(NUMPY, indexing.select),
        "__setitem__": indexing.assign,
    }
    on_unread = {
        "shape": property(passing_unread(lambda x: as_table(x).shape)),
        "__getitem__": giving(NUMPY, passing_unread(lambda x, key: indexing.select(as_table(x), key))),
    }
    for owner, own in ((Table, on_tables), (Unread, on_unread)):
        for name, function in operators.items():
            setattr(owner, name, passing_unread(function))
        for name, attribute in (of_arrays | own).items():
            setattr(owner, name, OfArrays(name, attribute))
    for name, function in _OPERATORS.items():
        setattr(Table, f"__i{name}__", _in_place(_operator(function)))
        setattr(Unread, f"__i{name}__", Unread.refuse)  # it may be a view of a table, which would not change
