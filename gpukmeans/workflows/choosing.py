"""``choose_k``: fit each number of clusters in a range, and score the fits in three ways."""

import itertools
import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpukmeans import metrics
from gpukmeans.core.arrays import Array, to_host
from gpukmeans.errors import ClusteringWarning, InputError, InputTypeError, Message, Parameter
from gpukmeans.estimators.kmeans import LloydModel
from gpukmeans.estimators.many import fit_each
from gpukmeans.estimators.preparation import Preparation
from gpukmeans.files import Dataset
from gpukmeans.files.blocks import gathered
from gpukmeans.inputs.arrays import as_rows, as_weights
from gpukmeans.inputs.metric_names import METRICS
from gpukmeans.inputs.parameters import (
    Seed,
    draw_seed,
    flag_or_auto,
    generator,
    one_of,
    positive_integer,
)
from gpukmeans.methods import ALGORITHMS, Method
from gpukmeans.metrics.separation import mean_silhouettes
from gpukmeans.support.wording import count

MOST_KS = 1000
SAMPLE_SIZE = 5000
METHODS = [name for name, each in ALGORITHMS.items() if each.is_full_batch]
"""The elbow needs inertias that can be compared from one k to the next."""

_LEAST_BEND = 0.1
_CLEAR_CHANGE = 0.02  # Silhouettes wander by less than this from one k to the next.
_WEAK_SILHOUETTE = 0.25  # Kaufman and Rousseeuw's bound for "no substantial structure".


@dataclass(frozen=True, eq=False)
class Choice:
    """The scores for each of ``ks``, in ascending order of k. For k=1, only inertia is a number.

    Attributes:
        elbow: the k at which the inertia's fall slows most clearly, or ``None`` if it never does.
        n_scored: the rows that the silhouettes were measured on.
        models: the fitted model for each k.
    """

    ks: np.ndarray
    inertia: np.ndarray
    silhouette: np.ndarray
    calinski_harabasz: np.ndarray
    elbow: int | None
    n_scored: int
    models: dict[int, LloydModel] = field(repr=False)

    @property
    def best(self) -> int:
        """The k with the highest silhouette."""
        return int(self.ks[np.nanargmax(self.silhouette)])

    @property
    def next_best(self) -> int | None:
        """Where k=2 wins, as it does on most tables, the larger k that stands out, if any does.

        It is the highest clear peak of the silhouette. The last k before its first steep fall
        counts as one if it ends a level stretch, or if there is no other.
        """
        ks, scores = self.ks[self.ks > 1], self.silhouette[self.ks > 1]
        if self.best != 2 or len(ks) < 3:
            return None
        before, after = -np.diff(scores)[:-1], -np.diff(scores)[1:]  # The falls about each k.
        rise = (scores - np.minimum.accumulate(scores))[1:-1]
        is_peak = (after >= 0) & (rise >= _CLEAR_CHANGE)
        edge = np.argmax(after >= after.max() / 2)
        is_peak[edge] |= after[edge] >= _CLEAR_CHANGE + max(before[edge], 0) * is_peak.any()
        return int(ks[1:-1][is_peak][scores[1:-1][is_peak].argmax()]) if is_peak.any() else None

    @property
    def smallest(self) -> np.ndarray:
        """The rows in the smallest cluster."""
        return np.array([to_host(self.models[k].cluster_sizes_).min() for k in self.ks])

    @property
    def picks(self) -> dict[str, int | None]:
        """The k that each score prefers."""
        by_variance = int(self.ks[np.nanargmax(self.calinski_harabasz)])
        return {"silhouette": self.best, "calinski_harabasz": by_variance, "elbow": self.elbow}

    @property
    def agreed(self) -> bool:
        return set(self.picks.values()) == {self.best}

    @property
    def recommendation(self) -> list[str]:
        """Sentences that give the choice, and any reason to doubt it."""
        best, by_variance = self.best, self.picks["calinski_harabasz"]
        elbow = f"the elbow is at {self.elbow}" if self.elbow else "there is no clear elbow"
        if self.agreed:
            lines = [f"Choose k={best}: the silhouette, Calinski-Harabasz and the elbow agree."]
        elif by_variance == best and not self.elbow:
            lines = [f"Try k={best}: the silhouette and Calinski-Harabasz agree, but {elbow}."]
        else:
            lines = [
                f"Try k={best}, which has the best silhouette.",
                f"The scores disagree: Calinski-Harabasz prefers {by_variance}, and {elbow}.",
            ]
        if best == 2 and (self.ks > 2).sum() > 1:
            lines.append(self._beyond_two())
        if (top := np.nanmax(self.silhouette)) <= _WEAK_SILHOUETTE:
            lines.append(f"The best silhouette is only {top:.2f}: the clusters overlap at every k.")
        at_end = best == self.ks[-1] or best == self.ks[0] > 2
        if at_end and self.models[best].inertia_ > 0:
            lines.append(f"{best} is at the end of the range. Widen it to look beyond.")
        return lines

    def _beyond_two(self) -> str:
        if (k := self.next_best) is None:
            return "If two are too few, choose by their use: no larger k stands out."
        before, score = self.silhouette[self.ks.searchsorted(k) - 1 :][:2]
        why = (
            "the next best peak of the silhouette"
            if score > before
            else "after which the silhouette falls steeply"
        )
        return f"If two are too few, try k={k}, {why}."


