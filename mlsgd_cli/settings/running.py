"""The settings that say where the work runs."""

from dataclasses import dataclass
from pathlib import Path

from mlsgd_cli.core import SettingError, flag
from mlsgd_cli.settings.setting import setting
from mlsgd_cli.settings.values import EXISTING_FOLDER, SIZE, TEXT, choice, integer


@dataclass(frozen=True)
class MachineOptions:
    threads: int | None = setting(None, integer(1, 4096), "Threads to use.  [default: the usable cores]")
    memory_limit: int | None = setting(None, SIZE, "Such as 8GB. Data past it waits on disk.  [default: 60% of memory]")
    spill_dir: Path | None = setting(None, EXISTING_FOLDER, "Where that data waits.  [default: the temporary folder]")


@dataclass(frozen=True)
class EngineOptions(MachineOptions):
    engine: str = setting("local", choice("local", "dask"), "dask needs the extra 'dask'.", in_estimators=False)
    workers: int | None = setting(
        None, integer(1), "Start a Dask cluster of this size on this machine.", in_estimators=False
    )
    scheduler: str | None = setting(None, TEXT, "Join a running Dask cluster.", metavar="ADDRESS", in_estimators=False)
    aggregation_depth: int = setting(2, integer(2, 64), "Levels of the tree that merges sums.", in_estimators=False)

    def __post_init__(self) -> None:
        if self.engine != "dask" and (self.workers or self.scheduler):
            raise SettingError(f"{flag('workers')} and {flag('scheduler')} need {flag('engine', 'dask')}.")
        if self.workers and self.scheduler:
            raise SettingError(
                f"Give {flag('workers')} to start a cluster or {flag('scheduler')} to join one, not both."
            )
