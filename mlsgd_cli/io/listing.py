"""Finding the files that DATA arguments stand for, through folders, globs, buckets and Delta tables."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from mlsgd_cli.core import Address, InputError, Reporter, SettingError, counted, flag, listing, location
from mlsgd_cli.io.partitions import FolderValues, folder_values, is_hidden, is_partition
from mlsgd_cli.io.sources import Source
from mlsgd_cli.io.storage import LocalDisk, Storage
from mlsgd_cli.io.table_logs import TableLogs
from mlsgd_cli.settings.reading import ReadOptions
from mlsgd_cli.settings.values import Data, InMemory

if TYPE_CHECKING:
    from mlsgd_cli.io.delta.snapshot import Snapshot

UNFINISHED = re.compile(r"(?i)(~|\.(te?mp|part|partial|filepart|crdownload|download|inprogress|swp|_copying_))$")
_NEVER_DATA = re.compile(
    r"(?i)(\._copying_|_\$folder\$|(^|/)_(temporary|delta_log|symlink_format_manifest|success))/?$"
)
_ALSO_FINISHED = (".part", ".tmp", ".temp")  # Dask calls its CSV files 0.part, and scripts use the others.


@dataclass(frozen=True)
class ListedFile:
    storage: Storage
    name: str
    within: str  # Its path inside the folder that was asked for, or else its own name.
    values: FolderValues = field(default_factory=dict)
    snapshot: "Snapshot | None" = None

    def source(self, encoding: str) -> Source:
        source = self.storage.source(self.name, encoding)
        source.values, source.snapshot = self.values, self.snapshot
        return source


def find_sources(
    arguments: Sequence[Data | Source], options: ReadOptions, reporter: Reporter
) -> list[Source | InMemory]:
    if list(arguments).count("-") > 1:
        raise SettingError("Standard input (-) can be read only once.")
    names = [argument for argument in arguments if isinstance(argument, str)]
    lister = FileLister(names, options.delta_version)
    sources: list[Source | InMemory] = []
    for argument in arguments:
        if isinstance(argument, str):
            sources += [file.source(options.encoding) for file in lister.finished_files(argument)]
        else:
            sources.append(argument)
    if not sources and lister.outdated:
        raise InputError(f"{listing(list(lister.outdated), 5)}: the Delta table holds nothing there in this version.")
    if not sources:
        raise InputError(f"None of {listing(names)} is a finished data file.")
    if names or not any(isinstance(source, Source) for source in sources):  # A stream has listed its own.
        lister.announce(reporter)
    return sources


class FileLister:
    """Lists the files of one run's arguments, and keeps what it passed over, for `announce`."""

    def __init__(self, arguments: Sequence[str], delta_version: int | None = None) -> None:
        self._is_alone = len(arguments) == 1
        self._delta_version = delta_version
        self._disk = LocalDisk()
        self._buckets: dict[str, Storage] = {}
        self._logs = TableLogs(delta_version)
        self._unfinished: list[str] = []
        self._also_prefixes: list[str] = []
        self._checked_snapshots: set[Snapshot] = set()
        self.outdated: dict[str, list[str]] = {}  # Names within a Delta table that have no live file, and their files.
        # A shell turns t/*/*.csv into names. The keys that all have, and that set them apart, are columns too.
        names = [] if self._is_alone else arguments
        given = [folder_values(f"{name}/" if "=" in name and self._is_folder(name) else name) for name in names]
        shared = [key for key in (given[0] if given else ()) if all(key in values for values in given)]
        self._varying_keys = [key for key in shared if len({values[key] for values in given}) > 1]

    def _is_folder(self, argument: str) -> bool:
        storage, name = self._located(argument)
        return storage.is_folder(name)

    def _located(self, argument: str) -> tuple[Storage, str]:
        if not isinstance(address := location(argument), Address):
            return self._disk, argument
        from mlsgd_cli.io.s3.reading import S3Bucket

        if address.bucket not in self._buckets:
            self._buckets[address.bucket] = S3Bucket(address)
        return self._buckets[address.bucket], str(address)

    def finished_files(self, argument: str) -> list[ListedFile]:
        if not self._is_alone and _NEVER_DATA.search(argument):  # A shell's * put it there.
            if re.search("(?i)_(copying_|temporary)/?$", argument):
                self._unfinished.append(argument)
            return []
        outdated_before = len(self.outdated)
        files = self.files(argument)
        suspects = [file.name for file in files if file.name != argument and UNFINISHED.search(file.name)]
        if len(suspects) < len(files) or not all(name.lower().endswith(_ALSO_FINISHED) for name in suspects):
            self._unfinished += suspects
            files = [file for file in files if file.name == argument or not UNFINISHED.search(file.name)]
        if not files and len(self.outdated) == outdated_before:
            raise InputError(f"{self._located(argument)[1]}: the folder holds no data files.")
        return files

    def files(self, argument: str) -> list[ListedFile]:
        """List all that a name, a glob or a folder stands for, in order of name."""
        storage, name = self._located(argument)
        is_local, is_named = storage is self._disk, storage.exists(name)
        matches = [name] if is_named else [match for match in storage.glob(name) if self._is_visible(match, name)]
        if not matches:
            raise InputError(f"{name}: no such {'file or folder' if is_local else 'object, prefix or bucket'}.")
        # Only the key=value folders below the fixed part of the argument give columns.
        top = name.rstrip("/") if is_named else re.sub(r"/?[^/]*[*?[].*", "", name)
        top = str(Path(top)) if is_local and top else top
        files: dict[str, ListedFile] = {}
        for match in matches:
            is_folder = storage.is_folder(match)
            is_file = not is_folder or (storage.is_file(match) and not argument.endswith("/"))
            if is_named and is_file and is_folder:
                self._also_prefixes.append(match)
                is_folder = False
            if is_named and is_file and self._is_alone:
                return [ListedFile(storage, match, Path(match).name)]
            found = self._live_files(storage, match, is_folder=False) if is_file else []
            if is_folder:
                found += self._live_files(storage, match.rstrip("/") or match, is_folder=True)
            for file in found:
                below = folder_values(file.name.removeprefix(top)) if is_folder or not is_named else {}
                within = file.within if is_named else Path(file.name).name
                identity = os.path.abspath(file.name) if is_local else file.name  # noqa: PTH100 (it must drop ..)
                files.setdefault(identity, replace(file, within=within, values=self._values(file, below)))
        if self._delta_version is not None and not (is_named and self._is_alone):
            self._check_not_vacuumed(files.values())
        return list(files.values())

    def _values(self, file: ListedFile, below: FolderValues) -> FolderValues:
        """Return a file's partition values, given those `below` the argument. In a Delta table the log has them."""
        values = {key: value for key, value in folder_values(file.name).items() if key in self._varying_keys}
        values |= below
        if not file.snapshot:
            return values
        outside = folder_values(f"{file.snapshot.name}/")
        return {key: outside[key] for key in values if key in outside} | dict(file.values)

    def _is_visible(self, match: str, pattern: str) -> bool:
        """Whether a glob's match is read. One in a hidden folder is only if the pattern spells that folder."""
        *folders, name = match.rstrip("/").split("/")
        hidden = set(filter(is_hidden, folders)) - set(pattern.split("/"))
        if "_temporary" in hidden:
            self._unfinished.append(match)
        return not hidden and not is_hidden(name) and not name.endswith("_$folder$")

    def _live_files(self, storage: Storage, match: str, is_folder: bool) -> list[ListedFile]:
        """List a file or a folder. If it lies within a Delta table, list what the table's log has there instead."""
        found = list(self._walk(storage, match, "")) if is_folder else [ListedFile(storage, match, Path(match).name)]
        has_loose_parquet = any(file.name.endswith(".parquet") and not file.snapshot for file in found)
        may_be_dead = has_loose_parquet or not found or (is_folder and is_partition(Path(match).name))
        # Delta can name the folders below a table at random, so the table may be at any depth above.
        if may_be_dead and (snapshot := self._logs.around(storage, match, at_any_depth=True)):
            if not (paths := snapshot.paths_at(match)):
                self.outdated[match] = [file.name for file in found]
            return [self._table_file(storage, snapshot, path) for path in paths]
        if not is_folder:
            self._logs.around(storage, match, at_any_depth=False)  # It refuses a Spark stream's text files.
        return found

    def _check_not_vacuumed(self, files: Iterable[ListedFile]) -> None:
        """Check that each table has all its files. A glob would not notice those that an earlier version has lost."""
        for file in files:
            if file.snapshot and file.snapshot not in self._checked_snapshots:
                self._checked_snapshots.add(file.snapshot)
                for path in file.snapshot.files:
                    self._table_file(file.storage, file.snapshot, path)

    def _walk(self, storage: Storage, folder: str, within: str) -> Iterator[ListedFile]:
        entries = storage.entries(folder)
        if snapshot := self._logs.at(storage, folder, entries):
            yield from (self._table_file(storage, snapshot, path) for path in snapshot.files)
            return
        for name, is_folder in entries.items():
            path = str(Path(folder, name)) if storage is self._disk else f"{folder}/{name}"
            if name == "_temporary" and is_folder and storage.entries(path):
                self._unfinished.append(path)
            elif not is_hidden(name) and not name.endswith("_$folder$"):
                if not is_folder or storage.is_file(path):
                    yield ListedFile(storage, path, within + name)
                if is_folder:
                    yield from self._walk(storage, path, f"{within}{name}/")

    def _table_file(self, storage: Storage, snapshot: "Snapshot", path: str) -> ListedFile:
        if not storage.is_file(name := f"{snapshot.name}/{path}"):
            raise InputError(
                f"{name} is gone, and version {snapshot.version} of the Delta table needs it. Was it vacuumed?"
            )
        return ListedFile(storage, name, path, snapshot.files[path], snapshot)

    def announce(self, reporter: Reporter) -> None:
        if self._delta_version is not None and not self._logs.has_delta:
            raise SettingError(f"{flag('delta-version')} applies to Delta tables only.")
        if self._unfinished:
            reporter.warn(f"Skipped as unfinished: {listing(self._unfinished, 5)}. Is something still writing there?")
        self.announce_prefixes(reporter)
        if dead := {name for names in self.outdated.values() for name in names}:
            reporter.warn(f"Skipped {counted(len(dead), 'file')} that the Delta table does not hold in this version.")

    def announce_prefixes(self, reporter: Reporter) -> None:
        for name in self._also_prefixes:
            reporter.warn(f"{name} is both an object and a prefix. The object was read; for the prefix, give {name}/.")
