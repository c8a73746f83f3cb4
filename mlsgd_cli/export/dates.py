"""Reading a date in SQL, from a typed column or from text. As in `predict`, an offset from UTC is read past."""

import re
from collections.abc import Callable

from mlsgd_cli.columns.dates import DAY, EPOCH_SECONDS, MONTH_NAMES, UNMISTAKABLE, layout_of
from mlsgd_cli.columns.numerals import MISSING_MARKERS
from mlsgd_cli.core.expr import DatePart
from mlsgd_cli.export.dialects.dialect import Dialect
from mlsgd_cli.export.steps import NULL, Sql, case, sql

_FIELDS = ("year", "month", "name", "day", "hour", "minute", "second", "fraction", "half")
_ISO_SECONDS = (  # SQLite's own way to keep a date.
    "CASE WHEN {0} GLOB '????-??-??*' AND julianday({0}) IS NOT NULL THEN strftime('%s', substr({0}, 1, 10)) "
    "+ 3600 * substr({0}, 12, 2) + 60 * substr({0}, 15, 2) + "
    "(substr({0}, 17, 1) = ':') * CAST(substr({0}, 18) AS REAL) END"
)


def date_part(dialect: Dialect, node: DatePart, cleaned: Callable[[Sql], Sql]) -> Sql:
    """`cleaned` trims a text, and makes a gap the empty text."""
    text = cleaned(dialect.date_text(dialect.column(node.column)))
    return part_of(dialect, seconds_of(dialect, node.column, text, node.date_format), node.part)


def seconds_of(dialect: Dialect, column: str, text: Sql, date_format: str | None) -> Sql:
    """`text` is the trimmed cell, and empty for a gap."""
    seconds = _by_layouts(dialect, text, date_format) if dialect.substituted else sql(_ISO_SECONDS, text)
    if date_format == EPOCH_SECONDS:
        seconds = sql("coalesce({0}, {1})", dialect.numeral(dialect.column(column), text, True), seconds)
    gaps = dialect.among(MISSING_MARKERS)
    refusal = dialect.refusal(f"{column} is not a date that this SQL can read", text)
    return sql("coalesce({0}, CASE WHEN lower({1}) NOT IN {2} THEN {3} END)", seconds, text, gaps, refusal)


def part_of(dialect: Dialect, seconds: Sql, part: str) -> Sql:
    days = sql("CAST(floor({0} / {1}) AS INTEGER)", seconds, dialect.literal(float(DAY)))
    if part == "hour":
        return sql("CAST(floor({0} / {2}) - 24 * {1} AS INTEGER)", seconds, days, dialect.literal(3600.0))
    if part == "weekday":
        return sql("(({0} % 7 + 10) % 7)", days)
    if part == "trend":
        return sql("({0} / {1})", seconds, dialect.literal(float(DAY)))
    return sql(dialect.part_of_days[part], days)


def _by_layouts(dialect: Dialect, text: Sql, date_format: str | None) -> Sql:
    own = [layout_of(date_format)] if date_format and date_format != EPOCH_SECONDS else []
    fields = case([_rewritten(dialect, text, layout) for layout in (*own, *UNMISTAKABLE)], NULL)
    cells = {name: sql(f"nullif(split_part({{0}}, '|', {at}), '')", fields) for at, name in enumerate(_FIELDS, 1)}
    year, month, day, hour, minute, second = (
        sql("CAST({0} AS INTEGER)", cells[name]) for name in ("year", "month", "day", "hour", "minute", "second")
    )
    year = sql("CASE WHEN length({0}) = 2 THEN 1969 + ({1} + 31) % 100 ELSE {1} END", cells["year"], year)
    numbers = [(dialect.literal(name), dialect.literal(number)) for number, name in enumerate(MONTH_NAMES, 1)]
    names = case(numbers, NULL, sql("lower({0})", cells["name"]))
    month = sql("CASE WHEN {2} IS NULL THEN coalesce({0}, 1) ELSE {1} END", month, names, cells["name"])
    hour = sql("CASE lower({1}) WHEN 'a' THEN {0} % 12 WHEN 'p' THEN {0} % 12 + 12 ELSE {0} END", hour, cells["half"])
    days = sql(dialect.days_of_date, year, month, sql("coalesce({0}, 1)", day))
    clock = sql("3600 * coalesce({0}, 0) + 60 * coalesce({1}, 0) + least(coalesce({2}, 0), 59)", hour, minute, second)
    fraction = sql(dialect.as_double, sql("'0.' || coalesce({0}, '0')", cells["fraction"]))
    is_time = sql("coalesce({0}, 0) < 24 AND coalesce({1}, 0) < 60 AND coalesce({2}, 0) < 61", hour, minute, second)
    seconds = "CASE WHEN {4} THEN {0} * {1} + {2} + {3} END"
    return sql(seconds, days, dialect.literal(float(DAY)), clock, fraction, is_time)


def _rewritten(dialect: Dialect, text: Sql, layout: str) -> tuple[Sql, Sql]:
    """Whether the text has this layout, and its fields in one order with bars between."""
    assert dialect.substituted
    groups = re.compile(layout).groupindex
    pattern = dialect.literal("^" + re.sub(r"\(\?P<\w+>", "(", layout) + "$")
    fields = "|".join(f"{dialect.group_mark}{groups[name]}" if name in groups else "" for name in _FIELDS)
    return sql(dialect.matches, text, pattern), sql(dialect.substituted, text, pattern, dialect.literal(fields))
