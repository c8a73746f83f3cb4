"""Where items wait between passes: in memory while there is room, then in a file that has no name."""

import math
import mmap
import os
import pickle
import tempfile
import threading
from collections.abc import Callable, Mapping
from itertools import accumulate
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa

from mlsgd_cli.core import ResourceError, flag

_ALIGNMENT = 64


class _SpillFile:
    """A file that is unlinked from the start, so only this process can read it and it goes however we end."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._end = 0
        self._lock = threading.Lock()

    def write(self, buffers: list[memoryview]) -> list["_Span"]:
        starts = [0, *accumulate(math.ceil(len(buffer) / _ALIGNMENT) * _ALIGNMENT for buffer in buffers)]
        length = starts[-1] + _ALIGNMENT  # An empty buffer at the end still needs a byte to map.
        try:
            with self._lock:
                self._file = self._file or tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
                offset, self._end = self._end, self._end + length
                self._file.truncate(self._end)
            for start, buffer in zip(starts, buffers, strict=False):
                written = 0
                while written < len(buffer):
                    written += os.pwrite(self._file.fileno(), buffer[written:], offset + start + written)
        except OSError as error:
            raise ResourceError(
                f"Cannot spill to {self._folder or tempfile.gettempdir()}: {error.strerror}. "
                f"Point {flag('spill-dir')} at a disk with room, or raise {flag('memory-limit')}."
            ) from error
        return [_Span(self._file, offset + start, len(buffer)) for start, buffer in zip(starts, buffers, strict=False)]


class _Span(NamedTuple):
    file: IO[bytes]
    start: int
    size: int


def _mapped(spans: list[_Span]) -> list[memoryview]:
    """Map the spans into memory, with one mapping for each file. Pages stay resident only while the views live."""
    flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)
    views: dict[_Span, memoryview] = {}
    for file in {span.file for span in spans}:
        here = [span for span in spans if span.file is file]
        first = min(span.start for span in here) // mmap.ALLOCATIONGRANULARITY * mmap.ALLOCATIONGRANULARITY
        length = max(span.start + span.size for span in here) + 1 - first
        pages = memoryview(mmap.mmap(file.fileno(), length, flags, mmap.PROT_READ, offset=first))
        views |= {span: pages[span.start - first :][: span.size] for span in here}
    return [views[span] for span in spans]


def _identity(buffer: memoryview) -> tuple[int, int]:
    return pa.py_buffer(buffer).address, len(buffer)


class StoredItem:
    """One item. Spilling sends its arrays to the file; the little that describes them never leaves memory."""

    def __init__(self, item: Any) -> None:
        self._item: Any = item
        self.spans: list[_Span] | None = None  # Where its arrays are, once it is spilled.
        self._buffers: list[pickle.PickleBuffer] = []
        self._pickled = pickle.dumps(item, 5, buffer_callback=self._buffers.append)
        self.size = sum(buffer.raw().nbytes for buffer in self._buffers)

    def get(self) -> Any:
        return self._item if self.spans is None else pickle.loads(self._pickled, buffers=_mapped(self.spans))

    def spill(self, file: _SpillFile, on_disk: Mapping[tuple[int, int], _Span]) -> None:
        buffers = [(_identity(view), view) for view in map(pickle.PickleBuffer.raw, self._buffers)]
        new = {identity: view for identity, view in buffers if identity not in on_disk}
        spans = {**on_disk, **dict(zip(new, file.write(list(new.values())), strict=True))}
        self.spans = [spans[identity] for identity, _ in buffers]
        self._item, self._buffers = None, []

    def converted_on_disk(self, function: Callable[[Any], Any], file: _SpillFile) -> "StoredItem":
        """Return `function(item)`, spilled. Arrays that it passes through are not written again."""
        assert self.spans is not None
        views = _mapped(self.spans)
        result = StoredItem(function(pickle.loads(self._pickled, buffers=views)))
        result.spill(file, dict(zip(map(_identity, views), self.spans, strict=True)))
        return result


class BlockStore:
    def __init__(self, room: int, folder: Path | None) -> None:
        self._room, self._folder = room, folder
        self._file = _SpillFile(folder)
        self._resident: set[StoredItem] = set()
        self._used = 0
        self._lock = threading.Lock()

    def put(self, item: Any) -> StoredItem:
        stored = StoredItem(item)
        with self._lock:
            if self._used + stored.size <= self._room:
                self._used += stored.size
                self._resident.add(stored)
                return stored
        stored.spill(self._file, {})
        return stored

    def replace(self, stored: StoredItem, function: Callable[[Any], Any], keep: bool) -> StoredItem:
        """Store `function(item)`. What was on disk stays there, since the result may be a view of mapped pages."""
        if stored.spans is not None:
            return stored.converted_on_disk(function, self._file)
        result = function(stored.get())
        if not keep:
            self.forget(stored)
        return self.put(result)

    def forget(self, stored: StoredItem) -> None:
        with self._lock:
            if stored in self._resident:
                self._resident.remove(stored)
                self._used -= stored.size

    def start_new_file(self) -> None:
        """Spill to a new file from here on. The present one vanishes with the last item in it."""
        self._file = _SpillFile(self._folder)

    def resize(self, room: int) -> None:
        self._room = room
        while self._used > room:
            stored = next(iter(self._resident))
            self.forget(stored)
            stored.spill(self._file, {})
