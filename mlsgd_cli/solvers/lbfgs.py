"""The L-BFGS/OWL-QN loop. It starts again from freshly measured curvature whenever progress slows."""

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.solvers.curvature import Curvature
from mlsgd_cli.solvers.newton import Newton
from mlsgd_cli.solvers.owlqn import QuasiNewton
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import Loss, Problem, Solution, Stop, Stopping

_BRISK = 0.7  # Gains that shrink by this factor a step leave a remainder of about twice the last one.


def minimise(
    loss: Loss, penalty: Penalty, start: Floats, stopping: Stopping, curvature: Curvature | None = None
) -> Solution:
    problem, newton = Problem(loss, penalty), Newton(penalty, stopping, curvature)
    point = problem.at(start)
    history, stop = [point.value], None
    search = newton.preconditioner and QuasiNewton(problem, newton.preconditioner)  # None calls for a Newton step.
    gains: list[float] = []  # Since the last Newton step.
    while stop is None and stopping.goes_on(history):
        is_newton = search is None
        found = search.step(point) if search else newton.step(loss, point)
        if found is None:
            search, stop = None, newton.verdict(loss, point, history, False) if is_newton else None
            continue
        gains = [*([] if is_newton else gains), point.value - found.value]
        point = found
        history.append(point.value)
        stopping.progress(len(history) - 1, point.value)
        is_small, is_brisk = gains[-1] <= stopping.negligible(history), _is_brisk(gains)
        # While progress is brisk, the curvature at hand is good enough to judge by, and a new one is dear.
        keeps_curvature = is_brisk and loss.curvature_cost > 0
        if is_small and (is_newton or keeps_curvature):
            stop = newton.verdict(loss, point, history, True)
        is_slow = len(gains) > max(loss.curvature_cost, 2) and not is_brisk
        if (is_small and not keeps_curvature) or is_slow or newton.is_struggling:
            search = None
        elif is_newton and newton.preconditioner:
            search = QuasiNewton(problem, newton.preconditioner)
    return Solution(point.x, history, len(history) - 1, stop or Stop.MAX_ITER, newton.curvature)


def _is_brisk(gains: list[float]) -> bool:
    recent = gains[-4:]
    return len(recent) > 1 and recent[-1] <= recent[0] * _BRISK ** (len(recent) - 1)
