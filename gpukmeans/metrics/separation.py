"""How compact and how far apart clusters are, judged from the rows alone. More is better."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpukmeans.backends import dispatch
from gpukmeans.core.arrays import Array, namespace, on_card_of, to_namespace
from gpukmeans.core.metric import EUCLIDEAN
from gpukmeans.core.moments import moments
from gpukmeans.core.points import Points
from gpukmeans.core.silhouette import silhouettes as silhouettes_of_points
from gpukmeans.core.silhouette import silhouettes_from_table
from gpukmeans.errors import InputError, Parameter
from gpukmeans.inputs.arrays import as_rows
from gpukmeans.inputs.metric_names import METRICS
from gpukmeans.inputs.parameters import Seed, generator, one_of, positive_integer
from gpukmeans.inputs.ranges import check_finite, check_fittable, check_pairwise
from gpukmeans.metrics.table import encode_rows

_ROWS_FOR_A_SMALL_CLUSTER = 2, 10  # The fewest that give a silhouette, and enough for a fair one.
_OTHER_NAMES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


def silhouette(
    X: Any,
    labels: ArrayLike,
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    random_state: Seed = None,
    device: str = "auto",
) -> float:
    """The mean silhouette of the rows, from -1 to 1. A row alone in its cluster counts as 0.

    Time grows with the square of the rows. ``sample_size`` scores that many, drawn at random,
    and a few more from any cluster that they nearly miss. Each cluster counts by its full size.
    With ``metric="precomputed"``, ``X`` is the square table of the distances between the rows.
    """
    return mean_silhouettes(as_rows(X), [labels], metric, device, sample_size, random_state)[0][0]


def silhouettes(
    X: Any,
    labellings: Iterable[ArrayLike],
    *,
    metric: str = "euclidean",
    sample_size: int | None = None,
    random_state: Seed = None,
    device: str = "auto",
) -> list[float]:
    """``silhouette`` for each of several labellings, from one sample and one pass."""
    return mean_silhouettes(as_rows(X), labellings, metric, device, sample_size, random_state)[0]


def silhouette_samples(
    X: Any, labels: ArrayLike, *, metric: str = "euclidean", device: str = "auto"
) -> Array:
    """The silhouette of each row."""
    rows = as_rows(X)
    scores = _silhouettes(rows, [_cluster_codes(labels, rows.shape[0]) + 1], metric, device)[0]
    with on_card_of(rows):
        return to_namespace(namespace(rows), scores)


def calinski_harabasz(X: Any, labels: ArrayLike, *, device: str = "auto") -> float:
    """The variance between clusters over that within them. It takes one pass over the rows.

    It is infinite if the clusters differ and each holds copies of one row.
    """
    rows = as_rows(X)
    n_rows, n_columns = rows.shape
    codes = _cluster_codes(labels, n_rows)

    def job(points: Points) -> float:
        check_fittable(points, None)
        found = moments(points, codes, full=False)
        between = float(found.counts @ (found.spread()[1] ** 2).sum(axis=1))
        within, k = float(found.squares.sum()), len(found.counts)
        if within <= 0:
            return np.inf if between else 0.0
        return between / within * (n_rows - k) / (k - 1)

    return dispatch.run(job, rows, None, EUCLIDEAN, device=device, work=n_rows * n_columns)


def mean_silhouettes(
    rows: Array,
    labellings: Iterable[ArrayLike],
    metric: str,
    device: str,
    sample_size: int | None,
    random_state: Seed,
) -> tuple[list[float], int]:
    """Each labelling's mean silhouette, and the number of rows that were scored."""
    n_rows = rows.shape[0]
    size = n_rows if sample_size is None else positive_integer("sample_size", sample_size, "None")
    if not (codes := [_cluster_codes(labels, n_rows) for labels in labellings]):
        raise InputError(Parameter("labellings"), " is empty. Give at least one list of labels.")
    if size >= n_rows:
        scores = _silhouettes(rows, [each + 1 for each in codes], metric, device)
        return scores.mean(axis=1).tolist(), n_rows

    rng = generator(random_state)
    drawn = rng.choice(n_rows, size, replace=False)
    shuffled = np.append(drawn, rng.permutation(np.delete(np.arange(n_rows), drawn)))
    samples = [_stratified(each, shuffled, size) for each in codes]
    scored = np.unique(np.concatenate(samples))
    # The rows that one labelling added would bias another's sample, which so leaves them out.
    sampled = [
        np.where(np.isin(scored, sample), each[scored] + 1, 0)
        for each, sample in zip(codes, samples, strict=True)
    ]
    scores, means = _silhouettes(rows, sampled, metric, device, scored), []
    for each, clusters, values in zip(codes, sampled, scores, strict=True):
        by_cluster = np.bincount(clusters, values)[1:] / np.bincount(clusters)[1:]
        means.append(float(np.average(by_cluster, weights=np.bincount(each))))
    return means, len(scored)


