"""A column's mean, or a level's share, in each cluster beside that in all rows."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpukmeans.core.arrays import Array
from gpukmeans.core.batches import sum_by_group
from gpukmeans.files.blocks import fold
from gpukmeans.inputs.units import CATEGORY, DATE, FLAG, LONGITUDE

SMALL_EFFECT = 0.2
OUTCOMES = "excluded", "the labels"
"""The reasons for leaving a column out that come of the user's naming it."""

_MOST_LEVELS = 50


@dataclass(frozen=True, eq=False)
class Comparison:
    """One column, or one level of a category. Missing cells are passed over.

    Attributes:
        left_out: why the column was not clustered, or ``None`` if it was.
        values: each cluster's mean or share, or NaN if it has none. A date is days since 1970.
        overall: the same for all rows.
        effects: how far each value is from ``overall``: in standard deviations for a mean, and as
            Cohen's h for a share. By custom 0.2 is small in both, and 0.8 is large.
    """

    column: str
    kind: str
    level: str | None
    left_out: str | None
    values: np.ndarray
    overall: float
    effects: np.ndarray

    @property
    def used(self) -> bool:
        return self.left_out is None

    @property
    def is_outcome(self) -> bool:
        """Whether it was held back by name, as an outcome is, and so is wanted however weak."""
        return self.left_out in OUTCOMES

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column} = {self.level or '(blank)'}"

    def text(self, value: float) -> str:
        if not math.isfinite(value):
            return "-"
        if self.kind == DATE:
            unit = "D" if self._range > 7 else "m"
            return str(np.datetime64(round(value * 1440), "m").astype(f"datetime64[{unit}]"))
        if self.kind in (FLAG, CATEGORY):
            return format(value, ".1%" if 0 < min(value, 1 - value) < 0.01 else ".0%")
        return format(value, self._format)

    def plain(self, value: float) -> float | str | None:
        """The value as JSON can hold it."""
        if not math.isfinite(value):
            return None
        return self.text(value) if self.kind == DATE else float(value)

    @cached_property
    def _range(self) -> float:
        offsets = self.values[np.isfinite(self.values)] - self.overall
        return float(np.ptp(_wrapped(offsets) if self.kind == LONGITUDE else offsets))

    @cached_property
    def _format(self) -> str:
        """Three digits of a middling value, or as many more as it takes to tell them apart."""
        sizes = abs(self.values[np.isfinite(self.values)])
        size = max(np.median(sizes), sizes.max() / 1000) or 1.0
        power, digits = math.floor(math.log10(size)), 3
        if self._range > size * 1e-12:
            digits = max(digits, power - math.floor(math.log10(self._range)) + 2)
        if not -4 <= power < 12:
            return f"z.{digits - 1}e"
        is_year = 1800 < sizes.min() <= sizes.max() < 2200
        return f"z{'' if is_year else ','}.{max(digits - 1 - power, 0)}f"


class Heading(NamedTuple):
    """What a column of numbers stands for."""

    name: str
    kind: str
    left_out: str | None
    levels: Sequence[str] = ()


class Grouping(NamedTuple):
    """Each row's cluster, from 0 to k - 1, and its weight unless all are 1."""

    labels: np.ndarray
    k: int
    weights: np.ndarray | None

    def totals(self, values: np.ndarray | None = None) -> np.ndarray:
        """Each cluster's weighted sum of the values, or its weight."""
        if self.weights is not None:
            values = self.weights if values is None else self.weights * values
        return np.bincount(self.labels, values, self.k)

    def where(self, mask: np.ndarray) -> "Grouping":
        weights = None if self.weights is None else self.weights[mask]
        return Grouping(self.labels[mask], self.k, weights)


@np.errstate(all="ignore")
def compare(X: Array, headings: Sequence[Heading], groups: Grouping) -> list[Comparison]:
    """``X`` is coded as ``Dataset.X`` is, with NaN for a missing cell."""
    means, overall, spreads = _moments(X, groups)
    found: list[Comparison] = []
    for place, (name, kind, why, levels) in enumerate(headings):
        if not np.isfinite(overall[place]):
            continue
        if kind == CATEGORY:
            for level, shares, share in _level_shares(*_present(X, place, groups), len(levels)):
                effects = _cohens_h(shares, share)
                found.append(Comparison(name, kind, levels[level], why, shares, share, effects))
            continue
        values, mean = means[:, place], overall[place]
        if kind == LONGITUDE:
            values, mean, effects = _mean_longitudes(*_present(X, place, groups))
        else:
            effects = _cohens_h(values, mean) if kind == FLAG else (values - mean) / spreads[place]
        effects = np.where(np.isfinite(effects), effects, 0)
        found.append(Comparison(name, kind, None, why, values, float(mean), effects))
    return found


