"""Small tables of results, given as one dictionary a line."""

from collections.abc import Mapping, Sequence
from typing import Any

from gpukmeans.files.results import csv_cell
from gpukmeans.support.atomic import Writer

Record = Mapping[str, Any]


def records_writer(records: Sequence[Record]) -> Writer:
    """A writer of CSV for ``write_together``. The items of a tuple share a cell."""
    lines = [list(records[0]), *(record.values() for record in records)]
    text = "".join(",".join(csv_cell(as_text(cell)) for cell in line) + "\n" for line in lines)
    return lambda file: file.write(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def as_text(cell: Any) -> str:
    if not isinstance(cell, tuple):
        return str(cell)
    items = ["-" if item is None else str(item) for item in cell]
    return (" | " if any(" " in item for item in items) else " ").join(items)
