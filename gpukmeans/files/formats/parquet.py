"""Parquet, read whole or as partitions for Dask's workers. Both take the same columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpukmeans.errors import InputError
from gpukmeans.files.columns import distinct
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats.folders import parquet_parts
from gpukmeans.files.limits import check_size, rows_to_take
from gpukmeans.files.sniff import damaged
from gpukmeans.files.tables.grid import Block, Cells, Grid, as_text
from gpukmeans.inputs.frames import FRAME, as_arrow, has_names
from gpukmeans.support.dask_client import check_workers, require_dask
from gpukmeans.support.wording import quote

_LISTS_MEASURED = 1024
_HEAD_ROWS = 10_000
_BLOCK_CELLS = 1 << 21
_PARTITION_CELLS = 1 << 22
_RAGGED = "lists of different lengths"


class StoredColumn(NamedTuple):
    """Where a column lies: in a field, or at one ``item`` of a field of lists."""

    field: str
    type: pa.DataType
    list_lengths: frozenset[int] = frozenset()
    item: int | None = None

    @property
    def is_numeric(self) -> bool:
        return _is_numeric(self.type)


class Partition(NamedTuple):
    """Consecutive row groups of one file. ``start`` is their first row in the whole table."""

    path: Path
    row_groups: list[int]
    start: int
    n_rows: int

    def cells(self, columns: Sequence[StoredColumn]) -> list[Cells]:
        fields = list(dict.fromkeys(column.field for column in columns))
        with _opened(self.path) as file:
            table = file.read_row_groups(self.row_groups, fields)[: self.n_rows]
            return _cells(table, columns, self.path)


class PartitionedTable(NamedTuple):
    partitions: list[Partition]
    """Those that hold the rows asked for."""
    n_available: int
    columns: list[StoredColumn]
    head: Grid
    """The first rows, from which the columns get their roles."""


def open_parquet(path: Path) -> Grid:
    with _opened(path) as file:
        check_size(path, (file.metadata.num_rows, file.metadata.num_columns), 8)
        n_rows = max(1024, _BLOCK_CELLS // max(file.metadata.num_columns, 1))
    return _grid(path, _infer_columns([path]), _batches([path], n_rows), [path])


def open_frame(frame: Any) -> Grid:
    """A data frame has Arrow's types, as a Parquet file does."""
    table, path = as_arrow(frame), Path(FRAME)
    table = table.rename_columns(distinct(table.column_names))
    columns = _columns_of(table.schema, lambda name: _list_lengths(table[name].combine_chunks()))
    grid = _grid(path, columns, iter([table]), [])
    grid.stored = partial(
        list, [table.select([c.field for c in columns.values() if c.item is None])]
    )
    grid.names = grid.names if has_names(frame) else None
    return grid


def open_partitions(path: Path, options: Options) -> PartitionedTable:
    """A Parquet file, or a folder of parts."""
    require_dask(f"Reading {path} in pieces")
    parts = parquet_parts(path) if path.is_dir() else [path]
    if not (every := list(_partitions(parts))):
        raise InputError(f"{path} has no rows. Check that it was saved whole.")
    n_available = every[-1].start + every[-1].n_rows
    n_rows = rows_to_take(options.n_samples, n_available, path)
    check_workers(["pyarrow"], parts)
    columns = _infer_columns(list(dict.fromkeys(each.path for each in every)))
    head = _grid(path, columns, _head(_first_rows(every, min(n_rows, _HEAD_ROWS))), parts)
    return PartitionedTable(_first_rows(every, n_rows), n_available, [*columns.values()], head)


def _infer_columns(parts: list[Path]) -> dict[str, StoredColumn]:
    with _opened(parts[0]) as file:
        schema = file.schema_arrow
    return _columns_of(schema, partial(_first_list_lengths, parts))


def _columns_of(schema: pa.Schema, measure: Callable[[str], frozenset]) -> dict[str, StoredColumn]:
    """The columns by name. Lists of one length, such as embeddings, give one for each item."""
    columns = {}
    for name, kind in zip(schema.names, schema.types, strict=True):
        is_list = pa.types.is_nested(kind) and hasattr(kind, "value_type")
        is_vector = is_list and _is_numeric(kind.value_type)
        lengths = measure(name) if is_vector else frozenset()
        if len(lengths) == 1:
            for item in range(*lengths):
                columns[f"{name}[{item}]"] = StoredColumn(name, kind.value_type, lengths, item)
        else:
            columns[name] = StoredColumn(name, kind, lengths)
    return columns


