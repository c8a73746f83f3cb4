"""How a margin becomes a predicted mean."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mlsgd_cli.data import Floats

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
