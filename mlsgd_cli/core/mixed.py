"""The matrix of a table with both numbers and levels, at 8 bytes a number and 4 a level."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from mlsgd_cli.core.array_types import Floats, Ints
from mlsgd_cli.core.block import Matrix, csr, positions_in, take_columns


def shared_ones(count: int) -> Floats:
    """The values of a CSR matrix of levels. All blocks share them, so a level takes only the bytes of its index."""
    return _ones(count.bit_length())[:count]  # scipy would copy a view of under half an array.


@cache
def _ones(bits: int) -> Floats:
    ones = np.ones(1 << bits)
    ones.flags.writeable = False
    return ones


@dataclass(frozen=True, eq=False)
class Mixed:
    """It multiplies and selects as it is. For all else that a CSR array does, it turns into one."""

    numbers: Floats  # Column-major.
    places: Ints  # Their columns, ascending.
    rest: Matrix  # CSR of the full width, and empty at `places`.

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.numbers), self.rest.shape[1]

    @property
    def nnz(self) -> int:
        return int(self.numbers.size + self.rest.nnz)

    size = nnz

    def __matmul__(self, right: Floats) -> Floats:
        product: Floats = self.rest @ right
        product += np.dot(self.numbers, right[self.places])
        return product

    @property
    def T(self) -> "_Transposed":
        return _Transposed(self)

    def __getitem__(self, rows: Ints | slice) -> "Mixed":
        rest = self.rest[rows]
        if (rest.data == 1).all():
            rest.data = shared_ones(rest.nnz)
        return Mixed(
            self.numbers[rows] if isinstance(rows, slice) else self.numbers.T.take(rows, axis=1).T, self.places, rest
        )

    def take_columns(self, columns: Ints) -> "Mixed":
        places, is_taken = positions_in(columns, self.places)
        numbers = self.numbers if is_taken.all() else np.asfortranarray(self.numbers[:, is_taken])
        return replace(self, numbers=numbers, places=places[is_taken], rest=take_columns(self.rest, columns))

    def toarray(self) -> Floats:
        x: Floats = self.rest.toarray()
        x[:, self.places] = self.numbers
        return x

    def tocsr(self) -> Matrix:
        rows, count = self.numbers.shape
        return self.rest + csr(
            self.numbers.ravel(), np.tile(self.places, rows), np.arange(rows + 1) * count, self.shape[1]
        )

    def __sub__(self, other: Matrix) -> Matrix:
        return self.tocsr() - other.tocsr()

    def __ne__(self, other: object) -> Any:
        return self.tocsr() != other

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.tocsr(), name)


@dataclass(frozen=True)
class _Transposed:
    x: Mixed

    def __matmul__(self, right: Floats) -> Floats:
        product: Floats = self.x.rest.T @ right
        product[self.x.places] = np.dot(right.T, self.x.numbers).T
        return product
