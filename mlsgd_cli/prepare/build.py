"""The steps from opened files to a `TrainingSet`."""

from dataclasses import replace

from mlsgd_cli.core.array_types import Ints
from mlsgd_cli.core.errors import UsageError, flag, quoted
from mlsgd_cli.core.reporter import Reporter
from mlsgd_cli.metrics.gates import check_metric_names
from mlsgd_cli.model import Model
from mlsgd_cli.monitoring.profiling import profile_columns
from mlsgd_cli.prepare.encoding import encode
from mlsgd_cli.prepare.inputs import TrainingFiles
from mlsgd_cli.prepare.survey import learn_design, survey_input
from mlsgd_cli.prepare.training_set import TrainingSet
from mlsgd_cli.prepare.unfitted import unfitted_model
from mlsgd_cli.prepare.warm_start import starting_point
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.saving.provenance import inputs_of
from mlsgd_cli.scoring.champion import Champion, with_champion
from mlsgd_cli.scoring.measuring import EvaluationSet
from mlsgd_cli.scoring.reader import ExtraColumns, ModelReader
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.jobs import TrainJob
from mlsgd_cli.training.fit import memory_needed


def build_training_set(runtime: Runtime, files: TrainingFiles, job: TrainJob, folds: int = 1) -> TrainingSet:
    """Reads and checks all that a fit needs, the --validation file too, so that no fault waits until after the fit."""
    reporter = runtime.reporter
    files = _with_champion_margins(files, job.columns, reporter)
    data = _read_and_encode(runtime, files.training, job, folds)
    if job.standard_errors:
        from mlsgd_cli.prepare.redundancy import without_redundant

        data = without_redundant(runtime, data)
    model = data.unfitted
    check_metric_names([gate.metric for gate in job.hold_out.gates], model.metric_names)
    if job.hold_out.choose_threshold and model.classes != 2:
        raise UsageError(f"{flag('choose-threshold')} needs two classes, and there are {model.classes}.")
    data = replace(
        data,
        start=starting_point(files.initial_model, model, reporter) if files.initial_model else None,
        champion=Champion.facing(model, files.champion, reporter) if files.champion else None,
        validation=_read_validation(runtime, files.validation, model) if files.validation else None,
    )
    reporter.finished("reading")
    return data


def _with_champion_margins(files: TrainingFiles, options: ColumnOptions, reporter: Reporter) -> TrainingFiles:
    """Has the champion score the input that the new model will be judged on, as that is read."""
    extra = ExtraColumns(label_col=options.label_col, weight_col=options.weight_col, kept=options.id_cols)
    if files.validation:
        return replace(files, validation=with_champion(files.validation, files.champion, extra, reporter))
    extra = replace(extra, drop_cols=options.drop_cols)
    return replace(files, training=with_champion(files.training, files.champion, extra, reporter))


def _read_and_encode(runtime: Runtime, source: Input, job: TrainJob, folds: int) -> TrainingSet:
    survey = survey_input(runtime, source, job, folds)
    design = learn_design(survey, source, runtime.reporter)
    profile = profile_columns(survey.rows, design)
    provenance = {"inputs": inputs_of(source, survey.rows)}

    def model_for(columns: Ints | None) -> Model:
        model = unfitted_model(survey, design, source, job, runtime.reporter, columns)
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
