"""From a result of ``read``, a data frame or an array to the columns that were chosen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpukmeans.core.arrays import Array, is_dask, is_sparse, to_host
from gpukmeans.errors import InputError
from gpukmeans.files.blocks import map_blocks
from gpukmeans.files.columns import ColumnChoice
from gpukmeans.files.dataset import Dataset
from gpukmeans.files.reading import read_every_row
from gpukmeans.inputs.arrays import as_numbers, as_rows
from gpukmeans.inputs.frames import FRAME, has_names, is_frame
from gpukmeans.inputs.units import BLANK_LEVELS
from gpukmeans.support.wording import quote, some


def as_dataset(X: Any) -> Dataset:
    """A frame's columns get their roles as a file's do, but none of its rows is left out."""
    if isinstance(X, Dataset):
        return X
    if is_frame(X):
        return read_every_row(X)
    shape, rows = np.shape(X), as_rows(_flattened(X), lazy=True)
    width = rows.shape[1]
    columns = [f"x{place}" for place in range(width)]
    data = Dataset(rows, None, "X", ColumnChoice(None, range(width), width), columns)
    data.image_shape = shape[1:] if len(shape) in (3, 4) else None
    return data


def with_its_gaps(data: Dataset) -> Array:
    """``read`` fills gaps with the file's own means, where the fitted ones belong."""
    if data.filled is None:
        return data.X
    rows, columns = data.filled

    def emptied(block: np.ndarray, start: int) -> np.ndarray:
        own, block = slice(*rows.searchsorted([start, start + len(block)])), block.copy()
        block[rows[own] - start, columns[own]] = np.nan
        return block

    return map_blocks(emptied, data.X)


def chosen_values(X: Any, choice: ColumnChoice, levels: dict[int, list[str]]) -> Array:
    """The fitted columns of new rows, with NaN for a gap or a level that ``levels`` lacks."""
    if is_frame(X):
        if choice.names is None or not has_names(X):
            places = _locate(choice, None, width := len(X.columns), True, FRAME)
            choice = ColumnChoice(None, places, width, choice.formats)
        data = read_every_row(X, choice)
        return _recoded(data.X, data, range(len(choice.places)), levels)
    if not isinstance(X, Dataset):
        rows = _flattened(X)
        return as_rows(_take(rows, _locate(choice, None, rows.shape[1], True, "X")), lazy=True)
    places = _locate(choice, X.choice.names, X.X.shape[1], takes_all(X.choice), X.source)
    return _recoded(_take(with_its_gaps(X), places), X, places, levels)


def takes_all(choice: ColumnChoice) -> bool:
    return list(choice.places) == list(range(choice.width))


def _locate(
    choice: ColumnChoice, names: list[str] | None, width: int, as_stored: bool, source: str
) -> list[int]:
    """Where the fitted columns are among ``width`` columns, which may have been chosen already."""
    by_name = names is not None and choice.names is not None
    if not by_name and width == len(choice.places) and not (as_stored and width == choice.width):
        return list(range(width))
    if (places := choice.locate(names, width, source)) is None:
        listed = f": {some(choice.names)}" if choice.names else ""
        raise InputError(
            f"{source} has {width:,} columns, but the model was fitted on "
            f"{len(choice.places):,}{listed}. Give the same columns."
        )
    return list(places)


def _take(rows: Array, places: list[int]) -> Array:
    if places == list(range(rows.shape[1])):
        return rows
    return rows[:, places] if is_sparse(rows) else map_blocks(lambda b, _: b[:, places], rows)


def _recoded(
    rows: Array, data: Dataset, places: Sequence[int], levels: dict[int, list[str]]
) -> Array:
    """Each input numbers its own levels."""
    new_indices = {}
    for at, name in enumerate(data.columns[place] for place in places):
        if (at in levels) != (name in data.levels):
            raise InputError(
                f"Column {quote(name)} was {'a' if at in levels else 'no'} category at the fit, "
                f"unlike in {data.source}. Read it with the model's own read method."
            )
        if at in levels and data.levels[name] != levels[at]:
            fitted = {level: index for index, level in enumerate(levels[at])}
            # pandas reads a file's NA or None as a blank.
            if blanks := [fitted[text] for text in (*BLANK_LEVELS, "None") if text in fitted]:
                fitted = dict.fromkeys(BLANK_LEVELS, blanks[0]) | fitted
            new_indices[at] = np.array(
                [*(fitted.get(t, np.nan) for t in data.levels[name]), np.nan]
            )

    def recoded(block: np.ndarray, _start: int) -> np.ndarray:
        block = block.copy()
        for at, indices in new_indices.items():
            block[:, at] = indices[np.fmin(block[:, at], len(indices) - 1).astype(np.intp)]
        return block

    return map_blocks(recoded, rows) if new_indices else rows


def _flattened(X: Any) -> np.ndarray:
    if is_sparse(X):
        return as_rows(X)
    if is_dask(X):
        return as_rows(X.reshape(len(X), -1) if X.ndim > 2 else X, lazy=True)
    # Text may stand in columns that are not chosen.
    has_text = isinstance(X, list | np.ndarray) and np.asarray(X).dtype.kind in "OU"
    array = np.asarray(X, object) if has_text else to_host(as_numbers(X, "X"))
    return as_rows(array) if array.ndim < 2 else array.reshape(len(array), -1)
