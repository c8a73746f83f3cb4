"""Spark's one-row Parquet files, and the vectors and matrices in them."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mlsgd_cli.data import Floats, Ints

_SCHEMA_KEY = "org.apache.spark.sql.parquet.row.metadata"
_INTS, _DOUBLES = pa.list_(pa.int32()), pa.list_(pa.float64())
_VECTOR = pa.struct({"type": pa.int8(), "size": pa.int32(), "indices": _INTS, "values": _DOUBLES})
_MATRIX = pa.struct(
    {
        "type": pa.int8(),
        "numRows": pa.int32(),
        "numCols": pa.int32(),
        "colPtrs": _INTS,
        "rowIndices": _INTS,
        "values": _DOUBLES,
        "isTransposed": pa.bool_(),
    }
)
_SCALAR_NAMES = {"int8": "byte", "int32": "integer", "double": "double", "bool": "boolean", "string": "string"}
_SPARSE, _DENSE = 0, 1


class SparseColumns(NamedTuple):
    """A K x `width` matrix, held as the sorted `columns` that may have something in them and their `values`."""

    width: int
    columns: Ints
    values: Floats

    def dense(self) -> Floats:
        full = np.zeros((len(self.values), self.width))
        full[:, self.columns] = self.values
        return full

    @property
    def is_smaller_sparse(self) -> bool:
        return bool(12 * np.count_nonzero(self.values) + 4 * len(self.values) + 8 < 8 * len(self.values) * self.width)

    @classmethod
    def of(cls, dense: Floats) -> "SparseColumns":
        return cls(dense.shape[1], np.arange(dense.shape[1]), dense)


def _struct(kind: pa.StructType, **values: Any) -> pa.Array:
    def cell(value: Any, field: pa.Field) -> pa.Array:
        if isinstance(value, np.ndarray):
            return pa.ListArray.from_arrays([0, len(value)], pa.array(value, field.type.value_type))
        return pa.array([value], field.type)

    return pa.StructArray.from_arrays([cell(values.get(field.name), field) for field in kind], fields=list(kind))


def vector_cell(row: SparseColumns) -> pa.Array:
    if not row.is_smaller_sparse:
        return _struct(_VECTOR, type=_DENSE, values=row.dense()[0])
    kept = np.flatnonzero(row.values[0])
    return _struct(_VECTOR, type=_SPARSE, size=row.width, indices=row.columns[kept], values=row.values[0, kept])


def matrix_cell(matrix: SparseColumns) -> pa.Array:
    """Encode a matrix, always by rows: Spark cannot score a binomial model that is stored by columns."""
    shape = {"numRows": len(matrix.values), "numCols": matrix.width, "isTransposed": True}
    if not matrix.is_smaller_sparse:
        return _struct(_MATRIX, type=_DENSE, values=matrix.dense().ravel(), **shape)
    rows, kept = np.nonzero(matrix.values)
    starts = np.searchsorted(rows, np.arange(len(matrix.values) + 1))
    entries = {"colPtrs": starts, "rowIndices": matrix.columns[kept], "values": matrix.values[rows, kept]}
    return _struct(_MATRIX, type=_SPARSE, **entries, **shape)


def _numbers(cell: pa.Scalar) -> Any:
    return cell.values.to_numpy()


def read_vector(cell: pa.Scalar) -> SparseColumns:
    values = _numbers(cell["values"])
    if cell["type"].as_py() == _DENSE:
        return SparseColumns.of(values[None])
    return _gathered(1, cell["size"].as_py(), np.zeros(len(values), int), _numbers(cell["indices"]), values)


def read_matrix(cell: pa.Scalar, most_rows: int) -> SparseColumns:
    height, width, by_rows = (cell[name].as_py() for name in ("numRows", "numCols", "isTransposed"))
    if not 0 < height <= most_rows:
        raise ValueError(f"a matrix of {height} rows")
    values = _numbers(cell["values"])
    if cell["type"].as_py() == _DENSE:
        return SparseColumns.of(np.ascontiguousarray(values.reshape((height, width), order="C" if by_rows else "F")))
    starts, minor = _numbers(cell["colPtrs"]), _numbers(cell["rowIndices"])
    if len(starts) != (height if by_rows else width) + 1 or starts[-1] != len(values):
        raise ValueError("a sparse matrix whose parts disagree")
    major = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    rows, columns = (major, minor) if by_rows else (minor, major)
    return _gathered(height, width, rows, columns, values)


def _gathered(height: int, width: int, rows: Ints, columns: Ints, values: Floats) -> SparseColumns:
    if len(columns) != len(values) or (columns < 0).any() or (columns >= width).any() or (rows < 0).any():
        raise ValueError("a sparse index out of range")
    used, positions = np.unique(columns, return_inverse=True)
    gathered = np.zeros((height, len(used)))
    gathered[rows, positions] = values
    return SparseColumns(width, used, gathered)


def _spark_type(kind: pa.DataType) -> Any:
    if pa.types.is_list(kind):
        return {"type": "array", "elementType": _spark_type(kind.value_type), "containsNull": False}
    if not pa.types.is_struct(kind):
        return _SCALAR_NAMES[str(kind)]
    name = "VectorUDT" if kind == _VECTOR else "MatrixUDT"
    classes = {"class": f"org.apache.spark.ml.linalg.{name}", "pyClass": f"pyspark.ml.linalg.{name}"}
    return {"type": "udt", **classes, "sqlType": _spark_struct(kind)}


def _spark_struct(fields: pa.StructType | pa.Schema) -> dict[str, Any]:
    described = [{"name": f.name, "type": _spark_type(f.type), "nullable": True, "metadata": {}} for f in fields]
    return {"type": "struct", "fields": described}


def write_table(columns: Mapping[str, Any]) -> bytes:
    """Encode columns as Parquet, with the footer from which Spark learns which structs are vectors and matrices."""
    table, sink = pa.table(dict(columns)), pa.BufferOutputStream()
    table = table.replace_schema_metadata({_SCHEMA_KEY: json.dumps(_spark_struct(table.schema))})
    pq.write_table(table, sink, use_dictionary=False, write_statistics=False, write_page_checksum=True)
    return bytes(sink.getvalue())


def read_table(content: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read(use_threads=False)
