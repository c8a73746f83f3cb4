"""The Parquet reader: plain columns, Spark vectors and lists of numbers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mlsgd_cli.core import InputError
from mlsgd_cli.data import Batch, NumberStyle, Schema, Selection, Split, as_arrow_columns
from mlsgd_cli.io.arrow import batch_rows, describe, locate_row, to_batch
from mlsgd_cli.io.sources import HEAD_BYTES, Source, SpooledSource
from mlsgd_cli.io.table import InputTable, ReadContext

_SMALL_GROUP_BYTES = 56 << 20  # About what the memory plan allows a thread.
_MOST_OPEN_BYTES = 2 << 20  # Of one column's page and dictionary.
_STRINGS = pa.string(), pa.large_string()


def recognises(head: bytes) -> bool:
    return head == b"PAR1"


def open_table(source: Source, head: bytes, context: ReadContext) -> InputTable:
    if not source.rereadable:  # The footer comes last, so a pipe has to be stored first.
        with source.open_raw() as pipe:
            source = SpooledSource(source, iter(partial(pipe.read, HEAD_BYTES), b""), context.spill_dir)
    return ParquetTable(source, context.typed_style)


class ParquetTable:
    def __init__(self, source: Source, style: NumberStyle) -> None:
        self._source, self._style = source, style
        with self._open() as file:
            self._metadata, self._fields = file.metadata, file.schema_arrow
        # Spark's timestamps are instants in UTC, although Arrow gives them no zone.
        self._int96 = {leaf.path for leaf in self._metadata.schema if leaf.physical_type == "INT96"}
        columns = describe(self._fields, self._metadata.metadata)
        zoned = (replace(column, zone="UTC") if column.name in self._int96 else column for column in columns)
        self.schema = Schema(source.name, "parquet", tuple(zoned))

    @contextmanager
    def _open(self, **options: Any) -> Iterator[pq.ParquetFile]:
        with self._source.open_random() as raw:
            try:
                # In nanoseconds, timestamps wrap round after 2262, and Spark writes 9999.
                yield pq.ParquetFile(raw, page_checksum_verification=True, coerce_int96_timestamp_unit="us", **options)
            except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
                if failure := self._source.failure(error):
                    raise failure from None
                if isinstance(error, MemoryError) or getattr(error, "errno", None):
                    raise
                raise InputError(f"{self._source.name} is damaged or is not Parquet: {error}") from error

    def splits(self, selection: Selection) -> list[Split]:
        splits, rows_before, wanted = [], 0, len(selection.positions)
        for number in range(self._metadata.num_row_groups):
            group = self._metadata.row_group(number)
            if group.num_rows:
                # An open page or dictionary is held twice: as read, and decoded.
                pages = sum(min(2 * leaf.total_uncompressed_size, _MOST_OPEN_BYTES) for leaf in _leaves(group))
                batches = partial(self._batches, selection, number, rows_before, pages)
                splits.append(Split.of_one_piece(batches, group.total_byte_size, pages * wanted // len(self._fields)))
            rows_before += group.num_rows
        return splits

    def _batches(self, selection: Selection, number: int, rows_before: int, open_pages: int) -> Iterator[Batch]:
        names = {position: self._fields[position].name for position in selection.positions}
        group = self._metadata.row_group(number)
        leaves, wanted = _leaves(group), dict.fromkeys(names.values())
        values = sum(leaf.num_values for leaf in leaves)
        size, coded = batch_rows(group.num_rows, values), self._coded(selection, leaves)
        is_flat = bool(wanted) and all(pa.types.is_primitive(self._fields.field(n).type) or n in coded for n in wanted)
        is_small = is_flat and 8 * values <= max(open_pages, _SMALL_GROUP_BYTES)
        fetched = (leaf for leaf in leaves if leaf.path_in_schema in wanted or "." in leaf.path_in_schema)
        # From an object store, the wanted columns are fetched together if they fit, in few requests.
        room = _SMALL_GROUP_BYTES - open_pages
        prefetch = self._source.is_remote and sum(leaf.total_compressed_size for leaf in fetched) <= room
        buffer = 1 << 20 if self._source.is_remote else 1 << 16  # So that a huge row group is never in memory at once.
        options = {"read_dictionary": coded, "pre_buffer": prefetch, "buffer_size": 0 if is_small else buffer}
        with self._open(metadata=self._metadata, **options) as file:
            if is_small and not prefetch:  # Faster and smaller: one column's page and dictionary are open at a time.
                numbers = [names[position] for position in selection.numbers.values()]
                tables = _column_by_column(file, number, list(dict.fromkeys([*numbers, *wanted])), size)
            else:
                tables = file.iter_batches(size, [number], list(wanted), use_threads=False)
            for table in tables:
                yield self._to_batch(table, selection, names, rows_before)
                rows_before += table.num_rows

    def _to_batch(self, table: pa.RecordBatch, selection: Selection, names: dict[int, str], rows_before: int) -> Batch:
        locate = partial(locate_row, self._source.name, rows_before)
        batch = to_batch(lambda position: table.column(names[position]), table.num_rows, selection, locate, self._style)
        # Saved models hold the levels of such timestamps with nine decimals.
        int96 = [name for name, position in selection.texts.items() if names[position] in self._int96]
        padded = {name: pc.binary_join_element_wise(batch.texts[name], "000", "") for name in int96}
        return replace(batch, texts={**batch.texts, **padded})

    def _coded(self, selection: Selection, leaves: list[pq.ColumnChunkMetaData]) -> list[str]:
        """Name the text columns that are stored as codes. A string written out takes 4 bytes for its length alone."""
        texts = {self._fields[at].name for at in selection.texts.values() if self._fields[at].type in _STRINGS}
        coded = (leaf for leaf in leaves if leaf.has_dictionary_page and leaf.path_in_schema in texts)
        return [leaf.path_in_schema for leaf in coded if leaf.total_uncompressed_size < 4 * leaf.num_values]


def _column_by_column(file: pq.ParquetFile, group: int, names: list[str], batch_size: int) -> list[pa.RecordBatch]:
    """Read a row group. Doubles go from the cache straight to one array for each batch, which becomes its matrix."""
    leaves, rows = _leaves(file.metadata.row_group(group)), file.metadata.row_group(group).num_rows
    full = {leaf.path_in_schema for leaf in leaves if leaf.physical_type == "DOUBLE" and _has_no_nulls(leaf)}
    places = {name: place for place, name in enumerate(name for name in names if name in full)}
    starts = range(0, rows, batch_size)
    arrays = [np.empty((len(places), min(batch_size, rows - start))) for start in starts]
    views = [as_arrow_columns(array) for array in arrays]
    columns = {}
    for name in names:
        column = columns[name] = file.read_row_group(group, [name], use_threads=False)[name]
        if name in places and len(column) == rows and not column.null_count:
            values = column.to_numpy()
            for start, array in zip(starts, arrays, strict=True):
                array[places[name]] = values[start : start + batch_size]
            columns[name] = pa.chunked_array([view[places[name]] for view in views])
    return list(pa.table(columns).to_batches(batch_size))


def _has_no_nulls(leaf: pq.ColumnChunkMetaData) -> bool:
    return leaf.statistics is None or not leaf.statistics.null_count


def _leaves(group: pq.RowGroupMetaData) -> list[pq.ColumnChunkMetaData]:
    return [group.column(leaf) for leaf in range(group.num_columns)]
