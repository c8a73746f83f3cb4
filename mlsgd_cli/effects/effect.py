"""What all effects share: their rows of the table, and how far they move the margin."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.columns.census import Census
from mlsgd_cli.columns.levels import Coded
from mlsgd_cli.data import Floats, Ints, NumberStyle
from mlsgd_cli.model import Model, values_at
from mlsgd_cli.terms import Design, Frame, Term

Members: TypeAlias = tuple[Ints, Ints]  # Pairs of a row of data and a row of the table that it falls in.
STEPS = ("level", "other", "bin", "missing")


class Rows(NamedTuple):
    """Some rows of the table."""

    kinds: np.ndarray
    values: pa.Array  # Text, with null where there is none.
    lows: Floats  # Of bins. NaN for an open end, and for other kinds.
    highs: Floats
    effects: Floats  # Classes x rows.

    @classmethod
    def of(cls, kind: str, effects: Floats, values: Sequence[str | None] | pa.Array | None = None) -> "Rows":
        count = effects.shape[1]
        texts = pa.nulls(count, pa.string()) if values is None else pa.array(values, pa.string())
        return cls(np.full(count, kind), texts, np.full(count, np.nan), np.full(count, np.nan), effects)

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        kinds, values, lows, highs, effects = zip(*parts, strict=True)
        return cls(np.hstack(kinds), pa.concat_arrays(values), np.hstack(lows), np.hstack(highs), np.hstack(effects))

    def places(self, *kinds: str) -> Ints:
        return np.flatnonzero(np.isin(self.kinds, kinds))


@dataclass(frozen=True, eq=False)
class Effect:
    """What some terms add to the margin together. This base class stands for a hash or a vector, and has no rows."""

    is_listed: ClassVar[bool] = False

    model: Model
    column: str  # Its name in the table.
    numbers: tuple[int, ...]  # Of its terms, in the design.

    @property
    def terms(self) -> list[Term]:
        return [self.model.design.terms[number] for number in self.numbers]

    @cached_property
    def rows(self) -> Rows:
        raise NotImplementedError

    @property
    def is_steps(self) -> bool:
        """Whether each row of data gets the effect of one row of the table, as it stands."""
        return False

    def members(self, frame: Frame, design: Design) -> Members:
        """Place a block's rows in the table. `design` is the model's, as it was adapted to the files."""
        raise NotImplementedError

    def named_members(self, frame: Frame, design: Design) -> Members:
        """Place a block's rows among the `feature_names`."""
        return self.members(frame, design)

    def feature_names(self) -> pa.Array:
        """Name each row with its column, as in Contract=Monthly."""
        raise NotImplementedError

    @cached_property
    def spreads(self) -> Floats:
        """For each class, the standard deviation of the effect over the training rows, as far as the model knows it."""
        return np.asarray(np.sqrt(sum(term_spreads(self.model, number) ** 2 for number in self.numbers)))

    @property
    def most_moved(self) -> int:
        """The class whose margin it moves most."""
        return int(self.spreads.argmax())


def coefficients_of(model: Model, number: int) -> Floats:
    return model.weights.at(np.arange(*model.design.starts[number : number + 2]))


def means_of(model: Model, number: int) -> Floats:
    """Return the training means of a term's features, which for levels are their shares. They are 0 if not known."""
    weights, slots = model.weights, np.arange(*model.design.starts[number : number + 2])
    return np.zeros(len(slots)) if weights.means is None else values_at(slots, weights.columns, weights.means)


def term_spreads(model: Model, number: int) -> Floats:
    """Estimate how far one term moves each margin. Without the features' spreads, it is the coefficients' length."""
    weights = model.weights
    span = slice(*np.searchsorted(weights.columns, model.design.starts[number : number + 2]))
    values = weights.coefficients[:, span]
    if weights.means is not None and model.design.terms[number].is_one_hot:
        return spread_of(values, weights.means[span])
    return np.asarray(np.linalg.norm(values if weights.spreads is None else values * weights.spreads[span], axis=1))


def spread_of(effects: Floats, shares: Floats) -> Floats:
    """Return the standard deviation of each class's effects. Rows that the shares leave over have the effect 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.sqrt(np.maximum(effects**2 @ shares - (effects @ shares) ** 2, 0)))


def frame_of(column: str, cells: Floats | Sequence[str | None]) -> Frame:
    """Make a frame of one column of numbers or of text."""
    is_number = isinstance(cells, np.ndarray)
    numbers = np.asarray(cells)[:, None] if is_number else np.empty((len(cells), 0))
    texts = {} if is_number else {column: Coded.of(pa.array(cells, pa.string()), ())}
    names = (column,) if is_number else ()
    return Frame(Cells(numbers, names, texts, {}, None, np.ones(len(cells)), NumberStyle(), Census(), "", {}))
