"""Run an experiment in the plane over many seeds, and draw a typical run."""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans import metrics, progress
from gpukmeans.demos.experiments import PLANE, Case, Experiment, Parts
from gpukmeans.demos.report import Report
from gpukmeans.inputs.parameters import Seed, generator, positive_integer
from gpukmeans.plots.figure import Figure, new_figure
from gpukmeans.plots.groups import Groups
from gpukmeans.plots.style import INK, styled


class Trial(NamedTuple):
    parts: Parts
    labels: np.ndarray
    centers: np.ndarray | None

    @property
    def groups(self) -> np.ndarray:
        return np.repeat([0, 1], [len(part) for part in self.parts[:2]])

    @property
    def score(self) -> float:
        """The one-to-one accuracy on the two groups. Outliers have no right answer."""
        return metrics.accuracy(self.groups, self.labels[: len(self.groups)])


def run_in_plane(
    name: str, *, repeats: int = 40, random_state: Seed = 0, device: str = "auto"
) -> Report:
    """Each run draws new points and a new start. The cases of an experiment share their seeds."""
    experiment = PLANE[name]
    seeds = generator(random_state).integers(1 << 31, size=positive_integer("repeats", repeats))
    with progress.muted():
        trials = [[_trial(case, seed, device) for seed in seeds] for case in experiment.cases]
    scores = np.array([[trial.score for trial in case] for case in trials])
    records = [
        {
            "case": case.name,
            "repeats": repeats,
            "score_mean": float(own.mean()),
            "score_min": float(own.min()),
            "score_max": float(own.max()),
        }
        for case, own in zip(experiment.cases, scores, strict=True)
    ]
    if experiment.measures_centers:
        for record, own_trials in zip(records, trials, strict=True):
            record["center_error"] = float(np.mean([_center_error(each) for each in own_trials]))
    typical = abs(scores - np.median(scores, axis=1, keepdims=True)).sum(axis=0).argmin()
    figure = _draw(experiment, [case[typical] for case in trials], scores)
    return Report(name, experiment.title, {"scores": records}, figure)


def _trial(case: Case, seed: int, device: str) -> Trial:
    parts = case.points(np.random.default_rng(seed))
    model = case.model(2, random_state=seed, device=device).fit(np.concatenate(parts))
    return Trial(parts, model.labels_, getattr(model, "cluster_centers_", None))


def _center_error(trial: Trial) -> float:
    """How far the worse-served group's own mean lies from the nearest centre."""
    means = np.array([part.mean(axis=0) for part in trial.parts[:2]])
    return np.linalg.norm(means[:, None] - trial.centers, axis=2).min(axis=1).max()


@styled()
def _draw(experiment: Experiment, trials: list[Trial], scores: np.ndarray) -> Figure:
    figure = new_figure(0.9 + 3.8 * len(trials), 5.1, experiment.title)
    axes = figure.subplots(1, len(trials), sharex=True, sharey=True, squeeze=False)[0]
    for ax, case, trial, own in zip(axes, experiment.cases, trials, scores, strict=True):
        _draw_trial(ax, trial)
        ax.set_title(case.name)
        ax.set_xlabel(f"{trial.score:.0%} split correctly (mean of all runs: {own.mean():.0%})")
    return figure


def _draw_trial(ax: Any, trial: Trial) -> None:
    points = np.concatenate(trial.parts)
    # Numbering from the first group's cluster keeps its colour the same in every panel.
    first = np.bincount(trial.labels[: len(trial.parts[0])]).argmax()
    clusters = Groups.of(trial.labels != first, "labels", len(points))
    ax.scatter(*points.T, c=clusters.colors[clusters.codes], s=12, alpha=0.8, linewidths=0)
    if trial.centers is not None:
        ax.scatter(*trial.centers.T, s=230, facecolors="none", edgecolors=INK, linewidths=1.8)
    ax.set_aspect("equal")
