"""NumPy's indexing, assignment and rearranging of tables."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from theorycheck.prover import arithmetic, flattening, scalars
from theorycheck.prover.ledger import NeedsSize, current
from theorycheck.prover.scalars import Condition
from theorycheck.prover.tables import (
    Axis,
    Indices,
    Table,
    as_axis,
    as_numbers,
    as_table,
    broadcast,
    build,
    entrywise,
    promoted,
    slot,
    stacked,
)
from theorycheck.prover.tensors import is_endless, within
from theorycheck.prover.terms import ONE, ZERO, Poly, Untraceable, as_poly


def _plain(key: Any) -> Any:
    """A key as NumPy takes it, or None if part of it depends on the inputs."""
    parts = []
    for part in key if type(key) is tuple else (key,):
        if type(part) is Table and part.kind == "int" and part.is_numbered:
            numbers = [entry.number for entry in part.entries()]
            if None in numbers or (part.shared and not part.ndim):  # an array of no axes makes a copy
                return None
            part = np.array(numbers, dtype=np.int64).reshape(part.axes) if part.ndim else int(numbers[0])
        inner = (
            (part.start, part.stop, part.step)
            if type(part) is slice
            else part
            if type(part) is list
            else [part]
        )
        if Table in map(type, inner):
            return None
        parts.append(np.asarray(part) if isinstance(part, np.ndarray) else part)
    return tuple(parts)


def _boxed(found: Any, kind: str) -> Table:
    if isinstance(found, np.ndarray):
        return Table(found.shape, found, kind)
    return build((), lambda _: found, kind)


def by_numpy(function: Callable[[np.ndarray], Any], table: Table) -> Table:
    """Let NumPy move the entries of a numbered table. A view is then a real view."""
    if not table.is_numbered:
        raise NeedsSize("it rearranges an axis whose length is not known", *table.axes)
    found = function(table.cells)
    moved = _boxed(found, table.kind)
    if not isinstance(found, np.ndarray):
        return moved
    if np.may_share_memory(found, table.cells):
        moved.storage = table.storage
    return moved.as_array()


def _on_axis(index: Table, n: Axis) -> Table:
    """An index with negative numbers counted from the end. It must lie on the axis."""
    if index.kind != "int":
        raise NeedsSize("it selects entries by a mask")
    index = entrywise(lambda i: i + as_poly(n) if (i.number or 0) < 0 else i, [index], "int")
    for entry in index.entries():
        tests = within(entry, as_poly(n))
        for test in [Condition(ZERO, True)] if tests is None else tests:
            current.ledger.need(test, index.slots, "an index on its axis")
    return index


def _sliced(key: slice, n: Axis) -> tuple[Poly, int, Axis]:
    """The start, step and length of a slice. NumPy would cut one short at the end, so it must fit."""
    if isinstance(n, int) and _plain(key):
        kept = range(n)[key]
        return as_poly(kept.start), kept.step, len(kept)
    if key.step is not None and as_axis(key.step) != 1:
        raise NeedsSize("it slices an axis in steps")
    ends = [as_poly(default if x is None else as_axis(x)) for x, default in ((key.start, 0), (key.stop, n))]
    start, stop = (x + as_poly(n) if (x.number or 0) < 0 else x for x in ends)
    room = ZERO if is_endless(as_poly(n)) and not is_endless(stop) else as_poly(n) - stop
    for slack in (start, stop - start, room):
        current.ledger.need(Condition(slack), [], "a slice within its axis")
    size = stop - start
    return start, 1, size if size.number is None else max(int(size.number), 0)


def select(table: Table, key: Any) -> Table:
    """``table[key]``."""
    if table.is_numbered and (plain := _plain(key)) is not None:
        return by_numpy(lambda data: data[plain], table)
    parts = list(key) if type(key) is tuple else [key]
    used = sum(part is not None and part is not Ellipsis for part in parts)
    dots = [i for i, part in enumerate(parts) if part is Ellipsis] or [len(parts)]
    has_dots = dots[0] < len(parts)
    if len(dots) > 1 or used > table.ndim:
        raise Untraceable("an array has too many indices")
    # Index arrays, and the integers beside them, stay in their place only if nothing stands between them.
    spots = [
        i for i, part in enumerate(parts) if not (part is None or part is Ellipsis or type(part) is slice)
    ]
    together = not spots or spots[-1] - spots[0] == len(spots) - 1
    parts[dots[0] : dots[0] + 1] = [slice(None)] * (table.ndim - used)
    axes: list[Axis] = []
    readers: list[Any] = []  # for each axis of the table: an index table, or a slice and its new axis
    place = None
    for part in parts:
        if part is None:
            axes.append(1)
        elif type(part) is slice:
            start, step, size = _sliced(part, table.axes[len(readers)])
            readers.append((start, step, len(axes)))
            axes.append(size)
        else:
            readers.append(_on_axis(as_table(part), table.axes[len(readers)]))
            place = len(axes) if place is None else place
    picked = broadcast([reader.axes for reader in readers if type(reader) is Table])
    first = (place or 0) if together else 0

    def entry(indices: Indices) -> Any:
        chosen, rest = (
            indices[first : first + len(picked)],
            [*indices[:first], *indices[first + len(picked) :]],
        )
        return table.at(
            [r.broadcast_at(chosen) if type(r) is Table else r[0] + rest[r[2]] * r[1] for r in readers]
        )

    result = build([*axes[:first], *picked, *axes[first:]], entry, table.kind)
    is_view = not picked and (result.ndim > 0 or has_dots)
    return result.view_of(table) if is_view else result


def overwrite(table: Table, new: Table) -> Table:
    """Put new entries in a table, as ``+=`` does."""
    if table.shared:
        raise NeedsSize("it writes to an array that shares its data with another")
    fits = promoted([table, new])[1] == table.kind != "mixed"
    if not fits or broadcast([table.axes, new.axes]) != table.axes:
        raise Untraceable("it writes entries of another shape or type into an array")
    if table.kind != "bool":
        new = as_numbers(new)
    table.cells[...] = build(table.axes, new.broadcast_at).cells
    return table


def assign(table: Table, key: Any, value: Any) -> None:
    """``table[key] = value``."""
    value = as_table(value)
    if current.ledger.loop and current.ledger.loop.write(table, key, value):
        return
    if table.is_numbered and (plain := _plain(key)) is not None:
        part = select(table, key).copy()
        part.storage = table.storage
        table.cells[plain] = (
            overwrite(part, value).cells if part.ndim else overwrite(part, value).entries()[0]
        )
    elif key is Ellipsis or (type(key) is slice and key.start is key.stop is key.step is None):
        overwrite(table, value)
    elif type(key) is Table and key.kind == "bool" and key.axes == table.axes and not value.ndim:
        overwrite(table, arithmetic.where(key, value, table))
    else:
        overwrite(table, _with_part(table, list(key) if type(key) is tuple else [key], value))


def _with_part(table: Table, parts: list[Any], value: Table) -> Table:
    """A table with ``value`` at some single indices, or at one entry of each row: ``[np.arange(S), a]``."""
    parts += [slice(None)] * (table.ndim - len(parts))
    whole = [i for i, x in enumerate(parts) if type(x) is slice and x.start is x.stop is x.step is None]
    if len(parts) > table.ndim or any(
        x is None or x is Ellipsis or type(x) is slice for i, x in enumerate(parts) if i not in whole
    ):
        raise NeedsSize("it writes to part of an array")
    targets = {i: _on_axis(as_table(x), table.axes[i]) for i, x in enumerate(parts) if i not in whole}
    if any(target.ndim for target in targets.values()):
        rows = table.axes[:1]
        is_by_row = not whole and all(target.axes in (rows, ()) for target in targets.values())
        if not (is_by_row and isinstance(rows[0], Poly) and targets[0].entries() == [slot(1, rows[0]).poly]):
            raise NeedsSize("it writes to part of an array")
        whole = [0]
        del targets[0]
    (old, new), kind = promoted([table, value])
    axes = tuple(table.axes[i] for i in whole)
    if kind == "bool" or broadcast([axes, new.axes]) != axes:
        raise NeedsSize("it writes to part of an array")

    def entry(indices: Indices) -> Poly:
        kept = [indices[i] for i in whole]
        change = new.broadcast_at(kept) - old.at(indices)
        for i, target in targets.items():
            change = change * scalars.same(indices[i], target.broadcast_at(kept))
        return old.at(indices) + change

    return build(table.axes, entry, kind)


def transposed(table: Any, order: Sequence[int] | None = None) -> Table:
    table = as_table(table)
    order = list(range(table.ndim))[::-1] if order is None else [range(table.ndim)[i] for i in order]
    if sorted(order) != list(range(table.ndim)):
        raise Untraceable("a transpose does not name each axis once")
    if table.is_numbered:
        return by_numpy(lambda data: data.transpose(order), table)
    axes = [table.axes[i] for i in order]
    moved = build(
        axes, lambda indices: table.at([indices[order.index(i)] for i in range(table.ndim)]), table.kind
    )
    return moved.view_of(table)


def reshaped(table: Any, shape: Any, *more: Any) -> Table:
    """Axes of unknown length can be kept, joined in pairs, or split into the two that were joined."""
    table = as_table(table)
    axes = as_shape((shape, *more) if more else shape)
    if table.is_numbered:
        # Whether NumPy copies depends on how the array lies in memory, so neither may be written to.
        return by_numpy(lambda cells: cells.reshape(axes), table).view_of(table)
    if axes.count(-1) == 1:
        given = math.prod(as_poly(n) for n in axes if n != -1)
        current.ledger.need(Condition(as_poly(given) - 1), [], "an axis that is not empty")
        rest = math.prod(map(as_poly, table.axes), start=ONE) * as_poly(given) ** -1
        axes[axes.index(-1)] = rest if rest.number is None else int(rest.number)
    groups = _regrouped(table.axes, axes)

    def entry(indices: Indices) -> Any:
        at = [ZERO] * table.ndim
        for old, new in groups:
            position = indices[new[0]]
            if len(new) == 2:
                position = position * as_poly(axes[new[1]]) + indices[new[1]]
            if len(old) == 1:
                at[old[0]] = position
            else:
                rows, columns = (as_poly(table.axes[i]) for i in old)
                at[old[0]], at[old[1]] = flattening.parts(position, (rows, columns))
        return table.at(at)

    return build(axes, entry, table.kind).view_of(table)


def _regrouped(before: Sequence[Axis], after: Sequence[Axis]) -> list[tuple[list[int], list[int]]]:
    """Which axes of one shape become which of the other. Those of length 1 are left out."""

    def joined(axes: Sequence[Axis], places: list[int]) -> Poly | None:
        pair = [axes[i] for i in places[:2]]
        return as_poly(pair[0]) * pair[1] if len(pair) == 2 and flattening.can_flatten(*pair) else None

    old, new = ([i for i, n in enumerate(axes) if n != 1] for axes in (before, after))
    groups = []
    while old and new:
        if before[old[0]] == after[new[0]]:
            taken, made = 1, 1
        elif joined(before, old) == after[new[0]]:
            taken, made = 2, 1
        elif joined(after, new) == before[old[0]]:
            taken, made = 1, 2
        else:
            break
        groups.append((old[:taken], new[:made]))
        old, new = old[taken:], new[made:]
    if old or new:
        raise NeedsSize("it reshapes an axis whose length is not known")
    return groups


def as_shape(shape: Any) -> list[Axis]:
    axes = [as_axis(n) for n in (shape if type(shape) in (tuple, list) else [shape])]
    for n in axes:
        if isinstance(n, Poly):
            current.ledger.need(Condition(n), [], "a length that is not negative")
    return axes


def broadcast_to(table: Any, shape: Any) -> Table:
    table, axes = as_table(table), tuple(as_shape(shape))
    if broadcast([table.axes, axes]) != axes:
        raise Untraceable("an array cannot be stretched to this shape")
    return build(axes, table.broadcast_at, table.kind).view_of(table)


def identity(n: Any) -> Table:
    [axis] = as_shape([n])
    return build([axis, axis], lambda indices: scalars.same(*indices))


def arange(*ends: Any) -> Table:
    start, stop = (as_poly(as_axis(x)) for x in (ends if len(ends) != 1 else (0, *ends)))
    size = stop - start
    current.ledger.need(Condition(size), [], "a length that is not negative")
    return build([size if size.number is None else max(int(size.number), 0)], lambda i: start + i[0], "int")


def take_along_axis(table: Any, indices: Any, axis: int) -> Table:
    if isinstance(table, Sequence) or isinstance(indices, Sequence):
        raise Untraceable("take_along_axis is given a list")
    table, indices = as_table(table), as_table(indices)
    if indices.ndim != table.ndim:
        raise Untraceable("the indices have another number of axes than the array")
    key = [
        select(build([n], lambda i: i[0], "int"), (slice(None), *[None] * (table.ndim - 1 - place)))
        for place, n in enumerate(table.axes)
    ]
    key[axis] = indices
    return select(table, tuple(key))


class _Unset:
    """An entry of ``np.empty``. It may be moved or overwritten, and nothing else."""

    def replaced(self, _: Any) -> "_Unset":
        return self

    def _refuse(self, *_: Any) -> NoReturn:
        raise NeedsSize("it reads an entry of np.empty that may not have been set")

    __getattr__ = __bool__ = __eq__ = __hash__ = __sub__ = __rsub__ = __neg__ = _refuse


def unset(like: Table) -> Table:
    return build(like.axes, lambda _: _Unset(), like.kind).as_array()


def ordered(table: Any, axis: int = -1) -> Table:
    """``np.sort``, by exchanging neighbours."""
    table = as_table(table)
    if not isinstance(n := table.axes[axis], int):
        raise NeedsSize("it sorts along an axis whose length is not known", n)
    before = [slice(None)] * range(table.ndim)[axis]
    rows = [select(table.copy(), (*before, k)) for k in range(n)]
    for end in range(1, n):
        for k in range(end, 0, -1):
            pair = rows[k - 1], rows[k]
            rows[k - 1], rows[k] = arithmetic.minimum(*pair), arithmetic.maximum(*pair)
    return stacked(rows, axis)


def concatenate(tables: Any, axis: int = 0) -> Table:
    parts, kind = promoted([as_table(table) for table in tables])
    axis = range(parts[0].ndim)[axis]
    lengths, others = [part.axes[axis] for part in parts], {p.axes[:axis] + p.axes[axis + 1 :] for p in parts}
    if len(others) > 1 or not all(isinstance(n, int) for n in lengths):
        raise NeedsSize("it joins axes whose lengths are not known")
    cells = np.concatenate([part.cells for part in parts], axis)
    return Table((*parts[0].axes[:axis], cells.shape[axis], *parts[0].axes[axis + 1 :]), cells, kind)
