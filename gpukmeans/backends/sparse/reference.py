"""The reference distance for sparse rows, which looks at no cell that a row does not store.

It has two parts. The terms of the stored cells are added pairwise. The other
columns add the centre's mass, which is its total of ``terms(c)``, less what the row covers.

That subtraction would cancel in floats, so masses are counted in two int64 words: coarse units,
and fine units rounded up. Together they hold some 90 binary digits of the centre's largest term.
So the order of the sums cannot matter, a distance is never negative, a row is at distance 0 from
itself alone, and columns of zeros change nothing.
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


class Masses(NamedTuple):
    """Centres, and for each one what the reference distance needs to know."""

    centers: Array
    coarse_per_one: Array
    fine_per_coarse: Array
    coarse: Array
    fine: Array

    def value(self, which: Array | slice, coarse: Array, fine: Array) -> Array:
        """Some units of some centres, as floats."""
        return (coarse + fine / self.fine_per_coarse[which]) / self.coarse_per_one[which]

    def totals(self) -> Array:
        return self.value(slice(None), self.coarse, self.fine)


def weigh(centers: Array, metric: Metric) -> Masses:
    xp, (k, n_columns) = namespace(centers), centers.shape
    parts = []
    for block in slices(k, _BLOCK_CELLS // n_columns):
        terms = metric.terms(centers[block])
        digits = 62 - xp.frexp((terms > 0).sum(axis=1).astype(np.float64))[1]
        top = xp.frexp(xp.maximum(terms.max(axis=1), LEAST_TERM))[1]
        rates = [xp.ldexp(xp.ones(len(terms)), each) for each in (digits - top, digits)]
        units = _in_units(terms, rates[0][:, None], rates[1][:, None])
        parts.append([*rates, *(each.sum(axis=1) for each in units)])
    return Masses(centers, *(xp.concatenate(each) for each in zip(*parts, strict=True)))


def between_pairs(rows: SparseRows, masses: Masses, labels: Array, metric: Metric) -> Array:
    """The reference distance from ``rows[i]`` to centre ``labels[i]``."""
    which = labels[rows.owners]
    met = masses.centers[which, rows.indices]
    rates = masses.coarse_per_one[which], masses.fine_per_coarse[which]
    coarse, fine = map(rows.totals, _in_units(metric.terms(met), *rates))
    missed = masses.value(labels, masses.coarse[labels] - coarse, masses.fine[labels] - fine)
    return rows.pairwise_totals(metric.terms(rows.data - met)) + missed


def between_all(rows: SparseRows, masses: Masses, metric: Metric) -> Array:
    """The reference distance from each row to each centre."""
    met = masses.centers.T[rows.indices]
    rates = masses.coarse_per_one, masses.fine_per_coarse
    coarse, fine = map(rows.totals, _in_units(metric.terms(met), *rates))
    missed = masses.value(slice(None), masses.coarse - coarse, masses.fine - fine)
    return rows.pairwise_totals(metric.terms(rows.data[:, None] - met)) + missed


def nearest_centers(rows: SparseRows, masses: Masses, metric: Metric) -> Array:
    """Quick sums in any order, then the reference where rounding may have hidden the nearest."""
    xp, totals, terms = namespace(rows.data), masses.totals(), metric.terms
    cells, met = rows.data[:, None], masses.centers.T[rows.indices]
    savings = 2 * cells * met if metric.is_l2 else terms(cells) + terms(met) - terms(cells - met)
    most = rows.totals(metric.terms(cells)) + totals
    quick = most - rows.totals(savings)
    error = most * (4 * _EPSILON * (rows.lengths[:, None] + 8)) + _UNDERFLOW
    rivals = (quick - error <= (quick + error).min(axis=1, keepdims=True)).sum(axis=1)
    labels, doubtful = quick.argmin(axis=1), xp.flatnonzero(rivals > 1)
    if len(doubtful):
        labels[doubtful] = between_all(rows[doubtful], masses, metric).argmin(axis=1)
    return labels


def _in_units(terms: Array, coarse_per_one: Array, fine_per_coarse: Array) -> tuple[Array, Array]:
    scaled = terms * coarse_per_one
    coarse = scaled.astype(np.int64)
    return coarse, namespace(terms).ceil((scaled - coarse) * fine_per_coarse).astype(np.int64)
