"""Lazy compilation: a pass runs in NumPy until its kernels would repay the wait for them.

Both give the same bits, so a job may change over between any two passes. There are two waits:
starting Numba, in each process, and compiling a kernel, on each machine. Each is put off until the
work done without it, or about to be, is worth about as much. Work is counted from shapes, in
nominal seconds, and no clock is read.
"""

import os
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar, cast

from gpukmeans.errors import InputError

Result = TypeVar("Result")
Mode = Literal["auto", "tuned", "plain"]

SWITCH = "GPUKMEANS_CPU"
"""This environment variable may ask for kernels at once ("tuned"), or never ("plain")."""

_START_UP_SECONDS = 0.4
_TERMS_A_SECOND = 1e9
_MOST_CELLS_IN_PRODUCTS = 1 << 26
_SECONDS_A_BYTE = 0.02


class Estimate(NamedTuple):
    seconds: float
    """What one call takes in NumPy."""
    worth_compiling: float
    """The time in NumPy that is as bad as a wait for the compiler."""
    calls: int = 1
    """How many such calls are to be expected, with this one."""


Estimating = Callable[[], Estimate]
"""It is called only if kernels are not at hand."""


class NotCompiled(Exception):
    """A kernel is not in the cache, and may not be compiled. Its argument is for a ``_Meter``."""


class _Meter:
    """The time spent in NumPy for want of one kernel, by this process and by earlier ones.

    It is kept as the length of a file, to which any number of processes may add at once.
    """

    def __init__(self, path: Path | None) -> None:
        self._path, self._saved = path, 0
        with suppress(OSError):
            self._saved = path.stat().st_size if path else 0
        self.seconds = self._saved * _SECONDS_A_BYTE

    def admits(self, estimate: Estimate, most: float) -> bool:
        """Count a call, unless it and those to be expected would bring the total to ``most``."""
        if self.seconds + estimate.seconds * estimate.calls >= most:
            return False
        self.seconds += estimate.seconds
        if self._path and (unsaved := int(self.seconds / _SECONDS_A_BYTE) - self._saved) > 0:
            self._saved += unsaved
            with suppress(OSError), self._path.open("ab") as file:
                file.write(b"." * unsaved)
        return True


may_compile = ContextVar("may_compile", default=True)
_forced: ContextVar[Mode | None] = ContextVar("forced", default=None)
_default: Mode = "auto"
_before_start_up = _Meter(None)
_missing: dict[Hashable, _Meter] = {}
# Calls of many kinds may lack one kernel, and each alone may take too little time to be saved.
_meter_for = cache(_Meter)


def mode() -> Mode:
    asked = os.environ.get(SWITCH) or "auto"
    if asked not in ("auto", "tuned", "plain"):
        raise InputError(f"{SWITCH} is {asked!r}. Set it to 'tuned' or 'plain', or unset it.")
    if os.environ.get("NUMBA_DISABLE_JIT", "0").strip() not in ("", "0"):
        return "plain"
    return cast(Mode, asked) if asked != "auto" else _forced.get() or _default


@contextmanager
def one_backend(work: float = float("inf")) -> Iterator[None]:
    """For jobs that are timed: none changes over. Only a little ``work`` does without kernels."""
    token = _forced.set("plain" if _is_small(work) and not _has_started() else "tuned")
    try:
        yield
    finally:
        _forced.reset(token)


def expect(work: float) -> None:
    """Before a job of about so many terms. A large one need not first spend time in NumPy."""
    if not _is_small(work):
        _before_start_up.seconds = _START_UP_SECONDS


def expect_products(n_cells: int) -> None:
    """In a process that only multiplies matrices, kernels gain too little to repay starting."""
    global _default
    if n_cells <= _MOST_CELLS_IN_PRODUCTS:
        _default = "plain"


def tuned_or_plain(
    tuned: Callable[[], Result], plain: Callable[[], Result], kind: Hashable, estimating: Estimating
) -> Result:
    """``tuned()`` if its kernels are at hand or have become worth a wait, and else ``plain()``.

    ``tuned`` is tried with compiling forbidden, so it must bear a ``NotCompiled``. Calls of one
    ``kind`` are then taken to lack the same kernel.
    """
    if not _has_started() and _before_start_up.admits(estimating(), _START_UP_SECONDS):
        return plain()
    if (meter := _missing.get(kind)) is None:
        token = may_compile.set(False)
        try:
            return tuned()
        except NotCompiled as missing:
            meter = _missing[kind] = _meter_for(*missing.args)
        finally:
            may_compile.reset(token)
    if meter.admits(estimate := estimating(), estimate.worth_compiling):
        return plain()
    _missing.clear()  # Other kinds of call may be waiting for the same kernels.
    return tuned()


def _is_small(work: float) -> bool:
    return work < _START_UP_SECONDS * _TERMS_A_SECOND


def _has_started() -> bool:
    return "gpukmeans.backends.cpu" in sys.modules
