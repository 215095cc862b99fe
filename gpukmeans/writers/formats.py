"""The format that an output's name asks for."""

from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format

from gpukmeans.errors import InputError
from gpukmeans.support.atomic import StrPath

TYPED = (".xlsx", ".parquet")
"""The formats in which a number is not text."""

# CSV under one of these names would fail in whatever program opened it.
_OTHER_FORMATS = {".gz", ".json", ".mat", ".npz", ".png", ".tsv", ".xls"}
_MOST_SHEET_ROWS = 1_048_575


def suffix_of(path: StrPath) -> str:
    return Path(path).suffix.lower()


def check_table_name(path: StrPath, n_rows: int = 0) -> None:
    """Refuse a format that is not written, or that cannot hold ``n_rows``."""
    if (suffix := suffix_of(path)) in _OTHER_FORMATS:
        raise InputError(
            f"Cannot write {path} as {suffix}. End the name in .csv, .xlsx, .parquet or .npy."
        )
    if suffix == ".xlsx" and n_rows > _MOST_SHEET_ROWS:
        raise InputError(
            f"Cannot write {n_rows:,} rows to {path}, since a sheet holds {_MOST_SHEET_ROWS:,}. "
            "End the name in .csv or .parquet."
        )


def write_table(file: BinaryIO, suffix: str, batches: Callable[[], Iterable[Any]]) -> None:
    """Any suffix but these two gives CSV. The libraries are slow to import."""
    if suffix == ".xlsx":
        from gpukmeans.writers.workbook import write_workbook

        write_workbook(file, batches())
    elif suffix == ".parquet":
        from pyarrow.parquet import ParquetWriter

        first = next(rest := iter(batches()))
        with ParquetWriter(file, first.schema) as writer:
            for table in chain([first], rest):
                writer.write_table(table)
    else:
        from gpukmeans.writers.delimited import write_csv

        write_csv(file, batches)


def write_npy(file: BinaryIO, values: np.ndarray) -> None:
    """``numpy.save`` reports a full disk only as a count of bytes."""
    values = np.ascontiguousarray(values)
    npy_format.write_array_header_1_0(file, npy_format.header_data_from_array_1_0(values))
    file.write(values.data)
