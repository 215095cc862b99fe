"""Live within a limit on memory, and say what would help when it runs out."""

import errno
import os
import re
import sys

from gpukmeans.errors import GpuKMeansError, Parameter
from gpukmeans_cli.spelling import as_option

_NO_MEMORY = re.compile("cannot allocate memory|paging file is too small|bad_alloc", re.IGNORECASE)
# Under a limit, what fails first is often the mapping of a library or of a thread's stack.
_NO_MAPPING = re.compile("failed to map segment|cannot map zero|(start new|launch worker) thread")


def spare_address_space() -> None:
    """Arrow's own allocator reserves far more than it uses, which counts against a limit."""
    if _limit():
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether memory is behind ``error``, which libraries wrap in errors of their own."""
    if isinstance(error, GpuKMeansError) and "memory" in str(error):
        return False  # It already has a cure that suits it.
    while error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            return True
        if _NO_MEMORY.search(str(error)) or (_limit() and _NO_MAPPING.search(str(error))):
            return True
        error = error.__cause__ or error.__context__
    return False


def out_of_memory(error: BaseException, command: str) -> str:
    """The message, with only those cures that the command has."""
    detail = f" ({error})" if isinstance(error, MemoryError) and str(error) else ""
    cures = ["scale the image down"] if command == "segment" else []
    if (option := as_option(Parameter("n_samples"))) != "n_samples":
        cures.append(f"take fewer rows with {option}")
    cures.append(f"raise the limit of {limit}" if (limit := _limit()) else "close other programs")
    cure = ", or ".join(cures)
    return f"Out of memory{detail}. {cure[0].upper()}{cure[1:]}."


def _limit() -> str:
    if sys.platform == "win32":
        return ""
    import resource

    for flag, kind in (("-v", resource.RLIMIT_AS), ("-d", resource.RLIMIT_DATA)):
        if (most := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            return f"{most >> 20:,} MiB (ulimit {flag})"
    return ""
