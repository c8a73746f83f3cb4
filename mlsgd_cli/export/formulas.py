"""Computed columns in SQL. Each engine is held to the rules by which `formulas` computes them."""

import math
from collections.abc import Callable, Sequence

from mlsgd_cli.columns.canonical import NAN_SPELLINGS
from mlsgd_cli.columns.zones import DAY
from mlsgd_cli.data import expr
from mlsgd_cli.data.formula import (
    ALL_WHOLE,
    COMPARISONS,
    CONDITIONS,
    HIGHEST_EXPONENT,
    LOWEST_EXPONENT,
    Call,
    Constant,
    Formula,
    Reading,
    Type,
    rounded_digits,
)
from mlsgd_cli.export.dialects.dialect import Dialect
from mlsgd_cli.export.fragment import Sql, case, joined, named, sql

_LEVELS_IN_A_STEP = 6  # SQLite's parser has a stack of 100.
_LONGEST_TEXT = 1e9


class FormulaWriter:
    def __init__(self, dialect: Dialect, cell: Callable[[expr.Expr], Sql]) -> None:
        """`cell` translates the reading of a column of the raw table."""
        self._dialect, self._cell = dialect, cell

    def value(self, formula: Formula) -> Sql:
        """Write a double or a text."""
        if isinstance(formula, Reading):
            return self._reading(formula)
        if isinstance(formula, Constant):
            return self._constant(formula)
        assert isinstance(formula, Call)
        if formula.function in CONDITIONS:
            return self._double(sql("CAST({0} AS INTEGER)", self._condition(formula)))
        return _in_its_step(self._call(formula), formula)

    def _reading(self, reading: Reading) -> Sql:
        column = reading.column
        if reading.type is Type.NUMBER:
            return self._double(self._cell(expr.Finite(expr.Number(column, reading.is_boolean), column)))
        if reading.type is Type.DATE:
            return self._double(self._cell(expr.DatePart(column, "seconds", reading.style)))
        text = self._cell(expr.TextCell(column))
        return sql("CASE WHEN {0} NOT IN {1} THEN {0} END", text, self._dialect.among(["", *NAN_SPELLINGS]))

    def _constant(self, constant: Constant) -> Sql:
        dialect = self._dialect
        if constant.value is None:
            return Sql((dialect.as_text if constant.type is Type.TEXT else dialect.as_double).format("NULL"))
        literal = dialect.exact_literal(constant.value).text
        return Sql(literal if constant.type is Type.TEXT else dialect.as_double.format(literal))

    def _number(self, value: float) -> Sql:
        return self._constant(Constant(float(value), Type.NUMBER))

    def _double(self, operand: Sql) -> Sql:
        return sql(self._dialect.as_double, operand)

    def _condition(self, formula: Formula) -> Sql:
        if not (isinstance(formula, Call) and formula.function in CONDITIONS):
            return sql("({0} <> 0)", self.value(formula))
        return _in_its_step(self._test(formula.function, formula.operands), formula)

    def _test(self, function: str, operands: Sequence[Formula]) -> Sql:
        if function in ("and", "or"):
            return _in_groups(f" {function.upper()} ", [*map(self._condition, operands)])
        if function == "not":
            return sql("(NOT {0})", self._condition(operands[0]))
        if function in COMPARISONS:
            return sql(f"({{0}} {function} {{1}})", *map(self._comparable, operands))
        subject = self.value(operands[0])
        constants = [operand for operand in operands[1:] if isinstance(operand, Constant)]
        if function == "in":
            return sql("({0} IN {1})", subject, Sql(f"({', '.join(self._constant(own).text for own in constants)})"))
        return self._dialect.like(subject, str(constants[0].value)) if constants else sql("({0} IS NULL)", subject)

    def _comparable(self, formula: Formula) -> Sql:
        value = self.value(formula)
        return sql(self._dialect.in_byte_order, value) if formula.type is Type.TEXT else value

    def _call(self, call: Call) -> Sql:
        function, number = call.function, self._number
        if function == "case":
            tests, values = map(self._condition, call.operands[:-1:2]), map(self.value, call.operands[1::2])
            return case(list(zip(tests, values, strict=True)), self.value(call.operands[-1]))
        if function in ("least", "greatest"):
            return self._extreme(function, [*map(self._comparable, call.operands)])
        operands = [*map(self.value, call.operands)]
        first = operands[0]
        match function:
            case "+" | "-":
                return joined(f" {function} ", operands)
            case "*":
                return self._finite(sql("({0} * {1})", *operands))
            case "/":
                return self._finite(sql("({0} / nullif({1}, 0))", *operands))
            case "coalesce":
                return _in_groups(", ", operands, "coalesce({})")
            case "nullif":
                return sql("CASE WHEN {0} = {1} THEN NULL ELSE {0} END", *operands)
            case "ln" | "sqrt":
                return sql(f"{function}(CASE WHEN {{0}} {'>' if function == 'ln' else '>='} 0 THEN {{0}} END)", first)
            case "exp":
                return self._within_exponents(first, "exp({0})", first)
            case "power":
                return self._power(*operands)
            case "floor":
                return self._floor(first)
            case "round":
                return self._rounded(first, rounded_digits(call) or 0)
            case "length":
                return self._double(sql("length({0})", first))
            case "substr":
                return self._substr(first, operands[1], operands[2] if operands[2:] else number(_LONGEST_TEXT))
            case "days_between":
                return sql("(({1} - {0}) / {2})", *operands, number(DAY))
        return sql(f"{function}({{0}})", first)

    def _finite(self, value: Sql) -> Sql:
        return sql("CASE WHEN abs({0}) < {1} THEN {0} END", value, self._dialect.literal(math.inf))

    def _extreme(self, function: str, operands: Sequence[Sql]) -> Sql:
        """Skip gaps, which SQLite would not, by putting another of the operands in their place."""
        any_filled = _in_groups(", ", operands, "coalesce({})")
        template = self._dialect.least if function == "least" else self._dialect.greatest
        return _in_groups(", ", [sql("coalesce({0}, {1})", own, any_filled) for own in operands], template)

    def _within_exponents(self, exponent: Sql, template: str, first: Sql, *others: Sql) -> Sql:
        low, high = self._number(LOWEST_EXPONENT), self._number(HIGHEST_EXPONENT)
        safe = sql("CASE WHEN {0} BETWEEN {1} AND {2} THEN {3} END", exponent, low, high, first)
        return case([(sql("{0} < {1}", exponent, low), self._number(0))], sql(template, safe, *others))

    def _power(self, base: Sql, exponent: Sql) -> Sql:
        has_value = "CASE WHEN {0} > 0 OR ({0} = 0 AND {1} >= 0) OR ({0} < 0 AND {1} = {2}) THEN {0} END"
        base = sql(has_value, base, exponent, self._floor(exponent))
        size = sql("({1} * ln(CASE WHEN {0} = 0 THEN 1 ELSE abs({0}) END))", base, exponent)
        return self._within_exponents(size, "power({0}, {1})", base, exponent)

    def _floor(self, value: Sql) -> Sql:
        """Leave alone what is whole already, since Spark's floor gives a 64-bit integer."""
        floor = self._double(sql("floor(CASE WHEN abs({0}) < {1} THEN {0} END)", value, self._number(ALL_WHOLE)))
        return sql("coalesce({0}, {1})", floor, value)

    def _rounded(self, value: Sql, digits: int) -> Sql:
        up, down = ("*", "/") if digits >= 0 else ("/", "*")
        unit = self._number(10 ** abs(digits))
        size = sql(f"abs({{0}} {up} {{1}})", value, unit)
        whole = sql("({1} + CASE WHEN {0} - {1} >= {2} THEN 1 ELSE 0 END)", size, self._floor(size), self._number(0.5))
        rounded = f"CASE WHEN {{1}} < {{2}} THEN sign({{0}}) * ({{3}} {down} {{4}}) ELSE {{0}} END"
        return sql(rounded, value, size, self._number(ALL_WHOLE), whole, unit)

    def _substr(self, text: Sql, start: Sql, length: Sql) -> Sql:
        def whole(value: Sql, least: int) -> Sql:
            capped = f"CASE WHEN {{0}} >= {{2}} THEN {{2}} WHEN {{0}} >= {least} AND {{0}} = {{1}} THEN {{0}} END"
            return sql(f"CAST({capped} AS INTEGER)", value, self._floor(value), self._number(_LONGEST_TEXT))

        return sql("substr({0}, {1}, {2})", text, whole(start, 1), whole(length, 0))


def _in_its_step(written: Sql, call: Call) -> Sql:
    """Give every few levels of a formula a name, so that no step of the query is deep."""
    written = named(written) if call.depth % _LEVELS_IN_A_STEP == 0 else written
    written.key  # noqa: B018 (cached from the leaves up, it takes no deep recursion)
    return written


def _in_groups(mark: str, operands: Sequence[Sql], around: str = "({})") -> Sql:
    """Join operands a hundred at a time, since engines limit the depth of a chain and a function's arguments."""
    return joined(mark, [joined(mark, operands[at : at + 100], around) for at in range(0, len(operands), 100)], around)
