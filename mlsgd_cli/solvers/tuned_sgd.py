"""SGD that works out its own steps.

Each iteration takes a full-batch step whose length and whitening come from the measured curvature. With mini-batches
it then takes variance-reduced (SVRG) steps, and keeps them if they lower the objective.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mlsgd_cli.core.block import Floats
from mlsgd_cli.solvers.newton import newton_step
from mlsgd_cli.solvers.owlqn import pseudo_gradient, within_orthant
from mlsgd_cli.solvers.problem import (
    CurvedProblem,
    Point,
    Preconditioner,
    Progress,
    Solution,
    Stop,
    evaluate,
    negligible,
)

_MOST_MINI_BATCHES = 10
_SHARPENING = 0.3


class SampledProblem(CurvedProblem, Protocol):
    def sampled(self, x: Floats, draw: int) -> tuple[float, Floats] | None:
        """The smooth part on the mini-batch numbered `draw`, or None if that is empty."""


@dataclass(frozen=True)
class Kink:
    """A loss with a kink, approached through smooth ones of shrinking `width`."""

    set_width: Callable[[float], None]
    measure: Callable[[Floats], tuple[float, float]]  # The true objective, and the most that smoothing costs it.


class _Stepper:
    def __init__(self, problem: SampledProblem, fraction: float) -> None:
        self._problem = problem
        self._batches = 0 if fraction == 1 else min(round(1 / fraction), _MOST_MINI_BATCHES)
        self._rate, self._draws = 0.5, 0

    def step(self, point: Point) -> Point | None:
        curvature = self._problem.curvature(point.x)
        found = newton_step(self._problem, point, curvature)
        if found is None or not self._batches:
            return found
        trial = evaluate(self._problem, self._mini_batch_steps(found, curvature.preconditioner))
        if trial.value < found.value:
            return trial
        self._rate /= 2
        return found

    def _mini_batch_steps(self, anchor: Point, preconditioner: Preconditioner) -> Floats:
        x, l1 = anchor.x, self._problem.l1
        for _ in range(self._batches):
            self._draws += 1
            here, at_anchor = (self._problem.sampled(where, self._draws) for where in (x, anchor.x))
            if here and at_anchor:
                slope = pseudo_gradient(x, anchor.gradient + here[1] - at_anchor[1], l1)
                free, move = (x != 0) | (slope != 0), np.zeros_like(x)
                move[free] = preconditioner.solve(slope[free], free)
                x = within_orthant(x - self._rate * move, x, slope, l1)
        return x


def minimise(
    problem: SampledProblem, start: Floats, fraction: float, max_iter: int, tol: float, progress: Progress
) -> Solution:
    stepper, point = _Stepper(problem, fraction), evaluate(problem, start)
    history, stop = [point.value], Stop.MAX_ITER
    while stop is Stop.MAX_ITER and len(history) <= max_iter:
        if (found := stepper.step(point)) is None:
            stop = Stop.PRECISION
            break
        point = found
        history.append(point.value)
        progress(len(history) - 1, point.value)
        if history[-2] - history[-1] <= negligible(tol, history):
            stop = Stop.TOLERANCE
    return Solution(point.x, history, len(history) - 1, stop)


def minimise_kinked(
    problem: SampledProblem, kink: Kink, start: Floats, fraction: float, max_iter: int, tol: float, progress: Progress
) -> Solution:
    """Near a kink the objective is accurate to first order only, so the tolerance is the square root of `tol`."""
    width = 1.0
    kink.set_width(width)
    stepper, point = _Stepper(problem, fraction), evaluate(problem, start)
    history = [kink.measure(start)[0]]
    while len(history) <= max_iter:
        found = stepper.step(point) or point
        gain, point = point.value - found.value, found
        objective, cost_of_smoothing = kink.measure(point.x)
        history.append(objective)
        progress(len(history) - 1, objective)
        if objective == 0 or cost_of_smoothing + gain <= negligible(tol**0.5, history):
            return Solution(point.x, history, len(history) - 1, Stop.TOLERANCE)
        if gain <= 0.1 * cost_of_smoothing:
            width *= _SHARPENING
            if width < 1e-12:
                return Solution(point.x, history, len(history) - 1, Stop.PRECISION)
            kink.set_width(width)
            point = evaluate(problem, point.x)
    return Solution(point.x, history, max_iter, Stop.MAX_ITER)
