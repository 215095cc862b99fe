"""Labelling, and whole steps of k-means, in one kernel.

A step gives the very bits of ``core.step.step`` with ``means`` or ``unit_means``, and leaves Python
out of the loop. It is three rounds of a work queue, which all the threads share:

* ``PACK`` puts the centres into the filter.
* ``LABEL`` labels the rows, and moves a row's sums while the row is still in cache.
* ``MOVE`` merges the copies of each cluster's sums, and moves its centre to the mean.
"""

from typing import Any

import numpy as np

from gpukmeans.backends.cpu import work_queue
from gpukmeans.backends.cpu.jit import by_type, inline, kernel, subroutine, unordered
from gpukmeans.backends.cpu.limbs import pairwise_sum, scale_to_unit_length
from gpukmeans.backends.cpu.search import assigner, brute_force
from gpukmeans.backends.cpu.search.filter import LANES
from gpukmeans.backends.cpu.simd.vectors import DOUBLES, keep_rolled, load, splat, store
from gpukmeans.backends.cpu.storage import ABSENT, KernelData, round_up
from gpukmeans.backends.cpu.sums import (
    NO_ACCUMULATORS,
    Accumulators,
    merge_sums,
    merge_weights,
    move_rows,
)
from gpukmeans.backends.cpu.tasks import chunk_for
from gpukmeans.backends.cpu.work_queue import RESULT, ROUND
from gpukmeans.core.step import CONVERGED, EMPTY_CLUSTER, RUNNING, Tolerance
from gpukmeans.progress import Stage

AnyAssigner = assigner.Assigner | brute_force.BruteForceAssigner

_PACK, _LABEL, _MOVE = range(3)
_CELLS_IN_A_CHUNK = 2048  # With fewer, claiming some centres takes longer than working on them.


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
    earlier_weights: np.ndarray = ABSENT,
) -> tuple[int, int]:
    """Move ``centers`` in place, by up to ``limit`` steps. Returns how many, and the status.

    It takes at least one step, unless a cluster is empty. If the rows have scales, the centres are
    brought to length 1. With ``earlier_weights`` (k,), the step is that of ``minibatch.Stream``.
    """
    limit = limit if search.prepare(centers) else 1
    n_rows, n_threads = len(search.labels), search.n_threads
    if accumulators is not NO_ACCUMULATORS:
        n_threads = min(n_threads, len(accumulators.moved))
    center_chunk = _center_chunk(len(centers), centers.shape[1], n_threads)

    def enter(queue: np.ndarray, thread: int) -> None:
        arrays = search.workspace(thread), search.labels, accumulators
        _run(
            *data, *arrays, centers, earlier_weights, *tolerance, limit, center_chunk, queue, thread
        )

    chunk = chunk_for(n_rows, n_threads, search.longest_chunk)
    # Iterations have reports of their own, but a lone pass may take minutes too.
    is_lone_pass = search.is_for_one_call and accumulators is NO_ACCUMULATORS
    stage: Stage | None = "labelling" if is_lone_pass else None
    ended = work_queue.run(enter, n_threads, n_rows, chunk, stage).tolist()
    return ended[ROUND] // 3, ended[RESULT]


