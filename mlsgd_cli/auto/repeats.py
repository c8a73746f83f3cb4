"""Finding rows that are copies of others, as a faulty join or oversampling makes. They would pass for proof."""

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.cells import Cells
from mlsgd_cli.data import Floats, Ints

_LEAST_DISTINCT = 20
_MOST_COPIES = 100
_LEAST_COPIES = 0.01  # Of the rows.
_MOST_CHANCE = 0.1  # The share of the repeats that chance may explain, and of the labels that it would make differ.
_WIDEST_VECTOR = 1 << 24
_ODD = np.uint64(0x9E3779B97F4A7C15)


def originals(cells: Cells, y: Floats) -> Ints | None:
    """Return for each row the first one that is equal to it, or None if the rows that are alike are no copies.

    A table of a few coarse columns has equal rows by chance, and their labels then differ as any others do.
    """
    columns = [(numbers + 0.0).view(np.uint64) for numbers in cells.numbers.T]
    columns += [coded.codes.astype(np.uint64) for coded in cells.texts.values()]
    for x in cells.vectors.values():
        if x.width > _WIDEST_VECTOR:
            return None
        columns.append(x.matvec(np.random.default_rng(0).random(x.width)).view(np.uint64))
    features = _hashed(columns, len(y))
    if _equal_pairs(features) < _LEAST_COPIES * len(y):
        return None
    rows = _hashed([features, (y + 0.0).view(np.uint64)], len(y))
    _, firsts, numbers, counts = np.unique(rows, return_index=True, return_inverse=True, return_counts=True)
    are_copies = _are_too_regular(counts) or (
        len(firsts) >= _LEAST_DISTINCT and _are_too_alike(columns, features, rows, y)
    )
    return firsts[numbers] if are_copies else None


def _are_too_regular(counts: Ints) -> bool:
    """Whether too many rows occur exactly k times. Among independent rows, k! times their number is log-convex in k."""
    rows_with = np.bincount(counts[counts <= _MOST_COPIES + 1], minlength=_MOST_COPIES + 2)
    k = np.arange(2, _MOST_COPIES + 1)
    by_chance = np.sqrt((rows_with[k - 1] + 1) * (rows_with[k + 1] + 1) * (k + 1) / k)
    is_hump = rows_with[k] > 2 * by_chance + 3 * np.sqrt(rows_with[k])
    return bool((is_hump & (k * rows_with[k] > _LEAST_COPIES * counts.sum())).any())


def _are_too_alike(columns: list[np.ndarray], features: np.ndarray, rows: np.ndarray, y: Floats) -> bool:
    """Whether rows agree in all their features far more often than by chance, and then in their labels too."""
    pairs, alike = len(y) * (len(y) - 1) / 2, _equal_pairs(features)
    by_chance = pairs * np.prod([_equal_pairs(column) / pairs for column in columns])
    differing_by_chance = alike * (1 - _equal_pairs(y) / pairs)
    return bool(by_chance <= _MOST_CHANCE * alike and alike - _equal_pairs(rows) < _MOST_CHANCE * differing_by_chance)


def _hashed(columns: list[np.ndarray], rows: int) -> np.ndarray:
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        hashes = (hashes ^ column) * _ODD
        hashes ^= hashes >> np.uint64(29)
    return hashes


def _equal_pairs(values: np.ndarray) -> float:
    counts = pa.array(values).value_counts().field("counts").to_numpy()
    return float(counts @ (counts - 1)) / 2
