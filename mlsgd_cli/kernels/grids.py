"""The loops over rows that lie on a grid of knots, such as those of a curve or of a cross of curves.

Row i lies in the cell whose lowest corner is `cells[i]`, and `shares[a][i]` of the way along it on axis a. Its entries
are at the cell's corners, and are worked out as they are needed. So crosses can share the arrays of their columns.
"""

from collections.abc import Sequence

import numpy as np

from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.kernels.library import call, is_available, struct

MOST_AXES = 3


class StoredGrid:
    """The far corners of the last cells lie past the width. Their entries are zero, and arrays get room for them."""

    def __init__(self, cells: Ints, shares: Sequence[Floats], steps: Sequence[int], width: int) -> None:
        if len(cells) and not 0 <= cells.min() <= cells.max() < width < 2**31:
            raise IndexError("a cell lies outside its grid")
        is_even = len(shares) == len(steps) <= MOST_AXES and all(own.shape == cells.shape for own in shares)
        if not is_even or min(steps, default=0) < 0:
            raise IndexError("a grid's axes do not fit each other")
        self.count, self.width = len(cells), width
        self._cells, self._steps = np.ascontiguousarray(cells, np.int32), steps
        self._shares = [np.ascontiguousarray(own, np.float64) for own in shares]
        self._corners = width + sum(steps)
        unused = [0] * (MOST_AXES - len(steps))
        self._struct = struct(self._cells, self.count, len(steps), *self._shares, *unused, *steps, *unused)

    def entries(self) -> tuple[Ints, Floats]:
        """Return the slots and the values, both corners x rows."""
        slots, values = self._cells[None], np.ones((1, self.count))
        for shares, step in zip(self._shares, self._steps, strict=True):
            slots, values = np.vstack([slots, slots + step]), np.vstack([values - values * shares, values * shares])
        return np.minimum(slots, self.width - 1), values

    def gather(self, heights: Floats, sums: Floats) -> None:
        """Add X times the K x d heights to the K x n sums."""
        if sums.shape != (len(heights), self.count) or sums.dtype != np.float64 or not sums.flags.c_contiguous:
            raise IndexError("the heights and the sums do not fit each other")
        if is_available():
            by_corner = np.zeros((self._corners, len(heights)))
            by_corner[: self.width] = heights.T
            call("gather_grid", self._struct, by_corner, len(heights), sums)
        else:
            for slots, values in zip(*self.entries(), strict=True):
                sums += heights.take(slots, axis=1) * values

    def scatter(self, factors: Floats) -> Floats:
        """Return X' times the K x n factors. Those are not copied if they are column-major."""
        by_row = np.ascontiguousarray(factors.T, np.float64)
        if by_row.shape != (self.count, len(factors)):
            raise IndexError("the factors do not fit the rows")
        if not is_available():
            slots, values = self.entries()
            by_class = [self._summed(slots.ravel(), (values * own).ravel()) for own in factors]
            return np.reshape(by_class, (len(factors), self.width))
        sums = np.zeros((self._corners, len(factors)))
        call("scatter_grid", self._struct, by_row, len(factors), sums)
        return sums[: self.width].T

    def squares(self, weights: Floats) -> Floats:
        """Return each cell's weighted sums of (1 - share)², share (1 - share) and share², multiplied across axes."""
        if weights.shape != (self.count,):
            raise IndexError("the weights do not fit the rows")
        if is_available():
            sums, weights = np.zeros((self.width, 3 ** len(self._steps))), np.ascontiguousarray(weights, np.float64)
            call("scatter_grid_squares", self._struct, weights, sums)
            return sums
        products = [weights]
        for high in self._shares:
            products = [own * square for own in products for square in ((1 - high) ** 2, (1 - high) * high, high**2)]
        return np.column_stack([self._summed(self._cells, own) for own in products])

    def _summed(self, slots: Ints, values: Floats) -> Floats:
        return np.bincount(slots, values, self.width).astype(np.float64, copy=False)
