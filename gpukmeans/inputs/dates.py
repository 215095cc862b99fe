"""Dates as people type them, to days since 1970."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

ORDERS = ("ymd", "dmy", "mdy")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = (
    r"^(?P<a>\d{1,4}|[a-z]{3,9})[-/. ]+(?P<b>\d{1,2}|[a-z]{3,9})[-/., ]+(?P<c>\d{1,4})"
    r"(?:[ t,]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_UNIX_TIME = r"^[12]\d{9,}(\.\d+)?$"
_SECONDS_IN_A_DAY = 86_400


def days(texts: Any, order: str) -> np.ndarray:
    """NaN for a text that is no date. A year of four digits or a month's name overrules ``order``.

    A time counts as a fraction of its day, in UTC if it has a zone.
    """
    with suppress(pa.ArrowInvalid):
        texts[:1].cast(pa.timestamp("us"))  # A cast that fails is slow, so one cell goes first.
        return texts.cast(pa.timestamp("us")).cast(pa.int64()).to_numpy() / 1e6 / _SECONDS_IN_A_DAY
    if pc.all(pc.match_substring_regex(texts, _UNIX_TIME)).as_py():
        ticks = texts.cast(pa.float64()).to_numpy()  # Seconds, or thousandths of them, and so on.
        return ticks / 10 ** (np.floor(np.log10(ticks)) - 9) / _SECONDS_IN_A_DAY

    texts = pc.replace_substring_regex(pc.utf8_lower(texts), r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    texts = pc.replace_substring_regex(texts, r"^((19|20)\d\d[-/]\d\d)$", r"\1-01")
    found = pc.extract_regex(texts, _DATE)
    part = {
        field.name: cells.fill_null("")
        for field, cells in zip(found.type, found.flatten(), strict=True)
    }
    hour, half = _number(part["hour"]), part["half"].to_numpy(zero_copy_only=False)
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    zone = 60 * _number(part["zone_hour"]) + _number(part["zone_minute"])
    zone *= np.where(part["sign"].to_numpy(zero_copy_only=False) == "-", -1, 1)
    seconds = 60 * (60 * hour + _number(part["minute"]) - zone) + _number(part["second"])
    midnight = _midnights(part["a"], part["b"], part["c"], order)
    return (midnight * _SECONDS_IN_A_DAY + seconds) / _SECONDS_IN_A_DAY


def _midnights(first: Any, second: Any, third: Any, order: str) -> np.ndarray:
    a, b, c = map(_number, (first, second, third))
    month_a, month_b = _month(first), _month(second)
    year_first = (a > 31) | (order == "ymd") & (c <= 31) & (month_a + month_b == 0)
    month_first = ~year_first & (month_b == 0) & ((month_a > 0) | (order == "mdy"))
    year = np.where(year_first, a, c).astype(int)
    year += np.select([year < 69, year < 100], [2000, 1900])  # As POSIX has it.
    month = np.where(month_first, a + month_a, b + month_b).astype(int)
    day = np.select([year_first, month_first], [c, b], a).astype(int)
    start = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    date = start + (day - 1).astype("timedelta64[D]")
    is_real = (month >= 1) & (month <= 12) & (date.astype("datetime64[M]") == start)
    # A column that was year first leaves nothing to say which way round 01/02/2024 is.
    is_real &= (order != "ymd") | year_first | (month_a + month_b > 0)
    return np.where(is_real, date.astype(float), np.nan)


def _number(texts: Any) -> np.ndarray:
    """0 where there is none."""
    digits = pc.if_else(pc.match_substring_regex(texts, r"^\d"), texts, "0")
    return digits.cast(pa.float64()).to_numpy()


def _month(texts: Any) -> np.ndarray:
    """The number of the month that each text names, or 0."""
    found = pc.index_in(pc.utf8_slice_codeunits(texts, 0, 3), pa.array(_MONTHS))
    return found.fill_null(-1).to_numpy() + 1
