"""Losses with a corner, such as the hinge. Solvers approach them through smooth ones."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mlsgd_cli.data import Floats
from mlsgd_cli.families.family import Family
from mlsgd_cli.families.softplus import softplus_and_slope, softplus_curvature

STAND_IN_WIDTH = 0.2  # In units of margin.


@dataclass(frozen=True)
class Kinked(Family):
    """A loss built on the ramp max(z, 0), whose corner a softplus can round."""

    width: float = 0.0  # The corner is rounded over this distance. 0 is the loss itself.

    solvers = ("sgd",)

    def rounded(self, width: float) -> Self:
        return replace(self, width=width)

    def smoothed(self, label_spread: float) -> Self:
        return self.rounded(STAND_IN_WIDTH * self.label_unit(label_spread))

    def true_value_and_gap(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The loss with its corner, and each row's share of the duality gap that remains at the smooth optimum."""
        raise NotImplementedError

    def _ramp_and_slope(self, z: Floats) -> tuple[Floats, Floats]:
        if not self.width:
            return np.maximum(z, 0), (z > 0).astype(np.float64)
        value, slope = softplus_and_slope(z / self.width)
        return self.width * value, slope

    def _ramp_curvature(self, z: Floats) -> Floats:
        width = self.width or 1.0
        return softplus_curvature(z / width) / width

    def _ramp_gap(self, z: Floats) -> Floats:
        return np.maximum(z, 0) - z * softplus_and_slope(z / self.width)[1]
