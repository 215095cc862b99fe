"""Columns of numbers that may be no measurements: row numbers, and the codes of classes.

Values alone seldom prove either, so each guess that could be wrong gets a note.
"""

import numpy as np
import pyarrow as pa

from gpukmeans.errors import Message, Parameter
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.column import Column
from gpukmeans.files.tables.converter import Converter
from gpukmeans.support.wording import quote

_FIRST_ROWS = 100
_LEAST_YEAR = 1000


def leave_out_counters_and_codes(converter: Converter) -> list[str]:
    """Give such columns their reasons, and return the notes. The only feature always stays."""
    notes = []
    n_features = len([each for each in converter.columns if each.has_values and not each.reason])
    for column in converter.scalars:
        if column.reason or not column.has_values:
            continue
        start = converter.column_values(column, n_blocks=1)[:_FIRST_ROWS]
        # A look at the first values spares a pass over nearly every column.
        is_candidate = roles.may_count_rows(start) or roles.names_codes(column.name)
        if column.asked_for or n_features == 1 or not is_candidate:
            continue
        whole = converter.column_values(column)
        values = np.delete(whole, list(converter.summaries))
        column.reason = _reason(column, values, converter)
        if column.reason:
            n_features -= 1
            column.raw_cells = (pa.array(whole, from_pandas=True).cast(pa.int64(), safe=False),)
        notes += _notes_on(column, values)
    return notes


def hint_at_classes(X: np.ndarray, features: list[Column], has_header: bool) -> list[str]:
    """Classes stand last, or else first, and show only where few other columns look like them."""
    head = X[: 10 * _FIRST_ROWS]
    if len(features) < 2 or len(X) < 10:
        return []
    for at in (-1,) if has_header else (-1, 0):
        column = features[at]
        if column.asked_for or head[0, at] >= _LEAST_YEAR:
            continue
        if not (_has_few_whole_values(head[:, at]) and roles.are_codes(X[:, at])):
            continue
        others = np.delete(head, at, axis=1).T[:_FIRST_ROWS]
        if 2 * sum(map(_has_few_whole_values, others)) < len(others):
            return [
                Message(
                    f"{quote(column.name)} holds only a few whole numbers, and is used as a "
                    "feature. If they are classes, give ",
                    Parameter("labels", column.place + 1),
                    ".",
                )
            ]
    return []


def _has_few_whole_values(values: np.ndarray) -> bool:
    return roles.are_codes(values) or bool((values == values[0]).all())


def _reason(column: Column, values: np.ndarray, converter: Converter) -> str | None:
    if roles.counts_rows(values, column.name):
        return roles.ROW_NUMBER
    names, earlier = converter.grid.names, converter.columns[: column.place]
    if names and all(each.reason for each in earlier) and roles.may_be_r_index(names, column.field):
        return roles.R_INDEX if roles.is_r_index(values, column.place) else None
    return roles.CODES if roles.names_codes(column.name) and roles.are_codes(values) else None


def _notes_on(column: Column, values: np.ndarray) -> list[str]:
    name = quote(column.name)
    restore = Message("If it is a measurement, name the features with ", Parameter("columns"), ".")
    if column.reason in (roles.R_INDEX, roles.CODES):
        return [Message(f"{name} was taken for {column.reason}. ", restore)]
    if not roles.is_run(values) or (column.reason and column.place == 0 and values[0] in (0, 1)):
        return []
    run = f"{name} holds consecutive whole numbers from {values.min():.0f}, once each"
    if column.reason:
        return [Message(f"{run}, so it was taken for a row number. ", restore)]
    kept = f"{run}, and is used as a feature. If it numbers the rows, "
    return [Message(kept, Parameter("exclude"), " it.")]
