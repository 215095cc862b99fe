"""Data frames of pandas, polars and pyarrow, as Arrow tables."""

from contextlib import suppress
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


def _from_pandas(column: Any) -> Any:
    import pyarrow as pa

    with suppress(pa.ArrowException, TypeError, OverflowError):
        cells = pa.array(column, from_pandas=True)
        if "extension<pandas." not in str(cells.type):
            return cells
    # Periods and intervals mean nothing to Arrow, and objects may mix numbers with words.
    texts = pa.array(list(map(str, column)), pa.string(), mask=column.isna().to_numpy())
    return texts.dictionary_encode() if column.dtype == "category" else texts
