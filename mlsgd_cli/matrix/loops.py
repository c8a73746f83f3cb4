"""The two loops over stored entries that every pass of a solver runs: gather and scatter.

Both take rows in CSR form. Row i has `values[j]` in column `slots[j]`, for j from `starts[i]` to `starts[i + 1]`.
Without values, every entry is 1. scipy's loops over views of those arrays are several times as fast as numpy's `take`
and `bincount`. It is imported on first use, so that a dense table never loads it.
"""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from mlsgd_cli.data import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def gather(values: Floats | None, slots: Ints, starts: Ints, coefficients: Floats) -> Floats:
    """Return each row's sum of values times coefficients: K x n for K x d coefficients, or n for d."""
    x = scipy_view(values, slots, starts, coefficients.shape[-1])
    return np.ascontiguousarray((x @ coefficients.T).T)


def scatter(values: Floats | None, slots: Ints, starts: Ints, factors: Floats, width: int) -> Floats:
    """Return each column's sum of values times the rows' factors: K x d for K x n factors, or d for n."""
    from scipy.sparse import csc_array

    transposed = csc_array(_arrays(values, slots, starts), shape=(width, len(starts) - 1))
    sums: Floats = (transposed @ factors.T).T
    return sums


def scipy_view(values: Floats | None, slots: Ints, starts: Ints, width: int) -> "csr_array":
    """Return a scipy array that shares these arrays, and so must not be changed in place."""
    from scipy.sparse import csr_array

    return csr_array(_arrays(values, slots, starts), shape=(len(starts) - 1, width))


def _arrays(values: Floats | None, slots: Ints, starts: Ints) -> tuple[Floats, Ints, Ints]:
    if values is None:
        # scipy would copy a view of under half an array, so there is one array for each power of two.
        values = _ones(len(slots).bit_length())[: len(slots)]
    return values, slots.astype(np.int32, copy=False), starts.astype(np.int32, copy=False)


@cache
def _ones(bits: int) -> Floats:
    """Return ones that all blocks share, so that a level takes only the bytes of its slot."""
    ones = np.ones(1 << bits)
    ones.flags.writeable = False
    return ones
