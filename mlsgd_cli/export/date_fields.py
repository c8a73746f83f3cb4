"""Cutting a date's text into its fields in SQL. Each is null where the text lacks it, or fits no layout."""

import re
from typing import TypeAlias

from mlsgd_cli.columns.date_layouts import EPOCH_SECONDS, UNMISTAKABLE, layout_of
from mlsgd_cli.core import flag
from mlsgd_cli.data.expr import DatePart, Inexpressible
from mlsgd_cli.export.dialects.dialect import Dialect
from mlsgd_cli.export.fragment import NULL, Sql, case, sql

Fields: TypeAlias = dict[str, Sql]
_FIELDS = ("year", "month", "name", "day", "hour", "minute", "second", "fraction", "half", "offset")
_MOST_GROUPS = 9  # A replacement names them by one digit.
_PAIR = "[0-9][0-9]"


def fields_of(dialect: Dialect, node: DatePart, text: Sql) -> Fields:
    """Return the fields of a trimmed cell, by name."""
    date_format = node.style.date_format
    own = layout_of(date_format) if date_format and date_format != EPOCH_SECONDS else None
    looks_like_iso = bool(own and re.match(own, "2024-01-02 03:04:05") and own.find("<day>") < own.find("<month>"))
    if dialect.group_mark is None:
        if looks_like_iso:
            raise Inexpressible(f"SQLite would take dates in the layout {date_format!r} for ISO 8601")
        return _of_iso(text)
    branches = [_rewritten(dialect, text, layout) for layout in filter(None, (own, *UNMISTAKABLE))]
    if looks_like_iso:
        fits, rewritten = branches[0]
        kind = sql(dialect.type_name, dialect.column(node.column))
        branches[0] = sql("{0} AND substr({1}, 1, 4) NOT IN ('date', 'time')", fits, kind), rewritten
    fields = case(branches, NULL)
    return {name: sql(f"nullif(split_part({{0}}, '|', {at}), '')", fields) for at, name in enumerate(_FIELDS, 1)}


def _rewritten(dialect: Dialect, text: Sql, layout: str) -> tuple[Sql, Sql]:
    """Whether the text has this layout, and its fields in one order with bars between."""
    groups, mark = re.compile(layout).groupindex, dialect.group_mark
    if len(groups) > _MOST_GROUPS:
        raise Inexpressible(f"its {flag('date-format')} has more than {_MOST_GROUPS} fields")
    pattern = dialect.literal("^" + re.sub(r"\(\?P<\w+>", "(", layout) + "$")
    fields = dialect.literal("|".join(f"{mark}{groups[name]}" if name in groups else "" for name in _FIELDS))
    return sql(dialect.matches, text, pattern), sql("regexp_replace({0}, {1}, {2})", text, pattern, fields)


def _of_iso(text: Sql) -> Fields:
    """Cut ISO 8601 without regular expressions, which SQLite lacks. Its date functions would accept 30 February."""
    has_date = sql(f"({{0}} GLOB '{_PAIR}{_PAIR}-{_PAIR}-{_PAIR}*')", text)
    time = sql(
        "CASE WHEN NOT {1} THEN {0} WHEN length({0}) = 10 THEN '00:00' WHEN substr({0}, 11, 1) = 'T' "
        "THEN substr({0}, 12) WHEN substr({0}, 11, 1) = ' ' THEN ltrim(substr({0}, 12)) END",
        text,
        has_date,
    )
    time = sql("CASE WHEN {0} GLOB '[0-9]:*' THEN '0' || {0} ELSE {0} END", time)
    ending = sql("ltrim({0}, '0123456789:.')", time)
    clock = sql("substr({0}, 1, length({0}) - length({1}))", time, ending)
    ending = sql("CASE WHEN {0} GLOB ' *' THEN substr({0}, 2) ELSE {0} END", ending)
    half = sql("CASE WHEN {0} GLOB '[AaPp][Mm]' THEN substr({0}, 1, 1) END", ending)
    offsets = " OR ".join(f"{{0}} GLOB '[+-]{_PAIR}{more}'" for more in ("", _PAIR, f":{_PAIR}", f":{_PAIR}:{_PAIR}"))
    offset = sql(f"CASE WHEN {{0}} IN ('Z', 'UTC', 'GMT') OR {offsets} THEN {{0}} END", ending)
    fits = sql(
        f"(({{0}} GLOB '{_PAIR}:{_PAIR}' OR {{0}} GLOB '{_PAIR}:{_PAIR}:{_PAIR}' "
        f"OR {{0}} GLOB '{_PAIR}:{_PAIR}:{_PAIR}.[0-9]*' AND substr({{0}}, 10) NOT GLOB '*[^0-9]*') "
        "AND ({1} = '' OR {2} IS NOT NULL OR {3} IS NOT NULL AND ({4} OR length({0}) > 5)))",
        *(clock, ending, half, offset, has_date),
    )
    date = sql("CASE WHEN {1} AND {2} THEN {0} END", text, fits, has_date)
    clock = case([(fits, clock)], NULL)

    def cut(whole: Sql, place: str) -> Sql:
        return sql(f"nullif(substr({{0}}, {place}), '')", whole)

    return {
        "year": cut(date, "1, 4"),
        "month": cut(date, "6, 2"),
        "name": NULL,
        "day": cut(date, "9, 2"),
        "hour": cut(clock, "1, 2"),
        "minute": cut(clock, "4, 2"),
        "second": cut(clock, "7, 2"),
        "fraction": cut(clock, "10"),
        "half": half,
        "offset": offset,
    }
