"""Making one matrix of several: side by side, one above another, or multiplied row by row."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import TypeAlias

import numpy as np

from mlsgd_cli.core import InputError
from mlsgd_cli.core.limits import MAX_CROSS_ENTRIES
from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.matrix.grid import Grid
from mlsgd_cli.matrix.indexing import Entries, Place, columns_at
from mlsgd_cli.matrix.matrix import Matrix
from mlsgd_cli.matrix.parts import Dense, Indexed, Part, Sparse

# Gives a product's column from its two factors' columns, and the width of the second.
Combine: TypeAlias = Callable[[Ints, Ints, int], Ints]

_SMALL_BLOCK = 1 << 19
_LEAST_LEVELS = 1 << 17  # Beside entries with values, fewer are not worth the calls that a part of their own costs.


def side_by_side(matrices: Sequence[Matrix]) -> Matrix:
    """Join matrices of the same rows, without copying. `packed` makes the result quick to multiply."""
    parts: list[tuple[Part, Place]] = []
    start = 0
    for matrix in matrices:
        for part, place in matrix.parts:
            moved = slice(start + place.start, start + place.stop) if isinstance(place, slice) else start + place
            parts.append((part, moved))
        start += matrix.width
    return Matrix(matrices[0].rows, start, tuple(parts))


def is_better_dense(x: Matrix) -> bool:
    """Whether to store every cell. Zeros are cheap through BLAS, and one part costs a small table the fewest calls."""
    if any(isinstance(part, Sparse | Grid) for part, _ in x.parts):
        return False
    cells = x.rows * x.width
    return cells <= 2 * x.size or cells <= min(8 * x.size, _SMALL_BLOCK)


def packed(x: Matrix, numbers: Floats | None = None) -> Matrix:
    """Return the same matrix with one part for all dense columns, one for all levels, and one for other indexed ones.

    If the dense columns are exactly those of `numbers`, that array is kept in place of a copy.
    """
    dense: list[tuple[Floats, Place]] = []
    levels: list[tuple[Indexed, int]] = []
    valued: list[tuple[Indexed, int]] = []
    parts: list[tuple[Part, Place]] = []
    for part, place in x.parts:
        if isinstance(part, Dense):
            dense.append((part.values, place))
        elif isinstance(part, Indexed) and isinstance(place, slice):
            (levels if part.has_only_zeros_and_ones else valued).append((part, place.start))
        else:
            parts.append((part, place))
    if valued and sum(part.size for part, _ in levels) < _LEAST_LEVELS:
        valued += levels
        levels = []
    parts += [_one_indexed(group) for group in (levels, valued) if group]
    if dense:
        parts.append(_one_dense(dense, numbers))
    return replace(x, parts=tuple(parts))


def _one_dense(pieces: Sequence[tuple[Floats, Place]], numbers: Floats | None) -> tuple[Dense, Place]:
    if len(pieces) == 1 and numbers is None:
        return Dense(np.asfortranarray(pieces[0][0])), pieces[0][1]
    places = np.concatenate([columns_at(place, np.arange(values.shape[1])) for values, place in pieces])
    columns = [column for values, _ in pieces for column in values.T]
    if numbers is None or [own.ctypes.data for own in columns] != [given.ctypes.data for given in numbers.T]:
        numbers = np.array(columns, np.float64).T
    return Dense(numbers), places


def _one_indexed(pieces: Sequence[tuple[Indexed, int]]) -> tuple[Indexed, slice]:
    first, end = min(start for _, start in pieces), max(start + part.width for part, start in pieces)
    slots = _column_major([part.slots for part, _ in pieces], np.int32)
    slots += np.array([start - first for part, start in pieces for _ in part.slots.T], np.int32)
    values = None
    if any(part.values is not None for part, _ in pieces):
        values = _column_major([part.explicit_values for part, _ in pieces], np.float64)
    return Indexed(slots, end - first, values), slice(first, end)


def _column_major(arrays: Sequence[Ints | Floats], dtype: type) -> np.ndarray:
    joined: np.ndarray = np.empty((len(arrays[0]), sum(array.shape[1] for array in arrays)), dtype, order="F")
    return np.concatenate(arrays, axis=1, out=joined, casting="unsafe")


def stacked(matrices: Sequence[Matrix]) -> Matrix:
    """Put matrices one above another, as wide as the widest."""
    from scipy.sparse import vstack

    width = max(x.width for x in matrices)
    return Matrix.of(Sparse.of_scipy(vstack([replace(x, width=width).to_scipy() for x in matrices], format="csr")))


def multiplied(factors: Sequence[Matrix], combine: Combine) -> Matrix:
    """Return, in each row, every product of one entry from each factor."""
    return reduce(partial(_row_products, combine=combine), factors)


def _row_products(left: Matrix, right: Matrix, combine: Combine) -> Matrix:
    width = left.width * right.width
    first, second = _as_indexed(left), _as_indexed(right)
    if first is None or second is None:
        return Matrix.of_entries(_ragged_products(left, right, combine), left.rows, width)
    # Rows are the last axis here, so that numpy's inner loops are long.
    shape = first.slots.shape[1] * second.slots.shape[1], left.rows
    slots = combine(first.slots.T[:, None], second.slots.T[None], right.width).reshape(shape).T
    values = None
    if first.values is not None or second.values is not None:
        values = (first.explicit_values.T[:, None] * second.explicit_values.T).reshape(shape).T
    return Matrix.of(Indexed(slots, width, values))


def _as_indexed(x: Matrix) -> Indexed | None:
    part = x.sole_part
    if isinstance(part, Dense):
        return Indexed(np.broadcast_to(np.arange(x.width, dtype=np.int32), part.shape), x.width, part.values)
    if isinstance(part, Grid):
        return part.to_indexed()
    return part if isinstance(part, Indexed) else None


def _ragged_products(left: Matrix, right: Matrix, combine: Combine) -> Entries:
    left_rows, left_slots, left_values = left.nonzeros()
    right_rows, right_slots, right_values = right.nonzeros()
    right_counts = np.bincount(right_rows, minlength=right.rows)
    repeats = right_counts[left_rows]
    if repeats.sum() > MAX_CROSS_ENTRIES * max(left.rows, 1000):
        raise InputError(f"A cross fills over {MAX_CROSS_ENTRIES:,} features in each row, which is the limit.")
    lefts = np.repeat(np.arange(len(left_rows)), repeats)
    shifts = (np.cumsum(right_counts) - right_counts)[left_rows] - (np.cumsum(repeats) - repeats)
    rights = np.arange(len(lefts)) + shifts[lefts]
    slots = combine(left_slots[lefts], right_slots[rights], right.width)
    return left_rows[lefts], slots, left_values[lefts] * right_values[rights]
