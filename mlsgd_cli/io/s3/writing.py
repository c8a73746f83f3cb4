"""Outputs in S3. An object appears whole or not at all. A prefix cannot, so what makes it usable comes last."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from pyarrow import fs

from mlsgd_cli.core import Address, InputError, MlsgdError, ResourceError, SettingError, flag
from mlsgd_cli.io.s3.reading import objects_under
from mlsgd_cli.io.s3.store import ObjectStore, failures

_BYTES_IN_FLIGHT = 20 << 20
_WRITTEN_LAST = ("metadata/", "_SUCCESS")
_UNFINISHED = "_temporary"


def check_writable(address: Address, overwrite: bool, is_folder: bool) -> None:
    store = ObjectStore.of(address)
    with failures(address):
        if store.files.get_file_info(address.bucket).type == fs.FileType.NotFound:
            raise SettingError(f"Cannot write {address}: the bucket does not exist.")
        info = store.files.get_file_info(address.path)
    is_in_use = info.type == fs.FileType.Directory and bool(objects_under(store, address))
    if is_folder and (is_in_use or info.is_file):
        raise SettingError(
            f"{address} is in use. An object store cannot swap a folder, even with {flag('overwrite')}: choose a new "
            "prefix."
        )
    if not is_folder and (is_in_use or "/" not in address.path):
        raise SettingError(f"{address} is a prefix, and this output is a file. Choose another name.")
    if info.is_file and not overwrite:
        raise SettingError(f"{address} exists. Add {flag('overwrite')} to replace it.")


@contextmanager
def staged(address: Address, overwrite: bool, is_folder: bool) -> Iterator[Path]:
    """Yield a local path to build the output at, and upload it after. Arrow cannot give up an object it has begun."""
    store = ObjectStore.of(address)
    with tempfile.TemporaryDirectory(prefix="mlsgd-") as staging:
        new = Path(staging, "new")
        yield new
        check_writable(address, overwrite, is_folder)  # Another run may have finished meanwhile.
        if not is_folder:
            upload(store, new, address)
            return
        names = [path.relative_to(new).as_posix() for path in new.rglob("*") if path.is_file()]
        with _removed_on_failure(store, address) as written:
            for name in sorted(names, key=lambda name: (name.startswith(_WRITTEN_LAST), name)):
                written.add(name)
                upload(store, new / name, address / name)


@contextmanager
def gathered(prefix: Address, marker: str, text: bytes) -> Iterator[Callable[[str], AbstractContextManager[BinaryIO]]]:
    """Yield a way for other machines to open objects. These wait unseen, then move up, and `marker` comes last."""
    store, unfinished = ObjectStore.of(prefix), prefix / _UNFINISHED
    with _removed_on_failure(store, prefix) as written:
        yield partial(_opened, store, unfinished)
        with _writing(prefix):
            for name in sorted(objects_under(store, unfinished)):
                written.add(name)
                store.files.copy_file((unfinished / name).path, (prefix / name).path)
            store.files.delete_dir(unfinished.path)
            with store.files.open_output_stream((prefix / marker).path) as file:
                file.write(text)


@contextmanager
def _opened(store: ObjectStore, prefix: Address, name: str) -> Iterator[BinaryIO]:
    with tempfile.TemporaryDirectory(prefix="mlsgd-") as staging:
        path = Path(staging, "new")
        with path.open("wb") as file:
            yield file
        upload(store, path, prefix / name)


@contextmanager
def _removed_on_failure(store: ObjectStore, prefix: Address) -> Iterator[set[str]]:
    """Yield a set for the names written. On a failure they are deleted if the store answers, to free the prefix."""
    written: set[str] = set()
    try:
        yield written
    except BaseException:
        with suppress(OSError, MlsgdError):
            for name, info in objects_under(store, prefix).items():
                if name in written or name.startswith(f"{_UNFINISHED}/"):
                    store.files.delete_file(info.path)
        raise


@contextmanager
def _writing(address: Address) -> Iterator[None]:
    try:
        with failures(address):
            yield
    except (InputError, ResourceError) as error:
        raise ResourceError(f"Cannot write {error}") from None


def upload(store: ObjectStore, path: Path, address: Address) -> None:
    """Upload a file on a thread that no signal interrupts: a stream dropped midway is closed as a whole object."""
    done: Future[None] = Future()

    def send() -> None:
        try:
            with path.open("rb") as local, store.files.open_output_stream(address.path, compression=None) as stored:
                while block := local.read(_BYTES_IN_FLIGHT):
                    stored.write(block)
                    if len(block) == _BYTES_IN_FLIGHT:
                        stored.flush()
            done.set_result(None)
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=send, daemon=True).start()
    with _writing(address):
        done.result()
