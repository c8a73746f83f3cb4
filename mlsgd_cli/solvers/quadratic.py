"""Iterating towards the minimum of a loss's quadratic model plus the penalty.

It takes preconditioned conjugate gradients under a smooth penalty, and OWL-QN under L1 or bounds.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from mlsgd_cli.data import Floats
from mlsgd_cli.solvers.curvature import Preconditioner
from mlsgd_cli.solvers.owlqn import QuasiNewton
from mlsgd_cli.solvers.problem import Point

_MOST_PRODUCTS_IN_MEMORY = 1000
MOST_PASSES = 200
_ENOUGH = 0.01

Product = Callable[[Floats], Floats]  # The model's Hessian times a vector.
Step = tuple[Floats, float, Floats]  # A point, the gain so far, and the slope there.


def model_minimum(
    point: Point,
    preconditioner: Preconditioner,
    *,
    hidden_gain: Callable[[Floats], float] | None = None,
    negligible: float = 0.0,
) -> tuple[Floats, int]:
    """A point near the minimum, and the number of steps to it.

    It stops when the later half of the steps has added little to the gain, and any `hidden_gain` is mostly taken.
    """
    penalty, curvature = preconditioner.penalty, preconditioner.curvature
    by_pass = hidden_gain is not None  # Beside a huge cell, the stored Hessian has lost the other rows to rounding.

    def times(move: Floats) -> Floats:
        return curvature.times(move, by_pass=by_pass) + penalty.l2 * move

    steps = _owlqn_steps if penalty.is_nonsmooth else _conjugate_gradients
    most = _MOST_PRODUCTS_IN_MEMORY if curvature.is_full and not by_pass else MOST_PASSES
    hidden = hidden_gain(penalty.pseudo_gradient(point.x, point.gradient)) if hidden_gain else 0.0
    target, gains = point.x, [0.0]
    for target, gain, slope in islice(steps(point, times, preconditioner), most):  # noqa: B007
        gains.append(gain)
        is_enough = len(gains) > 4 and gain - gains[len(gains) // 2] <= _ENOUGH * gain
        # Each product is a pass, and the gain would have to grow a thousandfold to count.
        is_enough |= len(gains) > 8 and not curvature.is_full and gain < 1e-3 * negligible
        if is_enough and (hidden_gain is None or hidden_gain(slope) <= _ENOUGH**2 * hidden):
            break
    return target, len(gains) - 1


def _conjugate_gradients(point: Point, times: Product, preconditioner: Preconditioner) -> Iterator[Step]:
    move, gain = np.zeros_like(point.x), 0.0
    slope = point.gradient
    direction = -preconditioner.solve(slope, None)
    size = -float(slope @ direction)
    while size > 1e-24 * gain:
        product = times(direction)
        curvature = float(direction @ product)
        if not curvature > 0:
            return
        length = size / curvature
        move = move + length * direction
        gain += length * size / 2
        slope = slope + length * product
        yield point.x + move, gain, slope
        solved = preconditioner.solve(slope, None)
        previous, size = size, float(slope @ solved)
        direction = size / previous * direction - solved


def _owlqn_steps(point: Point, times: Product, preconditioner: Preconditioner) -> Iterator[Step]:
    penalty = preconditioner.penalty

    def model_at(x: Floats) -> Point:
        """Evaluate the model relative to `point`, so that the L1 term does not round a tiny gain away."""
        move = x - point.x
        product = times(move)
        value = float(move @ (point.gradient + product / 2))
        if penalty.l1 is not None:
            value += float(penalty.l1 @ (np.abs(x) - np.abs(point.x)))
        return Point(x, value, point.gradient + product)

    search = QuasiNewton(model_at, preconditioner)
    here = search.step(replace(point, value=0.0))
    while here:
        yield here.x, -here.value, penalty.pseudo_gradient(here.x, here.gradient)
        here = search.step(here)
