"""What is written for each row that is scored."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ScoreOptions:
    keep_cols: tuple[str, ...] = ()
    no_ids: bool = False
    raw: bool = False
    no_offset: bool = False
    reasons: int = 0
    contributions: bool = False
    top_k: int = 0
    label_col: str | None = None  # With `drop_cols`, what a model without names steps over.
    drop_cols: tuple[str, ...] = ()

    def kept(self, id_cols: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*(() if self.no_ids else id_cols), *self.keep_cols]))
