"""A vector type for kernels, so that speed does not rest on the auto-vectoriser.

There are two ways to fill the lanes. `load` takes eight neighbouring floats of a table, such as eight states
of one model. `in_lanes` gives each lane a problem of its own, a model or a trial: it turns ``[..., lane]``
into an array of vectors, on which a kernel written for scalars runs unchanged. Unless that kernel is told to
``vectorise``, a lane computes exactly what a scalar does.

Vectors take + − * / and, for words, & | ^ << >>, with each other or with a scalar. Compiled, they are generic
LLVM vectors, held in registers of whatever width the machine has. Uncompiled, and in an exact replay, they
are NumPy arrays.
"""

import contextlib
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    overload,
    register_model,
    type_callable,
)

from theorycheck.kernels.jit import kernel
from theorycheck.validation import Array

LANES = 8
"""The floats in one cache line, and in the widest register."""

_TAYLOR = tuple(1 / math.factorial(n) for n in range(13, 1, -1))
_ATANH = tuple(1 / n for n in range(21, 1, -2))
_LOG2_HEAD, _LOG2_TAIL = 0.6931471803691238, 1.9082149292705877e-10  # the head has 32 bits
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding this to n leaves the exponent field of 2ⁿ in the low bits
_SUBNORMAL = -708.0  # eˣ is subnormal just below this, and the exponent field would wrap


def has_wide_registers() -> bool:
    """Whether Numba compiles for AVX-512. It reads the features by which Numba keeps cached code apart."""
    if config.CPU_FEATURES is not None:
        return "+avx512f" in config.CPU_FEATURES
    with contextlib.suppress(RuntimeError):  # LLVM cannot list them on every system
        return bool(config.ENABLE_AVX and binding.get_host_cpu_features().get("avx512f"))
    return False


def padded(n: int) -> int:
    """The least multiple of `LANES` that is at least ``n``."""
    return -(-n // LANES) * LANES


@kernel
def zero_tables(count: int, rows: int, width: int) -> Array:
    """`memory.aligned`, for use inside a kernel."""
    spare = np.zeros(count * rows * width + LANES)
    first = LANES - spare.ctypes.data // 8 % LANES
    return spare[int(first) : int(first) + count * rows * width].reshape(count, rows, width)


def load(array: Array, index: tuple[int, ...]) -> Array:
    """Eight entries along the last axis of a C-ordered float array, from ``index`` (no negative entries)."""
    return array[index[:-1]][index[-1] : index[-1] + LANES].copy()


def store(array: Array, index: tuple[int, ...], x: Array) -> None:
    """Write the entries that `load` reads."""
    array[index[:-1]][index[-1] : index[-1] + LANES] = x


def prefetch(array: Array, index: int) -> None:
    """Ask the processor to start fetching an entry of a flat array. The index may be out of range."""


def keep_rolled() -> None:
    """Keep the loops around this call from being unrolled, which costs more than it saves on a few turns."""


def in_lanes(array: Array, axes: int, lanes: int) -> Any:
    """A C-ordered array seen as one of ``axes`` axes. A further axis, of length ``lanes``, forms its vectors.

    Both numbers must be constants. An array with no further axis stays an array of scalars.
    """
    return array if array.ndim == axes else _Vectors(array)


class _Vectors:
    """The uncompiled form of `in_lanes`. A vector that is read from it is a copy, as a scalar would be."""

    def __init__(self, array: Array) -> None:
        self.array, self.shape = array, array.shape[:-1]

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: Any) -> Any:
        part = self.array[index]
        return part.copy() if part.ndim == 1 else _Vectors(part)

    def __setitem__(self, index: Any, value: Any) -> None:
        self.array[index] = value


def gather(vectors: Any, rows: Any) -> Any:
    """The vector whose lane i is that of ``vectors[rows[i]]``, for an array from `in_lanes`."""
    return vectors[rows, np.arange(len(rows))] if isinstance(vectors, _Vectors) else vectors[rows]


def lookup(table: Array, row: Any, columns: Any) -> Any:
    """The vector ``table[row, columns]``, from a table of scalars."""
    return table[row, columns]


def nonzero(x: Any) -> bool:
    """Whether a scalar, or any lane of a vector, differs from 0."""
    differs = x != 0
    return differs.any() if hasattr(differs, "any") else differs


def splat(x: float) -> Array:
    """``x`` in each of eight lanes."""
    return np.zeros(LANES) + x


def root(x: Array) -> Array:
    """The square root of each lane."""
    return np.sqrt(x)


def exp(x: Array) -> Array:
    """The exponential of each lane, for x ≤ 0. Compiled, it is 0 where the result would be subnormal."""
    return np.exp(x)


