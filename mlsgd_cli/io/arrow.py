"""Typed Arrow columns as batches, whether they come from a file or are already in memory."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from mlsgd_cli.core import InputError, counted, quoted
from mlsgd_cli.data import Batch, Column, Kind, NumberStyle, Origin, Place, Schema, Selection, Split
from mlsgd_cli.io.vectors import is_vector_type, read_matrix, read_vectors
from mlsgd_cli.settings.values import InMemory

_BATCH_VALUES = 1 << 20  # From 4 MB up, numpy asks for huge pages, which cost far less to touch.
_SPARK_SCHEMA_KEY = b"org.apache.spark.sql.parquet.row.metadata"


def describe(fields: pa.Schema, metadata: Mapping[bytes, bytes] | None) -> tuple[Column, ...]:
    """Describe Arrow's fields as columns. In `metadata`, Spark names the slots of its vectors and pandas its index."""
    slot_names = _slot_names(metadata or {})
    index = json.loads((metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
    return tuple(
        Column(
            field.name,
            _kind(field),
            slot_names.get(field.name),
            Origin.INDEX if field.name in index else Origin.DATA,
            integer=pa.types.is_integer(field.type),
            zone=getattr(_value_type(field), "tz", None),
        )
        for field in fields
    )


def batch_rows(rows: int, values: int) -> int:
    """Choose the rows in a batch, so that `values` cells make batches of one size that suit the caches."""
    batches = max(-(-values // _BATCH_VALUES), 1)
    return min(max(-(-rows // batches), 64), 1 << 17)


def to_batch(
    column_at: Callable[[int], pa.Array],
    rows: int,
    selection: Selection,
    locate: Callable[[int], Place],
    style: NumberStyle,
) -> Batch:
    def converted_columns(positions: Mapping[str, int], convert: Callable[[pa.Array], pa.Array]) -> dict[str, pa.Array]:
        converted = {}
        for name, position in positions.items():
            array = column_at(position)
            try:
                converted[name] = convert(array)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                shown = quoted(name.removeprefix("\0"))  # That marks a column that a formula reads.
                raise InputError(
                    f"{locate(0).source}: column {shown} is of type {array.type}, not numbers or text."
                ) from None
        return converted

    return Batch(
        rows,
        locate,
        numbers=converted_columns(selection.numbers, _as_numbers),
        texts=converted_columns(selection.texts, _as_text),
        vectors={name: read_vectors(name, column_at(at), locate) for name, at in selection.vectors.items()},
        verbatim=converted_columns(selection.verbatim, plain),
        style=style,
    )


def locate_row(source: str, rows_before: int, row: int) -> Place:
    return Place(source, "row", rows_before + row + 1)


class MemoryTable:
    """A table of the Python caller's. Its batches are slices, cut by its size alone and never written to."""

    def __init__(self, data: InMemory, style: NumberStyle) -> None:
        self._columns = pa.table({}) if data.columns is None else data.columns
        self._style = style
        self._matrices = [np.asarray(x) if isinstance(x, np.ndarray) else x.tocsr() for x in data.matrices.values()]
        lengths = {len(column) for column in self._columns.columns} | {x.shape[0] for x in self._matrices}
        if len(lengths) > 1:
            raise InputError(f"{data.name}: one part has {counted(min(lengths), 'row')} and another {max(lengths):,}.")
        self._rows = max(lengths, default=0)
        fields = self._columns.schema
        columns = [
            replace(column, is_categorical=True) if pa.types.is_dictionary(field.type) else column
            for column, field in zip(describe(fields, fields.metadata), fields, strict=True)
        ]
        self.schema = Schema(data.name, "table", (*columns, *(Column(name, Kind.VECTOR) for name in data.matrices)))

    def splits(self, selection: Selection) -> list[Split]:
        listed = [column for column in self._columns.columns if is_vector_type(column.type)]
        values = self._rows * self._columns.num_columns + sum(column.nbytes // 8 for column in listed)
        values += sum(x.size for x in self._matrices)
        step = batch_rows(self._rows, values)
        size = 8 * values * step // max(self._rows, 1)
        starts = range(0, self._rows, step)
        return [Split.of_one_piece(partial(self._batches, selection, start, step), size) for start in starts]

    def _batches(self, selection: Selection, start: int, step: int) -> Iterator[Batch]:
        rows = min(step, self._rows - start)
        locate, width = partial(locate_row, self.schema.source, start), self._columns.num_columns
        matrices = {
            name: read_matrix(name, self._matrices[at - width][start : start + rows], locate)
            for name, at in selection.vectors.items()
            if at >= width
        }

        def column_at(position: int) -> pa.Array:
            if position >= width:
                name = self.schema.columns[position].name
                raise InputError(f"{self.schema.source}: column {quoted(name)} is a matrix, not numbers or text.")
            return whole(self._columns.column(position).slice(start, rows))

        listed = {name: at for name, at in selection.vectors.items() if name not in matrices}
        batch = to_batch(column_at, rows, replace(selection, vectors=listed), locate, self._style)
        yield replace(batch, vectors={**batch.vectors, **matrices})


def whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def plain(array: pa.Array) -> pa.Array:
    """Decode the layouts that few of Arrow's functions take: dictionaries, string views and the null type."""
    if pa.types.is_dictionary(array.type):
        return plain(array.dictionary).take(array.indices)
    return array.cast(pa.string()) if array.type in (pa.string_view(), pa.null()) else array


def _as_text(array: pa.Array) -> pa.Array:
    """Cast to strings. Codes are kept, unless their dictionary is larger than the rows that use it."""
    if pa.types.is_dictionary(array.type) and len(array.dictionary) <= len(array):
        return pa.DictionaryArray.from_arrays(array.indices, plain(array.dictionary).cast(pa.string()), safe=False)
    return plain(array).cast(pa.string())


def _as_numbers(array: pa.Array) -> pa.Array:
    if pa.types.is_float64(array.type):
        return array
    array = plain(array)
    if pa.types.is_decimal(array.type):  # Arrow's direct cast can miss the nearest double.
        return array.cast(pa.string()).cast(pa.float64())
    return array.cast(pa.float64(), safe=False) if _is_number(array.type) else array.cast(pa.string())


def _is_number(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in tests)


def _value_type(field: pa.Field) -> pa.DataType:
    return field.type.value_type if pa.types.is_dictionary(field.type) else field.type


def _kind(field: pa.Field) -> Kind:
    kind = _value_type(field)
    if field.name.startswith(("__index_level_", "__null_dask_index__")):  # A row index with no name.
        return Kind.UNNAMED
    if kind in (pa.bool_(), pa.null(), pa.string(), pa.large_string(), pa.string_view()):
        return Kind.TEXT
    if _is_number(kind):
        return Kind.NUMBER
    if pa.types.is_temporal(kind):
        return Kind.DATE
    return Kind.VECTOR if is_vector_type(kind) else Kind.NESTED


def _slot_names(footer: Mapping[bytes, bytes]) -> dict[str, tuple[str, ...]]:
    """Read the feature names that Spark's VectorAssembler leaves in a footer, for vectors that name every slot."""
    names = {}
    for field in json.loads(footer.get(_SPARK_SCHEMA_KEY, "{}")).get("fields", []):
        described = field.get("metadata", {}).get("ml_attr", {})
        slots = [slot for group in described.get("attrs", {}).values() for slot in group if "name" in slot]
        if slots and len(slots) == described.get("num_attrs"):
            names[field["name"]] = tuple(slot["name"] for slot in sorted(slots, key=lambda slot: slot["idx"]))
    return names
