"""A Parquet table as runs of row groups, each of which can be read by itself."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpukmeans.errors import InputError
from gpukmeans.files.limits import rows_to_take
from gpukmeans.files.sniff import damaged
from gpukmeans.files.tables.parquet import list_lengths, ragged
from gpukmeans.support.wording import quote

_PIECE_CELLS = 1 << 22


class Piece(NamedTuple):
    path: Path
    groups: list[int]
    start: int
    """Its first row in the whole table."""
    n_rows: int

    def head(self, n_rows: int) -> pa.Table:
        with _opened(self.path) as file:
            return pa.Table.from_batches([next(file.iter_batches(n_rows, self.groups))])

    def cells(self, names: Sequence[str]) -> list[pa.Array]:
        """``name[3]`` is an item of a column of lists."""
        with _opened(self.path) as file:
            known = set(file.schema_arrow.names)
            fields = [name if name in known else re.sub(r"\[\d+\]$", "", name) for name in names]
            table = file.read_row_groups(self.groups, list(dict.fromkeys(fields)))[: self.n_rows]
            whole = {field: table[field].combine_chunks() for field in table.column_names}
        pairs = list(zip(fields, names, strict=True))
        last_items = dict(sorted((field, _item(name)) for field, name in pairs if field != name))
        for field, last in last_items.items():
            if len(lengths := list_lengths(whole[field])) > 1 or any(n <= last for n in lengths):
                raise ragged(self.path, field)
        return [
            whole[field] if field == name else pc.list_element(whole[field], _item(name))
            for field, name in pairs
        ]

    def numbers(self, names: Sequence[str]) -> np.ndarray:
        """Float64 rows, with NaN for a missing cell."""
        columns = np.empty((len(names), self.n_rows))
        for column, name, cells in zip(columns, names, self.cells(names), strict=True):
            column[:] = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            if (infinite := np.isinf(column)).any():
                raise InputError(
                    f"{self.path} has infinity in row {self.start + infinite.argmax() + 1:,} of "
                    f"the table, column {quote(name)}. Mend or empty the cell, or leave the "
                    "column out with --exclude."
                )
        return np.ascontiguousarray(columns.T)


def pieces_of(parts: list[Path], n_samples: int | None, source: Path) -> tuple[list[Piece], int]:
    """The pieces that hold the first ``n_samples`` rows, and how many rows there are in all."""
    pieces, start, schema = [], 0, None
    for path in parts:
        with _opened(path) as file:
            metadata, schema = file.metadata, schema or file.schema_arrow
            if metadata.num_rows and not file.schema_arrow.equals(schema):
                raise InputError(
                    f"{path} has other columns or types than {parts[0]}. Save the parts alike."
                )
        for groups, n_rows in _runs(metadata.row_group, metadata.num_row_groups):
            pieces.append(Piece(path.resolve(), groups, start, n_rows))
            start += n_rows
    if not start:
        raise InputError(f"{source} has no rows. Check that it was saved whole.")
    end = rows_to_take(n_samples, start, source)
    taken = [piece for piece in pieces if piece.start < end]
    return [*taken[:-1], taken[-1]._replace(n_rows=end - taken[-1].start)], start


def _runs(group_at: Callable[[int], Any], n_groups: int) -> Iterator[tuple[list[int], int]]:
    groups, n_rows, n_cells = [], 0, 0
    for number in range(n_groups):
        group = group_at(number)
        groups.append(number)
        n_rows += group.num_rows
        n_cells += sum(group.column(at).num_values for at in range(group.num_columns))
        if n_rows and (n_cells >= _PIECE_CELLS or number == n_groups - 1):
            yield groups, n_rows
            groups, n_rows, n_cells = [], 0, 0


def _item(name: str) -> int:
    return int(name[name.rindex("[") + 1 : -1])


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    with path.open("rb") as file:
        try:
            yield pq.ParquetFile(file)
        except (pa.ArrowException, OSError) as error:
            raise damaged(path, f"it cannot be read as a table ({error!s:.100})") from None
