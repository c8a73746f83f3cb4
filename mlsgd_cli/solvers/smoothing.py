"""A loss with a corner, approached by Newton's method through smooth ones of shrinking width."""

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.solvers.curvature import Curvature
from mlsgd_cli.solvers.newton import Newton
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import Loss, Problem, Solution, Stop, Stopping
from mlsgd_cli.solvers.svrg import MiniBatches

_SHARPENING = 0.3
_SHARPEST = 1e-12
_MOST_DOUBTS = 40  # Under a sharp corner each step finds few more of the rows that lie on it, so many gain little.


def minimise(
    loss: Loss,
    penalty: Penalty,
    start: Floats,
    stopping: Stopping,
    curvature: Curvature | None = None,
    polish: MiniBatches | None = None,
    first_width: float = 1.0,
) -> Solution:
    """Near a corner the objective is accurate to first order only, so the tolerance is the square root of `tol`."""
    newton = Newton(penalty, stopping, None, polish, most_doubts=_MOST_DOUBTS)
    width, tol = first_width, stopping.tol**0.5
    loss = loss.rounded(width)
    point, stop = Problem(loss, penalty).at(start), None
    history = [loss.true_value_and_gap(start)[0] + penalty.value(start)]
    while stop is None and stopping.goes_on(history):
        found = newton.step(loss, point)
        gain, point = (point.value - found.value, found) if found else (0.0, point)
        value, cost_of_rounding = loss.true_value_and_gap(point.x)
        history.append(value + penalty.value(point.x))
        stopping.progress(len(history) - 1, history[-1])
        is_done = cost_of_rounding + gain <= stopping.negligible(history, tol)
        if history[-1] == 0:
            stop = Stop.TOLERANCE
        elif is_done or gain <= 0.1 * cost_of_rounding:
            # No smooth loss is worth solving much more closely than it stands for the one with the corner.
            share = max(tol, cost_of_rounding / stopping.negligible(history, 1.0)) / 4
            stop = newton.verdict(loss, point, history, found is not None, tol, share)
            if stop is None or stop is Stop.STALLED:
                continue
            width *= _SHARPENING
            stop = Stop.TOLERANCE if is_done else Stop.PRECISION if width < _SHARPEST * first_width else None
            if stop is None:
                loss = loss.rounded(width)
                point = Problem(loss, penalty).at(point.x)
    return Solution(point.x, history, len(history) - 1, stop or Stop.MAX_ITER)
