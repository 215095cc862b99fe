"""The distances from some rows to a few candidate centres, right in the digits that count."""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import by_type, inline
from gpukmeans.backends.cpu.reference import reference
from gpukmeans.backends.cpu.seeding.prices import coarse
from gpukmeans.backends.cpu.simd.cells import cell, factor
from gpukmeans.backends.cpu.simd.columns import copy_columns, scaled
from gpukmeans.backends.cpu.simd.fetching import prefetch_picks
from gpukmeans.backends.cpu.simd.lines import LINE_ROWS, aim, line_magnitudes, line_squares
from gpukmeans.backends.cpu.simd.lowering import MULTIPLIES_PAIRS, REGISTER_BYTES
from gpukmeans.backends.cpu.simd.tiles import panel_fused_squares, panel_magnitudes
from gpukmeans.backends.cpu.simd.vectors import VECTOR_BYTES, lanes_of, splat, store
from gpukmeans.backends.cpu.storage import aligned, fits_float32, lies_by_columns, round_up

BLOCK = 64
"""Rows that are measured together."""

_WIDE = 64
_WIDEST_FOR_BYTES = (2**31 - 1) // 255**2
_AT_ONCE = 4


class Trial(NamedTuple):
    rows: np.ndarray
    scales: np.ndarray
    is_l2: bool
    candidates: np.ndarray
    lines: np.ndarray
    """The candidates again: padded, in the narrowest type that is exact."""
    error: float
    """Of a sum in that type, with ``underflow``."""
    underflow: float


class Narrow(NamedTuple):
    """One thread's working space. ``distances[c, i]`` is for candidate c and the block's row i."""

    distances: np.ndarray
    columns: np.ndarray


class Wide(NamedTuple):
    distances: np.ndarray
    staged: np.ndarray
    coming: np.ndarray


