"""Numbers as people type them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_GAPS = ["na", "n/a", "n.a.", "nan", "-nan", "null", "none", "<na>", "missing", "\\n", "#n/a"]
_SPREADSHEET_ERRORS = [
    "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
    "#nv", "#н/д", "#wert!", "#n/d", "#valeur!", "#valor!", "#valore!", "#¡div/0!", "#¡valor!",
    "#n/b",
]  # fmt: skip
MISSING = frozenset(
    ["", "?", ":", ".", "..", "...", "-", "--", "\u2013", "\u2014", *_GAPS, *_SPREADSHEET_ERRORS]
)
"""The cells that stand for a missing value, in lower case."""

# Ł is what £ becomes where the encoding is taken for Central European.
_SYMBOLS = re.compile(r"\s*(?:(?:R|US|A|C|HK|NZ)?\$|[€£Ł¥₹₩₽₺%]|^(?:CHF|EUR|GBP|USD|Rs\.?) )\s*")
_ACCOUNTING_ZERO = re.compile(r"[$€£]\s*-|-\s*€")
_LONGEST_NUMBER = 1000
_INFINITIES = ("inf", "infinity")
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_WITH_UNIT = re.compile(r"([-+]?[\d.,' ]*\d) ?((?:[^\W\d_]|[°%])(?:[^\W\d]|[ ./]){0,11}[23]?)")
_ITEM = r"(?:np\.\w+\()?[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d+)?|nan|\.\.\.)\)?"
# Without square or curly brackets, a few numbers may be one number, or a telephone's.
_VECTOR = re.compile(
    rf"\s*(?:(?:\w+\()?[\[{{]+\s*{_ITEM}(?:[,\s]+{_ITEM})++\s*[\]}}].*"
    rf"|\(?{_ITEM}(?:[, ] *{_ITEM}){{7,}}+\s*)"
)
_GRAMMARS = {
    mark: re.compile(
        # Whole digits are ungrouped, in threes, or in the Indian twos that end with a three.
        rf"[-+]?(?=[{mark}]?\d)(?:\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+"
        rf"|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})(?:[{mark}]\d*)?"
        r"(?:[eE][-+]?\d+|[dD][-+]\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_TO_PLAIN = {".": str.maketrans("dD", "ee", ",' "), ",": str.maketrans(",dD", ".ee", ".' ")}


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def to_number(cell: str, mark: str, unit: str = "") -> float | None:
    """The value of a cell whose decimal mark is ``mark``, or ``None`` if it is not a number."""
    text = _tidy(cell).removesuffix(unit).strip()
    if not _GRAMMARS[mark].fullmatch(text):
        if _ACCOUNTING_ZERO.fullmatch(text):
            return 0.0
        text = _SYMBOLS.sub("", text)
        if negative := _NEGATIVE.fullmatch(text):
            text = f"-{negative[1] or negative[2]}"
        if not _GRAMMARS[mark].fullmatch(text):
            return math.inf if text.lower().lstrip("+-") in _INFINITIES else None
    return float(text.translate(_TO_PLAIN[mark]))


def is_number(cell: str, unit: str = "") -> bool:
    if _GRAMMARS["."].fullmatch(cell) or _GRAMMARS[","].fullmatch(cell):
        return True
    if len(cell) > _LONGEST_NUMBER or (cell[:1].isalpha() and cell.isalnum()):
        return cell.lower() in _INFINITIES
    return any(to_number(cell, mark, unit) is not None for mark in ".,")


def is_quantity(cell: str) -> bool:
    """A number, with or without a unit, or a list of numbers."""
    return is_number(cell) or bool(_WITH_UNIT.fullmatch(_tidy(cell))) or is_vector(cell)


def is_vector(cell: str) -> bool:
    return bool(_VECTOR.fullmatch(cell))


def shared_unit(cells: list[str]) -> str:
    """The unit that follows the number in most cells, as in "12 kg", unless there are several."""
    units = Counter(found[2] for cell in cells if (found := _WITH_UNIT.fullmatch(_tidy(cell))))
    return next(iter(units)) if len(units) == 1 and 2 * units.total() > len(cells) else ""


def vote_on_mark(cells: Iterable[str], unit: str) -> tuple[Counter[str], list[str]]:
    """How many cells are numbers under one decimal mark only, and those that are under both."""
    votes: Counter[str] = Counter()
    ambiguous = []
    for cell in cells:
        if "." in cell or "," in cell:
            with_point, with_comma = (to_number(cell, mark, unit) for mark in ".,")
            if (with_point is None) != (with_comma is None):
                votes["," if with_point is None else "."] += 1
            elif with_point != with_comma:
                ambiguous.append(cell)
    return votes, ambiguous


def _tidy(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("\u2019", "'")
        cell = cell.replace("\u2212", "-").replace("\u2013", "-")
    return cell.strip()
