"""A model together with the preparation of its rows."""

import copy
import inspect
from typing import Any, Self

import numpy as np

from gpukmeans.core.arrays import Array
from gpukmeans.errors import InputError, Parameter
from gpukmeans.estimators.base import Estimator
from gpukmeans.estimators.preparation import Preparation
from gpukmeans.estimators.preparation.intake import as_dataset
from gpukmeans.estimators.saving import write_model
from gpukmeans.files import Dataset, read, write_together
from gpukmeans.files.gaps import count_gaps
from gpukmeans.files.reading import KEEP_IN_TABLES
from gpukmeans.support.atomic import StrPath, Writer


class Prepared(Estimator):
    """Takes raw rows: a result of ``read``, a data frame or an array.

    Fitted attributes such as ``labels_`` and ``cluster_centers_`` are the model's own, so they
    are in prepared units. ``original_centers_`` is in the units of the input.

    Args:
        model: a clusterer or a projection. It is fitted in place.
        preparation: by default ``Preparation()``.
    """

    def __init__(self, model: Any, preparation: Preparation | None = None) -> None:
        self.model = model
        self.preparation = Preparation() if preparation is None else preparation

    def fit(self, X: Any, y: Any = None, **fit_params: Any) -> Self:
        data = as_dataset(X)
        fit_params = weights_for(self.model, data) | fit_params
        preparation = copy.copy(self.preparation)  # A failed fit must leave the pair as it was.
        self.model.fit(preparation.fit_transform(data), data.y if y is None else y, **fit_params)
        vars(self.preparation).update(vars(preparation))
        return self

    def fit_predict(self, X: Any, y: Any = None, **fit_params: Any) -> Array:
        return self.fit(X, y, **fit_params).labels_

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Array:
        return self.fit(X, y, **fit_params).transform(X)

    def predict(self, X: Any) -> Array:
        return self._method("predict")(self.preparation.transform(X))

    def transform(self, X: Any) -> Array:
        return self._method("transform")(self.preparation.transform(X))

    def nearest(self, X: Any, n: int = 1) -> tuple[Array, Array]:
        return self._method("nearest")(self.preparation.transform(X), n)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """For a projection: the chosen columns, in their original units."""
        return self.preparation.inverse_transform(self._method("inverse_transform")(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        score, weights = self._method("score"), {}
        if sample_weight is not None:
            weights = {"sample_weight": sample_weight}
        if isinstance(X, Dataset):
            y, weights = X.y if y is None else y, weights or weights_for(self.model, X)
        return score(self.preparation.transform(X), y, **weights)

    def read(self, path: StrPath | Any, **options: Any) -> Dataset:
        """Read the fitted columns of a new file or frame, leaving its gaps for the fitted means."""
        if (asked := options.get("missing")) in (None, "mean"):
            options["missing"] = "keep" if asked else KEEP_IN_TABLES
        if options.get("columns") is None:
            options["columns"] = self.preparation.choice
        options.setdefault("na", self.preparation.na_)
        options.setdefault("transpose", self.preparation.transposed_)
        data = read(path, **options)
        if (asked or data.is_table) and (n_gaps := count_gaps(data.X)):
            data.notes.append(f"Missing cells take the means from the fit: there are {n_gaps:,}.")
        return data

    @property
    def original_centers_(self) -> np.ndarray:
        """The centres in the input's units, under ``preparation.columns_``.

        Under cosine only their directions from the columns' means count: see ``Fit.center_table``.
        """
        return self.preparation.original_centers(self.model.cluster_centers_)

    def writer(self) -> Writer:
        """A writer of the saved model, for ``write_together``."""
        if not hasattr(self.model, "save"):
            raise InputError(
                f"{type(self.model).__name__} cannot predict new rows, so there is no model to "
                "save. Keep its labels, or use k-means."
            )
        return lambda file: write_model(self.model if self.preparation.does_nothing else self, file)

    def save(self, path: StrPath) -> None:
        """Write the preparation and the model to one ``.npz`` file, which ``load_model`` opens.

        A preparation that does nothing is left out.
        """
        write_together([(path, self.writer())])

    def __getattr__(self, name: str) -> Any:
        """The model's fitted attributes and parameters."""
        private = name.startswith("_") or name == "model"
        if private or not (name.endswith("_") or name in self.model._defaults()):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.preparation if name == "n_features_in_" else self.model, name)

    def __sklearn_is_fitted__(self) -> bool:
        return self.preparation.__sklearn_is_fitted__() and self.model.__sklearn_is_fitted__()

    def _method(self, name: str) -> Any:
        if not hasattr(self.model, name):
            raise InputError(
                f"{type(self.model).__name__} has no {name}. Use a model such as KMeans."
            )
        return getattr(self.model, name)


def weights_for(model: Any, data: Dataset) -> dict[str, np.ndarray]:
    """The keyword that gives the data's weights, if it has any, to the model's ``fit``."""
    if data.weights is None:
        return {}
    if "sample_weight" not in inspect.signature(model.fit).parameters:
        raise InputError(
            f"{type(model).__name__} cannot weight rows. Leave out ", Parameter("weights"), "."
        )
    return {"sample_weight": data.weights}
