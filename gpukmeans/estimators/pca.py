"""Principal component analysis."""

from numbers import Real
from typing import Any, Self

import numpy as np

from gpukmeans.core.arrays import Array, to_host
from gpukmeans.core.principal import principal_axes
from gpukmeans.errors import InputError, Parameter
from gpukmeans.estimators.projection import Projection, check_components
from gpukmeans.inputs.arrays import as_rows
from gpukmeans.inputs.parameters import flag, positive_integer
from gpukmeans.support.wording import count


class PCA(Projection):
    """Projects rows onto the directions in which they vary most.

    Args:
        n_components: how many to keep, or the share of the variance to keep, between 0 and 1.
            ``None`` keeps as many as there are rows or columns, whichever is fewer.
        whiten: scale each output to a variance of 1.
        device: "auto", "cpu", "cuda" or a card such as "cuda:1".
        svd_solver, random_state: scikit-learn's, and of no effect: every solver converges.

    Attributes:
        components_: orthonormal rows, each with its largest entry positive.
        mean_: the mean of the fitted rows.
        explained_variance_: the variance along each component.
        explained_variance_ratio_: the same, as shares of the total.
        singular_values_: those of the centred rows.
        noise_variance_: the mean variance along the components that were left out.
        n_components_, n_samples_, device_: the size of the fit, and where it ran.
    """

    n_components: int | float | None
    whiten: bool

    components_: Array
    mean_: Array
    explained_variance_: Array
    explained_variance_ratio_: Array
    singular_values_: Array

    def __init__(
        self,
        n_components: int | float | None = None,
        *,
        whiten: bool = False,
        device: str = "auto",
        svd_solver: str = "auto",
        random_state: Any = None,
    ) -> None:
        self._store_params(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        flag("whiten", self.whiten)
        rows = as_rows(X, lazy=True)
        n_rows, wanted = rows.shape[0], self._wanted(*rows.shape)
        if n_rows == 1:
            raise InputError(
                Parameter("X"), " has only 1 sample, which has no variance. Give more rows."
            )
        mean, axes, squares, total = self._solve(rows, lambda each: principal_axes(each, wanted))
        self._keep(
            rows,
            mean_=mean,
            components_=axes,
            explained_variance_=squares / (n_rows - 1),
            explained_variance_ratio_=squares / (total or 1.0),
            singular_values_=np.sqrt(squares),
        )
        left_out, rest = min(rows.shape) - len(axes), max(total - float(squares.sum()), 0.0)
        self.noise_variance_ = rest / (n_rows - 1) / left_out if left_out else 0.0
        self.n_components_, self.n_samples_ = len(axes), n_rows
        self._remember_columns(X, rows)
        return self

    def inverse_transform(self, X: Any) -> Array:
        """The rows, in the span of the components, that ``transform`` would turn into ``X``."""
        self._check_fitted()
        scores = as_rows(X, lazy=True)
        if scores.shape[1] != self.n_components_:
            raise InputError(
                Parameter("X"),
                f" has {scores.shape[1]} columns, but there are {self.n_components_} components. "
                "Give what transform returns.",
            )
        axes = to_host(self.components_) * self._whitening_scales()[:, None]
        return self._multiply(scores, np.zeros(len(axes)), axes, to_host(self.mean_))

    def _wanted(self, n_rows: int, n_columns: int) -> int | float:
        asked, most = self.n_components, min(n_rows, n_columns)
        if asked is None:
            return most
        if isinstance(asked, Real) and 0 < float(asked) < 1:
            return float(asked)
        n_axes = positive_integer("n_components", asked, "a share between 0 and 1")
        size = f"{count(n_rows, 'row')} and {count(n_columns, 'feature')}"
        return check_components(n_axes, most, size)

    def _origin_and_axes(self) -> tuple[np.ndarray, np.ndarray]:
        return to_host(self.mean_), to_host(self.components_).T / self._whitening_scales()

    def _whitening_scales(self) -> np.ndarray:
        """What each output is divided by. A variance that is only rounding is not blown up."""
        variances, axes = to_host(self.explained_variance_), to_host(self.components_)
        if not self.whiten:
            return np.ones(len(variances))
        # A column's variance is rounded in proportion to its own size, whatever the others' are.
        noise = (abs(axes) @ np.sqrt(variances @ axes**2)) ** 2 * 64 * np.finfo(float).eps
        floor = variances[0] * 1e-26
        return np.sqrt(np.where(variances > np.maximum(noise, floor), variances, 1.0))
