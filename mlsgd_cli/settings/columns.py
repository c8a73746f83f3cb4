"""The settings that say what each column is for, and which features are made from it."""

from dataclasses import dataclass

from mlsgd_cli.core import SettingError, flag
from mlsgd_cli.core.limits import MAX_COMBINATIONS, MAX_FEATURES
from mlsgd_cli.settings.setting import repeatable, setting, switch
from mlsgd_cli.settings.values import LABEL, NAME, NAMES, NON_NEGATIVE, TEXT, integer, pair


@dataclass(frozen=True)
class Offset:
    """A column that is added to the margin. Of an exposure, the logarithm is."""

    column: str
    is_exposure: bool = False

    @property
    def flag(self) -> str:
        return flag("exposure-col") if self.is_exposure else flag("offset-col")


@dataclass(frozen=True)
class TermOptions:
    """The features beyond each column as it is."""

    term: tuple[str, ...] = repeatable(
        TEXT,
        "A feature made from columns: smooth(x), spline(x), bins(x, 10), log(x), log1p(x), missing(x), levels(x), "
        "hash(x), text(x, 2), chars(x), hour(t), weekday(t), day(t), month(t), trend(t), date(t), or a cross such as "
        "hour(t):city. Repeatable.",
        metavar="EXPR",
    )
    pure_crosses: bool = switch("Let crosses of curves and levels hold only what their columns' own terms cannot.")
    max_words: int = setting(100_000, integer(1, MAX_COMBINATIONS), "Keep this many of a text's commonest.")
    increasing: tuple[str, ...] = repeatable(NAMES, "Columns whose effect may only rise.")
    decreasing: tuple[str, ...] = repeatable(NAMES, "Columns whose effect may only fall.")
    penalty_factor: tuple[tuple[str, float], ...] = repeatable(
        pair("TERM=F", NON_NEGATIVE), "Multiply the penalty of a term, a column or a pattern; 0 exempts it. Repeatable."
    )
    standardize_levels: bool = switch(
        "As Spark does. Without it, the rare levels of a text column are shrunk more.", default=True
    )


@dataclass(frozen=True)
class ColumnOptions(TermOptions):
    label_col: str | None = setting(None, NAME, "The label column.  [default: label]")
    weight_col: str | None = setting(None, NAME, "A column of row weights.")
    offset_col: str | None = setting(None, NAME, "A column that is added to the margin, in training and in scoring.")
    exposure_col: str | None = setting(
        None, NAME, "Under a log link, a column that multiplies the prediction, such as years insured."
    )
    id_cols: tuple[str, ...] = repeatable(
        NAMES, "Columns that are not features, and that predict copies to its output."
    )
    feature_cols: tuple[str, ...] = repeatable(NAMES, "The features.  [default: all other columns]")
    drop_cols: tuple[str, ...] = repeatable(NAMES, "Columns that are not features.")
    categorical_cols: tuple[str, ...] = repeatable(NAMES, "Columns to one-hot encode even if they hold numbers.")
    vector_col: str | None = setting(None, NAME, "A Parquet column of Spark vectors or lists.  [default: features]")
    positive_label: str | None = setting(None, LABEL, "Which of two labels is the positive class.")
    max_categories: int = setting(1000, integer(1), "Keep this many of a text column's most frequent levels.")
    num_features: int | None = setting(None, integer(1, MAX_FEATURES), "Widen libsvm input.", in_estimators=False)
    time_col: str | None = setting(None, NAME, "Hold out the latest rows, and let folds train on the past alone.")
    group_col: str | None = setting(None, NAME, "Keep the rows of each group on one side of every split.")

    @property
    def offset(self) -> Offset | None:
        if self.offset_col and self.exposure_col:
            raise SettingError(f"Give {flag('offset-col')} or {flag('exposure-col')}, not both.")
        column = self.offset_col or self.exposure_col
        return Offset(column, is_exposure=not self.offset_col) if column else None
