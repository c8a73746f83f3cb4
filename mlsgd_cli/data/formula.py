"""The expressions of --where and --compute, as trees. `formulas` parses and computes them, and `export` writes them.

Parsing gives a tree whose columns are `Name`s. Once the table is known, each becomes a `Reading` and every node has a
type. A truth is the number 1 or 0, and a date is its seconds since 1970 on the wall clock.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, TypeAlias

from mlsgd_cli.core import SettingError, folded
from mlsgd_cli.core.limits import MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_SIZE
from mlsgd_cli.data.batch import DateStyle


class Type(Enum):
    NUMBER = "number"
    TEXT = "text"
    DATE = "date"


class Signature(NamedTuple):
    """What a function takes and gives. None stands for the one type that several of these share."""

    operands: tuple[Type | None, ...]
    result: Type | None
    optional: int = 0  # How many of the last operands may be left out.
    repeats: bool = False  # Whether the last may be given any number of times.


_NUMBER, _TEXT, _DATE = Type
COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
CONDITIONS = (*COMPARISONS, "and", "or", "not", "is null", "in", "like")
FUNCTIONS = {  # Those that are called by name.
    **dict.fromkeys(["coalesce", "least", "greatest"], Signature((None, None), None, repeats=True)),
    "nullif": Signature((None, None), None),
    **dict.fromkeys(["abs", "ln", "exp", "sqrt", "floor"], Signature((_NUMBER,), _NUMBER)),
    "power": Signature((_NUMBER, _NUMBER), _NUMBER),
    "round": Signature((_NUMBER, _NUMBER), _NUMBER, optional=1),
    "lower": Signature((_TEXT,), _TEXT),
    "length": Signature((_TEXT,), _NUMBER),
    "substr": Signature((_TEXT, _NUMBER, _NUMBER), _TEXT, optional=1),
    "days_between": Signature((_DATE, _DATE), _NUMBER),
}
SIGNATURES = {
    **FUNCTIONS,
    **dict.fromkeys(["+", "and", "or"], Signature((_NUMBER, _NUMBER), _NUMBER, repeats=True)),
    **dict.fromkeys(["-", "*", "/"], Signature((_NUMBER, _NUMBER), _NUMBER)),
    **dict.fromkeys(COMPARISONS, Signature((None, None), _NUMBER)),
    "not": Signature((_NUMBER,), _NUMBER),
    "is null": Signature((None,), _NUMBER),
    "in": Signature((None, None), _NUMBER, repeats=True),  # A value, and then constants.
    "like": Signature((_TEXT, _TEXT), _NUMBER),  # The pattern is a constant.
    "case": Signature((_NUMBER, None, None), None, repeats=True),  # Conditions and values in turn, and then the ELSE.
}
# Beyond these, exp and power give a gap and zero. Some engines would refuse to overflow or to underflow.
HIGHEST_EXPONENT, LOWEST_EXPONENT = 709.0, -700.0
ALL_WHOLE = 2.0**52  # From here up, every double is a whole number.
MOST_ROUNDED_DIGITS = 15


@dataclass(frozen=True)
class Constant:
    value: float | str | None
    type: Type | None  # None for a NULL whose type is not yet known.


@dataclass(frozen=True)
class Name:
    column: str
    type = None


@dataclass(frozen=True)
class Reading:
    """A column of the raw table, and how its cells are read."""

    column: str
    type: Type
    is_boolean: bool = False  # Its numbers are written true and false.
    unit: str | None = None  # The currency or percent sign of its numbers, or "" for none. None lets any pass.
    style: DateStyle = field(default_factory=DateStyle)


@dataclass(frozen=True)
class Call:
    function: str
    operands: tuple["Formula", ...]
    type: Type | None = None
    size: int = field(init=False, compare=False)
    depth: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        calls = [operand for operand in self.operands if isinstance(operand, Call)]
        object.__setattr__(self, "size", 1 + len(self.operands) + sum(call.size - 1 for call in calls))
        object.__setattr__(self, "depth", 1 + max((call.depth for call in calls), default=0))
        if self.depth > MAX_EXPRESSION_DEPTH or self.size > MAX_EXPRESSION_SIZE:
            raise SettingError(
                f"An expression may be {MAX_EXPRESSION_DEPTH} operations deep and have {MAX_EXPRESSION_SIZE:,} parts, "
                "with those of the computed columns that it uses."
            )


Formula: TypeAlias = Constant | Name | Reading | Call


class ComputedColumns(NamedTuple):
    """Typed formulas by the names of their columns. Each reads the raw table alone, and none another's result.

    A bare `Name` has no type. It is a copy of that column, with the cells as they are written.
    """

    formulas: Mapping[str, Formula] = {}
    definitions: tuple[str, ...] = ()  # The NAME = EXPR that they came from.

    def inputs_of(self, names: Iterable[str]) -> list[str]:
        """List the columns of the raw table that these columns are, or are computed from."""
        by_name = (columns_of(self.formulas[name]) if name in self.formulas else [name] for name in names)
        return list(dict.fromkeys(column for columns in by_name for column in columns))


NO_COMPUTED_COLUMNS = ComputedColumns()


def operand_types(function: str, count: int) -> list[Type | None] | None:
    """Return the types of so many operands, or None if the function does not take that many."""
    types, _, optional, repeats = SIGNATURES[function]
    if count < len(types) - optional or (count > len(types) and not repeats):
        return None
    if function == "case":
        return [*types[:2] * (count // 2), None] if count % 2 else None
    return [types[min(position, len(types) - 1)] for position in range(count)]


def parts_of(formula: Formula) -> Iterator[Formula]:
    yield formula
    if isinstance(formula, Call):
        for operand in formula.operands:
            yield from parts_of(operand)


def readings_of(formula: Formula) -> list[Reading]:
    return list(dict.fromkeys(part for part in parts_of(formula) if isinstance(part, Reading)))


def columns_of(formula: Formula) -> list[str]:
    return list(dict.fromkeys(part.column for part in parts_of(formula) if isinstance(part, Name | Reading)))


def reads_itself(name: str, formula: Formula) -> bool:
    """Whether a computed column is made from the column that it replaces."""
    return folded(name) in map(folded, columns_of(formula))


def with_columns(formula: Formula, change: Callable[[Name | Reading], Formula]) -> Formula:
    """Put `change(column)` in the place of each column."""
    if isinstance(formula, Call):
        return Call(formula.function, tuple(with_columns(own, change) for own in formula.operands), formula.type)
    return formula if isinstance(formula, Constant) else change(formula)


def rounded_digits(call: Call) -> int | None:
    """Return the decimals that a `round` keeps, or None unless they are a small whole constant."""
    digits = call.operands[1] if call.operands[1:] else Constant(0.0, Type.NUMBER)
    if not (isinstance(digits, Constant) and isinstance(digits.value, float) and digits.value.is_integer()):
        return None
    return int(digits.value) if abs(digits.value) <= MOST_ROUNDED_DIGITS else None
