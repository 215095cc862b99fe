"""``profile``: each cluster's traits and typical rows, and which clusters are only outliers."""

from typing import Any

import numpy as np

from gpukmeans.core.arrays import Array, is_dask, is_sparse
from gpukmeans.files.blocks import map_blocks
from gpukmeans.inputs.units import CATEGORY
from gpukmeans.methods import cluster_means, own_distances
from gpukmeans.workflows.profiles.comparisons import (
    SMALL_EFFECT,
    Comparison,
    Grouping,
    Heading,
    compare,
)
from gpukmeans.workflows.profiles.labelled import Labelled, labelled, sampled
from gpukmeans.workflows.profiles.results import ClusterProfile, Profile, Trait

_TRAITS = 3
_TYPICAL_ROWS = 3
_STANDARD_ERRORS = 3
_FEW_ROWS, _FEW_SHARE = 10, 0.005
_FAR_IN_RADII = 3


def profile(data: Any, result: Any) -> Profile:
    """Describe each cluster by the columns that set it apart, clustered or not.

    Args:
        data: a result of ``read``, or a data frame.
        result: a fitted ``Prepared``, which labels these rows. Or else the ``Fit``, the fitted
            estimator or the labels that these rows gave.
    """
    whole = labelled(data, result)
    sizes = np.bincount(whole.labels, minlength=whole.k)
    totals = np.bincount(whole.labels, whole.data.weights, whole.k)
    shares, input_rows = totals / totals.sum(), np.flatnonzero(whole.data.kept)
    found, input_rows = sampled(whole, input_rows) if is_dask(whole.rows) else (whole, input_rows)
    data, labels = found.data, found.labels
    groups = Grouping(labels, found.k, data.weights)

    comparisons, id_column = _compare_features(found, groups), None
    if data.identifiers or data.left_out:
        from gpukmeans.workflows.profiles import other_columns  # Only tables need pyarrow.

        for heading, values in other_columns.describing_columns(data):
            comparisons += compare(values[:, None], [heading], groups)
        id_column = other_columns.naming_column(data)
    comparisons = _without_repeats(comparisons)

    are_outliers = _are_outliers(found.rows, labels, sizes, shares).tolist()
    typical = _nearest_rows(own_distances(found.model, found.rows, labels), labels, found.k)
    cells, clusters = np.flatnonzero(data.kept), []
    for at, traits in enumerate(_traits(comparisons, sizes)):
        named = np.flatnonzero(labels == at) if are_outliers[at] else typical[at]
        ids = [str(data.identifiers[id_column][row]) for row in cells[named]] if id_column else None
        size, share, rows = int(sizes[at]), float(shares[at]), input_rows[named].tolist()
        clusters.append(ClusterProfile(at, size, share, traits, rows, ids, are_outliers[at]))
    logarithm, names = found.preparation.logarithm_, found.preparation.columns_
    logged = [names[place] for place in logarithm.columns] if logarithm else []
    return Profile(clusters, comparisons, id_column, whole.data.weights is not None, logged)


def _compare_features(found: Labelled, groups: Grouping) -> list[Comparison]:
    if (preparation := found.preparation).image_shape_ or is_sparse(found.rows):
        return []
    levels = preparation.levels_
    headings = [
        Heading(name, kind, None, levels.get(name, ()))
        for name, kind in zip(preparation.columns_, preparation.kinds_, strict=True)
    ]
    comparisons = compare(values := preparation.values(found.data), headings, groups)
    if logarithm := preparation.logarithm_:
        # A few huge amounts would inflate the deviation, and so hide what the fit went by.
        logs = map_blocks(lambda block, _: logarithm.apply(block)[:, logarithm.columns], values)
        as_logs = compare(logs, [headings[place] for place in logarithm.columns], groups)
        effects = {each.column: each.effects for each in as_logs}
        for each in (each for each in comparisons if each.column in effects):
            agree = each.effects * effects[each.column] > 0
            each.effects[agree] = effects[each.column][agree]
    return comparisons


def _without_repeats(comparisons: list[Comparison]) -> list[Comparison]:
    """A level such as "No internet service" may mark the same rows in many columns."""
    first_columns: dict[bytes, str] = {}
    kept = []
    for each in comparisons:
        first = first_columns.setdefault(each.values.tobytes(), each.column)
        if each.level is None or each.is_outcome or first == each.column:
            kept.append(each)
    return kept


def _traits(comparisons: list[Comparison], sizes: np.ndarray) -> list[list[Trait]]:
    effects = np.array([each.effects for each in comparisons]).reshape(-1, len(sizes)).T
    used = np.array([each.used for each in comparisons], bool)
    is_outcome = np.array([each.is_outcome for each in comparisons], bool)
    # A category is known by the level that a cluster has, rather than by those that it lacks.
    scores = np.where([each.kind == CATEGORY for each in comparisons], effects, abs(effects))
    # In other columns, a small cluster differs by chance.
    scores[~used & (scores * np.sqrt(sizes)[:, None] < _STANDARD_ERRORS)] = 0

    def strongest(cluster: int, among: np.ndarray) -> list[Trait]:
        places = np.flatnonzero(among & (scores[cluster] >= SMALL_EFFECT))
        traits: dict[str, Trait] = {}
        for place in places[np.lexsort((-scores[cluster, places], ~is_outcome[places]))]:
            traits.setdefault(comparisons[place].column, Trait(comparisons[place], cluster))
            if len(traits) == _TRAITS:
                break
        return list(traits.values())

    return [strongest(each, used) + strongest(each, ~used) for each in range(len(sizes))]


def _nearest_rows(distances: np.ndarray, labels: np.ndarray, k: int) -> list[np.ndarray]:
    """The few rows of each cluster with the least distance. Sorting them all would take longer."""
    distances, picks = distances.astype(float), np.full((_TYPICAL_ROWS, k), len(labels))
    for pick in picks:
        np.fmin.at(least := np.full(k, np.finfo(float).max), labels, distances)
        rows = np.flatnonzero(distances == least[labels])
        np.minimum.at(pick, labels[rows], rows)
        distances[pick[pick < len(labels)]] = np.inf
    return [rows[rows < len(labels)] for rows in picks.T]


def _are_outliers(
    rows: Array, labels: np.ndarray, sizes: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Whether each cluster is a few rows, whose mean lies far outside every larger cluster."""
    n_rows, k = sizes.sum(), len(sizes)
    most = min(max(_FEW_ROWS, _FEW_SHARE * n_rows), n_rows / k / 4)
    is_small = (sizes <= most) & (shares <= most / n_rows)
    if not (are_outliers := is_small & (sizes > 0)).any():
        return are_outliers
    groups = Grouping(labels, k, None)
    means, squares = cluster_means(rows, labels, k), own_distances(None, rows, labels) ** 2
    mean_squares = groups.totals(squares)[~is_small] / groups.totals()[~is_small]
    # A cluster of equal rows has no radius of its own.
    radii = np.sqrt(np.maximum(mean_squares, np.average(mean_squares, weights=sizes[~is_small])))
    for cluster in np.flatnonzero(are_outliers):
        gaps = np.linalg.norm(means[~is_small] - means[cluster], axis=1)
        are_outliers[cluster] = (gaps > _FAR_IN_RADII * radii).all()
    return are_outliers
