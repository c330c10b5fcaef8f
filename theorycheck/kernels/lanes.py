"""Trials as the lanes of a vector of ``simd``, sixteen to a group.

`load` turns a row of an array ``[row, GROUP]`` into a vector, and `store` writes one back. On an array
``[row]`` the same functions work on scalars, so one kernel serves both. In a kernel that does not
``vectorise``, nothing is fused or reordered, so a lane computes exactly what a scalar does.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from theorycheck.kernels.simd import Vector
from theorycheck.mdp.checks import Array

GROUP = 16


def load(array: Array, row: int) -> Any:
    """The vector ``array[row]``."""
    return array[row].copy()


def store(array: Array, row: int, vector: Any) -> None:
    """Set ``array[row]`` to a vector."""
    array[row] = vector


def gather(array: Array, rows: Any) -> Any:
    """The vector whose lane i is ``array[rows[i], i]``."""
    return array[rows, np.arange(GROUP)] if array.ndim == 2 else array[rows]


def lookup(table: Array, row: Any, columns: Any) -> Any:
    """The vector ``table[row, columns]``, from a table of any width."""
    return table[row, columns]


def _entries(array: Any, vector: bool) -> Any:
    return Vector(array.dtype, GROUP) if vector else array.dtype


type_callable(load)(lambda _: lambda array, row: _entries(array, array.ndim == 2))
type_callable(store)(
    lambda _: lambda array, row, x: types.none if x == _entries(array, array.ndim == 2) else None
)
type_callable(gather)(lambda _: lambda array, rows: _entries(array, array.ndim == 2))
type_callable(lookup)(lambda _: lambda table, row, columns: _entries(table, isinstance(columns, Vector)))


def _entry(context: Any, builder: Any, kind: Any, array: Any, *index: Any) -> Any:
    """A pointer to ``array[index]``. It points to a whole vector if the index stops short of the lane."""
    fields, check = context.make_array(kind)(context, builder, array), context.enable_boundscheck
    if kind.ndim == 2 and len(index) == 1:
        if check:
            cgutils.do_boundscheck(context, builder, index[0], builder.extract_value(fields.shape, 0))
        rows = builder.bitcast(fields.data, context.get_value_type(_entries(kind, True)).as_pointer())
        return builder.gep(rows, index)
    return cgutils.get_item_pointer(context, builder, kind, fields, index, boundscheck=check)


def _collect(context: Any, builder: Any, kind: Any, indices: Any, pointer: Any) -> Any:
    """Load ``pointer(indices[lane], lane)`` into each lane, which is as fast as a gather instruction."""
    vector = context.get_value_type(kind)(None)
    for lane in map(cgutils.intp_t, range(GROUP)):
        entry = builder.load(pointer(builder.extract_element(indices, lane), lane))
        vector = builder.insert_element(vector, entry, lane)
    return vector


@lower_builtin(load, types.Array, types.Integer)
@lower_builtin(gather, types.Array, types.Integer)
@lower_builtin(lookup, types.Array, types.Integer, types.Integer)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_entry(context, builder, signature.args[0], *args), align=8)


@lower_builtin(store, types.Array, types.Integer, types.Any)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.store(args[2], _entry(context, builder, signature.args[0], *args[:2]), align=8)
    return context.get_dummy_value()


@lower_builtin(gather, types.Array, Vector)
def _gather(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    def pointer(row: Any, lane: Any) -> Any:
        return _entry(context, builder, signature.args[0], args[0], row, lane)

    return _collect(context, builder, signature.return_type, args[1], pointer)


@lower_builtin(lookup, types.Array, types.Integer, Vector)
def _lookup(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    def pointer(column: Any, _: Any) -> Any:
        return _entry(context, builder, signature.args[0], *args[:2], column)

    return _collect(context, builder, signature.return_type, args[2], pointer)
