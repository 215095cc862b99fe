"""The columns of a table that were not clustered: those that describe rows, or name them."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from gpukmeans.errors import InputError
from gpukmeans.files.dataset import WEIGHTS, Dataset
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.column import Column, without_codes
from gpukmeans.files.tables.grid import Cells, as_text
from gpukmeans.files.tables.numbers import MISSING
from gpukmeans.inputs import text_columns
from gpukmeans.inputs.units import CATEGORY, DATE, FLAG, MEASUREMENT
from gpukmeans.workflows.profiles.comparisons import OUTCOMES, Heading

_SAMPLE = 10_000
_MOST_COLUMNS = 200
_MOST_CLASSES = 50
_CLASSES = roles.LABELS, roles.CODES, roles.CLASS, roles.LIKE_LABELS
_NEVER_NAMES = roles.DATE, "excluded"
_IDS = roles.ID, roles.ROW_NUMBER, roles.R_INDEX


def describing_columns(data: Dataset) -> Iterator[tuple[Heading, np.ndarray]]:
    """Each, with a number for every row of ``data.X``. IDs and free text describe nothing."""
    kept = data.kept if data.rows_left_out else slice(None)
    for name, cells in _unused_cells(data).items():
        # Passed over: bytes and records, and dates that could have the day or the month first.
        with suppress(pa.ArrowException, InputError):
            texts = without_codes(as_text(cells), data.na)
            if found := _interpret(name, texts, data.left_out[name], data.decimal):
                kind, values, levels = found
                values = np.where(np.isinf(values), np.nan, values)
                yield Heading(name, kind, data.left_out[name], levels), values[kept]


def naming_column(data: Dataset) -> str | None:
    """An ID, or else the first text, that differs in nearly every row.

    An excluded column is never taken, so that names can be kept out of a report.
    """
    texts = [name for name in data.identifiers if data.left_out.get(name) not in _NEVER_NAMES]
    for name in sorted(texts, key=lambda name: data.left_out.get(name) not in _IDS):
        head = pa.array(data.identifiers[name][:_SAMPLE])  # Images' file names are no Arrow array.
        is_measured = data.left_out.get(name) not in _IDS and _is_measured(name, head)
        if len(head.unique()) > 0.9 * len(head) and not is_measured:
            return name
    return None


def _unused_cells(data: Dataset) -> dict[str, Cells]:
    if data.transposed or not data.is_table:
        return {}
    silent = *_IDS, roles.EMPTY, roles.RAGGED, WEIGHTS
    wanted = [name for name, reason in data.left_out.items() if reason not in silent]
    wanted = sorted(wanted, key=lambda name: data.left_out[name] not in OUTCOMES)[:_MOST_COLUMNS]
    found = {name: data.identifiers[name] for name in wanted if name in data.identifiers}
    if len(found) < len(wanted) and (table := data.table()) is not None:
        unread = {*wanted}.difference(found).intersection(table.column_names)
        found |= {name: table[name].combine_chunks() for name in unread}
    return {name: found[name] for name in wanted if name in found}


def _interpret(
    name: str, cells: Cells, reason: str, decimal: str | None
) -> tuple[str, np.ndarray, list[str]] | None:
    """The column's kind, its numbers and its levels."""
    head = cells[:_SAMPLE]
    distinct = head.unique()
    is_classes = reason in _CLASSES and len(distinct) <= _MOST_CLASSES
    is_classes = is_classes and not {*distinct.to_pylist()} <= {"0", "1", ""}
    if not is_classes and reason != roles.DATE and Column(name, 0, 0).holds_numbers(head):
        if not _is_measured(name, head) or (values := _numbers(name, cells, decimal)) is None:
            return None
        is_flag = np.isin(values[np.isfinite(values)], (0, 1)).all()
        return FLAG if is_flag else MEASUREMENT, values, []

    # Names and remarks are told by the first rows, since each distinct text takes time.
    with suppress(InputError):
        is_free = 2 * len(distinct) > len(head)
        if is_free and text_columns.format_of(head, MISSING, name) == CATEGORY:
            return None
    encoded = cells.dictionary_encode()
    form = text_columns.format_of(texts := encoded.dictionary, MISSING, name)
    levels = text_columns.levels_of(texts) if form == CATEGORY else []
    values = text_columns.values_of(texts, MISSING, form, levels)[encoded.indices.to_numpy()]
    return form if form in (FLAG, CATEGORY) else DATE, values, levels


def _is_measured(name: str, head: Cells) -> bool:
    if not Column(name, 0, 0).holds_numbers(head) or roles.is_identifier(name, head, 1):
        return False
    return (values := _numbers(name, head, ".")) is not None and not roles.counts_rows(values, name)


def _numbers(name: str, cells: Cells, decimal: str | None) -> np.ndarray | None:
    """``None`` if neither the cells nor ``decimal`` say what 1.500 is."""
    column = Column(name, 0, 0)
    column.holds_numbers(cells)  # Finds its unit.
    votes, ambiguous = column.votes(cells[:_SAMPLE])
    column.mark = max(".,", key=votes.__getitem__) if votes or not ambiguous else decimal
    if column.mark is None:
        return None
    values = column.cast_values(cells)
    return column.parsed_values(cells) if values is None else values
