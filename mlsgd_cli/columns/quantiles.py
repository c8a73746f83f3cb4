"""A summary of a column's values that has a bounded size, and is the same however the rows are split."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.block import Floats, Ints
from mlsgd_cli.core.grouping import group_starts

_MOST_GROUPS = 4096


@dataclass(frozen=True)
class Quantiles:
    lows: Floats  # The least value of each group, ascending.
    counts: Ints
    highest: float
    dropped_bits: int

    @classmethod
    def of(cls, values: Floats) -> "Quantiles":
        """`values` holds no NaN."""
        ordered = np.sort(values + 0.0)  # Adding zero clears the sign of -0.0.
        return _grouped(ordered, None, float(ordered.max(initial=-np.inf)), 0)

    def __add__(self, other: "Quantiles") -> "Quantiles":
        lows, counts = np.append(self.lows, other.lows), np.append(self.counts, other.counts)
        order = lows.argsort(kind="stable")
        dropped_bits = max(self.dropped_bits, other.dropped_bits)
        return _grouped(lows[order], counts[order], max(self.highest, other.highest), dropped_bits)

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    def groups_at(self, ranks: Floats | Ints) -> Ints:
        """The groups that hold the rows at these ranks, counted from 0."""
        return np.searchsorted(np.cumsum(self.counts), np.minimum(ranks, self.rows - 1), "right")

    def at(self, shares: Floats) -> Floats:
        """Values that occur, each with about that share of the rows below it."""
        return np.where(shares < 1, self.lows[self.groups_at(np.floor(shares * self.rows + 1e-9))], self.highest)


def _grouped(ordered: Floats, counts: Ints | None, highest: float, dropped_bits: int) -> Quantiles:
    starts, dropped_bits = group_starts(ordered, dropped_bits, _MOST_GROUPS)
    if counts is None or not len(starts):
        return Quantiles(ordered[starts], np.diff(starts, append=len(ordered)), highest, dropped_bits)
    return Quantiles(ordered[starts], np.add.reduceat(counts, starts), highest, dropped_bits)
