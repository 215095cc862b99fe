"""The centres as a filter sees them, and the limits that its scores set on true distances.

Rows and centres are first moved by an origin amid the data, which keeps their digits, and scaled
by a power of two, which keeps their range. A score stands for the reference distance between x and
c so moved. Its errors are of three kinds, which ``floats`` and ``integers`` each work out:

* a share of the distance;
* a share of |x|, because rounding x and c moves them, and |c| <= |x| + |x - c|;
* a share of |x|^2 in the score itself, where that comes from |x|^2 + |c|^2 - 2 x.c.

Each share has room to spare for the rounding of the limits, and for that of the reference.
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.simd.vectors import maximum, root, where_less

LANES = 16
ALL_LANES = (1 << LANES) - 1
EPSILON = 2.0**-24
INFINITY, ZERO, ONE = np.float32(np.inf), np.float32(0), np.float32(1)
UNDERFLOW = np.float32(1e-17)

# Beyond these sizes, float32 could overflow. Such a row is left to the reference. Such a centre is
# replaced by a nearer one, whose scores still set lower limits, but never an upper one.
LARGEST_CELL = 1e15
FAR = np.float32(1e14)


DISTANCE, LENGTH, SIZE, CENTERS = range(4)


class Sieve(NamedTuple):
    """Each centre has a slot, and ``group_size`` slots in a row share a lower bound."""

    is_l2: bool
    group_size: int
    slot_centers: np.ndarray
    """The centre in each slot, or -1."""
    center_slots: np.ndarray
    origin: np.ndarray
    short_origin: np.ndarray
    """The origin as float32, or empty if rows cannot be moved in float32 alone."""
    byte_origin: np.ndarray
    """The origin as int16, or empty if the rows are not plain bytes."""
    zoom: float
    shares: np.ndarray
    """The three kinds of error, and then the part of the first two that rounded centres add."""
    lines: np.ndarray
    """A line for each slot, padded with zeros: float32, or int32 that each hold two int16."""
    panels: np.ndarray
    """The same, as ``tiles`` lays them out, if the search needs that."""
    units: np.ndarray
    """What one in a slot's sum is worth: -2 times the step of its line, or 1 for magnitudes."""
    offsets: np.ndarray
    """What a slot adds to its sum: |c|^2 or 0, or infinity if the slot is vacant."""
    measures: np.ndarray
    """The size and unit of each row that has been rounded to a line, or zeros."""
    slot_numbers: np.ndarray
    """0, 1, 2 and so on in float32, which are quicker to load than to convert."""
    neighbors: np.ndarray
    """A list for each centre, or none. See ``neighbors``."""
    spare: np.ndarray
    """A padded line of float32, for placing a centre."""


RECORD = np.dtype(
    [
        ("row", np.intp),
        ("size", np.float32),  # The row's score for the origin.
        ("unit", np.float32),  # The step of its staged cells.
        ("score_doubt", np.float32),
        ("distance_doubt", np.float32),
        ("slot", np.int32),  # The best so far, with its group, score and upper bound.
        ("group", np.int32),
        ("score", np.float32),
        ("upper", np.float32),
    ],
    align=True,
)
"""What is known of a row while it is being searched."""


# Each of these takes one row's scalars, or vectors with a row in each lane.


@inline
def length(is_l2: bool, score: Any) -> Any:
    return score if not is_l2 else root(maximum(score, ZERO))


@inline
def doubts_for(sieve: Sieve, row_length: Any, size: Any) -> Any:
    """The three kinds of error. ``size`` is the |x|^2 that the scores hold, if they do."""
    in_distance = row_length * sieve.shares[LENGTH] + UNDERFLOW
    return (
        sieve.shares[DISTANCE],
        where_less(row_length, FAR, in_distance, INFINITY),
        size * sieve.shares[SIZE],
    )


@inline
def doubts_of(sieve: Sieve, record: Any) -> Any:
    return sieve.shares[DISTANCE], record.distance_doubt, record.score_doubt


@inline
def lower_limit(is_l2: bool, score: Any, doubts: Any) -> Any:
    share, in_distance, in_score = doubts
    return maximum(length(is_l2, score - in_score) * (ONE - share) - in_distance, ZERO)


@inline
def upper_limit(is_l2: bool, score: Any, doubts: Any) -> Any:
    share, in_distance, in_score = doubts
    distance = length(is_l2, score + in_score)
    return where_less(distance, FAR, distance * (ONE + share) + in_distance, INFINITY)
