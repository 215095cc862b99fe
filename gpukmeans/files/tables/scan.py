"""One pass over a grid: each column gets its role from its first values, and is converted."""

from collections import Counter

import numpy as np
import pyarrow.compute as pc

from gpukmeans.errors import InputError
from gpukmeans.files.limits import check_size
from gpukmeans.files.tables import roles
from gpukmeans.files.tables.column import Column, has_words, present
from gpukmeans.files.tables.grid import Block, Cells, Grid, as_text
from gpukmeans.files.tables.totals import summary_rows
from gpukmeans.support.wording import quote

_ID_SAMPLE = 1000


class Scan:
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
            # "Total" below a column of numbers is no stray word.
            block = Block(block.lines, [pc.if_else(headed, "", cells[0]), *block.columns[1:]])
        for column in self.columns:
            if not column.seen:
                self._classify(column, block.columns[column.place])
        self._keep_text(cells)
        numeric = [column for column in self.columns if column.seen and column.reason is None]
        values = self._convert(numeric, block)
        self._refuse_strays(values, numeric, block)
        self._numbers.append(([column.place for column in numeric], values))
        self.n_rows += len(block.lines)

    def add_bulk(self) -> bool:
        """Replace the first block with the whole table, if the grid can give that for certain."""
        numeric = [column for column in self.columns if column.seen and column.reason is None]
        marks = {self.decimal} if self.decimal else set(self._votes)
        if not self.grid.read_bulk or not numeric or len(marks) > 1 or self.summaries:
            return False
        places, first = self._numbers[0]
        wordy = [c.place for c in self.columns if c.typed and has_words(c.typed[0])]
        bulk = self.grid.read_bulk(places, wordy, "," if "," in marks else ".")
        if bulk is None or bulk.values.shape[1] < self.n_rows:
            return False
        if not np.allclose(bulk.values[:, : self.n_rows], first, 1e-12, 0, equal_nan=True):
            return False
        if self.grid.expects_commas and not marks and (bulk.values % 1 > 0).any():
            return False
        if any(len(present(bulk.texts[c.place])) for c in self.columns if not c.seen):
            return False
        self.n_rows = 0
        for column in self.columns:
            column.typed.clear()
        self._keep_text(bulk.texts)
        self._numbers, self.n_rows = [(places, bulk.values)], bulk.values.shape[1]
        return True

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
        if [places for places, _ in self._numbers] == [wanted]:
            return self._numbers.pop()[1].T
        X, end = np.empty((self.n_rows, len(columns))), self.n_rows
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

    def _keep_text(self, cells: dict[int, Cells]) -> None:
        """Keep the columns that are not features as typed, and note where "Total" stands."""
        for column in self.columns:
            if column.reason is not None or not column.seen:
                column.typed.append(cells[column.place])
        texts = [column.place for column in self.columns if column.reason == roles.TEXT]
        for place in {0, *texts[:1]} & cells.keys():
            for row in np.flatnonzero(summary_rows(cells[place])):
                self.summaries[self.n_rows + int(row)] = cells[place][row].as_py()

    def _classify(self, column: Column, cells: Cells) -> None:
        if not len(values := present(cells[:_ID_SAMPLE])) and not len(values := present(cells)):
            return
        column.seen = True
        if column.reason is not None:
            return
        name = self.grid.names[column.place] if self.grid.names else None
        if not column.holds_numbers(cells) and not column.asked_for:
            column.reason = roles.TEXT
        elif not column.asked_for and roles.is_identifier(name, values, column.place):
            column.reason = roles.ID
        elif not column.asked_for and roles.is_date(name, values):
            column.reason = roles.DATE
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
