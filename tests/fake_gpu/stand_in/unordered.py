"""Host versions of the operations whose order on a GPU changes from run to run."""

import numpy as np

from tests.fake_gpu.stand_in.machine import machine


def cumsum(a, axis=None, dtype=None, out=None):
    result = np.cumsum(a, axis, dtype)
    if result.dtype.kind == "f" and result.size:
        # A parallel scan adds a block's own sums to a total that was formed some other way.
        random = machine().random
        terms = np.moveaxis(a.reshape(result.shape).astype(result.dtype), axis or 0, 0)
        cut = random.integers(len(terms))
        carried = terms[random.permutation(cut)].sum(axis=0)
        np.moveaxis(result, axis or 0, 0)[cut:] = carried + np.cumsum(terms[cut:], axis=0)
    if out is None:
        return result
    out[...] = result
    return out


def bincount(x, weights=None, minlength=0):
    if weights is not None and weights.shape == x.shape:
        order = machine().random.permutation(len(x))
        x, weights = x[order], weights[order]
    return np.bincount(x, weights, minlength or 0)


def scatter(apply, target, key, values):
    """Call apply(target, key, values) with the addressed cells in a random order."""
    cells = np.arange(target.size).reshape(target.shape)[key]
    order = machine().random.permutation(cells.size)
    values = np.broadcast_to(np.asarray(values).astype(target.dtype), cells.shape).ravel()
    apply(target, np.unravel_index(cells.ravel()[order], target.shape), values[order])
