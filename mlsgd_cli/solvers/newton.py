"""Newton's method: full-batch steps whose direction and length come from the measured curvature."""

from mlsgd_cli.core.block import Floats
from mlsgd_cli.solvers.curvature import Curvature, Preconditioner
from mlsgd_cli.solvers.line_search import backtrack, follow_slope
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import Loss, Point, Problem, Solution, Stop, Stopping
from mlsgd_cli.solvers.quadratic import model_minimum
from mlsgd_cli.solvers.svrg import MiniBatches

_MOST_DOUBTS = 12  # Steps in a row that gain nothing while the slope stays steep.


class Newton:
    """Takes steps, and keeps the curvature of the last."""

    def __init__(
        self, penalty: Penalty, stopping: Stopping, curvature: Curvature | None, polish: MiniBatches | None = None
    ) -> None:
        self._penalty, self._stopping, self._polish = penalty, stopping, polish
        self.curvature, self.preconditioner = curvature, curvature and curvature.preconditioner(penalty)
        self._polished = self._failures = self._doubts = self._doubted_at = 0
        self.is_careful = False  # Set once a huge cell has been seen to hold the steps back.

    def measure(self, loss: Loss, x: Floats) -> tuple[Curvature, Preconditioner]:
        if not (self.curvature and self.preconditioner and self.curvature.is_constant):
            self.curvature = loss.curvature(x)
            self.preconditioner = self.curvature.preconditioner(self._penalty)
        return self.curvature, self.preconditioner

    def step(self, loss: Loss, point: Point) -> Point | None:
        penalty, problem = self._penalty, Problem(loss, self._penalty)
        curvature, preconditioner = self.measure(loss, point.x)
        if self.is_careful:
            target = model_minimum(point, penalty, curvature, preconditioner, self._stopping.hidden_gain)
            return follow_slope(problem, point, target)
        target = model_minimum(
            point, penalty, curvature, preconditioner, None, self._stopping.negligible([point.value])
        )
        move = target - point.x
        slope = float(point.gradient @ move) + penalty.l1_term(target) - penalty.l1_term(point.x)
        found = backtrack(problem, point, lambda length: target if length == 1 else point.x + length * move, slope)
        if not (found and self._polish):
            return found
        polished = self._polish(loss, penalty, found, preconditioner, self._polished, self._failures)
        self._polished, self._failures = self._polished + 1, self._failures + (polished is None)
        return polished or found

    def verdict(self, point: Point, history: list[float], has_moved: bool, tol: float | None = None) -> Stop | None:
        """Why to stop, now that a step has gained next to nothing. None to go on, with care."""
        if self._stopping.is_level(self._penalty.pseudo_gradient(point.x, point.gradient), history, tol):
            return Stop.TOLERANCE if has_moved else Stop.PRECISION
        self._doubts = self._doubts + 1 if self._doubted_at == len(history) - 1 else 0
        self._doubted_at = len(history)
        if (self.is_careful and not has_moved) or self._doubts > _MOST_DOUBTS:
            return Stop.STALLED
        self.is_careful = True
        return None


def minimise(
    loss: Loss,
    penalty: Penalty,
    start: Floats,
    stopping: Stopping,
    curvature: Curvature | None = None,
    polish: MiniBatches | None = None,
) -> Solution:
    newton, point = Newton(penalty, stopping, curvature, polish), Problem(loss, penalty).at(start)
    history, stop = [point.value], None
    while stop is None and len(history) <= stopping.max_iter:
        if found := newton.step(loss, point):
            point = found
            history.append(point.value)
            stopping.progress(len(history) - 1, point.value)
        if not found or history[-2] - history[-1] <= stopping.negligible(history):
            stop = newton.verdict(point, history, found is not None)
    return Solution(point.x, history, len(history) - 1, stop or Stop.MAX_ITER, newton.curvature)
