"""Which search and filter suit a job's shape, and the space that they need."""

import math
from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import numpy as np

from gpukmeans.backends.cpu.search import few, floats, integers, lanes, neighbors, panels
from gpukmeans.backends.cpu.search.bounds import Bounds
from gpukmeans.backends.cpu.search.sieve import LANES, LARGEST_CELL, Sieve
from gpukmeans.backends.cpu.simd.lowering import MULTIPLIES_PAIRS, REGISTER_BYTES
from gpukmeans.backends.cpu.storage import aligned, fits_float32, lies_by_columns, round_up

_MOST_GROUPS = 32
_BOUNDS_BYTES = 1 << 28  # Or a sixteenth of the rows' size, if that is more.
_TERMS_FOR_A_BOUND = 4096  # Fewer are scored sooner than a bound on them is kept.
_TERMS_IN_CACHE = 1 << 15

# Lanes have one bound for all the centres, which costs more the wider the rows are.
_NARROW, _WIDEST_FOR_LANES = 16, 96
_MOST_FOR_COLUMNS = 64
_MOST_FOR_WHOLE_VECTORS = 32

# Lists of neighbours take k^2 to make at each step, and a sort of the rows to use.
_FEWEST_NEIGHBORS, _ROWS_FOR_A_LIST, _ROWS_FOR_LISTS = 48, 128, 50_000

_SAMPLE_ROWS = 15
_LEAST_EXPONENT = -440  # The filter must not see differences that underflow in the reference.


class Plan(NamedTuple):
    search: ModuleType
    group_size: int
    integers: bool
    of_bytes: bool = False
    neighbors: bool = False
    compact_groups: bool = False


