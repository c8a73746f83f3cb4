"""The linear support vector machine."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.families.kinked import Kinked
from mlsgd_cli.families.softplus import softplus_and_slope, softplus_curvature
from mlsgd_cli.matrix.block import Block


@dataclass(frozen=True)
class Hinge(Kinked):
    algorithm = "svm"
    spark_class = "ml.classification.LinearSVCModel"
    kind = "binary"
    classifies = True

    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        against = 1 - 2 * y
        shortfall = 1 + against * margins
        if not self.width:
            return np.maximum(shortfall[0], 0), against * (shortfall > 0)
        value, slope = softplus_and_slope(shortfall / self.width)
        return self.width * value[0], against * slope

    def curvature(self, margins: Floats, y: Floats) -> Floats:
        width = self.width or 1.0
        return softplus_curvature((1 + (1 - 2 * y) * margins) / width) / width

    def true_value_and_gap(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        shortfall = 1 + (1 - 2 * y) * margins[0]
        hinge = np.maximum(shortfall, 0)
        return hinge, hinge - shortfall * softplus_and_slope(shortfall / self.width)[1]

    def label_sums(self, block: Block, classes: int) -> Floats:
        return np.array([block.weight.sum(), block.weight @ block.y])

    def best_constant(self, sums: Floats) -> Floats:
        return np.array([1.0 if 2 * sums[1] > sums[0] else -1.0])

    def start(self, sums: Floats) -> Floats:
        """The best constant puts a whole class on the corner, where the slope says nothing."""
        return np.zeros(1)