def choose_k(
    X: Any,
    ks: Iterable[int] = range(2, 16),
    *,
    method: str = "kmeans",
    metric: str | None = None,
    n_init: int | str = "auto",
    refine: bool | str = "auto",
    sample_weight: Any = None,
    sample_size: int | None = SAMPLE_SIZE,
    random_state: Seed = 0,
    device: str = "auto",
) -> Choice:
    """Suggest how many clusters the rows of ``X`` have.

    Args:
        X: rows, which are taken as they are, or a result of ``read``, which is first prepared.
        sample_weight: for the fits, by default those that were read. Scores count each row once.
        ks: the numbers of clusters to try.
        method: "kmeans" or "kmedians".
        metric: the distance for the fits and the silhouettes. By default, the method's own.
        sample_size: the rows to measure silhouettes on, or ``None`` for all. Fits use every row.
        n_init, refine, random_state, device: as for ``KMeans``.
    """
    if isinstance(X, Dataset):
        sample_weight = X.weights if sample_weight is None else sample_weight
        X = gathered(Preparation().fit_transform(X))
    chosen, rows = Method(one_of("method", method, METHODS)), as_rows(X)
    n_rows, rng = rows.shape[0], generator(random_state)
    wanted = _usable(ks, n_rows)
    size = n_rows if sample_size is None else positive_integer("sample_size", sample_size, "None")
    if flag_or_auto("refine", refine) is True and n_init == "auto":
        n_init = 1
    params = {"n_init": n_init, "refine": refine, "random_state": draw_seed(rng), "device": device}
    params |= {"metric": metric} if metric else {}

    # The elbow is measured from k=1.
    unfitted = [chosen.estimator(n_clusters=k, **params) for k in sorted({1, *wanted})]
    models = _fit_until_exact(unfitted, rows, sample_weight)

    tried, fitted_metric = np.array([k for k in wanted if k in models]), models[1].metric
    labellings = [to_host(models[k].labels_) for k in tried if k > 1]
    silhouettes, n_scored = mean_silhouettes(rows, labellings, fitted_metric, device, size, rng)
    if METRICS[fitted_metric].distance.unit_rows:
        ratios = [_ratio_of_directions(models[k], models[1], sample_weight) for k in tried if k > 1]
    else:
        ratios = [metrics.calinski_harabasz(rows, labels, device=device) for labels in labellings]
    undefined = [math.nan] * (len(tried) - len(labellings))
    return Choice(
        ks=tried,
        inertia=np.array([models[k].inertia_ for k in tried]),
        silhouette=np.array(undefined + silhouettes),
        calinski_harabasz=np.array(undefined + ratios),
        elbow=_elbow({k: each.inertia_ for k, each in models.items()}),
        n_scored=n_scored,
        models={int(k): models[k] for k in tried},
    )


