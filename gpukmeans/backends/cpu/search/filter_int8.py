"""A first stage in int8 for the float32 filter, for L2 only. It gives lower bounds alone.

A transformed row x and centre c are each rounded to whole multiples of a *step* of their own, which
is 1/127 of their largest cell. Call the results x' and c'. By the triangle inequality,

    |x - c| >= |x' - c'| - |x - x'| - |c - c'|

The last two terms are *errors*, which ``_quantize`` measures for each row and each centre. They are
typically under 1% of |x| and |c|, which rules out all but a few centres.

The first term is the root of |x'|^2 + |c'|^2 - 2 x'.c'. Its sums over the columns are exact, and
the float32 arithmetic on them is off by under 12 eps of each of the three parts. Since
2 |x'.c'| <= |x'|^2 + |c'|^2, taking 32 eps from each of the two norms keeps the total too low.
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import inline
from gpukmeans.backends.cpu.search.error_bounds import length
from gpukmeans.backends.cpu.search.filter import EPSILON, LANES, ONE, UNDERFLOW, ZERO, Filter
from gpukmeans.backends.cpu.simd.alignment import aligned
from gpukmeans.backends.cpu.simd.byte_tiles import BYTE_PANEL
from gpukmeans.backends.cpu.simd.cells import view_as
from gpukmeans.backends.cpu.simd.lowering import BYTE_OFFSET
from gpukmeans.backends.cpu.simd.vectors import (
    add_product,
    as_floats,
    greatest,
    load,
    magnitude,
    maximum,
    rounded,
    splat,
    store,
    total,
)

MOST_COLUMNS = 16_384
"""Up to here, float32 holds each lane's sum of squared bytes exactly, and int32 every product."""

_LARGEST_INT8 = np.float32(127)
_NORM_SHRINK = np.float32(1 - 32 * EPSILON)
_ERROR_GROW, _ERROR_OF_LENGTH = np.float32(1.01), np.float32(16 * EPSILON)

QUANTIZED_ROW = np.dtype(
    [
        ("step", np.float32),
        ("norm", np.float32),  # A little under |x'|^2.
        ("error", np.float32),  # A little over |x - x'|.
        ("correction", np.int32),  # It takes ``BYTE_OFFSET`` back out of the row's products.
    ],
    align=True,
)
"""What goes with a row's bytes. Functions take one as ``row``."""


class Int8Stage(NamedTuple):
    """Bytes are held four to a *word*, which is an int32."""

    panels: np.ndarray
    """Shape (slots / BYTE_PANEL, d / 4, BYTE_PANEL): the centres' words, with ``BYTE_OFFSET``."""
    multipliers: np.ndarray
    """Shape (slots,): -2 times the centre's step."""
    norms: np.ndarray
    """Shape (slots,): a little under |c'|^2. Infinity marks a vacant slot."""
    errors: np.ndarray
    """Shape (slots,): a little over |c - c'|."""
    cached_words: np.ndarray
    """Shape (n or 0, padded d / 4): a cache for the rows' words."""
    cached_rows: np.ndarray
    """Shape (n or 0,), of ``QUANTIZED_ROW``. A step of 0 marks a row that is not yet cached."""

    @classmethod
    def of(cls, n_slots: int, n_columns: int, n_cached: int) -> "Int8Stage":
        n_words = -(-n_columns // 4)
        return cls(
            panels=aligned((n_slots // BYTE_PANEL, n_words, BYTE_PANEL), np.int32),
            multipliers=aligned((n_slots,), np.float32),
            norms=np.full(n_slots, np.inf, np.float32),
            errors=aligned((n_slots,), np.float32),
            cached_words=aligned((n_cached, -(-n_words // LANES) * LANES), np.int32),
            cached_rows=np.zeros(n_cached, QUANTIZED_ROW),
        )


def pack_panel(filter_: Filter, slot: int) -> None:
    stage, words = filter_.int8, view_as(filter_.buffer, np.int32)
    step, stage.norms[slot], stage.errors[slot], _ = _quantize(filter_.centers[slot], words)
    stage.multipliers[slot] = -2 * step
    for j in range(stage.panels.shape[1]):
        # To flip a byte's top bit is to add 128.
        stage.panels[slot // BYTE_PANEL, j, slot % BYTE_PANEL] = words[j] ^ BYTE_OFFSET * 0x01010101


@inline
def quantize_row(packed: np.ndarray, words: np.ndarray, row: Any) -> None:
    """Write a packed float32 row to ``words``, and fill in its ``QUANTIZED_ROW``."""
    row.step, row.norm, row.error, cell_sum = _quantize(packed, words)
    row.correction = -BYTE_OFFSET * np.int32(cell_sum)


@inline
def scores_at(stage: Int8Stage, sums: Any, row: Any, slot: int) -> Any:
    """A little under |x' - c'|^2, for the slots from ``slot`` on, from their vector of ``sums``."""
    products = as_floats(sums + row.correction) * row.step
    return add_product(load(stage.norms, slot), products, load(stage.multipliers, slot)) + row.norm


@inline
def lower_bound(score: Any, row: Any, center_error: Any) -> Any:
    """A lower bound on the true length, which may be negative. It is infinite at a vacant slot."""
    return length(True, score) - (center_error + row.error)


@inline
def _quantize(values: np.ndarray, words: np.ndarray) -> Any:
    """Round padded ``values`` into ``words``. Returns the step, norm and error, and the bytes' sum.

    The error has 1% to spare for its own rounding. It also has 16 eps of the length, for the
    rounding in the transform, in the division by the step, and in ``lower_bound``.
    """
    largest = splat(UNDERFLOW)
    for j in range(0, len(values), LANES):
        largest = maximum(magnitude(load(values, j)), largest)
    step = greatest(largest) / _LARGEST_INT8
    cells, per_step = view_as(words, np.int8), ONE / step
    sums = squares = errors = splat(ZERO)
    for j in range(0, len(values), LANES):
        in_steps = load(values, j) * per_step
        whole = rounded(in_steps)
        store(cells, j, whole)
        sums, squares = sums + whole, add_product(squares, whole, whole)
        errors = add_product(errors, in_steps - whole, in_steps - whole)
    square = total(squares)
    error = np.sqrt(total(errors)) * _ERROR_GROW + np.sqrt(square) * _ERROR_OF_LENGTH
    return step, square * step * step * _NORM_SHRINK, error * step + UNDERFLOW, total(sums)
