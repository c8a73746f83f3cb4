"""The caller's tables as Arrow tables, which share their memory wherever the two layouts agree."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias

import pyarrow as pa

from mlsgd_cli.core import InputError, SettingError, quoted
from mlsgd_cli.settings.values import InMemory

if TYPE_CHECKING:
    import pandas as pd


class Table(Protocol):
    """A pandas or polars DataFrame, an Arrow table, or anything else that hands its columns to Arrow."""

    def __arrow_c_stream__(self, requested_schema: None = None) -> object: ...


Location: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = Table | Location | Sequence[Table | Location]


def is_pandas(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def is_table(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") and getattr(data, "ndim", 2) == 2


def sources(data: object, name: str = "the table") -> tuple[str | InMemory, ...]:
    """Return the paths and tables that `data` holds. `name` stands for a table in messages."""
    if not isinstance(data, list | tuple):
        return (_source(data, name),)
    if not data:
        raise SettingError("The list of tables or paths is empty.")
    return tuple(_source(part, f"{name} at [{position}]") for position, part in enumerate(data))


def _source(data: object, name: str) -> str | InMemory:
    if isinstance(data, str | os.PathLike):
        return os.fsdecode(data)
    return data if isinstance(data, InMemory) else InMemory(arrow_table(data), name=name)


def arrow_table(data: object) -> pa.Table:
    if is_pandas(data):
        return _from_pandas(data)
    try:
        if is_table(data):
            return pa.table(data)
    except pa.ArrowException as error:
        raise InputError(f"Arrow cannot read this {type(data).__name__} as a table: {error}") from error
    hint = "Call its collect()." if hasattr(data, "collect") else "mlsgd.sklearn's estimators take arrays."
    raise SettingError(
        f"Data is a pandas or polars DataFrame, an Arrow table or paths, not {type(data).__name__}. {hint}"
    )


def _from_pandas(frame: pd.DataFrame) -> pa.Table:
    """Convert a frame without its index, a column at a time, since Arrow refuses a whole frame for one odd column."""
    return pa.table([_column(cells) for _, cells in frame.items()], [*map(str, frame.columns)])


def _column(cells: pd.Series) -> pa.Array | pa.ChunkedArray:
    import pandas as pd

    kind = cells.dtype
    if isinstance(kind, pd.CategoricalDtype):
        levels = kind.categories
        if isinstance(levels.dtype, pd.PeriodDtype):
            levels = levels.astype(str)
        codes = cells.cat.codes.to_numpy()
        return pa.DictionaryArray.from_arrays(
            codes, pa.chunked_array([_column(pd.Series(levels))]).combine_chunks(), mask=codes < 0
        )
    if isinstance(kind, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    elif isinstance(kind, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    elif kind.kind == "c":
        raise InputError(f"Column {quoted(cells.name)} holds complex numbers.")
    try:
        array = pa.array(cells, from_pandas=True)
        if not isinstance(array.type, pa.BaseExtensionType):
            return array
    except (pa.ArrowException, OverflowError):
        pass
    # Intervals, and cells of mixed types, are read as the text that a CSV file would hold.
    return pa.array(cells.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)
