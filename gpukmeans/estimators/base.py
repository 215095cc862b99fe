"""What every model shares: its parameters, and the columns that it was fitted on."""

import warnings
from typing import Any

import numpy as np

from gpukmeans.core.arrays import Array
from gpukmeans.errors import InputError, Parameter
from gpukmeans.estimators.sklearn_bases import BaseEstimator, defaults_of
from gpukmeans.inputs.arrays import as_rows, column_names


class Estimator(BaseEstimator):
    device: str
    device_: str
    n_features_in_: int
    feature_names_in_: np.ndarray

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return defaults_of(cls)

    def _store_params(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's ``locals()`` as they are. They are checked when they are used."""
        vars(self).update({name: value for name, value in arguments.items() if name != "self"})

    def _remember_columns(self, data: Any, rows: Array) -> None:
        """The last step of a fit, so that a failed one leaves the model as it was."""
        self.n_features_in_ = rows.shape[1]
        vars(self).pop("feature_names_in_", None)
        if (names := _feature_names(data, rows)) is not None:
            self.feature_names_in_ = names

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            from gpukmeans.estimators.not_fitted import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _rows_like_fitted(self, data: Any) -> Array:
        self._check_fitted()
        rows = as_rows(data, lazy=True)
        self._check_names(_feature_names(data, rows))
        if rows.shape[1] != self.n_features_in_:
            raise InputError(
                Parameter("X"),
                f" has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Give the columns that it was fitted on.",
            )
        return rows

    def _check_names(self, names: np.ndarray | None) -> None:
        # The wording is scikit-learn's, which its checks and its users' filters match.
        fitted, model = getattr(self, "feature_names_in_", None), type(self).__name__
        if fitted is not None and names is not None:
            if not np.array_equal(fitted, names):
                raise InputError(_describe_mismatch(fitted, names))
        elif fitted is not None:
            message = f"X does not have valid feature names, but {model} was fitted with"
            warnings.warn(f"{message} feature names", stacklevel=4)
        elif names is not None:
            message = f"X has feature names, but {model} was fitted without feature names"
            warnings.warn(message, stacklevel=4)


def _feature_names(data: Any, rows: Array) -> np.ndarray | None:
    """A frame's column names, unless a column holds vectors, and so several features."""
    names = column_names(data)
    return names if names is not None and len(names) == rows.shape[1] else None


def _describe_mismatch(fitted: np.ndarray, given: np.ndarray) -> str:
    differences = {
        "Feature names unseen at fit time:": sorted({*given} - {*fitted}),
        "Feature names seen at fit time, yet now missing:": sorted({*fitted} - {*given}),
    }
    lines = []
    for heading, names in differences.items():
        if names:
            lines += [heading, *(f"- {name}" for name in names[:5]), *["- ..."] * (len(names) > 5)]
    lines = lines or ["Feature names must be in the same order as they were in fit."]
    return "\n".join(
        ["The feature names should match those that were passed during fit.", *lines, ""]
    )
