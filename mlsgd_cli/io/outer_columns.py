"""Columns that are not in the file: those of key=value folders, and those that a table gained later."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from mlsgd_cli.core import folded, listing
from mlsgd_cli.data import Batch, Column, Origin, Selection, Split
from mlsgd_cli.io.arrow import describe, to_batch
from mlsgd_cli.io.partitions import FolderValues, folder_values
from mlsgd_cli.io.sources import Source
from mlsgd_cli.io.table import InputTable, ReadContext
from mlsgd_cli.settings.values import InMemory


def values_in_path(source: Source, expected: Collection[str]) -> FolderValues:
    """Return the partition values of the `expected` columns, which are taken from anywhere in the path."""
    values = folder_values(str(source.path or source.name))
    wanted = set(map(folded, expected)) if values else set()
    return {key: value for key, value in values.items() if folded(key) in wanted}


def with_outer_columns(
    opened: Sequence[tuple[Source | InMemory, InputTable]], context: ReadContext
) -> list[InputTable]:
    """Add the outer columns to each table. A file's own column wins over a folder's; with neither it has gaps."""
    tables = [_as_declared(source, table) for source, table in opened]
    values = [source.values if isinstance(source, Source) else {} for source, _ in opened]
    given = (key for table, own in zip(tables, values, strict=True) for key in own if table.schema.find(key) is None)
    if types := {key: _folder_type(own.get(key) for own in values) for key in dict.fromkeys(given)}:
        context.reporter.warn(f"Columns from key=value folders: {listing(types)}.")
    for name in context.options.folder_columns:
        if folded(name) not in map(folded, types) and any(table.schema.find(name) is None for table in tables):
            types[name] = pa.string()
            context.reporter.warn(
                f"Column {listing([name])} came from key=value folders in training. It is in neither the path nor the "
                "file, so it counts as missing."
            )
    return [_with_folders(table, types, own) for table, own in zip(tables, values, strict=True)] if types else tables


def _with_folders(table: InputTable, types: Mapping[str, pa.DataType], values: FolderValues) -> InputTable:
    fields = pa.schema([(key, kind) for key, kind in types.items() if table.schema.find(key) is None])
    added = [
        (replace(column, origin=Origin.FOLDER), pa.scalar(values.get(field.name), pa.string()).cast(field.type))
        for column, field in zip(describe(fields, None), fields, strict=True)
    ]
    return WidenedTable(table, [*((column, at) for at, column in enumerate(table.schema.columns)), *added])


def _as_declared(source: Source | InMemory, table: InputTable) -> InputTable:
    """Give a file of a Delta table the table's columns, since it may be older than some of them."""
    if not isinstance(source, Source) or not (snapshot := source.snapshot):
        return table
    columns: list[tuple[Column, int | pa.Scalar]] = []
    for column, field in zip(describe(snapshot.fields, snapshot.fields.metadata), snapshot.fields, strict=True):
        if field.name in snapshot.partition_columns:
            value = pa.scalar(source.values[field.name], pa.string()).cast(field.type)
            columns.append((replace(column, origin=Origin.FOLDER), value))
        elif (at := table.schema.find(field.name)) is None:
            columns.append((column, pa.scalar(None, field.type)))
        else:
            own = table.schema.columns[at]
            columns.append((replace(own, name=field.name, slot_names=column.slot_names or own.slot_names), at))
    return WidenedTable(table, columns)


def _folder_type(values: Iterable[str | None]) -> pa.DataType:
    """Choose a partition column's type. It holds numbers only if they are spelled as such, so 007 keeps its zeros."""
    filled = [value for value in values if value is not None]
    if filled and all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) for value in filled):
        return pa.int64()
    if filled and all(re.fullmatch(r"-?(0|[1-9][0-9]{0,8})\.[0-9]{0,5}[1-9]", value) for value in filled):
        return pa.float64()
    return pa.string()


class WidenedTable:
    """A table under other columns. Each is one of its own, by position, or has one value in every row."""

    def __init__(self, table: InputTable, columns: Iterable[tuple[Column, int | pa.Scalar]]) -> None:
        self._table = table
        described, self._contents = zip(*columns, strict=True)
        self.schema = replace(table.schema, columns=described)

    def splits(self, selection: Selection) -> list[Split]:
        own, constant = {}, {}
        for form, positions in vars(selection).items():
            contents = {name: self._contents[position] for name, position in positions.items()}
            own[form] = {name: content for name, content in contents.items() if isinstance(content, int)}
            constant[form] = {name: position for name, position in positions.items() if name not in own[form]}
        widen = partial(_widened, self._contents, Selection(**constant))
        return [split.changed(widen) for split in self._table.splits(Selection(**own))]


def _widened(contents: tuple[pa.Scalar, ...], constant: Selection, batch: Batch) -> Batch:
    columns = {position: pa.repeat(contents[position], batch.rows) for position in constant.positions}
    added = to_batch(columns.__getitem__, batch.rows, constant, batch.locate, batch.style)
    return replace(batch, **{form: getattr(batch, form) | getattr(added, form) for form in vars(constant)})
