"""The coordinates in which a smoothness penalty is a plain ridge.

A smooth term's coefficients are heights at knots, and its prior gives them the covariance B B'. With heights = B z the
penalty is the sum of squares of z. So the solvers see the columns of X B, which are never stored. B is square, and for
a cross it is the Kronecker product of one matrix for each axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.matrix.grid import Grid, along_axes
from mlsgd_cli.matrix.indexing import Place
from mlsgd_cli.matrix.parts import Dense, Indexed, Part, ValueMap


@dataclass(frozen=True, eq=False)
class InBasis(Part):
    """A grid times its basis. It offers what a solver needs, and any other use makes it dense."""

    grid: Grid
    bases: tuple[Floats, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return self.grid.shape

    @property
    def size(self) -> int:
        return self.grid.size

    def _heights(self, coefficients: Floats) -> Floats:
        return along_axes(np.atleast_2d(coefficients), [basis.T for basis in self.bases]).reshape(coefficients.shape)

    def matvec(self, coefficients: Floats) -> Floats:
        return self.grid.matvec(self._heights(coefficients))

    def add_matvec(self, coefficients: Floats, products: Floats) -> None:
        self.grid.add_matvec(self._heights(coefficients), products)

    def rmatvec(self, factors: Floats) -> Floats:
        sums = self.grid.rmatvec(factors)
        return along_axes(np.atleast_2d(sums), self.bases).reshape(sums.shape)

    def squares(self, weights: Floats) -> Floats:
        return self.grid.squares_in(self.bases, weights)

    def nonzero_weights(self, weights: Floats) -> Floats:
        return np.repeat(weights.sum(axis=-1, keepdims=True), self.shape[1], axis=-1)

    def take_rows(self, rows: Ints | slice) -> "InBasis":
        return InBasis(self.grid.take_rows(rows), self.bases)

    def take_columns(self, columns: Ints) -> Dense:
        return Dense(self.grid.matvec(basis_columns(self.bases, columns)).T)

    def mapped(self, function: ValueMap) -> Part:
        return Dense(self.to_dense()).mapped(function)

    def write(self, cells: Floats, place: Place) -> None:
        cells[:, place] = self.take_columns(np.arange(self.shape[1])).values

    def row_differences(self, first: Ints, second: Ints) -> Part:
        """Return zeros. Differences serve to find huge cells, which a bounded curve cannot have."""
        return Indexed(np.zeros((len(first), 1), np.int32), self.shape[1], np.zeros((len(first), 1)))


def basis_columns(bases: Sequence[Floats], columns: Ints) -> Floats:
    """Return some columns of the Kronecker product of the bases, as rows."""
    rows = np.ones((len(columns), 1))
    for basis, own in zip(bases, np.unravel_index(columns, [basis.shape[1] for basis in bases]), strict=True):
        rows = (rows[:, :, None] * basis.T[own, None]).reshape(len(columns), -1)
    return rows
