"""Folders in which a log, and not the listing, says which files are live."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from mlsgd_cli.core import InputError, ResourceError
from mlsgd_cli.io.partitions import is_partition
from mlsgd_cli.io.storage import Storage

if TYPE_CHECKING:
    from mlsgd_cli.io.delta.snapshot import Snapshot

_DELTA_LOG, _ICEBERG_LOG = "_delta_log", "metadata"
_OTHER_LOGS = {
    "_spark_metadata": "the output of a Spark stream",
    ".hoodie": "a Hudi table",
    _ICEBERG_LOG: "an Iceberg table",
}
_ALL_LOGS = (_DELTA_LOG, *_OTHER_LOGS)


class TableLogs:
    """Finds the logs that govern folders. It opens each Delta table once, and refuses the other layouts."""

    def __init__(self, delta_version: int | None) -> None:
        self._delta_version = delta_version
        self._snapshots: dict[str, Snapshot | None] = {}

    @property
    def has_delta(self) -> bool:
        return any(self._snapshots.values())

    def at(self, storage: Storage, folder: str, entries: Mapping[str, bool]) -> "Snapshot | None":
        """Open the table that a folder with these entries is, if it is one."""
        return self._table_at(storage, folder) if any(map(entries.get, _ALL_LOGS)) else None

    def around(self, storage: Storage, name: str, at_any_depth: bool) -> "Snapshot | None":
        """Find the nearest table above a file or folder. Unless `at_any_depth`, only partitions may lie between."""
        folder = storage.parent(name)
        while folder:
            if snapshot := self._table_above(storage, folder):
                return snapshot
            folder = storage.parent(folder) if at_any_depth or is_partition(Path(folder).name) else None
        return None

    def _table_above(self, storage: Storage, folder: str) -> "Snapshot | None":
        """Look for a table at a folder that the user did not name, and so may have no right to look at."""
        if folder not in self._snapshots:
            try:
                has_log = any(storage.exists(f"{folder}/{log}") for log in _ALL_LOGS)
            except (ResourceError, PermissionError) as error:
                if isinstance(error, ResourceError) and "ACCESS_DENIED" not in str(error):
                    raise
                has_log = False
            self._snapshots[folder] = self._table_at(storage, folder) if has_log else None
        return self._snapshots[folder]

    def _table_at(self, storage: Storage, folder: str) -> "Snapshot | None":
        if storage.is_folder(log := f"{folder}/{_DELTA_LOG}"):
            from mlsgd_cli.io.delta.snapshot import open_snapshot

            if not self._snapshots.get(folder):
                self._snapshots[folder] = open_snapshot(storage, folder, log, self._delta_version)
            return self._snapshots[folder]
        for log, layout in _OTHER_LOGS.items():
            if not storage.is_folder(path := f"{folder}/{log}"):
                continue
            # Any folder may be called metadata, so Iceberg's is known by its files.
            if log != _ICEBERG_LOG or any(".metadata.json" in name for name in storage.entries(path)):
                raise InputError(
                    f"{folder} is {layout}. Only its {log} tells live files from dead ones, and mlsgd does not read "
                    "that. Save the table as plain Parquet or as Delta."
                )
        return None
