"""Quantile regression, by the pinball loss."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.families.family import Family
from mlsgd_cli.families.kinked import Kinked
from mlsgd_cli.families.softplus import softplus_and_slope, softplus_curvature
from mlsgd_cli.matrix.block import Block
from mlsgd_cli.metrics.assessment import REGRESSION
from mlsgd_cli.settings.fitting import FitParams


@dataclass(frozen=True)
class Quantile(Kinked):
    level: float = FitParams.quantile

    algorithm = "quantile"
    spark_class = "ml.regression.LinearRegressionModel"
    own_settings = ("quantile",)

    @classmethod
    def of(cls, params: FitParams, classes: int) -> Family:
        return cls(level=params.quantile)

    def _pinball(self, excess: Floats) -> Floats:
        return np.maximum(excess, 0) - self.level * excess

    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        excess = margins - y
        if not self.width:
            return self._pinball(excess[0]), np.where(excess > 0, 1 - self.level, -self.level)
        value, slope = softplus_and_slope(excess / self.width)
        return self.width * value[0] - self.level * excess[0], slope - self.level

    def curvature(self, margins: Floats, y: Floats) -> Floats:
        width = self.width or 1.0
        return softplus_curvature((margins - y) / width) / width

    def true_value_and_gap(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        excess = margins[0] - y
        return self._pinball(excess), np.maximum(excess, 0) - excess * softplus_and_slope(excess / self.width)[1]

    def label_sums(self, block: Block, classes: int) -> Floats:
        if not (weight := block.weight.sum()):
            return np.zeros(2)
        own = np.quantile(block.y_less_offset, self.level, weights=block.weight, method="inverted_cdf")
        return np.array([weight, weight * own])

    def best_constant(self, sums: Floats) -> Floats:
        """The mean of the blocks' quantiles, which for several blocks is only near the best."""
        return np.array([sums[1] / sums[0]])

    def typical_curvature(self, intercepts: Floats, label_mean: float) -> Floats:
        return np.array([0.25])

    def label_unit(self, label_spread: float) -> float:
        return label_spread or 1.0

    def row_metrics(self, y: Floats, predicted: Floats) -> dict[str, Floats]:
        return {"pinball": self._pinball(predicted - y), "coverage": (y <= predicted).astype(np.float64)}

    @property
    def ideal_metrics(self) -> dict[str, float]:
        return super().ideal_metrics | {"coverage": self.level}

    def metric_names(self, classes: int) -> tuple[str, ...]:
        return (*REGRESSION, "pinball", "coverage")

    def tuning_metric(self, classes: int) -> str:
        return "pinball"
