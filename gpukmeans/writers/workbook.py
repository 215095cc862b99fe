"""Excel's .xlsx, written by XlsxWriter."""

import io
import tempfile
from collections.abc import Iterable
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter import Workbook

from gpukmeans.errors import InputError
from gpukmeans.support.wording import quote
from gpukmeans.writers.cells import as_text

_MOST_CHARACTERS = 32_767
_MOST_COLUMNS = 16_384
_DATE_FORMATS = {pa.types.is_date: "yyyy-mm-dd", pa.types.is_timestamp: "yyyy-mm-dd hh:mm:ss"}


def write_workbook(file: BinaryIO, batches: Iterable[pa.Table]) -> None:
    """One sheet, under a header that stays in view and can filter the rows."""
    content, n_rows = io.BytesIO(), 0  # XlsxWriter would hide the error of a full disk.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": False}
        with Workbook(content, options) as book:
            sheet = book.add_worksheet()
            for table in batches:
                if not n_rows:
                    _write_header(book, sheet, table.schema)
                columns = [_column(sheet, n, table[n]) for n in table.column_names]
                writers, values = zip(*columns, strict=True)
                for row in zip(*values, strict=True):
                    n_rows += 1
                    for at, value in enumerate(row):
                        if value is not None:
                            writers[at](n_rows, at, value)
            sheet.autofilter(0, 0, n_rows, table.num_columns - 1)
    file.write(content.getbuffer())


def _write_header(book: Workbook, sheet: Any, schema: pa.Schema) -> None:
    if len(schema) > _MOST_COLUMNS:
        raise InputError(f"A sheet holds at most {_MOST_COLUMNS:,} columns. Write CSV or Parquet.")
    bold = book.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    for at, field in enumerate(schema):
        sheet.write_string(0, at, field.name, bold)
        style = next((each for test, each in _DATE_FORMATS.items() if test(field.type)), "")
        width = min(max(len(field.name) + 4, len(style) + 1, 10), 40)
        sheet.set_column(at, at, width, book.add_format({"num_format": style}) if style else None)


def _column(sheet: Any, name: str, cells: Any) -> tuple[Any, list]:
    """The method that writes such cells, and their values. No text goes through ``write``, which
    would take it for a formula or a link.
    """
    kind = cells.type
    if pa.types.is_boolean(kind):
        return sheet.write_boolean, cells.to_pylist()
    if pa.types.is_date(kind) or (pa.types.is_timestamp(kind) and not kind.tz):
        ticks = cells.cast(pa.timestamp("ms"), safe=False).cast(pa.int64()).cast(pa.float64())
        serial = pc.add(pc.divide(ticks, 86_400_000), 25_569)  # Excel counts days from 1900.
        if (pc.min(serial).as_py() or 61) > 60:
            return sheet.write_number, serial.to_pylist()
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        numbers = cells.cast(pa.float64(), safe=False)
        numbers = pc.if_else(pc.is_nan(numbers), None, numbers)
        # Excel keeps 15 digits, which would change a long ID.
        if (pc.max(pc.abs(numbers)).as_py() or 0) < (1e308 if pa.types.is_floating(kind) else 1e15):
            return sheet.write_number, numbers.to_pylist()
    texts = as_text(cells)
    if (pc.max(pc.utf8_length(texts)).as_py() or 0) > _MOST_CHARACTERS:
        raise InputError(
            f"Column {quote(name)} has a text of over {_MOST_CHARACTERS:,} characters, which a "
            "sheet's cell cannot hold. Write CSV or Parquet."
        )
    return sheet.write_string, [text or None for text in texts.to_pylist()]
