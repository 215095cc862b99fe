"""``segment``: cluster an image's distinct values, and paint each pixel with its centre."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpukmeans import devices
from gpukmeans.backends import deferral
from gpukmeans.errors import ClusteringWarning
from gpukmeans.estimators.kmeans import LloydModel
from gpukmeans.inputs.parameters import Seed, flag, one_of, positive_integer
from gpukmeans.methods import ALGORITHMS
from gpukmeans.segmentation.distinct import Distinct, distinct
from gpukmeans.segmentation.picture import as_picture, in_dtype
from gpukmeans.support.wording import count

METHODS = [
    name
    for name, each in ALGORITHMS.items()
    if each.is_full_batch and each.center in ("mean", "median")
]
"""The optimum of grey levels can be found for these two kinds of centre."""

_CELLS_PER_SIDE = 32
_CELLS_PER_CLUSTER = 16
_COARSE_STARTS = 3


@dataclass(frozen=True, eq=False)
class Segmentation:
    """An image in k values. Segments are numbered from dark to light.

    Attributes:
        labels: each pixel's segment, of shape (h, w). A fully transparent pixel has -1.
        palette: each segment's value in the image's dtype, of shape (k,) for grey or (k, 3).
        image: the painted image, with the input's alpha channel if it had one.
        original: the image as it was clustered (upright, and grey if asked), shaped like ``image``.
        centers: the palette in float64, before rounding.
        sizes: the pixels in each segment.
        inertia: the total cost at ``centers``: squared distance for means, Manhattan for medians.
        n_distinct: the distinct values among the visible pixels.
        device: where the fit ran.
        profile: the ICC profile that gives the values their meaning, if any.
    """

    labels: np.ndarray = field(repr=False)
    palette: np.ndarray
    image: np.ndarray = field(repr=False)
    original: np.ndarray = field(repr=False)
    centers: np.ndarray = field(repr=False)
    sizes: np.ndarray
    inertia: float
    n_distinct: int
    device: str
    profile: bytes | None = field(repr=False)


def segment(
    image: Any,
    k: int,
    *,
    method: str = "kmeans",
    gray: bool = False,
    variable: str | None = None,
    n_init: int | str = "auto",
    random_state: Seed = 0,
    device: str = "auto",
) -> Segmentation:
    """Reduce an image to ``k`` values. For grey levels, no other ``k`` values have a lower cost.

    Args:
        image: a path, a Pillow image, or an array of shape (h, w) or (h, w, channels). Of 2 or 4
            channels, the last is alpha.
        k: how many segments. An image with fewer distinct values gets one for each.
        method: "kmeans" or "kmedians".
        gray: turn a colour image grey first.
        variable: the array to take from a .mat or .npz file.
        n_init, random_state: as for ``KMeans``. Grey levels need neither.
        device: as for ``KMeans``.
    """
    k, algorithm = positive_integer("k", k), ALGORITHMS[one_of("method", method, METHODS)]
    devices.check(device)
    pixels, alpha, profile = as_picture(image, flag("gray", gray), variable)
    rows = pixels.reshape(pixels.shape[0] * pixels.shape[1], -1)
    visible = slice(None) if alpha is None else alpha.ravel() > 0
    found = distinct(rows[visible])
    if len(found.values) < k:
        k = len(found.values)
        message = f"The image has only {count(k, 'distinct value')}, so each is a segment."
        warnings.warn(message, ClusteringWarning, stacklevel=2)

    model = algorithm.estimator(k, n_init=n_init, random_state=random_state, device=device)
    if (found.values == found.values[:, :1]).all():
        model.set_params(init=_grey_optimum(found, k, algorithm.center == "median"))
    elif len(found.values) > _CELLS_PER_SIDE**3:
        deferral.defer_kernels(0)  # The main fit will need them, so the coarse fit may use them.
        model.set_params(init=_coarse_centers(model, found))
    model.fit(found.values, sample_weight=found.counts)

    order = model.cluster_centers_.sum(axis=1).argsort(kind="stable")
    segments = order.argsort().astype(np.int32)[model.labels_]
    labels = np.full(pixels.shape[:2], -1, np.int32)
    labels.ravel()[visible] = segments.take(found.places)
    centers = model.cluster_centers_[order].reshape(k, *pixels.shape[2:])
    palette = in_dtype(centers, pixels.dtype)
    # Label -1 takes the last entry, so that what was hidden is not carried into the result.
    painted = np.concatenate([palette, np.zeros_like(palette[:1])]).take(labels, axis=0)
    return Segmentation(
        labels=labels,
        palette=palette,
        image=painted if alpha is None else np.dstack([painted, alpha]),
        original=pixels if alpha is None else np.dstack([pixels, alpha]),
        centers=centers,
        sizes=np.bincount(segments, found.counts, k).astype(np.int64),
        inertia=model.inertia_,
        n_distinct=len(found.values),
        device=model.device_,
        profile=profile,
    )


def _coarse_centers(model: LloydModel, found: Distinct) -> np.ndarray | str:
    """A fit on the cells of a coarse grid, which does the seeding and most of the iterations."""
    channels = found.values.T.astype(np.float64, order="C")
    scaled = (channels - channels.min()) * ((_CELLS_PER_SIDE - 1) / np.ptp(channels))
    cells = distinct(scaled.astype(np.uint8).T).places
    weights = np.bincount(cells, found.counts)
    if len(weights) < _CELLS_PER_CLUSTER * model.n_clusters:
        return "k-means++"
    means = np.column_stack([np.bincount(cells, each * found.counts) for each in channels])
    params = model.get_params()
    if params["n_init"] == "auto":
        params["n_init"] = _COARSE_STARTS
    coarse = type(model)(**params)
    return coarse.fit(means / weights[:, None], sample_weight=weights).cluster_centers_


def _grey_optimum(found: Distinct, k: int, medians: bool) -> np.ndarray:
    """Centres that a fit cannot better. It only labels the levels, on the device asked for."""
    from gpukmeans.segmentation.optimal_levels import optimal_centers

    centers = optimal_centers(found.values[:, 0].astype(np.float64), found.counts, k, medians)
    return np.repeat(centers[:, None], found.values.shape[1], axis=1)
