"""Tables that come with Arrow's types: Parquet, JSON and data frames."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gpukmeans.files.columns import distinct
from gpukmeans.files.sniff import blaming
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.grid import Block, Cells, Grid, Stored, as_text, is_list, is_numeric
from gpukmeans.inputs.frames import FRAME, as_arrow, has_names


def arrow_grid(
    path: Path, schema: pa.Schema, tables: Iterable[pa.Table], stored: Stored | None = None
) -> Grid:
    def blocks() -> Iterator[Block]:
        line = 1
        for table in tables:
            with blaming(path, "its cells cannot be read"):
                columns = [*map(as_cells, table.columns)]
            yield Block(line + np.arange(len(table)), columns)
            line += len(table)

    grid = Grid(path, schema.names, len(schema), blocks(), [], stored=stored)
    for at, kind in enumerate(schema.types):
        if pa.types.is_dictionary(kind):
            grid.declared[at] = roles.TEXT
        elif _is_opaque(kind):
            grid.declared[at] = roles.NESTED
    with suppress(LookupError, TypeError, ValueError):  # Only pandas and Dask write this.
        indices = schema.pandas_metadata["index_columns"]
        grid.declared |= {at: roles.ID for at, name in enumerate(schema.names) if name in indices}
    return grid


def open_frame(frame: Any) -> Grid:
    table = as_arrow(frame)
    table = table.rename_columns(distinct(table.column_names))
    grid = arrow_grid(Path(FRAME), table.schema, [table], partial(_selected, table))
    grid.names = grid.names if has_names(frame) else None
    return grid


def _selected(table: pa.Table, fields: list[int]) -> list[pa.Table]:
    return [table.select(fields)]


def _is_opaque(kind: pa.DataType) -> bool:
    if is_list(kind):
        return _is_opaque(item) if is_list(item := kind.value_type) else not is_numeric(item)
    return pa.types.is_nested(kind) or "binary" in str(kind)


def as_cells(cells: Cells) -> Cells:
    """Numbers, lists of numbers or text. Other nested and binary values read as empty."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if isinstance(cells.type, pa.BaseExtensionType):  # A tensor is stored as a flat list.
        if cells.type.extension_name == "arrow.uuid":
            return pa.array([str(each or "") for each in cells.to_pylist()], pa.string())
        cells = cells.storage
    if pa.types.is_null(kind := cells.type):
        return cells.cast(pa.float32())
    if _is_opaque(kind):
        return pa.repeat("", len(cells))
    if is_list(kind) and is_list(kind.value_type):  # As a model gives a batch of one embedding.
        outer = cells.cast(pa.large_list(pa.large_list(kind.value_type.value_type)))
        ends, items = outer.values.offsets.take(outer.offsets), outer.values.values
        return as_cells(pa.LargeListArray.from_arrays(ends, items, mask=cells.is_null()))
    if is_numeric(kind) or is_list(kind):
        return cells
    texts = as_text(cells).fill_null("")
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        encoded = texts.view(pa.binary()).to_pylist()
        return pa.array([each.decode(errors="replace") for each in encoded])
    return texts
