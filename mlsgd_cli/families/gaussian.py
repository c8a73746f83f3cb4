"""Least squares."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.block import Floats
from mlsgd_cli.families.family import Family


@dataclass(frozen=True)
class Gaussian(Family):
    algorithm = "linear"
    spark_class = "ml.regression.LinearRegressionModel"
    solvers = ("sgd", "lbfgs")
    is_quadratic = True

    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        margins -= y
        return margins[0] ** 2 / 2, margins

    def bend(self, margins: Floats, y: Floats) -> Floats:
        return np.ones_like(margins)

    def best_constant(self, sums: Floats) -> Floats:
        return np.array([sums[1] / sums[0]])

    def variance(self, means: Floats) -> Floats:
        return np.ones_like(means)

    def label_unit(self, label_spread: float) -> float:
        return label_spread or 1.0
