"""From ``n_clusters``, ``init``, ``n_init`` and ``refine`` to the runs of a fit.

Every "auto" goes by the job's shape alone, so that a seed means the same on every device.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from gpukmeans import progress
from gpukmeans.backends.scheduling import fits_at_once, run_fits
from gpukmeans.core import limited, refinement
from gpukmeans.core.arrays import Array, is_dask, is_sparse, to_host, to_namespace
from gpukmeans.core.bounded import Limits
from gpukmeans.core.hierarchy import hierarchical_centers
from gpukmeans.core.lloyd import Solution, lloyd
from gpukmeans.core.points import Points
from gpukmeans.core.restarts import automatic_starts, best_of
from gpukmeans.core.seeding import SEEDINGS
from gpukmeans.core.step import Rule
from gpukmeans.errors import InputError, Parameter
from gpukmeans.inputs.arrays import as_rows, count_weighted
from gpukmeans.inputs.parameters import checked_clusters, flag_or_auto, one_of, positive_integer
from gpukmeans.inputs.ranges import usable_centers

INIT_NAMES = ("auto", "hierarchical", *SEEDINGS)

PLAIN_LLOYD: dict[str, Any] = {"init": "k-means++", "refine": False}
"""For studies of the algorithm itself, and for fits that were tuned with it."""

# K-means++ ends a little lower, but takes a pass over the rows for each centre.
_FEWEST_FOR_HIERARCHY, _TERMS_FOR_HIERARCHY = 256, 10**10

_STARTS_FOR_A_SEARCH = 20
"""A refined fit restarts as if a run took this many times as long, so only tiny jobs do."""
_FEW_CLUSTERS = 5
"""Up to this many, restarts find a better optimum than moving centres does."""
_RUNS_IN_A_SEARCH = 3

TYPICAL_ITERATIONS = 30


class Starts:
    """The ``count`` starts of a fit, each of ``k`` centres, and the search that follows them."""

    def __init__(self, model: Any, rows: Array, weights: np.ndarray | None) -> None:
        self.k = k = checked_clusters(model.n_clusters, rows.shape[0])
        self._init, self._rows, self._weights = model.init, rows, weights
        self._shape = shape = n_rows, n_columns = count_weighted(rows, weights), rows.shape[1]
        if isinstance(self._init, str) or self._init is None:
            one_of("init", self._init, INIT_NAMES, "an array of centres")
        elif not callable(self._init):
            self._init = self._given(self._init)
        name = self._init if isinstance(self._init, str) else None
        if name == "auto":
            is_large = n_rows * (n_columns + 2) * k > _TERMS_FOR_HIERARCHY
            self._init = "hierarchical" if is_large and k >= _FEWEST_FOR_HIERARCHY else "k-means++"
        self.are_hierarchical = name is not None and self._init == "hierarchical"

        refine = flag_or_auto("refine", model.refine)
        sample_size = refinement.coreset_size(n_columns, k)
        self._uses_coreset = n_rows > 2 * sample_size
        searched = sample_size if self._uses_coreset else n_rows
        self._refines_thoroughly = refine is True
        self._refines_quickly = (
            refine == "auto"
            and name not in (None, "random")
            and k > 1
            and refinement.is_affordable(searched, n_columns, k)
        )
        self._repairs = name == "auto" and not self._refines_quickly

        if isinstance(model.n_init, str) and model.n_init == "auto":
            replaces_restarts = self._refines_quickly and k > _FEW_CLUSTERS
            self.count = automatic_starts(
                shape, k * _STARTS_FOR_A_SEARCH if replaces_restarts else k
            )
        else:
            self.count = positive_integer("n_init", model.n_init, "'auto'")
        if isinstance(self._init, np.ndarray):
            self.count = 1
        self.are_random = not isinstance(self._init, np.ndarray) or self._refines_thoroughly

    @property
    def are_plain(self) -> bool:
        """Whether the fit is Lloyd's algorithm alone, from starts that a stack can draw too."""
        is_fixed = isinstance(self._init, np.ndarray) or self._init in ("k-means++", "random")
        return is_fixed and not (self._refines_quickly or self._refines_thoroughly)

    def typical_passes(self, max_iter: int) -> int:
        """About how many distances ``search`` takes for each row, with its quick refinement."""
        searches_all_rows = self._refines_quickly and not self._uses_coreset
        runs = self.count + (_RUNS_IN_A_SEARCH if searches_all_rows else 0)
        return self.k * runs * min(max(max_iter, 1), TYPICAL_ITERATIONS)

    def search(self, points: Points, rule: Rule, rng: np.random.Generator) -> Solution:
        """Run Lloyd's algorithm from each start, keep the best, and refine it."""
        iterates = rule.max_iter > 0
        quickly = self._refines_quickly and iterates

        at_once = self._runs_at_once(points, rule)

        def run_from(start: Array) -> Solution:
            # Points keep the bounds and sums of one run, which need last no longer than it does.
            own = points if at_once == 1 else points.subset(slice(None), self._weights)
            return lloyd(own, start, rule)

        def runs() -> Iterator[Callable[[], Solution]]:
            for done in range(self.count):
                progress.report("start", done, self.count)
                start = self.next(points, rule, rng)
                if quickly and self._uses_coreset:
                    start = refinement.refined_start(points, start, rule, rng)
                yield partial(run_from, start)

        best = best_of(run_fits(runs(), at_once))
        if quickly and not self._uses_coreset:
            return refinement.refine_quickly(points, best, rule, rng)
        if self._refines_thoroughly and iterates:
            return refinement.refine(points, best, rule, rng)
        return best

    def search_within(
        self, limits: Limits, points: Points, rule: Rule, rng: np.random.Generator
    ) -> Solution:
        """The same, with limits on size. A refined fit without them makes the first start."""
        free, moves = None, 0
        if (self._refines_quickly or self._refines_thoroughly) and rule.max_iter > 0:
            free = self.search(points, rule, rng)
            if limits.allow(to_host(free.labelling.labels), self.k):
                return free
            moves = limited.automatic_moves(self._shape, self.k, self._refines_thoroughly)

        def run(done: int) -> limited.Run:
            progress.report("start", done, self.count)
            start = free.centers if free and not done else self.next(points, rule, rng)
            return limited.run(points, limits, start, rule)

        best = run(0)
        for found in map(run, range(1, self.count)):
            if found.solution.beats(best.solution):
                best = found
        return limited.refine(points, limits, best, moves, rule, rng)

    def next(self, points: Points, rule: Rule, rng: np.random.Generator) -> Array:
        if isinstance(self._init, str):
            if self._init == "hierarchical":
                start = hierarchical_centers(points, self.k, rule, rng)
                repairs = self._repairs and rule.max_iter > 0
                return refinement.repaired_start(points, start, rule, rng) if repairs else start
            return points.take(SEEDINGS[self._init](points, self.k, rng))
        centers = self._init
        if callable(centers):
            legacy_rng = np.random.RandomState(rng.integers(1 << 32))
            centers = self._given(centers(self._rows, self.k, random_state=legacy_rng))
        return to_namespace(points.xp, usable_centers(centers, points, "init"))

    def _runs_at_once(self, points: Points, rule: Rule) -> int:
        if self.count == 1 or points.device != "cpu" or is_dask(self._rows):
            return 1
        terms = points.shape[0] * points.shape[1] * self.k
        return fits_at_once(self.count, terms * min(rule.max_iter, TYPICAL_ITERATIONS))

    def _given(self, init: Any) -> np.ndarray:
        centers = as_rows(init, "init")
        if centers.shape != (self.k, self._rows.shape[1]):
            raise InputError(
                Parameter("init"),
                f" has shape {centers.shape}. Give a row for each of ",
                Parameter("n_clusters", self.k),
                " centres, as wide as ",
                Parameter("X"),
                f" ({self._rows.shape[1]}).",
            )
        dense = centers.toarray() if is_sparse(centers) else to_host(centers)
        return np.array(dense, np.float64, order="C")
