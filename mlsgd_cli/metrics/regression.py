"""Mergeable sums for regression, and its metrics."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.dataset import add
from mlsgd_cli.matrix.moments import Moments
from mlsgd_cli.metrics.assessment import Assessment
from mlsgd_cli.metrics.deviance import FlatRate
from mlsgd_cli.metrics.directions import RATIO
from mlsgd_cli.metrics.scored import ScoredRows, added


@dataclass(frozen=True)
class ErrorTally:
    rows: int
    sums: dict[str, float]  # Of the metrics that are means.
    moments: Moments  # Of the label and the prediction.
    flat: FlatRate | None = None  # For a family with a deviance.

    @classmethod
    def of(cls, scored: ScoredRows) -> "ErrorTally":
        with np.errstate(over="ignore", invalid="ignore"):
            moments = Moments.of(np.array([scored.y, scored.predicted], np.float64).T, scored.weights)
            flat = FlatRate.of(scored.deviance, scored.y, scored.weights, scored.exposure) if scored.deviance else None
        return cls(int(np.count_nonzero(scored.weights)), scored.sums(), moments, flat)

    def __add__(self, other: "ErrorTally") -> "ErrorTally":
        sums, moments = added(self.sums, other.sums), self.moments + other.moments
        return ErrorTally(self.rows + other.rows, sums, moments, add(self.flat, other.flat))

    def assess(self, names: Sequence[str] = (), bins: int = 0) -> Assessment:
        weight, squared = self.moments.weight, self.sums["mse"]
        label_mean, prediction_mean = self.moments.mean.tolist()
        label_squares, prediction_squares = self.moments.squares.tolist()
        means = {metric: total / weight for metric, total in self.sums.items()}
        r2_of_constant_label = -math.inf if squared else None
        metrics = {
            "rmse": math.sqrt(squared / weight),
            "mse": means.pop("mse"),
            "mae": means.pop("mae"),
            "r2": 1 - squared / label_squares if label_squares else r2_of_constant_label,
            "explainedVariance": prediction_squares / weight + float(np.square(prediction_mean - label_mean)),
            RATIO: prediction_mean / label_mean if label_mean else None,
        }
        metrics |= means
        if self.flat:
            metrics["d2"] = self.flat.share_explained(self.sums["deviance"])
        return Assessment(self.rows, metrics)
