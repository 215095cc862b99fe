"""Many fits in one call."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from gpukmeans import progress
from gpukmeans.backends.dispatch import runs_on_cpu
from gpukmeans.backends.scheduling import fits_at_once, run_fits
from gpukmeans.core.arrays import is_sparse
from gpukmeans.errors import GpuKMeansError, InputTypeError, Parameter
from gpukmeans.estimators.base import Estimator
from gpukmeans.estimators.kmeans import LloydModel
from gpukmeans.estimators.stacked import fit_stacked
from gpukmeans.inputs.arrays import as_numbers
from gpukmeans.inputs.parameters import draw_seed

Model = TypeVar("Model", bound=Estimator)
Result = TypeVar("Result")


def fit_many(model: Model, problems: Iterable[Any]) -> list[Model]:
    """A fitted copy of ``model`` for each problem, with the bits that ``fit`` would give it.

    Args:
        model: an estimator, which is left as it is. Unless its ``random_state`` is an integer,
            one is drawn from it for all the copies.
        problems: a 3-D array, or a list of tables of any shapes.
    """
    if not isinstance(model, Estimator):
        raise InputTypeError(
            Parameter("model"), f" is {model!r}. Give an estimator, such as KMeans(8)."
        )
    is_table = is_sparse(problems) or len(getattr(problems, "shape", range(3))) == 2
    if is_table or isinstance(problems, Mapping) or not isinstance(problems, Iterable):
        raise InputTypeError(Parameter("problems"), " must be a 3-D array or a list of tables.")
    tables = list(as_numbers(problems, "problems") if hasattr(problems, "__dlpack__") else problems)
    new_copy = _copier(model)
    copies = [new_copy() for _ in tables]
    waiting = fit_stacked(copies, tables)
    fitted = fit_each([copies[i] for i in waiting], [tables[i] for i in waiting], _fit_or_error)
    for number, error in zip(waiting, fitted, strict=True):
        if error:
            raise type(error)(Parameter("problems"), f"[{number}]: ", error.message) from error
    return copies


def fit_each(
    models: list[Any], tables: list[Any], fit: Callable[[Any, Any], Result]
) -> Iterator[Result]:
    """``fit(model, table)`` for each pair, in order, and side by side where that pays."""

    def muted(model: Any, table: Any) -> Result:
        with progress.muted():
            return fit(model, table)

    def fits() -> Iterator[Callable[[], Result]]:
        for done, pair in enumerate(zip(models, tables, strict=True)):
            progress.report("start", done, len(models))
            yield partial(muted, *pair)

    return run_fits(fits(), at_once_for(models, tables))


def at_once_for(models: list[Any], tables: list[Any]) -> int:
    """How many of these fits to run side by side."""
    try:
        works = [_work_on_cpu(*each) for each in zip(models, tables, strict=True)]
    except GpuKMeansError:  # The fit itself will explain.
        return 1
    if not (works and all(works)):
        return 1
    # The longest fit must not leave the others' cores idle.
    return fits_at_once(round(sum(works) / max(works)), sum(works) / len(works))


def _copier(model: Model) -> Callable[[], Model]:
    """Makes unfitted copies with one seed. Each has its own copy of any model that it holds."""
    params = model.get_params(deep=False)
    if not isinstance(params.get("random_state", 0), Integral):
        params["random_state"] = draw_seed(params["random_state"])
    inner = {name: _copier(each) for name, each in params.items() if isinstance(each, Estimator)}
    output = getattr(model, "_sklearn_output_config", None)

    def new_copy() -> Model:
        copy: Any = type(model)(**params | {name: make() for name, make in inner.items()})
        return copy.set_output(**output) if output else copy

    return new_copy


def _work_on_cpu(model: Any, table: Any) -> float:
    """The terms in a fit's distances, or 0 if they are not known or it would run elsewhere."""
    if not isinstance(model, LloydModel) or model.verbose or callable(model.init):
        return 0
    # Anything but an array might have to be copied to be measured.
    if not (isinstance(table, np.ndarray) or is_sparse(table)) or table.ndim != 2:
        return 0
    work = model._work(table)
    return work if runs_on_cpu(table, model.device, work, model._runs_in_kernels(work)) else 0


def _fit_or_error(model: Any, table: Any) -> GpuKMeansError | None:
    """So the first problem at fault is the one that is named, however the threads race."""
    try:
        model.fit(table)
    except GpuKMeansError as error:
        return error
    return None
