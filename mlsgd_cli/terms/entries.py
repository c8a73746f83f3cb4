"""The features that each row fills, and how those of several terms are multiplied or laid side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from mlsgd_cli.core.array_types import Floats, Ints
from mlsgd_cli.core.block import Matrix, csr
from mlsgd_cli.core.errors import DataError
from mlsgd_cli.core.limits import MAX_CROSS_ENTRIES
from mlsgd_cli.core.mixed import Mixed, shared_ones

_SMALL_BLOCK = 1 << 19


@dataclass(frozen=True)
class Entries:
    """Row i has `values[j, i]` in slot `slots[j, i]`. A value of zero is no entry, whatever its slot."""

    slots: Ints  # k x n, or k x 1 if every row uses the same.
    values: Floats  # k x n
    rows: Ints | None = (
        None  # For rows with any number of entries: k is 1, and entry i belongs to `rows[i]`, ascending.
    )

    @classmethod
    def of_number(cls, values: Floats) -> "Entries":
        return cls(np.zeros((1, 1), np.int32), values[None])

    @classmethod
    def one_hot(cls, slots: Ints) -> "Entries":
        return cls(slots[None], np.broadcast_to(1.0, (1, len(slots))))

    @property
    def are_ones(self) -> bool:
        return bool(((self.values if self.values.strides[1] else self.values[:, :1]) == 1).all())

    def listed(self) -> tuple[Ints, Ints, Floats]:
        """The row, slot and value of each entry, by row."""
        if self.rows is not None:
            kept = self.values[0] != 0
            return self.rows[kept], self.slots[0, kept], self.values[0, kept]
        rows, places = np.nonzero(self.values.T)
        return rows, np.broadcast_to(self.slots, self.values.shape)[places, rows], self.values[places, rows]


def product(left: Entries, right: Entries, rows: int, combine: Callable[[Ints, Ints], Ints]) -> Entries:
    """Each entry of a row in `left` times each in `right`. `combine` makes one slot of their two."""
    if left.rows is None and right.rows is None:
        count = len(left.values) * len(right.values)
        slots = combine(left.slots[:, None], right.slots[None])
        return Entries(slots.reshape(count, slots.shape[2]), (left.values[:, None] * right.values).reshape(count, rows))
    (left_rows, left_slots, left_values), (right_rows, right_slots, right_values) = left.listed(), right.listed()
    right_counts = np.bincount(right_rows, minlength=rows)
    repeats = right_counts[left_rows]
    if repeats.sum() > MAX_CROSS_ENTRIES * max(rows, 1000):
        raise DataError(f"A cross fills over {MAX_CROSS_ENTRIES:,} features in each row, which is the limit.")
    lefts = np.repeat(np.arange(len(left_rows)), repeats)
    shifts = (np.cumsum(right_counts) - right_counts)[left_rows] - (np.cumsum(repeats) - repeats)
    rights = np.arange(len(lefts)) + shifts[lefts]
    slots, values = combine(left_slots[lefts], right_slots[rights]), left_values[lefts] * right_values[rights]
    return Entries(slots[None], values[None], left_rows[lefts])


def as_matrix(entries: Entries, rows: int, width: int) -> Matrix:
    owners, slots, values = entries.listed()
    x = csr(values, slots, np.append(0, np.cumsum(np.bincount(owners, minlength=rows))), width)
    x.sum_duplicates()
    return x


def side_by_side(parts: Sequence[tuple[Entries, int]], rows: int, numbers: Floats | None = None) -> Matrix:
    """One matrix of entries, each with its term's size, that have a fixed number for each row.

    Given the `numbers` that the entries were made from, it may be `Mixed`, and may keep those rather than a copy.
    """
    starts = np.cumsum([0, *(size for _, size in parts)]).tolist()
    width, count = starts[-1], sum(len(entries.values) for entries, _ in parts)
    # Zeros are cheap through BLAS, and a small table is done before scipy would have loaded.
    if width <= 2 * count or (width <= 8 * count and rows * width <= _SMALL_BLOCK):
        x, everyone = np.zeros((rows, width), order="F"), np.arange(rows)
        for (entries, _), start in zip(parts, starts, strict=False):
            for slots, values in zip(entries.slots, entries.values, strict=True):
                x[(slice(None), start + slots[0]) if len(slots) == 1 else (everyone, start + slots)] += values
        return x
    placed = [(entries, start) for (entries, _), start in zip(parts, starts, strict=False)]
    is_number = [numbers is not None and entries.slots.shape == (1, 1) and rows > 1 for entries, _ in parts]
    if numbers is None or all(is_number) or not any(is_number):
        return _sparse(placed, rows, width)
    columns = [(entries.values[0], start + entries.slots[0, 0]) for entries, start in compress(placed, is_number)]
    if [values.ctypes.data for values, _ in columns] != [column.ctypes.data for column in numbers.T]:
        numbers = np.array([values for values, _ in columns], np.float64).T
    rest = _sparse(list(compress(placed, np.logical_not(is_number))), rows, width)
    return Mixed(numbers, np.array([place for _, place in columns]), rest)


def _sparse(parts: Sequence[tuple[Entries, int]], rows: int, width: int) -> Matrix:
    """`parts` come with their first columns."""
    count = sum(len(entries.values) for entries, _ in parts)
    indices, done = np.empty((count, rows), np.int32), 0
    for entries, start in parts:
        np.add(entries.slots, start, out=indices[done : (done := done + len(entries.values))], casting="unsafe")
    if count == len(parts) and all(entries.are_ones for entries, _ in parts):
        return csr(shared_ones(count * rows), indices.T.ravel(), np.arange(rows + 1) * count, width)
    data = np.concatenate([entries.values for entries, _ in parts], dtype=np.float64)
    x = csr(data.T.ravel(), indices.T.ravel(), np.arange(rows + 1) * count, width)
    x.eliminate_zeros()
    if count > len(parts):  # Hashes may collide within a row.
        x.sum_duplicates()
    if (x.data == 1).all():
        x.data = shared_ones(x.nnz)
    return x
