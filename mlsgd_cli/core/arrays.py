"""Arrow arrays as numpy's."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def to_numpy(array: pa.Array) -> NDArray[np.generic]:
    values: NDArray[np.generic] = array.to_numpy(zero_copy_only=False)
    return values


def to_bools(array: pa.Array) -> NDArray[np.bool_]:
    return to_numpy(array).astype(bool, copy=False)


def matches(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return to_bools(pc.match_substring_regex(texts, pattern))
