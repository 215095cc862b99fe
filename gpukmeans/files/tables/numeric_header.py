"""Headers whose names are numbers, such as 0, 1, 2, years or wavelengths."""

from collections.abc import Collection
from itertools import pairwise
from pathlib import Path

from gpukmeans.errors import InputError, Parameter
from gpukmeans.files.tables.grid import Row
from gpukmeans.files.tables.numbers import is_number, to_number
from gpukmeans.files.tables.roles import names_rows
from gpukmeans.support.wording import quote


def is_header(rows: list[Row], numeric: Collection[int], path: Path) -> bool:
    """Whether the first row, which looks like data, names the columns. Asks if it could be both."""
    first, *body = (row for row in rows[:30] if len(row.cells) == len(rows[0].cells))
    places = [at for at in numeric if at < len(first.cells) and is_number(first.cells[at])]
    if not body or not places:
        return False
    corner = first.cells[0].strip()
    if names_rows(corner) and not any(names_rows(row.cells[0]) for row in body):
        return True

    def values(row: Row) -> list[float]:
        cells = (row.cells[at] for at in places)
        return [to_number(cell, ".") or to_number(cell, ",") or 0.0 for cell in cells]

    names, table = values(first), [values(row) for row in body]
    if len(names) < 2:
        return False
    steps, next_steps = ({b - a for a, b in pairwise(row)} for row in (names, table[0]))
    whole = all(first.cells[at].strip().isdecimal() for at in places)
    counts = whole and steps == {1} and names[0] in ((0,) if 0 in places else (0, 1))
    ordered = min(steps) > 0 or max(steps) < 0
    years = whole and ordered and 1800 <= min(names) <= max(names) <= 2100
    evenly = whole and ordered and len(steps) == 1 and len(names) >= 5
    spectrum = len(names) >= 8 and min(steps) > 0 > min(next_steps)
    if not (counts or years or evenly or spectrum):
        return False
    columns = list(zip(*table, strict=True))
    far = [abs(n - min(c)) > 3 * (max(c) - min(c)) for n, c in zip(names, columns, strict=True)]
    fractional = all(any(value % 1 for value in column) for column in columns)
    indexed = not corner and all(row.cells[0].strip() for row in body)
    # Rows of ranks are the only data that would count so far.
    long = len(names) >= 8 and steps != next_steps and len(set(table[0]) - set(names)) > 0
    if (len(table) >= 3 and all(far)) or (counts and (fractional or indexed or long)):
        return True
    if len(names) < 3 or steps == next_steps or (years and not any(far)):
        return False
    raise InputError(
        f"{path} starts with {quote(', '.join(first.cells))}, which could be the names of its "
        "columns or a row of data. Say which with ",
        Parameter("header", True),
        " or ",
        Parameter("header", False),
        ".",
    )
