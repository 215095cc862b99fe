"""One pass over a grid: each column gets its role from its first values, and is converted."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpukmeans.errors import InputError, Message, Parameter
from gpukmeans.files.limits import check_size
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.column import Column, present
from gpukmeans.files.tables.grid import Block, Cells, Grid, NumberTypes, as_text
from gpukmeans.files.tables.totals import summary_rows
from gpukmeans.inputs.text_columns import is_flag
from gpukmeans.support.wording import quote

_ID_SAMPLE = 1000


class Converter:
    """Takes the blocks in order. ``summaries`` has the rows headed "Total" or the like."""

    def __init__(self, grid: Grid, columns: list[Column], decimal: str | None) -> None:
        self.grid, self.columns, self.decimal = grid, columns, decimal
        self.n_rows = 0
        self.summaries: dict[int, str] = {}
        self._votes: Counter[str] = Counter()
        self._numbers: list[tuple[list[int], np.ndarray]] = []

    def add(self, block: Block) -> None:
        check_size(self.grid.path, (self.n_rows + len(block.lines), self.grid.width), 8)
        cells = dict(enumerate(block.columns))
        if (headed := summary_rows(cells[0])).any():
            # "Total" below a column of numbers must not count as a bad cell.
            block = Block(block.lines, [pc.if_else(headed, "", cells[0]), *block.columns[1:]])
        for column in self.columns:
            if not column.has_values:
                self._classify(column, block.columns[column.place])
        self._keep_text(cells)
        numeric = [column for column in self.columns if column.has_values and column.reason is None]
        values = self._convert(numeric, block)
        self._refuse_non_numbers(values, numeric, block)
        self._numbers.append(([column.place for column in numeric], values))
        self.n_rows += len(block.lines)

    def column_values(self, column: Column) -> np.ndarray:
        return np.concatenate(
            [
                values[places.index(column.place)]
                if column.place in places
                else np.full(values.shape[1], np.nan)
                for places, values in self._numbers
            ]
        )

    def first_values(self, n_rows: int) -> dict[int, np.ndarray]:
        places, values = self._numbers[0]
        return dict(zip(places, values[:, :n_rows], strict=True))

    def take_rows(self, columns: list[Column]) -> np.ndarray:
        """The numbers as one array. Blocks are freed as they are copied, to halve the peak."""
        wanted = [column.place for column in columns]
        X, end = np.empty((self.n_rows, len(columns))), self.n_rows
        while self._numbers:
            places, values = self._numbers.pop()
            if places != wanted:
                known = dict(zip(places, values, strict=True))
                gap = np.full(values.shape[1], np.nan)
                values = np.array([known.get(place, gap) for place in wanted])
            X[end - values.shape[1] : end] = values.T
            end -= values.shape[1]
        return X

    def _keep_text(self, cells: dict[int, Cells]) -> None:
        """Keep the columns that are not features as typed, and note where "Total" stands."""
        for column in self.columns:
            if column.reason is not None or not column.has_values:
                column.raw_cells.append(cells[column.place])
        texts = [column.place for column in self.columns if column.reason == roles.TEXT]
        for place in {0, *texts[:1]} & cells.keys():
            for row in np.flatnonzero(summary_rows(cells[place])):
                self.summaries[self.n_rows + int(row)] = cells[place][row].as_py()

    def _classify(self, column: Column, cells: Cells) -> None:
        if not len(values := present(cells[:_ID_SAMPLE])) and not len(values := present(cells)):
            return
        column.has_values = True
        if column.reason is not None:
            return
        name = self.grid.names[column.place] if self.grid.names else None
        is_text = column.place in self.grid.categorical or not column.holds_numbers(cells)
        if is_text and (not column.format or is_flag(values, ())):
            column.reason = roles.TEXT
        elif not column.asked_for and roles.is_identifier(name, values, column.place):
            column.reason = roles.ID
        elif not column.format and roles.is_date(name, values):
            column.reason = roles.DATE
        else:
            column.raw_cells.clear()

    def _convert(self, numeric: list[Column], block: Block) -> np.ndarray:
        """Return a row of values for each column, and tell the parser which it can convert."""
        columns = [block.columns[column.place] for column in numeric]
        values = np.empty((len(numeric), len(block.lines)))
        plain = not self.grid.expects_commas and self.decimal != "," and not self._votes[","]
        for at, column in enumerate(numeric if plain else ()):
            if (converted := column.cast_values(columns[at])) is None:
                plain = False
                break
            values[at] = converted
        if plain:
            types = {column.place: pa.float64() for column in numeric}
        else:
            self._choose_decimal_marks(numeric, block)
            types = {}
            for at, column in enumerate(numeric):
                if (converted := column.cast_values(columns[at])) is None:
                    converted = column.parsed_values(columns[at])
                elif column.mark is None:  # A later decimal mark must come as text, to be voted on.
                    types[column.place] = pa.int64()
                elif column.mark == self._usual_mark:
                    types[column.place] = pa.float64()
                values[at] = converted
        self.grid.number_types = NumberTypes(types, "." if plain else self._usual_mark)
        return values

    @property
    def _usual_mark(self) -> str:
        return self.decimal or max(".,", key=self._votes.__getitem__)

    def _choose_decimal_marks(self, numeric: list[Column], block: Block) -> None:
        """A column's own numbers say what its decimal mark is, or else those of the others do."""
        undecided = {}
        for column in numeric:
            if column.mark is None:
                cells = block.columns[column.place]
                if self.grid.line_word == "line" and pa.types.is_floating(cells.type):
                    # The parser has converted it, but its points still count.
                    cells = as_text(cells)
                votes, ambiguous = column.votes(cells)
                self._votes += votes
                if votes:
                    column.mark = self.decimal or votes.most_common(1)[0][0]
                elif ambiguous:
                    undecided[column.place] = ambiguous
        for place, ambiguous in undecided.items():
            column = self.columns[place]
            if self.decimal or len(self._votes) == 1:
                column.mark = self.decimal or next(iter(self._votes))
            elif self.grid.expects_commas or self._votes or "," in "".join(ambiguous):
                row = block.columns[place].index(ambiguous[0]).as_py()
                raise InputError(
                    f"{self._cell(column, block, row)}, whose mark could be for decimals or for "
                    "thousands. Give the decimal mark with ",
                    Parameter("decimal", "."),
                    " or ",
                    Parameter("decimal", ","),
                )

    def _refuse_non_numbers(self, values: np.ndarray, numeric: list[Column], block: Block) -> None:
        if (infinite := np.isinf(values)).any():
            row, at = np.argwhere(infinite.T)[0].tolist()
            hint = Message(" If that row is the header, give ", Parameter("header", True), ".")
            raise InputError(
                f"{self._cell(numeric[at], block, row)}, which is not a finite number like the "
                "others. Mend or empty the cell, or leave the column out with ",
                Parameter("exclude"),
                ".",
                hint if self.n_rows + row == 0 else "",
            )

    def _cell(self, column: Column, block: Block, row: int) -> str:
        text = as_text(block.columns[column.place])[row].as_py()
        where = f"{self.grid.line_word} {block.lines[row]:,}"
        if self.grid.line_word == "line":
            where = f"row {self.n_rows + row + 1:,} ({where})"
        return f"{self.grid.path} has {quote(text)} in {where}, column {quote(column.name)}"
