"""The solver's coordinates. Coefficients are scaled and centred in place of the data, which stays sparse."""

from dataclasses import dataclass, replace

import numpy as np

from mlsgd_cli.core import SettingError
from mlsgd_cli.data import Floats, Ints, SlotRules
from mlsgd_cli.families.checks import NO_ORDER
from mlsgd_cli.matrix import Moments
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.solvers.penalty import Penalty
from mlsgd_cli.training.summary import Summary
from mlsgd_cli.training.tails import Tails

Coefficients = tuple[Floats, Floats]  # K x d in the data's own units, and K intercepts.


@dataclass(frozen=True)
class Scaling:
    """The map between coefficients and the solver's points.

    A point has a row for each class: a coefficient for each `(x - centre) * factor`, and then the intercept.
    """

    centre: Floats
    factor: Floats  # 0 holds a column's coefficient at zero.
    fit_intercept: bool

    @classmethod
    def of(cls, summary: Summary, params: FitParams, rules: SlotRules) -> "Scaling":
        mean, spread = summary.features.mean, summary.deviation(summary.features)
        if params.step_size is not None and not params.standardization:
            return cls(np.zeros_like(mean), np.ones_like(mean), params.fit_intercept)
        if params.step_size is not None:  # Fixed steps would diverge on the steep penalty of a rare, unscaled feature.
            spread = np.where(rules.is_scaled, spread, spread > 0)
        if params.solver == "sgd" and not (params.standardization or params.fit_intercept):
            spread = np.where(spread > 0, spread, np.abs(mean))  # mllib, unlike spark.ml, uses a column of ones.
        spread = np.where(rules.has_basis, 1, spread)  # A basis has a scale of its own, and a constant column.
        factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        return cls(mean if params.fit_intercept else np.zeros_like(mean), factor, params.fit_intercept)

    def around(self, tails: Tails) -> "Scaling":
        """Scale the long-tailed columns by their ordinary cells, which would otherwise be lost to rounding."""
        centre, factor = self.centre.copy(), self.factor.copy()
        centre[tails.columns] = tails.centre * self.fit_intercept
        factor[tails.columns] = 1 / tails.spread
        return replace(self, centre=centre, factor=factor)

    def of_columns(self, columns: Ints) -> "Scaling":
        return replace(self, centre=self.centre[columns], factor=self.factor[columns])

    def bulk_inverse_curvature(self, tails: Tails, curvatures: Floats) -> Floats | None:
        """Return 1 over the curvature of the ordinary cells, given each class's typical second derivative."""
        if not len(tails.columns):
            return None
        inverse = np.zeros((len(curvatures), len(self.factor) + 1))
        squares = tails.spread**2 + (0 if self.fit_intercept else tails.centre**2)
        inverse[:, tails.columns] = 1 / np.outer(curvatures, squares * self.factor[tails.columns] ** 2)
        return inverse.ravel()

    def to_model(self, point: Floats) -> Coefficients:
        rows = point.reshape(-1, len(self.factor) + 1)
        coefficients = rows[:, :-1] * self.factor
        return coefficients, rows[:, -1] * self.fit_intercept - coefficients @ self.centre

    def from_model(self, coefficients: Floats, intercepts: Floats) -> Floats:
        centred = (intercepts + coefficients @ self.centre) * self.fit_intercept
        return np.column_stack([self._scaled(coefficients), centred]).ravel()

    def _scaled(self, coefficients: Floats) -> Floats:
        return np.divide(coefficients, self.factor, out=np.zeros_like(coefficients), where=self.factor > 0)

    def gradient(self, column_sums: Floats, totals: Floats) -> Floats:
        scaled = (column_sums - np.outer(totals, self.centre)) * self.factor
        return np.column_stack([scaled, totals * self.fit_intercept]).ravel()

    def scaled_mean(self, moments: Moments) -> Floats:
        return (moments.mean - self.centre) * self.factor

    def second_moments(self, moments: Moments) -> Floats:
        """Weighted sums of products of the scaled columns and the intercept's: square, or only the diagonal."""
        mean = np.append(self.scaled_mean(moments), self.fit_intercept)
        if moments.scatter.ndim == 1:
            return np.asarray(np.append(moments.squares * self.factor**2, 0) + moments.weight * mean**2)
        products: Floats = moments.weight * np.outer(mean, mean)
        products[:-1, :-1] += moments.scatter * np.outer(self.factor, self.factor)
        return products

    def penalty(
        self, params: FitParams, rules: SlotRules, rows: int = 1, l2_divisor: float = 1, spreads: Floats | None = None
    ) -> Penalty:
        """Return the penalty on a point. `spreads` are the deviations that it goes by, if not the scaling's own."""
        if rows > 1 and rules.direction.any():
            raise SettingError(NO_ORDER)

        def for_every_row(values: Floats, intercept: float) -> Floats:
            return np.tile(np.append(values, intercept), rows)

        standard = self.factor > 0 if spreads is None else self.factor * spreads
        size = np.where(rules.is_scaled & params.standardization, standard, self.factor)
        l1 = params.reg_param * params.elastic_net_param
        l2 = params.reg_param * (1 - params.elastic_net_param) / l2_divisor
        bounds = None
        if limits := rules.limits:
            bounds = for_every_row(self._scaled(limits[0]), -np.inf), for_every_row(self._scaled(limits[1]), np.inf)
        lasso = for_every_row(l1 * rules.penalty_factor * size, 0) if l1 else None
        return Penalty(for_every_row(l2 * rules.penalty_factor * size**2, 0), lasso, bounds)

    def within_limits(self, fitted: Coefficients, rules: SlotRules) -> Coefficients:
        """Make the bounds hold to the last bit in the data's own units, and for constant columns too."""
        if rules.limits is None:
            return fitted
        coefficients = np.clip(fitted[0], *rules.limits)
        return coefficients, fitted[1] + (fitted[0] - coefficients) @ self.centre
