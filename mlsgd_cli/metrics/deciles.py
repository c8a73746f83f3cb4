"""Tenths of the rows by score, from sums of a bounded size."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.block import Floats
from mlsgd_cli.core.grouping import group_starts

_MOST_BANDS = 1 << 16


@dataclass(frozen=True)
class Decile:
    rows: int
    predicted: float
    actual: float
    lift: float | None  # `actual` over that of all rows.


@dataclass(frozen=True)
class Bands:
    """Rows of equal score, or of nearly equal score once there are too many."""

    lows: Floats  # Each band's least score, ascending.
    sums: Floats  # 4 x bands: rows, weight, and the weighted scores and outcomes.
    dropped_bits: int = 0

    @classmethod
    def of(cls, scores: Floats, outcomes: Floats, weights: Floats) -> "Bands":
        counted = weights > 0
        scores, outcomes, weights = scores[counted] + 0.0, outcomes[counted], weights[counted]
        return _banded(scores, np.array([np.ones(len(scores)), weights, weights * scores, weights * outcomes]), 0)

    def __add__(self, other: "Bands") -> "Bands":
        dropped_bits = max(self.dropped_bits, other.dropped_bits)
        return _banded(np.append(self.lows, other.lows), np.hstack([self.sums, other.sums]), dropped_bits)

    def deciles(self) -> list[Decile]:
        """Highest first. A band that straddles two tenths is shared between them, so row order plays no part."""
        sums = self.sums[:, ::-1]
        ends = np.cumsum(sums[0])
        edges = np.unique(np.round(np.linspace(0, ends[-1], 11)))
        shares = (np.diff(np.append(0, ends).clip(*edges[at : at + 2])) / sums[0] for at in range(len(edges) - 1))
        overall = float(sums[3].sum() / sums[1].sum())
        return [
            Decile(round(rows), score / weight, outcome / weight, outcome / weight / overall if overall else None)
            for rows, weight, score, outcome in (np.where(share > 0, sums, 0).dot(share).tolist() for share in shares)
        ]


def _banded(scores: Floats, sums: Floats, dropped_bits: int) -> Bands:
    order = scores.argsort(kind="stable")
    starts, dropped_bits = group_starts(ordered := scores[order], dropped_bits, _MOST_BANDS)
    sums = np.add.reduceat(sums.take(order, axis=1), starts, axis=1) if len(starts) else sums
    return Bands(ordered[starts], sums, dropped_bits)
