"""Quantile regression, by the pinball loss."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.data import Floats
from mlsgd_cli.families.family import Family
from mlsgd_cli.families.kinked import Kinked
from mlsgd_cli.matrix import Block
from mlsgd_cli.metrics.directions import MeanMetric
from mlsgd_cli.settings.fitting import FitParams


@dataclass(frozen=True)
class Quantile(Kinked):
    level: float = FitParams.quantile

    algorithm = "quantile"
    own_settings = ("quantile",)

    @classmethod
    def of(cls, params: FitParams, classes: int) -> Family:
        return cls(level=params.quantile)

    def _pinball(self, excess: Floats) -> Floats:
        return np.maximum(excess, 0) - self.level * excess

    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        excess = margins - y
        value, slope = self._ramp_and_slope(excess)
        return value[0] - self.level * excess[0], slope - self.level

    def curvature(self, margins: Floats, y: Floats) -> Floats:
        return self._ramp_curvature(margins - y)

    def true_value_and_gap(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        excess = margins[0] - y
        return self._pinball(excess), self._ramp_gap(excess)

    def label_sums(self, block: Block, classes: int) -> Floats:
        """Sums that give the mean of the blocks' quantiles, which for several blocks is only near the best constant."""
        weight = block.weight.sum()
        if not weight:
            return np.zeros(2)
        quantile = np.quantile(block.y_less_offset, self.level, weights=block.weight, method="inverted_cdf")
        return np.array([weight, weight * quantile])

    def typical_curvature(self, intercepts: Floats, label_mean: float) -> Floats:
        return np.array([0.25])

    @property
    def own_metrics(self) -> dict[str, MeanMetric]:
        return {
            "pinball": MeanMetric("lower", lambda y, predicted: self._pinball(predicted - y)),
            "coverage": MeanMetric(self.level, lambda y, predicted: (y <= predicted).astype(np.float64)),
        }
