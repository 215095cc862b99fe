"""Points that hand each pass to the kernels or to NumPy, as ``deferral`` decides."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np

from gpukmeans.backends import deferral
from gpukmeans.backends.array import ArrayPoints
from gpukmeans.backends.array.costs import ArrayCosts
from gpukmeans.backends.array.numpy_points import NumpyPoints
from gpukmeans.backends.deferral import Estimate, Estimating, NotCompiled
from gpukmeans.backends.sparse import SparsePoints
from gpukmeans.backends.threads import for_each
from gpukmeans.core.centred import Centred, centred_for
from gpukmeans.core.minibatch import Stream, stream_for
from gpukmeans.core.step import Rule, State, medians
from gpukmeans.core.sums import Extent
from gpukmeans.support.caching import cached_property
from gpukmeans.support.critical import critical_section

Result = TypeVar("Result")

# The time in NumPy that is worth as much as compiling a search or seeding, or a simple pass.
_LARGE_KERNEL, _SMALL_KERNEL = 1.5, 0.4
# NumPy's time for a call, for a sweep over one cell, and for one term of a matrix product.
_CALL, _CELL, _PRODUCT = 1e-6, 1e-9, 3e-11
_TYPICAL_STEPS = 20
_MOST_CELLS_IN_PRODUCTS = 1 << 19


@cache
def tuned_type(sparse: bool) -> Any:
    """The tuned backends are imported only here, because Numba takes a while to start."""
    with critical_section():
        if sparse:
            from gpukmeans.backends.cpu.sparse import CpuSparsePoints

            return CpuSparsePoints
        from gpukmeans.backends.cpu import CpuPoints

        return CpuPoints


def _lazy(name: str, worth_compiling: float, seconds: Callable[..., float]) -> Any:
    """The pass of this name, which in NumPy takes ``seconds(points, *arguments)``."""

    def method(self: "LazyPoints", *arguments: Any) -> Any:
        return self.run(
            name,
            lambda points: getattr(points, name)(*arguments),
            lambda: Estimate(seconds(self, *arguments), worth_compiling),
        )

    return method


class LazyPoints(ArrayPoints):
    """Each pass that the tuned backend overrides must be listed here, or it never reaches it."""

    nearest_labels = _lazy("nearest_labels", _LARGE_KERNEL, lambda p, c: p.labelling(len(c)))
    label_stack = _lazy("label_stack", _SMALL_KERNEL, lambda p, c, *_: c.shape[1] * p.measuring(2))
    ranked = _lazy("ranked", _LARGE_KERNEL, lambda p, c, n: p.measuring(len(c)))
    shortlist = _lazy("shortlist", _LARGE_KERNEL, lambda p, c, *_: p.measuring(2 * len(c)))
    own_distances = _lazy("own_distances", _SMALL_KERNEL, lambda p, *_: p.measuring(2))
    distances = _lazy("distances", _SMALL_KERNEL, lambda p, s, c: p.measuring(len(c), s))
    map_distances = _lazy("map_distances", _SMALL_KERNEL, lambda p, c, f: p.measuring(len(c)))
    sum_rows = _lazy("sum_rows", _SMALL_KERNEL, lambda p, *_: p.sweeps(2))
    medians = _lazy("medians", _LARGE_KERNEL, lambda p, *_: p.sweeps(20))
    variance = _lazy("variance", _SMALL_KERNEL, lambda p: p.sweeps(20))
    count_labels = _lazy("count_labels", _SMALL_KERNEL, lambda _, a, k: (3e3 + 3 * len(a)) * _CELL)
    total_by_label = _lazy(
        "total_by_label", _SMALL_KERNEL, lambda _, a, *rest: (6e4 + 30 * len(a)) * _CELL
    )

    @cached_property
    def extent(self) -> Extent:
        return self.run(
            "extent", lambda p: p.extent, lambda: Estimate(self.sweeps(4), _SMALL_KERNEL)
        )

    @cached_property
    def scales(self) -> np.ndarray | None:
        if not self.metric.unit_rows:
            return None
        return self.run(
            "scales", lambda p: p.scales, lambda: Estimate(self.measuring(2), _SMALL_KERNEL)
        )

    def advance(self, state: State, rule: Rule, limit: int) -> State:
        def steps(points: ArrayPoints) -> State:
            return points.advance(state, rule, 1 if points is self._plain else limit)

        def estimate() -> Estimate:
            seconds = self.labelling(len(state.centers)) + 40 * _CALL
            seconds += self.sweeps(20 if rule.update is medians else 0.2)
            return Estimate(seconds, _LARGE_KERNEL, min(limit, _TYPICAL_STEPS))

        return self.run(rule.update.__name__, steps, estimate)

    def costs(self) -> Any:
        return _LazyCosts(self)

    def each(self, task: Callable[[slice], None], blocks: Iterator[slice]) -> None:
        for_each(task, blocks)

    # Choosing the backend.

    _is_sparse = False

    def run(self, name: str, call: Callable[[ArrayPoints], Result], estimate: Estimating) -> Result:
        """Unusual rows share the kernels of usual ones, until their own would repay compiling."""
        kind, otherwise = (name, self._kind), partial(self._on_plain, call)
        if self._is_unusual:
            converted = partial(self._on_tuned, call, True)
            otherwise = partial(deferral.tuned_or_plain, converted, otherwise, (kind,), estimate)
            estimate = partial(self._converting, estimate)
        return deferral.tuned_or_plain(lambda: self._on_tuned(call), otherwise, kind, estimate)

    def _converting(self, estimate: Estimating) -> Estimate:
        return Estimate(self.sweeps(0.2), estimate().worth_compiling)

    def _on_plain(self, call: Callable[[ArrayPoints], Result]) -> Result:
        return call(self._with_our_grids(self._plain))

    def _on_tuned(self, call: Callable[[ArrayPoints], Result], converts: bool = False) -> Result:
        if (points := self._tuned.get(converts)) is None:
            points = tuned_type(self._is_sparse)(self.rows, self.given_weights, self.metric)
            points.converts_rows, self._tuned[converts] = converts, points
        try:
            return call(self._with_our_grids(points))
        except NotCompiled:
            self._tuned.pop(converts, None)  # What it keeps between passes may be half updated.
            raise

    def _with_our_grids(self, points: ArrayPoints) -> ArrayPoints:
        if "grids" in vars(self):  # They may have been given, as a stack's are.
            points.grids = self.grids
        return points

    @cached_property
    def _plain(self) -> ArrayPoints:
        plain_type: Any = SparsePoints if self._is_sparse else NumpyPoints
        return plain_type(self.rows, self.given_weights, self.metric)

    @cached_property
    def _tuned(self) -> dict[bool, Any]:
        return {}

    @cached_property
    def _is_unusual(self) -> bool:
        rows = self.rows
        return not (self._is_sparse or (rows.dtype.char in "Bfd" and rows.flags.c_contiguous))

    @cached_property
    def _kind(self) -> tuple:
        cells = self.rows.data if self._is_sparse else self.rows
        return self._is_sparse, cells.dtype, self.shape, self.metric.is_l2

    # Roughly how many seconds NumPy takes.

    def sweeps(self, count: float) -> float:
        return count * (self.shape[0] * self.shape[1] * _CELL + 3 * _CALL)

    def measuring(self, k: int, block: slice = slice(None)) -> float:
        """For reference distances to ``k`` centres."""
        n_rows, n_columns = len(range(self.shape[0])[block]), self.shape[1]
        return (n_columns + 4) * (n_rows * (k + 2) * _CELL + 3 * _CALL)

    def labelling(self, k: int) -> float:
        if not self.metric.is_l2:
            return self.measuring(k)
        n_rows, n_columns = self.shape
        for_a_row = (2 * k + 10 + n_columns / 2) * _CELL + k * n_columns * _PRODUCT
        return n_rows * for_a_row + 40 * _CALL


class LazySparsePoints(LazyPoints, SparsePoints):
    _is_sparse = True

    center_norms = _lazy("center_norms", _SMALL_KERNEL, lambda _, c, m: 10 * c.size * _CELL)
    # These are made of the passes above.
    ranked, variance = SparsePoints.ranked, SparsePoints.variance

    def sweeps(self, count: float) -> float:
        return count * (5 * len(self.rows.data) * _CELL + 5 * _CALL)

    def measuring(self, k: int, block: slice = slice(None)) -> float:
        share = len(range(self.shape[0])[block]) / self.shape[0]
        return self.sweeps(5 * k * share + 5)

    def labelling(self, k: int) -> float:
        return self.sweeps(2 * k + 10) + 20 * k * self.shape[1] * _CELL


class _LazyCosts:
    """Implements ``core.points.Costs``. A change of backend carries the costs over."""

    def __init__(self, points: LazyPoints) -> None:
        self._points, self._is_seeded = points, False
        self._held: ArrayCosts | None = None

    def draw(self, fractions: np.ndarray) -> np.ndarray:
        seconds = 5 * self._points.shape[0] * _CELL + 15 * _CALL
        return self._run("draw", fractions, lambda: Estimate(seconds, _SMALL_KERNEL))

    def add(self, centers: np.ndarray) -> None:
        def estimate() -> Estimate:
            labelling = self._points.labelling(len(centers)) if len(centers) > 1 else 0
            return Estimate(self._points.measuring(2) + labelling, _LARGE_KERNEL)

        self._run("add", centers, estimate)
        self._is_seeded = True

    def gains(self, candidates: np.ndarray) -> np.ndarray:
        seconds = self._points.measuring(len(candidates))
        return self._run("gains", candidates, lambda: Estimate(seconds, _LARGE_KERNEL))

    def keep(self, choice: np.ndarray) -> None:
        assert self._held is not None
        self._held.keep(choice)

    def grow(self, fractions: np.ndarray) -> np.ndarray:
        def estimate() -> Estimate:
            seconds = self._points.measuring(fractions.shape[1] + 4) + 60 * _CALL
            return Estimate(seconds, _LARGE_KERNEL, len(fractions))

        return self._run("grow", fractions, estimate)

    def _run(self, name: str, argument: np.ndarray, estimate: Estimating) -> Any:
        def call(points: ArrayPoints) -> Any:
            earlier = self._held
            if earlier is None or earlier.points is not points:
                self._held = points.costs()
                if earlier and self._is_seeded:
                    self._held.resume(earlier.costs)
            return getattr(self._held, name)(argument)

        return self._points.run(name, call, estimate)


class _LazyStream(Stream):
    _tuned: Stream | None = None

    def absorb(self, batch: Any, starved_share: float) -> np.ndarray:
        def step(points: ArrayPoints) -> np.ndarray:
            if points not in batch._tuned.values():
                return Stream.absorb(self, points, starved_share)
            self._tuned = self._tuned or stream_for(points)(self.centers, self.weights)
            self._tuned.centers, self._tuned.weights = self.centers, self.weights
            return self._tuned.absorb(points, starved_share)

        def estimate() -> Estimate:
            seconds = batch.labelling(len(self.centers)) + batch.sweeps(2) + 100 * _CALL
            return Estimate(seconds, _LARGE_KERNEL, _TYPICAL_STEPS)

        return batch.run("absorb", step, estimate)


stream_for.register(LazyPoints, lambda _: _LazyStream)


@centred_for.register
def _(points: LazyPoints) -> type[Centred]:
    """These products differ in their last digits, so the shape alone must choose between them."""
    if points._is_sparse or points.shape[0] * points.shape[1] <= _MOST_CELLS_IN_PRODUCTS:
        return Centred
    return centred_for(tuned_type(False)(points.rows, None, points.metric))
