"""What the searches ask of a filter. The type of a sieve's lines says which one answers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from gpukmeans.backends.cpu.jit import by_type, inline
from gpukmeans.backends.cpu.search import floats, integers
from gpukmeans.backends.cpu.search.sieve import FAR, UNDERFLOW, Sieve, length
from gpukmeans.backends.cpu.storage import factor


def _either(for_floats: Callable[..., Any], for_integers: Callable[..., Any]) -> Any:
    def choose(sieve: Any, *_: Any) -> Any:
        lines = sieve[Sieve._fields.index("lines")]
        return for_integers if lines.dtype == types.int32 else for_floats

    return by_type(choose, like=for_floats)


place = _either(floats.place, integers.place)
"""Write a centre's line, unit and offset. ``spare`` is a padded line of float32."""

score_slot = _either(floats.score_slot, integers.score_slot)

sum_panel = _either(floats.sum_panel, integers.sum_panel)
"""Store the sums for six staged rows and one panel in ``sums[:, place:]``."""

_stage = _either(floats.stage, integers.stage)


@inline
def stage(
    sieve: Sieve, rows: np.ndarray, scales: np.ndarray, record: Any, line: Any, spare: np.ndarray
) -> None:
    """Write the record's row to ``line`` as the filter sees it, and note its doubts."""
    size, unit = _stage(sieve, rows, record.row, factor(scales, record.row), line, spare)
    row_length = length(sieve.power, size)
    record.size, record.unit = size, unit
    record.distance_doubt = sieve.shares[1] * row_length + UNDERFLOW
    record.score_doubt = sieve.shares[2] * size
    if not row_length < FAR:
        line[:] = 0
        record.size = record.score_doubt = 0
        record.distance_doubt = 1e38
