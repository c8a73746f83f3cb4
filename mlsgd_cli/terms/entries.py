"""The features that each row fills, and how those of several terms are multiplied or laid side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from mlsgd_cli.core.block import Floats, Ints, Matrix, csr
from mlsgd_cli.core.errors import DataError
from mlsgd_cli.core.limits import MAX_CROSS_ENTRIES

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


def side_by_side(parts: Sequence[tuple[Entries, int]], rows: int) -> Matrix:
    """One matrix of entries, each with its term's size, that have a fixed number for each row."""
    starts = np.cumsum([0, *(size for _, size in parts)]).tolist()
    width, count = starts[-1], sum(len(entries.values) for entries, _ in parts)
    # Zeros are cheap through BLAS, and a small table is done before scipy would have loaded.
    if width <= 2 * count or (width <= 8 * count and rows * width <= _SMALL_BLOCK):
        x, everyone = np.zeros((rows, width), order="F"), np.arange(rows)
        for (entries, _), start in zip(parts, starts, strict=False):
            for slots, values in zip(entries.slots, entries.values, strict=True):
                x[(slice(None), start + slots[0]) if len(slots) == 1 else (everyone, start + slots)] += values
        return x
    indices, done = np.empty((count, rows), np.int32), 0
    for (entries, _), start in zip(parts, starts, strict=False):
        indices[done : (done := done + len(entries.values))] = start + entries.slots
    if count == len(parts) and all((entries.values == 1).all() for entries, _ in parts):
        return csr(_ones(count * rows), indices.T.ravel(), np.arange(rows + 1) * count, width)
    data = np.concatenate([entries.values for entries, _ in parts], dtype=np.float64)
    x = csr(data.T.ravel(), indices.T.ravel(), np.arange(rows + 1) * count, width)
    x.eliminate_zeros()
    if count > len(parts):  # Hashes may collide within a row.
        x.sum_duplicates()
    return x


def _ones(count: int) -> Floats:
    """The values of a CSR matrix of levels. All blocks share them, so a level takes only the 4 bytes of its index."""
    return _shared_ones(count.bit_length())[:count]  # scipy would copy a view of under half an array.


@cache
def _shared_ones(bits: int) -> Floats:
    shared = np.ones(1 << bits)
    shared.flags.writeable = False
    return shared
