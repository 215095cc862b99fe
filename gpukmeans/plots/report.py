"""A clustering as one page of HTML, with no script and nothing to fetch.

The page is built as a tree of elements, so users' text can never become markup.
"""

import base64
import io
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from importlib import resources
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from gpukmeans.errors import InputError
from gpukmeans.plots.centers import DEVIATIONS, centers
from gpukmeans.plots.clustering import Clustering
from gpukmeans.plots.counts import table
from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.grids import MOST_CLUSTERS
from gpukmeans.plots.mosaics import mosaic
from gpukmeans.plots.projections import draw_loadings, draw_points, map_view, principal_view
from gpukmeans.plots.silhouettes import has_silhouettes, silhouette
from gpukmeans.plots.style import styled
from gpukmeans.support.wording import count
from gpukmeans.workflows.profiles import ClusterProfile, Profile

_MOST_COMPARISONS, _MOST_LEVELS = 60, 4
_MOST_PNG_BYTES = 500_000
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_UNUSED = "Not used for clustering"


@styled()
def report(
    clustering: Clustering,
    *,
    title: str = "",
    notes: Sequence[str] = (),
    facts: Sequence[tuple[str, str]] = (),
    command: str = "",
    spell: Callable[[str], str] = str,
) -> str:
    """The page for a result of ``Clustering.of``. Write it as UTF-8.

    Args:
        notes: sentences on what was read, such as ``data.notes``.
        facts: names and values that say how it was clustered.
        command: what would repeat it.
        spell: turns a ``Message`` into text. The command line has it name its own options.
    """
    if (profile := clustering.profile) is None:
        raise InputError("A report needs a profile. Make the clustering with Clustering.of.")
    clusters = clustering.clusters
    shown = clusters.largest(MOST_CLUSTERS)
    colors = dict(
        zip(clusters.values[shown].tolist(), map(_hex, clusters.colors[shown]), strict=True)
    )
    size = f"{count(len(clusters.codes), 'row')} in {count(len(clusters.values), 'cluster')}"
    page, body = _page(title or clustering.title or "Clusters")
    _add(body, "p", f"{size}{clusters.cut_note(len(shown))}.")
    for note in profile.notes:
        _add(body, "p", spell(note), "note")
    _add_shares(body, profile, colors)
    if clustering.image_shape:
        _add(body, "h2", "What each cluster looks like")
        _add_figure(body, mosaic(_untitled(clustering)), "Each line has members drawn at random.")
    if profile.comparisons or not clustering.image_shape:
        _add(body, "h2", "What sets each cluster apart")
        cards = _add(body, "div", None, "cards")
        for cluster, color in colors.items():
            _add_card(cards, profile, profile.clusters[cluster], color)
    if profile.comparisons:
        _add(body, "h2", "Side by side")
        _add(body, "p", "Means and shares. Red is above the overall value, and blue is below.")
        _add_heat_map(_add(body, "div", None, "scroll"), profile, colors)
    _add(body, "h2", "How distinct the clusters are")
    figures = _add(body, "div", None, "figures")
    for figure, caption in _figures(_untitled(clustering)):
        _add_figure(figures, figure, caption)
    _add_method(body, [*map(spell, notes)], facts, command)
    return f"<!DOCTYPE html>\n{tostring(page, 'unicode', method='html')}\n"


