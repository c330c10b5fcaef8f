"""Eight neighbouring floats of a table as one value, for loops too short for the compiler to vectorise.

Compiled, a value lives in vector registers of whatever width the machine has, and takes + − * / with
another or with a float. Uncompiled, and in an exact replay, it is a NumPy array of eight entries.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from theorycheck.mdp.checks import Array

LANES = 8


def padded(n: int) -> int:
    """The least multiple of `LANES` that is at least ``n``."""
    return -(-n // LANES) * LANES


def load(array: Array, index: tuple[int, ...]) -> Array:
    """Eight entries along the last axis of a C-ordered float array, from ``index`` (no negative entries)."""
    return array[index[:-1]][index[-1] : index[-1] + LANES].copy()


def store(array: Array, index: tuple[int, ...], x: Array) -> None:
    """Write the entries that `load` reads."""
    array[index[:-1]][index[-1] : index[-1] + LANES] = x


def splat(x: float) -> Array:
    """``x`` in every lane."""
    return np.zeros(LANES) + x


def root(x: Array) -> Array:
    """The square root of each lane."""
    return np.sqrt(x)


def lesser(x: Array, y: Array | float) -> Array:
    """The smaller of the two in each lane."""
    return np.minimum(x, y)


def greater(x: Array, y: Array | float) -> Array:
    """The larger of the two in each lane."""
    return np.maximum(x, y)


def above(x: Array, y: Array | float, yes: Array | float, no: Array | float) -> Array:
    """``yes`` in the lanes where x > y, and ``no`` in the others."""
    return np.where(x > y, yes, no)


def largest(x: Array) -> float:
    """The largest of the lanes."""
    return x.max()


class _Lanes(types.Type):
    pass


_LANES = _Lanes("Lanes")
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, args[0])
    parts = zip(cgutils.unpack_tuple(builder, args[1]), index_kind, strict=True)
    index = [context.cast(builder, i, part, types.intp) for i, part in parts]
    if context.enable_boundscheck:
        last = builder.add(index[-1], index[-1].type(LANES - 1))
        for end in (index, [*index[:-1], last]):
            cgutils.get_item_pointer(context, builder, kind, array, end, boundscheck=True)
    return builder.bitcast(
        cgutils.get_item_pointer(context, builder, kind, array, index), _VECTOR.as_pointer()
    )


def _addressable(array: Any, index: Any) -> bool:
    return array.dtype == types.float64 and array.layout == "C" and array.ndim == len(index)


type_callable(load)(lambda _: lambda array, index: _LANES if _addressable(array, index) else None)
type_callable(store)(lambda _: lambda array, index, x: types.none if _addressable(array, index) else None)


@lower_builtin(load, types.Array, types.BaseTuple)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_address(context, builder, signature, args), align=8)


@lower_builtin(store, types.Array, types.BaseTuple, _Lanes)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.store(args[2], _address(context, builder, signature, args), align=8)
    return context.get_dummy_value()


type_callable(largest)(lambda _: lambda x: types.float64)


@lower_builtin(largest, _Lanes)
def _largest(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, name = ir.FunctionType(ir.DoubleType(), [_VECTOR]), f"llvm.vector.reduce.fmax.v{LANES}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    lane = ir.IntType(32)
    one = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, types.float64), lane(0))
    return builder.shuffle_vector(one, one, ir.VectorType(lane, LANES)(None))


def _define(function: Callable[..., Any], emit: Callable[..., Any], *forms: tuple[Any, ...]) -> None:
    """Compile ``function`` as ``emit(builder, *vectors)`` for arguments of the types in one of ``forms``."""

    def result(*kinds: Any) -> Any:
        return _LANES if any(all(map(isinstance, kinds, form)) for form in forms) else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = zip(args, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, value, kind) for value, kind in parts))

    typers = {1: lambda x: result(x), 2: lambda x, y: result(x, y), 4: lambda x, y, a, b: result(x, y, a, b)}
    type_callable(function)(lambda _: typers[len(forms[0])])
    for form in forms:
        lower_builtin(function, *form)(lower)


def _root(builder: Any, x: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f64"), [x])


def _above(builder: Any, x: Any, y: Any, yes: Any, no: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), yes, no)


_EITHER = (_Lanes, types.Number)
_PAIRS = [(_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)]

_define(splat, lambda _, x: x, (types.Number,))
_define(root, _root, (_Lanes,))
_define(lesser, lambda builder, x, y: _above(builder, y, x, x, y), *_PAIRS)
_define(greater, lambda builder, x, y: _above(builder, x, y, x, y), *_PAIRS)
_define(above, _above, *[(*pair, yes, no) for pair in _PAIRS for yes in _EITHER for no in _EITHER])
_define(operator.add, ir.IRBuilder.fadd, *_PAIRS)
_define(operator.sub, ir.IRBuilder.fsub, *_PAIRS)
_define(operator.mul, ir.IRBuilder.fmul, *_PAIRS)
_define(operator.truediv, ir.IRBuilder.fdiv, *_PAIRS)
