"""How a stream notices that a Delta table's old rows have come again in new files.

Rows move only by the removal of the file that held them. So the ledger gets a mark for each file that is learned, and
all of them must still be live. The log cannot tell as much, since its old commits are cleaned up.
"""

import hashlib
import os
from collections.abc import Collection, Iterable
from functools import lru_cache

from mlsgd_cli.core import InputError, flag
from mlsgd_cli.io.delta.snapshot import Snapshot

_HALF = 8  # A ledger's entry has 16 bytes. In a mark, one half stands for the table and one for the file.


def marks_to_add(
    snapshot: Snapshot, name: str, ledger: Collection[bytes], live_digests: Iterable[bytes]
) -> list[bytes]:
    """Return the marks that a ledger needs as it takes this file. Each of `live_digests` costs a file's reading."""
    own, live = _file_mark(snapshot, os.path.relpath(name, snapshot.name)), _live_marks(snapshot)
    taken = {mark for mark in ledger if mark.startswith(own[:_HALF])}
    if not taken and _digest(snapshot.identity) in ledger:
        _check_format_2(snapshot, list(ledger), live_digests)
        return sorted(live)  # Such a ledger does not tell which of them it has taken.
    if not taken <= live:
        raise _rewritten(snapshot)
    return [own]


def _check_format_2(snapshot: Snapshot, ledger: list[bytes], live_digests: Iterable[bytes]) -> None:
    """Check a ledger of model format 2. It has a mark for the table, and one for the last version that rewrote it."""
    if (removal := snapshot.last_removal()) is not None:
        since = range(removal, snapshot.version + 1)
        if not any(_digest(f"{snapshot.identity} {version}") in ledger for version in since):
            raise _rewritten(snapshot)
    # The log may have lost the rewrite. Only the entry after those two marks is sure to be a file of this table.
    if ledger[ledger.index(_digest(snapshot.identity)) + 2] not in live_digests:
        raise _rewritten(snapshot)


def _rewritten(snapshot: Snapshot) -> InputError:
    version = snapshot.last_removal()
    return InputError(
        f"Rows of the Delta table {snapshot.name} were rewritten{'' if version is None else f' in version {version}'}, "
        f"and a stream would learn them twice. It can follow appends only. To start again, add {flag('overwrite')}."
    )


@lru_cache(maxsize=1)
def _live_marks(snapshot: Snapshot) -> frozenset[bytes]:
    return frozenset(_file_mark(snapshot, path) for path in snapshot.files)


def _file_mark(snapshot: Snapshot, path: str) -> bytes:
    return _digest(f"files of {snapshot.identity}")[:_HALF] + _digest(path)[:_HALF]


def _digest(text: str) -> bytes:
    return hashlib.sha256(os.fsencode(text)).digest()[: 2 * _HALF]
