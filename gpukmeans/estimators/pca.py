"""Principal component analysis."""

from numbers import Real
from typing import Any, Self

import numpy as np

from gpukmeans.core.arrays import Array, namespace, on_card_of, to_host, to_namespace
from gpukmeans.core.dimensionality import likeliest_rank
from gpukmeans.core.points import Points
from gpukmeans.core.principal import principal_axes
from gpukmeans.errors import InputError, Parameter
from gpukmeans.estimators.projection import Projection, check_components
from gpukmeans.inputs.arrays import as_rows, output_dtype
from gpukmeans.inputs.parameters import flag, positive_integer
from gpukmeans.support.wording import count

_FLOAT = np.finfo(np.float64)


class PCA(Projection):
    """Projects rows onto the directions in which they vary most.

    Args:
        n_components: how many to keep, or the share of the variance to keep, between 0 and 1.
            ``None`` keeps as many as there are rows or columns, whichever is fewer, and "mle"
            the number that the data best supports.
        whiten: scale each output to a variance of 1.
        device: "auto", "cpu", "cuda" or a card such as "cuda:1".
        svd_solver, and those after it: scikit-learn's, and of no effect. Every solver converges,
            and ``X`` is never changed.

    Attributes:
        components_: orthonormal rows, each with its largest entry positive.
        mean_: the mean of the fitted rows.
        explained_variance_: the variance along each component.
        explained_variance_ratio_: the same, as shares of the total.
        singular_values_: those of the centred rows.
        noise_variance_: the mean variance along the components that were left out.
        n_components_, n_samples_, device_: the size of the fit, and where it ran.
    """

    n_components: int | float | str | None
    whiten: bool

    components_: Array
    mean_: Array
    explained_variance_: Array
    singular_values_: Array

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        whiten: bool = False,
        device: str = "auto",
        svd_solver: str = "auto",
        random_state: Any = None,
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        copy: bool = True,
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
        if self.n_components == "mle":
            rank = likeliest_rank(squares / (n_rows - 1), n_rows)
            axes, squares = axes[:rank].copy(), squares[:rank]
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
        mean = to_host(self.mean_)
        return self._multiply(
            scores,
            np.zeros(len(axes)),
            axes,
            output_dtype(scores),
            lambda block: block + namespace(block).asarray(mean),
        )

    def get_covariance(self) -> Array:
        """The covariance of the columns in probabilistic PCA (Tipping and Bishop, 1999)."""
        return self._covariance_to_the(1)

    def get_precision(self) -> Array:
        """The inverse of ``get_covariance()``."""
        return self._covariance_to_the(-1)

    def score_samples(self, X: Any) -> Array:
        """Each row's log-likelihood, under the Gaussian with ``mean_`` and that covariance."""
        rows = self._rows_like_fitted(X)
        variances, noise = self._model_variances()
        mean, axes = to_host(self.mean_), to_host(self.components_).T
        n_left_out = len(mean) - len(variances)
        # The whole squared length counts as noise, less the part that lies along the components.
        noise_precision = 1 / noise if n_left_out else 0.0
        precisions = 1 / variances - noise_precision

        def along_components(scores: Array) -> Array:
            return (scores * scores) @ namespace(scores).asarray(precisions)

        def as_noise(points: Points) -> Array:
            center = to_namespace(points.xp, mean[None])
            return points.map_distances(center, lambda squares: squares[:, 0] * noise_precision)

        squares = self._multiply(rows, mean, axes, np.float64, along_components)
        constant = np.log(2 * np.pi * np.append(variances, [noise] * n_left_out)).sum()
        with on_card_of(squares):
            squares += self._apply(rows, as_noise, len(mean))
            return (-(squares + float(constant)) / 2).astype(output_dtype(rows))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of ``score_samples``."""
        return float(to_host(self.score_samples(X)).mean(dtype=np.float64))

    def _covariance_to_the(self, power: int) -> Array:
        self._check_fitted()
        (variances, noise), axes = self._model_variances(), to_host(self.components_)
        elsewhere = noise**power if len(axes) < self.n_features_in_ else 0.0
        matrix = (axes.T * (variances**power - elsewhere)) @ axes
        matrix[np.diag_indices_from(matrix)] += elsewhere
        with on_card_of(self.components_):
            return to_namespace(namespace(self.components_), matrix)

    def _model_variances(self) -> tuple[np.ndarray, float]:
        """Along each component, and in any other direction. None is 0, which has no inverse."""
        variances = np.maximum(to_host(self.explained_variance_), self._rounding())
        variances = np.maximum(variances, _FLOAT.tiny / _FLOAT.eps)
        return variances, max(self.noise_variance_, float(variances[0] * _FLOAT.eps))

    def _wanted(self, n_rows: int, n_columns: int) -> int | float:
        asked, most = self.n_components, min(n_rows, n_columns)
        if asked is None:
            return most
        if isinstance(asked, str) and asked == "mle":
            if n_rows < n_columns:
                raise InputError(
                    Parameter("n_components", asked),
                    f" needs as many rows as columns, but there are {n_rows:,} and {n_columns:,}. "
                    "Give a number.",
                )
            return most
        if isinstance(asked, Real) and 0 < float(asked) < 1:
            return float(asked)
        n_axes = positive_integer("n_components", asked, "a share between 0 and 1, or 'mle'")
        size = f"{count(n_rows, 'row')} and {count(n_columns, 'feature')}"
        return check_components(n_axes, most, size)

    def _origin_and_axes(self) -> tuple[np.ndarray, np.ndarray]:
        return to_host(self.mean_), to_host(self.components_).T / self._whitening_scales()

    def _whitening_scales(self) -> np.ndarray:
        """What each output is divided by. A variance that is only rounding is not blown up."""
        variances = to_host(self.explained_variance_)
        if not self.whiten:
            return np.ones(len(variances))
        return np.sqrt(np.where(variances > self._rounding(), variances, 1.0))

    def _rounding(self) -> np.ndarray:
        """The variance that rounding alone could give each component."""
        variances, axes = to_host(self.explained_variance_), to_host(self.components_)
        # A column's variance is rounded in proportion to its own size, whatever the others' are.
        noise = (abs(axes) @ np.sqrt(variances @ axes**2)) ** 2 * 64 * _FLOAT.eps
        return np.maximum(noise, variances[0] * 1e-26)
