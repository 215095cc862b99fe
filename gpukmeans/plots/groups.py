"""Classes or clusters, each with its name and colour."""

from typing import Any, NamedTuple

import numpy as np

from gpukmeans.metrics.table import contingency, encode_rows
from gpukmeans.plots.style import palette, short


class Groups(NamedTuple):
    """Row i is in the group that is called ``values[codes[i]]``."""

    values: np.ndarray
    codes: np.ndarray
    colors: np.ndarray

    @classmethod
    def of(cls, labels: Any, name: str, n_rows: int) -> "Groups":
        values, codes = encode_rows(labels, name, n_rows)
        return cls(values, codes, palette(len(values)))

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes)

    def name(self, group: int) -> str:
        value = self.values[group]
        return short(int(value) if isinstance(value, float) and value.is_integer() else value)

    def largest(self, most: int) -> np.ndarray:
        """The groups to show where there is room for only so many, in their own order."""
        return np.sort(np.argsort(-self.sizes, kind="stable")[:most])

    def members(self) -> list[np.ndarray]:
        return np.split(np.argsort(self.codes, kind="stable"), np.cumsum(self.sizes)[:-1])

    def cut_note(self, shown: int) -> str:
        total = len(self.values)
        return "" if shown == total else f" (the {shown} largest of {total:,})"

    def colored_like(self, classes: "Groups | None") -> "Groups":
        """Pair clusters with classes, greatest overlap first. The rest get unused colours."""
        if classes is None:
            return self
        table, n_classes = contingency(classes.codes, self.codes), len(classes.values)
        place, taken = np.full(len(self.values), -1), np.zeros(n_classes, bool)
        order = np.argsort(-table.counts, kind="stable")
        # The colour of a class that is only a trace in the cluster would mislead.
        order = order[(3 * table.counts >= table.majority().counts[table.cluster_index])[order]]
        pairs = zip(table.cluster_index[order], table.class_index[order], strict=True)
        for cluster, label in pairs:
            if place[cluster] < 0 and not taken[label]:
                place[cluster], taken[label] = label, True
        unpaired = np.flatnonzero(place < 0)
        place[unpaired] = n_classes + np.arange(len(unpaired))
        return self._replace(colors=palette(n_classes + len(unpaired))[place])
