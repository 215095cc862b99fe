"""Missing cells: fill them, or leave their rows out."""

import operator
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from gpukmeans.core.arrays import Array, is_dask, is_sparse
from gpukmeans.errors import InputError, Message, Parameter
from gpukmeans.files.blocks import fold, map_blocks
from gpukmeans.files.dataset import Dataset, Options
from gpukmeans.inputs.units import MEASUREMENT
from gpukmeans.support.wording import count, quote, some

_SAMPLE_CELLS = 1 << 18
_CODE = re.compile(r"-\d+|-?9{2,}(\.\d+)?")


def has_gaps(X: Array) -> bool:
    return X.dtype.kind == "f" and bool(np.isnan(X.min()))


def count_gaps(X: Array) -> int:
    if X.dtype.kind != "f" or is_sparse(X):
        return 0
    return fold(lambda block, _: int(np.count_nonzero(np.isnan(block))), operator.add, X)


def column_means(X: Array) -> tuple[np.ndarray, bool]:
    """The mean of the cells that are there, or NaN for a column with none; and if any is not."""
    if is_sparse(X):
        return np.bincount(X.indices, X.data, X.shape[1]) / X.shape[0], False
    with np.errstate(invalid="ignore", over="ignore"):
        sums, counts = fold(_sums_and_counts, operator.add, X)
        return sums / counts, bool((counts < len(X)).any())


def filled(X: Array, values: np.ndarray) -> Array:
    """A copy with each column's gaps set to its value."""
    values = values.astype(X.dtype)
    return map_blocks(lambda block, _: np.where(np.isnan(block), values, block), X)


def first_cell(data: Dataset, test: Callable[[np.ndarray], np.ndarray]) -> str | None:
    """Where the first cell that passes ``test`` lies in the input, in words."""
    found = fold(partial(_cells, test, 1), lambda first, later: first or later, data.X)
    if not found:
        return None
    row, column = divmod(int(found[0][0]), data.X.shape[1])
    row = int(np.flatnonzero(data.kept)[row]) if data.rows_left_out else row
    named = f", {quote(data.columns[column])}" if data.choice.names else ""
    return f"row {row}, column {data.choice.places[column]}{named} (counting from 0)"


def codes_as_gaps(X: Array, codes: Sequence[str], formats: Sequence[str] | None) -> Array:
    """A copy with NaN for the codes in its measurements. A category's index is never a code."""
    if not (numbers := _numbers_among(codes)):
        return X
    # A code such as -99.9 was stored as the nearest number of the array's own type.
    stored = np.array(numbers, X.dtype if X.dtype.kind == "f" else float)
    is_measured, gap = np.equal(formats or MEASUREMENT, MEASUREMENT), np.float32("nan")
    return map_blocks(lambda rows, _: np.where(np.isin(rows, stored) & is_measured, gap, rows), X)


