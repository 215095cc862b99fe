"""The best of several runs."""

from collections.abc import Iterator

from gpukmeans.core.lloyd import Solution

_MOST_STARTS = 10
_WORK_FOR_STARTS = 10_000_000


def automatic_starts(shape: tuple[int, int], k: int) -> int:
    """As many starts as stay cheap. It goes by shape, since a clock would not be repeatable."""
    n_rows, n_columns = shape
    work = n_rows * k * (n_columns + 2)  # A distance has some cost however few its terms.
    return max(1, min(_MOST_STARTS, _WORK_FOR_STARTS // work))


def best_of(solutions: Iterator[Solution]) -> Solution:
    best = next(solutions)
    while best.labelling.inertia > 0 and (solution := next(solutions, None)):
        if solution.beats(best):
            best = solution
    return best
