"""Labels, points and centres as .npy or, under any other name, as CSV with a header."""

import codecs
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from gpukmeans.core.arrays import Array, is_dask, slices, to_host
from gpukmeans.errors import InputError
from gpukmeans.files.blocks import gathered
from gpukmeans.files.columns import distinct
from gpukmeans.files.dataset import Dataset
from gpukmeans.support.atomic import StrPath, Writer

# CSV under one of these names would fail in whatever program opened it.
_OTHER_FORMATS = {".gz", ".json", ".mat", ".npz", ".parquet", ".png", ".tsv", ".xls", ".xlsx"}
_BLOCK_CELLS = 1 << 16
_FORMULA = re.compile(r"(?![-+][\d.,]*(?:[eE][-+]?\d+)?\Z)(?:\s*[-+=@]|[\t\r])")
# Where Excel splits at semicolons, an unquoted one would start a new cell.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def check_table_name(path: StrPath) -> None:
    if (suffix := Path(path).suffix.lower()) in _OTHER_FORMATS:
        raise InputError(f"Cannot write {path} as {suffix}. End the name in .csv or .npy.")


def labels_writer(path: StrPath, labels: Array, data: Dataset | None = None) -> Writer:
    """A writer for ``write_together``: each input row's cluster, beside its identifying columns.

    A row that was left out of ``data`` has an empty cell, or -1 in a .npy file.
    """
    return _writer(path, gathered(labels), ["cluster"], data)


def points_writer(
    path: StrPath, points: Array, columns: Sequence[str], data: Dataset | None = None
) -> Writer:
    """Like ``labels_writer``, for projected points. A row left out is NaN in a .npy file."""
    return _writer(path, gathered(points), columns, data)


def centers_writer(path: StrPath, centers: Array, columns: Sequence[str] | None = None) -> Writer:
    """A writer for ``write_together``: row i is the centre of cluster i."""
    names = [f"x{place}" for place in range(centers.shape[1])] if columns is None else columns
    return _writer(path, to_host(centers), names, None)


def csv_cell(text: str) -> str:
    """Text as a cell that no spreadsheet takes for a formula."""
    if _FORMULA.match(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _writer(
    path: StrPath, values: np.ndarray, names: Sequence[str], data: Dataset | None
) -> Writer:
    check_table_name(path)
    kept = np.ones(len(values), bool) if data is None else data.kept
    if len(values) != kept.sum():
        raise InputError(f"There are {len(values):,} results for {kept.sum():,} rows of data.")
    if not kept.all():
        gap = np.nan if values.dtype.kind == "f" else -1
        found, values = values, np.full((len(kept), *values.shape[1:]), gap, values.dtype)
        values[kept] = found
    if Path(path).suffix.lower() == ".npy":
        return lambda file: _write_npy(file, values)
    identifiers = {} if data is None else data.identifiers
    identifiers = {
        name: to_host(each) if is_dask(each) else each for name, each in identifiers.items()
    }
    return lambda file: _write_csv(file, values.reshape(len(values), -1), names, kept, identifiers)


def _write_npy(file: BinaryIO, values: np.ndarray) -> None:
    """``numpy.save`` reports a full disk only as a count of bytes."""
    values = np.ascontiguousarray(values)
    npy_format.write_array_header_1_0(file, npy_format.header_data_from_array_1_0(values))
    file.write(values.data)


def _write_csv(
    file: BinaryIO,
    rows: np.ndarray,
    names: Sequence[str],
    kept: np.ndarray,
    identifiers: Mapping[str, Any],
) -> None:
    texts = [column.tolist() for column in identifiers.values()]
    # The results keep their names, even where an input column has the same one.
    headings = distinct([*names, *identifiers])
    headings = headings[len(names) :] + headings[: len(names)]
    if not all("".join(column).isascii() for column in (headings, *texts)):
        file.write(codecs.BOM_UTF8)  # Without it, Excel reads UTF-8 as a legacy encoding.
    header = ",".join(map(csv_cell, headings))
    # Excel takes a file that starts with a bare ID for the SYLK format.
    file.write((re.sub(r"^ID[^,]*", r'"\g<0>"', header) + "\n").encode())

    # repr is the shortest text that reads back as the same number. Formatting a block at a
    # time is many times faster than numpy.savetxt's call for each row.
    pattern = ",".join(["%r"] * len(names)) + "\n"
    empty = "," * (len(names) - 1) or ("" if texts else '""')  # Readers skip a blank line.
    for span in slices(len(rows), _BLOCK_CELLS // len(headings)):
        lines = (pattern * len(rows[span]) % tuple(rows[span].ravel().tolist())).splitlines()
        for row in np.flatnonzero(~kept[span]):
            lines[row] = empty
        cells = [map(csv_cell, column[span]) for column in texts]
        file.write(("\n".join(map(",".join, zip(*cells, lines, strict=True))) + "\n").encode())
