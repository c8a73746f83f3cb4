"""Proximal Newton steps, and the test of convergence that the other solvers share.

A step minimises the loss's quadratic model plus the penalty, and then searches the line to that point (Lee, Sun and
Saunders, "Proximal Newton-type methods for minimizing composite functions", 2014). The model is solved roughly at
first. If a step gains nothing short of the optimum, the later ones are suited to what is in the way.
"""

from enum import Enum, auto

from mlsgd_cli.data import Floats
from mlsgd_cli.solvers.curvature import Curvature, Preconditioner
from mlsgd_cli.solvers.line_search import backtrack, follow_slope
from mlsgd_cli.solvers.optimality import exact_model_minimum, residual_gain
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import FINEST_TOL, Loss, Point, Problem, Stop, Stopping
from mlsgd_cli.solvers.quadratic import MOST_PASSES, model_minimum
from mlsgd_cli.solvers.svrg import MiniBatches

_MOST_IDLE_STEPS = 12  # Steps in a row that gain nothing while the slope stays steep.
_MOST_ROUGH_STEPS = 60  # Within the quadratic models of a fit. More than this is a sign of a narrow valley.
_PASSES_TO_CONFIRM = 5  # What a Hessian may cost where the KKT residual gives no cause for doubt.
_SLACK = 10  # What remains after a step that gained the tolerance may be a few times as much.


class _Obstacle(Enum):
    HUGE_CELL = auto()  # It owns a coefficient's curvature, so that the line must be searched by its slope.
    VALLEY = auto()  # Columns are nearly collinear, so that the quadratic model must be solved exactly.


class Newton:
    def __init__(
        self,
        penalty: Penalty,
        stopping: Stopping,
        curvature: Curvature | None,
        polish: MiniBatches | None = None,
        most_idle_steps: int = _MOST_IDLE_STEPS,
    ) -> None:
        self._penalty, self._stopping, self._polish, self._most_idle_steps = penalty, stopping, polish, most_idle_steps
        self.preconditioner = Preconditioner(curvature, penalty) if curvature else None
        self._polished = self._failures = self._idle_steps = self._last_idle_at = self._rough_steps = 0
        self._obstacle: _Obstacle | None = None
        self._searches_by_slope = self._solves_exactly = False
        self.needs_newton_steps = False  # Whether an obstacle is being worked round, which cheaper steps cannot do.

    def _target(self, loss: Loss, point: Point, preconditioner: Preconditioner) -> Floats:
        """The minimum of the quadratic model. It is found roughly for as long as that serves."""
        exact = exact_model_minimum(loss, point, preconditioner, MOST_PASSES) if self._solves_exactly else None
        self.needs_newton_steps = self._searches_by_slope or exact is not None
        if exact:
            return exact[0]
        if self._searches_by_slope:
            return model_minimum(point, preconditioner, hidden_gain=self._stopping.hidden_gain)[0]
        target, steps = model_minimum(point, preconditioner, negligible=self._stopping.negligible([point.value]))
        self._rough_steps += steps
        self._solves_exactly |= self._rough_steps > _MOST_ROUGH_STEPS
        return target

    def step(self, loss: Loss, point: Point) -> Point | None:
        """The next point, or None if no step lowers the objective."""
        penalty, problem = self._penalty, Problem(loss, self._penalty)
        if not (self.preconditioner and self.preconditioner.curvature.is_constant):
            self.preconditioner = Preconditioner(loss.curvature(point.x), penalty)
        target = self._target(loss, point, self.preconditioner)
        if self._searches_by_slope:
            return follow_slope(problem, point, target)
        move = target - point.x
        slope = float(point.gradient @ move) + penalty.l1_term(target) - penalty.l1_term(point.x)
        moved = backtrack(point, lambda length: problem.at(target if length == 1 else point.x + length * move), slope)
        if not (moved and self._polish):
            return moved
        polished = self._polish(loss, penalty, moved, self.preconditioner, self._polished, self._failures)
        self._polished += 1
        if polished is None:
            self._failures += 1
        return polished or moved

    def stop_reason(
        self,
        loss: Loss,
        point: Point,
        history: list[float],
        *,
        has_moved: bool,
        tol: float | None = None,
        share: float = 0.0,
    ) -> Stop | None:
        """Why to stop, now that a step has gained next to nothing. None to go on, with steps that suit the obstacle.

        `share` of the objective may be left to gain, if that is more than the tolerance leaves.
        """
        share = max(share, _SLACK * max(self._stopping.tol, FINEST_TOL))
        hidden_gain = self._stopping.hidden_gain(self._penalty.pseudo_gradient(point.x, point.gradient))
        is_level = hidden_gain <= self._stopping.allowed(history, tol)
        if is_level and self._is_optimal(loss, point, history, share):
            return Stop.TOLERANCE if has_moved else Stop.PRECISION
        self._idle_steps = self._idle_steps + 1 if self._last_idle_at >= len(history) - 1 else 0
        self._last_idle_at = len(history)
        obstacle = _Obstacle.VALLEY if is_level else _Obstacle.HUGE_CELL
        if (obstacle is self._obstacle and not has_moved) or self._idle_steps > self._most_idle_steps:
            return Stop.STALLED
        self._obstacle = obstacle
        self._solves_exactly = obstacle is _Obstacle.VALLEY
        if obstacle is _Obstacle.HUGE_CELL:
            self._searches_by_slope = self.needs_newton_steps = True
        return None

    def _is_optimal(self, loss: Loss, point: Point, history: list[float], share: float) -> bool:
        """Whether the objective can fall by no more than this share."""
        assert self.preconditioner
        allowed = self._stopping.allowed(history, share)
        is_flat = residual_gain(point, self._penalty, self.preconditioner.curvature) <= allowed
        exact = exact_model_minimum(loss, point, self.preconditioner, _PASSES_TO_CONFIRM if is_flat else MOST_PASSES)
        self.needs_newton_steps |= exact is not None
        return exact[1] <= allowed if exact else is_flat
