"""Brute force: the reference distance to every centre, with one row in each lane of a vector.

It serves jobs too small to repay setting up a filter and bounds, and it is Hamerly's exact recheck.
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline, subroutine
from gpukmeans.backends.cpu.search.top_two import empty_top_two, update_top_two
from gpukmeans.backends.cpu.simd.columns import copy_columns, scaled
from gpukmeans.backends.cpu.simd.indices import pad_indices
from gpukmeans.backends.cpu.simd.panel_tiles import panel_magnitudes, panel_squares
from gpukmeans.backends.cpu.simd.vectors import DOUBLES, store

BATCH = 16


class Scratch(NamedTuple):
    is_l2: bool
    columns: np.ndarray
    """Shape (d, BATCH), float64: a batch of rows, one in each column."""
    found: np.ndarray
    """Shape (3, BATCH): each row's shortest distance, its next shortest, and its nearest centre."""
    indices: np.ndarray
    """Shape (BATCH,): which rows they are."""

    @classmethod
    def of(cls, is_l2: bool, n_columns: int) -> "Scratch":
        memory = np.empty((n_columns + 3, BATCH))
        return cls(is_l2, memory[3:], memory[:3], np.empty(BATCH, np.intp))


class BruteForceAssigner:
    """Stands in for an ``Assigner``, on one thread."""

    longest_chunk, is_for_one_call = 1 << 14, True

    def __init__(self, rows: np.ndarray, is_l2: bool, k: int) -> None:
        self.k, self.labels = k, np.empty(len(rows), np.int32)
        self.n_threads, self._scratch = 1, Scratch.of(is_l2, rows.shape[1])

    def prepare(self, centers: np.ndarray) -> bool:
        return True

    def workspace(self, thread: int) -> Scratch:
        return self._scratch


def assign(
    rows: np.ndarray,
    scales: np.ndarray,
    start: int,
    stop: int,
    centers: np.ndarray,
    workspace: Scratch,
    labels: np.ndarray,
) -> int:
    """Fill ``labels[start:stop]`` with the nearest centres. Returns the number of distances."""
    for first in range(start, stop, BATCH):
        count = min(BATCH, stop - first)
        for i in range(count):
            workspace.indices[i] = first + i
        search_batch(rows, scales, centers, workspace, count)
        for i in range(count):
            labels[np.uintp(first + i)] = np.int32(workspace.found[2, i])
    return (stop - start) * len(centers)


@subroutine
def search_batch(
    rows: np.ndarray, scales: np.ndarray, centers: np.ndarray, scratch: Scratch, count: int
) -> None:
    """Fill in ``scratch.found`` for the rows ``scratch.indices[:count]``."""
    pad_indices(scratch.indices, count)
    copy_columns(rows, scratch.indices[:count], 0.0, scaled, scales, scratch.columns)
    for first in range(0, count, DOUBLES):
        top_two = empty_top_two(0.0)
        for center in range(0, len(centers), 2):
            this, next_ = _two_distances(centers, center, scratch.is_l2, scratch.columns, first)
            top_two = update_top_two(top_two, this, center)
            if center + 1 < len(centers):
                top_two = update_top_two(top_two, next_, center + 1)
        for i, vector in enumerate(top_two):
            store(scratch.found, i * BATCH + first, vector)


@inline
def _two_distances(
    centers: np.ndarray, center: int, is_l2: bool, columns: np.ndarray, first: int
) -> Any:
    """From a vector of rows to a centre and the next, or twice to the last. Nothing is fused."""
    pair, (n_columns, stride) = (center, min(center + 1, len(centers) - 1)), columns.shape
    if is_l2:
        return panel_squares(centers, pair, columns, first, stride, n_columns)
    return panel_magnitudes(centers, pair, columns, first, stride, n_columns)
