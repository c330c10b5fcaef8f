"""The operators and methods of a table. They are functions on tables, so they are attached from here."""

from collections.abc import Callable, Sequence
from typing import Any

from theorycheck.prover import arithmetic as a
from theorycheck.prover import calls, indexing
from theorycheck.prover.tables import Table, as_table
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
    "pow": a.power,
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
        return function(table, other)

    return apply


def _in_place(function: Callable[..., Table]) -> Callable[[Table, Any], Table]:
    def apply(table: Table, other: Any) -> Table:
        result = function(table, other)
        return indexing.overwrite(table, result) if table.ndim or table.shared else result

    return apply


def _reflected(function: Callable[..., Table]) -> Callable[[Table, Any], Table]:
    return lambda table, other: function(other, table)


def attach() -> None:
    pure: dict[str, Any] = {
        **calls.METHODS,
        **{f"__{name}__": _operator(function) for name, function in (_OPERATORS | _COMPARISONS).items()},
        **{f"__r{name}__": _operator(_reflected(function)) for name, function in _OPERATORS.items()},
        "__neg__": a.negative,
        "__abs__": a.absolute,
        "__invert__": _logic(a.opposite),
        "astype": calls.array,
    }
    for name, method in pure.items():
        for owner in (Table, Unread):
            setattr(owner, name, passing_unread(method))
    own: dict[str, Any] = {
        **{f"__i{name}__": _in_place(_operator(function)) for name, function in _OPERATORS.items()},
        "__getitem__": indexing.select,
        "__setitem__": indexing.assign,
        "T": property(indexing.transposed),
        "size": property(lambda table: a.count(table) if not table.is_numbered else table.cells.size),
        "transpose": lambda x, *order: indexing.transposed(x, order[0] if len(order) == 1 else order or None),
        "flatten": lambda x: indexing.reshaped(x.copy(), -1).copy(),
    }
    for name, method in own.items():
        setattr(Table, name, method)
    for name in _OPERATORS:  # it may be a view of a table, which would not see the change
        setattr(Unread, f"__i{name}__", Unread.refuse)
