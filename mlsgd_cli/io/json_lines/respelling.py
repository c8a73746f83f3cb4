"""JSON lines respelled so that Arrow can parse them. Each function works on a whole chunk at once."""

import json
import re
import sys
from collections.abc import Iterable, Iterator

STAND_IN_FOR_INFINITY = sys.float_info.max
_SCALAR = rb"(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|true|false|-?Infinity)"
_MASKED_ESCAPES = {rb"\\": b"\xfe", rb"\"": b"\xff"}  # UTF-8 has no such bytes.


def with_scalars_quoted(data: bytes, keys: Iterable[str]) -> bytes:
    for key in keys:
        for before in _before_values(key):
            data = re.sub(before + _SCALAR, rb'\1"\2"', data)
    return data


def has_long_integer(data: bytes, key: str) -> bool:
    return any(re.search(before + rb"-?\d{16,}+(?![.eE])", data) for before in _before_values(key))


def _before_values(key: str) -> Iterator[bytes]:
    """Yield a pattern for each usual way to write the key and its colon."""
    spellings = (json.dumps(key, ensure_ascii=plain).encode()[1:] for plain in (True, False))
    for spelling in {respelled for text in spellings for respelled in (text, text.replace(b"/", rb"\/"))}:
        yield rb'("%s(?<!\\"%s)[ \t]*:[ \t]*)' % (re.escape(spelling), re.escape(spelling))


def without_python_constants(data: bytes) -> bytes:
    """Replace the NaN and Infinity that Python writes and JSON lacks, by null and by a stand-in."""
    if b"NaN" not in data and b"Infinity" not in data:
        return data
    for escape, mask in _MASKED_ESCAPES.items():
        data = data.replace(escape, mask)
    pieces = data.split(b'"')  # Every second piece is the inside of a string.
    outside = b'"'.join(pieces[::2])
    outside = re.sub(rb"Infinity(?<![\w.]Infinity)\b", repr(STAND_IN_FOR_INFINITY).encode(), outside)
    pieces[::2] = outside.replace(b"NaN", b"null").split(b'"')
    data = b'"'.join(pieces)
    for escape, mask in _MASKED_ESCAPES.items():
        data = data.replace(mask, escape)
    return data
