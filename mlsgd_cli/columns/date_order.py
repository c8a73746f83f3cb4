"""Whether 03/04/2024 is in March or in April. Only the column as a whole can tell."""

from collections.abc import Callable

import numpy as np

from mlsgd_cli.columns.census import Census, Finding
from mlsgd_cli.columns.date_layouts import ORDERS
from mlsgd_cli.columns.dates import read_dates
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.core.array_types import Bools
from mlsgd_cli.core.batch import Fault, Place
from mlsgd_cli.core.errors import flag

_ADVICE = f"Give its layout with {flag('date-format')}, such as '%d/%m/%Y'"
_RULED_OUT = dict(zip((Finding.NOT_DAY_FIRST, Finding.NOT_MONTH_FIRST, Finding.NOT_YEAR_FIRST), ORDERS, strict=True))


def audit_dates(
    column: str, coded: Coded, date_format: str | None, census: Census, locate: Callable[[int], Place]
) -> None:
    """Refuse what is no date in any order, and note the first cell that each order cannot read."""
    texts = coded.trimmed

    def first(is_bad: Bools) -> int:
        return int(is_bad[coded.codes].argmax())

    def fault(is_bad: Bools, reason: str) -> Fault:
        row = first(is_bad)
        return Fault(locate(row), column, texts[int(coded.codes[row])].as_py(), reason)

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
            census.faults[finding, column] = fault(
                is_bad, "has its day and month in another order than the dates above"
            )


def settled_format(column: str, census: Census) -> str | None:
    """Return the one order that reads every date, or None if no date depends on it."""
    if (Finding.ORDERLESS_DATE, column) not in census.faults:
        return None
    ruled_out = [finding for finding, name in census.faults if name == column and finding in _RULED_OUT]
    possible = [order for finding, order in _RULED_OUT.items() if finding not in ruled_out]
    if len(possible) != 1:
        raise census.faults[Finding.ORDERLESS_DATE if possible else ruled_out[-1], column].error()
    return possible[0]
