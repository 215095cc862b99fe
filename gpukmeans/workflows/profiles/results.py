"""A profile, as values, as JSON and in words."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpukmeans.errors import Message, Parameter
from gpukmeans.inputs.units import MEASUREMENT
from gpukmeans.support.wording import count, percent, some
from gpukmeans.workflows.profiles.comparisons import Comparison

_MOST_COMPARISONS_IN_JSON = 200
_MOST_ROWS_NAMED = 5
_LONGEST_ID = 45


class Trait(NamedTuple):
    """What sets one cluster apart in one column."""

    comparison: Comparison
    cluster: int

    @property
    def value(self) -> float:
        return float(self.comparison.values[self.cluster])

    @property
    def effect(self) -> float:
        return float(self.comparison.effects[self.cluster])

    def texts(self) -> tuple[str, str, str]:
        """The name, the cluster's value and the overall value."""
        each = self.comparison
        return each.name, each.text(self.value), each.text(each.overall)

    def __repr__(self) -> str:
        return "{}: {} ({})".format(*self.texts())


@dataclass(frozen=True)
class ClusterProfile:
    """
    Attributes:
        share: of all rows, or of their weight where they have weights.
        traits: the strongest first, with those of the clustered columns before the others.
        rows: those nearest the centre, or all of a cluster of outliers. They count the input's
            rows from 0.
        ids: their cells in ``Profile.id_column``, if there is one.
        is_outliers: whether it is only a few rows, far from all others.
    """

    cluster: int
    size: int
    share: float
    traits: list[Trait]
    rows: list[int]
    ids: list[str] | None
    is_outliers: bool


@dataclass(frozen=True, repr=False)
class Profile:
    """
    Attributes:
        clusters: one for each, in order.
        comparisons: one for each column and level, with the clustered columns first.
        id_column: the column that names the rows, if there is one.
        logged: the columns that were clustered by their logarithms.
    """

    clusters: list[ClusterProfile]
    comparisons: list[Comparison]
    id_column: str | None
    is_weighted: bool
    logged: list[str]

    def strongest(self, most: int, levels: int = 1, least_effect: float = 0) -> list[Comparison]:
        """The columns in which the clusters differ most, a category by its most telling levels.

        The clustered columns come first, and they and the others each get half of the room.
        Of those others, only an outcome is given without ``least_effect`` in some cluster.
        """
        by_column: dict[str, list[Comparison]] = {}
        for each in self._ranked():
            if each.used or each.is_outcome or abs(each.effects).max() >= least_effect:
                by_column.setdefault(each.column, []).append(each)
        best = [each for found in by_column.values() for each in found[:levels]]
        used, others = [e for e in best if e.used], [e for e in best if not e.used]
        used = used[: max(most - most // 2, most - len(others))]
        return used + others[: most - len(used)]

    def heading(self, each: ClusterProfile) -> str:
        share = percent(each.share) + " of the weight" * self.is_weighted
        rows = count(each.size, "outlier" if each.is_outliers else "row")
        return f"Cluster {each.cluster}: {rows} ({share})"

    def named_rows(self, each: ClusterProfile) -> str:
        """Its rows by ID, or else counting from 1."""
        if each.ids is not None:
            ids = [
                text[:_LONGEST_ID].strip() + "..." * (len(text) > _LONGEST_ID) for text in each.ids
            ]
            if not each.is_outliers and len("".join(ids)) > _LONGEST_ID:
                ids = ids[:1]
            is_named = not re.fullmatch(r"column( \d+)?", str(self.id_column))
            return f"{self.id_column} " * is_named + some(ids, _MOST_ROWS_NAMED)
        numbers = some((row + 1 for row in each.rows), _MOST_ROWS_NAMED)
        return f"row{'s' * (len(each.rows) > 1)} {numbers}"

    def examples(self, each: ClusterProfile) -> str:
        are_all = each.is_outliers or each.size == 1
        return f"{'namely' if are_all else 'such as'} {self.named_rows(each)}"

    @property
    def notes(self) -> list[Message]:
        """For each cluster of outliers: its rows, the cause and the cure."""
        return [self._cure(each) for each in self.clusters if each.is_outliers]

    def to_dict(self) -> dict[str, Any]:
        """The profile in values that JSON can hold."""

        def trait(each: Trait) -> dict[str, Any]:
            value = each.comparison.plain(each.value)
            return _described(each.comparison) | {"value": value, "effect": each.effect}

        shown = set(self._ranked()[:_MOST_COMPARISONS_IN_JSON])
        return {
            "profiles": [
                vars(each) | {"traits": list(map(trait, each.traits))} for each in self.clusters
            ],
            "comparisons": [
                _described(each) | {"values": list(map(each.plain, each.values.tolist()))}
                for each in self.comparisons
                if each in shown
            ],
            "id_column": self.id_column,
        }

    def __repr__(self) -> str:
        lines = []
        for each in self.clusters:
            like = f", {self.examples(each)}" if each.rows else ""
            lines += [self.heading(each) + like, *(f"  {trait}" for trait in each.traits)]
        return "\n".join(lines + self.notes)

    def _ranked(self) -> list[Comparison]:
        shares = np.array([each.share for each in self.clusters])
        return sorted(self.comparisons, key=lambda e: (not e.is_outcome, -shares @ e.effects**2))

    def _cure(self, each: ClusterProfile) -> Message:
        cause, cure = "", Message("")
        if each.traits and (first := each.traits[0]).comparison.used:
            cause = ", with {} {} against {} overall".format(*first.texts())
            column, kind = first.comparison.column, first.comparison.kind
            if kind == MEASUREMENT and first.effect > 0 and column not in self.logged:
                cure = Message(
                    ", or tame the column with ", Parameter("log", ",".join([*self.logged, column]))
                )
        return Message(
            f"Cluster {each.cluster} is only {count(each.size, 'outlier')}: "
            f"{self.named_rows(each)}{cause}. Mend or remove {'it' if each.size == 1 else 'them'}",
            cure,
            ", and cluster again.",
        )


def _described(each: Comparison) -> dict[str, Any]:
    names = "column", "level", "kind", "used"
    return {name: getattr(each, name) for name in names} | {"overall": each.plain(each.overall)}
