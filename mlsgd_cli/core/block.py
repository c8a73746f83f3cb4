"""Encoded rows, and the products with them that training and scoring need."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from mlsgd_cli.core.array_types import Bools
from mlsgd_cli.core.array_types import Floats as Floats
from mlsgd_cli.core.array_types import Ints as Ints

Flags: TypeAlias = Bools
Matrix: TypeAlias = Any  # A column-major ndarray or a scipy CSR array. scipy loads only for the latter.

_MOST_MARGINS = 1 << 19


def row_ranges(rows: int, classes: int) -> list[slice]:
    """So few rows at a time that their margins for every class take little memory."""
    step = max(_MOST_MARGINS // classes, 1) if classes > 1 else rows + 1
    return [slice(start, start + step) for start in range(0, max(rows, 1), step)]


def csr(values: Floats, indices: Ints, row_starts: Ints, width: int) -> Matrix:
    from scipy.sparse import csr_array

    parts = values, indices.astype(np.int32, copy=False), row_starts.astype(np.int32, copy=False)
    return csr_array(parts, shape=(len(row_starts) - 1, width))


def is_dense(x: Matrix) -> bool:
    return isinstance(x, np.ndarray)


def keep_entries(x: Matrix, keep: Bools, indices: Ints, width: int) -> Matrix:
    """A CSR matrix with some of the entries of `x`, at new column `indices`."""
    if keep.all():
        return csr(x.data, indices, x.indptr, width)
    kept_before = np.concatenate([[0], np.cumsum(keep)])
    return csr(x.data[keep], indices[keep], kept_before[x.indptr], width)


def positions_in(sorted_values: Ints, wanted: Ints) -> tuple[Ints, Bools]:
    """Where each wanted value stands in `sorted_values`, and whether it is there at all."""
    positions = np.searchsorted(sorted_values, wanted)
    return positions, np.append(sorted_values, -1)[positions] == wanted


def take_columns(x: Matrix, columns: Ints) -> Matrix:
    """`x[:, columns]` for sorted columns. scipy's own indexing allocates the full width, which may be 2^31."""
    if len(columns) == x.shape[1]:
        return x
    if is_dense(x):
        return x[:, columns]
    if x.shape[1] <= 8 * x.nnz:
        lookup = np.full(x.shape[1], -1, np.int32)
        lookup[columns] = np.arange(len(columns))
        renumbered = lookup[x.indices]
        return keep_entries(x, renumbered >= 0, renumbered, len(columns))
    positions, found = positions_in(columns, x.indices)
    return keep_entries(x, found, positions, len(columns))


def margins(x: Matrix, weights: Floats, intercepts: Floats) -> Floats:
    """K x n margins of K x d weights. Classes are rows, so that a softmax runs along contiguous memory."""
    products: Floats = weights @ x.T if is_dense(x) else np.ascontiguousarray((x @ weights.T).T)
    products += intercepts[:, None]
    return products


def column_sums(x: Matrix, row_factors: Floats) -> Floats:
    """K x d sums of the columns of `x`, under each of K x n row factors. One row of n gives d sums."""
    # `@` holds the GIL when its result is small, however large its operands. np.dot does not.
    sums: Floats = np.dot(row_factors, x) if is_dense(x) else (x.T @ row_factors.T).T
    return sums


def squared(x: Matrix) -> Matrix:
    return x * x if is_dense(x) else csr(x.data * x.data, x.indices, x.indptr, x.shape[1])


@dataclass(frozen=True)
class Block:
    x: Matrix
    y: Floats  # The target, or the class number.
    weight: Floats
    number: int = 0  # The block's place in the input, which seeds its random samples.
    fold: Ints | None = None
    offset: Floats | None = None  # Added to each row's margin.
    beside: Mapping[Hashable, Any] = field(default_factory=dict)  # Arrays that travel along. Rows are their last axis.

    def margins(self, coefficients: Floats, intercepts: Floats) -> Floats:
        products = margins(self.x, coefficients, intercepts)
        return products if self.offset is None else np.add(products, self.offset, out=products)

    @property
    def y_less_offset(self) -> Floats:
        return self.y if self.offset is None else self.y - self.offset

    def parts(self, classes: int) -> Iterator["Block"]:
        ranges = row_ranges(len(self.y), classes)
        return map(self.take, ranges) if len(ranges) > 1 else iter([self])

    def take(self, rows: Ints | slice) -> "Block":
        x = self.x.T.take(rows, axis=1).T if is_dense(self.x) and not isinstance(rows, slice) else self.x[rows]
        fold = None if self.fold is None else self.fold[rows]
        offset = None if self.offset is None else self.offset[rows]
        beside = {key: values[..., rows] for key, values in self.beside.items()}
        return Block(x, self.y[rows], self.weight[rows], self.number, fold, offset, beside)

    def labelled(self) -> "Block":
        """Without the rows whose target is NaN or whose weight is zero."""
        usable = ~np.isnan(self.y) & (self.weight > 0)
        return self if usable.all() else self.take(np.flatnonzero(usable))

    def without_fold(self, fold: int) -> "Block":
        """Rows are left out by a weight of zero, so that no fold needs its own copy of the data."""
        return replace(self, weight=self.weight * (self.fold != fold))

    def only_fold(self, fold: int) -> "Block":
        return self.take(np.flatnonzero(self.fold == fold))
