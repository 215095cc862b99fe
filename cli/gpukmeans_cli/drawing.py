"""The figure and the report of a fit."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

from gpukmeans import plots, progress
from gpukmeans.backends import deferral
from gpukmeans.errors import InputError
from gpukmeans.files import Dataset
from gpukmeans.methods import Fit, Method
from gpukmeans.support.atomic import Writer
from gpukmeans.workflows.profiles import Profile
from gpukmeans_cli import summary
from gpukmeans_cli.spelling import command_line, spelt
from gpukmeans_cli.watching import watch

Report = Annotated[
    Path | None,
    Option("--report", metavar="FILE", help="Write one page about the clusters, to share (.html)."),
]


def check_report_name(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write a report as {path}. End the name in .html.")


def clustering_of(
    method: Method,
    fit: Fit,
    dataset: Dataset,
    profile: Profile | None,
    events: Sequence[progress.Event],
) -> plots.Clustering:
    deferral.expect_products(fit.rows.size)
    title = f"{Path(dataset.source).name}: {method}, k = {len(fit.model.cluster_sizes_)}"
    return watch(
        "Drawing", lambda: plots.Clustering.of(dataset, fit, profile, events=events, title=title)
    )


def figure_writer(path: Path, kind: str, clustering: plots.Clustering) -> Writer:
    return watch("Drawing", lambda: plots.figure_writer(path, plots.draw(kind, clustering)))


def report_writer(
    clustering: plots.Clustering,
    fit: Fit,
    dataset: Dataset,
    found: summary.Summary,
    class_noun: str,
) -> Writer:
    facts = summary.named_facts(found, dataset.source, class_noun)

    def page() -> str:
        return plots.report(
            clustering,
            title=f"Clusters in {Path(dataset.source).name}",
            notes=[*dataset.notes, *fit.model.preparation.notes_],
            # Without the time, the same command writes the same page.
            facts=[fact for fact in facts if fact[0] != "Time"],
            command=command_line(),
            spell=spelt,
        )

    contents = watch("Writing the report", page).encode()
    return lambda file: file.write(contents)
