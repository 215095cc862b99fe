"""Data frames of pandas, polars and pyarrow, as Arrow tables."""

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

    if not hasattr(frame, "iloc"):
        return pa.table(frame.collect() if hasattr(frame, "collect") else frame)

    def convert(column: Any) -> Any:
        try:
            return pa.array(column, from_pandas=True)
        except (pa.ArrowException, TypeError, OverflowError):
            # A column of objects may mix numbers with words such as "n/a".
            return pa.array(list(map(str, column)), mask=column.isna().to_numpy())

    return pa.table([convert(column) for _, column in frame.items()], list(map(str, frame.columns)))
