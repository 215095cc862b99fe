"""Which columns of text become features."""

import numpy as np

from gpukmeans.errors import Message, Parameter
from gpukmeans.files.dataset import Options
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.column import Column
from gpukmeans.files.tables.grid import Cells
from gpukmeans.files.tables.numbers import MISSING
from gpukmeans.files.tables.totals import summary_rows
from gpukmeans.inputs import text_columns
from gpukmeans.inputs.units import BLANK_LEVELS, CATEGORY, FLAG, MEASUREMENT
from gpukmeans.support.wording import count


def choose_text_features(columns: list[Column], categories: bool) -> list[Column]:
    """Give those columns their formats, and return them. Flags are features unasked."""
    texts = [each for each in columns if each.reason in (roles.TEXT, roles.DATE, roles.CODES)]
    for column in texts:
        if column.format in (None, MEASUREMENT, FLAG):
            column.format = FLAG if text_columns.is_flag(column.text(), MISSING) else None
    others = [column for column in texts if column.format is None]
    # A table may have nothing else, but for a flag or two.
    has_numbers = any(column.reason is None for column in columns)
    categories = categories or (not has_numbers and 2 * len(others) > len(texts))
    for column in others:
        if column.asked_for or categories:
            distinct = column.text().unique()
            form = text_columns.format_of(distinct, MISSING, column.name)
            if column.asked_for or form != CATEGORY or _repeats(distinct, len(column.text())):
                column.format = form
    return [column for column in texts if column.format]


def hint_at_categories(columns: list[Column]) -> list[str]:
    """Most of a table may have been passed over."""
    heads = (column.text()[:1000] for column in columns if column.reason == roles.TEXT)
    n_left = sum(_repeats(cells.unique(), len(cells)) for cells in heads)
    if not n_left or n_left < sum(column.reason is None for column in columns) / 2:
        return []
    option = Parameter("categories", True)
    return [Message(f"To use {count(n_left, 'column')} of categories too, give ", option, ".")]


def _repeats(distinct: Cells, n_cells: int) -> bool:
    """Names and remarks do not, and so are no categories."""
    return 1 < len(distinct) <= n_cells / 2


def text_values(
    cells: Cells, column: Column, levels: list[str] | None, options: Options, start: int = 0
) -> np.ndarray:
    """The numbers for the cells of such a column, which begin at row ``start``."""
    form = str(column.format)
    values = text_columns.values_of(cells, MISSING, form, levels)
    if np.isinf(values).any():
        values[summary_rows(cells)] = np.nan
        text_columns.refuse_bad_cells(values, cells, form, column.name, start)
    if options.missing == "drop" and levels:  # Otherwise a blank is a level of its own.
        values[np.isin(values, [at for at, t in enumerate(levels) if t in BLANK_LEVELS])] = np.nan
    return values
