"""The steps from a training job to a `TrainingSet`: open its files, and then read and encode them."""

from collections.abc import Sequence
from dataclasses import replace

from mlsgd_cli.columns.roles import DEFAULT_LABEL
from mlsgd_cli.core import Reporter, SettingError, flag, quoted
from mlsgd_cli.data import Ints, Origin
from mlsgd_cli.families.checks import checked_job
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.metrics.gates import check_metric_names
from mlsgd_cli.model import Model
from mlsgd_cli.monitoring.profiling import profile_columns
from mlsgd_cli.prepare.encoding import encode, unfitted_model
from mlsgd_cli.prepare.survey import learn_design, survey_input
from mlsgd_cli.prepare.training_set import TrainingSet
from mlsgd_cli.prepare.warm_start import starting_point
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.saving.folders import is_absent, load_model
from mlsgd_cli.saving.provenance import inputs_of
from mlsgd_cli.scoring.champion import Champion, load_champion, with_champion
from mlsgd_cli.scoring.measuring import EvaluationSet
from mlsgd_cli.scoring.reader import ExtraColumns, ModelReader
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.jobs import TrainJob
from mlsgd_cli.settings.values import Data
from mlsgd_cli.terms.request import named_columns
from mlsgd_cli.training.fit import memory_needed


def build_training_set(runtime: Runtime, job: TrainJob, folds: int = 1) -> TrainingSet:
    """Read and check all that a fit needs, the --validation file too, so that no fault waits until after the fit."""
    job, reporter = checked_job(job), runtime.reporter
    gated = [gate.metric for gate in job.hold_out.gates]
    check_metric_names(gated, family_of(job.params).metrics(0))

    # All that the job names is opened first, so that a wrong name shows before any row is read.
    initial = load_model(job.initial_model) if job.initial_model else None
    training = _open_training(runtime, job, initial)
    validation = _open_validation(runtime, job, training) if job.hold_out.validation else None
    champion = _champion(job, reporter)

    auto = None
    if job.auto:
        from mlsgd_cli.prepare.auto_search import choose_terms

        def with_gaps(values: Sequence[str]) -> Runtime:
            return replace(runtime, read=runtime.read.with_null_values(tuple(values)))

        job, searched, auto = choose_terms(
            runtime, training, job, lambda gaps: _open_training(with_gaps(gaps), job, initial)
        )
        if validation and searched is not training:
            validation = _open_validation(with_gaps(searched.options.null_values), job, searched)
        training = searched

    # The champion scores the input that the new model will be judged on, as that is read.
    extra = ExtraColumns(label_col=job.columns.label_col, weight_col=job.columns.weight_col, kept=job.columns.id_cols)
    if validation:
        validation = with_champion(validation, champion, extra, reporter)
    else:
        training = with_champion(training, champion, replace(extra, drop_cols=job.columns.drop_cols), reporter)

    data = _read_and_encode(runtime, training, job, folds)
    if job.standard_errors:
        from mlsgd_cli.prepare.redundancy import without_redundant

        data = without_redundant(runtime, data)
    model = data.unfitted
    check_metric_names(gated, model.metric_names)
    if job.hold_out.choose_threshold and model.classes != 2:
        raise SettingError(f"{flag('choose-threshold')} needs two classes, and there are {model.classes}.")
    data = replace(
        data,
        start=starting_point(initial, model, reporter) if initial else None,
        champion=Champion.of(champion, model, reporter) if champion else None,
        validation=_read_validation(runtime, validation, model) if validation else None,
        auto=auto,
    )
    reporter.finished("reading")
    return data


def _open(runtime: Runtime, data: Sequence[Data], options: ColumnOptions) -> Input:
    names = [options.label_col or DEFAULT_LABEL, options.weight_col, *options.id_cols, *options.feature_cols]
    return runtime.open(data, [*names, *named_columns(options, runtime.read), *runtime.read.folder_columns])


def _open_training(runtime: Runtime, job: TrainJob, initial: Model | None) -> Input:
    training = _open(runtime, job.data, job.columns)
    vector = initial.design.lone_vector if initial else None
    if vector and vector.index_base == 0 and training.options.index_base is None:  # Index 0 need not occur every day.
        return replace(training, options=replace(training.options, index_base=0))
    return training


def _open_validation(runtime: Runtime, job: TrainJob, training: Input) -> Input:
    """Open --validation as for scoring: a column that came from folder names may stand anywhere, or be absent."""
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


def _read_and_encode(runtime: Runtime, source: Input, job: TrainJob, folds: int) -> TrainingSet:
    survey = survey_input(runtime, source, job, folds)
    design = learn_design(survey, runtime.reporter)
    profile = profile_columns(survey.rows, design)
    provenance = {"inputs": inputs_of(source, survey.rows)}

    def model_for(columns: Ints | None) -> Model:
        model = unfitted_model(survey, design, job, runtime.reporter, columns)
        runtime.engine.reserve(*memory_needed(len(model.weights.columns), model.classes, job.params))
        return replace(model, profile=profile, provenance=provenance)

    folds_learn_terms = folds > 1 and bool(job.columns.term)
    unfitted, blocks = encode(survey, design, model_for, keeps_cells=folds_learn_terms)
    return TrainingSet(job, unfitted, blocks, survey.held_out_rows, survey if folds_learn_terms else None)


def _read_validation(runtime: Runtime, source: Input, model: Model) -> EvaluationSet:
    schema, weight = source.schemas[0], model.weight_col
    if weight and schema.find(weight) is None:
        runtime.reporter.warn(f"{schema.source} has no column {quoted(weight)}, so its rows count equally.")
        weight = None
    extra = ExtraColumns(labelled=True, weight_col=weight, class_weights=model.class_weights)
    reader = ModelReader.of(model, source, extra, runtime.reporter)
    return EvaluationSet(schema.source, *reader.load(runtime, source, "Validation: "))
