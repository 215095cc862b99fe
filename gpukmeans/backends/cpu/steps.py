"""Labelling, and whole steps of k-means, in one kernel.

A step gives the very bits of ``core.step.step`` with ``means``. It moves a row's sums while the row
is still in cache, and leaves Python out of the loop.
"""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu import work_queue
from gpukmeans.backends.cpu.jit import by_type, inline, kernel, unordered
from gpukmeans.backends.cpu.search import assigner, brute_force
from gpukmeans.backends.cpu.simd.vectors import DOUBLES, keep_rolled, load, store
from gpukmeans.backends.cpu.storage import KernelData
from gpukmeans.backends.cpu.sums import NO_ACCUMULATORS, Accumulators, merge, move_rows
from gpukmeans.backends.cpu.tasks import chunk_for
from gpukmeans.backends.cpu.work_queue import RESULT, ROUND
from gpukmeans.core.step import CONVERGED, EMPTY_CLUSTER, RUNNING, Tolerance
from gpukmeans.progress import Stage

AnyAssigner = assigner.Assigner | brute_force.BruteForceAssigner


def label(data: KernelData, search: AnyAssigner, centers: np.ndarray) -> np.ndarray:
    """Each row's nearest centre. With no accumulators, a step only labels."""
    take_steps(data, search, NO_ACCUMULATORS, centers, Tolerance(1.0, 0), 1)
    return search.labels


def take_steps(
    data: KernelData,
    search: AnyAssigner,
    accumulators: Accumulators,
    centers: np.ndarray,
    tolerance: Tolerance,
    limit: int,
) -> tuple[int, int]:
    """Move ``centers`` in place, by up to ``limit`` steps. Returns how many, and the status.

    It takes at least one step, unless a cluster is empty.
    """
    limit = limit if search.prepare(centers) else 1
    n_rows, n_threads = len(search.labels), search.n_threads

    def enter(queue: np.ndarray, thread: int) -> None:
        arrays = search.workspace(thread), search.labels, accumulators
        _run(*data, *arrays, centers, *tolerance, limit, queue, thread)

    chunk = chunk_for(n_rows, n_threads, search.longest_chunk)
    # Iterations have reports of their own, but a lone pass may take minutes too.
    is_lone_pass = search.is_for_one_call and accumulators is NO_ACCUMULATORS
    stage: Stage | None = "labelling" if is_lone_pass else None
    ended = work_queue.run(enter, n_threads, n_rows, chunk, stage).tolist()
    return ended[ROUND] - (ended[RESULT] == EMPTY_CLUSTER), ended[RESULT]


def _is_brute_force(workspace: Any) -> bool:
    return getattr(workspace, "instance_class", None) is brute_force.Scratch


_assign = by_type(
    lambda *types: brute_force.assign if _is_brute_force(types[5]) else assigner.assign
)
_update_centers = by_type(
    lambda _, workspace: (
        brute_force.update_centers if _is_brute_force(workspace) else assigner.update_centers
    )
)


@kernel
def _run(
    rows: np.ndarray,
    scales: np.ndarray,
    weights: np.ndarray,
    workspace: Any,
    labels: np.ndarray,
    accumulators: Accumulators,
    centers: np.ndarray,
    quantum: float,
    quanta: int,
    limit: int,
    queue: np.ndarray,
    thread: int,
) -> None:
    """One thread's part in up to ``limit`` Lloyd steps, each of which is a round of the ``queue``.

    For each chunk of ``rows`` (n, d), it updates ``labels`` (n,) with the assigner's ``workspace``,
    and then the sums. Between rounds it moves ``centers`` (k, d) to their means, and leaves the
    status in ``queue[RESULT]``. ``quantum`` and ``quanta`` are the ``Tolerance``. With
    ``NO_ACCUMULATORS`` it only labels.
    """
    work = 0.0
    while True:
        start, stop = work_queue.claim(queue, work)
        if start < 0:
            return
        n_scores = _assign(rows, scales, start, stop, centers, workspace, labels)
        if accumulators.counted.size:
            move_rows(rows, scales, weights, start, stop, labels, accumulators, thread)
        work += n_scores * (rows.shape[1] + 4) + 20 * (stop - start)
        if not work_queue.finish_chunk(queue):
            continue
        if queue[ROUND] and accumulators.counted.size:
            merge(accumulators)
            queue[RESULT] = _move_centers_inline(accumulators, centers, quantum, quanta)
        done = queue[ROUND] == limit or work_queue.should_stop(queue)
        goes_on = queue[RESULT] == RUNNING and not done
        if goes_on:
            _update_centers(centers, workspace)
        work_queue.end_round(queue, goes_on)


def _move_centers(
    accumulators: Accumulators, centers: np.ndarray, quantum: float, quanta: int
) -> int:
    """Move the centres to their means, unless a cluster is empty. Returns the status.

    ``centers`` is (k, d), and the ``accumulators`` must be merged.
    """
    for center in range(len(centers)):
        if not _weight(accumulators, center) > 0:
            return EMPTY_CLUSTER
    shift, sums, mean = 0.0, accumulators.sums[0], accumulators.mean
    for center in range(len(centers)):
        weight = _weight(accumulators, center)
        for j in range(0, len(mean), DOUBLES):
            total = load(sums[0, center], j) / weight
            for limb in range(1, len(sums)):
                keep_rolled()
                total = total + load(sums[limb, center], j) / weight
            store(mean, j, total)
        shift += _replace(centers[center], mean, quantum)
    return CONVERGED if shift <= quanta else RUNNING


_move_centers_inline, move_centers = inline(_move_centers), kernel(_move_centers)


@inline
def _weight(accumulators: Accumulators, center: int) -> float:
    weight = 0.0
    for limb in range(len(accumulators.weight_grid)):
        keep_rolled()
        weight += accumulators.weights[0, limb, center]
    return weight


@unordered
def _replace(center: np.ndarray, mean: np.ndarray, quantum: float) -> float:
    """Move a centre to its mean. Returns the squared shift in quanta, which add in any order."""
    quanta = 0.0
    for j in range(len(center)):
        quanta += _quanta(mean[j] - center[j], quantum)
        center[j] = mean[j]
    return quanta


@inline
def _quanta(shift: float, quantum: float) -> float:
    return np.ceil(shift * shift / quantum)
