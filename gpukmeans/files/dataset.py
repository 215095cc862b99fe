"""What ``read`` takes and what it gives."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpukmeans.files.columns import ColumnChoice, Selection
from gpukmeans.support.atomic import StrPath

WIDEST_STANDARDIZED = 50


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


@dataclass(eq=False, repr=False)
class Dataset:
    """Rows to cluster, and an account of how they were read.

    Attributes:
        X: a row for each input row that was kept.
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

    @property
    def n_input_rows(self) -> int:
        return len(self.X) + sum(map(len, self.rows_left_out.values()))

    @property
    def kept(self) -> np.ndarray:
        """For each input row, whether it is in ``X``."""
        kept = np.ones(self.n_input_rows, bool)
        for rows in self.rows_left_out.values():
            kept[rows] = False
        return kept

    @property
    def standardize(self) -> bool:
        """Whether to standardise by default. A wide table is pixels or an embedding."""
        return self.is_table and not self.image_shape and self.X.shape[1] <= WIDEST_STANDARDIZED

    def __repr__(self) -> str:
        return f"<Dataset: {' '.join(self.notes)}>"
