"""JSON Lines, read by pyarrow. The json module reads the rest: one array, or mixed types."""

import json
import re
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json

from gpukmeans.errors import InputError
from gpukmeans.files.dataset import Options
from gpukmeans.files.limits import check_size
from gpukmeans.files.sniff import blaming, open_unzipped
from gpukmeans.files.tables.arrow import arrow_grid
from gpukmeans.files.tables.grid import Grid

_BLOCK_BYTES = 1 << 22
_SPACE: Any = re.compile(r"(?:\s|(?:#|//|```).*)*+")  # With the comments that people add.


def open_json(path: Path, _options: Options) -> Grid:
    try:
        with open_unzipped(path) as file:
            table = pyarrow.json.read_json(file, pyarrow.json.ReadOptions(block_size=_BLOCK_BYTES))
    except pa.ArrowException:
        table = _read_any(path)
    if len(table) == 1:
        raise InputError(f"{path} is one JSON object. Give an object for each row, one to a line.")
    with blaming(path, "it is not valid JSON"):
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        return arrow_grid(path, table.schema, table.to_batches())


def _read_any(path: Path) -> pa.Table:
    with blaming(path, "it is not valid JSON"), open_unzipped(path) as file:
        text, end, records = file.read().decode("utf-8-sig", "replace"), 0, []
        while (end := _SPACE.match(text, end).end()) < len(text):
            record, end = json.JSONDecoder().raw_decode(text, end)
            records.append(record)
        if len(records) == 1 and isinstance(records[0], list):
            records = records[0]
        if len({isinstance(each, dict) for each in records}) > 1:
            raise ValueError("only some of its rows are objects")
        if any(isinstance(each, list) and str in map(type, each) for each in records):
            # Such lists are no vectors, but the cells of a table.
            records = [{f"column {n}": cell for n, cell in enumerate(each, 1)} for each in records]
        records = [each if isinstance(each, dict) else {"x": each} for each in records]
        names = dict.fromkeys(name for record in records for name in record)
        check_size(path, (len(records), len(names)), 8)
        return pa.table({name: _column([each.get(name) for each in records]) for name in names})


def _column(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None else str(value) for value in values])
