"""The Parquet reader: plain columns, Spark vectors and lists of numbers."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mlsgd_cli.core.batch import Batch, NumberStyle, Schema, Selection
from mlsgd_cli.core.dataset import Piece, Split
from mlsgd_cli.core.errors import DataError
from mlsgd_cli.io.arrow import batch_rows, describe, locate_row, to_batch
from mlsgd_cli.io.sources import Source
from mlsgd_cli.io.table import InputTable, ReadContext

_SMALL_GROUP_BYTES = 56 << 20  # About what the memory plan allows a thread.
_PAGE_AND_DICTIONARY_BYTES = 2 << 20
_STRINGS = pa.string(), pa.large_string()


def recognises(head: bytes) -> bool:
    return head == b"PAR1"


def open_table(source: Source, head: bytes, opening: ReadContext) -> InputTable:
    return ParquetTable(source, opening.typed_style, opening.spill_dir)


class ParquetTable:
    def __init__(self, source: Source, style: NumberStyle, spill_dir: Path | None) -> None:
        self._source, self._style = source, style
        self._copy = None
        if not source.rereadable:  # The footer comes last, so a pipe has to be stored first.
            self._copy = tempfile.TemporaryFile(dir=spill_dir)  # noqa: SIM115 (it lives as long as the table)
            with source.open_raw() as pipe:
                shutil.copyfileobj(pipe, self._copy)
            self._copy.flush()
        with self._open(None) as file:
            self._metadata, self._fields = file.metadata, file.schema_arrow
        # Spark's timestamps are instants in UTC, although Arrow gives them no zone.
        self._int96 = {leaf.path for leaf in self._metadata.schema if leaf.physical_type == "INT96"}
        columns = describe(self._fields, self._metadata.metadata)
        zoned = (replace(column, zone="UTC") if column.name in self._int96 else column for column in columns)
        self.schema = Schema(source.name, "parquet", tuple(zoned))

    @contextmanager
    def _open(
        self,
        metadata: pq.FileMetaData | None,
        coded: list[str] | None = None,
        at_once: bool = False,
        is_small: bool = False,
    ) -> Iterator[pq.ParquetFile]:
        """`at_once` fetches a row group's wanted columns together, in as few requests as their places allow."""
        with pa.OSFile(f"/dev/fd/{self._copy.fileno()}") if self._copy else self._source.open_random() as raw:
            try:
                # Buffered reads, so that a huge row group is never in memory at once.
                yield pq.ParquetFile(
                    raw,
                    metadata=metadata,
                    read_dictionary=coded,
                    buffer_size=0 if is_small else 1 << 20 if self._source.is_remote else 1 << 16,
                    pre_buffer=at_once,
                    page_checksum_verification=True,
                    coerce_int96_timestamp_unit="us",  # Nanoseconds wrap round after 2262, and Spark writes 9999.
                )
            except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
                if failure := self._source.failure(error):
                    raise failure from None
                if isinstance(error, MemoryError) or getattr(error, "errno", None):
                    raise
                raise DataError(f"{self._source.name} is damaged or is not Parquet: {error}") from error

    def splits(self, selection: Selection) -> list[Split]:
        splits, rows_before = [], 0
        for number in range(self._metadata.num_row_groups):
            group = self._metadata.row_group(number)
            if group.num_rows:
                piece = Piece(partial(self._batches, selection, number, rows_before), group.total_byte_size)
                splits.append(Split(partial(iter, [piece]), piece.size, open_pages=self._open_pages(group, selection)))
            rows_before += group.num_rows
        return splits

    def _open_pages(self, group: pq.RowGroupMetaData, selection: Selection) -> int:
        """For the share of the columns that is read."""
        pages = _open_page_bytes([group.column(leaf) for leaf in range(group.num_columns)])
        return pages * len({at for role in vars(selection).values() for at in role.values()}) // len(self._fields)

    def _batches(self, selection: Selection, number: int, rows_before: int) -> Iterator[Batch]:
        roles = selection.numbers, selection.texts, selection.vectors, selection.verbatim
        names = list({self._fields[position].name: None for role in roles for position in role.values()})
        group = self._metadata.row_group(number)
        leaves = [group.column(leaf) for leaf in range(group.num_columns)]
        values = sum(leaf.num_values for leaf in leaves)
        size = batch_rows(group.num_rows, values)
        coded = self._coded(selection, leaves)
        is_plain = bool(names) and all(pa.types.is_primitive(self._fields.field(n).type) or n in coded for n in names)
        open_pages = _open_page_bytes(leaves)
        read = _column_by_column if is_plain and 8 * values <= max(open_pages, _SMALL_GROUP_BYTES) else _row_by_row
        wanted = set(names)
        fetched = sum(
            leaf.total_compressed_size for leaf in leaves if leaf.path_in_schema in wanted or "." in leaf.path_in_schema
        )
        at_once = self._source.is_remote and fetched + open_pages <= _SMALL_GROUP_BYTES
        with self._open(self._metadata, coded, at_once, read is _column_by_column) as file:
            for table in (_row_by_row if at_once else read)(file, number, names, size):
                locate = partial(locate_row, self._source.name, rows_before)
                batch = to_batch(partial(self._named, table), table.num_rows, selection, locate, self._style)
                # As levels, these have always had nine decimals.
                padded = {
                    name: pc.binary_join_element_wise(batch.texts[name], "000", "")
                    for name, at in selection.texts.items()
                    if self._fields[at].name in self._int96
                }
                yield replace(batch, texts={**batch.texts, **padded}) if padded else batch
                rows_before += table.num_rows

    def _coded(self, selection: Selection, leaves: list[pq.ColumnChunkMetaData]) -> list[str]:
        """The text columns that are stored as codes. A string written out takes 4 bytes for its length alone."""
        texts = {self._fields[at].name for at in selection.texts.values() if self._fields[at].type in _STRINGS}
        compact = (
            leaf for leaf in leaves if leaf.has_dictionary_page and leaf.total_uncompressed_size < 4 * leaf.num_values
        )
        return [leaf.path_in_schema for leaf in compact if leaf.path_in_schema in texts]

    def _named(self, table: pa.RecordBatch, position: int) -> pa.Array:
        return table.column(self._fields[position].name)


def _open_page_bytes(leaves: list[pq.ColumnChunkMetaData]) -> int:
    """An open page or dictionary is held twice: as read, and decoded."""
    return sum(min(2 * leaf.total_uncompressed_size, _PAGE_AND_DICTIONARY_BYTES) for leaf in leaves)


def _row_by_row(file: pq.ParquetFile, group: int, names: list[str], size: int) -> Iterable[pa.RecordBatch]:
    batches: Iterable[pa.RecordBatch] = file.iter_batches(size, [group], names, use_threads=False)
    return batches


def _column_by_column(file: pq.ParquetFile, group: int, names: list[str], size: int) -> Iterable[pa.RecordBatch]:
    """Faster and smaller, while the group is small: only one column's page and dictionary are open at a time."""
    columns = [file.read_row_group(group, [name], use_threads=False).column(name) for name in names]
    batches: Iterable[pa.RecordBatch] = pa.table(columns, names).to_batches(size)
    return batches