def log_ratio(x: Array, y: Array) -> Array:
    """log(x/y) in each lane, accurate to rounding even when x is near y. x/y must be a normal float."""
    return np.where(x > y, 1, -1) * np.log1p(abs(x - y) / np.minimum(x, y))


def floor(x: Array) -> Array:
    """Each lane rounded down."""
    return np.floor(x)


def lesser(x: Any, y: Any) -> Any:
    """The smaller of the two in each lane."""
    return np.minimum(x, y)


def greater(x: Any, y: Any) -> Any:
    """The larger of the two in each lane."""
    return np.maximum(x, y)


def above(x: Any, y: Any, yes: Any, no: Any) -> Any:
    """``yes`` in the lanes where x > y, and ``no`` in the others. Any of the four may be a scalar."""
    return np.where(x > y, yes, no)


def largest(x: Array) -> float:
    """The largest of the lanes."""
    return x.max()


def summed(x: Array) -> float:
    """The sum of the lanes."""
    return x.sum()


class Vector(types.Type):
    """Numba's type for ``lanes`` floats or words."""

    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"Vector({element}, {lanes})")

    def can_convert_from(self, _: Any, other: Any) -> Any:
        """A scalar stands for itself in every lane, so a sum of vectors can start from 0.0."""
        return Conversion.safe if other == self.element else None


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


_FLOATS = Vector(types.float64, LANES)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind, index_kind = signature.args[:2]
    parts = zip(cgutils.unpack_tuple(builder, args[1]), index_kind, strict=True)
    index = [context.cast(builder, i, part, types.intp) for i, part in parts]
    if context.enable_boundscheck:
        _pointer(
            context, builder, kind, args[0], *index[:-1], builder.add(index[-1], index[-1].type(LANES - 1))
        )
    first = _pointer(context, builder, kind, args[0], *index)
    return builder.bitcast(first, context.get_value_type(_FLOATS).as_pointer())


def _addressable(array: Any, index: Any) -> bool:
    return array.dtype == types.float64 and array.layout == "C" and array.ndim == len(index)


type_callable(load)(lambda _: lambda array, index: _FLOATS if _addressable(array, index) else None)
type_callable(store)(lambda _: lambda array, index, x: types.none if _addressable(array, index) else None)


@lower_builtin(load, types.Array, types.BaseTuple)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_address(context, builder, signature, args), align=8)


@lower_builtin(store, types.Array, types.BaseTuple, Vector)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.store(args[2], _address(context, builder, signature, args), align=8)
    return context.get_dummy_value()


type_callable(prefetch)(lambda _: lambda array, index: types.none)


@lower_builtin(prefetch, types.Array, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    first = context.make_array(signature.args[0])(context, builder, args[0]).data
    entry = builder.gep(first, [context.cast(builder, args[1], signature.args[1], types.intp)])
    to_read, in_every_cache, as_data = map(cgutils.int32_t, (0, 3, 1))
    words = [builder.bitcast(entry, cgutils.voidptr_t), to_read, in_every_cache, as_data]
    kind = ir.FunctionType(ir.VoidType(), [word.type for word in words])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), words)
    return context.get_dummy_value()


type_callable(keep_rolled)(lambda _: lambda: types.none)


@lower_builtin(keep_rolled)
def _keep_rolled(context: Any, builder: Any, *_: Any) -> Any:
    """This emits no instruction. LLVM will not copy a convergent call into a loop for the leftover turns."""
    kind = ir.FunctionType(ir.VoidType(), [])
    nothing = cgutils.get_or_insert_function(builder.module, kind, "llvm.sideeffect")
    builder.call(nothing, [], attrs=("convergent",))
    return context.get_dummy_value()


def _common(kinds: Any, others: Any = ()) -> Any:
    """The type that the operands ``kinds`` are brought to: a vector if any of them or of ``others`` is."""
    words = all(kind == types.uint64 for kind in kinds)
    element = next(
        (k.element for k in kinds if isinstance(k, Vector)), types.uint64 if words else types.float64
    )
    return next((Vector(element, k.lanes) for k in (*kinds, *others) if isinstance(k, Vector)), element)


def _spread(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    if isinstance(kind, Vector) or not isinstance(wanted, Vector):
        return context.cast(builder, value, kind, wanted)
    scalar = context.cast(builder, value, kind, wanted.element)
    one = builder.insert_element(context.get_value_type(wanted)(None), scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, wanted.lanes)(None))


@lower_cast(types.Number, Vector)
def _from_scalar(context: Any, builder: Any, kind: Any, wanted: Any, value: Any) -> Any:
    return _spread(context, builder, value, kind, wanted)


def _lanes_type(array: Any, axes: Any, lanes: Any) -> Any:
    if array.layout != "C" or not all(isinstance(n, types.IntegerLiteral) for n in (axes, lanes)):
        return None
    if array.ndim == axes.literal_value:
        return array
    vector = Vector(array.dtype, lanes.literal_value)
    return types.Array(vector, array.ndim - 1, "C", readonly=not array.mutable, aligned=False)


