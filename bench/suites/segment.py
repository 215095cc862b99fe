"""``segment`` beside OpenCV's ``kmeans`` on 2-megapixel photographs, and the grey optimum alone."""

import statistics
import sys
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image
from sklearn.datasets import load_sample_image

from bench.measure import print_table, ratio_range, timed
from bench.settings import Settings
from gpukmeans.segmentation import METHODS, segment

K = 16
PIXELS = 2_000_000
# OpenCV has no default. These are the iterations and the shift that its tutorials stop at.
OPENCV_STOPS = {"100 iterations or 0.2": (100, 0.2), "10 iterations or 1.0": (10, 1.0)}


def run(settings: Settings) -> None:
    if find_spec("cv2"):
        rows = [row for name, photo in _photographs() for row in race(name, photo, settings)]
        print_table(f"Colour, k={K}, one k-means++ start for OpenCV, on {settings.device}", rows)
    else:
        print("No OpenCV. To compare with it: pip install opencv-python-headless", file=sys.stderr)
    print_table("Grey, 2 megapixels, at the global optimum", list(_grey_rows(settings)))


def race(name: str, photo: np.ndarray, settings: Settings) -> Iterator[dict[str, str]]:
    seeds = range(settings.n_starts)
    fit = partial(segment, photo, K, device=settings.device)
    n_colours = fit().n_distinct  # It also loads the kernels.
    ours = [timed(partial(fit, random_state=seed)) for seed in seeds]
    for stop, limits in OPENCV_STOPS.items():
        theirs = [timed(partial(_opencv, photo, seed, *limits)) for seed in seeds]
        cost = sum(a.result.inertia for a in ours) / sum(b.result for b in theirs)
        yield {
            "Photograph": f"{name}, {n_colours:,} colours",
            "OpenCV stops at": stop,
            "gpukmeans": f"{statistics.median(a.seconds for a in ours):.3f} s",
            "OpenCV": f"{statistics.median(b.seconds for b in theirs):.3f} s",
            "Times faster": ratio_range(
                [b.seconds / a.seconds for a, b in zip(ours, theirs, strict=True)]
            ),
            "Our cost": f"{cost - 1:+.1%}",
        }


def _opencv(photo: np.ndarray, seed: int, iterations: int, shift: float) -> float:
    import cv2

    cv2.setRNGSeed(seed + 1)
    criteria = cv2.TERM_CRITERIA_MAX_ITER + cv2.TERM_CRITERIA_EPS, iterations, shift
    rows = photo.reshape(-1, 3).astype(np.float32)
    cost, labels, centers = cv2.kmeans(rows, K, None, criteria, 1, cv2.KMEANS_PP_CENTERS)
    centers.astype(np.uint8).take(labels.ravel(), axis=0)  # Ours paints the image too.
    return cost


def _photographs() -> Iterator[tuple[str, np.ndarray]]:
    """Enlarged from the samples that come with matplotlib and scikit-learn."""
    portrait = Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False))
    temple = Image.fromarray(load_sample_image("china.jpg"))
    for name, image in {"Portrait": portrait, "Temple": temple}.items():
        scale = (PIXELS / image.width / image.height) ** 0.5
        size = round(image.width * scale), round(image.height * scale)
        yield name, np.asarray(image.resize(size, Image.Resampling.LANCZOS))


def _grey_rows(settings: Settings) -> Iterator[dict[str, str]]:
    luma = next(_photographs())[1].mean(axis=2)
    noisy = (luma + np.random.default_rng(0).random(luma.shape)) / 256
    for image in ((noisy * 256).astype(np.uint8), (noisy * 65_536).astype(np.uint16), noisy):
        for method in METHODS:
            fit = partial(segment, image, method=method, device=settings.device)
            row = {"Image": f"{image.dtype}, {fit(2).n_distinct:,} levels", "Method": method}
            yield row | {f"k={k}": f"{timed(partial(fit, k)).seconds:.3f} s" for k in (4, 16, 128)}