def _page(title: str) -> tuple[Element, Element]:
    page = Element("html", lang="en")
    head, body = _add(page, "head"), _add(page, "body")
    _add(head, "meta", charset="utf-8")
    _add(head, "meta", content=_POLICY).set("http-equiv", "Content-Security-Policy")
    _add(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    _add(head, "title", title)
    _add(head, "style").text = (
        resources.files("gpukmeans.plots").joinpath("report.css").read_text("utf-8")
    )
    _add(body, "h1", title)
    return page, body


def _add_shares(body: Element, profile: Profile, colors: dict[int, str]) -> None:
    bar = _add(body, "div", None, "shares")
    for cluster, color in colors.items():
        each = profile.clusters[cluster]
        style = f"flex: {1000 * each.share:.1f} 1 0; border-color: {color}"
        part = _add(bar, "div", style=style, title=profile.heading(each))
        _add(part, "span", f"{cluster}: {each.share:.0%}" if each.share >= 0.05 else None)


def _add_card(cards: Element, profile: Profile, each: ClusterProfile, color: str) -> None:
    card = _add(cards, "article", style=f"border-top-color: {color}")
    _add(card, "h3", profile.heading(each))
    if each.traits:
        lines = _add_table(card, ["", "Here", "Overall"])[1]
        for trait in _with_divider(lines, each.traits, 3, lambda trait: trait.comparison.used):
            _add_line(lines, trait.texts())[1].set(
                "class", "above" if trait.effect > 0 else "below"
            )
    elif profile.comparisons:
        _add(card, "p", "It is near the overall value in every column.")
    _add(card, "p", f"{'Outliers' if each.is_outliers else 'Typical'}: {profile.named_rows(each)}")


def _add_heat_map(parent: Element, profile: Profile, colors: dict[int, str]) -> None:
    from matplotlib import colormaps

    headings, lines = _add_table(parent, ["Cluster", "Overall", *map(str, colors)])
    for heading, color in zip(headings[2:], colors.values(), strict=True):
        heading.set("style", f"border-color: {color}")
    shown, strongest = list(colors), profile.strongest(_MOST_COMPARISONS, _MOST_LEVELS)
    for each in _with_divider(lines, strongest, 2 + len(shown), lambda each: each.used):
        cells = _add_line(lines, [each.name, *map(each.text, [each.overall, *each.values[shown]])])
        for cell, shade in zip(cells[2:], each.effects[shown] / DEVIATIONS, strict=True):
            color = _hex(colormaps["RdBu_r"]((shade + 1) / 2))
            cell.set("style", f"background: {color}" + "; color: white" * bool(abs(shade) > 0.6))


def _figures(clustering: Clustering) -> Iterator[tuple[Figure, str]]:
    def panel(draw: Callable[..., None], *arguments: Any) -> Figure:
        figure = new_figure(5.6, 5)
        draw(figure.subplots(), *arguments)
        return figure

    points, view = partial(panel, draw_points), principal_view(clustering, 2)
    if clustering.place:
        caption = "Where each row lies. North is up."
        yield points(map_view(clustering), clustering.clusters, "Map"), caption
    if not view.is_map:
        caption = "Each dot is a row. Clusters that overlap here may differ in other directions."
        yield points(view, clustering.clusters, "Projection"), caption
    if view.loadings is not None:
        yield panel(draw_loadings, view, clustering), "What the projection's axes are made of."
    if has_silhouettes(clustering):
        caption = (
            "How much nearer each row is to its own cluster than to the next. With a mean over "
            "0.5 the clusters are well apart, and under 0.25 they blend into each other."
        )
        yield silhouette(clustering), caption
    if clustering.image_shape:
        yield centers(clustering), "The middle of each cluster, as an image."
    if clustering.classes is not None:
        yield table(clustering), "The rows of each known class in each cluster."


def _add_method(
    body: Element, notes: Sequence[str], facts: Sequence[tuple[str, str]], command: str
) -> None:
    if notes or facts:
        _add(body, "h2", "What was read, and how it was clustered")
        items, pairs = _add(body, "ul"), _add(body, "dl")
        for note in notes:
            _add(items, "li", note)
        for name, value in facts:
            _add(pairs, "dt", name)
            _add(pairs, "dd", value)
    if command:
        _add(body, "h2", "To repeat it")
        _add(body, "pre", command)


def _add_figure(parent: Element, figure: Figure, caption: str) -> None:
    from PIL import Image

    figure.savefig(file := io.BytesIO(), format=(form := "png"), dpi=140)
    if file.tell() > _MOST_PNG_BYTES:  # Photographs and dense dots compress badly.
        picture = Image.open(file).convert("RGB")
        picture.save(file := io.BytesIO(), form := "jpeg", quality=80, subsampling=0)
    source = f"data:image/{form};base64,{base64.b64encode(file.getvalue()).decode()}"
    frame = _add(parent, "figure")
    _add(frame, "img", src=source, alt=figure.axes[0].get_title("left"))
    _add(frame, "figcaption", caption)


def _add_table(parent: Element, headings: Sequence[str]) -> tuple[list[Element], Element]:
    """Returns the heading cells, and the body."""
    grid = _add(parent, "table")
    line = _add(_add(grid, "thead"), "tr")
    return [_add(line, "th", text) for text in headings], _add(grid, "tbody")


def _add_line(lines: Element, texts: Sequence[str]) -> list[Element]:
    line = _add(lines, "tr")
    return [_add(line, "td" if place else "th", text) for place, text in enumerate(texts)]


def _with_divider(
    lines: Element, items: Sequence[Any], width: int, is_used: Callable[[Any], bool]
) -> Iterator[Any]:
    """The items, adding a line that says so before the first that was not clustered."""
    yield from filter(is_used, items)
    if others := [each for each in items if not is_used(each)]:
        _add(_add(lines, "tr"), "th", _UNUSED, colspan=str(width))
        yield from others


def _add(
    parent: Element, tag: str, text: str | None = None, kind: str = "", **attributes: str
) -> Element:
    child = SubElement(parent, tag, attributes | ({"class": kind} if kind else {}))
    # Control codes could reorder the page's text, and a file's name may not be valid Unicode.
    child.text = text and "".join(letter if letter.isprintable() else " " for letter in text)
    return child


def _untitled(clustering: Clustering) -> Clustering:
    (same := copy(clustering)).title = ""
    return same


def _hex(color: Any) -> str:
    return "#" + np.rint(255 * np.array(color[:3])).astype(np.uint8).tobytes().hex()
