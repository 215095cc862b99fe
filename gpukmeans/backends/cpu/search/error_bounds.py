"""From a filter's score to bounds on the true distance.

A score stands for the reference distance between a row x and a centre c, both transformed. Bounds
need the triangle inequality, so they are on the *length* |x - c|: the root of an L2 score, or an L1
score as it is. A score has three kinds of error, each with a rate in ``Filter.error_rates``:

* ``OF_DISTANCE`` times |x - c|, from rounding in the sum over the columns.
* ``OF_LENGTH`` times |x|, because rounding x and c moves them. The part that grows with |c| is
  covered too, by this rate and the first, since |c| <= |x| + |x - c|.
* ``OF_NORM`` times |x|^2, in the score itself, where that comes from |x|^2 + |c|^2 - 2 x.c.

So with the three rates a, b and r, the true length lies between these:

    length(score - r |x|^2) (1 - a) - b |x|
    length(score + r |x|^2) (1 + a) + b |x|

``filter_float32`` and ``filter_int16`` derive their rates. Each has room to spare for the rounding
of these bounds, and for that of the reference. A fourth entry, ``OF_CENTERS``, records how much of
a and b is there for quantised centres.

Each function takes one row's scalars, or vectors with a row in each lane.
"""

from typing import Any

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.search.filter import FAR, INFINITY, ONE, UNDERFLOW, ZERO, Filter
from gpukmeans.backends.cpu.simd.vectors import maximum, root, where_less

OF_DISTANCE, OF_LENGTH, OF_NORM, OF_CENTERS = range(4)


@inline
def length(is_l2: bool, score: Any) -> Any:
    return root(maximum(score, ZERO)) if is_l2 else score


@inline
def error_bound_for(filter_: Filter, row_length: Any, norm: Any) -> Any:
    """A row's error bound: a, b |x| and r |x|^2. ``norm`` is |x|^2 if the scores hold it, or 0."""
    in_distance = row_length * filter_.error_rates[OF_LENGTH] + UNDERFLOW
    return (
        filter_.error_rates[OF_DISTANCE],
        where_less(row_length, FAR, in_distance, INFINITY),
        norm * filter_.error_rates[OF_NORM],
    )


@inline
def error_bound_of(filter_: Filter, state: Any) -> Any:
    """The error bound that a ``ROW_STATE`` holds."""
    return filter_.error_rates[OF_DISTANCE], state.distance_error, state.score_error


@inline
def lower_bound(is_l2: bool, score: Any, error: Any) -> Any:
    rate, in_distance, in_score = error
    return maximum(length(is_l2, score - in_score) * (ONE - rate) - in_distance, ZERO)


@inline
def upper_bound(is_l2: bool, score: Any, error: Any) -> Any:
    rate, in_distance, in_score = error
    distance = length(is_l2, score + in_score)
    return where_less(distance, FAR, distance * (ONE + rate) + in_distance, INFINITY)
