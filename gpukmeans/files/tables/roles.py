"""What a column's name and values say that it is: an ID, a date, a class or a pixel."""

import math
import re

import numpy as np

from gpukmeans.files.columns import LABEL_NAMES
from gpukmeans.files.tables.grid import Cells, as_text, matching

ID, DATE, TEXT, LABELS, EMPTY = "an ID", "a date", "text", "the labels", "empty"
ROW_NUMBER, R_INDEX, CODES = "a row number", "R's row names", "codes of classes"

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+|#")
_ID_WORDS = {"id", "uid", "uuid", "identifier", "ssn", "sku", "isbn", "ean"}
_CODE_ENDINGS = {
    "code", "zip", "zipcode", "postcode", "plz", "fips", "phone", "key", "编号", "学号"
}  # fmt: skip
_WHO = "subject|participant|respondent|patient"
_WHAT = f"{_WHO}|account|customer|client|employee|member|student|user|order|product|item|sample"
_CODE_NAMES = re.compile(
    rf"{_WHO}|({_WHAT}|movie|store|cust|emp)id|unnamed: 0(\.\d)?|__index_level_\d__"
)
# These also name measurements, such as a price index, so they must differ in every row.
_SERIAL_NAMES = {"index", "idx", "row", "rownames", "unnamed", "serial", "序号"}
_SERIAL_ENDINGS = re.compile(rf"(^({_WHAT})|\b(no|nr|number)|\w{{4}}nr|nummer|#)$")
_DATE_ENDINGS = {"date", "datetime", "timestamp", "datum", "fecha"}
_ROW_NAMES = re.compile(rf"({_WHAT}|country|state|region|city|gene)?[ _]?(name|id)?")
_R_INDEX = re.compile(r"X(\.\d)?|\.\.\.\d")
_CLASS_NAMES = {"species", "variety", "cultivar", "category", "group", "type", "diagnosis", "digit"}
_MEASURES = {"age", "height", "weight", "length", "temperature", "temp", "price", "score", "dose"}
_FEWEST_COUNTED = 10
_MOST_CODES = 20
_PIXEL = re.compile(r"(?i)(?:pixel|pix|px)[ _.]?(\d+)")
_PIXEL_AT = re.compile(r"(?i)(?:pixel_)?(\d+)[x_](\d+)")


def names_classes(name: str) -> bool:
    return name.casefold() in LABEL_NAMES or name.casefold().endswith(("_label", " label"))


def names_clusters(name: str) -> bool:
    return name.casefold() == "cluster"


def names_rows(name: str) -> bool:
    """Whether this is a usual heading for the column that says which row is which."""
    return bool(name.strip() and _ROW_NAMES.fullmatch(name.strip().casefold()))


def is_identifier(name: str | None, values: Cells, place: int) -> bool:
    """Whether a numeric column is an ID, by its heading and the ``values`` that are present."""
    words, lower = _words(name), (name or "").casefold()
    coded = bool(_ID_WORDS & {words[0], words[-1]}) or words[-1] in _CODE_ENDINGS
    # pandas gives its index no name, and repeats it where frames were joined.
    coded = coded or bool(_CODE_NAMES.fullmatch(lower)) or (name == "" and place == 0)
    numbered = _SERIAL_ENDINGS.search(" ".join(words)) and not lower[-1].isdigit()  # Not NO2.
    serial = name == "" or numbered or " ".join(words) in _SERIAL_NAMES
    sample = as_text(values[:200])
    if not (coded or serial):
        return bool(matching(sample, r"^0\d\d").any() and matching(sample, r"^\d+$").all())
    whole = not matching(sample, r"^-?\d*[.,]\d*[1-9]\d*$").any()
    return whole and (coded or len(values.unique()) == len(values))


def is_date(name: str | None, values: Cells) -> bool:
    """Whether a column holds dates such as 20240131, or seconds since 1970."""
    return _words(name)[-1] in _DATE_ENDINGS and all(
        re.fullmatch(r"(19|20)\d{6}|[12]\d{9,}(\.\d+)?", cell)
        for cell in as_text(values[:200]).to_pylist()
    )


def image_shape(names: list[str]) -> tuple[int, int] | None:
    """The shape of the images, where the names list every pixel of one in order."""
    if len(names) < 16:
        return None
    if all(found := [_PIXEL_AT.fullmatch(name) for name in names]):
        places = np.array([each.groups() for each in found if each], object).astype(float)
        height, width = (len(set(axis)) for axis in places.T)
        grid = np.column_stack(np.divmod(np.arange(len(names)), width))
        whole = height * width == len(names) and np.array_equal(places - places[0], grid)
        return (height, width) if whole and min(height, width) > 1 else None
    numbers = [int(each[1]) for each in map(_PIXEL.fullmatch, names) if each]
    side = math.isqrt(len(names))
    in_order = any(numbers == list(range(first, first + len(names))) for first in (0, 1))
    return (side, side) if in_order and side * side == len(names) else None


def _words(name: str | None) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name or "")] or [""]


def may_count_rows(first_values: np.ndarray) -> bool:
    values = first_values[np.isfinite(first_values)]
    return not (values % 1).any() and len(np.unique(values)) == len(values)


def is_run(values: np.ndarray, fewest: int = _FEWEST_COUNTED) -> bool:
    """Whether the values are consecutive whole numbers, each once, in any order."""
    if len(values) < fewest:
        return False
    return bool(values[0].is_integer() and (np.diff(np.sort(values)) == 1).all())


def counts_rows(values: np.ndarray, name: str) -> bool:
    """Whether a run numbers the rows. A short one, such as 20 to 39, is likelier to be measured."""
    if name.lower().endswith("id"):
        return is_run(values, 3)
    if _MEASURES.intersection(_words(name)) or not is_run(values):
        return False
    return bool(values.min() in (0, 1) or values.max() >= 100)


def may_be_r_index(names: list[str], place: int) -> bool:
    """R reads the unnamed first column of its own CSV back as X, and writes it again as that."""
    leading = all(not name or _R_INDEX.fullmatch(name) for name in names[: place + 1])
    return leading and bool(names[place]) and not {"Y", "y", "Z", "z"}.intersection(names)


def is_r_index(values: np.ndarray, place: int) -> bool:
    """Rows may have been filtered since. Shuffled ones show only by a newer index before them."""
    if np.isnan(values).any() or not may_count_rows(values) or (values < 1).any():
        return False
    return place > 0 or (len(values) >= _FEWEST_COUNTED and bool((np.diff(values) > 0).all()))


def names_codes(name: str) -> bool:
    """Whether this heads classes if its values are few and whole, and measurements if not."""
    return _words(name)[-1] in _CLASS_NAMES


def are_codes(values: np.ndarray) -> bool:
    """Whether a few whole numbers are each repeated, as the numbers of classes are."""
    found = np.unique(values[np.isfinite(values)])
    return 1 < len(found) <= min(_MOST_CODES, len(values) // 2) and not (found % 1).any()
