"""Columns of new rows that are far from what a model was fitted on."""

import math
from typing import Any, NamedTuple

import numpy as np

from gpukmeans.estimators.preparation.summary import summarise
from gpukmeans.estimators.prepared import Prepared
from gpukmeans.files import Dataset
from gpukmeans.inputs.units import CATEGORY, DATE, LONGITUDE, MEASUREMENT
from gpukmeans.workflows.profiles.comparisons import Comparison

_STANDARD_ERRORS = 3
_SPREAD_RATIO = 8
_WIDEST_LONGITUDES = 30
_FEWEST_FOR_A_SPREAD = 100


class Drift(NamedTuple):
    """A column's mean and standard deviation, at the fit and now. A date's are in days."""

    column: str
    kind: str
    fitted_mean: float
    mean: float
    fitted_spread: float
    spread: float

    def __str__(self) -> str:
        def pair(kind: str, *values: float) -> str:
            both = Comparison(self.column, kind, None, None, np.array(values), 0, np.zeros(2))
            return "{}, against {} at the fit".format(*map(both.text, values))

        if self.kind == DATE or abs(self.mean - self.fitted_mean) > self.fitted_spread / 4:
            return f"{self.column} averages {pair(self.kind, self.mean, self.fitted_mean)}"
        spreads = pair(MEASUREMENT, self.spread, self.fitted_spread)
        return f"{self.column} has a standard deviation of {spreads}"


def drifted(model: Any, data: Dataset) -> list[Drift]:
    """Those whose mean has moved by over a standard deviation, or whose spread is 8 times off.

    The second catches a skewed amount in a larger unit, whose mean cannot fall by much.
    Only a ``Prepared`` that scaled its columns knows their spreads.
    """
    if not isinstance(model, Prepared):
        return []
    preparation = model.preparation
    before, fitted = preparation.seen_mean_, preparation.seen_spread_
    if before is None or fitted is None or preparation.image_shape_:
        return []
    with np.errstate(all="ignore"):
        now, n_rows = summarise(preparation.values(data), None), len(data.X)
    means, spreads = np.where(np.isnan(now.low), np.nan, now.mean), now.spread
    # The mean of a few rows wanders by chance, and that of equal values by rounding.
    allowed = fitted * (1 + _STANDARD_ERRORS / math.sqrt(n_rows)) + 1e-6 * abs(before)
    moved, kinds = abs(means - before) > allowed, np.array(preparation.kinds_)
    if n_rows >= _FEWEST_FOR_A_SPREAD:
        shrunk = (spreads * _SPREAD_RATIO < fitted) & (abs(means) * 2 < abs(before))
        grown = (spreads > _SPREAD_RATIO * fitted) & (fitted > 0)
        moved |= (kinds == MEASUREMENT) & (shrunk | grown)
    # Longitudes on both sides of the date line have no plain mean.
    may_wrap = (kinds == LONGITUDE) & (np.fmax(fitted, spreads) > _WIDEST_LONGITUDES)
    moved &= (kinds != CATEGORY) & ~may_wrap
    numbers = np.c_[before, means, fitted, spreads].tolist()
    return [
        Drift(preparation.columns_[place], preparation.kinds_[place], *numbers[place])
        for place in np.flatnonzero(moved)
    ]
