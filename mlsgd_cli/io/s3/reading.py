"""Objects as sources, and prefixes as folders."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from fnmatch import fnmatchcase
from functools import cached_property, partial
from glob import has_magic
from typing import Any, BinaryIO

from pyarrow import fs

from mlsgd_cli.core import Address, InputError, MlsgdError, ResourceError
from mlsgd_cli.io.s3.store import ObjectStore, explained, failures
from mlsgd_cli.io.sources import HEAD_BYTES, BlockStream, ReadAt, Source

_LONGEST_READ = 8 << 20


def objects_under(store: ObjectStore, prefix: Address) -> dict[str, Any]:
    """Return Arrow's FileInfo for each object under a prefix, by the rest of its key."""
    with failures(prefix):
        found = store.files.get_file_info(fs.FileSelector(prefix.path, allow_not_found=True, recursive=True))
    return {info.path.removeprefix(f"{prefix.path}/"): info for info in found if info.is_file}


def read_prefix(prefix: Address, subfolders: Collection[str]) -> dict[str, bytes]:
    """Read the visible objects under some subfolders. A prefix is written once, so it has no versions to mix."""
    store, files = ObjectStore.of(prefix), {}
    for name, info in sorted(objects_under(store, prefix).items()):
        if name.partition("/")[0] in subfolders and "/" in name and not info.base_name.startswith((".", "_")):
            with failures(prefix / name), store.files.open_input_file(info.path) as file:
                files[name] = file.read()
    return files


def _address(name: str) -> Address:
    return Address(name.removeprefix("s3://"))


class S3Bucket:
    """A bucket as a `Storage`. A prefix is listed once, to its full depth, and walked in memory."""

    def __init__(self, address: Address) -> None:
        self.store = ObjectStore.of(address)
        self._folders: dict[str, dict[str, bool]] = {}
        self._objects: dict[str, Any] = {}
        self._non_objects: dict[str, Any] = {}  # The answers about names that are prefixes, or are nothing.

    def _info(self, name: str) -> Any:
        if name not in self._objects and name not in self._non_objects:
            with failures(name):
                info = self.store.files.get_file_info(_address(name).path)
            (self._objects if info.is_file else self._non_objects)[name] = info
        return self._objects.get(name) or self._non_objects[name]

    def _is_listed(self, name: str) -> bool:
        """Whether a listing has already shown all that there is to know of a name."""
        return name in self._folders or self.parent(name) in self._folders

    def exists(self, name: str) -> bool:
        if self._is_listed(name):
            return name in self._folders or name in self._objects
        return bool(self._info(name).type != fs.FileType.NotFound)

    def is_folder(self, name: str) -> bool:
        if self._is_listed(name):
            return name in self._folders
        if not self._info(name).is_file:
            return bool(self._info(name).type == fs.FileType.Directory)
        try:
            return bool(self.entries(name))
        except ResourceError as error:  # The right to read an object does not include that to list.
            if "ACCESS_DENIED" not in str(error):
                raise
            return False

    def is_file(self, name: str) -> bool:
        if name not in self._folders:
            return bool(self._info(name).is_file)
        # Some tools mark a folder with an empty object of its name.
        return name in self._objects and self._objects[name].size > 0

    def entries(self, folder: str) -> dict[str, bool]:
        if folder not in self._folders and (found := objects_under(self.store, _address(folder))):
            for key, info in sorted(found.items(), key=lambda item: item[0].split("/")):
                *above, name = key.split("/")
                parent = folder
                for step in above:
                    self._folders.setdefault(parent, {})[step] = True
                    parent += f"/{step}"
                self._folders.setdefault(parent, {})[name] = False
                self._objects[f"{folder}/{key}"] = info
        return self._folders.get(folder, {})

    def parent(self, name: str) -> str | None:
        return name.rpartition("/")[0] if "/" in _address(name).path else None

    def glob(self, pattern: str) -> list[str]:
        steps = _address(pattern).path.split("/")
        fixed = next((at for at, step in enumerate(steps) if has_magic(step)), 0)
        return list(self._matches("s3://" + "/".join(steps[:fixed]), steps[fixed:])) if fixed else []

    def _matches(self, folder: str, steps: list[str]) -> Iterator[str]:
        step, *rest = steps
        if step == "**" and rest:
            yield from self._matches(folder, rest)
        for name, is_folder in self.entries(folder).items():
            if fnmatchcase(name, step) and not rest:
                yield f"{folder}/{name}"
            elif fnmatchcase(name, step) and is_folder:
                yield from self._matches(f"{folder}/{name}", steps if step == "**" else rest)

    def source(self, name: str, encoding: str) -> Source:
        info = self._info(name)
        return S3Source(name, encoding, self.store, info.size, info.mtime)

    def stamp(self, name: str) -> tuple[int, int, int]:
        info = self._info(name)
        return 0, info.size, info.mtime_ns


class S3Source(Source):
    def __init__(self, name: str, encoding: str, store: ObjectStore, size: int, modified: datetime) -> None:
        super().__init__("-", encoding)
        self.name, self.size = name, size
        self.rereadable = self.is_remote = True
        self._store, self._modified = store, modified
        self._etag: str | None = None

    def stamp(self) -> dict[str, Any]:
        return super().stamp() | {"modified": self._modified.isoformat(), "etag": self._etag}

    def _opened(self) -> Any:
        """Open the object, and check its ETag. Each range is a request, so nothing else shows that it is the same."""
        with failures(self.name):
            file = self._store.files.open_input_file(_address(self.name).path)
        etag = file.metadata().get("ETag", b"").decode().strip('"')
        if file.size() != self.size or self._etag not in (None, etag):
            raise self.changed()
        self._etag = etag
        return file

    @contextmanager
    def open_random(self) -> Iterator[Any]:
        with self._opened() as file:
            try:
                yield file
            except InputError:  # What looks like damage may be a newer object.
                self._opened().close()
                raise
        self._opened().close()

    def failure(self, error: BaseException) -> MlsgdError | None:
        return explained(self.name, error)

    def _read_at(self, file: Any, size: int, offset: int) -> bytes:
        with failures(self.name):
            return bytes(file.read_at(size, offset))

    @contextmanager
    def ranges(self) -> Iterator[ReadAt]:
        with self.open_random() as file:
            yield partial(self._read_at, file)

    @cached_property
    def magic(self) -> bytes:
        with self._opened() as file:
            return self._read_at(file, 4, 0)

    @contextmanager
    def open_raw(self, rewind: bool = True) -> Iterator[BinaryIO]:
        with self.ranges() as read_at:
            # Requests grow, so that a look at the head is cheap and a whole object takes few.
            yield io.BufferedReader(BlockStream(lambda done: read_at(min(HEAD_BYTES + 3 * done, _LONGEST_READ), done)))
