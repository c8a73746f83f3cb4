"""The columns of a monotone curve, without storing them.

Column j says how much of the curve's j-th rise a row has passed, so a row reads 1, ..., 1, a share, 0, ..., 0. Only the
place and size of the share are stored. The ones are accounted for on the coefficients, whose running sum gives the
curve's height at each knot.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.matrix.indexing import Place, positions_in
from mlsgd_cli.matrix.parts import Indexed, Part, ValueMap


@dataclass(frozen=True, eq=False)
class Cumulative(Part):
    slots: Ints  # For each row, the column that holds its share.
    shares: Floats
    width: int
    passed: float = 1.0  # The value in the columns before that one.

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.slots), self.width

    @property
    def size(self) -> int:
        return 2 * len(self.slots)

    def matvec(self, coefficients: Floats) -> Floats:
        # A mean of the two heights about a row would wobble by the last bit where the curve is flat.
        heights = np.zeros_like(coefficients)
        np.cumsum(coefficients[..., :-1] * self.passed, axis=-1, out=heights[..., 1:])
        products = self._on_rise.matvec(coefficients)
        products += self._at_knot.matvec(heights)
        return products

    def rmatvec(self, factors: Floats) -> Floats:
        sums = self._on_rise.rmatvec(factors)
        sums[..., :-1] += self.passed * sums_to_the_end(self._at_knot.rmatvec(factors))[..., 1:]
        return sums

    @cached_property
    def _at_knot(self) -> Indexed:
        return Indexed(self.slots[:, None], self.width)

    @cached_property
    def _on_rise(self) -> Indexed:
        return Indexed(self.slots[:, None], self.width, self.shares[:, None])

    def by_heights(self) -> Indexed:
        """Return the part whose coefficients are the running sums of this one's: a free curve, less its first knot."""
        slots = np.array([np.maximum(self.slots - 1, 0), self.slots]).T
        below = np.where(self.slots > 0, self.passed - self.shares, 0.0)
        return Indexed(slots, self.width, np.array([below, self.shares]).T)

    def take_rows(self, rows: Ints | slice) -> "Cumulative":
        return replace(self, slots=self.slots[rows], shares=self.shares[rows])

    def take_columns(self, columns: Ints) -> "Cumulative":
        slots, is_taken = (by_slot[self.slots] for by_slot in positions_in(columns, np.arange(self.width)))
        shares = np.where(slots == len(columns), self.passed, self.shares * is_taken)
        return Cumulative(np.minimum(slots, len(columns) - 1).astype(np.int32), shares, len(columns), self.passed)

    def mapped(self, function: ValueMap) -> "Cumulative":
        passed = float(function(np.array([self.passed]))[0])
        return replace(self, shares=np.asarray(function(self.shares), np.float64), passed=passed)

    def write(self, cells: Floats, place: Place) -> None:
        columns = np.multiply(np.arange(self.width)[:, None] < self.slots, self.passed)
        columns[self.slots, np.arange(len(self.slots))] = self.shares
        cells[:, place] = columns.T

    def used_columns(self) -> Ints:
        return np.flatnonzero(self.mapped(np.abs).rmatvec(np.ones(len(self.slots))))


def sums_to_the_end(values: Floats) -> Floats:
    """Return, along the last axis, the sum of each value and all that follow it."""
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]
