"""How a fit treats each feature."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.block import Flags, Floats, Ints


@dataclass(frozen=True)
class SlotRules:
    """One entry for each column of the blocks."""

    is_scaled: Flags  # False: the penalty falls on the raw coefficient, so that a rare indicator does not escape it.
    penalty_factor: Floats
    direction: Ints  # 1 holds the coefficient at or above zero, -1 at or below, and 0 leaves it free.

    @classmethod
    def plain(cls, width: int) -> "SlotRules":
        return cls(np.ones(width, bool), np.ones(width), np.zeros(width, np.int8))
