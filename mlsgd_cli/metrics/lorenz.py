"""The Gini of a regression, from its Lorenz curve: the labels against the exposure, in the order of the rate."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.data import Floats, group_starts
from mlsgd_cli.metrics.scored import ScoredRows, without_round_off

_MOST_BANDS = 1 << 16
_SMALL_CHUNK = 1024


@dataclass(frozen=True)
class LorenzCurve:
    """Sums over rows of equal rate, or of nearly equal rate once there are too many. They are grouped now and then."""

    chunks: tuple[Floats, ...]  # Each 3 x n: the rate, the weighted exposure and the weighted label.
    dropped_bits: int = 0

    def __add__(self, other: "LorenzCurve") -> "LorenzCurve":
        chunks = self.chunks + other.chunks
        if sum(chunk.shape[1] for chunk in chunks[-2:]) < _SMALL_CHUNK:  # As a segment's share of a block may be.
            chunks = *chunks[:-2], np.hstack(chunks[-2:])
        both = LorenzCurve(chunks, max(self.dropped_bits, other.dropped_bits))
        return both._grouped() if sum(chunk.shape[1] for chunk in chunks) > 4 * _MOST_BANDS else both

    def _grouped(self) -> "LorenzCurve":
        rates, exposures, labels = np.hstack(self.chunks)
        order = rates.argsort()
        ordered = rates[order]
        starts, dropped_bits = group_starts(ordered, self.dropped_bits, _MOST_BANDS)
        sums = (np.add.reduceat(own[order], starts) for own in (exposures, labels))
        return LorenzCurve((np.array([ordered[starts], *sums]),), dropped_bits)

    def area(self) -> float:
        """Return the area between the curve and the diagonal, times the sum of the labels."""
        _, exposures, labels = self._grouped().chunks[0]
        with np.errstate(over="ignore", invalid="ignore"):
            return float(labels @ ((exposures.cumsum() - exposures / 2) / exposures.sum() - 0.5))


def lorenz_curves(scored: ScoredRows) -> tuple[LorenzCurve, LorenzCurve]:
    """Return the curve in the order of the predictions, and that in the perfect order."""
    exposure = np.ones(len(scored.y)) if scored.exposure is None else scored.exposure
    rows = np.array([scored.predicted, scored.y, exposure, scored.weights], np.float64)
    is_counted = (exposure > 0) & (scored.weights > 0)
    predicted, labels, exposure, weights = rows if is_counted.all() else rows.compress(is_counted, axis=1)
    with np.errstate(over="ignore", invalid="ignore"):
        sums = weights * exposure, weights * labels
        rates = without_round_off(predicted / exposure) + 0.0, labels / exposure + 0.0
    return LorenzCurve((np.array([rates[0], *sums]),)), LorenzCurve((np.array([rates[1], *sums]),))


def gini(ours: LorenzCurve, perfect: LorenzCurve) -> float | None:
    """It is None if all rows have one rate, so that no order is better than another."""
    most, size = perfect.area(), sum(float(np.abs(chunk[2]).sum()) for chunk in perfect.chunks)
    return ours.area() / most if 1e-12 * size < most < np.inf else None