type_callable(in_lanes)(lambda _: _lanes_type)


@lower_builtin(in_lanes, types.Array, types.Integer, types.Integer)
def _in_lanes(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    given, kind = signature.args[0], signature.return_type
    if kind == given:
        return impl_ret_borrowed(context, builder, kind, args[0])
    old, new = (
        context.make_array(given)(context, builder, args[0]),
        context.make_array(kind)(context, builder),
    )
    *shape, lanes = cgutils.unpack_tuple(builder, old.shape)
    *strides, _ = cgutils.unpack_tuple(builder, old.strides)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, lanes.type(kind.dtype.lanes - 1), lanes)
    data, size = builder.bitcast(old.data, new.data.type), builder.mul(old.itemsize, lanes)
    context.populate_array(new, data=data, shape=shape, strides=strides, itemsize=size, meminfo=old.meminfo)
    return impl_ret_borrowed(context, builder, kind, new._getvalue())


def _pointer(context: Any, builder: Any, kind: Any, array: Any, *index: Any) -> Any:
    fields = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(
        context, builder, kind, fields, index, boundscheck=context.enable_boundscheck
    )


def _collect(context: Any, builder: Any, kind: Any, indices: Any, pointer: Any) -> Any:
    """Load ``pointer(indices[lane], lane)`` into each lane, which is as fast as a gather instruction."""
    if not isinstance(kind, Vector):
        return builder.load(pointer(indices, cgutils.intp_t(0)))
    vector = context.get_value_type(kind)(None)
    for lane in map(cgutils.intp_t, range(kind.lanes)):
        entry = builder.load(pointer(builder.extract_element(indices, lane), lane))
        vector = builder.insert_element(vector, entry, lane)
    return vector


type_callable(gather)(lambda _: lambda vectors, rows: vectors.dtype)
type_callable(lookup)(lambda _: lambda table, row, columns: _common((table.dtype,), (columns,)))


