"""A vector of 64 bytes as a Numba type, with the few operations that the kernels need.

They are portable LLVM: a vector becomes one AVX-512 register, two of AVX2, or four of NEON. The
exception is the product of int32 vectors, which exists only where ``MULTIPLIES_PAIRS``.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

VECTOR_BYTES = 64

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
MULTIPLIES_PAIRS = "+avx2" in _FEATURES

_INT32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        super().__init__(f"Vector({dtype})")
        self.dtype = dtype
        self.lanes = 8 * VECTOR_BYTES // dtype.bitwidth


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _operation(result: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    """A function for kernels, from its result's type and its LLVM, each given its arguments."""

    def define(typing: Any, *arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, *cgutils.unpack_tuple(builder, values[0]))

        return result(*arguments)(types.StarArgTuple.from_types(arguments)), generate

    return intrinsic(define)


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    vector = vectors[0].type
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(vector, [vector] * len(vectors))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), vectors)


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes)
    return builder.shuffle_vector(vector, vector, order)


def _splat(builder: Any, value: Any) -> Any:
    lanes = VECTOR_BYTES // (8 if isinstance(value.type, ir.DoubleType) else 4)
    first = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, _INT32(0))
    return _shuffle(builder, first, [0] * lanes)


def _is_integer(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.IntType)


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.add(a, b) if _is_integer(a) else builder.fadd(a, b)


def _subtract(builder: Any, a: Any, b: Any) -> Any:
    """In integer vectors, each lane holds two int16, which are subtracted separately."""
    if not _is_integer(a):
        return builder.fsub(a, b)
    pairs = ir.VectorType(ir.IntType(16), 2 * a.type.count)
    return builder.bitcast(
        builder.sub(builder.bitcast(a, pairs), builder.bitcast(b, pairs)), a.type
    )


def _multiply_add(builder: Any, a: Any, b: Any, sums: Any) -> Any:
    """In integer vectors, each lane holds two int16, and both their products are added."""
    if not _is_integer(a):
        return _call(builder, "fmuladd", a, b, sums)
    wide = "+avx512bw" in _FEATURES
    name, lanes = ("avx512.pmaddw.d.512", 16) if wide else ("avx2.pmadd.wd", 8)
    pairs = ir.VectorType(ir.IntType(16), 2 * lanes)
    signature = ir.FunctionType(ir.VectorType(_INT32, lanes), [pairs, pairs])
    multiply = cgutils.get_or_insert_function(builder.module, signature, f"llvm.x86.{name}")
    parts = [
        builder.call(
            multiply,
            [builder.bitcast(_shuffle(builder, v, [*range(i, i + lanes)]), pairs) for v in (a, b)],
        )
        for i in range(0, 16, lanes)
    ]
    joined = builder.shuffle_vector(parts[0], parts[-1], ir.VectorType(_INT32, 16)([*range(16)]))
    return builder.add(sums, joined)


def _as_floats(builder: Any, a: Any) -> Any:
    return builder.sitofp(a, ir.VectorType(ir.FloatType(), a.type.count)) if _is_integer(a) else a


def _where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _minimum(builder: Any, a: Any, b: Any) -> Any:
    return _where_less(builder, a, b, a, b)


def _fold(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        low, high = (_shuffle(builder, vector, list(range(i, i + half))) for i in (0, half))
        vector = combine(builder, low, high)
    return builder.extract_element(vector, _INT32(0))


def _lanes_less(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(a.type.count))
    return builder.zext(bits, ir.IntType(64))


def _alike(first: Vector, *_: Vector) -> Vector:
    return first


splat = _operation(Vector, _splat)
magnitude = _operation(_alike, lambda builder, a: _call(builder, "fabs", a))
root = _operation(_alike, lambda builder, a: _call(builder, "sqrt", a))
multiply_add = _operation(_alike, _multiply_add)
as_floats = _operation(lambda a: Vector(types.float32), _as_floats)
where_less = _operation(_alike, _where_less)
minimum = _operation(_alike, _minimum)
maximum = _operation(_alike, lambda builder, a, b: _where_less(builder, b, a, a, b))
least = _operation(lambda a: a.dtype, lambda builder, a: _fold(builder, a, _minimum))
total = _operation(lambda a: a.dtype, lambda builder, a: _fold(builder, a, _add))
lanes_less = _operation(lambda a, b: types.int64, _lanes_less)
"""A bit for each lane, set where the first vector is less than the second."""
lanes_of = _operation(lambda a: types.int64, lambda builder, a: ir.IntType(64)(a.type.count))
lowest_bit = _operation(lambda a: a, lambda builder, a: builder.cttz(a, cgutils.true_bit))


def _define_operator(symbol: Callable[..., Any], emit: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda _: lambda a, b: a if isinstance(a, Vector) and a == b else None)
    lower_builtin(symbol, Vector, Vector)(lambda _, builder, __, values: emit(builder, *values))


_define_operator(operator.add, _add)
_define_operator(operator.sub, _subtract)
_define_operator(operator.mul, ir.IRBuilder.fmul)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    vector = context.get_value_type(Vector(signature.args[0].dtype))
    return builder.bitcast(builder.gep(array.data, [values[1]]), vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """The vector that starts ``offset`` cells into a C-ordered array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=1)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=1)

    return types.void(array, types.intp, vector), generate
