"""Parquet, whose columns come with names and types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpukmeans.errors import InputError
from gpukmeans.files.limits import check_size
from gpukmeans.files.sniff import damaged
from gpukmeans.files.tables.grid import Block, Cells, Grid, as_text
from gpukmeans.support.wording import quote

_HEAD_ROWS = 1024
_RAGGED = "lists of different lengths"


def open_parquet(path: Path) -> Grid:
    with _opened(path) as file:
        check_size(path, (file.metadata.num_rows, file.metadata.num_columns), 8)
        if (head := next(file.iter_batches(_HEAD_ROWS), None)) is None:
            return Grid(path, file.schema_arrow.names, len(file.schema_arrow), iter(()), [])
        # Embeddings are stored as one column of lists.
        lists = {
            name: list_lengths(cells) or _later_lengths(file, name)
            for name, cells in zip(head.schema.names, head.columns, strict=True)
            if hasattr(cells, "value_lengths") and _is_numeric(cells.type.value_type)
        }
        widths = {name: found[0] for name, found in lists.items() if len(found) == 1}
        names = list(_columns(head[:1], widths, path))
    grid = Grid(path, names, len(names), _blocks(path, widths), [])
    grid.unusable = {names.index(name): _RAGGED for name, found in lists.items() if len(found) > 1}
    return grid


def list_lengths(lists: Cells) -> list[int]:
    """The distinct lengths."""
    return lists.value_lengths().drop_null().unique().to_pylist()


def _later_lengths(file: pq.ParquetFile, name: str) -> list[int]:
    """Those of the first lists in a column that begins with nulls."""
    batches = file.iter_batches(_HEAD_ROWS, columns=[name])
    return next(filter(None, (list_lengths(batch[0]) for batch in batches)), [])


def ragged(path: Path, name: str) -> InputError:
    return InputError(
        f"{path} has {_RAGGED} in column {quote(name)}. Give each row a list of one length, "
        "or null where it has none."
    )


def _blocks(path: Path, widths: dict[str, int]) -> Iterator[Block]:
    with _opened(path) as file:
        line = 1
        for batch in file.iter_batches(max(1024, (1 << 21) // file.metadata.num_columns)):
            yield Block(line + np.arange(len(batch)), list(_columns(batch, widths, path).values()))
            line += len(batch)


def _columns(batch: pa.RecordBatch, widths: dict[str, int], path: Path) -> dict[str, Cells]:
    columns = {}
    for name, cells in zip(batch.schema.names, batch.columns, strict=True):
        if name in widths:
            if set(list_lengths(cells)) - {widths[name]}:
                raise ragged(path, name)
            for place in range(widths[name]):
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
