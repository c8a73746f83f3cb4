"""What each column is for."""

from dataclasses import dataclass

from mlsgd_cli.core.errors import UsageError


@dataclass(frozen=True)
class Offset:
    """A column that is added to the margin. Of an exposure, the logarithm is."""

    column: str
    is_exposure: bool = False

    @property
    def flag(self) -> str:
        return "--exposure-col" if self.is_exposure else "--offset-col"


@dataclass(frozen=True)
class ColumnOptions:
    label_col: str | None = None
    weight_col: str | None = None
    offset_col: str | None = None
    exposure_col: str | None = None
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

    @property
    def offset(self) -> Offset | None:
        if self.offset_col and self.exposure_col:
            raise UsageError("Give --offset-col or --exposure-col, not both.")
        column = self.offset_col or self.exposure_col
        return Offset(column, not self.offset_col) if column else None
