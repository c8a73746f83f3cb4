"""Least squares."""

import numpy as np

from mlsgd_cli.data import Floats
from mlsgd_cli.families.family import Family, FitTotals


class Gaussian(Family):
    algorithm = "linear"
    solvers = ("sgd", "lbfgs")
    is_quadratic = predicts_mean = has_free_dispersion = True

    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        margins -= y
        return margins[0] ** 2 / 2, margins

    def curvature(self, margins: Floats, y: Floats) -> Floats:
        return np.ones_like(margins)

    def log_likelihoods(self, means: Floats, y: Floats, weight: Floats, totals: FitTotals) -> Floats:
        variances = totals.deviance / totals.rows / weight
        return np.asarray(-(np.log(2 * np.pi * variances) + (y - means) ** 2 / variances) / 2)

    def objective_unit(self, solver: str | None, label_spread: float) -> float:
        return self.label_unit(label_spread) if solver == "lbfgs" else 1.0
