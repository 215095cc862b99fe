"""The best of several runs."""

from collections.abc import Callable

from gpukmeans import progress
from gpukmeans.core.lloyd import Solution

_MOST_STARTS = 10
_WORK_FOR_STARTS = 10_000_000


def automatic_starts(shape: tuple[int, int], k: int) -> int:
    """As many starts as stay cheap. It goes by shape, since a clock would not be repeatable."""
    n_rows, n_columns = shape
    work = n_rows * k * (n_columns + 2)  # A distance has some cost however few its terms.
    return max(1, min(_MOST_STARTS, _WORK_FOR_STARTS // work))


def best_of(n_starts: int, run: Callable[[], Solution]) -> Solution:
    progress.report("start", 0, n_starts)
    best = run()
    for done in range(1, n_starts):
        if best.labelling.inertia == 0:
            break
        progress.report("start", done, n_starts)
        if (solution := run()).beats(best):
            best = solution
    return best
