"""Labels and centres as .npy or, under any other name, as CSV with a header."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from gpukmeans.errors import InputError
from gpukmeans.files.atomic import Writer
from gpukmeans.files.sniff import StrPath

# CSV under one of these names would fail in whatever program opened it.
_OTHER_FORMATS = {".gz", ".json", ".mat", ".npz", ".parquet", ".png", ".tsv", ".xls", ".xlsx"}
_BLOCK_CELLS = 1 << 16


def check_table_name(path: StrPath) -> None:
    if (suffix := Path(path).suffix.lower()) in _OTHER_FORMATS:
        raise InputError(f"Cannot write {path} as {suffix}. End the name in .csv or .npy.")


def labels_writer(path: StrPath, labels: np.ndarray) -> Writer:
    """A writer for ``write_together``: each row's cluster, in input order."""
    return _table_writer(path, labels, ["cluster"])


def centers_writer(path: StrPath, centers: np.ndarray) -> Writer:
    """A writer for ``write_together``: row i is the centre of cluster i."""
    return _table_writer(path, centers, [f"x{column}" for column in range(centers.shape[1])])


def _table_writer(path: StrPath, values: np.ndarray, columns: Sequence[str]) -> Writer:
    check_table_name(path)
    if Path(path).suffix.lower() == ".npy":
        return lambda file: np.save(file, values, allow_pickle=False)
    return lambda file: _write_csv(file, values.reshape(len(values), -1), columns)


def _write_csv(file: BinaryIO, rows: np.ndarray, columns: Sequence[str]) -> None:
    file.write(f"{','.join(columns)}\n".encode())
    # repr is the shortest text that reads back as the same number. Formatting a block at a
    # time is many times faster than numpy.savetxt's call for each row.
    line = ",".join(["%r"] * len(columns)) + "\n"
    step = max(1, _BLOCK_CELLS // len(columns))
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        file.write((line * len(block) % tuple(block.ravel().tolist())).encode())
