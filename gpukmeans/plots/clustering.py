"""What the figures are drawn from."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from gpukmeans.core.arrays import is_sparse, to_host
from gpukmeans.core.batches import dense
from gpukmeans.errors import InputError
from gpukmeans.files.blocks import gathered
from gpukmeans.files.gaps import filled, has_gaps
from gpukmeans.inputs.arrays import as_rows, column_names
from gpukmeans.methods import Fit
from gpukmeans.plots.groups import Groups
from gpukmeans.progress import Event
from gpukmeans.workflows.profiles import Profile, profiling
from gpukmeans.workflows.profiles.labelled import labelled


class Clustering:
    """Rows and the cluster of each.

    Args:
        X: the rows as the user knows them: pixels, or a table in its own units. A stack of
            images, (n, height, width) or (n, height, width, channels), will do too.
        labels: the cluster of each row.
        y: the true class of each row, where known.
        centers: row i is the centre of cluster i, in the units of ``X``. Left out, as it must be
            after a spectral fit or a fit to other features, each cluster's mean is shown.
        image_shape: (height, width) or (height, width, channels), where rows are images.
        columns: the names of the columns. A data frame brings its own.
        standardize: give each column the same spread before projecting, as the fit did.
        place: the indices of the columns of latitudes and of longitudes, for a map.
        metric: the distance for silhouettes.
        events: what ``progress.follow(events.append, costs=True)`` recorded during the fit.
        title: a heading for each figure.
        device: where to compute projections.
    """

    def __init__(
        self,
        X: Any,
        labels: Any,
        y: Any = None,
        *,
        centers: Any = None,
        image_shape: Sequence[int] | None = None,
        columns: Sequence[str] | None = None,
        standardize: bool = False,
        place: Sequence[int] | None = None,
        metric: str = "euclidean",
        events: Iterable[Event] = (),
        title: str = "",
        device: str = "auto",
    ) -> None:
        self.X, self.image_shape = rows_and_shape(X, image_shape)
        n_rows, n_columns = self.X.shape
        self.classes = None if y is None else Groups.of(y, "y", n_rows)
        self.clusters = Groups.of(labels, "labels", n_rows).colored_like(self.classes)
        self.columns = column_names(X) if columns is None else columns
        if self.columns is not None and len(self.columns) != n_columns:
            raise InputError(f"X has {n_columns} columns. Give one name in columns for each.")
        self.given_centers = None if centers is None else self._in_cluster_order(centers)
        self.standardize, self.events = standardize, list(events)
        self.place, self.metric, self.title, self.device = place, metric, title, device
        self.feature_names = self.columns
        self.is_only_scaled, self.is_table = True, False
        self._make_profile: Callable[[], Profile | None] = lambda: None

    @classmethod
    def of(cls, data: Any, result: Any, profile: Profile | None = None, **options: Any) -> Self:
        """From the arguments of ``profile``, so that figures show the rows as the fit saw them.

        Args:
            profile: the profile, if it has been made already.
            options: ``events`` and ``title``.
        """
        data, preparation, rows, labels, _, model = labelled(data, result)
        if model is not None:
            options = {"metric": model.metric, "device": model.device} | options
        values = gathered(preparation.values(data))
        self = cls(
            filled(values, preparation.fill_) if has_gaps(values) else values,
            labels,
            data.y,
            centers=result.centers if isinstance(result, Fit) else None,
            image_shape=preparation.image_shape_,
            columns=None if preparation.image_shape_ else preparation.columns_,
            place=next(iter(preparation.places), None),
            **options,
        )
        self.features, self.feature_names = gathered(rows), preparation.prepared_columns_
        is_reshaped = preparation.encoders_ or preparation.logarithm_
        self.is_only_scaled = not is_reshaped and preparation.features == "raw"
        self.is_table = data.is_table
        self._make_profile = lambda: profile or profiling.profile(data, result)
        return self

    @cached_property
    def profile(self) -> Profile | None:
        """Only a result of ``of`` has one."""
        return self._make_profile()

    @cached_property
    def features(self) -> Any:
        """The rows as they were clustered."""
        return as_floats(self.X) / self.units() if self.standardize else self.X

    @property
    def is_only_places(self) -> bool:
        return self.place is not None and self.X.shape[1] == 2

    def feature(self, place: int) -> str:
        return f"x{place}" if self.feature_names is None else str(self.feature_names[place])

    def column(self, place: int) -> str:
        return f"x{place}" if self.columns is None else str(self.columns[place])

    def centers(self, clusters: np.ndarray) -> np.ndarray:
        if self.given_centers is not None:
            return self.given_centers[clusters]
        members = self.clusters.members()
        return np.array([self.X[members[each]].mean(axis=0, dtype=float) for each in clusters])

    def units(self) -> np.ndarray:
        """What to divide each column by, to see the rows as the fit saw them."""
        if not self.standardize:
            return np.ones(self.X.shape[1])
        return spread(as_floats(self.X))

    def _in_cluster_order(self, centers: Any) -> np.ndarray:
        centers, used = as_floats(to_host(as_rows(centers, "centers"))), self.clusters.values
        are_places = used.dtype.kind in "iu" and used[0] >= 0 and used[-1] < len(centers)
        if centers.shape[1] != self.X.shape[1] or not are_places:
            raise InputError(
                f"centers has shape {centers.shape}, which does not fit labels and the "
                f"{self.X.shape[1]} columns of X. Leave it out to show each cluster's mean."
            )
        return centers[used]


def rows_and_shape(X: Any, image_shape: Sequence[int] | None) -> tuple[Any, tuple[int, ...] | None]:
    """Rows on the host, and the shape of each as an image if it is one."""
    if getattr(X, "ndim", 2) > 2:
        X, image_shape = X.reshape(len(X), -1), X.shape[1:]
    rows = as_rows(X)
    rows = rows if is_sparse(rows) else to_host(rows)
    if image_shape is None:
        return rows, None
    if len(image_shape) not in (2, 3) or math.prod(image_shape) != rows.shape[1]:
        raise InputError(
            f"Rows of {rows.shape[1]} values are not images of shape {tuple(image_shape)}. "
            "Give (height, width) or (height, width, channels)."
        )
    return rows, tuple(image_shape)


def as_floats(rows: Any) -> np.ndarray:
    return np.asarray(dense(rows), float)


def spread(rows: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, or 1 if it is constant."""
    return np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1.0)
