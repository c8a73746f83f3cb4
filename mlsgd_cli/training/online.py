"""Learning from one batch at a time.

The loss of all earlier rows is kept as a quadratic: its value, slope and curvature at the present weights. Each batch
is fitted together with it, and then added to it. For least squares on narrow data this is exact.
"""

from dataclasses import dataclass, replace

import numpy as np

from mlsgd_cli.core.block import Block, Floats, column_sums
from mlsgd_cli.core.dataset import Summable
from mlsgd_cli.core.errors import DataError
from mlsgd_cli.core.moments import Moments
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.fitting import FitParams
from mlsgd_cli.families import family_of
from mlsgd_cli.families.kinked import Kinked
from mlsgd_cli.solvers import tuned_sgd
from mlsgd_cli.solvers.problem import Solution
from mlsgd_cli.training.fit import Coefficients, fixed_steps
from mlsgd_cli.training.objective import Objective
from mlsgd_cli.training.scaling import Penalty, Scaling
from mlsgd_cli.training.summary import Summary, summarise

_HINGE_WIDTH = 0.2  # A sharp corner has no curvature to remember.
_PRIOR_ROWS = 0.5
_EXACT_PRIOR_ROWS = 1e-6


@dataclass(frozen=True)
class Quadratic:
    at: Floats
    value: float
    gradient: Floats
    hessian: Floats  # Square, or only the diagonal.

    def bent(self, move: Floats) -> Floats:
        return self.hessian @ move if self.hessian.ndim == 2 else self.hessian * move

    def moved(self, x: Floats) -> "Quadratic":
        """The same function, described at another point."""
        move = x - self.at
        bent = self.bent(move)
        return Quadratic(x, self.value + float(move @ (self.gradient + bent / 2)), self.gradient + bent, self.hessian)

    def times(self, factor: float) -> "Quadratic":
        return Quadratic(self.at, self.value * factor, self.gradient * factor, self.hessian * factor)

    def __add__(self, other: "Quadratic") -> "Quadratic":
        other = other.moved(self.at)
        hessian = np.diag(other.hessian) if other.hessian.ndim < self.hessian.ndim else other.hessian
        return Quadratic(self.at, self.value + other.value, self.gradient + other.gradient, self.hessian + hessian)


@dataclass(frozen=True)
class Learner:
    """All that a stream knows of its rows. Vectors are in the solver's coordinates."""

    scaling: Scaling
    past: Quadratic  # Summed over the rows, after fading. Under --step-size only its point is kept up.
    past_weight: float
    origin: Floats  # Where the stream began, which a weak prior pulls towards.
    squares: Floats  # Each column's weighted sum of squares,
    filled: Floats  # and the weight of its cells that are not zero.

    @property
    def coefficients(self) -> Coefficients:
        return self.scaling.to_model(self.past.at)

    def with_classes_swapped(self) -> "Learner":
        past = replace(self.past, at=-self.past.at, gradient=-self.past.gradient)
        return replace(self, past=past, origin=-self.origin)


@dataclass(frozen=True)
class Head:
    """A fitted model for a stream to start from."""

    coefficients: Coefficients
    spreads: Floats  # 0 where unknown.
    rows: int | None


