"""A step to the minimum of the objective's quadratic model, L1 term included."""

from dataclasses import dataclass

from mlsgd_cli.core.block import Floats
from mlsgd_cli.solvers.line_search import backtrack
from mlsgd_cli.solvers.owlqn import QuasiNewton
from mlsgd_cli.solvers.problem import Curvature, Point, Problem, l1_term

_MOST_PRODUCTS_IN_MEMORY = 1000
_MOST_PASSES = 200
_ENOUGH = 0.01


@dataclass(frozen=True)
class _Quadratic:
    around: Point
    curvature: Curvature
    l1: Floats | None

    def smooth(self, x: Floats) -> tuple[float, Floats]:
        move = x - self.around.x
        bent = self.curvature.times(move)
        return float(move @ (self.around.gradient + bent / 2)), self.around.gradient + bent


def newton_step(problem: Problem, point: Point, curvature: Curvature) -> Point | None:
    target = _model_minimum(_Quadratic(point, curvature, problem.l1))
    move = target - point.x
    slope = float(point.gradient @ move) + l1_term(problem.l1, target) - l1_term(problem.l1, point.x)
    return backtrack(problem, point, lambda length: point.x + length * move, slope)


def _model_minimum(model: _Quadratic) -> Floats:
    """Iterate until the later half of the steps has added little to the gain."""
    search = QuasiNewton(model, model.curvature.preconditioner)
    point = Point(model.around.x, l1_term(model.l1, model.around.x), model.around.gradient)
    values = [point.value]
    for _ in range(_MOST_PRODUCTS_IN_MEMORY if model.curvature.in_memory else _MOST_PASSES):
        found = search.step(point)
        if found is None:
            break
        point = found
        values.append(point.value)
        if len(values) > 4 and values[len(values) // 2] - point.value <= _ENOUGH * (values[0] - point.value):
            break
    return point.x
