"""scikit-learn's conventions for an estimator, kept without depending on scikit-learn."""

import functools
import inspect
import warnings
from typing import Any, ClassVar, Self

import numpy as np

from gpukmeans.core.arrays import Array
from gpukmeans.errors import InputError, Parameter
from gpukmeans.inputs.arrays import as_rows, column_names


class Estimator:
    _estimator_kind: ClassVar[str | None] = None

    device: str
    device_: str
    n_features_in_: int
    feature_names_in_: np.ndarray

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        known = self._defaults()
        if unknown := params.keys() - known.keys():
            raise InputError(
                f"{type(self).__name__} has no parameter {min(unknown)!r}. "
                f"It has {', '.join(known)}."
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        with np.printoptions(threshold=6, edgeitems=1):
            shown = {name: repr(value) for name, value in self.get_params().items()}
        defaults = self._defaults()
        changed = (f"{name}={text}" for name, text in shown.items() if text != repr(defaults[name]))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return "n_features_in_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=self._estimator_kind,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags() if hasattr(self, "transform") else None,
            input_tags=InputTags(sparse=True),
        )

    @classmethod
    @functools.cache
    def _defaults(cls) -> dict[str, Any]:
        return {name: each.default for name, each in inspect.signature(cls).parameters.items()}

    def _store_params(self, arguments: dict[str, Any]) -> None:
        """Keep the constructor's arguments as they are. They are checked when they are used."""
        vars(self).update({name: arguments[name] for name in self._defaults()})

    def _remember_columns(self, data: Any, rows: Array) -> None:
        """The last step of a fit, so that a failed one leaves the model as it was."""
        self.n_features_in_ = rows.shape[1]
        vars(self).pop("feature_names_in_", None)
        if (names := column_names(data)) is not None:
            self.feature_names_in_ = names

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            from gpukmeans.estimators.not_fitted import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _rows_like_fitted(self, data: Any) -> Array:
        self._check_fitted()
        self._check_names(column_names(data))
        rows = as_rows(data, lazy=True)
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
