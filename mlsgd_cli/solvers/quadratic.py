"""The minimum of a loss's quadratic model plus the penalty."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.solvers.curvature import Curvature, Preconditioner
from mlsgd_cli.solvers.owlqn import QuasiNewton
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import Point, Problem

_MOST_PRODUCTS_IN_MEMORY = 1000
MOST_PASSES = 200
_ENOUGH = 0.01

Step = tuple[Floats, float, Floats]  # A point, the gain so far, and the slope there.


def model_minimum(
    point: Point,
    penalty: Penalty,
    curvature: Curvature,
    preconditioner: Preconditioner,
    hidden_gain: Callable[[Floats], float] | None = None,
    negligible: float = 0.0,
) -> tuple[Floats, int]:
    """Iterate until the later half of the steps has added little to the gain, and any `hidden_gain` is mostly taken.

    Gives the point and the number of steps to it.
    """
    by_pass = hidden_gain is not None  # Beside a huge cell, the stored Hessian has lost the other rows to rounding.

    def times(move: Floats) -> Floats:
        return curvature.times(move, by_pass) + penalty.l2 * move

    steps = _owlqn_steps if penalty.is_nonsmooth else _conjugate_gradients
    most = _MOST_PRODUCTS_IN_MEMORY if curvature.is_whole and not by_pass else MOST_PASSES
    hidden = hidden_gain(penalty.pseudo_gradient(point.x, point.gradient)) if hidden_gain else 0.0
    target, gains = point.x, [0.0]
    for target, gain, slope in islice(steps(point, penalty, times, preconditioner), most):  # noqa: B007
        gains.append(gain)
        is_enough = len(gains) > 4 and gain - gains[len(gains) // 2] <= _ENOUGH * gain
        # Each product is a pass, and the gain would have to grow a thousandfold to count.
        is_enough |= len(gains) > 8 and not curvature.is_whole and gain < 1e-3 * negligible
        if is_enough and (hidden_gain is None or hidden_gain(slope) <= _ENOUGH**2 * hidden):
            break
    return target, len(gains) - 1


def _conjugate_gradients(
    point: Point, penalty: Penalty, times: Callable[[Floats], Floats], preconditioner: Preconditioner
) -> Iterator[Step]:
    move, gain, slope = np.zeros_like(point.x), 0.0, point.gradient
    direction = -preconditioner.solve(slope, None)
    size = -float(slope @ direction)
    while size > 1e-24 * gain:
        product = times(direction)
        if not (curvature := float(direction @ product)) > 0:
            return
        length = size / curvature
        move, gain, slope = move + length * direction, gain + length * size / 2, slope + length * product
        yield point.x + move, gain, slope
        solved, previous = preconditioner.solve(slope, None), size
        size = float(slope @ solved)
        direction = size / previous * direction - solved


@dataclass(frozen=True)
class _Model:
    around: Point
    times: Callable[[Floats], Floats]

    def smooth(self, x: Floats) -> tuple[float, Floats]:
        move = x - self.around.x
        product = self.times(move)
        return float(move @ (self.around.gradient + product / 2)), self.around.gradient + product


@dataclass(frozen=True)
class _FromStart(Problem):
    """Values are differences from the start's, so that a tiny gain is not rounded away beside the L1 term."""

    start: Floats

    def penalised(self, x: Floats, value: float, gradient: Floats) -> Point:
        l1 = self.penalty.l1
        return Point(x, value if l1 is None else value + float(l1 @ (np.abs(x) - np.abs(self.start))), gradient)


def _owlqn_steps(
    point: Point, penalty: Penalty, times: Callable[[Floats], Floats], preconditioner: Preconditioner
) -> Iterator[Step]:
    problem = _FromStart(_Model(point, times), penalty, point.x)
    search, here = QuasiNewton(problem, preconditioner), replace(point, value=0.0)
    while found := search.step(here):
        here = found
        yield here.x, -here.value, problem.slope(here)
