"""The nearest centres for each row of a block."""

import numpy as np

from gpukmeans.core.arrays import Array, namespace
from gpukmeans.core.metric import Metric

_EPSILON = 2.0**-53
_UNDERFLOW = 1e-300
_FEWER_THAN_SORTING = 32


def nearest_centers(rows: Array, centers: Array, metric: Metric) -> Array:
    """By a matrix product, and then the reference for ties."""
    if not metric.is_l2:
        return metric.between_all(rows, centers).argmin(axis=1)
    labels, undecided = _filter(rows, centers)
    if len(undecided):
        labels[undecided] = metric.between_all(rows[undecided], centers).argmin(axis=1)
    return labels


def lowest(n: int, table: Array) -> Array:
    """Places and values of each line's ``n`` lowest, of shape (lines, 2, n). Spoils ``table``."""
    xp = namespace(table)
    if n > _FEWER_THAN_SORTING:
        order = xp.argsort(table, axis=1, kind="stable")[:, :n]
        return xp.stack([order.astype(np.float64), xp.take_along_axis(table, order, 1)], axis=1)
    table, lines = xp.ascontiguousarray(table), xp.arange(len(table))
    found = xp.empty((len(table), 2, n))
    for rank in range(n):
        found[:, 0, rank] = places = table.argmin(axis=1)
        found[:, 1, rank] = table[lines, places]
        table[lines, places] = np.inf
    return found


def _filter(rows: Array, centers: Array) -> tuple[Array, Array]:
    """The likely labels, and the rows for which rounding may have hidden a nearer centre."""
    xp = namespace(rows)
    # Products about a point amid the rows cancel less than products about zero.
    origin = rows.mean(axis=0)
    rows, centers = rows - origin, centers - origin
    row_norms = (rows * rows).sum(axis=1, keepdims=True)
    squares = row_norms + (centers * centers).sum(axis=1) - 2 * (rows @ centers.T)
    least = squares.min(axis=1, keepdims=True)
    limit = least + rival_margin(rows.shape[1], row_norms, least)
    rivals = (squares <= limit).sum(axis=1, dtype=np.int32)
    return squares.argmin(axis=1), xp.flatnonzero(rivals > 1)


def rival_margin(n_columns: int, row_norms: Array, least: Array) -> Array:
    """How far above a row's ``least`` square, by products, that of its nearest centre may lie."""
    # Such a square and the reference each err by under (d + 4) eps (|x| + |c|)^2. Since
    # |c| <= |x| + |x - c|, the last factor is at most 8 |x|^2 + 2 |x - c|^2.
    return 12 * (n_columns + 4) * _EPSILON * (4 * row_norms + abs(least)) + 3 * _UNDERFLOW
