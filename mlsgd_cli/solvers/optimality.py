"""Estimates of how far the objective can still fall.

Where columns are nearly collinear, the optimum lies along a narrow valley. Steps there are short and gain little
however far away it is, so neither is a sign of having arrived. These estimates go by the slope and the curvature.
"""

import numpy as np

from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.solvers.curvature import Curvature, Preconditioner
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import Loss, Point

_MOST_WORKING_SET = 512  # Coefficients whose Hessian is measured for the occasion.
_SPARE_INACTIVE = 100  # Coefficients at breakpoints in the working set, beyond one for each that is free.
_TRUSTED = 0.1  # The share of the diagonal that is counted on, where columns may depend on each other.
_MOST_ROUNDS = 200
_DAMPING = 1e-12  # Of each diagonal entry. One-hot columns make a Hessian singular.
_ROUNDING = 1e-12  # A round that adds this share to the gain is the last.


def exact_model_minimum(
    loss: Loss, point: Point, preconditioner: Preconditioner, passes: int
) -> tuple[Floats, float] | None:
    """The minimum of the quadratic model plus the penalty, and the fall to it: the proximal Newton decrement.

    None if the Hessian of the coefficients that can move is too large, or costs more than so many `passes`.
    """
    penalty, curvature = preconditioner.penalty, preconditioner.curvature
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
    return preconditioner.centred(target), gain


def _nearest_to_moving(live: Ints, penalty: Penalty, point: Point, curvature: Curvature) -> Ints:
    """The coefficients that are free, and those that the least change of slope would move off their breakpoints."""
    slack = (penalty.slack(point.x, point.gradient) / np.sqrt(curvature.diagonal + curvature.floor))[live]
    free = int(np.count_nonzero(slack == 0))
    count = max(free, min(2 * free + _SPARE_INACTIVE, _MOST_WORKING_SET))
    return np.sort(live[np.argsort(slack, kind="stable")[:count]])


def residual_gain(point: Point, penalty: Penalty, curvature: Curvature) -> float:
    """The KKT residual as a fall in the objective, with a margin for what the diagonal does not show."""
    slope = penalty.pseudo_gradient(point.x, point.gradient)
    return float(slope @ (slope / (_TRUSTED * curvature.diagonal + penalty.l2 + curvature.floor))) / 2


def minimise_quadratic(start: Floats, gradient: Floats, hessian: Floats, penalty: Penalty) -> tuple[Floats, float]:
    """The exact minimum and the gain to it. `gradient` (d) and `hessian` (d x d) hold all but L1, at `start`.

    It is an active-set method (Nocedal and Wright, "Numerical Optimization", 16.5), so ill conditioning does not slow
    it. Each round frees the coefficients whose slope leads off their breakpoints, and minimises over all that are free.
    """
    x, gain = start, 0.0
    for _ in range(_MOST_ROUNDS):
        slope = penalty.pseudo_gradient(x, gradient)
        free = ~penalty.at_breakpoint(x) | (slope != 0)
        low, high = penalty.nearest_breakpoints(x, slope)
        moved = x.copy()
        moved[free] = _minimise_in_box(x[free], slope[free], hessian[np.ix_(free, free)], low[free], high[free])
        product = hessian @ (moved - x)
        fall = -float((moved - x) @ (slope + product / 2))
        if not fall > _ROUNDING * gain:
            break
        x, gradient, gain = moved, gradient + product, gain + fall
        if not penalty.pseudo_gradient(x, gradient)[penalty.at_breakpoint(x)].any():
            break
    return x, gain


def _minimise_in_box(x: Floats, slope: Floats, hessian: Floats, low: Floats, high: Floats) -> Floats:
    """Move towards the minimum. A coefficient that meets its limit is held there, and the others move on.

    In coordinates where the Hessian is the identity, holding a coefficient is a projection, so one factorisation
    serves the whole way.
    """
    axes = _inverse_root(hessian)  # A step `u` in those coordinates moves the coefficients by `axes @ u`.
    step = -slope @ axes
    is_held = np.zeros(len(x), bool)
    barred = np.empty_like(axes)  # Orthonormal rows: the directions that would move a held coefficient.
    for count in range(len(x)):
        move = np.where(is_held, 0.0, axes @ step)
        limit = np.where(move > 0, high, low)
        shares = np.divide(limit - x, move, out=np.full_like(x, np.inf), where=move != 0)
        first = int(shares.argmin())
        if not shares[first] < 1:
            return np.clip(x + move, low, high)
        x = np.clip(x + shares[first] * move, low, high)
        x[first], is_held[first] = limit[first], True
        direction = axes[first]
        for _ in range(2):  # One Gram-Schmidt pass is not enough where columns are nearly collinear.
            direction = direction - (barred[:count] @ direction) @ barred[:count]
        barred[count] = direction / np.linalg.norm(direction)
        step = (1 - shares[first]) * (step - (step @ barred[count]) * barred[count])
    return x


def _inverse_root(hessian: Floats, damping: float = _DAMPING) -> Floats:
    """The matrix whose product with its own transpose is the inverse of the damped `hessian`."""
    roots = np.sqrt(hessian.diagonal())
    try:
        factor = np.linalg.cholesky(hessian / np.outer(roots, roots) + damping * np.eye(len(roots)))
    except np.linalg.LinAlgError:  # Rounding in the sums has left an eigenvalue below zero.
        return _inverse_root(hessian, 100 * damping)
    inverse: Floats = np.linalg.inv(factor).T / roots[:, None]
    return inverse
