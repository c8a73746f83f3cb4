"""Cutting text into chunks of whole records.

A cut is the first record end after a multiple of the chunk size. It depends only on the bytes around it, so threads and
workers find their own chunks, and a pipe is cut where the file would be.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from mlsgd_cli.core import InputError
from mlsgd_cli.core.limits import MAX_LINE_BYTES
from mlsgd_cli.data import Batch, Piece, Place, Schema, Selection, Split
from mlsgd_cli.io.delimited.quotes import OFTEN_UNQUOTED, full_line
from mlsgd_cli.io.sources import HEAD_BYTES, ReadAt, Source, count_lines, line_too_long

# A quoted cell longer than this cannot be told from rows. If a cut falls in one, the unclosed quote is refused.
_LOOK_BEHIND = 1 << 18
_LINE_END = re.compile(rb"\r\n?|\n")


@dataclass(frozen=True)
class Chunk:
    """Whole records of a source's text. The lines before it are counted only if a message needs them."""

    data: bytes
    source: str
    count_lines_before: Callable[[], int]
    is_first: bool = True
    is_last: bool = True

    def place(self, line: int) -> Place:
        return Place(self.source, "line", line, self.count_lines_before)

    def place_of_byte(self, offset: int) -> Place:
        return self.place(count_lines(self.data[:offset]) + 1)


class RecordSplitter:
    """Finds where records end, which is at a line end outside quotes.

    A quote opens a cell only at a line's start or after a byte of `before_quote`, the first of which is the delimiter.
    Without those bytes, quotes mean nothing. With `escapes`, a backslash keeps a quote from closing its cell.
    """

    def __init__(self, before_quote: bytes | None = None, escapes: bool = False, width: int = 0) -> None:
        self._quoting = before_quote is not None
        inner = rb"[^\r\n" + re.escape(before_quote or b"") + rb"]"
        quoted_cell = rb'(?<!%s)"(?:%s)*+"' % (inner, rb'[^"\\]++|\\[\s\S]' if escapes else rb'[^"]++|""')
        self._record = re.compile(rb'(?:[^"\r\n]++|%s|(?<=%s)")*+(?:\r\n?|\n|\Z)' % (quoted_cell, inner))
        # A lone quote after an ordinary character closes a cell or is a literal. Either way no cell is open after it.
        self._last_closed = re.compile(rb'(?s).*(?!["%s])%s"(?=[^"])' % (rb"\\" if escapes else b"", inner))
        delimiter = (before_quote or b"")[:1]
        self._two_rows = None
        if delimiter in OFTEN_UNQUOTED and width > 1:
            row = full_line(delimiter, width)
            self._two_rows = re.compile(b"(%s)%s" % (row, row))

    def end_after(self, data: bytes | bytearray, offset: int) -> int | None:
        """Find the end of the record that holds `data[offset]`, or None if a quote is open when the data ends."""
        if not self._quoting:
            line_end = _LINE_END.search(data, offset)
            return line_end.end() if line_end else len(data)
        # Between two lines that each hold a whole row, an open quote is a stray one.
        rows = self._two_rows.match(data, data.rfind(b"\n", 0, offset) + 1) if self._two_rows else None
        if rows and rows.end(1) > offset:
            return rows.end(1)
        position = self._outside_quotes(data, offset)
        while position <= offset and position < len(data):
            record = self._record.match(data, position)
            if record is None:
                return None
            position = record.end()
        return position

    def _outside_quotes(self, data: bytes | bytearray, offset: int) -> int:
        start = max(0, offset - _LOOK_BEHIND)
        if data.find(b'"', start, offset) < 0:
            return offset
        if closed := self._last_closed.match(data, start, offset + 1):
            return closed.end()
        return data.rfind(b"\n", 0, start) + 1


