"""DuckDB's SQL."""

from collections.abc import Sequence

from mlsgd_cli.export.dialects.dialect import Dialect, Keys, listed, type_of
from mlsgd_cli.export.fragment import Sql, guarded, sql

_SPACE = r"[\pZ\t-\r\x1c-\x1f\x85]+"


class DuckDb(Dialect):
    name = "duckdb"
    failure = "error({0})"
    holds_integers = "typeof({0}) LIKE '%INT%'"
    matches = "regexp_matches({0}, {1})"
    seconds_of_zoned = "epoch(try_cast({0} AS TIMESTAMPTZ))"
    trim = f"regexp_replace({{0}}, '^{_SPACE}|{_SPACE}$', '', 'g')"
    typed_instant = "epoch(try_cast(CAST({0} AS TEXT) AS TIMESTAMPTZ))"

    def array(self, values: Keys) -> str:
        if isinstance(values[0], str):
            return f"[{', '.join(self.literal(value).text for value in values)}]"
        return f"CAST('[{listed(values)}]' AS {type_of(values)}[])"

    def like(self, text: Sql, pattern: str) -> Sql:
        return sql("({0} LIKE {1})", text, self.literal(pattern))

    def number(self, column: str, boolean: bool, null_values: Sequence[str]) -> Sql:
        cell = self.column(column)
        text = guarded(sql("trim(CAST({0} AS TEXT))", cell))
        parsed = guarded(sql(self.as_double, text))
        # The test of the type is settled as the query is planned.
        number = "CASE WHEN typeof({0}) <> 'VARCHAR' THEN CAST({0} AS DOUBLE) WHEN NOT {1} THEN {2} END"
        if boolean:  # By its text: a view of a CSV file would pass a cast on to the parser, which refuses true.
            number = "CASE WHEN NOT {1} THEN {2} END"
            parsed = guarded(sql("coalesce({0}, {1})", self.truth(text), parsed))
        return sql(f"nullif({number}, CAST('NaN' AS DOUBLE))", cell, self.is_gap(text, null_values), parsed)
