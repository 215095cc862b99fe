"""A table of any format, as blocks of cells that have not been interpreted yet."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpukmeans.errors import InputError, Parameter
from gpukmeans.files.columns import distinct
from gpukmeans.support.wording import count

Cells: TypeAlias = Any
"""A pyarrow array: of strings, unless the format gives the column numbers or lists."""

Stored: TypeAlias = Callable[[list[int]], Iterable[pa.Table]]

_FOOTNOTE = r"(?i:(sources?|notes?|quelle|fuente|fonte) ?:)|\(\d+ rows\)$|[-+]{5,}$|\x1a"
"""This also matches the rule and the count that psql prints, and the end mark of a DOS file."""
_COMMENT = re.compile(rf"\s*(#|%|//|```|{_FOOTNOTE})")


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_blank(self) -> bool:
        return not any(map(str.strip, self.cells))

    @property
    def is_comment(self) -> bool:
        return bool(self.cells and _COMMENT.match(self.cells[0]))


class Block(NamedTuple):
    """Consecutive rows, by column. ``lines`` numbers them as the file does, for messages."""

    lines: np.ndarray
    columns: list[Cells]

    def where(self, mask: np.ndarray) -> "Block":
        if mask.all():
            return self
        chosen = pa.array(mask)
        return Block(self.lines[mask], [cells.filter(chosen) for cells in self.columns])


class NumberTypes(NamedTuple):
    """The types of the columns that a parser may convert as it splits, and their decimal mark."""

    by_field: Mapping[int, pa.DataType] = MappingProxyType({})
    decimal: str = "."


@dataclass
class Grid:
    """What the reader of a table format gives. ``names`` is ``None`` without a header."""

    path: Path
    names: list[str] | None
    width: int
    blocks: Iterator[Block]
    notes: list[str]
    line_word: str = "row"
    expects_commas: bool = False
    """Semicolons are how the locales with a decimal comma separate cells."""
    number_types: NumberTypes = field(default_factory=NumberTypes)
    """What the blocks so far have shown. Whoever takes the blocks keeps this up to date."""
    declared: dict[int, str] = field(default_factory=dict)
    """The fields that the file says are no measurements, each with its role."""
    has_totals: bool = True
    """Whether a row that is headed "Total" may be one."""
    fields: Sequence[int | slice] = ()
    """The column in each of a block's arrays, or the run of columns whose cells it has as lists."""
    vectors: dict[int, int] = field(default_factory=dict)
    """The fields with a list of numbers in each cell, and the lists' length."""
    stored: Stored | None = None
    """Gives some of the columns in the format's own types, where it has them."""

    def __post_init__(self) -> None:
        self.fields = range(self.width)

    @property
    def headings(self) -> list[str]:
        names = self.names or [""] * self.width
        return distinct([name or f"column {at + 1}" for at, name in enumerate(names)])


def as_block(rows: Iterable[Row], grid: Grid) -> Block:
    path, width, lines, table = grid.path, grid.width, [], []
    for row in rows:
        if width == 1 and row.is_blank:
            row = Row(row.line, [""])
        elif row.is_blank:
            continue
        if len(row.cells) != width:
            if row.is_comment:
                continue
            if len(row.cells) < width or any(map(str.strip, row.cells[width:])):
                raise InputError(
                    f"{path} has {count(len(row.cells), 'cell')} on line {row.line:,}, where the "
                    f"table has {width:,}. Mend or remove that line, or give the separator with ",
                    Parameter("sep"),
                    ". If it is the last line, the file may have been cut short.",
                )
        lines.append(row.line)
        table.append(row.cells)
    kinds = {int: pa.string(), slice: pa.list_(pa.string())}
    columns = [pa.array([row[at] for row in table], kinds[type(at)]) for at in grid.fields]
    return Block(np.array(lines, np.int64), columns)


def rows_among(blocks: Iterable[Block], blanks_are_gaps: bool) -> Iterator[Block]:
    """The blocks less their comments and blank rows. A gap is a blank with a value below it."""
    waiting: list[Block] = []
    for block in blocks:
        skipped = _blanks_and_comments(block)
        if not blanks_are_gaps:
            yield block.where(~skipped)
            continue
        blank = _is_blank(block.columns[0])
        above_a_value = np.logical_or.accumulate(~skipped[::-1])[::-1]
        if above_a_value.any():
            yield from waiting
            yield block.where(above_a_value & (blank | ~skipped))
            waiting = []
        waiting.append(block.where(blank & ~above_a_value))


def _blanks_and_comments(block: Block) -> np.ndarray:
    """Spreadsheets pad these with separators, to the width of the table."""
    found = np.ones(len(block.lines), bool)
    # Columns of numbers are the quickest to test, and nearly always end the search.
    for cells in sorted(block.columns[1:], key=lambda cells: pa.types.is_string(cells.type)):
        found &= _is_blank(cells)
        if not found.any():
            return found
    if not pa.types.is_string((first := block.columns[0]).type):
        return found & _is_blank(first)
    return found & matching(first, rf"^\s*(#\s|$|{_FOOTNOTE})")


def _is_blank(cells: Cells) -> np.ndarray:
    if not pa.types.is_string(cells.type):
        return as_mask(cells.is_null())
    return as_mask(pc.equal(pc.utf8_trim_whitespace(cells), ""))


def matching(cells: Cells, pattern: str) -> np.ndarray:
    return as_mask(pc.match_substring_regex(cells, pattern))


def as_mask(flags: Cells) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_nested(kind) and hasattr(kind, "value_type")


def as_text(cells: Cells) -> Cells:
    if is_list(cells.type):
        return pc.if_else(cells.is_valid(), "a list", "")
    if getattr(cells.type, "tz", None):
        try:
            return cells.cast(pa.string()).fill_null("")
        except pa.ArrowInvalid:  # On Windows, Arrow may know no time zones. UTC needs none.
            in_utc = cells.cast(pa.timestamp(cells.type.unit)).cast(pa.string())
            return pc.binary_join_element_wise(in_utc, "Z", "").fill_null("")
    return cells if pa.types.is_string(cells.type) else cells.cast(pa.string()).fill_null("")
