"""What a column of dates shows only as a whole: whether 03/04/2024 is in March, its century, and its offsets."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.date_layouts import ORDERS
from mlsgd_cli.columns.dates import Dates, read_dates
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.columns.zones import years_of
from mlsgd_cli.core import InputError, Reporter, flag, quoted
from mlsgd_cli.data import USUAL_FIRST_YEAR, Bools, DateStyle, Fault, Floats, Place

FIRST_YEARS = range(1901, 2001)  # With any of them 00 is 2000, which had a 29 February.
_AROUND_A_MONTH = r"^(?P<first>\d\d?)[-/ ]?[A-Za-z]{3,9}\.?[-/ ]?(?P<last>\d\d)(?:$|[T, ])"
_USUAL_DAYS = {1, 15, 28, 29, 30, 31}  # Those on which monthly figures are dated.
_SPARE_YEARS = 20  # On each side of those seen, for later data.
_FAR_YEAR = 2040  # Two digits that are read as this or later may well be a birth in the century before.
_ADVICE = f"Give its layout with {flag('date-format')}, such as '%d/%m/%Y'"
_OTHER_ORDER = "has its day and month in another order than the dates above"
_RULED_OUT = dict(zip((Finding.NOT_DAY_FIRST, Finding.NOT_MONTH_FIRST, Finding.NOT_YEAR_FIRST), ORDERS, strict=True))


@dataclass(frozen=True)
class DateClues:
    full_years: frozenset[int]  # Each block's least and greatest, as are the offsets.
    offsets: frozenset[int]
    short_years: frozenset[int]  # Their two digits.
    around_months: frozenset[tuple[str, str]]  # The two numbers of each date like 07-Nov-23.
    has_clocks: bool

    @classmethod
    def of(cls, texts: pa.Array, dates: Dates) -> "DateClues":
        full = dates.seconds[~(np.isnan(dates.seconds) | dates.has_short_year | dates.is_clock)]
        short_years = np.unique(years_of(dates.seconds[dates.has_short_year]) % 100)
        return cls(
            frozenset(years_of(_ends(full)).tolist()),
            frozenset(_ends(dates.offsets[~np.isnan(dates.offsets)]).astype(int).tolist()),
            frozenset(short_years.tolist()),
            _around_months(texts.filter(dates.has_short_year)) if len(short_years) else frozenset(),
            bool(dates.is_clock.any()),
        )

    def __add__(self, other: "DateClues") -> "DateClues":
        return DateClues(**{name: own | getattr(other, name) for name, own in vars(self).items()})

    def settle(self, column: str, style: DateStyle) -> DateStyle:
        """Complete a column's date style from what all of its cells showed, or refuse the column."""
        if self.has_clocks:
            if self.full_years or self.short_years:
                raise InputError(f"Column {quoted(column)} holds both dates and times of day without a date.")
            return replace(style, is_clock=True)
        if style.date_format is None and self._may_start_with_years():
            raise InputError(
                f"Column {quoted(column)} has dates like 23-Nov-07, where the first number may be the year. Give "
                f"their layout with {flag('date-format')}, such as '%y-%b-%d' or '%d-%b-%y'."
            )
        offsets = (min(self.offsets), max(self.offsets)) if self.offsets and not style.zone else ()
        return replace(style, first_year=self._first_year(), offsets=offsets)

    def announce(self, column: str, reporter: Reporter) -> None:
        years = self._placed_years()
        if years and (years[0] < USUAL_FIRST_YEAR or years[-1] >= _FAR_YEAR):
            reporter.warn(
                f"Column {quoted(column)} has years of two digits, which were read as {years[0]} to {years[-1]}. "
                "If that is wrong, write them with four."
            )

    def _placed_years(self) -> list[int]:
        """Put the short years in a century, ascending: the usual one, unless its ends cut through the column."""
        years = sorted(USUAL_FIRST_YEAR + (year - USUAL_FIRST_YEAR) % 100 for year in self.short_years)
        gaps = np.diff(years)
        if not len(gaps) or gaps.max() <= 2 * (years[0] + 100 - years[-1]):
            return years
        first = FIRST_YEARS[(years[gaps.argmax() + 1] - FIRST_YEARS[0]) % 100]
        return sorted(first + (year - first) % 100 for year in years)

    def _first_year(self) -> int:
        """Choose the first of the hundred short years: the nearest to the usual one with room around those seen."""
        placed = self._placed_years()
        for years in [*placed, *self.full_years], placed:
            if years and (spare := 99 - (max(years) - min(years))) >= 0:
                room = min(spare // 2, _SPARE_YEARS)
                first = np.clip(USUAL_FIRST_YEAR, max(years) + room - 99, min(years) - room)
                return int(np.clip(first, FIRST_YEARS[0], FIRST_YEARS[-1]))
        return USUAL_FIRST_YEAR

    def _may_start_with_years(self) -> bool:
        """Whether every date can be read from the other end, and the last number then varies as a day does."""
        if not all(len(first) == 2 and 1 <= int(last) <= 31 for first, last in self.around_months):
            return False
        firsts, lasts = ({int(pair[side]) for pair in self.around_months} for side in (0, 1))
        if len(lasts) >= 28:
            return len(lasts) > len(firsts)
        if firsts <= _USUAL_DAYS:
            return False
        return len(lasts) > max(len(firsts), 3) or (lasts == {1} and 1 < len(firsts) < 28)


def _ends(values: Floats) -> Floats:
    return np.array([values.min(), values.max()]) if len(values) else values


def _around_months(texts: pa.Array) -> frozenset[tuple[str, str]]:
    found = pa.Table.from_struct_array(pc.extract_regex(texts, _AROUND_A_MONTH).drop_null())
    pairs = pc.binary_join_element_wise(found["first"], found["last"], " ").unique().to_pylist()
    return frozenset((pair[:-3], pair[-2:]) for pair in pairs)


def audit_dates(
    column: str, coded: Coded, date_format: str | None, census: Census, locate: Callable[[int], Place]
) -> None:
    """Refuse what is no date in any order, and note the first cell that each order cannot read."""
    texts = coded.trimmed

    def first(is_bad: Bools) -> int:
        return int(is_bad[coded.codes].argmax())

    def fault(is_bad: Bools, reason: str) -> Fault:
        return Fault(locate(first(is_bad)), column, coded.at(first(is_bad)), reason)

    dates = read_dates(texts, date_format)
    if dates.is_clock.any() and (is_dated := ~np.isnan(dates.seconds) & ~dates.is_clock).any():
        if first(is_dated) < first(dates.is_clock):
            raise fault(dates.is_clock, "is a time of day, and the cells above have dates").error()
        raise fault(is_dated, "has a date, and the cells above are times of day").error()
    if not (is_unread := dates.is_unreadable).any():
        return
    if date_format:
        raise fault(is_unread, f"is not a date in the layout {date_format!r}").error()
    misfits = {finding: read_dates(texts, order).is_unreadable for finding, order in _RULED_OUT.items()}
    if (is_no_date := np.logical_and.reduce(list(misfits.values()))).any():
        raise fault(is_no_date, f"is not a date. {_ADVICE}").error()
    census.faults[Finding.ORDERLESS_DATE, column] = fault(is_unread, f"can be read in more than one order. {_ADVICE}")
    for finding, is_bad in sorted(misfits.items(), key=lambda item: first(item[1])):
        if is_bad.any():
            census.faults[finding, column] = fault(is_bad, _OTHER_ORDER)


def are_no_dates(texts: pa.Array, date_format: str | None) -> Bools:
    """Mark the texts that are neither gaps nor dates in the given layout or, without one, in any order."""
    is_unread = read_dates(texts, date_format).is_unreadable
    for order in () if date_format or not is_unread.any() else _RULED_OUT.values():
        is_unread[is_unread] = read_dates(texts.filter(is_unread), order).is_unreadable
    return is_unread


def settled_format(column: str, census: Census) -> str | None:
    """Return the one order that reads every date, or None if no date depends on it."""
    if (Finding.ORDERLESS_DATE, column) not in census.faults:
        return None
    ruled_out = [finding for finding, name in census.faults if name == column and finding in _RULED_OUT]
    possible = [order for finding, order in _RULED_OUT.items() if finding not in ruled_out]
    if len(possible) != 1:
        raise census.faults[Finding.ORDERLESS_DATE if possible else ruled_out[-1], column].error()
    return possible[0]
