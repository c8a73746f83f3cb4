"""Files that arrive in a folder: which are there, whether each is finished, and what identifies it."""

import fcntl
import hashlib
import os
import signal
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mlsgd_cli.core import Address, Reporter, location
from mlsgd_cli.io.listing import UNFINISHED, FileLister, ListedFile
from mlsgd_cli.io.storage import LocalDisk

DIGEST_BYTES = 16
POLL_SECONDS = 0.25


class Arrival:
    """A file as it was when it was seen."""

    def __init__(self, file: ListedFile) -> None:
        self.file = file
        self.stamp = file.storage.stamp(file.name)
        self.version = hash((file.name, self.stamp))

    @property
    def has_changed(self) -> bool:
        return self.file.storage.stamp(self.file.name) != self.stamp

    def digest(self) -> bytes:
        """Hash its content and its name within its folder, so that moving the folder changes nothing."""
        return _digests(self.file, [self.file.within])[0]

    def table_marks(self, ledger: Collection[bytes]) -> dict[bytes, None]:
        """Return what a ledger must hold to notice that a Delta table's old rows have come again in new files."""
        if not (snapshot := self.file.snapshot):
            return {}
        from mlsgd_cli.io.delta.marks import marks_to_add

        def live_digests() -> Iterator[bytes]:
            for path in snapshot.files:
                name = f"{snapshot.name}/{path}"
                steps = name.split("/")  # An earlier run may have been given any of the folders above the file.
                yield from _digests(replace(self.file, name=name), ["/".join(steps[i:]) for i in range(len(steps))])

        return dict.fromkeys(marks_to_add(snapshot, self.file.name, ledger, live_digests()))


def _digests(file: ListedFile, names: Sequence[str]) -> list[bytes]:
    with file.source("utf-8").open_raw() as raw:
        content = hashlib.file_digest(raw, "sha256").digest()  # type: ignore[call-overload]
    return [hashlib.sha256(os.fsencode(name) + content).digest()[:DIGEST_BYTES] for name in names]


@dataclass
class LandingZone:
    """The files and folders that a stream watches. It hands out each version of a file once it stops changing."""

    arguments: Sequence[str]
    settle_seconds: float
    is_stopped: Callable[[], bool]
    reporter: Reporter
    delta_version: int | None = None
    unfinished: list[str] = field(default_factory=list, init=False)  # Those that the last look passed by.
    _taken: set[int] = field(default_factory=set, init=False)

    @property
    def pause(self) -> float:
        """The seconds to wait between looks. Each look at an object store is paid for, so those are rarer."""
        return POLL_SECONDS * (8 if any(isinstance(location(name), Address) for name in self.arguments) else 1)

    def look(self) -> Iterator[Arrival]:
        """Yield the new files. Growing ones in a folder are passed by, and one that was named is waited for."""
        listed, listed_at = list(self._listing()), time.time()
        self.unfinished = []
        self._taken &= {arrival.version for arrival in listed}
        for arrival in listed:
            if arrival.version in self._taken:
                continue
            file = arrival.file
            is_finished = self._is_finished(arrival, listed_at)
            while not is_finished and file.name in self.arguments and not self.is_stopped():
                time.sleep(POLL_SECONDS)
                arrival = Arrival(file)
                is_finished = self._is_finished(arrival, time.time())
            if self.is_stopped():
                return
            if is_finished:
                self._taken.add(arrival.version)
                yield arrival
            elif file.storage.exists(file.name):
                self.unfinished.append(file.name)

    def _listing(self) -> Iterator[Arrival]:
        lister = FileLister(self.arguments, self.delta_version)
        for argument in self.arguments:
            for file in lister.files(argument):
                is_regular = not isinstance(file.storage, LocalDisk) or Path(file.name).is_file()
                if file.name == argument or (is_regular and not UNFINISHED.search(file.within)):
                    yield Arrival(file)
        lister.announce(Reporter())  # A stream expects unfinished files, and says nothing of them.
        lister.announce_prefixes(self.reporter)

    def _is_finished(self, arrival: Arrival, seen_at: float) -> bool:
        if arrival.file.snapshot or not isinstance(arrival.file.storage, LocalDisk):
            return True  # A commit or an object appears whole.
        if arrival.stamp is None:
            return not arrival.has_changed  # It is gone, which whoever opens it will report.
        quiet_since = min(arrival.stamp[2] / 1e9, seen_at)  # The writer's clock may be ahead of ours.
        while (left := quiet_since + self.settle_seconds - time.time()) > 0:
            if self.is_stopped() or arrival.has_changed:
                return False
            time.sleep(min(left, POLL_SECONDS))
        return not arrival.has_changed and not _is_open_for_writing(Path(arrival.file.name))


def _is_open_for_writing(path: Path) -> bool:
    """Whether Linux refuses a read lease on a file. Elsewhere, and for others' files, only the quiet time tells."""
    try:
        with path.open("rb") as file:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # The default signal for a broken lease would end us.
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except (OSError, AttributeError) as error:
        return isinstance(error, BlockingIOError)
    return False
