"""The overview, and figures by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gpukmeans.errors import InputError, Parameter
from gpukmeans.inputs.parameters import one_of
from gpukmeans.plots.centers import centers, draw_centers
from gpukmeans.plots.clustering import Clustering
from gpukmeans.plots.convergence import convergence
from gpukmeans.plots.counts import draw_sizes, draw_table, sizes, table
from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.grids import MOST_CLUSTERS
from gpukmeans.plots.mosaics import mosaic
from gpukmeans.plots.projections import draw_points, lda, map_view, on_map, pca, principal_view
from gpukmeans.plots.silhouettes import (
    NO_SILHOUETTES,
    draw_silhouettes,
    has_silhouettes,
    silhouette,
)
from gpukmeans.plots.style import styled


@styled()
def overview(clustering: Clustering) -> Figure:
    """The PCA or the map, the silhouettes, the centres, and the table or the sizes."""
    classes, clusters = clustering.classes, clustering.clusters
    view = principal_view(clustering, 2)
    above = [partial(draw_points, view=view, groups=clusters, title="Clusters")]
    if classes is not None:
        above.insert(0, partial(draw_points, view=view, groups=classes, title="True classes"))
    if clustering.place and not view.is_map:
        above.append(partial(draw_points, view=map_view(clustering), groups=clusters, title="Map"))
    widths = [3.0] * len(above)
    if has_silhouettes(clustering):
        above.append(partial(draw_silhouettes, clustering=clustering))
        widths.append(2.2)
    figure = new_figure(13 if len(clusters.values) <= 20 else 16, 9.4, clustering.title)
    halves: Any = figure.subfigures(2, 1)
    top = halves[0].subplots(1, len(above), width_ratios=widths, squeeze=False)[0]
    for draw_panel, ax in zip(above, top, strict=True):
        draw_panel(ax)
    left, right = halves[1].subplots(1, 2, width_ratios=[1 if classes else 1.7, 1])
    draw_centers(left, clustering)
    if classes is None:
        draw_sizes(right, clusters)
    else:
        draw_table(right, classes, clusters)
    return figure


_FIGURES: dict[str, Callable[[Clustering], Figure]] = {
    "overview": overview,
    "mosaic": mosaic,
    "centers": centers,
    "pca": pca,
    "pca3d": partial(pca, dims=3),
    "lda": lda,
    "lda-clusters": partial(lda, fitted_to="clusters"),
    "map": on_map,
    "silhouette": silhouette,
    "table": table,
    "sizes": sizes,
    "convergence": convergence,
}
KINDS = tuple(_FIGURES)


def draw(kind: str, clustering: Clustering) -> Figure:
    """The figure that one of ``KINDS`` names."""
    return _FIGURES[one_of("kind", kind, KINDS)](clustering)


def wants_costs(kind: str) -> bool:
    """Whether the figure shows the events of ``progress.follow(listener, costs=True)``."""
    return kind == "convergence"


def check_kind(
    kind: str, *, n_clusters: int, has_classes: bool, has_images: bool, has_costs: bool = True
) -> None:
    """Raise InputError before a fit if its result could not be drawn as ``kind``.

    ``has_costs`` is false for a fit that never measures the cost of all rows as it goes.
    """
    by_clusters = kind == "lda-clusters" or (kind == "lda" and not has_classes)
    if one_of("kind", kind, KINDS) == "mosaic" and not has_images:
        raise InputError("A mosaic needs images, and these rows are not. Plot 'centers' instead.")
    if kind == "table" and not has_classes:
        raise InputError(
            "The table needs true classes. Give them with ",
            Parameter("y"),
            ", or plot 'sizes' instead.",
        )
    if kind == "convergence" and not has_costs:
        raise InputError("This fit reports no cost as it goes. Plot 'overview' instead.")
    if kind == "silhouette" and not 2 <= n_clusters <= MOST_CLUSTERS:
        raise InputError(NO_SILHOUETTES)
    if by_clusters and n_clusters < 2:
        raise InputError("An LDA plot needs two clusters or more. Plot 'pca' instead.")
