"""Putting off Numba's start-up, in a process that may finish sooner without it.

The array backend starts at once. So small jobs may run there, until they have taken about as long
as Numba would have taken to start. Clusters are the same bits in both, and projections agree to
rounding.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from gpukmeans import progress

Result = TypeVar("Result")

START_UP_SECONDS = 0.4
"""About what it takes to import Numba and load compiled kernels."""

_SECONDS_A_TERM = 1e-8
_MOST_CELLS_IN_PRODUCTS = 1 << 26

_seconds_left = 0.0


class _Overdue(BaseException):
    """Unwinds a job that has outrun its estimate, past any handler of the job's own faults."""


def defer_kernels(seconds: float = START_UP_SECONDS) -> None:
    """Let this process spend up to ``seconds`` on jobs in plain NumPy before it turns to Numba."""
    global _seconds_left
    _seconds_left = seconds


def is_on() -> bool:
    return _seconds_left > 0


def expect_products(n_cells: int) -> None:
    """Matrix products gain little from kernels, so a process that defers them need never start."""
    if is_on() and n_cells <= _MOST_CELLS_IN_PRODUCTS:
        defer_kernels(math.inf)


def plain_or_tuned(plain: Callable[[], Result], tuned: Callable[[], Result], work: float) -> Result:
    """``plain()`` if it ends in the time that is left, or else ``tuned()``, from the beginning.

    ``work`` is roughly the number of terms in the distances that either takes.
    """
    if work * _SECONDS_A_TERM < _seconds_left:
        deadline = time.perf_counter() + _seconds_left

        def watch(_: progress.Event) -> None:
            if time.perf_counter() > deadline:
                raise _Overdue

        try:
            with suppress(_Overdue), progress.follow(watch):
                return plain()
        finally:
            defer_kernels(min(_seconds_left, deadline - time.perf_counter()))
    defer_kernels(0)
    return tuned()
