"""A table of any format, as blocks of cells that have not been interpreted yet."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpukmeans.errors import InputError
from gpukmeans.files.wording import count

Cells: TypeAlias = Any
"""A pyarrow array: of strings, unless the format gives the column a numeric type."""

_FOOTNOTE = r"(?i:(sources?|notes?|quelle|fuente|fonte) ?:)|\(\d+ rows\)$|[-+]{5,}$|\x1a"
"""Also the rule and the count that psql prints, and the mark that ends a DOS file."""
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
    lines: np.ndarray
    columns: list[Cells]

    def where(self, mask: np.ndarray) -> "Block":
        if mask.all():
            return self
        chosen = pa.array(mask)
        return Block(self.lines[mask], [cells.filter(chosen) for cells in self.columns])


class Bulk(NamedTuple):
    values: np.ndarray
    """A row for each numeric column."""
    texts: dict[int, Cells]


@dataclass
class Grid:
    path: Path
    names: list[str] | None
    width: int
    blocks: Iterator[Block]
    notes: list[str]
    line_word: str = "row"
    expects_commas: bool = False
    """Semicolons are how the locales with a decimal comma separate cells."""
    read_bulk: Callable[[list[int], list[int], str], Bulk | None] | None = None
    """A faster way to every row, given the columns of numbers and of words, and the mark."""


def as_block(rows: Iterable[Row], width: int, path: Path) -> Block:
    lines, table = [], []
    for row in rows:
        if len(row.cells) != width:
            if row.is_blank or row.is_comment:
                continue
            if len(row.cells) < width or any(map(str.strip, row.cells[width:])):
                raise InputError(
                    f"{path} has {count(len(row.cells), 'cell')} on line {row.line:,}, where the "
                    f"table has {width:,}. Mend or remove that line, or give the separator with "
                    "--sep. If it is the last line, the file may have been cut short."
                )
        lines.append(row.line)
        table.append(row.cells)
    columns = list(zip(*table, strict=False))[:width] or [()] * width
    return Block(np.array(lines, np.int64), [pa.array(cells, pa.string()) for cells in columns])


def without_blank_rows(block: Block) -> Block:
    """Spreadsheets pad blank rows and comments with separators, to the width of the table."""
    blank = matching(block.columns[0], rf"^\s*(#\s|$|{_FOOTNOTE})")
    for cells in block.columns[1:]:
        if not blank.any():
            break
        blank &= as_mask(pc.equal(pc.utf8_trim_whitespace(cells), ""))
    return block.where(~blank)


def matching(cells: Cells, pattern: str) -> np.ndarray:
    return as_mask(pc.match_substring_regex(cells, pattern))


def as_mask(flags: Cells) -> np.ndarray:
    return flags.to_numpy(zero_copy_only=False)


def as_text(cells: Cells) -> Cells:
    return cells if pa.types.is_string(cells.type) else cells.cast(pa.string()).fill_null("")
