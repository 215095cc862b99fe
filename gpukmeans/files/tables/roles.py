"""What a column's name and values say that it is: an ID, a date, a class or a pixel."""

import math
import re
from string import ascii_uppercase

import numpy as np

from gpukmeans.files.columns import LABEL_NAMES
from gpukmeans.files.tables.grid import Cells, as_text, matching

ID, DATE, TEXT, LABELS, EMPTY = "an ID", "a date", "text", "the labels", "empty"
ROW_NUMBER, R_INDEX, CODES = "a row number", "R's row names", "codes of classes"
CLASS, LIKE_LABELS = "the declared class", "named like labels"
RAGGED, ABRIDGED = "lists of different lengths", "lists that were cut short with '...'"
NESTED = "nested or binary values"

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+|#")
_WHO = "subject|participant|respondent|patient"
_WHAT = f"{_WHO}|account|customer|client|employee|member|student|user|order|product|item|sample"
_ID = "id|uid|uuid|identifier|ssn|sku|isbn|ean"
_CODE = "code|zip|zipcode|postcode|plz|fips|phone|编号|学号"
_ID_WORDS = re.compile(rf"({_ID})\b.*|(.* )?({_ID}|{_CODE})|.* key|index level")
_ID_NAMES = re.compile(rf"{_WHO}|({_WHAT}|movie|store|cust|emp)id|unnamed: 0(\.\d)?")
# These also name measurements, such as a price index, so the values must look like an ID's too.
_SERIAL_NAMES = re.compile(
    rf"index|idx|row|rownames|unnamed|serial|key|序号|{_WHAT}|(.* )?(no|nr|number)"
    rf"|({_WHAT}|invoice)(no|num)|.*(\w{{4}}nr|nummer|#)"
)
_ROW_NAMES = re.compile(rf"({_WHAT}|country|state|region|city|gene)?[ _]?(name|id)?")
_R_INDEX = re.compile(r"X(\.\d)?|\.\.\.\d")
_CLASS_NAMES = {"species", "variety", "cultivar", "category", "group", "type", "diagnosis", "digit"}
_MEASURES = {"age", "height", "weight", "length", "temperature", "temp", "price", "score", "dose"}
_FEWEST_COUNTED = 10
_FEWEST_SERIAL_DIGITS = 5
_MOST_CODES = 20
_PIXEL = re.compile(r"(?i)(?:pixel|pix|px)[ _.]?(\d+)")
_PIXEL_AT = re.compile(r"(?i)(?:pixel_)?(\d+)[x_](\d+)")


def names_classes(name: str, *others: str) -> bool:
    lower = name.casefold()
    return lower in LABEL_NAMES or lower in others or lower.endswith(("_label", " label"))


def names_rows(name: str) -> bool:
    """Whether this is a usual heading for the column that says which row is which."""
    return bool(name.strip() and _ROW_NAMES.fullmatch(name.strip().casefold()))


def is_identifier(name: str | None, values: Cells, place: int) -> bool:
    """Whether a numeric column is an ID, by its heading and the ``values`` that are present."""
    words, sample = " ".join(_words(name)), as_text(values[:200])
    is_named = _ID_WORDS.fullmatch(words) or _ID_NAMES.fullmatch(str(name).casefold())
    is_serial = name == "" or (_SERIAL_NAMES.fullmatch(words) and not str(name)[-1].isdigit())
    is_serial = is_serial or (place == 0 and names_rows(name or ""))
    if matching(sample, r"^-?\d*[.,]\d*[1-9]\d*$").any():
        return False
    # pandas gives its index no name, and repeats it where frames were joined.
    if is_named or (name, place) == ("", 0) or (is_serial and len(values.unique()) == len(values)):
        return True
    # An order's number is repeated on each of its lines, but such numbers all have one length.
    if is_serial or words.endswith(("number", " num")):
        lengths = {len(cell.lstrip(ascii_uppercase)) for cell in sample.to_pylist()}
        if min(lengths) == max(lengths) >= _FEWEST_SERIAL_DIGITS:
            return True
    return bool(matching(sample, r"^0(0+[1-9]|[1-9]\d)").any() and matching(sample, r"^\d+$").all())


def is_date(name: str | None, values: Cells) -> bool:
    """Whether a column holds dates such as 20240131 or, by its name too, seconds since 1970."""
    is_named = _words(name)[-1].endswith(("date", "datetime", "timestamp"))
    pattern = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d" + r"|[12]\d{9,}(\.\d+)?" * is_named
    return all(re.fullmatch(pattern, cell) for cell in as_text(values[:200]).to_pylist())


def image_shape(names: list[str]) -> tuple[int, int] | None:
    """The shape of the images, where the names list every pixel of one in order."""
    if len(names) < 16 or not (_PIXEL.fullmatch(names[0]) or _PIXEL_AT.fullmatch(names[0])):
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
