"""NumPy's indexing, assignment and rearranging of tables."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from theorycheck.prover import arithmetic, scalars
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
)
from theorycheck.prover.tensors import is_endless, within
from theorycheck.prover.terms import ZERO, Poly, Untraceable, as_poly


def _plain(key: Any) -> Any:
    """A key as NumPy takes it, or None if part of it depends on the inputs."""
    parts = []
    for part in key if type(key) is tuple else (key,):
        if type(part) is Table and part.kind == "int" and part.is_numbered:
            numbers = [entry.number for entry in part.entries()]
            if None in numbers:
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
    moved = _boxed(function(table.data), table.kind)
    moved.shared = table.shared or (moved.ndim == 0 and isinstance(function(table.data), np.ndarray))
    return moved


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
    is_view = not picked and (result.ndim > 0 or dots[0] < len(parts) or Ellipsis is key)
    return result.view_of(table) if is_view else result


def overwrite(table: Table, new: Table) -> Table:
    """Put new entries in a table, as ``+=`` does."""
    if table.shared:
        raise NeedsSize("it writes to an array that shares its data with another")
    if broadcast([table.axes, new.axes]) != table.axes or promoted([table, new])[1] != table.kind:
        raise Untraceable("it writes entries of another shape or type into an array")
    if table.kind != "bool":
        new = as_numbers(new)
    table.data[...] = build(table.axes, new.broadcast_at).data
    return table


def assign(table: Table, key: Any, value: Any) -> None:
    """``table[key] = value``."""
    value = as_table(value)
    if table.is_numbered and (plain := _plain(key)) is not None:
        part = select(table, key).copy()
        part.shared = table.shared
        table.data[plain] = overwrite(part, value).data if part.ndim else overwrite(part, value).entries()[0]
    elif key is Ellipsis or (type(key) is slice and key.start is key.stop is key.step is None):
        overwrite(table, value)
    elif type(key) is Table and key.kind == "bool" and key.axes == table.axes and not value.ndim:
        overwrite(table, arithmetic.where(key, value, table))
    else:
        raise NeedsSize("it writes to part of an array")


def transposed(table: Any, order: Sequence[int] | None = None) -> Table:
    table = as_table(table)
    order = list(range(table.ndim))[::-1] if order is None else [range(table.ndim)[i] for i in order]
    if table.is_numbered:
        return by_numpy(lambda data: data.transpose(order), table)
    axes = [table.axes[i] for i in order]
    moved = build(
        axes, lambda indices: table.at([indices[order.index(i)] for i in range(table.ndim)]), table.kind
    )
    return moved.view_of(table)


def reshaped(table: Any, *shape: Any) -> Table:
    """Axes of unknown length can only have axes of length 1 put around them or taken away."""
    table = as_table(table)
    axes = as_shape(shape[0] if len(shape) == 1 else shape)
    if table.is_numbered:
        return by_numpy(lambda data: data.reshape(axes), table)
    long, wanted = [n for n in table.axes if n != 1], [n for n in axes if n != 1]
    if (
        len(long) != len(wanted)
        or wanted.count(-1) > 1
        or any(m not in (n, -1) for n, m in zip(long, wanted, strict=True))
    ):
        raise NeedsSize("it reshapes an axis whose length is not known")
    bare = select(table, tuple(0 if n == 1 else slice(None) for n in table.axes))
    return select(bare, tuple(None if n == 1 else slice(None) for n in axes))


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
    [axis] = as_shape(n)
    return build([axis, axis], lambda indices: scalars.same(*indices))


def arange(*ends: Any) -> Table:
    start, stop = (as_poly(as_axis(x)) for x in (ends if len(ends) != 1 else (0, *ends)))
    size = stop - start
    current.ledger.need(Condition(size), [], "a length that is not negative")
    return build([size if size.number is None else max(int(size.number), 0)], lambda i: start + i[0], "int")


def take_along_axis(table: Any, indices: Any, axis: int) -> Table:
    table, indices = as_table(table), as_table(indices)
    if indices.ndim != table.ndim:
        raise Untraceable("the indices have another number of axes than the array")
    key = [
        select(build([n], lambda i: i[0], "int"), (slice(None), *[None] * (table.ndim - 1 - place)))
        for place, n in enumerate(table.axes)
    ]
    key[axis] = indices
    return select(table, tuple(key))


def concatenate(tables: Any, axis: int = 0) -> Table:
    parts, kind = promoted([as_table(table) for table in tables])
    if not all(part.is_numbered for part in parts):
        raise NeedsSize("it joins axes whose lengths are not known")
    return _boxed(np.concatenate([part.data for part in parts], axis), kind)
