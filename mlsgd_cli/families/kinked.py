"""Losses made of straight pieces, which solvers approach through smooth ones."""

from dataclasses import dataclass, replace
from typing import Self

from mlsgd_cli.core.block import Floats
from mlsgd_cli.families.family import Family


@dataclass(frozen=True)
class Kinked(Family):
    width: float = 0.0  # The corner is rounded over this distance. 0 is the loss itself.

    solvers = ("sgd",)

    def rounded(self, width: float) -> Self:
        return replace(self, width=width)

    def true_value_and_gap(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The loss with its corner, and each row's share of the duality gap that remains at the smooth optimum."""
        raise NotImplementedError
