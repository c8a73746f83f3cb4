"""The L-BFGS and OWL-QN loop. Whenever progress slows it takes a Newton step, and restarts from that curvature."""

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.solvers.curvature import Curvature
from mlsgd_cli.solvers.newton import Newton
from mlsgd_cli.solvers.owlqn import QuasiNewton
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import Loss, Problem, Solution, Stop, Stopping

_FAST_RATE = 0.7  # Gains that shrink by this factor a step leave a remainder of about twice the last one.


def minimise(
    loss: Loss, penalty: Penalty, start: Floats, stopping: Stopping, curvature: Curvature | None = None
) -> Solution:
    problem = Problem(loss, penalty)
    newton = Newton(penalty, stopping, curvature)
    point = problem.at(start)
    history = [point.value]
    gains: list[float] = []  # Since the last Newton step.
    search = QuasiNewton(problem, newton.preconditioner) if newton.preconditioner else None  # None: a Newton step.
    stop = None
    while stop is None and stopping.should_continue(history):
        is_newton = search is None
        found = search.step(point) if search else newton.step(loss, point)
        if found is None:
            if is_newton:
                stop = newton.stop_reason(loss, point, history, has_moved=False)
            search = None
            continue
        if is_newton:
            gains.clear()
        gains.append(point.value - found.value)
        point = found
        history.append(point.value)
        stopping.progress(len(history) - 1, point.value)
        is_small = gains[-1] <= stopping.negligible(history)
        is_fast = _is_fast(gains)
        # While convergence is fast, the curvature at hand is good enough to judge by, and a new one costs passes.
        keeps_curvature = is_fast and loss.curvature_cost > 0
        if is_small and (is_newton or keeps_curvature):
            stop = newton.stop_reason(loss, point, history, has_moved=True)
        is_slow = len(gains) > max(loss.curvature_cost, 2) and not is_fast
        if (is_small and not keeps_curvature) or is_slow or newton.needs_newton_steps:
            search = None
        elif is_newton and newton.preconditioner:
            search = QuasiNewton(problem, newton.preconditioner)
    return Solution(point.x, history, stop or Stop.MAX_ITER, newton.curvature)


def _is_fast(gains: list[float]) -> bool:
    recent = gains[-4:]
    return len(recent) > 1 and recent[-1] <= recent[0] * _FAST_RATE ** (len(recent) - 1)
