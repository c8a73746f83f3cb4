"""Outputs that appear whole or not at all, and folder reads that never mix two versions."""

import ctypes
import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from mlsgd_cli.core import Address, Location, ResourceError, SettingError, flag

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@dataclass(frozen=True)
class Output:
    """A place to write. Creating one checks it, so that a refusal comes before the work."""

    path: Location
    overwrite: bool
    is_ours: Callable[[Path], bool] | None = None  # For a folder: whether a non-empty one may be replaced.
    is_locked: bool = False  # Whether this run is the stream that holds its lock.

    def __post_init__(self) -> None:
        if isinstance(self.path, Address):
            from mlsgd_cli.io.s3.writing import check_writable

            check_writable(self.path, self.overwrite, self._is_folder)
            return
        if self._is_device:
            return
        target = self._target
        if not target.parent.is_dir():
            raise SettingError(f"Cannot write {self.path}: the folder {self.path.parent} does not exist.")
        if not os.access(target.parent, os.W_OK | os.X_OK):
            raise ResourceError(f"Cannot write {self.path}: no permission to write in {target.parent}.")
        recover(target)
        self._check_replaceable()

    @property
    def _is_folder(self) -> bool:
        return self.is_ours is not None

    @property
    def _target(self) -> Path:
        assert isinstance(self.path, Path)
        return self.path.resolve()

    @property
    def _is_device(self) -> bool:
        """Whether it is a pipe or a name like /dev/stdout. A rename would destroy it, so it is written through."""
        if isinstance(self.path, Address):
            return False
        is_special = self.path.exists() and not self.path.is_file() and not self.path.is_dir()
        return not self._is_folder and (is_special or self.path.parent in (Path("/dev"), Path("/dev/fd")))

    def _check_replaceable(self) -> None:
        target = self._target
        if not self.is_locked and _is_streamed_to(target):
            raise _stream_is_writing(self.path)
        if not target.exists():
            return
        if target.is_dir() != self._is_folder:
            found, wanted = ("folder", "file") if target.is_dir() else ("file", "folder")
            raise SettingError(f"{self.path} is a {found}, and this output is a {wanted}. Choose another name.")
        if self.is_ours and not any(target.iterdir()):
            return
        if self.is_ours and not self.is_ours(target):
            raise SettingError(f"{self.path} holds files that are not part of this kind of output. It is left alone.")
        if not self.overwrite:
            raise SettingError(f"{self.path} exists. Add {flag('overwrite')} to replace it.")

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield a path to build the output at. It takes the output's place if the block ends without an error."""
        if isinstance(self.path, Address):
            from mlsgd_cli.io.s3.writing import staged

            with staged(self.path, self.overwrite, self._is_folder) as path:
                yield path
            return
        target = self._target
        try:
            with ExitStack() as cleanup:
                with _locked(target.parent):
                    _sweep(target)
                    staging = Path(tempfile.mkdtemp(prefix=_staging_prefix(target), dir=target.parent))
                    cleanup.enter_context(_locked(staging))
                cleanup.callback(shutil.rmtree, staging, ignore_errors=True)
                yield staging / "new"
                for built in staging.rglob("*"):
                    _sync(built)
                with _locked(target.parent):
                    recover(target)
                    self._check_replaceable()  # Another run may have finished meanwhile.
                    _publish(staging / "new", target)
                _sync(target.parent)
        except OSError as error:
            if error.filename and _staging_prefix(target) not in str(error.filename):
                raise
            raise ResourceError(f"Cannot write {self.path}: {error.strerror or error}.") from error

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        if self._is_device:
            with Path(str(self.path)).open("ab") as device:
                yield device
        else:
            with self.staged() as path, path.open("wb") as file:
                yield file

    def write_folder(self, files: Mapping[str, bytes]) -> None:
        with self.staged() as folder:
            for name, content in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)


