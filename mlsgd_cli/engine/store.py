"""Where items wait between passes: in memory while there is room, then in a file that has no name."""

import mmap
import os
import pickle
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from mlsgd_cli.errors import ResourceError

_ALIGNMENT = 64


class _SpillFile:
    """It is unlinked from the start, so only this process can read it and the system removes it however we end."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._end = 0
        self._lock = threading.Lock()

    def write(self, buffers: list[memoryview]) -> "_Extent":
        starts = [0]
        for buffer in buffers:
            starts.append(starts[-1] + _rounded_up(len(buffer), _ALIGNMENT))
        length = _rounded_up(starts[-1] + 1, mmap.ALLOCATIONGRANULARITY)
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
                "Point --spill-dir at a disk with room, or raise --memory-limit."
            ) from error
        spans = [(start, len(buffer)) for start, buffer in zip(starts, buffers, strict=False)]
        return _Extent(self._file, offset, length, spans)


@dataclass(frozen=True)
class _Extent:
    file: IO[bytes]
    offset: int
    length: int
    spans: list[tuple[int, int]]

    def mapped(self) -> list[memoryview]:
        """The pages stay resident only as long as the views live."""
        flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)
        view = memoryview(mmap.mmap(self.file.fileno(), self.length, flags, mmap.PROT_READ, offset=self.offset))
        return [view[start : start + size] for start, size in self.spans]


def _rounded_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


class Slot:
    """One item. Spilling sends its arrays to the file; the little that describes them never leaves memory."""

    def __init__(self, item: Any) -> None:
        self._item: Any = item
        self._extent: _Extent | None = None
        self._buffers: list[pickle.PickleBuffer] = []
        self._outline = pickle.dumps(item, 5, buffer_callback=self._buffers.append)
        self.size = sum(buffer.raw().nbytes for buffer in self._buffers)

    @property
    def resident(self) -> bool:
        return self._extent is None

    def get(self) -> Any:
        return self._item if self._extent is None else pickle.loads(self._outline, buffers=self._extent.mapped())

    def spill(self, file: _SpillFile) -> None:
        self._extent = file.write([buffer.raw() for buffer in self._buffers])
        self._item, self._buffers = None, []


class Store:
    def __init__(self, room: int, folder: Path | None) -> None:
        self._room, self._folder = room, folder
        self._file = _SpillFile(folder)
        self._resident: set[Slot] = set()
        self._used = 0
        self._lock = threading.Lock()

    def put(self, item: Any, spill: bool = False) -> Slot:
        slot = Slot(item)
        with self._lock:
            if not spill and self._used + slot.size <= self._room:
                self._used += slot.size
                self._resident.add(slot)
                return slot
        slot.spill(self._file)
        return slot

    def forget(self, slot: Slot) -> None:
        with self._lock:
            if slot in self._resident:
                self._resident.remove(slot)
                self._used -= slot.size

    def start_new_file(self) -> None:
        """The present file then vanishes with the last slot in it."""
        self._file = _SpillFile(self._folder)

    def resize(self, room: int) -> None:
        self._room = room
        while self._used > room:
            slot = next(iter(self._resident))
            self.forget(slot)
            slot.spill(self._file)
