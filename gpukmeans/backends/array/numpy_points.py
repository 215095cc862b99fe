"""The array backend with NumPy's habits in mind, for jobs that do not repay compiling kernels.

NumPy is slow along a short axis, so tables have a line for each centre. And as in the tuned
backends, what one step has worked out is kept for the next.
"""

from collections.abc import Callable, Iterator

import numpy as np

from gpukmeans.backends.array.nearest import rival_margin
from gpukmeans.backends.array.points import ArrayPoints
from gpukmeans.backends.threads import for_each
from gpukmeans.core.arrays import slices
from gpukmeans.core.sums import Tally, split
from gpukmeans.support.caching import cached_property

_CELLS_IN_CACHE = 1 << 16
_FEWEST_ROWS = 512


class NumpyPoints(ArrayPoints):
    """It keeps a copy of the rows in float64, so it does not suit very many."""

    _sums: "_RunningSums | None" = None

    def nearest_labels(self, centers: np.ndarray) -> np.ndarray:
        labels = np.empty(self.shape[0], np.int32)
        if not self.metric.is_l2:
            for block in self.blocks(len(centers)):
                labels[block] = self.distances(block, centers).argmin(axis=1)
            return labels
        origin, columns, norms = self._centred
        centred = centers - origin
        factors, offsets = -2 * centred, (centred * centred).sum(axis=1, keepdims=True)
        ones_and_indices = np.arange(len(centers), dtype=np.float64) ** np.array([[0], [1]])
        for block in self._blocks_in_cache(len(centers)):
            table = factors @ columns[:, block]
            table += offsets
            least = table.min(axis=0)
            limit = least + rival_margin(self.shape[1], norms[block], least + norms[block])
            # Where only one centre is within the limit, the total of their indices is the label.
            n_rivals, labels[block] = ones_and_indices @ np.less_equal(table, limit, out=table)
            if len(ambiguous := block.start + np.flatnonzero(n_rivals != 1)):
                labels[ambiguous] = self.distances(ambiguous, centers).argmin(axis=1)
        return labels

    def distances(self, block: slice | np.ndarray, centers: np.ndarray) -> np.ndarray:
        rows = self.take(block)
        if len(centers) > len(rows):
            return self.metric.between_all(rows, np.asfortranarray(centers))
        table = np.empty((len(rows), len(centers)))
        for part in slices(len(rows), max(_CELLS_IN_CACHE // len(centers), _FEWEST_ROWS)):
            table[part] = self.metric.between_all(centers, np.asfortranarray(rows[part])).T
        return table

    def sum_rows(self, labels: np.ndarray, k: int) -> Tally:
        if self._sums is None or self._sums.k != k:
            self._sums = _RunningSums(self, k)
        return self._sums.update(self, labels)

    def each(self, task: Callable[[slice], None], blocks: Iterator[slice]) -> None:
        for_each(task, blocks)

    @cached_property
    def _centred(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, the rows less the mean, of shape (d, n), and their squared lengths."""
        columns = np.empty(self.shape[::-1])
        for block in self._blocks_in_cache(self.shape[1]):
            columns[:, block] = self.take(block).T
        origin = columns.mean(axis=1)
        columns -= origin[:, None]
        return origin, columns, np.einsum("ji,ji->i", columns, columns)

    def _blocks_in_cache(self, cells_per_row: int) -> Iterator[slice]:
        return slices(self.shape[0], max(_CELLS_IN_CACHE // cells_per_row, _FEWEST_ROWS))


class _RunningSums:
    """Only rows that change cluster are read. At first all lie in a spare cluster, the last."""

    def __init__(self, points: ArrayPoints, k: int) -> None:
        self.k, self._tally = k, points.empty_tally(k + 1)
        self._counted = np.full(points.shape[0], k)

    def update(self, points: ArrayPoints, labels: np.ndarray) -> Tally:
        changed = np.flatnonzero(labels != self._counted)
        sums, totals = self._tally.sums, self._tally.weights
        for part in slices(len(changed), _CELLS_IN_CACHE // points.shape[1]):
            moved = changed[part]
            rows, weights = points.take(moved), np.ones((len(moved), 1))
            if points.weights is not None:
                weights = points.weights[moved, None]
                rows = rows * weights
            sources, targets = self._counted[moved], labels[moved].astype(np.intp)
            _transfer(rows, points.grids.sums, sums, sources, targets)
            _transfer(weights, points.grids.weights, totals, sources, targets)
            self._counted[moved] = targets
        return Tally(sums[:, : self.k], totals[:, : self.k])


def _transfer(
    values: np.ndarray, grid: np.ndarray, sums: np.ndarray, sources: np.ndarray, targets: np.ndarray
) -> None:
    """Move lines of ``values`` between clusters. ``ufunc.at`` is quick only on flat arrays."""
    width = values.shape[1]
    left, joined = (
        (each[:, None] * width + np.arange(width)).ravel() for each in (sources, targets)
    )
    for limb, piece in zip(sums, split(values.ravel(), grid), strict=True):
        np.subtract.at(limb.ravel(), left, piece)
        np.add.at(limb.ravel(), joined, piece)
