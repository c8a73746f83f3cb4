"""Files and folders, wherever they lie."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from mlsgd_cli.data import Result
from mlsgd_cli.io.sources import Source

_REQUESTS_AT_ONCE = 8


def map_concurrently(fetch: Callable[..., Result], *arguments: Iterable[object]) -> Iterator[Result]:
    """Work as `map` does, with several requests in flight. After an error, the rest are not waited for."""
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        yield from pool.map(fetch, *arguments)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class Storage(Protocol):
    """A tree of files and folders: the local disk, or a bucket. It takes names as messages show them."""

    def exists(self, name: str) -> bool: ...
    def is_folder(self, name: str) -> bool: ...
    def parent(self, name: str) -> str | None: ...
    def glob(self, pattern: str) -> list[str]: ...
    def source(self, name: str, encoding: str) -> Source: ...

    def is_file(self, name: str) -> bool:
        """Whether a name is a file's. In an object store, it can be a folder's as well."""

    def entries(self, folder: str) -> dict[str, bool]:
        """List a folder in order of name, with whether each entry is a folder."""

    def stamp(self, name: str) -> tuple[int, int, int] | None:
        """Return a file's identity, size and time of last change in nanoseconds, or None if it is gone."""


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
