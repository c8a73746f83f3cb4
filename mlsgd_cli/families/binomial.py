"""Logistic regression of two classes."""

import numpy as np

from mlsgd_cli.data import Floats
from mlsgd_cli.families.family import Family, FitTotals
from mlsgd_cli.families.links import Link
from mlsgd_cli.families.multinomial import Multinomial
from mlsgd_cli.families.softplus import softplus_and_slope, softplus_curvature
from mlsgd_cli.matrix import Block
from mlsgd_cli.settings.fitting import FitParams


class Binomial(Family):
    algorithm = "logistic"
    spark_class = "ml.classification.LogisticRegressionModel"
    kind = "binary"
    link = Link("logit")
    own_settings = ("family",)
    classifies = has_probabilities = predicts_mean = True
    has_free_dispersion = False
    default_threshold = 0.5

    @classmethod
    def of(cls, params: FitParams, classes: int) -> Family:
        return Multinomial() if params.family == "multinomial" or classes > 2 else cls()

    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        sign = 1 - 2 * y
        value, slope = softplus_and_slope(sign * margins)
        return value[0], sign * slope

    def curvature(self, margins: Floats, y: Floats) -> Floats:
        return softplus_curvature(margins)

    def label_sums(self, block: Block, classes: int) -> Floats:
        y, weight = block.y, block.weight
        return np.array([weight @ (1 - y), weight @ y, 0 if block.offset is None else weight @ block.offset])

    def best_constant(self, sums: Floats) -> Floats:
        """The log odds, less the mean offset. With offsets that vary, that is only near the best."""
        with np.errstate(divide="ignore"):
            return np.array([np.log(sums[1] / sums[0]) - sums[2] / (sums[0] + sums[1])])

    def typical_curvature(self, intercepts: Floats, label_mean: float) -> Floats:
        return np.array([label_mean * (1 - label_mean) if intercepts.any() else 0.25])

    def log_likelihoods(self, means: Floats, y: Floats, weight: Floats, totals: FitTotals) -> Floats:
        return weight * np.log(np.maximum(np.where(y > 0, means, 1 - means), 1e-300))

    def probabilities(self, margins: Floats) -> Floats:
        return self.link.mean(np.concatenate([-margins, margins]))
