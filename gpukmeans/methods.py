"""Ways to cluster, by name: from "gradient+spectral" and a few parameters to a fitted model.

A new method is an estimator in ``gpukmeans.estimators`` and an entry in ``ALGORITHMS`` or
``PROJECTIONS``. The commands and the workflows take their choices and their checks from those
entries. If the estimator can be saved, ``estimators.loading`` must also list its class.
A new metric goes in ``inputs.metric_names``.
"""

import operator
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from gpukmeans.core.arrays import Array, is_dask, is_sparse, to_host
from gpukmeans.core.batches import sum_by_group
from gpukmeans.core.metric import SQUARED_EUCLIDEAN, Metric, unit_length
from gpukmeans.errors import InputError, Message, Parameter
from gpukmeans.estimators.kmeans import KMeans, KMedians
from gpukmeans.estimators.lda import LDA
from gpukmeans.estimators.minibatch import MiniBatchKMeans
from gpukmeans.estimators.pca import PCA
from gpukmeans.estimators.preparation import FEATURES, Preparation
from gpukmeans.estimators.preparation.places import Place
from gpukmeans.estimators.prepared import Prepared, weights_for
from gpukmeans.estimators.spectral import SpectralClustering
from gpukmeans.estimators.starts import INIT_NAMES
from gpukmeans.files import Dataset
from gpukmeans.files.blocks import MOST_BYTES_IN_MEMORY, fold_beside, gathered, map_blocks
from gpukmeans.files.columns import Selection
from gpukmeans.inputs.arrays import as_rows
from gpukmeans.inputs.metric_names import METRICS
from gpukmeans.inputs.parameters import non_negative, one_of, positive_integer, whole_number
from gpukmeans.support.wording import count, quote


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    """A clustering estimator, and what it can do."""

    estimator: type[Any]
    center: Literal["mean", "median"] | None
    """What a cluster's centre is, if it has one."""
    is_full_batch: bool
    """Each iteration assigns every row, so a fit has a convergence curve and ends at an optimum."""
    runs_in_shards: bool
    """It reads the rows in passes, so it runs on a Dask cluster and across several GPUs."""
    is_same_on_every_device: bool
    """One seed gives the same labels on the CPU and on a GPU, so their times can be compared."""
    clusters_an_embedding: bool = False
    """Its inertia and its convergence are those of an embedding of the rows."""

    @property
    def has_centers(self) -> bool:
        return self.center is not None

    @property
    def can_predict(self) -> bool:
        """Whether it labels new rows, and so is worth saving."""
        return hasattr(self.estimator, "predict")

    @property
    def defaults(self) -> dict[str, Any]:
        """The parameters that it takes, each with its default."""
        return self.estimator().get_params()

    @property
    def metrics(self) -> list[str]:
        return list(self.estimator.variants) if "metric" in self.defaults else []


@dataclass(frozen=True, kw_only=True)
class ProjectionMethod:
    """A projecting estimator, and the words that describe its result."""

    estimator: type[Any]
    needs_classes: bool
    """It is fitted to true classes, and finds fewer axes than there are classes."""
    purpose: str
    title: str
    axis_prefix: str
    variance_name: str
    """What the shares in ``explained_variance_ratio_`` are shares of."""


ALGORITHMS = {
    "kmeans": Algorithm(
        estimator=KMeans,
        center="mean",
        is_full_batch=True,
        runs_in_shards=True,
        is_same_on_every_device=True,
    ),
    "kmedians": Algorithm(
        estimator=KMedians,
        center="median",
        is_full_batch=True,
        runs_in_shards=True,
        is_same_on_every_device=True,
    ),
    "minibatch": Algorithm(
        estimator=MiniBatchKMeans,
        center="mean",
        is_full_batch=False,
        runs_in_shards=True,
        is_same_on_every_device=True,
    ),
    "spectral": Algorithm(
        estimator=SpectralClustering,
        center=None,
        is_full_batch=False,
        runs_in_shards=False,
        is_same_on_every_device=False,
        clusters_an_embedding=True,
    ),
}
PROJECTIONS = {
    "pca": ProjectionMethod(
        estimator=PCA,
        needs_classes=False,
        purpose="keeps the most variance",
        title="PCA",
        axis_prefix="pc",
        variance_name="Variance",
    ),
    "lda": ProjectionMethod(
        estimator=LDA,
        needs_classes=True,
        purpose="best separates the classes, so it needs labels",
        title="LDA fitted to the true classes",
        axis_prefix="ld",
        variance_name="Variance between classes",
    ),
}

