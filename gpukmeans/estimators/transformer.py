"""Named output columns, and data frames as output.

scikit-learn has both, but these also work without it, and for results on a GPU.
"""

import importlib
import sys
from typing import Any, Self

import numpy as np

from gpukmeans.core.arrays import Array, to_host
from gpukmeans.errors import InputError
from gpukmeans.estimators.base import Estimator
from gpukmeans.estimators.saving import write_model
from gpukmeans.estimators.sklearn_bases import TransformerMixin
from gpukmeans.inputs.arrays import output_dtype
from gpukmeans.inputs.parameters import one_of
from gpukmeans.support.atomic import StrPath, atomic_write


class Transformer(TransformerMixin, Estimator):
    def fit(self, X: Any, y: Any = None) -> Self:
        raise NotImplementedError

    def transform(self, X: Any) -> Any:
        rows = self._rows_like_fitted(X)
        return self._as_asked(self._transform(rows, output_dtype(rows)), X)

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        return self.fit(X, y, **fit_params).transform(X)

    def save(self, path: StrPath) -> None:
        """Write the fitted model to one ``.npz`` file, which ``load_model`` opens anywhere."""
        self._check_fitted()
        with atomic_write(path) as file:
            write_model(self, file)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        self._check_fitted()
        if input_features is not None:
            fitted = getattr(self, "feature_names_in_", input_features)
            if not np.array_equal(fitted, input_features):
                raise InputError("input_features is not equal to feature_names_in_.")
            if len(input_features) != self.n_features_in_:
                raise InputError(
                    f"input_features should have length equal to {self.n_features_in_}."
                )
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{column}" for column in range(self._n_outputs())], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Have ``transform`` return a "pandas" or "polars" frame, or an array ("default")."""
        if transform is not None:
            one_of("transform", transform, ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": transform}  # The name that clone copies.
        return self

    def _transform(self, rows: Array, dtype: type) -> Array:
        raise NotImplementedError

    def _n_outputs(self) -> int:
        raise NotImplementedError

    def _as_asked(self, result: Array, data: Any) -> Any:
        sklearn = sys.modules.get("sklearn")
        library = "default" if sklearn is None else sklearn.get_config()["transform_output"]
        library = getattr(self, "_sklearn_output_config", {}).get("transform", library)
        if library == "default":
            return result
        module, names = importlib.import_module(library), list(self.get_feature_names_out())
        if library == "polars":
            return module.DataFrame(to_host(result), schema=names, orient="row")
        has_index = isinstance(data, module.DataFrame | module.Series)
        return module.DataFrame(to_host(result), data.index if has_index else None, names)
