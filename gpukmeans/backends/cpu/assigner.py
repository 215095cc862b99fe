"""The labels and bounds that carry over from one set of k centres to the next."""

import math
import threading

import numpy as np

from gpukmeans.backends.cpu.pruning import RECORD, SPAN, Batch, Bounds, assign, measure_drift
from gpukmeans.backends.cpu.sieve import EPSILON, LANES, Sieve, place_centers
from gpukmeans.backends.cpu.storage import aligned, fits_float32, round_up
from gpukmeans.backends.cpu.tasks import row_ranges
from gpukmeans.backends.cpu.tiles import FUSED_SQUARES, MAGNITUDES, PRODUCTS, TILE_ROWS
from gpukmeans.backends.threads import for_each

_MOST_GROUPS = 32
_LEAST_EXPONENT = -440  # The filter must not see differences that underflow in the reference.
_WIDE = 64
_PRODUCTS_FROM = 16  # In fewer columns, neighbours are too close for the products' larger error.


class Assigner:
    def __init__(
        self,
        rows: np.ndarray,
        scales: np.ndarray,
        power: int,
        sample: np.ndarray,
        centers: np.ndarray,
    ) -> None:
        """``sample`` holds a few of the rows in float64, as the metric sees them."""
        self.k = len(centers)
        self.n_scores = 0
        """Distances scored so far, which shows what the bounds save."""
        self._rows, self._scales, self._centers = rows, scales, centers.copy()
        self._sieve = _new_sieve(centers, power, sample, fits_float32(rows) and not scales.size)
        n_rows, n_groups = len(rows), len(self._sieve.lines) // self._sieve.group_size
        self._bounds = Bounds(
            labels=np.zeros(n_rows, np.int32),
            upper=np.zeros(n_rows, np.float32),
            # An odd number of cache lines apart, so that a row's bounds do not evict each other.
            lower=np.zeros((n_groups, round_up(n_rows, 2 * LANES) + LANES), np.float32),
            drift=np.zeros(self.k, np.float32),
            group_drift=np.zeros(n_groups, np.float32),
        )
        self._batches: dict[int, Batch] = {}
        self._share_scored = 1.0

    def labels(self, centers: np.ndarray) -> np.ndarray:
        place_centers(self._sieve, centers)
        measure_drift(self._sieve, self._bounds, centers, self._centers)
        self._centers[...] = centers
        n_rows, n_columns = self._rows.shape
        counts = []

        def task(part: slice) -> None:
            span = self._rows, self._scales, part.start, part.stop
            counts.append(assign(*span, centers, self._sieve, self._bounds, self._batch()))

        most = len(self._sieve.lines) * (n_columns + 4) + 400
        for_each(task, row_ranges(n_rows, 60 + most * self._share_scored, most))
        self.n_scores += sum(counts)
        self._share_scored = sum(counts) / (n_rows * len(self._sieve.lines))
        return self._bounds.labels

    def _batch(self) -> Batch:
        thread = threading.get_ident()
        if thread not in self._batches:
            self._batches[thread] = _new_batch(self._sieve)
        return self._batches[thread]


def _group_size(k: int, n_columns: int) -> int:
    """A bound must save more than it costs, so narrow rows get few."""
    if k <= _MOST_GROUPS and n_columns >= _WIDE:
        return 1
    n_groups = min(_MOST_GROUPS, max(1, n_columns // 4))
    return round_up(-(-k // n_groups), LANES)


def _new_sieve(centers: np.ndarray, power: int, sample: np.ndarray, short: bool) -> Sieve:
    k, n_columns = centers.shape
    group_size = _group_size(k, n_columns)
    n_slots = round_up(k, group_size)
    slot_centers = np.full(n_slots, -1, np.int32)
    slot_centers[:k] = _neighbours_together(centers, np.arange(k), group_size)

    # Medians, so that an outlier costs only itself the filter. They are cells, so float32 holds
    # the origin wherever it holds the rows.
    origin = np.sort(sample, axis=0)[len(sample) // 2]
    reach = np.sort(abs(sample - origin).max(axis=1))[len(sample) * 3 // 4]
    exponent = math.frexp(reach or abs(origin).max())[1]
    zoom = math.ldexp(1, -max(exponent, _LEAST_EXPONENT)) if abs(exponent) > 24 else 1.0

    in_panels = group_size > 1
    products = in_panels and n_columns >= _PRODUCTS_FROM
    chain = n_columns if in_panels else n_columns / LANES
    return Sieve(
        term=MAGNITUDES if power == 1 else PRODUCTS if products else FUSED_SQUARES,
        error=np.float32(math.expm1((chain + 16) * EPSILON)),
        group_size=group_size,
        origin=origin,
        short_origin=(origin if short and zoom == 1 else origin[:0]).astype(np.float32),
        zoom=zoom,
        slot_centers=slot_centers,
        center_slots=slot_centers[:k].argsort().astype(np.int32),
        lines=aligned((n_slots, round_up(n_columns, 2 * LANES)), np.float32),
        panels=aligned((n_slots // LANES * in_panels, n_columns, LANES), np.float32),
        offsets=np.full(n_slots, np.inf, np.float32),
    )


def _neighbours_together(centers: np.ndarray, members: np.ndarray, group_size: int) -> np.ndarray:
    """Order centres so that each group is compact: then most groups are far from any one row."""
    if group_size == 1 or len(members) <= group_size:
        return members
    spread = centers[members] - centers[members].mean(axis=0)
    spread /= abs(spread).max() or 1
    # A few steps of the power method come near enough to the widest direction.
    along = np.einsum("ij,j->i", spread, spread[0])
    for _ in range(2):
        along = np.einsum("ij,j->i", spread, np.einsum("i,ij->j", along, spread))
    halves = np.split(members[along.argsort()], [round_up(len(members) // 2, group_size)])
    return np.concatenate([_neighbours_together(centers, half, group_size) for half in halves])


def _new_batch(sieve: Sieve) -> Batch:
    width = sieve.lines.shape[1]
    # Single centres are scored straight from the level 1 cache. Panels need full tiles instead.
    count = max(4, 4096 // width) if sieve.group_size == 1 else max(24, min(192, 65536 // width))
    return Batch(
        staged=aligned((count, width), np.float32),
        records=np.zeros(count, RECORD),
        picks=np.zeros(count + TILE_ROWS, np.intp),
        sums=aligned((TILE_ROWS, sieve.group_size), np.float32),
        nearest_other=np.empty(SPAN, np.float32),
        active=np.empty(SPAN, np.intp),
    )
