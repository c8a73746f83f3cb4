"""The CSV reader. Arrow parses each chunk that is not clean, to numbers where it can and to strings where it cannot."""

import io
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, reduce
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from mlsgd_cli.columns.numerals import GAP_SPELLINGS
from mlsgd_cli.core import InputError, counted, flag
from mlsgd_cli.data import Batch, Ints, OddRow, Place, Schema, Selection, to_bools
from mlsgd_cli.io.arrow import plain, whole
from mlsgd_cli.io.chunks import Chunk, RecordSplitter, TextInput, TextTable
from mlsgd_cli.io.delimited import quotes
from mlsgd_cli.io.delimited.dialect import ALIGNED, CsvDialect, detect_dialect, read_records
from mlsgd_cli.io.delimited.extra_rows import ExtraRows
from mlsgd_cli.io.delimited.short_rows import ShortRows
from mlsgd_cli.io.sources import Source, decode
from mlsgd_cli.io.table import InputTable, ReadContext
from mlsgd_cli.kernels import readers as compiled
from mlsgd_cli.settings.reading import ReadOptions

CHUNK_BYTES = 8 << 20


def recognises(head: bytes) -> bool:
    return True  # Any text may be a table of one column.


def open_table(source: Source, head: bytes, context: ReadContext) -> InputTable:
    return CsvTable(source, detect_dialect(source.name, head, context), context.options)


