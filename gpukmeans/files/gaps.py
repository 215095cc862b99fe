"""Missing cells: fill them, or leave their rows out."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from gpukmeans.core.arrays import Array, is_dask
from gpukmeans.errors import InputError, Parameter
from gpukmeans.files.blocks import fold, map_blocks
from gpukmeans.files.dataset import Dataset
from gpukmeans.support.wording import count, quote, some


def has_gaps(X: Array) -> bool:
    return X.dtype.kind == "f" and bool(np.isnan(X.min()))


def count_gaps(X: Array) -> int:
    if X.dtype.kind != "f":
        return 0
    return fold(lambda block, _: int(np.count_nonzero(np.isnan(block))), operator.add, X)


def column_means(X: Array) -> tuple[np.ndarray, bool]:
    """The mean of the cells that are there, or NaN for a column with none; and if any is not."""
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


def refuse_gaps(data: Dataset) -> None:
    if has_gaps(data.X):
        raise InputError(
            f"{data.source} has NaN at {first_cell(data, np.isnan)}. Mend the cell, or give ",
            Parameter("missing", "mean"),
            " to fill such cells or ",
            Parameter("missing", "drop"),
            " to leave out their rows.",
        )


def drop_or_fill(data: Dataset, missing: str, unwanted: dict[str, np.ndarray]) -> None:
    """Take the ``unwanted`` rows (masks, by reason) out of ``data``, and deal with its gaps."""
    if gaps := has_gaps(data.X):
        lacking = np.concatenate(fold(_gaps_in_each_row, operator.add, data.X))
        unwanted = {**unwanted, "most cells are missing": lacking > data.X.shape[1] // 2}
        if missing == "drop":
            unwanted["a cell is missing"] = lacking > 0
    _leave_out(data, unwanted)
    if gaps and missing == "mean":
        _fill(data)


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
