"""Bounds that skip most of the distances.

Each row keeps an upper bound on its distance to its own centre and, for each group of centres, a
lower bound on its distance to the others in that group. When a centre moves by s, a distance to it
changes by at most s, so the bounds loosen by that much. A group whose lower bound is still above
the upper bound cannot hold the nearest centre, nor one that ties with it.

Groups of one are Elkan's method (2003), a single group is Hamerly's (2010), and what lies between
is Yinyang (Ding and others, 2015).
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.search.error_bounds import error_bound_of, upper_bound
from gpukmeans.backends.cpu.search.filter import ALL_LANES, EPSILON, INFINITY, LANES, ZERO, Filter
from gpukmeans.backends.cpu.search.filter_dispatch import score_slot
from gpukmeans.backends.cpu.simd.columns import look_up, one_column
from gpukmeans.backends.cpu.simd.indices import append_set_bits, are_adjacent, low_bits, scatter
from gpukmeans.backends.cpu.simd.vectors import keep_rolled, lanes_less, load, minimum, splat, store

BLOCK = 1024
"""How many rows have their bounds loosened before a check on whether to start a search."""

# Rounding must never tighten a bound.
GROW, SHRINK = np.float32(1 + 4 * EPSILON), np.float32(1 - 4 * EPSILON)


class Bounds(NamedTuple):
    """Bounds are float32 lengths in the filter's scale. Rows are padded to a multiple of 64."""

    labels: np.ndarray
    """Shape (padded n,), int32."""
    upper: np.ndarray
    """Shape (padded n,), or empty for Hamerly's search."""
    lower: np.ndarray
    """Shape (groups, padded n). Hamerly's search keeps the *margin* here: lower less upper."""
    centers: np.ndarray
    """Shape (k, d), float64: the centres of the current pass."""
    drift: np.ndarray
    """Shape (k, or LANES if more): at least how far each centre has moved since the pass before."""
    group_drift: np.ndarray
    """Shape (groups,): the largest drift in each group."""
    whole_vectors: bool
    """Whether one active row makes all 16 of its vector active, as suits column-major rows."""


@inline
def loosen(bounds: Bounds, start: int, stop: int, active: np.ndarray, count: int) -> int:
    """Loosen the bounds of rows ``start:stop`` by the drift. ``start`` is a multiple of 64.

    Rows whose bounds now overlap are appended to the ``count`` in ``active``. Returns the new
    count.
    """
    n_groups, stride = bounds.lower.shape
    for block in range(start, stop, 64):
        apart = 0
        for first in range(block, block + 64, LANES):
            keep_rolled()
            if len(bounds.drift) == LANES:
                upper = look_up(load(bounds.drift, 0), load(bounds.labels, first))
            else:
                upper = one_column(bounds.drift[:, None], bounds.labels, first, 0, ZERO)
            if bounds.upper.size:
                upper, nearest_other = (load(bounds.upper, first) + upper) * GROW, splat(INFINITY)
                store(bounds.upper, first, upper)
                for group in range(n_groups):
                    keep_rolled()
                    lower = load(bounds.lower, group * stride + first) - bounds.group_drift[group]
                    store(bounds.lower, group * stride + first, lower * SHRINK)
                    nearest_other = minimum(lower * SHRINK, nearest_other)
                clear = lanes_less(upper, nearest_other)
            else:
                margin = (load(bounds.lower, first) - (upper + bounds.group_drift[0])) * SHRINK
                store(bounds.lower, first, margin)
                clear = lanes_less(ZERO, margin)
            apart |= (0 if bounds.whole_vectors and clear != ALL_LANES else clear) << first - block
        count = append_set_bits(~apart, block, stop, active, count)
    return count


@inline
def overlaps(upper: Any, lower: Any, count: int) -> int:
    """A bit for each of the first ``count`` lanes whose bounds do not prove its label."""
    return ~lanes_less(upper, lower) & low_bits(min(count, LANES))


@inline
def store_at(cells: np.ndarray, indices: np.ndarray, first: int, vector: Any) -> None:
    """``cells[indices[first : first + LANES]] = vector``."""
    if are_adjacent(indices, first, LANES):
        store(cells, indices[np.uintp(first)], vector)
    else:
        scatter(cells, indices, first, vector)


@inline
def score_own_center(filter_: Filter, bounds: Bounds, state: Any, packed_row: np.ndarray) -> None:
    """Start a packed row's search from its own centre, which tightens its upper bound."""
    state.slot = filter_.center_slots[np.uint32(bounds.labels[np.uintp(state.row)])]
    state.group = np.uint32(state.slot) // np.uint32(filter_.group_size)
    state.score = score_slot(filter_, packed_row, state, state.slot)
    state.upper = upper_bound(filter_.is_l2, state.score, error_bound_of(filter_, state))


@inline
def may_hold_nearest(bounds: Bounds, state: Any, group: int) -> bool:
    return bounds.lower[np.uintp(group), np.uintp(state.row)] <= state.upper


@inline
def list_open(bounds: Bounds, states: np.ndarray, group: int, indices: np.ndarray) -> int:
    """Write to ``indices`` which ``states`` may have their nearest in a group. Returns how many."""
    count = 0
    for i in range(len(states)):
        indices[np.uintp(count)] = i
        count += may_hold_nearest(bounds, states[i], group)
    return count
