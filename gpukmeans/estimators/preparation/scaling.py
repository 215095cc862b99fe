"""What kind each feature is, and what makes the kinds comparable."""

import numpy as np

from gpukmeans.estimators.preparation.categories import LEVEL_GAP
from gpukmeans.estimators.preparation.summary import Summary
from gpukmeans.files.dataset import Dataset
from gpukmeans.inputs.units import CATEGORY, DATE, FLAG, MEASUREMENT, of_one_kind, sample_rows


def kinds_of(data: Dataset, summary: Summary) -> list[str]:
    """Places are measurements so far."""
    is_flag = summary.has_two_values & (summary.low == 0) & (summary.high == 1)
    formats = data.choice.formats or [MEASUREMENT] * len(is_flag)
    kinds = [each if each in (MEASUREMENT, FLAG, CATEGORY) else DATE for each in formats]
    return [FLAG if f and k == MEASUREMENT else k for f, k in zip(is_flag, kinds, strict=True)]


def comparable_scales(data: Dataset, summary: Summary, kinds: list[str]) -> np.ndarray:
    """What to divide each column by, or 0 for a constant."""
    # A flag's values lie a fixed way apart, however rare either is. Among categories it is one
    # more of them. Otherwise it has at most a quarter of a measurement's variance.
    gap = LEVEL_GAP if CATEGORY in kinds else 1.0
    scales = np.where(summary.has_two_values, (summary.high - summary.low) / gap, summary.spread)
    measured = [at for at, kind in enumerate(kinds) if kind == MEASUREMENT]
    names = [data.columns[at] for at in measured]
    # An embedding or a spectrum keeps its shape beside other features.
    if len(measured) < len(kinds) and of_one_kind(names, sample_rows(data.X)[:, measured]):
        scales[measured] = np.sqrt(np.mean(np.square(summary.spread[measured])))
    return scales
