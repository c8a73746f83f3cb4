"""Logistic regression with a row of coefficients for every class."""

import numpy as np

from mlsgd_cli.data import Floats
from mlsgd_cli.families.family import Family
from mlsgd_cli.matrix import Block


class Multinomial(Family):
    algorithm = "logistic"
    spark_class = "ml.classification.LogisticRegressionModel"
    kind = "multinomial"
    solvers = ("lbfgs",)
    own_settings = ("family",)
    classifies = has_probabilities = predicts_mean = is_multinomial = True
    default_threshold = 0.5

    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        true_class = y.astype(np.intp) * len(y) + np.arange(len(y))  # Positions in the flattened K x n array.
        margins -= margins.max(axis=0)
        true_margins = margins.take(true_class)
        shares = np.exp(margins, out=margins)
        totals = shares.sum(axis=0)
        shares *= 1 / totals
        shares.put(true_class, shares.take(true_class) - 1)
        return np.log(totals) - true_margins, shares

    def curvature(self, margins: Floats, y: Floats) -> Floats:
        shares = _softmax(margins)
        return shares * (1 - shares)

    def curvature_times(self, margins: Floats, y: Floats, change: Floats) -> Floats:
        shares = _softmax(margins)
        product: Floats = shares * (change - (shares * change).sum(axis=0))
        return product

    def label_sums(self, block: Block, classes: int) -> Floats:
        return np.bincount(block.y.astype(np.intp), block.weight, classes).astype(np.float64)

    def best_constant(self, sums: Floats) -> Floats:
        if np.count_nonzero(sums) == 1:
            return np.where(sums > 0, np.inf, 0.0)  # As in Spark.
        with np.errstate(divide="ignore"):
            logs = np.log(sums / sums.sum())
        return np.asarray(logs - logs[sums > 0].mean())

    def typical_curvature(self, intercepts: Floats, label_mean: float) -> Floats:
        """The class probabilities. For steps that sum to zero over the classes, they stand for the whole Hessian."""
        return _softmax(intercepts)

    def probabilities(self, margins: Floats) -> Floats:
        certain = np.isposinf(margins[:, :1])
        if certain.any():  # An infinite intercept, from a constant label, gives exact zeros and ones.
            margins = np.broadcast_to(np.where(certain, 0, -np.inf), margins.shape)
        return _softmax(margins)


def _softmax(margins: Floats) -> Floats:
    shares: Floats = margins - margins.max(axis=0)
    np.exp(shares, out=shares)
    shares /= shares.sum(axis=0)
    return shares
