"""Parquet as a Dask array, whose pieces are read by whoever works on them.

The ordinary reader gives the columns their roles, from the first rows. Wherever the whole table
would have had it decide otherwise, the user is asked.
"""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gpukmeans.errors import InputError
from gpukmeans.files.columns import Index
from gpukmeans.files.dataset import Dataset, Options
from gpukmeans.files.gaps import settle_rows
from gpukmeans.files.labels import labels_from_file, one_for_each_row
from gpukmeans.files.pieces import Piece, pieces_of
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.assembly import from_table
from gpukmeans.files.tables.column import as_classes, present
from gpukmeans.files.tables.grid import as_text
from gpukmeans.files.tables.totals import summary_rows, totals_among
from gpukmeans.support.dask_client import check_workers
from gpukmeans.support.wording import quote

_HEAD_ROWS = 10_000
_MOST_SUMMARIES = 16


def from_parquet(path: Path, parts: list[Path], options: Options) -> Dataset:
    pieces, n_available = pieces_of(parts, options.n_samples, path)
    check_workers(["pyarrow"], parts)
    head, labels = _head(pieces), options.labels
    in_a_file = Path(str(labels)).is_file() and not Index(head.column_names).find(str(labels))
    first = _read_head(head, path, options, in_a_file)
    _check_types(first, pieces[0]._replace(n_rows=1), path)
    if options.columns is None:
        _check_roles(first, pieces, path, _excluded(first, options, path))

    X = _lazy(pieces, partial(Piece.numbers, names=first.columns), float, len(first.columns))
    data = Dataset(X, None, str(path), first.choice, first.columns, first.left_out, is_table=True)
    # What was said of the columns holds. Each reason for leaving out rows had a note after that.
    data.notes = first.notes[: len(first.notes) - len(first.rows_left_out)]
    for name in first.identifiers:
        whole_numbers = first.left_out[name] in (roles.ROW_NUMBER, roles.R_INDEX)
        data.identifiers[name] = _lazy(pieces, partial(_texts, name, whole_numbers), object)
    unwanted = {"the values sum up other rows": totals_among(X, _summaries(data, pieces))}
    if in_a_file and labels is not None:
        y = labels_from_file(labels, [n_available, len(X)], path)
        data.y = one_for_each_row(y, labels, len(X), n_available, path)
    elif names := _left_out(data, roles.LABELS):
        y, gaps = as_classes(pa.concat_arrays(_from_each(pieces, names[0], _as_texts)))
        # A column that nobody named is taken for the labels only if every row has one.
        if labels is not None or not gaps.any():
            data.y, unwanted["the label is missing"] = y, gaps
    settle_rows(data, options.missing, unwanted)
    return data


def _head(pieces: list[Piece]) -> pa.Table:
    early = [piece for piece in pieces if piece.start < _HEAD_ROWS]
    return pa.concat_tables(each.head(min(each.n_rows, _HEAD_ROWS - each.start)) for each in early)


def _read_head(head: pa.Table, path: Path, options: Options, labels_in_a_file: bool) -> Dataset:
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(head, copy := Path(folder, "head"))
        if labels_in_a_file:  # Any of the right length keep a column from being taken for them.
            np.save(labels := Path(folder, "labels.npy"), np.zeros(len(head), int))
            options = replace(options, labels=labels)
        try:
            return from_table(copy, "parquet", replace(options, n_samples=None, missing="keep"))
        except InputError as error:
            raise type(error)(str(error).replace(str(copy), str(path))) from None


def _excluded(first: Dataset, options: Options, path: Path) -> set[str]:
    """An empty column is left out as empty, even if the user excluded it."""
    features, others = (
        dict(zip(first.choice.places, first.columns, strict=True)),
        iter(first.left_out),
    )
    names = [features.get(place) or next(others, "") for place in range(first.choice.width)]
    return {names[place] for place in Index(names).select(options.exclude, str(path))}


def _check_types(first: Dataset, piece: Piece, path: Path) -> None:
    numeric = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
    for name, cells in zip(first.columns, piece.cells(first.columns), strict=True):
        if not any(is_kind(cells.type) for is_kind in numeric):
            raise InputError(
                f"{path} stores column {quote(name)} as {cells.type}, and a table that is read in "
                "pieces needs numbers. Convert the column, or leave it out with --exclude."
            )


def _check_roles(first: Dataset, pieces: list[Piece], path: Path, excluded: set[str]) -> None:
    def refuse(name: str, finding: str) -> InputError:
        return InputError(
            f"Column {quote(name)} of {path} {finding}. Leave it out with --exclude, "
            "or name the features with --columns."
        )

    for name in _left_out(first, roles.EMPTY):
        if name not in excluded and any(
            _from_each(pieces, name, lambda cells, _: len(present(_as_texts(cells))))
        ):
            raise refuse(name, "is empty in the first rows, but not later")
    counters = _left_out(first, roles.ROW_NUMBER)
    starts = zip(first.columns, first.X[:100].T, strict=True)
    suspects = [name for name, start in starts if roles.may_count_rows(start)]
    for name in (*counters, *suspects) if len(counters) + len(first.columns) > 1 else ():
        values = _lazy(pieces, partial(Piece.numbers, names=[name]), float, 1)[:, 0]
        # Only a column with the right range is worth fetching.
        counts = bool(np.ptp(values) == len(values) - 1) and roles.counts_rows(
            values.compute(), name
        )
        if counts != (name in counters):
            raise refuse(name, "numbers the rows" if counts else "numbers only the first rows")


def _summaries(data: Dataset, pieces: list[Piece]) -> dict[int, str]:
    """The rows that are headed "Total" or the like."""
    found: dict[int, str] = {}
    for name in _left_out(data, roles.TEXT)[:1]:
        for each in _from_each(pieces, name, _headings):
            found |= each
        if len(found) > _MOST_SUMMARIES:
            raise InputError(
                f"Column {quote(name)} of {data.source} heads many rows as totals or means. "
                "Remove those rows or, if they are data, give --exclude for the column."
            )
    return found


def _left_out(data: Dataset, reason: str) -> list[str]:
    return [name for name, why in data.left_out.items() if why == reason]


def _lazy(pieces: list[Piece], read: Callable[[Piece], Any], dtype: type, *width: int) -> Any:
    return da.concatenate(
        [
            da.from_delayed(dask.delayed(partial(read, piece))(), (piece.n_rows, *width), dtype)
            for piece in pieces
        ]
    )


def _from_each(pieces: list[Piece], name: str, f: Callable[[Any, int], Any]) -> tuple:
    def answer(piece: Piece) -> Any:
        return f(piece.cells([name])[0], piece.start)

    return dask.compute(*(dask.delayed(partial(answer, piece))() for piece in pieces))


def _as_texts(cells: Any, _start: int = 0) -> Any:
    if pa.types.is_nested(cells.type) or "binary" in str(cells.type):
        return pa.repeat("", len(cells))
    return as_text(cells).fill_null("")


def _texts(name: str, whole_numbers: bool, piece: Piece) -> np.ndarray:
    (cells,) = piece.cells([name])
    cells = cells.cast(pa.int64(), safe=False) if whole_numbers else cells
    return _as_texts(cells).to_numpy(zero_copy_only=False)


def _headings(cells: Any, start: int) -> dict[int, str]:
    rows = np.flatnonzero(summary_rows(texts := _as_texts(cells)))[: _MOST_SUMMARIES + 1]
    return {start + row: texts[row].as_py() for row in rows.tolist()}
