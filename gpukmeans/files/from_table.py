"""From a table of any format to a data set."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpukmeans.errors import InputError, Parameter
from gpukmeans.files.columns import ColumnChoice, Index
from gpukmeans.files.dataset import WEIGHTS, Dataset, Options
from gpukmeans.files.formats.stored_arrays import StoredArray
from gpukmeans.files.from_array import from_array
from gpukmeans.files.gaps import hint_at_codes
from gpukmeans.files.labels import labels_for_rows
from gpukmeans.files.limits import rows_to_take
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.column import Column, as_classes, without_codes
from gpukmeans.files.tables.converter import Converter
from gpukmeans.files.tables.grid import Grid, as_text
from gpukmeans.files.tables.integer_columns import hint_at_classes, leave_out_counters_and_codes
from gpukmeans.files.tables.text_features import (
    choose_text_features,
    hint_at_categories,
    text_values,
)
from gpukmeans.files.tables.totals import totals_among
from gpukmeans.files.tables.vectors import SHORTEST_EMBEDDING, find_vectors
from gpukmeans.inputs.text_columns import levels_of
from gpukmeans.inputs.units import CATEGORY, FLAG, MEASUREMENT
from gpukmeans.support.wording import quote, some

SUMS_UP, NO_LABEL = "the values sum up other rows", "the label is missing"
_NOT_ASKED_FOR, _BESIDE_A_VECTOR = "not asked for", "beside a vector"
_RESULTS = re.compile(r"cluster( \(\d+\))?,distance( \(\d+\))?")


class Interpretation(NamedTuple):
    data: Dataset
    """Every row, with NaN for a missing cell, and without labels that lie in another file."""
    columns: list[Column]
    unwanted: dict[str, np.ndarray]
    """Masks of the rows to leave out, by reason."""
    n_available: int


def interpret_grid(grid: Grid, options: Options) -> tuple[Dataset, dict[str, np.ndarray]]:
    """Every row, with NaN for a missing cell, and masks of the rows to leave out, by reason."""
    data, _, unwanted, n_available = interpret(grid, options)
    if data.y is None and options.labels is not None:
        data.y = labels_for_rows(options.labels, len(data.X), n_available, grid.path)
    return data, unwanted


def from_transposed_table(grid: Grid, options: Options) -> Dataset:
    """The options choose among the file's columns, but a model's choice is among its rows."""
    fitted = options.columns if isinstance(options.columns, ColumnChoice) else None
    columns = None if fitted else options.columns
    on_columns = replace(options, columns=columns, n_samples=None, labels=None, weights=None)
    table, _, unwanted, _ = interpret(grid, on_columns)
    kept, texts = ~unwanted[SUMS_UP], [*table.identifiers.items()]
    texts.sort(key=lambda each: table.left_out[each[0]] != roles.TEXT)
    row_names = {name: cells.to_numpy(zero_copy_only=False)[kept] for name, cells in texts[:1]}
    if not kept.all():
        table.notes.append(f"Left out the totals in row {some(np.flatnonzero(~kept) + 1)}.")
    # A column of flags or categories describes the rows, and is no sample.
    forms = np.broadcast_to(table.choice.formats or MEASUREMENT, len(table.columns))
    is_sample, names = forms == MEASUREMENT, np.array(table.columns, object)
    table.left_out |= dict.fromkeys(names[~is_sample], roles.TEXT)
    values = table.X[np.ix_(kept, is_sample)]
    stored = StoredArray(values, notes=table.notes, names=[*names[is_sample]], row_names=row_names)
    data = from_array(stored, grid.path, replace(options, columns=fitted, exclude=None))
    data.is_table, data.left_out = True, table.left_out | data.left_out
    return data


def interpret(grid: Grid, options: Options) -> Interpretation:
    """Give each column its role, and convert the features to numbers."""
    columns, asked, label_file = _plan(grid, options)
    weighing = None
    if options.weights is not None:
        place = Index([column.name for column in columns]).one(options.weights, str(grid.path))
        weighing = columns[place]
        weighing.asked_for, weighing.reason, weighing.format = True, None, MEASUREMENT
    converter = Converter(grid, columns, options)
    n_available = _read_rows(converter, options.n_samples, count_all=label_file)
    notes = leave_out_counters_and_codes(converter)
    for column in columns:
        is_item = column.item is not None
        is_settled = column.reason in (roles.LABELS, roles.NESTED) or (is_item and column.reason)
        if not (column.has_values or column.asked_for or is_settled):
            column.reason = roles.EMPTY
    label_column = None if label_file else _label_column(columns, grid)
    if label_column:
        label_column.reason = roles.LABELS
    weights = None
    if weighing:
        weighing.reason, weights = WEIGHTS, converter.column_values(weighing)
    for column in (texts := choose_text_features(columns, options.categories)):
        column.reason = None
    features = [columns[at] for at in asked or range(len(columns)) if columns[at].reason is None]
    if not features:
        reasons = some(f"{column.name} ({column.reason})" for column in columns)
        raise InputError(
            f"{grid.path} has no column of measurements: it has {reasons}. Name the columns with ",
            Parameter("columns"),
            ", or the separator with ",
            Parameter("sep"),
            ".",
        )

    names = [column.name for column in features]
    choice = ColumnChoice(grid.names and names, [column.place for column in features], len(columns))
    data = Dataset(
        converter.take_rows(features), None, str(grid.path), choice, names, is_table=True
    )
    data.weights, data.read_again = weights, grid.stored and partial(grid.stored, _scalars(grid))
    data.has_types, data.decimal = bool(grid.stored), converter.known_mark
    for column in texts:
        at, cells = names.index(column.name), column.text()
        if column.format == CATEGORY:
            data.levels[column.name] = levels_of(cells)
        data.X[:, at] = text_values(cells, column, data.levels.get(column.name), options)
        data.choice = choice._replace(formats=[each.format or MEASUREMENT for each in features])
    data.image_shape = roles.image_shape(names)
    data.notes += grid.notes + _number_notes(features) + notes
    data.notes += hint_at_codes(data, options.na) + hint_at_categories(columns)
    unwanted = {SUMS_UP: totals_among(data.X, converter.summaries)}
    if label_column:
        data.y, unwanted[NO_LABEL] = as_classes(without_codes(label_column.text(), options.na))
    elif not label_file and not texts:
        data.notes += hint_at_classes(data.X, features, has_header=bool(grid.names))
    for column in columns:
        if column.reason is not None and (column.reason != roles.EMPTY or column.heading):
            data.left_out[column.name] = column.reason
            if column.has_values and column.raw_cells and _identifies(column):
                data.identifiers[column.name] = column.text()
    return Interpretation(data, columns, unwanted, n_available)


def as_typed(grid: Grid) -> Iterator[pa.Table]:
    """The rows of a grid whose blocks nobody has taken, without its vectors."""
    grid.fields = range(grid.width)
    find_vectors(grid)
    headings, kept = grid.headings, _scalars(grid)
    return (pa.table([*map(as_text, each.columns)], headings).select(kept) for each in grid.blocks)


def _scalars(grid: Grid) -> list[int]:
    return [field for field in range(grid.width) if field not in grid.vectors]


def _columns_of(grid: Grid) -> list[Column]:
    """A vector gives a column for each of its items."""
    find_vectors(grid)
    names, columns = grid.headings, list[Column]()
    for field, at in enumerate(grid.fields):
        if isinstance(at, slice):
            items = names[at]
        elif not (items := [f"{names[at]}[{item}]" for item in range(grid.vectors.get(field, 0))]):
            heading = grid.names[at] if grid.names else None
            columns.append(Column(names[at], len(columns), field, None, heading))
        columns += map(Column, items, count(len(columns)), repeat(field), count(), items)
    return columns


def _plan(grid: Grid, options: Options) -> tuple[list[Column], list[int], bool]:
    """Return the columns, the places asked for, and whether the labels lie in another file."""
    columns = _columns_of(grid)
    names = [column.name for column in columns]
    index, source = Index(names), str(grid.path)
    asked, excluded = index.choose(options.columns, options.exclude, bool(grid.names), source)
    # A count of tokens or a rating would outweigh every item of an embedding.
    embeddings = {field for field, length in grid.vectors.items() if length >= SHORTEST_EMBEDDING}
    embeddings -= {columns[place].field for place in excluded}
    for column in columns:
        if asked:
            column.reason = _NOT_ASKED_FOR
        elif roles.names_classes(column.name, "cluster"):
            column.reason = roles.LIKE_LABELS
        elif column.field in grid.declared:
            column.reason = grid.declared[column.field]
        elif embeddings and column.item is None and not options.categories:
            column.reason = _BESIDE_A_VECTOR
    end = 0 if asked else len(names)
    while end >= 2 and _RESULTS.fullmatch(",".join(names[end - 2 : end])):
        for column in columns[(end := end - 2) : end + 2]:
            column.reason = column.reason or "an earlier result"
    abridged = {column.place for column in columns if column.reason == roles.ABRIDGED}
    fitted = options.columns if isinstance(options.columns, ColumnChoice) else None
    for at, place in enumerate(asked or abridged - {*excluded}):
        column = columns[place]
        declared = grid.declared.get(column.field)
        if declared in (roles.RAGGED, roles.ABRIDGED, roles.NESTED):
            raise InputError(
                f"Column {quote(column.name)} of {source} holds {declared}, so it cannot give "
                "features. Mend it, or choose other columns."
            )
        form = fitted and (fitted.formats[at] if fitted.formats else MEASUREMENT)
        is_text = form not in (MEASUREMENT, FLAG) if form else declared == roles.TEXT
        column.asked_for, column.format = True, form
        column.reason = roles.TEXT if is_text else None
    for place in excluded:
        columns[place].reason = "excluded"
    if options.labels is None:
        return columns, asked, False
    found = index.find(options.labels) if isinstance(options.labels, str | int) else None
    if not found and Path(str(options.labels)).exists():
        return columns, asked, True
    if not found or len(found) > 1:
        raise InputError(
            f"{quote(str(options.labels))} is neither a file nor a column of {source}. Give a "
            f"number from 1 to {len(names):,}, or one of {some(map(quote, names), 30)}."
        )
    columns[found[0]].reason = roles.LABELS
    return columns, asked, False


def _read_rows(converter: Converter, n_samples: int | None, count_all: bool) -> int:
    """Convert the rows that are wanted, and return how many were seen."""
    n_seen, most = 0, n_samples if isinstance(n_samples, int | np.integer) else None
    for block in converter.grid.blocks:
        n_seen += len(block.lines)
        if most is not None:
            block = block.where(np.arange(len(block.lines)) < most - converter.n_rows)
        if len(block.lines):
            converter.add(block)
        if most and converter.n_rows == most and not count_all:
            break
    if not n_seen:
        raise InputError(f"{converter.grid.path} has no rows. Check that it was saved whole.")
    rows_to_take(n_samples, n_seen, converter.grid.path)
    return n_seen


def _label_column(columns: list[Column], grid: Grid) -> Column | None:
    """The column that was named, or else one that plainly holds a class for every row."""
    if named := [column for column in columns if column.reason == roles.LABELS]:
        return named[0]
    unused = [c for c in columns if c.reason in (roles.LIKE_LABELS, roles.CLASS, _NOT_ASKED_FOR)]
    if declared := [c for c in unused if grid.declared.get(c.field) == roles.CLASS]:
        return None if as_classes(declared[0].text())[1].any() else declared[0]
    if grid.names:
        likely = [each for each in unused if each.raw_cells and roles.names_classes(each.name)]
    else:
        likely = [c for c in columns if c.has_values][-1:]
        likely = [column for column in likely if column.reason in (roles.TEXT, _BESIDE_A_VECTOR)]
    if len(likely) != 1:
        return None
    y, gaps = as_classes(cells := likely[0].text())
    is_classes = y.dtype.kind != "f" and not gaps.any() and 1 < len(cells.unique()) <= len(y) / 2
    return likely[0] if is_classes else None


def _identifies(column: Column) -> bool:
    """Measurements that the options left out say nothing of which row is which."""
    if column.reason not in (_NOT_ASKED_FOR, _BESIDE_A_VECTOR):
        return column.reason != roles.RAGGED
    cells = column.text()
    if not column.holds_numbers(cells) or roles.is_identifier(column.heading, cells, column.place):
        return True
    values = column.cast_values(cells)
    return values is not None and roles.counts_rows(values, column.name)


def _number_notes(features: list[Column]) -> list[str]:
    notes = []
    if commas := [column.name for column in features if column.mark == ","]:
        notes.append(f"Read the comma as the decimal mark in {some(commas, 3)}.")
    if units := [f"{column.unit} in {column.name}" for column in features if column.unit]:
        notes.append(f"Read the numbers without their units: {some(units)}.")
    return notes
