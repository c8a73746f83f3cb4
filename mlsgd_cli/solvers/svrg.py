"""Variance-reduced mini-batch steps (Johnson and Zhang, 2013) after a full one, kept if they lower the objective."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.solvers.curvature import Preconditioner
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import Loss, Point, Problem

_MOST_MINI_BATCHES = 10


@dataclass(frozen=True)
class MiniBatches:
    fraction: float
    seed: int

    def __call__(
        self, loss: Loss, penalty: Penalty, anchor: Point, preconditioner: Preconditioner, steps: int, failures: int
    ) -> Point | None:
        """A better point than `anchor`, or None. Each of a fit's `steps` draws new rows; `failures` halve the rate."""
        x = anchor.x
        rate = 0.5 ** (1 + failures)
        count = min(round(1 / self.fraction), _MOST_MINI_BATCHES)
        for draw in range(steps * count + 1, (steps + 1) * count + 1):
            here, there = (loss.sampled(where, self.fraction, self.seed, draw) for where in (x, anchor.x))
            if here and there:
                slope = penalty.pseudo_gradient(x, anchor.gradient + here[1] - there[1] + penalty.l2 * (x - anchor.x))
                free = ~penalty.at_breakpoint(x) | (slope != 0)
                move = np.zeros_like(x)
                move[free] = preconditioner.solve(slope[free], free)
                x = penalty.confined(x - rate * move, x, slope)
        trial = Problem(loss, penalty).at(x)
        return trial if trial.value < anchor.value else None
