"""One step of L-BFGS, which under L1 becomes OWL-QN on the coefficients that are free to move."""

from collections import deque

import numpy as np

from mlsgd_cli.core.block import Flags, Floats
from mlsgd_cli.solvers.line_search import backtrack
from mlsgd_cli.solvers.problem import Point, Preconditioner, Problem, soft_threshold

MEMORY = 10


def pseudo_gradient(x: Floats, gradient: Floats, l1: Floats | None) -> Floats:
    """The subgradient of least norm. It is zero at the optimum."""
    return gradient if l1 is None else np.where(x == 0, soft_threshold(gradient, l1), gradient + np.sign(x) * l1)


def within_orthant(moved: Floats, x: Floats, slope: Floats, l1: Floats | None) -> Floats:
    """Stop at zero each penalised coefficient that would cross it, or would leave it uphill."""
    if l1 is None:
        return moved
    return np.where((moved * np.where(x == 0, -slope, x) <= 0) & (l1 > 0), 0.0, moved)


class QuasiNewton:
    def __init__(self, problem: Problem, preconditioner: Preconditioner) -> None:
        self._problem, self._preconditioner = problem, preconditioner
        self._pairs: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY)

    def remember(self, before: Point, after: Point) -> None:
        self._pairs.append((after.x - before.x, after.gradient - before.gradient))

    def step(self, point: Point) -> Point | None:
        l1 = self._problem.l1
        slope = pseudo_gradient(point.x, point.gradient, l1)
        direction = -self._inverse_hessian_times(slope, None) if l1 is None else self._free_direction(point, slope, l1)
        found = backtrack(
            self._problem,
            point,
            lambda length: within_orthant(point.x + length * direction, point.x, slope, l1),
            float(slope @ direction),
        )
        if found:
            self.remember(point, found)
        return found

    def _free_direction(self, point: Point, slope: Floats, l1: Floats) -> Floats:
        """Textbook OWL-QN drops every component that disagrees with the slope, and so crawls on correlated columns.

        Here only coefficients at zero are held back, and the others are solved for again without them.
        """
        at_zero = (point.x == 0) & (l1 > 0)
        free = ~at_zero | (slope != 0)
        for _ in range(2):
            direction = np.zeros_like(slope)
            direction[free] = -self._inverse_hessian_times(slope[free], free)
            uphill = at_zero & (direction * slope > 0)
            if not uphill.any():
                break
            direction[uphill] = 0
            free &= ~uphill
        return direction

    def _inverse_hessian_times(self, vector: Floats, free: Flags | None) -> Floats:
        """The two-loop recursion."""
        chosen = slice(None) if free is None else np.flatnonzero(free)
        restricted = ((move[chosen], change[chosen]) for move, change in self._pairs)
        pairs = [(move, change, bend) for move, change in restricted if (bend := float(move @ change)) > 0]
        result, shares = vector.copy(), []
        for move, change, bend in reversed(pairs):
            shares.append(float(move @ result) / bend)
            result -= shares[-1] * change
        result = self._preconditioner.solve(result, free)
        if pairs:
            _, change, bend = pairs[-1]
            if (expected := float(change @ self._preconditioner.solve(change, free))) > 0:
                result *= bend / expected
        for (move, change, bend), share in zip(pairs, reversed(shares), strict=True):
            result += (share - float(change @ result) / bend) * move
        return result
