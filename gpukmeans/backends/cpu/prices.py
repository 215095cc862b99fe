"""What some rows would cost at each of a few candidate centres, as seeding reckons cost."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu.jit import by_type, inline
from gpukmeans.backends.cpu.reference import reference
from gpukmeans.backends.cpu.storage import aligned, cell, factor, fits_float32, prefetch, round_up
from gpukmeans.backends.cpu.tiles import add_fused_square, add_magnitude
from gpukmeans.backends.cpu.vectors import (
    MULTIPLIES_PAIRS,
    VECTOR_BYTES,
    lanes_of,
    load,
    splat,
    total,
)
from gpukmeans.core.metric import Metric
from gpukmeans.core.points import COARSE_MASK

if TYPE_CHECKING:
    from gpukmeans.backends.cpu.points import CpuPoints

BLOCK = 128
"""Rows that are priced together."""

_WIDE = 20
_WIDEST_FOR_BYTES = (2**31 - 1) // 255**2
_AT_ONCE = 4
_AHEAD = 2


class Pricing(NamedTuple):
    """What turns a reference distance into a cost."""

    root: bool
    share: float

    @classmethod
    def of(cls, metric: Metric) -> Pricing:
        root = metric.power == 2 and not (metric.squared_cost or metric.unit_rows)
        return cls(root, 0.5 if metric.unit_rows else 1.0)


class Trial(NamedTuple):
    """Rows, and candidates to join their centres."""

    rows: np.ndarray
    scales: np.ndarray
    power: int
    candidates: np.ndarray
    lines: np.ndarray
    """For wide rows, the candidates again: padded, in the narrowest type that is exact."""
    error: float
    """Of a sum in that type, with ``underflow``."""
    underflow: float


class Narrow(NamedTuple):
    """One thread's working space. ``distances[c, i]`` is for candidate c and row ``picks[i]``."""

    picks: np.ndarray
    distances: np.ndarray
    column: np.ndarray


class Wide(NamedTuple):
    picks: np.ndarray
    distances: np.ndarray
    cells: np.ndarray
    line: np.ndarray
    """The same memory as ``cells``, in the type of the trial's lines."""


def new_trial(points: CpuPoints, candidates: np.ndarray) -> Trial:
    (rows, scales, _), power, (count, n_columns) = (
        points.kernel_data,
        points.metric.power,
        candidates.shape,
    )
    plain_bytes = rows.dtype == np.uint8 and not scales.size and n_columns <= _WIDEST_FOR_BYTES
    kind: Any = np.float32 if fits_float32(rows) and not scales.size else np.float64
    error, underflow = (n_columns / 8 + 16) * np.finfo(kind).eps, n_columns * np.finfo(kind).tiny
    if plain_bytes and power == 2 and MULTIPLIES_PAIRS:
        kind, error, underflow = np.int16, 0, 0
    lines = np.empty((0, 0), kind)
    if n_columns >= _WIDE:
        width = round_up(n_columns, VECTOR_BYTES // lines.itemsize)
        lines = aligned((round_up(count, _AT_ONCE), width), kind)
        lines[:count, :n_columns] = candidates
    lines = lines.view(np.int32) if kind is np.int16 and lines.size else lines
    return Trial(rows, scales, power, candidates, lines, float(error), float(underflow))


def new_space(trial: Trial) -> Narrow | Wide:
    picks = np.empty(BLOCK, np.intp)
    distances = np.empty((round_up(len(trial.candidates), _AT_ONCE), BLOCK))
    if not trial.lines.size:
        return Narrow(picks, distances, np.empty(BLOCK))
    line = aligned(trial.lines.shape[1:], trial.lines.dtype.type)
    return Wide(picks, distances, line.view(np.int16) if line.dtype == np.int32 else line, line)


@inline
def coarse(distance: float) -> float:
    return np.int64(np.float64(distance).view(np.int64) & COARSE_MASK).view(np.float64)


@inline
def price(pricing: Pricing, distance: float) -> float:
    return np.sqrt(coarse(distance)) if pricing.root else coarse(distance) * pricing.share


def _measure_narrow(trial: Trial, space: Narrow, count: int, first: int, last: int) -> None:
    """The reference itself, with a row in each lane. In few columns a filter would cost more."""
    picks, column = space.picks, space.column
    space.distances[first:last] = 0
    for j in range(trial.rows.shape[1]):
        for i in range(count):
            column[i] = cell(trial.rows, picks[i], j)
        for i in range(count if trial.scales.size else 0):
            column[i] *= trial.scales[picks[i]]
        for candidate in range(first, last):
            distances, c = space.distances[candidate], trial.candidates[candidate, j]
            for i in range(count):
                difference = column[i] - c
                distances[i] += difference * difference if trial.power == 2 else abs(difference)


def _measure_wide(trial: Trial, space: Wide, count: int, first: int, last: int) -> None:
    rows, picks, distances = trial.rows, space.picks, space.distances
    for i in range(count):
        prefetch(rows, picks[min(i + _AHEAD, count - 1)])
        row, scale = picks[i], factor(trial.scales, picks[i])
        if trial.scales.size:
            for j in range(rows.shape[1]):
                space.cells[j] = np.float64(cell(rows, row, j)) * scale
        else:
            for j in range(rows.shape[1]):
                space.cells[j] = cell(rows, row, j)
        for c in range(first - first % _AT_ONCE, last, _AT_ONCE):
            for offset, distance in enumerate(_four_sums(trial.lines, c, space.line, trial.power)):
                distances[np.uintp(c + offset), i] = distance
    for c in range(first, last):
        line, n_doubtful = distances[c], 0
        for i in range(count):
            n_doubtful += _is_doubtful(trial, line[i])
        for i in range(count if n_doubtful else 0):
            if _is_doubtful(trial, line[i]):
                scale = factor(trial.scales, picks[i])
                line[i] = reference(rows, picks[i], scale, trial.candidates, c, trial.power)


measure = by_type(
    lambda trial, space, *_: _measure_wide if space.instance_class is Wide else _measure_narrow,
    like=_measure_wide,
)
"""Fill in distances with the reference's first digits, for ``count`` picks and some candidates."""


@inline
def _is_doubtful(trial: Trial, distance: float) -> bool:
    doubt = distance * trial.error + trial.underflow
    return (coarse(distance - doubt) != coarse(distance + doubt)) | (distance == np.inf)


def _four_squares(lines: np.ndarray, first: int, line: np.ndarray, power: int) -> Any:
    return _four(add_fused_square, lines, first, line)


def _four_of_either(lines: np.ndarray, first: int, line: np.ndarray, power: int) -> Any:
    if power == 2:
        return _four(add_fused_square, lines, first, line)
    return _four(add_magnitude, lines, first, line)


_four_sums = by_type(
    lambda lines, *_: _four_squares if lines.dtype.name == "int32" else _four_of_either,
    like=_four_squares,
)


@inline
def _four(add_term: Any, lines: np.ndarray, first: int, line: np.ndarray) -> Any:
    width, lanes = len(line), lanes_of(load(line, 0))
    s0 = s1 = s2 = s3 = splat(line.dtype.type(0))
    for j in range(0, width, lanes):
        x, place = load(line, j), first * width + j
        s0 = add_term(s0, x, load(lines, place))
        s1 = add_term(s1, x, load(lines, place + width))
        s2 = add_term(s2, x, load(lines, place + 2 * width))
        s3 = add_term(s3, x, load(lines, place + 3 * width))
    return total(s0), total(s1), total(s2), total(s3)
