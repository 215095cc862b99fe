"""Medians of sparse rows. Nearly all are zero, and only the others are worked out."""

import numpy as np

from gpukmeans.backends.array.passes import ArrayPasses
from gpukmeans.backends.sparse.rows import SparseRows
from gpukmeans.core.arrays import Array, slices
from gpukmeans.core.medians import median_of_values

_NEARLY_HALF = 0.499  # Rounding may let a column in for nothing, but must keep none out.


def sparse_medians(points: ArrayPasses, csr: SparseRows, labels: Array, k: int) -> Array:
    """Each cluster's medians (k, d). ``csr`` holds the rows of the points."""
    xp = points.xp
    medians = xp.zeros((k, points.shape[1]))
    held = True if points.weights is None else points.weights > 0

    def fill(clusters: slice) -> None:
        for cluster in range(clusters.start, clusters.stop):
            if len(members := xp.flatnonzero((labels == cluster) & held)):
                _fill_median(points, csr, members, medians[cluster])

    cells_per_cluster = len(csr.data) // k + 1
    points.each(fill, slices(k, points.block_cells // cells_per_cluster))
    return medians


def _fill_median(points: ArrayPasses, csr: SparseRows, members: Array, median: Array) -> None:
    xp, n_columns = points.xp, points.shape[1]
    weights = None if points.weights is None else points.weights[members]
    parts = list(slices(len(members), points.block_cells // (csr.longest + 1)))

    # A median is zero unless the stored cells of its column hold half the weight.
    stored = xp.zeros(n_columns)
    for part in parts:
        rows = csr[members[part]]
        xp.add.at(stored, rows.indices, 1.0 if weights is None else weights[part][rows.row_indices])
    total = len(members) if weights is None else weights.sum()
    dense_enough = xp.flatnonzero(stored >= _NEARLY_HALF * total)

    for slab in slices(len(dense_enough), points.block_cells // len(members)):
        columns = dense_enough[slab]
        # The cells of all other columns fall on a spare last row.
        places = xp.full(n_columns, len(columns), np.int32)
        places[columns] = xp.arange(len(columns))
        values = xp.zeros((len(columns) + 1, len(members)), csr.data.dtype)
        for part in parts:
            rows = csr[members[part]]
            values[:, part][places[rows.indices], rows.row_indices] = rows.data
        median[columns] = median_of_values(values[:-1], weights, points.grids.weights)
