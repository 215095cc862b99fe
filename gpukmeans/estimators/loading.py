"""Opening the model files that ``saving`` writes."""

import json
import zipfile
import zlib
from typing import Any

import numpy as np

from gpukmeans.backends.names import parse_device
from gpukmeans.errors import InputError
from gpukmeans.estimators.kmeans import KMeans, KMedians
from gpukmeans.estimators.lda import LDA, LinearDiscriminantAnalysis
from gpukmeans.estimators.minibatch import MiniBatchKMeans
from gpukmeans.estimators.pca import PCA
from gpukmeans.estimators.preparation import Preparation
from gpukmeans.estimators.preparation.categories import Category
from gpukmeans.estimators.preparation.logarithm import Logarithm
from gpukmeans.estimators.preparation.places import Place
from gpukmeans.estimators.prepared import Prepared
from gpukmeans.estimators.saving import FORMAT_VERSION, is_fitted_attribute
from gpukmeans.inputs.units import MEASUREMENT
from gpukmeans.support.atomic import StrPath

_MODELS = KMeans, KMedians, MiniBatchKMeans, PCA, LDA, LinearDiscriminantAnalysis
_STEPS = Category, Logarithm, Place
# A file can name only these classes, so opening one runs no code of its choosing.
_CLASSES: dict[str, Any] = {
    each.__name__: each for each in (*_MODELS, Preparation, Prepared, *_STEPS)
}
_LARGEST_BYTES = 64 << 30
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError),
    *(AttributeError, KeyError, MemoryError, TypeError, ValueError),
)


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
                "Give a file that was saved as one, and copy it again if it was cut short."
            ) from error


def _check_format(archive: Any, path: StrPath) -> None:
    if not {"gpukmeans", "format_version"} <= set(archive.files):
        raise InputError(
            f"{path} holds arrays, but no gpukmeans model. Give a file that was saved as one."
        )
    if sum(member.file_size for member in archive.zip.infolist()) > _LARGEST_BYTES:
        raise InputError(f"{path} claims over 64 GiB, the most that a model may hold.")
    if (version := int(archive["format_version"].item())) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this gpukmeans reads up to "
            f"{FORMAT_VERSION}. Upgrade gpukmeans to open it."
        )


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
    if description["model"] == "Preparation" and archive["format_version"] == 1:
        fitted |= _added_in_format_2(fitted)
    model = _CLASSES[description["model"]](**params)
    if "device" in model._defaults():
        model.device = device
    vars(model).update({name: fitted[name] for name in fitted if is_fitted_attribute(name)})
    return model


def _added_in_format_2(fitted: dict[str, Any]) -> dict[str, Any]:
    """A preparation in format 1 took every feature for a measurement, and goes on doing so."""
    return dict.fromkeys(["input_formats_", "logarithm_"]) | {
        "kinds_": [MEASUREMENT] * len(fitted["columns_"]),
        "encoders_": [],
        "seen_mean_": fitted["mean_"],
        "seen_spread_": fitted["scale_"],
    }
