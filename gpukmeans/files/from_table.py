"""From a table of any format to a data set."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpukmeans.errors import InputError, Parameter
from gpukmeans.files.columns import ColumnChoice, Index
from gpukmeans.files.dataset import WEIGHTS, Dataset, Options
from gpukmeans.files.gaps import drop_or_fill
from gpukmeans.files.labels import labels_for_rows
from gpukmeans.files.limits import rows_to_take
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.column import Column, as_classes
from gpukmeans.files.tables.converter import Converter
from gpukmeans.files.tables.grid import Grid
from gpukmeans.files.tables.integer_columns import hint_at_classes, leave_out_counters_and_codes
from gpukmeans.files.tables.text_features import choose_text_features, text_values
from gpukmeans.files.tables.totals import totals_among
from gpukmeans.inputs.text_columns import levels_of
from gpukmeans.inputs.units import CATEGORY, FLAG, MEASUREMENT
from gpukmeans.support.wording import quote, some

SUMS_UP, NO_LABEL = "the values sum up other rows", "the label is missing"
_NAMED_LIKE_LABELS = "named like labels"
_NOT_ASKED_FOR = "not asked for"


class Interpretation(NamedTuple):
    data: Dataset
    """Every row, with NaN for a missing cell, and without labels that lie in another file."""
    columns: list[Column]
    unwanted: dict[str, np.ndarray]
    """Masks of the rows to leave out, by reason."""
    n_available: int


def from_table(grid: Grid, options: Options) -> Dataset:
    data, _, unwanted, n_available = interpret(grid, options)
    if data.y is None and options.labels is not None:
        data.y = labels_for_rows(options.labels, len(data.X), n_available, grid.path)
    drop_or_fill(data, options.missing, unwanted)
    return data


def interpret(grid: Grid, options: Options) -> Interpretation:
    """Give each column its role, and convert the features to numbers."""
    columns, asked, label_file = _plan(grid, options)
    weighing = None
    if options.weights is not None:
        place = Index(grid.headings).one(options.weights, str(grid.path))
        weighing = columns[place] = Column(columns[place].name, place, True, format=MEASUREMENT)
    converter = Converter(grid, columns, options.decimal)
    n_available = _read_rows(converter, options.n_samples, count_all=label_file)
    notes = leave_out_counters_and_codes(converter)
    for column in columns:
        if not (column.has_values or column.asked_for or column.reason == roles.LABELS):
            column.reason = grid.unusable.get(column.place, roles.EMPTY)
    label_column = None if label_file else _label_column(columns, grid)
    if label_column:
        label_column.reason = roles.LABELS
    weights = None
    if weighing:
        weighing.reason, weights = WEIGHTS, converter.column_values(weighing)
    for column in (texts := choose_text_features(columns, options.categories)):
        column.reason = None
    features = [columns[at] for at in asked or range(grid.width) if columns[at].reason is None]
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
    choice = ColumnChoice(grid.names and names, [column.place for column in features], grid.width)
    data = Dataset(
        converter.take_rows(features), None, str(grid.path), choice, names, is_table=True
    )
    data.weights, data.read_again, data.has_types = weights, grid.stored, bool(grid.stored)
    for column in texts:
        at, cells = names.index(column.name), column.text()
        if column.format == CATEGORY:
            data.levels[column.name] = levels_of(cells)
        data.X[:, at] = text_values(cells, column, data.levels.get(column.name), options)
        data.choice = choice._replace(formats=[each.format or MEASUREMENT for each in features])
    data.image_shape = roles.image_shape(names)
    data.notes += grid.notes + _number_notes(features) + notes
    unwanted = {SUMS_UP: totals_among(data.X, converter.summaries)}
    if label_column:
        data.y, unwanted[NO_LABEL] = as_classes(label_column.text())
    elif not label_file and not texts:
        data.notes += hint_at_classes(data.X, features, has_header=bool(grid.names))
    for column in columns:
        unnamed = not (grid.names and grid.names[column.place])
        if column.reason is not None and not (column.reason == roles.EMPTY and unnamed):
            data.left_out[column.name] = column.reason
            if column.has_values and column.raw_cells and _identifies(column, grid):
                data.identifiers[column.name] = column.text()
    return Interpretation(data, columns, unwanted, n_available)


def _plan(grid: Grid, options: Options) -> tuple[list[Column], list[int], bool]:
    """Return the columns, the places asked for, and whether the labels lie in another file."""
    names = grid.headings
    index, source = Index(names), str(grid.path)
    columns = [Column(name, place) for place, name in enumerate(names)]
    asked, excluded = index.choose(options.columns, options.exclude, bool(grid.names), source)
    for column in columns:
        if asked:
            column.reason = _NOT_ASKED_FOR
        elif roles.names_classes(column.name) or roles.names_clusters(column.name):
            column.reason = _NAMED_LIKE_LABELS
    if names[-2:] == ["cluster", "distance"] and not asked:  # The results of an earlier run.
        columns[-1].reason = "an earlier result"
    fitted = options.columns if isinstance(options.columns, ColumnChoice) else None
    for at, place in enumerate(asked):
        if reason := grid.unusable.get(place):
            raise InputError(
                f"Column {quote(names[place])} of {source} holds {reason}, so it cannot give "
                "features. Mend it, or choose other columns."
            )
        form = fitted and (fitted.formats[at] if fitted.formats else MEASUREMENT)
        role = None if form in (None, MEASUREMENT, FLAG) else roles.TEXT
        columns[place] = Column(names[place], place, asked_for=True, reason=role, format=form)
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
            f"number from 1 to {grid.width:,}, or one of {some(map(quote, names), 30)}."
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
    if grid.names:
        likely = [c for c in columns if c.reason in (_NAMED_LIKE_LABELS, _NOT_ASKED_FOR)]
        likely = [column for column in likely if roles.names_classes(column.name)]
    else:
        likely = [c for c in columns if c.has_values][-1:]
        likely = [column for column in likely if column.reason == roles.TEXT]
    if len(likely) != 1:
        return None
    y, gaps = as_classes(cells := likely[0].text())
    is_classes = y.dtype.kind != "f" and not gaps.any() and 1 < len(cells.unique()) <= len(y) / 2
    return likely[0] if is_classes else None


def _identifies(column: Column, grid: Grid) -> bool:
    """Measurements that the options left out say nothing of which row is which."""
    if column.reason != _NOT_ASKED_FOR:
        return True
    cells, name = column.text(), grid.names[column.place] if grid.names else None
    if not column.holds_numbers(cells) or roles.is_identifier(name, cells, column.place):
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
