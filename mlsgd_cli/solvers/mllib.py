"""MLlib's GradientDescent: proximal gradient steps whose given size falls with the square root of the iteration."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mlsgd_cli.core import InputError, flag
from mlsgd_cli.data import Floats
from mlsgd_cli.solvers.curvature import Curvature
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import Loss, Problem, Solution, Solver, Stop, Stopping, ignore_progress

_MOST_JUDGING_STEPS = 100


@dataclass(frozen=True)
class GradientDescent:
    step_size: float
    fraction: float
    seed: int
    judge: Solver  # Seeks the optimum from where the steps end. Only its verdict is used.

    def __call__(
        self, loss: Loss, penalty: Penalty, start: Floats, stopping: Stopping, curvature: Curvature | None = None
    ) -> Solution:
        """Take the steps, and refuse a fit that diverges. The history has the objective before each and at the end."""
        problem = Problem(loss, penalty)
        history: list[float] = []
        x, stop = start, Stop.MAX_ITER
        for iteration in range(1, stopping.max_iter + 1):
            batch = loss.sampled(x, self.fraction, self.seed, iteration)
            if batch is None:
                continue
            point = problem.penalised(x, *batch)
            history.append(point.value)
            stopping.progress(iteration, point.value)
            if not math.isfinite(point.value):
                break
            rate = self.step_size / math.sqrt(iteration)
            x = penalty.proximal_step(x - rate * point.gradient, rate)
            if len(history) > 1 and np.linalg.norm(x - point.x) < stopping.tol * max(float(np.linalg.norm(x)), 1.0):
                stop = Stop.TOLERANCE
                break
        final = problem.at(x).value
        history.append(final)
        if not math.isfinite(final) or _has_blown_up(problem, start, history[0], final):
            raise InputError(
                f"Gradient descent diverged: the objective went from {history[0]:.6g} to "
                f"{final:.6g}. Lower {flag('step-size')}, or leave it out to have the steps worked out."
            )
        if stop is Stop.TOLERANCE and not self._is_near_optimum(loss, penalty, x, history, stopping):
            stop = Stop.STALLED
        return Solution(x, history, stop)

    def _is_near_optimum(
        self, loss: Loss, penalty: Penalty, x: Floats, history: list[float], stopping: Stopping
    ) -> bool:
        """Check with another solver, since MLlib stops at a short step, which a small rate can give anywhere."""
        too_low = history[-1] - stopping.allowed(history, stopping.tol**0.5)
        silent = replace(stopping, max_iter=_MOST_JUDGING_STEPS, progress=ignore_progress, low_enough=too_low)
        best = self.judge(loss, penalty, x, silent, None)
        return best.stop.is_converged and best.history[-1] >= too_low


def _has_blown_up(problem: Problem, start: Floats, first: float, final: float) -> bool:
    """Whether the fit ends far above both its start and a model of zeros. Bounded slopes diverge without overflow."""
    return final > first and final > 2 * max(problem.at(x).value for x in (start, np.zeros_like(start)))
