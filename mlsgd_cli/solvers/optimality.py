"""Estimates of how far the objective can still fall.

Where columns are nearly collinear, the optimum lies along a narrow valley. Steps there are short and gain little
however far away it is, so neither is a sign of having arrived. These estimates go by the slope and the curvature.
"""

import numpy as np

from mlsgd_cli.core.array_types import Floats, Ints
from mlsgd_cli.solvers.active_set import minimise_quadratic
from mlsgd_cli.solvers.curvature import Curvature, Preconditioner, centred
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import Loss, Point

_MOST_WORKING_SET = 512  # Coefficients whose Hessian is measured for the occasion.
_SPARE_INACTIVE = 100  # Coefficients at breakpoints in the working set, beyond one for each that is free.
_TRUSTED = 0.1  # The share of the diagonal that is counted on, where columns may depend on each other.


def exact_model_minimum(
    loss: Loss, penalty: Penalty, point: Point, curvature: Curvature, preconditioner: Preconditioner, passes: int
) -> tuple[Floats, float] | None:
    """The minimum of the quadratic model plus the penalty, and the fall to it: the proximal Newton decrement.

    None if the Hessian of the coefficients that can move is too large, or costs more than so many `passes`.
    """
    if curvature.is_full and not penalty.is_nonsmooth:  # The preconditioner is then the inverse itself.
        move = -preconditioner.solve(point.gradient, None)
        return point.x + move, abs(float(move @ point.gradient)) / 2
    working: Ints = np.flatnonzero((curvature.diagonal > 0) | (point.gradient != 0) | (point.x != 0))
    if curvature.is_full:
        hessian: Floats | None = curvature.blocks[0][np.ix_(working, working)]
    else:
        working = _nearest_to_moving(working, penalty, point, curvature)
        hessian = loss.hessian(point.x, working, passes) if len(working) <= _MOST_WORKING_SET else None
    if hessian is None or not np.isfinite(hessian).all():
        return None
    np.fill_diagonal(hessian, np.abs(hessian.diagonal()) + penalty.l2[working] + curvature.floor)
    target = point.x.copy()
    target[working], gain = minimise_quadratic(
        target[working], point.gradient[working], hessian, penalty.subset(working)
    )
    if len(curvature.blocks) > 1 and not penalty.is_nonsmooth:
        target = centred(target, len(curvature.blocks))
    return target, gain


def _nearest_to_moving(live: Ints, penalty: Penalty, point: Point, curvature: Curvature) -> Ints:
    """The coefficients that are free, and those that the least change of slope would move off their breakpoints."""
    slack = (penalty.slack(point.x, point.gradient) / np.sqrt(curvature.diagonal + curvature.floor))[live]
    free = int(np.count_nonzero(slack == 0))
    count = max(free, min(2 * free + _SPARE_INACTIVE, _MOST_WORKING_SET))
    return np.sort(live[np.argsort(slack, kind="stable")[:count]])


def residual_gain(slope: Floats, penalty: Penalty, curvature: Curvature) -> float:
    """The KKT residual `slope` as a fall in the objective, with a margin for what the diagonal does not show."""
    return float(slope @ (slope / (_TRUSTED * curvature.diagonal + penalty.l2 + curvature.floor))) / 2
