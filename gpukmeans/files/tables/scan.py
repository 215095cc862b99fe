"""One pass over a grid: each column gets its role from its first values, and is converted."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpukmeans.errors import InputError
from gpukmeans.files.limits import check_size
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.column import Column, present
from gpukmeans.files.tables.grid import Block, Cells, Grid, as_text
from gpukmeans.files.wording import quote


class Scan:
    def __init__(self, grid: Grid, columns: list[Column], decimal: str | None) -> None:
        self.grid, self.columns, self.decimal = grid, columns, decimal
        self.n_rows = 0
        self.summaries: dict[int, str] = {}
        self._votes: Counter[str] = Counter()
        self._numbers: list[tuple[list[int], np.ndarray]] = []

    def add(self, block: Block) -> None:
        check_size(self.grid.path, (self.n_rows + len(block.lines), self.grid.width), 8)
        block = self._without_summary_headings(block)
        for column in self.columns:
            if not column.seen:
                self._classify(column, block.columns[column.place])
        numeric = [column for column in self.columns if column.seen and column.reason is None]
        values = self._convert(numeric, block)
        self._refuse_strays(values, numeric, block)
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
        X, end = np.empty((self.n_rows, len(columns))), self.n_rows
        wanted = [column.place for column in columns]
        while self._numbers:
            places, values = self._numbers.pop()
            if places != wanted:
                known, gap = (
                    dict(zip(places, values, strict=True)),
                    np.full(values.shape[1], np.nan),
                )
                values = np.array([known.get(place, gap) for place in wanted])
            X[end - values.shape[1] : end] = values.T
            end -= values.shape[1]
        return X

    def _without_summary_headings(self, block: Block) -> Block:
        """Keep the text, note where "Total" stands, and blank it so that it is no stray word."""
        for column in self.columns:
            if column.reason is not None or not column.seen:
                column.typed.append(block.columns[column.place])
        columns = list(block.columns)
        for place in sorted({0, *[c.place for c in self.columns if c.reason == roles.TEXT][:1]}):
            if pa.types.is_string(columns[place].type):
                found = roles.summary_rows(columns[place])
                for row in np.flatnonzero(found).tolist():
                    self.summaries[self.n_rows + row] = columns[place][row].as_py()
                if found.any():
                    columns[place] = pc.if_else(found, "", columns[place])
        return Block(block.lines, columns)

    def _classify(self, column: Column, cells: Cells) -> None:
        if not len(values := present(cells)):
            return
        column.seen = True
        if column.reason is not None:
            return
        name = self.grid.names[column.place] if self.grid.names else None
        if not column.holds_numbers(cells) and not column.asked_for:
            column.reason = roles.TEXT
        elif not column.asked_for and roles.is_identifier(name, values):
            column.reason = roles.ID
        else:
            column.typed.clear()

    def _convert(self, numeric: list[Column], block: Block) -> np.ndarray:
        values = np.empty((len(numeric), len(block.lines)))
        plain = not self.grid.expects_commas and self.decimal != "," and not self._votes[","]
        for at, column in enumerate(numeric if plain else ()):
            if (converted := column.quick_values(block.columns[column.place])) is None:
                plain = False
                break
            values[at] = converted
        if not plain:
            self._settle_marks(numeric, block)
            for at, column in enumerate(numeric):
                converted = column.quick_values(cells := block.columns[column.place])
                values[at] = column.careful_values(cells) if converted is None else converted
        return values

    def _settle_marks(self, numeric: list[Column], block: Block) -> None:
        """A column's own numbers say what its decimal mark is, or else those of the others do."""
        doubtful = {}
        for column in numeric:
            if column.mark is None:
                votes, ambiguous = column.votes(block.columns[column.place])
                self._votes += votes
                if votes:
                    column.mark = self.decimal or votes.most_common(1)[0][0]
                elif ambiguous:
                    doubtful[column.place] = ambiguous
        for place, ambiguous in doubtful.items():
            column = self.columns[place]
            if self.decimal or len(self._votes) == 1:
                column.mark = self.decimal or next(iter(self._votes))
            elif self.grid.expects_commas or self._votes or "," in "".join(ambiguous):
                row = block.columns[place].index(ambiguous[0]).as_py()
                raise InputError(
                    f"{self._cell(column, block, row)}, whose mark could be for decimals or for "
                    "thousands. Give the decimal mark with --decimal . or --decimal ,"
                )

    def _refuse_strays(self, values: np.ndarray, numeric: list[Column], block: Block) -> None:
        if (strays := np.isinf(values)).any():
            row, at = np.argwhere(strays.T)[0].tolist()
            first = " If that row is the header, give --header." * (self.n_rows + row == 0)
            raise InputError(
                f"{self._cell(numeric[at], block, row)}, which is not a finite number like the "
                f"others. Mend or empty the cell, or leave the column out with --exclude.{first}"
            )

    def _cell(self, column: Column, block: Block, row: int) -> str:
        text = as_text(block.columns[column.place])[row].as_py()
        where = f"{self.grid.line_word} {block.lines[row]:,}"
        if self.grid.line_word == "line":
            where = f"row {self.n_rows + row + 1:,} ({where})"
        return f"{self.grid.path} has {quote(text)} in {where}, column {quote(column.name)}"
