"""Short names for numpy's arrays, and Arrow's truth values as such arrays."""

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
