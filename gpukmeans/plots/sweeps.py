"""The runs of a sweep."""

import math
from typing import Any

import numpy as np

from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.style import FAINT, palette, styled
from gpukmeans.workflows.sweeping import Sweep

_MOST_TICKS = 12


@styled()
def sweep(result: Sweep, title: str = "") -> Figure:
    """Purity run by run, and purity and time against the number of rows."""
    methods = list(dict.fromkeys(run.method for run in result.runs))
    colors = dict(zip(methods, palette(len(methods)), strict=True))
    figure = new_figure(11, 7, title)
    axes = figure.subplot_mosaic([["runs", "runs"], ["purity", "time"]])
    _draw_runs(axes["runs"], result, colors)
    summary = result.summary()
    for method, color in colors.items():
        own = [record for record in summary if record["method"] == method]
        n, mean, worst, best, seconds = (
            [record[key] for record in own]
            for key in ("n_samples", "purity_mean", "purity_min", "purity_max", "seconds_mean")
        )
        axes["purity"].vlines(n, worst, best, color=color, alpha=0.3, lw=4)
        axes["purity"].plot(n, mean, "o-", color=color, ms=4, label=method)
        axes["time"].plot(n, seconds, "o-", color=color, ms=4)
    axes["purity"].set_title("Mean purity, with the worst and the best")
    axes["time"].set(title="Mean seconds for a run", yscale="log")
    for ax in axes.values():
        ax.grid(axis="y")
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    _plain_numbers(axes["time"].yaxis)
    for ax in (axes["purity"], axes["time"]):
        ax.set_xlabel("rows")
        ax.xaxis.set_major_formatter("{x:,.0f}")
        if summary[-1]["n_samples"] > 20 * summary[0]["n_samples"]:
            ax.set_xscale("log")
            _plain_numbers(ax.xaxis)
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def _draw_runs(ax: Any, result: Sweep, colors: dict[str, np.ndarray]) -> None:
    sizes = sorted({run.n_samples for run in result.runs})
    for (n, method), runs in result.groups().items():
        places = sizes.index(n) + 0.9 * ((np.arange(len(runs)) + 0.5) / len(runs) - 0.5)
        purities = [run.purity for run in runs]
        ax.plot(places, purities, color=colors[method], lw=0.6, alpha=0.4)
        ax.plot(places, purities, "o", color=colors[method], ms=4 if len(runs) < 30 else 2)
    for place in range(1, len(sizes)):
        ax.axvline(place - 0.5, color=FAINT, lw=0.8)
    step = math.ceil(len(sizes) / _MOST_TICKS)
    ax.set_xticks(range(0, len(sizes), step), [f"{n:,} rows" for n in sizes[::step]])
    ax.set(title="Purity run by run", xlim=(-0.5, len(sizes) - 0.5))


def _plain_numbers(axis: Any) -> None:
    """A logarithmic axis labels itself in mathtext, which is turned off."""
    from matplotlib.ticker import LogLocator, NullLocator

    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    axis.set_major_formatter("{x:,.8g}")
    axis.set_minor_locator(NullLocator())
