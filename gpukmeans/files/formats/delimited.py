"""Delimited text.

pyarrow parses the rows. The csv module splits the first lines, from which the layout is guessed,
and any block whose rows differ in length, since pyarrow can neither skip nor locate those.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from itertools import chain, pairwise, repeat
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpukmeans.backends.threads import in_background
from gpukmeans.errors import InputError, Message, Parameter
from gpukmeans.files.dataset import Options
from gpukmeans.files.formats.encodings import guess_encoding, open_text
from gpukmeans.files.formats.separators import (
    LONGEST_LINE,
    checked_separator,
    guess_separator,
    is_prose,
    lined_up,
    split_rows,
    without_padding,
)
from gpukmeans.files.tables.column import is_gap
from gpukmeans.files.tables.grid import (
    Block,
    Cells,
    Grid,
    NumberTypes,
    as_block,
    as_mask,
    matching,
    rows_among,
)
from gpukmeans.files.tables.layout import find_layout, first_rows
from gpukmeans.files.tables.numbers import MISSING

_BLOCK_CHARS = 1 << 20
_MOST_THREADS = 4
_WIDEST_BY_COLUMN = 2048
_COLUMNS_AT_AN_END = 16
_MOST_LINES_IN_A_CELL = 1000
_NULLS = sorted({form for gap in MISSING for form in (gap, gap.upper(), gap.title())} | {"NaN"})


def open_delimited(path: Path, options: Options) -> Grid:
    encoding = options.encoding or guess_encoding(path)
    with open_text(path, encoding) as file:
        head = _next_text(file, _BLOCK_CHARS // 16, path)
        if head.count("\n") < 16:
            n_more = 4 if len(head) > _BLOCK_CHARS // 8 else 16
            head += "".join(_next_text(file, 0, path) for _ in range(n_more))
    lines = head.removeprefix("\ufeff").split("\n")
    hinted = len(lines[0].strip('"')) == 5 and lines[0].strip('"').lower().startswith("sep=")
    hint = lines.pop(0).strip('"')[-1] if hinted else None
    sep = checked_separator(options.sep) if options.sep else hint or guess_separator(lines, path)
    sample = first_rows(split_rows(lines, sep, 1 + hinted, path))
    if options.header is None and options.sep is None and is_prose(sample, sep):
        raise InputError(f"{path} is free text, and no table. Turn the texts into vectors first.")
    if sep == "\t":
        sample = lined_up(sample)
    layout = find_layout(sample, options.header, path, "line")
    names, width, first_line, notes, gaps, n_rows = layout
    if options.encoding is None and not encoding.startswith(("ascii", "utf")):
        guess = f"Guessed the encoding {encoding}. If names look wrong, give "
        notes.append(Message(guess, Parameter("encoding"), "."))
    grid = Grid(path, names, width, iter(()), notes, "line", expects_commas=sep == ";")
    if width > _WIDEST_BY_COLUMN:
        grid.fields = _fields([row.cells for row in sample if row.line >= first_line], width)
    texts = _texts(grid, encoding, first_line)
    # A fault beyond the rows that are asked for must not be met.
    n_ahead = min(pa.cpu_count(), _MOST_THREADS) if options.n_samples is None else 0
    grid.blocks = rows_among(_blocks(texts, grid, sep, first_line, n_ahead), gaps)
    if n_rows is not None:
        grid.blocks = _counted(grid.blocks, n_rows, path)
    return grid


def _fields(rows: list[list[str]], width: int) -> list[int | slice]:
    """A wide table's runs of numbers are each converted as one. IDs and classes lie at its ends."""
    is_plain = np.zeros(width, bool)
    is_plain[_COLUMNS_AT_AN_END:-_COLUMNS_AT_AN_END] = True
    for cells in (pa.array(row) for row in rows[:3] if len(row) == width):
        is_plain &= matching(cells, r"^ *[-+.,\d][-+.,\deE]* *$") | as_mask(is_gap(cells))
    edges = [0, *(np.flatnonzero(np.diff(is_plain)) + 1).tolist(), width]
    runs = ([slice(a, b)] if is_plain[a] else range(a, b) for a, b in pairwise(edges))
    return [field for run in runs for field in run]


def _counted(blocks: Iterator[Block], n_rows: int, path: Path) -> Iterator[Block]:
    n_seen = 0
    for block in blocks:
        n_seen += len(block.lines)
        yield block
    if n_seen != n_rows:
        raise InputError(
            f"{path} has {n_seen:,} rows, but declares {n_rows:,} in the line above them. "
            "Save or download it again or, if that line is no count, remove it."
        )


def _next_text(file: TextIO, n_chars: int, path: Path) -> str:
    """About ``n_chars`` of whole lines, not ending inside quotation marks."""
    parts = [file.read(n_chars), file.readline(LONGEST_LINE)]
    n_quotes = sum(part.count('"') for part in parts if '"' in part)
    while n_quotes % 2 and len(parts) < _MOST_LINES_IN_A_CELL and parts[-1].endswith("\n"):
        parts.append(file.readline(LONGEST_LINE))
        n_quotes += parts[-1].count('"')
    if len(parts[-1]) == LONGEST_LINE:
        raise InputError(f"{path} has a line of over 16 million characters. Save it as .npy.")
    return "".join(parts)


