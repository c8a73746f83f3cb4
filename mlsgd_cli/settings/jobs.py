"""The settings of a whole fit or stream, and the checks that span their groups."""

from dataclasses import dataclass
from pathlib import Path

from mlsgd_cli.core import Location, SettingError, flag
from mlsgd_cli.settings import values
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.deciding import HoldOut, Thresholds
from mlsgd_cli.settings.fitting import FitParams
from mlsgd_cli.settings.reading import RowOptions
from mlsgd_cli.settings.setting import repeatable, setting, switch
from mlsgd_cli.settings.values import Data


@dataclass(frozen=True)
class TrainJob:
    """Everything that shapes a model, but for how its files are read."""

    data: tuple[Data, ...]
    rows: RowOptions
    columns: ColumnOptions
    params: FitParams
    rule: Thresholds
    hold_out: HoldOut
    given: frozenset[str]  # The fields that the user set, which --auto keeps.

    initial_model: Location | None = setting(
        None, values.SAVED_MODEL, "Start from this model's coefficients, matched by name.", in_estimators=False
    )
    auto: bool = switch("Choose how to read each column, its curves and crosses, and the penalties.")
    max_crosses: int | None = setting(
        None, values.integer(0), "The most crosses that --auto may add. 0 gives an additive model.  [default: 80]"
    )
    max_bins: int | None = setting(
        None, values.integer(2, 50), "Make --auto give each column of numbers at most so many steps, and no curve."
    )
    standard_errors: str | None = setting(
        None,
        values.choice("model", "robust"),
        "Also give errors, p-values and intervals, for inspect to show. It takes no penalty.  [alone: model]",
        bare="model",
    )
    reference: tuple[tuple[str, str], ...] = repeatable(
        values.pair("COL=LEVEL", values.TEXT),
        "The level that gets the coefficient 0. Repeatable.  [default: the most frequent]",
    )

    def __post_init__(self) -> None:
        if self.rule and self.hold_out.choose_threshold:
            raise SettingError(f"Give a threshold or {flag('choose-threshold')}, not both.")
        if self.auto and self.params.step_size is not None:
            raise SettingError(
                f"{flag('auto')} chooses penalties for the optimum, which fixed steps do not reach. Drop "
                f"{flag('step-size')}."
            )
        if self.auto and "reg_param" in self.given and not self.params.reg_param:
            raise SettingError(
                f"{flag('auto')} needs a penalty to keep its curves and crosses in check. Drop {flag('reg-param', 0)}."
            )
        if not self.auto and (self.max_bins or self.max_crosses is not None):
            raise SettingError(f"{flag('max-bins' if self.max_bins else 'max-crosses')} applies to {flag('auto')}.")
        if self.hold_out.horizon and not self.columns.time_col:
            raise SettingError(f"{flag('horizon')} is a length of time, and needs {flag('time-col')}.")
        if self.reference and not self.standard_errors:
            raise SettingError(f"{flag('reference')} applies to {flag('standard-errors')}.")
        if "-" in self.data and "-" in self.hold_out.validation:
            raise SettingError("Standard input (-) can be read only once.")


@dataclass(frozen=True)
class StreamJob:
    train: TrainJob

    watch: bool = switch("Wait for more files, until stopped.")
    settle_seconds: float = setting(2.0, values.NON_NEGATIVE, "Take a file once it has been unchanged for this long.")
    batch_rows: int | None = setting(None, values.integer(1), "Cut a pipe every N lines.  [default: 1000]")
    batch_seconds: float | None = setting(None, values.POSITIVE, "Cut a pipe when a row has waited this long.")
    on_error: str = setting("stop", values.choice("stop", "skip"), "What a bad or diverging batch does.")
    half_life: float | None = setting(
        None, values.POSITIVE, "A row counts half after this many newer ones.  [default: never]", metavar="ROWS"
    )
    classes: tuple[str, ...] = repeatable(values.NAMES, "The two labels, in case the first batch lacks one.")

    def __post_init__(self) -> None:
        if self.half_life and self.train.params.step_size is not None:
            raise SettingError(
                f"{flag('half-life')} does not apply with {flag('step-size')}, where the steps decide what is "
                "forgotten."
            )
        if self.reads_pipe and (len(self.train.data) > 1 or self.watch):
            raise SettingError(f"A pipe must be the only source, and needs no {flag('watch')}.")
        if not self.reads_pipe and (self.batch_rows or self.batch_seconds):
            raise SettingError(
                f"{flag('batch-rows')} and {flag('batch-seconds')} cut a pipe (-). Each file is one batch."
            )

    @property
    def reads_pipe(self) -> bool:
        return any(name == "-" or Path(str(name)).is_fifo() for name in self.train.data)

    @property
    def rows_per_batch(self) -> int:
        return self.batch_rows or (100_000 if self.batch_seconds else 1000)


@dataclass(frozen=True)
class StreamScoring:
    """The folders from which and to which a stream scores files."""

    predict: Path | None = setting(
        None, values.EXISTING_FOLDER, "Score the files that arrive here with the latest weights."
    )
    predict_to: Path | None = setting(None, values.FOLDER, "Where their scores go, under the same names.")

    def __post_init__(self) -> None:
        if bool(self.predict) != bool(self.predict_to):
            raise SettingError(f"{flag('predict')} and {flag('predict-to')} go together.")
