"""Opening the files and models that a training job names, so that a wrong name shows before any row is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mlsgd_cli.columns.roles import DEFAULT_LABEL
from mlsgd_cli.core.batch import Origin
from mlsgd_cli.core.errors import flag
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.metrics.gates import check_metric_names
from mlsgd_cli.model import Model
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.saving.folders import is_absent, load_model
from mlsgd_cli.scoring.champion import load_champion
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.jobs import TrainJob
from mlsgd_cli.settings.values import Data
from mlsgd_cli.terms.request import named_columns


@dataclass(frozen=True)
class TrainingFiles:
    """The inputs of a training job, opened but not yet read."""

    training: Input
    validation: Input | None
    initial_model: Model | None
    champion: Model | None


def open_training_files(runtime: Runtime, job: TrainJob) -> TrainingFiles:
    check_metric_names([gate.metric for gate in job.hold_out.gates], family_of(job.params).metrics(0))
    initial = load_model(job.initial_model) if job.initial_model else None
    training = _open(runtime, job.data, job.columns)
    vector = initial.design.lone_vector if initial else None
    if vector and vector.index_base == 0 and training.options.index_base is None:  # Index 0 need not occur every day.
        training = replace(training, options=replace(training.options, index_base=0))
    validation = _open_validation(runtime, job, training) if job.hold_out.validation else None
    return TrainingFiles(training, validation, initial, _champion(job, runtime.reporter))


def _open(runtime: Runtime, data: Sequence[Data], options: ColumnOptions) -> Input:
    names = [options.label_col or DEFAULT_LABEL, options.weight_col, *options.id_cols, *options.feature_cols]
    return runtime.open(data, [*names, *named_columns(options, runtime.read), *runtime.read.folder_columns])


def _open_validation(runtime: Runtime, job: TrainJob, training: Input) -> Input:
    """Opens --validation as for scoring: a column that came from folder names may stand anywhere, or be absent."""
    in_folders = tuple(column.name for column in training.schemas[0].columns if column.origin is Origin.FOLDER)
    read = replace(runtime.read, delta_version=None, folder_columns=in_folders)
    return _open(replace(runtime, read=read), job.hold_out.validation, job.columns)


def _champion(job: TrainJob, reporter: Reporter) -> Model | None:
    hold_out = job.hold_out
    if hold_out.champion is None:
        return None
    if hold_out.champion_is_output and is_absent(hold_out.champion):
        reporter.warn(
            f"There is no champion at {hold_out.champion} yet, so nothing is compared and {flag('min-gain')} passes."
        )
        return None
    if not (hold_out.validation or hold_out.validation_fraction):
        reporter.warn("With no hold-out, the champion is compared on the training rows, which favour the new model.")
    return load_champion(hold_out.champion, family_of(job.params))
