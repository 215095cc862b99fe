"""Which search and filter suit a job's shape, and the arrays that they need."""

import math
from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import numpy as np

from gpukmeans.backends.cpu.search import (
    elkan,
    filter_float32,
    filter_int8,
    filter_int16,
    hamerly,
    neighbors,
    yinyang,
    yinyang_int8,
)
from gpukmeans.backends.cpu.search.bounds import Bounds
from gpukmeans.backends.cpu.search.filter import LANES, LARGEST_CELL, Filter
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.byte_tiles import BYTE_PANEL
from gpukmeans.backends.cpu.simd.lowering import MULTIPLIES_BYTES, MULTIPLIES_PAIRS, REGISTER_BYTES
from gpukmeans.backends.cpu.storage import fits_float32, lies_by_columns, round_up

_MOST_FOR_ELKAN = 32
# One moving centre spoils its whole group's bound, so small groups spare most scores.
_MOST_GROUPS, _MOST_GROUPS_ONCE = 128, 32
_BOUNDS_BYTES = 1 << 28  # Or a sixteenth of the rows' size, if that is more.
_TERMS_FOR_A_BOUND = 4096  # Scoring fewer terms takes less time than keeping a bound on them.
_TERMS_IN_CACHE = 1 << 15

# Hamerly's search has one bound for all the centres, which costs more the wider the rows are.
_NARROW, _WIDEST_FOR_HAMERLY = 16, 96
_MOST_FOR_COLUMNS = 64
_MOST_FOR_WHOLE_VECTORS = 32

# With fewer columns or terms, an int8 stage saves less than its second scores cost.
_NARROWEST_FOR_INT8, _FEWEST_TERMS_FOR_INT8 = 96, 96_000
_CACHE_BYTES = 1 << 28  # Larger inputs are rounded to int8 afresh in each pass.

# Lists of neighbours take k^2 to make at each step, and a sort of the rows to use.
_FEWEST_NEIGHBORS, _ROWS_FOR_A_LIST, _ROWS_FOR_LISTS = 48, 128, 50_000

_SAMPLE_ROWS = 15
_LEAST_EXPONENT = -440  # The filter must not see differences that underflow in the reference.


class Plan(NamedTuple):
    search: ModuleType
    """``hamerly``, ``elkan``, ``yinyang`` or ``yinyang_int8``."""
    group_size: int
    quantized: bool
    """Whether the filter is int16, and not float32."""
    of_bytes: bool = False
    """Whether the rows are unscaled bytes, which int16 holds exactly."""
    neighbors: bool = False
    compact_groups: bool = False
    """Whether to put near centres in the same group."""
    caches_rows: bool = False
    """Whether to keep the rows in int8."""


