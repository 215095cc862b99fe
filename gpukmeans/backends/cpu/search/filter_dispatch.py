"""What the searches ask of a filter. The type of ``Filter.centers`` picks the one that answers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from gpukmeans.backends.cpu.jit import by_type, inline
from gpukmeans.backends.cpu.search import filter_float32, filter_int8, filter_int16
from gpukmeans.backends.cpu.search.error_bounds import error_bound_for, length
from gpukmeans.backends.cpu.search.filter import FAR, LANES, ZERO, Filter
from gpukmeans.backends.cpu.simd.cells import factor


def _either(for_floats: Callable[..., Any], for_integers: Callable[..., Any]) -> Any:
    def choose(filter_: Any, *_: Any) -> Any:
        centers = filter_[Filter._fields.index("centers")]
        return for_integers if centers.dtype == types.int32 else for_floats

    return by_type(choose)


def _copy_to_panel(filter_: Filter, slot: int) -> None:
    for j in range(filter_.panels.shape[1] if filter_.panels.size else 0):
        filter_.panels[slot // LANES, j, slot % LANES] = filter_.centers[slot, j]


def _panel_packer(filter_: Any, _: Any) -> Any:
    has_int8 = filter_[Filter._fields.index("int8")] != types.none
    return filter_int8.pack_panel if has_int8 else _copy_to_panel


pack_center = _either(filter_float32.pack_center, filter_int16.pack_center)
"""``(filter_, centers, center)``: write one centre to its slot, with its multiplier and offset."""

pack_panel = by_type(_panel_packer)
"""``(filter_, slot)``: write a packed centre to its panel, if there are panels."""

pack_row = _either(filter_float32.pack_row, filter_int16.pack_row)
"""``(filter_, rows, row, scale, packed, buffer)``: fill ``packed``. Returns the norm and step."""

score_slot = _either(filter_float32.score_slot, filter_int16.score_slot)
"""``(filter_, packed, state, slot)``: the score of one packed row against one slot."""

sum_panel = _either(filter_float32.sum_panel, filter_int16.sum_panel)
"""``(filter_, packed, indices, panel, sums, offset)``: a tile for Yinyang.

It writes the sums for the rows ``packed[indices[:PANEL_ROWS]]`` and the 16 slots of a panel to
``sums[:, offset : offset + LANES]``.
"""

sum_dot_tile = _either(filter_float32.sum_dot_tile, filter_int16.sum_dot_tile)
"""``(filter_, packed, slots, sums, lane, cursors)``: a tile for Elkan.

It writes the sum for row ``packed[i]`` and each slot of a tuple to ``sums[slot, lane + i]``.
"""

score_sums = _either(filter_float32.score_sums, filter_int16.score_sums)
"""``(filter_, sums, slot, norms, steps)``: the scores from one slot's vector of those sums."""

pack_lanes = _either(filter_float32.pack_lanes, filter_int16.pack_lanes)
"""``(filter_, columns, first, pairs)``: pack a vector of transformed rows, for Hamerly.

The rows are ``columns[:, first : first + LANES]``, and ``pairs`` is scratch space. It returns the
packed rows, a base to add to each of their scores, and their error bounds.
"""

score_lanes = _either(filter_float32.score_lanes, filter_int16.score_lanes)
"""``(filter_, packed, slots)``: those rows' scores less the base, a vector for each of 4 slots."""


@inline
def pack_with_error(
    filter_: Filter,
    rows: np.ndarray,
    scales: np.ndarray,
    state: Any,
    packed_row: Any,
    buffer: np.ndarray,
) -> None:
    """Pack the row ``state.row``, and note its norm, step and error bound in ``state``."""
    norm, step = pack_row(filter_, rows, state.row, factor(scales, state.row), packed_row, buffer)
    row_length = length(filter_.is_l2, norm)
    if not row_length < FAR:
        packed_row[:], norm = 0, ZERO
    state.norm, state.step = norm, step
    _, state.distance_error, state.score_error = error_bound_for(filter_, row_length, norm)
