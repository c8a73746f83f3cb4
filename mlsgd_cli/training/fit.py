"""From blocks and settings to coefficients."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlsgd_cli.core.block import Block, Floats, Ints
from mlsgd_cli.core.dataset import Summable, View
from mlsgd_cli.core.errors import DataError, counted
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.core.settings.fitting import FitParams
from mlsgd_cli.families import family_of
from mlsgd_cli.families.kinked import Kinked
from mlsgd_cli.solvers import lbfgs, mllib_sgd, tuned_sgd
from mlsgd_cli.solvers.owlqn import MEMORY
from mlsgd_cli.solvers.problem import Progress, Solution, Stop, evaluate
from mlsgd_cli.training.objective import Objective
from mlsgd_cli.training.scaling import Penalty, Scaling
from mlsgd_cli.training.summary import has_gram, summarise

Coefficients = tuple[Floats, Floats]  # K x d, and K intercepts.


@dataclass(frozen=True)
class Fit:
    coefficients: Floats
    intercepts: Floats
    history: list[float]
    iterations: int
    stop: Stop


def memory_needed(width: int, classes: int, params: FitParams) -> tuple[int, int]:
    """Bytes for the solver's own vectors, and for one block's sums."""
    vector = 8 * (width + 1) * (classes if family_of(params, classes).is_multinomial else 1)
    if params.step_size is not None:
        return 12 * vector, 3 * vector
    curvature = vector * width if has_gram(width, classes) else 2 * vector
    return (4 * MEMORY + 20) * vector + 6 * curvature, 2 * curvature


class Trainer:
    """Fits one dataset, under as many penalties as asked. `classes` is 0 for regression."""

    def __init__(self, data: Summable[Block], width: int, classes: int, params: FitParams, reporter: Reporter) -> None:
        self._params, self._reporter = params, reporter
        self._family = family = family_of(params, classes)
        self.summary = summarise(data, width, family, classes, gram=params.step_size is None)
        self.scaling = Scaling.of(self.summary, params)
        self.multinomial = family.is_multinomial
        self._rows = classes if self.multinomial else 1
        self._label_spread = float(self.summary.deviation(self.summary.label)[0])
        # An absent class has no finite optimum. It is left out, and gets the probability 0 that the fit would tend to.
        present = self.summary.label_sums > 0
        self._fitted_rows = (
            np.flatnonzero(present) if self.multinomial and params.fit_intercept else np.arange(self._rows)
        )
        if len(self._fitted_rows) < self._rows:
            data = View(data, partial(_renumbered, np.maximum(np.cumsum(present) - 1, 0)))
        self._blank, bends = self._without_coefficients()
        self._objective = Objective(data, self.summary, self.scaling, family, bends, params)

    def _without_coefficients(self) -> tuple[Floats, Floats]:
        """The best point whose coefficients are all zero, and the loss's second derivative there."""
        params, rows = self._params, len(self._fitted_rows)
        intercepts = np.zeros(rows)
        if params.fit_intercept and params.step_size is None and self._label_spread:
            intercepts = self._family.start(self.summary.label_sums)[self._fitted_rows]
        bends = self._family.typical_bend(intercepts, float(self.summary.label.mean[0]))
        return np.column_stack([np.zeros((rows, len(self.scaling.factor))), intercepts]).ravel(), bends

    def useful_penalties(self, elastic_net_param: float) -> tuple[float, float]:
        """The ends of a path of regParam. The top one zeroes every coefficient, or under ridge nearly so."""
        objective = self._objective
        objective.penalty = Penalty.of(
            replace(self._params, reg_param=1, elastic_net_param=1), self.scaling, objective.rows
        )
        assert objective.l1 is not None
        slopes, penalised = np.abs(objective.smooth(self._blank)[1]), objective.l1 > 0
        lasso = float((slopes[penalised] / objective.l1[penalised]).max(initial=0))
        # An L1 strength is in the label's units. The L2 strength of sgd is not.
        ridge = lasso / self._family.label_unit(self._label_spread) if self._params.solver == "sgd" else lasso
        highest = lasso / elastic_net_param if elastic_net_param >= 0.01 else 100 * ridge
        depth = 1e-4 if self.summary.rows > len(self.scaling.factor) else 1e-3
        scales = [lasso] * (elastic_net_param > 0) + [ridge] * (elastic_net_param < 1)
        return highest * (1 + 1e-9), depth * min(scales)  # The margin outweighs rounding in the slopes.

    def fit(self, params: FitParams, initial: Coefficients | None = None) -> Fit:
        """`params` may differ from the trainer's own in the penalty alone."""
        if not self._label_spread:
            self._reporter.warn(
                "Every training row has the same label, so there is nothing to learn from the features."
            )
            if params.fit_intercept and params.step_size is None:
                return self._constant_fit()
        # spark.ml fits a label divided by its deviation, which shows in the L2 term and in the objective it reports.
        unit = self._family.label_unit(self._label_spread) if params.solver == "lbfgs" else 1.0
        self._objective.penalty = Penalty.of(params, self.scaling, self._objective.rows, unit)

        def progress(iteration: int, value: float) -> None:
            self._reporter.progress("Fitting", iteration, params.max_iter, f"objective {value / unit**2:.8g}")

        with np.errstate(over="ignore", invalid="ignore"):
            solution = self._solve(params, self._start(initial), progress)
        coefficients, intercepts = self._all_rows(solution.x)
        history = [value / unit**2 for value in solution.history]
        return Fit(coefficients, intercepts, history, solution.iterations, solution.stop)

    def _start(self, initial: Coefficients | None) -> Floats:
        if initial is None or not np.isfinite(initial[1][self._fitted_rows]).all():
            return self._blank
        start = self.scaling.from_model(*(part[self._fitted_rows] for part in initial)).reshape(
            self._objective.rows, -1
        )
        return (start - start.mean(axis=0) if self.multinomial and self._objective.l1 is None else start).ravel()

    def _solve(self, params: FitParams, start: Floats, progress: Progress) -> Solution:
        objective, limits = self._objective, (params.max_iter, params.tol, progress)
        if params.solver == "lbfgs":
            return lbfgs.minimise(objective, start, *limits)
        if params.step_size is not None:
            return fixed_steps(objective, start, params, self._reporter, progress)
        if not isinstance(self._family, Kinked):
            return tuned_sgd.minimise(objective, start, params.mini_batch_fraction, *limits)
        kink = tuned_sgd.Kink(objective.set_hinge_width, objective.hinge_and_gap)
        return tuned_sgd.minimise_kinked(objective, kink, start, params.mini_batch_fraction, *limits)

    def _all_rows(self, point: Floats) -> Coefficients:
        coefficients, intercepts = np.zeros((self._rows, len(self.scaling.factor))), np.full(self._rows, -np.inf)
        coefficients[self._fitted_rows], fitted = self.scaling.to_model(point)
        intercepts[self._fitted_rows] = fitted - fitted.mean() if self.multinomial else fitted
        return coefficients + 0.0, intercepts + 0.0  # Adding zero clears the sign of -0.0.

    def _constant_fit(self) -> Fit:
        intercepts = self._family.best_constant(self.summary.label_sums)
        return Fit(np.zeros((self._rows, len(self.scaling.factor))), intercepts, [0.0], 0, Stop.CONSTANT_LABEL)