def _moments(X: Array, groups: Grouping) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean in each cluster, and its mean and standard deviation in all rows."""
    # Measured from one of its own values, a column far from zero loses no digits.
    origin = np.nan_to_num(np.fmax.reduce(X[:64].astype(float)))

    def add_up(block: np.ndarray, start: int) -> np.ndarray:
        own = slice(start, start + len(block))
        labels, offsets = groups.labels[own], block - origin
        weights = np.ones(len(block)) if groups.weights is None else groups.weights[own]
        totals = np.zeros((2 * groups.k + 1, block.shape[1]))
        if (gaps := np.isnan(offsets)).any():
            offsets[gaps] = 0
            totals[: groups.k] = sum_by_group(~gaps * weights[:, None], labels, groups.k)
        else:
            totals[: groups.k] = np.bincount(labels, weights, groups.k)[:, None]
        weighted = offsets if groups.weights is None else offsets * weights[:, None]
        totals[groups.k : -1] = sum_by_group(weighted, labels, groups.k)
        totals[-1] = np.einsum("ij,ij->j", weighted, offsets)
        return totals

    counts, sums, (squares,) = np.split(fold(add_up, operator.add, X), [groups.k, -1])
    mean, mean_square = sums.sum(axis=0) / counts.sum(axis=0), squares / counts.sum(axis=0)
    return origin + sums / counts, origin + mean, np.sqrt(np.maximum(mean_square - mean**2, 0))


def _present(X: Array, place: int, groups: Grouping) -> tuple[np.ndarray, Grouping]:
    values = np.ascontiguousarray(X[:, place])
    gaps = np.isnan(values)
    return (values[~gaps], groups.where(~gaps)) if gaps.any() else (values, groups)


def _level_shares(
    codes: np.ndarray, groups: Grouping, n_levels: int
) -> Iterator[tuple[int, np.ndarray, float]]:
    """Each of the commonest levels, with its share of each cluster and of all rows."""
    codes = codes.astype(np.intp)
    totals = np.bincount(codes, groups.weights, n_levels)
    common = np.sort(np.argsort(-totals, kind="stable")[: min(_MOST_LEVELS, (totals > 0).sum())])
    lines = np.full(n_levels, len(common))  # The others share a last line.
    lines[common] = np.arange(len(common))
    cells = lines[codes] * groups.k + groups.labels
    table = np.bincount(cells, groups.weights, (len(common) + 1) * groups.k).reshape(-1, groups.k)
    shares = table[:-1] / table.sum(axis=0)
    return zip(common.tolist(), shares, (totals[common] / totals.sum()).tolist(), strict=True)


def _mean_longitudes(degrees: np.ndarray, groups: Grouping) -> tuple[np.ndarray, float, np.ndarray]:
    """Means of directions, since that of 179 and -179 is not 0."""
    east, north = (groups.totals(part(np.radians(degrees))) for part in (np.sin, np.cos))
    means = np.where(groups.totals() > 0, np.degrees(np.arctan2(east, north)), np.nan)
    overall = np.degrees(np.arctan2(east.sum(), north.sum()))
    offsets, each_row = _wrapped(means - overall), _wrapped(degrees - overall)
    spread = np.sqrt(np.average(each_row**2, weights=groups.weights))
    if degrees.max() > 180:
        means, overall = means % 360, overall % 360
    return means, overall, offsets / spread if np.ptp(degrees) else np.zeros(groups.k)


def _wrapped(degrees: np.ndarray) -> np.ndarray:
    return (degrees + 180) % 360 - 180


def _cohens_h(shares: np.ndarray, overall: float) -> np.ndarray:
    angles = 2 * np.arcsin(np.sqrt(np.clip(np.append(shares, overall), 0, 1)))
    return np.nan_to_num(angles[:-1] - angles[-1])
