"""The deviance of counts and amounts, and that of one rate for all rows, which d2 is measured against."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlsgd_cli.data import Floats

_ROUND_OFF = 1e-12


class Deviance(NamedTuple):
    of_rows: Callable[[Floats, Floats], Floats]  # From their labels and predictions.
    power: float  # The variance is the mean to this power.


@dataclass(frozen=True)
class FlatRate:
    """The one rate that fits some rows best, and the deviance that it leaves.

    A label with the exposure e has the deviance of its rate under the weight e ** (2 - power). So the best rate is a
    weighted mean, and deviances merge as sums of squares do: those within the parts, and that between them.
    """

    deviance: Deviance
    weight: float
    rate: float
    total: float

    @classmethod
    def of(cls, deviance: Deviance, y: Floats, weights: Floats, exposure: Floats | None) -> "FlatRate":
        if exposure is not None:
            y = np.divide(y, exposure, out=np.zeros_like(y), where=exposure > 0)
            weights = weights * exposure ** (2 - deviance.power)
        weight = float(weights.sum())
        if not weight:
            return cls(deviance, 0.0, 0.0, 0.0)
        rate = float(weights @ y) / weight
        return cls(deviance, weight, rate, float(weights @ deviance.of_rows(y, np.full(len(y), rate))))

    def __add__(self, other: "FlatRate") -> "FlatRate":
        rates, weights = np.array([self.rate, other.rate]), np.array([self.weight, other.weight])
        between = FlatRate.of(self.deviance, rates, weights, None)
        return FlatRate(self.deviance, between.weight, between.rate, self.total + other.total + between.total)

    def share_explained(self, residual_deviance: float) -> float | None:
        """The d2 of a model that leaves this deviance, or None if all rows have one rate."""
        size = self.weight * self.rate ** (2 - self.deviance.power)
        return 1 - residual_deviance / self.total if self.rate and self.total > _ROUND_OFF * size else None
