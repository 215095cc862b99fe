"""A photograph in three or four grey levels, by means and by medians."""

from typing import Any

import numpy as np

from gpukmeans.demos.report import Report
from gpukmeans.inputs.parameters import Seed
from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.style import styled
from gpukmeans.segmentation import Segmentation, segment

_TITLE = "Grey values clustered, with each segment painted in one value"
_CASES = {
    "Means, k=3": (3, "kmeans"),
    "Means, k=4": (4, "kmeans"),
    "Medians, k=4": (4, "kmedians"),
}


def run_segment(*, image: Any = None, random_state: Seed = 0, device: str = "auto") -> Report:
    """``image`` is anything that ``segment`` takes. By default, matplotlib's sample portrait."""
    if image is None:
        from matplotlib.cbook import get_sample_data

        image = get_sample_data("grace_hopper.jpg", asfileobj=False)
    results = {
        name: segment(image, k, method=method, gray=True, random_state=random_state, device=device)
        for name, (k, method) in _CASES.items()
    }
    records = [{"case": name, **_measure(result)} for name, result in results.items()]
    return Report("segment", _TITLE, {"scores": records}, _draw(results))


def _measure(result: Segmentation) -> dict[str, Any]:
    errors = _grey(result.original, result).astype(float) - _grey(result.image, result)
    return {
        "levels": tuple(round(level, 3) for level in result.palette.tolist()),
        "error_mean": float(abs(errors).mean()),
        "error_rms": float((errors**2).mean() ** 0.5),
    }


def _grey(image: np.ndarray, result: Segmentation) -> np.ma.MaskedArray:
    """Without the alpha channel, and without the pixels that it hides."""
    return np.ma.masked_array(np.atleast_3d(image)[..., 0], result.labels < 0)


@styled()
def _draw(results: dict[str, Segmentation]) -> Figure:
    first = next(iter(results.values()))
    pictures = {"Original": first.original} | {name: each.image for name, each in results.items()}
    original = _grey(first.original, first)
    height, width = original.shape
    figure = new_figure(11, 0.7 + min(2.6 * height / width, 7), _TITLE)
    for ax, (name, picture) in zip(figure.subplots(1, 4), pictures.items(), strict=True):
        ax.imshow(_grey(picture, first), cmap="gray", vmin=original.min(), vmax=original.max())
        ax.set_title(name)
        ax.set_axis_off()
    return figure
