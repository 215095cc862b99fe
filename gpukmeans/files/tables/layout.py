"""Where a table starts: its titles, its header and its first row of data."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from gpukmeans.errors import InputError, Parameter
from gpukmeans.files.limits import MAX_COLUMNS
from gpukmeans.files.tables.grid import Row
from gpukmeans.files.tables.numbers import is_missing, is_number, is_quantity
from gpukmeans.files.tables.numeric_header import is_header
from gpukmeans.support.wording import some

SAMPLE_ROWS = 200
_SAMPLE_COLUMNS = 64
_APPROXIMATE = re.compile(r"\s*([<>~]=?|about|approx\.?|ca\.?)\s*\d+[.,]\d+\s*")

Numeric = dict[int, Callable[[str], bool]]
"""The places of the numeric columns, each with the test that its cells pass."""


class Layout(NamedTuple):
    names: list[str] | None
    width: int
    first_line: int
    notes: list[str]
    blanks_are_gaps: bool
    """In a table of one column, a blank row is what a missing cell looks like."""
    n_rows: int | None
    """As a line above the table states it."""


def first_rows(rows: Iterable[Row]) -> list[Row]:
    """Enough rows to show the layout, however many comments come first."""
    sample, n_counted = [], 0
    for row in rows:
        sample.append(row)
        n_counted += not row.is_comment or any(map(is_number, row.cells[1:2]))
        if n_counted == SAMPLE_ROWS:
            break
    return sample


def find_layout(sample: list[Row], header: bool | None, path: Path, line_word: str) -> Layout:
    rows = [row for row in sample if not row.is_blank]
    if not rows:
        raise InputError(f"{path} has no rows. Save or download it again.")
    width = usual_width(rows)
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has over {MAX_COLUMNS:,} columns. Save it as .npy.")
    numeric = _numeric_columns([row for row in rows if len(row.cells) == width])
    top, n_rows = _stated_shape(rows, width) or (_count_settings(rows, numeric, width), None)
    data = (at for at in range(top, len(rows)) if _is_data(rows[at], numeric, width))
    # In a table of text alone, the data follows the first row that has no empty cell.
    full = (at + 1 for at, row in enumerate(rows) if sum(map(bool, row.cells[1:])) == width - 1)
    start = next(data if numeric else (at for at in full if not rows[at - 1].is_comment), len(rows))
    above, body = rows[top:start], rows[start:]
    named = _header_among(above, width)
    if named and header is None and _resembles_data(named, body, numeric):
        header = False
    if named is not None and header is not False:
        below = above[above.index(named) + 1 :]
        body = [row for row in below if not _is_comment_or_units(row, numeric)] + body
    elif named is not None:
        body, named = rows[rows.index(named) :], None
    if named is None and body and (header or (header is None and is_header(body, numeric, path))):
        named, body = body[0], body[1:]
    if not body:
        raise InputError(
            f"{path} has no rows of numbers below {line_word} {(named or rows[-1]).line}. "
            "Check that it is the right file, and that it was saved whole."
        )

    notes = [] if named else ["There is no header: the first row is data."]
    if skipped := [row.line for row in rows if row.line < body[0].line and row is not named]:
        where = f"{line_word}{'s' * (len(skipped) > 1)} {some(skipped, 8)}"
        notes.append(f"Skipped the titles, comments or units on {where}.")
    names = named and _names(named, width, body, path)
    first_line, has_gaps = body[0].line, width == 1 and not _is_double_spaced(body)
    if has_gaps and named and not any(line > named.line for line in skipped):
        first_line = named.line + 1
    return Layout(names, width, first_line, notes, has_gaps, n_rows)


def usual_width(rows: list[Row]) -> int:
    """The commonest number of cells. Titles and comments may outnumber a short table's rows."""
    rows = [row for row in rows if not (row.is_comment or row.is_blank)] or rows
    with_numbers = [row for row in rows if any(map(is_number, row.cells[:_SAMPLE_COLUMNS]))]
    return Counter(len(row.cells) for row in with_numbers or rows).most_common(1)[0][0]


def _stated_shape(rows: list[Row], width: int) -> tuple[int, int] | None:
    """Where the table starts and its count of rows, if these and the columns are counted first."""
    at = next((at for at, row in enumerate(rows) if not row.is_comment), 0)
    cells, below = [*map(str.strip, rows[at].cells)], rows[at + 1 :]
    # Columns of names may go uncounted, as in a GCT file.
    widths = map(str, range(width - 2, width + 1) if width > 2 else [2])
    if len(cells) < 2 or any(cells[2:]) or not cells[0].isdecimal() or cells[1] not in widths:
        return None
    n_rows = int(cells[0][:18])
    # A line of the table's own width may be data, unless it fits and is unlike the rest.
    fits = n_rows == len(below) >= 10 or n_rows > len(below) > SAMPLE_ROWS // 2
    is_unlike = all("." in cell for row in below[:10] for cell in row.cells[:2])
    is_padded = at > 0 and width > 4  # As when a spreadsheet saves a GCT file.
    return (at + 1, n_rows) if len(cells) < width or is_padded or (fits and is_unlike) else None


def _is_double_spaced(rows: list[Row]) -> bool:
    """As when Python's csv module writes to a file on Windows without ``newline=""``."""
    return len(rows) >= 10 and {below.line - above.line for above, below in pairwise(rows)} == {2}


