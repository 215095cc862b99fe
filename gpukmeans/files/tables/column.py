"""One column: whether it holds numbers, and their values."""

import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpukmeans.files.tables.grid import Cells, as_mask, as_text
from gpukmeans.files.tables.numbers import (
    MISSING,
    is_missing,
    is_number,
    shared_unit,
    to_number,
    vote_on_mark,
)

_SAMPLE_CELLS = 1000
_MOST_STRAY_WORDS = 10
_MISSING = pa.array(sorted(MISSING))


@dataclass(slots=True)
class Column:
    name: str
    place: int
    field: int = 0
    """Which of a block's arrays it lies in."""
    item: int | None = None
    """Its place in each list, if that array holds lists."""
    heading: str | None = None
    """As the file has it, if there is a header."""
    asked_for: bool = False
    reason: str | None = None
    """Why it is not a feature."""
    has_values: bool = False
    """Whether a cell with a value has come yet."""
    format: str | None = None
    """As in ``ColumnChoice``: what a model expects, or what its text proved to be."""
    mark: str | None = None
    """Its decimal mark, once that is known."""
    unit: str = ""
    plain: bool = True
    """Whether every cell so far is a number as a program writes it."""
    is_single: bool = True
    """Whether every value so far was stored as a float32."""
    raw_cells: tuple[Cells, ...] = ()
    """Its blocks as the file has them. They are kept only if it is not a feature."""

    def text(self) -> Cells:
        parts = [as_text(cells) for cells in self.raw_cells]
        self.raw_cells = (parts[0] if len(parts) == 1 else pa.concat_arrays(parts),)
        return self.raw_cells[0]

    def holds_numbers(self, cells: Cells) -> bool:
        """A few words among numbers are errors. Many different ones make a column of codes."""
        if not pa.types.is_string(cells.type) or _cast(cells[:_SAMPLE_CELLS]) is not None:
            return True
        self.plain = False
        values = present(cells)[:_SAMPLE_CELLS]
        if _cast(pc.replace_substring(values, ",", ".")) is not None:
            return True
        sample = values.to_pylist()
        numbers = set(filter(is_number, set(sample)))
        words = [cell for cell in sample if cell not in numbers]
        if unit := shared_unit(sample) if 2 * len(words) > len(sample) else "":
            self.unit, words = unit, [cell for cell in words if not is_number(cell, unit)]
        n_words = len(set(words))
        if n_words > _MOST_STRAY_WORDS and 10 * len(words) > len(sample):
            return False
        return 2 * len(words) <= len(sample) or len(set(sample)) > 2 * n_words

    def votes(self, cells: Cells) -> tuple[Counter[str], list[str]]:
        """How many cells speak for each decimal mark, and the cells that could have either."""
        if not pa.types.is_string(cells.type):
            return Counter(), []
        marked = cells.filter(pc.or_(*(pc.match_substring(cells, mark) for mark in ".,")))
        for size in (20, 20 * _SAMPLE_CELLS):
            votes, ambiguous = vote_on_mark(marked[:size].to_pylist(), self.unit)
            if votes:
                break
        return votes, ambiguous

    def cast_values(self, cells: Cells) -> np.ndarray | None:
        """The values, where pyarrow can convert them all. Missing cells are NaN."""
        if not pa.types.is_string(cells.type):
            return _cast(cells)
        if self.mark == ",":
            if pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            cells = pc.replace_substring(cells, ",", ".")
        if self.plain and (values := _cast(cells)) is not None:
            return values
        self.plain = False
        trimmed = pc.utf8_trim_whitespace(cells)
        return _cast(pc.if_else(is_gap(trimmed), None, trimmed))

    def parsed_values(self, cells: Cells) -> np.ndarray:
        """The values, with infinity for a cell that is not a number."""

        def value(cell: str) -> float:
            number = math.nan if is_missing(cell) else to_number(cell, self.mark or ".", self.unit)
            return math.inf if number is None else number

        encoded = cells.dictionary_encode()
        values = np.array([value(cell) for cell in encoded.dictionary.to_pylist()])
        return values[encoded.indices.to_numpy()]


def present(cells: Cells) -> Cells:
    """The cells that are not missing."""
    if not pa.types.is_string(cells.type):
        return cells.drop_null()
    trimmed = pc.utf8_trim_whitespace(cells)
    return trimmed.filter(pc.invert(is_gap(trimmed)))


def without_codes(cells: Cells, codes: Sequence[str]) -> Cells:
    """Text, with the user's codes for a missing value emptied."""
    if not (codes and pa.types.is_string(cells.type)):
        return cells
    return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(codes)), "", cells)


def as_classes(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Text as labels, which are numbers if all of them are, and the mask of the missing ones."""
    encoded = pc.utf8_trim_whitespace(cells).dictionary_encode()
    texts, codes = encoded.dictionary, encoded.indices.to_numpy()
    gaps = as_mask(is_gap(texts))
    numbers = _cast(pc.if_else(gaps, "0", texts))
    if numbers is not None and (abs(numbers) < 2.0**53).all():
        whole = (numbers == numbers.round()).all()
        return (numbers.astype(np.int64) if whole else numbers)[codes], gaps[codes]
    # Among words, "None" and "NA" may well be classes.
    names = np.array([unicodedata.normalize("NFKC", text) for text in texts.to_pylist()], object)
    return (names.astype(str) if max(map(len, names)) < 64 else names)[codes], (names == "")[codes]


def is_gap(trimmed: Cells) -> Cells:
    return pc.is_in(pc.ascii_lower(trimmed), _MISSING)


def _cast(cells: Cells) -> np.ndarray | None:
    if pa.types.is_string(cells.type):
        try:
            if len(cells) > 4096:  # A cast that fails is slow, so a few cells go first.
                cells[:64].cast(pa.float64())
            cells = cells.cast(pa.float64())
        except pa.ArrowInvalid:
            return None
    elif pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.float64(), safe=False)
    dtype = np.float32 if cells.type in (pa.float16(), pa.float32()) else np.float64
    return cells.to_numpy(zero_copy_only=False).astype(dtype, copy=False)
