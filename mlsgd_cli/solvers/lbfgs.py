"""The L-BFGS/OWL-QN loop. It starts again from freshly measured curvature whenever progress slows."""

from mlsgd_cli.core.block import Floats
from mlsgd_cli.solvers.newton import newton_step
from mlsgd_cli.solvers.owlqn import QuasiNewton
from mlsgd_cli.solvers.problem import CurvedProblem, Progress, Solution, Stop, evaluate, negligible

_BRISK = 0.7  # Gains that shrink by this factor a step leave a remainder of about twice the last one.


def minimise(problem: CurvedProblem, start: Floats, max_iter: int, tol: float, progress: Progress) -> Solution:
    point = evaluate(problem, start)
    history = [point.value]
    search = QuasiNewton(problem, problem.known_curvature().preconditioner)
    gains: list[float] = []  # Since the last restart.
    restart, stop = False, Stop.MAX_ITER
    while len(history) <= max_iter:
        if restart:
            curvature = problem.curvature(point.x)
            search, gains = QuasiNewton(problem, curvature.preconditioner), []
            found = newton_step(problem, point, curvature)
        else:
            found = search.step(point)
        if found is None:
            if restart:
                stop = Stop.PRECISION
                break
            restart = True
            continue
        gains.append(point.value - found.value)
        point = found
        history.append(point.value)
        progress(len(history) - 1, point.value)
        is_small, is_brisk = gains[-1] <= negligible(tol, history), _is_brisk(gains)
        # A small gain alone proves nothing: it may be one of thousands. A Newton step, or brisk progress, does.
        if is_small and (restart or (is_brisk and problem.curvature_cost > 0)):
            stop = Stop.TOLERANCE
            break
        restart = is_small or (len(gains) > max(problem.curvature_cost, 2) and not is_brisk)
    return Solution(point.x, history, len(history) - 1, stop)


def _is_brisk(gains: list[float]) -> bool:
    recent = gains[-4:]
    return len(recent) > 1 and recent[-1] <= recent[0] * _BRISK ** (len(recent) - 1)
