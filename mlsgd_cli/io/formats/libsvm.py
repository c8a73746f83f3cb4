"""The libsvm reader: numpy finds the tokens and Arrow converts them, with no loop over rows or entries."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa

from mlsgd_cli.core import InputError, flag, quoted
from mlsgd_cli.core.limits import MAX_FEATURES
from mlsgd_cli.data import Batch, Column, Floats, Ints, Kind, Place, Schema, Selection
from mlsgd_cli.io.chunks import Chunk, RecordSplitter, TextInput, TextTable
from mlsgd_cli.io.sources import Source, bom_length, decode
from mlsgd_cli.io.table import InputTable, ReadContext
from mlsgd_cli.kernels import readers as compiled
from mlsgd_cli.matrix import Matrix

CHUNK_BYTES = 8 << 20  # Every block costs a full-width gradient, so sparse blocks are large.
_SLICE_BYTES = 1 << 19  # They are parsed in slices that stay in cache.
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n|\Z)")
_COMMENT = re.compile(rb"#[^\r\n]*")
_QUERY_ID = re.compile(rb"[ \t]qid:[^\s:]+")
_NUMBER = re.compile(rb"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_SEVERAL_LABELS = re.compile(rb"[+-]?\d+(,[+-]?\d+)+")
_TIME = re.compile(rb'([01]?\d|2[0-4]):[0-5]\d([AaPp][Mm]|Z)?"?')
_DATE = re.compile(rb"\w[-/.]\w+[-/.]\d|/")
_COLON, _SPACE, _TAB, _FEED, _RETURN = b": \t\n\r"


def open_table(source: Source, head: bytes, context: ReadContext) -> InputTable:
    return LibsvmTable(source, head)


class LibsvmTable(TextTable):
    def __init__(self, source: Source, head: bytes) -> None:
        self.schema = Schema(source.name, "libsvm", (Column("label", Kind.NUMBER), Column("features", Kind.VECTOR)))
        self.text = TextInput(source, bom_length(head), 0, RecordSplitter(), CHUNK_BYTES)

    def parse(self, selection: Selection, chunk: Chunk) -> Batch:
        data = _COMMENT.sub(b"", chunk.data) if b"#" in chunk.data else chunk.data
        data = _QUERY_ID.sub(b"", data) if b"q" in data else data
        clean = compiled.read_libsvm(data)
        if (read := clean or _read_with_numpy(data)) is None:
            raise _explain(chunk)
        labels, values, indices, row_starts = read
        x = Matrix.sparse(values, indices, row_starts, int(indices.max(initial=0)) + 1)
        if clean is None:  # The compiled reader takes ascending indices only.
            x = x.without_repeats()
            if x.size != len(values):
                raise _explain(chunk)
        return Batch(
            len(labels),
            partial(_locate, chunk),
            numbers=dict.fromkeys(selection.numbers, labels),
            texts=dict.fromkeys(selection.texts, labels),
            vectors=dict.fromkeys(selection.vectors, x),
            verbatim=dict.fromkeys(selection.verbatim, labels),
            indexed=True,
            compiled=clean is not None,
        )


def recognises(head: bytes) -> bool:
    """Whether most of the first lines are a label and index:value pairs, or a label alone."""
    lines = [_COMMENT.sub(b"", line).split() for line in head[bom_length(head) :].splitlines()[:200]]
    lines = [tokens for tokens in lines if tokens]
    with_pairs = [tokens for tokens in lines if _has_pairs(tokens)]
    bare_labels = sum(len(tokens) == 1 and _NUMBER.fullmatch(tokens[0]) is not None for tokens in lines)
    return bool(with_pairs) and len(with_pairs) + bare_labels > len(lines) / 2 and not _are_times(with_pairs)


def _has_pairs(tokens: list[bytes]) -> bool:
    return (
        len(tokens) > 1
        and not _DATE.search(tokens[0])
        and (b"," not in tokens[0] or _SEVERAL_LABELS.fullmatch(tokens[0]) is not None)
        and re.fullmatch(rb"(qid|\d+):[^:,;]*", tokens[1]) is not None
    )


def _are_times(lines: list[list[bytes]]) -> bool:
    """Whether what looks like a pair is a time, as 17:07 is if some minutes start with 0 or plain cells follow."""
    return all(_TIME.fullmatch(tokens[1]) for tokens in lines) and any(
        b":0" in time or not all(b":" in token for token in rest) for _, time, *rest in lines
    )


def _read_with_numpy(data: bytes) -> tuple[pa.Array, Floats, Ints, Ints] | None:
    """Read labels, values, indices and row starts, as the compiled reader does. Return None if a line is malformed."""
    if b"x" in data or b"X" in data:  # Arrow would read 0x10 as sixteen.
        return None
    try:
        labels, values, indices, lengths = zip(*map(_parse_slice, _slices(data)), strict=True)
    except pa.ArrowInvalid:
        return None
    row_starts = np.concatenate([[0], *lengths]).cumsum()
    return pa.concat_arrays(labels), np.concatenate(values), np.concatenate(indices), row_starts


def _slices(data: bytes) -> Iterator[memoryview]:
    """Cut the text into runs of whole lines, each with its line end."""
    data = data if data.endswith(b"\n") else data + b"\n"
    start = 0
    while start < len(data):
        end = data.find(b"\n", start + _SLICE_BYTES) + 1 or len(data)
        yield memoryview(data)[start:end]
        start = end


def _parse_slice(data: memoryview) -> tuple[pa.Array, Floats, Ints, Ints]:
    text = np.frombuffer(data, np.uint8)
    # Token t runs from starts[t] to ends[t], where the separator closers[t] stands. Extra blanks make empty tokens.
    ends = np.flatnonzero((text <= _SPACE) | (text == _COLON))
    closers = text.take(ends)
    ends = ends.astype(np.int32)
    starts = np.empty_like(ends)
    starts[0] = 0
    np.add(ends[:-1], 1, out=starts[1:])

    is_index = closers == _COLON
    ends_line = (closers == _FEED) | (closers == _RETURN)
    in_pair = is_index.copy()
    in_pair[1:] |= is_index[:-1]
    index_tokens = np.flatnonzero(is_index)
    label_tokens = np.flatnonzero(~in_pair & (ends > starts))
    line_ends = np.flatnonzero(ends_line)

    # Each line that has anything on it has one label, and no pair before that label.
    label_lines = np.searchsorted(line_ends, label_tokens)
    pairs_before_label = np.searchsorted(index_tokens, label_tokens)
    lengths = np.searchsorted(index_tokens, line_ends[label_lines]) - pairs_before_label
    if (
        (np.diff(label_lines) == 0).any()
        or lengths.sum() != len(index_tokens)
        or (is_index[1:] & is_index[:-1]).any()
        or not (is_index | ends_line | (closers == _SPACE) | (closers == _TAB)).all()
    ):
        raise pa.ArrowInvalid("a line is not a label and index:value pairs")

    buffer = pa.py_buffer(data)
    colons = ends.take(index_tokens)
    indices = _convert(_tokens(buffer, starts.take(index_tokens), colons), pa.int32())
    values = _convert(_tokens(buffer, colons + 1, ends[1:].take(index_tokens)), pa.float64())
    labels = _tokens(buffer, starts[label_tokens], ends[label_tokens]).drop_null()
    is_finite = np.isfinite(values).all() and np.isfinite(labels.cast(pa.float64()).to_numpy()).all()
    if not is_finite or indices.min(initial=0) < 0:
        raise pa.ArrowInvalid("a number is out of range")
    return labels, values, indices, lengths


def _tokens(buffer: pa.Buffer, starts: Ints, ends: Ints) -> pa.Array:
    """View parts of the text as strings, with no copy. Arrow's offsets leave no gaps, so each gap is a null."""
    offsets = np.zeros(2 * len(starts) + 1, np.int32)
    offsets[:-1:2], offsets[1::2], offsets[-1] = starts, ends, len(buffer)
    every_other = pa.py_buffer(b"\x55" * (len(starts) // 4 + 1))
    return pa.Array.from_buffers(pa.string(), 2 * len(starts), [every_other, pa.py_buffer(offsets), buffer])


def _convert(tokens: pa.Array, to: pa.DataType) -> np.ndarray:
    dtype = np.int32 if to == pa.int32() else np.float64
    return np.frombuffer(tokens.cast(to).buffers()[1], dtype, len(tokens))[::2].copy()


def _filled_lines(chunk: Chunk) -> Iterator[tuple[int, bytes]]:
    lines = (_QUERY_ID.sub(b"", _COMMENT.sub(b"", line[1])).strip(b" \t") for line in _LINE.finditer(chunk.data))
    return ((number, line) for number, line in enumerate(lines, 1) if line)


def _locate(chunk: Chunk, row: int) -> Place:
    return chunk.place(next(islice(_filled_lines(chunk), row, None))[0])


def _explain(chunk: Chunk) -> InputError:
    """Walk through a chunk that the fast path refused, to name the first fault."""
    for number, line in _filled_lines(chunk):
        if fault := _line_fault(line):
            decode(line, chunk.source, chunk.count_lines_before() + number - 1)
            return InputError(f"{chunk.place(number)}: {fault}")
    raise AssertionError("a libsvm chunk was refused, but each of its lines is well formed")


def _line_fault(line: bytes) -> str | None:
    label, *pairs = re.split(rb"[ \t]+", line)
    if _SEVERAL_LABELS.fullmatch(label) or re.fullmatch(rb"\d+:[^:]+", label):
        found = "the row has no label" if b":" in label else f"{_shown(label)} is several labels"
        return (
            f"{found}, as in multi-label libsvm. A model takes one label for each row: "
            "train one model for each label, on a file that has 1 or 0 for it."
        )
    if not _is_finite_number(label):
        return f"the label {_shown(label)} is not a finite number. If this is not libsvm, use {flag('format')}."
    seen = set()
    for pair in pairs:
        index, _, value = pair.partition(b":")
        if not index or not value:
            return f"{_shown(pair)} is not a whole index:value pair. Was the file cut short?"
        if not index.isdigit():
            return f"the index of {_shown(pair)} is not a whole number from 0 up."
        if len(index.lstrip(b"0")) > 10 or int(index.lstrip(b"0") or b"0") > MAX_FEATURES:
            return f"index {_shown(index)} is past the limit of {MAX_FEATURES}. Hash features into a smaller range."
        if not _is_finite_number(value):
            return f"the value of {_shown(pair)} is not a finite number."
        if index.lstrip(b"0") in seen:
            return f"index {index.decode()} occurs twice."
        seen.add(index.lstrip(b"0"))
    return None


def _is_finite_number(token: bytes) -> bool:
    return _NUMBER.fullmatch(token) is not None and bool(np.isfinite(float(token)))


def _shown(token: bytes) -> str:
    return quoted(token.decode(errors="replace"))
