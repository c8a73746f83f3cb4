"""How input is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace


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

    def with_null_values(self, saved: Sequence[str]) -> "ReadOptions":
        """What marked a gap in training still does in scoring."""
        return replace(self, null_values=tuple(dict.fromkeys([*saved, *self.null_values])))
