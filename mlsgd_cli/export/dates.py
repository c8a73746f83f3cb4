"""Reading a date in SQL as `predict` does, from a typed column or from text."""

from collections.abc import Callable

from mlsgd_cli.columns.date_layouts import EPOCH_SECONDS, MONTH_NAMES
from mlsgd_cli.columns.dates import ALL_SECONDS
from mlsgd_cli.columns.numerals import MISSING_MARKERS
from mlsgd_cli.columns.zones import CYCLE, DAY, YEARS, changes_of, start_of
from mlsgd_cli.data.expr import DatePart
from mlsgd_cli.export.date_fields import Fields, fields_of
from mlsgd_cli.export.dialects.dialect import Dialect
from mlsgd_cli.export.fragment import NULL, Sql, case, guarded, sql


def date_part(dialect: Dialect, node: DatePart, cleaned: Callable[[Sql], Sql]) -> Sql:
    """Return one part of a date, such as its weekday. `cleaned` trims a text, and makes a gap the empty text."""
    seconds = _seconds(dialect, node, cleaned(sql(dialect.date_as_text, dialect.column(node.column))))
    return part_of_seconds(dialect, seconds, node.part)


def part_of_seconds(dialect: Dialect, seconds: Sql, part: str) -> Sql:
    days = sql("CAST(floor({0} / {1}) AS INTEGER)", seconds, dialect.literal(float(DAY)))
    match part:
        case "seconds":
            return seconds
        case "hour":
            return sql("CAST(floor({0} / {2}) - 24 * {1} AS INTEGER)", seconds, days, dialect.literal(3600.0))
        case "weekday":
            return sql("(({0} % 7 + 10) % 7)", days)
        case "trend":
            return sql("({0} / {1})", seconds, dialect.literal(float(DAY)))
    return sql(dialect.day_of if part == "day" else dialect.month_of, days)


def _seconds(dialect: Dialect, node: DatePart, text: Sql) -> Sql:
    """Return the seconds since 1970 on the wall clock, as `Frame.seconds` does."""
    fields, day = fields_of(dialect, node, text), dialect.literal(float(DAY))
    days, offset = _days(dialect, fields, node.style.first_year), _offset(fields["offset"])
    if node.style.is_clock:
        undated_as_zero = "CASE WHEN {0} IS NULL AND {1} IS NOT NULL THEN 0 ELSE {2} END"
        days = sql(undated_as_zero, fields["year"], fields["hour"], days)
    seconds = sql("({0} * {1} + {2})", days, day, _clock(dialect, fields))
    if node.style.date_format == EPOCH_SECONDS:
        epoch = _epoch(dialect, node.column, text)
        seconds = sql("coalesce({0}, {1})", epoch, seconds)
        offset = sql("CASE WHEN {0} IS NULL THEN {1} ELSE 0 END", epoch, offset)
    if node.style.is_clock:
        seconds = sql("({0} - {1} * floor({0} / {1}))", seconds, day)
    else:
        seconds = _on_the_models_clock(dialect, node, seconds, offset, text)
    gaps = dialect.among(["", *MISSING_MARKERS, "nat"])
    refusal = dialect.refusal(f"{node.column} is not a date that this SQL can read", text)
    return sql("coalesce({0}, CASE WHEN lower({1}) NOT IN {2} THEN {3} END)", seconds, text, gaps, refusal)


def _on_the_models_clock(dialect: Dialect, node: DatePart, written: Sql, offset: Sql, text: Sql) -> Sql:
    """Move a time to the model's zone. The session's zone, in which an engine prints, is used if it has none."""
    typed_instant = NULL
    if dialect.typed_instant:
        cell = dialect.column(node.column)
        zoned_type = dialect.literal(dialect.zoned_type)
        is_zoned = sql(f"({dialect.type_name} = {{1}} AND {{2}} <> '')", cell, zoned_type, text)
        if len(set(node.style.offsets)) > 1:
            reason = "has lost the offsets that it was written with. Load it as text"
            return case([(is_zoned, dialect.refusal(f"{node.column} {reason}", text))], written)
        typed_instant = case([(is_zoned, guarded(sql(dialect.typed_instant, cell)))], NULL)
    if node.style.zone:
        instant = sql("coalesce({0}, {1} - {2})", typed_instant, written, offset)
        local = sql("({0} + {1})", instant, _offset_at(dialect, node.style.zone, instant))
        is_as_written = sql("{0} IS NULL AND abs({1} - {2}) < 59.5", typed_instant, local, written)
        return sql("CASE WHEN {0} IS NULL OR {1} THEN {2} ELSE {3} END", instant, is_as_written, written, local)
    if node.style.offsets:
        return sql("coalesce({0} + {1}, {2})", typed_instant, dialect.literal(node.style.offsets[0]), written)
    return written


