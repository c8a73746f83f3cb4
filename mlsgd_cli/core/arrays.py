"""Arrow's truth values as numpy's."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.core.array_types import Bools


def to_bools(array: pa.Array) -> Bools:
    return np.asarray(array, bool)


def matches(texts: pa.Array, pattern: str) -> Bools:
    return to_bools(pc.match_substring_regex(texts, pattern))
