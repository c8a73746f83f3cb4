"""Sorted numbers in a bounded count of groups, which are the same however the numbers arrived.

Values are grouped by their leading bits. As few bits are dropped as keep the groups within the bound, so few distinct
values are held exactly.
"""

import numpy as np

from mlsgd_cli.data.arrays import Floats, Ints


def group_starts(ordered: Floats, dropped_bits: int, most: int) -> tuple[Ints, int]:
    """Return where each group begins, and the bits dropped, which are at least those given. -0.0 must not occur."""
    bits = ordered.view(np.uint64)
    changes = bits[1:] ^ bits[:-1]
    if len(changes) >= most:  # Neighbours fall into one group once the highest bit in which they differ is dropped.
        dropped_bits = max(dropped_bits, int(np.partition(changes, -most)[-most]).bit_length())
    return np.flatnonzero(np.append(len(ordered) > 0, changes >> np.uint64(dropped_bits) != 0)), dropped_bits
