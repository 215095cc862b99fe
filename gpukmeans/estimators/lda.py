"""Linear discriminant analysis, as a projection and as a classifier."""

import functools
import sys
import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any, Self

import numpy as np

from gpukmeans.core.arrays import Array, namespace, to_host
from gpukmeans.core.discriminant import discriminant_axes
from gpukmeans.errors import ClusteringWarning, InputError, Parameter
from gpukmeans.estimators.projection import Projection, check_components
from gpukmeans.estimators.sklearn_bases import ClassifierMixin
from gpukmeans.inputs.arrays import as_numbers, as_rows, as_weights, output_dtype
from gpukmeans.inputs.parameters import flag, one_of, positive_integer
from gpukmeans.metrics.table import encode_rows
from gpukmeans.support.wording import count


class LDA(ClassifierMixin, Projection):
    """Projects rows onto the directions that best separate their classes, and classifies them.

    Args:
        n_components: how many to keep. ``None`` keeps the most: one fewer than the classes, or
            one for each column. It has no effect on predictions.
        shrinkage: how far to discount the correlations within classes, from 0 (or ``None``) to 1.
            "auto" discounts more where there are fewer rows for each column.
        priors: each class's probability, in sorted order. By default, its share of the rows.
        store_covariance: keep ``covariance_``.
        device: "auto", "cpu", "cuda" or a card such as "cuda:1".
        solver, tol: scikit-learn's. As there, "lsqr" and "eigen" keep ``covariance_``.
        covariance_estimator: scikit-learn's, which must be ``None``.

    Attributes:
        scalings_: the axes, as columns, each with its largest entry positive.
        xbar_: the mean of the classes' means, weighted by their priors.
        classes_, means_, priors_: each class, its mean and its probability.
        coef_, intercept_: those of ``decision_function``.
        covariance_: that within the classes, pooled and shrunk.
        explained_variance_ratio_: each axis's share of the variance between the classes.
        n_components_, shrinkage_, device_: what the fit used.
    """

    n_components: int | None
    _shrinks_to_sphere = False

    shrinkage: float | str | None
    priors: Any
    store_covariance: bool
    solver: str
    covariance_estimator: None

    scalings_: Array
    xbar_: Array
    means_: Array
    priors_: Array
    coef_: Array
    intercept_: Array

    def __init__(
        self,
        n_components: int | None = None,
        *,
        shrinkage: float | str | None = "auto",
        priors: Any = None,
        store_covariance: bool = False,
        device: str = "auto",
        solver: str = "svd",
        tol: float = 1e-4,
        covariance_estimator: None = None,
    ) -> None:
        self._store_params(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """``y`` holds each row's class: numbers, strings or any hashable values."""
        shrinkage, rows = self._shrinkage(), as_rows(X, lazy=True)
        solver = one_of("solver", self.solver, ("svd", "lsqr", "eigen"))
        with_covariance = flag("store_covariance", self.store_covariance) or solver != "svd"
        if y is None:
            raise InputError("LDA requires y to be passed, but the target y is None. Give classes.")
        classes, codes = encode_rows(y, "y", rows.shape[0])
        _check_classes(len(classes), len(codes))
        if len(getattr(y, "shape", ())) == 2 and (sklearn := sys.modules.get("sklearn.exceptions")):
            # Every classifier there warns in these words, which its users' filters match.
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, sklearn.DataConversionWarning, stacklevel=2)
        n_axes, priors = self._n_axes(len(classes), rows.shape[1]), self._priors(codes)
        asked = shrinkage, with_covariance, bool(shrinkage and self._shrinks_to_sphere)
        found = self._solve(rows, lambda points: discriminant_axes(points, codes, priors, *asked))
        coef, intercept = found.coefficients, found.intercepts
        if len(classes) == 2:  # One score, which is positive for the second class.
            coef, intercept = np.diff(coef, axis=0), np.diff(intercept)
        self._keep(
            rows,
            scalings_=found.axes[:n_axes].T.copy(),
            xbar_=found.mean,
            means_=found.class_means,
            priors_=priors,
            coef_=coef,
            intercept_=intercept,
            explained_variance_ratio_=found.shares[:n_axes],
        )
        vars(self).pop("covariance_", None)
        if found.covariance is not None:
            self._keep(rows, covariance_=found.covariance)
        self.classes_, self.n_components_, self.shrinkage_ = classes, n_axes, found.shrinkage
        self._remember_columns(X, rows)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's most probable class, on the host, where ``classes_`` is."""
        rows = self._rows_like_fitted(X)
        codes = self._decide(rows, lambda scores: scores.argmax(axis=1), np.intp)
        return self.classes_[to_host(codes)]

    def predict_proba(self, X: Any) -> Array:
        """Each row's probability of each of ``classes_``."""
        rows = self._rows_like_fitted(X)
        dtype = output_dtype(rows)
        return self._decide(rows, lambda scores: namespace(scores).exp(_log_softmax(scores, dtype)))

    def predict_log_proba(self, X: Any) -> Array:
        rows = self._rows_like_fitted(X)
        return self._decide(rows, functools.partial(_log_softmax, dtype=output_dtype(rows)))

    def decision_function(self, X: Any) -> Array:
        """Log probabilities, plus a constant for each row. For two classes, the log odds."""
        return self._decide(
            self._rows_like_fitted(X),
            lambda scores: scores[:, 1] if scores.shape[1] == 2 else scores,
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of the rows whose class is predicted."""
        predicted = self.predict(X)
        classes, codes = encode_rows(y, "y", len(predicted))
        weights = as_weights(sample_weight, len(predicted))
        return float(np.average(predicted == classes[codes], weights=weights))

    def _decide(self, rows: Array, finish: Callable[[Array], Array], dtype: Any = None) -> Array:
        """``finish`` of each block of scores, which have a column for each class."""
        if not hasattr(self, "coef_"):
            raise InputError("This LDA was saved as a projection only. Fit it again to classify.")
        origin, coef, intercept = map(to_host, (self.xbar_, self.coef_, self.intercept_))
        if len(coef) == 1:
            coef, intercept = np.vstack([0 * coef, coef]), np.append(0, intercept)
        offset = intercept + coef @ origin
        return self._multiply(
            rows,
            origin,
            coef.T,
            dtype or output_dtype(rows),
            lambda scores: finish(scores + namespace(scores).asarray(offset)),
        )

    def _shrinkage(self) -> float | None:
        if self.covariance_estimator is not None:
            raise InputError(
                Parameter("covariance_estimator"),
                " is not supported. Give ",
                Parameter("shrinkage"),
                " instead.",
            )
        asked = 0 if self.shrinkage is None else self.shrinkage
        if isinstance(asked, str) and asked == "auto":
            return None
        if isinstance(asked, bool) or not isinstance(asked, Real) or not 0 <= float(asked) <= 1:
            raise InputError(
                Parameter("shrinkage"), f" must be 'auto', None or from 0 to 1, not {asked!r}."
            )
        return float(asked)

    def _priors(self, codes: np.ndarray) -> np.ndarray:
        sizes = np.bincount(codes)
        if self.priors is None:
            return sizes / len(codes)
        priors = to_host(as_numbers(self.priors, "priors")).astype(np.float64)
        usable = priors.shape == sizes.shape and ((priors >= 0) & (priors < np.inf)).all()
        if not usable or np.count_nonzero(priors) < 2:
            raise InputError(
                Parameter("priors"),
                f" must be non-negative, with a number for each of the {len(sizes)} classes and "
                "at least two above 0.",
            )
        if abs(priors.sum() - 1) > 1e-5:
            message = f"The priors sum to {priors.sum():g}, so they were scaled to sum to 1."
            warnings.warn(message, ClusteringWarning, stacklevel=3)
        return priors / priors.sum()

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


class LinearDiscriminantAnalysis(LDA):
    """``LDA`` with scikit-learn's order of parameters, and its default and kind of shrinkage."""

    _shrinks_to_sphere = True

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Any = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: None = None,
        *,
        device: str = "auto",
    ) -> None:
        self._store_params(locals())


def _log_softmax(scores: Array, dtype: type) -> Array:
    xp = namespace(scores)
    scores = (scores - scores.max(axis=1, keepdims=True)).astype(dtype, copy=False)
    return scores - xp.log(xp.exp(scores).sum(axis=1, keepdims=True))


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
            ". Give classes, not measurements: LDA cannot fit a continuous target.",
        )
