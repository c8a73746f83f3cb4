"""The settings of the commands that apply a model or show it."""

from dataclasses import dataclass
from typing import NamedTuple

from mlsgd_cli.core import Location, SettingError, flag
from mlsgd_cli.core.limits import MAX_CLASSES, MAX_REASONS
from mlsgd_cli.export.dialects.registry import DIALECTS
from mlsgd_cli.settings.setting import repeatable, setting, switch
from mlsgd_cli.settings.values import DATA, EXPRESSION, NAME, NAMES, OUTPUT, Data, choice, integer, number


@dataclass(frozen=True)
class ScoreOptions:
    output_format: str | None = setting(
        None, choice("csv", "parquet", "jsonl"), "[default: by extension, else csv]", in_python=False
    )
    keep_cols: tuple[str, ...] = repeatable(NAMES, "Columns to copy to the output, after the model's --id-cols.")
    raw: bool = switch("Add the margin, or one for each class.")
    interval: float | None = setting(
        None,
        number("from 0.5 to 0.99", lambda level: 0.5 <= level <= 0.99),
        "Add lower and upper, which hold this share of the labels, such as 0.8.",
        metavar="LEVEL",
    )
    reasons: int = setting(
        0, integer(1, MAX_REASONS), "Add this many columns that raise each row's margin most.", shows_default=False
    )
    reasons_by: str = setting(
        "column", choice("column", "feature"), "feature names the level, bin or word in place of the column."
    )
    contributions: bool = switch("Add each column's part of the margin, measured from the training mean.")
    top_k: int = setting(
        0, integer(1, MAX_CLASSES), "Add this many likeliest classes, with their probabilities.", shows_default=False
    )
    no_offset: bool = switch("Score without the model's offset: for one unit of exposure.")
    escape_formulas: bool = switch("Make text cells inert for a spreadsheet.")
    no_ids: bool = switch("Leave out the model's --id-cols.")

    # The columns that a model without names steps over. `ColumnOptions` declares their settings.
    label_col: str | None = None
    drop_cols: tuple[str, ...] = ()

    def kept(self, id_cols: tuple[str, ...]) -> tuple[str, ...]:
        """Return the columns that are copied to the output, given the model's ids."""
        ids = () if self.no_ids else id_cols
        return tuple(dict.fromkeys([*ids, *self.keep_cols]))


@dataclass(frozen=True)
class EvaluateOptions:
    """What `evaluate` measures besides the metrics, and the scores that it may take in place of a model."""

    deciles: bool = switch("Add predicted and actual means, and lift, for each tenth of the rows by score.")
    curves: Location | None = setting(None, OUTPUT, "Write roc.csv, pr.csv and thresholds.csv.", metavar="DIR")
    num_bins: int = setting(0, integer(0), "Bin the curves as Spark does.  [default: exact]", shows_default=False)
    scores: tuple[Data, ...] = repeatable(
        DATA, "A table of binary scores, in place of MODEL and DATA.", in_python=False
    )
    score_col: str | None = setting(None, NAME, "Its column of scores.  [default: probability]", in_python=False)


class Scale(NamedTuple):
    """A scorecard's scale: the score at some odds against the positive class, and the points that double them."""

    base: float
    odds: float
    doubling: float


@dataclass(frozen=True)
class EffectOptions:
    points: tuple[float, ...] = setting(
        (),
        number("below a million", lambda value: abs(value) < 1e6).listed(),
        "Add whole points: the score is BASE at odds of ODDS to 1 against the positive class, and rises by DOUBLE each "
        "time they double.",
        metavar="BASE,ODDS,DOUBLE",
    )

    def __post_init__(self) -> None:
        if self.points and (len(self.points) != 3 or min(self.points[1:]) <= 0):
            raise SettingError(f"{flag('points')} takes BASE,ODDS,DOUBLE, such as 600,50,20. The last two are above 0.")

    @property
    def scale(self) -> Scale | None:
        return Scale(*self.points) if self.points else None


@dataclass(frozen=True)
class DriftOptions:
    against: tuple[Data, ...] = repeatable(DATA, "Compare with these rows, in place of the training rows. Repeatable.")
    against_where: tuple[str, ...] = repeatable(EXPRESSION, "Keep only these rows of --against.  [default: as --where]")

    def __post_init__(self) -> None:
        if self.against_where and not self.against:
            raise SettingError(f"{flag('against-where')} applies to {flag('against')}.")


@dataclass(frozen=True)
class InspectOptions:
    top: int = setting(20, integer(1), "Coefficients to show; --json has all.")
    as_config: bool = switch("Print the settings that train this model again, as --config reads them.")


@dataclass(frozen=True)
class ExportOptions:
    export_format: str | None = setting(
        None,
        choice("pipeline", "sql"),
        "[default: sql for an output that ends in .sql, else pipeline]",
        name="format",
        in_python=False,
        is_namesake=True,
    )
    dialect: str | None = setting(None, choice(*DIALECTS), "The engine that will run it.")
    table: str | None = setting(None, NAME, "The table or view to score, perhaps as schema.name.")
