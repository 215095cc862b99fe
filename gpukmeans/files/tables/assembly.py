"""From a table of any format to a data set."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpukmeans.errors import InputError
from gpukmeans.files.columns import ColumnChoice, Index, distinct
from gpukmeans.files.dataset import Dataset, Options
from gpukmeans.files.gaps import settle_rows
from gpukmeans.files.labels import labels_from_file, one_for_each_row
from gpukmeans.files.limits import rows_to_take
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.column import Column, as_classes
from gpukmeans.files.tables.grid import Cells, Grid, as_text
from gpukmeans.files.tables.opening import open_grid
from gpukmeans.files.tables.scan import Scan
from gpukmeans.files.tables.suspects import hint_at_classes, leave_out_suspects
from gpukmeans.files.tables.totals import totals_among
from gpukmeans.support.wording import quote, some

_NAMED_LIKE_LABELS = "named like labels"
_NOT_ASKED_FOR = "not asked for"


def from_table(path: Path, kind: str, options: Options) -> Dataset:
    grid = open_grid(path, kind, options)
    columns, asked, label_file = _plan(grid, options)
    scan = Scan(grid, columns, options.decimal)
    n_available = _read_rows(scan, options.n_samples, count_all=label_file)
    doubts = leave_out_suspects(scan)
    for column in columns:
        if not (column.seen or column.asked_for or column.reason == roles.LABELS):
            column.reason = grid.unusable.get(column.place, roles.EMPTY)
    features = [columns[at] for at in asked or range(grid.width) if columns[at].reason is None]
    if not features:
        reasons = some(f"{column.name} ({column.reason})" for column in columns)
        raise InputError(
            f"{path} has no column of measurements: it has {reasons}. "
            "Name the columns with --columns, or the separator with --sep."
        )

    names = [column.name for column in features]
    choice = ColumnChoice(grid.names and names, [column.place for column in features], grid.width)
    data = Dataset(scan.take_rows(features), None, str(path), choice, names, is_table=True)
    data.image_shape = roles.image_shape(names)
    data.notes += grid.notes + _number_notes(features) + doubts
    unwanted = {"the values sum up other rows": totals_among(data.X, scan.summaries)}
    if label_file and options.labels is not None:
        y = labels_from_file(options.labels, [n_available, scan.n_rows], path)
        data.y = one_for_each_row(y, options.labels, scan.n_rows, n_available, path)
    elif label_column := _label_column(columns, grid):
        label_column.reason = roles.LABELS
        data.y, unwanted["the label is missing"] = as_classes(_typed(label_column))
    if data.y is None:
        data.notes += hint_at_classes(data.X, features, has_header=bool(grid.names))
    for column in columns:
        unnamed = not (grid.names and grid.names[column.place])
        if column.reason is not None and not (column.reason == roles.EMPTY and unnamed):
            data.left_out[column.name] = column.reason
            if column.seen and _identifies(column, grid):
                data.identifiers[column.name] = _typed(column)
    settle_rows(data, options.missing, unwanted)
    return data


def _plan(grid: Grid, options: Options) -> tuple[list[Column], list[int], bool]:
    """The columns with what the options say of them, the order asked, and if labels are a file."""
    headings = grid.names or [""] * grid.width
    names = distinct([name or f"column {at + 1}" for at, name in enumerate(headings)])
    index, source = Index(names), str(grid.path)
    columns = [Column(name, place) for place, name in enumerate(names)]
    asked, excluded = index.choose(options.columns, options.exclude, bool(grid.names), source)
    for column in columns:
        if asked:
            column.reason = _NOT_ASKED_FOR
        elif roles.names_classes(column.name) or roles.names_clusters(column.name):
            column.reason = _NAMED_LIKE_LABELS
    for place in asked:
        if reason := grid.unusable.get(place):
            raise InputError(
                f"Column {quote(names[place])} of {source} holds {reason}, so it cannot give "
                "features. Mend it, or choose other columns."
            )
        columns[place] = replace(columns[place], reason=None, asked_for=True)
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


def _read_rows(scan: Scan, n_samples: int | None, count_all: bool) -> int:
    """Scan the rows that are wanted, and return how many were seen."""
    n_seen, most = 0, n_samples if isinstance(n_samples, int | np.integer) else None
    for block in scan.grid.blocks:
        n_seen += len(block.lines)
        if most is not None:
            block = block.where(np.arange(len(block.lines)) < most - scan.n_rows)
        if len(block.lines):
            is_first = not scan.n_rows
            scan.add(block)
            if is_first and n_samples is None and scan.add_bulk():
                return scan.n_rows
        if most and scan.n_rows == most and not count_all:
            break
    if not n_seen:
        raise InputError(f"{scan.grid.path} has no rows. Check that it was saved whole.")
    rows_to_take(n_samples, n_seen, scan.grid.path)
    return n_seen


def _label_column(columns: list[Column], grid: Grid) -> Column | None:
    """The column that was named, or else one that plainly holds a class for every row."""
    if named := [column for column in columns if column.reason == roles.LABELS]:
        return named[0]
    if grid.names:
        likely = [c for c in columns if c.reason in (_NAMED_LIKE_LABELS, _NOT_ASKED_FOR)]
        likely = [column for column in likely if roles.names_classes(column.name)]
    else:
        likely = [c for c in columns if c.seen][-1:]
        likely = [column for column in likely if column.reason == roles.TEXT]
    if len(likely) != 1:
        return None
    y, gaps = as_classes(cells := _typed(likely[0]))
    is_classes = y.dtype.kind != "f" and not gaps.any() and 1 < len(cells.unique()) <= len(y) / 2
    return likely[0] if is_classes else None


def _identifies(column: Column, grid: Grid) -> bool:
    """Measurements that the options left out say nothing of which row is which."""
    if column.reason != _NOT_ASKED_FOR:
        return True
    cells, name = _typed(column), grid.names[column.place] if grid.names else None
    if not column.holds_numbers(cells) or roles.is_identifier(name, cells, column.place):
        return True
    values = column.quick_values(cells)
    return values is not None and roles.counts_rows(values, column.name)


def _typed(column: Column) -> Cells:
    parts = [as_text(cells) for cells in column.typed]
    return parts[0] if len(parts) == 1 else pa.concat_arrays(parts)


def _number_notes(features: list[Column]) -> list[str]:
    notes = []
    if commas := [column.name for column in features if column.mark == ","]:
        notes.append(f"Read the comma as the decimal mark in {some(commas, 3)}.")
    if units := [f"{column.unit} in {column.name}" for column in features if column.unit]:
        notes.append(f"Read the numbers without their units: {some(units)}.")
    return notes
