"""LLVM for arithmetic on scalars, and on vectors of any length.

It is portable, except for products of int32 vectors. Each of their lanes holds two int16, which
needs ``MULTIPLIES_PAIRS``, or four bytes, which needs ``MULTIPLIES_BYTES``.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

Value: TypeAlias = Any

_TRIPLE, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
_IS_ARM = _TRIPLE.startswith(("aarch64", "arm64"))
_HAS_AVX512 = "+avx512bw" in _FEATURES.split(",")
MULTIPLIES_PAIRS = "+avx2" in _FEATURES.split(",")
MULTIPLIES_BYTES = (
    "+dotprod" if _IS_ARM else "+avx512vnni" if _HAS_AVX512 else "+avxvnni"
) in _FEATURES.split(",")
BYTE_OFFSET = 0 if _IS_ARM else 128
"""What to add to the first factor of ``add_byte_products``, which x86 takes to be unsigned."""
REGISTER_BYTES = 64 if _HAS_AVX512 else 32 if MULTIPLIES_PAIRS else 16
N_REGISTERS = 32 if _HAS_AVX512 or _IS_ARM else 16

INT32 = ir.IntType(32)


def shaped_like(value: Value, lane: ir.Type) -> ir.Type:
    return ir.VectorType(lane, value.type.count) if is_vector(value) else lane


def is_vector(value: Value) -> bool:
    return isinstance(value.type, ir.VectorType)


def is_integer(value: Value) -> bool:
    return isinstance(value.type.element if is_vector(value) else value.type, ir.IntType)


def constant(kind: ir.Type, number: float) -> Value:
    return kind([number] * kind.count if isinstance(kind, ir.VectorType) else number)


def zeros(builder: Any, kind: ir.Type, count: int) -> list[Value]:
    """Variables to add to."""
    return [cgutils.alloca_once_value(builder, kind(None)) for _ in range(count)]


def call(builder: Any, name: str, *values: Value) -> Value:
    kind = values[0].type
    lanes, lane = (f"v{kind.count}", kind.element) if is_vector(values[0]) else ("", kind)
    signature = ir.FunctionType(kind, [kind] * len(values))
    name = f"llvm.{name}.{lanes}{lane.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def shuffle(builder: Any, lanes: Iterable[int], first: Value, second: Value = None) -> Value:
    """Pick lanes, counting on from one vector into the next."""
    order = list(lanes)
    return builder.shuffle_vector(first, second or first, ir.VectorType(INT32, len(order))(order))


def concatenate(builder: Any, parts: Sequence[Value]) -> Value:
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [shuffle(builder, both, *parts[i : i + 2]) for i in range(0, len(parts), 2)]
    return parts[0]


def assemble(builder: Any, scalars: Sequence[Value]) -> Value:
    vector = ir.VectorType(scalars[0].type, len(scalars))(ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, INT32(lane))
    return vector


def spread(builder: Any, scalar: Value, lanes: int) -> Value:
    return shuffle(builder, [0] * lanes, assemble(builder, [scalar]))


def fold(builder: Any, vector: Value, combine: Callable[..., Value], lanes: int) -> Value:
    """Combine a vector's halves until it has no more than ``lanes``."""
    while (half := vector.type.count // 2) >= lanes:
        low, high = (shuffle(builder, range(i, i + half), vector) for i in (0, half))
        vector = combine(builder, low, high)
    return vector


def load(builder: Any, address: Value, lanes: int, lane: ir.Type) -> Value:
    return builder.load(builder.bitcast(address, ir.VectorType(lane, lanes).as_pointer()), align=1)


def store(builder: Any, address: Value, vector: Value) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)


def prefetch(builder: Any, address: Value) -> None:
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[INT32] * 3])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    for_reading, into_level_2, as_data = INT32(0), INT32(2), INT32(1)
    address = builder.bitcast(address, cgutils.voidptr_t)
    builder.call(function, [address, for_reading, into_level_2, as_data])


def pause(builder: Any) -> None:
    """Let a few dozen cycles go by, without using the core."""
    if _IS_ARM or _TRIPLE.startswith("x86"):
        name, arguments = ("aarch64.isb", [INT32(15)]) if _IS_ARM else ("x86.sse2.pause", [])
        signature = ir.FunctionType(ir.VoidType(), [each.type for each in arguments])
        builder.call(
            cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}"), arguments
        )


