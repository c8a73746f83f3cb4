"""The commonest values of a column that has more of them than can be counted at once.

Counts that were trimmed depend on how the rows were split. So two more passes follow. The first adds the counts up by
hash, which bounds each from above, and the second counts exactly the values whose bound is high enough.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from mlsgd_cli.columns.levels import LevelCounts
from mlsgd_cli.data import Bools, Floats, Ints, Summable
from mlsgd_cli.kernels.murmur import hash_texts
from mlsgd_cli.terms.frame import Frame

Count: TypeAlias = Callable[[Frame], tuple[pa.Array, Floats | Ints]]  # One block's values, and the rows with each.
_SLOTS = 1 << 22


def recounted(counts: LevelCounts, frames: Summable[Frame], count: Count) -> LevelCounts:
    if not counts.dropped:
        return counts
    least = min(counts.most_frequent().values())  # Trimming only ever lowers a count.
    exact = frames.aggregate(_candidates, count, frames.aggregate(_by_slot, count) >= least, counts.wanted)
    return replace(exact, dropped=max(counts.distinct - len(exact.values), 0))


def _by_slot(frame: Frame, count: Count) -> Floats:
    values, rows = count(frame)
    return np.bincount(hash_texts(values) % _SLOTS, rows, _SLOTS).astype(np.float64, copy=False)


def _candidates(frame: Frame, count: Count, may_be_common: Bools, wanted: int) -> LevelCounts:
    values, rows = count(frame)
    return LevelCounts.counted(values, rows * may_be_common[hash_texts(values) % _SLOTS], wanted)
