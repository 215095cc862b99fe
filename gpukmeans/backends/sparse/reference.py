"""The reference distance for sparse rows, which looks at no cell that a row does not store.

It has two parts. The terms of the stored cells are added pairwise. The other columns add the
centre's *norm*, which is its total of ``terms(c)``, less the terms of the columns that the row
stores.

That subtraction would cancel in floats, so norms are counted in fixed point, in two int64 words:
coarse units, and fine units rounded up. Together they hold some 90 binary digits of the centre's
largest term. So the order of the sums cannot matter, a distance is never negative, a row is at
distance 0 from itself alone, and columns of zeros change nothing.
"""

from typing import NamedTuple

import numpy as np

from gpukmeans.backends.sparse.rows import SparseRows
from gpukmeans.core.arrays import Array, namespace, slices
from gpukmeans.core.metric import Metric

LEAST_TERM = 1e-286
"""A centre's largest term counts as no less, which keeps its number of units finite."""
_BLOCK_CELLS = 1 << 22
_EPSILON = 2.0**-52
_UNDERFLOW = 1e-290


class CenterNorms(NamedTuple):
    """Centres (k, d) and their norms in fixed point. The other arrays are (k,).

    A norm is ``(coarse + fine / fine_per_coarse) / coarse_per_one``. Both rates are powers of two.
    """

    centers: Array
    coarse_per_one: Array
    fine_per_coarse: Array
    coarse: Array
    fine: Array

    def value(self, which: Array | slice, coarse: Array, fine: Array) -> Array:
        """Some coarse and fine units of the centres ``which``, as floats."""
        return (coarse + fine / self.fine_per_coarse[which]) / self.coarse_per_one[which]

    def totals(self) -> Array:
        return self.value(slice(None), self.coarse, self.fine)


def center_norms(centers: Array, metric: Metric) -> CenterNorms:
    xp, (k, n_columns) = namespace(centers), centers.shape
    parts = []
    for block in slices(k, _BLOCK_CELLS // n_columns):
        terms = metric.terms(centers[block])
        digits = 62 - xp.frexp((terms > 0).sum(axis=1).astype(np.float64))[1]
        top = xp.frexp(xp.maximum(terms.max(axis=1), LEAST_TERM))[1]
        rates = [xp.ldexp(xp.ones(len(terms)), each) for each in (digits - top, digits)]
        units = _in_units(terms, rates[0][:, None], rates[1][:, None])
        parts.append([*rates, *(each.sum(axis=1) for each in units)])
    return CenterNorms(centers, *(xp.concatenate(each) for each in zip(*parts, strict=True)))


def between_pairs(rows: SparseRows, norms: CenterNorms, labels: Array, metric: Metric) -> Array:
    """The reference distance from ``rows[i]`` to centre ``labels[i]``."""
    which = labels[rows.row_indices]
    center_cells = norms.centers[which, rows.indices]
    rates = norms.coarse_per_one[which], norms.fine_per_coarse[which]
    coarse, fine = map(rows.totals, _in_units(metric.terms(center_cells), *rates))
    unstored = norms.value(labels, norms.coarse[labels] - coarse, norms.fine[labels] - fine)
    return rows.pairwise_totals(metric.terms(rows.data - center_cells)) + unstored


def between_all(rows: SparseRows, norms: CenterNorms, metric: Metric) -> Array:
    """The reference distance from each row to each centre."""
    center_cells = norms.centers.T[rows.indices]
    rates = norms.coarse_per_one, norms.fine_per_coarse
    coarse, fine = map(rows.totals, _in_units(metric.terms(center_cells), *rates))
    unstored = norms.value(slice(None), norms.coarse - coarse, norms.fine - fine)
    return rows.pairwise_totals(metric.terms(rows.data[:, None] - center_cells)) + unstored


def nearest_centers(rows: SparseRows, norms: CenterNorms, metric: Metric) -> Array:
    """Each row's nearest centre: a filter that adds in any order, then an exact recheck."""
    xp, totals, terms = namespace(rows.data), norms.totals(), metric.terms
    cells, center_cells = rows.data[:, None], norms.centers.T[rows.indices]
    if metric.is_l2:
        savings = 2 * cells * center_cells
    else:
        savings = terms(cells) + terms(center_cells) - terms(cells - center_cells)
    most = rows.totals(metric.terms(cells)) + totals
    estimate = most - rows.totals(savings)
    # No term in these sums exceeds the two norms plus the distance, whatever the metric.
    error = (most + abs(estimate)) * (4 * _EPSILON * (rows.lengths[:, None] + 8)) + _UNDERFLOW
    n_contenders = (estimate - error <= (estimate + error).min(axis=1, keepdims=True)).sum(axis=1)
    labels, ambiguous = estimate.argmin(axis=1), xp.flatnonzero(n_contenders > 1)
    if len(ambiguous):
        labels[ambiguous] = between_all(rows[ambiguous], norms, metric).argmin(axis=1)
    return labels


def _in_units(terms: Array, coarse_per_one: Array, fine_per_coarse: Array) -> tuple[Array, Array]:
    scaled = terms * coarse_per_one
    coarse = scaled.astype(np.int64)
    return coarse, namespace(terms).ceil((scaled - coarse) * fine_per_coarse).astype(np.int64)
