"""How well each row fits its cluster (Rousseeuw, 1987)."""

from typing import Any

import numpy as np

from gpukmeans import metrics
from gpukmeans.errors import InputError
from gpukmeans.plots.clustering import Clustering
from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.grids import MOST_CLUSTERS
from gpukmeans.plots.style import INK, styled

NO_SILHOUETTES = (
    f"A silhouette plot needs 2 to {MOST_CLUSTERS} clusters, and more rows than clusters. "
    "Plot 'sizes' instead."
)

_SAMPLE_SIZE = 2000
_FEWEST_FROM_A_CLUSTER = 20


@styled()
def silhouette(clustering: Clustering) -> Figure:
    """A band for each cluster, as thick as its share, of its rows' silhouettes in order."""
    if not has_silhouettes(clustering):
        raise InputError(NO_SILHOUETTES)
    figure = new_figure(5.6, 5, clustering.title)
    draw_silhouettes(figure.subplots(), clustering)
    return figure


def has_silhouettes(clustering: Clustering) -> bool:
    return 2 <= len(clustering.clusters.values) <= min(MOST_CLUSTERS, clustering.X.shape[0] - 1)


def draw_silhouettes(ax: Any, clustering: Clustering) -> None:
    clusters, n_rows = clustering.clusters, clustering.X.shape[0]
    shares, rng = clusters.sizes / n_rows, np.random.default_rng(0)
    counts = np.maximum(np.ceil(shares * _SAMPLE_SIZE), _FEWEST_FROM_A_CLUSTER).astype(int)
    drawn = zip(clusters.members(), counts, strict=True)
    sample = np.sort(np.concatenate([rng.permutation(rows)[:most] for rows, most in drawn]))
    codes = clusters.codes[sample]
    scores = metrics.silhouette_samples(
        clustering.features[sample], codes, metric=clustering.metric, device=clustering.device
    )
    # A tiny cluster still needs room for its name.
    heights = np.maximum(shares, 0.025)
    tops = np.cumsum(heights + 0.015) - heights
    for cluster, (top, height) in enumerate(zip(tops, heights, strict=True)):
        own, color = -np.sort(-scores[codes == cluster]), clusters.colors[cluster]
        edges = np.linspace(top, top + height, len(own) + 1)
        ax.fill_betweenx(edges, np.append(own, own[-1]), step="post", color=color, lw=0)
    mean = shares @ (np.bincount(codes, scores) / np.bincount(codes))
    ax.axvline(mean, color=INK, lw=0.8, ls="--")
    names = [clusters.name(each) for each in range(len(shares))]
    ax.set_yticks(tops + heights / 2, names, size=9 if len(names) <= 25 else 5)
    which = " (sampled)" if len(sample) < n_rows else ""
    ax.set(title=f"Silhouettes, mean {mean:.2f}{which}", ylabel="cluster")
    ax.set(xlabel="0: between clusters, 1: well inside its own")
    ax.set(xlim=(min(scores.min(), 0) - 0.02, 1), ylim=(tops[-1] + heights[-1] + 0.015, 0))
    ax.grid(axis="x")
