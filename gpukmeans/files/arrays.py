"""Read an array file of any known format as rows to cluster, or as their true classes."""

from pathlib import Path

import numpy as np

from gpukmeans.errors import InputError
from gpukmeans.files.idx import read_idx
from gpukmeans.files.npy import read_npy
from gpukmeans.files.sniff import (
    GZIP_MAGIC,
    IDX_MAGIC,
    NPY_MAGIC,
    StrPath,
    first_bytes,
    wrong_format,
)


def read_rows(path: StrPath) -> np.ndarray:
    """Read an (n, d) array. Each image of a stack is a row, and a flat array is one feature."""
    values = _read_array(Path(path))
    if values.dtype.kind not in "biuf":
        raise InputError(
            f"{path} holds values of type {values.dtype}, which cannot be clustered. "
            "Save an array of real numbers."
        )
    if values.ndim == 0 or values.size == 0:
        raise InputError(
            f"{path} has no rows to cluster: its shape is {values.shape}. "
            "Save an array with a row for each sample and a column for each feature."
        )
    return values.reshape(len(values), -1)


def read_labels(path: StrPath) -> np.ndarray:
    """Read one class for each row: numbers or strings, flat or as a single row or column."""
    values = _read_array(Path(path))
    if values.dtype.kind not in "biufSU":
        raise InputError(
            f"{path} holds values of type {values.dtype}, which cannot be labels. "
            "Save an array of whole numbers or of strings."
        )
    if sum(size != 1 for size in values.shape) > 1:
        raise InputError(
            f"{path} has shape {values.shape}, so it is not a list of labels. "
            "Save a flat array with one label for each row."
        )
    labels = values.reshape(-1)
    if labels.dtype.kind == "f" and not (finite := np.isfinite(labels)).all():
        row = finite.argmin()
        raise InputError(
            f"{path} has {labels[row]} as the label of row {row}, counting from 0. "
            "Give that row a class, or remove it."
        )
    return np.strings.decode(labels, "utf-8", "replace") if labels.dtype.kind == "S" else labels


def _read_array(path: Path) -> np.ndarray:
    head = first_bytes(path)
    if head.startswith(NPY_MAGIC) or path.suffix.lower() == ".npy":
        return read_npy(path)
    if head.startswith((IDX_MAGIC, GZIP_MAGIC)) or path.suffix.lower() == ".gz":
        return read_idx(path)
    raise wrong_format(path, head, "a .npy or IDX file", "Convert it to .npy with numpy.save.")
