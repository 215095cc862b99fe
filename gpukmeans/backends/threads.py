"""One pool of threads for all work on the CPU.

It stands in for OpenMP, whose pools hang after a fork, and for Numba's own pool, which cannot be
called from two threads at once.
"""

import contextvars
import functools
import operator
import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

Item = TypeVar("Item")
Total = TypeVar("Total")

_shares_the_cores = contextvars.ContextVar("shares_the_cores", default=False)


def thread_count() -> int:
    """The cores that this process may use, or ``OMP_NUM_THREADS`` where that is set.

    A task of ``for_each`` gets one thread, since the other tasks have the other cores.
    """
    if _shares_the_cores.get():
        return 1
    # OpenMP allows a list, one count for each level of nesting.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def for_each(task: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Run ``task`` on each item, in any order. Keep tasks short: Ctrl-C is seen between them."""
    waiting = deque(items)
    if len(waiting) == 1:
        task(waiting[0])
        return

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

    helpers = []
    # At interpreter exit the pool takes no more work, and this thread does it all.
    with suppress(RuntimeError):
        for _ in range(min(thread_count(), len(waiting)) - 1):
            helpers.append(_pool.submit(contextvars.copy_context().run, work))
    contextvars.copy_context().run(work)
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def gather(task: Callable[[Item], Total], items: Iterable[Item]) -> list[Total]:
    """What ``task`` gives for each item, in the items' order."""
    found: dict[int, Total] = {}

    def run(numbered: tuple[int, Item]) -> None:
        found[numbered[0]] = task(numbered[1])

    for_each(run, enumerate(items))
    return [found[index] for index in range(len(found))]


def add_up(task: Callable[[Item], Total], items: Iterable[Item]) -> Total:
    """The sum of ``task`` over one item or more, added in the items' order."""
    return functools.reduce(operator.add, gather(task, items))


def _new_pool() -> None:
    global _pool
    # Threads are made only as they are needed, so the cap costs nothing.
    _pool = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="gpukmeans")


_pool: ThreadPoolExecutor
_new_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)
