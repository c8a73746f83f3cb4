"""The compiled readers of clean CSV and libsvm. Each returns None for any other chunk, and if there is no library."""

import codecs
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from mlsgd_cli.data import as_arrow_columns
from mlsgd_cli.kernels.dictionary import Dictionary, Spans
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
    room = min(_count(data, b"\n"), len(data) // width) + (not data.endswith(b"\n"))
    values, spans = np.empty((len(number_at), room)), np.empty((len(text_at), room, 2), np.int32)
    layout = delimiter.encode(), mark.encode(), "".join(f"{gap}\n" for gap in gaps).encode(), roles.tobytes(), width
    rows = call("read_csv", data, len(data), *layout, room, values, spans)
    if rows <= 0:
        return None
    values = np.ascontiguousarray(values[:, :rows])
    has_gaps = np.isnan(values.min(axis=1)).tolist()
    numbers = zip(number_at, as_arrow_columns(values), has_gaps, strict=True)
    columns = {at: _with_nulls(column) if is_gappy else column for at, column, is_gappy in numbers}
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
    return int(call("count_byte", data, len(data), byte))


def _with_nulls(column: pa.Array) -> pa.Array:
    values = column.to_numpy()
    filled = np.packbits(~np.isnan(values), bitorder="little")
    return pa.Array.from_buffers(pa.float64(), len(values), [pa.py_buffer(filled), pa.py_buffer(values)])


def _coded(data: bytes, spans: np.ndarray) -> pa.DictionaryArray | None:
    """Dictionary-encode the cells that `spans` gives by their start and length."""
    dictionary = Dictionary.of(Spans(np.frombuffer(data, np.uint8), spans))
    if dictionary is None:
        return None
    values = dictionary.values()
    try:
        values.validate(full=True)
    except pa.ArrowInvalid:  # It is not UTF-8.
        return None
    indices = pa.Array.from_buffers(pa.int32(), len(spans), [None, pa.py_buffer(dictionary.codes)])
    return pa.DictionaryArray.from_arrays(indices, values, safe=False)
