"""What is read, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias


@dataclass(frozen=True, eq=False)
class InMemory:
    """A table that the caller holds. It stands wherever a path does."""

    columns: Any = None  # A pyarrow Table.
    matrices: Mapping[str, Any] = field(default_factory=dict)  # Vector columns: 2-D arrays or scipy sparse matrices.
    name: str = "the table"

    def __str__(self) -> str:
        return self.name


Data: TypeAlias = str | InMemory


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    header: bool = True
    index_base: int | None = None
    null_values: tuple[str, ...] = ()
    missing: str = "mean"
    unseen: str = "zero"
    date_format: str | None = None
    delta_version: int | None = None
    # No flag sets those below.
    predicts: bool = False  # Then the output must line up with the input, and the model names the columns.
    scores_empty_rows: bool = False  # Not where a row needs an id or an offset: there an empty one is a spacer.
    backslash_escapes: bool = True  # Models of format 1 learned their levels without them.
    model_columns: tuple[str, ...] = ()
    folder_columns: tuple[str, ...] = ()  # Those of them that came from key=value folders.

    def with_null_values(self, saved: Sequence[str]) -> "ReadOptions":
        """What marked a gap in training still does in scoring."""
        return replace(self, null_values=tuple(dict.fromkeys([*saved, *self.null_values])))
