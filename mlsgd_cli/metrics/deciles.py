"""Tenths of the rows by score, or of the exposure by rate, from sums of a bounded size."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mlsgd_cli.data import Floats, group_starts
from mlsgd_cli.metrics.scored import without_round_off

_MOST_BANDS = 1 << 16


class Decile(NamedTuple):
    rows: int
    predicted: float
    actual: float
    lift: float | None  # `actual` over that of all rows.


@dataclass(frozen=True)
class ScoreBands:
    """Mergeable sums over rows of equal score, or of nearly equal score once there are too many bands."""

    lows: Floats  # Each band's least score, ascending.
    sums: Floats  # 4 x bands: rows, weight, and the weighted scores and outcomes.
    are_rates: bool = False  # Then the weights hold the exposure, and each tenth has as much of it.
    dropped_bits: int = 0

    @classmethod
    def of(cls, scores: Floats, outcomes: Floats, weights: Floats, exposure: Floats | None = None) -> "ScoreBands":
        counted = weights > 0 if exposure is None else (weights > 0) & (exposure > 0)
        scores, outcomes, weights = scores[counted] + 0.0, outcomes[counted], weights[counted]
        sums = np.array([np.ones(len(scores)), weights, weights * scores, weights * outcomes])
        if exposure is not None:
            sums[1] *= exposure[counted]
            scores = without_round_off(scores / exposure[counted])
        return cls(scores, sums, exposure is not None)._grouped()

    def __add__(self, other: "ScoreBands") -> "ScoreBands":
        lows, sums = np.append(self.lows, other.lows), np.hstack([self.sums, other.sums])
        return ScoreBands(lows, sums, self.are_rates, max(self.dropped_bits, other.dropped_bits))._grouped()

    def _grouped(self) -> "ScoreBands":
        order = self.lows.argsort(kind="stable")
        ordered = self.lows[order]
        starts, dropped_bits = group_starts(ordered, self.dropped_bits, _MOST_BANDS)
        sums = np.add.reduceat(self.sums.take(order, axis=1), starts, axis=1) if len(starts) else self.sums
        return replace(self, lows=ordered[starts], sums=sums, dropped_bits=dropped_bits)

    def deciles(self) -> list[Decile]:
        """The tenths, highest first. A band that straddles two is shared between them, so row order plays no part."""
        sums = self.sums[:, ::-1]
        sizes = sums[1] if self.are_rates else sums[0]
        ends = np.append(0, np.cumsum(sizes))
        edges = np.linspace(0, ends[-1], 11)
        edges = edges if self.are_rates else np.unique(np.round(edges))
        shares = (np.diff(ends.clip(low, high)) / sizes for low, high in pairwise(edges))
        tenths = np.array([np.where(share > 0, sums, 0).dot(share) for share in shares])
        counts = np.diff(np.round(tenths[:, 0].cumsum()), prepend=0)  # Whole rows, which add up.
        overall = float(sums[3].sum() / sums[1].sum())
        return [
            Decile(int(rows), score / weight, outcome / weight, outcome / weight / overall if overall else None)
            for rows, (_, weight, score, outcome) in zip(counts, tenths.tolist(), strict=True)
        ]