def _stratified(codes: np.ndarray, shuffled: np.ndarray, size: int) -> np.ndarray:
    """The first ``size`` shuffled rows, and the first few of each cluster that has too few."""
    k = int(codes.max()) + 1
    least = np.clip(size // (4 * k), *_ROWS_FOR_A_SMALL_CLUSTER)
    is_short = np.bincount(codes[shuffled[:size]], minlength=k) < least
    spare = shuffled[is_short[codes][shuffled]]
    spare = spare[codes[spare].argsort(kind="stable")]
    ranks = np.arange(len(spare)) - np.searchsorted(codes[spare], codes[spare])
    return np.union1d(shuffled[:size], spare[ranks < least])


def _silhouettes(
    rows: Array,
    labellings: list[np.ndarray],
    metric: str,
    device: str,
    sample: np.ndarray | None = None,
) -> np.ndarray:
    if one_of("metric", metric, [*METRICS, "precomputed", *_OTHER_NAMES]) == "precomputed":
        chosen = np.arange(rows.shape[0]) if sample is None else sample
        return _from_distances(rows, chosen, labellings, device)
    distance = METRICS[_OTHER_NAMES.get(metric, metric)].distance

    def job(points: Points) -> np.ndarray:
        check_fittable(points, None)
        chosen = points if sample is None else points.subset(points.xp.asarray(sample))
        return silhouettes_of_points(chosen, labellings, cosine=distance.unit_rows)

    work = len(labellings[0]) ** 2 * (rows.shape[1] + 32)
    # The silhouette scales rows to length 1 itself, since it also scores the rows of zeros.
    measure = EUCLIDEAN if distance.unit_rows else distance
    return dispatch.run(job, rows, None, measure, device=device, work=work)


def _from_distances(
    table: Array, chosen: np.ndarray, labellings: list[np.ndarray], device: str
) -> np.ndarray:
    def job(points: Points) -> np.ndarray:
        check_finite(points)
        check_pairwise(table, Parameter("metric", "precomputed"))
        # Distances that were computed in float32 may have rounding on the diagonal.
        if float(table.diagonal().max()) > 1e-5 * points.extent.largest:
            raise InputError(
                Parameter("X"),
                " contains non-zero elements on the diagonal. Give distances, not similarities.",
            )
        return silhouettes_from_table(points, chosen, labellings)

    return dispatch.run(job, table, None, EUCLIDEAN, device=device, work=len(chosen) ** 2)


def _cluster_codes(labels: ArrayLike, n_rows: int) -> np.ndarray:
    codes = encode_rows(labels, "labels", n_rows)[1]
    if not 2 <= (count := int(codes.max()) + 1) < n_rows:
        raise InputError(
            "The score needs 2 or more clusters, and more rows than clusters, but labels has "
            f"{count:,} for {n_rows:,} rows. Try another k."
        )
    return codes
