"""Which search and filter suit a job's shape, and the space that they need."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpukmeans.backends.cpu.search import floats, integers
from gpukmeans.backends.cpu.search.bounds import SPAN, Bounds, Scratch
from gpukmeans.backends.cpu.search.sieve import LANES, LARGEST_CELL, RECORD, Sieve
from gpukmeans.backends.cpu.storage import aligned, fits_float32, round_up
from gpukmeans.backends.cpu.tiles import TILE_ROWS
from gpukmeans.backends.cpu.vectors import MULTIPLIES_PAIRS

_MOST_GROUPS = 32
_BOUNDS_BYTES = 1 << 28  # Or a sixteenth of the rows' size, if that is more.
_TERMS_FOR_A_BOUND = 4096
_WIDE = 48
_SAMPLE_ROWS = 15
_LEAST_EXPONENT = -440  # The filter must not see differences that underflow in the reference.


# The class of a thread's scratch space tells the kernel which search to compile.
class ForLanes(Scratch):
    pass


class ForFew(Scratch):
    pass


class ForPanels(Scratch):
    pass


class Plan(NamedTuple):
    search: type[Scratch]
    group_size: int
    integers: bool
    of_bytes: bool


def plan_for(rows: np.ndarray, scales: np.ndarray, power: int, k: int) -> Plan:
    n_columns = rows.shape[1]
    of_bytes = rows.dtype == np.uint8 and not scales.size
    may_round = MULTIPLIES_PAIRS and power == 2 and n_columns <= integers.MOST_COLUMNS
    most_groups = min(_MOST_GROUPS, max(_BOUNDS_BYTES, rows.nbytes // 16) // (4 * len(rows)))
    # A bound must save more than it costs, so narrow rows get fewer.
    if n_columns >= _WIDE and k <= min(most_groups, rows[0].nbytes // 8):
        # Rounding a row of floats repays itself on so few scores only if it is long.
        return Plan(ForFew, 1, may_round and (of_bytes or n_columns >= 128), of_bytes)
    # Lanes spend least on each row and most on each term. They count slots in float32.
    if (n_columns < 16 and k < 1 << 23) or (
        n_columns <= 64 and k * n_columns <= _TERMS_FOR_A_BOUND
    ):
        return Plan(ForLanes, round_up(k, TILE_ROWS), False, of_bytes)
    n_groups = max(1, min(most_groups, n_columns // 4, k * n_columns // _TERMS_FOR_A_BOUND))
    return Plan(ForPanels, round_up(-(-k // n_groups), LANES), may_round, of_bytes)


def new_sieve(
    plan: Plan,
    rows: np.ndarray,
    scales: np.ndarray,
    power: int,
    sample: Callable[[slice], np.ndarray],
    centers: np.ndarray,
) -> Sieve:
    """``sample`` gives some of the rows in float64, as the metric sees them."""
    k, n_columns = centers.shape
    in_panels = plan.search is not ForLanes
    n_slots = round_up(k, LANES if plan.search is ForFew else plan.group_size)
    slot_centers = np.full(n_slots, -1, np.int32)
    slot_centers[:k] = _neighbours_together(centers, np.arange(k), plan.group_size)
    origin, zoom = _frame(sample(slice(0, None, -(-len(rows) // _SAMPLE_ROWS))))
    short = fits_float32(rows) and not scales.size and zoom == 1

    if plan.integers:
        shares, n_words = integers.error_shares(n_columns, plan.of_bytes), -(-n_columns // 2)
    else:
        shares, n_words = floats.error_shares(n_columns, in_panels and power == 2), n_columns
    word = np.int32 if plan.integers else np.float32
    lines = aligned((n_slots, round_up(n_words, 2 * LANES)), word)
    lines[k:, :n_words] = 0 if plan.integers else LARGEST_CELL
    return Sieve(
        power=power,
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
    )


def new_bounds(sieve: Sieve, n_rows: int) -> Bounds:
    k = len(sieve.center_slots)
    n_groups = -(-k // sieve.group_size)
    return Bounds(
        labels=np.zeros(n_rows, np.int32),
        upper=np.zeros(n_rows, np.float32),
        # An odd number of cache lines apart, so that a row's bounds do not evict each other.
        lower=np.zeros((n_groups, round_up(n_rows, 2 * LANES) + LANES), np.float32),
        centers=np.full((k, len(sieve.origin)), np.inf),
        drift=np.zeros(k, np.float32),
        group_drift=np.zeros(n_groups, np.float32),
    )


def new_scratch(plan: Plan, sieve: Sieve) -> Scratch:
    n_columns, width = len(sieve.origin), sieve.lines.shape[1]
    # Panels need enough rows to fill their tiles, yet few enough to stay in the level 2 cache.
    n_lines = max(24, min(192, 65536 // width)) if plan.search is ForPanels else TILE_ROWS
    n_slots = len(sieve.lines) if plan.search is ForFew else plan.group_size
    sums = (n_columns, 7 * LANES) if plan.search is ForLanes else (TILE_ROWS, n_slots)
    return plan.search(
        active=np.empty(SPAN, np.intp),
        margins=np.zeros((3, SPAN), np.float32),
        records=np.zeros(n_lines, RECORD),
        staged=aligned((n_lines, width), sieve.lines.dtype.type),
        spare=np.zeros(round_up(n_columns, 2 * LANES), np.float32),
        picks=np.zeros(n_lines + TILE_ROWS, np.intp),
        sums=aligned(sums, sieve.lines.dtype.type),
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


def _neighbours_together(centers: np.ndarray, members: np.ndarray, group_size: int) -> np.ndarray:
    """Order centres so that each group is compact: then most groups are far from any one row."""
    if group_size == 1 or len(members) <= group_size:
        return members
    spread = centers[members] - centers[members].mean(axis=0)
    spread /= abs(spread).max() or 1
    # A few steps of the power method come near enough to the widest direction.
    along = np.einsum("ij,j->i", spread, spread[0])
    for _ in range(2):
        along = np.einsum("ij,j->i", spread, np.einsum("i,ij->j", along, spread))
    halves = np.split(members[along.argsort()], [round_up(len(members) // 2, group_size)])
    return np.concatenate([_neighbours_together(centers, half, group_size) for half in halves])
