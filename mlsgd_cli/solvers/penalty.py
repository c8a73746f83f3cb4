"""L2, L1 and bounds for each coefficient.

A breakpoint is a value at which a coefficient's penalty has a corner: zero under L1, or a bound.
"""

from dataclasses import dataclass, replace

import numpy as np

from mlsgd_cli.data import Bools, Floats, Ints


@dataclass(frozen=True)
class Penalty:
    """`sum(l2 * x**2) / 2 + sum(l1 * |x|)`, for `low <= x <= high`."""

    l2: Floats
    l1: Floats | None = None
    bounds: tuple[Floats, Floats] | None = None

    @property
    def is_nonsmooth(self) -> bool:
        return self.l1 is not None or self.bounds is not None

    @property
    def exempt(self) -> Bools:
        """The coefficients that have neither a penalty nor a bound."""
        exempt: Bools = self.l2 == 0 if self.l1 is None else (self.l2 == 0) & (self.l1 == 0)
        return exempt if self.bounds is None else exempt & np.isinf(self.bounds[0]) & np.isinf(self.bounds[1])

    def times(self, factor: float) -> "Penalty":
        return replace(self, l2=self.l2 * factor, l1=None if self.l1 is None else self.l1 * factor)

    def subset(self, chosen: Ints) -> "Penalty":
        bounds = None if self.bounds is None else (self.bounds[0][chosen], self.bounds[1][chosen])
        return Penalty(self.l2[chosen], None if self.l1 is None else self.l1[chosen], bounds)

    def value(self, x: Floats) -> float:
        return float((self.l2 * x) @ x) / 2 + self.l1_term(x)

    def l1_term(self, x: Floats) -> float:
        return 0.0 if self.l1 is None else float(self.l1 @ np.abs(x))

    def within_bounds(self, x: Floats) -> Floats:
        return x if self.bounds is None else np.clip(x, *self.bounds)

    def proximal_step(self, x: Floats, rate: float) -> Floats:
        """Soft-threshold by L1 at this rate, and clip to the bounds."""
        return self.within_bounds(x if self.l1 is None else _soft_threshold(x, rate * self.l1))

    def at_breakpoint(self, x: Floats) -> Bools:
        at_zero: Bools = np.zeros(len(x), bool) if self.l1 is None else (x == 0) & (self.l1 > 0)
        return at_zero if self.bounds is None else at_zero | (x == self.bounds[0]) | (x == self.bounds[1])

    def pseudo_gradient(self, x: Floats, gradient: Floats) -> Floats:
        """The subgradient of least norm, given the gradient of all but L1. It is zero at the optimum."""
        if self.l1 is not None:
            gradient = np.where(x == 0, _soft_threshold(gradient, self.l1), gradient + np.sign(x) * self.l1)
        if self.bounds is None:
            return gradient
        return np.where(x == np.where(gradient > 0, *self.bounds), 0.0, gradient)

    def slack(self, x: Floats, gradient: Floats) -> Floats:
        """How much the gradient must change to move each coefficient off its breakpoint. Zero if it is free."""
        l1 = 0.0 if self.l1 is None else self.l1
        low, high = self.bounds or (-np.inf, np.inf)
        cost_of_rising = np.where(x == high, np.inf, gradient + np.where(x < 0, -l1, l1))
        cost_of_falling = np.where(x == low, np.inf, np.where(x > 0, -l1, l1) - gradient)
        return np.maximum(np.minimum(cost_of_rising, cost_of_falling), 0)

    def nearest_breakpoints(self, x: Floats, slope: Floats) -> tuple[Floats, Floats]:
        """The breakpoints below and above each coefficient. One that is at zero takes the side that is downhill."""
        side = np.zeros_like(x) if self.l1 is None else np.where(x == 0, -slope, x) * (self.l1 > 0)
        return self.within_bounds(np.where(side > 0, 0, -np.inf)), self.within_bounds(np.where(side < 0, 0, np.inf))

    def confined(self, moved: Floats, x: Floats, slope: Floats) -> Floats:
        """Project `moved` onto the bounds and the orthant of `x`. One that is at zero may only leave it downhill."""
        if self.l1 is not None:
            moved = np.where((moved * np.where(x == 0, -slope, x) <= 0) & (self.l1 > 0), 0.0, moved)
        return self.within_bounds(moved)


def _soft_threshold(x: Floats, by: Floats) -> Floats:
    return x - np.clip(x, -by, by)
