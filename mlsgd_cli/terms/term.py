"""What every kind of feature provides.

A term is immutable, and comes to life in steps: `called` by its spelling, `settled` once it is known what its columns
hold, and `fitted` to the sum of its summaries of the training rows.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from mlsgd_cli.columns.census import Census
from mlsgd_cli.core.array_types import Floats, Ints
from mlsgd_cli.core.batch import Column, Kind, Schema
from mlsgd_cli.core.dataset import Summable
from mlsgd_cli.core.expr import Coalesce, Constant, Entry, Expr, Inexpressible
from mlsgd_cli.core.record import Record
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.matrix.matrix import Matrix
from mlsgd_cli.matrix.moments import Moments
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.terms.frame import Frame

Argument: TypeAlias = float | tuple[float, ...] | None  # What follows the column in a term's brackets.
MISSING_NAME = "(missing)"


@dataclass(frozen=True)
class Findings:
    """What reading all of the input has shown."""

    columns: dict[str, Column]  # As each would be read if no term named it.
    booleans: frozenset[str]
    undecided: frozenset[str]  # Read as text, and never declared to be so.
    census: Census
    is_libsvm: bool
    options: ColumnOptions
    read: ReadOptions


@dataclass(frozen=True)
class LeftOut:
    """In place of a term that would be of no use."""

    notice: str = ""  # With {} for the terms.


@dataclass(frozen=True)
class Term:
    kind: ClassVar[str]  # Its name in a saved model.
    functions: ClassVar[tuple[str, ...]] = ()  # Its names in --term.
    has_order: ClassVar[bool] = False  # Whether it can be held increasing or decreasing.
    reads_dates: ClassVar[bool] = False

    parts: tuple["Term", ...] = field(default=(), kw_only=True)  # The terms that it is made of, which are fitted first.
    penalty_factor: float = field(default=1.0, kw_only=True)
    direction: int = field(default=0, kw_only=True)

    @classmethod
    def called(cls, function: str, subject: Sequence["Term"], argument: Argument) -> list["Term"]:
        """`subject` holds the factors inside the brackets. A ValueError says what the function takes."""
        raise NotImplementedError

    @property
    def spelling(self) -> str:
        """As --term takes it."""
        raise NotImplementedError

    @property
    def inputs(self) -> tuple[Column, ...]:
        """The columns that it reads, and as what."""
        return tuple(dict.fromkeys(column for part in self.parts for column in part.inputs))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for part in self.parts for column in part.columns))

    @property
    def replaces_plain(self) -> bool:
        """Whether it takes the place of its column's plain encoding."""
        return not self.parts

    @property
    def size(self) -> int:
        return 1

    @property
    def is_one_hot(self) -> bool:
        """Whether its features sum to 1 in each row, so that the intercept can stand for any one of them."""
        return False

    @property
    def is_indicator(self) -> bool:
        """Whether its values lie from 0 to 1 by construction."""
        return False

    @property
    def is_scaled(self) -> bool:
        return not self.is_indicator

    @property
    def fills_gaps(self) -> bool:
        """Whether a missing number becomes a mean."""
        return False

    @property
    def training_mean(self) -> float | None:
        """Of its one feature, if it holds that."""
        return None

    def has_empty_slots(self, findings: Findings) -> bool:
        """Whether it pays to find the slots that the training rows use, and fit those alone."""
        return False

    def everything(self) -> list["Term"]:
        """Its parts, theirs, and itself."""
        return [*(inner for part in self.parts for inner in part.everything()), self]

    def changed(self, change: Callable[["Term"], "Term"]) -> "Term":
        """After a change to each of its parts, and then to itself."""
        return change(replace(self, parts=tuple(part.changed(change) for part in self.parts)) if self.parts else self)

    def audit(self, frame: Frame, options: ReadOptions) -> None:
        """Refuse cells, or note them in the census, while their lines are still known."""

    def settled(self, findings: Findings) -> "Term":
        return self

    def summarise(self, frame: Frame) -> Any:
        """What it learns from one block, weighted by `frame.cells.weight`. Summaries add up; tuples add by element."""

    def refined(self, summary: Any, frames: Summable[Frame]) -> Any:
        """The summary after any further passes that it calls for."""
        return summary

    def fitted(self, summary: Any, reporter: Reporter) -> "Term | LeftOut":
        return self

    def bound(self, schema: Schema, options: ReadOptions, reporter: Reporter) -> "Term":
        """As it scores a file with this schema."""
        return self

    def encode(self, frame: Frame) -> Matrix:
        raise NotImplementedError

    def name(self, slot: int) -> str:
        return self.spelling

    def factor_names(self, slot: int) -> list[str]:
        """Of the features that this one is the product of."""
        return [self.name(slot)]

    def directions(self, slots: Ints) -> Ints:
        return np.full(len(slots), self.direction)

    def expressions(self) -> list[Entry]:
        """What `encode` does, for another system."""
        raise Inexpressible("only mlsgd can compute it")

    def saved(self) -> dict[str, Any]:
        """Its own fields. Those of this class are saved for it."""
        raise NotImplementedError

    @classmethod
    def restored(cls, record: Record) -> Self:
        raise NotImplementedError


@dataclass(frozen=True)
class ColumnTerm(Term):
    """A term of one column."""

    reads: ClassVar[Kind] = Kind.NUMBER

    column: str

    @property
    def inputs(self) -> tuple[Column, ...]:
        return (Column(self.column, self.reads),)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def spelling(self) -> str:
        return spelled(self.column)


@dataclass(frozen=True)
class Quantity(ColumnTerm):
    """One number that is worked out from a column. A curve can be drawn along it."""

    has_order = True

    fill: float = field(default=0.0, kw_only=True)  # What a gap becomes: the mean in training.

    def encode(self, frame: Frame) -> Matrix:
        return Matrix.dense(np.nan_to_num(self.numbers(frame), nan=self.fill))

    def expressions(self) -> list[Entry]:
        return [Entry(Constant(0), Coalesce(self.number_expression(), self.fill))]

    def numbers(self, frame: Frame) -> Floats:
        """NaN for a gap."""
        raise NotImplementedError

    def number_expression(self) -> Expr:
        """Null for a gap."""
        raise NotImplementedError

    def shown(self, number: float) -> str | None:
        """In the column's own terms, if the number itself would tell a reader nothing."""
        return None


def spelled(column: str) -> str:
    return column if re.fullmatch(r"[\w.]+", column) else "`" + column.replace("`", "``") + "`"


def call(function: str, subject: str, argument: Argument = None) -> str:
    if isinstance(argument, tuple):
        return f"{function}({subject}, [{', '.join(map(numeral, argument))}])"
    return f"{function}({subject})" if argument is None else f"{function}({subject}, {numeral(argument)})"


def numeral(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def whole_argument(argument: Argument, low: int, high: int, noun: str) -> int | None:
    if argument is not None and (isinstance(argument, tuple) or argument % 1 or not low <= argument <= high):
        raise ValueError(f"takes from {low} to {high:,} {noun}")
    return None if argument is None else int(argument)


def mean_of(values: Floats, frame: Frame) -> Moments:
    """Of the cells that are filled. It is exact for a constant column, which filling must leave constant."""
    is_gap = np.isnan(values)
    with np.errstate(over="ignore", invalid="ignore"):
        return Moments.of(np.where(is_gap, 0, values)[:, None], frame.cells.weight * ~is_gap)


def gaps_in(values: Floats, frame: Frame) -> int:
    return int(np.count_nonzero(np.isnan(values) & frame.is_counted))
