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
from gpukmeans.errors import InputError, Message, Parameter
from gpukmeans.inputs.arrays import as_rows
from gpukmeans.inputs.metric_names import METRICS
from gpukmeans.inputs.parameters import Seed, generator, one_of, positive_integer
from gpukmeans.inputs.ranges import check_fittable
from gpukmeans.metrics.table import encode_rows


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

    Time grows with the square of the rows. ``sample_size`` scores that many, drawn at random.
    """
    return float(
        _silhouettes(as_rows(X), [labels], metric, device, sample_size, random_state).mean()
    )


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
    scores = _silhouettes(as_rows(X), labellings, metric, device, sample_size, random_state)
    return scores.mean(axis=1).tolist()


def silhouette_samples(
    X: Any, labels: ArrayLike, *, metric: str = "euclidean", device: str = "auto"
) -> Array:
    """The silhouette of each row."""
    rows = as_rows(X)
    with on_card_of(rows):
        return to_namespace(namespace(rows), _silhouettes(rows, [labels], metric, device)[0])


def calinski_harabasz(X: Any, labels: ArrayLike, *, device: str = "auto") -> float:
    """The variance between clusters over that within them. It takes one pass over the rows.

    It is infinite if the clusters differ and each holds copies of one row.
    """
    rows = as_rows(X)
    n_rows, n_columns = rows.shape
    codes = _several_clusters(encode_rows(labels, "labels", n_rows)[1], "labels")

    def job(points: Points) -> float:
        check_fittable(points, None)
        found = moments(points, codes, full=False)
        between = float(found.counts @ (found.spread()[1] ** 2).sum(axis=1))
        within, k = float(found.squares.sum()), len(found.counts)
        if within <= 0:
            return np.inf if between else 0.0
        return between / within * (n_rows - k) / (k - 1)

    return dispatch.run(job, rows, None, EUCLIDEAN, device=device, work=n_rows * n_columns)


def _silhouettes(
    rows: Array,
    labellings: Iterable[ArrayLike],
    metric: str,
    device: str,
    sample_size: int | None = None,
    random_state: Seed = None,
) -> np.ndarray:
    distance = METRICS[one_of("metric", metric, METRICS)].distance
    n_rows, n_columns = rows.shape
    size = n_rows if sample_size is None else positive_integer("sample_size", sample_size, "None")
    sample = None
    if size < n_rows:
        sample = np.sort(generator(random_state).choice(n_rows, size, replace=False))

    def sampled(labels: ArrayLike) -> np.ndarray:
        codes = _several_clusters(encode_rows(labels, "labels", n_rows)[1], "labels")
        if sample is None:
            return codes
        codes = np.unique(codes[sample], return_inverse=True)[1]
        return _several_clusters(
            codes, "the sample", Message("Raise ", Parameter("sample_size"), ".")
        )

    if not (codes := [sampled(labels) for labels in labellings]):
        raise InputError(Parameter("labellings"), " is empty. Give at least one list of labels.")

    def job(points: Points) -> np.ndarray:
        check_fittable(points, None)
        chosen = points if sample is None else points.subset(points.xp.asarray(sample))
        return silhouettes_of_points(chosen, codes, cosine=distance.unit_rows)

    work = len(codes[0]) ** 2 * (n_columns + 32)
    # The silhouette scales rows to length 1 itself, since it also scores the rows of zeros.
    measure = EUCLIDEAN if distance.unit_rows else distance
    return dispatch.run(job, rows, None, measure, device=device, work=work)


def _several_clusters(codes: np.ndarray, name: str, cure: str = "Try another k.") -> np.ndarray:
    if not 2 <= (count := int(codes.max()) + 1) < len(codes):
        raise InputError(
            f"The score needs 2 or more clusters, and more rows than clusters, but {name} has "
            f"{count:,} for {len(codes):,} rows. ",
            cure,
        )
    return codes
