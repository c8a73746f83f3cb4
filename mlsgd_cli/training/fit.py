"""From blocks and settings to coefficients."""

from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mlsgd_cli.core import Reporter
from mlsgd_cli.data import Floats, Ints, SlotRules, Summable, View
from mlsgd_cli.families.family import Family
from mlsgd_cli.families.kinked import Kinked
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.matrix import Block, Moments
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.solvers.curvature import Curvature
from mlsgd_cli.solvers.owlqn import MEMORY
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.solvers.problem import Problem, Stop, Stopping
from mlsgd_cli.training.coordinates import Coordinates
from mlsgd_cli.training.dependence import Dependence
from mlsgd_cli.training.heavy import HeavyColumns
from mlsgd_cli.training.methods import method_of, warn_about_fixed_steps
from mlsgd_cli.training.objective import Objective
from mlsgd_cli.training.scaling import Coefficients, Scaling
from mlsgd_cli.training.summary import has_gram, summarise
from mlsgd_cli.training.tails import Tails


class Fit(NamedTuple):
    coefficients: Floats
    intercepts: Floats
    history: list[float]
    iterations: int
    stop: Stop
    method: str
    dependence: Dependence | None = None


def memory_needed(width: int, classes: int, params: FitParams) -> tuple[int, int]:
    """Return the bytes for the solver's own vectors, and for one block's sums."""
    family = family_of(params, classes)
    vector = 8 * (width + 1) * (classes if family.is_multinomial else 1)
    if not method_of(params, family).seeks_optimum:
        return 12 * vector, 3 * vector
    # The heavy columns' correlations fit into the room that each thread had for parsing.
    curvature = vector * width if has_gram(width, classes) else 2 * vector
    return (4 * MEMORY + 20) * vector + 6 * curvature, 2 * curvature


