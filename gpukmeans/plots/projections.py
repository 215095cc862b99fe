"""Rows as points in the plane or in space, with true classes beside clusters."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukmeans.core.arrays import to_host
from gpukmeans.errors import InputError, Parameter
from gpukmeans.estimators.lda import LDA
from gpukmeans.estimators.pca import PCA
from gpukmeans.inputs.arrays import as_rows
from gpukmeans.inputs.parameters import one_of
from gpukmeans.plots.clustering import Clustering, as_floats
from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.grids import MOST_CLUSTERS
from gpukmeans.plots.groups import Groups
from gpukmeans.plots.maps import frame_as_map, map_points
from gpukmeans.plots.style import INK, PALE, palette, short, styled

_MOST_POINTS = 60_000
_MOST_IN_LEGEND = 20
_MOST_LOADINGS = 14


class View(NamedTuple):
    """One to three coordinates for each row, and the name of each."""

    points: np.ndarray
    axes: Sequence[str]
    loadings: np.ndarray | None = None
    """For each principal axis, its weight on each feature."""
    is_map: bool = False


def pca(clustering: Clustering, dims: int = 2) -> Figure:
    """The rows along their 2 or 3 principal axes. Rows with no more columns are shown as is."""
    view = principal_view(clustering, dims)
    return _side_by_side(view, clustering.classes, clustering.clusters, clustering.title)


def on_map(clustering: Clustering) -> Figure:
    """The rows by their latitudes and longitudes."""
    view = map_view(clustering)
    return _side_by_side(view, clustering.classes, clustering.clusters, clustering.title)


def lda(clustering: Clustering, fitted_to: str | None = None) -> Figure:
    """The rows along the axes that separate their "classes" (if known) or their "clusters"."""
    classes, clusters = clustering.classes, clustering.clusters
    default = "clusters" if classes is None or len(classes.values) == 1 else "classes"
    fitted_to = one_of("fitted_to", fitted_to or default, ("classes", "clusters"))
    groups = classes if fitted_to == "classes" else clusters
    if groups is None or len(groups.values) == 1:
        raise InputError(f"An LDA plot needs two {fitted_to} or more. Plot the PCA instead.")
    dims = min(2, len(groups.values) - 1, clustering.features.shape[1])
    model = LDA(dims, device=clustering.device).fit(clustering.features, groups.codes)
    view = View(
        model.transform(clustering.features), _axis_names("LD", model.explained_variance_ratio_)
    )
    heading = f"LDA fitted to the {'true classes' if groups is classes else 'clusters'}"
    return _side_by_side(
        view, classes, clusters, ": ".join(filter(None, [heading, clustering.title]))
    )


def scatter(
    points: Any,
    labels: Any = None,
    y: Any = None,
    *,
    axes: Sequence[str] | None = None,
    title: str = "",
) -> Figure:
    """Points that are already projected, by their first three coordinates or fewer."""
    shown = as_floats(to_host(as_rows(points, "points"))[:, :3])
    classes = None if y is None else Groups.of(y, "y", len(shown))
    clusters = None if labels is None else Groups.of(labels, "labels", len(shown))
    view = View(shown, [f"x{place}" for place in range(3)] if axes is None else axes)
    return _side_by_side(view, classes, clusters and clusters.colored_like(classes), title)


def principal_view(clustering: Clustering, dims: int) -> View:
    if dims not in (2, 3):
        raise InputError(Parameter("dims"), f" must be 2 or 3, not {dims!r}.")
    if clustering.is_only_places:
        return map_view(clustering)
    rows = clustering.features
    if rows.shape[1] <= dims or rows.shape[0] == 1:
        places = range(min(rows.shape[1], dims))
        if clustering.is_only_scaled:
            return View(as_floats(clustering.X[:, :dims]), list(map(clustering.column, places)))
        names = [f"{clustering.feature(place)}, as prepared" for place in places]
        return View(as_floats(rows[:, :dims]), names)
    model = PCA(min(dims, rows.shape[0]), device=clustering.device).fit(rows)
    axes = _axis_names("PC", model.explained_variance_ratio_)
    if clustering.feature_names is None or clustering.image_shape:
        return View(model.transform(rows), axes)
    if dims == 2:
        meanings = (_meaning(weights, clustering) for weights in model.components_)
        axes = list(map("{}: {}".format, axes, meanings))
    return View(model.transform(rows), axes, model.components_)


def map_view(clustering: Clustering) -> View:
    if clustering.place is None:
        raise InputError("A map needs a latitude and a longitude as features. Plot 'pca' instead.")
    return View(map_points(*as_floats(clustering.X[:, list(clustering.place)]).T), (), is_map=True)


def draw_loadings(ax: Any, view: View, clustering: Clustering) -> None:
    """Bars for the weights of the features that count most in the view's axes."""
    weights = np.asarray(view.loadings)
    shown = np.argsort(-abs(weights).max(axis=0), kind="stable")[:_MOST_LOADINGS]
    for place, (own, axis) in enumerate(zip(weights, view.axes, strict=True)):
        bars = np.arange(len(shown)) + 0.38 * place - 0.19
        ax.barh(bars, own[shown], 0.36, color=(INK, PALE)[place], label=axis.partition(":")[0])
    ax.set_yticks(range(len(shown)), [short(clustering.feature(each), 28) for each in shown])
    total = weights.shape[1]
    which = f" ({len(shown)} of {total:,} features)" if len(shown) < total else ""
    ax.set(title=f"Loadings{which}", xlabel="weight in the axis", ylim=(len(shown) - 0.4, -0.6))
    ax.figure.legend(loc="outside lower right", ncols=2)
    ax.grid(axis="x")


