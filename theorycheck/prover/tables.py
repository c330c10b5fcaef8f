"""Arrays whose axes may have any length. A claim computes on them as it does on NumPy's.

An axis is a number, or a polynomial in the sizes. A table holds one polynomial for each position on its
numbered axes, with a slot variable for each of the others. Axes align by position, as NumPy's do, and two
lengths match only if they are the same polynomial.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np

from theorycheck.exact.number import Exact
from theorycheck.prover import scalars
from theorycheck.prover.ledger import NeedsSize, current
from theorycheck.prover.scalars import Condition, Enclosed
from theorycheck.prover.terms import (
    ONE,
    ZERO,
    Poly,
    Untraceable,
    Variable,
    as_poly,
    remembered,
    spend,
    variable,
)
from theorycheck.prover.unread import Unread

Axis = int | Poly
Indices = Sequence[Poly]

NUMPY, PYTHON = "NumPy", "Python"

_MOST_ENTRIES = 2000


@dataclass(eq=False)
class Storage:
    """Where entries lie. Tables have the same one only if a write to either shows in the other."""

    shared: bool = False


class Table:
    """``kind`` is "real", "int" or "bool", or "mixed" where NumPy's type depends on the values, as that of
    ``max(x, 0)`` does. The entries of a "bool" table are conditions.

    A table that is ``shared`` is a view of another, or has one, so it cannot be written to. One with no axes
    is a number, and ``maker`` says whose, if that is certain. Its methods and operators are attached in
    `methods`.
    """

    __slots__ = ("axes", "cells", "kind", "maker", "storage")
    __array_ufunc__ = None  # so NumPy's operators leave the work to ours

    def __init__(self, axes: Sequence[Axis], cells: np.ndarray, kind: str = "real") -> None:
        self.axes, self.cells, self.kind = tuple(axes), cells, kind
        self.storage, self.maker = Storage(), ""

    @property
    def shared(self) -> bool:
        return self.storage.shared

    def as_array(self) -> "Table":
        """Mark this as an array even if it has no axes. ``+=`` changes that, and leaves a scalar alone."""
        self.storage.shared |= not self.ndim
        return self

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(n if isinstance(n, int) else scalar(n, "int") for n in self.axes)

    @property
    def is_numbered(self) -> bool:
        """Whether every axis has a known length, so that ``cells`` is the whole table."""
        return all(isinstance(n, int) for n in self.axes)

    @property
    def slots(self) -> list[Variable]:
        return [slot(self.ndim - i, n) for i, n in enumerate(self.axes) if isinstance(n, Poly)]

    def at(self, indices: Indices) -> Any:
        """The entry at some indices, which lie on their axes."""
        place, values = [], {}
        for i, (index, n) in enumerate(zip(indices, self.axes, strict=True)):
            if isinstance(n, Poly):
                values[slot(self.ndim - i, n)] = index
            elif index.number is None and n > 1:
                return self._chosen(list(indices), i, n)
            place.append(int(index.number or 0) if isinstance(n, int) else 0)
        entry = self.cells[tuple(place)]
        return entry.replaced(values) if values else entry

    def _chosen(self, indices: list[Poly], i: int, n: int) -> Poly:
        """The entry at an unknown index of a numbered axis, by cases."""
        if self.kind == "bool":
            raise Untraceable("a table of conditions is read at an unknown index")
        options = [self.at([*indices[:i], as_poly(k), *indices[i + 1 :]]) for k in range(n)]
        entry = options[-1]
        for k in reversed(range(n - 1)):
            entry = scalars.cases(Condition(k - indices[i]), options[k], entry)
        return entry

    def broadcast_at(self, indices: Indices) -> Any:
        """The entry that broadcasting puts at the indices of a larger table."""
        own = indices[len(indices) - self.ndim :]
        return self.at([ZERO if n == 1 else index for index, n in zip(own, self.axes, strict=True)])

    def entries(self) -> list[Any]:
        """Every entry, in the slots of the table."""
        return list(self.cells.flat)

    def polys(self) -> list[Poly]:
        """All that a table of numbers depends on: its entries, and the lengths of its axes."""
        return [*self.entries(), *map(as_poly, self.axes)]

    def item(self) -> "Table":
        if any(n != 1 for n in self.axes):
            raise Untraceable("an array is used as one number")
        return scalar(self.entries()[0], self.kind)

    def copy(self) -> "Table":
        made = Table(self.axes, self.cells.copy(), self.kind)
        made.maker = self.maker
        return made.as_array() if self.shared else made

    def view_of(self, base: "Table") -> "Table":
        """Mark this as what NumPy would make a view of ``base``."""
        self.storage.shared = base.storage.shared = True
        if self is not base and (loop := getattr(current, "ledger", None) and current.ledger.loop):
            loop.views.append((self, base))
        return self

    def __bool__(self) -> bool:
        return current.ledger.fork(as_conditions(self.item()).entries()[0])

    def __index__(self) -> int:
        if self.kind != "int":
            raise Untraceable("a real number is rounded to an integer")
        if self.ndim or self.shared:  # as an index it makes a copy, where a number makes a view
            raise Untraceable("an array is used as one number")
        [entry] = self.entries()
        if entry.number is None:
            raise NeedsSize("it needs a size or an integer input as a number, as for a loop", entry)
        return int(entry.number)

    def __len__(self) -> int:
        if not self.axes or not isinstance(self.axes[0], int):
            raise NeedsSize("it loops over an axis, or needs its length as a number", *self.axes[:1])
        return self.axes[0]

    def __iter__(self) -> Iterator["Table"]:
        return (self[i] for i in range(len(self)))  # type: ignore[index]

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Untraceable("an input is needed as a concrete value")

    __hash__ = __float__ = __repr__ = __str__ = __format__ = __array__ = __contains__ = _refuse
    __round__ = __floor__ = __ceil__ = __trunc__ = __reduce_ex__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise Untraceable(f"the prover does not read an array's .{name}")


def slot(from_right: int, axis: Poly) -> Variable:
    """The index of a table's axis. It is counted from the right, so broadcasting renames nothing."""
    return variable("slot", from_right, axis)


