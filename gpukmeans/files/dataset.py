"""What ``read`` takes and what it gives."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpukmeans.files.columns import ColumnChoice, Selection
from gpukmeans.inputs.units import FLAG, MEASUREMENT, of_one_kind, sample_rows
from gpukmeans.support.atomic import StrPath

WEIGHTS = "the weights"


@dataclass(frozen=True)
class Options:
    """The keywords of ``read``, as its steps pass them on."""

    n_samples: int | None = None
    labels: StrPath | int | None = None
    columns: Selection | ColumnChoice | None = None
    exclude: Selection | None = None
    missing: str = "mean"
    variable: str | None = None
    sheet: str | int | None = None
    header: bool | None = None
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    categories: bool = False
    weights: str | int | None = None
    na: tuple[str, ...] = ()
    transpose: bool = False


@dataclass(eq=False, repr=False)
class Dataset:
    """Rows to cluster, and an account of how they were read.

    Attributes:
        X: a row for each input row that was kept, and a column for each feature. A flag is 0 or 1,
            a date is days since 1970, and a category is an index into its ``levels``.
        y: the true class of each row of ``X``, where known.
        source: what to call the input in a message.
        choice: where the columns of ``X`` lie in the input.
        columns: their names. An array's are ``x0``, ``x1`` and so on.
        left_out: the reason for each column that is not a feature, by name.
        rows_left_out: the input rows, counting from 0, that are not in ``X``, by reason.
        identifiers: the text and ID columns as they were typed, for every input row.
        filled: the row and column indices of the cells of ``X`` that were missing.
        image_shape: (height, width) or (height, width, channels), where rows are images.
        is_table: whether the columns may be in different units.
        notes: sentences that say what was read, for the user to check.
        levels: the sorted texts of each category, by name.
        weights: the weight of each row of ``X``, where a column gives them.
        read_again: gives a table's rows as they were typed, in batches.
        has_types: whether those keep the input's own types. Otherwise they are text.
        decimal: the table's decimal mark, or ``None`` if 1.500 could have either.
        na, transposed: the options of ``read`` that a model applies to later files too.
    """

    X: np.ndarray
    y: np.ndarray | None
    source: str
    choice: ColumnChoice
    columns: list[str]
    left_out: dict[str, str] = field(default_factory=dict)
    rows_left_out: dict[str, np.ndarray] = field(default_factory=dict)
    identifiers: dict[str, Any] = field(default_factory=dict)
    filled: tuple[np.ndarray, np.ndarray] | None = None
    image_shape: tuple[int, ...] | None = None
    is_table: bool = False
    notes: list[str] = field(default_factory=list)
    levels: dict[str, list[str]] = field(default_factory=dict)
    weights: np.ndarray | None = None
    read_again: Callable[[], Iterable[Any]] | None = None
    has_types: bool = False
    decimal: str | None = "."
    na: tuple[str, ...] = ()
    transposed: bool = False

    @property
    def n_input_rows(self) -> int:
        return self.X.shape[0] + sum(map(len, self.rows_left_out.values()))

    @property
    def kept(self) -> np.ndarray:
        """For each input row, whether it is in ``X``."""
        kept = np.ones(self.n_input_rows, bool)
        for rows in self.rows_left_out.values():
            kept[rows] = False
        return kept

    @property
    def standardize(self) -> bool:
        """Whether to scale by default. Columns of one kind, such as pixels, need none."""
        if not self.is_table or self.image_shape:
            return False
        is_numbers = {*(self.choice.formats or ())} <= {MEASUREMENT, FLAG}
        return not (is_numbers and of_one_kind(self.columns, sample_rows(self.X), self.transposed))

    @property
    def weights_column(self) -> str | None:
        return next((name for name, why in self.left_out.items() if why == WEIGHTS), None)

    def table(self, columns: Sequence[str] | None = None) -> Any:
        """The input as a pyarrow Table, or ``None`` if it is no table. A file is read again.

        It has every input row, and the named columns or else all but those of vectors. They are
        text, unless the input has types of its own, as Parquet and data frames do.
        """
        if self.read_again is None:
            return None
        import pyarrow as pa

        return pa.concat_tables(b if columns is None else b.select(columns) for b in self.batches())

    def batches(self) -> Iterator[Any]:
        """``table`` in pieces, for an input that may not fit in memory."""
        n_left = self.n_input_rows
        for batch in self.read_again() if self.read_again else ():
            yield batch[:n_left]
            if (n_left := n_left - len(batch)) <= 0:
                return

    def __repr__(self) -> str:
        return f"<Dataset: {' '.join(self.notes)}>"
