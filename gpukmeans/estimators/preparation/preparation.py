"""The choices that turn a file's rows into a model's rows, fitted once and applied again."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from gpukmeans.core.arrays import Array, is_dask, is_sparse, to_host
from gpukmeans.errors import InputError, Parameter
from gpukmeans.estimators.base import Estimator
from gpukmeans.estimators.preparation.categories import OTHER, Category
from gpukmeans.estimators.preparation.intake import (
    as_dataset,
    chosen_values,
    takes_all,
    with_its_gaps,
)
from gpukmeans.estimators.preparation.logarithm import Logarithm, logged_columns
from gpukmeans.estimators.preparation.notes import describe
from gpukmeans.estimators.preparation.places import Place
from gpukmeans.estimators.preparation.scaling import PLAIN, Scaling, fit_scaling
from gpukmeans.features import gradient
from gpukmeans.files.blocks import map_blocks
from gpukmeans.files.columns import ColumnChoice, Selection
from gpukmeans.files.dataset import Dataset
from gpukmeans.files.gaps import codes_as_gaps, column_means, filled, first_cell, has_gaps
from gpukmeans.inputs.arrays import as_rows
from gpukmeans.inputs.parameters import flag, one_of
from gpukmeans.inputs.units import CATEGORY, DATE, MEASUREMENT
from gpukmeans.support.wording import quote, show_shape, some

_IMAGE_FEATURES = {"gradient": gradient}
FEATURES = ("raw", *_IMAGE_FEATURES)


class Preparation(Estimator):
    """Choose columns, fill missing cells, take an image feature or logarithms, scale and encode.

    ``X`` is a result of ``read``, a data frame or an array. Rows that need none of these steps
    are passed on as they are, with no copy. A Dask array stays lazy.

    Args:
        standardize: ``None`` makes a table's columns comparable, unless they are all of one kind.
            ``True`` gives each column of numbers mean 0 and variance 1, and ``False`` leaves it.
        features: "raw", or the name of a function in ``gpukmeans.features``.
        log: the columns of skewed amounts to take logarithms of, named as for ``read``.

    Attributes:
        columns_: the features' names.
        kinds_: "measurement", "flag", "category", "date", "latitude" or "longitude" for each.
        fill_: the value for a missing cell of each chosen column.
        seen_mean_, seen_spread_: each feature's mean and standard deviation in the input's units,
            where they were measured. They are unweighted, since new rows come without weights.
        mean_, scale_: what each feature is centred on and divided by, or ``None`` without scaling.
            They do not apply to categories and places, which ``encoders_`` replace.
        na_, transposed_: how the fitted file was read, and so how later ones are.
        notes_: sentences that say what is done.
    """

    standardize: bool | None
    features: str
    log: Selection | None
    kinds_: list[str]
    mean_: np.ndarray | None
    scale_: np.ndarray | None
    seen_mean_: np.ndarray | None
    seen_spread_: np.ndarray | None
    logarithm_: Logarithm | None
    encoders_: list[Category | Place]
    na_: Sequence[str] = ()
    transposed_ = False

    def __init__(
        self, standardize: bool | None = None, features: str = "raw", log: Selection | None = None
    ) -> None:
        self._store_params(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        return self.encode(self._fit(X))

    def transform(self, X: Any) -> Array:
        rows = self.values(X)
        if self.features != "raw" or not self.changes_units:  # Otherwise, encode fills the gaps.
            rows = self._featured(self._filled(rows))
        return self.encode(rows)

    def values(self, X: Any) -> Array:
        """The chosen columns of new rows, with NaN for a missing cell or a new level."""
        rows = chosen_values(X, self.choice, {e.columns[0]: e.levels for e in self._categories})
        return codes_as_gaps(rows, self.na_, self.input_formats_)

    def encode(self, values: Array, dtype: Any = None) -> Array:
        """From rows under ``columns_`` to rows under ``prepared_columns_``."""
        if not self.changes_units:
            return values
        if is_sparse(values):
            raise InputError("The rows are sparse, and this model scales dense ones. Give those.")
        logarithm, encoders, dtype = self.logarithm_, self.encoders_, dtype or self.dtype_
        plain = self._plain if encoders else slice(None)
        n_plain, width = len(self._plain), len(self.prepared_columns_)
        (mean, scale), fill = self._plain_scaling(), self.fill_

        def encoded(block: np.ndarray, _start: int) -> np.ndarray:
            block = filled(block, fill) if has_gaps(block) else block
            block = logarithm.apply(block) if logarithm else block
            rows, end = np.empty((len(block), width), dtype), n_plain
            np.divide(block[:, plain] - mean, scale, out=rows[:, :end])
            for each in encoders:
                rows[:, end : (end := end + len(each.names))] = each.encode(block[:, each.columns])
            return rows

        return map_blocks(encoded, values)

    def inverse_transform(self, rows: Array) -> np.ndarray:
        """Undo ``encode``, to show centres in the original units."""
        self._check_fitted()
        rows = to_host(as_rows(rows))
        return self._decoded(rows, rounded=False) if self.changes_units else rows

    def original_centers(self, centers: Array) -> np.ndarray:
        """``inverse_transform``, less the rounding that would turn 2 into 1.9999999999999998."""
        self._check_fitted()
        centers = to_host(as_rows(centers))
        return self._decoded(centers, rounded=True) if self.changes_units else centers

    def readable(self, values: np.ndarray) -> dict[str, list]:
        """Rows under ``columns_``, by column, with levels and dates as text."""
        self._check_fitted()
        columns, levels = dict(zip(self.columns_, values.T.tolist(), strict=True)), self.levels_
        for (name, cells), kind in zip(columns.items(), self.kinds_, strict=True):
            if kind == CATEGORY:
                texts = [*levels[name], OTHER]
                cells[:] = [None if math.isnan(each) else texts[int(each)] for each in cells]
            elif kind == DATE:
                cells[:] = [None if math.isnan(each) else _day(each) for each in cells]
        return columns

    @property
    def prepared_columns_(self) -> list[str]:
        """The names of the columns that ``transform`` gives."""
        encoded = [name for each in self.encoders_ for name in each.names]
        return [self.columns_[at] for at in self._plain] + encoded

    @property
    def levels_(self) -> dict[str, list[str]]:
        """The texts of each category, by name."""
        return {self.columns_[each.columns[0]]: each.levels for each in self._categories}

    @property
    def places(self) -> list[tuple[int, ...]]:
        """Where each latitude and its longitude are in ``columns_``."""
        return [tuple(each.columns) for each in self.encoders_ if isinstance(each, Place)]

    @property
    def in_kilometres(self) -> bool:
        """Whether places are the only features."""
        return 2 * len(self.places) == len(self.columns_)

    @property
    def choice(self) -> ColumnChoice:
        """The fitted columns, as ``read`` takes them for ``columns``."""
        self._check_fitted()
        places = self.places_.tolist()
        return ColumnChoice(self.input_names_, places, self.input_width_, self.input_formats_)

    @property
    def changes_units(self) -> bool:
        return bool(self.scale_ is not None or self.encoders_ or self.logarithm_)

    @property
    def does_nothing(self) -> bool:
        """Whether it was fitted to a whole array, which it passed on as it was."""
        plain = self.features == "raw" and not (self.changes_units or self.expects_gaps_)
        plain = plain and not (self.na_ or self.transposed_)
        return plain and self.input_names_ is None and takes_all(self.choice)

    @property
    def _categories(self) -> list[Category]:
        return [each for each in self.encoders_ if isinstance(each, Category)]

    @property
    def _plain(self) -> list[int]:
        """The features that stay one column each."""
        return [at for at, kind in enumerate(self.kinds_) if kind in PLAIN]

    def _fit(self, X: Any) -> Array:
        """Return the rows for ``encode``. A fit that fails leaves this object as it was."""
        fitted = copy.copy(self)
        rows = fitted._learn(as_dataset(X))
        vars(self).update(vars(fitted))
        return rows

    def _learn(self, data: Dataset) -> Array:
        is_raw = one_of("features", self.features, FEATURES) == "raw"
        if self.standardize is not None:
            flag("standardize", self.standardize)
        if self.log is not None and not is_raw:
            raise InputError(Parameter("log"), f" does not apply to {self.features} features.")
        rows, self.na_, self.transposed_ = with_its_gaps(data), data.na, data.transposed
        asked = {"standardize": self.standardize, "log": self.log, "features": not is_raw}
        if is_sparse(rows) and (steps := [name for name, value in asked.items() if value]):
            raise InputError(
                f"{data.source} is sparse, and ",
                Parameter(steps[0]),
                " needs dense rows. Leave it out, or save the matrix as .npy.",
            )
        self.fill_, gaps = column_means(rows)
        if not np.isfinite(self.fill_).all():
            raise _without_a_mean(data, self.fill_)
        self.image_shape_ = _image_shape(data, self.features)
        self.expects_gaps_ = bool(gaps or data.is_table)
        self.input_names_: list[str] | None = data.choice.names
        self.input_width_: int = data.choice.width
        self.input_formats_: list[str] | None = data.choice.formats
        self.places_ = np.array(data.choice.places)
        self.n_features_in_, self.columns_ = rows.shape[1], data.columns
        if not is_raw:
            rows = self._featured(filled(rows, self.fill_) if gaps else rows)
            self.columns_ = [f"{self.features}{at}" for at in range(rows.shape[1])]

        logged = [] if self.log is None else logged_columns(self.log, data)
        # A logarithm takes a column out of the unit that it shared with the others.
        is_mixed = is_raw and (
            data.standardize or (data.is_table and 0 < len(logged) < rows.shape[1])
        )
        scaling = Scaling([MEASUREMENT] * rows.shape[1], self.fill_)
        if is_mixed or logged or self.standardize or (gaps and is_raw and data.weights is not None):
            scaling = fit_scaling(data, rows, self.standardize, logged, is_mixed)
        # Gaps are filled before any image feature is taken.
        vars(self).update(vars(scaling if is_raw else replace(scaling, fill_=self.fill_)))
        self.notes_ = [f"Took the {self.features} features of each image."] * (not is_raw)
        self.notes_ += describe(data, scaling, self.standardize)
        # Bytes, float32 and scaled one-hot rows lose nothing that matters in float32.
        self.dtype_ = np.result_type(rows.dtype, float if self.places else np.float32).name
        if self._categories and self.scale_ is not None and not self.places:
            self.dtype_ = "float32"
        return filled(rows, self.fill_) if gaps and is_raw and not self.changes_units else rows

    def _plain_scaling(self) -> tuple[Any, Any]:
        if self.mean_ is None or self.scale_ is None:
            return 0.0, 1.0
        return self.mean_[self._plain], self.scale_[self._plain]

    def _decoded(self, rows: np.ndarray, rounded: bool) -> np.ndarray:
        values, (mean, scale) = np.zeros((len(rows), len(self.columns_))), self._plain_scaling()
        plain = rows[:, : (end := len(self._plain))]
        restored = plain * scale + mean
        if rounded:
            size = scale * (1 + abs(plain))
            noise = np.finfo(self.dtype_).eps * size + np.finfo(float).eps * (size + abs(mean))
            restored = _rounded_within(restored, 2 * noise)
        values[:, self._plain] = restored
        for each in self.encoders_:
            values[:, each.columns] = each.decode(rows[:, end : (end := end + len(each.names))])
        return self.logarithm_.undo(values) if self.logarithm_ else values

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


def _without_a_mean(data: Dataset, means: np.ndarray) -> InputError:
    if cell := first_cell(data, np.isinf):
        return InputError(f"{data.source} has infinity at {cell}. Mend the cell, or drop its row.")
    bad = (quote(data.columns[place]) for place in np.flatnonzero(~np.isfinite(means)))
    return InputError(
        f"{data.source} has no values, or some too large to add, in column {some(bad)}. "
        "Mend the column, or leave it out."
    )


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


def _day(days: float) -> str:
    return str(np.datetime64(math.floor(days + 1e-3), "D"))  # Scaling may round midnight down.
