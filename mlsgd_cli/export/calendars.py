"""What each engine needs to read dates. A template's {0}, {1}, ... are its operands."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Calendar:
    instant: str | None  # A zoned column's seconds since 1970. It must compile for other types too.
    zoned_type: str = "timestamp with time zone"
    text: str = "CAST({0} AS TEXT)"  # A typed date comes out in ISO 8601.
    group_mark: str | None = "\\"  # In the replacement of a regular expression, if the engine has those.
    first_day: str = "(make_date({0}, {1}, 1) - DATE '1970-01-01')"  # Of a year's month, in days since 1970.
    day: str = "CAST(extract(day FROM DATE '1970-01-01' + {0}) AS INTEGER)"
    month: str = "CAST(extract(month FROM DATE '1970-01-01' + {0}) AS INTEGER)"


_JSON_TEXT = "(to_jsonb({0}) #>> '{{}}')"  # Whatever DateStyle is set to.
CALENDARS = {
    "duckdb": Calendar("epoch(try_cast(CAST({0} AS TEXT) AS TIMESTAMPTZ))"),
    "postgres": Calendar(f"date_part('epoch', CAST({_JSON_TEXT} AS timestamptz))", text=_JSON_TEXT),
    "spark": Calendar(
        "(unix_micros(try_cast({0} AS TIMESTAMP)) / 1e6)",
        zoned_type="timestamp",
        text="CAST({0} AS STRING)",
        group_mark="$",
        first_day="unix_date(make_date({0}, {1}, 1))",
        day="day(date_from_unix_date({0}))",
        month="month(date_from_unix_date({0}))",
    ),
    "sqlite": Calendar(
        None,
        group_mark=None,
        first_day="(strftime('%s', printf('%04d-%02d-01', {0}, {1})) / 86400)",
        day="CAST(strftime('%d', {0} * 86400, 'unixepoch') AS INTEGER)",
        month="CAST(strftime('%m', {0} * 86400, 'unixepoch') AS INTEGER)",
    ),
}
