"""The exact minimum of a quadratic under L1 and bounds, at a cost that does not grow with its condition number.

It is an active-set method (Nocedal and Wright, "Numerical Optimization", section 16.5).
"""

import numpy as np

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.solvers.penalty import Penalty

_MOST_ROUNDS = 200
_DAMPING = 1e-12  # Of each diagonal entry. One-hot columns make a Hessian singular.
_ROUNDING = 1e-12  # A round that adds this share to the gain is the last.


def minimise_quadratic(start: Floats, gradient: Floats, hessian: Floats, penalty: Penalty) -> tuple[Floats, float]:
    """The minimum, and the gain on the way to it. `gradient` (d) and `hessian` (d x d) hold all but L1, at `start`.

    Each round frees the coefficients whose slope leads off their breakpoints, and minimises over all that are free.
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
