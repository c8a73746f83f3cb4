"""Learning from one batch at a time.

The loss of all earlier rows is kept as a quadratic: its value, slope and curvature at the present weights. Each batch
is fitted together with it, and then added to it. For least squares on narrow data this is exact.
"""

from dataclasses import dataclass, replace

import numpy as np

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.core.dataset import Summable, View
from mlsgd_cli.core.errors import InputError
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.slots import SlotRules
from mlsgd_cli.families.kinked import STAND_IN_WIDTH, Kinked
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.matrix.block import Block
from mlsgd_cli.matrix.moments import Moments
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.solvers.problem import Solution, Stopping
from mlsgd_cli.training.fit import Fit
from mlsgd_cli.training.methods import method_of, warn_about_fixed_steps
from mlsgd_cli.training.objective import Objective
from mlsgd_cli.training.penalties import penalty_of, within_limits
from mlsgd_cli.training.prior import Quadratic
from mlsgd_cli.training.scaling import Coefficients, Scaling
from mlsgd_cli.training.summary import summarise
from mlsgd_cli.training.tails import Tails, far_cells

_ROWS_TO_JUDGE_BY = 20
_PRIOR_ROWS = 0.5
_EXACT_PRIOR_ROWS = 1e-6


@dataclass(frozen=True)
class Learner:
    """All that a stream knows of its rows. Vectors are in the solver's coordinates."""

    scaling: Scaling
    past: Quadratic  # Summed over the rows, after fading. Under --step-size only its point is kept up.
    past_weight: float
    origin: Floats  # Where the stream began, which a weak prior pulls towards.
    squares: Floats  # Each column's weighted sum of squares,
    filled: Floats  # and the weight of its cells that are not zero.
    unit: float = 1.0  # Of the margins, for a loss with a corner.

    @property
    def coefficients(self) -> Coefficients:
        return self.scaling.to_model(self.past.at)

    @property
    def sizes(self) -> Floats:
        """The mean square of each column's filled cells."""
        is_known = (self.squares > 0) & (self.filled > 0)
        return np.divide(self.squares, self.filled, out=np.ones_like(self.origin), where=is_known)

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

    def __init__(self, data: Summable[Block], width: int, params: FitParams, rules: SlotRules | None = None) -> None:
        self._data, self._params, self._rules = data, params, rules or SlotRules.plain(width)
        self._loss = family_of(params)
        if isinstance(self._loss, Kinked) and method_of(params, self._loss).seeks_optimum:
            self._loss = self._loss.rounded(STAND_IN_WIDTH)  # A sharp corner has no curvature to remember.
        self.method = method_of(params, self._loss)
        self.summary = summarise(data, width, self._loss, 0, gram=self.method.seeks_optimum)
        tails = self.summary.tails(data)
        self._huge = tails.only(tails.huge > 0)

    def first_learner(self, head: Head | None) -> Learner:
        scaling = self._fixed_scaling(head)
        zeros = np.zeros(len(scaling.factor) + 1)
        start = scaling.from_model(*head.coefficients) if head else zeros
        # Least squares and the classifiers get there from zero as easily.
        if not (head or self._loss.classifies or self._loss.is_quadratic) and self.summary.label.mean[0]:
            start = self._constant(scaling)
        flat = Quadratic(start, 0, zeros, np.diag(zeros) if self.summary.has_gram else zeros)
        learner = self._with_unit(Learner(scaling, flat, 0, start, zeros, zeros), 1.0)
        return self._standing_for(head, learner) if head and self.method.seeks_optimum else learner

    def _constant(self, scaling: Scaling) -> Floats:
        is_known = scaling.fit_intercept and self.method.seeks_optimum
        return np.append(np.zeros_like(scaling.factor), self._loss.start(self.summary.label_sums) * is_known)

    def _with_unit(self, learner: Learner, trust: float) -> Learner:
        """A regression's corner is rounded in proportion to its errors, which are only learned on the way."""
        if not isinstance(self._loss, Kinked) or self._loss.classifies or not self.method.seeks_optimum:
            return learner
        error = float(np.median(self._data.aggregate(_typical_error, learner.coefficients)))
        return replace(learner, unit=learner.unit * (error / learner.unit) ** trust) if error else learner

    def _objective(self, learner: Learner, prior: Quadratic | None = None) -> Objective:
        objective = Objective(self._data, self.summary, learner.scaling, self._loss, prior=prior)
        return objective if learner.unit == 1 else objective.rounded(STAND_IN_WIDTH * learner.unit)

    def _typical_curvature(self, learner: Learner) -> float:
        """The size of a row's second derivative."""
        if not self._loss.grows_exponentially:
            return 1 / learner.unit
        return float(self._loss.typical_curvature(learner.origin[-1:], float(self.summary.label.mean[0]))[0])

    def _fixed_scaling(self, head: Head | None) -> Scaling:
        """As in `train`, except that a column that is constant today must be free to matter tomorrow."""
        scaling = Scaling.of(self.summary, self._params, self._rules)
        scaling = scaling.around(self._huge) if self.method.seeks_optimum else scaling
        factor = np.where(scaling.factor > 0, scaling.factor, 1 / np.maximum(np.abs(self.summary.features.mean), 1))
        if head:
            is_scaled = self.method.seeks_optimum | (self._rules.is_scaled & self._params.standardization)
            factor = np.divide(1, head.spreads, out=factor, where=is_scaled & (head.spreads > 0))
        return replace(scaling, factor=factor)

    def _standing_for(self, head: Head, learner: Learner) -> Learner:
        """The rows behind a fitted model are gone. They are taken to be like this batch, with it as their optimum."""
        summary, start = self.summary, learner.origin
        loss, penalty = (
            self._mean_loss(learner, start, self._huge),
            penalty_of(self._params, learner.scaling, self._rules),
        )
        slope = -penalty.l2 * start - (0 if penalty.l1 is None else penalty.l1 * np.sign(start))
        # A small batch says nothing about most directions, so it is blended with independent columns.
        trust = summary.rows / (summary.rows + len(start))
        typical = 1.0 if self._loss.is_quadratic else 0.1 * self._typical_curvature(learner)
        spread = Quadratic(start, 0, np.zeros_like(start), np.full_like(start, typical * (1 - trust)))
        weight = summary.weight / summary.rows * (head.rows or summary.rows)
        past = (Quadratic(start, loss.value, slope, loss.hessian * trust) + spread).times(weight)
        return replace(learner, past=past, past_weight=weight)

    def _mean_loss(self, learner: Learner, x: Floats, huge: Tails) -> Quadratic:
        """A row with a huge cell curves its loss steeply but briefly. Kept as a quadratic, it would pin the weight."""
        objective = ordinary = self._objective(learner)
        if len(huge.columns) and not self._loss.is_quadratic:
            ordinary = replace(objective, data=View(self._data, huge.without_far_rows))
        return Quadratic(x, *objective.smooth(x), ordinary.curvature(x).blocks[0])

    def huge_cells(self, learner: Learner) -> Tails:
        """Those that stand out in the batch. A short batch is held against the earlier rows instead."""
        if self.summary.rows >= _ROWS_TO_JUDGE_BY:
            return self._huge
        scaling = learner.scaling
        spread = np.sqrt(learner.sizes[:-1]) / scaling.factor
        is_known = learner.filled[:-1] >= _ROWS_TO_JUDGE_BY * self.summary.weight / self.summary.rows
        return far_cells(self._data, np.flatnonzero(is_known), scaling.centre[is_known], spread[is_known])

    def _solve(
        self, learner: Learner, tails: Tails, prior: Quadratic | None = None, rows_per_row: float = 1
    ) -> Solution:
        params, objective = self._params, self._objective(learner, prior)
        penalty = penalty_of(params, learner.scaling, self._rules).times(rows_per_row)
        stopping = Stopping(
            params.max_iter,
            params.tol,
            bulk_inverse_curvature=learner.scaling.bulk_inverse_curvature(
                tails, np.array([rows_per_row * self._typical_curvature(learner) / 4])
            ),
        )
        if penalty.bounds:  # They can force a start so poor that its loss would loosen the tolerance.
            stopping = replace(stopping, constant_loss=objective.constant_loss)
        start = objective.better_start(*map(penalty.within_bounds, (learner.past.at, self._constant(learner.scaling))))
        return self.method.minimise(objective, penalty, start, stopping, None)

    def teach(self, learner: Learner, half_life: float | None, reporter: Reporter) -> tuple[Learner, Fit]:
        with np.errstate(over="ignore", invalid="ignore"):
            if self.method.seeks_optimum:
                learner, solution = self._with_the_past(learner, half_life)
            else:
                solution = self._solve(learner, Tails.none())
                warn_about_fixed_steps(self._params, solution, reporter)
                learner = replace(learner, past=replace(learner.past, at=solution.x))
        if not all(np.isfinite(part).all() for part in (*vars(learner.past).values(), *learner.coefficients)):
            raise InputError("The batch holds values so large that the model would overflow.")
        return learner, Fit(
            *within_limits(learner.coefficients, self._rules, learner.scaling),
            solution.history,
            solution.iterations,
            solution.stop,
            self.method.name,
        )

    def _with_the_past(self, learner: Learner, half_life: float | None) -> tuple[Learner, Solution]:
        summary, scaling = self.summary, learner.scaling
        learner = self._with_unit(learner, summary.rows / (summary.rows + _ROWS_TO_JUDGE_BY))
        kept = 0.5 ** (summary.rows / half_life) if half_life else 1.0
        past, weight = learner.past.times(kept), learner.past_weight * kept + summary.weight
        features = Moments(summary.weight, summary.features.mean, summary.features.squares)
        huge, squares = self.huge_cells(learner), scaling.second_moments(features)
        # The prior goes by ordinary cells. Huge ones count a little, so that a lasting change of unit is followed.
        ordinary = (huge.spread * scaling.factor[huge.columns]) ** 2 * (1 + 10 * huge.huge / summary.rows)
        squares[huge.columns] = summary.weight * ordinary
        filled = np.append(self._data.aggregate(_filled), summary.weight)
        learner = replace(learner, squares=learner.squares + squares, filled=learner.filled + filled)
        # Everything is divided by the batch's weight, so the penalty grows with the rows that it stands against.
        rows_per_row = weight / summary.weight
        solution = self._solve(learner, huge, (past + self._prior(learner)).times(1 / summary.weight), rows_per_row)
        if not learner.past_weight and learner.unit != 1 and summary.rows >= _ROWS_TO_JUDGE_BY * len(past.at):
            for _ in range(2):  # The first unit came from a constant's errors, which are far too large.
                learner = self._with_unit(replace(learner, past=past.moved(solution.x)), 1.0)
                solution = self._solve(learner, huge, self._prior(learner).times(1 / summary.weight))
        past = self._mean_loss(learner, solution.x, huge).times(summary.weight) + past
        history = [value / rows_per_row for value in solution.history]
        return replace(learner, past=past, past_weight=weight), replace(solution, history=history)

    def _prior(self, learner: Learner) -> Quadratic:
        """Keeps the weights finite while the rows are few, or all of one class. It never fades, and is soon outweighed.

        It goes by the size of each column's filled cells so far, since the first batch may be a poor guide to that.
        """
        is_exact = self._loss.is_quadratic and learner.past.hessian.ndim == 2
        strength = (_EXACT_PRIOR_ROWS if is_exact else _PRIOR_ROWS) * self.summary.weight / self.summary.rows
        return Quadratic(
            learner.origin,
            0,
            np.zeros_like(learner.origin),
            strength * self._typical_curvature(learner) * learner.sizes,
        )


def _typical_error(block: Block, at: Coefficients) -> list[float]:
    errors = np.abs(block.y - block.margins(*at)[0])[block.weight > 0]
    return [float(np.median(errors))] if len(errors) else []


def _filled(block: Block) -> Floats:
    return block.x.nonzero_weights(block.weight)
