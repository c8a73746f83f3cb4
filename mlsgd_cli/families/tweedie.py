"""Counts and amounts under a log link. The variance is the mean to some power: 1 is Poisson's, and 2 the gamma's."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mlsgd_cli.columns.roles import LabelFloor
from mlsgd_cli.data import Floats
from mlsgd_cli.families.family import SPARK_GLM, Family, FitTotals
from mlsgd_cli.families.links import Link
from mlsgd_cli.matrix import Block
from mlsgd_cli.metrics.deviance import Deviance
from mlsgd_cli.metrics.directions import MeanMetric
from mlsgd_cli.settings.fitting import FitParams

_LEAST_MEAN = 1e-16  # What is predicted if every label is zero, as in Spark.
_LARGEST_EXPONENT = 300.0  # Far worse than any fit, yet finite, so that a row without weight counts for nothing.


def _exp(exponents: Floats) -> Floats:
    capped: Floats = np.minimum(exponents, _LARGEST_EXPONENT)
    return np.exp(capped, out=capped)


@dataclass(frozen=True)
class Tweedie(Family):
    """The loss is half the unit deviance."""

    power: float = FitParams.variance_power

    algorithm = "tweedie"
    spark_class = SPARK_GLM
    kind = "log-link"
    link = Link("log")
    own_settings: ClassVar[tuple[str, ...]] = ("variance_power",)
    grows_exponentially = predicts_mean = has_free_dispersion = True

    @classmethod
    def of(cls, params: FitParams, classes: int) -> Family:
        return cls(params.variance_power) if cls.own_settings else cls()

    @property
    def label_floor(self) -> LabelFloor:
        return LabelFloor(self.algorithm, allows_zero=self.power < 2)

    @property
    def spark_params(self) -> dict[str, Any]:
        if self.own_settings:
            return {"family": "tweedie", "variancePower": float(self.power), "linkPower": 0.0}
        return {"family": self.algorithm, "link": "log"}

    def _parts(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The two terms of the slope, which is mean ** (2 - power) - y * mean ** (1 - power)."""
        power = self.power
        rising = np.ones_like(margins) if power == 2 else _exp((2 - power) * margins)
        return rising, y if power == 1 else y * _exp((1 - power) * margins)

    def value_and_slope(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        power = self.power
        rising, falling = self._parts(margins, y)
        slope = rising - falling
        if power in (1, 2):
            # Capped like the exponential, or the loss would fall without end beyond the cap.
            capped = np.minimum(margins, _LARGEST_EXPONENT) if power == 1 else np.maximum(margins, -_LARGEST_EXPONENT)
            log_ratio = np.subtract(np.log(np.maximum(y, 1e-300)), capped, out=capped)
            value = slope + y * log_ratio if power == 1 else -slope - log_ratio
        else:
            value = rising / (2 - power) + (falling - y ** (2 - power) / (2 - power)) / (power - 1)
        return value[0], slope

    def curvature(self, margins: Floats, y: Floats) -> Floats:
        rising, falling = self._parts(margins, y)
        return (2 - self.power) * rising + (self.power - 1) * falling

    def label_sums(self, block: Block, classes: int) -> Floats:
        offset = np.zeros_like(block.y) if block.offset is None else block.offset
        return np.array([block.weight @ part for part in self._parts(offset, block.y)])

    def best_constant(self, sums: Floats) -> Floats:
        return np.array([np.log(sums[1] / sums[0] or _LEAST_MEAN)])

    def typical_curvature(self, intercepts: Floats, label_mean: float) -> Floats:
        return np.array([(label_mean or 1.0) ** (2 - self.power)])

    @property
    def deviance(self) -> Deviance:
        return Deviance(self._deviance, self.power)

    def _deviance(self, y: Floats, predicted: Floats) -> Floats:
        return 2 * self.value_and_slope(np.log(np.maximum(predicted, 1e-300))[None], y)[0]

    @property
    def own_metrics(self) -> dict[str, MeanMetric]:
        return {"deviance": MeanMetric("lower", self._deviance)}


@dataclass(frozen=True)
class Poisson(Tweedie):
    power: float = 1.0

    algorithm = "poisson"
    own_settings = ()
    has_free_dispersion = False

    def log_likelihoods(self, means: Floats, y: Floats, weight: Floats, totals: FitTotals) -> Floats:
        from scipy.special import gammaln, xlogy

        return np.asarray(weight * (xlogy(y, means) - means - gammaln(y + 1)))


@dataclass(frozen=True)
class Gamma(Tweedie):
    power: float = 2.0

    algorithm = "gamma"
    own_settings = ()

    def log_likelihoods(self, means: Floats, y: Floats, weight: Floats, totals: FitTotals) -> Floats:
        from scipy.special import gammaln

        shape = np.divide(totals.weight, totals.deviance)
        return np.asarray(weight * (shape * (np.log(shape * y / means) - y / means) - np.log(y) - gammaln(shape)))
