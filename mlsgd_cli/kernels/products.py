"""The loops over a matrix's stored entries: gather, scatter, and the scatter of pairs.

Entry j has the value `values[j]` in column `slots[j]`, or 1 if there are no values. Gather gives each row's sum of
values times coefficients: K x n for K x d coefficients, or n for d. Scatter gives each column's sum of values times the
rows' factors: K x d for K x n factors, or d for n. Each class checks its indices once, so that the C may follow them.
"""

from functools import cache
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.kernels.library import call, is_available, struct

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LARGEST_INDEX = 2**31 - 1


class StoredColumns:
    """A matrix whose slots and values are rows x k. They are not copied if they are column-major."""

    def __init__(self, slots: Ints, values: Floats | None, width: int) -> None:
        _check_entries(slots, values, width)
        self.count, self.width = len(slots), width
        self._slots = np.ascontiguousarray(slots.T, np.int32)
        self._values = None if values is None else np.ascontiguousarray(values.T, np.float64)
        self.struct = struct(self._slots, self._values, self.count, len(self._slots), width)

    def gather(self, coefficients: Floats) -> Floats:
        coefficients = np.ascontiguousarray(_checked(coefficients, self.width))
        sums = np.zeros((*coefficients.shape[:-1], self.count))
        if is_available():
            call("gather_columns", self.struct, coefficients, len(np.atleast_2d(sums)), sums)
            return sums
        for column, slots in enumerate(self._slots):
            sums += self._times_values(column, coefficients.take(slots, axis=-1))
        return sums

    def scatter(self, factors: Floats) -> Floats:
        factors = np.ascontiguousarray(_checked(factors, self.count))
        sums = np.zeros((*factors.shape[:-1], self.width))
        if is_available():
            call("scatter_columns", self.struct, factors, len(np.atleast_2d(sums)), sums)
            return sums
        for own_sums, own_factors in zip(np.atleast_2d(sums), np.atleast_2d(factors), strict=True):
            for column, slots in enumerate(self._slots):
                np.add.at(own_sums, slots, self._times_values(column, own_factors))
        return sums

    def to_scipy(self) -> "csr_array":
        values = None if self._values is None else self._values.T.ravel()
        return scipy_view(values, self._slots.T.ravel(), np.arange(self.count + 1) * len(self._slots), self.width)

    def _times_values(self, column: int, numbers: Floats) -> Floats:
        return numbers if self._values is None else self._values[column] * numbers


class StoredRows:
    """A matrix in CSR form. Without the library it multiplies through scipy, which is far faster at this than numpy."""

    def __init__(self, slots: Ints, values: Floats | None, starts: Ints, width: int) -> None:
        _check_entries(slots, values, width)
        if starts[0] or starts[-1] > min(slots.size, _LARGEST_INDEX) or (starts[1:] < starts[:-1]).any():
            raise IndexError("a row lies outside its matrix's entries")
        self.count, self.width = len(starts) - 1, width
        self._slots, self._starts = np.ascontiguousarray(slots, np.int32), np.ascontiguousarray(starts, np.int32)
        self._values = None if values is None else np.ascontiguousarray(values, np.float64)
        self.struct = struct(self._slots, self._starts, self._values, self.count)

    def gather(self, coefficients: Floats) -> Floats:
        by_column = np.ascontiguousarray(_checked(coefficients, self.width).T)
        if not is_available():
            return np.ascontiguousarray((self.to_scipy() @ by_column).T)
        sums = np.zeros((self.count, *by_column.shape[1:]))
        call("gather_rows", self.struct, by_column, len(np.atleast_2d(coefficients)), sums)
        return np.ascontiguousarray(sums.T)

    def scatter(self, factors: Floats) -> Floats:
        by_row = np.ascontiguousarray(_checked(factors, self.count).T)
        if not is_available():
            return np.asarray((self.to_scipy().T @ by_row).T)
        sums = np.zeros((self.width, *by_row.shape[1:]))
        call("scatter_rows", self.struct, by_row, len(np.atleast_2d(factors)), sums)
        return sums.T

    def to_scipy(self) -> "csr_array":
        return scipy_view(self._values, self._slots, self._starts, self.width)


Stored: TypeAlias = StoredColumns | StoredRows


def scatter_pairs(left: Stored, right: Stored, weights: Floats, sums: Floats) -> None:
    """Add the weighted products of two matrices' columns to `sums`, which may be part of a larger array.

    If both are one matrix, what is added makes those products only together with its transpose.
    """
    weights = np.ascontiguousarray(_checked(weights, left.count))
    is_laid_out = sums.dtype == np.float64 and (sums.strides[1] == 8 or sums.shape[1] < 2 or not sums.size)
    if not (is_laid_out and sums.shape == (left.width, right.width) and weights.shape == (right.count,)):
        raise IndexError("the rows, weights and sums do not fit each other")
    if is_available() and type(left) is type(right):
        loop = "scatter_row_pairs" if isinstance(left, StoredRows) else "scatter_column_pairs"
        call(loop, left.struct, right.struct, weights, sums.strides[0] // 8, sums)
    else:
        products = left.to_scipy().T @ right.to_scipy().multiply(weights[:, None])
        sums += products.toarray() / (2 if left is right else 1)


def _check_entries(slots: Ints, values: Floats | None, width: int) -> None:
    if slots.size and not 0 <= slots.min() <= slots.max() <= min(width - 1, _LARGEST_INDEX):
        raise IndexError("a slot lies outside its matrix")
    if values is not None and values.shape != slots.shape:
        raise IndexError("slots and values differ in shape")


def _checked(vectors: Floats, length: int) -> Floats:
    if vectors.ndim > 2 or vectors.shape[-1] != length:
        raise IndexError(f"vectors of shape {vectors.shape} cannot multiply {length} rows or columns")
    return vectors.astype(np.float64, copy=False)


def scipy_view(values: Floats | None, slots: Ints, starts: Ints, width: int) -> "csr_array":
    """Return a scipy array that shares these arrays, and so must not be changed in place."""
    from scipy.sparse import csr_array

    if values is None:
        # scipy would copy a view of under half an array, so there is one array for each power of two.
        values = _ones(len(slots).bit_length())[: len(slots)]
    arrays = values, slots.astype(np.int32, copy=False), starts.astype(np.int32, copy=False)
    return csr_array(arrays, shape=(len(starts) - 1, width))


@cache
def _ones(bits: int) -> Floats:
    """Return ones that all blocks share, so that a level takes only the bytes of its slot."""
    ones = np.ones(1 << bits)
    ones.flags.writeable = False
    return ones
