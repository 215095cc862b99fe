"""Fitting small problems of one shape together, as a stack."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from gpukmeans import progress
from gpukmeans.backends import dispatch
from gpukmeans.backends.array.stack import ArrayStack
from gpukmeans.core.arrays import Array, namespace, on_card_of, slices
from gpukmeans.core.lloyd import Solution
from gpukmeans.core.metric import SQUARED_EUCLIDEAN
from gpukmeans.core.stack import lloyd_on_stack, tolerances
from gpukmeans.core.step import Rule, means
from gpukmeans.core.sums import ONES, Extent, Grids, Sizes
from gpukmeans.errors import InputError
from gpukmeans.estimators.kmeans import KMeans
from gpukmeans.estimators.starts import Starts
from gpukmeans.inputs.parameters import draw_seed

# A stack takes every distance, so a larger problem does better alone, where it skips most.
_MOST_TERMS, _FEWEST_PROBLEMS = 300_000, 8
_CELLS_AT_ONCE = 1 << 24


def fit_stacked(models: list[Any], tables: list[Any]) -> list[int]:
    """Fit those of some like models that gain from a stack. Returns the places of the others."""
    by_shape = defaultdict(list)
    for number, table in enumerate(tables):
        is_array = type(table) is namespace(table).ndarray
        if is_array and table.ndim == 2 and table.dtype in (np.float32, np.float64):
            by_shape[type(table), table.dtype, table.shape].append(number)
    for numbers in by_shape.values():
        # Fitted alone, a problem at fault is named.
        with suppress(InputError), on_card_of(tables[numbers[0]]):
            _fit_alike([models[i] for i in numbers], [tables[i] for i in numbers])
    return [number for number, model in enumerate(models) if not model.__sklearn_is_fitted__()]


def _fit_alike(models: list[KMeans], tables: list[Array]) -> None:
    model, first = models[0], tables[0]
    is_plain = type(model) is KMeans and model.metric == "euclidean" and not model.verbose
    is_plain = is_plain and model.size_min is None and model.size_max is None
    if not (is_plain and first.size and len(tables) >= _FEWEST_PROBLEMS):
        return
    starts = Starts(model, first, None)
    if not starts.are_plain or first.size * starts.k > _MOST_TERMS:
        return
    for some in slices(len(tables), _CELLS_AT_ONCE // first.size):
        progress.report("start", some.start, len(tables))
        problems = namespace(first).stack(tables[some])
        for places, grids in _by_grids(problems):
            rows = problems[namespace(first).asarray(places)].reshape(-1, first.shape[1])
            solutions, device = _solve(model, starts, rows, len(first), grids)
            for place, solution in zip(places, solutions, strict=True):
                if solution is not None:
                    models[some.start + place]._keep(solution, device, first)
                    models[some.start + place]._remember_columns(first, first)


def _by_grids(problems: Array) -> list[tuple[list[int], Grids]]:
    """A mean's last digit depends on the grids of its sums, so a stack's problems share theirs."""
    sizes = abs(problems).reshape(len(problems), -1)
    smallest = namespace(sizes).where(sizes > 0, sizes, np.inf).min(axis=1)
    groups: dict[bytes, tuple[list[int], Grids]] = {}
    for place, limits in enumerate(zip(sizes.max(axis=1).tolist(), smallest.tolist(), strict=True)):
        if 1e-30 < limits[1] <= limits[0] < 1e100:  # Anything odder is left to a fit's own checks.
            grids = Sizes(Extent.of_dtype(problems.dtype, *limits), ONES).grids(problems.shape[1])
            groups.setdefault(grids.sums.tobytes(), ([], grids))[0].append(place)
    return [group for group in groups.values() if len(group[0]) >= _FEWEST_PROBLEMS]


def _solve(
    model: KMeans, starts: Starts, rows: Array, n_rows: int, grids: Grids
) -> tuple[list[Solution | None], str]:
    tol, max_iter = model._stopping()
    seed = draw_seed(model.random_state)

    def job(points: Any) -> tuple[list[Solution | None], str]:
        solutions: list[Solution | None] = [None] * (len(rows) // n_rows)

        def solve(some: slice) -> None:
            part = points.subset(slice(some.start * n_rows, some.stop * n_rows))
            stack, rng = ArrayStack(part, n_rows, grids), np.random.default_rng(seed)
            rule = Rule(means, tolerances(stack, tol), max_iter)
            best: list[Solution | None] = []
            for _ in range(starts.count):
                centers = _next_starts(starts, stack, rule, rng)
                found = lloyd_on_stack(stack, centers, rule, namespace(rows))
                best = list(map(_better, best or found, found))
            solutions[some] = best

        with progress.muted():
            points.each(solve, slices(len(solutions), points.block_cells // rows[:n_rows].size))
        return solutions, points.device

    work = model._work(rows[:n_rows]) * (len(rows) // n_rows)
    return dispatch.run(job, rows, None, SQUARED_EUCLIDEAN, device=model.device, work=work)


def _next_starts(starts: Starts, stack: Any, rule: Rule, rng: np.random.Generator) -> Array:
    """One seed gives every problem the same random numbers, so they are drawn once."""
    centers = starts.next(stack, rule, rng)
    each = stack.xp.empty((stack.n_problems, starts.k, centers.shape[-1]))
    each[...] = centers if centers.ndim == 2 else centers.swapaxes(0, 1)
    return each


def _better(best: Solution | None, found: Solution | None) -> Solution | None:
    return best and found and (found if found.beats(best) else best)
