"""A work queue with a barrier, by which threads do round after round of work inside one kernel.

Waking a thread, or handing it Python's lock, takes as long as a small round does. So each thread
enters a kernel once and claims chunks of rows from a counter. Whoever finishes a round's last chunk
does the serial work between rounds, and opens the next. A kernel's loop is:

    start, stop = claim(queue, work_done)     # Return if start is negative.
    ...                                       # Work on the chunk.
    if finish_chunk(queue):
        ...                                   # Do the serial work.
        end_round(queue, another_round=... and not should_stop(queue))

A round covers the rows, unless the one before ends with ``open_round``, which takes any range.

Any one thread can finish a round alone, so none waits for long, which keeps cores from spinning
when there are more threads than cores. When one leaves the kernel, the rest follow, and Python
sends them all back in to finish the round. The queue then ends, and its user may start another.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from gpukmeans import progress
from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.simd import lowering
from gpukmeans.backends.cpu.simd.vectors import address_in
from gpukmeans.backends.cpu.tasks import MOST_WORK
from gpukmeans.backends.deferral import NotCompiled
from gpukmeans.backends.threads import for_each

# A queue is an int64 array with these fields. Its user reads ROUND, and may keep a RESULT.
ROUND, RESULT, _UNFINISHED, _ITEMS, _CHUNK, _ROWS, _ROW_CHUNK, _BUDGET = range(8)
# Waiting threads watch these, so they lie in a cache line of their own.
_UNCLAIMED, _ENDED, _REENTERED, _THREAD_LEFT = range(16, 20)

_PAUSES = 50_000  # About a millisecond.


def run(
    enter: Callable[[np.ndarray, int], object],
    n_threads: int,
    n_rows: int,
    chunk: int,
    stage: progress.Stage | None = None,
) -> Any:
    """Call ``enter(queue, thread)`` on each thread until a new queue ends. Returns the queue.

    Round 0 has no rows. It is there so that the serial work after it can prepare the first real
    round. With a ``stage``, it reports the rows done in the round whenever the threads come back.
    """
    queue = np.zeros(_THREAD_LEFT + 1, np.int64)
    queue[_ROWS], queue[_ROW_CHUNK], queue[_BUDGET] = n_rows, chunk, MOST_WORK
    queue[_ITEMS] = queue[_CHUNK] = 1
    queue[_UNCLAIMED] = queue[_UNFINISHED] = 1
    while not queue[_ENDED]:
        try:
            for_each(lambda thread: enter(queue, thread), range(n_threads))
        except NotCompiled:
            # Another job may have just compiled the kernel. Work that has begun cannot be undone.
            if not queue[ROUND]:
                raise
        queue[_REENTERED], queue[_THREAD_LEFT] = 1, 0
        if stage and queue[_ITEMS] == n_rows and not queue[_ENDED]:
            progress.report(stage, max(n_rows - chunk * int(queue[_UNFINISHED]), 0), n_rows)
    return queue


@intrinsic
def add_atomically(typing: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Returns the counter as it was. Whoever sees the change sees this thread's earlier writes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_in(context, builder, counters, *values[:2])
        return builder.atomic_rmw("add", address, values[2], "acq_rel")

    return types.int64(counters, types.intp, types.int64), generate


@intrinsic
def _swap_atomically(typing: Any, counters: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_in(context, builder, counters, *values[:2])
        return builder.atomic_rmw("xchg", address, values[2], "acquire")

    return types.int64(counters, types.intp, types.int64), generate


@intrinsic
def _load_atomically(typing: Any, counters: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(address_in(context, builder, counters, *values), "acquire", 8)

    return types.int64(counters, types.intp), generate


@intrinsic
def _store_atomically(typing: Any, counters: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_in(context, builder, counters, *values[:2])
        builder.store_atomic(values[2], address, "release", 8)

    return types.void(counters, types.intp, types.int64), generate


@intrinsic
def _pause(typing: Any) -> Any:
    return types.void(), lambda context, builder, signature, values: lowering.pause(builder)


@inline
def lock(locks: np.ndarray, index: int) -> None:
    """Spin until this thread holds one of the int64 ``locks``. Hold it for very little work."""
    while _swap_atomically(locks, index, 1):
        _pause()


@inline
def unlock(locks: np.ndarray, index: int) -> None:
    _store_atomically(locks, index, 0)


@inline
def claim(queue: np.ndarray, work_done: float) -> tuple[int, int]:
    """The start and stop of a chunk, or a negative start if this thread is to leave.

    It leaves too once it has done enough work, so that Python can see a Ctrl-C.
    """
    for _ in range(_PAUSES if work_done < queue[_BUDGET] else 0):
        if _load_atomically(queue, _ENDED) or (work_done and _load_atomically(queue, _THREAD_LEFT)):
            break
        if _load_atomically(queue, _UNCLAIMED) <= 0:
            _pause()
            continue
        unclaimed = add_atomically(queue, _UNCLAIMED, -1)
        if unclaimed > 0:
            start = (_n_chunks(queue) - unclaimed) * queue[_CHUNK]
            return (start, min(start + queue[_CHUNK], queue[_ITEMS])) if queue[ROUND] else (0, 0)
    _store_atomically(queue, _THREAD_LEFT, 1)
    return -1, 0


@inline
def finish_chunk(queue: np.ndarray) -> bool:
    """Count a chunk as done. If it was the last, this thread is alone until its ``end_round``."""
    return add_atomically(queue, _UNFINISHED, -1) == 1


@inline
def should_stop(queue: np.ndarray) -> bool:
    """Whether the queue is to end early: a thread has left, and at least one real round is over."""
    return queue[ROUND] > 0 and (queue[_REENTERED] or _load_atomically(queue, _THREAD_LEFT)) != 0


@inline
def end_round(queue: np.ndarray, another_round: bool) -> None:
    """Open another round over the rows, or end the queue."""
    if another_round:
        open_round(queue, queue[_ROWS], queue[_ROW_CHUNK])
    else:
        _store_atomically(queue, _ENDED, 1)


@inline
def open_round(queue: np.ndarray, n_items: int, chunk: int) -> None:
    """Open the next round to all the threads, with chunks of ``range(n_items)``."""
    queue[ROUND] += 1
    queue[_ITEMS], queue[_CHUNK] = n_items, chunk
    queue[_UNFINISHED] = _n_chunks(queue)
    _store_atomically(queue, _UNCLAIMED, _n_chunks(queue))


@inline
def _n_chunks(queue: np.ndarray) -> int:
    return (queue[_ITEMS] - 1) // queue[_CHUNK] + 1
