"""Metrics, and what reports draw on."""

from dataclasses import dataclass, field

from mlsgd_cli.core.block import Floats
from mlsgd_cli.metrics.ranking import Curve

BINARY = ("areaUnderROC", "areaUnderPR", "averagePrecision", "logLoss", "accuracy", "precision", "recall", "f1")
MULTICLASS = ("accuracy", "logLoss", "weightedPrecision", "weightedRecall", "weightedFMeasure")
REGRESSION = ("rmse", "mse", "mae", "r2", "explainedVariance")
LOWER_IS_BETTER = frozenset({"logLoss", "rmse", "mse", "mae"})


def metric_names(classes: int) -> tuple[str, ...]:
    """`classes` is 0 for regression."""
    return BINARY if classes == 2 else MULTICLASS if classes else REGRESSION


@dataclass(frozen=True)
class Assessment:
    rows: int
    metrics: dict[str, float | None]  # None where a metric is undefined.
    confusion: Floats | None = None  # Rows are the truth.
    by_label: dict[str, dict[str, float | None]] = field(default_factory=dict)
    curve: Curve | None = None
    sample: Floats | None = None  # Regression: some rows' labels and predictions, as two columns.
