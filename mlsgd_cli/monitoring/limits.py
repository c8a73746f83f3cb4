"""The limits on drift. One that names columns takes the place of the general one for them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from mlsgd_cli.core import SettingError, flag, folded, matching_names, nearest, quoted
from mlsgd_cli.metrics.gates import Metrics, Verdict, check_metric_names, worst_verdict
from mlsgd_cli.settings.deciding import Gate

MEASURES = ("psi", "missingShare", "unseenShare", "outOfRangeShare")
_SCORE = "score"


def drift_gates(gates: Iterable[Gate]) -> list[Gate]:
    """Part each MEASURE:COLUMN in two."""
    parted = [(gate, *gate.metric.partition(":")) for gate in gates]
    found = [
        replace(gate, metric=name.strip(), column=column.strip() if mark else None)
        for gate, name, mark, column in parted
    ]
    check_metric_names((gate.metric for gate in found), MEASURES)
    return found


def check_columns(gates: Iterable[Gate], columns: Sequence[str]) -> None:
    for name in (gate.column for gate in gates):
        if name is not None and folded(name) != _SCORE and not matching_names(name, columns):
            raise SettingError(
                f"{flag('max')} names {quoted(name)}, which is neither a column that drift compares nor score."
                f"{nearest(name, columns)}"
            )


def judge_drift(gates: Sequence[Gate], places: Sequence[tuple[str | None, str, Metrics]]) -> list[Verdict]:
    """Hold each place to its gates. A place is a column or None for the score, what to call it, and its measures."""
    columns = list(dict.fromkeys(column for column, _, _ in places if column is not None))
    owners: dict[tuple[str, str | None], Gate] = {}
    for gate in gates:
        if gate.column is not None:
            named: list[str | None] = [
                *matching_names(gate.column, columns),
                *([None] if folded(gate.column) == _SCORE else []),
            ]
            owners |= {(gate.metric, column): gate for column in named}
    verdicts = []
    for gate in gates:
        owner = None if gate.column is None else gate
        own = [(name, metrics) for column, name, metrics in places if owners.get((gate.metric, column)) is owner]
        verdicts += [worst_verdict(gate, own)] if own else []
    return verdicts
