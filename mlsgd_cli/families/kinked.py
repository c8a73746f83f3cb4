"""Losses made of straight pieces, which solvers approach through smooth ones."""

from dataclasses import dataclass, replace
from typing import Self

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.families.family import Family

STAND_IN_WIDTH = 0.2  # In units of margin.


@dataclass(frozen=True)
class Kinked(Family):
    width: float = 0.0  # The corner is rounded over this distance. 0 is the loss itself.

    solvers = ("sgd",)

    def rounded(self, width: float) -> Self:
        return replace(self, width=width)

    def smoothed(self, label_spread: float) -> Self:
        return self.rounded(STAND_IN_WIDTH * self.label_unit(label_spread))

    def true_value_and_gap(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The loss with its corner, and each row's share of the duality gap that remains at the smooth optimum."""
        raise NotImplementedError
