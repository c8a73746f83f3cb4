"""Offsets from UTC, in seconds. Arrow's own conversion knows no daylight saving after 2037, so it is not used."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from mlsgd_cli.core import InputError, quoted
from mlsgd_cli.data import Floats, Ints

DAY = 86_400
# No zone changed before these years. After them all is as it was 400 years before, since the calendar repeats.
YEARS = range(1840, 2500)
CYCLE = 146_097 * DAY
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def start_of(year: int) -> int:
    return int(datetime(year, 1, 1, tzinfo=UTC).timestamp())


def years_of(seconds: Floats) -> Ints:
    return np.floor(seconds).astype(np.int64).astype("M8[s]").astype("M8[Y]").astype(np.int64) + 1970


def offset_of(written: str) -> int:
    """Read an offset such as Z, UTC, GMT, +05, -0800 or +09:18:59."""
    seconds = sum(int(pair) * unit for pair, unit in zip(re.findall(r"\d\d", written), (3600, 60, 1), strict=False))
    return -seconds if written.startswith("-") else seconds


def fixed_zone(offset: int) -> str:
    """Name the zone that keeps one offset all year."""
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"


def zone_named(zone: str) -> tzinfo:
    """Look up a zone by Arrow's name for it, such as America/Denver or +05:30."""
    try:
        return timezone(timedelta(seconds=offset_of(zone))) if re.match(r"[+-]\d\d", zone) else ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"{quoted(zone)} is not a time zone that this machine knows.") from None


def offsets_at(zone: str, instants: Floats) -> Floats:
    """Return a zone's offset at each instant. Instants are seconds since 1970 in UTC, with no NaN."""
    cycles = np.maximum((instants - start_of(YEARS.stop)) // CYCLE + 1, 0)
    instants = np.maximum(instants - cycles * CYCLE, start_of(YEARS.start))
    changes, offsets = changes_of(zone, np.unique(years_of(instants)).tolist())
    return np.asarray(np.take(offsets, np.searchsorted(changes, instants, "right")), float)


def changes_of(zone: str, years: Iterable[int]) -> tuple[list[int], list[int]]:
    """Return the instants at which the offset changes in these ascending years, and the offsets around them."""
    changes: list[int] = []
    offsets: list[int] = []
    for start, offset in (period for year in years for period in _periods(zone, year)):
        if offsets[-1:] != [offset]:
            changes.append(start)
            offsets.append(offset)
    return changes[1:], offsets


@cache
def _periods(zone: str, year: int) -> list[tuple[int, int]]:
    """List the start and offset of each period in a year. zoneinfo cannot, so each day is tried and then halved."""
    rules = zone_named(zone)

    def offset_at(instant: int) -> int:
        return int(((_EPOCH + timedelta(seconds=instant)).astimezone(rules).utcoffset() or timedelta()).total_seconds())

    periods = [(start_of(year), offset_at(start_of(year)))]
    for midnight in range(start_of(year), start_of(year + 1), DAY):
        day = range(midnight, midnight + DAY)
        if (offset := offset_at(day[-1])) != periods[-1][1]:
            periods.append((day[bisect_left(day, True, key=lambda instant: offset_at(instant) == offset)], offset))
    return periods