def _first_list_lengths(parts: list[Path], field: str) -> frozenset[int]:
    """The distinct lengths of a field's first lists, however many nulls come before them."""
    lengths, n_seen = frozenset[int](), 0
    for batch in _batches(parts, _LISTS_MEASURED, [field]):
        lengths |= _list_lengths(batch[0])
        n_seen += len(batch)
        if lengths and n_seen >= _LISTS_MEASURED:
            break
    return lengths


def _list_lengths(lists: Cells) -> frozenset[int]:
    return frozenset(lists.value_lengths().drop_null().unique().to_pylist())


def _grid(
    path: Path, columns: Mapping[str, StoredColumn], batches: Iterator[pa.Table], parts: list[Path]
) -> Grid:
    stored = list(columns.values())

    def blocks() -> Iterator[Block]:
        line = 1
        for batch in batches:
            yield Block(line + np.arange(len(batch)), _cells(batch, stored, path))
            line += len(batch)

    ragged = {place: _RAGGED for place, each in enumerate(stored) if len(each.list_lengths) > 1}
    again = partial(_as_stored, [part.resolve() for part in parts], columns)
    grid = Grid(path, list(columns), len(columns), blocks(), [], unusable=ragged, stored=again)
    grid.categorical = {at for at, each in enumerate(stored) if pa.types.is_dictionary(each.type)}
    return grid


def _as_stored(parts: list[Path], columns: Mapping[str, StoredColumn]) -> Iterator[pa.Table]:
    fields = [each.field for each in columns.values() if each.item is None]
    return (pa.Table.from_batches([batch]) for batch in _batches(parts, 1 << 16, fields))


def _cells(table: pa.Table, columns: Sequence[StoredColumn], path: Path) -> list[Cells]:
    """Each column as numbers or as text. Other nested and binary values read as empty."""
    fields = {
        name: cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        for name, cells in zip(table.schema.names, table.columns, strict=True)
    }
    lists = {each.field: each.list_lengths for each in columns if each.item is not None}
    for field, lengths in lists.items():
        if _list_lengths(fields[field]) - lengths:
            raise InputError(
                f"{path} has {_RAGGED} in column {quote(field)}. Give each row a list of one "
                "length, or null where it has none."
            )

    def read(column: StoredColumn) -> Cells:
        cells = fields[column.field]
        if column.is_numeric:
            return cells if column.item is None else pc.list_element(cells, column.item)
        if pa.types.is_nested(column.type) or "binary" in str(column.type):
            return pa.repeat("", len(cells))
        return as_text(cells).fill_null("")

    try:
        return [read(column) for column in columns]
    except pa.ArrowException as error:
        raise _unreadable(path, error) from None


def _batches(
    parts: list[Path], n_rows: int, fields: list[str] | None = None
) -> Iterator[pa.RecordBatch]:
    for path in parts:
        with _opened(path) as file:
            yield from file.iter_batches(n_rows, columns=fields)


def _head(partitions: list[Partition]) -> Iterator[pa.Table]:
    """The rows of the partitions as one table, with no more of a row group read than they need."""
    batches = []
    for each in partitions:
        with _opened(each.path) as file:
            batches.append(next(file.iter_batches(each.n_rows, each.row_groups)))
    yield pa.Table.from_batches(batches)


def _partitions(parts: list[Path]) -> Iterator[Partition]:
    start, schema = 0, None
    for path in parts:
        with _opened(path) as file:
            metadata, schema = file.metadata, schema or file.schema_arrow
            if metadata.num_rows and not file.schema_arrow.equals(schema):
                raise InputError(
                    f"{path} has other columns or types than {parts[0]}. Save the parts alike."
                )
        groups, n_rows, n_cells = [], 0, 0
        for number in range(metadata.num_row_groups):
            group = metadata.row_group(number)
            groups.append(number)
            n_rows += group.num_rows
            n_cells += sum(group.column(at).num_values for at in range(group.num_columns))
            if n_rows and (n_cells >= _PARTITION_CELLS or number == metadata.num_row_groups - 1):
                yield Partition(path.resolve(), groups, start, n_rows)
                start += n_rows
                groups, n_rows, n_cells = [], 0, 0


def _first_rows(partitions: list[Partition], n_rows: int) -> list[Partition]:
    taken = (each for each in partitions if each.start < n_rows)
    return [each._replace(n_rows=min(each.n_rows, n_rows - each.start)) for each in taken]


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with path.open("rb") as file:
            yield pq.ParquetFile(file)
    except (pa.ArrowException, OSError) as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: Exception) -> InputError:
    return damaged(path, f"it cannot be read as a table ({error!s:.100})")
