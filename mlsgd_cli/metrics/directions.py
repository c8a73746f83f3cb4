"""The metrics of each kind of model, each with the direction in which it is better.

A family adds more in `own_metrics`. Only the metrics that are declared can be gated on, tuned by or compared.
"""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple, TypeAlias

from mlsgd_cli.data import Floats

Best: TypeAlias = Literal["higher", "lower"] | float  # A number is the ideal value: the nearer to it, the better.
Directions: TypeAlias = dict[str, Best]  # In the order in which the metrics are reported.

RATIO = "predictedOverActual"
BINARY: Directions = {
    "areaUnderROC": "higher",
    "areaUnderPR": "higher",
    "averagePrecision": "higher",
    "logLoss": "lower",
    "accuracy": "higher",
    "precision": "higher",
    "recall": "higher",
    "f1": "higher",
    "ks": "higher",
    "gini": "higher",
    "brier": "lower",
    RATIO: 1.0,
}
MULTICLASS: Directions = {
    "accuracy": "higher",
    "logLoss": "lower",
    "weightedPrecision": "higher",
    "weightedRecall": "higher",
    "weightedFMeasure": "higher",
    "macroF1": "higher",
}
REGRESSION: Directions = {
    "rmse": "lower",
    "mse": "lower",
    "mae": "lower",
    "r2": "higher",
    "explainedVariance": "higher",
    RATIO: 1.0,
}
D2: Directions = {"d2": "higher"}  # For a regression that has a `Deviance`.
GINI: Directions = {"gini": "higher"}
INTERVAL_METRICS = "intervalCoverage", "intervalWidth"  # Under --interval.


class MeanMetric(NamedTuple):
    """A regression metric that is a weighted mean over the rows."""

    best: Best
    of_rows: Callable[[Floats, Floats], Floats]  # From their labels and predictions.


def merit(value: float, best: Best) -> float:
    """A metric's value on a scale where more is always better."""
    if isinstance(best, str):
        return value if best == "higher" else -value
    return -abs(value - best)


def family_metrics(names: Iterable[str]) -> list[str]:
    """Those of the metrics that a family declares itself. The first is its loss."""
    shared = BINARY | MULTICLASS | REGRESSION | D2
    return [name for name in names if name not in shared]
