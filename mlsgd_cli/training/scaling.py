"""The solver's coordinates. Coefficients are scaled and centred in place of the data, which stays sparse."""

from dataclasses import dataclass, replace

import numpy as np

from mlsgd_cli.core.array_types import Floats, Ints
from mlsgd_cli.core.slots import SlotRules
from mlsgd_cli.matrix.moments import Moments
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.training.summary import Summary
from mlsgd_cli.training.tails import Tails

Coefficients = tuple[Floats, Floats]  # K x d in the data's own units, and K intercepts.


@dataclass(frozen=True)
class Scaling:
    """A point has a row for each class: a coefficient for each `(x - centre) * factor`, then the intercept."""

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
        factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        return cls(mean if params.fit_intercept else np.zeros_like(mean), factor, params.fit_intercept)

    def around(self, tails: Tails) -> "Scaling":
        """Measured by the ordinary cells of those columns, which would otherwise be lost to rounding."""
        centre, factor = self.centre.copy(), self.factor.copy()
        centre[tails.columns], factor[tails.columns] = tails.centre * self.fit_intercept, 1 / tails.spread
        return replace(self, centre=centre, factor=factor)

    def of_columns(self, columns: Ints) -> "Scaling":
        return replace(self, centre=self.centre[columns], factor=self.factor[columns])

    def bulk_inverse_curvature(self, tails: Tails, curvatures: Floats) -> Floats | None:
        """For `Stopping`, given the typical second derivative of each class."""
        if not len(tails.columns):
            return None
        bulk_inverse_curvature = np.zeros((len(curvatures), len(self.factor) + 1))
        squares = tails.spread**2 + (0 if self.fit_intercept else tails.centre**2)
        bulk_inverse_curvature[:, tails.columns] = 1 / np.outer(curvatures, squares * self.factor[tails.columns] ** 2)
        return bulk_inverse_curvature.ravel()

    def to_model(self, point: Floats) -> Coefficients:
        rows = point.reshape(-1, len(self.factor) + 1)
        coefficients = rows[:, :-1] * self.factor
        return coefficients, rows[:, -1] * self.fit_intercept - coefficients @ self.centre

    def from_model(self, coefficients: Floats, intercepts: Floats) -> Floats:
        scaled = np.divide(coefficients, self.factor, out=np.zeros_like(coefficients), where=self.factor > 0)
        return np.column_stack([scaled, (intercepts + coefficients @ self.centre) * self.fit_intercept]).ravel()

    def gradient(self, column_sums: Floats, totals: Floats) -> Floats:
        scaled = (column_sums - np.outer(totals, self.centre)) * self.factor
        return np.column_stack([scaled, totals * self.fit_intercept]).ravel()

    def second_moments(self, moments: Moments) -> Floats:
        """Weighted sums of products of the scaled columns and the intercept's: square, or only the diagonal."""
        mean = np.append((moments.mean - self.centre) * self.factor, self.fit_intercept)
        if moments.scatter.ndim == 1:
            return np.asarray(np.append(moments.squares * self.factor**2, 0) + moments.weight * mean**2)
        products: Floats = moments.weight * np.outer(mean, mean)
        products[:-1, :-1] += moments.scatter * np.outer(self.factor, self.factor)
        return products
