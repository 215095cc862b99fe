"""K-means and k-medians: one loop, with different ways to measure and to move."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from gpukmeans import progress
from gpukmeans.backends import dispatch
from gpukmeans.core.arrays import Array
from gpukmeans.core.lloyd import Solution, lloyd
from gpukmeans.core.metric import COSINE, EUCLIDEAN, MANHATTAN, SQUARED_EUCLIDEAN, Metric
from gpukmeans.core.points import Points
from gpukmeans.core.refinement import refine
from gpukmeans.core.restarts import best_of
from gpukmeans.core.step import Rule, Tolerance, Update, means, medians, unit_means
from gpukmeans.estimators.centroids import CentroidModel, Result
from gpukmeans.estimators.starts import Starts
from gpukmeans.inputs.arrays import as_rows, as_weights
from gpukmeans.inputs.parameters import Seed, flag, non_negative, one_of, positive_integer
from gpukmeans.inputs.ranges import check_fittable

_TYPICAL_ITERATIONS = 30


class Variant(NamedTuple):
    metric: Metric
    update: Update
    may_cycle: bool = False


class LloydModel(CentroidModel):
    _variants: ClassVar[dict[str, Variant]]

    n_clusters: int
    max_iter: int
    tol: float
    metric: str
    refine: bool
    verbose: int

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X``. A weight counts as that many copies of its row."""
        variant, tol = self._variant(), non_negative("tol", self.tol)
        max_iter = positive_integer("max_iter", self.max_iter)
        rows = as_rows(X, lazy=True)
        weights = as_weights(sample_weight, rows.shape[0])
        starts = Starts(self, rows, weights)

        def job(points: Points) -> Solution:
            check_fittable(points, weights)
            tolerance = Tolerance.of(tol and tol * points.variance())
            rule = Rule(variant.update, tolerance, max_iter, variant.may_cycle)
            starts.rewind()
            return self._search(points, rule, starts)

        passes = starts.k * starts.count * min(max_iter, _TYPICAL_ITERATIONS)
        self._keep(*self._run_fit(job, rows, weights, passes), rows)
        self._remember_columns(X, rows)
        return self

    def _search(self, points: Points, rule: Rule, starts: Starts) -> Solution:
        solution = best_of(starts.count, lambda: lloyd(points, starts.next(points), rule))
        return refine(points, solution, rule, starts.rng) if self.refine else solution

    def _run_fit(
        self, job: Callable[[Points], Result], rows: Array, weights: np.ndarray | None, passes: int
    ) -> tuple[Result, str]:
        """The job's result and its device. ``passes`` is about its distances for each row."""
        flag("refine", self.refine)
        one_of("algorithm", getattr(self, "algorithm", "lloyd"), ("lloyd", "elkan"))
        with progress.follow(_print_iteration, costs=True) if self.verbose else nullcontext():
            return dispatch.run(
                lambda points: (job(points), points.device),
                rows,
                weights,
                self._variant().metric,
                device=self.device,
                work=rows.shape[0] * rows.shape[1] * passes,
                reads="often",
            )

    def _variant(self) -> Variant:
        return self._variants[one_of("metric", self.metric, self._variants)]

    def _fitted_metric(self) -> Metric:
        return self._variants[self.metric_].metric

    def _keep(self, solution: Solution, device: str, rows: Array) -> None:
        super()._keep(solution, device, rows)
        self.metric_ = self.metric


class KMeans(LloydModel):
    """Clusters whose centres are means.

    Args:
        n_clusters: how many clusters to find.
        init: "k-means++", "k-means||" (fewer passes, for large k), "random" (rows), an array of
            centres, or a function ``(X, n_clusters, random_state)`` that returns one.
        n_init: how many starts to try. "auto" makes up to 10 on small data, and 1 on large.
        max_iter: the most iterations in one run.
        tol: a run stops once the centres' total squared shift is no more than this share of the
            mean variance of a column. With 0, it goes on until they stand still.
        metric: "euclidean", "manhattan" or "cosine" (spherical k-means).
        refine: go on to move centres from where they help least to where the cost is greatest.
        random_state: a seed or a NumPy generator. One seed gives one result, on any device.
        device: "auto", "cpu", "cuda" or a card such as "cuda:1".
        verbose: print each iteration's inertia.
        algorithm, copy_x: scikit-learn's, and of no effect: every algorithm gives one result, and
            ``X`` is never changed.
    """

    _variants: ClassVar = {
        "euclidean": Variant(SQUARED_EUCLIDEAN, means),
        "manhattan": Variant(MANHATTAN, means, may_cycle=True),
        "cosine": Variant(COSINE, unit_means),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: str = "euclidean",
        refine: bool = False,
        random_state: Seed = None,
        device: str = "auto",
        verbose: int = 0,
        algorithm: str = "lloyd",
        copy_x: bool = True,
    ) -> None:
        self._store_params(locals())


class KMedians(LloydModel):
    """Clusters whose centres are medians, column by column, which outliers barely move.

    It takes the parameters of ``KMeans``, with ``metric`` "manhattan" or "euclidean". The cost is
    plain distance, not its square.
    """

    _variants: ClassVar = {
        "manhattan": Variant(MANHATTAN, medians),
        "euclidean": Variant(EUCLIDEAN, medians, may_cycle=True),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: str = "manhattan",
        refine: bool = False,
        random_state: Seed = None,
        device: str = "auto",
        verbose: int = 0,
    ) -> None:
        self._store_params(locals())


def _print_iteration(event: progress.Event) -> None:
    if event.stage == "iterating":
        print(f"Iteration {event.done}" + ("" if event.cost is None else f", inertia {event.cost}"))
