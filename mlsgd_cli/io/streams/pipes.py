"""Cutting a pipe that may never end into small tables, by lines or by time."""

import copy
import queue
import threading
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mlsgd_cli.core import InputError, Reporter
from mlsgd_cli.core.limits import MAX_LINE_BYTES
from mlsgd_cli.io.chunks import TextTable
from mlsgd_cli.io.opening import binary_format, open_text
from mlsgd_cli.io.sources import Source, count_lines, line_too_long
from mlsgd_cli.io.table import ReadContext
from mlsgd_cli.settings.reading import ReadOptions

_TICK_SECONDS = 0.1
_FEED, _RETURN = b"\n\r"


class PipeBatch(NamedTuple):
    name: str
    table: TextTable


class _BufferedText(Source):
    """Text that has been read from a pipe, to be read as often as needed."""

    def __init__(self, name: str, data: bytes) -> None:
        super().__init__("-")
        self.name, self.size, self._data = name, len(data), data

    def blocks(self) -> Iterator[bytes]:
        yield self._data


class PipeCutter:
    def __init__(self, source: Source, options: ReadOptions, expected: Collection[str], reporter: Reporter) -> None:
        self._source = source
        self._context = ReadContext(options, expected, reporter)
        self._pending = bytearray()
        self._lines_pending = self._lines_before = 0
        self._unended = 0  # Bytes since the last line end.
        self._added_line_end = False  # To the pipe's last line, which lacked one.
        self._table: TextTable | None = None

    def batches(self, lines: int, seconds: float | None, is_stopped: Callable[[], bool]) -> Iterator[PipeBatch | None]:
        """Yield a batch after so many lines or seconds, and None at each pause. A stop loses only an unended line."""
        due = None
        for block in _arriving(self._source, is_stopped):
            self._add(block)
            while self._lines_pending >= lines and (batch := self._cut(lines)):
                due = None
                yield batch
            if seconds and self._lines_pending:
                due = due or time.monotonic() + seconds
                if time.monotonic() >= due:
                    due = None
                    yield self._cut(lines, flush=True)
            yield None
        if self._pending and not is_stopped() and not self._pending.endswith(b"\n"):
            self._add(b"\n")
            self._added_line_end = True
        while batch := self._cut(lines, flush=True, ended=not is_stopped()):
            yield batch

    def _add(self, block: bytes) -> None:
        self._pending += block
        lines = count_lines(block)
        self._lines_pending += lines
        self._unended = len(block) if lines else self._unended + len(block)
        if self._unended > MAX_LINE_BYTES:
            raise line_too_long(f"{self._source.name}, line {self._lines_before + self._lines_pending + 1}")

    def _cut(self, lines: int, flush: bool = False, ended: bool = False) -> PipeBatch | None:
        """Take a batch of `lines` lines, or with `flush` as many as there are. `ended` says that no more will come."""
        table = self._table or self._open(lines, flush, ended)
        ends = _line_ends(self._pending)
        if table is None or len(ends) < (1 if flush else lines):
            return None
        wanted, whole = int(ends[:lines][-1]), int(ends[-1])
        end = table.text.records.end_after(self._pending[:whole], wanted - 1)
        if end is None and not ended:  # A quoted cell goes on.
            if whole - wanted > MAX_LINE_BYTES:
                raise line_too_long(f"{self._source.name}, line {self._lines_before + 1} or below")
            return None
        before = self._lines_before
        data = self._take(end or whole)
        is_unended = self._added_line_end and not self._pending  # The reader must see that, to know a row cut short.
        buffered = _BufferedText(self._source.name, data[:-1] if is_unended else data)
        table = copy.copy(table)
        table.text = replace(table.text, source=buffered, start=0, lines_before=before)
        return PipeBatch(f"lines {before + 1}-{self._lines_before}", table)

    def _open(self, lines: int, flush: bool, ended: bool) -> TextTable | None:
        """Work out the layout from the lines of the first batch alone, so that it does not depend on timing."""
        above = (self._context.options.skip_rows or 0) + 1
        ends = _line_ends(self._pending)[: above + lines]
        needed = above + (1 if flush else lines)
        if not self._pending.strip() or len(ends) < (1 if ended else needed):
            return None
        head = bytes(self._pending[: ends[-1]])
        self._table = open_text(self._source, head, self._context)
        self._context.reporter.formats.add(self._table.schema.format)
        self._take(self._table.text.start)
        return self._table

    def _take(self, size: int) -> bytes:
        taken = bytes(self._pending[:size])
        del self._pending[:size]
        self._lines_before += count_lines(taken)
        self._lines_pending = count_lines(bytes(self._pending))
        return taken


def _line_ends(data: bytearray) -> np.ndarray:
    """Find the offset after each whole line. A carriage return at the very end may yet get its line feed."""
    text = np.frombuffer(bytes(data), np.uint8)
    is_end = text == _FEED
    is_end[:-1] |= (text[:-1] == _RETURN) & ~is_end[1:]
    return np.flatnonzero(is_end) + 1


def _arriving(source: Source, is_stopped: Callable[[], bool]) -> Iterator[bytes]:
    """Yield text as soon as it is there, and an empty block for each short while that there is none."""
    blocks: queue.Queue[bytes | Exception | None] = queue.Queue(1)

    def read() -> None:
        try:
            if name := binary_format(source):
                raise InputError(f"{source.name} is {name.title()}, which cannot be cut into batches. Give a file.")
            for block in source.decoded_blocks(promptly=True):
                blocks.put(block)
                if is_stopped():
                    break
            blocks.put(None)
        except Exception as error:
            blocks.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            block = blocks.get(timeout=_TICK_SECONDS)
        except queue.Empty:
            block = None if is_stopped() else b""
        if isinstance(block, Exception):
            raise block
        if block is None:
            return
        yield block
