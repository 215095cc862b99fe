"""How many rows of each true class fell in each cluster."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpukmeans.core.arrays import to_host
from gpukmeans.errors import InputError, InputTypeError, Parameter


class Majority(NamedTuple):
    """Cluster ``clusters[i]`` has ``counts[i]`` rows of its most frequent class, ``classes[i]``."""

    clusters: np.ndarray
    classes: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class Contingency:
    """A class-by-cluster table. Only cells above zero are kept, so it never outgrows the labels.

    ``counts[i]`` rows have class ``classes[class_index[i]]`` and cluster
    ``clusters[cluster_index[i]]``.
    """

    classes: np.ndarray
    clusters: np.ndarray
    class_sizes: np.ndarray
    cluster_sizes: np.ndarray
    class_index: np.ndarray
    cluster_index: np.ndarray
    counts: np.ndarray

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum())

    def dense(self) -> np.ndarray:
        """The whole table, with a row for each class and a column for each cluster."""
        table = np.zeros((len(self.classes), len(self.clusters)), np.int64)
        table[self.class_index, self.cluster_index] = self.counts
        return table

    def majority(self) -> Majority:
        """Each cluster's most frequent class. A tie goes to the first in ``classes``."""
        order = np.lexsort((self.class_index, -self.counts, self.cluster_index))
        best = order[np.searchsorted(self.cluster_index[order], np.arange(len(self.clusters)))]
        return Majority(self.clusters, self.classes[self.class_index[best]], self.counts[best])


def contingency(y: ArrayLike, labels: ArrayLike) -> Contingency:
    """Count the rows for each pair of a true class in ``y`` and a cluster in ``labels``."""
    classes, class_of_row = _encode(y, "y")
    clusters, cluster_of_row = _encode(labels, "labels")
    if len(class_of_row) != len(cluster_of_row):
        raise InputError(
            f"y has {len(class_of_row):,} entries, but labels has {len(cluster_of_row):,}. "
            "Give one class and one cluster for each row."
        )
    shape = len(classes), len(clusters)
    cell_of_row = np.ravel_multi_index((class_of_row, cluster_of_row), shape)
    cells, place_of_row = _encode_sortable(cell_of_row)
    counts = np.bincount(place_of_row)
    class_index, cluster_index = np.unravel_index(cells, shape)
    class_sizes, cluster_sizes = np.bincount(class_of_row), np.bincount(cluster_of_row)
    return Contingency(
        classes, clusters, class_sizes, cluster_sizes, class_index, cluster_index, counts
    )


def encode_rows(labels: Any, name: str, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, and the index among them of each row of X."""
    distinct, index = _encode(labels, name)
    if len(index) != n_rows:
        raise InputError(
            Parameter(name),
            f" has {len(index):,} entries, but ",
            Parameter("X"),
            f" has {n_rows:,} rows. Give one for each row.",
        )
    return distinct, index


def _encode(labels: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels, sorted where they can be, and each row's index among them."""
    values = np.asarray(to_host(labels))
    if values.size == 0 or values.shape not in [(values.size,), (values.size, 1)]:
        raise InputError(
            Parameter(name),
            f" has shape {values.shape}. Give a flat list with one label for each row.",
        )
    values = values.reshape(-1)
    try:
        missing = values != values
        distinct, index = (_encode_objects if values.dtype == object else _encode_sortable)(values)
    except TypeError as error:
        raise InputTypeError(
            Parameter(name),
            f" has labels that cannot be compared ({error}). Give every row a number or a string.",
        ) from None
    if missing.any():
        raise InputError(
            Parameter(name),
            f" has no label in row {missing.argmax()}, counting from 0. "
            "Give that row a label, or leave it out.",
        )
    return distinct, index


def _encode_sortable(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if values.dtype.kind in "iu" and values.min() >= 0 and values.max() < len(values):
        present = np.zeros(int(values.max()) + 1, bool)  # The usual labels need no sorting.
        present[values] = True
        places = present.cumsum(dtype=np.int32 if len(present) < 1 << 31 else np.intp) - 1
        return np.flatnonzero(present).astype(values.dtype), places[values]
    distinct = np.unique(values)
    return distinct, distinct.searchsorted(values)


def _encode_objects(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hashing is faster than sorting Python objects, and copes with a mix of types."""
    distinct = list(dict.fromkeys(values))
    try:
        distinct = sorted(distinct)
    except TypeError:
        distinct = sorted(distinct, key=repr)
    index = {label: i for i, label in enumerate(distinct)}
    return np.fromiter(distinct, object), np.fromiter(map(index.__getitem__, values), np.intp)