def draw_points(ax: Any, view: View, groups: Groups | None, title: str) -> None:
    if not (finite := np.isfinite(view.points).all(axis=1)).all():
        raise InputError(
            f"Row {finite.argmin()}, counting from 0, has a missing or infinite value, so it "
            "cannot be drawn. Fill it, or leave it out."
        )
    n_rows, dims = view.points.shape
    rng = np.random.default_rng(0)
    # In a shuffled order, no group is painted over all the others.
    shown = rng.permutation(n_rows)[:_MOST_POINTS]
    points = np.c_[view.points, rng.random(n_rows)] if dims == 1 else view.points
    ax.scatter(
        *points[shown].T,
        c=palette(1) if groups is None else groups.colors[groups.codes[shown]],
        s=np.clip(1000 / len(shown) ** 0.58, 1.5, 28),
        alpha=0.8,
        linewidths=0,
        rasterized=len(shown) > 2000,
        **({"depthshade": False} if dims == 3 else {}),
    )
    ax.set_title(title + (f" ({len(shown):,} of {n_rows:,} rows)" if len(shown) < n_rows else ""))
    for axis, name in zip("xyz"[:dims], view.axes, strict=False):
        ax.set(**{f"{axis}label": short(name, 60)})
    ax.locator_params(nbins=4 if dims == 3 or view.is_map else 6)
    if view.is_map:
        frame_as_map(ax, points)
    if dims == 1:
        ax.set(yticks=[], ylim=(-0.3, 1.3), ylabel="spread out at random")
    if dims == 3:
        ax.set_box_aspect((1, 1, 0.95), zoom=0.98)
        ax.view_init(elev=18, azim=-70)
        ax.tick_params(labelsize=7, pad=0)
        for each in (ax.xaxis, ax.yaxis, ax.zaxis):
            each.set_pane_color("#fafbfc")
    if groups is not None:
        _name_groups(ax, points, groups)


@styled()
def _side_by_side(
    view: View, classes: Groups | None, clusters: Groups | None, title: str
) -> Figure:
    named = {"True classes": classes, "Clusters": clusters}
    panels = [name for name, groups in named.items() if groups is not None] or [""]
    figure = new_figure(1.5 + 5 * len(panels), 5.4, title)
    options = {"projection": "3d", "computed_zorder": False} if view.points.shape[1] == 3 else {}
    for place, name in enumerate(panels, 1):
        ax = figure.add_subplot(1, len(panels), place, **options)
        draw_points(ax, view, named.get(name), name)
    return figure


def _name_groups(ax: Any, points: np.ndarray, groups: Groups) -> None:
    """Short names sit on their groups, where they need no matching of colours."""
    shown = groups.largest(MOST_CLUSTERS)
    if max(len(groups.name(each)) for each in shown) > 3 or len(shown) <= 3:
        _legend(ax, groups)
        return
    font = {"color": INK, "size": 9 if len(shown) <= 20 else 6.5, "weight": "bold"}
    for each, place in zip(shown, _tag_places(points, groups, shown), strict=True):
        ring = {"boxstyle": "circle,pad=0.25", "fc": "white", "ec": groups.colors[each], "lw": 1.6}
        ax.text(*place, groups.name(each), ha="center", va="center", zorder=5, bbox=ring, **font)


def _tag_places(points: np.ndarray, groups: Groups, shown: np.ndarray) -> Iterator[np.ndarray]:
    """Where each group is both dense and dominant, away from the tags that came before."""
    across = 16 if points.shape[1] == 2 else 6
    shares = (points - points.min(axis=0)) / (np.ptp(points, axis=0) * 1.001 + 1e-300)
    cells = (shares * across).astype(int) @ across ** np.arange(points.shape[1])
    cell_sizes, members = np.bincount(cells) + 1.0, groups.members()
    for rows in (members[each] for each in shown):
        best = (np.bincount(cells[rows], minlength=len(cell_sizes)) ** 2 / cell_sizes).argmax()
        cell_sizes[best] *= 100
        yield points[rows[cells[rows] == best]].mean(axis=0)


def _legend(ax: Any, groups: Groups) -> None:
    from matplotlib.lines import Line2D

    shown = groups.largest(_MOST_IN_LEGEND)
    dots = [Line2D([], [], marker="o", ls="", color=groups.colors[each]) for each in shown]
    legend = ax.legend(
        dots,
        ["-"] * len(dots),
        title=groups.cut_note(len(shown)).strip(" ()") or None,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        borderaxespad=0,
        handletextpad=0,
    )
    # Given to legend() itself, a name that starts with "_" would be left out.
    for text, each in zip(legend.get_texts(), shown, strict=True):
        text.set_text(groups.name(each))


def _meaning(weights: np.ndarray, clustering: Clustering) -> str:
    """The two features that weigh most in an axis, with their signs."""
    heaviest = np.argsort(-abs(weights), kind="stable")[:2]
    signs = np.where(weights < 0, "\N{MINUS SIGN}", "+")
    return ", ".join(signs[each] + short(clustering.feature(each), 20) for each in heaviest)


def _axis_names(prefix: str, shares: np.ndarray) -> list[str]:
    return [f"{prefix} {place} ({share:.1%})" for place, share in enumerate(shares, 1)]