def _fit_until_exact(unfitted: list[Any], rows: Array, weights: Any) -> dict[int, Any]:
    def fit(model: Any, rows: Array) -> Any:
        return model.fit(rows, sample_weight=weights)

    models = {}
    with warnings.catch_warnings():
        # Fits run side by side, so some with too many clusters may have begun.
        warnings.filterwarnings("ignore", "The data has only", ClusteringWarning)
        for model in fit_each(unfitted, [rows] * len(unfitted), fit):
            models[model.n_clusters] = model
            if model.inertia_ == 0:
                break
    if model.inertia_ == 0:
        n_filled = int(np.count_nonzero(to_host(model.cluster_sizes_)))
        _on_perfect_fit(n_filled, unfitted[-1].n_clusters)
    return models


def _usable(ks: Iterable[int], n_rows: int) -> list[int]:
    if not isinstance(ks, Iterable):
        raise InputTypeError(
            Parameter("ks"), f" is {ks!r}. Give the numbers to try, such as range(2, 16)."
        )
    given = [positive_integer(Message("Each k"), k) for k in itertools.islice(ks, MOST_KS + 1)]
    if len(given) > MOST_KS:
        cure = "End the range sooner" if n_rows <= MOST_KS else "Narrow it, or take larger steps"
        raise InputError(
            f"The range is too long. At most {MOST_KS:,} values of k are tried, each below the "
            f"{count(n_rows, 'row')} of ",
            Parameter("X"),
            f". {cure}.",
        )
    usable = sorted({k for k in given if k < n_rows})
    if not usable or usable[-1] < 2:
        raise InputError(
            f"The scores need a k of 2 or more that is below the {count(n_rows, 'row')} of ",
            Parameter("X"),
            ". Change the range, or give more rows.",
        )
    if max(given) >= n_rows:
        message = f"With {count(n_rows, 'row')}, no k above {usable[-1]} was tried."
        warnings.warn(message, ClusteringWarning, stacklevel=3)
    return usable


def _on_perfect_fit(k: int, last: int) -> None:
    if k == 1:
        raise InputError(
            "Every row of ",
            Parameter("X"),
            " is the same, so there is one cluster. Check the columns.",
        )
    if k < last:
        message = f"{k} clusters fit the rows exactly, so no larger k was tried."
        warnings.warn(message, ClusteringWarning, stacklevel=4)


def _ratio_of_directions(model: LloydModel, whole: LloydModel, weights: Any) -> float:
    """Calinski-Harabasz of the rows at length 1, with no copy of them.

    The sum of a cluster's n unit rows has length n - c, if their cosine distances add up to c.
    """

    def scatter(fit: LloydModel) -> float:
        costs = to_host(fit.cluster_inertia_)
        sizes = np.bincount(to_host(fit.labels_), as_weights(weights, len(fit.labels_)), len(costs))
        return float((costs * (2 - costs / np.where(sizes > 0, sizes, 1))).sum())

    n_rows, k, within = len(model.labels_), model.n_clusters, scatter(model)
    return (scatter(whole) / within - 1) * (n_rows - k) / (k - 1) if within else math.inf


def _elbow(inertias: dict[int, float]) -> int | None:
    """The point farthest below the line that joins the curve's ends, on logarithmic axes.

    Rows with no clusters give a straight line there. On plain axes they would show an elbow too.
    """
    ks = list(inertias)
    if inertias[ks[-1]] == 0:
        return ks[-1]
    x, y = np.log(ks), np.log(list(inertias.values()))
    depths = np.interp(x, x[[0, -1]], y[[0, -1]]) - y
    return ks[depths.argmax()] if depths.max() >= _LEAST_BEND else None
