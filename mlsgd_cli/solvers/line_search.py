"""Line searches: one that goes by the objective's value, and one that goes by its slope."""

import math
from collections.abc import Callable

from mlsgd_cli.data import Floats
from mlsgd_cli.solvers.problem import Point, Problem

_SUFFICIENT_SHARE = 1e-4
_ROUNDING = 2e-16
_MOST_TRIALS = 40
_MOST_SLOPE_TRIALS = 120


def backtrack(start: Point, path: Callable[[float], Point], slope: float) -> Point | None:
    """The first point on `path(step)`, from step 1 down, that meets Armijo's rule. None if no gain can be seen."""
    step = 1.0
    for _ in range(_MOST_TRIALS):
        if not -slope * step > _ROUNDING * abs(start.value):
            return None
        trial = path(step)
        change = trial.value - start.value
        if change <= _SUFFICIENT_SHARE * step * slope:
            return trial
        parabola_minimum = -slope * step / (2 * (change - slope * step)) if math.isfinite(change) else 0.0
        step *= min(max(parabola_minimum, 0.1), 0.5)
    return None


def follow_slope(problem: Problem, start: Point, end: Floats) -> Point | None:
    """Go to where the objective stops falling on the line to `end`, be that far short of it or far beyond.

    The loss of a row with a huge cell is very steep on one side and flat on the other. The gains beside it are too
    small to show in the objective's value, so this brackets the place where the slope changes its sign.
    """
    penalty, move = problem.penalty, end - start.x

    def trial(step: float) -> tuple[Point, float]:
        x = end if step == 1 else start.x + step * move
        point = problem.at(penalty.within_bounds(x) if step <= 1 else penalty.confined(x, end, -move))
        slope = float(problem.slope(point) @ (move * ~penalty.at_breakpoint(point.x)))
        is_higher = not point.value <= start.value + 1e3 * _ROUNDING * abs(start.value)
        return point, math.inf if is_higher or math.isnan(slope) else slope

    first = float(problem.slope(start) @ move)
    if not first < 0:
        return None
    best = None
    short, long = 0.0, math.inf  # The bracket: steps that are known to fall short, and to go too far.
    step = 1.0
    for _ in range(_MOST_SLOPE_TRIALS):
        point, slope = trial(step)
        if abs(slope) <= -first * (0.1 if step == 1 else 0.5) and step <= 1:
            return point
        if slope < 0:
            best, short = point, step
        else:
            long = step
        if short >= 1 and long < math.inf:
            break
        if long == math.inf:
            step = 4 * short
        elif short:
            step = (short + long) / 2
        else:
            step = long * min(long, 0.1) ** 0.5
        if step in (short, long):
            break
    return best
