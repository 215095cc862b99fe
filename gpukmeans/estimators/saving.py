"""Models as ``.npz`` files. The format is described in docs/saved-models.md."""

import importlib
import json
import zipfile
import zlib
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np

from gpukmeans.backends.names import parse_device
from gpukmeans.core.arrays import namespace, to_host
from gpukmeans.errors import InputError
from gpukmeans.estimators.base import Estimator
from gpukmeans.files.sniff import StrPath
from gpukmeans.inputs.arrays import as_numbers, is_sparse

FORMAT_VERSION = 1

# A file can name only these classes, so opening one runs no code of its choosing.
_MODULES = {
    "KMeans": "gpukmeans.estimators.kmeans",
    "KMedians": "gpukmeans.estimators.kmeans",
    "MiniBatchKMeans": "gpukmeans.estimators.minibatch",
    "PCA": "gpukmeans.estimators.pca",
    "LDA": "gpukmeans.estimators.lda",
    "Preparation": "gpukmeans.estimators.preparation",
    "Prepared": "gpukmeans.estimators.prepared",
}
_LARGEST_BYTES = 64 << 30
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError),
    *(AttributeError, KeyError, MemoryError, TypeError, ValueError),
)


def write_model(model: Estimator, file: BinaryIO) -> None:
    model._check_fitted()
    arrays: dict[str, Any] = {}
    description = json.dumps(_describe_model(model, "", arrays))
    np.savez(file, format_version=FORMAT_VERSION, gpukmeans=description, **arrays)


def load_model(path: StrPath, device: str = "auto") -> Any:
    """Open a file that ``save`` wrote, as a fitted model that will run on ``device``."""
    parse_device(device)
    with open(path, "rb") as file:  # noqa: PTH123
        try:
            with np.lib.npyio.NpzFile(file) as archive:
                _check_format(archive, path)
                return _rebuild(json.loads(archive["gpukmeans"].item()), archive, device)
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(
                f"{path} is not a whole gpukmeans model ({error!s:.100}). "
                "Give a file that save or --save wrote, and copy it again if it was cut short."
            ) from error


def _check_format(archive: Any, path: StrPath) -> None:
    if not {"gpukmeans", "format_version"} <= set(archive.files):
        raise InputError(
            f"{path} holds arrays, but no gpukmeans model. Give a file that save or --save wrote."
        )
    if sum(member.file_size for member in archive.zip.infolist()) > _LARGEST_BYTES:
        raise InputError(f"{path} claims over 64 GiB, the most that a model may hold.")
    if (version := int(archive["format_version"].item())) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this gpukmeans reads up to "
            f"{FORMAT_VERSION}. Upgrade gpukmeans to open it."
        )


def _describe_model(model: Estimator, prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    def describe_all(names: Iterable[str]) -> dict[str, Any]:
        values = {name: getattr(model, name) for name in names}
        return {n: _describe(v, prefix + n, arrays) for n, v in values.items() if _is_data(v)}

    # A user's subclass is saved as the class that it extends.
    kind = next(c.__name__ for c in type(model).__mro__ if _MODULES.get(c.__name__) == c.__module__)
    return {
        "model": kind,
        "params": describe_all(name for name in _class_of(kind)._defaults() if name != "device"),
        "fitted": describe_all(filter(_is_fitted_attribute, vars(model))),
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
    if isinstance(value, list | tuple):
        return [_describe(item, f"{name}.{place}", arrays) for place, item in enumerate(value)]
    if isinstance(value, np.ndarray) and value.dtype == object:
        # Classes may be anything, such as dates. What JSON lacks is kept as text.
        plain = [v if isinstance(v, str | int | float | np.number) else str(v) for v in value.flat]
        return {
            "objects": _describe(
                np.array(plain, object).reshape(value.shape).tolist(), name, arrays
            )
        }
    if is_sparse(value):
        value = value.toarray()
    elif not isinstance(value, namespace(value).ndarray):
        value = as_numbers(value, name)
    arrays[name] = to_host(value)
    return {"array": name}


def _rebuild(description: Any, archive: Any, device: str) -> Any:
    if isinstance(description, list):
        return [_rebuild(item, archive, device) for item in description]
    if not isinstance(description, dict):
        return description
    if "array" in description:
        return archive[description["array"]]
    if "objects" in description:
        return np.array(description["objects"], object)
    params, fitted = (
        {name: _rebuild(value, archive, device) for name, value in description[part].items()}
        for part in ("params", "fitted")
    )
    model = _class_of(description["model"])(**params)
    if "device" in model._defaults():
        model.device = device
    vars(model).update({name: fitted[name] for name in fitted if _is_fitted_attribute(name)})
    return model


def _class_of(kind: str) -> type[Estimator]:
    return getattr(importlib.import_module(_MODULES[kind]), kind)


def _is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
