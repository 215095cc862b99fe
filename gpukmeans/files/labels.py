"""True classes, from an array or from a file of their own."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from gpukmeans.core.arrays import is_sparse
from gpukmeans.errors import InputError
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats.registry import format_of
from gpukmeans.files.formats.stored_arrays import Archive, StoredArray
from gpukmeans.support.atomic import StrPath

if TYPE_CHECKING:
    from gpukmeans.files.tables.grid import Grid


def labels_for_rows(
    labels: StrPath | int,
    n_rows: int,
    n_available: int,
    source: StrPath,
    files: Sequence[Path] = (),
) -> np.ndarray:
    """The labels in a file, for the first ``n_rows`` of the rows that ``source`` has."""
    y = labels_from_file(labels, [n_available, n_rows], source, files)
    return one_for_each_row(y, labels, n_rows, n_available, source)


def labels_from_file(
    labels: StrPath | int, lengths: list[int], source: StrPath, files: Sequence[Path] = ()
) -> np.ndarray:
    """``lengths`` are the counts that fit. A table that lists ``files`` is matched by name."""
    path = Path(str(labels))
    if not path.exists():
        raise InputError(
            f"{path} does not exist, and is no column or variable of {source}. Check its name."
        )
    # Words cannot show whether the first is a heading, but their count can.
    contents = format_of(path).open(path, Options(header=False))
    if isinstance(contents, StoredArray):
        return as_labels(contents.values, path)
    if isinstance(contents, Archive):
        return _labels_from_archive(contents, lengths)
    from gpukmeans.files.tables.labels import labels_from_table

    return labels_from_table(cast("Grid", contents), lengths, files)


def _labels_from_archive(archive: Archive, lengths: list[int]) -> np.ndarray:
    lists = [name for name, each in archive.variables.items() if each.n_axes == 1]
    fitting = [name for name in lists if archive.variables[name].size in lengths]
    if len(names := fitting or lists or list(archive.variables)) != 1:
        raise InputError(
            f"{archive.path} holds {archive.contents()}. Save the labels in a file of their own."
        )
    return as_labels(archive.load(names[0]), archive.path)


def as_labels(values: np.ndarray, source: StrPath) -> np.ndarray:
    """One class for each row: numbers or strings, flat or as a single row or column."""
    if values.dtype.kind not in "biufSU":
        raise InputError(
            f"{source} holds values of type {values.dtype}, which cannot be labels. "
            "Save an array of whole numbers or of strings."
        )
    if is_sparse(values) or sum(size != 1 for size in values.shape) > 1:
        raise InputError(
            f"{source} has shape {values.shape}, so it is not a list of labels. "
            "Save a flat array with one label for each row."
        )
    labels = values.flatten()  # A copy, since Windows locks a file for as long as it is mapped.
    if labels.dtype.kind == "f":
        if not (finite := np.isfinite(labels)).all():
            row = finite.argmin()
            raise InputError(
                f"{source} has {labels[row]} as the label of row {row}, counting from 0. "
                "Give that row a class, or remove it."
            )
        if (labels == labels.round()).all() and (abs(labels) < 2.0**53).all():
            return labels.astype(np.int64)
    if labels.dtype.kind in "iu" and labels.itemsize < 8:
        return labels.astype(np.int64)  # So that arithmetic on them does not wrap around.
    return np.strings.decode(labels, "utf-8", "replace") if labels.dtype.kind == "S" else labels


def one_for_each_row(
    y: np.ndarray, origin: object, n_rows: int, n_available: int, source: StrPath
) -> np.ndarray:
    if len(y) not in (n_available, n_rows):
        raise InputError(
            f"{origin} has {len(y):,} labels, but {source} has {n_available:,} rows. "
            "Give one label for each row."
        )
    return y[:n_rows]
