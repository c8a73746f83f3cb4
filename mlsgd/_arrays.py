"""scikit-learn's X as a table."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn.utils.validation import validate_data

from mlsgd._data import arrow_table, is_table
from mlsgd_cli.columns.roles import DEFAULT_VECTOR
from mlsgd_cli.settings.values import InMemory

_WIDEST_TABLE = 1000  # Each column has a cost of its own, so a wider array is read as one vector.


def training_table(estimator: Any, x: Any) -> InMemory:
    """Return X as a table to fit, and set the estimator's `n_features_in_` and `feature_names_in_`."""
    x = _checked(estimator, x, reset=True)
    if isinstance(x, pa.Table):
        return _table(estimator, x, as_vector=False)
    as_vector = sparse.issparse(x) or (x.shape[1] > _WIDEST_TABLE and not np.isnan(x).any())
    return _table(estimator, x, as_vector)


def scoring_table(estimator: Any, x: Any, as_vector: bool) -> InMemory:
    """Return X as a table to score, in the form that the training rows had."""
    return _table(estimator, _checked(estimator, x, reset=False, as_array=as_vector), as_vector)


def column_names(estimator: Any) -> list[str]:
    """Return the names of X's columns in training, or x0, x1, ... if it had none."""
    return [*getattr(estimator, "feature_names_in_", (f"x{position}" for position in range(estimator.n_features_in_)))]


def with_column(data: InMemory, name: str, values: Any) -> InMemory:
    table = data.columns
    return InMemory(pa.table([*table.columns, values], [*table.column_names, name]), data.matrices, data.name)


def unused_name(data: InMemory, name: str) -> str:
    taken = {column.strip().casefold() for column in [*data.columns.column_names, *data.matrices]}
    while name.strip().casefold() in taken:
        name += "_"
    return name


def _checked(estimator: Any, x: Any, reset: bool, as_array: bool = False) -> Any:
    if is_table(x) and not as_array:
        validate_data(estimator, x, reset=reset, skip_check_array=True)
        return arrow_table(x)
    kept = [np.float64, np.float32, np.int64, np.uint64]  # As doubles, long ids would merge.
    return validate_data(estimator, x, reset=reset, accept_sparse="csr", dtype=kept, ensure_all_finite="allow-nan")


def _table(estimator: Any, x: Any, as_vector: bool) -> InMemory:
    if as_vector:
        return InMemory(pa.table({}), {DEFAULT_VECTOR: x if x.dtype.kind == "f" else x.astype(np.float64)}, "X")
    names = column_names(estimator)
    if isinstance(x, pa.Table):
        return InMemory(x.rename_columns(names), name="X")
    by_column = x.toarray("F") if sparse.issparse(x) else np.asfortranarray(x)
    return InMemory(pa.table([*by_column.T], names), name="X")
