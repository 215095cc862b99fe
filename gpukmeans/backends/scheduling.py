"""Independent fits on the CPU: one to a core, or each in turn with every core."""

import itertools
from collections.abc import Callable, Iterator
from typing import TypeVar

from gpukmeans import progress
from gpukmeans.backends import threads

Result = TypeVar("Result")

# Work is in terms of a distance. Less is mostly Python, which only one thread runs at a time. More
# keeps every core busy by itself, and many at once would multiply its memory.
_WORK_FOR_A_THREAD, _MOST_WORK = 2e7, 3e10
_FITS_FOR_A_THREAD = 8


def fits_at_once(n_fits: int, work: float) -> int:
    """How many fits, each of about this ``work``, to run side by side."""
    if n_fits < 2 or not 2 * _WORK_FOR_A_THREAD <= work <= _MOST_WORK or progress.wants_steps():
        return 1
    cores = threads.thread_count()
    count = min(cores, n_fits, int(work // _WORK_FOR_A_THREAD))
    # With most cores left idle, a long fit does better to have them all.
    return count if 2 * count > cores or work < cores * 10 * _WORK_FOR_A_THREAD else 1


def run_fits(fits: Iterator[Callable[[], Result]], at_once: int) -> Iterator[Result]:
    """Each fit's result, in order. Only the caller's thread draws on ``fits``, a few at a time."""
    if at_once == 1:
        yield from (fit() for fit in fits)
        return
    while batch := list(itertools.islice(fits, _FITS_FOR_A_THREAD * at_once)):
        with progress.muted():
            results = threads.gather(lambda fit: fit(), batch, at_once)
        yield from results
