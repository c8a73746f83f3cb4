"""The loops that seek the optimum: one for a smooth loss, and one for a loss with a corner."""

from mlsgd_cli.data import Floats
from mlsgd_cli.solvers.curvature import Curvature
from mlsgd_cli.solvers.newton import Newton
from mlsgd_cli.solvers.owlqn import QuasiNewton
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import Loss, Problem, Solution, Stop, Stopping
from mlsgd_cli.solvers.svrg import MiniBatches

_FAST_RATE = 0.7  # Gains that shrink by this factor a step leave a remainder of about twice the last one.
_STEADY_STEPS = 4  # Gains that halve over so many steps are as quick as a wide Newton step's own iterations.
_SHARPENING = 0.3
_SHARPEST = 1e-12
_MOST_IDLE_STEPS = 40  # Under a sharp corner each step finds few more of the rows that lie on it, so many gain little.


def minimise_smooth(
    loss: Loss,
    penalty: Penalty,
    start: Floats,
    stopping: Stopping,
    curvature: Curvature | None = None,
    polish: MiniBatches | None = None,
    *,
    lbfgs: bool = False,
) -> Solution:
    """Take Newton steps. With `lbfgs`, take one only when progress slows, and L-BFGS steps from its curvature."""
    problem = Problem(loss, penalty)
    newton = Newton(penalty, stopping, curvature, polish)
    point = problem.at(start)
    history = [point.value]
    gains: list[float] = []  # Since the last Newton step.
    search = QuasiNewton(problem.at, newton.preconditioner) if lbfgs and newton.preconditioner else None
    stop = None
    while stop is None and stopping.should_continue(history):
        is_newton = search is None
        moved = search.step(point) if search else newton.step(loss, point)
        if moved is None:
            if is_newton:
                stop = newton.stop_reason(loss, point, history, has_moved=False)
            search = None
            continue
        if is_newton:
            gains.clear()
        gains.append(point.value - moved.value)
        point = moved
        history.append(point.value)
        stopping.progress(len(history) - 1, point.value)
        is_small = gains[-1] <= stopping.negligible(history)
        is_fast = _is_fast(gains)
        if not is_fast and loss.curvature_cost > 2 * _STEADY_STEPS and (left := _steady_remainder(gains)) is not None:
            is_fast, is_small = True, left <= 2 * stopping.negligible(history)
        # While convergence is fast, the curvature at hand is good enough to judge by, and a new one costs passes.
        keeps_curvature = is_fast and loss.curvature_cost > 0
        if is_small and (is_newton or keeps_curvature):
            stop = newton.stop_reason(loss, point, history, has_moved=True)
        is_slow = len(gains) > max(loss.curvature_cost, 2) and not is_fast
        if (is_small and not keeps_curvature) or is_slow or newton.needs_newton_steps:
            search = None
        elif lbfgs and is_newton and newton.preconditioner:
            search = QuasiNewton(problem.at, newton.preconditioner)
    last_curvature = newton.preconditioner.curvature if newton.preconditioner else None
    return Solution(point.x, history, stop or Stop.MAX_ITER, last_curvature)


def _is_fast(gains: list[float]) -> bool:
    recent = gains[-4:]
    return len(recent) > 1 and recent[-1] <= recent[0] * _FAST_RATE ** (len(recent) - 1)


def _steady_remainder(gains: list[float]) -> float | None:
    """What is left to gain at the present rate. None unless the gains, however uneven, have lately halved."""
    for steps in _STEADY_STEPS, 3 * _STEADY_STEPS:
        earlier, later = sum(gains[-2 * steps : -steps]), sum(gains[-steps:])
        if len(gains) >= 2 * steps and 2 * later < earlier:
            return later * later / (earlier - later)
    return None


def minimise_kinked(
    loss: Loss,
    penalty: Penalty,
    start: Floats,
    stopping: Stopping,
    curvature: Curvature | None = None,
    polish: MiniBatches | None = None,
    first_width: float = 1.0,
) -> Solution:
    """Take Newton steps on softplus stand-ins of shrinking width (Chen and Mangasarian, 1996).

    The tolerance is the square root of `tol`, since near a corner the objective is accurate to first order only.
    """
    newton = Newton(penalty, stopping, None, polish, most_idle_steps=_MOST_IDLE_STEPS)
    width, tol = first_width, stopping.tol**0.5
    loss = loss.rounded(width)
    point, stop = Problem(loss, penalty).at(start), None
    history = [loss.true_value_and_gap(start)[0] + penalty.value(start)]
    while stop is None and stopping.should_continue(history):
        moved = newton.step(loss, point)
        gain = point.value - moved.value if moved else 0.0
        point = moved or point
        value, cost_of_rounding = loss.true_value_and_gap(point.x)
        history.append(value + penalty.value(point.x))
        stopping.progress(len(history) - 1, history[-1])
        is_done = cost_of_rounding + gain <= stopping.negligible(history, tol)
        if history[-1] == 0:
            stop = Stop.TOLERANCE
        elif is_done or gain <= 0.1 * cost_of_rounding:
            # No smooth loss is worth solving much more closely than it stands for the one with the corner.
            share = max(tol, cost_of_rounding / stopping.negligible(history, 1.0)) / 4
            stop = newton.stop_reason(loss, point, history, has_moved=moved is not None, tol=tol, share=share)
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
