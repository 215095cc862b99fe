"""Small groups far from all other rows, whose lists of neighbours would tie them to the rest."""

import numpy as np

from gpukmeans.backends.threads import gather
from gpukmeans.core.batches import sum_by_group
from gpukmeans.estimators.graphs.blocks import row_blocks
from gpukmeans.estimators.graphs.brute_force import closest
from gpukmeans.estimators.graphs.neighbors import without_self

_LEAST_GAP = 5  # In widths of the group, or of a typical component if that is more.
_CHANCE = 0.01  # The most that scattered outliers may have of passing for a group.


def typical_spread(rows: np.ndarray, components: np.ndarray, n_neighbors: int) -> float:
    """The median distance of a row from the mean of its strongly connected component.

    Those leave out a distant group, since no list leads back to it.
    """
    lengths = _gaps(rows, component_means(rows, components), components)
    return float(np.median(lengths[np.bincount(components)[components] > n_neighbors]))


def group_leaders(
    rows: np.ndarray, neighbors: np.ndarray, copies: np.ndarray, spread: float
) -> np.ndarray:
    """The first row of each row's distant group, or -1.

    A group is a row with the neighbours that it lists before a wide gap.
    """
    far = np.flatnonzero(_gaps(rows, rows, neighbors[:, -1]) > _LEAST_GAP * spread)
    leaders = np.full(len(rows), -1)
    if not len(far):
        return leaders
    lists = np.c_[far, neighbors[far]]
    lengths = np.stack([_lengths(rows[far] - rows[column]) for column in lists.T], axis=1)
    # On a line, m scattered rows bunch within 1/g of the gap beside them with chance 1/g^(m - 1).
    mates = copies[lists[:, :-1]].cumsum(axis=1) - 1
    least = np.maximum((len(far) / _CHANCE) ** (1 / np.maximum(mates, 1)), _LEAST_GAP)
    gaps = (mates > 0) & (lengths[:, 1:] > least * np.maximum(lengths[:, :-1], spread))
    counts = np.where(gaps.any(axis=1), gaps.argmax(axis=1) + 1, 0)
    for place in counts.argsort(kind="stable")[np.count_nonzero(counts == 0) :]:
        members = lists[place, : counts[place]]  # A larger group takes in those that it holds.
        leaders[members] = members.min()
    return leaders


def detach_distant_groups(
    rows: np.ndarray, neighbors: np.ndarray, leaders: np.ndarray, copies: np.ndarray, most: int
) -> np.ndarray:
    """Lists of neighbours in which the ``most`` largest groups are components of their own."""
    sizes = np.bincount(leaders[leaders >= 0], copies[leaders >= 0])
    largest = np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))]
    detached = np.isin(leaders, largest)
    result = np.where(detached[:, None], leaders[:, None], neighbors)
    rest = np.flatnonzero(~detached)
    # An outlier that listed both a group and other rows would tie them together again.
    if len(ties := rest[detached[neighbors[rest]].any(axis=1)]):
        found = rest[closest(rows[ties], rows[rest], neighbors.shape[1] + 1)]
        result[ties] = without_self(found, ties)
    return result


def weights_for_distant_components(
    rows: np.ndarray, components: np.ndarray, copies: np.ndarray, spread: float, n_parts: int
) -> np.ndarray | None:
    """Weights that make each small, distant component as heavy as the mean cluster, if any is.

    K-means would otherwise sooner split a large cluster than spend a centre on a few rows.
    """
    weights = copies.sum() / n_parts / np.bincount(components, copies)
    means = component_means(rows, components)
    large = means[weights <= 1]
    is_distant = _lengths(means - large[closest(means, large, 1)[:, 0]]) > _LEAST_GAP * spread
    return np.where(is_distant, weights, 1.0)[components] if is_distant.any() else None


def component_means(rows: np.ndarray, components: np.ndarray) -> np.ndarray:
    sizes = np.bincount(components)
    return sum_by_group(rows, components, len(sizes)) / sizes[:, None]


def _gaps(rows: np.ndarray, others: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The distance from each row to the one of ``others`` at its place."""
    blocks = row_blocks(len(rows), rows.size)
    return np.concatenate(gather(lambda part: _lengths(rows[part] - others[places[part]]), blocks))


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
