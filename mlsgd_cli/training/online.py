"""Learning from one batch at a time.

The loss of all earlier rows is kept as a quadratic: its value, slope and curvature at the present weights. Each batch
is fitted together with it, and then added to it. For least squares on narrow data this is exact.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mlsgd_cli.core import InputError, Reporter
from mlsgd_cli.data import Floats, SlotRules, Summable
from mlsgd_cli.families.kinked import STAND_IN_WIDTH, Kinked
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.matrix import Block, Moments
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.solvers.problem import Solution, Stopping
from mlsgd_cli.training.fit import Fit
from mlsgd_cli.training.methods import method_of, warn_about_fixed_steps
from mlsgd_cli.training.objective import Objective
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
    squares: Floats  # Each column's weighted sum of squares.
    filled: Floats  # The weight of each column's cells that are not zero.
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


class InitialFit(NamedTuple):
    coefficients: Coefficients
    spreads: Floats  # 0 where unknown.
    rows: int | None


class BatchUpdate:
    def __init__(self, data: Summable[Block], width: int, params: FitParams, rules: SlotRules) -> None:
        self._data, self._params, self._rules = data, params, rules
        self._loss = family_of(params)
        if isinstance(self._loss, Kinked) and method_of(params, self._loss).seeks_optimum:
            self._loss = self._loss.rounded(STAND_IN_WIDTH)  # A sharp corner has no curvature to remember.
        self.method = method_of(params, self._loss)
        self.summary = summarise(data, width, self._loss, 0, gram=self.method.seeks_optimum)
        self._huge = self.summary.tails(data, exempt=rules.has_basis).with_huge_cells

    def first_learner(self, initial: InitialFit | None) -> Learner:
        scaling = self._fixed_scaling(initial)
        zeros = np.zeros(len(scaling.factor) + 1)
        start = scaling.from_model(*initial.coefficients) if initial else zeros
        # Least squares and the classifiers get there from zero as easily.
        if not (initial or self._loss.classifies or self._loss.is_quadratic) and self.summary.label.mean[0]:
            start = self._constant(scaling)
        flat = Quadratic(start, 0, zeros, np.diag(zeros) if self.summary.has_gram else zeros)
        learner = self._with_unit(Learner(scaling, flat, 0, start, zeros, zeros), 1.0)
        return self._with_rows_behind(initial, learner) if initial and self.method.seeks_optimum else learner

    def _constant(self, scaling: Scaling) -> Floats:
        is_known = scaling.fit_intercept and self.method.seeks_optimum
        return np.append(np.zeros_like(scaling.factor), self._loss.start(self.summary.label_sums) * is_known)

    def _with_unit(self, learner: Learner, trust: float) -> Learner:
        """Move the unit of a regression's rounded corner towards the size of its errors, by the share `trust`."""
        if not isinstance(self._loss, Kinked) or self._loss.classifies or not self.method.seeks_optimum:
            return learner
        error = float(np.median(self._data.aggregate(_typical_error, learner.coefficients)))
        return replace(learner, unit=learner.unit * (error / learner.unit) ** trust) if error else learner

    def _objective(self, learner: Learner, prior: Quadratic | None = None) -> Objective:
        objective = Objective(self._data, self.summary, learner.scaling, self._loss, prior=prior)
        return objective if learner.unit == 1 else objective.rounded(STAND_IN_WIDTH * learner.unit)

    def _typical_curvature(self, learner: Learner) -> float:
        if not self._loss.grows_exponentially:
            return 1 / learner.unit
        return float(self._loss.typical_curvature(learner.origin[-1:], float(self.summary.label.mean[0]))[0])

    def _fixed_scaling(self, initial: InitialFit | None) -> Scaling:
        """Scale as `train` does, except that a column that is constant today must be free to matter tomorrow."""
        scaling = Scaling.of(self.summary, self._params, self._rules)
        scaling = scaling.around(self._huge) if self.method.seeks_optimum else scaling
        factor = np.where(scaling.factor > 0, scaling.factor, 1 / np.maximum(np.abs(self.summary.features.mean), 1))
        if initial:
            is_scaled = self.method.seeks_optimum | (self._rules.is_scaled & self._params.standardization)
            factor = np.divide(1, initial.spreads, out=factor, where=is_scaled & (initial.spreads > 0))
        return replace(scaling, factor=factor)

    def _with_rows_behind(self, initial: InitialFit, learner: Learner) -> Learner:
        """Stand in for the rows behind a fitted model, as rows like this batch's that have it as their optimum."""
        summary, start = self.summary, learner.origin
        loss = self._mean_loss(learner, start, self._huge)
        penalty = learner.scaling.penalty(self._params, self._rules)
        slope = -penalty.l2 * start - (0 if penalty.l1 is None else penalty.l1 * np.sign(start))
        # A small batch says nothing about most directions, so it is blended with independent columns.
        trust = summary.rows / (summary.rows + len(start))
        typical = 1.0 if self._loss.is_quadratic else 0.1 * self._typical_curvature(learner)
        spread = Quadratic(start, 0, np.zeros_like(start), np.full_like(start, typical * (1 - trust)))
        weight = summary.weight / summary.rows * (initial.rows or summary.rows)
        past = (Quadratic(start, loss.value, slope, loss.hessian * trust) + spread).times(weight)
        return replace(learner, past=past, past_weight=weight)

    def _mean_loss(self, learner: Learner, x: Floats, huge: Tails) -> Quadratic:
        """Expand the batch's loss at `x`. Huge cells add no curvature: theirs is brief, and would pin a weight."""
        objective = ordinary = self._objective(learner)
        if len(huge.columns) and not self._loss.is_quadratic:
            ordinary = replace(objective, data=huge.ordinary_rows(self._data))
        return Quadratic(x, *objective.smooth(x), ordinary.curvature(x).blocks[0])

    def huge_cells(self, learner: Learner) -> Tails:
        """Find the cells that stand out in the batch or, if it is short, against the earlier rows."""
        if self.summary.rows >= _ROWS_TO_JUDGE_BY:
            return self._huge
        scaling = learner.scaling
        spread = np.sqrt(learner.sizes[:-1]) / scaling.factor
        is_known = learner.filled[:-1] >= _ROWS_TO_JUDGE_BY * self.summary.weight / self.summary.rows
        return far_cells(self._data, np.flatnonzero(is_known), scaling.centre[is_known], spread[is_known])

    def _solve(
        self, learner: Learner, tails: Tails, prior: Quadratic | None = None, total_over_batch: float = 1
    ) -> Solution:
        params, objective = self._params, self._objective(learner, prior)
        penalty = learner.scaling.penalty(params, self._rules).times(total_over_batch)
        typical = np.array([total_over_batch * self._typical_curvature(learner) / 4])
        inverse = learner.scaling.bulk_inverse_curvature(tails, typical)
        stopping = Stopping(params.max_iter, params.tol, bulk_inverse_curvature=inverse)
        if penalty.bounds:  # They can force a start so poor that its loss would loosen the tolerance.
            stopping = replace(stopping, constant_loss=objective.constant_loss)
        start = objective.better_start(*map(penalty.within_bounds, (learner.past.at, self._constant(learner.scaling))))
        return self.method.minimise(objective, penalty, start, stopping, None)

    def apply(self, learner: Learner, half_life: float | None, reporter: Reporter) -> tuple[Learner, Fit]:
        with np.errstate(over="ignore", invalid="ignore"):
            if self.method.seeks_optimum:
                learner, solution = self._with_earlier_rows(learner, half_life)
            else:
                solution = self._solve(learner, Tails.none())
                warn_about_fixed_steps(self._params, solution, reporter)
                learner = replace(learner, past=replace(learner.past, at=solution.x))
        if not all(np.isfinite(part).all() for part in (*vars(learner.past).values(), *learner.coefficients)):
            raise InputError("The batch holds values so large that the model would overflow.")
        fitted = learner.scaling.within_limits(learner.coefficients, self._rules)
        return learner, Fit(*fitted, solution.history, solution.iterations, solution.stop, self.method.name)

    def _with_earlier_rows(self, learner: Learner, half_life: float | None) -> tuple[Learner, Solution]:
        summary, scaling = self.summary, learner.scaling
        learner = self._with_unit(learner, summary.rows / (summary.rows + _ROWS_TO_JUDGE_BY))
        kept = 0.5 ** (summary.rows / half_life) if half_life else 1.0
        past, weight = learner.past.times(kept), learner.past_weight * kept + summary.weight
        features = Moments(summary.weight, summary.features.mean, summary.features.squares)
        huge = self.huge_cells(learner)
        squares = scaling.second_moments(features)
        # The prior goes by ordinary cells. Huge ones count a little, so that a lasting change of unit is followed.
        ordinary = (huge.spread * scaling.factor[huge.columns]) ** 2 * (1 + 10 * huge.huge / summary.rows)
        squares[huge.columns] = summary.weight * ordinary
        filled = np.append(self._data.aggregate(_filled), summary.weight)
        learner = replace(learner, squares=learner.squares + squares, filled=learner.filled + filled)
        # Everything is divided by the batch's weight, so the penalty grows with the rows that it stands against.
        total_over_batch = weight / summary.weight
        solution = self._solve(learner, huge, (past + self._prior(learner)).times(1 / summary.weight), total_over_batch)
        if not learner.past_weight and learner.unit != 1 and summary.rows >= _ROWS_TO_JUDGE_BY * len(past.at):
            for _ in range(2):  # The first unit came from a constant's errors, which are far too large.
                learner = self._with_unit(replace(learner, past=past.moved(solution.x)), 1.0)
                solution = self._solve(learner, huge, self._prior(learner).times(1 / summary.weight))
        past = self._mean_loss(learner, solution.x, huge).times(summary.weight) + past
        history = [value / total_over_batch for value in solution.history]
        return replace(learner, past=past, past_weight=weight), replace(solution, history=history)

    def _prior(self, learner: Learner) -> Quadratic:
        """Return a weak prior that keeps the weights finite while the rows are few, or all of one class.

        It goes by the size of each column's filled cells so far, of which the first batch may be a poor guide.
        """
        is_exact = self._loss.is_quadratic and learner.past.hessian.ndim == 2
        strength = (_EXACT_PRIOR_ROWS if is_exact else _PRIOR_ROWS) * self.summary.weight / self.summary.rows
        diagonal = strength * self._typical_curvature(learner) * learner.sizes
        return Quadratic(learner.origin, 0, np.zeros_like(learner.origin), diagonal)


def _typical_error(block: Block, at: Coefficients) -> list[float]:
    errors = np.abs(block.y - block.margins(*at)[0])[block.weight > 0]
    return [float(np.median(errors))] if len(errors) else []


def _filled(block: Block) -> Floats:
    return block.x.nonzero_weights(block.weight)
