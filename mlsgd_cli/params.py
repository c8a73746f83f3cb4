"""What the user asked for, in groups that mirror the command-line flags."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from mlsgd_cli.errors import UsageError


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


@dataclass(frozen=True)
class EngineOptions:
    threads: int | None = None
    memory_limit: int | None = None
    spill_dir: Path | None = None
    engine: str = "local"
    workers: int | None = None
    scheduler: str | None = None
    aggregation_depth: int = 2

    def __post_init__(self) -> None:
        if self.engine != "dask" and (self.workers or self.scheduler):
            raise UsageError("--workers and --scheduler need --engine dask.")
        if self.workers and self.scheduler:
            raise UsageError("Give --workers to start a cluster or --scheduler to join one, not both.")


@dataclass(frozen=True)
class Thresholds:
    """The decision rule: a cut for two classes, or Spark's one divisor per class."""

    threshold: float | None = None
    thresholds: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and self.thresholds:
            raise UsageError("Give --threshold or --thresholds, not both.")
        if self.thresholds and (min(self.thresholds) < 0 or self.thresholds.count(0) > 1):
            raise UsageError("--thresholds must be positive; at most one may be 0.")

    def __bool__(self) -> bool:
        return self.threshold is not None or self.thresholds is not None

    def check(self, algorithm: str, classes: int | None = None) -> None:
        """Refuse a rule that does not fit the model. `classes` is None until the labels have been read."""
        if self and algorithm == "linear":
            raise UsageError("--threshold and --thresholds apply to classifiers, not to linear regression.")
        if self.thresholds and algorithm == "svm":
            raise UsageError("An SVM has no probabilities to divide: use --threshold, which cuts the margin.")
        if self.thresholds and classes not in (None, len(self.thresholds)):
            raise UsageError(f"--thresholds has {len(self.thresholds)} values, but there are {classes} classes.")
        if self.threshold is not None and algorithm == "logistic":
            if not 0 <= self.threshold <= 1:
                raise UsageError("--threshold is a probability, from 0 to 1.")
            if classes not in (None, 2):
                raise UsageError(f"--threshold needs two classes and there are {classes}: use --thresholds.")


@dataclass(frozen=True)
class FitParams:
    algorithm: str = "logistic"
    solver: str | None = None
    family: str = "auto"
    reg_param: float = 0.0
    elastic_net_param: float = 0.0
    max_iter: int = 100
    tol: float = 1e-6
    fit_intercept: bool = True
    standardization: bool = True
    step_size: float | None = None
    mini_batch_fraction: float = 1.0
    seed: int = 42

    def __post_init__(self) -> None:
        default = "lbfgs" if self.algorithm == "logistic" else "sgd"
        object.__setattr__(self, "solver", (self.solver or default).replace("-", ""))
        if self.solver == "lbfgs" and self.algorithm == "svm":
            raise UsageError("The hinge loss is not smooth, so --algorithm svm needs --solver sgd.")
        if self.solver == "lbfgs" and (self.step_size is not None or self.mini_batch_fraction != 1):
            raise UsageError("--step-size and --mini-batch-fraction apply to --solver sgd only.")
        if self.family != "auto" and self.algorithm != "logistic":
            raise UsageError("--family applies to --algorithm logistic only.")
        if self.family == "multinomial" and self.solver == "sgd":
            raise UsageError("--family multinomial needs --solver lbfgs.")

    @property
    def classifies(self) -> bool:
        return self.algorithm != "linear"

    def by_spark_name(self) -> dict[str, Any]:
        return {_spark_name(name): value for name, value in asdict(self).items()}

    @classmethod
    def from_spark_names(cls, saved: Mapping[str, Any]) -> dict[str, Any]:
        return {field.name: saved[key] for field in fields(cls) if (key := _spark_name(field.name)) in saved}


def _spark_name(field: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), field)


@dataclass(frozen=True)
class Search:
    reg_param: tuple[float, ...] = ()  # Empty: a path worked out from the data.
    elastic_net_param: tuple[float, ...] = (0.0,)
    folds: int = 5
    metric: str | None = None
    one_standard_error: bool = False


@dataclass(frozen=True)
class Gate:
    metric: str
    bound: str  # min or max
    limit: float


@dataclass(frozen=True)
class ThresholdGoal:
    metric: str  # f1, precision or recall
    least: float = 0.0


@dataclass(frozen=True)
class HoldOut:
    validation: tuple[str, ...] = ()
    validation_fraction: float | None = None
    gates: tuple[Gate, ...] = ()
    choose_threshold: ThresholdGoal | None = None

    def __post_init__(self) -> None:
        if self.validation and self.validation_fraction:
            raise UsageError("Give --validation or --validation-fraction, not both.")
        if (self.gates or self.choose_threshold) and not (self.validation or self.validation_fraction):
            raise UsageError(
                "--min, --max and --choose-threshold need a hold-out: add --validation or --validation-fraction."
            )


@dataclass(frozen=True)
class TrainJob:
    data: tuple[str, ...]
    columns: ColumnOptions
    params: FitParams
    rule: Thresholds
    hold_out: HoldOut = HoldOut()
    initial_model: Path | None = None

    def __post_init__(self) -> None:
        self.rule.check(self.params.algorithm)
        if not self.params.classifies and (self.columns.positive_label or self.hold_out.choose_threshold):
            raise UsageError("--positive-label and --choose-threshold apply to classifiers, not to linear regression.")
        if self.rule and self.hold_out.choose_threshold:
            raise UsageError("Give a threshold or --choose-threshold, not both.")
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
        if self.classes and (len(self.classes) != 2 or not params.classifies):
            raise UsageError("--classes takes the two labels of a classifier, such as no,yes.")
        if self.reads_pipe and (len(self.train.data) > 1 or self.watch):
            raise UsageError("A pipe must be the only source, and needs no --watch.")
        if not self.reads_pipe and (self.batch_rows or self.batch_seconds):
            raise UsageError("--batch-rows and --batch-seconds cut a pipe (-). Each file is one batch.")

    @property
    def reads_pipe(self) -> bool:
        return any(name == "-" or Path(name).is_fifo() for name in self.train.data)

    @property
    def rows_per_batch(self) -> int:
        return self.batch_rows or (100_000 if self.batch_seconds else 1000)