def keep_rolled(builder: Any) -> None:
    """Keep LLVM from unrolling the loop that this is in, as it does none that holds a call."""
    nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
    builder.call(nothing, [], attrs=("nounwind", "readnone"))


def add(builder: Any, a: Value, b: Value) -> Value:
    return builder.add(a, b) if is_integer(a) else builder.fadd(a, b)


def subtract(builder: Any, a: Value, b: Value) -> Value:
    if not is_integer(a):
        return builder.fsub(a, b)
    if a.type.element != INT32:
        return builder.sub(a, b)
    return builder.bitcast(builder.sub(_as_pairs(builder, a), _as_pairs(builder, b)), a.type)


def where_less(builder: Any, a: Value, b: Value, then: Value, otherwise: Value) -> Value:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def minimum(builder: Any, a: Value, b: Value) -> Value:
    return where_less(builder, a, b, a, b)


def maximum(builder: Any, a: Value, b: Value) -> Value:
    return where_less(builder, b, a, a, b)


def round_into_pairs(builder: Any, low: Value, high: Value) -> Value:
    """Float32 within the range of int16, rounded and packed two to a lane."""
    words = shaped_like(low, INT32)
    # Adding this leaves the nearest whole number in the last bits.
    rounder = constant(low.type, 1.5 * 2**23)
    low, high = (builder.bitcast(builder.fadd(each, rounder), words) for each in (low, high))
    low, high = builder.and_(low, constant(words, 0xFFFF)), builder.shl(high, constant(words, 16))
    return builder.or_(low, high)


# The terms that distances are made of.


def add_magnitude(builder: Any, sums: Value, a: Value, b: Value) -> Value:
    return builder.fadd(sums, call(builder, "fabs", builder.fsub(a, b)))


def add_square(builder: Any, sums: Value, a: Value, b: Value) -> Value:
    difference = builder.fsub(a, b)
    return builder.fadd(sums, builder.fmul(difference, difference))


def add_fused_square(builder: Any, sums: Value, a: Value, b: Value) -> Value:
    difference = subtract(builder, a, b)
    return add_product(builder, sums, difference, difference)


def add_product(builder: Any, sums: Value, a: Value, b: Value) -> Value:
    if not is_integer(a):
        return call(builder, "fmuladd", a, b, sums)
    lanes = REGISTER_BYTES // 4
    name = "llvm.x86.avx512.pmaddw.d.512" if _HAS_AVX512 else "llvm.x86.avx2.pmadd.wd"
    pairs = ir.VectorType(ir.IntType(16), 2 * lanes)
    signature = ir.FunctionType(ir.VectorType(INT32, lanes), [pairs, pairs])
    multiply = cgutils.get_or_insert_function(builder.module, signature, name)
    parts = [
        [_as_pairs(builder, shuffle(builder, range(i, i + lanes), each)) for each in (a, b)]
        for i in range(0, a.type.count, lanes)
    ]
    return builder.add(sums, concatenate(builder, [builder.call(multiply, p) for p in parts]))


def add_byte_products(builder: Any, sums: Value, a: Value, b: Value) -> Value:
    """Add to each int32 lane the four products of the bytes in that lane of ``a`` and ``b``."""
    lanes = REGISTER_BYTES // 4
    words = ir.VectorType(INT32, lanes)
    cells = ir.VectorType(ir.IntType(8), REGISTER_BYTES) if _IS_ARM else words
    name = "aarch64.neon.sdot.v4i32.v16i8" if _IS_ARM else f"x86.avx512.vpdpbusd.{32 * lanes}"
    signature = ir.FunctionType(words, [words, cells, cells])
    multiply = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    parts = []
    for i in range(0, sums.type.count, lanes):
        part, *factors = (shuffle(builder, range(i, i + lanes), each) for each in (sums, a, b))
        parts.append(builder.call(multiply, [part, *(builder.bitcast(f, cells) for f in factors)]))
    return concatenate(builder, parts)


def _as_pairs(builder: Any, words: Value) -> Value:
    return builder.bitcast(words, ir.VectorType(ir.IntType(16), 2 * words.type.count))
