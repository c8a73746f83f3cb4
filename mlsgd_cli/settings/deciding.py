"""The settings that decide: which class is predicted, which rows are held out, and whether a model passes."""

from dataclasses import dataclass
from typing import TypeAlias

from mlsgd_cli.core import Location, SettingError, flag
from mlsgd_cli.core.limits import MAX_FOLDS
from mlsgd_cli.settings import values
from mlsgd_cli.settings.setting import repeatable, setting, switch
from mlsgd_cli.settings.values import Data

Limits: TypeAlias = tuple[tuple[str, float], ...]
_LIMIT = values.pair("METRIC=VALUE", values.NUMBER)
_SECONDS_IN = {"h": 3600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True)
class Thresholds:
    """The decision rule: a cut for two classes, or Spark's one divisor per class."""

    threshold: float | None = setting(
        None, values.NUMBER, "Predict the positive class above this probability (svm: margin)."
    )
    thresholds: tuple[float, ...] | None = setting(
        None, values.NON_NEGATIVE.listed(), "Predict the class with the largest probability/threshold."
    )

    def __post_init__(self) -> None:
        if self.threshold is not None and self.thresholds:
            raise SettingError(f"Give {flag('threshold')} or {flag('thresholds')}, not both.")
        if self.thresholds and (min(self.thresholds) < 0 or self.thresholds.count(0) > 1):
            raise SettingError(f"{flag('thresholds')} must be positive; at most one may be 0.")

    def __bool__(self) -> bool:
        return self.threshold is not None or self.thresholds is not None


@dataclass(frozen=True)
class Gate:
    metric: str
    bound: str  # min or max
    limit: float
    on: str = "all"  # Or segments, or gain.
    column: str | None = None  # In drift, the name or pattern of the columns whose own limit it is.


@dataclass(frozen=True)
class GateOptions:
    """The limits on metrics: of all the rows, against a champion, and in each segment."""

    min: Limits = repeatable(_LIMIT, "Exit 3 if a metric is below this. Repeatable.")
    max: Limits = repeatable(_LIMIT, "Exit 3 if a metric is above this. Repeatable.")
    champion: Location | None = setting(
        None, values.SAVED_MODEL, "Score this model on the same rows, and show the gain over it.", in_estimators=False
    )
    min_gain: Limits = repeatable(
        _LIMIT, "Exit 3 if the gain in a metric is below this. Repeatable.", in_estimators=False
    )
    by: tuple[str, ...] = repeatable(values.NAMES, "Also measure the rows of each value of these columns.")
    min_each: Limits = repeatable(_LIMIT, "As --min, in every segment.")
    max_each: Limits = repeatable(_LIMIT, "As --max, in every segment.")
    each_is_a_fold: bool = False  # Rather than a segment.

    def __post_init__(self) -> None:
        if self.min_gain and not self.champion:
            raise SettingError(f"{flag('min-gain')} needs a {flag('champion')}.")
        if (self.min_each or self.max_each) and not (self.by or self.each_is_a_fold):
            raise SettingError(f"{flag('min-each')} and {flag('max-each')} gate segments: add {flag('by')}.")

    @property
    def gates(self) -> tuple[Gate, ...]:
        kinds = [
            (self.min, "min", "all"),
            (self.max, "max", "all"),
            (self.min_each, "min", "segments"),
            (self.max_each, "max", "segments"),
            (self.min_gain, "min", "gain"),
        ]
        return tuple(Gate(metric, bound, limit, on) for limits, bound, on in kinds for metric, limit in limits)


@dataclass(frozen=True)
class ThresholdGoal:
    metric: str  # f1, precision or recall
    least: float = 0.0

    def __str__(self) -> str:
        return "f1" if self.metric == "f1" else f"{self.metric}={self.least}"


def _parse_goal(text: str) -> ThresholdGoal:
    metric, mark, least = text.partition("=")
    if (metric, mark) not in (("f1", ""), ("precision", "="), ("recall", "=")):
        raise ValueError(f"{text!r} is not f1, precision=P or recall=R.")
    return ThresholdGoal(metric, values.SHARE.parse(least or "0"))


GOAL = values.ValueKind("GOAL", _parse_goal)


@dataclass(frozen=True)
class Horizon:
    """The length of a back-test's windows."""

    count: float
    unit: str  # A key of _SECONDS_IN. It is empty for times that are plain numbers.

    @property
    def length(self) -> float:
        return self.count * _SECONDS_IN.get(self.unit, 1)

    def __str__(self) -> str:
        return f"{self.count!r}".removesuffix(".0") + self.unit


def _parse_horizon(text: str) -> Horizon:
    unit = text[-1:] if text[-1:] in _SECONDS_IN else ""
    try:
        return Horizon(values.POSITIVE.parse(text.removesuffix(unit)), unit)
    except ValueError:
        raise ValueError(f"{text!r} is not a length in hours, days or weeks, such as 12h, 7d or 4w.") from None


@dataclass(frozen=True)
class HoldOut:
    """The rows that a fit is measured on, and what is decided there."""

    validation: tuple[Data, ...] = repeatable(
        values.DATA, "Labelled data to measure the model on. Repeatable.", in_estimators=False
    )
    validation_fraction: float | None = setting(
        None, values.PROPER_FRACTION, "Hold out this share of the rows, stratified by class."
    )
    folds: int | None = setting(
        None, values.integer(2, MAX_FOLDS), "Measure the whole recipe on so many folds of the rows.", is_namesake=True
    )
    horizon: Horizon | None = setting(
        None,
        values.ValueKind("LENGTH", _parse_horizon, "str | float"),
        "Back-test: the folds are the last windows of --time-col with this length, such as 12h, 7d or 4w.",
    )
    refit: bool = switch("Once the gates pass, fit again with the hold-out's rows too, and save that.")
    choose_threshold: ThresholdGoal | None = setting(
        None, GOAL, "Pick the threshold out of sample: f1, precision=P or recall=R."
    )
    tag: tuple[tuple[str, str], ...] = repeatable(
        values.pair("KEY=VALUE", values.TEXT), "A note to save with the model. Repeatable."
    )
    gates: tuple[Gate, ...] = ()
    champion: Location | None = None
    champion_is_output: bool = False

    def __post_init__(self) -> None:
        if self.validation and self.validation_fraction:
            raise SettingError(f"Give {flag('validation')} or {flag('validation-fraction')}, not both.")
        hold_outs = f"{flag('validation')} or {flag('validation-fraction')}"
        kinds = {gate.on for gate in self.gates}
        if "segments" in kinds and not self.folds:
            raise SettingError(f"{flag('min-each')} and {flag('max-each')} gate every fold: add {flag('folds')}.")
        if ("all" in kinds or self.choose_threshold) and not (self.has_rows or self.folds):
            raise SettingError(
                f"{flag('min')}, {flag('max')} and {flag('choose-threshold')} need a hold-out: add {hold_outs}. "
                f"In train, {flag('folds')} will do too."
            )
        for name, is_given in ("min-gain", "gain" in kinds), ("refit", self.refit):
            if is_given and not self.has_rows:
                raise SettingError(f"{flag(name)} needs a hold-out: add {hold_outs}.")

    @property
    def has_rows(self) -> bool:
        return bool(self.validation or self.validation_fraction)