_CHECKS: dict[str, Callable[[str, Any], object]] = {
    "n_clusters": positive_integer,
    "n_neighbors": positive_integer,
    "batch_size": positive_integer,
    "max_iter": whole_number,
    "tol": non_negative,
    "size_min": lambda name, value: value is None or non_negative(name, value),
    "size_max": lambda name, value: value is None or non_negative(name, value),
    "n_init": lambda name, value: value == "auto" or positive_integer(name, value, "'auto'"),
    "init": lambda name, value: (
        not isinstance(value, str) or one_of(name, value, INIT_NAMES, "an array of centres")
    ),
}


class Fit(NamedTuple):
    """The fitted model, the prepared rows that it saw, and the time for both steps."""

    model: Prepared
    rows: Array
    seconds: float

    @property
    def centers(self) -> np.ndarray | None:
        """The centres in the input's columns and units, if they have a meaning there.

        They have none in a spectral fit, among image features, or as directions under cosine.
        """
        model, is_raw = self.model.model, self.model.preparation.features == "raw"
        if is_raw and ALGORITHMS[name_of(model)].has_centers and not _has_unit_centers(model):
            return self.model.original_centers_
        return None

    def center_table(self) -> np.ndarray:
        """The centres to write out, with any standardisation undone.

        Under cosine a centre has length 1, which would be no place in the original units. So it
        keeps its direction, and goes as far from the columns' means as its cluster's mean is.
        """
        model, preparation = self.model.model, self.model.preparation
        if not preparation.changes_units or not _has_unit_centers(model):
            return self.model.original_centers_
        centers = to_host(model.cluster_centers_)
        means = cluster_means(self.rows, gathered(model.labels_), len(centers))
        lengths = np.nan_to_num(np.linalg.norm(means, axis=1, keepdims=True), nan=1.0)
        return preparation.original_centers(centers * lengths)

    def distances(self) -> np.ndarray:
        return own_distances(self.model, self.rows, gathered(self.model.labels_))


