"""Numba's compiler, less the work that kernels have no use for.

Kernels have no closures, generators, array expressions or counted references.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils, compiler, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.lowering import Lower
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.extending import intrinsic, models, register_model

from gpukmeans.backends.cpu.by_reference import mark_constant, reference_to
from gpukmeans.support.caching import cached_property

_WRAPPER = "_ZN7cpython"
"""How the name of a kernel's entry from Python begins."""
_NOT_UNROLLED = tuple(f"{__package__}.{name}" for name in ("search", "seeding", "steps", "sums"))
"""Here the loops that matter are in vectors, so unrolling would double the code in vain. Loops of a
known length are still unrolled."""


def _extreme(beats: Callable[..., Any]) -> Any:
    """Python's ``min`` or ``max`` of some numbers. Numba would compile a function for each use."""

    def define(typing: Any, *kinds: Any) -> Any:
        common = typing.unify_types(*map(types.unliteral, kinds))

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            compare = context.get_function(beats, types.boolean(common, common))
            given = zip(cgutils.unpack_tuple(builder, values[0]), kinds, strict=True)
            numbers = [context.cast(builder, value, kind, common) for value, kind in given]
            return functools.reduce(
                lambda best, new: builder.select(compare(builder, (new, best)), new, best), numbers
            )

        return common(types.StarArgTuple.from_types(kinds)), generate

    return intrinsic(define)


_REPLACED = {id(min): _extreme(operator.lt), id(max): _extreme(operator.gt)}


class _Function(types.Function):
    """It remembers its signatures. Numba would search its templates again at every use."""

    @functools.cache  # noqa: B019
    def _signature(self, arguments: tuple) -> Any:
        return super().get_call_type(cpu_target.typing_context, arguments, {})

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        if keywords:
            return super().get_call_type(cpu_target.typing_context, arguments, keywords)
        return self._signature(tuple(arguments))


register_model(_Function)(models.OpaqueModel)


class _Typing:
    """Numba's typing context, but with functions of the kind above."""

    def __getattr__(self, name: str) -> Any:
        return getattr(cpu_target.typing_context, name)

    def resolve_value_type(self, value: Any) -> Any:
        found = cpu_target.typing_context.resolve_value_type(_REPLACED.get(id(value), value))
        return _remembering(found) if type(found) is types.Function else found


_remembering = functools.cache(lambda function: _Function(function.templates))


def _install_new_lowerings() -> None:
    for registry in cpu_target.target_context._registries:
        cpu_target.target_context.install_registry(registry)


_SHORTCUTS = {
    "typing_context": _Typing(),
    # Numba's own are slow, and are called for every use of an array.
    "get_abi_sizeof": functools.cache(cpu_target.target_context.get_abi_sizeof),
    "refresh": _install_new_lowerings,
}


class _Lower(Lower):
    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        if not description.inline:
            arguments = iter(self.call_conv.get_arguments(self.function))
            for kind in description.argtypes:
                mark_constant(self.context, kind, arguments)

    def post_block(self, block: Any) -> None:
        super().post_block(block)
        ends_loop = any(target <= self._labels[block] for target in block.terminator.get_targets())
        if ends_loop and self.fndesc.modname.startswith(_NOT_UNROLLED):
            self.builder.block.terminator.set_metadata("llvm.loop", self._loop_options)

    @cached_property
    def _labels(self) -> dict[Any, int]:
        return {block: label for label, block in self.blocks.items()}

    @cached_property
    def _loop_options(self) -> Any:
        option = self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        options = self.module.add_metadata([option])
        options.operands = options, option  # LLVM knows a loop's options by this self-reference.
        return options

    def incref(self, kind: Any, value: Any) -> None:
        pass

    decref = incref


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "gpukmeans_lowering"
    lowering_class = _Lower


_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    _Lowering,
    typed_passes.NoPythonBackend,
)


class Pipeline(compiler.CompilerBase):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state, kinds = self.state, self.state.args
        is_helper = state.flags.no_compile
        library_type = _Helper if is_helper else _Library
        state.library = library_type(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        state.typingctx = _SHORTCUTS["typing_context"]
        state.targetctx = state.targetctx.subtarget(**_SHORTCUTS)
        state.args = tuple(map(reference_to, kinds))
        compiled = super().compile_extra(function)
        # A dispatcher looks its kernels up by the types that Python passes.
        return (
            compiled
            if is_helper
            else compiled._replace(signature=compiled.signature.replace(args=kinds))
        )

    def define_pipelines(self) -> list[Any]:
        passes = PassManager("kernel")
        for each in _PASSES:
            passes.add_pass(each)
        passes.finalize()
        return [passes]


class _Library(JITCodeLibrary):
    """LLVM that is optimised once, when a kernel is whole, and not function by function too."""

    def add_linking_library(self, library: Any) -> None:
        if library is not rtsys.library:
            for each in library, *(library.callees if isinstance(library, _Helper) else ()):
                super().add_linking_library(each)

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith(_WRAPPER):
                function.attributes.update(("noinline", "optnone"))
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Helper(_Library):
    """Only a kernel's machine code is ever run, and the kernel links in all that it calls."""

    @property
    def callees(self) -> list[Any]:
        return list(dict.fromkeys(self._linking_libraries))

    def finalize(self) -> None:
        self._finalized = True
