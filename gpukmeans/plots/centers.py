"""Each cluster's centre: an image, or a profile over the columns of a table."""

import math
from typing import Any

import numpy as np

from gpukmeans.metrics import contingency
from gpukmeans.plots.clustering import Clustering, as_floats, spread
from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.grids import MOST_CLUSTERS, draw_grid, grid_width
from gpukmeans.plots.groups import Groups
from gpukmeans.plots.mosaics import as_tiles
from gpukmeans.plots.style import short, styled
from gpukmeans.workflows.profiles import Profile

DEVIATIONS = 2
"""The effect that gets a heat map's deepest colour."""

_MOST_IMAGES = 100
_MOST_COLUMNS = 20


@styled()
def centers(clustering: Clustering) -> Figure:
    """The centres as images or, for a table, how far each lies from the mean of each column."""
    if clustering.image_shape is None:
        profile = clustering.is_table and clustering.profile
        n_lines = len(profile.strongest(_MOST_COLUMNS)) if profile else clustering.X.shape[1]
        height = 2 + 0.35 * min(n_lines, _MOST_COLUMNS)
        figure = new_figure(grid_width(clustering.clusters) + 1.5, height, clustering.title)
    else:
        across, down = _layout(min(len(clustering.clusters.values), _MOST_IMAGES))
        figure = new_figure(9, 0.8 + min(10.4 * down / across, 10), clustering.title)
    draw_centers(figure.subplots(), clustering)
    return figure


def draw_centers(ax: Any, clustering: Clustering) -> None:
    title = "Cluster means" if clustering.given_centers is None else "Centres"
    if clustering.image_shape:
        _draw_images(ax, clustering, title)
    elif clustering.is_table and clustering.profile:
        _draw_profile(ax, clustering.profile, clustering.clusters)
    else:
        _draw_columns(ax, clustering, title)


def _draw_images(ax: Any, clustering: Clustering, title: str) -> None:
    clusters, classes = clustering.clusters, clustering.classes
    shown = clusters.largest(_MOST_IMAGES)
    captions = [clusters.name(each) for each in shown]
    if classes is not None:
        majority = contingency(classes.codes, clusters.codes).majority().classes
        shown = shown[np.argsort(majority[shown], kind="stable")]
        captions = [f"{clusters.name(i)} ({short(classes.name(majority[i]), 9)})" for i in shown]
        title += ", by cluster (and majority class)"
    tiles = as_tiles(clustering.centers(shown), clustering.image_shape)
    (across, down), height = _layout(len(shown)), tiles.shape[1] / tiles.shape[2]
    row, column = np.divmod(np.arange(len(shown)), across)
    lefts, tops = column * 1.08, row * (height + 0.38)
    for tile, caption, left, top in zip(tiles, captions, lefts, tops, strict=True):
        ax.imshow(tile, extent=(left, left + 1, top + height, top))
        size = 9 if across <= 5 else 6
        ax.text(left + 0.5, top + height + 0.22, caption, ha="center", va="center", size=size)
    ax.bar(lefts, 0.08, 1, tops + height, align="edge", color=clusters.colors[shown])
    ax.set(xlim=(0, across * 1.08 - 0.08), ylim=(down * (height + 0.38), 0), anchor="N")
    ax.set_title(title + clusters.cut_note(len(shown)))
    ax.set_axis_off()


def _draw_profile(ax: Any, profile: Profile, clusters: Groups) -> None:
    shown, lines = clusters.largest(MOST_CLUSTERS), profile.strongest(_MOST_COLUMNS)
    labels = clusters.values[shown]
    texts = [[each.text(value) for value in each.values[labels]] for each in lines]
    names = [f"{short(each.name, 30)} ({each.text(each.overall)})" for each in lines]
    _draw_heat_map(ax, np.array([each.effects[labels] for each in lines]), texts, names, clusters)
    for name, each in zip(ax.get_yticklabels(), lines, strict=True):
        name.set_style("normal" if each.used else "italic")
    unused = "" if lines[-1].used else ". Not clustered: in italics"
    ax.set_title(f"Cluster means (and overall){unused}")


def _draw_columns(ax: Any, clustering: Clustering, title: str) -> None:
    shown = clustering.clusters.largest(MOST_CLUSTERS)
    values = clustering.centers(shown)
    contrast = values.std(axis=0) / clustering.units()
    columns = np.sort(np.argsort(-contrast, kind="stable")[:_MOST_COLUMNS])
    rows, values = as_floats(clustering.X[:, columns]), values[:, columns]
    effects = ((values - rows.mean(axis=0)) / spread(rows)).T
    texts = [[_rounded(value) for value in line] for line in values.T]
    names = [short(clustering.column(each)) for each in columns]
    _draw_heat_map(ax, effects, texts, names, clustering.clusters)
    cut = len(columns) < len(contrast)
    ax.set_title(title + (f", in the {len(columns)} columns that differ most" if cut else ""))


def _draw_heat_map(
    ax: Any, effects: np.ndarray, texts: list[list[str]], names: list[str], clusters: Groups
) -> None:
    shown = clusters.largest(MOST_CLUSTERS)
    image = draw_grid(ax, effects / DEVIATIONS, texts, names, clusters, shown, signed=True)
    bar = ax.figure.colorbar(image, ax=ax, pad=0.02, aspect=30, label="deviations from the mean")
    bar.set_ticks([-1, 0, 1], labels=[f"-{DEVIATIONS}", "0", f"+{DEVIATIONS}"])


def _layout(count: int) -> tuple[int, int]:
    across = 5 if count <= 20 else 10
    return across, math.ceil(count / across)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"
