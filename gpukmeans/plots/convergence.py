"""The cost after each iteration."""

import math
from collections.abc import Iterable
from typing import Any

from gpukmeans.errors import InputError
from gpukmeans.plots.clustering import Clustering
from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.style import MUTED, palette, styled
from gpukmeans.progress import Event

Trace = dict[int, float]


@styled()
def convergence(clustering: Clustering) -> Figure:
    """A line for each start of the fit, with the one that ends lowest in front."""
    if not (found := _traces(clustering.events)):
        raise InputError(
            "No iteration's cost was recorded. Fit inside "
            "progress.follow(events.append, costs=True), and give the events."
        )
    figure = new_figure(7, 4.2, clustering.title)
    _draw_traces(figure.subplots(), found)
    return figure


def _traces(events: Iterable[Event]) -> list[Trace]:
    """Each start's cost by iteration. Iterations after a refinement go on with the best start."""
    found: list[Trace] = [{}]
    for event in events:
        if event.stage == "refining" and found[-1]:
            found.sort(key=lambda trace: -trace[max(trace)] if trace else -math.inf)
        elif event.stage == "start":
            found.append({})
        elif event.cost is not None:
            found[-1][event.done] = event.cost
    return [trace for trace in found if trace]


def _draw_traces(ax: Any, found: list[Trace]) -> None:
    best = min(found, key=lambda trace: trace[max(trace)])
    for trace in found:
        if trace is not best:
            ax.plot(list(trace), list(trace.values()), color=MUTED, alpha=0.4, lw=0.9)
    ax.plot(list(best), list(best.values()), "o-", color=palette(1)[0], lw=1.8, markevery=[-1])
    which = f", best of {len(found)} starts" if len(found) > 1 else ""
    ax.set(title=f"Convergence{which}", xlabel="iteration", ylabel="inertia")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.yaxis.set_major_formatter("{x:.4g}")
    ax.grid(axis="y")