class CsvTable(TextTable):
    def __init__(self, source: Source, dialect: CsvDialect, options: ReadOptions) -> None:
        self.schema = Schema(source.name, "csv", dialect.columns)
        self._dialect = dialect
        self._width = len(dialect.columns)
        self._gaps = [*GAP_SPELLINGS, *dialect.style.null_values]
        self._extra_rows = ExtraRows(dialect, options.header, skips_totals=not options.predicts)
        self._may_escape = options.backslash_escapes
        # Scores must line up with the rows, and in a lone column an empty cell is the only way to write a gap.
        self._keeps_empty_rows = options.scores_empty_rows or self._width == 1
        padding = b" \t" if dialect.padded_quotes or dialect.delimiter == ALIGNED else b""
        records = RecordSplitter(dialect.delimiter.encode() + padding, dialect.escapes, self._width)
        self._plain_splitter = RecordSplitter(dialect.delimiter.encode() + padding)
        self.text = TextInput(source, dialect.data_start, dialect.lines_before, records, CHUNK_BYTES)

    def parse(self, selection: Selection, chunk: Chunk) -> Batch:
        """Parse a chunk. If its quotes join lines or cause a fault, see first whether they are stray ones."""
        if b'"' not in chunk.data:
            return self._parse(selection, chunk)
        delimiter = self._dialect.delimiter.encode()
        failure = None
        if self._dialect.escapes or (self._may_escape and quotes.has_escapes(chunk.data, delimiter)):
            chunk = replace(chunk, data=quotes.without_escapes(chunk.data))
        try:
            batch = self._parse(selection, chunk)
            if batch.rows == _lines(chunk.data) and OddRow.SHORT not in batch.odd_rows:
                return batch
        except InputError as error:
            failure = error
        if (mended := quotes.with_stray_quotes_quoted(chunk.data, delimiter, self._width)) != chunk.data:
            return self._parse(selection, replace(chunk, data=mended))
        unpadded = replace(chunk, data=self._without_padding(chunk.data))
        if (at := quotes.runaway_quote(unpadded.data, delimiter)) is not None:
            place = unpadded.place_of_byte(at)
            raise InputError(
                f"{place}: a quote is opened and never closed at the end of a cell, so it takes in the lines below. "
                "Put the cell in quotes, and double those inside it."
            )
        if failure:
            raise failure
        return batch

    def _parse(self, selection: Selection, chunk: Chunk) -> Batch:
        if self._plain_splitter.end_after(chunk.data, len(chunk.data) - 1) is None:
            # The letter keeps a last row that holds only its quote from being passed over as blank.
            *_, last = read_records(_decoded(chunk) + "x", self._dialect.delimiter)
            raise InputError(f"{chunk.place(last.line)}: a quote is opened and never closed.")
        data = self._without_padding(chunk.data)
        types, style = _column_types(selection), self._dialect.style
        clean = compiled.read_csv(data, self._dialect.delimiter, style.decimal or ".", self._gaps, self._width, types)
        table = self._read_typed(data, types) if clean is None else clean
        if table is None and (short := self._short_rows(replace(chunk, data=data))):
            batch = self._parse(selection, replace(chunk, data=short.completed))
            return replace(batch, odd_rows={**batch.odd_rows, OddRow.SHORT: short.count})
        if self._keeps_empty_rows and chunk.is_last and (leftovers := self._leftovers(data)):
            batch = self._parse(selection, replace(chunk, data=data[: -len(leftovers)]))
            return replace(batch, odd_rows={**batch.odd_rows, OddRow.BLANK: sum(map(bool, leftovers.splitlines()))})
        is_suspect = self._extra_rows.may_be_in(chunk, clean)
        locate = partial(self._locate, chunk, None)
        odd_rows = {OddRow.BLANK_LINE: _blank_lines(data) if self._width == 1 else 0, OddRow.BLANK: 0}
        if is_suspect or table is None or (not self._keeps_empty_rows and _may_have_blank_rows(table)):
            table, odd_rows[OddRow.BLANK] = self._read_strings(data, chunk)
        if is_suspect:
            is_header, is_total = self._extra_rows.find(table, chunk, locate)
            odd_rows |= {OddRow.HEADER: int(is_header.sum()), OddRow.TOTAL: int(is_total.sum())}
            kept = np.flatnonzero(~is_header & ~is_total)
            table, locate = table.take(kept), partial(self._locate, chunk, kept)

        def pick(positions: Mapping[str, int]) -> dict[str, pa.Array]:
            return {name: whole(table.column(str(position))) for name, position in positions.items()}

        return Batch(
            table.num_rows,
            locate,
            numbers={name: plain(cells) for name, cells in pick(selection.numbers).items()},
            texts=pick(selection.texts),
            verbatim={name: _trimmed(cells) for name, cells in pick(selection.verbatim).items()},
            style=style,
            compiled=table is clean,
            odd_rows=odd_rows,
        )

    def _leftovers(self, data: bytes) -> bytes:
        """Return the lines of bare delimiters that a spreadsheet leaves below its table. They need no scores."""
        delimiter = self._dialect.delimiter.encode()
        filled = len(data.rstrip(delimiter + b" \r\n"))
        below = data[filled:].lstrip(delimiter + b" ") if filled else data
        return below if delimiter in below and self._width > 1 else b""

    def _short_rows(self, chunk: Chunk) -> ShortRows | None:
        """Find rows with too few cells, unless the chunk has a worse fault, which reading it as strings will name."""
        if self._dialect.delimiter == ALIGNED:  # Any of its cells might be the blank one.
            return None
        short = ShortRows(chunk, self._dialect)
        if not short.count or short.cells.max() > self._width:
            return None
        _decoded(chunk)  # It refuses what is not UTF-8.
        table = self._read(short.completed, dict.fromkeys(short.telling_columns, pa.string()), lambda _: "skip")
        short.refuse_damage({int(name): _trimmed(whole(table[name])) for name in table.column_names})
        return short

    def _without_padding(self, data: bytes) -> bytes:
        """Remove the blanks that Arrow cannot skip: those that align columns, and those before an opening quote."""
        if self._dialect.delimiter == ALIGNED:
            return _single_spaced(data)
        if self._dialect.padded_quotes:
            boundary = re.escape(self._dialect.delimiter.encode())
            return re.sub(rb"(?<![^\r\n%s]) *+(%s)" % (boundary, quotes.QUOTED_CELL), rb"\1", data)
        return data

    def _read(self, data: bytes, types: dict[int, pa.DataType], on_misfit: Callable[..., str] | None) -> pa.Table:
        names = [str(position) for position in range(self._width)]
        return arrow_csv.read_csv(
            pa.BufferReader(data or b"\n"),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 2, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=self._dialect.delimiter, newlines_in_values=True, invalid_row_handler=on_misfit
            ),
            arrow_csv.ConvertOptions(
                column_types={str(position): kind for position, kind in types.items()},
                include_columns=[str(position) for position in types],
                null_values=self._gaps,
                decimal_point=self._dialect.style.decimal or ".",
            ),
        )

    def _read_typed(self, data: bytes, types: dict[int, pa.DataType]) -> pa.Table | None:
        """Read with Arrow's own conversions, or return None if some cell or row needs a closer look."""
        try:
            return self._read(data, types, None)
        except pa.ArrowInvalid:
            return None

    def _read_strings(self, data: bytes, chunk: Chunk) -> tuple[pa.Table, int]:
        """Read all cells as strings, and count the rows of bare delimiters that are left out."""
        blanks, types = self._dialect.delimiter + ' \t"', dict.fromkeys(range(self._width), pa.string())
        _decoded(chunk)  # It refuses what is not UTF-8.
        try:
            table = self._read(data, types, lambda row: "error" if row.text.strip(blanks) else "skip")
        except pa.ArrowInvalid as error:
            raise self._explain(chunk, error) from None
        if self._keeps_empty_rows or not (is_blank := _blank_rows(table)).any():
            return table, 0
        return table.filter(~is_blank), int(is_blank.sum())

    def _explain(self, chunk: Chunk, error: Exception) -> InputError:
        records = read_records(_decoded(chunk), self._dialect.delimiter)
        misfits = (record for record in records if len(record.cells) != self._width)
        if first := next(misfits, None):
            record = next((record for record in chain([first], misfits) if len(record.cells) > self._width), first)
            return InputError(
                f"{chunk.place(record.line)}: {counted(len(record.cells), 'cell')}, but the table has "
                f"{counted(self._width, 'column')}. Quote cells that hold the delimiter, or check "
                f"{flag('delimiter')} and {flag('skip-rows')}."
            )
        return InputError(f"{chunk.place(1)} or below: {error}. Is there a blank between a delimiter and a quote?")

    def _locate(self, chunk: Chunk, kept: Ints | None, row: int) -> Place:
        lines = io.TextIOWrapper(io.BytesIO(chunk.data), "utf-8", "replace", newline="")
        empty_width = self._width if self._keeps_empty_rows else None
        records = read_records(lines, self._dialect.delimiter, empty_width=empty_width)
        return chunk.place(next(islice(records, row if kept is None else int(kept[row]), None)).line)


