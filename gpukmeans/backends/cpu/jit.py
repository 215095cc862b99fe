"""How kernels are compiled and cached."""

import functools
import gc
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite.binding import ffi
from numba import config, types
from numba.core import cgutils, compiler, event
from numba.core.registry import CPUDispatcher, cpu_target
from numba.extending import intrinsic

from gpukmeans import progress
from gpukmeans.backends.cpu.by_reference import pass_by_reference, reference_to
from gpukmeans.backends.cpu.cache import KernelCache
from gpukmeans.backends.cpu.pipeline import Pipeline
from gpukmeans.support.critical import critical_section, hold_across_forks

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing. Without Numba's runtime they need not count references to arrays either,
# which would make the threads contend.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": False}
_INLINE = _OPTIONS | {"forceinline": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, for calls from Python, which release the GIL."""
    return function if config.DISABLE_JIT else _Kernel(function)


def inline(function: Function) -> Function:
    """Compile into each kernel that calls it."""
    return _helper(lambda *_: function, _INLINE)


def subroutine(function: Function) -> Function:
    """Compile for calls from kernels."""
    return _helper(lambda *_: function, _OPTIONS)


def unordered(function: Function) -> Function:
    """Like ``inline``, but its own arithmetic, and not its callees', may be reordered and fused."""
    return _helper(lambda *_: function, _INLINE | {"fastmath": {"reassoc", "contract", "nsz"}})


def by_type(choose: Callable[..., Function]) -> Function:
    """Like ``inline``, for the function that ``choose`` picks from the types of the arguments."""
    return _helper(choose, _INLINE)


def _helper(choose: Callable[..., Any], options: dict[str, Any]) -> Any:
    """As ``njit``, but that would make machine code of a helper, and again of each caller."""
    if config.DISABLE_JIT:
        return lambda *arguments: choose(*arguments)(*arguments)

    @functools.cache
    def lowered(*kinds: Any) -> Any:
        function, context = choose(*kinds), cpu_target.target_context
        flags = cpu_target.options.parse_as_flags(compiler.Flags(), options)
        flags.no_compile = flags.no_cpython_wrapper = True
        contexts = cpu_target.typing_context, context
        return compiler.compile_extra(*contexts, function, kinds, None, flags, {}, None, Pipeline)

    def define(typing: Any, *kinds: Any) -> Any:
        helper = lowered(*(reference_to(types.unliteral(kind)) for kind in kinds))

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            context.add_linking_libs([helper.library])
            given = zip(kinds, cgutils.unpack_tuple(builder, values[0]), strict=True)
            arguments = [pass_by_reference(context, builder, *each) for each in given]
            return context.call_internal(builder, helper.fndesc, helper.signature, arguments)

        return helper.signature.return_type(types.StarArgTuple.from_types(kinds)), generate

    return intrinsic(define)


class _Kernel(CPUDispatcher):
    def __init__(self, function: Callable[..., Any]) -> None:
        options = _OPTIONS | {"nopython": True, "nogil": True}
        super().__init__(function, targetoptions=options, pipeline_class=Pipeline)
        self._cache = KernelCache(function)

    def _compile_for_args(self, *arguments: Any) -> Any:
        with critical_section():
            collects = gc.isenabled()
            gc.disable()  # The compiler makes many objects, and little garbage.
            try:
                return super()._compile_for_args(*arguments)
            finally:
                if collects:
                    gc.enable()


class _CompilationReporter(event.Listener):
    def on_start(self, event: Any) -> None:
        if isinstance(event.data["dispatcher"], _Kernel):
            progress.report("compiling")

    def on_end(self, event: Any) -> None:
        if isinstance(event.data["dispatcher"], _Kernel):
            progress.report("compiled")


event.register("numba:compile", _CompilationReporter())
# The collector frees LLVM's objects after a compilation has ended, and holds this lock to do it.
hold_across_forks(ffi.lib._lock._lock)
