"""The solver's coordinates. Coefficients are scaled and centred in place of the data, which stays sparse."""

from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.block import Floats
from mlsgd_cli.core.moments import Moments
from mlsgd_cli.core.settings.fitting import FitParams
from mlsgd_cli.training.summary import Summary


@dataclass(frozen=True)
class Scaling:
    """A point has a row for each class: a coefficient for each `(x - centre) * factor`, then the intercept."""

    centre: Floats
    factor: Floats  # 0 holds a column's coefficient at zero.
    fit_intercept: bool

    @classmethod
    def of(cls, summary: Summary, params: FitParams) -> "Scaling":
        mean, spread = summary.features.mean, summary.deviation(summary.features)
        if params.step_size is not None and not params.standardization:
            return cls(np.zeros_like(mean), np.ones_like(mean), params.fit_intercept)
        if params.solver == "sgd" and not (params.standardization or params.fit_intercept):
            spread = np.where(spread > 0, spread, np.abs(mean))  # mllib, unlike spark.ml, uses a column of ones.
        factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        return cls(mean if params.fit_intercept else np.zeros_like(mean), factor, params.fit_intercept)

    def to_model(self, point: Floats) -> tuple[Floats, Floats]:
        """K x d coefficients and K intercepts, in the data's own units."""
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


@dataclass(frozen=True)
class Penalty:
    l1: Floats | None
    l2: Floats

    @classmethod
    def of(cls, params: FitParams, scaling: Scaling, rows: int, l2_divisor: float = 1.0) -> "Penalty":
        size = (scaling.factor > 0) * 1.0 if params.standardization else scaling.factor
        size = np.tile(np.append(size, 0), rows)
        l1 = params.reg_param * params.elastic_net_param
        l2 = params.reg_param * (1 - params.elastic_net_param) / l2_divisor
        return cls(l1 * size if l1 else None, l2 * size**2)
