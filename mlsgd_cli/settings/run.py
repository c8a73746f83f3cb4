"""The settings of one run, as both clients hand them to a workflow."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, TypeVar

from mlsgd_cli.core import lies_within
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.commands import settings_for
from mlsgd_cli.settings.deciding import GateOptions, HoldOut, Thresholds
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.settings.jobs import TrainJob
from mlsgd_cli.settings.output import OutputOptions
from mlsgd_cli.settings.reading import RowOptions
from mlsgd_cli.settings.values import Data

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Group = TypeVar("Group", bound="DataclassInstance")


@dataclass(frozen=True)
class Settings:
    """A command, its arguments, and the checked values that the user gave. Code reads them through `group`."""

    command: str
    given: Mapping[str, Any]  # By field. None stands for a setting that was not given.
    explicit: frozenset[str]  # The fields that were given in the call itself, and not by a settings file.
    data: tuple[Data, ...] = ()
    model: Any = None  # A location, or a model that Python has loaded.

    @classmethod
    def of(cls, command: str, explicit: Mapping[str, Any], *, in_python: bool = False, **arguments: Any) -> "Settings":
        """Return the settings of a call, together with those of the settings file that it names."""
        from_file = {}
        if explicit.get("config"):
            from mlsgd_cli.settings.config import read_config

            values = read_config(explicit["config"], command)
            from_file = {setting.field: values[setting] for setting in values if setting.in_python or not in_python}
        return cls(command, {**from_file, **explicit}, frozenset(explicit), **arguments)

    def group(self, kind: type[Group], **others: Any) -> Group:
        """Build a group from the values that were given for its fields, and `others`. This runs its checks."""
        given = {field.name: self.given[field.name] for field in fields(kind) if self.given.get(field.name) is not None}
        return kind(**given | others)

    def value(self, field: str) -> Any:
        """Return one setting's value or default, for code that goes by name. It is None if the command lacks it."""
        if self.given.get(field) is not None:
            return self.given[field]
        return next((setting.absent for setting in settings_for(self.command) if setting.field == field), None)

    def updated(self, **values: Any) -> "Settings":
        return replace(self, given={**self.given, **values})

    def train_job(self) -> TrainJob:
        gating, output = self.group(GateOptions, each_is_a_fold=True), self.group(OutputOptions).output
        champion = gating.champion
        is_output = bool(champion and output and lies_within(champion, output) and lies_within(output, champion))
        return self.group(
            TrainJob,
            data=self.data,
            hold_out=self.group(HoldOut, gates=gating.gates, champion_is_output=is_output),
            rows=self.group(RowOptions),
            columns=self.group(ColumnOptions),
            params=self.group(FitParams),
            rule=self.group(Thresholds),
            given=frozenset(self.given),
        )
