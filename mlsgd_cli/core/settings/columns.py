"""What each column is for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ColumnOptions:
    label_col: str | None = None
    weight_col: str | None = None
    vector_col: str | None = None
    id_cols: tuple[str, ...] = ()
    feature_cols: tuple[str, ...] = ()
    drop_cols: tuple[str, ...] = ()
    categorical_cols: tuple[str, ...] = ()
    positive_label: str | None = None
    max_categories: int = 1000
    num_features: int | None = None
    term: tuple[str, ...] = ()
    max_words: int = 100_000
    standardize_levels: bool = True
    penalty_factor: tuple[tuple[str, float], ...] = ()
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    time_col: str | None = None
    group_col: str | None = None
