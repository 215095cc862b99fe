"""Workbooks in .xlsx, .xls, .xlsb and .ods, read by calamine."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from gpukmeans.errors import InputError, Parameter
from gpukmeans.files.dataset import Options
from gpukmeans.files.sniff import blaming, first_bytes, open_zip
from gpukmeans.files.tables.grid import Block, Cells, Grid, Row, rows_among
from gpukmeans.files.tables.layout import SAMPLE_ROWS, find_layout
from gpukmeans.files.tables.numbers import is_number
from gpukmeans.inputs.frames import from_sheet
from gpukmeans.support.wording import quote, some

_MAX_UNPACKED_BYTES = 2 << 30
_MAX_CELLS = 50_000_000
_FILLED_CELL = re.compile(rb'c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>/]*>')


def open_workbook(path: Path, options: Options) -> Grid:
    if first_bytes(path).startswith(b"PK"):
        _check_sizes(path)
    with blaming(path, "its sheets cannot be read"), path.open("rb") as file:
        try:
            with CalamineWorkbook.from_filelike(file) as book:
                name = _choose_sheet(book, options.sheet, path)
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                with blaming(path, "a cell cannot be read, such as a date that is out of range"):
                    rows, top = sheet.to_python(), (sheet.start or (0, 0))[0] + 1
                several = len(book.sheet_names) > 1
        except PasswordError:
            raise InputError(f"{path} is encrypted. Save it without its password.") from None
    sample = [Row(line, [*map(_as_text, row)]) for line, row in enumerate(rows[:SAMPLE_ROWS], top)]
    layout = find_layout(sample, options.header, path, "row")
    notes = [f"The data is the sheet {quote(name)}."] * several + layout.notes
    columns = [*map(_as_cells, zip(*rows[layout.first_line - top :], strict=True))]
    block = Block(np.arange(layout.first_line, top + len(rows)), columns)
    blocks = list(rows_among([block], layout.blanks_are_gaps))
    grid = Grid(path, layout.names, layout.width, iter(blocks), notes)
    kept = [rows[line - top] for each in blocks for line in each.lines.tolist()]
    grid.stored = partial(_stored, kept, grid.headings)
    return grid


def _stored(rows: list[list], names: list[str], fields: list[int]) -> list[Any]:
    return [from_sheet({names[at]: [row[at] for row in rows] for at in fields})]


def _check_sizes(path: Path) -> None:
    """calamine allocates the whole rectangle around a sheet's cells, however few they are."""
    with open_zip(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to over 2 GiB. Save the sheet as CSV.")
        for member in filter(lambda name: "worksheets/" in name, archive.namelist()):
            width = height = 0
            with archive.open(member) as file:
                while text := file.read(1 << 22):
                    if cells := _FILLED_CELL.findall(text):
                        width = max(width, *map(_column_number, {cell[0] for cell in cells}))
                        height = max(height, int(cells[-1][1]))
            if width * height > _MAX_CELLS:
                raise InputError(
                    f"{path} has a sheet of {height:,} x {width:,} cells, and at most "
                    f"{_MAX_CELLS:,} are read. Delete any stray far cells, or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _choose_sheet(book: CalamineWorkbook, asked: str | int | None, path: Path) -> str:
    names = book.sheet_names
    if asked is not None:
        known = {str(number): name for number, name in enumerate(names, 1)}
        known |= {name.casefold(): name for name in names}
        if (name := known.get(str(asked).casefold())) is None:
            raise InputError(
                f"{path} has no sheet {quote(str(asked))}. Name one of {some(map(quote, names))}."
            )
        return name
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if len(shown) > 1:
        shown = [name for name in shown if _has_numbers(book, name)]
    if len(shown) > 1:
        raise InputError(
            f"{path} has numbers on the sheets {some(map(quote, shown))}. Choose one with ",
            Parameter("sheet"),
            ".",
        )
    return (shown or names)[0]


def _has_numbers(book: CalamineWorkbook, name: str) -> bool:
    rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=SAMPLE_ROWS)
    return sum(any(is_number(str(value)) for value in row) for row in rows) > 1


def _as_cells(values: tuple[object, ...]) -> Cells:
    if {*map(type, values)} - {float, int}:
        return pa.array([*map(_as_text, values)], pa.string())
    numbers = pa.array(np.array(values, float))
    try:  # As text, a long ID must have no exponent.
        return numbers.cast(pa.int64())
    except pa.ArrowInvalid:
        return numbers


def _as_text(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    text = repr(value).removesuffix(".0")
    # A fourth decimal keeps a stored 1.234 from being taken for a thousands point.
    return f"{text}0" if text[-4:-3] == "." else text
