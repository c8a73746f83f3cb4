"""A file or a pipe as a stream of UTF-8 bytes."""

import codecs
import io
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

import pyarrow as pa

from mlsgd_cli.core import InputError, MlsgdError, flag, quoted
from mlsgd_cli.core.limits import MAX_LINE_BYTES

if TYPE_CHECKING:
    from mlsgd_cli.io.delta.snapshot import Snapshot

ReadAt: TypeAlias = Callable[[int, int], bytes]  # Takes a size and an offset, as os.pread does.
HEAD_BYTES = 1 << 17
ENCODING_ADVICE = f"Name the file's encoding with {flag('encoding')}"
_MAGIC_BY_COMPRESSION = {"gzip": rb"\x1f\x8b", "zstd": rb"\x28\xb5\x2f\xfd", "bz2": rb"BZh[1-9]"}


class Source:
    """One file or pipe. A pipe is opened once, and what was peeked at is served again."""

    def __init__(self, name: str, encoding: str = "utf-8") -> None:
        self.name = "standard input" if name == "-" else name
        self.path = None if name == "-" else Path(name).absolute()
        self.encoding = codecs.lookup(encoding).name.removesuffix("-sig")
        self.rereadable = self.path is not None and self.path.is_file()
        self.size = self.path.stat().st_size if self.path and self.rereadable else 0
        self.is_remote = False
        self.values: Mapping[str, str | None] = {}  # By column: what its key=value folders give.
        self.snapshot: Snapshot | None = None  # The Delta table that it is a file of.
        self._pipe: io.BufferedReader | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"snapshot": None}  # A worker needs the file alone.

    def stamp(self) -> dict[str, Any]:
        """Describe this version of the file, for a model's provenance."""
        found: dict[str, Any] = {"bytes": self.size}
        if self.path:
            found["modified"] = datetime.fromtimestamp(self.path.stat().st_mtime, UTC).isoformat()
        if self.snapshot:
            found |= {"table": self.snapshot.name, "deltaVersion": self.snapshot.version}
        return found

    def changed(self) -> InputError:
        return InputError(f"{self.name} changed while it was being read.")

    def failure(self, error: BaseException) -> MlsgdError | None:
        """Explain an error that came from reading `open_random`, or return None if the content may be to blame."""
        return None

    def open_random(self) -> Any:
        """Open it as a file of Arrow's own, which Arrow reads without the GIL. It is a context manager."""
        return pa.OSFile(str(self.path))

    @contextmanager
    def ranges(self) -> Iterator[ReadAt]:
        """Open it for reading at any offset. On leaving, refuse a file that has changed meanwhile."""
        assert self.path is not None
        with self.path.open("rb", buffering=0) as file:
            yield partial(os.pread, file.fileno())
            if os.fstat(file.fileno()).st_size != self.size:
                raise self.changed()

    @cached_property
    def magic(self) -> bytes:
        with self.open_raw(rewind=False) as raw:
            return raw.read(4)

    @property
    def compression(self) -> str | None:
        return next((name for name, magic in _MAGIC_BY_COMPRESSION.items() if re.match(magic, self.magic)), None)

    @property
    def seekable(self) -> bool:
        """Whether offsets in the text are offsets in a file, so that it can be read in ranges."""
        return self.rereadable and self.compression is None and self.encoding == "utf-8"

    @contextmanager
    def open_raw(self, rewind: bool = True) -> Iterator[BinaryIO]:
        """Open its bytes as they are stored. With `rewind`, a pipe serves its magic bytes again."""
        if self.path and self.rereadable:
            with self.path.open("rb") as file:
                yield file
            return
        if self._pipe is None:
            self._pipe = self.path.open("rb") if self.path else os.fdopen(os.dup(sys.stdin.fileno()), "rb")
        pipe = self._pipe
        rewound = BlockStream(lambda offset: pipe.read1(HEAD_BYTES) if offset else self.magic)
        yield io.BufferedReader(rewound) if rewind else pipe

    def decoded_blocks(self, promptly: bool = False) -> Iterator[bytes]:
        """Yield its text, decompressed and in UTF-8. With `promptly`, a pipe does not wait to fill a block."""
        compression = self.compression
        with self.open_raw() as raw:
            stream: Any = pa.CompressedInputStream(raw, compression) if compression else raw
            read = stream.read1 if promptly and not compression else stream.read
            try:
                blocks = iter(partial(read, HEAD_BYTES), b"")
                yield from blocks if self.encoding == "utf-8" else self._as_utf8(blocks)
            except OSError as error:
                if error.errno is not None:
                    raise
                raise InputError(f"{self.name}: the {compression} data is damaged or cut short ({error}).") from error

    def _as_utf8(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self.encoding)()
        lines, last = 0, b""  # The last byte is kept, since a block may end between CR and LF.
        for block in chain(blocks, [b""]):
            try:
                text = decoder.decode(block, final=not block).encode()
            except UnicodeDecodeError as error:
                sound = block[: max(len(block) - len(error.object) + error.start, 0)]
                with suppress(UnicodeError):
                    lines += count_lines(last + decoder.decode(sound).encode()) - count_lines(last)
                raise self._misencoded(f"{self.name}, line {lines + 1}", error.reason) from error
            except UnicodeError as error:
                raise self._misencoded(self.name, error) from error
            lines += count_lines(last + text) - count_lines(last)
            last = text[-1:] or last
            if block:
                yield text

    def _misencoded(self, place: str, reason: object) -> InputError:
        return InputError(f"{place} is not {self.encoding} text ({reason}). Check {flag('encoding')}.")

    @cached_property
    def _opened_pipe(self) -> tuple[bytes, Iterator[bytes]]:
        blocks = self.decoded_blocks()
        return self._read_head(blocks), blocks

    def _read_head(self, blocks: Iterator[bytes]) -> bytes:
        head, lines = bytearray(), 0
        for block in blocks:
            head += block
            lines += max(block.count(b"\n"), block.count(b"\r"))
            if lines >= 20 and len(head) >= HEAD_BYTES:
                break
            if len(head) > MAX_LINE_BYTES:
                if not lines:
                    raise line_too_long(f"{self.name}, line 1")
                break
        return bytes(head)

    def head(self) -> bytes:
        """Return the start of the text: the whole of it, or at least HEAD_BYTES and some whole lines."""
        return self._read_head(self.decoded_blocks()) if self.rereadable else self._opened_pipe[0]

    def blocks(self) -> Iterator[bytes]:
        if self.rereadable:
            yield from self.decoded_blocks()
        else:
            head, rest = self._opened_pipe
            yield head
            yield from rest


