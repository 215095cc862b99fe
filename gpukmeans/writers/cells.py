"""Columns to text, and text back to the numbers that it spells."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

# A leading zero or a sixteenth digit marks a code, which a number would not keep.
_WHOLE = r"-?(0|[1-9]\d{0,14})"
_DECIMAL = rf"({_WHOLE}(\.\d*)?|-?\.\d+)([eE][-+]\d\d?)?"
_WITH_COMMA = rf"({_WHOLE}|-?[1-9]\d{{0,2}}(\.\d{{3}}){{1,4}})(,\d+)?"
_EITHER_MARK = rf"{_WHOLE}|-?[1-9]\d{{0,2}}[.,]\d{{3}}"


def as_text(cells: Any) -> Any:
    """A missing cell is empty. A number is the shortest text that reads back as the same."""
    try:
        texts = cells.cast(pa.string())
    except pa.ArrowException:  # Arrow has no text for lists, maps and most bytes.
        texts = pa.array([None if v is None else str(v) for v in cells.to_pylist()], pa.string())
    if pa.types.is_timestamp(cells.type):
        texts = pc.replace_substring_regex(texts, r"\.0+($|[-+Z])", r"\1")
    return texts.fill_null("") if texts.null_count else texts


def with_numbers(table: pa.Table, gaps: Collection[str], decimal: str | None) -> pa.Table:
    """A table of text, with a numeric type for each column of plain numbers and ``gaps``.

    Without the ``decimal`` mark, a column that is all like 1.500 or 1,500 stays text.
    """
    missing = pa.array(list(gaps))

    def convert(cells: Any) -> Any:
        texts = pc.utf8_trim_whitespace(cells)
        texts = pc.if_else(pc.is_in(pc.ascii_lower(texts), missing), None, texts)
        if decimal != "." and _all_match(texts, _WITH_COMMA):
            if decimal is None and _all_match(texts, _EITHER_MARK):
                return texts.cast(pa.int64()) if _all_match(texts, _WHOLE) else cells
            texts = pc.replace_substring(pc.replace_substring(texts, ".", ""), ",", ".")
        for pattern, kind in (_WHOLE, pa.int64()), (_DECIMAL, pa.float64()):
            if _all_match(texts, pattern):
                return texts.cast(kind)
        return cells

    return pa.table(list(map(convert, table.columns)), table.column_names)


def _all_match(texts: Any, pattern: str) -> bool:
    """Most columns that fail do so in their first cells."""
    parts = texts.drop_null()[:100], texts
    return all(pc.all(pc.match_substring_regex(each, f"^({pattern})$")).as_py() for each in parts)
