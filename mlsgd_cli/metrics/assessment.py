"""A model's metrics on some rows, with the tables and curves that reports show."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mlsgd_cli.data import Floats
from mlsgd_cli.metrics.deciles import Decile
from mlsgd_cli.metrics.ranking import ThresholdCurve


@dataclass(frozen=True)
class Assessment:
    rows: int
    metrics: dict[str, float | None]  # None where a metric is undefined.
    confusion: Floats | None = None  # Rows are the truth.
    by_label: dict[str, dict[str, float | None]] = field(default_factory=dict)
    curve: ThresholdCurve | None = None
    sample: Floats | None = None  # The labels and predictions of some rows of a regression, as two columns.
    deciles: Sequence[Decile] = ()
