"""One version of a Delta table: its columns, and its live files, which are then read as any Parquet is."""

import json
import os
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, takewhile
from typing import Any

import pyarrow as pa

from mlsgd_cli.core import InputError, listing
from mlsgd_cli.io.delta.log import DeltaLog, TableState
from mlsgd_cli.io.partitions import FolderValues
from mlsgd_cli.io.storage import Storage

# The last two change nothing until a table uses them, which is checked apart.
_HONOURED = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "variantType", "deletionVectors", "columnMapping"}
_NEWEST_READER_VERSION = 3
_PRIMITIVES = {
    "boolean": pa.bool_(),
    "byte": pa.int8(),
    "short": pa.int16(),
    "integer": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
    "void": pa.null(),
}


@dataclass(frozen=True, eq=False)
class Snapshot:
    name: str
    version: int
    identity: str
    fields: pa.Schema
    partition_columns: tuple[str, ...]
    files: dict[str, FolderValues]  # By path within the table, oldest first.
    last_removal: Callable[[], int | None]  # The version that last removed a file, if the log still has it.

    @cached_property
    def _in_order(self) -> list[str]:
        return sorted(self.files)

    def paths_at(self, name: str) -> list[str]:
        """List the live files that a file or folder inside the table stands for."""
        within = os.path.relpath(name, self.name)
        rest = islice(self._in_order, bisect_left(self._in_order, f"{within}/"), None)
        return [within] if within in self.files else list(takewhile(lambda path: path.startswith(f"{within}/"), rest))


def open_snapshot(storage: Storage, name: str, log_folder: str, version: int | None) -> Snapshot:
    log = DeltaLog(storage, log_folder)
    if version is not None and version > log.latest:
        raise InputError(f"The Delta table {name} has no version {version}. Its latest is {log.latest}.")
    version = log.latest if version is None else version
    try:
        state = log.state_at(version)
        _refuse_features(name, state)
        fields = arrow_schema(state.metadata["schemaString"])
        partitioning, identity = state.metadata["partitionColumns"], state.metadata["id"]
        files = _live_files(state, [fields.field(key) for key in partitioning])
    except (KeyError, TypeError, ValueError, AttributeError, pa.ArrowNotImplementedError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"Cannot read the Delta table {name}: its log is damaged ({reason}).") from error
    if not files:
        raise InputError(f"{name}: version {version} of the Delta table has no rows.")
    if any(re.match(r"/|\.\./|[a-z0-9]+:/", path) for path in files):
        raise InputError(f"The Delta table {name} is a shallow clone, whose files lie elsewhere. Read a deep clone.")
    return Snapshot(name, version, identity, fields, tuple(partitioning), files, partial(log.last_removal, version))


def _live_files(state: TableState, partitioning: list[pa.Field]) -> dict[str, FolderValues]:
    paths = sorted(state.files, key=lambda path: (state.files[path]["modificationTime"], state.files[path]["path"]))
    written = [state.files[path]["partitionValues"] for path in paths]
    values = {key.name: partition_values([own.get(key.name) for own in written], key.type) for key in partitioning}
    return {path: {key: column[at] for key, column in values.items()} for at, path in enumerate(paths)}


def _refuse_features(name: str, state: TableState) -> None:
    features = set(state.protocol.get("readerFeatures") or ())
    used = [f"the feature {listing([feature])}" for feature in sorted(features - _HONOURED)]
    if (reader_version := state.protocol["minReaderVersion"]) > _NEWEST_READER_VERSION:
        used.append(f"reader version {reader_version}")
    if (state.metadata.get("configuration") or {}).get("delta.columnMapping.mode", "none") != "none":
        used.append("column mapping")
    if any(file.get("deletionVector") for file in state.files.values()):
        used.append("deletion vectors")
    if used:
        raise InputError(
            f"The Delta table {name} uses {' and '.join(used)}, which mlsgd cannot honour. "
            "Copy it to a table without that, or to plain Parquet."
        )


def arrow_schema(spark_schema: str) -> pa.Schema:
    """Convert Spark's schema. Its JSON is kept where a Parquet footer has it, since it names the slots of vectors."""
    footer = {"org.apache.spark.sql.parquet.row.metadata": spark_schema}
    return pa.schema(_arrow_type(json.loads(spark_schema)), footer)


def _arrow_type(described: Any) -> pa.DataType:
    match described:
        case {"type": "struct", "fields": fields}:
            return pa.struct([(field["name"], _arrow_type(field["type"])) for field in fields])
        case {"type": "array", "elementType": element}:
            return pa.list_(_arrow_type(element))
        case {"type": "map", "keyType": key, "valueType": value}:
            return pa.map_(_arrow_type(key), _arrow_type(value))
        case {"type": "udt", "sqlType": stored}:  # Such as Spark's vectors.
            return _arrow_type(stored)
    if decimal := re.fullmatch(r"decimal\((\d+), *(\d+)\)", described):
        return pa.decimal128(int(decimal[1]), int(decimal[2]))
    return _PRIMITIVES.get(described, pa.binary())  # The rest are neither numbers nor text.


def partition_values(written: Sequence[str | None], kind: pa.DataType) -> list[str | None]:
    """Respell the log's values as Arrow does for this type. In the log "" is a gap, and a bare instant is in UTC."""
    if getattr(kind, "tz", None):
        written = [f"{text}Z" if text and not re.search(r":.*[Z+-]", text) else text for text in written]
    return list(pa.array([text or None for text in written], pa.string()).cast(kind).cast(pa.string()).to_pylist())
