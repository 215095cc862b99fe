"""The scores of ``choose_k`` against k."""

import numpy as np

from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.style import MUTED, palette, styled
from gpukmeans.workflows.choosing import Choice


@styled()
def k_scores(choice: Choice, title: str = "") -> Figure:
    """A panel for each score, with a ring at the k that it prefers."""
    figure = new_figure(11, 4, title)
    line, ring = palette(2)
    by_variance = choice.picks["calinski_harabasz"]
    panels = [
        ("Elbow", "inertia", choice.inertia, choice.elbow),
        ("Silhouette", "mean silhouette", choice.silhouette, choice.best),
        ("Calinski-Harabasz", "variance ratio", choice.calinski_harabasz, by_variance),
    ]
    for ax, (name, unit, scores, pick) in zip(figure.subplots(1, 3), panels, strict=True):
        ax.axvline(choice.best, color=MUTED, lw=0.8, ls=":")
        ax.plot(choice.ks, scores, "o-", color=line, lw=1.6, ms=3.5)
        if pick is not None:
            ax.plot(pick, scores[np.searchsorted(choice.ks, pick)], "o", c=ring, ms=11, mfc="none")
        ax.set(title=f"{name}: {f'k={pick}' if pick else 'none'}", xlabel="k", ylabel=unit)
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        ax.yaxis.set_major_formatter("{x:.5g}")
        ax.grid(axis="y")
    figure.supxlabel(" ".join(choice.recommendation), x=0.01, ha="left", size=9, wrap=True)
    return figure
