"""Rows that sum up the others, such as totals and means."""

import re
from collections import Counter
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpukmeans.files.blocks import blocks_of
from gpukmeans.files.tables.grid import Cells, matching

_TOTALS = r"(grand |sub-? ?)?totals?|totale|totaal|gesamt|summe|suma|итого|всего|合计|总计|合計"
# Max is a name too, and SD a state, so these count only beside a total or a mean.
_STATISTICS = r"sd|se|sem|std?\.? ?dev\.?|std|standard deviation|min(imum)?|max(imum)?|count"
_SUMMARIES = rf"(?i)^\s*({_TOTALS}|{_STATISTICS}|sum|mean|average|median)\s*:?\s*$"


def summary_rows(cells: Cells) -> np.ndarray:
    """The rows that are headed "Total", "Mean" or the like."""
    if pa.types.is_string(cells.type):
        # One search of all the text is several times faster than one for each cell.
        joined = pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), "\n")
        if matching(joined, f"(?m){_SUMMARIES}")[0]:
            return matching(cells, _SUMMARIES)
    return np.zeros(len(cells), bool)


def totals_among(X: np.ndarray, headings: dict[int, str]) -> np.ndarray:
    """The rows that sum up others. ``headings`` has the rows that ``summary_rows`` found."""
    totals = np.zeros(len(X), bool)
    totals[_closing_summaries(headings, len(X))] = True
    for row, heading in headings.items():
        # A firm may be called Total, but a total is no smaller than the row beside it.
        if len(X) > 1 and re.match(_TOTALS, heading.strip().lower()):
            totals[row] |= not (abs(X[row]) < abs(X[row - 1 if row else 1])).any()
    if not totals.any():
        totals[-1] = _ends_with_sums(X)
    return totals


def _closing_summaries(headings: dict[int, str], n_rows: int) -> list[int]:
    """The last rows, where each has a heading of its own such as "Mean"."""
    words = Counter(headings.values())
    rows = list(takewhile(lambda row: words[headings.get(row, "")] == 1, range(n_rows)[::-1]))
    doubtful = [row for row in rows if re.fullmatch(_STATISTICS, headings[row].lower().strip(" :"))]
    if doubtful == rows:
        return []
    return rows[:-1] if doubtful == rows[-1:] else rows


def _ends_with_sums(X: np.ndarray) -> bool:
    # A sum stands out from the rows just above it, which spares nearly every table a pass.
    if len(X) <= 5 or (abs(X[-1]) > abs(X[-6:-1]).max(axis=0)).mean() < 0.5:
        return False
    sums = sum(np.nansum(X[:-1][rows], axis=0) for rows in blocks_of(X))
    agrees = np.isclose(X[-1], sums, rtol=1e-6, atol=0) & (sums != 0)
    return bool(agrees.sum() >= max(2, 0.8 * X.shape[1]))
