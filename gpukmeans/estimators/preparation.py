"""The choices that turn a file's rows into a model's rows, fitted once and applied again."""

import copy
import math
import operator
from typing import Any, Self

import numpy as np

from gpukmeans.core.arrays import Array, is_dask, is_sparse, to_host
from gpukmeans.errors import InputError, Parameter
from gpukmeans.estimators.base import Estimator
from gpukmeans.features import gradient
from gpukmeans.files.blocks import fold, map_blocks
from gpukmeans.files.columns import ColumnChoice
from gpukmeans.files.dataset import Dataset
from gpukmeans.files.gaps import column_means, filled, first_cell, has_gaps
from gpukmeans.inputs.arrays import as_numbers, as_rows, column_names
from gpukmeans.inputs.parameters import flag, one_of
from gpukmeans.support.wording import quote, show_shape, some

_IMAGE_FEATURES = {"gradient": gradient}
FEATURES = ("raw", *_IMAGE_FEATURES)


class Preparation(Estimator):
    """Choose columns, fill missing cells, take an image feature and standardise, in that order.

    ``X`` is a result of ``read``, a data frame or an array. Rows that need none of these steps
    are passed on as they are, with no copy. A Dask array stays lazy.

    Args:
        standardize: whether to give each column mean 0 and variance 1. ``None`` does so where
            ``read`` advises it, which is for tables of up to 50 columns.
        features: "raw", or the name of a function in ``gpukmeans.features``.

    Attributes:
        columns_: the names of the columns that ``transform`` gives.
        fill_: the value for a missing cell of each chosen column.
        mean_, scale_: what is subtracted and divided by, or ``None`` without standardising.
            A constant column has a scale of 1.
        notes_: sentences that say what is done.
    """

    standardize: bool | None
    features: str
    mean_: np.ndarray | None
    scale_: np.ndarray | None

    def __init__(self, standardize: bool | None = None, features: str = "raw") -> None:
        self._store_params(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        return self._standardized(self._fit(X))

    def transform(self, X: Any) -> Array:
        self._check_fitted()
        return self._standardized(self._featured(self._filled(self._chosen(X))))

    def inverse_transform(self, rows: Array) -> np.ndarray:
        """Undo the standardisation, to show centres in the original units."""
        self._check_fitted()
        rows = to_host(as_rows(rows))
        return rows if self.scale_ is None else rows * self.scale_ + self.mean_

    def original_centers(self, centers: Array) -> np.ndarray:
        """``inverse_transform``, less the rounding that would turn 2 into 1.9999999999999998."""
        restored = self.inverse_transform(centers)
        if self.scale_ is None or self.mean_ is None:
            return restored
        size = self.scale_ * (1 + abs(to_host(centers)))
        noise = np.finfo(self.dtype_).eps * size + np.finfo(float).eps * (size + abs(self.mean_))
        return _rounded_within(restored, 2 * noise)

    @property
    def choice(self) -> ColumnChoice:
        """The fitted columns, as ``read`` takes them for ``columns``."""
        self._check_fitted()
        return ColumnChoice(self.input_names_, self.places_.tolist(), self.input_width_)

    @property
    def does_nothing(self) -> bool:
        """Whether it was fitted to a whole array, which it passed on as it was."""
        plain = self.features == "raw" and self.scale_ is None and not self.expects_gaps_
        return plain and self.input_names_ is None and _takes_all(self.choice)

    def _fit(self, X: Any) -> np.ndarray:
        one_of("features", self.features, FEATURES)
        data = X if isinstance(X, Dataset) else _as_dataset(X)
        standardize = data.standardize and self.features == "raw"
        if self.standardize is not None:
            standardize = flag("standardize", self.standardize)
        fill, gaps = column_means(data.X)
        if not np.isfinite(fill).all():
            raise _without_a_mean(data, fill)
        self.image_shape_ = _image_shape(data, self.features)
        self.fill_ = fill
        self.expects_gaps_ = bool(gaps or data.is_table or data.filled is not None)
        self.input_names_, places, self.input_width_ = data.choice
        self.places_ = np.array(places)
        rows = self._featured(filled(data.X, fill) if gaps else data.X)
        raw = self.features == "raw"
        self.columns_ = (
            data.columns if raw else [f"{self.features}{at}" for at in range(rows.shape[1])]
        )
        self.mean_, self.scale_ = _moments(rows) if standardize else (None, None)
        # Bytes and float32 lose nothing that matters in float32, which halves the copy.
        self.dtype_ = np.result_type(rows.dtype, np.float32).name
        self.notes_ = [f"Took the {self.features} features of each image."] * (not raw)
        if standardize:
            self.notes_.append("Standardised each column to mean 0 and variance 1.")
        self.n_features_in_ = data.X.shape[1]
        return rows

    def _chosen(self, X: Any) -> np.ndarray:
        names: list[str] | None
        as_stored = not isinstance(X, Dataset) or _takes_all(X.choice)
        if isinstance(X, Dataset):
            names, source, X = X.choice.names, X.source, _with_its_gaps(X)
        else:
            names, source = _names_of(X), "X"
            X = X if hasattr(X, "columns") else _flattened(X)
        by_name = names is not None and self.input_names_ is not None
        if (
            by_name
            or X.shape[1] != self.n_features_in_
            or (as_stored and X.shape[1] == self.input_width_)
        ):
            places = self.choice.locate(names, X.shape[1], source)
            if places is None:
                listed = f": {some(self.input_names_)}" if self.input_names_ else ""
                raise InputError(
                    f"{source} has {X.shape[1]:,} columns, but the model was fitted on "
                    f"{self.n_features_in_:,}{listed}. Give the same columns."
                )
            if list(places) != list(range(X.shape[1])):
                X = _take_columns(X, list(places))
        return _numbers(X)

    def _filled(self, rows: Array) -> Array:
        # To look for gaps in a Dask array would take a pass of its own.
        may_lack = rows.dtype.kind == "f" if is_dask(rows) else has_gaps(rows)
        return filled(rows, self.fill_) if may_lack else rows

    def _featured(self, rows: Array) -> Array:
        if self.features == "raw":
            return rows
        if is_dask(rows):
            as_now = copy.copy(self)  # The result is lazy, and must outlive another fit.
            return map_blocks(lambda block, _: as_now._featured(block), rows)
        images = rows.reshape(len(rows), *self.image_shape_ or ())
        if images.ndim == 4:
            images = images[..., :3].mean(axis=3, dtype=np.float32)
        return _IMAGE_FEATURES[one_of("features", self.features, FEATURES)](images)

    def _standardized(self, rows: Array) -> Array:
        mean, scale, dtype = self.mean_, self.scale_, self.dtype_
        if scale is None:
            return rows

        def standardized(block: np.ndarray, _start: int) -> np.ndarray:
            return np.divide(block - mean, scale, out=np.empty(block.shape, dtype))

        return map_blocks(standardized, rows)


def _takes_all(choice: ColumnChoice) -> bool:
    return list(choice.places) == list(range(choice.width))


def _without_a_mean(data: Dataset, means: np.ndarray) -> InputError:
    if cell := first_cell(data, np.isinf):
        return InputError(f"{data.source} has infinity at {cell}. Mend the cell, or drop its row.")
    bad = (quote(data.columns[place]) for place in np.flatnonzero(~np.isfinite(means)))
    return InputError(
        f"{data.source} has no values, or some too large to add, in column {some(bad)}. "
        "Mend the column, or leave it out."
    )


def _moments(rows: Array) -> tuple[np.ndarray, np.ndarray]:
    low, high = fold(
        lambda block, _: (block.min(axis=0).astype(float), block.max(axis=0).astype(float)),
        lambda one, other: (np.minimum(one[0], other[0]), np.maximum(one[1], other[1])),
        rows,
    )
    # The mean of equal values can be off by a rounding, which scaling would blow up.
    constant = low == high
    mean = np.where(constant, low, column_means(rows)[0])
    span = np.where(constant, 1.0, high - low)  # Keeps the squares within float64's range.
    squares = fold(lambda block, _: (((block - mean) / span) ** 2).sum(axis=0), operator.add, rows)
    return mean, np.where(constant, 1.0, span * np.sqrt(squares / len(rows)))


def _rounded_within(values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Round each value to a decimal within its noise, if one is too short to be so by chance."""
    # Only these powers of ten are exact in float64.
    places = np.floor(-np.log10(np.clip(1000 * noise, 1e-22, 1)))
    short = np.rint(values * 10.0**places) / 10.0**places + 0.0  # The sum turns -0.0 into 0.0.
    return np.where(abs(short - values) <= noise, short, values)


def _image_shape(data: Dataset, features: str) -> list[int] | None:
    if data.image_shape or features == "raw":
        return list(data.image_shape) if data.image_shape else None
    side = math.isqrt(width := data.X.shape[1])
    if side * side != width or side < 8:
        raise InputError(
            f"The {features} features need images, but {data.source} is "
            f"{show_shape(data.X.shape)}. Give a stack of images, or square ones as rows."
        )
    return [side, side]


def _as_dataset(X: Any) -> Dataset:
    names, shape = _names_of(X), np.shape(X)
    rows = _numbers(X if hasattr(X, "columns") else _flattened(X))
    width = rows.shape[1]
    columns = names or [f"x{place}" for place in range(width)]
    data = Dataset(rows, None, "X", ColumnChoice(names, range(width), width), columns)
    data.image_shape = shape[1:] if len(shape) in (3, 4) else None
    data.is_table = hasattr(X, "columns")
    return data


def _with_its_gaps(data: Dataset) -> np.ndarray:
    """``read`` fills gaps with the new file's means, where the fitted ones belong."""
    if data.filled is None:
        return data.X
    rows, columns = data.filled

    def emptied(block: np.ndarray, start: int) -> np.ndarray:
        own, block = slice(*rows.searchsorted([start, start + len(block)])), block.copy()
        block[rows[own] - start, columns[own]] = np.nan
        return block

    return map_blocks(emptied, data.X)


def _names_of(X: Any) -> list[str] | None:
    return None if (names := column_names(X)) is None else names.tolist()


def _flattened(X: Any) -> np.ndarray:
    if is_sparse(X):
        raise InputError(
            Parameter("X"), " is sparse, and preparing it would fill it in. Use the model directly."
        )
    if is_dask(X):
        return as_rows(X.reshape(len(X), -1) if X.ndim > 2 else X, lazy=True)
    # Text may stand in columns that are not chosen.
    has_text = isinstance(X, list | np.ndarray) and np.asarray(X).dtype.kind in "OU"
    array = np.asarray(X, object) if has_text else to_host(as_numbers(X, "X"))
    return as_rows(array) if array.ndim < 2 else array.reshape(len(array), -1)


def _take_columns(X: Any, places: list[int]) -> Any:
    if hasattr(X, "iloc"):
        return X.iloc[:, places]
    if hasattr(X, "column_names"):
        return X.select(places)
    return map_blocks(lambda block, _: block[:, places], X)


def _numbers(X: Any) -> np.ndarray:
    if hasattr(X, "iloc") and not hasattr(X, "dask") and X.isna().any(axis=None):
        X = X.astype(object).where(X.notna(), np.nan)  # NumPy cannot convert pandas' own NA.
    return as_rows(X, lazy=True)