def _decoded(chunk: Chunk) -> str:
    try:
        return chunk.data.decode()
    except UnicodeDecodeError:  # Only now are the lines above it worth counting.
        return decode(chunk.data, chunk.source, chunk.count_lines_before())


def _lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))) + (not data.endswith(b"\n"))


def _blank_lines(data: bytes) -> int:
    """Count the empty lines that are above the last row and outside quotes."""
    if not any(pair in data for pair in (b"\n\n", b"\n\r", b"\r\r")):
        return 0
    lines = (re.sub(quotes.QUOTED_CELL, b"x", data) if b'"' in data else data).rstrip().splitlines()
    return lines.count(b"")


def _column_types(selection: Selection) -> dict[int, pa.DataType]:
    types = dict.fromkeys(selection.numbers.values(), pa.float64())
    types |= dict.fromkeys([*selection.texts.values(), *selection.verbatim.values()], pa.string())
    return types or {0: pa.string()}


def _may_have_blank_rows(table: pa.Table) -> bool:
    return all(_blank_cells(column).true_count for column in table.itercolumns()) and bool(_blank_rows(table).any())


def _trimmed(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        return pc.utf8_trim_whitespace(cells.dictionary).take(cells.indices)
    return pc.utf8_trim_whitespace(cells)


def _blank_cells(column: pa.ChunkedArray) -> pa.Array:
    return whole(column).is_null() if column.type == pa.float64() else pc.equal(_trimmed(whole(column)), "")


def _blank_rows(table: pa.Table) -> np.ndarray:
    return to_bools(reduce(pc.and_, map(_blank_cells, table.itercolumns())))


def _single_spaced(data: bytes) -> bytes:
    """Respace aligned columns to exactly one space between cells, and none at either end of a line."""
    text = np.frombuffer(b"\n" + data + b"\n", np.uint8).copy()
    outside_quotes = ~np.logical_xor.accumulate(text == ord('"'))
    is_gap = ((text == ord(" ")) | (text == ord("\t"))) & outside_quotes
    text[is_gap] = ord(" ")
    keep = ~(is_gap & np.roll(is_gap, 1))
    text, is_gap = text[keep], is_gap[keep]
    is_line_end = (text == ord("\n")) | (text == ord("\r"))
    return bytes(text[~(is_gap & (np.roll(is_line_end, 1) | np.roll(is_line_end, -1)))])