def _texts(grid: Grid, encoding: str, first_line: int) -> Iterator[str]:
    # Each block has a cost for each field, so a wide table needs longer blocks.
    path, n_chars = grid.path, min(max(_BLOCK_CHARS, len(grid.fields) << 12), 16 * _BLOCK_CHARS)
    with open_text(path, encoding) as file:
        for _ in range(first_line - 1):
            file.readline()
        # The first block is short, since no types are known yet and text is slower to convert.
        sizes = chain([n_chars // 8], repeat(max(n_chars, 2 * _BLOCK_CHARS)))
        while text := _next_text(file, next(sizes), path).removeprefix("\ufeff"):
            yield text


def _blocks(texts: Iterator[str], grid: Grid, sep: str, line: int, n_ahead: int) -> Iterator[Block]:
    """Parse each text with the grid's number types, or else as text, or else line by line."""
    for text, block in _parse_ahead(texts, grid, sep, n_ahead):
        if block is None:
            block = _parse(text, sep, grid, NumberTypes())
        if block is None:
            rows = split_rows(text.split("\n"), sep, line, grid.path)
            if sep == "\t":
                rows = (without_padding(row, grid.width) for row in rows)
            yield as_block(rows, grid)
            line += text.count("\n")
        else:
            yield Block(line + block.lines[:-1], [cells[:-1] for cells in block.columns])
            line += int(block.lines[-1])


def _parse_ahead(
    texts: Iterator[str], grid: Grid, sep: str, n_ahead: int
) -> Iterator[tuple[str, Block | None]]:
    """Each text with its block, or with ``None`` if the types changed while it was parsed.

    Once any types are known, threads parse the next ``n_ahead`` texts meanwhile.
    """
    pending: deque[tuple[str, NumberTypes, Future]] = deque()

    def oldest() -> tuple[str, Block | None]:
        text, types, parsed = pending.popleft()
        return text, parsed.result() if types == grid.number_types else None

    for text in texts:
        types = grid.number_types
        pending.append((text, types, in_background(_parse, text, sep, grid, types)))
        if len(pending) > n_ahead or not types.by_field:
            yield oldest()
    while pending:
        yield oldest()


def _parse(text: str, sep: str, grid: Grid, types: NumberTypes) -> Block | None:
    """The rows and then an empty one, or ``None`` unless each has the grid's cells and types."""
    quoted, width = '"' in text, grid.width
    if len(grid.fields) < width:
        return None if quoted or sep == " " else _parse_wide(text, sep, grid)
    if sep == " ":
        single_spaced = _single_spaced(text)
        if quoted and single_spaced != text:  # The spaces may have been inside a cell.
            return None
        text = single_spaced
    # pyarrow does not take a quotation mark after a space for the start of a cell.
    elif not sep.isascii() or (quoted and ' "' in text.replace(f' "{sep}', "")):
        return None
    data = (text + ("\n" if text.endswith("\n") else "\n\n")).encode()
    column_types = {str(at): types.by_field.get(at, pa.string()) for at in range(width)}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=list(column_types)
            ),
            pyarrow.csv.ParseOptions(delimiter=sep, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=column_types,
                null_values=_NULLS,
                decimal_point=types.decimal,
            ),
        )
    except pa.ArrowInvalid:
        return None
    (batch,) = table.combine_chunks().to_batches()
    columns, lines = batch.columns, np.arange(len(batch))
    if quoted and len(batch) != (n_lines := data.count(b"\n")):
        texts = [cells for cells in columns if pa.types.is_string(cells.type)]
        n_breaks = sum((pc.count_substring(cells, "\n").to_numpy() for cells in texts), 0 * lines)
        # A quotation mark that is still open swallows the empty last row.
        if sep == " " or len(batch) + n_breaks.sum() != n_lines:
            return None
        lines += n_breaks.cumsum() - n_breaks
    if types.by_field and not _nulls_are_blank([columns[at] for at in types.by_field], lines, data):
        return None
    return Block(lines, columns)


def _parse_wide(text: str, sep: str, grid: Grid) -> Block | None:
    """As ``_parse``, with none of the cost that pyarrow's parser has for each column."""
    rows = pc.split_pattern([*text.removesuffix("\n").split("\n"), sep * (grid.width - 1)], sep)
    if rows.value_lengths().unique().to_pylist() != [grid.width]:
        return None
    columns = [
        pc.list_element(rows, at) if isinstance(at, int) else pc.list_slice(rows, at.start, at.stop)
        for at in grid.fields
    ]
    return Block(np.arange(len(rows)), columns)


def _single_spaced(text: str) -> str:
    """The lines with one space between cells. NumPy does this far faster than ``re`` can."""
    codes = np.frombuffer(text.replace("\t", " ").encode(), np.uint8)
    kept = codes != ord(" ")
    kept[1:] |= kept[:-1] & (codes[:-1] != ord("\n"))
    return codes.compress(kept).tobytes().decode().replace(" \n", "\n").removesuffix(" ")


def _nulls_are_blank(numbers: list[Cells], lines: np.ndarray, data: bytes) -> bool:
    """Whether each row without a number is an empty line. A row of NA must not pass for one."""
    empty = np.ones(len(lines) - 1, bool)
    for cells in numbers:
        empty &= as_mask(cells.is_null())[:-1]
        if not empty.any():
            return True
    line_ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    return bool((np.diff(line_ends, prepend=-1)[lines[:-1][empty]] == 1).all())
