"""How a fit treats each feature."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from mlsgd_cli.data.arrays import Bools, Floats, Ints

# By the first column of a smooth term, a square matrix for each of its axes. See `matrix.basis`.
Bases: TypeAlias = Mapping[int, tuple[Floats, ...]]


@dataclass(frozen=True)
class SlotRules:
    """The scaling, penalty and limits of each feature. Every array has an entry for each column of the blocks."""

    is_scaled: Bools  # False: the penalty falls on the raw coefficient, so that a rare indicator does not escape it.
    penalty_factor: Floats
    direction: Ints  # 1 holds the coefficient at or above zero, -1 at or below, and 0 leaves it free.
    bounds: tuple[Floats, Floats] | None = None  # The lowest and highest coefficients, in the data's own units.
    bases: Bases = field(default_factory=dict)

    @property
    def has_basis(self) -> Bools:
        marks = np.zeros(len(self.direction), bool)
        for start, bases in self.bases.items():
            marks[start : start + math.prod(map(len, bases))] = True
        return marks

    @property
    def limits(self) -> tuple[Floats, Floats] | None:
        """The lowest and highest coefficients that the directions and the bounds allow together."""
        if self.bounds is None and not self.direction.any():
            return None
        low, high = self.bounds or (-np.inf, np.inf)
        low = np.maximum(low, np.where(self.direction > 0, 0.0, -np.inf))
        return low, np.minimum(high, np.where(self.direction < 0, 0.0, np.inf))

    @classmethod
    def plain(cls, width: int) -> "SlotRules":
        return cls(np.ones(width, bool), np.ones(width), np.zeros(width, np.int8))
