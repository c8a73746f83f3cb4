"""DuckDB."""

from mlsgd_cli.export.dialects.dialect import Dialect, Keys, listed, type_of
from mlsgd_cli.export.steps import Sql, sql

_SPACE = r"[\pZ\t-\r\x1c-\x1f\x85]+"


class DuckDb(Dialect):
    name = "duckdb"
    failure = "error({0})"
    holds_integers = "typeof({0}) LIKE '%INT%'"
    matches = "regexp_matches({0}, {1})"
    seconds_of_zoned = "epoch(try_cast({0} AS TIMESTAMPTZ))"

    def array(self, values: Keys) -> str:
        if isinstance(values[0], str):
            return f"[{', '.join(self.literal(value).text for value in values)}]"
        return f"CAST('[{listed(values)}]' AS {type_of(values)}[])"

    def trimmed(self, text: Sql) -> Sql:
        return sql("regexp_replace({0}, {1}, '', 'g')", text, self.literal(f"^{_SPACE}|{_SPACE}$"))