def plan_for(rows: np.ndarray, scales: np.ndarray, is_l2: bool, k: int, once: bool) -> Plan:
    """A search that is used only ``once`` has nothing to gain from its bounds."""
    n_rows, n_columns = rows.shape
    of_bytes = rows.dtype == np.uint8 and not scales.size
    may_quantize = _may_quantize(n_columns, is_l2)
    affordable_groups = max(_BOUNDS_BYTES, rows.nbytes // 16) // (4 * n_rows)
    # Hamerly's search spends least on each row, and reads columns well. It counts slots in float32.
    narrow = n_columns < _NARROW and k < 1 << 23
    middling = n_columns <= _WIDEST_FOR_HAMERLY and k * n_columns <= 4 * _TERMS_FOR_A_BOUND
    if narrow or middling or (lies_by_columns(rows) and k <= _MOST_FOR_COLUMNS):
        many_rows = n_rows >= max(_ROWS_FOR_LISTS, _ROWS_FOR_A_LIST * k)
        listed = narrow and many_rows and _FEWEST_NEIGHBORS <= k <= neighbors.MOST_SLOTS
        return plan_for_hamerly(n_columns, is_l2, k)._replace(neighbors=listed)
    # A bound must save more than it costs, so narrow rows get fewer.
    if k <= min(_MOST_FOR_ELKAN, affordable_groups, rows[0].nbytes // 8):
        # With so few scores, quantising a row of floats pays only if the row is long.
        return Plan(elkan, 1, may_quantize and (of_bytes or n_columns >= 128), of_bytes)
    n_groups = k * n_columns // (_TERMS_IN_CACHE if once else _TERMS_FOR_A_BOUND)
    most_groups = min(_MOST_GROUPS_ONCE if once else _MOST_GROUPS, affordable_groups)
    group_size = -(-k // max(1, min(n_groups, most_groups, n_columns // 4)))
    if _suits_int8(n_columns, is_l2, k):
        group_size = round_up(group_size, BYTE_PANEL)
        caches_rows = not once and rows.size <= _CACHE_BYTES
        return Plan(
            yinyang_int8, group_size, False, compact_groups=not once, caches_rows=caches_rows
        )
    group_size = round_up(group_size, LANES)
    return Plan(yinyang, group_size, may_quantize, of_bytes, compact_groups=not once)


def plan_for_hamerly(n_columns: int, is_l2: bool, k: int) -> Plan:
    quantizes = _may_quantize(n_columns, is_l2) and n_columns >= 8 and k * n_columns >= 128
    return Plan(hamerly, round_up(k, hamerly.TILE), quantizes)


def _may_quantize(n_columns: int, is_l2: bool) -> bool:
    return MULTIPLIES_PAIRS and is_l2 and n_columns <= filter_int16.MOST_COLUMNS


def _suits_int8(n_columns: int, is_l2: bool, k: int) -> bool:
    is_wide = _NARROWEST_FOR_INT8 <= n_columns <= filter_int8.MOST_COLUMNS
    return MULTIPLIES_BYTES and is_l2 and is_wide and k * n_columns >= _FEWEST_TERMS_FOR_INT8


def new_filter(
    plan: Plan,
    rows: np.ndarray,
    scales: np.ndarray,
    is_l2: bool,
    sample: Callable[[slice], np.ndarray],
    centers: np.ndarray,
) -> Filter:
    """A filter with no centre packed yet. ``sample`` gives some scaled rows in float64."""
    k, n_columns = centers.shape
    in_panels = plan.search is yinyang
    n_slots = round_up(k, elkan.TILE if plan.search is elkan else plan.group_size)
    slot_centers = np.full(n_slots, -1, np.int32)
    slot_centers[:k] = np.arange(k)
    if plan.compact_groups:
        slot_centers[:k] = _near_ones_together(centers, np.arange(k), plan.group_size)
    origin, scale = _origin_and_scale(sample(slice(0, None, -(-len(rows) // _SAMPLE_ROWS))))
    in_float32 = fits_float32(rows) and not scales.size and scale == 1

    if plan.quantized:
        error_rates = filter_int16.error_rates_for(n_columns, plan.of_bytes)
        n_cells = -(-n_columns // 2)
    else:
        in_dots = plan.search in (elkan, yinyang_int8)
        longest_sum = 4 * n_columns // REGISTER_BYTES + 8 if in_dots else n_columns
        error_rates = filter_float32.error_rates_for(longest_sum, in_panels and is_l2)
        n_cells = n_columns
    caches_norms = plan.quantized and plan.search is not hamerly
    dtype = np.int32 if plan.quantized else np.float32
    width = n_cells if plan.search is hamerly else round_up(n_cells, 2 * LANES)
    packed = aligned((n_slots, width), dtype)
    packed[k:, :n_cells] = 0 if plan.quantized else LARGEST_CELL
    int8 = None
    if plan.search is yinyang_int8:
        int8 = filter_int8.Int8Stage.of(n_slots, n_columns, len(rows) * plan.caches_rows)
    return Filter(
        is_l2=is_l2,
        group_size=plan.group_size,
        slot_centers=slot_centers,
        center_slots=slot_centers[:k].argsort().astype(np.int32),
        origin=origin,
        origin_float32=origin[: n_columns * in_float32].astype(np.float32),
        origin_int16=origin[: n_columns * plan.of_bytes].astype(np.int16),
        scale=scale,
        error_rates=np.array(error_rates, np.float32),
        centers=packed,
        panels=aligned((n_slots // LANES * in_panels, n_cells, LANES), dtype),
        multipliers=np.zeros(n_slots, np.float32),
        offsets=np.full(n_slots, np.inf, np.float32),
        norms_and_steps=np.zeros((len(rows) if caches_norms else 0, 2), np.float32),
        slot_numbers=np.arange(n_slots, dtype=np.float32),
        neighbors=neighbors.new_lists(k, n_slots) if plan.neighbors else neighbors.NO_LISTS,
        buffer=np.zeros(min(round_up(n_columns, 2 * LANES), 2 * width), np.float32),
        int8=int8,
    )


def new_bounds(plan: Plan, filter_: Filter, rows: np.ndarray) -> Bounds:
    """Bounds that prove nothing, so that every row is active in the first pass."""
    k = len(filter_.center_slots)
    n_groups, n_rows = -(-k // filter_.group_size), round_up(len(rows), 64)
    return Bounds(
        labels=np.zeros(n_rows, np.int32),
        upper=np.zeros(0 if plan.search is hamerly else n_rows, np.float32),
        # An odd number of cache lines apart, so that a row's bounds do not evict each other.
        lower=np.zeros((n_groups, n_rows + LANES), np.float32),
        centers=np.full((k, len(filter_.origin)), np.inf),
        drift=np.zeros(max(k, LANES), np.float32),
        group_drift=np.zeros(n_groups, np.float32),
        whole_vectors=lies_by_columns(rows) and k <= _MOST_FOR_WHOLE_VECTORS,
    )


def _origin_and_scale(sample: np.ndarray) -> tuple[np.ndarray, float]:
    """The filter's origin and scale.

    They come from medians, so that an outlier sends only itself to the exact recheck. The origin's
    values are cells, so any type that holds the rows holds it too.
    """
    origin = np.sort(sample, axis=0)[len(sample) // 2].copy()  # A strided one would compile anew.
    spread = sorted(abs(sample - origin).max(axis=1).tolist())[len(sample) * 3 // 4]
    exponent = math.frexp(spread or abs(origin).max())[1]
    return origin, math.ldexp(1, -max(exponent, _LEAST_EXPONENT)) if abs(exponent) > 24 else 1.0


def _near_ones_together(centers: np.ndarray, members: np.ndarray, group_size: int) -> np.ndarray:
    """Order centres so that each group is compact: then most groups are far from any one row."""
    if len(members) <= group_size:
        return members
    spread = centers[members]
    spread -= spread.mean(axis=0)
    spread *= 1 / max(spread.max(), -spread.min(), 1e-300)
    # A few steps of the power method come near enough to the widest direction.
    along = np.einsum("ij,j->i", spread, spread[0])
    for _ in range(2):
        along = np.einsum("ij,j->i", spread, np.einsum("i,ij->j", along, spread))
    halves = np.split(members[along.argsort()], [round_up(len(members) // 2, group_size)])
    return np.concatenate([_near_ones_together(centers, half, group_size) for half in halves])
