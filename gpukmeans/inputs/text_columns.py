"""Columns of text as numbers: flags, dates and categories.

``cells`` is a pyarrow array of strings, and ``gaps`` are the texts that stand for a missing value,
in lower case. Each distinct text is interpreted once.
"""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpukmeans.errors import InputError, Parameter
from gpukmeans.inputs import dates
from gpukmeans.inputs.units import CATEGORY, FLAG
from gpukmeans.support.wording import quote

_NO_AND_YES = (
    ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("falsch", "wahr"), ("nein", "ja"),
    ("faux", "vrai"), ("non", "oui"), ("falso", "verdadero"), ("no", "sí"), ("no", "si"),
)  # fmt: skip
_FLAG_VALUES = {
    word: value for pair in (*_NO_AND_YES, ("0", "1")) for value, word in enumerate(pair)
}
_SAMPLE = 100


def is_flag(cells: Any, gaps: Collection[str]) -> bool:
    def words(some: Any) -> set[str]:
        return {*pc.utf8_lower(_present(some, gaps)).to_pylist()} - {"0", "1"}

    def are_a_pair(found: set[str]) -> bool:
        return any(found <= {*pair} for pair in _NO_AND_YES)

    # A lone letter, such as F, could stand for anything.
    return (
        are_a_pair(words(cells[:_SAMPLE]))
        and are_a_pair(found := words(cells))
        and len("".join(found)) > 1
    )


def format_of(cells: Any, gaps: Collection[str], name: str) -> str:
    """``FLAG``, ``CATEGORY``, or for dates the order of their parts."""
    if is_flag(cells, gaps):
        return FLAG
    texts = _present(cells, gaps)

    def n_dates(order: str, most: int | None = None) -> int:
        return int(np.isfinite(dates.days(texts[:most], order)).sum())

    if 2 * max(n_dates(order, _SAMPLE) for order in dates.ORDERS) <= len(texts[:_SAMPLE]):
        return CATEGORY
    example = texts[0].as_py()
    if not re.match(r"\d\d?\W+\d", example):  # The year comes first, or the month has a name.
        return "ymd"
    day_first, month_first = n_dates("dmy"), n_dates("mdy")
    if day_first != month_first or "." in example[:3]:  # With points, the day comes first.
        return "mdy" if month_first > day_first else "dmy"
    raise InputError(
        f"Column {quote(name)} has dates such as {quote(example)}, and none shows whether the day "
        "or the month comes first. Write them as 2024-01-31, or leave the column out with ",
        Parameter("exclude"),
        ".",
    )


def levels_of(cells: Any) -> list[str]:
    """A category's distinct texts, sorted. Among words, "None" and "NA" may well be levels."""
    return pc.utf8_trim_whitespace(cells.unique()).unique().sort().to_pylist()


def values_of(cells: Any, gaps: Collection[str], form: str, levels: list[str] | None) -> np.ndarray:
    """0 or 1, days, or indices into ``levels``. A gap is NaN, and a bad cell is infinity."""
    encoded = cells.dictionary_encode()
    texts = pc.utf8_trim_whitespace(encoded.dictionary)
    if form == CATEGORY:
        values = pc.index_in(texts, pa.array(levels, pa.string())).to_numpy().astype(float)
    else:
        is_present = ~_is_gap(texts, gaps)
        texts, values = texts.filter(is_present), np.full(len(texts), np.nan)
        if form in dates.ORDERS:
            values[is_present] = np.nan_to_num(dates.days(texts, form), nan=np.inf)
        else:
            values[is_present] = [_FLAG_VALUES.get(t.lower(), np.inf) for t in texts.to_pylist()]
    return values[encoded.indices.to_numpy()]


def refuse_bad_cells(values: np.ndarray, cells: Any, form: str, name: str, start: int = 0) -> None:
    if (is_bad := np.isinf(values)).any():
        row = int(is_bad.argmax())
        raise InputError(
            f"Column {quote(name)} has {quote(cells[row].as_py())} in row {start + row + 1:,}, "
            f"which is not {'a date' if form in dates.ORDERS else 'a flag'} like the others. "
            "Mend or empty the cell, or leave the column out with ",
            Parameter("exclude"),
            ".",
        )


def _present(cells: Any, gaps: Collection[str]) -> Any:
    texts = pc.utf8_trim_whitespace(cells.unique())
    return texts.filter(~_is_gap(texts, gaps))


def _is_gap(texts: Any, gaps: Collection[str]) -> np.ndarray:
    found = pc.is_in(pc.utf8_lower(texts), pa.array(list(gaps), pa.string()))
    return found.to_numpy(zero_copy_only=False)
