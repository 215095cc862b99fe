"""What every model made of centres can do once it is fitted."""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from gpukmeans.backends import dispatch
from gpukmeans.backends.cuda.tables import MOST_RANKS
from gpukmeans.core.arrays import Array, to_host, to_namespace
from gpukmeans.core.lloyd import Solution
from gpukmeans.core.metric import Metric
from gpukmeans.core.pairwise import InFloat32
from gpukmeans.core.points import Points
from gpukmeans.errors import ClusteringWarning, InputError, Parameter
from gpukmeans.estimators.sklearn_bases import ClusterMixin
from gpukmeans.estimators.transformer import Transformer
from gpukmeans.inputs.arrays import as_weights
from gpukmeans.inputs.parameters import positive_integer
from gpukmeans.inputs.ranges import check_finite, usable_centers
from gpukmeans.support.wording import count

Result = TypeVar("Result")


class CentroidModel(ClusterMixin, Transformer):
    """
    Attributes:
        cluster_centers_: float64, of shape (k, d).
        labels_: the nearest centre of each fitted row.
        inertia_: the total weighted cost of the fitted rows.
        cluster_sizes_: the number of rows in each cluster.
        cluster_inertia_: the weighted cost of each cluster.
        n_iter_: the iterations of the run that was kept.
        converged_: whether that run stopped because its centres had stopped moving.
        metric_: the metric of the fit, which predictions keep to.
        device_: where the fit ran, such as "cpu" or "cuda:0".
    """

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        return self.fit(X, y, sample_weight=sample_weight).labels_  # type: ignore[call-arg]

    def predict(self, X: Any) -> Array:
        """The nearest centre of each row. A tie goes to the lowest index."""
        rows = self._rows_like_fitted(X)
        labels = dispatch.label_at_once(
            rows, self.cluster_centers_, self._fitted_metric(), self.device
        )
        if labels is not None:
            return labels
        labels = self._apply(rows, lambda points, centers: points.partition(centers).labels)
        return dispatch.like_input(labels, rows)

    def nearest(self, X: Any, n: int = 1) -> tuple[Array, Array]:
        """The indices of each row's ``n`` nearest centres, nearest first, and the distances."""
        rows = self._rows_like_fitted(X)
        if (n := positive_integer("n", n)) > (k := self._n_outputs()):
            raise InputError(
                Parameter("n"), f" is {n}, but there are only {k} centres. Ask for fewer."
            )

        def find(points: Points, centers: Array) -> tuple[Array, Array]:
            if n == 1:
                partition = points.partition(centers)
                indices, distances = partition.labels[:, None], partition.distances()[:, None]
            else:
                ranked = points.ranked(centers, n)
                indices, distances = ranked[:, 0].astype(np.int32), ranked[:, 1].copy()
            return indices, points.metric.distance(distances)

        indices, distances = self._apply(rows, find, in_kernels=n <= MOST_RANKS)
        return dispatch.like_input(indices, rows), dispatch.like_input(distances, rows)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the total cost of the rows, so that more is better."""
        rows = self._rows_like_fitted(X)
        return -self._apply(
            rows,
            lambda points, centers: points.partition(centers).labelling().inertia,
            as_weights(sample_weight, rows.shape[0]),
        )

    def _transform(self, rows: Array, dtype: type) -> Array:
        """The distance from each row to each centre."""
        conversion = self._fitted_metric().distance
        convert = InFloat32(conversion) if dtype is np.float32 else conversion
        distances = self._apply(
            rows, lambda points, centers: points.map_distances(centers, convert), in_kernels=False
        )
        return dispatch.like_input(distances, rows)

    def _n_outputs(self) -> int:
        return len(self.cluster_centers_)

    def _fitted_metric(self) -> Metric:
        raise NotImplementedError

    def _apply(
        self,
        rows: Array,
        job: Callable[[Points, Array], Result],
        weights: np.ndarray | None = None,
        in_kernels: bool = True,
    ) -> Result:
        def checked_job(points: Points) -> Result:
            check_finite(points, weights)
            return job(points, to_namespace(points.xp, self._centers_for(points)))

        work = rows.shape[0] * rows.shape[1] * self._n_outputs()
        return dispatch.run(
            checked_job,
            rows,
            weights,
            self._fitted_metric(),
            device=self.device,
            work=work,
            reads="once",
            in_kernels=in_kernels,
        )

    def _centers_for(self, points: Points) -> np.ndarray:
        # Callers may assign centres of their own, as they do in scikit-learn.
        centers = np.require(to_host(self.cluster_centers_), np.float64, ["C", "A", "W", "E"])
        if centers.ndim != 2 or centers.shape[1] != points.shape[1] or not centers.size:
            raise InputError(f"cluster_centers_ has shape {centers.shape}. Fit the model again.")
        return usable_centers(centers, points, "cluster_centers_")

    def _keep(self, solution: Solution, device: str, rows: Array) -> None:
        labelling = solution.labelling
        if solution.n_distinct is not None:
            warnings.warn(
                f"The data has only {count(solution.n_distinct, 'distinct row')} for "
                f"{len(solution.centers)} clusters, so some clusters are empty. Ask for fewer.",
                ClusteringWarning,
                stacklevel=3,
            )
        self.cluster_centers_ = dispatch.like_input(solution.centers, rows)
        self.labels_ = dispatch.like_input(labelling.labels, rows)
        self.cluster_sizes_ = dispatch.like_input(labelling.sizes, rows)
        self.cluster_inertia_ = dispatch.like_input(labelling.costs, rows)
        self.inertia_ = labelling.inertia
        self.n_iter_ = solution.n_iter
        self.converged_ = solution.converged
        self.device_ = device
