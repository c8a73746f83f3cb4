"""Spark SQL. A pipeline is written in it too, so it takes columns of text and quotes without loading sqlglot."""

from collections.abc import Sequence

from mlsgd_cli.core import InputError, quoted
from mlsgd_cli.export.dialects.dialect import Dialect, Keys, listed, type_of
from mlsgd_cli.export.fragment import Sql, guarded, sql

_PADDING = r"(?U)^[\s\x1c-\x1f]+|[\s\x1c-\x1f]+$"
_SUBSTITUTED = ("__THIS__", "${")  # Spark replaces both before it parses, even inside quotes.


class Spark(Dialect):
    name = "spark"
    as_text = date_as_text = "CAST({0} AS STRING)"
    element = "get({0}, CAST({1} AS INT))"
    failure = "raise_error({0})"
    holds_integers = "typeof({0}) LIKE '%int'"
    matches = "{0} RLIKE {1}"
    seconds_of_zoned = "CAST(try_cast({0} AS TIMESTAMP) AS DOUBLE)"
    trim = f"regexp_replace({{0}}, CAST(X'{_PADDING.encode().hex()}' AS STRING), '')"
    typed_instant = "(unix_micros(try_cast({0} AS TIMESTAMP)) / 1e6)"
    zoned_type = "timestamp"
    group_mark = "$"
    first_day = "unix_date(make_date({0}, {1}, 1))"
    day_of = "day(date_from_unix_date({0}))"
    month_of = "month(date_from_unix_date({0}))"

    def identifier(self, name: str) -> str:
        if any(mark in name for mark in _SUBSTITUTED):
            raise InputError(f"Spark's SQL cannot refer to a column named {quoted(name)}. Rename it and train again.")
        return "`" + name.replace("`", "``") + "`"

    def string(self, text: str) -> str:
        """Write awkward text in hexadecimal, which needs no escaping under any of Spark's settings."""
        is_plain = text.isprintable() and not any(mark in text for mark in ("'", "\\", ";", *_SUBSTITUTED))
        return f"'{text}'" if is_plain else f"CAST(X'{text.encode().hex()}' AS STRING)"

    def array(self, values: Keys) -> str:
        if isinstance(values[0], str):
            return f"array({', '.join(self.literal(value).text for value in values)})"
        return f"CAST(split('{listed(values)}', ',') AS ARRAY<{type_of(values)}>)"

    def number(self, column: str, boolean: bool, null_values: Sequence[str]) -> Sql:
        """Cast the column, and look at its text only where the cast has failed."""
        cell = self.column(column)
        text = guarded(sql(self.trim, guarded(sql(self.as_text, cell))))
        words = "CASE WHEN {0} IS NULL OR {1} THEN NULL ELSE coalesce(try_cast({2} AS DOUBLE), {3}, {4}) END"
        parts = self.is_gap(text, null_values), text, guarded(self.truth(text))
        refusal = self.refusal(f"{column} is not a number", cell)
        return sql(f"nanvl(coalesce(try_cast({{0}} AS DOUBLE), {words}), NULL)", cell, *parts, refusal)

    def instant(self, column: Sql, text: Sql) -> Sql:
        """Read a timestamp through its JSON, since its text lacks the offset."""
        in_json = "get_json_object(to_json(named_struct('t', {0})), '$.t')"
        zoned = sql(f"CASE WHEN typeof({{0}}) = 'timestamp' THEN {in_json} ELSE {{1}} END", column, text)
        return super().instant(column, zoned)
