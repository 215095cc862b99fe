"""Writing models as ``.npz`` files. The format is described in docs/saved-models.md."""

import json
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np

from gpukmeans.core.arrays import is_sparse, namespace, to_host
from gpukmeans.estimators.base import Estimator
from gpukmeans.inputs.arrays import as_numbers

FORMAT_VERSION = 2


def write_model(model: Estimator, file: BinaryIO) -> None:
    model._check_fitted()
    arrays: dict[str, Any] = {}
    description = json.dumps(_describe_model(model, "", arrays))
    np.savez(file, format_version=FORMAT_VERSION, gpukmeans=description, **arrays)


def _describe_model(model: Estimator, prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    def describe_all(names: Iterable[str]) -> dict[str, Any]:
        values = {name: getattr(model, name) for name in names}
        return {n: _describe(v, prefix + n, arrays) for n, v in values.items() if _is_data(v)}

    # A user's subclass is saved as the class that it extends.
    kind: Any = next(
        each for each in type(model).__mro__ if each.__module__.startswith("gpukmeans.")
    )
    return {
        "model": kind.__name__,
        "params": describe_all(name for name in kind._defaults() if name != "device"),
        "fitted": describe_all(filter(is_fitted_attribute, vars(model))),
    }


def _is_data(value: Any) -> bool:
    """A generator or a function cannot be stored, and a fitted model needs neither."""
    return not (callable(value) or isinstance(value, np.random.Generator | np.random.RandomState))


def _describe(value: Any, name: str, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Estimator):
        return _describe_model(value, f"{name}.", arrays)
    if isinstance(value, list | tuple | range | set) or hasattr(value, "to_list"):  # An Index.
        return [_describe(item, f"{name}.{place}", arrays) for place, item in enumerate(value)]
    if isinstance(value, np.ndarray) and value.dtype == object:
        # Classes may be anything, such as dates. What JSON lacks is kept as text.
        plain = [v if isinstance(v, str | int | float | np.number) else str(v) for v in value.flat]
        nested = np.array(plain, object).reshape(value.shape).tolist()
        return {"objects": _describe(nested, name, arrays)}
    if is_sparse(value):
        value = value.toarray()
    elif not isinstance(value, namespace(value).ndarray):
        value = as_numbers(value, name)
    value = to_host(value)
    # An .npz file cannot name bfloat16 or float8, and would give back bare bytes.
    arrays[name] = value.astype(np.float32) if "ml_dtypes" in value.dtype.type.__module__ else value
    return {"array": name}


def is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
