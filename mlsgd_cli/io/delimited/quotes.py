"""Quotes that are not CSV's own, written again as CSV has them. No line moves, so line numbers stay true."""

import re

import numpy as np

QUOTED_CELL = rb'"(?:[^"]++|"")*+"'
# Databases and Hive write these with no quoting at all, while pandas, R and spreadsheets quote.
OFTEN_UNQUOTED = (b"\t", b"|", b"\x01")
_QUOTE, _BACKSLASH = b'"\\'


def _well_quoted_bytes(data: bytes, delimiter: bytes) -> int:
    """Measure how far every quote stands at the start or the end of a cell, or is doubled inside it."""
    ordinary = rb"[^\r\n%s]" % re.escape(delimiter)
    return _matched(rb'(?:[^"]++|(?<!%s(?<! ))%s *(?!%s))*+' % (ordinary, QUOTED_CELL, ordinary), data)


def _matched(pattern: bytes, data: bytes) -> int:
    return match.end() if (match := re.match(pattern, data)) else 0


def has_escapes(data: bytes, delimiter: bytes) -> bool:
    r"""Whether \" stands for a quote, as Spark writes it. In "C:\temp\" it does not."""
    if b"\\" not in data or b'\\"' not in data:
        return False
    return _well_quoted_bytes(without_escapes(data), delimiter) > _well_quoted_bytes(data, delimiter)


def without_escapes(data: bytes) -> bytes:
    """Respell Spark's backslash escapes as CSV. It escapes in quoted cells alone, whereas Arrow would in all."""
    if b"\\" not in data:
        return data
    marked = np.frombuffer(data.replace(b"\\\\", b"\\/").replace(b'\\"', b'""'), np.uint8)
    text, is_quote = np.frombuffer(data, np.uint8), marked == _QUOTE
    is_second_backslash = (text == _BACKSLASH) & (marked == ord("/"))
    return bytes(np.where(is_quote, marked, text)[~(is_second_backslash & np.logical_xor.accumulate(is_quote))])


def full_line(delimiter: bytes, width: int) -> bytes:
    """Build a pattern for a line that holds a whole row if quotes mean nothing."""
    cell = rb"[^\r\n%s]*+" % re.escape(delimiter)
    return rb"(?:%s%s){%d}%s(?:\r\n?|\n|\Z)" % (cell, re.escape(delimiter), width - 1, cell)


def with_stray_quotes_quoted(data: bytes, delimiter: bytes, width: int) -> bytes:
    """Make text of each quote that does not close within its cell, if every line is a whole row."""
    if delimiter not in OFTEN_UNQUOTED or width < 2:
        return data
    if _matched(rb"(?:[\r\n]++|%s)*+" % full_line(delimiter, width), data) < len(data):
        return data
    ends = rb"\r\n" + re.escape(delimiter)
    return re.sub(rb'"(?<![^%s]")((?:[^"%s]++|"")*+)(?!")' % (ends, ends), rb'"""\1"', data)


def runaway_quote(data: bytes, delimiter: bytes) -> int | None:
    """Find a quote that takes in other lines and then closes in the middle of a cell, and so was meant as text."""
    ordinary = rb"[^\r\n%s]" % re.escape(delimiter)
    on_one_line = rb'"(?:[^"\r\n]++|"")*+"'
    end = _matched(rb'(?:[^"]++|(?<=%s)"|%s|%s *(?!%s))*+' % (ordinary, on_one_line, QUOTED_CELL, ordinary), data)
    return end if end < len(data) else None
