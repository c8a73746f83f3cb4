"""The compiled readers, for chunks that are clean. Each returns None for any other, and where no library was built.

The library is plain C, so building it needs no Python headers, and ctypes releases the GIL around each call.
"""

import ctypes
import os
import re
import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from mlsgd_cli.core.array_types import Floats, Ints
from mlsgd_cli.core.block import Matrix, csr

_SKIPPED, _NUMBER, _TEXT = range(3)
_TYPES = {"t": ctypes.c_char_p, "c": ctypes.c_char, "n": ctypes.c_int64, "a": ctypes.c_void_p}
_SIGNATURES = {"count_byte": "tnc", "read_csv": "tnccttnnaa", "read_libsvm": "tnnaaaa", "encode_cells": "tnananaaaa"}
_IN_NUMBERS = "0123456789+-eE"


@cache
def _built() -> ctypes.CDLL | None:
    """The library's name holds a checksum of its source, so one that is left from an older checkout is not used."""
    folder = Path(__file__).parent
    source = b"".join(path.read_bytes() for path in sorted(folder.glob("*.[ch]")))
    try:
        library = ctypes.CDLL(str(folder / f"clean-{zlib.crc32(source):08x}.so"))
    except OSError:
        return None
    for name, letters in _SIGNATURES.items():
        function = getattr(library, name)
        function.argtypes, function.restype = [_TYPES[letter] for letter in letters], ctypes.c_int64
    return library


def is_available() -> bool:
    return os.environ.get("MLSGD_READER") != "arrow" and _built() is not None


def _call(name: str, data: bytes, *args: np.ndarray | bytes | int) -> int:
    plain = [arg.ctypes.data if isinstance(arg, np.ndarray) else arg for arg in args]
    return int(getattr(_built(), name)(data, len(data), *plain))


def read_csv(
    data: bytes, delimiter: str, mark: str, gaps: Sequence[str], width: int, types: Mapping[int, pa.DataType]
) -> pa.Table | None:
    """The table that Arrow would read, with nulls for `gaps` among numbers, but with text as dictionary arrays."""
    is_plain = delimiter not in f'{_IN_NUMBERS}{mark}"\r\n' and not any(map(_needs_arrow, gaps))
    if not (is_available() and is_plain) or data.startswith(b"\xef\xbb\xbf"):
        return None
    roles = np.full(width, _SKIPPED, np.uint8)
    roles[list(types)] = [_NUMBER if pa.types.is_floating(kind) else _TEXT for kind in types.values()]
    number_at, text_at = (np.flatnonzero(roles == role).tolist() for role in (_NUMBER, _TEXT))
    room = min(_call("count_byte", data, b"\n"), len(data) // width) + 1
    values, spans = np.empty((len(number_at), room)), np.empty((len(text_at), room, 2), np.int32)
    spellings = "".join(f"{gap}\n" for gap in gaps).encode()
    rows = _call(
        "read_csv", data, delimiter.encode(), mark.encode(), spellings, roles.tobytes(), width, room, values, spans
    )
    if rows <= 0:
        return None
    values = values[:, :rows]
    has_gaps = np.isnan(values.min(axis=1)).tolist()
    columns = {at: _floats(row, gappy) for at, row, gappy in zip(number_at, values, has_gaps, strict=True)}
    columns |= {at: _coded(data, cells[:rows]) for at, cells in zip(text_at, spans, strict=True)}
    if any(column is None for column in columns.values()):
        return None
    return pa.table({str(at): columns[at] for at in types})


def _needs_arrow(gap: str) -> bool:
    """A spelling that the library would take for a number, or cannot be told."""
    return re.search(r"^[+-]?[.,]?[0-9]|[\0\n]", gap) is not None


def _floats(values: Floats, has_gaps: bool) -> pa.Array:
    filled = pa.py_buffer(np.packbits(~np.isnan(values), bitorder="little")) if has_gaps else None
    return pa.Array.from_buffers(pa.float64(), len(values), [filled, pa.py_buffer(values)])


def _coded(data: bytes, spans: Ints) -> pa.DictionaryArray | None:
    rows = len(spans)
    bits = rows.bit_length() + 1
    table, heads = np.zeros(1 << bits, np.int32), np.empty(rows, np.uint64)
    codes, offsets, letters = (
        np.empty(rows, np.int32),
        np.empty(rows + 1, np.int32),
        np.empty(spans[:, 1].sum(), np.uint8),
    )
    distinct = _call("encode_cells", data, spans, rows, table, bits, heads, codes, offsets, letters)
    if distinct < 0:
        return None
    used = offsets[: distinct + 1].copy(), letters[: offsets[distinct]].copy()
    values = pa.Array.from_buffers(pa.string(), distinct, [None, *map(pa.py_buffer, used)])
    try:
        values.validate(full=True)
    except pa.ArrowInvalid:  # It is not UTF-8.
        return None
    indices = pa.Array.from_buffers(pa.int32(), rows, [None, pa.py_buffer(codes)])
    return pa.DictionaryArray.from_arrays(indices, values, safe=False)


def read_libsvm(data: bytes) -> tuple[pa.Array, Matrix] | None:
    """The labels as strings, and the rows under the file's own indices."""
    if not is_available():
        return None
    room, entries = _call("count_byte", data, b"\n") + 1, _call("count_byte", data, b":")
    spans, starts = np.empty((room, 2), np.int32), np.empty(room + 1, np.int32)
    indices, values = np.empty(entries, np.int32), np.empty(entries)
    rows = _call("read_libsvm", data, room, spans, starts, indices, values)
    labels = _coded(data, spans[:rows]) if rows > 0 else None
    if labels is None:
        return None
    return labels.dictionary_decode(), csr(values, indices, starts[: rows + 1], int(indices.max(initial=0)) + 1)
