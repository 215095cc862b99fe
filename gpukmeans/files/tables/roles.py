"""Numbers that are not measurements: IDs, counters, classes and totals."""

import re
from collections import Counter

import numpy as np

from gpukmeans.files.gaps import blocks_of
from gpukmeans.files.labels import LABEL_NAMES
from gpukmeans.files.tables.grid import Cells, as_text, matching

ID, TEXT, LABELS, EMPTY = "an ID", "text", "the labels", "empty"

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+|#")
_ID_WORDS = {"id", "uid", "uuid", "identifier", "ssn", "sku", "isbn", "ean"}
_CODE_ENDINGS = {"code", "zip", "zipcode", "postcode", "phone", "key", "编号", "学号"}
# These also name measurements, such as a price index, so they must differ in every row.
_SERIAL_NAMES = {"index", "idx", "row", "rownames", "unnamed", "serial", "index level", "序号", ""}
_SERIAL_ENDINGS = {"no", "nr", "number", "#"}
_FEWEST_COUNTED = 10
_TOTALS = r"(grand |sub-? ?)?totals?|totale|totaal|gesamt|summe|suma|итого|всего|合计|总计|合計"
_SUMMARIES = rf"(?i)^\s*({_TOTALS}|sum|mean|average|median)\s*:?\s*$"


def names_classes(name: str) -> bool:
    return name.casefold() in LABEL_NAMES


def is_identifier(name: str | None, values: Cells) -> bool:
    """Whether a numeric column is an ID, by its heading and the ``values`` that are present."""
    words = [word.lower() for word in _WORDS.findall(name or "")] or [""]
    coded = bool(_ID_WORDS & {words[0], words[-1]}) or words[-1] in _CODE_ENDINGS
    serial = " ".join(words) in _SERIAL_NAMES or words[-1] in _SERIAL_ENDINGS
    serial = serial and name is not None and (words != [""] or not name)
    sample = as_text(values[:200]).to_pylist()
    if not (coded or serial):
        padded = any(cell.startswith("0") for cell in sample if len(cell) > 2)
        return padded and all(cell.isdecimal() for cell in sample)
    whole = not any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell) for cell in sample)
    return whole and (coded or len(values.unique()) == len(values))


def may_count_rows(first_values: np.ndarray) -> bool:
    values = first_values[np.isfinite(first_values)]
    return not (values % 1).any() and len(np.unique(values)) == len(values)


def counts_rows(values: np.ndarray, name: str) -> bool:
    """Whether the values are a run of whole numbers, each once, in any order."""
    if len(values) < (3 if name.lower().endswith("id") else _FEWEST_COUNTED):
        return False
    return bool(values[0].is_integer() and (np.diff(np.sort(values)) == 1).all())


def summary_rows(cells: Cells) -> np.ndarray:
    """The rows that are headed "Total", "Mean" or the like."""
    return matching(cells, _SUMMARIES)


def totals_among(X: np.ndarray, headings: dict[int, str]) -> np.ndarray:
    """The rows that sum up others. ``headings`` has the rows that ``summary_rows`` found."""
    totals = np.zeros(len(X), bool)
    words = Counter(headings.values())
    for row in sorted(headings, reverse=True):
        closes = row >= len(X) - 3 and totals[row + 1 :].all() and words[headings[row]] == 1
        # A firm may be called Total, but a total is no smaller than the row beside it.
        exceeds = len(X) > 1 and not (abs(X[row]) < abs(X[row - 1 if row else 1])).any()
        totals[row] = closes or (exceeds and bool(re.match(_TOTALS, headings[row].strip().lower())))
    if not totals.any():
        totals[-1] = _ends_with_sums(X)
    return totals


def _ends_with_sums(X: np.ndarray) -> bool:
    # A sum stands out from the rows just above it, which spares nearly every table a pass.
    if len(X) <= 5 or (abs(X[-1]) > abs(X[-6:-1]).max(axis=0)).mean() < 0.5:
        return False
    sums = sum(np.nansum(X[:-1][rows], axis=0) for rows in blocks_of(X))
    agrees = np.isclose(X[-1], sums, rtol=1e-6, atol=0) & (sums != 0)
    return bool(agrees.sum() >= max(2, 0.8 * X.shape[1]))