@lower_builtin(gather, types.Array, types.Any)
def _gather(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.return_type
    scalar = context.get_value_type(kind.element if isinstance(kind, Vector) else kind)

    def pointer(row: Any, lane: Any) -> Any:
        entry = _pointer(context, builder, signature.args[0], args[0], row)
        return builder.gep(builder.bitcast(entry, scalar.as_pointer()), [lane])

    return _collect(context, builder, kind, args[1], pointer)


@lower_builtin(lookup, types.Array, types.Integer, types.Any)
def _lookup(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    def pointer(column: Any, _: Any) -> Any:
        return _pointer(context, builder, signature.args[0], *args[:2], column)

    return _collect(context, builder, signature.return_type, args[2], pointer)


type_callable(nonzero)(lambda _: lambda x: types.boolean)


@lower_builtin(nonzero, types.Any)
def _nonzero(_: Any, builder: Any, signature: Any, args: Any) -> Any:
    differs = builder.fcmp_unordered("!=", args[0], args[0].type(None))
    if not isinstance(signature.args[0], Vector):
        return differs
    return cgutils.is_true(builder, builder.bitcast(differs, ir.IntType(signature.args[0].lanes)))


def _holds_floats(x: Any) -> bool:
    return isinstance(getattr(x.type, "element", x.type), ir.DoubleType)


def _choose(builder: Any, x: Any, y: Any, yes: Any, no: Any) -> Any:
    compare = builder.fcmp_ordered if _holds_floats(x) else builder.icmp_unsigned
    return builder.select(compare(">", x, y), yes, no)


type_callable(above)(lambda _: lambda x, y, yes, no: _common((yes, no), (x, y)))


@lower_builtin(above, types.Any, types.Any, types.Any, types.Any)
def _above(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    compared, chosen = _common(signature.args[:2], signature.args[2:]), signature.return_type
    parts = zip(args, signature.args, (compared, compared, chosen, chosen), strict=True)
    return _choose(builder, *(_spread(context, builder, *part) for part in parts))


def _unary(function: Callable[..., Any], result: Any, emit: Callable[..., Any]) -> None:
    """Compile ``function`` as ``emit(builder, x)``, for eight floats x."""
    type_callable(function)(lambda _: lambda x: result)
    lower_builtin(function, types.Any)(
        lambda context, builder, signature, args: emit(
            builder, _spread(context, builder, args[0], signature.args[0], _FLOATS)
        )
    )


def _binary(function: Callable[..., Any], emit: Callable[..., Any], scalars: bool = False) -> None:
    """Compile ``function`` as ``emit(builder, x, y)``. Two ``scalars`` are left to Numba, unless told."""
    forms = [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]
    forms += [(types.Number, types.Number)] * scalars

    def result(x: Any, y: Any) -> Any:
        return _common((x, y)) if any(all(map(isinstance, (x, y), form)) for form in forms) else None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = zip(args, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *part, signature.return_type) for part in parts))

    type_callable(function)(lambda _: result)
    for form in forms:
        lower_builtin(function, *form)(lower)


def _llvm(name: str, builder: Any, result: Any, x: Any) -> Any:
    kind = ir.FunctionType(result, [x.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64"), [x])


def _add_in_pairs(builder: Any, x: Any) -> Any:
    terms = [builder.extract_element(x, cgutils.int32_t(lane)) for lane in range(LANES)]
    while len(terms) > 1:
        terms = list(map(builder.fadd, terms[::2], terms[1::2]))
    return terms[0]


_unary(splat, _FLOATS, lambda _, x: x)
_unary(root, _FLOATS, lambda builder, x: _llvm("sqrt", builder, x.type, x))
_unary(floor, _FLOATS, lambda builder, x: _llvm("floor", builder, x.type, x))
_unary(largest, types.float64, lambda builder, x: _llvm("vector.reduce.fmax", builder, x.type.element, x))
_unary(summed, types.float64, _add_in_pairs)
_binary(lesser, lambda builder, x, y: _choose(builder, y, x, x, y), scalars=True)
_binary(greater, lambda builder, x, y: _choose(builder, x, y, x, y), scalars=True)
_binary(operator.add, lambda builder, x, y: (builder.fadd if _holds_floats(x) else builder.add)(x, y))
_binary(operator.iadd, ir.IRBuilder.fadd)
_binary(operator.imul, ir.IRBuilder.fmul)
_binary(operator.sub, ir.IRBuilder.fsub)
_binary(operator.mul, ir.IRBuilder.fmul)
_binary(operator.truediv, ir.IRBuilder.fdiv)
_binary(operator.and_, ir.IRBuilder.and_)
_binary(operator.or_, ir.IRBuilder.or_)
_binary(operator.xor, ir.IRBuilder.xor)
_binary(operator.lshift, ir.IRBuilder.shl)
_binary(operator.rshift, ir.IRBuilder.lshr)


@intrinsic
def _into_exponent(_: Any, x: Any) -> Any:
    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        words = ir.VectorType(ir.IntType(64), LANES)
        return builder.bitcast(builder.shl(builder.bitcast(values[0], words), words(52)), values[0].type)

    return x(x), build


@overload(exp, strict=False)
def _compiled_exp(x: Array) -> Callable[[Array], Array]:
    def series(x: Array) -> Array:
        c, rounded = _TAYLOR, x * (1 / math.log(2.0)) + _ROUNDER
        n = rounded - _ROUNDER
        t = x - n * _LOG2_HEAD - n * _LOG2_TAIL
        t2 = t * t
        t4 = t2 * t2
        tail = (c[0] * t + c[1]) * t2 + (c[2] * t + c[3])
        tail = tail * t4 + ((c[4] * t + c[5]) * t2 + (c[6] * t + c[7]))
        tail = tail * t4 + ((c[8] * t + c[9]) * t2 + (c[10] * t + c[11]))
        return above(x, _SUBNORMAL, _into_exponent(rounded) * (tail * t2 + t + 1.0), 0.0)

    return series


@intrinsic
def _rough_log(_: Any, x: Any) -> Any:
    """A constant plus log₂(x)/4096, to within 0.09/4096: the bits of x, moved down into those of 1.0."""

    def build(_: Any, builder: Any, __: Any, values: Any) -> Any:
        words = ir.VectorType(ir.IntType(64), LANES)
        fraction = builder.lshr(builder.bitcast(values[0], words), words(12))
        return builder.bitcast(builder.or_(fraction, words(1023 << 52)), values[0].type)

    return x(x), build


@overload(log_ratio, strict=False)
def _compiled_log_ratio(x: Array, y: Array) -> Callable[[Array, Array], Array]:
    def series(x: Array, y: Array) -> Array:
        c, rounded = _ATANH, (_rough_log(x) - _rough_log(y)) * 4096.0 + _ROUNDER
        near = y * _into_exponent(rounded)  # within a factor of 1.51 of x, so the difference is exact
        t = (x - near) / (x + near)
        t2 = t * t
        t4 = t2 * t2
        t8 = t4 * t4
        tail = (c[0] * t2 + c[1]) * t8 + ((c[2] * t2 + c[3]) * t4 + (c[4] * t2 + c[5]))
        tail = tail * t8 + ((c[6] * t2 + c[7]) * t4 + (c[8] * t2 + c[9]))
        return (rounded - _ROUNDER) * math.log(2.0) + (t + t) * (tail * t2 + 1.0)

    return series
