"""Dates as the seconds since 1970 on the wall clock. An offset from UTC is read past, never applied."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.numerals import read_numbers
from mlsgd_cli.core.arrays import flags, to_numpy
from mlsgd_cli.core.batch import NumberStyle
from mlsgd_cli.core.block import Flags, Floats
from mlsgd_cli.core.errors import UsageError, quoted

DAY = 86_400
MONTH_NAMES = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH_NAME = r"(?P<name>[A-Za-z]{3})[A-Za-z]{0,6}\.?"
_ZONE = r"(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)"
_FIELDS = {
    "Y": r"(?P<year>\d{4})",
    "y": r"(?P<year>\d\d)",
    "m": r"(?P<month>\d\d?)",
    "b": _MONTH_NAME,
    "B": _MONTH_NAME,
    "d": r"(?P<day>\d\d?)",
    "a": "[A-Za-z]+",
    "A": "[A-Za-z]+",
    "H": r"(?P<hour>\d\d?)",
    "I": r"(?P<hour>\d\d?)",
    "M": r"(?P<minute>\d\d?)",
    "S": r"(?P<second>\d\d?)",
    "f": r"(?P<fraction>\d+)",
    "p": "(?P<half>[AaPp])[Mm]",
    "z": _ZONE,
    "%": "%",
}
_YEAR, _MONTH, _DAY, _MARK = r"(?P<year>\d{4}|\d\d)", _FIELDS["m"], _FIELDS["d"], "[-/.]"
_TIME = (
    rf"(?:(?:T|,? +){_FIELDS['H']}:{_FIELDS['M']}(?::{_FIELDS['S']}(?:[.,]{_FIELDS['f']})?)?"
    rf" ?(?:{_FIELDS['p']})? ?{_ZONE}?)?"
)
UNMISTAKABLE = (
    f"{_FIELDS['Y']}{_MARK}{_MONTH}{_MARK}{_DAY}{_TIME}",
    rf"{_FIELDS['Y']}(?P<month>\d\d)(?P<day>\d\d)",
    rf"{_FIELDS['Y']}[-/](?P<month>\d\d)",
    f"{_DAY}[-/ ]?{_MONTH_NAME}[-/ ]?{_YEAR}{_TIME}",
    f"{_MONTH_NAME} {_DAY},? {_FIELDS['Y']}{_TIME}",
)
# Layouts that only the column as a whole can choose between.
ORDERS = {
    "day first": f"{_DAY}{_MARK}{_MONTH}{_MARK}{_YEAR}{_TIME}",
    "month first": f"{_MONTH}{_MARK}{_DAY}{_MARK}{_YEAR}{_TIME}",
    "year first": f"{_FIELDS['y']}{_MARK}{_MONTH}{_MARK}{_DAY}{_TIME}",
}
EPOCH_SECONDS = "%s"
_ALL_SECONDS = 253_402_300_800  # Up to the year 10000.


@dataclass(frozen=True)
class Dates:
    seconds: Floats  # NaN for gaps and for what is unreadable.
    is_unreadable: Flags


def layout_of(date_format: str) -> str:
    """The regular expression for one of the ORDERS, or for a format as strptime spells it.

    Arrow's own strptime would take 31 February for 2 March, and move a time with an offset to UTC.
    """
    if date_format in (*ORDERS, EPOCH_SECONDS):
        return ORDERS.get(date_format, r"(?P<epoch>-?\d{1,12}(?:\.\d+)?)")
    pieces = re.findall("(?s)%.?|.", date_format)
    layout = "".join(_FIELDS.get(piece[1:], "") if piece[0] == "%" else re.escape(piece) for piece in pieces)
    fields = re.findall(r"\(\?P<(\w+)>", layout)
    is_known = all(piece[1:] in _FIELDS for piece in pieces if piece[0] == "%")
    if not is_known or "year" not in fields or len(set(fields)) < len(fields):
        codes = " ".join(f"%{code}" for code in _FIELDS)
        raise UsageError(
            f"--date-format {quoted(date_format)} needs a year, and takes each of these at most once: {codes}. "
            "%s alone is seconds since 1970."
        )
    return layout


def read_dates(texts: pa.Array, date_format: str | None) -> Dates:
    """Trimmed strings that are not null. Beside `date_format`, the layouts with only one reading are always taken."""
    seconds, left = np.full(len(texts), np.nan), np.flatnonzero(flags(pc.not_equal(texts, "")))
    for layout in (*([layout_of(date_format)] if date_format else []), None, *UNMISTAKABLE):
        if len(left):
            seconds[left] = _by_layout(texts.take(left), layout) if layout else _by_arrow(texts.take(left))
            left = left[np.isnan(seconds[left])]
    is_unreadable = np.zeros(len(texts), bool)
    if len(left):
        reading = read_numbers(texts.take(left), NumberStyle())
        is_gap = (np.isnan(reading.values) & ~reading.is_word) | flags(pc.equal(texts.take(left), "NaT"))
        is_unreadable[left] = ~is_gap
    return Dates(seconds, is_unreadable)


def _by_arrow(texts: pa.Array) -> Floats | float:
    """The fast path, for ISO 8601 without offsets."""
    for unit, in_a_second in ("us", 10**6), ("ns", 10**9):
        with suppress(pa.ArrowInvalid):
            texts[:1].cast(pa.timestamp(unit))  # A cast goes through every cell before it fails.
            whole, fraction = np.divmod(texts.cast(pa.timestamp(unit)).cast(pa.int64()).to_numpy(), in_a_second)
            return np.asarray(whole + fraction / in_a_second)
    return np.nan


def _by_layout(texts: pa.Array, layout: str) -> Floats:
    found = pc.extract_regex(texts, f"^{layout}$")
    fields = dict(zip((field.name for field in found.type), found.flatten(), strict=True))

    def text(name: str) -> pa.Array:
        return fields[name].fill_null("") if name in fields else pa.repeat("", len(texts))

    def number(name: str, otherwise: float, prefix: str = "") -> Floats:
        digits = pc.if_else(pc.equal(text(name), ""), None, pc.binary_join_element_wise(prefix, text(name), ""))
        return np.asarray(digits.cast(pa.float64()).fill_null(otherwise))

    if "epoch" in fields:
        epoch = number("epoch", np.nan)
        return np.where(np.abs(epoch) < _ALL_SECONDS, epoch, np.nan)
    year, month, day = number("year", 1970), number("month", 1), number("day", 1)
    year = np.where(to_numpy(pc.binary_length(text("year"))) == 2, 1969 + (year - 69) % 100, year)
    if "name" in fields:
        month = np.asarray(pc.index_in(pc.ascii_lower(text("name")), pa.array(MONTH_NAMES)).fill_null(-1)) + 1.0
    hour, minute, second = number("hour", 0), number("minute", 0), number("second", 0)
    half = np.asarray(pc.index_in(pc.ascii_lower(text("half")), pa.array(["a", "p"])).fill_null(-1))
    months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("M8[M]")
    first, after = (start.astype("M8[D]").astype(np.int64) for start in (months, months + 1))
    is_date = flags(found.is_valid()) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= after - first)
    is_time = (hour <= np.where(half < 0, 23, 12)) & (minute < 60) & (second <= 60)
    clock = 3600 * np.where(half < 0, hour, hour % 12 + 12 * half) + 60 * minute + np.minimum(second, 59)
    return np.where(is_date & is_time, (first + day - 1) * DAY + clock + number("fraction", 0, "0."), np.nan)


def calendar_part(seconds: Floats, part: str) -> Floats:
    """The hour, the weekday from Monday's 0, the day of the month or the month. A gap stays NaN."""
    whole = np.floor(np.nan_to_num(seconds)).astype(np.int64)
    days = whole // DAY
    if part in ("hour", "weekday"):
        values = whole // 3600 % 24 if part == "hour" else (days + 3) % 7
    else:
        months = days.astype("M8[D]").astype("M8[M]")
        values = months.astype(np.int64) % 12 + 1 if part == "month" else days - months.astype("M8[D]").astype(int) + 1
    return np.where(np.isnan(seconds), np.nan, values)
