"""Data frames of pandas, polars and pyarrow, and the cells of a sheet, as Arrow tables."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any

FRAME = "the data frame"
"""What a message calls one."""


def is_frame(data: Any) -> bool:
    # The type is asked, since a lazy polars frame warns when its columns are looked up.
    return hasattr(type(data), "columns")


def has_names(frame: Any) -> bool:
    """pandas numbers the columns that nobody named."""
    return not hasattr(frame, "iloc") or list(frame.columns) != list(range(len(frame.columns)))


def as_arrow(frame: Any) -> Any:
    """The frame's columns in their own types. A pandas index is no column."""
    import pyarrow as pa

    if hasattr(frame, "iloc"):
        return pa.table(
            [_from_pandas(each) for _, each in frame.items()], [*map(str, frame.columns)]
        )
    frame = frame.collect() if hasattr(frame, "collect") else frame
    # Few of Arrow's functions take the newer types that polars would give to pa.table.
    return frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)


def from_sheet(columns: dict[str, list]) -> Any:
    """A sheet has floats for all numbers, and a date for midnight. A mixed column becomes text."""
    import pyarrow as pa

    def convert(cells: list) -> Any:
        cells = [
            int(v) if type(v) is float and v.is_integer() and abs(v) < 1e15 else v for v in cells
        ]
        cells = [None if each == "" else each for each in cells]
        kinds = set(map(type, cells)) - {type(None)}
        if kinds == {date, datetime}:
            cells = [datetime.combine(v, time()) if type(v) is date else v for v in cells]
        elif (len(kinds) > 1 and kinds != {int, float}) or kinds == {timedelta}:
            cells = [None if each is None else str(each) for each in cells]
        return pa.array(cells)

    return pa.table({name: convert(cells) for name, cells in columns.items()})


def _from_pandas(column: Any) -> Any:
    import pyarrow as pa

    with suppress(pa.ArrowException, TypeError, OverflowError):
        cells = pa.array(column, from_pandas=True)
        if "extension<pandas." not in str(cells.type):
            return cells
    # Periods and intervals mean nothing to Arrow, and objects may mix numbers with words.
    texts = pa.array(list(map(str, column)), pa.string(), mask=column.isna().to_numpy())
    return texts.dictionary_encode() if column.dtype == "category" else texts
