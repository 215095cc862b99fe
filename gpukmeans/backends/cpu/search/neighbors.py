"""Each centre's list of the others, nearest first, which lets a search stop early.

If a row is within u of a centre, and the rest of that centre's list is at least g from it, then the
rest is at least g - u from the row. After Phillips, "Acceleration of k-means and related clustering
algorithms" (2002). A search takes a vector of rows through one list, so rows are sorted by label.

An entry is a float32 no greater than the distance, with a slot in its last bits.
"""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu.jit import inline, kernel
from gpukmeans.backends.cpu.reference import all_distances
from gpukmeans.backends.cpu.search.error_bounds import length
from gpukmeans.backends.cpu.search.filter import LANES, Filter
from gpukmeans.backends.cpu.simd.indices import pad_indices
from gpukmeans.backends.cpu.storage import ABSENT, for_kernels
from gpukmeans.backends.threads import for_each
from gpukmeans.core.arrays import slices

MOST_SLOTS = 1 << 12
NO_LISTS = np.empty((0, 0), np.uint32)

_SLOT_BITS = MOST_SLOTS - 1
_INFINITY_BITS = 0x7F800000
_TABLE_CELLS = 1 << 16


def new_lists(k: int, n_slots: int) -> np.ndarray:
    """Unsorted lists, of shape (k, slots + 1). Vacant slots come last, and then an end marker."""
    lists = np.empty((k, n_slots + 1), np.uint32)
    lists[:, k:] = _INFINITY_BITS | np.arange(k, n_slots + 1) % MOST_SLOTS
    return lists


def sort_lists(filter_: Filter, centers: np.ndarray) -> None:
    k, rows = len(centers), for_kernels(centers)

    def task(block: slice) -> None:
        table = all_distances(rows, ABSENT, block, centers, filter_.is_l2)
        _write_entries(table, filter_.is_l2, filter_.scale, block.start, filter_.neighbors)
        filter_.neighbors[block, :k].sort()

    for_each(task, slices(k, _TABLE_CELLS // k))


@kernel
def _write_entries(
    table: np.ndarray, is_l2: bool, scale: float, first: int, lists: np.ndarray
) -> None:
    """Write the unsorted entries of ``lists`` (k, slots + 1), for the centres from ``first`` on.

    ``table`` (block, k) holds their reference distances to every centre, and ``scale`` is the
    filter's. An entry never overstates a distance, and entries sort as integers.
    """
    for i in range(len(table)):
        entries = lists[first + i]
        for slot in range(table.shape[1]):
            distance = np.float32(min(length(is_l2, table[i, slot]) * scale, 1e37) * (1 - 2.0**-20))
            entries[slot] = max(int(distance.view(np.uint32)) & ~_SLOT_BITS, MOST_SLOTS) | slot
        entries[first + i] = first + i  # A centre comes first, even before equal ones.


@inline
def four_slots(entries: np.ndarray, first: int) -> Any:
    a, b = entries[np.uintp(first)], entries[np.uintp(first + 1)]
    c, d = entries[np.uintp(first + 2)], entries[np.uintp(first + 3)]
    return a & _SLOT_BITS, b & _SLOT_BITS, c & _SLOT_BITS, d & _SLOT_BITS


@inline
def distance_at(entries: np.ndarray, offset: int) -> Any:
    """A lower bound on the distance from a list's centre to all its entries from ``offset`` on."""
    return np.uint32(entries[np.uintp(offset)] & ~_SLOT_BITS).view(np.float32)


@inline
def sort_by_label(rows: np.ndarray, labels: np.ndarray, ends: np.ndarray, out: np.ndarray) -> int:
    """Counting sort of the row indices ``rows`` into ``out``, with ``ends`` (k,) as scratch space.

    Each label's last row is repeated to fill a whole vector. Returns how many indices that makes.
    """
    ends[:] = 0
    for row in rows:
        ends[np.uint32(labels[np.uintp(row)])] += 1
    total = 0
    for label in range(len(ends)):
        ends[label], total = total, total + (ends[label] + LANES - 1 & -LANES)
    for row in rows:
        own = np.uint32(labels[np.uintp(row)])
        out[np.uintp(ends[own])] = row
        ends[own] += 1
    for end in ends:
        pad_indices(out, end)
    return total
