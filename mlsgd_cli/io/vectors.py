"""Vector columns as matrices: Spark's vectors, lists of numbers, and the caller's own matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlsgd_cli.core import InputError, quoted
from mlsgd_cli.data import Bools, Ints, Place, to_bools
from mlsgd_cli.matrix import Matrix

_NOT_FINITE = "the vector holds a null, NaN or infinite value"


def is_vector_type(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return {field.name for field in kind} == {"type", "size", "indices", "values"}
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return bool(is_list and (pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)))


def _lengths(lists: pa.Array) -> Ints:
    return np.asarray(pc.list_value_length(lists).fill_null(0))


def read_vectors(name: str, column: pa.Array, locate: Callable[[int], Place]) -> Matrix:
    """Read a column of Spark's vectors, or of lists of numbers, as a matrix."""

    def refuse(bad: Bools, reason: str, row_starts: Ints | None = None) -> None:
        """Refuse the first row that `bad` marks. It marks entries instead if `row_starts` is given."""
        if bad.any():
            row = bad.argmax() if row_starts is None else np.searchsorted(row_starts, bad.argmax(), "right") - 1
            raise InputError(f"{locate(int(row))}, column {quoted(name)}: {reason}.")

    refuse(to_bools(column.is_null()), "the vector is null")
    is_struct = pa.types.is_struct(column.type)
    lists = column.field("values") if is_struct else column
    lengths = _lengths(lists)
    starts = np.concatenate([[0], np.cumsum(lengths)])
    values = np.asarray(lists.flatten().cast(pa.float64(), safe=False))
    refuse(~np.isfinite(values), _NOT_FINITE, starts)

    is_sparse = to_bools(pc.equal(column.field("type"), 0)) if is_struct else np.zeros(len(column), bool)
    sizes = np.where(is_sparse, column.field("size").fill_null(-1).to_numpy(), lengths) if is_struct else lengths
    refuse(sizes != sizes[0], f"the vector's size differs from the {sizes[0]:,} of the rows before it")
    refuse(sizes < 1, "the vector is empty")
    width = int(sizes[0])
    if not is_sparse.any():
        return Matrix.dense(np.asfortranarray(values.reshape(len(column), width)))

    stored = column.field("indices").filter(is_sparse)
    index_counts = lengths.copy()
    index_counts[is_sparse] = _lengths(stored)
    refuse(index_counts != lengths, "the sparse vector has more or fewer indices than values")
    indices = np.arange(len(values)) - np.repeat(starts[:-1], lengths)
    indices[np.repeat(is_sparse, lengths)] = stored.flatten().fill_null(-1).to_numpy()
    refuse((indices < 0) | (indices >= width), "the sparse vector has an index outside its size", starts)
    x = Matrix.sparse(values.copy(), indices, starts, width).without_repeats()
    refuse(x.row_lengths() != lengths, "the sparse vector repeats an index")
    return x


def read_matrix(name: str, rows: Any, locate: Callable[[int], Place]) -> Matrix:
    """Copy rows of the caller's array or CSR matrix into the form that blocks have."""
    if isinstance(rows, np.ndarray):
        values = np.array(rows, np.float64, order="F")
        x = Matrix.dense(values)
    else:
        values = rows.data.astype(np.float64)
        x = Matrix.sparse(values, rows.indices.astype(np.int32), rows.indptr.copy(), rows.shape[1]).without_repeats()
    if not np.isfinite(values).all():
        owners, _, values = x.entries()
        raise InputError(f"{locate(int(owners[~np.isfinite(values)][0]))}, column {quoted(name)}: {_NOT_FINITE}.")
    return x
