"""The cuts of a line of levels with the least cost, when each cluster adds a penalty.

``before[i]`` counts the pixels below level i. ``ranked`` holds the level of each pixel in sorted
order when centres are medians, and is empty when they are means.
"""

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel, subroutine


@kernel
def penalized_cuts(
    levels: np.ndarray,
    before: np.ndarray,
    ranked: np.ndarray,
    penalty: float,
    sums: np.ndarray,
    best: np.ndarray,
    previous: np.ndarray,
    queue: np.ndarray,
    takeovers: np.ndarray,
    cuts: np.ndarray,
) -> int:
    """Write the optimal cuts at the end of ``cuts``, and return the index at which they begin.

    ``levels`` has shape (m,) and ascends. ``before``, ``cuts`` and the five scratch arrays between
    ``penalty`` and ``cuts`` have shape (m + 1,). The first cut is 0, and the last is m.
    """
    # Stretches between wide gaps are solved apart, so an outlier costs the rest no digits.
    start, size = 0, len(levels)
    for stop in range(1, size + 1):
        if stop == size or _least_saving(levels, before, ranked, stop) > penalty:
            sums[start] = best[start] = 0.0
            for i in range(start, stop):
                sums[i + 1] = sums[i] + (levels[i] - levels[start]) * (before[i + 1] - before[i])
            line = levels, before, ranked, sums, best, levels[start]
            _solve(line, start, stop, penalty, previous, queue, takeovers)
            start = stop

    place = cuts[size] = size
    while cuts[place]:
        cuts[place - 1] = previous[cuts[place]]
        place -= 1
    return place


@inline
def _least_saving(levels: np.ndarray, before: np.ndarray, ranked: np.ndarray, cut: int) -> float:
    """A lower bound on what a cut saves, whichever cluster it splits."""
    gap = levels[cut] - levels[cut - 1]
    lighter = min(before[cut] - before[cut - 1], before[cut + 1] - before[cut])
    return lighter * (gap if len(ranked) else gap * gap / 2)


@subroutine
def _solve(
    line: tuple,
    start: int,
    stop: int,
    penalty: float,
    previous: np.ndarray,
    queue: np.ndarray,
    takeovers: np.ndarray,
) -> None:
    """For each end, find where its last cluster begins.

    Once a later beginning beats an earlier one, it does so for every further end. So the queue
    holds the beginnings that will yet be best, each with the end at which it takes over.
    """
    best = line[4]
    head = tail = 0
    queue[0], takeovers[0] = start, start + 1
    for end in range(start + 1, stop + 1):
        if head < tail and takeovers[head + 1] <= end:
            head += 1
        previous[end] = queue[head]
        best[end] = _total(line, queue[head], end) + penalty
        while tail > head and _beats(line, end, queue[tail], takeovers[tail]):
            tail -= 1
        takeover = _takeover(line, end, queue[tail], max(takeovers[tail], end), stop)
        if takeover <= stop:
            tail += 1
            queue[tail], takeovers[tail] = end, takeover


@inline
def _takeover(line: tuple, later: int, earlier: int, low: int, stop: int) -> int:
    """The first end above ``low`` where ``later`` wins. It is usually near, so steps double."""
    if low == stop or not _beats(line, later, earlier, stop):
        return stop + 1
    high, step = stop, 1
    while high - low > 1:
        probe = min(low + step, (low + high) // 2)
        if _beats(line, later, earlier, probe):
            high = probe
        else:
            low, step = probe, 2 * step
    return high


@inline
def _beats(line: tuple, later: int, earlier: int, end: int) -> bool:
    return _total(line, later, end) < _total(line, earlier, end)


@inline
def _total(line: tuple, begin: int, end: int) -> float:
    """The least cost up to ``end`` with this last cluster, less a term that all choices share."""
    levels, before, ranked, sums, best, origin = line
    if not len(ranked):
        total = sums[end] - sums[begin]
        return best[begin] - total * total / (before[end] - before[begin])
    middle = ranked[(before[begin] + before[end]) // 2]
    surplus = 2 * before[middle] - before[begin] - before[end]
    spread = sums[begin] + sums[end] - 2 * sums[middle] + surplus * (levels[middle] - origin)
    return best[begin] + spread
