"""Parquet, read whole or as partitions for Dask's workers. Both take the same columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpukmeans.errors import InputError
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats import folders
from gpukmeans.files.limits import check_size, rows_to_take
from gpukmeans.files.sniff import blaming
from gpukmeans.files.tables.arrow import arrow_grid, as_cells
from gpukmeans.files.tables.grid import Cells, Grid, is_list, is_numeric
from gpukmeans.files.tables.vectors import as_lists, check_lengths, find_vectors
from gpukmeans.support.dask_client import check_workers, require_dask
from gpukmeans.support.wording import quote

HEAD_ROWS = 10_000
_BLOCK_CELLS = 1 << 20
_PARTITION_CELLS = 1 << 22


class StoredColumn(NamedTuple):
    """Where a column lies: in a field, or at one ``item`` of its lists of that ``length``."""

    field: str
    type: pa.DataType
    item: int | None = None
    length: int = 0

    @property
    def is_numeric(self) -> bool:
        return is_numeric(self.type)


class Partition(NamedTuple):
    """Consecutive row groups of one file. ``start`` is their first row in the whole table."""

    path: Path
    row_groups: list[int]
    start: int
    n_rows: int

    def cells(self, columns: Sequence[StoredColumn]) -> list[Cells]:
        with _opened(self.path) as file:
            fields = list(dict.fromkeys(column.field for column in columns))
            table = file.read_row_groups(self.row_groups, fields)[: self.n_rows]
            return cells_of(table, columns, self.path)


class PartitionedTable(NamedTuple):
    partitions: list[Partition]
    """Those that hold the rows asked for."""
    n_available: int
    columns: list[StoredColumn]
    head: Grid
    """The first rows, from which the columns get their roles."""


def open_parquet(path: Path, _options: Options) -> Grid:
    with _opened(path) as file:
        check_size(path, (file.metadata.num_rows, file.metadata.num_columns), 8)
        stored = partial(_batches, [path.resolve()])
        return arrow_grid(path, file.schema_arrow, _batches([path]), stored)


def open_partitions(path: Path, options: Options) -> PartitionedTable:
    """A Parquet file, or a folder of parts. An empty part may lack types, so it does not count."""
    require_dask(f"Reading {path} in pieces")
    parts = [path / name for name in folders.parts(path, folders.PARQUET)[0]] or [path]
    if not (every := list(_partitions(parts))):
        raise InputError(f"{path} has no rows. Check that it was saved whole.")
    n_available = every[-1].start + every[-1].n_rows
    n_rows = rows_to_take(options.n_samples, n_available, path)
    check_workers(["pyarrow"], parts := list(dict.fromkeys(each.path for each in every)))
    tables = _head(first_rows(every, min(n_rows, HEAD_ROWS)))
    head = arrow_grid(path, tables[0].schema, tables, partial(_batches, parts))
    columns = stored_columns(head, tables[0])
    return PartitionedTable(first_rows(every, n_rows), n_available, columns, head)


def stored_columns(head: Grid, table: pa.Table) -> list[StoredColumn]:
    find_vectors(head)
    columns = []
    for at, name in enumerate(table.column_names):
        kind = as_cells(table[at][:1]).type
        length, item_kind = head.vectors.get(at, 0), kind.value_type if is_list(kind) else kind
        items = [StoredColumn(name, item_kind, item, length) for item in range(length)]
        columns += items or [StoredColumn(name, kind)]
    return columns


def cells_of(table: pa.Table, columns: Sequence[StoredColumn], path: Path) -> list[Cells]:
    fields = {column.field: column for column in columns}
    cells = {name: as_cells(table[name]) for name in fields}
    for name, column in fields.items():
        if column.length:
            cells[name] = as_lists(cells[name])
            check_lengths(cells[name], column.length, name, path)
        elif column.is_numeric and not is_numeric(cells[name].type):
            raise InputError(f"{path} has text in {quote(name)}. Save the parts alike.")
    return [
        pc.list_element(cells[each.field], each.item) if each.length else cells[each.field]
        for each in columns
    ]


def _batches(parts: list[Path], fields: list[int] | None = None) -> Iterator[pa.Table]:
    for path in parts:
        with _opened(path) as file:
            n_rows, n_cells = file.metadata.num_rows, sum(_cell_counts(file.metadata))
            size = max(1024, _BLOCK_CELLS * n_rows // max(n_cells, 1))
            names = fields and [file.schema_arrow.names[at] for at in fields]
            for batch in file.iter_batches(size, columns=names):
                yield pa.Table.from_batches([batch])


def _head(partitions: list[Partition]) -> list[pa.Table]:
    """The rows of the partitions, with no more of a row group read than they need."""
    tables = []
    for each in partitions:
        with _opened(each.path) as file:
            tables.append(pa.table(next(file.iter_batches(each.n_rows, each.row_groups))))
    try:
        return [pa.concat_tables(tables, promote_options="permissive")]
    except pa.ArrowException:  # The column whose types differ may not be used.
        return tables


def _partitions(parts: list[Path]) -> Iterator[Partition]:
    start, names = 0, None
    for path in parts:
        with _opened(path) as file:
            if (metadata := file.metadata).num_rows == 0:
                continue
            if file.schema_arrow.names != (names := names or file.schema_arrow.names):
                raise InputError(f"{path} has other columns than {parts[0]}. Save the parts alike.")
        groups, n_rows, n_cells = [], 0, 0
        for number, count in enumerate(_cell_counts(metadata)):
            groups.append(number)
            n_rows += metadata.row_group(number).num_rows
            n_cells += count
            if n_rows and (n_cells >= _PARTITION_CELLS or number == metadata.num_row_groups - 1):
                yield Partition(path.resolve(), groups, start, n_rows)
                start += n_rows
                groups, n_rows, n_cells = [], 0, 0


def _cell_counts(metadata: pq.FileMetaData) -> Iterator[int]:
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        yield sum(group.column(at).num_values for at in range(group.num_columns))


def first_rows(partitions: list[Any], n_rows: int) -> list[Any]:
    taken = (each for each in partitions if each.start < n_rows)
    return [each._replace(n_rows=min(each.n_rows, n_rows - each.start)) for each in taken]


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    with blaming(path, "it cannot be read as a table"), pa.OSFile(bytes(path)) as file:
        try:
            opened = pq.ParquetFile(file)
        except UnicodeDecodeError:
            opened = pq.ParquetFile(file, metadata=_mended_footer(file))
        yield opened


def _mended_footer(file: pa.NativeFile) -> pq.FileMetaData:
    """With "?" for each byte of a column's name that is not UTF-8."""
    size = int.from_bytes(file.read_at(4, file.size() - 8), "little") + 8
    footer = file.read_at(size, file.size() - size)
    while True:
        try:
            return pq.read_metadata(pa.BufferReader(footer))
        except UnicodeDecodeError as error:
            if (name := error.object) not in footer:
                raise
            footer = footer.replace(name, name[: error.start] + b"?" + name[error.start + 1 :])
