"""Reading and segmenting rasters, and reading folders of photographs. X is a photograph."""

from functools import partial
from pathlib import Path

import numpy as np
import sklearn.cluster
import tifffile
from PIL import Image

import gpukmeans
from bench.quality import cost_of_labels
from bench.race import Problem, Race
from gpukmeans.segmentation.picture import as_picture


def read_raster(problem: Problem) -> Race:
    """Ours also finds the pixels without data."""
    bands = _six_bands(problem.X)
    options = {"photometric": "minisblack", "planarconfig": "contig", "compression": "zlib"}
    tifffile.imwrite("scene.tif", bands, extratags=[(42113, "s", 0, "0")], **options)
    return Race(
        lambda: as_picture("scene.tif", False, True, None).pixels,
        {"tifffile": lambda: partial(tifffile.imread, "scene.tif")},
        lambda found: {"cells misread": np.count_nonzero(found != bands)},
    )


def segment_raster(problem: Problem) -> Race:
    bands, k = _six_bands(problem.X), problem.k
    pixels = bands.reshape(-1, 6).astype(np.float32)

    def ours() -> tuple[np.ndarray, np.ndarray]:
        found = gpukmeans.segment(bands, k, device=problem.device)
        return found.labels.ravel(), found.centers

    def peer() -> tuple[np.ndarray, np.ndarray]:
        model = sklearn.cluster.KMeans(k, random_state=0).fit(pixels)
        return model.labels_, model.cluster_centers_

    return Race(
        ours, {"scikit-learn": lambda: peer}, lambda found: {"cost": cost_of_labels(pixels, *found)}
    )


def read_photographs(problem: Problem) -> Race:
    photo, folder = Image.fromarray(problem.X), Path("photographs")
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{number}.jpg" for number in range(20)]
    for number, path in enumerate(paths):
        photo.crop((number, 0, *photo.size)).save(path)

    def pillow() -> np.ndarray:
        return np.stack([np.asarray(Image.open(path).resize((64, 64))) for path in paths])

    return Race(
        lambda: gpukmeans.read(folder).X,
        {"Pillow": lambda: pillow},
        lambda X: {"mean level": X.mean()},
    )


def _six_bands(photo: np.ndarray) -> np.ndarray:
    """The colours and their squares in 12 bits, with a sensor's noise."""
    levels = np.dstack([photo * 15.0, photo**2.0 / 17])
    return (levels + np.random.default_rng(0).integers(1, 40, levels.shape)).astype(np.uint16)
