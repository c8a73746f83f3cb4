"""Short names for numpy's arrays, and passing Arrow's columns to and from such arrays."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]


def to_bools(array: pa.Array) -> Bools:
    return np.asarray(array, bool)


def matches(texts: pa.Array, pattern: str) -> Bools:
    return to_bools(pc.match_substring_regex(texts, pattern))


def as_arrow_columns(by_column: Floats) -> list[pa.Array]:
    """View the rows of a contiguous array as Arrow columns, which `as_one_array` joins again without a copy."""
    count, rows = by_column.shape
    whole = pa.Array.from_buffers(pa.float64(), by_column.size, [None, pa.py_buffer(by_column)])
    return [whole.slice(number * rows, rows) for number in range(count)]


def as_one_array(columns: Sequence[pa.Array]) -> Floats | None:
    """View columns of doubles as the rows of one array, if that is how they lie in memory."""
    if not columns or any(column.type != pa.float64() or column.null_count for column in columns):
        return None
    first, rows = columns[0], len(columns[0])
    buffer = first.buffers()[1]
    for number, column in enumerate(columns):
        if not rows or column.offset != first.offset + number * rows or column.buffers()[1].address != buffer.address:
            return None
    return np.frombuffer(buffer, np.float64, len(columns) * rows, 8 * first.offset).reshape(-1, rows)
