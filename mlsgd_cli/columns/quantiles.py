"""A summary of a column's values that has a bounded size, and is the same however the rows are split."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.data import Floats, Ints, group_starts

_MOST_GROUPS = 4096


@dataclass(frozen=True)
class Quantiles:
    lows: Floats  # The least value of each group, ascending.
    highs: Floats  # The greatest.
    counts: Ints
    dropped_bits: int

    @classmethod
    def of(cls, values: Floats) -> "Quantiles":
        """Summarise values that hold no NaN."""
        ordered = np.sort(values + 0.0)  # Adding zero clears the sign of -0.0.
        return _grouped(ordered, ordered, None, 0)

    def __add__(self, other: "Quantiles") -> "Quantiles":
        lows, highs = np.append(self.lows, other.lows), np.append(self.highs, other.highs)
        counts, order = np.append(self.counts, other.counts), lows.argsort(kind="stable")
        return _grouped(lows[order], highs[order], counts[order], max(self.dropped_bits, other.dropped_bits))

    @property
    def rows(self) -> int:
        return int(self.counts.sum())

    def groups_at(self, ranks: Floats | Ints) -> Ints:
        """Find the groups that hold the rows at these ranks, counted from 0."""
        return np.searchsorted(np.cumsum(self.counts), np.minimum(ranks, self.rows - 1), "right")

    def at(self, shares: Floats) -> Floats:
        """Return values that occur, each with about that share of the rows below it."""
        groups = self.groups_at(np.floor(shares * self.rows + 1e-9))
        return np.where(shares < 1, self.lows[groups], self.highs[-1])


def _grouped(lows: Floats, highs: Floats, counts: Ints | None, dropped_bits: int) -> Quantiles:
    starts, dropped_bits = group_starts(lows, dropped_bits, _MOST_GROUPS)
    if counts is None or not len(starts):
        sizes = np.diff(starts, append=len(lows))
        return Quantiles(lows[starts], highs[starts + sizes - 1], sizes, dropped_bits)
    return Quantiles(lows[starts], np.maximum.reduceat(highs, starts), np.add.reduceat(counts, starts), dropped_bits)
