"""Metrics, and what reports draw on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.metrics.deciles import Decile
from mlsgd_cli.metrics.ranking import ThresholdCurve
from mlsgd_cli.settings.deciding import Gate

RATIO = "predictedOverActual"
BINARY = (
    *("areaUnderROC", "areaUnderPR", "averagePrecision", "logLoss", "accuracy", "precision", "recall", "f1"),
    *("ks", "gini", "brier", RATIO),
)
MULTICLASS = ("accuracy", "logLoss", "weightedPrecision", "weightedRecall", "weightedFMeasure", "macroF1")
REGRESSION = ("rmse", "mse", "mae", "r2", "explainedVariance", RATIO)
LOWER_IS_BETTER = frozenset({"logLoss", "brier", "rmse", "mse", "mae", "deviance", "pinball"})
_HEADLINES = (
    "areaUnderROC",
    "logLoss",
    "deviance",
    "pinball",
    "coverage",
    "rmse",
    RATIO,
    "accuracy",
    "macroF1",
    "mae",
    "r2",
)


def metric_names(classes: int) -> tuple[str, ...]:
    """`classes` is 0 for regression."""
    return BINARY if classes == 2 else MULTICLASS if classes else REGRESSION


def headline_metrics(metrics: Mapping[str, float | None], gates: Iterable[Gate]) -> list[str]:
    """The few that a table of segments has room for, and those that each segment is held to."""
    shown = [name for name in _HEADLINES if metrics.get(name) is not None][:4]
    return list(dict.fromkeys([*shown, *(gate.metric for gate in gates if gate.on == "segments")]))


def merit(metric: str, value: float, ideals: Mapping[str, float]) -> float:
    """A metric's value, turned so that more is better. `ideals` holds those that should be near some value."""
    if metric in ideals:
        return -abs(value - ideals[metric])
    return -value if metric in LOWER_IS_BETTER else value


@dataclass(frozen=True)
class Assessment:
    rows: int
    metrics: dict[str, float | None]  # None where a metric is undefined.
    confusion: Floats | None = None  # Rows are the truth.
    by_label: dict[str, dict[str, float | None]] = field(default_factory=dict)
    curve: ThresholdCurve | None = None
    sample: Floats | None = None  # Regression: some rows' labels and predictions, as two columns.
    deciles: Sequence[Decile] = ()
