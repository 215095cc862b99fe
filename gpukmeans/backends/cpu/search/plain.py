"""The search with no filter and no bounds: the reference, with a row in each lane.

It serves jobs too small to repay setting those up, and settles the close calls of ``lanes``.
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline, subroutine
from gpukmeans.backends.cpu.search.podium import admit, empty_podium
from gpukmeans.backends.cpu.simd.columns import copy_columns, scaled
from gpukmeans.backends.cpu.simd.picks import pad
from gpukmeans.backends.cpu.simd.tiles import panel_magnitudes, panel_squares
from gpukmeans.backends.cpu.simd.vectors import DOUBLES, store

BATCH = 16


class Space(NamedTuple):
    is_l2: bool
    columns: np.ndarray
    found: np.ndarray
    """For each row of a batch: the shortest distance, the next, and the nearest centre."""
    picks: np.ndarray

    @classmethod
    def of(cls, is_l2: bool, n_columns: int) -> "Space":
        lines = np.empty((n_columns + 3, BATCH))
        return cls(is_l2, lines[3:], lines[:3], np.empty(BATCH, np.intp))


class PlainAssigner:
    """Does the work of an ``Assigner``."""

    longest_chunk, is_makeshift = 1 << 14, True

    def __init__(self, rows: np.ndarray, is_l2: bool, k: int) -> None:
        self.k, self.labels = k, np.empty(len(rows), np.int32)
        self.n_threads, self._space = 1, Space.of(is_l2, rows.shape[1])

    def prepare(self, centers: np.ndarray) -> bool:
        return True

    def cache(self, thread: int) -> Space:
        return self._space


def follow_centers(centers: np.ndarray, cache: Space) -> None:
    """This search keeps nothing of the centres."""


def assign(
    rows: np.ndarray,
    scales: np.ndarray,
    start: int,
    stop: int,
    centers: np.ndarray,
    cache: Space,
    labels: np.ndarray,
) -> int:
    for first in range(start, stop, BATCH):
        count = min(BATCH, stop - first)
        for i in range(count):
            cache.picks[i] = first + i
        search_batch(rows, scales, centers, cache, count)
        for i in range(count):
            labels[np.uintp(first + i)] = np.int32(cache.found[2, i])
    return (stop - start) * len(centers)


@subroutine
def search_batch(
    rows: np.ndarray, scales: np.ndarray, centers: np.ndarray, space: Space, count: int
) -> None:
    """Fill in ``space.found`` for the first ``count`` of ``space.picks``."""
    pad(space.picks, count)
    copy_columns(rows, space.picks[:count], 0.0, scaled, scales, space.columns)
    for first in range(0, count, DOUBLES):
        podium = empty_podium(0.0)
        for center in range(0, len(centers), 2):
            this, next_ = _two_distances(centers, center, space.is_l2, space.columns, first)
            podium = admit(podium, this, center)
            if center + 1 < len(centers):
                podium = admit(podium, next_, center + 1)
        for line, vector in enumerate(podium):
            store(space.found, line * BATCH + first, vector)


@inline
def _two_distances(
    centers: np.ndarray, center: int, is_l2: bool, columns: np.ndarray, first: int
) -> Any:
    """From a vector of staged rows to a centre and the next, or twice to the last."""
    pair, (n_columns, stride) = (center, min(center + 1, len(centers) - 1)), columns.shape
    if is_l2:
        return panel_squares(centers, pair, columns, first, stride, n_columns)
    return panel_magnitudes(centers, pair, columns, first, stride, n_columns)
