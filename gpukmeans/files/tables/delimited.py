"""Delimited text. pyarrow splits regular blocks, and the csv module the few that are not."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, repeat
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from gpukmeans.errors import InputError
from gpukmeans.files.dataset import Options
from gpukmeans.files.sniff import GZIP_MAGIC, first_bytes
from gpukmeans.files.tables.bulk import BulkReader
from gpukmeans.files.tables.grid import Block, Grid, Row, as_block, rows_among
from gpukmeans.files.tables.layout import SAMPLE_ROWS, find_layout, first_rows, usual_width
from gpukmeans.files.tables.numbers import is_number, is_quantity
from gpukmeans.files.tables.text import guess_encoding, open_text

_SEPARATORS = "\t;|, "  # In a tie, the one least likely to be part of a cell wins.
_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}
_BLOCK_CHARS = 1 << 20
_LONGEST_LINE = 16 << 20
_MOST_LINES_IN_A_CELL = 1000
_PADDED_DECIMALS = re.compile(r"-?(0|[1-9]\d*),0\d+")
_FEWEST_BULK_BYTES = 4 << 20


def open_delimited(path: Path, options: Options) -> Grid:
    encoding = options.encoding or guess_encoding(path)
    with open_text(path, encoding) as file:
        head = _next_text(file, _BLOCK_CHARS // 16, path)
        if head.count("\n") < 16:
            head += "".join(_next_text(file, 0, path) for _ in range(16))
    lines = head.removeprefix("\ufeff").split("\n")
    hinted = len(lines[0].strip('"')) == 5 and lines[0].strip('"').lower().startswith("sep=")
    hint = lines.pop(0).strip('"')[-1] if hinted else None
    sep = _checked(options.sep) if options.sep else hint or _guess_separator(lines, path)
    sample = first_rows(_split(lines, sep, 1 + hinted, path))
    names, width, first_line, notes, gaps = find_layout(sample, options.header, path, "line")
    if options.encoding is None and not encoding.startswith(("ascii", "utf")):
        notes.append(f"Guessed the encoding {encoding}. If names look wrong, give --encoding.")
    blocks = rows_among(_blocks(path, encoding, sep, width, first_line), gaps)
    grid = Grid(path, names, width, blocks, notes, "line", expects_commas=sep == ";")
    large = path.stat().st_size > _FEWEST_BULK_BYTES
    if large and sep.isascii() and not first_bytes(path).startswith(GZIP_MAGIC):
        grid.read_bulk = BulkReader(path, encoding, sep, width, first_line, gaps).read
    return grid


def _checked(sep: str) -> str:
    sep = _SPELT_OUT.get(sep, sep)
    if len(sep) != 1 or sep in '"\r\n':
        raise InputError(f"The separator cannot be {sep!r}. Give one character, 'tab' or 'space'.")
    return sep


def _guess_separator(lines: list[str], path: Path) -> str:
    """The one that leaves numbers in the most rows of one length."""
    typed = [line for line in lines if line.strip() and not line.startswith("#")][:SAMPLE_ROWS]
    tables = {}
    for sep in filter("".join(typed).__contains__, _SEPARATORS):
        with suppress(InputError):
            rows = first_rows(_split(lines, sep, 1, path))
            if (width := usual_width(rows)) > 1:
                tables[sep] = [row.cells[:50] for row in rows if len(row.cells) == width]
    # 1,5 is two cells or one. A heading with no separator in it says one, and so does 12,05.
    headed = len(typed) > 1 and not is_quantity(typed[0]) and "," not in typed[0]
    padded = any(map(_PADDED_DECIMALS.fullmatch, typed)) and is_number(typed[0])
    if "," in tables and all(map(is_number, typed[1:])) and (headed or padded):
        return "\t"
    scores = {
        sep: sum(any(map(is_quantity, cells)) for cells in table) for sep, table in tables.items()
    }
    # Headings and sentences have spaces too, and now and then a number between two of them.
    if " " in scores and scores[" "] < min(2, len(scores)):
        del scores[" "]
    close = [sep for sep in scores if scores[sep] >= 0.8 * max(scores.values())]
    only_numbers = [sep for sep in close if all(map(is_number, tables[sep][-1]))]
    return [*only_numbers, *close, ","][0]


def _split(lines: list[str], sep: str, first_line: int, path: Path) -> Iterator[Row]:
    if sep == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(
        (f"{line}\n" for line in [*lines, ""]), delimiter=sep, skipinitialspace=True
    )
    line = first_line
    with suppress(csv.Error):
        for cells in reader:
            if reader.line_num > len(lines):  # The empty line that was added to see this.
                if cells:
                    break
                return
            yield Row(line, cells)
            line = first_line + reader.line_num
    raise InputError(
        f"{path} has a quotation mark that is never closed, or a cell of over "
        f"{csv.field_size_limit():,} characters, from line {line:,}. Mend that line."
    )


def _next_text(file: TextIO, n_chars: int, path: Path) -> str:
    """About ``n_chars`` of whole lines, not ending inside quotation marks."""
    parts = [file.read(n_chars), file.readline(_LONGEST_LINE)]
    n_quotes = sum(part.count('"') for part in parts if '"' in part)
    while n_quotes % 2 and len(parts) < _MOST_LINES_IN_A_CELL and parts[-1].endswith("\n"):
        parts.append(file.readline(_LONGEST_LINE))
        n_quotes += parts[-1].count('"')
    if len(parts[-1]) == _LONGEST_LINE:
        raise InputError(f"{path} has a line of over 16 million characters. Save it as .npy.")
    return "".join(parts)


def _blocks(path: Path, encoding: str, sep: str, width: int, first_line: int) -> Iterator[Block]:
    # Each block has a cost for each column, so a wide table needs longer blocks.
    n_chars = min(max(_BLOCK_CHARS, width << 12), 16 * _BLOCK_CHARS)
    with open_text(path, encoding) as file:
        for _ in range(first_line - 1):
            file.readline()
        line = first_line
        # The first block is short, since it is read twice where the bulk reader follows.
        sizes = chain([n_chars // 8], repeat(n_chars))
        while text := _next_text(file, next(sizes), path).removeprefix("\ufeff"):
            block = _split_quickly(text, sep, width, line)
            if block is None:
                block = as_block(_split(text.split("\n"), sep, line, path), width, path)
                line += text.count("\n")
            else:
                line += len(block.lines)
            yield block


def _split_quickly(text: str, sep: str, width: int, first_line: int) -> Block | None:
    """``None`` unless each line is one row of ``width`` cells."""
    quoted = '"' in text
    if not sep.isascii() or (quoted and ' "' in text.replace(f' "{sep}', "")):
        return None
    if sep == " " and any(run in f"\n{text}" for run in ("  ", "\t", "\n ", " \n")):
        return None
    names = [str(place) for place in range(width)]
    # The empty last line shows a quotation mark that is still open, by making no row.
    data = f"{text.removesuffix(chr(10))}\n\n".encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(delimiter=sep, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    if quoted and len(table) != data.count(b"\n"):
        return None
    (batch,) = table.combine_chunks().slice(0, len(table) - 1).to_batches()
    return Block(first_line + np.arange(len(batch)), batch.columns)
