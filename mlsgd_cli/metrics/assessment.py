"""A model's metrics on some rows, with the tables and curves that reports show."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from mlsgd_cli.core.array_types import Floats
from mlsgd_cli.metrics.deciles import Decile
from mlsgd_cli.metrics.directions import RATIO, family_metrics
from mlsgd_cli.metrics.ranking import ThresholdCurve
from mlsgd_cli.settings.deciding import Gate


def headline_metrics(metrics: Mapping[str, float | None], gates: Iterable[Gate]) -> list[str]:
    """The few metrics that a table of segments has room for, and those that each segment is held to."""
    preferred = "areaUnderROC", "logLoss", *family_metrics(metrics), "rmse", RATIO, "accuracy", "macroF1", "mae", "r2"
    shown = [name for name in preferred if metrics.get(name) is not None][:4]
    return list(dict.fromkeys([*shown, *(gate.metric for gate in gates if gate.on == "segments")]))


@dataclass(frozen=True)
class Assessment:
    rows: int
    metrics: dict[str, float | None]  # None where a metric is undefined.
    confusion: Floats | None = None  # Rows are the truth.
    by_label: dict[str, dict[str, float | None]] = field(default_factory=dict)
    curve: ThresholdCurve | None = None
    sample: Floats | None = None  # The labels and predictions of some rows of a regression, as two columns.
    deciles: Sequence[Decile] = ()
