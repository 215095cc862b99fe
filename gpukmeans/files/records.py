"""Small tables of results, given as one dictionary a line."""

from collections.abc import Mapping, Sequence
from typing import Any

from gpukmeans.support.atomic import Writer
from gpukmeans.writers.formats import write_table

Record = Mapping[str, Any]


def records_writer(records: Sequence[Record]) -> Writer:
    """A writer of CSV for ``write_together``. The items of a tuple share a cell."""
    import pyarrow as pa

    table = pa.table({name: [as_text(each[name]) for each in records] for name in records[0]})
    return lambda file: write_table(file, ".csv", lambda: [table])


def as_text(cell: Any) -> str:
    if not isinstance(cell, tuple):
        return str(cell)
    items = ["-" if item is None else str(item) for item in cell]
    return (" | " if any(" " in item for item in items) else " ").join(items)
