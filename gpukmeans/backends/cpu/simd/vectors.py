"""A vector of 64 bytes as a Numba type, with the few operations that the kernels need.

It becomes one AVX-512 register, two of AVX2, or four of NEON. A scalar beside a vector stands for
itself in every lane, and scalars alone give a scalar, so one formula serves both.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gpukmeans.backends.cpu.simd import lowering

VECTOR_BYTES = 64
DOUBLES = VECTOR_BYTES // 8
"""The lanes in a vector of float64."""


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


def _common(*kinds: Any) -> Any:
    """The first vector's type, or failing that the first scalar's."""
    return next((kind for kind in kinds if isinstance(kind, Vector)), kinds[0])


def _broadcast(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    common = _common(*kinds)

    def convert(value: Any, kind: Any) -> Any:
        if isinstance(common, Vector) and not isinstance(kind, Vector):
            scalar = context.cast(builder, value, kind, common.dtype)
            return lowering.spread(builder, scalar, common.lanes)
        return context.cast(builder, value, kind, common)

    return list(map(convert, values, kinds))


def _operation(emit: Callable[..., Any], result: Callable[[Any], Any] = lambda kind: kind) -> Any:
    """Make a function for kernels. ``emit`` gives its LLVM, and ``result`` its type."""

    def define(typing: Any, *kinds: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            arguments = cgutils.unpack_tuple(builder, values[0])
            return emit(builder, *_broadcast(context, builder, kinds, arguments))

        return result(_common(*kinds))(types.StarArgTuple.from_types(kinds)), generate

    return intrinsic(define)


def _reduction(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, a: Any) -> Any:
        return builder.extract_element(lowering.fold(builder, a, combine, 1), lowering.INT32(0))

    return _operation(emit, lambda vector: vector.dtype)


def _splat(builder: Any, scalar: Any) -> Any:
    size = 8 if isinstance(scalar.type, ir.DoubleType) else 4
    return lowering.spread(builder, scalar, VECTOR_BYTES // size)


def _as_floats(builder: Any, a: Any) -> Any:
    is_integer = lowering.is_integer(a)
    return builder.sitofp(a, lowering.shaped_like(a, ir.FloatType())) if is_integer else a


def _comparison(compare: Callable[..., Any], symbol: str) -> Any:
    """Make a comparison that gives an integer with a bit for each lane."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(compare(builder, symbol, a, b), ir.IntType(a.type.count))
        return builder.zext(bits, ir.IntType(64))

    return _operation(emit, lambda _: types.int64)


splat = _operation(_splat, Vector)
magnitude = _operation(lambda builder, a: lowering.call(builder, "fabs", a))
root = _operation(lambda builder, a: lowering.call(builder, "sqrt", a))
rounded = _operation(lambda builder, a: lowering.call(builder, "rint", a))
where_less = _operation(lowering.where_less)
minimum, maximum = _operation(lowering.minimum), _operation(lowering.maximum)
"""Each gives its second argument if either is NaN."""
add_magnitude, add_square = _operation(lowering.add_magnitude), _operation(lowering.add_square)
add_fused_square = _operation(lowering.add_fused_square)
add_product = _operation(lowering.add_product)
round_into_pairs = _operation(lowering.round_into_pairs, lambda _: Vector(types.int32))
as_floats = _operation(_as_floats, lambda _: Vector(types.float32))
least, greatest = _reduction(lowering.minimum), _reduction(lowering.maximum)
total = _reduction(lowering.add)
lanes_less = _comparison(ir.IRBuilder.fcmp_ordered, "<")
lanes_differ = _comparison(ir.IRBuilder.icmp_signed, "!=")
lanes_of = _operation(lambda builder, a: ir.IntType(64)(a.type.count), lambda _: types.int64)
lowest_bit = _operation(lambda builder, a: builder.cttz(a, cgutils.true_bit))


@intrinsic
def keep_rolled(typing: Any) -> Any:
    """For a loop of very few turns, where getting ready to unroll costs more than the loop."""
    return types.void(), lambda context, builder, signature, values: lowering.keep_rolled(builder)


def _define_operator(symbol: Callable[..., Any], emit: Callable[..., Any]) -> None:
    def result(a: Any, b: Any) -> Vector | None:
        vectors = {kind for kind in (a, b) if isinstance(kind, Vector)}
        return vectors.pop() if len(vectors) == 1 else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_broadcast(context, builder, signature.args, values))

    type_callable(symbol)(lambda _: result)
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(symbol, *kinds)(generate)


_define_operator(operator.add, lowering.add)
_define_operator(operator.sub, lowering.subtract)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


def address_in(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    """The address of the cell that is ``offset`` cells into a C-ordered array."""
    return builder.gep(context.data_model_manager[kind].get(builder, array, "data"), [offset])


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """The vector that starts ``offset`` cells into a C-ordered array."""
    vector = Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_in(context, builder, array, *values)
        return lowering.load(builder, address, vector.lanes, context.get_value_type(array.dtype))

    return vector(array, types.intp), generate


def converted(context: Any, builder: Any, lanes: Any, dtype: Any, wanted: Any) -> Any:
    if dtype == wanted:
        return lanes
    if isinstance(dtype, types.Integer):
        convert = builder.sitofp if dtype.signed else builder.uitofp
    elif isinstance(wanted, types.Integer):
        convert = builder.fptosi
    else:
        convert = builder.fpext if wanted.bitwidth > dtype.bitwidth else builder.fptrunc
    return convert(lanes, lowering.shaped_like(lanes, context.get_value_type(wanted)))


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector ``offset`` cells into a C-ordered array, converted to the array's type."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        lanes = converted(context, builder, values[2], vector.dtype, array.dtype)
        lowering.store(builder, address_in(context, builder, array, *values[:2]), lanes)

    return types.void(array, types.intp, vector), generate