def fixed_steps(
    objective: Objective, start: Floats, params: FitParams, reporter: Reporter, progress: Progress
) -> Solution:
    """MLlib's rule, with its warnings, a final value for the history, and a refusal to hand back a diverged fit."""
    assert params.step_size is not None
    if params.mini_batch_fraction < 1 and params.tol > 0:
        reporter.warn(
            "With --mini-batch-fraction below 1, sampling noise can trip the stopping test. --tol 0 turns it off."
        )
    if params.max_iter * params.mini_batch_fraction < 1:
        reporter.warn("--max-iter times --mini-batch-fraction is below 1, so some rows are never used.")
    rule = mllib_sgd.MllibRule(params.step_size, params.max_iter, params.tol)
    solution = mllib_sgd.descend(objective.sampled, objective.l1, start, rule, progress)
    final = evaluate(objective, solution.x).value
    if not math.isfinite(final) or (solution.history and _has_blown_up(objective, start, solution, final)):
        raise DataError(
            f"Gradient descent diverged: the objective went from {solution.history[0]:.6g} to {final:.6g}. "
            "Lower --step-size, or leave it out to have the steps worked out."
        )
    if solution.stop is Stop.MAX_ITER and (empty := params.max_iter - solution.iterations):
        reporter.warn(f"{counted(empty, 'iteration')} drew no rows. Raise --mini-batch-fraction.")
    return replace(solution, history=[*solution.history, final])


def _has_blown_up(objective: Objective, start: Floats, solution: Solution, final: float) -> bool:
    """Whether the fit ends far above both its start and a model of zeros. Bounded slopes diverge without overflow."""
    if final <= solution.history[0]:
        return False
    return final > 2 * max(evaluate(objective, x).value for x in (start, np.zeros_like(start)))


def _renumbered(numbers: Ints, block: Block) -> Block:
    return replace(block, y=numbers[block.y.astype(np.intp)].astype(np.float64))
