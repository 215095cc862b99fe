"""What stands between the cells of delimited text, and its lines split by the csv module."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gpukmeans.errors import InputError
from gpukmeans.files.tables.grid import Row
from gpukmeans.files.tables.layout import SAMPLE_ROWS, first_rows, usual_width
from gpukmeans.files.tables.numbers import is_number, is_quantity, is_vector

_SEPARATORS = "\t;|, "  # In a tie, the one least likely to be part of a cell wins.
_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}
_PADDED_DECIMALS = re.compile(r"-?(0|[1-9]\d*),0\d+")
LONGEST_LINE = 16 << 20


def checked_separator(sep: str) -> str:
    sep = _SPELT_OUT.get(sep, sep)
    if len(sep) != 1 or sep in '"\r\n':
        raise InputError(f"The separator cannot be {sep!r}. Give one character, 'tab' or 'space'.")
    return sep


def guess_separator(lines: list[str], path: Path) -> str:
    """The separator that leaves numbers in the most rows of one length."""
    sample = [line for line in lines if line.strip() and not line.startswith("#")][:SAMPLE_ROWS]
    tables = {}
    for sep in filter("".join(sample).__contains__, _SEPARATORS):
        with suppress(InputError):
            rows = first_rows(split_rows(lines, sep, 1, path))
            if (width := usual_width(rows)) > 1:
                tables[sep] = [row.cells[:50] for row in rows if len(row.cells) == width]
                # The numbers inside a cell would speak for another separator.
                n_vectors = sum(any(map(is_vector, cells)) for cells in tables[sep])
                if 2 * n_vectors >= len(rows) and not all(map(is_number, sample[0].split())):
                    return sep
    # 1,5 is two cells or one. A heading with no separator in it says one, and so does 12,05.
    headed = len(sample) > 1 and not is_quantity(sample[0]) and "," not in sample[0]
    padded = any(map(_PADDED_DECIMALS.fullmatch, sample)) and is_number(sample[0])
    if "," in tables and all(map(is_number, sample[1:])) and (headed or padded):
        return "\t"
    scores = {
        sep: sum(any(map(is_quantity, cells)) for cells in table) for sep, table in tables.items()
    }
    # Headings and sentences have spaces too, and now and then a number between two of them.
    most_rows = max(map(len, tables.values()), default=0)
    if " " in scores and (scores[" "] < min(2, len(scores)) or 2 * len(tables[" "]) < most_rows):
        del scores[" "]
    close = [sep for sep in scores if scores[sep] >= 0.8 * max(scores.values())]
    only_numbers = [sep for sep in close if all(map(is_number, tables[sep][-1]))]
    return [*only_numbers, *close, ","][0]


def split_rows(lines: list[str], sep: str, first_line: int, path: Path) -> Iterator[Row]:
    if sep == " ":
        lines = [_with_quotes_paired(line.replace("\t", " ").strip()) for line in lines]
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))  # A cell may be a document.
    reader = csv.reader(
        (f"{line}\n" for line in [*lines, ""]), delimiter=sep, skipinitialspace=True
    )
    line = first_line
    with suppress(csv.Error):
        for cells in reader:
            if reader.line_num > len(lines):  # This is the empty line that was added above.
                if cells:
                    break
                return
            yield Row(line, cells)
            line = first_line + reader.line_num
    raise InputError(
        f"{path} has a quotation mark that is never closed, from line {line:,}. Mend that line."
    )


def _with_quotes_paired(line: str) -> str:
    """A lone quotation mark in a line of numbers is part of a word, and opens no cell."""
    if line.count('"') % 2 == 0 or not is_number(line.rpartition(" ")[2]):
        return line
    return " ".join('"' + word.replace('"', '""') + '"' for word in line.split())


def is_prose(rows: list[Row], sep: str) -> bool:
    """Whether the lines are mostly words, which no separator cuts into columns."""
    rows = [row for row in rows if not (row.is_blank or row.is_comment)]
    words = [word for row in rows for cell in row.cells[:200] for word in cell.split()]
    if len(words) < 5 * len(rows) or 2 * sum(map(str.isalpha, words)) <= len(words):
        return False
    width = usual_width(rows)
    fitting = [row for row in rows if len(row.cells) == width > 1]
    with_numbers = [row for row in fitting if any(map(is_quantity, row.cells))]
    is_cut_evenly = len(fitting) >= 0.8 * len(rows) and (sep != " " or with_numbers)
    return len(with_numbers) < max(3, len(rows) / 4) and not is_cut_evenly


def lined_up(rows: list[Row]) -> list[Row]:
    """The rows without the tabs that only line up columns, if that is what evens them out."""
    data = [row for row in rows if any(map(is_number, row.cells)) and not row.is_comment]
    if len({len(row.cells) for row in data}) < 2:
        return rows
    widths = {len(_filled(row).cells) for row in data}
    return [*map(_filled, rows)] if len(widths) == 1 else rows


def _filled(row: Row) -> Row:
    return Row(row.line, [*filter(str.strip, row.cells)])


def without_padding(row: Row, width: int) -> Row:
    return _filled(row) if len(row.cells) > width == len(_filled(row).cells) else row
