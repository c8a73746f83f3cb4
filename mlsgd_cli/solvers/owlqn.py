"""Preconditioned L-BFGS steps (Nocedal, 1980). Under L1 or bounds they become OWL-QN's (Andrew and Gao, 2007)."""

from collections import deque
from collections.abc import Callable

import numpy as np

from mlsgd_cli.data import Bools, Floats
from mlsgd_cli.solvers.curvature import Preconditioner
from mlsgd_cli.solvers.line_search import backtrack
from mlsgd_cli.solvers.problem import Point

MEMORY = 10


class QuasiNewton:
    def __init__(self, evaluate: Callable[[Floats], Point], preconditioner: Preconditioner) -> None:
        self._evaluate, self._preconditioner = evaluate, preconditioner
        self._pairs: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY)

    def step(self, point: Point) -> Point | None:
        """The next point, or None if no step lowers the objective."""
        penalty = self._preconditioner.penalty
        slope = penalty.pseudo_gradient(point.x, point.gradient)
        if penalty.is_nonsmooth:
            direction = self._free_direction(slope, penalty.at_breakpoint(point.x))
        else:
            direction = -self._inverse_hessian_times(slope, None)
        moved = backtrack(
            point,
            lambda length: self._evaluate(penalty.confined(point.x + length * direction, point.x, slope)),
            float(slope @ direction),
        )
        if moved:
            self._pairs.append((moved.x - point.x, moved.gradient - point.gradient))
        return moved

    def _free_direction(self, slope: Floats, at_breakpoint: Bools) -> Floats:
        """The quasi-Newton direction, solved again without the coefficients that it moves uphill off a breakpoint.

        Textbook OWL-QN drops every component that disagrees with the slope, and so crawls on correlated columns.
        """
        free = ~at_breakpoint | (slope != 0)
        for _ in range(2):
            direction = np.zeros_like(slope)
            direction[free] = -self._inverse_hessian_times(slope[free], free)
            uphill = at_breakpoint & (direction * slope > 0)
            if not uphill.any():
                break
            direction[uphill] = 0
            free &= ~uphill
        return direction

    def _inverse_hessian_times(self, vector: Floats, free: Bools | None) -> Floats:
        """The two-loop recursion, on the `free` coordinates. It skips pairs that have no positive curvature there."""
        chosen = slice(None) if free is None else np.flatnonzero(free)
        restricted = ((move[chosen], change[chosen]) for move, change in self._pairs)
        pairs = [(move, change, float(move @ change)) for move, change in restricted]
        pairs = [(move, change, curvature) for move, change, curvature in pairs if curvature > 0]
        result, shares = vector.copy(), []
        for move, change, curvature in reversed(pairs):
            shares.append(float(move @ result) / curvature)
            result -= shares[-1] * change
        result = self._preconditioner.solve(result, free)
        if pairs:
            _, change, curvature = pairs[-1]
            expected = float(change @ self._preconditioner.solve(change, free))
            if expected > 0:
                result *= curvature / expected
        for (move, change, curvature), share in zip(pairs, reversed(shares), strict=True):
            result += (share - float(change @ result) / curvature) * move
        return result
