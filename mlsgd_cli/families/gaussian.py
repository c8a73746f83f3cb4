"""Least squares."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.families.family import Family, Misfit


@dataclass(frozen=True)
class Gaussian(Family):
    algorithm = "linear"
    spark_class = "ml.regression.LinearRegressionModel"
    solvers = ("sgd", "lbfgs")
    is_quadratic = has_free_dispersion = True

    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        margins -= y
        return margins[0] ** 2 / 2, margins

    def curvature(self, margins: Floats, y: Floats) -> Floats:
        return np.ones_like(margins)

    def best_constant(self, sums: Floats) -> Floats:
        return np.array([sums[1] / sums[0]])

    def log_likelihoods(self, means: Floats, y: Floats, weight: Floats, misfit: Misfit) -> Floats:
        variances = misfit.deviance / misfit.rows / weight
        return np.asarray(-(np.log(2 * np.pi * variances) + (y - means) ** 2 / variances) / 2)

    def label_unit(self, label_spread: float) -> float:
        return label_spread or 1.0
