"""The means of groups of rows, and the rows' scatter about them, in one pass.

Each group is measured from one of its own rows. So data far from the origin, or groups far from
each other, lose no digits, and a column that is constant in each group has a scatter of exactly 0.
"""

from dataclasses import dataclass

import numpy as np

from gpukmeans.core.arrays import slices, to_host
from gpukmeans.core.batches import BATCH_CELLS, BYTE_MIDDLE, are_wide_host_bytes, dense
from gpukmeans.core.centred import centred_for
from gpukmeans.core.points import Parts, Points

_BYTE_BATCH_CELLS = 1 << 26


@dataclass(frozen=True)
class Moments:
    """All on the host, in float64."""

    counts: np.ndarray
    origins: np.ndarray
    """Each group's first row."""
    offsets: np.ndarray
    """From each group's origin to its mean."""
    scatter: np.ndarray
    """Sums of products of the rows less their group's mean: (d, d), or only the diagonal."""

    @property
    def means(self) -> np.ndarray:
        return self.origins + self.offsets

    @property
    def squares(self) -> np.ndarray:
        return self.scatter if self.scatter.ndim == 1 else self.scatter.diagonal()

    def spread(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean of all the rows, and each group's mean less that."""
        means = self.origins - self.origins[0] + self.offsets
        middle = self.counts @ means / self.counts.sum()
        return self.origins[0] + middle, means - middle


def moments(points: Points, codes: np.ndarray | None, *, full: bool) -> Moments:
    """``codes`` numbers each row's group from 0, with no gaps, or is ``None`` for one group.

    ``full`` asks for a d x d matrix.
    """
    counts, firsts = _census(codes, points.shape[0])
    stored = points.stored_rows(firsts)
    in_float64 = to_host(stored).astype(np.float64)
    origins, n_columns = dense(in_float64), points.shape[1]
    cells = 4 * max(n_columns**2 if full else 0, origins.size)

    backend = centred_for(points)

    def of_bytes(batch: np.ndarray, groups: np.ndarray) -> Parts:
        return backend.byte_sums(batch, groups, len(counts)), backend.byte_products(batch)

    if full and points.device == "cpu" and are_wide_host_bytes(stored):
        sums, products = points.reduce(of_bytes, codes, max(cells, _BYTE_BATCH_CELLS))
        # These are all integers, so moving to the origins is exact.
        shifts = origins - BYTE_MIDDLE
        moved = sums - counts[:, None] * shifts
        products -= np.vstack([shifts, moved]).T @ np.vstack([sums, shifts])
        sums = moved
    else:
        centred = backend(in_float64)
        of_floats = centred.products if full else centred.squares
        sums, products = points.reduce(of_floats, codes, max(cells, centred.cells))
    offsets = sums / counts[:, None]
    products -= sums.T @ offsets if full else (sums * offsets).sum(axis=0)
    return Moments(counts, origins, offsets, products)


def _census(codes: np.ndarray | None, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each group's size and first row."""
    if codes is None:
        return np.array([n_rows]), np.zeros(1, np.intp)
    counts = np.zeros(int(codes.max()) + 1, np.int64)
    firsts = np.full(len(counts), n_rows)
    for part in slices(n_rows, BATCH_CELLS):
        counts += np.bincount(codes[part], minlength=len(counts))
        np.minimum.at(firsts, codes[part], np.arange(part.start, part.stop))
    return counts, firsts


def scatter_times(
    points: Points, codes: np.ndarray | None, groups: Moments, vectors: np.ndarray
) -> np.ndarray:
    """The full scatter times some host vectors, of shape (d, m), with no d x d matrix."""
    varies = groups.squares[:, None] > 0
    # Sparse rows are centred after the product, where a large constant column would leave noise.
    centred = centred_for(points)(groups.means, vectors * varies)
    return points.reduce(centred.scattered, codes, max(2 * vectors.size, centred.cells))[0] * varies
