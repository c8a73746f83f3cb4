"""What every kind of feature provides.

A term is immutable, and each step returns a new one. `from_call` makes it from its spelling, `settled` tells it what
its columns hold, and `fitted` gives it the sum of its summaries of the training rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, NamedTuple, Self, get_args, get_origin

import numpy as np

from mlsgd_cli.columns.census import Census
from mlsgd_cli.core import Record, Reporter
from mlsgd_cli.data import Column, Floats, Ints, Kind, Schema, Summable
from mlsgd_cli.data.expr import Coalesce, Constant, Entry, Expr, Inexpressible
from mlsgd_cli.matrix import Matrix, Moments
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.terms.calls import Argument, spelled
from mlsgd_cli.terms.frame import Frame

MISSING_NAME = "(missing)"


class Findings(NamedTuple):
    """What reading all of the input has shown."""

    columns: dict[str, Column]  # As each would be read if no term named it.
    booleans: frozenset[str]
    undecided: frozenset[str]  # Read as text, and never declared to be so.
    census: Census
    is_libsvm: bool
    options: ColumnOptions
    read: ReadOptions


class LeftOut(NamedTuple):
    """What fitting returns in place of a term that would be of no use."""

    notice: str = ""  # With {} for the terms.


NO_VARIATION = LeftOut("Left out terms whose column has one value or none: {}.")


@dataclass(frozen=True)
class Term:
    kind: ClassVar[str]  # Its name in a saved model.
    functions: ClassVar[tuple[str, ...]] = ()  # Its names in --term.
    has_order: ClassVar[bool] = False  # Whether it can be held increasing or decreasing.
    reads_dates: ClassVar[bool] = False
    saved_fields: ClassVar[dict[str, str]] = {}  # For each key of its saved form, the field that is saved as it is.

    parts: tuple["Term", ...] = field(default=(), kw_only=True)  # The terms that it is made of, which are fitted first.
    penalty_factor: float = field(default=1.0, kw_only=True)
    direction: int = field(default=0, kw_only=True)

    @classmethod
    def from_call(cls, function: str, subject: Sequence["Term"], argument: Argument) -> list["Term"]:
        """Make the terms of `function(subject, argument)`. A ValueError says what the function takes."""
        raise NotImplementedError

    def with_word(self, word: str) -> "Term":
        """Apply a word that ends its brackets. A ValueError says what the function takes."""
        raise ValueError(f"does not take the word {word}")

    @property
    def spelling(self) -> str:
        """The text that --term takes for it."""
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
    def bases(self) -> tuple[Floats, ...]:
        """If its penalty is not on the coefficients themselves, a matrix for each axis: see `matrix.basis`."""
        return ()

    @property
    def fills_gaps(self) -> bool:
        """Whether a missing number becomes a mean."""
        return False

    @property
    def training_mean(self) -> float | None:
        """The mean of its one feature in training, if it keeps that."""
        return None

    def has_empty_slots(self, findings: Findings) -> bool:
        """Whether it pays to find the slots that the training rows use, and fit those alone."""
        return False

    def everything(self) -> list["Term"]:
        """List its parts, their parts, and then itself."""
        return [*(inner for part in self.parts for inner in part.everything()), self]

    def mapped(self, change: Callable[["Term"], "Term"]) -> "Term":
        """Apply a change to each of its parts, and then to itself."""
        return change(replace(self, parts=tuple(part.mapped(change) for part in self.parts)) if self.parts else self)

    def audit(self, frame: Frame, options: ReadOptions) -> None:
        """Refuse cells, or note them in the census, while their lines are still known."""

    def settled(self, findings: Findings) -> "Term":
        return self

    def summarise(self, frame: Frame) -> Any:
        """Summarise one block, weighted by `frame.cells.weight`. Summaries add up, and tuples add by element."""

    def refined(self, summary: Any, frames: Summable[Frame]) -> Any:
        """Return the summary after any further passes that it calls for."""
        return summary

    def fitted(self, summary: Any, reporter: Reporter) -> "Term | LeftOut":
        return self

    def for_scoring(self, schema: Schema, options: ReadOptions, reporter: Reporter) -> "Term":
        """Adapt the term to scoring a file with this schema."""
        return self

    def encode(self, frame: Frame) -> Matrix:
        raise NotImplementedError

    def name(self, slot: int) -> str:
        return self.spelling

    def factor_names(self, slot: int) -> list[str]:
        """Name the features that this one is the product of."""
        return [self.name(slot)]

    def directions(self, slots: Ints) -> Ints:
        return np.full(len(slots), self.direction)

    def expressions(self) -> list[Entry]:
        """Describe what `encode` does, for another system to compute."""
        raise Inexpressible("only mlsgd can compute it")

    def saved(self) -> dict[str, Any]:
        """Return its own fields as JSON. The store adds its parts, penalty factor and direction."""
        return {key: getattr(self, name) for key, name in self.saved_fields.items()}

    @classmethod
    def restored(cls, record: Record) -> Self:
        """Read the saved fields, each of which must have the type that it is annotated with."""
        types = {own.name: own.type for own in fields(cls)}
        return cls(**{name: _read(record, key, types[name]) for key, name in cls.saved_fields.items()})


@dataclass(frozen=True)
class ColumnTerm(Term):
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
        """Return its value in each row, with NaN for a gap."""
        raise NotImplementedError

    def number_expression(self) -> Expr:
        """Describe `numbers` for another system, with null for a gap."""
        raise NotImplementedError

    def shown(self, number: float) -> str | None:
        """Spell a value in the column's own terms, if the number itself would tell a reader nothing."""
        return None


class Plain(ColumnTerm):
    """A column's name alone, until it is known what the column holds."""

    inputs = ()


def only_column(subject: Sequence[Term], unwanted: Argument = None) -> str:
    """Return the column in a function's brackets, which must hold nothing else."""
    if len(subject) != 1 or not isinstance(subject[0], Plain):
        raise ValueError("takes one column")
    if unwanted is not None:
        raise ValueError("takes nothing after its column")
    return subject[0].column


def _read(record: Record, key: str, annotation: Any) -> Any:
    if not get_args(annotation):
        return record.one(key, annotation)
    read = record.many if get_origin(annotation) is tuple else record.optional
    return read(key, get_args(annotation)[0])


def mean_of(values: Floats, frame: Frame) -> Moments:
    """Measure the filled cells. The mean of a constant column is exact, so that filling leaves it constant."""
    is_gap = np.isnan(values)
    with np.errstate(over="ignore", invalid="ignore"):
        return Moments.of(np.where(is_gap, 0, values)[:, None], frame.cells.weight * ~is_gap)