@dataclass(frozen=True)
class Method:
    """An algorithm, and the features that it clusters.

    >>> fit = Method.parse("gradient+spectral").fit(read("mnist"), random_state=0)
    >>> fit.model.labels_
    """

    algorithm: str = "kmeans"
    features: str = "raw"

    def __post_init__(self) -> None:
        one_of("method", self.algorithm, ALGORITHMS)
        one_of("features", self.features, FEATURES)

    def __str__(self) -> str:
        return self.algorithm if self.features == "raw" else f"{self.features}+{self.algorithm}"

    @property
    def abilities(self) -> Algorithm:
        return ALGORITHMS[self.algorithm]

    @classmethod
    def parse(cls, name: str, features: str | None = None) -> Self:
        """``name`` is an algorithm, or features and an algorithm joined by "+"."""
        named, _, algorithm = (part.strip() for part in name.rpartition("+"))
        if named and features and named != features:
            raise InputError(
                f"The method {quote(name)} names its features, so it cannot have ",
                Parameter("features", features),
                ". Name them once.",
            )
        return cls(algorithm, named or features or "raw")

    def applicable(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """The parameters that the algorithm takes, where several methods share one set."""
        known = self.abilities.defaults
        return {name: value for name, value in params.items() if name in known}

    def estimator(self, **params: Any) -> Any:
        """The unfitted estimator. Parameters are checked now, so that no work is done in vain."""
        applicable = self.applicable(params)
        for name, value in params.items():
            if name not in applicable:
                raise InputError(
                    Parameter(name),
                    f" does not apply to {self.algorithm}. Leave it out, or choose another method.",
                )
            if name == "metric":
                subject = Message(f"With {self.algorithm}, ", Parameter(name))
                one_of(subject, value, self.abilities.metrics)
            elif name in _CHECKS:
                _CHECKS[name](name, value)
        if _given_centers(params) is not None and params.get("n_init", 1) not in (1, "auto"):
            raise InputError(
                "The centres in ",
                Parameter("init"),
                " allow only one start. Leave out ",
                Parameter("n_init"),
                ".",
            )
        return self.abilities.estimator(**params)

    def fit(
        self,
        data: Dataset,
        n_clusters: int | None = None,
        *,
        standardize: bool | None = None,
        log: Selection | None = None,
        **params: Any,
    ) -> Fit:
        """Prepare the rows of a result of ``read``, and cluster them. The fit never sees ``y``.

        Args:
            n_clusters: by default, the number of centres in ``init``, or else of classes.
            standardize, log: as in ``Preparation``.
            params: the estimator's. Centres for ``init`` are in the input's units.
        """
        start = _given_centers(params)
        model = self.estimator(n_clusters=cluster_count(data, n_clusters, start), **params)
        preparation = Preparation(standardize, self.features, log)
        weights = weights_for(model, data)
        began = time.perf_counter()
        rows = preparation.fit_transform(data)
        # The estimator names the fault in centres of the wrong width.
        if start is not None and start.shape[1] == len(preparation.columns_):
            model.init = preparation.encode(start, float)
        model.fit(rows, **weights)
        return Fit(Prepared(model, preparation), rows, time.perf_counter() - began)


def name_of(model: Any) -> str:
    """The name under which an estimator's class is declared."""
    declared = [(name, each.estimator) for name, each in (ALGORITHMS | PROJECTIONS).items()]
    return next(name for name, estimator in declared if type(model) is estimator)


def cluster_count(data: Dataset, asked: int | None = None, start: np.ndarray | None = None) -> int:
    """The number that was asked for, or else of starting centres, or else of classes."""
    if asked is not None:
        k = positive_integer("n_clusters", asked)
    elif start is not None:
        k = len(start)
    elif data.y is not None:
        k = len(np.unique(data.y))
    else:
        raise InputError(
            "The number of clusters is not known. Give it with ",
            Parameter("n_clusters"),
            ", or give true classes with ",
            Parameter("labels"),
            ".",
        )
    if k > data.X.shape[0]:
        raise InputError(
            Parameter("n_clusters", k),
            f" is more than the {count(data.X.shape[0], 'row')} of {data.source}. "
            "Ask for fewer clusters.",
        )
    return k


def projected_points(model: Any, rows: Array) -> np.ndarray:
    """A projection's points on this machine: in a mapped file, if they are many and lie on disk."""
    n_bytes = rows.shape[0] * model.n_components_ * 8
    if is_dask(rows) or is_sparse(rows) or n_bytes <= MOST_BYTES_IN_MEMORY:
        return gathered(model.transform(rows))
    return map_blocks(lambda block, _: model.transform(block), rows, in_threads=False)


def own_distances(model: Any, rows: Array, labels: np.ndarray) -> np.ndarray:
    """How far each prepared row is from its cluster's centre, or its mean if there is no centre.

    Where one place is the only feature, these are kilometres along the ground.
    """
    estimator = model.model if isinstance(model, Prepared) else model
    if hasattr(estimator, "cluster_centers_"):
        centers, metric = to_host(estimator.cluster_centers_), METRICS[estimator.metric_].distance
    else:
        centers, metric = cluster_means(rows, labels, labels.max() + 1), SQUARED_EUCLIDEAN
    if is_sparse(rows):
        return _sparse_distances(rows, labels, centers, metric)
    place = None
    if isinstance(model, Prepared) and len(model.preparation.columns_) == 2:
        place = next((e for e in model.preparation.encoders_ if isinstance(e, Place)), None)

    def measure(block: np.ndarray, clusters: np.ndarray) -> list[np.ndarray]:
        own = centers[clusters]
        if place:
            return [place.ground_distances(block, own)]
        if metric.unit_rows:  # A row of zeros has no direction, and a cosine of 0.
            return [np.maximum(1 - (unit_length(block.astype(float), 0) * own).sum(axis=1), 0)]
        return [metric.distance(metric.terms(block - own).sum(axis=1))]

    parts = fold_beside(measure, operator.add, rows, labels)
    return np.concatenate(parts, dtype=np.result_type(rows.dtype, "f4"))


def _sparse_distances(
    rows: Array, labels: np.ndarray, centers: np.ndarray, metric: Metric
) -> np.ndarray:
    """Only a row's stored values make its distance differ from that of a row of zeros."""
    row_of = np.arange(len(labels)).repeat(np.diff(rows.indptr))
    values, own = rows.data.astype(float), centers[labels[row_of], rows.indices]
    totals = partial(np.bincount, row_of, minlength=len(labels))
    if metric.unit_rows:
        lengths = np.sqrt(totals(values * values))
        return np.maximum(1 - totals(values * own) / np.where(lengths > 0, lengths, 1), 0)
    from_zero = metric.terms(-centers).sum(axis=1)[labels]
    changes = totals(metric.terms(values - own) - metric.terms(-own))
    return metric.distance(np.maximum(from_zero + changes, 0))


def cluster_means(X: Array, labels: np.ndarray, k: int) -> np.ndarray:
    """The mean row of each cluster, or NaN for an empty one."""

    def add_up(block: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        sums = np.zeros((k, block.shape[1]))
        np.add.at(sums, clusters, block)
        return sums

    if is_sparse(X):
        sums = sum_by_group(X.astype(float), labels, k)
    else:
        sums = fold_beside(add_up, operator.add, X, labels)
    with np.errstate(invalid="ignore"):
        return sums / np.bincount(labels, minlength=k)[:, None]


def _has_unit_centers(model: Any) -> bool:
    return METRICS[model.metric].distance.unit_rows


def _given_centers(params: Mapping[str, Any]) -> np.ndarray | None:
    init = params.get("init", "")
    return None if isinstance(init, str) or callable(init) else as_rows(init, "init")
