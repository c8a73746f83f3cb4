"""MLlib's GradientDescent: a given step size that falls with the square root of the iteration."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.block import Floats
from mlsgd_cli.solvers.problem import Progress, Solution, Stop, l1_term, soft_threshold


@dataclass(frozen=True)
class MllibRule:
    step_size: float
    max_iter: int
    tol: float


def descend(
    sampled: Callable[[Floats, int], tuple[float, Floats] | None],
    l1: Floats | None,
    start: Floats,
    rule: MllibRule,
    progress: Progress,
) -> Solution:
    """`sampled(x, iteration)` is the smooth part on that iteration's mini-batch, or None if the batch is empty.

    The history holds the objective before each update. It ends early on a value that is not finite.
    """
    x, history = start, list[float]()
    for iteration in range(1, rule.max_iter + 1):
        if (found := sampled(x, iteration)) is None:
            continue
        value, gradient = found
        history.append(value + l1_term(l1, x))
        progress(iteration, history[-1])
        if not math.isfinite(history[-1]):
            break
        rate = rule.step_size / math.sqrt(iteration)
        previous, x = x, x - rate * gradient
        if l1 is not None:
            x = soft_threshold(x, rate * l1)
        if len(history) > 1 and np.linalg.norm(x - previous) < rule.tol * max(float(np.linalg.norm(x)), 1.0):
            return Solution(x, history, len(history), Stop.TOLERANCE)
    return Solution(x, history, len(history), Stop.MAX_ITER)
