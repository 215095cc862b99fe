"""Labelling, and whole steps of k-means, in one kernel.

A step gives the very bits of ``core.step.step`` with ``means``. It moves a row's sums while the row
is still in cache, and leaves Python out of the loop.
"""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.backends.cpu import relay
from gpukmeans.backends.cpu.jit import by_type, inline, kernel, unordered
from gpukmeans.backends.cpu.relay import RESULT, ROUND, TALLY
from gpukmeans.backends.cpu.search import assigner, plain
from gpukmeans.backends.cpu.simd.vectors import DOUBLES, keep_rolled, load, store
from gpukmeans.backends.cpu.storage import KernelData
from gpukmeans.backends.cpu.sums import NO_LEDGER, Ledger, merge, move_rows
from gpukmeans.backends.cpu.tasks import chunk_for
from gpukmeans.core.step import CONVERGED, EMPTY_CLUSTER, RUNNING, Tolerance

AnyAssigner = assigner.Assigner | plain.PlainAssigner


class Outcome(NamedTuple):
    n_steps: int
    status: int
    n_scores: int


def label(data: KernelData, search: AnyAssigner, centers: np.ndarray) -> np.ndarray:
    take_steps(data, search, NO_LEDGER, centers, Tolerance(1.0, 0), 1)
    return search.labels


def take_steps(
    data: KernelData,
    search: AnyAssigner,
    ledger: Ledger,
    centers: np.ndarray,
    tolerance: Tolerance,
    limit: int,
) -> Outcome:
    """Move ``centers`` in place, at least once unless a cluster is empty."""
    limit = limit if search.prepare(centers) else 1
    n_rows, n_threads = len(search.labels), search.n_threads

    def enter(shared: np.ndarray, thread: int) -> None:
        caches = search.cache(thread), search.labels, ledger
        _run(*data, *caches, centers, *tolerance, limit, shared, thread)

    chunk = chunk_for(n_rows, n_threads, search.longest_chunk)
    ended = relay.run(enter, n_threads, n_rows, chunk).tolist()
    return Outcome(ended[ROUND] - (ended[RESULT] == EMPTY_CLUSTER), ended[RESULT], ended[TALLY])


def _is_plain(cache: Any) -> bool:
    return getattr(cache, "instance_class", None) is plain.Space


_assign = by_type(lambda *types: plain.assign if _is_plain(types[5]) else assigner.assign)
_follow_centers = by_type(
    lambda _, cache: plain.follow_centers if _is_plain(cache) else assigner.follow_centers
)


@kernel
def _run(
    rows: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    cache: Any,
    labels: np.ndarray,
    ledger: Ledger,
    centers: np.ndarray,
    quantum: float,
    quanta: int,
    limit: int,
    shared: np.ndarray,
    thread: int,
) -> None:
    work = 0.0
    while True:
        start, stop = relay.claim(shared, work)
        if start < 0:
            return
        n_scores = _assign(rows, scales, start, stop, centers, cache, labels)
        if ledger.counted.size:
            move_rows(rows, scales, weights, start, stop, labels, ledger, thread)
        relay.add_atomically(shared, TALLY, n_scores)
        work += n_scores * (rows.shape[1] + 4) + 20 * (stop - start)
        if not relay.ends_round(shared):
            continue
        if shared[ROUND] and ledger.counted.size:
            merge(ledger)
            shared[RESULT] = _move_centers(ledger, centers, quantum, quanta)
        done = shared[ROUND] == limit or relay.is_deserted(shared)
        goes_on = shared[RESULT] == RUNNING and not done
        if goes_on:
            _follow_centers(centers, cache)
        relay.go_on(shared, goes_on)


@inline
def _move_centers(ledger: Ledger, centers: np.ndarray, quantum: float, quanta: int) -> int:
    """Move the centres to their means, unless a cluster is empty. Returns the status."""
    for center in range(len(centers)):
        if not _weight(ledger, center) > 0:
            return EMPTY_CLUSTER
    shift, sums, mean = 0.0, ledger.sums[0], ledger.mean
    for center in range(len(centers)):
        weight = _weight(ledger, center)
        for j in range(0, len(mean), DOUBLES):
            total = load(sums[0, center], j) / weight
            for limb in range(1, len(sums)):
                keep_rolled()
                total = total + load(sums[limb, center], j) / weight
            store(mean, j, total)
        shift += _replace(centers[center], mean, quantum)
    return CONVERGED if shift <= quanta else RUNNING


@inline
def _weight(ledger: Ledger, center: int) -> float:
    weight = 0.0
    for limb in range(len(ledger.weight_grid)):
        keep_rolled()
        weight += ledger.weights[0, limb, center]
    return weight


@unordered
def _replace(center: np.ndarray, mean: np.ndarray, quantum: float) -> float:
    """Returns the squared shift, in quanta."""
    quanta = 0.0
    for j in range(len(center)):
        quanta += _quanta(mean[j] - center[j], quantum)
        center[j] = mean[j]
    return quanta


@inline
def _quanta(shift: float, quantum: float) -> float:
    return np.ceil(shift * shift / quantum)
