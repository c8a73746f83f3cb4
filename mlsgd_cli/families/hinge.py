"""The linear support vector machine."""

import numpy as np

from mlsgd_cli.data import Floats
from mlsgd_cli.families.kinked import Kinked
from mlsgd_cli.matrix import Block


class Hinge(Kinked):
    algorithm = "svm"
    spark_class = "ml.classification.LinearSVCModel"
    kind = "binary"
    classifies = True

    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        sign = 1 - 2 * y
        value, slope = self._ramp_and_slope(1 + sign * margins)
        return value[0], sign * slope

    def curvature(self, margins: Floats, y: Floats) -> Floats:
        return self._ramp_curvature(1 + (1 - 2 * y) * margins)

    def true_value_and_gap(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        shortfall = 1 + (1 - 2 * y) * margins[0]
        return np.maximum(shortfall, 0), self._ramp_gap(shortfall)

    def label_sums(self, block: Block, classes: int) -> Floats:
        return np.array([block.weight.sum(), block.weight @ block.y])

    def best_constant(self, sums: Floats) -> Floats:
        return np.array([1.0 if 2 * sums[1] > sums[0] else -1.0])

    def start(self, sums: Floats) -> Floats:
        """Start from zero, since the best constant puts a whole class on the corner, where the slope says nothing."""
        return np.zeros(1)
