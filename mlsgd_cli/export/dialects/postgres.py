"""PostgreSQL's SQL."""

import json
from collections.abc import Sequence

from mlsgd_cli.data.expr import Inexpressible
from mlsgd_cli.export.dialects.dialect import SPACES, Dialect, Keys, listed, type_of
from mlsgd_cli.export.fragment import Role, Sql, sql

_TYPES = {"DOUBLE": "float8", "BIGINT": "bigint"}


class Postgres(Dialect):
    name = "postgres"
    most_columns = 1600
    longest_name = 63
    fence = " OFFSET 0"
    as_double = "CAST({0} AS float8)"
    failure = "CAST({0} AS integer)"  # A query has no other way to raise an error.
    holds_integers = "pg_typeof({0}) IN ('smallint', 'integer', 'bigint')"
    in_byte_order = '({0} COLLATE "C")'
    matches = "{0} ~ {1}"
    seconds_of_zoned = "CAST(extract(epoch FROM CAST({0} AS timestamptz)) AS float8)"
    trim = "btrim({0}, E'" + "".join(f"\\u{code:04x}" for code in SPACES) + "')"
    type_name = "CAST(pg_typeof({0}) AS text)"
    date_as_text = "(to_jsonb({0}) #>> '{{}}')"  # Whatever DateStyle is set to.
    typed_instant = f"date_part('epoch', CAST({date_as_text} AS timestamptz))"

    def double(self, value: float) -> str:
        return f"'{value!r}'::float8"

    def string(self, text: str) -> str:
        if "\0" in text or "\\u0000" in text.replace("\\\\", ""):
            raise Inexpressible("PostgreSQL's text cannot hold the character NUL")
        return super().string(text)

    def array(self, values: Keys) -> str:
        return f"'{{{listed(values)}}}'::{_TYPES[type_of(values)]}[]"

    def number(self, column: str, boolean: bool, null_values: Sequence[str]) -> Sql:
        """Cast the column. PostgreSQL's tables are typed by their owners, so markers of gaps are not looked for."""
        if not boolean:
            return sql("nullif(CAST({0} AS float8), 'NaN')", self.column(column))
        text = sql(self.as_text, self.column(column))  # A boolean cannot be cast to a double.
        return sql("coalesce({0}, nullif(CAST({1} AS float8), 'NaN'))", self.truth(text), text)

    def bucket(self, operand: Sql, edges: Keys) -> Sql:
        if not edges:
            return super().bucket(operand, edges)
        return sql("width_bucket({0}, {1})", operand, Sql(self.array(edges), role=Role.ARRAY))

    def searched(self, operand: Sql, keys: Keys, values: Sequence[float]) -> Sql:
        """Look text up in a JSON object, which is searched, while an array of text is walked from its start."""
        if not isinstance(keys[0], str):
            return super().searched(operand, keys, values)
        pairs = json.dumps(dict(zip(keys, values, strict=True)), ensure_ascii=False)
        found = sql("{0} ->> {1}", Sql(f"{self.string(pairs)}::jsonb", role=Role.ARRAY), operand)
        return sql(f"CAST({{0}} AS {_TYPES[type_of(values)]})", found)
