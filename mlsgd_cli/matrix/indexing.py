"""Helpers for choosing rows and columns."""

from typing import TypeAlias

import numpy as np

from mlsgd_cli.data import Bools, Floats, Ints

Place: TypeAlias = slice | Ints  # A part's columns in the matrix, ascending.
Entries: TypeAlias = tuple[Ints, Ints, Floats]  # The row, the column and the value of each.
_MOST_NUMBERS = 1 << 19


def row_ranges(rows: int, numbers_per_row: int) -> list[slice]:
    """Cut rows into ranges so short that an array with that many numbers for each row takes little memory."""
    step = max(_MOST_NUMBERS // numbers_per_row, 1) if numbers_per_row > 1 else rows + 1
    return [slice(start, start + step) for start in range(0, max(rows, 1), step)]


def positions_in(sorted_values: Ints, wanted: Ints) -> tuple[Ints, Bools]:
    """Return where each wanted value stands in `sorted_values`, and whether it is there at all."""
    positions = np.searchsorted(sorted_values, wanted)
    return positions, np.append(sorted_values, -1)[positions] == wanted


def distinct(numbers: Ints) -> Ints:
    """Return the distinct values of numbers that are not negative, in order. It is quick for a few sorted runs."""
    ascending = np.sort(numbers, kind="stable")
    return ascending[np.diff(ascending, prepend=-1) > 0]


def columns_at(place: Place, own: Ints) -> Ints:
    """Turn a part's own column numbers into those of the matrix."""
    if not isinstance(place, slice):
        return place[own]
    return own + place.start if place.start else own
