"""The part for smooth curves and their crosses, which stores where each row lies on a grid and not its entries."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Self

import numpy as np

from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.kernels.grids import StoredGrid
from mlsgd_cli.matrix.indexing import Entries, Place
from mlsgd_cli.matrix.parts import Dense, Indexed, Part, ValueMap

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def along_axes(values: Floats, matrices: Sequence[Floats]) -> Floats:
    """Multiply each row of `values` by the Kronecker product of the matrices, without forming that."""
    count = len(values)
    for matrix in matrices:  # Each moves its axis to the end, so that all finish in their first order.
        values = values.reshape(count, len(matrix), -1).transpose(0, 2, 1) @ matrix
    return values.reshape(count, -1)


@dataclass(frozen=True, eq=False)
class Grid(Part):
    """A column for each combination of knots and levels. A row has two entries on an axis of knots, else one."""

    sizes: tuple[int, ...]  # Of the axes. The last one varies fastest along the columns.
    cells: Ints  # The column of each row's lowest corner.
    shares: tuple[Floats | None, ...]  # For an axis of knots, how far each row lies towards the next one.
    factors: Floats | None = None  # What each row is multiplied by, if not 1.

    @classmethod
    def of_axis(cls, part: Part) -> "Grid":
        """View one curve, one column of levels or one column of numbers as a grid."""
        if isinstance(part, Grid):
            return part
        if isinstance(part, Dense):
            return cls((1,), np.zeros(len(part.values), np.int32), (None,), part.values[:, 0])
        assert isinstance(part, Indexed)
        if part.slots.shape[1] == 2:  # Views would keep the other halves in memory, where no limit counts them.
            return cls((part.width,), part.slots[:, 0].astype(np.int32), (part.explicit_values[:, 1].copy(),))
        cells = part.slots[:, 0].astype(np.int32, copy=False)
        return cls((part.width,), cells, (None,), None if part.values is None else part.values[:, 0])

    def crossed(self, other: "Grid") -> "Grid":
        given = [grid.factors for grid in (self, other) if grid.factors is not None]
        factors = np.prod(given, axis=0) if given else None
        cells = self.cells * np.int32(other.shape[1]) + other.cells
        return Grid(self.sizes + other.sizes, cells, self.shares + other.shares, factors)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self.cells), math.prod(self.sizes)

    @property
    def size(self) -> int:
        return len(self.cells) << self.reaches.count(3)

    @cached_property
    def reaches(self) -> tuple[int, ...]:
        """For each axis, how many slots can share a row with one of its own, that one included."""
        return tuple(1 if shares is None else 3 for shares in self.shares)

    @cached_property
    def stored(self) -> StoredGrid:
        steps = [math.prod(self.sizes[axis + 1 :]) for axis, reach in enumerate(self.reaches) if reach > 1]
        return StoredGrid(self.cells, [own for own in self.shares if own is not None], steps, self.shape[1])

    def matvec(self, coefficients: Floats) -> Floats:
        products = np.zeros((*coefficients.shape[:-1], len(self.cells)))
        self.stored.gather(np.atleast_2d(coefficients), np.atleast_2d(products))
        return products if self.factors is None else products * self.factors

    def add_matvec(self, coefficients: Floats, products: Floats) -> None:
        if self.factors is None:
            self.stored.gather(np.atleast_2d(coefficients), np.atleast_2d(products))
        else:
            products += self.matvec(coefficients)

    def rmatvec(self, factors: Floats) -> Floats:
        sums = self.stored.scatter(np.atleast_2d(factors if self.factors is None else factors * self.factors))
        return sums if factors.ndim == 2 else sums[0]

    def band(self, weights: Floats) -> Floats:
        """Return X'WX for each row of weights, without its zeros. Each axis is a slot, and then a neighbour of it."""
        weights = weights if self.factors is None else weights * self.factors**2
        by_cell = np.array([self.stored.squares(own) for own in weights])
        axes = len(self.sizes)
        paired = [0, *(at for axis in range(1, axes + 1) for at in (axis, axes + axis))]
        by_cell = by_cell.reshape(len(weights), *self.sizes, *self.reaches).transpose(paired)
        band = np.zeros(by_cell.shape)
        for axis in (axis for axis, reach in enumerate(self.reaches) if reach > 1):
            squares, sums = (np.moveaxis(own, (2 * axis + 1, 2 * axis + 2), (0, 1)) for own in (by_cell, band))
            sums[:, 1], sums[:, 2], sums[1:, 0], sums[0, 0] = squares[:, 0], squares[:, 1], squares[:-1, 1], 0
            sums[1:, 1] += squares[:-1, 2]
            by_cell, band = band, np.empty(band.shape)
        return by_cell.reshape(len(weights), -1)

    def squares_in(self, bases: Sequence[Floats], weights: Floats) -> Floats:
        """Return the weighted sum of squares of each column of X times the Kronecker product of the bases."""
        by_axis = [
            (basis[:, None] * basis[_neighbours(len(basis), reach)]).reshape(-1, basis.shape[1])
            for basis, reach in zip(bases, self.reaches, strict=True)
        ]
        return along_axes(self.band(weights[None]), by_axis).ravel()

    def squares(self, weights: Floats) -> Floats:
        by_slot = self.band(weights[None]).reshape(
            [n for pair in zip(self.sizes, self.reaches, strict=True) for n in pair]
        )
        return np.ravel(by_slot[tuple(at for reach in self.reaches for at in (slice(None), reach // 2))])

    def take_rows(self, rows: Ints | slice) -> Self:
        shares = tuple(None if own is None else own[rows] for own in self.shares)
        return type(self)(self.sizes, self.cells[rows], shares, None if self.factors is None else self.factors[rows])

    def used_columns(self) -> Ints:
        """Return them all, since a smooth penalty gives a height to the knots that no row is near."""
        return np.arange(self.shape[1])

    def to_indexed(self) -> Indexed:
        slots, values = self.stored.entries()
        return Indexed(slots.T, self.shape[1], (values if self.factors is None else values * self.factors).T)

    def take_columns(self, columns: Ints) -> Part:
        return self.to_indexed().take_columns(columns)

    def mapped(self, function: ValueMap) -> Part:
        return self.to_indexed().mapped(function)

    def write(self, cells: Floats, place: Place) -> None:
        self.to_indexed().write(cells, place)

    def to_scipy(self) -> "csr_array":
        return self.to_indexed().to_scipy()

    def entries(self) -> Entries:
        return self.to_indexed().entries()

    def row_differences(self, first: Ints, second: Ints) -> Part:
        count = len(first)
        both = self.take_rows(np.append(first, second)).to_indexed()
        return both.row_differences(np.arange(count), count + np.arange(count))


def gram_of_band(band: Floats, sizes: tuple[int, ...], reaches: tuple[int, ...]) -> Indexed:
    """Return one row of `Grid.band` as the square matrix that it stands for."""
    columns, places = _band_layout(sizes, reaches)
    return Indexed(columns.T, len(columns.T), band[places].T)


def _neighbours(size: int, reach: int) -> Ints:
    return np.clip(np.arange(size)[:, None] + np.arange(reach) - reach // 2, 0, size - 1)


@lru_cache(256)
def _band_layout(sizes: tuple[int, ...], reaches: tuple[int, ...]) -> tuple[Ints, Ints]:
    """Return each entry's column and its place in a band, both neighbours x slots."""
    columns = places = np.zeros((1, 1), np.int32)
    for size, reach in zip(sizes, reaches, strict=True):
        shape = len(columns) * reach, -1
        own = np.arange(size * reach).reshape(size, reach).T
        places = (places[:, None, :, None] * (size * reach) + own[:, None]).reshape(shape)
        columns = (columns[:, None, :, None] * size + _neighbours(size, reach).T[:, None]).reshape(shape)
    return columns.astype(np.int32), places
