"""How kernels are compiled and cached."""

import functools
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from numba import njit, version_info
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import overload

from gpukmeans import progress

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing. Without Numba's runtime they need not count references to arrays either,
# which would make the threads contend.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": False}
_INLINE = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}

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
    return njit(**_INLINE)(function)


def subroutine(function: Function) -> Function:
    """Compile for calls from kernels."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def unordered(function: Function) -> Function:
    """Like ``inline``, but its own arithmetic, and not its callees', may be reordered and fused."""
    return njit(**_INLINE | {"fastmath": {"reassoc", "contract", "nsz"}})(function)


def by_type(choose: Callable[..., Any], like: Function) -> Function:
    """A function for kernels, which ``choose`` picks from the types of its arguments."""
    stand_in = functools.wraps(like)(lambda *arguments: None)
    overload(stand_in, _INLINE, strict=False)(functools.wraps(like)(lambda *types: choose(*types)))
    return stand_in  # type: ignore[return-value]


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
