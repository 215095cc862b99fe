"""Cost against time for the `index` rows, as docs/many-clusters.md shows it."""

from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from bench.results import Entry, Results

_OURS = {
    "index-hierarchical": "quick",
    "index-minibatch": "mini-batches",
    "index-default": "default",
}
_OUR_COLOR, _PEER_COLOR = "#0072b2", "#d55e00"


def plot_indexes(results: Results, path: Path) -> None:
    """One panel for each data set and k. Costs are shown as the excess over the panel's lowest."""
    panels: dict[str, dict[str, Entry]] = defaultdict(dict)
    for row in results.rows:
        job, *words = row.name.split()
        if job in _OURS:
            entries = {_OURS[job]: row.ours} | {peer.name: peer for peer in row.peers}
            panels[f"{words[0]}, {words[-1]}"] |= {
                name: each for name, each in entries.items() if each.seconds
            }

    n_rows = -(-len(panels) // 2)
    figure = Figure((9, 3.2 * n_rows), layout="constrained")
    for number, (title, entries) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(n_rows, 2, number, title=title, xscale="log")
        lowest = min(each.quality["cost"] for each in entries.values())
        for name, each in entries.items():
            point = each.seconds, 100 * (each.quality["cost"] / lowest - 1)
            color = _OUR_COLOR if name in _OURS.values() else _PEER_COLOR
            axes.plot(*point, "o", color=color)
            axes.annotate(name, point, (6, 4), textcoords="offset points", color=color)
        axes.margins(0.3, 0.15)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set(xlabel="Seconds", ylabel="Cost above the lowest, %")
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle("gpukmeans in blue, and each peer's default in orange. Lower left is better.")
    figure.savefig(path, dpi=100)