def new_trial(rows: np.ndarray, scales: np.ndarray, is_l2: bool, count: int) -> Trial:
    """With room for ``count`` candidates."""
    n_columns, wide = rows.shape[1], _is_wide(rows)
    plain_bytes = rows.dtype == np.uint8 and not scales.size and n_columns <= _WIDEST_FOR_BYTES
    word: np.dtype
    if wide and plain_bytes and is_l2 and MULTIPLIES_PAIRS:
        word, n_words, error, underflow = np.dtype(np.int32), -(-n_columns // 2), 0.0, 0.0
    else:
        limits = np.finfo(np.float32 if fits_float32(rows) and not scales.size else np.float64)
        word, n_words = limits.dtype, n_columns
        longest_sum = n_columns * word.itemsize / REGISTER_BYTES if wide else n_columns
        # The reference rounds too, and adds all the columns in one chain.
        error = (longest_sum + 16) * float(limits.eps) + n_columns * 2.0**-53
        underflow = n_columns * float(limits.tiny)
    shape = round_up(count, _AT_ONCE), round_up(n_words, VECTOR_BYTES // word.itemsize)
    candidates = np.empty((count, n_columns))
    return Trial(rows, scales, is_l2, candidates, aligned(shape, word.type), error, underflow)


def new_space(trial: Trial) -> Narrow | Wide:
    (count, width), word = trial.lines.shape, trial.lines.dtype.type
    distances = aligned((count, BLOCK), np.float64 if word is np.int32 else word)
    if _is_wide(trial.rows):
        return Wide(distances, aligned((LINE_ROWS, width), word), np.zeros(LINE_ROWS + 1, np.intp))
    return Narrow(distances, aligned((trial.rows.shape[1], BLOCK), word))


def _is_wide(rows: np.ndarray) -> bool:
    return rows.shape[1] >= _WIDE and not lies_by_columns(rows)


def _holds_pairs(lines: Any) -> bool:
    return lines.dtype.name == "int32"


def _write_floats(rows: np.ndarray, row: int, scale: float, lines: np.ndarray, line: int) -> None:
    out = lines[line]
    if scale == 1:
        for j in range(rows.shape[1]):
            out[j] = cell(rows, row, j)
    else:
        for j in range(rows.shape[1]):
            out[j] = np.float64(cell(rows, row, j)) * scale


def _write_pairs(rows: np.ndarray, row: int, scale: float, lines: np.ndarray, line: int) -> None:
    out = lines[line].view(np.int16)
    for j in range(rows.shape[1]):
        out[j] = cell(rows, row, j)


_write_line = by_type(lambda *types: _write_pairs if _holds_pairs(types[3]) else _write_floats)


@inline
def show_candidates(trial: Trial) -> None:
    """Take in candidates that have been written to ``trial.candidates``."""
    for c in range(len(trial.candidates)):
        _write_line(trial.candidates, c, 1.0, trial.lines, c)


def _measure_narrow(trial: Trial, space: Narrow, picks: np.ndarray, first: int, last: int) -> None:
    count, lines, columns = min(len(picks), BLOCK), trial.lines, space.columns
    zero = columns.dtype.type(0)
    copy_columns(trial.rows, picks[:count], zero, scaled, trial.scales, columns)
    lanes = lanes_of(splat(zero))
    for i in range(0, count, lanes):
        prefetch_picks(trial.rows, picks[BLOCK + i : BLOCK + i + lanes])
        for c in range(first & -_AT_ONCE, last, _AT_ONCE):
            four = c, c + 1, c + 2, c + 3
            if trial.is_l2:
                sums = panel_fused_squares(lines, four, columns, i, BLOCK, len(columns))
            else:
                sums = panel_magnitudes(lines, four, columns, i, BLOCK, len(columns))
            for offset, vector in enumerate(sums):
                store(space.distances, (c + offset) * BLOCK + i, vector)


def _measure_wide(trial: Trial, space: Wide, picks: np.ndarray, first: int, last: int) -> None:
    first &= -_AT_ONCE
    for i in range(0, min(len(picks), BLOCK), LINE_ROWS):
        for line in range(LINE_ROWS):
            row = picks[np.uintp(i + line)]
            _write_line(trial.rows, row, factor(trial.scales, row), space.staged, line)
        n_tiles = (last - first + _AT_ONCE - 1) // _AT_ONCE
        aim(space.coming, trial.rows, picks, i + LINE_ROWS, space.staged, n_tiles)
        for c in range(first, last, _AT_ONCE):
            _sum_lines(trial.lines, (c, c + 1, c + 2, c + 3), trial.is_l2, space, i)


measure = by_type(
    lambda trial, space, *_: _measure_wide if space.instance_class is Wide else _measure_narrow
)
"""Fill in distances for the first block of some padded picks, and candidates ``first:last``."""


def _sum_squares(lines: np.ndarray, slots: Any, is_l2: bool, space: Wide, place: int) -> None:
    line_squares(space.staged, lines, slots, space.distances, place, space.coming)


def _sum_either(lines: np.ndarray, slots: Any, is_l2: bool, space: Wide, place: int) -> None:
    if is_l2:
        line_squares(space.staged, lines, slots, space.distances, place, space.coming)
    else:
        line_magnitudes(space.staged, lines, slots, space.distances, place, space.coming)


_sum_lines = by_type(lambda lines, *_: _sum_squares if _holds_pairs(lines) else _sum_either)


@inline
def at_most(trial: Trial, distance: Any) -> Any:
    """The most that could be measured, in any rounding, where the reference gives a distance."""
    return distance * (1 + 2 * trial.error) + 2 * trial.underflow


@inline
def settled(trial: Trial, measured: float, row: int, candidate: int) -> float:
    """A distance with the reference's first digits."""
    doubt = measured * trial.error + trial.underflow
    if coarse(measured - doubt) == coarse(measured + doubt):  # Never so for infinity.
        return measured
    scale = factor(trial.scales, row)
    return reference(trial.rows, row, scale, trial.candidates, candidate, trial.is_l2)
