"""Thresholds, hold-outs and gates."""

from dataclasses import dataclass

from mlsgd_cli.core.errors import UsageError
from mlsgd_cli.core.locations import Location
from mlsgd_cli.core.settings.reading import Data


@dataclass(frozen=True)
class Thresholds:
    """The decision rule: a cut for two classes, or Spark's one divisor per class."""

    threshold: float | None = None
    thresholds: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and self.thresholds:
            raise UsageError("Give --threshold or --thresholds, not both.")
        if self.thresholds and (min(self.thresholds) < 0 or self.thresholds.count(0) > 1):
            raise UsageError("--thresholds must be positive; at most one may be 0.")

    def __bool__(self) -> bool:
        return self.threshold is not None or self.thresholds is not None


@dataclass(frozen=True)
class Gate:
    metric: str
    bound: str  # min or max
    limit: float
    on: str = "all"  # Or segments, or gain.


@dataclass(frozen=True)
class ThresholdGoal:
    metric: str  # f1, precision or recall
    least: float = 0.0


@dataclass(frozen=True)
class HoldOut:
    validation: tuple[Data, ...] = ()
    validation_fraction: float | None = None
    gates: tuple[Gate, ...] = ()
    choose_threshold: ThresholdGoal | None = None
    champion: Location | None = None
    champion_is_output: bool = False
    tag: tuple[tuple[str, str], ...] = ()  # Saved beside what the hold-out showed.

    def __post_init__(self) -> None:
        if self.validation and self.validation_fraction:
            raise UsageError("Give --validation or --validation-fraction, not both.")
        if (self.gates or self.choose_threshold) and not (self.validation or self.validation_fraction):
            raise UsageError(
                "--min, --max, --min-gain and --choose-threshold need a hold-out: add --validation or "
                "--validation-fraction."
            )
