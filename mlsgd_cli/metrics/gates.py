"""Limits on metrics: over all rows, in each segment, or on the gain over a champion."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from mlsgd_cli.core import SettingError, quoted
from mlsgd_cli.metrics.directions import RATIO, family_metrics
from mlsgd_cli.settings.deciding import Gate

Metrics: TypeAlias = Mapping[str, float | None]
_ROUND_OFF = 1e-12  # In floating point, 0.3 - 0.2 is less than 0.1.


@dataclass(frozen=True)
class Verdict:
    gate: Gate
    value: float | None
    place: str | None = None  # Where the worst value was found.
    others_failed: int = 0
    is_waived: bool = False  # There is no champion yet.

    @property
    def passed(self) -> bool:
        if self.value is None or self.is_waived:
            return self.is_waived
        slack = _ROUND_OFF * max(abs(self.gate.limit), 1) if self.gate.on == "gain" and self.gate.limit else 0
        return self.value >= self.gate.limit - slack if self.gate.bound == "min" else self.value <= self.gate.limit

    @property
    def subject(self) -> str:
        metric = f"the gain in {self.gate.metric}" if self.gate.on == "gain" else self.gate.metric
        return f"{metric} of {self.place}" if self.place else metric

    def fields(self) -> dict[str, Any]:
        place = {"worst": self.place} if self.place else {}
        gate = {key: value for key, value in vars(self.gate).items() if value is not None}
        return {**gate, "value": self.value, "passed": self.passed, **place}

    def __str__(self) -> str:
        if self.is_waived:
            return f"{self.subject} is not measured, as there is no champion yet"
        value = "undefined" if self.value is None else f"{self.value:.6g}"
        side = "at least" if self.gate.bound == "min" else "at most"
        more = f" ({self.others_failed:,} more failed too)" if self.others_failed else ""
        return f"{self.subject} is {value} and must be {side} {self.gate.limit:g}{more}"


def check_metric_names(names: Iterable[str], available: Collection[str]) -> None:
    for name in names:
        if name not in available:
            raise SettingError(f"There is no metric {quoted(name)} here. The metrics are {', '.join(available)}.")


def judge(
    gates: Iterable[Gate], metrics: Metrics, gains: Metrics | None = None, segments: Sequence[tuple[str, Metrics]] = ()
) -> list[Verdict]:
    """A verdict for each gate. `gains` is None if there is no champion."""

    def verdict(gate: Gate) -> Verdict:
        if gate.on == "segments":
            return worst_verdict(gate, segments)
        values = gains if gate.on == "gain" else metrics
        return Verdict(gate, None, is_waived=True) if values is None else Verdict(gate, values[gate.metric])

    return [verdict(gate) for gate in gates]


def worst_verdict(gate: Gate, places: Sequence[tuple[str, Metrics]]) -> Verdict:
    """The verdict of the place that does worst under the gate. An undefined value is the worst of all."""
    verdicts = [Verdict(gate, metrics[gate.metric], place) for place, metrics in places] or [Verdict(gate, None)]
    sign = 1 if gate.bound == "min" else -1
    worst = min(verdicts, key=lambda v: -math.inf if v.value is None or math.isnan(v.value) else sign * v.value)
    return Verdict(gate, worst.value, worst.place, max(sum(not verdict.passed for verdict in verdicts) - 1, 0))


def failures(verdicts: Iterable[Verdict]) -> list[str]:
    return [str(verdict) for verdict in verdicts if not verdict.passed]


def headline_metrics(metrics: Metrics, verdicts: Iterable[Verdict], count: int = 4) -> list[str]:
    """Choose a few metrics for a table of segments or folds, and add those that each one is held to."""
    first = "areaUnderROC", "logLoss", *family_metrics(metrics), "rmse", RATIO, "accuracy", "macroF1", "mae", "r2"
    shown = [name for name in first if metrics.get(name) is not None][:count]
    return list(dict.fromkeys([*shown, *(own.gate.metric for own in verdicts if own.gate.on == "segments")]))