def build(axes: Sequence[Axis], entry: Callable[[Indices], Any], kind: str = "real") -> Table:
    """The table with ``entry(indices)`` at every position."""
    data = np.empty([n if isinstance(n, int) else 1 for n in axes], dtype=object)
    if data.size > _MOST_ENTRIES:
        raise Untraceable("an array has too many entries")
    spend(data.size)
    for place in itertools.product(*map(range, data.shape)):
        pairs = enumerate(zip(place, axes, strict=True))
        data[place] = entry(
            [as_poly(k) if isinstance(n, int) else slot(len(axes) - i, n).poly for i, (k, n) in pairs]
        )
    return Table(axes, data, kind)


def scalar(entry: Any, kind: str = "real", maker: str = PYTHON) -> Table:
    number = build((), lambda _: entry, kind)
    number.maker = maker
    return number


def as_axis(n: Any) -> Axis:
    """A length, from an integer or a traced one."""
    table = as_table(n)
    if table.kind != "int" or table.ndim:
        raise Untraceable("a length is not an integer")
    [poly] = table.entries()
    return poly if poly.number is None else int(poly.number)


def as_table(x: Any) -> Table:
    """A table from one, from an exact number or array, or from a list of any of these."""
    if type(x) is Table:
        return x
    if isinstance(x, Unread):
        x.refuse()
    if isinstance(x, bool | np.bool_):
        return scalar(Condition(ZERO if x else -ONE), "bool", PYTHON if type(x) is bool else "")
    if isinstance(x, int | np.integer):
        return scalar(as_poly(int(x)), "int", PYTHON if type(x) is int else "")
    if type(x) is Exact:
        return scalar(_constant(x), maker="")
    if isinstance(x, np.ndarray) and x.dtype.kind in "Oib" and x.ndim:
        return stacked([as_table(row) for row in x])
    if type(x) in (list, tuple):
        return stacked([as_table(row) for row in x])
    raise Untraceable(f"the prover does not compute with a {type(x).__name__}")


def _constant(x: Exact) -> Poly:
    if x.is_rational:
        return as_poly(x.fraction())
    if not x.is_finite:
        raise Untraceable("the prover does not compute with infinities")
    # Some twenty digits are plenty, and keep the solver's numbers short.
    unit = Fraction(2) ** (math.frexp(x.bound())[1] - 70)
    ends = math.floor(Exact(x.value.lower()) / unit) * unit, math.ceil(Exact(x.value.upper()) / unit) * unit
    return remembered(("ball", id(x.value)), lambda: (x, Enclosed(*ends)))[1].poly


def stacked(rows: Sequence[Table], axis: int = 0) -> Table:
    if not rows or any(row.axes != rows[0].axes for row in rows):
        raise Untraceable("arrays of different shapes are stacked, or none are")
    rows, kind = promoted(rows)
    axes, axis = rows[0].axes, range(rows[0].ndim + 1)[axis]

    def entry(indices: Indices) -> Any:
        return rows[int(indices[axis].number or 0)].at([*indices[:axis], *indices[axis + 1 :]])

    return build((*axes[:axis], len(rows), *axes[axis:]), entry, kind)


def promoted(tables: Sequence[Table]) -> tuple[Sequence[Table], str]:
    """Tables with entries of one kind, and that kind."""
    kinds = {table.kind for table in tables}
    if kinds == {"bool"}:
        return tables, "bool"
    return [as_numbers(table) for table in tables], next(
        kind for kind in ("real", "mixed", "int") if kind in kinds
    )


def as_numbers(table: Table) -> Table:
    """A table with 1 and 0 in place of any conditions."""
    if table.kind != "bool":
        return table
    return entrywise(lambda test: scalars.cases(test, ONE, ZERO), [table], "int")


def as_conditions(table: Table) -> Table:
    """A table with "is not 0" in place of any numbers."""
    if table.kind == "bool":
        return table
    return entrywise(lambda x: Condition(scalars.absolute(x), strict=True), [table], "bool")


def broadcast(shapes: Sequence[Sequence[Axis]]) -> tuple[Axis, ...]:
    axes: list[Axis] = []
    for lengths in itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1):
        distinct = {n for n in lengths if n != 1}
        if len(distinct) > 1:
            raise NeedsSize("two axes line up only at some sizes", *distinct)
        axes.insert(0, distinct.pop() if distinct else 1)
    return tuple(axes)


def aligned(lhs: Any, rhs: Any) -> list[Table]:
    """The sides of a relation in one shape. One may be stretched to the other's, but not both."""
    sides = [as_table(lhs), as_table(rhs)]
    if any(side.kind == "bool" for side in sides):
        raise Untraceable("a side of the relation is a bool")
    axes = broadcast([side.axes for side in sides])
    if axes not in (side.axes for side in sides):
        raise NeedsSize("the sides of a relation line up only at some sizes")
    return [build(axes, side.broadcast_at) for side in sides]


def entrywise(function: Callable[..., Any], tables: Sequence[Table], kind: str) -> Table:
    axes = broadcast([table.axes for table in tables])
    return build(axes, lambda indices: function(*(table.broadcast_at(indices) for table in tables)), kind)


def need(table: Table, what: str) -> None:
    """Record that a step is defined only where every entry of a table of conditions holds."""
    for test in table.entries():
        current.ledger.need(test, table.slots, what)
