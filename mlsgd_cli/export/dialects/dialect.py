"""The base class of the dialects, with all that engines spell differently. A template's {0}, {1}, ... are operands."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from mlsgd_cli.columns.canonical import CLOCK, ISO_DATE, OFFSET
from mlsgd_cli.columns.numerals import MISSING_MARKERS
from mlsgd_cli.core import SettingError, flag, quoted
from mlsgd_cli.export.fragment import NULL, SOURCE, Role, Sql, case, guarded, joined, sql

if TYPE_CHECKING:
    from sqlglot.generator import Generator

Keys = Sequence[str] | Sequence[float]
MOST_BRANCHES = 12  # A longer CASE gives way to a search.
SPACES = [code for code in range(0x3001) if chr(code).isspace()]
_WHOLE = r"^-?(0|[1-9][0-9]*)([.]0+)?$"
_NUMERAL = (
    r"^([+-]?[0-9]+([.][0-9]*)?|-?[.][0-9]+|-?[0-9]+,([0-9]{1,2}|[0-9]{4,})"
    r"|-?[0-9](([.][0-9]+)?[eE][+-]|[.][0-9]+[eE])[0-9]{1,2}|-?[1-9][eE][0-9]{1,2})$"
)
_ZONED = f"^{ISO_DATE}[T ]{CLOCK}{OFFSET}$"


class Dialect:
    name: ClassVar[str]  # sqlglot's.
    most_columns: ClassVar[int | None] = None
    longest_name: ClassVar[int | None] = None  # In bytes.
    fence: ClassVar[str] = ""  # Ends each CTE, to keep the engine from inlining it.
    shares_arrays: ClassVar[bool] = True

    as_double: ClassVar[str] = "CAST({0} AS DOUBLE)"
    as_text: ClassVar[str] = "CAST({0} AS TEXT)"
    character: ClassVar[str] = "chr({0})"
    element: ClassVar[str] = "({0})[{1} + 1]"
    failure: ClassVar[str]
    greatest: ClassVar[str] = "greatest({})"
    least: ClassVar[str] = "least({})"
    in_byte_order: ClassVar[str] = "{0}"  # A text that compares by its code points.
    holds_integers: ClassVar[str | None] = None
    matches: ClassVar[str]
    seconds_of_zoned: ClassVar[str]
    trim: ClassVar[str]  # Strips all that Python counts as white space.
    type_name: ClassVar[str] = "lower(typeof({0}))"

    date_as_text: ClassVar[str] = as_text  # A typed date must come out in ISO 8601.
    typed_instant: ClassVar[str | None] = None  # A zoned column's seconds since 1970. It must compile for any type.
    zoned_type: ClassVar[str] = "timestamp with time zone"
    group_mark: ClassVar[str | None] = "\\"  # In the replacement of a regular expression, if the engine has those.
    first_day: ClassVar[str] = "(make_date({0}, {1}, 1) - DATE '1970-01-01')"  # Of a month, in days since 1970.
    day_of: ClassVar[str] = "CAST(extract(day FROM DATE '1970-01-01' + {0}) AS INTEGER)"
    month_of: ClassVar[str] = "CAST(extract(month FROM DATE '1970-01-01' + {0}) AS INTEGER)"

    def __init__(self, computed: Mapping[str, Sql] | None = None) -> None:
        self._computed = computed or {}  # Columns that are not the table's own.

    @cached_property
    def _writer(self) -> "Generator":
        import sqlglot

        return sqlglot.Dialect.get_or_raise(self.name).generator()

    def identifier(self, name: str) -> str:
        from sqlglot import exp

        return self._writer.sql(exp.to_identifier(name, quoted=True))

    def table(self, name: str) -> str:
        """Quote a table's name, given as in SQL and perhaps after a schema. Any other text is quoted whole."""
        from sqlglot import exp, parse_one
        from sqlglot.errors import SqlglotError

        if not name.strip():
            raise SettingError(f"{flag('table')} {quoted(name)} is not a name.")
        try:
            table = parse_one(name, read=self.name, into=exp.Table)
        except SqlglotError:
            return self.identifier(name)
        parts = table.parts
        if table.alias or not all(isinstance(part, exp.Identifier) for part in parts) or re.search("--|/\\*|;", name):
            return self.identifier(name)
        if self.name == "postgres":
            parts = [self._writer.dialect.normalize_identifier(part) for part in parts]
        return ".".join(self.identifier(part.name) for part in parts)

    def column(self, name: str) -> Sql:
        return self._computed.get(name) or Sql(f"{SOURCE}.{self.identifier(name)}", role=Role.COLUMN)

    def string(self, text: str) -> str:
        """Return a string literal. Control characters go by their codes, since editors and clients rewrite them."""
        from sqlglot import exp

        pieces = [
            self.character.format(ord(piece)) if at % 2 else self._writer.sql(exp.Literal.string(piece))
            for at, piece in enumerate(re.split("([\x00-\x1f\x85\u2028\u2029])", text))
            if piece or not text
        ]
        return pieces[0] if len(pieces) == 1 else f"({' || '.join(pieces)})"

    def double(self, value: float) -> str:
        """Return a literal with an exponent, without which it would be a decimal."""
        return repr(value) if "e" in repr(value) else f"{value!r}e0"

    def literal(self, value: str | float) -> Sql:
        if isinstance(value, str):
            return Sql(self.string(value))
        if abs(value) == float("inf"):
            return Sql(self.as_double.format("'Infinity'" if value > 0 else "'-Infinity'"))
        return Sql(self.double(value) if isinstance(value, float) else str(value))

    def exact_literal(self, value: str | float) -> Sql:
        """Return a literal that cells are compared with, and that must therefore be right to the last bit."""
        return self.literal(value)

    def array(self, values: Keys) -> str:
        raise NotImplementedError

    def refusal(self, message: str, cell: Sql) -> Sql:
        """Return an expression that raises an error once a row reaches it."""
        shown = f"{{1}} || coalesce({self.as_text}, 'null')"
        return Sql(self.failure.format(shown), (cell, self.literal(f"mlsgd: {message}: ")), Role.GUARDED)

    def among(self, texts: Sequence[str]) -> Sql:
        return Sql(f"({', '.join(map(self.string, texts))})")

    def like(self, text: Sql, pattern: str) -> Sql:
        """Match a pattern of LIKE, heeding case. Most engines would take a backslash in it for an escape."""
        return sql("({0} LIKE {1})", text, self.literal(pattern.replace("\\", "\\\\")))

    def number(self, column: str, boolean: bool, null_values: Sequence[str]) -> Sql:
        """Read a column as doubles: null for a gap, and an error for other text. A numeric type skips those tests."""
        raise NotImplementedError

    def is_gap(self, trimmed: Sql, null_values: Sequence[str]) -> Sql:
        """Whether a number's text marks a gap. The markers are one string, as lists make a wide query slow to plan."""
        markers = self.literal("|".join(["", *MISSING_MARKERS, *map(str.lower, null_values), ""]))
        return guarded(sql("instr({0}, '|' || lower({1}) || '|') > 0", markers, trimmed))

    def numeral(self, column: Sql, text: Sql, *, is_lenient: bool) -> Sql:
        """Return the number that a level's text spells, or null. Unless lenient, only whole numbers count."""
        is_numeral = sql(self.matches, text, self.literal(_NUMERAL if is_lenient else _WHOLE))
        number = guarded(sql(self.as_double.format("replace({0}, ',', '.')"), text))
        return case([(is_numeral, number)], self.truth(text) if is_lenient else NULL)

    def instant(self, column: Sql, text: Sql) -> Sql:
        """Return the seconds since 1970 of a text that has an offset, as a zoned column's has. Otherwise null."""
        is_zoned = sql(self.matches, text, self.literal(_ZONED))
        return case([(is_zoned, guarded(sql(self.seconds_of_zoned, text)))], NULL)

    def truth(self, text: Sql) -> Sql:
        return sql("CASE lower({0}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END", text)

    def at(self, index: Sql, values: Keys) -> Sql:
        return sql(self.element, Sql(self.array(values), role=Role.ARRAY), index)

    def bucket(self, operand: Sql, edges: Keys) -> Sql:
        """Return how many of the edges the operand has reached. Each step of the search narrows it to a quarter."""
        if len(edges) <= MOST_BRANCHES:
            return self.counted(operand, edges, 0)
        start = sql("({0} * 4)", self.bucket(operand, edges[3::4]))
        array = Sql(self.array(edges), role=Role.ARRAY)
        passed = [f"WHEN {{2}} >= {self.element.replace('{1}', f'{{1}} + {n - 1}')} THEN {n}" for n in (3, 2, 1)]
        return sql(f"({{1}} + CASE {' '.join(passed)} ELSE 0 END)", array, start, operand)

    def counted(self, operand: Sql, edges: Keys, before: int) -> Sql:
        """Write `bucket` as one CASE, which counts from `before`."""
        branches = [(self.below(operand, edges[at]), Sql(str(before + at))) for at in range(len(edges))]
        return case([*branches, (sql("{0} IS NOT NULL", operand), Sql(str(before + len(edges))))], NULL)

    def below(self, operand: Sql, edge: str | float) -> Sql:
        return sql("{0} < {1}", operand, self.exact_literal(edge))

    def lookup(self, operand: Sql, keys: Keys, values: Sequence[float]) -> Sql:
        """Return the value of the key that the operand equals, or null. The keys ascend."""
        if len(keys) <= MOST_BRANCHES:
            return case([(self.exact_literal(keys[at]), self.literal(v)) for at, v in enumerate(values)], NULL, operand)
        return self.searched(operand, keys, values)

    def searched(self, operand: Sql, keys: Keys, values: Sequence[float]) -> Sql:
        place = self.bucket(operand, keys[1:])
        return sql("CASE WHEN {0} = {1} THEN {2} END", operand, self.at(place, keys), self.at(place, values))

    def largest(self, operands: Sequence[Sql]) -> Sql:
        """Take the greatest operand, in groups because SQLite and PostgreSQL limit a function's arguments."""
        groups = [joined(", ", operands[at : at + 100], self.greatest) for at in range(0, len(operands), 100)]
        return joined(", ", groups, self.greatest)


def type_of(values: Sequence[Any]) -> str:
    return "DOUBLE" if any(isinstance(value, float) for value in values) else "BIGINT"


def listed(values: Keys) -> str:
    """Return the values as one string, which parsers take far faster than thousands of literals."""
    return ",".join(repr(value).removesuffix(".0") for value in values)
