"""What a solver is given and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, Protocol, TypeAlias

from mlsgd_cli.data import Floats, Ints
from mlsgd_cli.solvers.curvature import Curvature
from mlsgd_cli.solvers.penalty import Penalty

FINEST_TOL = 1e-9  # Rounding in the slopes hides what is left below this share of the objective.


class Stop(Enum):
    TOLERANCE = "tolerance"
    PRECISION = "precision"  # No step lowers the objective any more in float64.
    CONSTANT_LABEL = "constantLabel"
    MAX_ITER = "maxIter"
    STALLED = "stalled"  # No step helps, though the slope says that the optimum is elsewhere.

    @property
    def is_converged(self) -> bool:
        return self not in (Stop.MAX_ITER, Stop.STALLED)


@dataclass(frozen=True)
class Solution:
    x: Floats
    history: list[float]  # The objective at the start and after each iteration.
    stop: Stop
    curvature: Curvature | None = None  # The last that was used. A fit nearby can start from it.

    @property
    def iterations(self) -> int:
        return len(self.history) - 1


class Loss(Protocol):
    """The convex function that is minimised beside a penalty."""

    def smooth(self, x: Floats) -> tuple[float, Floats]:
        """The value and the gradient."""

    @property
    def curvature_cost(self) -> int:
        """About how many gradients one could take in the time of a Newton step; 0 if that time is negligible."""

    def curvature(self, x: Floats) -> Curvature: ...

    def hessian(self, x: Floats, chosen: Ints, passes: int) -> Floats | None:
        """The whole Hessian of the `chosen` coefficients, which ascend. None if it costs more than so many passes."""

    def sampled(self, x: Floats, fraction: float, seed: int, draw: int) -> tuple[float, Floats] | None:
        """The value and gradient on the mini-batch numbered `draw`, or None if that is empty."""

    def rounded(self, width: float) -> "Loss":
        """The loss with its corner rounded over this distance. Only a loss with a corner has it."""

    def true_value_and_gap(self, x: Floats) -> tuple[float, float]:
        """A rounded loss's value with its corner restored, and the most that the rounding costs."""


@dataclass(frozen=True)
class Point:
    x: Floats
    value: float  # With the whole penalty.
    gradient: Floats  # With L2, and without L1.


class Problem(NamedTuple):
    loss: Loss
    penalty: Penalty

    def at(self, x: Floats) -> Point:
        return self.penalised(x, *self.loss.smooth(x))

    def penalised(self, x: Floats, value: float, gradient: Floats) -> Point:
        """The point `x`, given the loss's own value and gradient there."""
        shrinkage = self.penalty.l2 * x
        return Point(x, value + float(shrinkage @ x) / 2 + self.penalty.l1_term(x), gradient + shrinkage)

    def slope(self, point: Point) -> Floats:
        return self.penalty.pseudo_gradient(point.x, point.gradient)


def ignore_progress(iteration: int, value: float) -> None:
    pass


@dataclass(frozen=True)
class Stopping:
    """When a solver stops. `history` is always the objective at the start and after each iteration."""

    max_iter: int
    tol: float
    progress: Callable[[int, float], None] = ignore_progress
    # A few huge cells can own a coefficient's curvature. Steps along it then gain next to nothing, however far away
    # the optimum is. For such coefficients this is the inverse of the other rows' curvature, and for the rest 0.
    bulk_inverse_curvature: Floats | None = None
    largest_objective: float = float("inf")  # The tolerance is a share of the objective, or of this if it is less.
    constant_loss: float = float("inf")  # The loss of the best constant model, if the fit starts from another.
    low_enough: float = -float("inf")  # An objective at which the solver gives up its search for the optimum.

    def should_continue(self, history: list[float]) -> bool:
        return len(history) <= self.max_iter and not history[-1] < self.low_enough

    def negligible(self, history: list[float], tol: float | None = None) -> float:
        """The fall in the objective that counts as none. The floor ends fits whose objective tends to zero."""
        floor = 1e-4 * min(abs(history[0]), self.constant_loss)
        size = min(max(abs(history[-1]), floor), self.largest_objective)
        return (self.tol if tol is None else tol) * size

    def allowed(self, history: list[float], tol: float | None = None) -> float:
        """How far above the optimum a fit may end."""
        return max(self.negligible(history, tol), self.negligible(history, FINEST_TOL))

    def hidden_gain(self, slope: Floats) -> float:
        """What a Newton step would gain from this slope, if no huge cell stood in the way."""
        return 0.0 if self.bulk_inverse_curvature is None else float((self.bulk_inverse_curvature * slope) @ slope) / 2


Solver: TypeAlias = Callable[[Loss, Penalty, Floats, Stopping, Curvature | None], Solution]
