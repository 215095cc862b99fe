"""Labels, points and centres as .npy, .xlsx, .parquet or, under any other name, CSV."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from gpukmeans.core.arrays import Array, to_host
from gpukmeans.errors import InputError
from gpukmeans.files.blocks import gathered
from gpukmeans.files.columns import distinct
from gpukmeans.files.dataset import Dataset
from gpukmeans.files.tables.numbers import MISSING
from gpukmeans.support.atomic import StrPath, Writer
from gpukmeans.writers.formats import TYPED, check_table_name, suffix_of, write_npy, write_table


def labels_writer(
    path: StrPath, labels: Array, data: Dataset | None = None, distances: Array | None = None
) -> Writer:
    """A writer for ``write_together``: the input's table, then each row's cluster and distance.

    A row that was left out of ``data`` has empty cells. A .npy file has only the labels, or -1.
    """
    labels = gathered(labels)
    more = {} if distances is None else {"distance": gathered(distances)}
    return _writer(path, labels, {"cluster": labels, **more}, data)


def points_writer(
    path: StrPath, points: Array, columns: Sequence[str], data: Dataset | None = None
) -> Writer:
    """Like ``labels_writer``, for projected points. A row left out is NaN in a .npy file."""
    points = gathered(points)
    return _writer(path, points, dict(zip(columns, points.T, strict=True)), data)


def centers_writer(
    path: StrPath, centers: Array, columns: Sequence[str] | Mapping[str, list] | None = None
) -> Writer:
    """Row i is the centre of cluster i. ``columns`` has names, or ``Preparation.readable``."""
    centers = to_host(centers)
    if not isinstance(columns, Mapping):
        names = [f"x{place}" for place in range(centers.shape[1])] if columns is None else columns
        return points_writer(path, centers, distinct(names))
    return _writer(path, centers, {name: np.array(each) for name, each in columns.items()}, None)


def _writer(
    path: StrPath, values: np.ndarray, results: dict[str, np.ndarray], data: Dataset | None
) -> Writer:
    kept, suffix = np.ones(len(values), bool) if data is None else data.kept, suffix_of(path)
    check_table_name(path, len(kept))
    if len(values) != kept.sum():
        raise InputError(f"There are {len(values):,} results for {kept.sum():,} rows of data.")
    if suffix == ".npy":
        return lambda file: write_npy(file, _for_every_row(values, kept))
    return lambda file: write_table(file, suffix, partial(_batches, results, kept, data, suffix))


def _for_every_row(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    if kept.all():
        return values
    gap = np.nan if values.dtype.kind == "f" else -1
    every = np.full((len(kept), *values.shape[1:]), gap, values.dtype)
    every[kept] = values
    return every


def _batches(
    results: dict[str, np.ndarray], kept: np.ndarray, data: Dataset | None, suffix: str
) -> Iterator[Any]:
    import pyarrow as pa

    from gpukmeans.writers.cells import with_numbers

    inputs: Iterable[Any]
    if data is None or data.read_again is None:
        inputs = [pa.table({} if data is None else data.identifiers)]
    elif suffix in TYPED and not data.has_types:
        inputs = [with_numbers(data.table(), MISSING, data.decimal)]
    else:
        inputs = data.batches()
    start, results = 0, {name: _for_every_row(each, kept) for name, each in results.items()}
    for table in inputs:
        # A table without columns has no length.
        rows = slice(start, start := start + len(table) if table.num_columns else len(kept))
        added = [pa.array(each[rows], mask=~kept[rows]) for each in results.values()]
        # The results keep their names, even where an input column has the same one.
        names = distinct([*results, *table.column_names])
        yield pa.table([*table.columns, *added], [*names[len(results) :], *results])
        if start == len(kept):
            return
