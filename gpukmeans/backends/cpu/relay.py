"""Threads that share round after round of work inside one kernel.

Waking a thread, or handing it Python's lock, takes as long as a small round does. So each thread
enters a kernel once and claims chunks of rows from a counter. Whoever finishes a round's last chunk
does the work between rounds, and opens the next.

No thread is needed by another, so none waits for long, which keeps cores from spinning when there
are more threads than cores. When one leaves, the rest follow, and Python sends them all back in to
finish the round. The relay then ends.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.simd import lowering
from gpukmeans.backends.cpu.simd.vectors import address_in
from gpukmeans.backends.cpu.tasks import MOST_WORK
from gpukmeans.backends.threads import for_each

# A relay is an array of these. Its user reads ROUND, and may keep a RESULT and a TALLY. Those that
# waiting threads watch lie in a cache line of their own.
ROUND, RESULT, TALLY, _UNFINISHED, _CHUNK, _ROWS, _BUDGET = range(7)
_UNCLAIMED, _ENDED, _ENDING, _DESERTED = range(16, 20)

_PAUSES = 20_000  # About half a millisecond.


def run(enter: Callable[[np.ndarray, int], object], n_threads: int, n_rows: int, chunk: int) -> Any:
    """Have threads ``enter`` a new relay, each with its number, until it ends. Returns the relay.

    Round 0 has no rows: it is there to be followed by the work that the first real round needs.
    """
    relay = np.zeros(_DESERTED + 1, np.int64)
    relay[_CHUNK], relay[_ROWS], relay[_BUDGET] = chunk, n_rows, MOST_WORK
    relay[_UNCLAIMED] = relay[_UNFINISHED] = 1
    while not relay[_ENDED]:
        if n_threads == 1:
            enter(relay, 0)
        else:
            for_each(lambda thread: enter(relay, thread), range(n_threads))
        relay[_ENDING], relay[_DESERTED] = 1, 0
    return relay


@intrinsic
def add_atomically(typing: Any, counters: Any, place: Any, amount: Any) -> Any:
    """Returns the counter as it was. Whoever sees the change sees this thread's earlier writes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_in(context, builder, counters, *values[:2])
        return builder.atomic_rmw("add", address, values[2], "acq_rel")

    return types.int64(counters, types.intp, types.int64), generate


@intrinsic
def _peek(typing: Any, counters: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(address_in(context, builder, counters, *values), "acquire", 8)

    return types.int64(counters, types.intp), generate


@intrinsic
def _publish(typing: Any, counters: Any, place: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_in(context, builder, counters, *values[:2])
        builder.store_atomic(values[2], address, "release", 8)

    return types.void(counters, types.intp, types.int64), generate


@intrinsic
def _pause(typing: Any) -> Any:
    return types.void(), lambda context, builder, signature, values: lowering.pause(builder)


@inline
def claim(relay: np.ndarray, work_done: float) -> tuple[int, int]:
    """The start and stop of a chunk, or a negative start if this thread is to leave.

    It leaves too once it has done enough work, so that Python can see a Ctrl-C.
    """
    for _ in range(_PAUSES if work_done < relay[_BUDGET] else 0):
        if _peek(relay, _ENDED) or (work_done and _peek(relay, _DESERTED)):
            break
        if _peek(relay, _UNCLAIMED) <= 0:
            _pause()
            continue
        unclaimed = add_atomically(relay, _UNCLAIMED, -1)
        if unclaimed > 0:
            start = (_n_chunks(relay) - unclaimed) * relay[_CHUNK]
            return (start, min(start + relay[_CHUNK], relay[_ROWS])) if relay[ROUND] else (0, 0)
    _publish(relay, _DESERTED, 1)
    return -1, 0


@inline
def ends_round(relay: np.ndarray) -> bool:
    """Hand in a chunk. If it was the last, this thread is alone until it calls ``go_on``."""
    return add_atomically(relay, _UNFINISHED, -1) == 1


@inline
def is_deserted(relay: np.ndarray) -> bool:
    """Whether a thread has left at some time, and a real round is over."""
    return relay[ROUND] > 0 and (relay[_ENDING] or _peek(relay, _DESERTED)) != 0


@inline
def go_on(relay: np.ndarray, another_round: bool) -> None:
    if another_round:
        relay[ROUND] += 1
        relay[_UNFINISHED] = _n_chunks(relay)
        _publish(relay, _UNCLAIMED, _n_chunks(relay))
    else:
        _publish(relay, _ENDED, 1)


@inline
def _n_chunks(relay: np.ndarray) -> int:
    return (relay[_ROWS] - 1) // relay[_CHUNK] + 1
