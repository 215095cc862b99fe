"""Where the filters stand to look at the rows."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpukmeans.backends.cuda.launch import ceil_div, real_for
from gpukmeans.core.arrays import Array, to_host

if TYPE_CHECKING:
    from gpukmeans.backends.cuda.points import CudaPoints

_SAMPLE_ROWS = 31
_CHUNK = 64
_MOST_DOUBLINGS = 490  # Any more would magnify what the reference loses to underflow.


class Frame(NamedTuple):
    """A cell is seen as ``cell * zoom + shifts[column]``. Only speed depends on the choice."""

    zoom: float
    shifts: Array

    @classmethod
    def of(cls, points: CudaPoints) -> Frame:
        n_rows, n_columns = points.shape
        shifts = np.zeros(ceil_div(n_columns, _CHUNK) * _CHUNK, real_for(points.rows.dtype))
        if points.holds_bytes:
            return cls(1.0, points.xp.zeros(len(shifts), shifts.dtype))

        # Medians, so that outliers have no say.
        sample = to_host(points.take(slice(0, None, ceil_div(n_rows, _SAMPLE_ROWS))))
        origin = np.sort(sample, axis=0)[len(sample) // 2]
        spreads = np.sort(abs(sample - origin).max(axis=1))
        spreads = spreads[spreads > 0]
        spread = spreads[len(spreads) // 2] if len(spreads) else points.extent.largest
        most = min(_MOST_DOUBLINGS, np.finfo(shifts.dtype).maxexp - 2)
        zoom = math.ldexp(1.0, max(-most, min(-math.frexp(spread)[1], most)))
        # Rows about zero stay where they are, and then halves need no rounding at all.
        if abs(origin).max() > spread / 2:
            with np.errstate(over="ignore"):
                shifts[:n_columns] = -origin * zoom
        return cls(zoom, points.xp.asarray(shifts))
