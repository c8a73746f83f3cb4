"""A model's terms, in order. It is fixed by training and saved with the model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

import numpy as np

from mlsgd_cli.columns.census import Finding
from mlsgd_cli.data import Column, Ints, SlotRules
from mlsgd_cli.matrix import Matrix, is_better_dense, packed, side_by_side
from mlsgd_cli.terms.cross import encoded_once
from mlsgd_cli.terms.frame import Frame
from mlsgd_cli.terms.numeric import Numeric
from mlsgd_cli.terms.term import Term
from mlsgd_cli.terms.vector import Vector


@dataclass(frozen=True)
class Design:
    terms: tuple[Term, ...]
    null_values: tuple[str, ...] = ()
    headerless_columns: int | None = None  # How many columns the training table had, if positions are all its names.
    units: Mapping[str, str] = field(default_factory=dict)  # The currency or percent sign that a column's numbers had.
    folder_columns: tuple[str, ...] = ()  # Those that came from key=value folders.

    @classmethod
    def of_vector(cls, column: str, width: int) -> "Design":
        return cls((Vector(column, width),))

    @cached_property
    def starts(self) -> list[int]:
        """Each term's first position, then the width."""
        return [0, *accumulate(term.size for term in self.terms)]

    @property
    def width(self) -> int:
        return self.starts[-1]

    @cached_property
    def everything(self) -> list[Term]:
        """The terms and their parts."""
        return [inner for term in self.terms for inner in term.everything()]

    @property
    def inputs(self) -> tuple[Column, ...]:
        return tuple(dict.fromkeys(column for term in self.terms for column in term.inputs))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for term in self.terms for column in term.columns))

    @property
    def filled_columns(self) -> set[str]:
        """The columns in which a missing number becomes a mean."""
        factors = (part for term in self.terms for part in (term.parts if len(term.parts) > 1 else [term]))
        return {term.columns[0] for term in factors if term.fills_gaps}

    @property
    def lone_vector(self) -> Vector | None:
        first = self.terms[0]
        return first if len(self.terms) == 1 and isinstance(first, Vector) else None

    @property
    def is_nameless(self) -> bool:
        return self.lone_vector is not None and not self.lone_vector.slot_names

    def owners(self, positions: Ints) -> Ints:
        """Return the number of the term that each feature belongs to."""
        return np.searchsorted(self.starts, positions, "right") - 1

    def names(self, positions: Iterable[int]) -> list[str]:
        wanted = list(positions)
        owned = zip(self.owners(np.array(wanted, np.int64)).tolist(), wanted, strict=True)
        return [self.terms[owner].name(position - self.starts[owner]) for owner, position in owned]

    def slot_rules(self, positions: Ints) -> SlotRules:
        bounds = np.searchsorted(positions, self.starts)
        counts = np.diff(bounds)
        direction = np.zeros(len(positions), np.int8)
        for number, term in enumerate(self.terms):
            if term.direction:
                own = slice(bounds[number], bounds[number + 1])
                direction[own] = term.directions(positions[own] - self.starts[number])
        is_scaled = np.repeat([term.is_scaled for term in self.terms], counts)
        factors = np.repeat([term.penalty_factor for term in self.terms], counts)
        whole = (number for number, term in enumerate(self.terms) if counts[number] == term.size)
        bases = {int(bounds[number]): by_axis for number in whole if (by_axis := self.terms[number].bases)}
        return SlotRules(is_scaled, factors, direction, bases=bases)

    def encode(self, frame: Frame, *, may_overwrite: bool = False) -> Matrix:
        """Encode a block. If all columns are plain numbers, they are the matrix already, but for their gaps."""
        names, numbers = frame.cells.number_names, frame.cells.numbers
        if self._untouched_numbers == names:
            gappy = [
                name for seen, name in frame.cells.census.counts if seen is Finding.GAP and name in frame.positions
            ]
            if not gappy or (may_overwrite and numbers.flags.writeable):
                for position in map(frame.positions.__getitem__, gappy):
                    numbers[:, position] = self.terms[position].encode(frame).to_dense()[:, 0]
                return Matrix.dense(numbers)
        has_parts = len(self.everything) > len(self.terms)
        x = side_by_side([encoded_once(term, frame) if has_parts else term.encode(frame) for term in self.terms])
        if is_better_dense(x):
            return Matrix.dense(x.to_dense())
        return packed(x, frame.cells.numbers).compacted()

    @cached_property
    def _untouched_numbers(self) -> tuple[str, ...] | None:
        plain = [term.column for term in self.terms if isinstance(term, Numeric) and term.gap_value is None]
        return tuple(plain) if len(plain) == len(self.terms) else None
