"""Linear discriminant analysis, as a projection."""

from numbers import Real
from typing import Any, Self

import numpy as np

from gpukmeans.core.arrays import Array, to_host
from gpukmeans.core.discriminant import discriminant_axes
from gpukmeans.errors import InputError, Parameter
from gpukmeans.estimators.projection import Projection, check_components
from gpukmeans.inputs.arrays import as_rows
from gpukmeans.inputs.parameters import positive_integer
from gpukmeans.metrics.table import encode_rows
from gpukmeans.support.wording import count


class LDA(Projection):
    """Projects rows onto the directions that best separate their classes.

    Args:
        n_components: how many to keep. ``None`` keeps the most: one fewer than the classes, or
            one for each column.
        shrinkage: how far to discount the correlations within classes, from 0 (or ``None``) to 1.
            "auto" discounts more where there are fewer rows for each column.
        device: "auto", "cpu", "cuda" or a card such as "cuda:1".

    Attributes:
        scalings_: the axes, as columns, each with its largest entry positive.
        xbar_: the mean of the fitted rows.
        classes_, means_, priors_: each class, its mean and its share of the rows.
        explained_variance_ratio_: each axis's share of the variance between the classes.
        n_components_, shrinkage_, device_: what the fit used.
    """

    n_components: int | None
    shrinkage: float | str | None

    scalings_: Array
    xbar_: Array
    means_: Array
    priors_: Array
    explained_variance_ratio_: Array

    def __init__(
        self,
        n_components: int | None = None,
        *,
        shrinkage: float | str | None = "auto",
        device: str = "auto",
    ) -> None:
        self._store_params(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """``y`` holds each row's class: numbers, strings or any hashable values."""
        shrinkage, rows = self._shrinkage(), as_rows(X, lazy=True)
        if y is None:
            raise InputError("LDA requires y to be passed, but the target y is None. Give classes.")
        classes, codes = encode_rows(y, "y", rows.shape[0])
        _check_classes(len(classes), len(codes))
        n_axes = self._n_axes(len(classes), rows.shape[1])
        found = self._solve(rows, lambda points: discriminant_axes(points, codes, shrinkage))
        self._keep(
            rows,
            scalings_=found.axes[:n_axes].T.copy(),
            xbar_=found.mean,
            means_=found.class_means,
            priors_=found.class_sizes / len(codes),
            explained_variance_ratio_=found.shares[:n_axes],
        )
        self.classes_, self.n_components_, self.shrinkage_ = classes, n_axes, found.shrinkage
        self._remember_columns(X, rows)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _shrinkage(self) -> float | None:
        asked = 0 if self.shrinkage is None else self.shrinkage
        if isinstance(asked, str) and asked == "auto":
            return None
        if isinstance(asked, bool) or not isinstance(asked, Real) or not 0 <= float(asked) <= 1:
            raise InputError(
                Parameter("shrinkage"), f" must be 'auto', None or from 0 to 1, not {asked!r}."
            )
        return float(asked)

    def _n_axes(self, n_classes: int, n_columns: int) -> int:
        most = min(n_classes - 1, n_columns)
        if self.n_components is None:
            return most
        asked = positive_integer("n_components", self.n_components, "None")
        return check_components(
            asked, most, f"{n_classes} classes and {count(n_columns, 'feature')}"
        )

    def _origin_and_axes(self) -> tuple[np.ndarray, np.ndarray]:
        return to_host(self.xbar_), to_host(self.scalings_)


def _check_classes(n_classes: int, n_rows: int) -> None:
    if n_classes == 1:
        raise InputError(
            Parameter("y"),
            " has only 1 class, so there is nothing to separate. Give more, or use PCA.",
        )
    if n_classes == n_rows:
        raise InputError(
            "Every row has a class of its own in ",
            Parameter("y"),
            ". Give classes, not measurements.",
        )
