"""The filter's copy of the centres, in float32 or quantised to int16.

The filter sees a row or a centre x *transformed* to ``(x - origin) * scale``. The origin lies amid
the data, which keeps the digits that tell rows apart, and the scale is a power of two, which keeps
them in float32's range. To *pack* is to transform, convert and pad, as matrix kernels do.

A *slot* is a centre's position in the filter. Slots are in the centres' order, except that Yinyang
puts near centres side by side, and vacant slots at the end fill the last tile.

A tile kernel gives a *sum* over the columns for a row and a slot. A sum of differences is the score
itself. From a sum of products, the score is ``sum * multiplier * step + offset + norm``, where the
step and the norm are the row's. That is |x|^2 + |c|^2 - 2 x.c.
"""

from typing import Any, NamedTuple

import numpy as np

LANES = 16
ALL_LANES = (1 << LANES) - 1
EPSILON = 2.0**-24
INFINITY, ZERO, ONE = np.float32(np.inf), np.float32(0), np.float32(1)
UNDERFLOW = np.float32(1e-17)

# Beyond these, float32 could overflow. A row that is FAR is left to the exact recheck. A centre is
# clipped to LARGEST_CELL, so its scores still give lower bounds, but never an upper one.
LARGEST_CELL = 1e15
FAR = np.float32(1e14)


class Filter(NamedTuple):
    is_l2: bool
    group_size: int
    """This many adjacent slots share a lower bound."""
    slot_centers: np.ndarray
    """Shape (slots,): the centre in each slot, or -1."""
    center_slots: np.ndarray
    """Shape (k,): the slot of each centre."""
    origin: np.ndarray
    """Shape (d,), float64."""
    origin_float32: np.ndarray
    """The same, or empty if rows cannot be transformed in float32 alone."""
    origin_int16: np.ndarray
    """The same, or empty unless the rows are bytes that can be packed with no rounding."""
    scale: float
    error_rates: np.ndarray
    """See ``error_bounds``."""
    centers: np.ndarray
    """Shape (slots, width), padded with zeros: float32, or int32 that each hold two int16."""
    panels: np.ndarray
    """The same as (slots / LANES, unpadded width, LANES) for Yinyang, or else empty."""
    multipliers: np.ndarray
    """Shape (slots,): -2 times the centre's quantisation step (1 in float32), or 1 for L1."""
    offsets: np.ndarray
    """Shape (slots,): |c|^2 where sums are products, or else 0. Infinity marks a vacant slot."""
    norms_and_steps: np.ndarray
    """Shape (n, 2) or empty: a cache for quantised rows, with zeros for those not yet packed."""
    slot_numbers: np.ndarray
    """Shape (slots,): 0, 1, 2 and so on in float32, which are quicker to load than to convert."""
    neighbors: np.ndarray
    """Shape (k, slots + 1), or empty. See ``neighbors``."""
    buffer: np.ndarray
    """Scratch space for one centre in float32, before it is quantised."""
    int8: Any
    """A ``filter_int8.Int8Stage``, or None, which leaves its code out of the kernels."""


ROW_STATE = np.dtype(
    [
        ("row", np.intp),
        ("norm", np.float32),  # Its reference distance to the origin: |x|^2 for L2.
        ("step", np.float32),  # Its quantisation step, or 1.
        ("score_error", np.float32),  # This and the next are its error bound.
        ("distance_error", np.float32),
        ("slot", np.int32),  # Its best centre so far, with its group, score and upper bound.
        ("group", np.int32),
        ("score", np.float32),
        ("upper", np.float32),
    ],
    align=True,
)
"""What is known of a row while it is being searched. Functions take one as ``state``."""