class SpooledSource(Source):
    """A copy of a pipe's `blocks` in a file that has no name, for a format that must read its input twice."""

    def __init__(self, pipe: Source, blocks: Iterable[bytes], folder: Path | None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (it lives as long as the source)
        self._file.writelines(blocks)
        self._file.flush()
        super().__init__(f"/dev/fd/{self._file.fileno()}")
        self.name, self.values = pipe.name, pipe.values

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_file": None}  # A spilled `Place` reads it by its path.


class BlockStream(io.RawIOBase):
    """A raw stream over a function that fetches the next block, given how many bytes have come before it."""

    def __init__(self, block_at: Callable[[int], bytes]) -> None:
        self._block_at = block_at
        self._offset = 0
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._unread = memoryview(self._block_at(self._offset))
            self._offset += len(self._unread)
        block, self._unread = self._unread[: len(buffer)], self._unread[len(buffer) :]
        memoryview(buffer).cast("B")[: len(block)] = block
        return len(block)


def bom_length(head: bytes) -> int:
    return len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0


def line_too_long(place: object) -> InputError:
    return InputError(f"{place}: the line is longer than {MAX_LINE_BYTES >> 20} MB, or a quote is never closed.")


def decode(data: bytes, source: str, lines_before: int = 0) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = lines_before + count_lines(data[: error.start]) + 1
        raise InputError(
            f"{source}, line {line}: byte {quoted(hex(data[error.start]))} is not UTF-8. "
            f"{ENCODING_ADVICE}, such as cp1252 or utf-16."
        ) from None


def count_lines(data: bytes) -> int:
    feeds = data.count(b"\n")
    return feeds + data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else feeds
