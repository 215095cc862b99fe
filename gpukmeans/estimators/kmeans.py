"""K-means and k-medians: Lloyd's algorithm, with a choice of metric and of centre."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from gpukmeans import progress
from gpukmeans.backends import dispatch
from gpukmeans.core.arrays import Array
from gpukmeans.core.lloyd import Solution
from gpukmeans.core.metric import Metric
from gpukmeans.core.points import Points
from gpukmeans.core.step import Rule, Tolerance, medians
from gpukmeans.estimators.centroids import CentroidModel, Result
from gpukmeans.estimators.size_limits import checked_limits
from gpukmeans.estimators.starts import Starts
from gpukmeans.inputs.arrays import as_rows, as_weights
from gpukmeans.inputs.metric_names import METRICS, Variant
from gpukmeans.inputs.parameters import (
    Seed,
    checked_seed,
    draw_seed,
    non_negative,
    one_of,
    whole_number,
)
from gpukmeans.inputs.ranges import check_fittable

_WORK_FOR_MEDIANS = 1e11  # With less, a GPU mostly waits for the many launches that find them.


class LloydModel(CentroidModel):
    variants: ClassVar[dict[str, Variant]]
    """The variant for each ``metric`` that the estimator takes."""

    n_clusters: int
    init: Any
    max_iter: int
    tol: float
    metric: str
    refine: bool | str
    random_state: Seed
    verbose: int

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X``. A weight counts as that many copies of its row."""
        variant, (tol, max_iter) = self._variant(), self._stopping()
        rows = as_rows(X, lazy=True)
        weights = as_weights(sample_weight, rows.shape[0])
        starts = Starts(self, rows, weights)
        limits = checked_limits(self, starts.k, rows.shape[0], weights)

        def job(points: Points, rng: Generator) -> Solution:
            check_fittable(points, weights)
            tolerance = Tolerance.of(tol * points.variance() if tol and max_iter else 0)
            rule = Rule(variant.update, tolerance, max_iter, variant.may_cycle)
            if limits is not None:
                return starts.search_within(limits, points, rule, rng)
            return starts.search(points, rule, rng)

        passes = starts.typical_passes(max_iter)
        self._keep(*self._run_fit(job, rows, weights, passes, starts.are_random), rows)
        self._remember_columns(X, rows)
        return self

    def _run_fit(
        self,
        job: Callable[[Points, Generator], Result],
        rows: Array,
        weights: np.ndarray | None,
        passes: int,
        is_random: bool,
    ) -> tuple[Result, str]:
        """The job's result and its device.

        ``passes`` is roughly how many distances the job takes for each row. A job that is not
        random leaves the caller's generator as it was.
        """
        one_of("algorithm", getattr(self, "algorithm", "lloyd"), ("lloyd", "elkan"))
        checked_seed(self.random_state)
        seed = draw_seed(self.random_state) if is_random else 0
        work = rows.shape[0] * rows.shape[1] * passes
        with progress.follow(_print_iteration, costs=True) if self.verbose else nullcontext():
            return dispatch.run(
                lambda points: (job(points, np.random.default_rng(seed)), points.device),
                rows,
                weights,
                self._variant().metric,
                device=self.device,
                work=work,
                reads="often",
                in_kernels=self._runs_in_kernels(work),
            )

    def _runs_in_kernels(self, work: float) -> bool:
        """Whether a GPU's kernels set the pace. With limits on size, the host's solver does."""
        if self._variant().update is medians and work < _WORK_FOR_MEDIANS:
            return False
        return all(getattr(self, name, None) is None for name in ("size_min", "size_max"))

    def _stopping(self) -> tuple[float, int]:
        return non_negative("tol", self.tol), whole_number("max_iter", self.max_iter)

    def _work(self, rows: Array) -> float:
        """Roughly the number of terms in the distances that a fit takes."""
        passes = Starts(self, rows, None).typical_passes(self._stopping()[1])
        return rows.shape[0] * rows.shape[1] * passes

    def _variant(self) -> Variant:
        return self.variants[one_of("metric", self.metric, self.variants)]

    def _fitted_metric(self) -> Metric:
        return self.variants[self.metric_].metric

    def _keep(self, solution: Solution, device: str, rows: Array) -> None:
        super()._keep(solution, device, rows)
        self.metric_ = self.metric


class KMeans(LloydModel):
    """Clusters whose centres are means.

    Args:
        n_clusters: how many clusters to find.
        init: "k-means++", "hierarchical" (for large k), "k-means||", "random" (rows), an array of
            centres, or a function ``(X, n_clusters, random_state)`` that returns one. "auto" is
            "hierarchical" for a large job of 256 clusters or more, and otherwise "k-means++".
        n_init: how many starts to try. "auto" makes up to 10 on small data, and 1 on large.
        max_iter: the most iterations in one run. With 0, the rows are labelled by the start.
        tol: a run stops once the centres' total squared shift is no more than this share of the
            mean variance of a column. With 0, it goes on until they stand still.
        metric: "euclidean", "manhattan" or "cosine" (spherical k-means).
        refine: move centres from where they help least to where the cost is greatest. "auto" does
            so briefly where that is cheap, unless ``init`` is "random" or the caller's own. True
            searches thoroughly, and False gives plain Lloyd.
        size_min, size_max: limits on each cluster's rows or, to within the heaviest row, on its
            weight. ``labels_`` keeps to them, while ``predict`` still gives the nearest centre.
        random_state: a seed or a NumPy generator. One seed gives one result, on any device.
        device: "auto", "cpu", "cuda" or a card such as "cuda:1".
        verbose: print each iteration's inertia.
        algorithm, copy_x: scikit-learn's, and of no effect: every algorithm gives one result, and
            ``X`` is never changed.
    """

    size_min: float | None
    size_max: float | None
    variants: ClassVar = {
        name: each.with_means for name, each in METRICS.items() if each.with_means
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: str = "euclidean",
        refine: bool | str = "auto",
        size_min: float | None = None,
        size_max: float | None = None,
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

    variants: ClassVar = {
        name: each.with_medians for name, each in METRICS.items() if each.with_medians
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: str = "manhattan",
        refine: bool | str = "auto",
        size_min: float | None = None,
        size_max: float | None = None,
        random_state: Seed = None,
        device: str = "auto",
        verbose: int = 0,
    ) -> None:
        self._store_params(locals())


def _print_iteration(event: progress.Event) -> None:
    if event.stage == "iterating":
        print(f"Iteration {event.done}" + ("" if event.cost is None else f", inertia {event.cost}"))
