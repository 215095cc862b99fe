"""One pass over a grid: each column gets its role from its first values, and is converted."""

from collections import Counter
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpukmeans.core.arrays import Array
from gpukmeans.errors import InputError, Message, Parameter
from gpukmeans.files.dataset import Options
from gpukmeans.files.limits import check_size
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.column import Column, present, without_codes
from gpukmeans.files.tables.grid import Block, Cells, Grid, NumberTypes, as_text
from gpukmeans.files.tables.totals import summary_rows
from gpukmeans.files.tables.vectors import as_lists, flattened
from gpukmeans.inputs.text_columns import is_flag
from gpukmeans.support.wording import quote

_ID_SAMPLE = 1000


class _Field(NamedTuple):
    """One column, or all the items of a list, with their cells in a block, row by row."""

    columns: list[Column]
    cells: Cells

    @property
    def first(self) -> Column:
        """It holds the decimal mark and the unit for all."""
        return self.columns[0]


class Converter:
    """Takes the blocks in order. ``summaries`` has the rows headed "Total" or the like."""

    def __init__(self, grid: Grid, columns: list[Column], options: Options) -> None:
        self.grid, self.columns = grid, columns
        self.decimal, self._codes = options.decimal, options.na
        self.scalars = [column for column in columns if column.item is None]
        items = [column for column in columns if column.item is not None]
        lists = [list(each) for _, each in groupby(items, attrgetter("field"))]
        self._lists = [each for each in lists if any(item.reason is None for item in each)]
        self._labels = [item for item in items if item.reason in (roles.LABELS, roles.LIKE_LABELS)]
        self._lack_values = np.ones(len(columns), bool)
        self.n_rows = 0
        self.summaries: dict[int, str] = {}
        self._votes: Counter[str] = Counter()
        self._numbers: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, block: Block) -> None:
        check_size(self.grid.path, (self.n_rows + len(block.lines), len(self.columns)), 8)
        typed = [without_codes(each, self._codes) for each in block.columns]
        cells = [*typed]
        if self.grid.has_totals and (headed := summary_rows(cells[0])).any():
            # "Total" below a column of numbers must not count as a bad cell.
            cells[0] = pc.if_else(headed, "", cells[0])
        for column in self.scalars:
            if not column.has_values:
                self._classify(column, cells[column.field])
        self._keep_text(typed)
        numeric = [each for each in self.scalars if each.has_values and each.reason is None]
        fields = [_Field([column], cells[column.field]) for column in numeric]
        for items in self._lists:
            flat = flattened(cells[items[0].field], items, self.grid.path)
            fields.append(_Field(items, without_codes(flat, self._codes)))
        self._store(sorted(fields, key=lambda field: field.first.place), block)
        self.n_rows += len(block.lines)

    def column_values(self, column: Column, n_blocks: int | None = None) -> np.ndarray:
        blocks = self._numbers[:n_blocks]
        parts = [_taken(values, places, [column.place])[:, 0] for places, values in blocks]
        return np.concatenate(parts, dtype=float)

    def take_rows(self, columns: list[Column]) -> np.ndarray:
        """The numbers as one array. Blocks are freed as they are copied, to halve the peak."""
        wanted = np.array([column.place for column in columns])
        firsts = (self.columns[column.place - (column.item or 0)] for column in columns)
        # A column with cells of its own is text, whose numbers come later.
        is_single = all(first.is_single and not first.raw_cells for first in firsts)
        X = np.empty((self.n_rows, len(wanted)), np.float32 if is_single else np.float64)
        end = self.n_rows
        while self._numbers:
            places, values = self._numbers.pop()
            X[end - len(values) : end] = _taken(values, places, wanted)
            end -= len(values)
        return X

    def _keep_text(self, cells: list[Cells]) -> None:
        """Keep the columns that are not features as typed, and note where "Total" stands."""
        for column in self.scalars:
            if column.reason is not None or not column.has_values:
                column.raw_cells += (cells[column.field],)
        for item in self._labels:
            item.raw_cells += (pc.list_element(as_lists(cells[item.field]), item.item),)
        texts = [column.field for column in self.scalars if column.reason == roles.TEXT]
        for field in {0, *texts[:1]} if self.grid.has_totals else ():
            for row in np.flatnonzero(summary_rows(cells[field])):
                self.summaries[self.n_rows + int(row)] = cells[field][row].as_py()

    def _classify(self, column: Column, cells: Cells) -> None:
        if not len(values := present(cells[:_ID_SAMPLE])) and not len(values := present(cells)):
            return
        column.has_values = True
        if column.reason is not None:
            return
        if not column.holds_numbers(cells) and (not column.format or is_flag(values, ())):
            column.reason = roles.TEXT
        elif not column.asked_for and roles.is_identifier(column.heading, values, column.place):
            column.reason = roles.ID
        elif not column.format and roles.is_date(column.heading, values):
            column.reason = roles.DATE
        else:
            column.raw_cells = ()

    def _store(self, fields: list[_Field], block: Block) -> None:
        parts = [values.reshape(len(block.lines), -1) for values in self._convert(fields, block)]
        for field, part in zip(fields, parts, strict=True):
            field.first.is_single = field.first.is_single and part.dtype == np.float32
        by_column = [part.T for part in parts] or [np.empty((0, len(block.lines)))]
        with np.errstate(invalid="ignore"):  # A stored NaN may be a signalling one.
            values = np.concatenate(by_column).T  # This keeps the parts' layout.
        runs = (each.first.place + np.arange(len(each.columns)) for each in fields)
        places = np.concatenate([np.arange(0), *runs])
        if (waiting := self._lack_values[places]).any():
            for place in places[waiting & np.isfinite(values).any(axis=0)].tolist():
                self.columns[place].has_values, self._lack_values[place] = True, False
        if np.isinf(values).any():
            for field, part in zip(fields, parts, strict=True):
                self._refuse_non_numbers(field, part, block)
        self._numbers.append((places, values))

    def _convert(self, fields: list[_Field], block: Block) -> list[np.ndarray]:
        """Return each field's values, and tell the parser which it can convert."""
        types, values = {}, []
        plain = not self.grid.expects_commas and self.decimal != "," and not self._votes[","]
        for field in fields if plain else ():
            if (converted := field.first.cast_values(field.cells)) is None:
                break
            types[field.first.place] = pa.float64()
            values.append(converted)
        if not (plain := plain and len(values) == len(fields)):
            self._choose_decimal_marks(fields, block)
            types, values = {}, []
            for (column, *_), cells in fields:
                if (converted := column.cast_values(cells)) is None:
                    converted = column.parsed_values(cells)
                elif column.mark is None:  # A later decimal mark must come as text, to be voted on.
                    types[column.place] = pa.int64()
                elif column.mark == self._usual_mark:
                    types[column.place] = pa.float64()
                values.append(converted)
        by_field = {each.field: types[each.place] for each in self.scalars if each.place in types}
        self.grid.number_types = NumberTypes(by_field, "." if plain else self._usual_mark)
        return values

    @property
    def known_mark(self) -> str | None:
        """The decimal mark of the whole table, unless the evidence is mixed or lacking."""
        if self.decimal or len(self._votes) == 1:
            return self._usual_mark
        return None if self._votes or self.grid.expects_commas else "."

    @property
    def _usual_mark(self) -> str:
        return self.decimal or max(".,", key=self._votes.__getitem__)

    def _choose_decimal_marks(self, fields: list[_Field], block: Block) -> None:
        """A column's own numbers say what its decimal mark is, or else those of the others do."""
        undecided = []
        for field in fields:
            if (column := field.first).mark is None:
                cells = field.cells
                if self.grid.line_word == "line" and pa.types.is_floating(cells.type):
                    # The parser has converted it, but its points still count.
                    cells = as_text(cells)
                elif pa.types.is_floating(cells.type):
                    self._votes["."] += 1
                votes, ambiguous = column.votes(cells)
                self._votes += votes
                if votes:
                    column.mark = self.decimal or votes.most_common(1)[0][0]
                elif ambiguous:
                    undecided.append((field, ambiguous))
        for field, ambiguous in undecided:
            if self.decimal or len(self._votes) == 1:
                field.first.mark = self.decimal or next(iter(self._votes))
            elif self.grid.expects_commas or self._votes or "," in "".join(ambiguous):
                at = as_text(field.cells).index(ambiguous[0]).as_py()
                raise InputError(
                    f"{self._cell(field, at, block)}, whose mark could be for decimals or for "
                    "thousands. Give the decimal mark with ",
                    Parameter("decimal", "."),
                    " or ",
                    Parameter("decimal", ","),
                )

    def _refuse_non_numbers(self, field: _Field, values: np.ndarray, block: Block) -> None:
        if (bad := np.isinf(values) & [each.reason is None for each in field.columns]).any():
            hint = Message(" If that row is the header, give ", Parameter("header", True), ".")
            raise InputError(
                f"{self._cell(field, int(bad.argmax()), block)}, which is not a finite number "
                "like the others. Mend the cell, call such cells missing with ",
                Parameter("na"),
                ", or leave the column out with ",
                Parameter("exclude"),
                ".",
                hint if bad[0].any() and not self.n_rows else "",
            )

    def _cell(self, field: _Field, at: int, block: Block) -> str:
        row, item = divmod(at, len(field.columns))
        text, name = as_text(field.cells[at : at + 1])[0].as_py(), field.columns[item].name
        where = f"{self.grid.line_word} {block.lines[row]:,}"
        if self.grid.line_word == "line":
            where = f"row {self.n_rows + row + 1:,} ({where})"
        return f"{self.grid.path} has {quote(text)} in {where}, column {quote(name)}"


def _taken(values: np.ndarray, places: np.ndarray, wanted: Array) -> np.ndarray:
    """The wanted columns of a block, with NaN for those that had not begun by then."""
    if np.array_equal(places, wanted):
        return values
    if not len(places):
        return np.full((len(values), len(wanted)), np.nan)
    at = np.searchsorted(places, wanted).clip(max=len(places) - 1)
    taken = values[:, at]
    taken[:, places[at] != wanted] = np.nan
    return taken
