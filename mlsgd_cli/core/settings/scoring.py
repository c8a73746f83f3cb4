"""What is written for each row that is scored."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ScoreOptions:
    keep_cols: tuple[str, ...] = ()
    no_ids: bool = False
    raw: bool = False
    label_col: str | None = None  # With `drop_cols`, what a model without names steps over.
    drop_cols: tuple[str, ...] = ()
