"""Compiled kernels on disk. Whatever befalls them costs no more than compiling again.

Numba's own cache numbers its files in an index, which two processes can muddle, and it trusts what
it reads. Here a file is named after all that its code depends on, is written whole or not at all,
and begins with a checksum.
"""

import hashlib
import pickle
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from gpukmeans.backends import deferral
from gpukmeans.support.caching import cached_property

_CHECKSUM_BYTES = 32
_SECONDS_TO_KEEP = 24 * 3600  # Two releases may be taking turns with one folder.


def _checksum(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


# Kernels share helpers and constants, so an edit in any of these folders may change any kernel.
_FOLDERS = [Path(__file__).parents[2] / each for each in ("backends/cpu", "backends/array", "core")]
_SOURCES = _checksum(*(f.read_bytes() for each in _FOLDERS for f in sorted(each.rglob("*.py"))))
_MARK = _SOURCES.hex()[:8]
_TOOLS = numba.__version__, llvmlite.__version__, sys.implementation.cache_tag


class KernelCache(NullCache):
    """Unlike Numba's, it loads a kernel without importing the compiler, and SciPy with it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        path = self._path(signature, context)
        with suppress(OSError):
            content = path.read_bytes() if path else b""
            checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if path and checksum == _checksum(path.name.encode(), code):
                rtsys.initialize(context)
                return self._storage.rebuild(context, pickle.loads(code))
        if not deferral.may_compile.get():
            raise deferral.NotCompiled(path and path.with_suffix(".wanted"))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        path = self._path(signature, compiled.target_context)
        if path is None or not self._storage.check_cachable(compiled):
            return
        code = dumps(self._storage.reduce(compiled))
        unfinished = path.with_suffix(f".{uuid.uuid4().hex[:16]}")
        with suppress(OSError):
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                unfinished.write_bytes(_checksum(path.name.encode(), code) + code)
                unfinished.replace(path)
            finally:
                unfinished.unlink(missing_ok=True)
            path.with_suffix(".wanted").unlink(missing_ok=True)
            _remove_outdated(path.parent)

    @cached_property
    def _storage(self) -> Any:
        """Numba's folder and its form of machine code, or None with nowhere to write."""
        with suppress(RuntimeError):
            return CompileResultCacheImpl(self._function)
        return None

    def _path(self, signature: Any, context: Any) -> Path | None:
        if self._storage is None:
            return None
        locator, cpu = self._storage.locator, context.codegen().magic_tuple()
        key = repr((_SOURCES, locator.get_source_stamp(), _TOOLS, cpu, signature))
        name = f"{self._storage.filename_base}.{_MARK}-{_checksum(key.encode()).hex()[:16]}.kernel"
        return Path(locator.get_cache_path(), name)


def _remove_outdated(folder: Path) -> None:
    """What other sources left behind, since pip removes no file that it did not install."""
    for path in *folder.glob("*.kernel"), *folder.glob("*.wanted"):
        if _MARK not in path.name and time.time() - path.stat().st_mtime > _SECONDS_TO_KEEP:
            path.unlink()
