"""Arithmetic on one row of a raw table. A term describes itself once in these nodes, and each export translates them.

A gap is null, and so is whatever is computed from it, until a `Coalesce` or an `IsNull` deals with it.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from mlsgd_cli.data.batch import DateStyle


class Inexpressible(Exception):
    """A term cannot be exported. The message says why."""


@dataclass(frozen=True)
class Constant:
    value: float  # An int stays an int, so that slot numbers can be looked up.


@dataclass(frozen=True)
class Number:
    column: str
    boolean: bool = False  # True and false count as 1 and 0.
    gap_value: float | None = None


@dataclass(frozen=True)
class TextCell:
    """A cell as trimmed text. A gap is the empty text, unless `keeps_null`."""

    column: str
    keeps_null: bool = False
    keeps_padding: bool = False


@dataclass(frozen=True)
class Numeral:
    """The number that a code spells, as 3 and 3.0 do. Null for any other cell."""

    column: str
    is_lenient: bool  # Then so do +03, 3.50, 1e+21 and true.


@dataclass(frozen=True)
class Instant:
    """The seconds since 1970 of a time that has a zone or an offset. Null for any other cell."""

    column: str


@dataclass(frozen=True)
class HoldsIntegers:
    """1 if the column's type is an integer type, and otherwise 0."""

    column: str


@dataclass(frozen=True)
class DatePart:
    """A part of a date, by the wall clock. Monday is weekday 0, and `trend` is the days since 1970, with a fraction."""

    column: str
    part: str  # hour, weekday, day, month, trend, or the seconds since 1970
    style: DateStyle


@dataclass(frozen=True)
class Arithmetic:
    operator: Literal["+", "-", "*", "/"]
    left: "Expr"
    right: "Expr"


@dataclass(frozen=True)
class Log:
    """The operand's logarithm. The row is refused unless the operand is above zero."""

    operand: "Expr"
    column: str


@dataclass(frozen=True)
class Required:
    """The operand itself. The row is refused if it is null."""

    operand: "Expr"
    column: str
    reason: str  # Worded to follow the column's name.


@dataclass(frozen=True)
class Finite:
    """The operand itself. The row is refused if it is infinite."""

    operand: "Expr"
    column: str


@dataclass(frozen=True)
class Retyped:
    """The operand itself. A filled cell is refused in a type that has lost its spelling, unless it has a value."""

    operand: "Expr"
    column: str
    types: tuple[str, ...]  # How their names begin.
    trusts_operand: bool = True  # False if what it finds in such a type may belong to another spelling.


@dataclass(frozen=True)
class Clip:
    operand: "Expr"
    low: float
    high: float


@dataclass(frozen=True)
class Coalesce:
    operand: "Expr"
    otherwise: "Expr | float"


@dataclass(frozen=True)
class IsNull:
    """1 if the operand is null, and otherwise 0."""

    operand: "Expr"


@dataclass(frozen=True)
class Bucket:
    """How many of the ascending edges are at or below the operand."""

    operand: "Expr"
    edges: tuple[float, ...]


@dataclass(frozen=True)
class Lookup:
    """The value that stands at the operand's place among the keys; null if it is not one of them."""

    operand: "Expr"
    keys: tuple[str, ...] | tuple[float, ...]
    values: tuple[float, ...]


@dataclass(frozen=True)
class Element:
    """The value at a whole index, from 0. Past the end it is null or zero, as suits the engine."""

    index: "Expr"
    values: tuple[float, ...]


Cell: TypeAlias = Number | TextCell | Numeral | Instant | HoldsIntegers | DatePart
Check: TypeAlias = Log | Required | Finite | Retyped
Expr: TypeAlias = Cell | Check | Constant | Arithmetic | Clip | Coalesce | IsNull | Bucket | Lookup | Element


@dataclass(frozen=True)
class Entry:
    """A feature that a row fills. Where the slot is null, the row fills none, and only there may the value be null."""

    slot: Expr
    value: Expr


ONE = Constant(1.0)


def times(left: Expr, right: Expr) -> Expr:
    if ONE in (left, right):
        return right if left == ONE else left
    return Arithmetic("*", left, right)


def plus(left: Expr, number: float) -> Expr:
    return Arithmetic("+", left, Constant(number))


def filled(operand: Expr, fill: float | None) -> Expr:
    return operand if fill is None else Coalesce(operand, fill)
