"""Missing cells: fill them, or leave their rows out."""

import numpy as np

from gpukmeans.core.arrays import slices
from gpukmeans.errors import InputError
from gpukmeans.files.dataset import Dataset
from gpukmeans.files.wording import count, quote, some

_BLOCK_CELLS = 1 << 18


def blocks_of(X: np.ndarray) -> list[slice]:
    return list(slices(len(X), _BLOCK_CELLS // max(X.shape[1], 1)))


def has_gaps(X: np.ndarray) -> bool:
    return X.dtype.kind == "f" and bool(np.isnan(X.min()))


def column_means(X: np.ndarray) -> np.ndarray:
    """The mean of the cells that are not missing, or NaN for a column with none."""
    sums, counts = np.zeros(X.shape[1]), np.full(X.shape[1], len(X))
    for rows in blocks_of(X):
        block = np.ascontiguousarray(X[rows])  # The order of a sum follows the layout.
        if has_gaps(block):
            counts -= np.isnan(block).sum(axis=0)
            block = np.where(np.isnan(block), 0, block)
        sums += block.sum(axis=0, dtype=np.float64)
    with np.errstate(invalid="ignore"):
        return np.divide(sums, counts)


def settle_rows(data: Dataset, missing: str, unwanted: dict[str, np.ndarray]) -> None:
    """Take the ``unwanted`` rows (masks, by reason) out of ``data``, and deal with its gaps."""
    if gaps := has_gaps(data.X):
        lacking = np.concatenate([np.isnan(data.X[rows]).sum(axis=1) for rows in blocks_of(data.X)])
        unwanted = {**unwanted, "most cells are missing": 2 * lacking > data.X.shape[1]}
        if missing == "drop":
            unwanted["a cell is missing"] = lacking > 0
    _leave_out(data, unwanted)
    if gaps and missing == "mean":
        _fill(data)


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
            "Leave out the emptiest columns with --exclude."
        )
    if not kept.all():
        data.X = data.X[kept]
        data.y = None if data.y is None else data.y[kept]


def _fill(data: Dataset) -> None:
    rows, columns = np.divmod(np.flatnonzero(np.isnan(data.X)), data.X.shape[1])
    if not len(rows):
        return
    means = column_means(data.X)
    if empty := [quote(data.columns[place]) for place in np.flatnonzero(np.isnan(means))]:
        raise InputError(
            f"{data.source} has no values in column {some(empty)}. Leave it out with --exclude."
        )
    data.X = np.require(data.X, requirements="W")
    data.X[rows, columns] = means[columns]
    data.filled = rows, columns
    n_rows = 1 + int(np.count_nonzero(np.diff(rows)))
    places, counts = np.unique(columns, return_counts=True)
    each = (f"{data.columns[place]} ({n:,})" for place, n in zip(places, counts, strict=True))
    data.notes.append(
        f"Filled {count(len(rows), 'missing cell')} in {count(n_rows, 'row')} with "
        f"the column's mean: {some(each, 20)}."
    )
