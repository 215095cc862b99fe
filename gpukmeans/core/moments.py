"""The means of groups of rows, and the rows' scatter about them, in one pass.

Each group is measured from one of its own rows. So data far from the origin, or groups far from
each other, lose no digits, and a column that is constant in each group has a scatter of exactly 0.
"""

from dataclasses import dataclass

import numpy as np

from gpukmeans.core.arrays import Array, namespace, slices, to_host
from gpukmeans.core.batches import (
    BYTE_MIDDLE,
    EXACT_BYTE_TERMS,
    Parts,
    Place,
    are_wide_host_bytes,
    centred_bytes,
    dense,
    is_csr,
    stored_rows,
    sum_batches,
    sum_by_group,
)
from gpukmeans.core.points import Points

_BYTE_BATCH_CELLS = 1 << 23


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


def moments(points: Points, codes: np.ndarray, *, full: bool) -> Moments:
    """``codes`` numbers each row's group from 0, with no gaps. ``full`` asks for a d x d matrix."""
    counts, firsts = _census(codes)
    stored = stored_rows(points, firsts)
    in_float64 = stored.astype(np.float64)
    origins, n_columns = to_host(dense(in_float64)), points.shape[1]
    cells = 4 * max(n_columns**2 if full else 0, origins.size)

    def of_floats(batch: Array, place: Place) -> Parts:
        groups = codes[place]
        shift = in_float64
        if len(counts) > 1 or is_csr(batch):
            shift = shift[namespace(batch).asarray(groups)]
        rows = batch - shift
        sums = sum_by_group(rows, groups, len(counts))
        if full:
            return sums, dense(rows.T @ rows)
        return sums, (rows * rows).sum(axis=0)

    def of_bytes(batch: np.ndarray, place: Place) -> Parts:
        return _byte_sums(batch, codes[place], len(counts))

    if full and are_wide_host_bytes(stored):
        sums, products = sum_batches(points, of_bytes, max(cells, _BYTE_BATCH_CELLS))
        # These are all integers, so moving to the origins is exact.
        shifts = origins - BYTE_MIDDLE
        moved = sums - counts[:, None] * shifts
        products -= np.vstack([shifts, moved]).T @ np.vstack([sums, shifts])
        sums = moved
    else:
        sums, products = map(to_host, sum_batches(points, of_floats, cells))
    offsets = sums / counts[:, None]
    products -= sums.T @ offsets if full else (sums * offsets).sum(axis=0)
    return Moments(counts, origins, offsets, products)


def _census(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's size and first row."""
    if not codes.any():
        return np.array([len(codes)]), np.zeros(1, np.intp)
    counts = np.bincount(codes)
    firsts = np.full(len(counts), len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return counts, firsts


def _byte_sums(batch: np.ndarray, codes: np.ndarray, n_groups: int) -> Parts:
    """Exact sums and products of bytes less 128, at float32's speed."""
    # Images have blank margins, and a constant column's products follow from the sums.
    varies = batch.min(axis=0) < batch.max(axis=0)
    columns, first = np.flatnonzero(varies), batch[0] - np.float64(BYTE_MIDDLE)
    sums, products = np.zeros((n_groups, len(columns))), np.zeros((len(columns), len(columns)))
    for part in slices(len(batch), EXACT_BYTE_TERMS):
        rows = centred_bytes(batch[part] if varies.all() else batch[part].take(columns, axis=1))
        sums += sum_by_group(rows, codes[part], n_groups)
        products += rows.T @ rows
    all_sums = np.outer(np.bincount(codes, minlength=n_groups), first)
    all_sums[:, columns] = sums
    totals = all_sums.sum(axis=0)
    all_products = np.outer(first, totals)
    lines = np.outer(totals[columns], first)
    lines[:, columns] = products
    all_products[columns] = lines
    return all_sums, all_products


def scatter_times(
    points: Points, codes: np.ndarray, groups: Moments, vectors: np.ndarray
) -> np.ndarray:
    """The full scatter times some host vectors, of shape (d, m), with no d x d matrix."""
    xp, varies = points.xp, groups.squares[:, None] > 0
    # Sparse rows are centred after the product, where a large constant column would leave noise.
    axes, means = xp.asarray(np.ascontiguousarray(vectors * varies)), xp.asarray(groups.means)
    images = means @ axes

    def of_batch(batch: Array, place: Place) -> Parts:
        own = codes[place]
        if is_csr(batch):
            scores = batch @ axes - images[own]
            return (batch.T @ scores - means.T @ sum_by_group(scores, own, len(means)),)
        rows = batch - (means[xp.asarray(own)] if len(means) > 1 else means)
        return (rows.T @ (rows @ axes),)

    return to_host(sum_batches(points, of_batch, 2 * vectors.size)[0]) * varies
