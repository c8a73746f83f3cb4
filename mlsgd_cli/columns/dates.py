"""Dates and times as the seconds since 1970 on a wall clock."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.date_layouts import MONTH_NAMES, UNMISTAKABLE, layout_of
from mlsgd_cli.columns.numerals import read_numbers
from mlsgd_cli.columns.zones import DAY, offset_of, offsets_at
from mlsgd_cli.data import USUAL_FIRST_YEAR, Bools, DateStyle, Floats, NumberStyle, to_bools

ALL_SECONDS = 253_402_300_800  # Up to the year 10000.


class Dates(NamedTuple):
    seconds: Floats  # As written. NaN for gaps and for what is unreadable.
    offsets: Floats  # NaN where none is written.
    has_short_year: Bools
    is_clock: Bools  # A time of day alone. Its seconds are those since midnight.
    is_unreadable: Bools

    @property
    def instants(self) -> Floats:
        """The seconds in UTC. A time without an offset counts as UTC."""
        return self.seconds - np.nan_to_num(self.offsets)

    def wall_clock(self, style: DateStyle) -> Floats:
        if style.is_clock:
            return self.seconds % DAY
        if style.zone is None:
            return self.seconds
        offsets = np.nan_to_num(self.offsets) if style.is_utc else self.offsets
        seconds, is_instant = self.seconds.copy(), ~np.isnan(self.seconds - offsets)
        shifts = offsets_at(style.zone, self.instants[is_instant]) - offsets[is_instant]
        # Offsets once had seconds, which are seldom written. Such a time is in the zone already.
        seconds[is_instant] += np.where(np.abs(shifts) < 60, 0, shifts)
        return seconds


def read_dates(texts: pa.Array, date_format: str | None, first_year: int = USUAL_FIRST_YEAR) -> Dates:
    """Read trimmed, non-null strings as dates. Beside `date_format`, layouts with one reading are always taken."""
    dates = Dates(*np.full((2, len(texts)), np.nan), *np.zeros((3, len(texts)), bool))
    left = np.flatnonzero(to_bools(pc.not_equal(texts, "")))
    given = [layout_of(date_format)] if date_format else []
    for layout in (*given, None, *UNMISTAKABLE):  # None is Arrow's own reading of ISO 8601.
        if not len(left):
            break
        if layout is None:
            dates.seconds[left] = _iso_seconds(texts.take(left))
        elif (fields := _DateFields(texts.take(left), layout)).fits.any():
            dates.seconds[left] = seconds = fields.seconds(first_year)
            is_read = ~np.isnan(seconds)
            dates.offsets[left[is_read]] = fields.offsets[is_read]
            dates.has_short_year[left] = fields.has_short_year & is_read
            dates.is_clock[left] = fields.is_clock & is_read
        left = left[np.isnan(dates.seconds[left])]
    if len(left):
        dates.is_unreadable[left] = ~read_numbers(texts.take(left), NumberStyle()).is_gap
    return dates


def _iso_seconds(texts: pa.Array) -> Floats | float:
    """Read ISO 8601 without offsets by Arrow's cast, which is fast. All is NaN if any text does not fit."""
    for unit, in_a_second in ("us", 10**6), ("ns", 10**9):
        with suppress(pa.ArrowInvalid):
            texts[:1].cast(pa.timestamp(unit))  # A cast goes through every cell before it fails.
            whole, fraction = np.divmod(texts.cast(pa.timestamp(unit)).cast(pa.int64()).to_numpy(), in_a_second)
            return np.asarray(whole + fraction / in_a_second)
    return np.nan


class _DateFields:
    """The year, the month and so on of each text, as one layout finds them."""

    def __init__(self, texts: pa.Array, layout: str) -> None:
        found = pc.extract_regex(texts, f"^{layout}$")
        self._fields = dict(zip((field.name for field in found.type), found.flatten(), strict=True))
        self.fits = to_bools(found.is_valid())
        self.is_clock = not {"year", "epoch"} & set(self._fields)

    def _text(self, name: str) -> pa.Array:
        return self._fields[name].fill_null("") if name in self._fields else pa.repeat("", len(self.fits))

    def _number(self, name: str, otherwise: float, prefix: str = "") -> Floats:
        text = self._text(name)
        digits = pc.if_else(pc.equal(text, ""), None, pc.binary_join_element_wise(prefix, text, ""))
        return np.asarray(digits.cast(pa.float64()).fill_null(otherwise))

    def _index_among(self, name: str, among: list[str]) -> Floats:
        return np.asarray(pc.index_in(pc.ascii_lower(self._text(name)), pa.array(among)).fill_null(-1), float)

    @property
    def has_short_year(self) -> Bools:
        return to_bools(pc.equal(pc.binary_length(self._text("year")), 2))

    @property
    def offsets(self) -> Floats:
        if "epoch" in self._fields:
            return np.zeros(len(self.fits))
        coded = self._text("offset").dictionary_encode()
        offsets = [offset_of(written) if written else np.nan for written in coded.dictionary.to_pylist()]
        return np.asarray(np.array(offsets, float)[coded.indices.to_numpy()])

    def seconds(self, first_year: int) -> Floats:
        """Return the seconds since 1970, with NaN where there is no such date or time."""
        if "epoch" in self._fields:
            epoch = self._number("epoch", np.nan)
            return np.where(np.abs(epoch) < ALL_SECONDS, epoch, np.nan)
        return self._days(first_year) * DAY + self._clock() + self._number("fraction", 0, "0.")

    def _days(self, first_year: int) -> Floats:
        year, day = self._number("year", 1970), self._number("day", 1)
        year = np.where(self.has_short_year, first_year + (year - first_year) % 100, year)
        month = self._index_among("name", MONTH_NAMES) + 1 if "name" in self._fields else self._number("month", 1)
        months = (12 * (year - 1970) + month - 1).astype(np.int64).astype("M8[M]")
        first, after = (start.astype("M8[D]").astype(np.int64) for start in (months, months + 1))
        is_date = self.fits & (month >= 1) & (month <= 12) & (day >= 1) & (day <= after - first)
        return np.where(is_date, first + day - 1, np.nan)

    def _clock(self) -> Floats:
        hour, minute, second = (self._number(name, 0) for name in ("hour", "minute", "second"))
        half = self._index_among("half", ["a", "p"])
        is_time = (hour <= np.where(half < 0, 23, 12)) & (minute < 60) & (second <= 60)
        clock = 3600 * np.where(half < 0, hour, hour % 12 + 12 * half) + 60 * minute + np.minimum(second, 59)
        return np.where(is_time, clock, np.nan)


def calendar_part(seconds: Floats, part: str) -> Floats:
    """Return the hour, the weekday from Monday's 0, the day of the month or the month. A gap stays NaN."""
    whole = np.floor(np.nan_to_num(seconds)).astype(np.int64)
    days = whole // DAY
    if part in ("hour", "weekday"):
        values = whole // 3600 % 24 if part == "hour" else (days + 3) % 7
    else:
        months = days.astype("M8[D]").astype("M8[M]")
        values = months.astype(np.int64) % 12 + 1 if part == "month" else days - months.astype("M8[D]").astype(int) + 1
    return np.where(np.isnan(seconds), np.nan, values)
