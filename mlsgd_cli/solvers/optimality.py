"""How far the objective can still fall.

Where columns are nearly one, the optimum lies along a narrow valley. Steps there are short and gain little however far
away it is, so neither is a sign of having arrived. These measures go by the slope and the curvature instead.
"""

import numpy as np

from mlsgd_cli.core.array_types import Floats, Ints
from mlsgd_cli.solvers.active_set import minimise_quadratic
from mlsgd_cli.solvers.curvature import Curvature, Preconditioner, centred
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import Loss, Point

_MOST_WORKING = 512  # Coefficients whose Hessian is measured for the occasion.
_SPARE = 100  # Held coefficients that are taken along, beyond one for each that is free.
_TRUSTED = 0.1  # The share of the diagonal that is counted on, where columns may depend on each other.


def exact_model_minimum(
    loss: Loss, penalty: Penalty, point: Point, curvature: Curvature, preconditioner: Preconditioner, passes: int
) -> tuple[Floats, float] | None:
    """The minimum of the quadratic model plus the penalty, and the fall to it: the proximal Newton decrement.

    None if the Hessian of the coefficients that can move is too large, or costs more than so many `passes`.
    """
    if curvature.is_whole and not penalty.is_nonsmooth:  # The preconditioner is then the inverse itself.
        move = -preconditioner.solve(point.gradient, None)
        return point.x + move, abs(float(move @ point.gradient)) / 2
    working: Ints = np.flatnonzero((curvature.diagonal > 0) | (point.gradient != 0) | (point.x != 0))
    if curvature.is_whole:
        hessian: Floats | None = curvature.blocks[0][np.ix_(working, working)]
    else:
        working = _nearest_to_moving(working, penalty, point, curvature)
        hessian = loss.hessian(point.x, working, passes) if len(working) <= _MOST_WORKING else None
    if hessian is None or not np.isfinite(hessian).all():
        return None
    np.fill_diagonal(hessian, np.abs(hessian.diagonal()) + penalty.l2[working] + curvature.floor)
    target = point.x.copy()
    target[working], gain = minimise_quadratic(target[working], point.gradient[working], hessian, penalty.of(working))
    if (classes := len(curvature.blocks)) > 1 and not penalty.is_nonsmooth:
        target = centred(target, classes)
    return target, gain


def _nearest_to_moving(live: Ints, penalty: Penalty, point: Point, curvature: Curvature) -> Ints:
    """The coefficients that are free, and those that the least change of slope would pull off their walls."""
    hold = (penalty.hold(point.x, point.gradient) / np.sqrt(curvature.diagonal + curvature.floor))[live]
    free = int(np.count_nonzero(hold == 0))
    count = max(free, min(2 * free + _SPARE, _MOST_WORKING))
    return np.sort(live[np.argsort(hold, kind="stable")[:count]])


def residual_gain(slope: Floats, penalty: Penalty, curvature: Curvature) -> float:
    """The KKT residual `slope` as a fall in the objective, with a margin for what the diagonal does not show."""
    return float(slope @ (slope / (_TRUSTED * curvature.diagonal + penalty.l2 + curvature.floor))) / 2
