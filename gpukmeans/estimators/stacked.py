"""Fitting problems of one shape together, as a stack."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from gpukmeans import progress
from gpukmeans.backends import dispatch
from gpukmeans.backends.array.stack import ArrayStack, for_each_stack
from gpukmeans.backends.cuda.launch import TALLEST_GRID
from gpukmeans.core.arrays import Array, namespace, on_card_of, slices
from gpukmeans.core.lloyd import Solution
from gpukmeans.core.metric import SQUARED_EUCLIDEAN
from gpukmeans.core.stack import FEWEST_PROBLEMS, lloyd_on_stack, tolerances
from gpukmeans.core.step import Rule, means
from gpukmeans.errors import DeviceError, InputError
from gpukmeans.estimators.kmeans import KMeans
from gpukmeans.estimators.starts import Starts
from gpukmeans.inputs.parameters import draw_seed

# A stack takes every distance, so a larger problem does better alone, with bounds or tensor cores.
_MOST_TERMS_ON_CPU, _MOST_TERMS_ON_GPU = 300_000, 500_000_000
_CELLS_ON_CPU, _BYTES_ON_GPU = 1 << 24, 1 << 30
_BYTES_BESIDE_A_ROW, _COPIES_OF_THE_CENTERS = 80, 8


def fit_stacked(models: list[Any], tables: list[Any]) -> list[int]:
    """Fit those of some like models that gain from a stack. Returns the places of the others."""
    by_shape = defaultdict(list)
    for number, table in enumerate(tables):
        is_array = type(table) is namespace(table).ndarray
        if is_array and table.ndim == 2 and table.dtype in (np.float32, np.float64):
            by_shape[type(table), table.dtype, table.shape].append(number)
    for numbers in by_shape.values():
        # Fitted alone, a problem at fault is named, and a card that is nearly full may have room.
        with suppress(InputError, DeviceError), on_card_of(tables[numbers[0]]):
            _fit_alike([models[i] for i in numbers], [tables[i] for i in numbers])
    return [number for number, model in enumerate(models) if not model.__sklearn_is_fitted__()]


def _fit_alike(models: list[KMeans], tables: list[Array]) -> None:
    model, first, xp = models[0], tables[0], namespace(tables[0])
    is_plain = type(model) is KMeans and model.metric == "euclidean" and not model.verbose
    is_plain = is_plain and model.size_min is None and model.size_max is None
    if not (is_plain and first.size and len(tables) >= FEWEST_PROBLEMS):
        return
    starts = Starts(model, first, None)
    if not starts.are_plain:
        return
    work, whole = model._work(first), xp.broadcast_to(first, (len(tables), *first.shape))
    on_cpu = dispatch.runs_on_cpu(whole, model.device, work * len(tables), in_kernels=True)
    if first.size * starts.k > (_MOST_TERMS_ON_CPU if on_cpu else _MOST_TERMS_ON_GPU):
        return
    at_once = _CELLS_ON_CPU // first.size if on_cpu else _at_once_on_gpu(first, starts.k)
    for some in slices(len(tables), at_once):
        progress.report("start", some.start, len(tables))
        rows = xp.ascontiguousarray(xp.concatenate(tables[some]))
        solutions, device = _solve(model, starts, rows, len(first), work * len(tables[some]))
        for place, solution in solutions.items():
            if solution is not None:
                models[some.start + place]._keep(solution, device, first)
                models[some.start + place]._remember_columns(first, first)


def _at_once_on_gpu(table: Array, k: int) -> int:
    centers = _COPIES_OF_THE_CENTERS * 8 * k * table.shape[1]
    each = table.nbytes + _BYTES_BESIDE_A_ROW * len(table) + centers
    return min(_BYTES_ON_GPU // each, TALLEST_GRID)


def _solve(
    model: KMeans, starts: Starts, rows: Array, n_rows: int, work: float
) -> tuple[dict[int, Solution | None], str]:
    """The solutions by place, and the device."""
    tol, max_iter = model._stopping()
    seed = draw_seed(model.random_state)

    def job(points: Any) -> tuple[dict[int, Solution | None], str]:
        solutions: dict[int, Solution | None] = {}
        if points.xp is np and rows[:n_rows].size * starts.k > _MOST_TERMS_ON_CPU:
            return solutions, points.device  # The stack was meant for a GPU, which let it down.

        def solve(places: list[int], stack: ArrayStack) -> None:
            rule, rng = Rule(means, tolerances(stack, tol), max_iter), np.random.default_rng(seed)
            best: list[Solution | None] = []
            for _ in range(starts.count):
                centers = _next_starts(starts, stack, rule, rng)
                found = lloyd_on_stack(stack, centers, rule, namespace(rows))
                best = list(map(_better, best or found, found))
            solutions.update(zip(places, best, strict=True))

        with progress.muted():
            for_each_stack(points, n_rows, solve)
        return solutions, points.device

    return dispatch.run(
        job, rows, None, SQUARED_EUCLIDEAN, device=model.device, work=work, in_kernels=True
    )


def _next_starts(starts: Starts, stack: Any, rule: Rule, rng: np.random.Generator) -> Array:
    """One seed gives every problem the same random numbers, so they are drawn once."""
    centers = starts.next(stack, rule, rng)
    each = stack.xp.empty((stack.n_problems, starts.k, centers.shape[-1]))
    each[...] = centers if centers.ndim == 2 else centers.swapaxes(0, 1)
    return each


def _better(best: Solution | None, found: Solution | None) -> Solution | None:
    return best and found and (found if found.beats(best) else best)
