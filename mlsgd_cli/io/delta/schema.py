"""A Delta table's schema and partition values, in Arrow's types."""

import json
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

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
