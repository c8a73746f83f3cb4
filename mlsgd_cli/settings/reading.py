"""The settings that say how input is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from mlsgd_cli.io.formats.registry import FORMATS
from mlsgd_cli.settings.setting import repeatable, setting, switch
from mlsgd_cli.settings.values import DEFINITION, DELIMITER, ENCODING, EXPRESSION, LABEL, TEXT, choice, integer


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = setting(
        None, choice(*sorted(FORMATS)), "Override the guess from name and content.", in_estimators=False
    )
    encoding: str = setting("utf-8", ENCODING, "Of text input.", in_estimators=False)
    delimiter: str | None = setting(
        None, DELIMITER, "CSV separator; 'tab', or 'space' for aligned columns.", in_estimators=False
    )
    decimal: str | None = setting(None, choice(".", ","), "The decimal mark.")
    date_format: str | None = setting(None, TEXT, "The layout of dates in text, such as '%d/%m/%Y'.", metavar="LAYOUT")
    skip_rows: int | None = setting(None, integer(0), "Lines above the table.", in_estimators=False)
    header: bool = switch("Without a header, columns are named _c0, _c1, ...", default=True, in_estimators=False)
    index_base: int | None = setting(None, integer(0, 1), "The first libsvm index.", metavar="0|1", in_estimators=False)
    delta_version: int | None = setting(
        None, integer(0), "Read DATA's Delta table as it was.  [default: the latest]", in_estimators=False
    )
    null_values: tuple[str, ...] = repeatable(
        LABEL, "One more spelling of a missing value. Repeatable.", name="null-value", metavar="TEXT"
    )
    missing: str = setting(
        "mean",
        choice("mean", "error"),
        "Fill missing numbers with the training mean and skip unlabelled rows, or refuse both.",
    )
    unseen: str = setting(
        "zero", choice("zero", "error"), "Score a level that the model lacks as all zeros, or refuse it."
    )

    # The fields below are no settings: the command and the model decide them.
    predicts: bool = False  # Then the output must line up with the input, and the model names the columns.
    scores_empty_rows: bool = False  # Not where a row needs an id or an offset: there an empty one is a spacer.
    backslash_escapes: bool = True  # Models of format 1 learned their levels without them.
    model_columns: tuple[str, ...] = ()
    folder_columns: tuple[str, ...] = ()  # Those of them that came from key=value folders.
    date_formats: Mapping[str, str] = field(default_factory=dict)  # The layouts that it knows, by folded column name.

    def with_null_values(self, saved: Sequence[str]) -> "ReadOptions":
        """Add the spellings that marked a gap in training, since they still do in scoring."""
        return replace(self, null_values=tuple(dict.fromkeys([*saved, *self.null_values])))


@dataclass(frozen=True)
class RowOptions:
    """The expressions that choose rows and make columns. They stay text until a run needs them, and so its parser."""

    where: tuple[str, ...] = repeatable(
        EXPRESSION, "Keep only the rows for which this is true, in SQL: \"status <> 'open'\". Repeatable."
    )
    compute: tuple[str, ...] = repeatable(
        DEFINITION, "Add or replace a column, in SQL: 'burden = debt / income'. Repeatable."
    )

    def __bool__(self) -> bool:
        return bool(self.where or self.compute)
