"""Sparse rows, in time and memory that follow their stored cells and the centres."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.array.partition import ArrayPartition
from gpukmeans.backends.sparse import reference
from gpukmeans.backends.sparse.medians import sparse_medians
from gpukmeans.backends.sparse.reference import CenterNorms
from gpukmeans.backends.sparse.rows import SparseRows
from gpukmeans.core.arcs import Arcs
from gpukmeans.core.arrays import Array, slices
from gpukmeans.core.metric import SQUARED_EUCLIDEAN, Metric
from gpukmeans.core.step import RUNNING, Rule, State, step
from gpukmeans.core.sums import Extent, Tally, split
from gpukmeans.support.caching import cached_property

_STEPS_BETWEEN_REPORTS = 32
_CELLS_WORTH_NARROWING = 1 << 16


class SparsePoints(ArrayPoints):
    rows: SparseRows

    def __init__(self, rows: SparseRows, weights: Array | None, metric: Metric) -> None:
        super().__init__(rows.data[:, None], weights, metric)
        self.rows, self.shape = rows, (len(rows), rows.n_columns)
        self.partition_type = _SparsePartition

    # The passes over the rows.

    def measure(self) -> Extent:
        cells = self.rows.data
        return self.column(cells).extent if len(cells) else Extent(0.0, np.inf)

    def center_norms(self, centers: Array, metric: Metric) -> CenterNorms:
        return reference.center_norms(centers, metric)

    def nearest_labels(self, centers: Array) -> Array:
        metric, labels = self.metric, self.xp.empty(self.shape[0], np.int32)
        norms = self.center_norms(centers, metric)
        for block in self.blocks(len(centers)):
            labels[block] = reference.nearest_centers(self.scaled_rows(block), norms, metric)
        return labels

    def own_distances(self, centers: Array, labels: Array, metric: Metric) -> Array:
        norms = self.center_norms(centers, metric)
        return self._stack(
            lambda s: reference.between_pairs(self.scaled_rows(s), norms, labels[s], metric),
            self.blocks(),
        )

    def distances_to(self, block: slice, norms: CenterNorms) -> Array:
        return reference.between_all(self.scaled_rows(block), norms, self.metric)

    def sum_rows(self, labels: Array, k: int) -> Tally:
        xp, weights = self.xp, self.weights
        tally = self.empty_tally(k)
        for block in self.blocks():
            rows = self.scaled_rows(block)
            weight = xp.ones(len(rows)) if weights is None else weights[block]
            cells = labels[block][rows.row_indices], rows.indices
            weighted = rows.data * weight[rows.row_indices]
            for limb, piece in enumerate(split(weighted, self.grids.sums)):
                xp.add.at(tally.sums[limb], cells, piece)
            for limb, piece in enumerate(split(weight, self.grids.weights)):
                xp.add.at(tally.weights[limb], labels[block], piece)
        return tally

    def medians(self, labels: Array, k: int) -> Array:
        return sparse_medians(self, self.rows, labels, k)

    def run_steps(self, state: State, rule: Rule, limit: int) -> State:
        """Apply ``step`` until the run halts, or ``limit`` times."""
        for _ in range(limit):
            state = step(self, state, rule)
            if int(state.status) != RUNNING:
                break
        return state

    # The rest of the protocol.

    def advance(self, state: State, rule: Rule, limit: int) -> State:
        """Steps cost most in the centres' width, so they leave out the columns that no row uses."""
        limit = min(limit, _STEPS_BETWEEN_REPORTS)
        if state.centers.size < _CELLS_WORTH_NARROWING or self._narrowed is None:
            return self.run_steps(state, rule, limit)
        xp, (columns, narrow) = self.xp, self._narrowed
        start = state.centers.take(columns, axis=1)
        if int((start != 0).sum()) < int((state.centers != 0).sum()):
            return self.run_steps(state, rule, 1)  # It clears the other columns of a given start.
        state = narrow.run_steps(state._replace(centers=start), rule, limit)
        centers = xp.zeros((len(start), self.shape[1]))
        centers[:, columns] = state.centers
        return state._replace(centers=centers)

    @cached_property
    def extent(self) -> Extent:
        return self.measure()

    def first_nonfinite(self) -> tuple[int, int, float]:
        rows = self.rows
        cell, _, value = self.column(rows.data).first_nonfinite()
        return int((rows.indptr[1:] <= cell).sum()), int(rows.indices[cell]), value

    def take(self, indices: Array | slice) -> Array:
        return self.scaled_rows(indices).to_dense()

    def distances(self, block: slice, centers: Array) -> Array:
        has_norms = isinstance(centers, _CentersWithNorms)
        norms = centers.norms if has_norms else self.center_norms(centers, self.metric)
        return self.distances_to(block, norms)

    def map_distances(self, centers: Array, f: Callable[[Array], Array]) -> Array:
        return super().map_distances(_CentersWithNorms(self.center_norms(centers, self.metric)), f)

    def shortlist(
        self, centers: Array, prices: np.ndarray, labels: np.ndarray, margins: np.ndarray
    ) -> Arcs:
        with_norms = _CentersWithNorms(self.center_norms(centers, self.metric))
        return super().shortlist(with_norms, prices, labels, margins)

    # What the passes share.

    def scaled_rows(self, indices: Array | slice) -> SparseRows:
        """Some rows in float64, times their scales if the metric has any."""
        rows = self.rows[indices]
        cells = rows.data.astype(np.float64, copy=False)
        if self.scales is not None:
            cells = cells * self.scales[indices][rows.row_indices]
        return replace(rows, data=cells)

    def column(self, values: Array) -> ArrayPoints:
        return ArrayPoints(values[:, None], None, SQUARED_EUCLIDEAN)

    def blocks(self, also_per_row: int = 0) -> Iterator[slice]:
        """Blocks that fit the workspace with ``also_per_row`` more values for each stored cell."""
        return self.rows.blocks(self.block_cells // (1 + also_per_row))

    def stored_blocks(self, cells: int = 0) -> Iterator[slice]:
        if self.xp is not np:
            return super().stored_blocks(cells)
        return self.rows.blocks(max(cells, self.block_cells))

    def stored_block(self, block: Array | slice) -> Array:
        """Only the host has a type for sparse blocks."""
        return self.rows[block].to_scipy() if self.xp is np else self.rows[block].to_dense()

    @cached_property
    def _narrowed(self) -> tuple[Array, Self] | None:
        """The columns in use and the rows without the others, if that is a good deal narrower."""
        xp, rows = self.xp, self.rows
        parts = list(slices(len(rows.data), self.block_cells))
        used = xp.zeros(rows.n_columns, bool)
        for part in parts:
            used[rows.indices[part].astype(np.intp)] = True
            if 3 * int(xp.count_nonzero(used)) > 2 * rows.n_columns:
                return None
        if not len(columns := xp.flatnonzero(used)):
            return None
        places = (used.cumsum() - 1).astype(rows.indices.dtype)
        indices = xp.empty_like(rows.indices)
        for part in parts:
            indices[part] = places.take(rows.indices[part])
        narrow_rows = SparseRows(rows.indptr, indices, rows.data, len(columns))
        narrow = type(self)(narrow_rows, self.given_weights, self.metric)
        narrow.extent, narrow.scales = self.extent, self.scales
        return columns, narrow


class _CentersWithNorms:
    """Stands for centres, so that many blocks can share their norms."""

    def __init__(self, norms: CenterNorms) -> None:
        self.norms = norms

    def __len__(self) -> int:
        return len(self.norms.centers)


class _SparsePartition(ArrayPartition):
    _points: SparsePoints

    def _equal_rows(self, row: int, among: Array) -> Array:
        points, lengths = self._points, self._points.rows.lengths
        wanted = points.scaled_rows(slice(row, row + 1))
        among = among[lengths[among] == lengths[row]]
        if (length := len(wanted.data)) == 0:
            return among
        equal = []
        for part in slices(len(among), points.block_cells // length):
            rows = points.scaled_rows(among[part])
            same_columns = rows.indices.reshape(-1, length) == wanted.indices
            equal.append((same_columns & (rows.data.reshape(-1, length) == wanted.data)).all(1))
        return among[points.xp.concatenate(equal)]
