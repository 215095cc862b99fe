"""Figures of a clustering. They need no display, and matplotlib is imported on first use.

>>> result = plots.Clustering(X, model.labels_, y, image_shape=(28, 28))
>>> plots.save(plots.overview(result), "overview.png")
"""

from gpukmeans.plots.centers import centers
from gpukmeans.plots.choice import k_scores
from gpukmeans.plots.clustering import Clustering
from gpukmeans.plots.comparison import device_times
from gpukmeans.plots.convergence import convergence
from gpukmeans.plots.counts import sizes, table
from gpukmeans.plots.kinds import KINDS, check_kind, draw, overview, wants_costs
from gpukmeans.plots.mosaics import images, mosaic
from gpukmeans.plots.projections import lda, on_map, pca, scatter
from gpukmeans.plots.report import report
from gpukmeans.plots.silhouettes import silhouette
from gpukmeans.plots.sweeps import sweep
from gpukmeans.plots.writing import check_path, figure_writer, save

__all__ = [
    "KINDS",
    "Clustering",
    "centers",
    "check_kind",
    "check_path",
    "convergence",
    "device_times",
    "draw",
    "figure_writer",
    "images",
    "k_scores",
    "lda",
    "mosaic",
    "on_map",
    "overview",
    "pca",
    "report",
    "save",
    "scatter",
    "silhouette",
    "sizes",
    "sweep",
    "table",
    "wants_costs",
]
