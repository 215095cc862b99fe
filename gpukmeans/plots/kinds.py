"""The overview, and figures by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gpukmeans.errors import InputError, Parameter
from gpukmeans.inputs.parameters import one_of
from gpukmeans.plots.centers import centers, draw_centers
from gpukmeans.plots.clustering import Clustering
from gpukmeans.plots.convergence import convergence, draw_convergence, traces
from gpukmeans.plots.counts import draw_sizes, draw_table, sizes, table
from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.mosaics import mosaic
from gpukmeans.plots.projections import draw_points, lda, pca, principal_view
from gpukmeans.plots.style import styled


@styled()
def overview(clustering: Clustering) -> Figure:
    """The PCA, the centres, the table or the sizes, and the convergence if it was recorded."""
    classes, clusters = clustering.classes, clustering.clusters
    view, found = principal_view(clustering, 2), traces(clustering.events)
    figure = new_figure(13 if len(clusters.values) <= 20 else 16, 8.8, clustering.title)
    halves: Any = figure.subfigures(2, 1, height_ratios=[1.15, 1])
    widths = [3] * (1 if classes is None else 2) + [2] * bool(found)
    top = halves[0].subplots(1, len(widths), width_ratios=widths, squeeze=False)[0]
    left, right = halves[1].subplots(1, 2)
    draw_centers(left, clustering)
    if classes is None:
        draw_points(top[0], view, clusters, "Clusters")
        draw_sizes(right, clusters)
    else:
        draw_points(top[0], view, classes, "True classes")
        draw_points(top[1], view, clusters, "Clusters")
        draw_table(right, classes, clusters)
    if found:
        draw_convergence(top[-1], found)
    return figure


_FIGURES: dict[str, Callable[[Clustering], Figure]] = {
    "overview": overview,
    "mosaic": mosaic,
    "centers": centers,
    "pca": pca,
    "pca3d": partial(pca, dims=3),
    "lda": lda,
    "lda-clusters": partial(lda, fitted_to="clusters"),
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
    return kind in ("overview", "convergence")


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
    if by_clusters and n_clusters < 2:
        raise InputError("An LDA plot needs two clusters or more. Plot 'pca' instead.")