def plan_for(rows: np.ndarray, scales: np.ndarray, is_l2: bool, k: int, once: bool) -> Plan:
    """A search that is used only ``once`` has nothing to gain from its bounds."""
    n_rows, n_columns = rows.shape
    of_bytes = rows.dtype == np.uint8 and not scales.size
    may_round = _may_round(n_columns, is_l2)
    most_groups = min(_MOST_GROUPS, max(_BOUNDS_BYTES, rows.nbytes // 16) // (4 * n_rows))
    # Lanes spend least on each row, and read columns well. They count slots in float32.
    narrow = n_columns < _NARROW and k < 1 << 23
    middling = n_columns <= _WIDEST_FOR_LANES and k * n_columns <= 4 * _TERMS_FOR_A_BOUND
    if narrow or middling or (lies_by_columns(rows) and k <= _MOST_FOR_COLUMNS):
        many_rows = n_rows >= max(_ROWS_FOR_LISTS, _ROWS_FOR_A_LIST * k)
        listed = narrow and many_rows and _FEWEST_NEIGHBORS <= k <= neighbors.MOST_SLOTS
        return plan_for_lanes(n_columns, is_l2, k)._replace(neighbors=listed)
    # A bound must save more than it costs, so narrow rows get fewer.
    if k <= min(most_groups, rows[0].nbytes // 8):
        # Rounding a row of floats repays itself on so few scores only if it is long.
        return Plan(few, 1, may_round and (of_bytes or n_columns >= 128), of_bytes)
    n_groups = k * n_columns // (_TERMS_IN_CACHE if once else _TERMS_FOR_A_BOUND)
    group_size = round_up(-(-k // max(1, min(most_groups, n_columns // 4, n_groups))), LANES)
    return Plan(panels, group_size, may_round, of_bytes, compact_groups=not once)


def plan_for_lanes(n_columns: int, is_l2: bool, k: int) -> Plan:
    rounds = _may_round(n_columns, is_l2) and n_columns >= 8 and k * n_columns >= 128
    return Plan(lanes, round_up(k, lanes.TILE), rounds)


def _may_round(n_columns: int, is_l2: bool) -> bool:
    return MULTIPLIES_PAIRS and is_l2 and n_columns <= integers.MOST_COLUMNS


def new_sieve(
    plan: Plan,
    rows: np.ndarray,
    scales: np.ndarray,
    is_l2: bool,
    sample: Callable[[slice], np.ndarray],
    centers: np.ndarray,
) -> Sieve:
    """``sample`` gives some of the rows in float64, as the metric sees them."""
    k, n_columns = centers.shape
    in_panels = plan.search is panels
    n_slots = round_up(k, few.TILE if plan.search is few else plan.group_size)
    slot_centers = np.full(n_slots, -1, np.int32)
    slot_centers[:k] = np.arange(k)
    if plan.compact_groups:
        slot_centers[:k] = _near_ones_together(centers, np.arange(k), plan.group_size)
    origin, zoom = _frame(sample(slice(0, None, -(-len(rows) // _SAMPLE_ROWS))))
    short = fits_float32(rows) and not scales.size and zoom == 1

    if plan.integers:
        shares, n_words = integers.error_shares(n_columns, plan.of_bytes), -(-n_columns // 2)
    else:
        longest_sum = 4 * n_columns // REGISTER_BYTES + 8 if plan.search is few else n_columns
        shares, n_words = floats.error_shares(longest_sum, in_panels and is_l2), n_columns
    rounds_lines = plan.integers and plan.search is not lanes
    word = np.int32 if plan.integers else np.float32
    width = n_words if plan.search is lanes else round_up(n_words, 2 * LANES)
    lines = aligned((n_slots, width), word)
    lines[k:, :n_words] = 0 if plan.integers else LARGEST_CELL
    return Sieve(
        is_l2=is_l2,
        group_size=plan.group_size,
        slot_centers=slot_centers,
        center_slots=slot_centers[:k].argsort().astype(np.int32),
        origin=origin,
        short_origin=origin[: n_columns * short].astype(np.float32),
        byte_origin=origin[: n_columns * plan.of_bytes].astype(np.int16),
        zoom=zoom,
        shares=np.array(shares, np.float32),
        lines=lines,
        panels=aligned((n_slots // LANES * in_panels, n_words, LANES), word),
        units=np.zeros(n_slots, np.float32),
        offsets=np.full(n_slots, np.inf, np.float32),
        measures=np.zeros((len(rows) if rounds_lines else 0, 2), np.float32),
        slot_numbers=np.arange(n_slots, dtype=np.float32),
        neighbors=neighbors.new_lists(k, n_slots) if plan.neighbors else neighbors.NO_LISTS,
        spare=np.zeros(min(round_up(n_columns, 2 * LANES), 2 * width), np.float32),
    )


def new_bounds(plan: Plan, sieve: Sieve, rows: np.ndarray) -> Bounds:
    k = len(sieve.center_slots)
    n_groups, n_rows = -(-k // sieve.group_size), round_up(len(rows), 64)
    return Bounds(
        labels=np.zeros(n_rows, np.int32),
        upper=np.zeros(0 if plan.search is lanes else n_rows, np.float32),
        # An odd number of cache lines apart, so that a row's bounds do not evict each other.
        lower=np.zeros((n_groups, n_rows + LANES), np.float32),
        centers=np.full((k, len(sieve.origin)), np.inf),
        drift=np.zeros(k, np.float32),
        group_drift=np.zeros(n_groups, np.float32),
        whole_vectors=lies_by_columns(rows) and k <= _MOST_FOR_WHOLE_VECTORS,
    )


def _frame(sample: np.ndarray) -> tuple[np.ndarray, float]:
    """The filter's origin and zoom.

    They come from medians, so that an outlier costs only itself the filter. The origin's values
    are cells, so any type that holds the rows holds it too.
    """
    origin = np.sort(sample, axis=0)[len(sample) // 2]
    reach = sorted(abs(sample - origin).max(axis=1).tolist())[len(sample) * 3 // 4]
    exponent = math.frexp(reach or abs(origin).max())[1]
    return origin, math.ldexp(1, -max(exponent, _LEAST_EXPONENT)) if abs(exponent) > 24 else 1.0


def _near_ones_together(centers: np.ndarray, members: np.ndarray, group_size: int) -> np.ndarray:
    """Order centres so that each group is compact: then most groups are far from any one row."""
    if len(members) <= group_size:
        return members
    spread = centers[members] - centers[members].mean(axis=0)
    spread /= abs(spread).max() or 1
    # A few steps of the power method come near enough to the widest direction.
    along = np.einsum("ij,j->i", spread, spread[0])
    for _ in range(2):
        along = np.einsum("ij,j->i", spread, np.einsum("i,ij->j", along, spread))
    halves = np.split(members[along.argsort()], [round_up(len(members) // 2, group_size)])
    return np.concatenate([_near_ones_together(centers, half, group_size) for half in halves])
