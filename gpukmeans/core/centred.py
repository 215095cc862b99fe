"""Products of blocks of rows, each measured from the origin of its group, in float64."""

import functools

import numpy as np

from gpukmeans.core.arrays import Array, namespace
from gpukmeans.core.batches import byte_products, byte_sums, dense, is_csr, sum_by_group

MOST_COLUMNS_IN_TASKS = 1024
"""Beyond this, a matrix of products for each task would be too large, so BLAS divides the work."""


class Centred:
    """Array code for blocks on any device, dense or sparse. ``groups`` are on the host."""

    cells = 0
    """The size of block that suits the methods that add over rows."""

    byte_products = staticmethod(byte_products)
    byte_sums = staticmethod(byte_sums)

    def __init__(self, origins: Array, axes: np.ndarray | None = None) -> None:
        """Both are on the host: a row for each group, and a column for each axis."""
        self.origins = origins
        if axes is not None:
            self.axes = np.ascontiguousarray(axes)
            self._images = origins @ self.axes

    def squares(self, block: Array, groups: np.ndarray) -> tuple[Array, Array]:
        """Each group's sum, and each column's sum of squares."""
        rows = self._rows(block, groups)
        return sum_by_group(rows, groups, self.origins.shape[0]), (rows * rows).sum(axis=0)

    def products(self, block: Array, groups: np.ndarray) -> tuple[Array, Array]:
        """Each group's sum, and the sum of products for each pair of columns."""
        rows = self._rows(block, groups)
        return sum_by_group(rows, groups, self.origins.shape[0]), dense(rows.T @ rows)

    def scores(self, block: Array) -> Array:
        """The rows along the axes, where there is one group."""
        xp = namespace(block)
        # Centring first keeps more digits, but would make a sparse block dense.
        if is_csr(block):
            return block @ self.axes - self._images
        return (block - xp.asarray(self.origins)) @ xp.asarray(self.axes)

    def scattered(self, block: Array, groups: np.ndarray) -> tuple[Array]:
        """The matrix of ``products`` times the axes, with no such matrix."""
        if is_csr(block):
            scores = block @ self.axes - self._images[groups]
            totals = sum_by_group(scores, groups, len(self.origins))
            return (block.T @ scores - self.origins.T @ totals,)
        rows = self._rows(block, groups)
        return (rows.T @ (rows @ namespace(block).asarray(self.axes)),)

    def _rows(self, block: Array, groups: np.ndarray) -> Array:
        if is_csr(block):
            return block - self.origins[groups]
        xp = namespace(block)
        origins = xp.asarray(dense(self.origins))
        return block - (origins[xp.asarray(groups)] if len(origins) > 1 else origins)


@functools.singledispatch
def centred_for(points: object) -> type[Centred]:
    """The quickest ``Centred`` for the blocks of some ``Points``. Backends register their own."""
    return Centred