def read_folder(folder: Path, subfolders: Collection[str]) -> dict[str, bytes]:
    """Read the visible files under some subfolders, all from one version of a folder that may be replaced meanwhile."""
    while True:
        with _descriptor(folder) as pinned:  # While it is open, its inode number cannot be reused.
            try:
                paths = (path for subfolder in subfolders for path in sorted((folder / subfolder).rglob("[!._]*")))
                files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths if path.is_file()}
            except FileNotFoundError:
                if _is_still_at(pinned, folder):
                    raise
            else:
                if _is_still_at(pinned, folder):
                    return files


@contextmanager
def sole_writer(output: Output) -> Iterator[Output]:
    """Lock an output for a stream. No other run may write it meanwhile, since the next batch would undo its work."""
    target = output._target
    lock = _beside(target, "lock")
    with lock.open("a") as file:
        try:
            with _locked(target.parent):  # A run that is publishing finishes first.
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            holds_lock = _is_still_at(file.fileno(), lock)
        except (BlockingIOError, FileNotFoundError):
            holds_lock = False
        if not holds_lock:
            raise _stream_is_writing(output.path)
        try:
            yield replace(output, is_locked=True)
        finally:
            lock.unlink(missing_ok=True)


def _is_streamed_to(target: Path) -> bool:
    try:
        with _beside(target, "lock").open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (OSError, ValueError) as error:
        return isinstance(error, BlockingIOError)
    return False


def _stream_is_writing(path: Location) -> SettingError:
    return SettingError(
        f"A stream is writing {path}, and its next batch would replace this. Stop it, or write elsewhere."
    )


def recover(target: Path) -> None:
    """Put back a folder that a run was killed between moving aside and replacing."""
    with suppress(FileNotFoundError):
        if not target.exists():
            _beside(target, "old").rename(target)


def _beside(target: Path, purpose: str) -> Path:
    """Name a hidden path of ours next to an output. It cannot lie inside, since the output is replaced."""
    return target.with_name(f".{target.name}.mlsgd-{purpose}")


def _staging_prefix(target: Path) -> str:
    return f".{target.name[:100]}.mlsgd-tmp-"


def _publish(new: Path, target: Path) -> None:
    if target.exists():
        shutil.copymode(target, new)
    if not target.is_dir() or not any(target.iterdir()):
        new.replace(target)
    elif not _exchange(new, target):
        shutil.rmtree(_beside(target, "old"), ignore_errors=True)
        try:
            target.rename(_beside(target, "old"))
            new.rename(target)
        finally:
            recover(target)
        shutil.rmtree(_beside(target, "old"), ignore_errors=True)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two paths in one step. Return False where the system or the file system cannot."""
    libc = ctypes.CDLL(None, use_errno=True)
    if hasattr(libc, "renameat2"):
        status = libc.renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)
    elif hasattr(libc, "renamex_np"):
        status = libc.renamex_np(bytes(first), bytes(second), _RENAME_EXCHANGE)
    else:
        return False
    code = ctypes.get_errno()
    if status and code not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        raise OSError(code, os.strerror(code))
    return not status


@contextmanager
def _descriptor(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _is_still_at(descriptor: int, path: Path) -> bool:
    return os.path.samestat(os.fstat(descriptor), path.stat())


@contextmanager
def _locked(folder: Path, operation: int = fcntl.LOCK_EX) -> Iterator[bool]:
    """Lock a folder, and yield whether that worked. Some network file systems cannot; renames stay atomic there."""
    with _descriptor(folder) as descriptor:
        is_locked = False
        with suppress(OSError):
            fcntl.flock(descriptor, operation)
            is_locked = True
        yield is_locked


def _sweep(target: Path) -> None:
    """Remove what killed runs left beside this output. A live run holds a lock on its staging folder."""
    prefix = _staging_prefix(target)
    for entry in os.scandir(target.parent):
        if entry.name.startswith(prefix):
            with suppress(OSError), _locked(Path(entry), fcntl.LOCK_EX | fcntl.LOCK_NB) as abandoned:
                if abandoned:
                    shutil.rmtree(entry)


def _sync(path: Path) -> None:
    with _descriptor(path) as descriptor:
        os.fsync(descriptor)