@dataclass(frozen=True)
class TextInput:
    """The rows of one source, which begin at byte `start`, after `lines_before` lines."""

    source: Source
    start: int
    lines_before: int
    records: RecordSplitter
    chunk_bytes: int

    def splits(self, parse: Callable[[Chunk], Batch]) -> list[Split]:
        if not self.source.seekable:
            return [Split(partial(self._streamed_pieces, parse), self.source.size, exact_size=False)]
        return [
            Split.of_one_piece(partial(self._parse_range, parse, mark), min(self.chunk_bytes, self.source.size - mark))
            for mark in range(self.start, self.source.size, self.chunk_bytes)
        ]

    def first_chunk(self) -> Chunk:
        """Return the whole records that the source begins with, and leave a pipe as it is."""
        head = self.source.head()
        data = head[self.start :]
        if len(head) >= HEAD_BYTES:  # Its last record may be cut short.
            data = data[: self.records.end_after(data, len(data) // 2) or 0]
        return Chunk(data, self.source.name, partial(int, self.lines_before), is_last=False)

    def _parse_range(self, parse: Callable[[Chunk], Batch], mark: int) -> Iterator[Batch]:
        with self.source.ranges() as read_at:
            begin = mark if mark == self.start else self._cut(read_at, mark)
            end = self._cut(read_at, mark + self.chunk_bytes)
            if end < begin:
                raise self._too_long(mark)
            data = read_at(end - begin, begin)
        if data:
            is_first, is_last = begin == self.start, end == self.source.size
            chunk = Chunk(data, self.source.name, partial(_lines_above, self.source, begin), is_first, is_last)
            yield from _parse_one(parse, chunk)

    def _cut(self, read_at: ReadAt, mark: int) -> int:
        if mark >= self.source.size:
            return self.source.size
        begin, ahead = max(self.start, mark - _LOOK_BEHIND), 1 << 14
        while True:
            window = read_at(mark - begin + ahead, begin)
            end = self.records.end_after(window, mark - begin)
            if end is not None and end < len(window):
                return begin + end
            if ahead >= MAX_LINE_BYTES and len(window) == mark - begin + ahead:
                raise self._too_long(mark)
            if mark + ahead >= self.source.size:
                return self.source.size
            ahead *= 4

    def _too_long(self, mark: int) -> InputError:
        return line_too_long(Place(self.source.name, "line", _lines_above(self.source, mark) + 1))

    def _streamed_pieces(self, parse: Callable[[Chunk], Batch]) -> Iterator[Piece]:
        """Cut a source that has to be read in order, at the places where `_cut` would."""

        def piece(data: bytes, lines: int, is_last: bool) -> Piece:
            chunk = Chunk(data, self.source.name, partial(int, lines), lines == self.lines_before, is_last)
            return Piece(partial(_parse_one, parse, chunk), len(data))

        pending, lines = bytearray(), self.lines_before
        to_skip, mark, ahead = self.start, self.chunk_bytes, 1
        for block in self.source.blocks():
            pending += block[to_skip:]
            to_skip = max(0, to_skip - len(block))
            while len(pending) > mark + ahead:
                end = self.records.end_after(pending, mark)
                if end is None or end == len(pending):
                    if ahead >= MAX_LINE_BYTES:
                        line = lines + count_lines(bytes(pending[:mark])) + 1
                        raise line_too_long(Place(self.source.name, "line", line))
                    ahead = min(2 * (len(pending) - mark), MAX_LINE_BYTES)  # Doubling keeps a long line linear.
                    break
                data = bytes(memoryview(pending)[:end])
                yield piece(data, lines, is_last=False)
                lines += count_lines(data)
                del pending[:end]
                mark, ahead = (mark - end) % self.chunk_bytes, 1
        if pending:
            yield piece(bytes(pending), lines, is_last=True)


class TextTable(ABC):
    """A format in which each chunk of text can be parsed alone."""

    schema: Schema
    text: TextInput

    @abstractmethod
    def parse(self, selection: Selection, chunk: Chunk) -> Batch: ...

    def splits(self, selection: Selection) -> list[Split]:
        return self.text.splits(partial(self.parse, selection))


def _parse_one(parse: Callable[[Chunk], Batch], chunk: Chunk) -> Iterator[Batch]:
    data, start = chunk.data, 0
    while len(data) - start > MAX_LINE_BYTES:  # A cut looks that far from its mark, and the line began before it.
        line_end = max(data.rfind(end, start, start + MAX_LINE_BYTES + 1) for end in (b"\n", b"\r"))
        if line_end < 0:
            raise line_too_long(chunk.place_of_byte(start))
        start = line_end + 1
    yield parse(chunk)


def _lines_above(source: Source, offset: int) -> int:
    lines, previous = 0, b""
    with source.ranges() as read_at:
        for start in range(0, offset, 1 << 22):
            block = read_at(min(1 << 22, offset - start), start)
            lines += count_lines(block) - (previous.endswith(b"\r") and block.startswith(b"\n"))
            previous = block
    return lines
