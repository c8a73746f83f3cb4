"""Minimising a loss with a corner, by Newton's method on smooth stand-ins of shrinking width.

The softplus stand-in is that of Chen and Mangasarian (1996). The duality gap says when a width has served its turn.
"""

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.solvers.curvature import Curvature
from mlsgd_cli.solvers.newton import Newton
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import Loss, Problem, Solution, Stop, Stopping
from mlsgd_cli.solvers.svrg import MiniBatches

_SHARPENING = 0.3
_SHARPEST = 1e-12
_MOST_IDLE_STEPS = 40  # Under a sharp corner each step finds few more of the rows that lie on it, so many gain little.


def minimise(
    loss: Loss,
    penalty: Penalty,
    start: Floats,
    stopping: Stopping,
    curvature: Curvature | None = None,
    polish: MiniBatches | None = None,
    first_width: float = 1.0,
) -> Solution:
    """Minimise to the square root of `tol`, since near a corner the objective is accurate to first order only."""
    newton = Newton(penalty, stopping, None, polish, most_idle_steps=_MOST_IDLE_STEPS)
    width, tol = first_width, stopping.tol**0.5
    loss = loss.rounded(width)
    point, stop = Problem(loss, penalty).at(start), None
    history = [loss.true_value_and_gap(start)[0] + penalty.value(start)]
    while stop is None and stopping.should_continue(history):
        found = newton.step(loss, point)
        gain = point.value - found.value if found else 0.0
        point = found or point
        value, cost_of_rounding = loss.true_value_and_gap(point.x)
        history.append(value + penalty.value(point.x))
        stopping.progress(len(history) - 1, history[-1])
        is_done = cost_of_rounding + gain <= stopping.negligible(history, tol)
        if history[-1] == 0:
            stop = Stop.TOLERANCE
        elif is_done or gain <= 0.1 * cost_of_rounding:
            # No smooth loss is worth solving much more closely than it stands for the one with the corner.
            share = max(tol, cost_of_rounding / stopping.negligible(history, 1.0)) / 4
            stop = newton.stop_reason(loss, point, history, has_moved=found is not None, tol=tol, share=share)
            if stop is None or stop is Stop.STALLED:
                continue
            width *= _SHARPENING
            if is_done:
                stop = Stop.TOLERANCE
            elif width < _SHARPEST * first_width:
                stop = Stop.PRECISION
            else:
                stop = None
                loss = loss.rounded(width)
                point = Problem(loss, penalty).at(point.x)
    return Solution(point.x, history, stop or Stop.MAX_ITER)
