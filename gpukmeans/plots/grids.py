"""Tables of coloured cells, with a column for each cluster."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpukmeans.plots.groups import Groups
from gpukmeans.plots.style import INK

MOST_CLUSTERS = 60


def draw_grid(
    ax: Any,
    shades: np.ndarray,
    texts: Sequence[Sequence[str]],
    lines: Sequence[str],
    clusters: Groups,
    shown: np.ndarray,
    *,
    signed: bool = False,
) -> Any:
    """``shades`` run from 0 to 1, or from -1 if ``signed``. Cells have text where it fits."""
    image = ax.imshow(
        shades, cmap="RdBu_r" if signed else "Blues", vmin=-int(signed), vmax=1, aspect="auto"
    )
    across, down = (
        ax.get_position().size * ax.figure.bbox.size / ax.figure.dpi * 72 / shades.shape[::-1]
    )
    longest = max(len(text) for line in texts for text in line)
    if (size := min(9, 1.3 * across / longest, 0.7 * down)) >= 5:
        for (row, column), shade in np.ndenumerate(shades):
            color = "white" if abs(shade) > 0.6 else INK
            ax.text(column, row, texts[row][column], ha="center", va="center", size=size, c=color)
    ax.set_yticks(range(len(lines)), lines, size=min(9, max(5, 0.8 * down)))
    ax.bar(range(len(shown)), len(lines) / 40, 0.9, len(lines) - 0.5, color=clusters.colors[shown])
    ax.set(xlim=(-0.5, len(shown) - 0.5), ylim=(len(lines) * 1.025 - 0.5, -0.5), frame_on=False)
    name_clusters(ax, clusters, shown)
    return image


def name_clusters(ax: Any, clusters: Groups, shown: np.ndarray) -> None:
    names, crowded = [clusters.name(each) for each in shown], len(shown) > 25
    upright = crowded or max(map(len, names)) > 3
    ax.set_xticks(range(len(shown)), names, size=6.5 if crowded else 9, rotation=90 * upright)
    ax.set_xlabel("cluster" + clusters.cut_note(len(shown)))
    ax.tick_params(length=0)


def grid_width(clusters: Groups) -> float:
    return float(np.clip(2.5 + 0.5 * len(clusters.values), 6.5, 16))
