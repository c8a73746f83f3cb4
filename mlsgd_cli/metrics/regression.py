"""Mergeable sums for regression, and its metrics."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlsgd_cli.core.block import Floats
from mlsgd_cli.core.moments import Moments, moments_of
from mlsgd_cli.metrics.assessment import Assessment

_SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class ErrorTally:
    rows: int
    squared: float
    absolute: float
    moments: Moments  # Of the label and the prediction.
    sample: Floats  # Columns: label, prediction, and a random rank. The lowest ranks are kept.

    @classmethod
    def of(cls, truth: Floats, predicted: Floats, weights: Floats, sampled: bool = False) -> "ErrorTally":
        errors, pairs = predicted - truth, np.array([truth, predicted]).T
        sample = np.empty((0, 3))
        if sampled:
            ranks = np.random.default_rng(predicted[:4].copy().view(np.uint32)).random(len(truth))
            sample = _lowest_ranks(np.column_stack([pairs, ranks]))
        with np.errstate(over="ignore", invalid="ignore"):
            sums = float(weights @ errors**2), float(weights @ np.abs(errors))
            return cls(int(np.count_nonzero(weights)), *sums, moments_of(pairs, weights, False), sample)

    def __add__(self, other: "ErrorTally") -> "ErrorTally":
        return ErrorTally(
            self.rows + other.rows,
            self.squared + other.squared,
            self.absolute + other.absolute,
            self.moments + other.moments,
            _lowest_ranks(np.concatenate([self.sample, other.sample])),
        )

    def assess(self, names: Sequence[str] = (), bins: int = 0) -> Assessment:
        weight, (label_mean, prediction_mean) = self.moments.weight, self.moments.mean.tolist()
        label_squares, prediction_squares = self.moments.squares.tolist()
        metrics = {
            "rmse": math.sqrt(self.squared / weight),
            "mse": self.squared / weight,
            "mae": self.absolute / weight,
            "r2": 1 - self.squared / label_squares if label_squares else -math.inf if self.squared else None,
            "explainedVariance": prediction_squares / weight + float(np.square(prediction_mean - label_mean)),
        }
        return Assessment(self.rows, metrics, sample=self.sample[:, :2])


def _lowest_ranks(rows: Floats) -> Floats:
    return rows if len(rows) <= _SAMPLE_ROWS else rows[np.argpartition(rows[:, 2], _SAMPLE_ROWS)[:_SAMPLE_ROWS]]
