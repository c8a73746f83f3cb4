"""MLlib's GradientDescent: a given step size that falls with the square root of the iteration."""

import math
from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.block import Floats
from mlsgd_cli.core.errors import DataError
from mlsgd_cli.solvers.curvature import Curvature
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import Loss, Problem, Solution, Stop, Stopping


@dataclass(frozen=True)
class GradientDescent:
    step_size: float
    fraction: float
    seed: int

    def __call__(
        self, loss: Loss, penalty: Penalty, start: Floats, stopping: Stopping, curvature: Curvature | None = None
    ) -> Solution:
        """The history holds the objective before each update, and then the final one. A diverged fit is refused."""
        problem = Problem(loss, penalty)
        x, history, stop = start, list[float](), Stop.MAX_ITER
        for iteration in range(1, stopping.max_iter + 1):
            if (found := loss.sampled(x, self.fraction, self.seed, iteration)) is None:
                continue
            point = problem.penalised(x, *found)
            history.append(point.value)
            stopping.progress(iteration, point.value)
            if not math.isfinite(point.value):
                break
            rate = self.step_size / math.sqrt(iteration)
            x = penalty.shrunk(x - rate * point.gradient, rate)
            if len(history) > 1 and np.linalg.norm(x - point.x) < stopping.tol * max(float(np.linalg.norm(x)), 1.0):
                stop = Stop.TOLERANCE
                break
        final = problem.at(x)
        if not math.isfinite(final.value) or (history and _has_blown_up(problem, start, history[0], final.value)):
            raise DataError(
                f"Gradient descent diverged: the objective went from {[*history, final.value][0]:.6g} to "
                f"{final.value:.6g}. Lower --step-size, or leave it out to have the steps worked out."
            )
        if stop is Stop.TOLERANCE and not stopping.is_level(problem.slope(final), history, stopping.tol**0.5):
            stop = Stop.STALLED
        return Solution(x, [*history, final.value], len(history), stop)


def _has_blown_up(problem: Problem, start: Floats, first: float, final: float) -> bool:
    """Whether the fit ends far above both its start and a model of zeros. Bounded slopes diverge without overflow."""
    return final > first and final > 2 * max(problem.at(x).value for x in (start, np.zeros_like(start)))
