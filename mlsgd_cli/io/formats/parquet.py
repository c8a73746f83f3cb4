"""The Parquet reader: plain columns, Spark vectors and lists of numbers."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from mlsgd_cli.core.batch import Batch, Column, Kind, NumberStyle, Place, Schema, Selection
from mlsgd_cli.core.dataset import Piece, Split
from mlsgd_cli.core.errors import DataError, quoted
from mlsgd_cli.io.sources import Source
from mlsgd_cli.io.vectors import is_vector_type, read_vectors

_BATCH_VALUES = 1 << 19
_SMALL_GROUP_BYTES = 56 << 20  # About what the memory plan allows a thread.
_PAGE_AND_DICTIONARY_BYTES = 2 << 20
_SPARK_SCHEMA_KEY = b"org.apache.spark.sql.parquet.row.metadata"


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
        names = _slot_names(self._metadata.metadata or {})
        columns = tuple(Column(field.name, _kind(field), names.get(field.name)) for field in self._fields)
        self.schema = Schema(source.name, "parquet", columns)

    @contextmanager
    def _open(self, metadata: pq.FileMetaData | None) -> Iterator[pq.ParquetFile]:
        path = f"/dev/fd/{self._copy.fileno()}" if self._copy else str(self._source.path)
        with pa.OSFile(path) as raw:
            try:
                # Buffered reads, so that a huge row group is never in memory at once.
                yield pq.ParquetFile(
                    raw, metadata=metadata, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
                )
            except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
                if isinstance(error, MemoryError) or getattr(error, "errno", None):
                    raise
                raise DataError(f"{self._source.name} is damaged or is not Parquet: {error}") from error

    def splits(self, selection: Selection) -> list[Split]:
        splits, rows_before = [], 0
        for number in range(self._metadata.num_row_groups):
            group = self._metadata.row_group(number)
            if group.num_rows:
                piece = Piece(partial(self._batches, selection, number, rows_before), group.total_byte_size)
                splits.append(Split(partial(iter, [piece]), piece.size))
            rows_before += group.num_rows
        return splits

    def _batches(self, selection: Selection, number: int, rows_before: int) -> Iterator[Batch]:
        roles = selection.numbers, selection.texts, selection.vectors, selection.verbatim
        names = list({self._fields[position].name: None for role in roles for position in role.values()})
        group = self._metadata.row_group(number)
        leaves = [group.column(leaf) for leaf in range(group.num_columns)]
        values = sum(leaf.num_values for leaf in leaves)
        batches = -(-values // _BATCH_VALUES)
        size = min(max(-(-group.num_rows // batches), 64), 1 << 17)
        is_plain = bool(names) and all(pa.types.is_primitive(self._fields.field(name).type) for name in names)
        # An open page or dictionary is held twice: as read, and decoded.
        open_pages = sum(min(2 * leaf.total_uncompressed_size, _PAGE_AND_DICTIONARY_BYTES) for leaf in leaves)
        read = _column_by_column if is_plain and 8 * values <= max(open_pages, _SMALL_GROUP_BYTES) else _row_by_row
        with self._open(self._metadata) as file:
            for table in read(file, number, names, size):
                yield self._batch(table, selection, partial(self._locate, rows_before))
                rows_before += table.num_rows

    def _locate(self, rows_before: int, row: int) -> Place:
        return Place(self._source.name, "row", rows_before + row + 1)

    def _batch(self, table: pa.RecordBatch, selection: Selection, locate: Callable[[int], Place]) -> Batch:
        def column(position: int) -> pa.Array:
            array = table.column(self.schema.columns[position].name)
            return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array

        return Batch(
            table.num_rows,
            locate,
            numbers={name: self._as_numbers(name, column(at)) for name, at in selection.numbers.items()},
            texts={name: self._as_text(name, column(at)) for name, at in selection.texts.items()},
            vectors={name: read_vectors(name, column(at), locate) for name, at in selection.vectors.items()},
            verbatim={name: column(at) for name, at in selection.verbatim.items()},
            style=self._style,
        )

    def _as_numbers(self, name: str, array: pa.Array) -> pa.Array:
        if array.type == pa.float64():
            return array
        if pa.types.is_decimal(array.type):  # Arrow's direct cast can miss the nearest double.
            return array.cast(pa.string()).cast(pa.float64())
        return array.cast(pa.float64(), safe=False) if _is_number(array.type) else self._as_text(name, array)

    def _as_text(self, name: str, array: pa.Array) -> pa.Array:
        try:
            return array.cast(pa.string())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise DataError(
                f"{self._source.name}: column {quoted(name)} is of type {array.type}, not numbers or text."
            ) from None


def _row_by_row(file: pq.ParquetFile, group: int, names: list[str], size: int) -> Iterable[pa.RecordBatch]:
    batches: Iterable[pa.RecordBatch] = file.iter_batches(size, [group], names, use_threads=False)
    return batches


def _column_by_column(file: pq.ParquetFile, group: int, names: list[str], size: int) -> Iterable[pa.RecordBatch]:
    """Faster and smaller, while the group is small: only one column's page and dictionary are open at a time."""
    columns = [file.read_row_group(group, [name], use_threads=False).column(name) for name in names]
    batches: Iterable[pa.RecordBatch] = pa.table(columns, names).to_batches(size)
    return batches


def _is_number(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in tests)


def _kind(field: pa.Field) -> Kind:
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if field.name.startswith("__index_level_"):  # A pandas row index.
        return Kind.UNNAMED
    if (
        pa.types.is_boolean(kind)
        or pa.types.is_null(kind)
        or kind in (pa.string(), pa.large_string(), pa.string_view())
    ):
        return Kind.TEXT
    if _is_number(kind):
        return Kind.NUMBER
    if pa.types.is_temporal(kind):
        return Kind.DATE
    return Kind.VECTOR if is_vector_type(kind) else Kind.NESTED


def _slot_names(footer: dict[bytes, bytes]) -> dict[str, tuple[str, ...]]:
    """The feature names that Spark's VectorAssembler leaves in the footer, for vectors that name every slot."""
    names = {}
    for field in json.loads(footer.get(_SPARK_SCHEMA_KEY, "{}")).get("fields", []):
        described = field.get("metadata", {}).get("ml_attr", {})
        slots = [slot for group in described.get("attrs", {}).values() for slot in group if "name" in slot]
        if slots and len(slots) == described.get("num_attrs"):
            names[field["name"]] = tuple(slot["name"] for slot in sorted(slots, key=lambda slot: slot["idx"]))
    return names
