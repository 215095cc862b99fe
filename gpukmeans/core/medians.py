"""Weighted medians. Where the weight splits exactly in half, the median is the midpoint."""

import numpy as np

from gpukmeans.core.arrays import Array, namespace
from gpukmeans.core.sums import join, split


def halfway(weights: Array) -> tuple[Array, Array]:
    """The first places on the last axis where the running weight reaches, and passes, half.

    ``weights`` holds limbs on its first axis, so the running totals are exact.
    """
    running = weights.cumsum(axis=-1)
    excess = join(2 * running - running[..., -1:])
    return (excess >= 0).argmax(axis=-1), (excess > 0).argmax(axis=-1)


def median_of_counts(counts: Array) -> Array:
    """The median of the values 0, 1, 2, ..., whose weights lie on the last axis."""
    low, high = halfway(counts)
    return (low + high) / 2


def median_of_values(values: Array, weights: Array | None, grid: np.ndarray) -> Array:
    """The median of each row of ``values``."""
    xp = namespace(values)
    if weights is None:
        # For bytes, a stable sort is a radix sort.
        values = xp.sort(values, axis=1, kind="stable" if values.itemsize == 1 else None)
        count = values.shape[1]
        low, high = values[:, (count - 1) // 2], values[:, count // 2]
    else:
        order = values.argsort(axis=1)
        places = halfway(xp.stack([piece[order] for piece in split(weights, grid)]))
        lines = xp.arange(len(values))
        low, high = (values[lines, order[lines, place]] for place in places)
    return (low.astype(np.float64) + high.astype(np.float64)) / 2