def _offset_at(dialect: Dialect, zone: str, instant: Sql) -> Sql:
    """Look up a zone's offset in a list of its changes, since SQLite has no zones and the other engines' differ."""
    changes, offsets = changes_of(zone, YEARS)
    if not changes:
        return dialect.literal(offsets[0])
    end, cycle = dialect.literal(float(start_of(YEARS.stop))), dialect.literal(float(CYCLE))
    folded = sql(
        "CASE WHEN {0} < {1} THEN {0} ELSE {0} - {2} * (floor(({0} - {1}) / {2}) + 1) END", instant, end, cycle
    )
    return dialect.at(dialect.bucket(folded, [float(change) for change in changes]), offsets)


def _whole(field: Sql, otherwise: int) -> Sql:
    return sql(f"coalesce(CAST({{0}} AS INTEGER), {otherwise})", field)


def _days(dialect: Dialect, fields: Fields, first_year: int) -> Sql:
    """Return the days since 1970. Null for a date that does not exist, which engines would refuse or roll over."""
    in_full = f"{first_year} + ({{1}} + {-first_year % 100}) % 100"
    year = sql("CAST({0} AS INTEGER)", fields["year"])
    year = sql(f"CASE WHEN length({{0}}) = 2 THEN {in_full} ELSE {{1}} END", fields["year"], year)
    numbers = [(dialect.literal(name), dialect.literal(number)) for number, name in enumerate(MONTH_NAMES, 1)]
    by_name = case(numbers, NULL, sql("lower({0})", fields["name"]))
    month, day = _whole(fields["month"], 1), _whole(fields["day"], 1)
    month = sql(
        "CASE WHEN {0} IS NOT NULL THEN {1} WHEN {2} BETWEEN 1 AND 12 THEN {2} END", fields["name"], by_name, month
    )
    length = sql(
        "CASE WHEN {1} IN (4, 6, 9, 11) THEN 30 WHEN {1} <> 2 THEN 31 "
        "WHEN {0} % 4 = 0 AND ({0} % 100 <> 0 OR {0} % 400 = 0) THEN 29 ELSE 28 END",
        year,
        month,
    )
    first = sql(dialect.first_day, year, month)
    return sql("CASE WHEN {0} IS NOT NULL AND {1} BETWEEN 1 AND {2} THEN {3} + {1} - 1 END", year, day, length, first)


def _clock(dialect: Dialect, fields: Fields) -> Sql:
    """Return the seconds since midnight. Null for a time that does not exist; a leap second is the one before it."""
    hour, minute, second = (_whole(fields[name], 0) for name in ("hour", "minute", "second"))
    hour = sql(
        "CASE WHEN {1} IS NULL THEN {0} WHEN {0} > 12 THEN NULL WHEN lower({1}) = 'a' THEN {0} % 12 "
        "ELSE {0} % 12 + 12 END",
        hour,
        fields["half"],
    )
    fraction = sql(dialect.as_double, sql("'0.' || coalesce({0}, '0')", fields["fraction"]))
    return sql(
        "CASE WHEN {0} < 24 AND {1} < 60 AND {2} < 61 "
        "THEN 3600 * {0} + 60 * {1} + CASE {2} WHEN 60 THEN 59 ELSE {2} END + {3} END",
        *(hour, minute, second, fraction),
    )


def _offset(written: Sql) -> Sql:
    """Return the seconds of a written offset, as `zones.offset_of` reads them. Null where none is written."""
    digits = sql("(replace({0}, ':', '') || '0000')", written)
    size = " + ".join(f"{unit} * CAST(substr({{1}}, {at}, 2) AS INTEGER)" for unit, at in [(3600, 2), (60, 4), (1, 6)])
    return sql(
        f"CASE WHEN {{0}} IN ('Z', 'UTC', 'GMT') THEN 0 WHEN {{0}} LIKE '-%' THEN 0 - ({size}) ELSE {size} END",
        written,
        digits,
    )


def _epoch(dialect: Dialect, column: str, text: Sql) -> Sql:
    number = dialect.numeral(dialect.column(column), text, is_lenient=True)
    in_range = "CASE WHEN abs({0}) < {1} AND lower({2}) NOT IN ('true', 'false') THEN {0} END"
    return sql(in_range, number, dialect.literal(float(ALL_SECONDS)), text)
