"""Trials as SIMD lanes: a vector type for kernels, so that speed does not rest on the auto-vectoriser.

`load` turns a row of an array ``[row, LANES]`` into a vector, and `store` writes one back. Vectors take
``+ - *``, ``>`` and, for words, ``& | ^ << >>``, with each other or with scalars. On an array ``[row]`` the
same functions work on scalars, so one kernel serves both. Nothing is fused or reordered, so a lane computes
exactly what a scalar does. Uncompiled, a vector is a NumPy array.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from theorycheck.mdp.checks import Array

LANES = 16


def aligned(shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    """Zeros of 64 bits each that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    spare = np.zeros(size + 8, dtype)
    first = -spare.ctypes.data % 64 // 8
    return spare[first : first + size].reshape(shape)


def load(array: Array, row: int) -> Any:
    """The vector ``array[row]``."""
    return array[row].copy()


def store(array: Array, row: int, vector: Any) -> None:
    """Set ``array[row]`` to a vector."""
    array[row] = vector


def gather(array: Array, rows: Any) -> Any:
    """The vector whose lane i is ``array[rows[i], i]``."""
    return array[rows, np.arange(LANES)] if array.ndim == 2 else array[rows]


def lookup(table: Array, row: Any, columns: Any) -> Any:
    """The vector ``table[row, columns]``, from a table of any width."""
    return table[row, columns]


def where(mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Choose between two vectors, lane by lane."""
    return np.where(mask, chosen, otherwise)


class _Vector(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Vector({element}, {LANES})")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.element).get_value_type(), LANES))


def _row_type(array: Any) -> Any:
    return _Vector(array.dtype) if array.ndim == 2 else array.dtype


def _address(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    fields = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, row, builder.extract_value(fields.shape, 0))
    pointer = context.get_value_type(_row_type(kind)).as_pointer()
    return builder.gep(builder.bitcast(fields.data, pointer), [row])


@intrinsic
def _load(_: Any, array: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=8)

    return _row_type(array)(array, types.intp), build


@intrinsic
def _store(_: Any, array: Any, row: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=8)

    return types.void(array, types.intp, _row_type(array)), build


@intrinsic
def _take(_: Any, array: Any, indices: Any, step: Any) -> Any:
    """Lane i is ``array.flat[indices[i] + step * i]``. Plain loads are as fast as a gather instruction."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        fields = context.make_array(array)(context, builder, values[0])
        vector = context.get_value_type(signature.return_type)(None)
        for lane in map(cgutils.intp_t, range(LANES)):
            index = builder.add(builder.extract_element(values[1], lane), builder.mul(values[2], lane))
            if context.enable_boundscheck:
                cgutils.do_boundscheck(context, builder, index, fields.nitems)
            vector = builder.insert_element(vector, builder.load(builder.gep(fields.data, [index])), lane)
        return vector

    return _Vector(array.dtype)(array, indices, types.intp), build


@intrinsic
def _where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return chosen(mask, chosen, otherwise), lambda _, builder, __, values: builder.select(*values)


overload(load, strict=False)(lambda array, row: lambda array, row: _load(array, row))
overload(store, strict=False)(lambda array, row, x: lambda array, row, x: _store(array, row, x))
overload(where, strict=False)(lambda mask, x, y: lambda mask, x, y: _where(mask, x, y))


@overload(gather, strict=False)
def _gather(array: Any, rows: Any) -> Any:
    if isinstance(rows, _Vector):
        return lambda array, rows: _take(array, rows * LANES, 1)
    return lambda array, rows: array[rows]


@overload(lookup, strict=False)
def _lookup(table: Any, row: Any, columns: Any) -> Any:
    if isinstance(columns, _Vector):
        return lambda table, row, columns: _take(table[row], columns, 0)
    return lambda table, row, columns: table[row, columns]


def _define(function: Callable[..., Any], on_floats: str | None, on_words: str, *comparison: str) -> None:
    """Teach Numba a binary operator on vectors, given the names of its LLVM instructions."""

    @intrinsic
    def apply(_: Any, x: Any, y: Any) -> Any:
        vector = x if isinstance(x, _Vector) else y
        instruction = on_floats if vector.element == types.float64 else on_words

        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def spread(value: Any) -> Any:
                empty = context.get_value_type(vector)(None)
                first = builder.insert_element(empty, value, cgutils.int32_t(0))
                return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, LANES)(None))

            operands = [v if t == vector else spread(v) for v, t in zip(values, signature.args, strict=True)]
            return getattr(builder, str(instruction))(*comparison, *operands)

        result = _Vector(types.boolean) if comparison else vector
        return result(*(t if t == vector else vector.element for t in (x, y))), build

    @overload(function, strict=False)
    def _(x: Any, y: Any) -> Any:
        return (lambda x, y: apply(x, y)) if isinstance(x, _Vector) or isinstance(y, _Vector) else None


_define(operator.add, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.gt, "fcmp_ordered", "icmp_unsigned", ">")
_define(operator.xor, None, "xor")
_define(operator.and_, None, "and_")
_define(operator.or_, None, "or_")
_define(operator.lshift, None, "shl")
_define(operator.rshift, None, "lshr")
