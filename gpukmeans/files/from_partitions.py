"""From a partitioned table to a data set whose rows are read by Dask's workers.

The first rows give the columns their roles. Wherever the whole table would have given others,
the user is asked.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import pyarrow as pa

from gpukmeans.errors import InputError, Parameter
from gpukmeans.files.columns import Index
from gpukmeans.files.dataset import WEIGHTS, Dataset, Options
from gpukmeans.files.formats.parquet import Partition, PartitionedTable, StoredColumn
from gpukmeans.files.from_table import NO_LABEL, SUMS_UP, interpret
from gpukmeans.files.labels import labels_for_rows
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.column import as_classes, present
from gpukmeans.files.tables.grid import Cells, as_text
from gpukmeans.files.tables.text_features import text_values
from gpukmeans.files.tables.totals import summary_rows, totals_among
from gpukmeans.inputs.text_columns import levels_of
from gpukmeans.inputs.units import MEASUREMENT
from gpukmeans.support.wording import quote

_MOST_SUMMARIES = 16


def interpret_partitions(table: PartitionedTable, options: Options) -> tuple[Dataset, dict]:
    """As ``interpret_grid``."""
    data, columns, *_ = interpret(table.head, replace(options, n_samples=None))
    stored = {column.name: table.columns[column.place] for column in columns}
    lazy = _LazyColumns(table.partitions, stored)
    texts = {c.name: c for c in columns if c.reason is None and c.raw_cells and c.format}
    for name in [*data.columns, *_left_out(data, WEIGHTS)]:
        if not stored[name].is_numeric and name not in texts:
            raise InputError(
                f"{data.source} stores column {quote(name)} as {stored[name].type}, and a table "
                "that is read in pieces needs numbers. Convert the column, or leave it out with ",
                Parameter("exclude"),
                ".",
            )
    if options.columns is None:
        excluded = Index(list(stored)).select(options.exclude, data.source)
        _check_roles(data, lazy, {columns[place].name for place in excluded})

    for name in data.levels:
        data.levels[name] = sorted(set().union(*lazy.map(lambda cells, _: levels_of(cells), name)))
    converters: dict[str, Callable] = {
        name: partial(text_values, column=column, levels=data.levels.get(name), options=options)
        for name, column in texts.items()
    }
    data.X, data.y = lazy.numbers(data.columns, converters).astype(data.X.dtype), None
    if data.weights is not None:
        data.weights = lazy.numbers(_left_out(data, WEIGHTS))[:, 0].compute()
    for name in data.identifiers:
        is_counter = data.left_out[name] in (roles.ROW_NUMBER, roles.R_INDEX)
        data.identifiers[name] = lazy.texts(name, is_counter)
    unwanted = {SUMS_UP: totals_among(data.X, _summaries(data, lazy))}
    if names := _left_out(data, roles.LABELS):
        y, gaps = as_classes(pa.concat_arrays(lazy.map(lambda cells, _: cells, names[0])))
        # A column that nobody named is taken for the labels only if every row has one.
        if options.labels is not None or not gaps.any():
            data.y, unwanted[NO_LABEL] = y, gaps
    elif options.labels is not None:
        data.y = labels_for_rows(options.labels, len(data.X), table.n_available, data.source)
    return data, unwanted


class _LazyColumns:
    """Whole columns by name, with a Dask task for each partition."""

    def __init__(self, partitions: list[Partition], stored: dict[str, StoredColumn]) -> None:
        self._partitions, self._stored = partitions, stored

    def numbers(self, names: list[str], converters: dict[str, Callable] | None = None) -> Any:
        """``converters`` turn the columns of text into numbers."""
        columns = {name: self._stored[name] for name in names}
        return self._array(partial(_numbers, columns, converters or {}), float, len(names))

    def texts(self, name: str, is_counter: bool) -> Any:
        return self._array(partial(_texts, self._stored[name], is_counter), object)

    def map(self, f: Callable[[Cells, int], Any], name: str) -> tuple:
        """``f(text, first_row)`` for each partition of a column."""
        column = self._stored[name]
        return dask.compute(*self._tasks(lambda p: f(as_text(*p.cells([column])), p.start)))

    def _array(self, read: Callable[[Partition], np.ndarray], dtype: type, *width: int) -> Any:
        pairs = zip(self._tasks(read), self._partitions, strict=True)
        return da.concatenate([da.from_delayed(t, (p.n_rows, *width), dtype) for t, p in pairs])

    def _tasks(self, f: Callable[[Partition], Any]) -> list:
        return [dask.delayed(f)(partition) for partition in self._partitions]


def _check_roles(head: Dataset, lazy: _LazyColumns, excluded: set[str]) -> None:
    def refusal(name: str, finding: str) -> InputError:
        return InputError(
            f"Column {quote(name)} of {head.source} {finding}. Leave it out with ",
            Parameter("exclude"),
            ", or name the features with ",
            Parameter("columns"),
            ".",
        )

    for name in _left_out(head, roles.EMPTY):
        if name not in excluded and any(lazy.map(lambda cells, _: len(present(cells)), name)):
            raise refusal(name, "is empty in the first rows, but not later")
    counters = _left_out(head, roles.ROW_NUMBER)
    formats = zip(head.columns, head.choice.formats or (), strict=False)
    texts = {name for name, form in formats if form != MEASUREMENT}
    starts = zip(head.columns, head.X[:100].T, strict=True)
    candidates = [
        name for name, start in starts if name not in texts and roles.may_count_rows(start)
    ]
    for name in (*counters, *candidates) if len(counters) + len(head.columns) > 1 else ():
        values = lazy.numbers([name])[:, 0]
        # Only a column with the right range is worth fetching.
        has_range = bool(np.ptp(values) == len(values) - 1)
        counts = has_range and roles.counts_rows(values.compute(), name)
        if counts != (name in counters):
            raise refusal(name, "numbers the rows" if counts else "numbers only the first rows")


def _summaries(data: Dataset, lazy: _LazyColumns) -> dict[int, str]:
    """The rows that are headed "Total" or the like."""
    found: dict[int, str] = {}
    for name in _left_out(data, roles.TEXT)[:1]:
        for each in lazy.map(_headings, name):
            found |= each
        if len(found) > _MOST_SUMMARIES:
            raise InputError(
                f"Column {quote(name)} of {data.source} heads many rows as totals or means. "
                "Remove those rows or, if they are data, give ",
                Parameter("exclude"),
                " for the column.",
            )
    return found


def _left_out(data: Dataset, reason: str) -> list[str]:
    return [name for name, why in data.left_out.items() if why == reason]


def _numbers(
    columns: dict[str, StoredColumn], converters: dict[str, Callable], partition: Partition
) -> np.ndarray:
    """Float64 rows, with NaN for a missing cell."""
    values = np.empty((len(columns), partition.n_rows))
    for row, name, cells in zip(values, columns, partition.cells([*columns.values()]), strict=True):
        if name in converters:
            row[:] = converters[name](as_text(cells), start=partition.start)
        else:
            row[:] = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        if (infinite := np.isinf(row)).any():
            raise InputError(
                f"{partition.path} has infinity in row {partition.start + infinite.argmax() + 1:,} "
                f"of the table, column {quote(name)}. Mend or empty the cell, or leave the "
                "column out with ",
                Parameter("exclude"),
                ".",
            )
    return np.ascontiguousarray(values.T)


def _texts(column: StoredColumn, is_counter: bool, partition: Partition) -> np.ndarray:
    (cells,) = partition.cells([column])
    cells = cells.cast(pa.int64(), safe=False) if is_counter else cells
    return as_text(cells).to_numpy(zero_copy_only=False)


def _headings(texts: Cells, start: int) -> dict[int, str]:
    rows = np.flatnonzero(summary_rows(texts))[: _MOST_SUMMARIES + 1]
    return {start + row: texts[row].as_py() for row in rows.tolist()}
