"""Many small images in one picture."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpukmeans.errors import InputError, Parameter
from gpukmeans.inputs.parameters import positive_integer
from gpukmeans.plots.clustering import Clustering, as_floats, rows_and_shape
from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.grids import MOST_CLUSTERS
from gpukmeans.plots.style import styled

_ACROSS = 20
_LINES_IN_A_BLOCK = 20
_LONGEST_SIDE = 128


@styled()
def images(
    X: Any, image_shape: Sequence[int] | None = None, *, count: int = 200, title: str = ""
) -> Figure:
    """The first ``count`` inputs, in reading order."""
    rows, shape = rows_and_shape(X, image_shape)
    tiles = as_tiles(rows[: positive_integer("count", count)], shape)
    sheet = _sheet([tiles[start : start + _ACROSS] for start in range(0, len(tiles), _ACROSS)])
    figure = new_figure(9, 0.5 + min(8.8 * sheet.shape[0] / sheet.shape[1], 12), title)
    ax = figure.subplots()
    ax.imshow(sheet)
    ax.set_axis_off()
    return figure


@styled()
def mosaic(clustering: Clustering) -> Figure:
    """A line of inputs for each cluster, drawn at random from its members."""
    clusters, rng = clustering.clusters, np.random.default_rng(0)
    shown, members = clusters.largest(MOST_CLUSTERS), clusters.members()
    n_blocks = math.ceil(len(shown) / _LINES_IN_A_BLOCK)
    across, down = _ACROSS if n_blocks == 1 else 10, math.ceil(len(shown) / n_blocks)
    picks = [rng.permutation(members[each])[:across] for each in shown]
    tiles = as_tiles(clustering.X[np.concatenate(picks)], clustering.image_shape)
    lines = np.split(tiles, np.cumsum([len(each) for each in picks])[:-1])
    width = 9 if n_blocks == 1 else 4 * n_blocks
    pitch = min((width / n_blocks - 0.6) / across * tiles.shape[1] / tiles.shape[2], 0.8)
    figure = new_figure(width, 0.9 + pitch * down, clustering.title)
    for block, ax in enumerate(figure.subplots(1, n_blocks, squeeze=False)[0]):
        part = slice(block * down, (block + 1) * down)
        sheet = _sheet(lines[part])
        step, places = len(sheet) / len(shown[part]), np.arange(len(shown[part])) + 0.5
        ax.imshow(sheet)
        ax.barh(places * step - 1, -step / 4, step * 0.9, -1.5, color=clusters.colors[shown[part]])
        ax.set_yticks(places * step - 1, [clusters.name(each) for each in shown[part]])
        ax.set(xticks=[], xlim=(-step / 4 - 1.5, sheet.shape[1]), ylim=(down * step, -1))
        ax.set_frame_on(False)
        ax.tick_params(length=0)
    figure.axes[0].set_title("Members of each cluster" + clusters.cut_note(len(shown)))
    return figure


def as_tiles(rows: Any, shape: tuple[int, ...] | None) -> np.ndarray:
    """RGB images from 0 to 1, all on one scale, whatever the range of the rows."""
    if shape is None:
        raise InputError(
            "These rows are not images. Give their ",
            Parameter("image_shape"),
            ", or choose another plot.",
        )
    stride = math.ceil(max(shape[:2]) / _LONGEST_SIDE)
    tiles = as_floats(rows).reshape(-1, *shape[:2], math.prod(shape[2:]))[:, ::stride, ::stride]
    tiles = tiles[..., :3] if tiles.shape[3] >= 3 else tiles[..., :1].repeat(3, axis=3)
    return (tiles - tiles.min()) / (np.ptp(tiles) or 1)


def _sheet(lines: Sequence[np.ndarray]) -> np.ndarray:
    height, width = lines[0].shape[1:3]
    sheet = np.ones((len(lines), height + 1, max(map(len, lines)), width + 1, 3))
    for place, line in enumerate(lines):
        sheet[place, :height, : len(line), :width] = line.swapaxes(0, 1)
    return sheet.reshape(len(lines) * (height + 1), -1, 3)
