"""A file or a pipe as a stream of UTF-8 bytes."""

import codecs
import io
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

import pyarrow as pa

from mlsgd_cli.core.errors import DataError, MlsgdError, quoted
from mlsgd_cli.core.limits import MAX_LINE_BYTES

if TYPE_CHECKING:
    from mlsgd_cli.io.delta.snapshot import Snapshot

ReadAt: TypeAlias = Callable[[int, int], bytes]  # So many bytes, from an offset.
HEAD_BYTES = 1 << 17
_COMPRESSION_BY_MAGIC = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"} | {
    b"BZh%d" % level: "bz2" for level in range(1, 10)
}


def is_hidden(name: str) -> bool:
    """As in Spark, to which _c0=a is a partition."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


class Source:
    """One file or pipe. A pipe is opened once, and what was peeked at is served again."""

    def __init__(self, name: str, encoding: str = "utf-8") -> None:
        self.name = "standard input" if name == "-" else name
        self.path = None if name == "-" else Path(name).absolute()
        self.encoding = codecs.lookup(encoding).name.removesuffix("-sig")
        self.rereadable = self.path is not None and self.path.is_file()
        self.size = self.path.stat().st_size if self.path and self.rereadable else 0
        self.is_remote = False
        self.values: Mapping[str, str | None] = {}  # Of the columns that its folders give.
        self.snapshot: Snapshot | None = None  # The Delta table that it is a file of.
        self._pipe: BinaryIO | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"snapshot": None}  # A worker needs the file alone.

    def stamp(self) -> dict[str, Any]:
        """What identifies this version of it. The ETag is known once it has been opened."""
        found: dict[str, Any] = {"bytes": self.size}
        if self.path:
            found["modified"] = datetime.fromtimestamp(self.path.stat().st_mtime, UTC).isoformat()
        return found | ({"table": self.snapshot.name, "deltaVersion": self.snapshot.version} if self.snapshot else {})

    def changed(self) -> DataError:
        return DataError(f"{self.name} changed while it was being read.")

    def failure(self, error: BaseException) -> MlsgdError | None:
        """What an error from reading `open_random` means, unless it means that the content is damaged."""
        return None

    @contextmanager
    def open_random(self) -> Iterator[Any]:
        """A file of Arrow's own."""
        with pa.OSFile(str(self.path)) as file:
            yield file

    @contextmanager
    def ranges(self) -> Iterator[ReadAt]:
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
        return next((name for magic, name in _COMPRESSION_BY_MAGIC.items() if self.magic.startswith(magic)), None)

    @property
    def seekable(self) -> bool:
        """Whether offsets in the text are offsets in a file, so that it can be read in ranges."""
        return self.rereadable and self.compression is None and self.encoding == "utf-8"

    @contextmanager
    def open_raw(self, rewind: bool = True) -> Iterator[BinaryIO]:
        if self.path and self.rereadable:
            with self.path.open("rb") as file:
                yield file
            return
        if self._pipe is None:
            self._pipe = self.path.open("rb") if self.path else os.fdopen(os.dup(sys.stdin.fileno()), "rb")
        yield io.BufferedReader(_Prefixed(self.magic, self._pipe)) if rewind else self._pipe

    def decoded_blocks(self, promptly: bool = False) -> Iterator[bytes]:
        """`promptly` hands over what a pipe has now, rather than wait for a full block."""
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
                raise DataError(f"{self.name}: the {compression} data is damaged or cut short ({error}).") from error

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
                raise DataError(
                    f"{self.name}, line {lines + 1} is not {self.encoding} text ({error.reason}). Check --encoding."
                ) from error
            except UnicodeError as error:
                raise DataError(f"{self.name} is not {self.encoding} text ({error}). Check --encoding.") from error
            lines, last = lines + count_lines(last + text) - count_lines(last), text[-1:] or last
            if block:
                yield text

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
        """The start of the text: the whole of it, or at least HEAD_BYTES and some whole lines."""
        return self._read_head(self.decoded_blocks()) if self.rereadable else self._opened_pipe[0]

    def blocks(self) -> Iterator[bytes]:
        if self.rereadable:
            yield from self.decoded_blocks()
        else:
            head, rest = self._opened_pipe
            yield head
            yield from rest


class _Prefixed(io.RawIOBase):
    def __init__(self, prefix: bytes, rest: BinaryIO) -> None:
        self._prefix, self._rest = io.BytesIO(prefix), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        block = self._prefix.read(len(buffer)) or self._rest.read1(len(buffer))  # type: ignore[attr-defined]
        buffer[: len(block)] = block
        return len(block)


def line_too_long(place: object) -> DataError:
    return DataError(f"{place}: the line is longer than {MAX_LINE_BYTES >> 20} MB, or a quote is never closed.")


def decode(data: bytes, source: str, lines_before: int = 0) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = lines_before + count_lines(data[: error.start]) + 1
        raise DataError(
            f"{source}, line {line}: byte {quoted(hex(data[error.start]))} is not UTF-8. "
            "Name the file's encoding with --encoding, such as cp1252 or utf-16."
        ) from None


def count_lines(data: bytes) -> int:
    feeds = data.count(b"\n")
    return feeds + data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else feeds
