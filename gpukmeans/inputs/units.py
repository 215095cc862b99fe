"""The kinds of feature, and whether a table's columns are all in one unit."""

import re
from collections.abc import Sequence

import numpy as np

from gpukmeans.core.arrays import Array, to_host

MEASUREMENT, FLAG, CATEGORY, DATE = "measurement", "flag", "category", "date"
LATITUDE, LONGITUDE = "latitude", "longitude"
BLANK_LEVELS = ("", "NA", "N/A", "NaN", "null", "NULL", "?")
"""What programs write for a category that is missing."""

_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")
_VECTOR = re.compile(
    r".*\[#\]|#\W?(nm|cm-#|hz)|(.*[\W_])?(pixel|pix|px|emb|embed|embedding|dim|vec|vector|pc|pca"
    r"|svd|umap|latent|band|nm|wl|wavelength)([\W_]?#)+"
)
_CHANNELS = ({"r", "g", "b"}, {"red", "green", "blue"})
_AXES = {"x", "y", "z"}
_SAMPLE_CELLS = 1 << 19
_FEWEST_SAMPLE_ROWS = 256
_FEWEST_ALIKE_BY_DESIGN = 16
_FEWEST_GENES = 100
_MOST_RATIO = 4
_MOST_RATIO_ABOUT_ZERO = 20
_MOST_RATIO_TO_MEDIAN = 100


def sample_rows(X: Array) -> np.ndarray:
    """Evenly spaced rows, enough to show each column's spread."""
    n_rows = max(_SAMPLE_CELLS // X.shape[1], _FEWEST_SAMPLE_ROWS)
    return to_host(X[:: max(len(X) // n_rows, 1)]).astype(float)


def of_one_kind(names: Sequence[str], sample: np.ndarray, transposed: bool = False) -> bool:
    """Whether columns share a unit, as pixels, embeddings and spectra do. The sample may have NaN.

    Names such as ``emb_3`` or ``450nm`` say so. Those such as ``x1`` and ``x2`` leave it to the
    values. Names that differ mean that units do, unless many columns have about the same spread.
    """
    lower = {name.strip().lower() for name in names}
    patterns = {_NUMBER.sub("#", name) for name in lower}
    is_series = len(patterns) == 1 or lower <= _AXES
    # Numbers alone are wavelengths or years, unless they only count the columns.
    is_axis = patterns == {"#"} and not lower & {"0", "1"}
    if len(names) < 2:
        return False
    if is_axis or lower in _CHANNELS or (is_series and _VECTOR.fullmatch(min(patterns))):
        return True

    low, high = np.fmin.reduce(sample), np.fmax.reduce(sample)
    if (varies := low < high).sum() < 2:
        return False
    size = max(abs(low[varies]).max(), abs(high[varies]).max())  # Keeps the squares in range.
    sample, low, high = sample[:, varies] / size, low[varies] / size, high[varies] / size
    deviations = np.nan_to_num(sample - np.nanmean(sample, axis=0))
    spread = deviations.std(axis=0)
    # Genes have names of their own, and some hardly vary. Another unit would stand far out.
    may_be_genes = transposed and len(spread) >= _FEWEST_GENES
    if may_be_genes and spread.max() <= _MOST_RATIO_TO_MEDIAN * np.median(spread):
        return True
    if not is_series:
        is_many = len(spread) >= _FEWEST_ALIKE_BY_DESIGN
        return bool(is_many and spread.max() <= _MOST_RATIO * spread.min())
    # An embedding has a few wide dimensions, and principal components dwindle.
    about_zero = len(spread) > len(_AXES) and ((low < 0) & (high > 0)).all()
    is_alike = (
        spread.max() <= (_MOST_RATIO_ABOUT_ZERO if about_zero else _MOST_RATIO) * spread.min()
    )
    # An image's border hardly varies, but most of its pixels run from black to white.
    share_bounds = (high - low >= 0.95 * (high.max() - low.min())).sum() > max(len(spread) / 2, 3)
    # Neighbours in a spectrum differ little. Independent columns would give a ratio near 2.
    is_smooth = np.square(np.diff(deviations)).sum() < 0.5 * np.square(deviations).sum()
    return bool(is_alike or share_bounds or is_smooth)
