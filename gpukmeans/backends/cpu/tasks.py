"""Cutting a pass over the rows into tasks for the threads.

Work is counted in terms of a float32 distance, of which a core does some 20 a nanosecond.
"""

import sys
from collections.abc import Iterator, Sequence

import numpy as np

from gpukmeans.backends.threads import for_each, thread_count
from gpukmeans.core.arrays import slices

_WORTH_A_THREAD = 2_000_000
MOST_WORK = 2_000_000_000
"""The most work that a thread does before Python has a chance to see a Ctrl-C."""
_TASKS_PER_THREAD = 4
_CHUNKS_PER_THREAD = 12


def threads_for(work: float) -> int:
    """The number of threads that save more time than it takes to wake them."""
    return 1 if work < 2 * _WORTH_A_THREAD else min(thread_count(), int(work // _WORTH_A_THREAD))


def chunk_for(n_rows: int, n_threads: int, longest: int) -> int:
    """The rows in each chunk of a work queue: few enough for the threads to end together."""
    even_length = -(-n_rows // (n_threads * _CHUNKS_PER_THREAD if n_threads > 1 else 1))
    return min(-(-even_length // 64) * 64, longest)


def row_ranges(
    n_rows: int, work: float, most_work: float | None = None, longest: int = sys.maxsize
) -> Iterator[slice]:
    """Ranges long enough to repay waking a thread, and short enough for Ctrl-C to be prompt.

    A row is expected to take ``work``, and takes no more than ``most_work``.
    """
    n_tasks = max(1, int(n_rows * work // _WORTH_A_THREAD))
    if n_tasks > 2 and n_tasks > (threads := thread_count()):
        n_tasks = threads * min(n_tasks // threads, _TASKS_PER_THREAD)
    return slices(
        n_rows, min(-(-n_rows // n_tasks), int(MOST_WORK // (most_work or work)), longest)
    )


def add_matrices(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Their sum in float64, added in their order. Each thread adds some of the rows."""
    total = np.empty(parts[0].shape)

    def add(rows: slice) -> None:
        total[rows] = parts[0][rows]
        for part in parts[1:]:
            total[rows] += part[rows]

    for_each(add, row_ranges(len(total), 16 * len(parts) * len(total[0])))
    return total
