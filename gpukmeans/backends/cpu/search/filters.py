"""What the searches ask of a filter. The type of a sieve's lines says which one answers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from gpukmeans.backends.cpu.jit import by_type, inline
from gpukmeans.backends.cpu.search import floats, integers
from gpukmeans.backends.cpu.search.sieve import FAR, ZERO, Sieve, doubts_for, length
from gpukmeans.backends.cpu.simd.cells import factor


def _either(for_floats: Callable[..., Any], for_integers: Callable[..., Any]) -> Any:
    def choose(sieve: Any, *_: Any) -> Any:
        lines = sieve[Sieve._fields.index("lines")]
        return for_integers if lines.dtype == types.int32 else for_floats

    return by_type(choose)


place = _either(floats.place, integers.place)
"""Write a centre's line, unit and offset."""

stage_line = _either(floats.stage_line, integers.stage_line)
"""Write a row to a line as the filter sees it. Returns its size and its unit."""

score_slot = _either(floats.score_slot, integers.score_slot)

sum_panel = _either(floats.sum_panel, integers.sum_panel)
"""Store the sums for six staged rows and one panel in ``sums[:, place:]``."""

sum_lines = _either(floats.sum_lines, integers.sum_lines)
"""A line tile, for some staged rows and a tuple of slots."""

score_sums = _either(floats.score_sums, integers.score_sums)
"""The scores from a vector of those sums, for one slot."""

stage_lanes = _either(floats.stage_lanes, integers.stage_lanes)
"""Ready a vector of moved rows. Returns it, what to add to each score, and the doubts."""

score_lanes = _either(floats.score_lanes, integers.score_lanes)
"""A vector of scores, less that base, for each of four slots."""


@inline
def stage(
    sieve: Sieve, rows: np.ndarray, scales: np.ndarray, record: Any, line: Any, spare: np.ndarray
) -> None:
    """``stage_line`` for the record's row, with a note of its doubts."""
    size, unit = stage_line(sieve, rows, record.row, factor(scales, record.row), line, spare)
    row_length = length(sieve.is_l2, size)
    if not row_length < FAR:
        line[:], size = 0, ZERO
    record.size, record.unit = size, unit
    _, record.distance_doubt, record.score_doubt = doubts_for(sieve, row_length, size)
