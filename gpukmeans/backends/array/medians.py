"""Each cluster's medians, a bounded slab of columns at a time."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from gpukmeans.core.arrays import Array, Namespace, slices, to_host
from gpukmeans.core.medians import median_of_counts, median_of_values
from gpukmeans.core.radix import Question
from gpukmeans.core.sums import Grids, split


class WeightedRows(Protocol):
    """What medians need of ``ArrayPasses``."""

    xp: Namespace
    shape: tuple[int, int]
    block_cells: int

    @property
    def weights(self) -> Array | None: ...

    @property
    def grids(self) -> Grids: ...

    def stored(self, indices: Array | slice, columns: slice) -> Array: ...

    def count_labels(self, labels: Array, k: int) -> Array: ...

    def each(self, task: Callable[[slice], None], blocks: Iterator[slice]) -> None: ...


def medians_by_counting(points: WeightedRows, labels: Array, k: int) -> Array:
    """For uint8 rows: the weight at each of the 256 values gives the median."""
    xp, (n_rows, n_columns) = points.xp, points.shape
    weights = xp.ones(n_rows) if points.weights is None else points.weights
    medians = xp.empty((k, n_columns))
    for slab in slices(n_columns, points.block_cells // (256 * k)):
        width = slab.stop - slab.start
        counts = xp.zeros((len(points.grids.weights), k, width, 256))
        for block in slices(n_rows, points.block_cells // width):
            cells = labels[block, None], xp.arange(width), points.stored(block, slab)
            for limb, piece in enumerate(split(weights[block, None], points.grids.weights)):
                xp.add.at(counts[limb], cells, piece)
        medians[:, slab] = median_of_counts(counts)
    return medians


def count_digits(points: WeightedRows, labels: Array, question: Question) -> Array:
    xp, (keys, columns, shift, width, prefixes) = points.xp, question
    n_rows, n_columns = points.shape[0], prefixes.shape[2]
    weights = xp.ones(n_rows) if points.weights is None else points.weights
    counts = xp.zeros((len(points.grids.weights), *prefixes.shape, 1 << width))
    prefixes = xp.asarray(prefixes)
    for block in slices(n_rows, points.block_cells // n_columns):
        cells = xp.ascontiguousarray(points.stored(block, columns), keys.dtype)
        bits = cells.view(keys.bits).astype(np.uint64)
        flip = np.uint64(keys.flip)  # CuPy cannot compare with a Python int of 2**63.
        bits ^= xp.where(bits >= flip, np.uint64(keys.flip_if_negative), flip)
        bits >>= np.uint64(shift)
        places = labels[block, None], xp.arange(n_columns), (bits % (1 << width)).astype(np.intp)
        for side in range(2):
            agrees = bits >> np.uint64(width) == prefixes[side][labels[block]]
            for limb, piece in enumerate(split(weights[block, None], points.grids.weights)):
                xp.add.at(counts[limb, side], places, piece * agrees)
    return counts


def medians_by_sorting(
    points: WeightedRows, labels: Array, k: int, wanted: np.ndarray | None = None
) -> Array:
    """For any rows. With ``wanted``, only those clusters are filled in."""
    xp, weights = points.xp, points.weights

    def find(members: Array, slab: slice) -> Array:
        values = xp.ascontiguousarray(points.stored(members, slab).T)
        member_weights = None if weights is None else weights[members]
        return median_of_values(values, member_weights, points.grids.weights)

    return by_slabs(find, points.block_cells, points, labels, k, wanted)


def by_slabs(
    find: Callable[[Array, slice], Array],
    cells: int,
    points: WeightedRows,
    labels: Array,
    k: int,
    wanted: np.ndarray | None,
) -> Array:
    """Ask ``find`` for the medians of each cluster's rows, in slabs of about so many cells."""
    xp, (n_rows, n_columns) = points.xp, points.shape
    medians = xp.zeros((k, n_columns))
    # NumPy sorts 16-bit integers in linear time.
    order = xp.argsort(labels.astype(np.uint16) if k <= 1 << 16 else labels, kind="stable")
    sizes = to_host(points.count_labels(labels, k))
    ends = sizes.cumsum()
    jobs = [
        (cluster, slab)
        for cluster in np.flatnonzero(sizes if wanted is None else sizes * wanted).tolist()
        for slab in slices(n_columns, cells // int(sizes[cluster]))
    ]

    def fill(part: slice) -> None:
        for cluster, slab in jobs[part]:
            members = order[int(ends[cluster] - sizes[cluster]) : int(ends[cluster])]
            medians[cluster, slab] = find(members, slab)

    points.each(fill, slices(len(jobs), points.block_cells // (n_rows * n_columns // k + 1)))
    return medians
