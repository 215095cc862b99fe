"""What the models that centre rows and multiply them by axes have in common."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

import numpy as np

from gpukmeans.backends import dispatch
from gpukmeans.backends.threads import blas_threads
from gpukmeans.core.arrays import Array, namespace, on_card_of, to_namespace
from gpukmeans.core.centred import MOST_COLUMNS_IN_TASKS, centred_for
from gpukmeans.core.metric import EUCLIDEAN
from gpukmeans.core.points import Points
from gpukmeans.errors import InputError, Parameter
from gpukmeans.estimators.transformer import Transformer
from gpukmeans.inputs.ranges import check_finite, check_fittable

Result = TypeVar("Result")

_CELLS_FOR_THREADS = 1 << 20  # Beyond this, blocks of rows are multiplied on our own threads.


class Projection(Transformer):
    n_components_: int
    explained_variance_ratio_: Array

    def _origin_and_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The origin and the (d, m) axes that ``transform`` applies, on the host."""
        raise NotImplementedError

    def _transform(self, rows: Array, dtype: type) -> Array:
        return self._multiply(rows, *self._origin_and_axes(), dtype)

    def _n_outputs(self) -> int:
        return self.n_components_

    def _solve(self, rows: Array, solve: Callable[[Points], Result]) -> Result:
        def job(points: Points) -> tuple[Result, str]:
            check_fittable(points, None)
            with blas_threads(1) if rows.shape[1] <= MOST_COLUMNS_IN_TASKS else nullcontext():
                return solve(points), points.device

        work = rows.shape[0] * rows.shape[1] * min(rows.shape)
        result, self.device_ = dispatch.run(
            job, rows, None, EUCLIDEAN, device=self.device, work=work, reads="often"
        )
        return result

    def _multiply(
        self,
        rows: Array,
        origin: np.ndarray,
        axes: np.ndarray,
        dtype: type,
        finish: Callable[[Array], Array] = lambda block: block,
    ) -> Array:
        """``finish((rows - origin) @ axes)``, by blocks in float64, and only then in ``dtype``."""

        def job(points: Points) -> Array:
            scores = centred_for(points)(origin[None], axes).scores
            return points.map(lambda block: finish(scores(block)).astype(dtype, copy=False))

        return self._apply(rows, job, axes.size)

    def _apply(self, rows: Array, job: Callable[[Points], Array], work_a_row: int) -> Array:
        def checked_job(points: Points) -> Array:
            check_finite(points)
            is_large = rows.shape[0] * rows.shape[1] > _CELLS_FOR_THREADS
            with blas_threads(1) if is_large else nullcontext():
                return job(points)

        work = rows.shape[0] * work_a_row
        result = dispatch.run(
            checked_job, rows, None, EUCLIDEAN, device=self.device, work=work, reads="once"
        )
        return dispatch.like_input(result, rows)

    def _keep(self, rows: Array, **arrays: np.ndarray) -> None:
        """Set fitted arrays, which lie on a GPU only if the rows came from one."""
        xp = namespace(rows)
        with on_card_of(rows):
            vars(self).update({name: to_namespace(xp, array) for name, array in arrays.items()})


def check_components(count: int, most: int, reason: str) -> int:
    if count > most:
        raise InputError(
            Parameter("n_components", count), f", but {reason} allow at most {most}. Ask for fewer."
        )
    return count
