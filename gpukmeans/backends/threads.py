"""One pool of threads for all work on the CPU.

It stands in for OpenMP, whose pools hang after a fork, and for Numba's own pool, which cannot be
called from two threads at once.
"""

import contextvars
import functools
import math
import operator
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any, TypeVar

import numpy as np

from gpukmeans.core.arrays import slices
from gpukmeans.support.critical import critical_section

Item = TypeVar("Item")
Total = TypeVar("Total")

_TAKEN_BYTES = 1 << 19

_shares_the_cores = contextvars.ContextVar("shares_the_cores", default=False)
_blas_lock = threading.RLock()
_limit_before_ours: float | None = None
_blas_set_by_thread: list[Any] = []


def thread_count() -> int:
    """``OMP_NUM_THREADS``, or else the cores that this process may use, within its CPU quota.

    A limit from threadpoolctl lowers it. A task of ``for_each`` gets one thread, since the other
    tasks have the other cores.
    """
    if _shares_the_cores.get():
        return 1
    count = _asked_for("OMP") or _within_quota(_cores())
    return int(min(count, _limit_before_ours or _limit_on_native_pools()))


@contextmanager
def blas_threads(most: int) -> Iterator[None]:
    """Hold BLAS to so many threads. Where our own tasks call it, more than one would only contend.

    The limit may hold for the whole process, so only the first of several threads sets it.
    """
    with critical_section():
        from threadpoolctl import get_cached_controller

    global _limit_before_ours
    if not _blas_lock.acquire(blocking=False):
        yield
        return
    outer = _limit_before_ours
    try:
        _limit_before_ours = outer or _limit_on_native_pools()
        pools = get_cached_controller().select(user_api="blas")
        by_thread = pools.select(internal_api="mkl", threading_layer="openmp").lib_controllers
        # Windows has one OpenMP limit for the whole process.
        _blas_set_by_thread[:] = [p for p in by_thread if os.name != "nt" or p.prefix == "mkl_rt"]
        with pools.limit(limits=min([most, *(pool.num_threads for pool in pools.lib_controllers)])):
            yield
    finally:
        _limit_before_ours = outer
        _blas_lock.release()


def blas_within_quota() -> AbstractContextManager[None]:
    """BLAS knows no quota, and starts a thread for each of the host's cores."""
    allowed = _asked_for("OMP") or _within_quota(_cores())
    return blas_threads(allowed) if allowed < _cores() else nullcontext()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _within_quota(cores: int) -> int:
    try:
        with critical_section():
            from joblib import cpu_count  # Small jobs never ask, so they skip this import.
    except RuntimeError:  # The interpreter is exiting, and will start no thread.
        return 1
    return min(cores, cpu_count())


def _asked_for(library: str) -> int:
    # OpenMP allows a list, one count for each level of nesting.
    asked = os.environ.get(f"{library}_NUM_THREADS", "").partition(",")[0].strip()
    return int(asked) if asked.isdecimal() else 0


_ASKED_AT_FIRST = _asked_for("OMP")
"""Native pools read the variable once, as they load."""


def _limit_on_native_pools() -> float:
    """What threadpoolctl holds all BLAS pools to, or all OpenMP pools. It cannot see ours."""
    if "threadpoolctl" not in sys.modules:
        return math.inf
    from threadpoolctl import get_cached_controller

    limits: dict[str, float] = {}
    for pool in get_cached_controller().lib_controllers:
        # A variable such as OPENBLAS_NUM_THREADS is meant for that library alone.
        usual = min(_asked_for(pool.internal_api.upper()) or _ASKED_AT_FIRST or math.inf, _cores())
        limit = count if (count := pool.num_threads or usual) < usual else math.inf
        limits[pool.user_api] = max(limit, limits.get(pool.user_api, 1))
    return min(limits.values(), default=math.inf)


def for_each(task: Callable[[Item], object], items: Iterable[Item], most: int = 0) -> None:
    """Run ``task`` on each item, in any order, on every thread or on ``most`` at most.

    Keep tasks short: Ctrl-C is seen between them.
    """
    waiting = deque(items)
    if len(waiting) == 1:
        task(waiting[0])
    elif waiting:
        _share_out(task, waiting, min(thread_count(), most or len(waiting), len(waiting)))


def _share_out(task: Callable[[Item], object], waiting: deque[Item], n_threads: int) -> None:
    def work() -> None:
        _shares_the_cores.set(True)
        try:
            while waiting:
                try:
                    item = waiting.popleft()
                except IndexError:  # Another thread took the last one.
                    return
                task(item)
        finally:
            waiting.clear()  # After a failure or Ctrl-C, the other threads stop too.

    def help_out() -> None:
        for pool in _blas_set_by_thread:  # The caller's limit does not reach this thread.
            pool.set_num_threads(1)
        work()

    helpers = []
    # At interpreter exit the pool takes no more work, and this thread does it all.
    with suppress(RuntimeError):
        for _ in range(n_threads - 1):
            helpers.append(_pool.submit(contextvars.copy_context().run, help_out))
    try:
        contextvars.copy_context().run(work)
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    except Exception:  # The caller may go on with the tasks' arrays. Only Ctrl-C does not wait.
        wait([helper for helper in helpers if not helper.cancel()])
        raise


def gather(task: Callable[[Item], Total], items: Iterable[Item], most: int = 0) -> list[Total]:
    """What ``task`` gives for each item, in the items' order."""
    found: dict[int, Total] = {}

    def run(numbered: tuple[int, Item]) -> None:
        found[numbered[0]] = task(numbered[1])

    for_each(run, enumerate(items), most)
    return [found[index] for index in range(len(found))]


def add_up(task: Callable[[Item], Total], items: Iterable[Item]) -> Total:
    """The sum of ``task`` over one item or more, added in the items' order."""
    return functools.reduce(operator.add, gather(task, items))


def in_background(task: Callable[..., Total], *arguments: object) -> Future[Total]:
    """Start a task that nobody has to wait for.

    A generator must use this, and no pool of its own. The garbage collector closes an abandoned
    generator at any moment, and joining a thread then can deadlock on a lock of ``threading``.
    """
    return _pool.submit(task, *arguments)


def take_rows(table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """``table[indices]`` on every thread, for a C-contiguous table and indices in range."""
    flat = indices.ravel()
    found = np.empty((len(flat), *table.shape[1:]), table.dtype)
    # The default mode would work on a copy of the output.
    for_each(
        lambda part: table.take(flat[part], axis=0, out=found[part], mode="wrap"),
        slices(len(flat), _TAKEN_BYTES // table[:1].nbytes),
    )
    return found.reshape(*indices.shape, *table.shape[1:])


def _new_pool() -> None:
    global _pool
    # Threads are made only as they are needed, so the cap costs nothing.
    _pool = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="gpukmeans")


_pool: ThreadPoolExecutor
_new_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)
