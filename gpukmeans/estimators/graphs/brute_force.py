"""The nearest few of some candidates, by trying them all."""

import math

import numpy as np

from gpukmeans.backends.threads import for_each
from gpukmeans.core.arrays import Array, namespace, slices, to_host

_HOST_TABLE_CELLS = 1 << 19
_DEVICE_TABLE_CELLS = 1 << 23
_FAR = np.finfo(np.float64).max


def closest(queries: Array, candidates: Array, count: int) -> np.ndarray:
    """The host indices of each query's ``count`` nearest candidates, nearest first."""
    xp, (n_candidates, n_columns) = namespace(queries), candidates.shape
    group_size = math.isqrt(n_candidates // count)
    origin = queries[0]  # Far from the origin, the products would lose the gaps to rounding.

    # (-q, 1) . (c, |c|^2 / 2) ranks the candidates c as their distance from q does.
    terms = xp.zeros((n_candidates + -n_candidates % group_size, n_columns + 1))
    centred = xp.subtract(candidates, origin, out=terms[:n_candidates, :-1])
    terms[:n_candidates, -1] = xp.einsum("ij,ij->i", centred, centred) / 2
    terms[n_candidates:, -1] = _FAR

    places = xp.empty((len(queries), count), np.intp)

    def search(block: slice) -> None:
        factors = xp.hstack([origin - queries[block], xp.ones((block.stop - block.start, 1))])
        places[block] = _lowest(factors @ terms.T, count, group_size)

    if xp is np:
        for_each(search, slices(len(queries), _HOST_TABLE_CELLS // (len(terms) + 16 * count)))
    else:
        for block in slices(len(queries), _DEVICE_TABLE_CELLS // len(terms)):
            search(block)
    return to_host(places)


def _lowest(table: Array, count: int, group_size: int) -> Array:
    """The columns of each row's lowest values, in order.

    Minima are far cheaper than selection. So each row is split into groups of ``group_size``,
    and only the ``count`` groups with the lowest minima are searched.
    """
    xp, (n_rows, width) = namespace(table), table.shape
    n_groups = width // group_size
    minima = table.reshape(n_rows, group_size, n_groups).min(axis=1)
    groups = xp.argpartition(minima, count - 1, axis=1)[:, :count]
    columns = (groups[:, None] + n_groups * xp.arange(group_size)[:, None]).reshape(n_rows, -1)
    values = table.take(columns + width * xp.arange(n_rows)[:, None])
    best = xp.argpartition(values, count - 1, axis=1)[:, :count]
    order = xp.argsort(xp.take_along_axis(values, best, 1), axis=1, kind="stable")
    return xp.take_along_axis(columns, xp.take_along_axis(best, order, 1), 1)
