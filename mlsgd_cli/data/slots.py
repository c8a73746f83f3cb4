"""How a fit treats each feature."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.data.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class SlotRules:
    """The scaling, penalty and limits of each feature. Every array has an entry for each column of the blocks."""

    is_scaled: Bools  # False: the penalty falls on the raw coefficient, so that a rare indicator does not escape it.
    penalty_factor: Floats
    direction: Ints  # 1 holds the coefficient at or above zero, -1 at or below, and 0 leaves it free.
    bounds: tuple[Floats, Floats] | None = None  # The lowest and highest coefficients, in the data's own units.

    @property
    def limits(self) -> tuple[Floats, Floats] | None:
        """The lowest and highest coefficients that the directions and the bounds allow together."""
        if self.bounds is None and not self.direction.any():
            return None
        low, high = self.bounds or (-np.inf, np.inf)
        low = np.maximum(low, np.where(self.direction > 0, 0.0, -np.inf))
        return low, np.minimum(high, np.where(self.direction < 0, 0.0, np.inf))

    @classmethod
    def plain(cls, width: int) -> "SlotRules":
        return cls(np.ones(width, bool), np.ones(width), np.zeros(width, np.int8))