def _numeric_columns(rows: list[Row]) -> Numeric:
    numeric: Numeric = {}
    lower = rows[len(rows) // 2 :]
    for place in range(len(rows[0].cells)):
        cells = [row.cells[place] for row in lower[:: 1 + len(lower) // 20]]
        cells = [cell for cell in cells if not is_missing(cell)]
        if cells and 2 * sum(map(is_quantity, cells)) >= len(cells):
            # Above bare numbers, 400nm is a name.
            numeric[place] = is_number if all(map(is_number, cells)) else is_quantity
        if len(numeric) == _SAMPLE_COLUMNS:
            break
    return numeric


def _count_settings(rows: list[Row], numeric: Numeric, width: int) -> int:
    """How many rows above the header are an instrument's settings, such as "Points,30"."""
    n_pairs = len(list(takewhile(_is_pair, rows)))
    as_data = [_is_data(row, numeric, width) for row in rows[: n_pairs + 1]]
    if n_pairs == len(rows) or not any(as_data[:n_pairs]):
        return 0
    # The header follows the pairs, or else it is the last of them, above a column of numbers.
    headed = any(rows[n_pairs].cells[2:]) and not as_data[-1]
    if headed or (0 in numeric and not as_data[-2]):
        return n_pairs - as_data[:n_pairs][::-1].index(True)
    return 0


def _is_pair(row: Row) -> bool:
    key = row.cells[0]
    return not (is_quantity(key) or is_missing(key) or any(map(str.strip, row.cells[2:])))


def _is_data(row: Row, numeric: Numeric, width: int) -> bool:
    """A doubtful row counts as data: a stray word is then reported, where a lost row is not."""
    if len(row.cells) != width:
        return not row.is_comment and 2 * sum(map(is_number, row.cells)) > len(row.cells)
    if not numeric:
        return False
    cells = [row.cells[place] for place in numeric]
    n_numbers = sum(test(row.cells[place]) for place, test in numeric.items())
    n_words = sum(not is_missing(cell) for cell in cells) - n_numbers
    if row.is_comment and (n_words or not n_numbers):
        return False
    if n_numbers or n_words:
        return n_numbers >= n_words
    return all(map(str.strip, cells))  # A row of NA is data, and a title has empty cells.


def _header_among(rows: list[Row], width: int) -> Row | None:
    """The fullest row. Titles, group names and units all leave more cells empty."""

    def rank(row: Row) -> tuple[bool, int, int]:
        run_end = row.line
        while run_end + 1 in lines:
            run_end += 1
        return not row.is_comment or row.cells[0].strip() == "#", n_filled(row), run_end

    def n_filled(row: Row) -> int:
        # The name of an index is often empty.
        return 1 + sum(map(bool, map(str.strip, row.cells[1:])))

    lines = {row.line for row in rows}
    candidates = [
        row
        for row in rows
        if n_filled(row) >= min(2, width) and 2 * len(row.cells) > width
        if not row.is_comment or (len(_uncommented(row, width)) == width and ":" not in str(row))
    ]
    return max(candidates, key=rank, default=None)


def _resembles_data(row: Row, body: list[Row], numeric: Numeric) -> bool:
    """Whether the row has no name for any numeric column, or repeats the text below it."""
    if len(row.cells) <= max(numeric, default=len(row.cells)) or row.is_comment:
        return False
    cells = [row.cells[place] for place in numeric]
    if all(is_missing(cell) or _APPROXIMATE.fullmatch(cell) for cell in cells):
        return True
    others = [
        each.cells for each in body if len(each.cells) == len(row.cells) and each.cells != row.cells
    ]
    return any(
        any(cells[place] == cell for cells in others)
        for place, cell in enumerate(row.cells[:_SAMPLE_COLUMNS])
        if not (place in numeric or is_missing(cell) or is_number(cell))
    )


def _uncommented(row: Row, width: int) -> list[str]:
    """numpy.savetxt writes its header as a comment."""
    first, *rest = row.cells
    if first in ("#", "%") and len(rest) == width:
        return rest
    return [first.removeprefix("# "), *rest]


def _is_comment_or_units(row: Row, numeric: Numeric) -> bool:
    """Whether a row without numbers, right below the header, is a comment or holds units."""
    others = [
        cell
        for place, cell in enumerate(row.cells[: max(numeric, default=0)])
        if place not in numeric
    ]
    places = [at for at in numeric if at < len(row.cells)]
    n_words = sum(not is_missing(row.cells[at]) for at in places)
    has_units = n_words > 1 or any(cell.strip().startswith(("(", "[")) for cell in row.cells)
    has_units = has_units and not any(is_number(row.cells[at]) for at in places)
    only_dashes = {cell.strip() for cell in row.cells} == {"", "-"}
    return row.is_comment or ((has_units or only_dashes) and all(map(is_missing, others)))


def _names(header: Row, width: int, body: list[Row], path: Path) -> list[str]:
    names = [" ".join(cell.split()) for cell in _uncommented(header, width)]
    if len(names) == width - 1:
        # Rows may end with a separator. Otherwise this is R, which gives row names no heading.
        trailing = not any(row.cells[-1].strip() for row in body)
        return [*names, ""] if trailing else ["", *names]
    if len(names) < width or any(names[width:]):
        raise InputError(
            f"{path} has {len(names):,} names on line {header.line}, but {width:,} cells in its "
            "rows. Mend that line, or give the separator with ",
            Parameter("sep"),
            ".",
        )
    return names[:width]
