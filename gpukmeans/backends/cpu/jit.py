"""How kernels are compiled and cached."""

import functools
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from numba import njit, types, version_info
from numba.core import cgutils, compiler, event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from gpukmeans import progress

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing. Without Numba's runtime they need not count references to arrays either,
# which would make the threads contend.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": False}
_INLINE = _OPTIONS | {"forceinline": True}

# Numba's cache notices edits to a kernel's own file only, and kernels share helpers.
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py")))))

LAST_CHECKED_NUMBA = (0, 68)
"""``_QuickCache`` rests on Numba's internals, so a later release keeps its own, slower cache."""

_kernels: set[object] = set()


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, for calls from Python, which release the GIL."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    compiled = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # With nowhere to write, each process compiles afresh.
        compiled.enable_caching()
        if version_info.short <= LAST_CHECKED_NUMBA:
            compiled._cache = _QuickCache(function)
    _kernels.add(compiled)
    return compiled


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
    """As ``njit``, but that would make machine code of a helper, and again of each of its callers.

    Only a kernel's is ever run. Leaving out the rest halves the time that a first run takes.
    """

    @functools.cache
    def lowered(*kinds: Any) -> Any:
        function, context = choose(*kinds), cpu_target.target_context
        flags = cpu_target.options.parse_as_flags(compiler.Flags(), options)
        flags.no_compile = flags.no_cpython_wrapper = True
        library = _Unfinished(context.codegen(), function.__name__)
        contexts = cpu_target.typing_context, context
        return compiler.compile_extra(*contexts, function, kinds, None, flags, {}, library)

    def define(typing: Any, *kinds: Any) -> Any:
        helper = lowered(*map(types.unliteral, kinds))

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            context.add_linking_libs([helper.library])
            arguments = cgutils.unpack_tuple(builder, values[0])
            return context.call_internal(builder, helper.fndesc, helper.signature, arguments)

        return helper.signature.return_type(types.StarArgTuple.from_types(kinds)), generate

    return intrinsic(define)


class _Unfinished(JITCodeLibrary):
    """LLVM to link into others. Should Numba rename these methods, only time would be lost."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _QuickCache(FunctionCache):
    """Numba's own first imports all that its compiler knows, SciPy too. Loading needs none."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _CompilationReporter(event.Listener):
    def on_start(self, event: Any) -> None:
        if event.data["dispatcher"] in _kernels:
            progress.report("compiling")

    def on_end(self, event: Any) -> None:
        if event.data["dispatcher"] in _kernels:
            progress.report("compiled")


event.register("numba:compile", _CompilationReporter())
