"""How a margin becomes a predicted mean, and the softplus, which is the integral of the logit's inverse."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mlsgd_cli.core.array_types import Floats

LARGEST_EXPONENT = 709.0  # exp of it is still a number.


@dataclass(frozen=True)
class Link:
    """The prediction is `inverse(margin)`, cut to the range from `least` to `most`."""

    name: Literal["identity", "log", "logit", "probit", "cloglog", "power"] = "identity"
    power: float = 1.0  # Under "power", the margin is the prediction to this power.
    least: float = -math.inf
    most: float = math.inf

    def mean(self, margins: Floats) -> Floats:
        with np.errstate(all="ignore"):
            means = self._inverse(margins)
        return means if (self.least, self.most) == (-math.inf, math.inf) else np.clip(means, self.least, self.most)

    def _inverse(self, margins: Floats) -> Floats:
        match self.name:
            case "identity":
                return margins
            case "log":
                return np.asarray(np.exp(np.minimum(margins, LARGEST_EXPONENT)))
            case "logit":
                return np.asarray(1 / (1 + np.exp(-margins)))
            case "cloglog":
                return -np.expm1(-np.exp(margins))
            case "power":
                return np.power(margins, 1 / self.power)
            case "probit":
                from scipy.special import ndtr

                return np.asarray(ndtr(margins))


def softplus_and_slope(z: Floats) -> tuple[Floats, Floats]:
    """log(1 + exp(z)) and its derivative, without overflow."""
    small = np.exp(-np.abs(z))
    return np.log1p(small) + np.maximum(z, 0), np.maximum(small, z > 0) / (1 + small)


def softplus_curvature(z: Floats) -> Floats:
    small = np.exp(-np.abs(z))
    curvature: Floats = small / (1 + small) ** 2
    return curvature
