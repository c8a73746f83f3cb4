"""Files that arrive in a folder: which are there, whether each is finished, and what identifies it."""

import fcntl
import hashlib
import os
import re
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mlsgd_cli.io.sources import expand, part_files

DIGEST_BYTES = 16
POLL_SECONDS = 0.25
_TEMPORARY = re.compile(r"(?i)(~|\.(te?mp|part|partial|filepart|crdownload|download|inprogress|swp|_copying_))$")


@dataclass(frozen=True)
class Arrival:
    path: Path
    name: str  # Within its folder, so that moving the folder changes nothing.
    stamp: tuple[int, int, int] | None

    @property
    def has_changed(self) -> bool:
        return _stamp(self.path) != self.stamp

    def digest(self) -> bytes:
        with self.path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").digest()
        return hashlib.sha256(os.fsencode(self.name) + content).digest()[:DIGEST_BYTES]


class Landing:
    """Hands out each version of each file once, when it has stopped changing."""

    def __init__(self, arguments: Sequence[str], settle_seconds: float, is_stopped: Callable[[], bool]) -> None:
        self._arguments, self._settle_seconds, self._is_stopped = arguments, settle_seconds, is_stopped
        self._taken: set[int] = set()
        self.unfinished: list[Path] = []  # Those that the last look passed by.

    def look(self) -> Iterator[Arrival]:
        """Files in a folder that are still growing are passed by. One that was asked for by name is waited for."""
        listed, listed_at, self.unfinished = list(self._listing()), time.time(), []
        self._taken &= {hash(entry) for entry in listed}
        for entry in listed:
            if hash(entry) in self._taken:
                continue
            path, name, stamp, is_named = entry
            arrival, seen_at = Arrival(Path(path), name, stamp), listed_at
            while not (is_finished := self._is_finished(arrival, seen_at)) and is_named and not self._is_stopped():
                time.sleep(POLL_SECONDS)
                arrival, seen_at = Arrival(arrival.path, name, _stamp(arrival.path)), time.time()
            if self._is_stopped():
                return
            if is_finished:
                self._taken.add(hash((path, name, arrival.stamp, is_named)))
                yield arrival
            elif arrival.path.exists():
                self.unfinished.append(arrival.path)

    def _listing(self) -> Iterator[tuple[str, str, tuple[int, int, int] | None, bool]]:
        for argument in self._arguments:
            folder = Path(argument) if Path(argument).is_dir() else None
            for file in part_files(folder) if folder else expand(argument):
                path = Path(file)
                name = path.relative_to(folder).as_posix() if folder else path.name
                if file == argument or (path.is_file() and not _TEMPORARY.search(name)):
                    yield file, name, _stamp(path), file == argument

    def _is_finished(self, arrival: Arrival, seen_at: float) -> bool:
        if arrival.stamp is None:
            return not arrival.has_changed  # It is gone, which whoever opens it will report.
        quiet_since = min(arrival.stamp[2] / 1e9, seen_at)  # The writer's clock may be ahead of ours.
        while (left := quiet_since + self._settle_seconds - time.time()) > 0:
            if self._is_stopped() or arrival.has_changed:
                return False
            time.sleep(min(left, POLL_SECONDS))
        return not arrival.has_changed and not _is_open_for_writing(arrival.path)


def _stamp(path: Path) -> tuple[int, int, int] | None:
    with suppress(FileNotFoundError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _is_open_for_writing(path: Path) -> bool:
    """Linux refuses a read lease on such a file. Elsewhere, and for others' files, only the quiet time tells."""
    try:
        with path.open("rb") as file:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # The default signal for a broken lease would end us.
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except (OSError, AttributeError) as error:
        return isinstance(error, BlockingIOError)
    return False
