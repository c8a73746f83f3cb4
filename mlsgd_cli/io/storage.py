"""Files and folders, wherever they lie."""

import glob
import os
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from mlsgd_cli.io.sources import Source


class Storage(Protocol):
    """Names are those that messages show."""

    def exists(self, name: str) -> bool: ...
    def is_folder(self, name: str) -> bool: ...
    def parent(self, name: str) -> str | None: ...
    def glob(self, pattern: str) -> list[str]: ...
    def source(self, name: str, encoding: str) -> Source: ...

    def is_file(self, name: str) -> bool:
        """In an object store, one name can be both a file and a folder."""

    def entries(self, folder: str) -> dict[str, bool]:
        """In order of name, whether each is a folder."""

    def stamp(self, name: str) -> tuple[int, int, int] | None:
        """An identity, the size and the time of the last change in nanoseconds. None if it is gone."""


class LocalDisk:
    def exists(self, name: str) -> bool:
        return name == "-" or Path(name).exists()

    def is_folder(self, name: str) -> bool:
        return name != "-" and Path(name).is_dir()

    def is_file(self, name: str) -> bool:
        return Path(name).is_file()

    def parent(self, name: str) -> str | None:
        path = Path(name) if Path(name).name not in ("", "..") else Path(name).resolve()
        return str(path.parent) if path.name else None

    def glob(self, pattern: str) -> list[str]:
        return sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern)

    def source(self, name: str, encoding: str) -> Source:
        return Source(name, encoding)

    def entries(self, folder: str) -> dict[str, bool]:
        return dict(sorted((entry.name, entry.is_dir()) for entry in os.scandir(folder)))

    def stamp(self, name: str) -> tuple[int, int, int] | None:
        with suppress(FileNotFoundError):
            status = Path(name).stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
        return None
