"""What a solver is given and what it hands back. Solvers see flat vectors and callables, never data."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Protocol, TypeAlias

import numpy as np

from mlsgd_cli.core.block import Flags, Floats

Progress: TypeAlias = Callable[[int, float], None]


class Stop(Enum):
    TOLERANCE = "tolerance"
    PRECISION = "precision"  # No step lowers the objective any more in float64.
    MAX_ITER = "maxIter"
    CONSTANT_LABEL = "constantLabel"


@dataclass(frozen=True)
class Solution:
    x: Floats
    history: list[float]
    iterations: int
    stop: Stop


class Problem(Protocol):
    """A smooth convex function plus `sum(l1 * |x|)`."""

    @property
    def l1(self) -> Floats | None: ...

    def smooth(self, x: Floats) -> tuple[float, Floats]:
        """The value and gradient of the smooth part."""


class Preconditioner(Protocol):
    def solve(self, vector: Floats, free: Flags | None) -> Floats:
        """An approximate inverse Hessian, restricted to the `free` coordinates, times a vector of those."""


@dataclass(frozen=True)
class Curvature:
    preconditioner: Preconditioner
    times: Callable[[Floats], Floats]  # The Hessian's product with a vector.
    in_memory: bool  # False when each product costs a pass over the data.


class CurvedProblem(Problem, Protocol):
    @property
    def curvature_cost(self) -> int:
        """About how many gradients one could take in the time of a Newton step; 0 if that time is negligible."""

    def curvature(self, x: Floats) -> Curvature: ...

    def known_curvature(self) -> Curvature:
        """The last curvature that was measured, wherever that was. It costs no pass."""


@dataclass(frozen=True)
class Point:
    x: Floats
    value: float  # With the L1 term.
    gradient: Floats  # Of the smooth part alone.


def l1_term(l1: Floats | None, x: Floats) -> float:
    return 0.0 if l1 is None else float(l1 @ np.abs(x))


def evaluate(problem: Problem, x: Floats) -> Point:
    value, gradient = problem.smooth(x)
    return Point(x, value + l1_term(problem.l1, x), gradient)


def soft_threshold(x: Floats, by: Floats) -> Floats:
    return x - np.clip(x, -by, by)


def negligible(tol: float, history: list[float]) -> float:
    """The fall in the objective that counts as none. The floor ends fits whose objective tends to zero."""
    return tol * max(abs(history[-1]), 1e-4 * abs(history[0]))
