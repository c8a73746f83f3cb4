"""The settings of a whole command."""

from dataclasses import dataclass, field
from pathlib import Path

from mlsgd_cli.core.errors import UsageError
from mlsgd_cli.core.locations import Location
from mlsgd_cli.core.settings.columns import ColumnOptions
from mlsgd_cli.core.settings.deciding import HoldOut, Thresholds
from mlsgd_cli.core.settings.fitting import FitParams
from mlsgd_cli.core.settings.reading import Data


@dataclass(frozen=True)
class TrainJob:
    data: tuple[Data, ...]
    columns: ColumnOptions
    params: FitParams
    rule: Thresholds
    hold_out: HoldOut = field(default_factory=HoldOut)
    initial_model: Location | None = None
    auto: bool = False
    standard_errors: str | None = None
    reference: tuple[tuple[str, str], ...] = ()
    given: frozenset[str] = frozenset()  # The settings that the user set, which --auto keeps.

    def __post_init__(self) -> None:
        if self.rule and self.hold_out.choose_threshold:
            raise UsageError("Give a threshold or --choose-threshold, not both.")
        if self.auto and self.params.step_size is not None:
            raise UsageError(
                "--auto chooses penalties for the optimum, which fixed steps do not reach. Drop --step-size."
            )
        if self.auto and "reg_param" in self.given and not self.params.reg_param:
            raise UsageError("--auto needs a penalty to keep its curves and crosses in check. Drop --reg-param 0.")
        if self.reference and not self.standard_errors:
            raise UsageError("--reference applies to --standard-errors.")
        if "-" in self.data and "-" in self.hold_out.validation:
            raise UsageError("Standard input (-) can be read only once.")


@dataclass(frozen=True)
class StreamJob:
    train: TrainJob
    half_life: float | None = None
    classes: tuple[str, ...] = ()
    watch: bool = False
    settle_seconds: float = 2.0
    batch_rows: int | None = None
    batch_seconds: float | None = None
    on_error: str = "stop"

    def __post_init__(self) -> None:
        params = self.train.params
        if self.half_life and params.step_size is not None:
            raise UsageError("--half-life does not apply with --step-size, where the steps decide what is forgotten.")
        if self.reads_pipe and (len(self.train.data) > 1 or self.watch):
            raise UsageError("A pipe must be the only source, and needs no --watch.")
        if not self.reads_pipe and (self.batch_rows or self.batch_seconds):
            raise UsageError("--batch-rows and --batch-seconds cut a pipe (-). Each file is one batch.")

    @property
    def reads_pipe(self) -> bool:
        return any(name == "-" or Path(str(name)).is_fifo() for name in self.train.data)

    @property
    def rows_per_batch(self) -> int:
        return self.batch_rows or (100_000 if self.batch_seconds else 1000)
