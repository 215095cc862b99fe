"""Columns to text, and text back to the numbers that it spells."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

# A leading zero or a sixteenth digit marks a code, which a number would not keep.
_WHOLE = r"-?(0|[1-9]\d{0,14})"
_DECIMAL = rf"({_WHOLE}(\.\d*)?|-?\.\d+)([eE][-+]\d\d?)?"
_GROUPED = r"[^,]*(,\d{3})*"


def as_text(cells: Any) -> Any:
    """A missing cell is empty. A number is the shortest text that reads back as the same."""
    try:
        texts = cells.cast(pa.string())
    except pa.ArrowException:  # Arrow has no text for lists, maps and most bytes.
        texts = pa.array([None if v is None else str(v) for v in cells.to_pylist()], pa.string())
    if pa.types.is_timestamp(cells.type):
        texts = pc.replace_substring_regex(texts, r"\.0+($|[-+Z])", r"\1")
    return texts.fill_null("") if texts.null_count else texts


def with_numbers(table: pa.Table, gaps: Collection[str], features: Collection[str]) -> pa.Table:
    """A table of text, with a numeric type for each column of plain numbers and ``gaps``.

    The ``features``, which are known to be numbers, may have decimal commas.
    """
    missing = pa.array(list(gaps))

    def convert(name: str, cells: Any) -> Any:
        def all_match(texts: Any, pattern: str) -> bool:
            return bool(pc.all(pc.match_substring_regex(texts, f"^({pattern})$")).as_py())

        texts = pc.utf8_trim_whitespace(cells)
        texts = pc.if_else(pc.is_in(pc.ascii_lower(texts), missing), None, texts)
        if name in features and all_match(texts, r"[^.]*") and not all_match(texts, _GROUPED):
            texts = pc.replace_substring(texts, ",", ".")
        for pattern, kind in (_WHOLE, pa.int64()), (_DECIMAL, pa.float64()):
            if all_match(texts.drop_null()[:100], pattern) and all_match(texts, pattern):
                return texts.cast(kind)
        return cells

    return pa.table(list(map(convert, table.column_names, table.columns)), table.column_names)
