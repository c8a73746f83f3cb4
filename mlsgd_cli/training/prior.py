"""A quadratic approximation of a loss, by which a stream remembers the rows of earlier batches."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.data import Floats, Ints


@dataclass(frozen=True)
class Quadratic:
    at: Floats
    value: float
    gradient: Floats
    hessian: Floats  # Square, or only the diagonal.

    def hessian_times(self, move: Floats) -> Floats:
        return self.hessian @ move if self.hessian.ndim == 2 else self.hessian * move

    def hessian_of(self, chosen: Ints) -> Floats:
        return self.hessian[np.ix_(chosen, chosen)] if self.hessian.ndim == 2 else np.diag(self.hessian[chosen])

    def moved(self, x: Floats) -> "Quadratic":
        """The same function, described at another point."""
        move = x - self.at
        product = self.hessian_times(move)
        value = self.value + float(move @ (self.gradient + product / 2))
        return Quadratic(x, value, self.gradient + product, self.hessian)

    def times(self, factor: float) -> "Quadratic":
        return Quadratic(self.at, self.value * factor, self.gradient * factor, self.hessian * factor)

    def __add__(self, other: "Quadratic") -> "Quadratic":
        other = other.moved(self.at)
        hessian = np.diag(other.hessian) if other.hessian.ndim < self.hessian.ndim else other.hessian
        return Quadratic(self.at, self.value + other.value, self.gradient + other.gradient, self.hessian + hessian)
