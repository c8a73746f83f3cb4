"""Result tables as CSV, JSON lines or Parquet. Rendering is apart from writing, so that threads can do it."""

import json
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mlsgd_cli.core import InputError, flag, quoted

FORMAT_BY_SUFFIX = {".csv": "csv", ".parquet": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"}
COMPRESSION_BY_SUFFIX = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_ROW_GROUP_ROWS = 1 << 17


class RenderedRows(NamedTuple):
    schema: pa.Schema
    body: pa.Buffer | pa.Table


class TableWriter(NamedTuple):
    format: str = "csv"
    escape_formulas: bool = False
    compression: str | None = None

    @property
    def suffix(self) -> str:
        packed = (suffix for suffix, name in COMPRESSION_BY_SUFFIX.items() if name == self.compression)
        return f".{self.format}{next(packed, '')}"

    def render(self, table: pa.Table) -> RenderedRows:
        if self.escape_formulas:
            escaped = [_formulas_escaped(column) if _is_text(column.type) else column for column in table.columns]
            table = pa.table(escaped, _formulas_escaped(pa.array(table.column_names)).to_pylist())
        if self.format == "parquet":
            return RenderedRows(table.schema, table)
        columns = {name: table[name].combine_chunks() for name in table.column_names}
        return RenderedRows(table.schema, _csv_lines(columns) if self.format == "csv" else _json_lines(columns))

    def write(self, parts: Iterable[RenderedRows], sink: BinaryIO) -> None:
        if self.format == "parquet":
            _write_parquet(parts, sink)
            return
        for number, part in enumerate(parts):
            if number == 0 and self.format == "csv":
                sink.write(self._compressed(_csv_lines({name: pa.array([name]) for name in part.schema.names})))
            sink.write(self._compressed(part.body))

    def _compressed(self, text: pa.Buffer) -> pa.Buffer:
        """Compress one part alone, which works because all three compressions allow members to follow one another."""
        if self.compression is None:
            return text
        member = pa.BufferOutputStream()
        with pa.CompressedOutputStream(member, self.compression) as stream:
            stream.write(text)
        return member.getvalue()


def _write_parquet(parts: Iterable[RenderedRows], sink: BinaryIO) -> None:
    writer, pending = None, []
    try:
        for part in parts:
            writer = writer or pq.ParquetWriter(sink, part.schema)
            try:
                pending.append(part.body.cast(writer.schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise InputError(f"The input files disagree on the type of a kept column: {error}") from error
            if sum(map(len, pending)) >= _ROW_GROUP_ROWS or sum(table.nbytes for table in pending) >= 1 << 25:
                writer.write_table(pa.concat_tables(pending))
                pending = []
        if writer and pending:
            writer.write_table(pa.concat_tables(pending))
    finally:
        if writer:
            writer.close()


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _formulas_escaped(text: pa.Array) -> pa.Array:
    """Put an apostrophe before each cell that a spreadsheet would run. Signed numbers are harmless as they are."""
    text = text.cast(pa.string())
    is_number = pc.match_substring_regex(text, r"^[+-][0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?$")
    return pc.if_else(is_number, text, pc.replace_substring_regex(text, r"^(\s*[=+\-@]|[\t\r])", r"'\1"))


def _as_text(name: str, column: pa.Array) -> pa.Array:
    try:
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(
            f"Column {quoted(name)} is of type {column.type}, which only {flag('output-format', 'parquet')} can hold."
        ) from None


def _in_quotes(text: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise('"', text, '"', "")


def _joined(*pieces: pa.Array | str) -> pa.Buffer:
    """Join each row's pieces, and the rows end to end. The data buffer of the joined array is just that."""
    lines = pc.binary_join_element_wise(*pieces, "")
    return lines.buffers()[2].slice(0, pc.sum(pc.binary_length(lines)).as_py()) if len(lines) else pa.py_buffer(b"")


def _csv_lines(columns: dict[str, pa.Array]) -> pa.Buffer:
    # Arrow's own CSV writer quotes every string, which gets in the way of cut and awk.
    pieces: list[pa.Array | str] = []
    for name, column in columns.items():
        text = _as_text(name, column).fill_null("")
        if _is_text(column.type) and pc.any(special := pc.match_substring_regex(text, '[,"\r\n]')).as_py():
            text = pc.if_else(special, _in_quotes(pc.replace_substring(text, '"', '""')), text)
        pieces += [text, ","]
    return _joined(*pieces[:-1], "\n")


def _json_lines(columns: dict[str, pa.Array]) -> pa.Buffer:
    pieces: list[pa.Array | str] = []
    for name, column in columns.items():
        pieces += [("," if pieces else "{") + json.dumps(name) + ":", _json_values(name, column).fill_null("null")]
    return _joined(*pieces, "}\n")


def _json_values(name: str, column: pa.Array) -> pa.Array:
    text, kind = _as_text(name, column), column.type
    if pa.types.is_floating(kind):
        infinity = pc.if_else(pc.greater(column, 0), '"Infinity"', '"-Infinity"')
        return pc.if_else(pc.is_finite(column), text, pc.if_else(pc.is_nan(column), "null", infinity))
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
        return text
    text = pc.replace_substring_regex(text, r'(["\\])', r"\\\1")
    if pc.any(pc.match_substring_regex(text, r"[\x00-\x1f]")).as_py():
        for code in range(32):
            text = pc.replace_substring(text, chr(code), f"\\u{code:04x}")
    return _in_quotes(text)