def hint_at_codes(data: Dataset, declared: Sequence[str]) -> list[str]:
    """A code such as -999 is repeated, and is farther from the rest than they are wide."""
    if data.image_shape:
        return []
    sample, found = data.X[:: 1 + data.X.size // _SAMPLE_CELLS], dict[str, list[str]]()
    for sign in (1, -1):
        values = sign * sample
        lowest = np.fmin.reduce(values)
        rest = np.where(is_lowest := values == lowest, np.nan, values)
        low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
        is_far = (low - lowest > high - low) & (low < high) & (is_lowest.sum(axis=0) > 1)
        for at in np.flatnonzero(is_far & (abs(lowest) >= 9)):
            code = f"{sign * lowest[at]:.10g}"
            if _CODE.fullmatch(code) and float(code) not in _numbers_among(declared):
                found.setdefault(code, []).append(data.columns[at])
    return [
        Message(
            f"{code} is repeated in {some(names, 5)}, far from all other values. "
            "If it stands for a missing value, give ",
            Parameter("na", code),
            ".",
        )
        for code, names in list(found.items())[:3]
    ]


def refuse_gaps(data: Dataset) -> None:
    X: Array = data.X
    if is_sparse(X):
        if not (finite := np.isfinite(X.data)).all():
            row = X.indptr.searchsorted(at := finite.argmin(), "right") - 1
            raise InputError(
                f"{data.source} has {X.data[at]} in row {row} (counting from 0), and the "
                "cells of a sparse matrix are never filled. Mend the cell."
            )
    elif has_gaps(data.X):
        raise InputError(
            f"{data.source} has NaN at {first_cell(data, np.isnan)}. Mend the cell, or give ",
            Parameter("missing", "mean"),
            " to fill such cells or ",
            Parameter("missing", "drop"),
            " to leave out their rows.",
        )


def drop_or_fill(data: Dataset, options: Options, unwanted: dict[str, np.ndarray]) -> None:
    """Take the ``unwanted`` rows (masks, by reason) out of ``data``, and deal with its gaps."""
    missing = options.missing
    data.X = codes_as_gaps(data.X, options.na, data.choice.formats)
    if gaps := has_gaps(data.X):
        lacking = np.concatenate(fold(_gaps_in_each_row, operator.add, data.X))
        unwanted = {**unwanted, "most cells are missing": lacking > data.X.shape[1] // 2}
        if missing == "drop":
            unwanted["a cell is missing"] = lacking > 0
    _leave_out(data, unwanted)
    if gaps and missing == "mean":
        _fill(data)


def _numbers_among(codes: Sequence[str]) -> list[float]:
    numbers = []
    for code in codes:
        with suppress(ValueError):
            numbers.append(float(code))
    return numbers


def _sums_and_counts(block: np.ndarray, _start: int) -> np.ndarray:
    counts = np.full(block.shape[1], len(block))
    if has_gaps(block):
        counts -= np.isnan(block).sum(axis=0)
        block = np.where(np.isnan(block), 0, block)
    with np.errstate(invalid="ignore", over="ignore"):
        return np.stack([block.sum(axis=0, dtype=np.float64), counts])


def _gaps_in_each_row(block: np.ndarray, _start: int) -> list[np.ndarray]:
    return [np.isnan(block).sum(axis=1, dtype=np.min_scalar_type(block.shape[1]))]


def _cells(test: Callable, most: int | None, block: np.ndarray, start: int) -> list[np.ndarray]:
    """The flat indices, in the whole, of the cells that pass; or nothing."""
    found = np.flatnonzero(test(block))[:most]
    return [start * block.shape[1] + found] if len(found) else []


def _leave_out(data: Dataset, unwanted: dict[str, np.ndarray]) -> None:
    kept = np.ones(len(data.X), bool)
    for reason, mask in unwanted.items():
        if len(rows := np.flatnonzero(mask & kept)):
            kept[rows] = False
            data.rows_left_out[reason] = rows
            which = f"row{'s' * (len(rows) > 1)} {some(rows + 1, 8)}"
            data.notes.append(f"Left out {count(len(rows), 'row')} where {reason}: {which}.")
    if not kept.any():
        raise InputError(
            f"No row of {data.source} is left, since in each {' or '.join(data.rows_left_out)}. "
            "Leave out the emptiest columns with ",
            Parameter("exclude"),
            ".",
        )
    if not kept.all():
        data.X = map_blocks(lambda block, _: block, data.X, without=np.flatnonzero(~kept))
        data.y = None if data.y is None else data.y[kept]
        data.weights = None if data.weights is None else data.weights[kept]


def _fill(data: Dataset) -> None:
    if not (found := fold(partial(_cells, np.isnan, None), operator.add, data.X)):
        return
    rows, columns = np.divmod(np.concatenate(found), data.X.shape[1])
    means, _ = column_means(data.X)
    if empty := [quote(data.columns[place]) for place in np.flatnonzero(np.isnan(means))]:
        raise InputError(
            f"{data.source} has no values in column {some(empty)}. Leave it out with ",
            Parameter("exclude"),
            ".",
        )
    if is_dask(data.X) or not data.X.flags.writeable:
        data.X = filled(data.X, means)
    else:
        data.X[rows, columns] = means[columns]
    data.filled = rows, columns
    n_rows = 1 + int(np.count_nonzero(np.diff(rows)))
    places, counts = np.unique(columns, return_counts=True)
    each = (f"{data.columns[place]} ({n:,})" for place, n in zip(places, counts, strict=True))
    data.notes.append(
        f"Filled {count(len(rows), 'missing cell')} in {count(n_rows, 'row')} with "
        f"the column's mean: {some(each, 20)}."
    )
