"""Newton's method: full-batch steps whose direction and length come from the measured curvature."""

from enum import Enum, auto

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.solvers.curvature import Curvature, Preconditioner
from mlsgd_cli.solvers.line_search import backtrack, follow_slope
from mlsgd_cli.solvers.optimality import exact_model_minimum, residual_gain
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import FINEST_TOL, Loss, Point, Problem, Solution, Stop, Stopping
from mlsgd_cli.solvers.quadratic import MOST_PASSES, model_minimum
from mlsgd_cli.solvers.svrg import MiniBatches

_MOST_DOUBTS = 12  # Steps in a row that gain nothing while the slope stays steep.
_MOST_ROUGH_STEPS = 60  # Within the quadratic models of a fit. More than this is a sign of a narrow valley.
_PASSES_TO_CONFIRM = 5  # What a Hessian may cost where the KKT residual gives no cause for doubt.
_SLACK = 10  # What remains after a step that gained the tolerance may be a few times as much.


class _Obstacle(Enum):
    HUGE_CELL = auto()
    VALLEY = auto()


class Newton:
    """Takes steps, and keeps the curvature of the last."""

    def __init__(
        self,
        penalty: Penalty,
        stopping: Stopping,
        curvature: Curvature | None,
        polish: MiniBatches | None = None,
        most_doubts: int = _MOST_DOUBTS,
    ) -> None:
        self._penalty, self._stopping, self._polish, self._most_doubts = penalty, stopping, polish, most_doubts
        self.curvature, self.preconditioner = curvature, curvature and curvature.preconditioner(penalty)
        self._polished = self._failures = self._doubts = self._doubted_at = self._rough_steps = 0
        self._obstacle: _Obstacle | None = None  # What the last verdict found in the way.
        self._is_careful = False  # Set once a huge cell has been seen to hold the steps back.
        self._wants_exact = False  # Set once a narrow valley has.
        self.is_struggling = False  # Whether careful or exact steps are under way, which cheaper ones cannot replace.

    def measure(self, loss: Loss, x: Floats) -> tuple[Curvature, Preconditioner]:
        if not (self.curvature and self.preconditioner and self.curvature.is_constant):
            self.curvature = loss.curvature(x)
            self.preconditioner = self.curvature.preconditioner(self._penalty)
        return self.curvature, self.preconditioner

    def _target(self, loss: Loss, point: Point, curvature: Curvature, preconditioner: Preconditioner) -> Floats:
        """The minimum of the quadratic model. It is found roughly for as long as that serves."""
        penalty, stopping = self._penalty, self._stopping
        exact = None
        if self._wants_exact:
            exact = exact_model_minimum(loss, penalty, point, curvature, preconditioner, MOST_PASSES)
        self.is_struggling = self._is_careful or exact is not None
        if exact:
            return exact[0]
        if self._is_careful:
            return model_minimum(point, penalty, curvature, preconditioner, stopping.hidden_gain)[0]
        negligible = stopping.negligible([point.value])
        target, steps = model_minimum(point, penalty, curvature, preconditioner, None, negligible)
        self._rough_steps += steps
        self._wants_exact |= self._rough_steps > _MOST_ROUGH_STEPS
        return target

    def step(self, loss: Loss, point: Point) -> Point | None:
        penalty, problem = self._penalty, Problem(loss, self._penalty)
        curvature, preconditioner = self.measure(loss, point.x)
        target = self._target(loss, point, curvature, preconditioner)
        if self._is_careful:
            return follow_slope(problem, point, target)
        move = target - point.x
        slope = float(point.gradient @ move) + penalty.l1_term(target) - penalty.l1_term(point.x)
        found = backtrack(problem, point, lambda length: target if length == 1 else point.x + length * move, slope)
        if not (found and self._polish):
            return found
        polished = self._polish(loss, penalty, found, preconditioner, self._polished, self._failures)
        self._polished, self._failures = self._polished + 1, self._failures + (polished is None)
        return polished or found

    def verdict(
        self,
        loss: Loss,
        point: Point,
        history: list[float],
        has_moved: bool,
        tol: float | None = None,
        share: float = 0.0,
    ) -> Stop | None:
        """Why to stop, now that a step has gained next to nothing. None to go on, with steps that suit the obstacle.

        `share` of the objective may be left to gain, if that is more than the tolerance leaves.
        """
        share = max(share, _SLACK * max(self._stopping.tol, FINEST_TOL))
        is_level = self._stopping.is_level(self._penalty.pseudo_gradient(point.x, point.gradient), history, tol)
        if is_level and self._is_optimal(loss, point, history, share):
            return Stop.TOLERANCE if has_moved else Stop.PRECISION
        self._doubts = self._doubts + 1 if self._doubted_at >= len(history) - 1 else 0
        self._doubted_at = len(history)
        obstacle = _Obstacle.VALLEY if is_level else _Obstacle.HUGE_CELL
        if (obstacle is self._obstacle and not has_moved) or self._doubts > self._most_doubts:
            return Stop.STALLED
        self._obstacle, self._wants_exact = obstacle, is_level
        if not is_level:
            self._is_careful = self.is_struggling = True
        return None

    def _is_optimal(self, loss: Loss, point: Point, history: list[float], share: float) -> bool:
        """Whether the objective can fall by no more than this share."""
        penalty, curvature, allowed = self._penalty, self.curvature, self._stopping.allowed(history, share)
        assert curvature and self.preconditioner
        is_flat = residual_gain(penalty.pseudo_gradient(point.x, point.gradient), penalty, curvature) <= allowed
        passes = _PASSES_TO_CONFIRM if is_flat else MOST_PASSES
        exact = exact_model_minimum(loss, penalty, point, curvature, self.preconditioner, passes)
        self.is_struggling |= exact is not None
        return exact[1] <= allowed if exact else is_flat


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
    while stop is None and stopping.goes_on(history):
        if found := newton.step(loss, point):
            point = found
            history.append(point.value)
            stopping.progress(len(history) - 1, point.value)
        if not found or history[-2] - history[-1] <= stopping.negligible(history):
            stop = newton.verdict(loss, point, history, found is not None)
    return Solution(point.x, history, len(history) - 1, stop or Stop.MAX_ITER, newton.curvature)
