"""K-means from small random batches, or from batches as they arrive."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from gpukmeans.core.arrays import Array, to_host
from gpukmeans.core.lloyd import Solution
from gpukmeans.core.minibatch import (
    Outcome,
    Schedule,
    Stream,
    draw,
    fit_in_batches,
    fit_in_passes,
    worth_in_rows,
)
from gpukmeans.core.points import Points
from gpukmeans.core.step import Rule, Tolerance
from gpukmeans.errors import InputError, Parameter
from gpukmeans.estimators.kmeans import KMeans, LloydModel
from gpukmeans.estimators.starts import Starts
from gpukmeans.inputs.arrays import as_rows, as_weights, count_weighted
from gpukmeans.inputs.parameters import Seed, non_negative, positive_integer
from gpukmeans.inputs.ranges import check_finite, check_fittable

_SAMPLE_ITERATIONS = 20
# In rows for each cluster: the most that are fitted in whole passes, and the sample beyond that.
_ROWS_FOR_PASSES, _ROWS_FOR_HIERARCHY = 256, 64


class MiniBatchKMeans(LloydModel):
    """K-means that looks at only as many rows as it needs, for a slightly higher cost.

    ``fit`` clusters a sample, improves the centres batch by batch, and then labels every row. A
    hierarchical start takes the place of the sample's fit, and with up to 256 rows for each cluster
    it is followed by a whole pass or a few, in place of batches.

    It takes the parameters of ``KMeans``, of which ``n_init`` and ``refine`` apply to the sample,
    and:

    Args:
        batch_size: the rows in each step.
        max_iter: the most steps, counted in passes over the data.
        tol: if above 0, stop at a step whose total squared shift is below this share of the mean
            variance of a column.
        max_no_improvement: stop after this many steps in a row that gain next to nothing.
        init_size: the rows in the sample. By default, 3 batches or 10 for each cluster.
        reassignment_ratio: a centre with no more than this share of the heaviest one's weight,
            and no row in a batch, takes that batch's farthest row.
        compute_labels: has no effect, since labels are always computed.

    Attributes:
        n_steps_: the batches so far.
        center_weights_: the weight behind each centre, which slows its next moves.
    """

    variants: ClassVar = KMeans.variants

    center_weights_: np.ndarray
    n_steps_: int
    batch_size: int
    max_no_improvement: int | None
    init_size: int | None
    reassignment_ratio: float

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "auto",
        n_init: int | str = "auto",
        max_iter: int = 100,
        tol: float = 0.0,
        metric: str = "euclidean",
        refine: bool | str = False,
        random_state: Seed = None,
        device: str = "auto",
        batch_size: int = 1024,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        reassignment_ratio: float = 0.0,
        compute_labels: bool = True,
        verbose: int = 0,
    ) -> None:
        self._store_params(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X``, which are drawn into batches by their weight."""
        rows = as_rows(X, lazy=True)
        weights = as_weights(sample_weight, rows.shape[0])
        starts, variant = Starts(self, rows, weights), self._variant()
        schedule = self._schedule(count_weighted(rows, weights), starts.k)
        whole = schedule.sample_size >= schedule.n_rows
        max_iter = self.max_iter if whole else min(self.max_iter, _SAMPLE_ITERATIONS)
        rule = Rule(variant.update, Tolerance.of(0), max_iter, variant.may_cycle)
        # A hierarchical start is already a fit, unless the caller asks for more of the sample.
        has_own_sample = whole or self.init_size is not None or self.refine or starts.count > 1
        is_fitted_start = starts.are_hierarchical and not has_own_sample
        stops_when_idle = schedule.patience is not None and not schedule.tol

        def job(points: Points, rng: Generator) -> Outcome:
            check_fittable(points, weights)
            search = functools.partial(starts.search, rng=rng)
            given = None
            if is_fitted_start:
                if stops_when_idle and schedule.n_rows <= _ROWS_FOR_PASSES * starts.k:
                    return fit_in_passes(points, search, replace(rule, max_iter=self.max_iter))
                size = min(_ROWS_FOR_HIERARCHY * starts.k, schedule.n_rows)
                given = to_host(starts.next(draw(points, size, rng), rule, rng))
            elif not starts.are_random:
                given = to_host(starts.next(points, rule, rng))
            outcome = fit_in_batches(points, search, rule, schedule, rng, given)
            if whole or weights is None:
                return outcome
            # Batches count drawn rows, whereas partial_fit counts weight.
            return outcome._replace(weights=outcome.weights * weights.sum() / schedule.n_rows)

        self._run(job, rows, weights, starts.k, is_random=True)
        self._remember_columns(X, rows)
        return self

    def _runs_in_kernels(self, work: float) -> bool:
        """On a GPU, each small step waits for the host."""
        return False

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step with all of ``X``. ``labels_`` and ``inertia_`` then describe ``X``."""
        rows = self._rows_like_fitted(X) if self.__sklearn_is_fitted__() else as_rows(X, lazy=True)
        weights = as_weights(sample_weight, rows.shape[0])
        starts = None if self.__sklearn_is_fitted__() else Starts(self, rows, weights)
        k = starts.k if starts else self._n_outputs()
        if starts is None and (self.n_clusters, self.metric) != (k, self.metric_):
            raise InputError(
                Parameter("n_clusters"),
                " or ",
                Parameter("metric"),
                " has changed since the last batch. Call fit.",
            )
        starved_share = self._schedule(rows.shape[0], k).starved_share

        def job(points: Points, rng: Generator) -> Outcome:
            if starts is None:
                check_finite(points, weights)
                stream = Stream(self._centers_for(points), self.center_weights_)
            else:
                check_fittable(points, weights)
                rule = Rule(self._variant().update, Tolerance.of(0), 1, self._variant().may_cycle)
                centers = to_host(starts.next(points, rule, rng))
                weight = 0.0 if starts.are_random else _weight_of_given(centers, points, weights)
                stream = Stream(centers, np.full(k, weight))
            stream.absorb(points, starved_share)
            partition = stream.partition(points)
            solution = Solution(partition.centers, partition.labelling(), 1, converged=False)
            return Outcome(solution, stream.weights, 1 if starts else self.n_steps_ + 1)

        self._run(job, rows, weights, k, is_random=bool(starts and starts.are_random))
        if starts:
            self._remember_columns(X, rows)
        return self

    def _schedule(self, n_rows: int, k: int) -> Schedule:
        def optional(name: str) -> int | None:
            value = getattr(self, name)
            return None if value is None else positive_integer(name, value, "None")

        batch_size = min(positive_integer("batch_size", self.batch_size), n_rows)
        return Schedule(
            n_rows=n_rows,
            sample_size=max(optional("init_size") or 3 * batch_size, 10 * k),
            batch_size=batch_size,
            max_steps=positive_integer("max_iter", self.max_iter) * n_rows // batch_size,
            patience=optional("max_no_improvement"),
            tol=non_negative("tol", self.tol),
            starved_share=non_negative("reassignment_ratio", self.reassignment_ratio),
        )

    def _run(
        self,
        job: Callable[[Points, Generator], Outcome],
        rows: Array,
        weights: np.ndarray | None,
        k: int,
        is_random: bool,
    ) -> None:
        outcome, device = self._run_fit(job, rows, weights, 2 * k, is_random)
        self._keep(outcome.solution, device, rows)
        self.center_weights_, self.n_steps_ = outcome.weights, outcome.n_steps


def _weight_of_given(centers: np.ndarray, batch: Points, weights: np.ndarray | None) -> float:
    """The weight behind each given centre, without which one batch would undo a good start."""
    held = np.ones(1) if weights is None else weights[weights > 0]
    evenness = 1 / ((held / held.mean()) ** 2).mean()
    return worth_in_rows(batch, centers, evenness) * held.mean()