class Lesson:
    """One batch, ready to be learned."""

    def __init__(self, data: Summable[Block], width: int, params: FitParams) -> None:
        self._data, self._params = data, params
        self._loss = family_of(params)
        self.summary = summarise(data, width, self._loss, 0, gram=params.step_size is None)
        if isinstance(self._loss, Kinked) and params.step_size is None:
            self._loss = self._loss.rounded(_HINGE_WIDTH)

    def first_learner(self, head: Head | None) -> Learner:
        scaling = _fixed_scaling(self.summary, self._params, head)
        zeros = np.zeros(len(scaling.factor) + 1)
        start = scaling.from_model(*head.coefficients) if head else zeros
        is_full = self.summary.features.scatter.ndim == 2
        learner = Learner(
            scaling, Quadratic(start, 0, zeros, np.diag(zeros) if is_full else zeros), 0, start, zeros, zeros
        )
        return self._standing_for(head, learner) if head and self._params.step_size is None else learner

    def _standing_for(self, head: Head, learner: Learner) -> Learner:
        """The rows behind a fitted model are gone. They are taken to be like this batch, with it as their optimum."""
        summary, start = self.summary, learner.origin
        loss, penalty = self._mean_loss(learner.scaling, start), Penalty.of(self._params, learner.scaling, 1)
        slope = -penalty.l2 * start - (0 if penalty.l1 is None else penalty.l1 * np.sign(start))
        # A small batch says nothing about most directions, so it is blended with independent columns.
        trust = summary.rows / (summary.rows + len(start))
        bend = 1.0 if self._loss.is_quadratic else 0.1
        spread = Quadratic(start, 0, np.zeros_like(start), np.full_like(start, bend * (1 - trust)))
        weight = summary.weight / summary.rows * (head.rows or summary.rows)
        past = (Quadratic(start, loss.value, slope, loss.hessian * trust) + spread).times(weight)
        return replace(learner, past=past, past_weight=weight)

    def _objective(self, scaling: Scaling, params: FitParams) -> Objective:
        return Objective(self._data, self.summary, scaling, self._loss, np.ones(1), params)

    def _mean_loss(self, scaling: Scaling, x: Floats) -> Quadratic:
        objective = self._objective(scaling, replace(self._params, reg_param=0))
        return Quadratic(x, *objective.smooth(x), objective.loss_hessian(x)[0])

    def teach(self, learner: Learner, half_life: float | None, reporter: Reporter) -> tuple[Learner, Solution]:
        with np.errstate(over="ignore", invalid="ignore"):
            if self._params.step_size is None:
                learner, solution = self._with_the_past(learner, half_life)
            else:
                objective = self._objective(learner.scaling, self._params)
                solution = fixed_steps(objective, learner.past.at, self._params, reporter, _unwatched)
                learner = replace(learner, past=replace(learner.past, at=solution.x))
        if not all(np.isfinite(part).all() for part in (*vars(learner.past).values(), *learner.coefficients)):
            raise DataError("The batch holds values so large that the model would overflow.")
        return learner, solution

    def _with_the_past(self, learner: Learner, half_life: float | None) -> tuple[Learner, Solution]:
        summary, scaling, params = self.summary, learner.scaling, self._params
        kept = 0.5 ** (summary.rows / half_life) if half_life else 1.0
        past, weight = learner.past.times(kept), learner.past_weight * kept + summary.weight
        features = Moments(summary.weight, summary.features.mean, summary.features.squares)
        learner = replace(
            learner,
            squares=learner.squares + scaling.second_moments(features),
            filled=learner.filled + np.append(self._data.aggregate(_filled), summary.weight),
        )
        # Everything is divided by the batch's weight, so the penalty grows with the rows that it stands against.
        rows_per_row = weight / summary.weight
        objective = _BesideThePast(
            self._data,
            summary,
            scaling,
            self._loss,
            np.ones(1),
            replace(params, reg_param=params.reg_param * rows_per_row),
        )
        objective.past = (past + self._prior(learner)).times(1 / summary.weight)
        solution = tuned_sgd.minimise(
            objective, past.at, params.mini_batch_fraction, params.max_iter, params.tol, _unwatched
        )
        past = self._mean_loss(scaling, solution.x).times(summary.weight) + past
        history = [value / rows_per_row for value in solution.history]
        return replace(learner, past=past, past_weight=weight), replace(solution, history=history)

    def _prior(self, learner: Learner) -> Quadratic:
        """Keeps the weights finite while the rows are few, or all of one class. It never fades, and is soon outweighed.

        It goes by the size of each column's filled cells so far, since the first batch may be a poor guide to that.
        """
        is_exact = self._loss.is_quadratic and learner.past.hessian.ndim == 2
        strength = (_EXACT_PRIOR_ROWS if is_exact else _PRIOR_ROWS) * self.summary.weight / self.summary.rows
        is_known = (learner.squares > 0) & (learner.filled > 0)
        sizes = np.divide(learner.squares, learner.filled, out=np.ones_like(learner.origin), where=is_known)
        return Quadratic(learner.origin, 0, np.zeros_like(sizes), strength * sizes)


class _BesideThePast(Objective):
    past: Quadratic

    def _mean(self, x: Floats, weight: float, loss: float, sums: Floats, totals: Floats) -> tuple[float, Floats]:
        (value, gradient), past = super()._mean(x, weight, loss, sums, totals), self.past.moved(x)
        return value + past.value, gradient + past.gradient

    def loss_hessian(self, x: Floats | None) -> Floats:
        return super().loss_hessian(x) + self.past.hessian

    def _hessian_times(self, x: Floats, vector: Floats) -> Floats:
        return super()._hessian_times(x, vector) + self.past.bent(vector)


def _fixed_scaling(summary: Summary, params: FitParams, head: Head | None) -> Scaling:
    """As in `train`, except that a column that is constant today must be free to matter tomorrow."""
    scaling = Scaling.of(summary, params)
    factor = np.where(scaling.factor > 0, scaling.factor, 1 / np.maximum(np.abs(summary.features.mean), 1))
    if head and (params.standardization or params.step_size is None):
        factor = np.divide(1, head.spreads, out=factor, where=head.spreads > 0)
    return replace(scaling, factor=factor)


def _filled(block: Block) -> Floats:
    sums: Floats = column_sums(block.x != 0, block.weight[None])[0]
    return sums


def _unwatched(iteration: int, value: float) -> None:
    pass
