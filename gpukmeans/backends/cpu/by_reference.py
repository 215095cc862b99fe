"""Named tuples that helpers take by reference.

Numba copies a tuple cell by cell at each call and assignment. A filter has over a hundred cells, so
such copies would be most of the code that is compiled, only for LLVM to remove them again.
"""

from collections.abc import Iterator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_getattr_generic
from numba.extending import NativeValue, models, register_model, unbox


class Reference(types.NamedTuple):
    """Its fields are read as the tuple's are. It must not outlive the call that it is passed to."""

    def __init__(self, target: Any) -> None:
        super().__init__([reference_to(field) for field in target], target.instance_class)
        self.target, self.name = target, f"&{target}"

    @property
    def mangling_args(self) -> tuple:
        return "Reference", (self._code,)


@register_model(Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: Reference) -> None:
        super().__init__(manager, reference, cgutils.voidptr_t)


def reference_to(kind: Any) -> Any:
    """The type in which a helper takes a value of this ``kind``."""
    if type(kind) is types.NamedTuple:
        return Reference(kind)
    return types.Tuple([*map(reference_to, kind)]) if type(kind) is types.Tuple else kind


def pass_by_reference(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Emit the LLVM that makes a value of type ``reference_to(kind)``."""
    if (wanted := reference_to(kind)) == kind:
        return value
    if isinstance(wanted, Reference):
        return builder.bitcast(cgutils.alloca_once_value(builder, value), cgutils.voidptr_t)
    parts = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
    return context.make_tuple(
        builder, wanted, [pass_by_reference(context, builder, *p) for p in parts]
    )


def _field(context: Any, builder: Any, kind: Reference, address: Any, index: int) -> Any:
    layout = context.get_value_type(kind.target)
    found = cgutils.gep_inbounds(builder, builder.bitcast(address, layout.as_pointer()), 0, index)
    if isinstance(kind[index], Reference):
        return builder.bitcast(found, cgutils.voidptr_t)
    return pass_by_reference(context, builder, kind.target[index], builder.load(found))


@lower_getattr_generic(Reference)
def _by_name(context: Any, builder: Any, kind: Reference, address: Any, name: str) -> Any:
    return _field(context, builder, kind, address, kind.fields.index(name))


@lower_builtin("static_getitem", Reference, types.IntegerLiteral)
def _by_place(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    return _field(context, builder, kind, values[0], values[1] % len(kind))


@unbox(Reference)
def _from_python(kind: Reference, source: Any, unboxing: Any) -> Any:
    """Nothing can fail, since the dispatcher has read the type from this very object."""
    builder, api = unboxing.builder, unboxing.pyapi

    def fill(kind: Any, source: Any, address: Any) -> None:
        if isinstance(kind, types.Array):
            api.numba_array_adaptor(source, builder.bitcast(address, cgutils.voidptr_t))
        elif isinstance(kind, types.BaseTuple):
            for i, field in enumerate(kind):
                place = cgutils.gep_inbounds(builder, address, 0, i)
                fill(field, api.tuple_getitem(source, i), place)
        else:
            builder.store(unboxing.unbox(kind, source).value, address)

    address = cgutils.alloca_once(builder, unboxing.context.get_value_type(kind.target))
    fill(kind.target, source, address)
    return NativeValue(builder.bitcast(address, cgutils.voidptr_t))


def mark_constant(context: Any, kind: Any, arguments: Iterator[Any]) -> None:
    """Tell LLVM that nothing changes the tuples, so that their fields may stay in registers.

    ``arguments`` are a function's, into which Numba has flattened a value of this ``kind``.
    """
    if isinstance(kind, Reference):
        attributes = next(arguments).attributes
        attributes.update(("noalias", "readonly"))
        attributes.dereferenceable = context.get_abi_sizeof(context.get_value_type(kind.target))
        attributes.align = context.get_abi_alignment(context.get_value_type(kind.target))
    elif isinstance(kind, types.BaseTuple):
        for field in kind:
            mark_constant(context, field, arguments)
    else:
        for _ in context.get_arg_packer([kind]).argument_types:
            next(arguments)
