"""SQLite's SQL. It has no arrays, no regular expressions and no types that a cast would check."""

from collections.abc import Sequence

from mlsgd_cli.export.dialects.dialect import MOST_BRANCHES, SPACES, Dialect, Keys, type_of
from mlsgd_cli.export.fragment import NULL, Sql, case, guarded, sql

_DIGITS = "{0} GLOB '*[0-9]*' AND {0} NOT GLOB '*[^0-9.]*' AND {0} NOT GLOB '*.*.*'"
_IS_WHOLE = " AND {0} NOT GLOB '0[0-9]*' AND {0} NOT GLOB '*.*[1-9]*' AND {0} NOT GLOB '.*' AND {0} NOT GLOB '*.'"
_WITH_POINT = "CASE WHEN {0} GLOB '*[0-9],[0-9]*' AND {0} NOT GLOB '*,???' THEN replace({0}, ',', '.') ELSE {0} END"
_WITH_FULL_OFFSET = (  # Its date functions read Z and +01:00 only.
    "CASE WHEN {0} GLOB '*:*Z' OR {0} GLOB '*:*[+-]??:??' THEN {0} WHEN {0} GLOB '*:*[+-]??' THEN {0} || ':00' "
    "WHEN {0} GLOB '*:*[+-]????' THEN substr({0}, 1, length({0}) - 2) || ':' || substr({0}, -2) END"
)


class Sqlite(Dialect):
    name = "sqlite"
    most_columns = 2000
    fence = " LIMIT -1 OFFSET 0"
    shares_arrays = False  # It would copy them for each row.
    as_double = "CAST({0} AS REAL)"
    character = "char({0})"
    failure = "json_extract('0', {0})"  # Outside a trigger, only a bad path raises an error that shows our text.
    greatest = "max({})"
    least = "min({})"
    seconds_of_zoned = "(strftime('%s', {0}) + (strftime('%f', {0}) - strftime('%S', {0})))"
    trim = f"trim({{0}}, char({', '.join(map(str, SPACES))}))"
    group_mark = None
    first_day = "(strftime('%s', printf('%04d-%02d-01', {0}, {1})) / 86400)"
    day_of = "CAST(strftime('%d', {0} * 86400, 'unixepoch') AS INTEGER)"
    month_of = "CAST(strftime('%m', {0} * 86400, 'unixepoch') AS INTEGER)"

    def literal(self, value: str | float) -> Sql:
        is_infinite = not isinstance(value, str) and abs(value) == float("inf")
        return Sql(str(value).replace("inf", "9e999")) if is_infinite else super().literal(value)

    def exact_literal(self, value: str | float) -> Sql:
        """Write a double as a whole number times a power of two, since SQLite may misread a decimal's last bit."""
        if not isinstance(value, float) or (value.is_integer() and abs(value) < 2**53):
            return self.literal(int(value) if isinstance(value, float) else value)
        numerator, denominator = value.as_integer_ratio()
        halvings = (numerator & -numerator).bit_length() - 1
        return Sql(f"({numerator >> halvings} * pow(2, {halvings + 1 - denominator.bit_length()}))")

    def like(self, text: Sql, pattern: str) -> Sql:
        """Use GLOB, since LIKE ignores case here."""
        marks = {"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"}
        return sql("({0} GLOB {1})", text, self.literal(pattern.translate(str.maketrans(marks))))

    def number(self, column: str, boolean: bool, null_values: Sequence[str]) -> Sql:
        """Cast the column. Text equals its own cast only if all of it is a number."""
        cell = self.column(column)
        text, otherwise = guarded(sql("trim({0})", cell)), self.refusal(f"{column} is not a number", cell)
        if boolean:
            otherwise = guarded(sql("coalesce({0}, {1})", guarded(self.truth(text)), otherwise))
        number = "CASE WHEN {0} = CAST({0} AS NUMERIC) THEN CAST({0} AS REAL) WHEN NOT {1} THEN {2} END"
        return sql(number, cell, self.is_gap(text, null_values), otherwise)

    def numeral(self, column: Sql, text: Sql, *, is_lenient: bool) -> Sql:
        text = sql(_WITH_POINT, text) if is_lenient else text
        digits = sql("ltrim({0}, '+-')" if is_lenient else "ltrim({0}, '-')", text)
        is_numeral = sql(_DIGITS if is_lenient else _DIGITS + _IS_WHOLE, digits)
        branches = [(sql("typeof({0}) = 'real'", column), column), (is_numeral, sql(self.as_double, text))]
        return case(branches, self.truth(text) if is_lenient else NULL)

    def instant(self, column: Sql, text: Sql) -> Sql:
        return sql(self.seconds_of_zoned, sql(_WITH_FULL_OFFSET, text))

    def at(self, index: Sql, values: Keys) -> Sql:
        """Index a run of bytes, in cells of one width, in place of an array."""
        cells = [repr(value).removesuffix(".0") for value in values]
        width, kind = max(map(len, cells)), "REAL" if type_of(values) == "DOUBLE" else "INTEGER"
        array = Sql(f"CAST('{''.join(cell.ljust(width) for cell in cells)}' AS BLOB)")
        size = f"({width} * length(CAST(' ' AS BLOB)))"  # A database may be in UTF-16.
        return sql(f"CAST(substr({{0}}, {{1}} * {size} + 1, {size}) AS {kind})", array, index)

    def bucket(self, operand: Sql, edges: Keys, before: int = 0) -> Sql:
        if len(edges) <= MOST_BRANCHES:
            return self.counted(operand, edges, before)
        half = len(edges) // 2
        lower = self.bucket(operand, edges[:half], before)
        upper = self.bucket(operand, edges[half + 1 :], before + half + 1)
        return case([(self.below(operand, edges[half]), lower)], upper)

    def searched(self, operand: Sql, keys: Keys, values: Sequence[float]) -> Sql:
        """Search by a tree of comparisons. SQLite's parser has a stack of 100, so the tree is wide and shallow."""
        step = max(-(-len(keys) // MOST_BRANCHES), MOST_BRANCHES)
        starts = range(0, len(keys), step)
        *parts, last = (self.lookup(operand, keys[at : at + step], values[at : at + step]) for at in starts)
        tests = [self.below(operand, keys[at]) for at in starts[1:]]
        return case(list(zip(tests, parts, strict=True)), last)
