"""The compiled readers of clean CSV and libsvm. Each returns None for any other chunk, and if there is no library."""

import codecs
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from mlsgd_cli.kernels.library import call, is_available

_SKIPPED, _NUMBER, _TEXT = range(3)  # As enum Role in readers.c.
_IN_NUMBERS = "0123456789+-eE"
_UNTELLABLE_GAP = r"^[+-]?[.,]?[0-9]|[\0\n]"  # The library would take it for a number, or for the end of a spelling.


def read_csv(
    data: bytes, delimiter: str, mark: str, gaps: Sequence[str], width: int, types: Mapping[int, pa.DataType]
) -> pa.Table | None:
    """Read the table that Arrow would, with nulls for `gaps` among numbers, but with text as dictionary arrays."""
    is_plain = delimiter not in f'{_IN_NUMBERS}{mark}"\r\n' and not any(re.search(_UNTELLABLE_GAP, gap) for gap in gaps)
    if not (is_available() and is_plain) or data.startswith(codecs.BOM_UTF8):
        return None
    roles = np.full(width, _SKIPPED, np.uint8)
    roles[list(types)] = [_NUMBER if pa.types.is_floating(kind) else _TEXT for kind in types.values()]
    number_at, text_at = (np.flatnonzero(roles == role).tolist() for role in (_NUMBER, _TEXT))
    room = min(_count(data, b"\n"), len(data) // width) + 1
    values, spans = np.empty((len(number_at), room)), np.empty((len(text_at), room, 2), np.int32)
    layout = delimiter.encode(), mark.encode(), "".join(f"{gap}\n" for gap in gaps).encode(), roles.tobytes(), width
    rows = call("read_csv", data, len(data), *layout, room, values, spans)
    if rows <= 0:
        return None
    values = values[:, :rows]
    has_gaps = np.isnan(values.min(axis=1)).tolist()
    columns = {at: _floats(row, gappy) for at, row, gappy in zip(number_at, values, has_gaps, strict=True)}
    columns |= {at: _coded(data, cells[:rows]) for at, cells in zip(text_at, spans, strict=True)}
    if any(column is None for column in columns.values()):
        return None
    return pa.table({str(at): columns[at] for at in types})


def read_libsvm(data: bytes) -> tuple[pa.Array, np.ndarray, np.ndarray, np.ndarray] | None:
    """Read the labels as strings, and the rows as CSR's values, indices and row starts. Indices are the file's own."""
    if not is_available():
        return None
    room, entries = _count(data, b"\n") + 1, _count(data, b":")
    spans, starts = np.empty((room, 2), np.int32), np.empty(room + 1, np.int32)
    indices, values = np.empty(entries, np.int32), np.empty(entries)
    rows = call("read_libsvm", data, len(data), room, spans, starts, indices, values)
    labels = _coded(data, spans[:rows]) if rows > 0 else None
    return None if labels is None else (labels.dictionary_decode(), values, indices, starts[: rows + 1])


def _count(data: bytes, byte: bytes) -> int:
    return call("count_byte", data, len(data), byte)


def _floats(values: np.ndarray, has_gaps: bool) -> pa.Array:
    filled = pa.py_buffer(np.packbits(~np.isnan(values), bitorder="little")) if has_gaps else None
    return pa.Array.from_buffers(pa.float64(), len(values), [filled, pa.py_buffer(values)])


def _coded(data: bytes, spans: np.ndarray) -> pa.DictionaryArray | None:
    """Dictionary-encode the cells that `spans` gives by their start and length."""
    rows = len(spans)
    bits = rows.bit_length() + 1
    table, heads = np.zeros(1 << bits, np.int32), np.empty(rows, np.uint64)
    codes, offsets = np.empty(rows, np.int32), np.empty(rows + 1, np.int32)
    letters = np.empty(spans[:, 1].sum(), np.uint8)
    distinct = call("encode_cells", data, len(data), spans, rows, table, bits, heads, codes, offsets, letters)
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
