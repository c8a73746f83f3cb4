"""--min and --max."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from mlsgd_cli.core.errors import UsageError, quoted
from mlsgd_cli.core.settings.deciding import Gate


@dataclass(frozen=True)
class Verdict:
    gate: Gate
    value: float | None

    @property
    def passed(self) -> bool:
        if self.value is None:
            return False
        return self.value >= self.gate.limit if self.gate.bound == "min" else self.value <= self.gate.limit

    def __str__(self) -> str:
        value = "undefined" if self.value is None else f"{self.value:.6g}"
        side = "at least" if self.gate.bound == "min" else "at most"
        return f"{self.gate.metric} is {value} and must be {side} {self.gate.limit:g}"


def check_metric_names(names: Iterable[str], available: Collection[str]) -> None:
    for name in names:
        if name not in available:
            raise UsageError(f"There is no metric {quoted(name)} here. The metrics are {', '.join(available)}.")


def judge(gates: Iterable[Gate], metrics: Mapping[str, float | None]) -> list[Verdict]:
    return [Verdict(gate, metrics[gate.metric]) for gate in gates]
