"""From flags to the settings that the work is done with."""

from dataclasses import fields
from typing import TYPE_CHECKING, TypeVar

from mlsgd_cli.core.locations import Location, lies_within
from mlsgd_cli.flags.flag import Flags
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.deciding import Gate, GateOptions, HoldOut, Thresholds
from mlsgd_cli.settings.fitting import FitParams, TuneOptions
from mlsgd_cli.settings.jobs import TrainJob

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Group = TypeVar("Group", bound="DataclassInstance")


def filled(group: type[Group], flags: Flags) -> Group:
    """A group of settings from the flags that share its fields' names."""
    return group(**{field.name: flags[field.name] for field in fields(group) if flags.get(field.name) is not None})


def gates(flags: Flags) -> tuple[Gate, ...]:
    return filled(GateOptions, flags).gates


def _is_output(path: Location | None, flags: Flags) -> bool:
    output = flags.get("output")
    return bool(path and output and lies_within(path, output) and lies_within(output, path))


def train_job(flags: Flags) -> TrainJob:
    groups = {
        "hold_out": filled(
            HoldOut, flags | {"gates": gates(flags), "champion_is_output": _is_output(flags.get("champion"), flags)}
        ),
        "columns": filled(ColumnOptions, flags),
        "params": filled(FitParams, flags),
        "rule": filled(Thresholds, flags),
    }
    return filled(TrainJob, flags | groups)


def tune_job(flags: Flags) -> tuple[TrainJob, TuneOptions]:
    return train_job(flags | {"reg_param": None, "elastic_net_param": None}), filled(TuneOptions, flags)
