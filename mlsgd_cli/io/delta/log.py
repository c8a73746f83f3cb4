"""Replaying a Delta table's log, as the Delta protocol lays down.

The `deltalake` library cannot do this for us: it opens no table that has one of Spark's vectors, or a % in its path.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from mlsgd_cli.core import InputError
from mlsgd_cli.io.storage import Storage, map_concurrently

Action: TypeAlias = dict[str, Any]
_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(?P<parts>\d{10})|\.[-0-9a-fA-F]{36})?\.(?:parquet|json)")
_FILE_FIELDS = "path", "partitionValues", "modificationTime", "deletionVector"  # Its statistics are far larger.
_CHECKPOINT_COLUMNS = ["protocol", "metaData", "sidecar", *(f"add.{name}" for name in _FILE_FIELDS)]


@dataclass
class TableState:
    """What the actions up to one version add up to."""

    protocol: Action = field(default_factory=dict)
    metadata: Action = field(default_factory=dict)
    files: dict[str, Action] = field(default_factory=dict)  # The action that added each live file, by its path.

    def apply(self, actions: Sequence[Action]) -> None:
        """Apply a commit. Removals go first, since it may remove a file and add it again with some rows deleted."""
        for removal in _of_kind(actions, "remove"):
            self.files.pop(unquote(removal["path"]), None)
        self.files |= {unquote(addition["path"]): addition for addition in _of_kind(actions, "add")}
        self.protocol = next(_of_kind(actions, "protocol"), self.protocol)
        self.metadata = next(_of_kind(actions, "metaData"), self.metadata)


def _of_kind(actions: Sequence[Action], kind: str) -> Iterator[Action]:
    return (action[kind] for action in actions if action.get(kind))


class DeltaLog:
    def __init__(self, storage: Storage, folder: str) -> None:
        self._storage, self._folder = storage, folder
        names = storage.entries(folder)
        self._commits = {int(match[1]): name for name in names if (match := _COMMIT.fullmatch(name))}
        self._checkpoints = _whole_checkpoints(list(names))
        if not self._commits and not self._checkpoints:
            raise InputError(f"{folder} holds no version of the Delta table.")
        self.latest = max([*self._commits, *self._checkpoints])

    def state_at(self, version: int) -> TableState:
        start = max((saved for saved in self._checkpoints if saved <= version), default=-1)
        later = range(start + 1, version + 1)
        if (absent := next((step for step in later if step not in self._commits), None)) is not None:
            raise InputError(
                f"Version {version} of the Delta table needs commit {absent}, which is gone from {self._folder}. "
                "Was the log cleaned up?"
            )
        state, sidecars = TableState(), []
        for actions in map_concurrently(self._read, self._checkpoints.get(start, [])):
            state.apply(actions)
            for sidecar in _of_kind(actions, "sidecar"):
                sidecars.append("_sidecars/" + unquote(sidecar["path"]).rpartition("/")[2])
        for actions in map_concurrently(self._read, sidecars + [self._commits[step] for step in later]):
            state.apply(actions)
        return state

    def last_removal(self, version: int) -> int | None:
        """Find the last commit up to this one that removed a file, among those that the log still has."""
        earlier = sorted((step for step in self._commits if step <= version), reverse=True)
        return next((step for step in earlier if any(_of_kind(self._read(self._commits[step]), "remove"))), None)

    def _read(self, name: str) -> list[Action]:
        if not self._storage.is_file(path := f"{self._folder}/{name}"):
            raise InputError(f"{path} is gone, and the Delta table needs it.")
        source = self._storage.source(path, "utf-8")
        with source.ranges() as read_at:
            content = read_at(source.size, 0)
        try:
            if name.endswith(".json"):
                return [dict(json.loads(line)) for line in content.splitlines() if line.strip()]
            rows = pq.ParquetFile(pa.BufferReader(content)).read(_CHECKPOINT_COLUMNS, use_threads=False)
            return list(rows.to_pylist(maps_as_pydicts="strict"))
        except (ValueError, TypeError, OSError) as error:
            raise InputError(f"Cannot read the Delta table: {path} is damaged ({error}).") from error


def _whole_checkpoints(names: Sequence[str]) -> dict[int, list[str]]:
    """Return the files of one whole checkpoint for each version that has any. One in parts may still lack some."""
    attempts = defaultdict(list)
    for name in names:
        if match := _CHECKPOINT.fullmatch(name):
            attempts[int(match[1]), int(match["parts"] or 1)].append(name)
    return {version: found[:parts] for (version, parts), found in attempts.items() if len(found) >= parts}
