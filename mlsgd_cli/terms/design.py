"""How columns become features. It is fixed by training and saved with the model."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import TypeAlias


@dataclass(frozen=True)
class Numeric:
    column: str
    fill: float | None = None  # What a gap becomes. Without it, a gap is refused.
    boolean: bool = False
    gap_value: float | None = None  # A number that stands for a gap, as in Spark's Imputer.

    @property
    def size(self) -> int:
        return 1

    def name(self, slot: int) -> str:
        return self.column


@dataclass(frozen=True)
class Categorical:
    """Level i takes slot i, and an unseen one the slot after the last level. A slot past `size` is all zeros."""

    column: str
    levels: tuple[str, ...]  # The missing level is "".
    size: int
    strict: bool = False  # Refuse unseen levels.
    null_is_level: bool = True  # False for Spark's indexer, to which a null is unseen.
    ordinal: bool = False  # The slot number itself is the one feature.

    def name(self, slot: int) -> str:
        if self.ordinal:
            return self.column
        extra = "(unseen)" if slot == len(self.levels) else "(invalid)"
        return f"{self.column}={(self.levels[slot] or '(missing)') if slot < len(self.levels) else extra}"


@dataclass(frozen=True)
class Vector:
    column: str
    size: int
    slot_names: tuple[str, ...] | None = None
    index_base: int | None = None  # Set when the vectors come from libsvm.

    def name(self, slot: int) -> str:
        return self.slot_names[slot] if self.slot_names else f"{self.column}[{slot + (self.index_base or 0)}]"


Feature: TypeAlias = Numeric | Categorical | Vector


@dataclass(frozen=True)
class Design:
    terms: tuple[Feature, ...]
    null_values: tuple[str, ...] = ()
    headerless_columns: int | None = None  # How many columns the training table had, if positions are all its names.

    @cached_property
    def starts(self) -> list[int]:
        """Each feature's first position, then the width."""
        return [0, *accumulate(feature.size for feature in self.terms)]

    @property
    def columns(self) -> list[str]:
        return [term.column for term in self.terms]

    @property
    def width(self) -> int:
        return self.starts[-1]

    @property
    def lone_vector(self) -> Vector | None:
        first = self.terms[0]
        return first if len(self.terms) == 1 and isinstance(first, Vector) else None

    @property
    def is_nameless(self) -> bool:
        return self.lone_vector is not None and not self.lone_vector.slot_names

    def names(self, positions: Iterable[int]) -> list[str]:
        owners = ((bisect_right(self.starts, position) - 1, position) for position in positions)
        return [self.terms[owner].name(position - self.starts[owner]) for owner, position in owners]
