"""Each row's nearest other rows, in time that grows about as the number of rows does."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from gpukmeans.backends.stages import run_stage
from gpukmeans.backends.threads import blas_threads
from gpukmeans.core.arrays import Array, namespace, slices
from gpukmeans.estimators.graphs.brute_force import closest

Quantizer = Callable[[Array, int], Array]
"""Gives so many k-means centres for some rows."""

_TREE_COLUMNS = 8
_EXACT_ROWS = 4096
_CELL_ROWS = 200
_TRAINING_ROWS = 24  # For each cell.
_PROBES = 10
_MOST_CROWDING = 4  # A cell takes at most this many times the mean number of candidates.


@blas_threads(1)
def nearest_neighbors(
    rows: Array, count: int, quantize: Quantizer, rng: np.random.Generator
) -> np.ndarray:
    """Host indices of ``count`` other rows for each float64 row, nearest first.

    They are exact for few rows, and on the CPU for few columns. Otherwise k-means cuts the rows
    into cells, as in an inverted file. Each row is listed as a candidate in the cells nearest to
    it, and searches the candidates of its own cell.
    """
    xp, (n_rows, n_columns) = namespace(rows), rows.shape
    all_rows = np.arange(n_rows)
    if xp is np and n_columns <= _TREE_COLUMNS:
        return without_self(_by_tree(rows, count + 1), all_rows)
    cell_rows = max(_CELL_ROWS, 2 * count, math.isqrt(n_rows) // 2)
    cells = [(all_rows, all_rows)]
    if n_rows > max(_EXACT_ROWS, 2 * _PROBES * cell_rows):
        n_cells = n_rows // cell_rows
        sample = xp.asarray(rng.choice(n_rows, n_cells * _TRAINING_ROWS, replace=False))
        cells = list(_cells(closest(rows, quantize(rows[sample], n_cells), _PROBES), count))
    found = np.empty((n_rows, count + 1), np.intp)

    def search(cell: tuple[np.ndarray, np.ndarray]) -> None:
        members, candidates = cell
        places = closest(rows[xp.asarray(members)], rows[xp.asarray(candidates)], count + 1)
        found[members] = candidates[places]

    run_stage("neighbors", xp, search, cells)
    return without_self(found, all_rows)


def _by_tree(rows: np.ndarray, count: int) -> np.ndarray:
    from scipy.spatial import KDTree

    tree = KDTree(rows, balanced_tree=False, compact_nodes=False)  # One thread builds it.
    found = np.empty((len(rows), count), np.intp)

    def search(part: slice) -> None:
        members = tree.indices[part]  # In the tree's order, one query warms the cache for the next.
        found[members] = tree.query(rows[members], count)[1]

    run_stage("neighbors", np, search, slices(len(rows), 2048))
    return found


def _cells(probes: np.ndarray, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The members and the candidates of each cell, from each row's nearest cells."""
    n_rows, cell_sizes = len(probes), np.bincount(probes[:, 0])
    # Rank by rank, so that members come first and a crowded cell drops its farthest candidates.
    # NumPy sorts short keys in linear time.
    by_rank = probes.T.astype(np.min_scalar_type(probes.max()), order="C").ravel()
    candidates = np.split(by_rank.argsort(kind="stable") % n_rows, np.bincount(by_rank).cumsum())
    capacity = _MOST_CROWDING * probes.size // len(cell_sizes)
    for n_members, listed in zip(cell_sizes, candidates, strict=False):
        if n_members:
            kept = listed[: max(capacity, n_members)]
            yield listed[:n_members], kept if len(listed) > count else np.arange(n_rows)


def without_self(found: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Drop each row from its own list, or the farthest if rounding left the row out."""
    dropped = found == owners[:, None]
    dropped[:, -1] |= ~dropped.any(axis=1)
    return found[~dropped].reshape(len(found), -1)
