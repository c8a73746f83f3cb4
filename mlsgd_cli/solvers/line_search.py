"""Backtracking along a path until the objective falls enough (Armijo's rule)."""

import math
from collections.abc import Callable

from mlsgd_cli.core.block import Floats
from mlsgd_cli.solvers.problem import Point, Problem, evaluate

_SUFFICIENT_SHARE = 1e-4
_ROUNDING = 2e-16
_MOST_TRIALS = 40


def backtrack(problem: Problem, start: Point, path: Callable[[float], Floats], slope: float) -> Point | None:
    """The first good point on `path(step)` from step 1 down, or None if no gain is large enough to be seen."""
    step = 1.0
    for _ in range(_MOST_TRIALS):
        if not -slope * step > _ROUNDING * abs(start.value):
            return None
        trial = evaluate(problem, path(step))
        change = trial.value - start.value
        if change <= _SUFFICIENT_SHARE * step * slope:
            return trial
        parabola_minimum = -slope * step / (2 * (change - slope * step)) if math.isfinite(change) else 0.0
        step *= min(max(parabola_minimum, 0.1), 0.5)
    return None
