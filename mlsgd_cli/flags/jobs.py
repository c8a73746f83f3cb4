"""From flags to the settings that the work is done with."""

from dataclasses import fields
from typing import TYPE_CHECKING, TypeVar

from mlsgd_cli.core.settings.columns import ColumnOptions
from mlsgd_cli.core.settings.deciding import Gate, HoldOut, Thresholds
from mlsgd_cli.core.settings.fitting import FitParams, Search
from mlsgd_cli.core.settings.jobs import TrainJob
from mlsgd_cli.flags.flag import Flags

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Group = TypeVar("Group", bound="DataclassInstance")


def filled(group: type[Group], flags: Flags) -> Group:
    """A group of settings from the flags that share its fields' names."""
    return group(**{field.name: flags[field.name] for field in fields(group) if flags.get(field.name) is not None})


def gates(flags: Flags) -> tuple[Gate, ...]:
    return tuple(Gate(metric, bound, limit) for bound in ("min", "max") for metric, limit in flags.get(bound, ()))


def train_job(flags: Flags) -> TrainJob:
    groups = {
        "hold_out": filled(HoldOut, flags | {"gates": gates(flags)}),
        "columns": filled(ColumnOptions, flags),
        "params": filled(FitParams, flags),
        "rule": filled(Thresholds, flags),
    }
    return filled(TrainJob, flags | groups)


def tune_job(flags: Flags) -> tuple[TrainJob, Search]:
    return train_job(flags | {"reg_param": None, "elastic_net_param": None}), filled(Search, flags)
