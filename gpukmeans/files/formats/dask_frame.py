"""A Dask data frame, as a table whose partitions stay with Dask's workers."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from gpukmeans.files.formats.parquet import (
    HEAD_ROWS,
    PartitionedTable,
    StoredColumn,
    cells_of,
    first_rows,
    stored_columns,
)
from gpukmeans.files.limits import rows_to_take
from gpukmeans.files.tables.arrow import arrow_grid
from gpukmeans.files.tables.grid import Cells
from gpukmeans.inputs.frames import FRAME, as_arrow, has_names


class FramePartition(NamedTuple):
    """``frame`` is delayed. Dask computes it before a task that is given this tuple."""

    frame: Any
    start: int
    n_rows: int
    path: Path = Path(FRAME)

    def cells(self, columns: Sequence[StoredColumn]) -> list[Cells]:
        return cells_of(as_arrow(self.frame)[: self.n_rows], columns, self.path)


def open_dask_frame(frame: Any, n_samples: int | None) -> PartitionedTable:
    every, n_available = [], 0
    for part, n_rows in zip(frame.to_delayed(), frame.map_partitions(len).compute(), strict=True):
        every += [FramePartition(part, n_available, n_rows)] * bool(n_rows)
        n_available += n_rows
    n_rows = rows_to_take(n_samples, n_available, Path(FRAME))
    tables = list(_tables(first_rows(every, min(n_rows, HEAD_ROWS))))
    table = pa.concat_tables(tables, promote_options="permissive")
    head = arrow_grid(Path(FRAME), table.schema, [table], partial(_tables, every))
    head.names = head.names if has_names(frame) else None
    return PartitionedTable(
        first_rows(every, n_rows), n_available, stored_columns(head, table), head
    )


def _tables(
    partitions: list[FramePartition], fields: list[int] | None = None
) -> Iterator[pa.Table]:
    for each in partitions:
        table = as_arrow(each.frame.head(each.n_rows).compute())
        yield table if fields is None else table.select(fields)
