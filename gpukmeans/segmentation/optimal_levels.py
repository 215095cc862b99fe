"""The best k clusters on a line, in time and memory that do not grow with k.

Clusters are runs of the sorted levels, so a clustering is a list of cuts. With a Lagrangian penalty
for each cluster, one pass of dynamic programming finds the best cuts of any number. The least cost
is convex in k, so some penalty makes k clusters best, and a few passes find it. See Aggarwal,
Schieber and Tokuyama (1994), and Grønlund et al., "Fast exact k-means, k-medians and Bregman
divergence clustering in 1D" (2017).
"""

from typing import NamedTuple

import numpy as np

from gpukmeans.segmentation.penalized_cuts import penalized_cuts

_STEP = 0.7


class _Split(NamedTuple):
    cuts: np.ndarray
    """Cluster i holds the levels from ``cuts[i]`` up to ``cuts[i + 1]``."""
    centers: np.ndarray
    cost: float


def optimal_centers(levels: np.ndarray, counts: np.ndarray, k: int, medians: bool) -> np.ndarray:
    """The centres of least cost for k or more ascending levels, each counted 1 or more times."""
    exponent = np.frexp(abs(levels).max())[1]  # Scaled, tiny levels keep their squares.
    line = _Line(np.ldexp(levels, -exponent), counts, medians)
    return np.ldexp(_search(line, k).centers, exponent)


class _Line:
    def __init__(self, levels: np.ndarray, counts: np.ndarray, medians: bool) -> None:
        self.levels, self.counts, self.power = levels, counts, 1 if medians else 2
        self._before = np.concatenate([[0], np.cumsum(counts)])
        # The level of each pixel, in sorted order, gives a run's median in one look-up.
        self._ranked = np.repeat(np.arange(len(levels), dtype=np.int32), counts if medians else 0)

    def with_penalty(self, penalty: float) -> _Split:
        size = len(self.levels) + 1
        reals, indices = np.empty((2, size)), np.empty((4, size), np.int32)
        line = self.levels, self._before, self._ranked
        first = penalized_cuts(*line, penalty, *reals, *indices)
        return self.split(indices[-1, first:].copy())

    def split(self, cuts: np.ndarray) -> _Split:
        starts, lengths, before = cuts[:-1], np.diff(cuts), self._before[cuts]
        if self.power == 1:
            centers = self.levels[self._ranked[(before[:-1] + before[1:]) // 2]]
        else:
            # Measured from the run's start, so that a lone level is exactly its own mean.
            offsets = self.levels - np.repeat(self.levels[starts], lengths)
            sums = np.add.reduceat(offsets * self.counts, starts)
            centers = self.levels[starts] + sums / np.diff(before)
        errors = abs(self.levels - np.repeat(centers, lengths)) ** self.power
        return _Split(cuts, centers, float((errors * self.counts).sum()))


def _search(line: _Line, k: int) -> _Split:
    size = len(line.levels)
    fewer, more = line.split(np.array([0, size])), _Split(np.arange(size + 1), line.levels, 0.0)
    guess = _estimated_penalty(fewer, k, line.power)
    while (low := len(fewer.centers)) < k < (high := len(more.centers)):
        # Both ends tie at this penalty. If it finds no number between them, all those tie too.
        tie = (fewer.cost - more.cost) / (high - low)
        found = line.with_penalty(guess or tie)
        if low < (reached := len(found.centers)) < high:
            fewer, more = (found, more) if reached <= k else (fewer, found)
            guess = _estimated_penalty(found, k, line.power)
        elif not guess:
            return line.split(_splice(fewer.cuts, more.cuts, k))
        else:
            # While one end is far off, the tie is a poor guess, and a small step does better.
            guess = _STEP * guess if reached <= low and high > 2 * k and guess > tie > 0 else 0.0
    return fewer if low == k else more


def _estimated_penalty(known: _Split, k: int, power: int) -> float:
    """On a smooth histogram the cost falls as 1 / k^power. This is that curve's slope at k."""
    return power * known.cost * (len(known.centers) / k) ** power / k


def _splice(fewer: np.ndarray, more: np.ndarray, k: int) -> np.ndarray:
    """k clusters from two clusterings that are both best at one penalty.

    Where a cluster of one lies inside a cluster of the other, swapping their tails costs nothing.
    """
    extra = k + 1 - len(fewer)
    place = 1 + int(np.argmax(more[extra + 1 : k + 1] <= fewer[1:]))
    return np.concatenate([more[: place + extra], fewer[place:]])