def _center_chunk(k: int, n_columns: int, n_threads: int) -> int:
    chunk = max(_CELLS_IN_A_CHUNK // n_columns, -(-k // (4 * n_threads)))
    # The slots of a panel share its cache lines, so they go to one thread.
    return round_up(chunk, LANES) if k > 2 * LANES else chunk


def _is_brute_force(workspace: Any) -> bool:
    return getattr(workspace, "instance_class", None) is brute_force.Scratch


_assign = by_type(
    lambda *types: brute_force.assign if _is_brute_force(types[5]) else assigner.assign
)
_pack_slots = by_type(
    lambda _, workspace, *span: (
        (lambda centers, workspace, start, stop: None)
        if _is_brute_force(workspace)
        else assigner.pack_slots
    )
)
_finish_packing = by_type(
    lambda workspace: (
        (lambda workspace: None) if _is_brute_force(workspace) else assigner.finish_packing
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
    earlier_weights: np.ndarray,
    quantum: float,
    quanta: int,
    limit: int,
    center_chunk: int,
    queue: np.ndarray,
    thread: int,
) -> None:
    """One thread's part in up to ``limit`` Lloyd steps, which are rounds of the ``queue``.

    It updates ``labels`` (n,) for ``rows`` (n, d) with the assigner's ``workspace``, moves
    ``centers`` (k, d) to their means, and leaves the status in ``queue[RESULT]``. ``quantum`` and
    ``quanta`` are the ``Tolerance``. With ``NO_ACCUMULATORS`` it only labels.
    """
    work, only_labels = 0.0, accumulators.counted.size == 0
    while True:
        start, stop = work_queue.claim(queue, work)
        if start < 0:
            return
        phase = (queue[ROUND] + 2) % 3  # The empty round 0 counts as a MOVE.
        if phase == _PACK:
            _pack_slots(centers, workspace, start, stop)
        elif phase == _LABEL:
            n_scores = _assign(rows, scales, start, stop, centers, workspace, labels)
            if not only_labels:
                move_rows(rows, scales, weights, start, stop, labels, accumulators, thread)
            work += n_scores * (rows.shape[1] + 4) + 20 * (stop - start)
        else:
            unit = scales.size > 0
            _move_centers(
                accumulators, centers, earlier_weights, start, stop, unit, quantum, thread
            )
        if not work_queue.finish_chunk(queue):
            continue

        if phase == _PACK:
            _finish_packing(workspace)
            goes_on = True
        elif phase == _LABEL:
            if not (only_labels or _can_move(accumulators, earlier_weights.size > 0)):
                queue[RESULT] = EMPTY_CLUSTER
            goes_on = queue[RESULT] == RUNNING and not only_labels
        else:
            if queue[ROUND] and _total(accumulators.shifts) <= quanta:
                queue[RESULT] = CONVERGED
            done = queue[ROUND] // 3 == limit or work_queue.should_stop(queue)
            goes_on = queue[RESULT] == RUNNING and not done
        if goes_on and phase != _PACK:
            work_queue.open_round(queue, len(centers), center_chunk)
        else:
            work_queue.end_round(queue, goes_on)


@subroutine
def _can_move(accumulators: Accumulators, may_be_empty: bool) -> bool:
    """Merge the weights. If an empty cluster halts the steps, merge the sums as well."""
    k, n_ready = len(accumulators.shifts), 0
    merge_weights(accumulators, 0, k)
    for cluster in range(k):
        n_ready += may_be_empty or _weight(accumulators, cluster) > 0
    for cluster in range(k if n_ready < k else 0):
        merge_sums(accumulators, cluster)
    return n_ready == k


@subroutine
def _move_centers(
    accumulators: Accumulators,
    centers: np.ndarray,
    earlier_weights: np.ndarray,
    start: int,
    stop: int,
    unit: bool,
    quantum: float,
    thread: int,
) -> None:
    """Move ``centers[start:stop]`` to their means, at length 1 if ``unit``, and note the shifts."""
    mean, squares = accumulators.means[thread, 0], accumulators.means[thread, 1]
    n_columns = centers.shape[1]
    for cluster in range(start, stop):
        center, weight = centers[cluster], _weight(accumulators, cluster)
        accumulators.shifts[cluster] = 0.0
        if not weight > 0:
            continue
        _find_mean(accumulators, cluster, weight, mean)
        if earlier_weights.size:
            _clear(accumulators.sums[0], cluster)
            earlier_weights[cluster] += weight
            rate = weight / earlier_weights[cluster]
            for j in range(n_columns if rate != 1 else 0):
                mean[j] = center[j] + rate * (mean[j] - center[j])
        if unit and not scale_to_unit_length(mean, n_columns, squares):
            continue
        for j in range(n_columns if earlier_weights.size else 0):
            squares[j] = (mean[j] - center[j]) * (mean[j] - center[j])
        quanta = _replace(center, mean, quantum)
        shift = pairwise_sum(squares, n_columns) if earlier_weights.size else quanta
        accumulators.shifts[cluster] = shift


@inline
def _find_mean(accumulators: Accumulators, cluster: int, weight: float, mean: np.ndarray) -> None:
    merge_sums(accumulators, cluster)
    sums = accumulators.sums[0]
    for j in range(0, sums.shape[2], DOUBLES):
        total = load(sums[0, cluster], j) / weight
        for limb in range(1, len(sums)):
            keep_rolled()
            total = total + load(sums[limb, cluster], j) / weight
        store(mean, j, total)


@inline
def _clear(sums: np.ndarray, cluster: int) -> None:
    for limb in range(len(sums)):
        for j in range(0, sums.shape[2], DOUBLES):
            keep_rolled()
            store(sums[limb, cluster], j, splat(0.0))


@inline
def _total(shifts: np.ndarray) -> float:
    total = 0.0
    for center in range(len(shifts)):
        keep_rolled()
        total += shifts[center]
    return total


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
