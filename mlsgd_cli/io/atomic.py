"""Outputs that appear whole or not at all, and folder reads that never mix two versions."""

import ctypes
import errno
import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from mlsgd_cli.core.errors import ResourceError, UsageError
from mlsgd_cli.core.locations import Address, Location

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@dataclass(frozen=True)
class Output:
    """A place to write. Creating one checks it, so that a refusal comes before the work."""

    path: Location
    overwrite: bool
    is_ours: Callable[[Path], bool] | None = None  # For a folder: whether a non-empty one may be replaced.
    is_locked: bool = False  # By this run, which is a stream.

    def __post_init__(self) -> None:
        if isinstance(self.path, Address):
            from mlsgd_cli.io.s3.writing import check_writable

            check_writable(self.path, self.overwrite, self.is_ours is not None)
            return
        if self._is_device:
            return
        target = self._target
        if not target.parent.is_dir():
            raise UsageError(f"Cannot write {self.path}: the folder {self.path.parent} does not exist.")
        if not os.access(target.parent, os.W_OK | os.X_OK):
            raise ResourceError(f"Cannot write {self.path}: no permission to write in {target.parent}.")
        recover(target)
        self._check_replaceable()

    @property
    def _target(self) -> Path:
        assert isinstance(self.path, Path)
        return self.path.resolve()

    @property
    def _is_device(self) -> bool:
        """Pipes and names like /dev/stdout are written through. Renaming over one would destroy it."""
        if isinstance(self.path, Address):
            return False
        is_special = self.path.exists() and not self.path.is_file() and not self.path.is_dir()
        return self.is_ours is None and (is_special or self.path.parent in (Path("/dev"), Path("/dev/fd")))

    def _check_replaceable(self) -> None:
        target = self._target
        if not self.is_locked and _is_streamed_to(target):
            raise _stream_is_writing(self.path)
        if not target.exists():
            return
        if target.is_dir() != (self.is_ours is not None):
            found, wanted = ("folder", "file") if target.is_dir() else ("file", "folder")
            raise UsageError(f"{self.path} is a {found}, and this output is a {wanted}. Choose another name.")
        if self.is_ours and not any(target.iterdir()):
            return
        if self.is_ours and not self.is_ours(target):
            raise UsageError(f"{self.path} holds files that are not part of this kind of output. It is left alone.")
        if not self.overwrite:
            raise UsageError(f"{self.path} exists. Add --overwrite to replace it.")

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """A path to build the output at. It takes the output's place if the block ends without an error."""
        if isinstance(self.path, Address):
            from mlsgd_cli.io.s3.writing import staged

            with staged(self.path, self.overwrite, self.is_ours is not None) as path:
                yield path
            return
        target = self._target
        try:
            with _locked(target.parent):
                _sweep(target)
                staging = Path(tempfile.mkdtemp(prefix=_staging_prefix(target), dir=target.parent))
                in_use = os.open(staging, os.O_RDONLY)
                _lock(in_use, fcntl.LOCK_EX)
            try:
                yield staging / "new"
                _sync_tree(staging / "new")
                with _locked(target.parent):
                    recover(target)
                    self._check_replaceable()  # Another run may have finished meanwhile.
                    _publish(staging / "new", target)
                _sync(target.parent)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
                os.close(in_use)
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
    """The visible files under some subfolders, all from one version of a folder that may be replaced meanwhile."""
    while True:
        pinned = os.open(folder, os.O_RDONLY)  # While it is open, its inode number cannot be reused.
        try:
            try:
                files = {
                    path.relative_to(folder).as_posix(): path.read_bytes()
                    for subfolder in subfolders
                    for path in sorted((folder / subfolder).rglob("[!._]*"))
                    if path.is_file()
                }
            except FileNotFoundError:
                if os.path.samestat(os.fstat(pinned), folder.stat()):
                    raise
            else:
                if os.path.samestat(os.fstat(pinned), folder.stat()):
                    return files
        finally:
            os.close(pinned)


@contextmanager
def sole_writer(output: Output) -> Iterator[Output]:
    """The output for a stream, which no other run may write meanwhile, since the next batch would undo its work."""
    target = output._target
    lock = _stream_lock(target)
    with lock.open("a") as file:
        try:
            with _locked(target.parent):  # A run that is publishing finishes first.
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = os.path.samestat(os.fstat(file.fileno()), lock.stat())
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        if not is_ours:
            raise _stream_is_writing(output.path)
        try:
            yield replace(output, is_locked=True)
        finally:
            lock.unlink(missing_ok=True)


def _stream_lock(target: Path) -> Path:
    """It lies next to the folder, since that is replaced."""
    return target.with_name(f".{target.name}.mlsgd-lock")


def _is_streamed_to(target: Path) -> bool:
    try:
        with _stream_lock(target).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (OSError, ValueError) as error:
        return isinstance(error, BlockingIOError)
    return False


def _stream_is_writing(path: Location) -> UsageError:
    return UsageError(
        f"A stream is writing {path}, and its next batch would replace this. Stop it, or write elsewhere."
    )


def recover(target: Path) -> None:
    """Put back a folder that a run was killed between moving aside and replacing."""
    with suppress(FileNotFoundError):
        if not target.exists():
            _aside(target).rename(target)


def _aside(target: Path) -> Path:
    return target.with_name(f".{target.name}.mlsgd-old")


def _staging_prefix(target: Path) -> str:
    return f".{target.name[:100]}.mlsgd-tmp-"


def _publish(new: Path, target: Path) -> None:
    if target.exists():
        shutil.copymode(target, new)
    if not target.is_dir() or not any(target.iterdir()):
        new.replace(target)
    elif not _exchange(new, target):
        shutil.rmtree(_aside(target), ignore_errors=True)
        try:
            target.rename(_aside(target))
            new.rename(target)
        finally:
            recover(target)
        shutil.rmtree(_aside(target), ignore_errors=True)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two paths in one step. False where the system or the file system cannot."""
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


def _lock(descriptor: int, operation: int) -> bool:
    """Whether the lock was taken. Some network file systems cannot lock a folder; renames stay atomic there."""
    try:
        fcntl.flock(descriptor, operation)
    except OSError:
        return False
    return True


@contextmanager
def _locked(folder: Path, operation: int = fcntl.LOCK_EX) -> Iterator[bool]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield _lock(descriptor, operation)
    finally:
        os.close(descriptor)


def _sweep(target: Path) -> None:
    """Remove what killed runs left beside this output. A live run holds a lock on its staging folder."""
    prefix = _staging_prefix(target)
    for entry in os.scandir(target.parent):
        if entry.name.startswith(prefix):
            with suppress(OSError), _locked(Path(entry), fcntl.LOCK_EX | fcntl.LOCK_NB) as abandoned:
                if abandoned:
                    shutil.rmtree(entry)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sync_tree(root: Path) -> None:
    for path in [*root.rglob("*"), root] if root.is_dir() else [root]:
        _sync(path)
