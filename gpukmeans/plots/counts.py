"""How many rows each cluster has, and of which classes."""

from typing import Any

import numpy as np

from gpukmeans import metrics
from gpukmeans.errors import InputError, Parameter
from gpukmeans.plots.clustering import Clustering
from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.grids import MOST_CLUSTERS, draw_grid, grid_width, name_clusters
from gpukmeans.plots.groups import Groups
from gpukmeans.plots.style import styled

_MOST_CLASSES = 50


@styled()
def table(clustering: Clustering) -> Figure:
    """The count of each true class in each cluster, with clusters ordered by their majority."""
    if (classes := clustering.classes) is None:
        raise InputError(
            "The class-by-cluster table needs true classes. Give ",
            Parameter("y"),
            ", or plot the sizes.",
        )
    height = 2 + 0.35 * min(len(classes.values), 25)
    figure = new_figure(grid_width(clustering.clusters), height, clustering.title)
    draw_table(figure.subplots(), classes, clustering.clusters)
    return figure


@styled()
def sizes(clustering: Clustering) -> Figure:
    """A bar for the rows in each cluster."""
    figure = new_figure(min(grid_width(clustering.clusters), 11), 4, clustering.title)
    draw_sizes(figure.subplots(), clustering.clusters)
    return figure


def draw_table(ax: Any, classes: Groups, clusters: Groups) -> None:
    lines, shown = classes.largest(_MOST_CLASSES), clusters.largest(MOST_CLUSTERS)
    members, n_classes = clusters.members(), len(classes.values)
    counts = np.array([np.bincount(classes.codes[members[i]], minlength=n_classes) for i in shown])
    order = np.lexsort((-counts.max(axis=1), counts.argmax(axis=1)))
    shown, counts = shown[order], counts[order].T[lines]
    texts = [[str(count or "") for count in line] for line in counts]
    names = [classes.name(each) for each in lines]
    draw_grid(ax, counts / clusters.sizes[shown], texts, names, clusters, shown)
    ax.set_ylabel("true class" + classes.cut_note(len(lines)))
    pair = classes.codes, clusters.codes
    ax.set_title(f"Purity {metrics.purity(*pair):.1%}, accuracy {metrics.accuracy(*pair):.1%}")


def draw_sizes(ax: Any, clusters: Groups) -> None:
    shown = clusters.largest(MOST_CLUSTERS)
    ax.bar(range(len(shown)), clusters.sizes[shown], color=clusters.colors[shown])
    name_clusters(ax, clusters, shown)
    ax.set(title="Rows in each cluster", xlim=(-0.6, len(shown) - 0.4))
    ax.locator_params(axis="y", integer=True)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.grid(axis="y")
