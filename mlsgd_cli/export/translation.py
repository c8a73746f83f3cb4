"""Translating each kind of `Expr` into SQL."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import assert_never

from mlsgd_cli.core import quoted
from mlsgd_cli.data import expr, with_float32_twins
from mlsgd_cli.data.formula import Name, Type
from mlsgd_cli.export import dates
from mlsgd_cli.export.dialects.dialect import Dialect
from mlsgd_cli.export.formulas import FormulaWriter
from mlsgd_cli.export.fragment import Sql, named, sql
from mlsgd_cli.model import Model
from mlsgd_cli.terms import printed_number


@dataclass(frozen=True)
class Translator:
    dialect: Dialect
    null_values: Sequence[str]
    computed: Mapping[str, Type | None] = field(default_factory=dict)  # The dialect has these columns' SQL.

    @classmethod
    def of(cls, model: Model, dialect: Dialect, kept: Sequence[str] = ()) -> "Translator":
        """Return the translator of a model's terms, which knows the computed columns that they or `kept` name."""
        writer = FormulaWriter(dialect, cls(dialect, model.design.null_values))
        used = {*model.margin_columns, *kept}
        formulas = {name: formula for name, formula in model.computed.formulas.items() if name in used}
        if dated := [name for name in kept if name in formulas and formulas[name].type is Type.DATE]:
            raise expr.Inexpressible(f"it cannot copy the computed date {quoted(dated[0])} to its output")
        copies = {name: dialect.column(own.column) for name, own in formulas.items() if isinstance(own, Name)}
        formulas = {name: formula for name, formula in formulas.items() if name not in copies}
        columns = copies | {name: named(writer.value(formula)) for name, formula in formulas.items()}
        return cls(type(dialect)(columns), model.design.null_values, {name: formulas[name].type for name in formulas})

    def __call__(self, node: expr.Expr | float) -> Sql:
        dialect = self.dialect
        match node:
            case int() | float():
                return dialect.literal(node)
            case expr.Constant(value):
                return dialect.literal(value)
            case expr.Arithmetic("*", left, expr.Constant(int(size))):  # The keys of a cross outgrow 32 bits.
                return sql("(CAST({0} AS BIGINT) * {1})", self(left), self(size))
            case expr.Arithmetic(operator, left, right):
                return sql(f"({{0}} {operator} {{1}})", self(left), self(right))
            case expr.Log() | expr.Required() | expr.Finite() | expr.Retyped():
                return self._checked(node)
            case expr.Clip(operand, low, high):
                return self.clipped(self(operand), low, high)
            case expr.Coalesce(operand, otherwise):
                return sql("coalesce({0}, {1})", self(operand), self(otherwise))
            case expr.IsNull(operand):
                return sql("CASE WHEN {0} IS NULL THEN 1 ELSE 0 END", self(operand))
            case expr.Bucket(operand, edges):
                return dialect.bucket(self(operand), edges)
            case expr.Lookup(operand, keys, values):
                order = sorted(range(len(keys)), key=keys.__getitem__)
                return dialect.lookup(self(operand), sorted(keys), [values[at] for at in order])  # type: ignore[arg-type]
            case expr.Element(index, values):
                return dialect.at(self(index), values)
        return self._cell(node)

    def clipped(self, operand: Sql, low: float, high: float) -> Sql:
        """Clip by a CASE, since LEAST and GREATEST would step over a null."""
        return sql("CASE WHEN {0} < {1} THEN {1} WHEN {0} > {2} THEN {2} ELSE {0} END", operand, self(low), self(high))

    def _checked(self, node: expr.Check) -> Sql:
        dialect, operand, cell = self.dialect, self(node.operand), self.dialect.column(node.column)
        match node:
            case expr.Log(_, column):
                refusal = dialect.refusal(f"the logarithm of {column} has no value", cell)
                return sql("CASE WHEN {0} <= 0 THEN {1} ELSE ln({0}) END", operand, refusal)
            case expr.Required(_, column, reason):
                return sql("coalesce({0}, {1})", operand, dialect.refusal(f"{column} {reason}", cell))
            case expr.Finite(_, column):
                refusal = dialect.refusal(f"{column} is not finite", operand)
                return sql("CASE WHEN abs({0}) = {1} THEN {2} ELSE {0} END", operand, self(math.inf), refusal)
            case expr.Retyped(_, column, types, trusts_operand):
                refusal = dialect.refusal(f"{column} must be loaded as text, since its type hides its levels", cell)
                is_lossy = " OR ".join(f"{dialect.type_name} LIKE '{name}%'" for name in types)
                refused = f"CASE WHEN {{0}} IS NOT NULL AND ({is_lossy}) THEN {{2}}"
                checked = f"coalesce({{1}}, {refused} END)" if trusts_operand else f"{refused} ELSE {{1}} END"
                return sql(checked, cell, operand, refusal)
        assert_never(node)

    def _cell(self, node: expr.Cell) -> Sql:
        dialect, cell = self.dialect, self.dialect.column(node.column)
        if node.column in self.computed:
            return self._computed_cell(node, cell)
        written = sql(dialect.as_text, cell)
        match node:
            case expr.Number(column, boolean, gap_value):
                number = dialect.number(column, boolean, self.null_values)
                markers = with_float32_twins(_numbers_among(self.null_values))
                for marker in markers if gap_value is None else [*markers, gap_value]:
                    number = sql("nullif({0}, {1})", number, self(marker))
                return number
            case expr.TextCell(_, keeps_null, keeps_padding):
                return self._text(written, keeps_null=keeps_null, keeps_padding=keeps_padding)
            case expr.Numeral(_, is_lenient):
                return dialect.numeral(cell, self._text(written), is_lenient=is_lenient)
            case expr.Instant():
                return dialect.instant(cell, self._text(written))
            case expr.HoldsIntegers():
                if dialect.holds_integers is None:
                    raise expr.Inexpressible("what fills its gaps depends on the column's type, which is not known")
                return sql(f"CASE WHEN {dialect.holds_integers} THEN 1 ELSE 0 END", cell)
            case expr.DatePart():
                return dates.date_part(dialect, node, self._text)
        assert_never(node)

    def _computed_cell(self, node: expr.Cell, value: Sql) -> Sql:
        kind = self.computed[node.column]
        if kind is Type.DATE and isinstance(node, expr.DatePart):
            return dates.part_of_seconds(self.dialect, value, node.part)
        if kind is Type.DATE:
            raise expr.Inexpressible(f"it reads the computed date {quoted(node.column)} as text")
        if kind is Type.NUMBER and isinstance(node, expr.Number | expr.Numeral):
            return value
        return Translator(self.dialect, ())._cell(node)  # What a formula made holds no marker for a gap.

    def _text(self, written: Sql, *, keeps_null: bool = False, keeps_padding: bool = False) -> Sql:
        trimmed = sql(self.dialect.trim, written)
        text = written if keeps_padding else trimmed
        if self.null_values:
            as_doubles = [text for number in _numbers_among(self.null_values) for text in printed_number(number)]
            markers = self.dialect.among([*dict.fromkeys([*self.null_values, *as_doubles])])
            text = sql("CASE WHEN {0} NOT IN {1} THEN {2} END", trimmed, markers, text)
        return text if keeps_null else sql("coalesce({0}, '')", text)


def _numbers_among(markers: Sequence[str]) -> list[float]:
    numbers = []
    for marker in markers:
        with suppress(ValueError):
            numbers.append(float(marker))
    return [number for number in numbers if not math.isnan(number)]