class Trainer:
    """Fits one dataset, under as many penalties as asked. `classes` is 0 for regression."""

    def __init__(
        self,
        data: Summable[Block],
        width: int,
        classes: int,
        params: FitParams,
        reporter: Reporter,
        rules: SlotRules | None = None,
        family: Family | None = None,  # In place of the one that `params` name.
    ) -> None:
        self._params, self._reporter = params, reporter
        self._rules = rules or SlotRules.plain(width)
        self._family = family = family or family_of(params, classes)
        self._coordinates = Coordinates(self._rules.bases)
        self._blocks, data = data, self._coordinates.view(data)
        self.summary = summarise(data, width, family, classes, gram=method_of(params, family).seeks_optimum)
        self.tails = self.summary.tails(data, exempt=self._rules.has_basis)
        self.label_tail = Tails.none() if classes else self.summary.label_tail(data)
        self._label_spread = float(self.summary.deviation(self.summary.label)[0])
        ordinary_spread = float(self.label_tail.spread[0]) if len(self.label_tail.columns) else self._label_spread
        self._margin_unit = family.label_unit(ordinary_spread)
        has_wide_bases = bool(self._rules.bases) and not self.summary.has_gram
        self.method = method_of(params, family, self._margin_unit, has_wide_bases=has_wide_bases)
        self.scaling = Scaling.of(self.summary, params, self._rules)
        if self.method.seeks_optimum:
            self.scaling = self.scaling.around(self.tails)
        else:
            self.tails = self.tails.with_huge_cells
        self._rows = classes if family.is_multinomial else 1
        self._is_constant = not self._label_spread and bool(classes or not self.summary.offset_blocks)
        # An absent class has no finite optimum. It is left out, and gets the probability 0 that the fit would tend to.
        present = self.summary.label_sums > 0
        drops_absent = family.is_multinomial and params.fit_intercept
        self._fitted_rows = np.flatnonzero(present) if drops_absent else np.arange(self._rows)
        if len(self._fitted_rows) < self._rows:
            data = View(data, partial(_renumbered, np.maximum(np.cumsum(present) - 1, 0)))
        self._null_point, typical = self._without_coefficients()
        self._objective = Objective(data, self.summary, self.scaling, family, len(typical))
        self._typical_curvature = typical
        self._curvature: Curvature | None = None  # Each fit starts from the one that the last fit ended with.
        self._bulk_inverse_curvature = self.scaling.bulk_inverse_curvature(self.tails, typical)

    @cached_property
    def features(self) -> Moments:
        """The moments of the model's own features. The summary's are in the solver's coordinates."""
        return self._blocks.aggregate(_spreads) if self._rules.bases else self.summary.features

    def _without_coefficients(self) -> tuple[Floats, Floats]:
        """Return the best point whose coefficients are all zero, and the loss's second derivative there."""
        params, rows = self._params, len(self._fitted_rows)
        intercepts = np.zeros(rows)
        if params.fit_intercept and self.method.seeks_optimum and not self._is_constant:
            intercepts = self._family.start(self.summary.label_sums)[self._fitted_rows]
        typical = self._family.typical_curvature(intercepts, float(self.summary.label.mean[0]))
        typical = typical / self._margin_unit if isinstance(self._family, Kinked) else typical
        return np.column_stack([np.zeros((rows, len(self.scaling.factor))), intercepts]).ravel(), typical

    def _penalty(self, params: FitParams, rules: SlotRules, l2_divisor: float = 1) -> Penalty:
        spreads = self.summary.deviation(self.summary.features) if len(self.tails.columns) else None
        return self.scaling.penalty(params, rules, self._objective.rows, l2_divisor, spreads)

    def useful_penalties(self, elastic_net_param: float) -> tuple[float, float]:
        """Return the ends of a path of regParam. The top one zeroes every coefficient, or under ridge nearly so."""
        unit_lasso = replace(self._params, reg_param=1, elastic_net_param=1)
        l1 = self._penalty(unit_lasso, self._rules).l1
        assert l1 is not None
        slopes = np.abs(self._objective.smooth(self._null_point)[1])
        lasso = float((slopes[l1 > 0] / l1[l1 > 0]).max(initial=0))
        # An L1 strength is in the label's units. An L2 strength is not, unless the label is divided by its spread.
        objective_unit = self._family.objective_unit(self._params.solver, self._label_spread)
        ridge = lasso / (self._family.label_unit(self._label_spread) / objective_unit)
        highest = lasso / elastic_net_param if elastic_net_param >= 0.01 else 100 * ridge
        depth = 1e-4 if self.summary.rows > len(self.scaling.factor) else 1e-3
        depth *= 1e-4 if self._rules.bases else 1  # A curve's finest bends have far less variance than its line.
        smallest = min(lasso if elastic_net_param > 0 else np.inf, ridge if elastic_net_param < 1 else np.inf)
        return highest * (1 + 1e-9), depth * smallest  # The margin outweighs rounding in the slopes.

    def fit(self, params: FitParams, initial: Coefficients | None = None, rules: SlotRules | None = None) -> Fit:
        """Fit once. Only the penalty and the stopping test of `params` may differ from the trainer's own."""
        rules = rules or self._rules
        if self._is_constant:
            self._reporter.warn(
                "Every training row has the same label, so there is nothing to learn from the features."
            )
            if params.fit_intercept and self.method.seeks_optimum:
                return self._constant_fit(rules)
        unit = self._family.objective_unit(params.solver, self._label_spread)
        penalty = self._penalty(params, rules, unit)

        def progress(iteration: int, value: float) -> None:
            self._reporter.progress("Fitting", iteration, params.max_iter, f"objective {value / unit**2:.8g}")

        # A huge label adds a constant to a loss of straight pieces, which must not loosen the tolerance.
        largest = self._margin_unit if isinstance(self._family, Kinked) else np.inf
        start = self._start(initial, penalty)
        stopping = Stopping(params.max_iter, params.tol, progress, self._bulk_inverse_curvature, largest)
        if not (params.fit_intercept and self.method.seeks_optimum and np.array_equal(start, self._null_point)):
            # Nor must a start that is far worse than a constant.
            stopping = replace(stopping, constant_loss=self._objective.constant_loss)
        self._curvature = self._curvature or self._first_curvature(penalty)
        with np.errstate(over="ignore", invalid="ignore"):
            solution = self.method.minimise(self._objective, penalty, start, stopping, self._curvature)
        self._curvature = solution.curvature or self._curvature
        if not self.method.seeks_optimum:
            warn_about_fixed_steps(params, solution, self._reporter)
        fitted, history = self.scaling.to_model(solution.x), solution.history
        dependence = self._dependence(penalty)
        if dependence and solution.iterations:
            fitted, value = dependence.least_norm(fitted, history, self.summary.rows, partial(self._value, penalty))
            history = [*history[:-1], value]
        history = [value / unit**2 for value in history]
        fitted = self._all_rows((self._coordinates.to_heights(fitted[0]), fitted[1]), rules)
        return Fit(*fitted, history, solution.iterations, solution.stop, self.method.name, dependence)

    def _first_curvature(self, penalty: Penalty) -> Curvature:
        if self.method.seeks_optimum and not self.summary.has_gram:
            # Beside a huge cell, a column's correlations would be those of one row.
            heavy = HeavyColumns.of(self.summary, self.scaling, penalty, self.tails.columns, self._rules.has_basis)
            self._objective = replace(self._objective, heavy=heavy)
        return self._objective.even_curvature(self._null_point, self._typical_curvature)

    def _dependence(self, penalty: Penalty) -> Dependence | None:
        exempt = penalty.exempt[: len(self.scaling.factor)] & (self.scaling.factor > 0) & ~self._rules.has_basis
        if not (self.summary.has_gram and exempt.any()):
            return None
        features = self.summary.features
        if self.tails.huge.any():  # Two columns with a huge cell in one row look alike, whatever their other rows hold.
            features = self.tails.ordinary_rows(self._objective.data).aggregate(_gram)
        return Dependence.of(features, exempt, self._params.fit_intercept)

    def _value(self, penalty: Penalty, fitted: Coefficients) -> float:
        return Problem(self._objective, penalty).at(self.scaling.from_model(*fitted)).value

    def _start(self, initial: Coefficients | None, penalty: Penalty) -> Floats:
        if initial is None or not np.isfinite(initial[1][self._fitted_rows]).all():
            return penalty.within_bounds(self._null_point)
        initial = self._coordinates.from_heights(initial[0]), initial[1]
        start = self.scaling.from_model(*(part[self._fitted_rows] for part in initial))
        if self._family.is_multinomial and not penalty.is_nonsmooth:
            rows = start.reshape(self._objective.rows, -1)
            rows -= rows.mean(axis=0)
        return self._objective.better_start(penalty.within_bounds(start), penalty.within_bounds(self._null_point))

    def _all_rows(self, fitted: Coefficients, rules: SlotRules) -> Coefficients:
        coefficients = np.zeros((self._rows, len(self.scaling.factor)))
        intercepts = np.full(self._rows, -np.inf)
        fitted = self.scaling.within_limits(fitted, rules)
        coefficients[self._fitted_rows] = fitted[0]
        intercepts[self._fitted_rows] = fitted[1] - fitted[1].mean() if self._family.is_multinomial else fitted[1]
        return coefficients + 0.0, intercepts + 0.0  # Adding zero clears the sign of -0.0.

    def _constant_fit(self, rules: SlotRules) -> Fit:
        intercepts = self._family.best_constant(self.summary.label_sums)
        zeros = np.zeros((self._rows, len(self.scaling.factor)))
        fitted = self.scaling.within_limits((zeros, intercepts), rules)
        return Fit(*fitted, [0.0], 0, Stop.CONSTANT_LABEL, self.method.name)


def _renumbered(numbers: Ints, block: Block) -> Block:
    return replace(block, y=numbers[block.y.astype(np.intp)].astype(np.float64))


def _gram(block: Block) -> Moments:
    return block.x.gram(block.weight)


def _spreads(block: Block) -> Moments:
    return block.x.gram(block.weight, full=False)
