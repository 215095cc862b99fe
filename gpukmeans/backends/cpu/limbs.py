"""Exact totals of one value a row, for each label. ``core.sums`` explains limbs."""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.extent import extent_of
from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.simd.vectors import keep_rolled
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.threads import add_up, gather
from gpukmeans.core.sums import grid_for

_WAYS = 4
"""Rows take turns among as many totals, so that a run of one label need not wait for itself."""


@inline
def split_off(value: Any, rounder: float) -> Any:
    """The piece of a value, or of a vector, that lies on a limb's grid, and the rest."""
    piece = (value + rounder) - rounder
    return piece, value - piece


@inline
def pairwise_sum(terms: np.ndarray, width: int) -> float:
    """Add the first terms as ``pairwise_row_sums`` does, in place."""
    while width > 1:
        half = (width + 1) >> 1
        upper = terms[half:width]
        for i in range(len(upper)):
            terms[i] += upper[i]
        width = half
    return terms[0] if width else 0.0


@inline
def scale_to_unit_length(center: np.ndarray, width: int, terms: np.ndarray) -> bool:
    """``unit_length`` of the first cells, in place, with ``terms`` as scratch space.

    It returns False, and changes no cell, if the centre has no direction.
    """
    for j in range(width):
        terms[j] = center[j] * center[j]
    length = np.sqrt(pairwise_sum(terms, width))
    if length == 0:
        return False
    for j in range(width):
        center[j] /= length
    return True


def count_labels(labels: np.ndarray, k: int) -> np.ndarray:
    def task(part: slice) -> np.ndarray:
        counts = np.zeros((k, _WAYS), np.int64)
        _count(labels[part], counts)
        return counts[:, 0]

    return sum(gather(task, row_ranges(len(labels), 8)), np.zeros(k, np.int64))


def total_by_label(values: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    grid = grid_for(extent_of(values), len(values))

    def task(part: slice) -> np.ndarray:
        totals = np.zeros((len(grid), k, _WAYS))
        _total(values[part], labels[part], grid, totals)
        return totals[:, :, 0]

    return add_up(task, row_ranges(len(values), 12 * len(grid)))


@kernel
def _count(labels: np.ndarray, counts: np.ndarray) -> None:
    """Count ``labels`` (n,) into ``counts[:, 0]``. ``counts`` (k, _WAYS) starts as zeros."""
    for row in range(len(labels)):
        counts[np.uint32(labels[row]), row & _WAYS - 1] += 1
    _join_ways(counts)


@kernel
def _total(values: np.ndarray, labels: np.ndarray, grid: np.ndarray, totals: np.ndarray) -> None:
    """Total ``values`` (n,) by ``labels`` (n,), exactly, in the zeros ``totals`` (limbs, k, _WAYS).

    ``grid`` (limbs,) comes from ``grid_for``. The result is in ``totals[:, :, 0]``.
    """
    for row in range(len(values)):
        rest, label = values[row], np.uint32(labels[row])
        for limb in range(len(grid)):
            keep_rolled()
            piece, rest = split_off(rest, grid[limb])
            totals[limb, label, row & _WAYS - 1] += piece
    for limb in range(len(grid)):
        _join_ways(totals[limb])


@inline
def _join_ways(totals: np.ndarray) -> None:
    for label in range(len(totals)):
        for way in range(1, _WAYS):
            totals[label, 0] += totals[label, way]
