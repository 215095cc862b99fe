"""Parquet, whose columns come with names and types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpukmeans.files.limits import check_size
from gpukmeans.files.sniff import damaged
from gpukmeans.files.tables.grid import Block, Cells, Grid, as_text


def open_parquet(path: Path) -> Grid:
    blocks = _blocks(path)
    with _opened(path) as file:
        check_size(path, (file.metadata.num_rows, file.metadata.num_columns), 8)
        first = next(file.iter_batches(1), None)
        names = file.schema_arrow.names if first is None else list(_columns(first))
    return Grid(path, names, len(names), blocks, [])


def _blocks(path: Path) -> Iterator[Block]:
    with _opened(path) as file:
        line = 1
        for batch in file.iter_batches(max(1024, (1 << 21) // file.metadata.num_columns)):
            yield Block(line + np.arange(len(batch)), list(_columns(batch).values()))
            line += len(batch)


def _columns(batch: pa.RecordBatch) -> dict[str, Cells]:
    columns = {}
    for name, cells in zip(batch.schema.names, batch.columns, strict=True):
        if hasattr(cells, "value_lengths") and _is_numeric(cells.type.value_type):
            # Embeddings are stored as one column of lists.
            for place in range(pc.max(cells.value_lengths()).as_py() or 0):
                columns[f"{name}[{place}]"] = pc.list_element(cells, place)
        elif _is_numeric(cells.type):
            columns[name] = cells
        elif pa.types.is_nested(cells.type) or "binary" in str(cells.type):
            columns[name] = pa.repeat("", len(cells))
        else:
            columns[name] = as_text(cells).fill_null("")
    return columns


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with path.open("rb") as file:
            yield pq.ParquetFile(file)
    except (pa.ArrowException, OSError) as error:
        raise damaged(path, f"it cannot be read as a table ({error!s:.100})") from None
