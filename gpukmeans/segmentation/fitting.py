"""``segment``: cluster an image's distinct values, and paint each pixel with its centre."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpukmeans import devices
from gpukmeans.backends.threads import gather, take_rows
from gpukmeans.errors import ClusteringWarning
from gpukmeans.estimators.kmeans import LloydModel
from gpukmeans.estimators.starts import PLAIN_LLOYD
from gpukmeans.inputs.parameters import Seed, flag, one_of, positive_integer
from gpukmeans.methods import ALGORITHMS
from gpukmeans.segmentation.distinct import Distinct, distinct
from gpukmeans.segmentation.picture import RGB, Picture, as_picture, in_8_bits, in_dtype
from gpukmeans.segmentation.stored import Tag
from gpukmeans.support.critical import critical_section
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
_SAMPLED_PIXELS = 2048


@dataclass(frozen=True, eq=False)
class Segmentation:
    """An image in k values. Segments are numbered from dark to light.

    Attributes:
        labels: each pixel's segment, of shape (h, w). It is -1 for a pixel that is fully
            transparent or has no data.
        palette: each segment's value in the image's dtype, of shape (k,) or (k, bands).
        image: the painted image, with the input's alpha channel if it had one, and ``nodata``
            where the label is -1.
        original: the image as it was clustered (upright, and grey if asked), shaped like ``image``.
        centers: the palette in float64, before rounding.
        sizes: the pixels in each segment.
        inertia: the total cost at ``centers``: squared distance for means, Manhattan for medians.
        n_distinct: the distinct values among the visible pixels. They are not counted in a large
            image of over 3 bands where few repeat.
        device: where the fit ran.
        profile: the ICC profile that gives the values their meaning, if any.
        bands: the name of each column of the palette.
        nodata: the value that the file declares for missing data, or NaN if pixels hold that.
        geotags: the input's GeoTIFF tags, as tifffile takes them in ``extratags``.
    """

    labels: np.ndarray = field(repr=False)
    palette: np.ndarray
    image: np.ndarray = field(repr=False)
    original: np.ndarray = field(repr=False)
    centers: np.ndarray = field(repr=False)
    sizes: np.ndarray
    inertia: float
    n_distinct: int | None
    device: str
    profile: bytes | None = field(repr=False)
    bands: tuple[str, ...] = field(repr=False)
    nodata: float | None = field(repr=False)
    geotags: tuple[Tag, ...] = field(repr=False)

    @property
    def hex_codes(self) -> list[str] | None:
        """Each colour as "#rrggbb". None for greys, other bands, and values past white."""
        if self.bands != RGB or (levels := in_8_bits(self.palette)) is None:
            return None
        return [f"#{colour.tobytes().hex()}" for colour in levels]


def segment(
    image: Any,
    k: int,
    *,
    method: str = "kmeans",
    gray: bool = False,
    alpha: bool = True,
    variable: str | None = None,
    n_init: int | str = "auto",
    random_state: Seed = 0,
    device: str = "auto",
) -> Segmentation:
    """Reduce an image to ``k`` values. For grey levels, no other ``k`` values have a lower cost.

    Args:
        image: a path, a Pillow image, or an array of shape (h, w) or (h, w, channels). Of 2 or 4
            channels, the last is alpha. NaN and masked pixels are left out.
        k: how many segments. An image with fewer distinct values gets one for each.
        method: "kmeans" or "kmedians".
        gray: turn a colour image grey first.
        alpha: if False, a channel that would be taken for alpha is a band like the others.
        variable: the array to take from a .mat or .npz file.
        n_init, random_state: as for ``KMeans``. Grey levels need neither.
        device: as for ``KMeans``.
    """
    k, algorithm = positive_integer("k", k), ALGORITHMS[one_of("method", method, METHODS)]
    devices.check(device)
    picture = as_picture(image, flag("gray", gray), flag("alpha", alpha), variable)
    pixels = picture.pixels
    rows = pixels.reshape(pixels.shape[0] * pixels.shape[1], -1)
    visible = slice(None) if picture.hidden is None else ~picture.hidden.ravel()
    rows = rows[visible]
    found = distinct(rows) if _has_repeats(rows, k) else None
    if found and len(found.values) < k:
        k = len(found.values)
        message = f"The image has only {count(k, 'distinct value')}, so each is a segment."
        warnings.warn(message, ClusteringWarning, stacklevel=2)

    model = algorithm.estimator(k, n_init=n_init, random_state=random_state, device=device)
    if rows.shape[1] <= 3:  # On photographs, refinement saves under 1% for half as long again.
        model.set_params(**PLAIN_LLOYD)
    if found and all((band == found.values[:, 0]).all() for band in found.values.T[1:]):
        model.set_params(init=_grey_optimum(found, k, algorithm.center == "median"))
    elif found and rows.shape[1] <= 3 and len(found.values) > _CELLS_PER_SIDE**3:
        model.set_params(init=_coarse_centers(model, found))
    values, counts = (found.values, found.counts) if found else (rows, None)
    model.fit(values, sample_weight=counts)

    order = model.cluster_centers_.sum(axis=1).argsort(kind="stable")
    segments = order.argsort().astype(np.int32)[model.labels_]
    labels = take_rows(segments, found.places) if found else segments
    if picture.hidden is not None:
        labels, of_visible = np.full(picture.hidden.size, -1, np.int32), labels
        labels[visible] = of_visible
    labels = labels.reshape(pixels.shape[:2])
    centers = model.cluster_centers_[order].reshape(k, *pixels.shape[2:])
    palette = _palette(centers, picture)
    # Label -1 takes the last entry, so that what was hidden is not carried into the result.
    blank = np.full_like(palette[:1], picture.nodata or 0)
    painted = take_rows(np.concatenate([palette, blank]), labels)
    return Segmentation(
        labels=labels,
        palette=palette,
        image=painted if picture.alpha is None else np.dstack([painted, picture.alpha]),
        original=pixels if picture.alpha is None else np.dstack([pixels, picture.alpha]),
        centers=centers,
        sizes=np.bincount(segments, counts, k).astype(np.int64),
        inertia=model.inertia_,
        n_distinct=len(found.values) if found else None,
        device=model.device_,
        profile=picture.stored.profile,
        bands=picture.band_names,
        nodata=picture.nodata,
        geotags=picture.stored.geotags,
    )


def _has_repeats(rows: np.ndarray, k: int) -> bool:
    """Whether to fit the distinct values. In many bands, few pixels are alike."""
    step = len(rows) // max(_SAMPLED_PIXELS, 2 * k)
    if rows.shape[1] <= 3 or step < 2:
        return True
    sample = rows[::step]
    return 2 * len(distinct(sample).values) < len(sample)


def _palette(centers: np.ndarray, picture: Picture) -> np.ndarray:
    """A centre that rounds to the no-data value takes the next one, or its pixels would vanish."""
    palette = in_dtype(centers, picture.pixels.dtype)
    if picture.nodata is not None and (clashes := palette == picture.nodata).any():
        taken = palette[clashes]
        palette[clashes] = np.nextafter(taken, np.inf) if taken.dtype.kind == "f" else taken + 1
    return palette


def _coarse_centers(model: LloydModel, found: Distinct) -> np.ndarray | str:
    """A fit on the cells of a coarse grid, which does the seeding and most of the iterations."""
    channels, lowest = found.values.T, float(found.values.min())
    scale = (_CELLS_PER_SIDE - 1) / (float(found.values.max()) - lowest)
    scaled = gather(lambda each: ((each.astype(float) - lowest) * scale).astype(np.uint8), channels)
    cells, counts = distinct(np.stack(scaled).T).places, found.counts.astype(float)
    weights, *sums = gather(lambda each: np.bincount(cells, each * counts), [1, *channels])
    if len(weights) < _CELLS_PER_CLUSTER * model.n_clusters:
        return "k-means++"
    means = np.column_stack(sums)
    params = model.get_params()
    if params["n_init"] == "auto":
        params["n_init"] = _COARSE_STARTS
    coarse = type(model)(**params)
    return coarse.fit(means / weights[:, None], sample_weight=weights).cluster_centers_


def _grey_optimum(found: Distinct, k: int, medians: bool) -> np.ndarray:
    """Centres that a fit cannot better. It only labels the levels, on the device asked for."""
    with critical_section():
        from gpukmeans.segmentation.optimal_levels import optimal_centers

    centers = optimal_centers(found.values[:, 0].astype(np.float64), found.counts, k, medians)
    return np.repeat(centers[:, None], found.values.shape[1], axis=1)
