"""What kind each feature is, and what makes the kinds comparable."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from gpukmeans.core.arrays import Array
from gpukmeans.errors import InputError, Parameter
from gpukmeans.estimators.preparation.categories import LEVEL_GAP, Category
from gpukmeans.estimators.preparation.logarithm import Logarithm
from gpukmeans.estimators.preparation.places import Place, find_places
from gpukmeans.estimators.preparation.summary import Summary, summarise
from gpukmeans.files.blocks import map_blocks
from gpukmeans.files.dataset import Dataset
from gpukmeans.inputs.units import (
    CATEGORY,
    DATE,
    FLAG,
    LATITUDE,
    LONGITUDE,
    MEASUREMENT,
    of_one_kind,
    sample_rows,
)
from gpukmeans.support.wording import quote

PLAIN = MEASUREMENT, FLAG, DATE
"""The kinds that stay one column each."""


@dataclass
class Scaling:
    """The attributes of a ``Preparation`` that depend on the spread of the values."""

    kinds_: list[str]
    fill_: np.ndarray
    seen_mean_: np.ndarray | None = None
    seen_spread_: np.ndarray | None = None
    mean_: np.ndarray | None = None
    scale_: np.ndarray | None = None
    logarithm_: Logarithm | None = None
    encoders_: list[Category | Place] = field(default_factory=list)


def fit_scaling(
    data: Dataset, rows: Array, standardize: bool | None, logged: list[int], is_mixed: bool
) -> Scaling:
    """``rows`` have NaN for gaps. ``is_mixed`` says that their columns are not all of one kind."""
    summary = summarise(rows, data.weights)
    kinds = _kinds(data, summary) if is_mixed else [MEASUREMENT] * rows.shape[1]
    seen = summary if data.weights is None else summarise(rows, None)
    found = Scaling(kinds, summary.mean.copy(), seen.mean, seen.spread)
    if by_content := is_mixed and standardize is None:
        _add_places(found, data, rows, summary)
    for name, levels in data.levels.items():
        at = data.columns.index(name)
        found.encoders_.append(Category.of(rows, data.weights, at, name, levels))
        found.fill_[at] = len(levels)
    if logged:
        _check_logged(data, logged, kinds)
        log = found.logarithm_ = Logarithm.of(rows, logged)
        summary = summarise(map_blocks(lambda block, _: log.apply(block), rows), data.weights)
    if standardize or (by_content and {*kinds} & {*PLAIN}):
        scales = _comparable_scales(data, summary, kinds, logged) if by_content else summary.spread
        found.mean_, found.scale_ = summary.mean, np.where(scales > 0, scales, 1.0)
    return found


def _kinds(data: Dataset, summary: Summary) -> list[str]:
    """Places are measurements so far."""
    is_flag = summary.has_two_values & (summary.low == 0) & (summary.high == 1)
    formats = data.choice.formats or [MEASUREMENT] * len(is_flag)
    kinds = [each if each in (MEASUREMENT, FLAG, CATEGORY) else DATE for each in formats]
    return [FLAG if f and k == MEASUREMENT else k for f, k in zip(is_flag, kinds, strict=True)]


def _add_places(found: Scaling, data: Dataset, rows: Array, summary: Summary) -> None:
    names = [n * (k == MEASUREMENT) for n, k in zip(data.columns, found.kinds_, strict=True)]
    pairs = find_places(names, summary)
    for latitude, longitude in pairs:
        name, scaled = f" ({names[latitude]})" * (len(pairs) > 1), 2 * len(pairs) < len(names)
        place = Place.of(rows, data.weights, [latitude, longitude], name, scaled)
        place.least_longitude = 0.0 if summary.high[longitude] > 180 else -180.0
        found.encoders_.append(place)
        found.kinds_[latitude], found.kinds_[longitude] = LATITUDE, LONGITUDE
        # Across the date line, the mean of the longitudes is on the far side of the world.
        found.fill_[place.columns] = place.decode(np.zeros((1, 3)))[0]


def _check_logged(data: Dataset, logged: Sequence[int], kinds: list[str]) -> None:
    for at in logged:
        if kinds[at] != MEASUREMENT:
            raise InputError(
                f"Column {quote(data.columns[at])} of {data.source} is a {kinds[at]}. "
                "Take it out of ",
                Parameter("log"),
                ".",
            )


def _comparable_scales(
    data: Dataset, summary: Summary, kinds: list[str], logged: Sequence[int]
) -> np.ndarray:
    """What to divide each column by, or 0 for a constant."""
    # A flag's values lie a fixed way apart, however rare either is. Among categories it is one
    # more of them. Otherwise it has at most a quarter of a measurement's variance.
    gap = LEVEL_GAP if CATEGORY in kinds else 1.0
    scales = np.where(summary.has_two_values, (summary.high - summary.low) / gap, summary.spread)
    measured = sorted({at for at, kind in enumerate(kinds) if kind == MEASUREMENT} - {*logged})
    names = [data.columns[at] for at in measured]
    # An embedding or a spectrum keeps its shape beside other features.
    if len(measured) < len(kinds) and of_one_kind(names, sample_rows(data.X)[:, measured]):
        scales[measured] = np.sqrt(np.mean(np.square(summary.spread[measured])))
    return scales
