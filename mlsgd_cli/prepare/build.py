"""The steps from a training job to a `TrainingSet`: open its files, and then read and encode them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mlsgd_cli.columns.census import Finding
from mlsgd_cli.columns.roles import DEFAULT_LABEL
from mlsgd_cli.core import Reporter, SettingError, flag, quoted
from mlsgd_cli.data import Ints, Origin
from mlsgd_cli.data.formula import NO_COMPUTED_COLUMNS, ComputedColumns
from mlsgd_cli.families.checks import checked_job
from mlsgd_cli.families.registry import family_of
from mlsgd_cli.metrics.gates import check_metric_names
from mlsgd_cli.model import Model, Weights
from mlsgd_cli.monitoring.profiling import profile_columns
from mlsgd_cli.prepare.encoding import encode, unfitted_model
from mlsgd_cli.prepare.folds import FoldPlan
from mlsgd_cli.prepare.survey import Survey, divided_anew, learn_design, survey_input
from mlsgd_cli.prepare.training_set import FoldRecipe, TrainingSet
from mlsgd_cli.prepare.warm_start import starting_point
from mlsgd_cli.runtime import Input, Runtime
from mlsgd_cli.saving.folders import is_absent, load_model
from mlsgd_cli.saving.provenance import inputs_of
from mlsgd_cli.scoring.champion import Champion, load_champion, with_champion
from mlsgd_cli.scoring.measuring import EvaluationSet
from mlsgd_cli.scoring.reader import ExtraColumns, ModelReader, date_formats
from mlsgd_cli.settings.columns import ColumnOptions
from mlsgd_cli.settings.deciding import HoldOut
from mlsgd_cli.settings.jobs import TrainJob
from mlsgd_cli.settings.values import Data
from mlsgd_cli.terms import Design, Levels
from mlsgd_cli.terms.date_columns import with_training_zone
from mlsgd_cli.terms.request import named_columns
from mlsgd_cli.training.fit import memory_needed


def build_training_set(runtime: Runtime, job: TrainJob, folds: int = 1) -> TrainingSet:
    """Read and check all that a fit needs, the --validation file too, so that no fault waits until after the fit."""
    job, reporter = checked_job(job), runtime.reporter
    if job.hold_out.horizon and folds == 1:
        raise SettingError(f"{flag('horizon')} is the length of each fold: add {flag('folds')}.")
    gated = [gate.metric for gate in job.hold_out.gates]
    check_metric_names(gated, family_of(job.params).metrics(0))

    # All that the job names is opened first, so that a wrong name shows before any row is read.
    initial = load_model(job.initial_model) if job.initial_model else None
    training = _open_training(runtime, job, initial)
    validation = _open_validation(runtime, job, training) if job.hold_out.validation else None
    champion = _champion(job, reporter)
    if job.hold_out.refit and validation and not (training.rereadable and validation.rereadable):
        raise SettingError(
            f"With {flag('validation')}, {flag('refit')} reads both inputs again, which a pipe does not allow. "
            f"Give files, or use {flag('validation-fraction')}."
        )

    plan = FoldPlan(job.hold_out.validation_fraction or 0.0, folds, job.hold_out.horizon)
    auto, recipes = None, list[FoldRecipe]()
    if job.auto:
        from mlsgd_cli.prepare.auto_search import choose_terms

        def with_gaps(values: Sequence[str]) -> Runtime:
            return replace(runtime, read=runtime.read.with_null_values(tuple(values)))

        job, searched, auto, recipes = choose_terms(
            runtime, training, job, plan, lambda gaps: _open_training(with_gaps(gaps), job, initial)
        )
        if validation and searched is not training:
            validation = _open_validation(with_gaps(searched.options.null_values), job, searched)
        training = searched

    # The champion scores the input that the new model will be judged on, as that is read.
    extra = ExtraColumns(label_col=job.columns.label_col, weight_col=job.columns.weight_col, kept=job.columns.id_cols)
    validation_input = validation
    if validation:
        validation = with_champion(validation, champion, extra, reporter)
    else:
        training = with_champion(training, champion, replace(extra, drop_cols=job.columns.drop_cols), reporter)

    survey = survey_input(runtime, training, job, FoldPlan(plan.fraction) if recipes else plan)
    if job.hold_out.refit and validation_input:
        validation_input.splits(survey.request.reading)  # This refuses a column that the refit would miss.
    data = _encoded(runtime, survey, job, 1 if recipes else folds)
    model = data.unfitted
    check_metric_names(gated, model.metric_names)
    if job.hold_out.choose_threshold and model.classes != 2:
        raise SettingError(f"{flag('choose-threshold')} needs two classes, and there are {model.classes}.")
    data = replace(
        data,
        start=starting_point(initial, model, reporter) if initial else None,
        champion=Champion.of(champion, model, reporter) if champion else None,
        validation=_read_validation(runtime, validation, model) if validation else None,
        validation_input=validation_input,
        auto=auto,
        fold_recipes=recipes or data.fold_recipes,
    )
    reporter.finished("reading")
    return data


def with_hold_out_learned(runtime: Runtime, data: TrainingSet) -> TrainingSet:
    """Return the training rows and the hold-out's as one set, whose terms are learned from them all."""
    survey, job = data.survey, replace(data.job, hold_out=HoldOut())
    data.blocks.discard()
    quiet = replace(runtime, reporter=Reporter())  # The first fit has said what there is to say of these rows.
    if other := data.validation_input:
        survey.rows.discard()
        first = survey.source
        source = replace(first, tables=[*first.tables, *other.tables], stamps={**first.stamps, **other.stamps})
        zoned = partial(with_training_zone, schemas=source.schemas, reporter=runtime.reporter)
        request = replace(survey.request, terms=tuple(term.mapped(zoned) for term in survey.request.terms))
        whole = survey_input(quiet, source, job, labels=survey.labels, request=request)
    else:
        whole = divided_anew(survey, FoldPlan(), quiet.reporter)
        survey.rows.discard()
    again = _encoded(quiet, whole, job, 1)
    if data.start:
        initial = replace(data.unfitted, weights=Weights(data.unfitted.weights.columns, *data.start))
        again = replace(again, start=starting_point(initial, again.unfitted, quiet.reporter))
    return again


def _open(
    runtime: Runtime, data: Sequence[Data], options: ColumnOptions, saved: ComputedColumns = NO_COMPUTED_COLUMNS
) -> Input:
    names = [options.label_col or DEFAULT_LABEL, options.weight_col, *options.id_cols, *options.feature_cols]
    return runtime.open(data, [*names, *named_columns(options, runtime.read), *runtime.read.folder_columns], saved)


def _open_training(runtime: Runtime, job: TrainJob, initial: Model | None) -> Input:
    training = _open(runtime, job.data, job.columns)
    vector = initial.design.lone_vector if initial else None
    if vector and vector.index_base == 0 and training.options.index_base is None:  # Index 0 need not occur every day.
        return replace(training, options=replace(training.options, index_base=0))
    return training


def _open_validation(runtime: Runtime, job: TrainJob, training: Input) -> Input:
    """Open --validation as for scoring: a column that came from folder names may stand anywhere, or be absent."""
    in_folders = tuple(column.name for column in training.schemas[0].columns if column.origin is Origin.FOLDER)
    read = replace(
        runtime.read, delta_version=None, folder_columns=in_folders, date_formats=date_formats((), training.computed)
    )
    return _open(replace(runtime, read=read), job.hold_out.validation, job.columns, training.computed)


def _champion(job: TrainJob, reporter: Reporter) -> Model | None:
    hold_out = job.hold_out
    if hold_out.champion is None:
        return None
    if hold_out.champion_is_output and is_absent(hold_out.champion):
        reporter.warn(
            f"There is no champion at {hold_out.champion} yet, so nothing is compared and {flag('min-gain')} passes."
        )
        return None
    if not hold_out.has_rows:
        reporter.warn("With no hold-out, the champion is compared on the training rows, which favour the new model.")
    return load_champion(hold_out.champion, family_of(job.params))


def _encoded(runtime: Runtime, survey: Survey, job: TrainJob, folds: int) -> TrainingSet:
    design = learn_design(survey, runtime.reporter)
    profile = profile_columns(survey.rows, design)
    provenance = {"inputs": inputs_of(survey.source, survey.rows)}
    latest = survey.split.latest_time(survey.findings, survey.frames)

    def model_for(columns: Ints | None) -> Model:
        model = unfitted_model(survey, design, job, runtime.reporter, columns)
        runtime.engine.reserve(*memory_needed(len(model.weights.columns), model.classes, job.params))
        return replace(model, profile=profile, provenance=provenance, latest=latest)

    folds_learn_terms = folds > 1 and bool(
        job.columns.term or (job.hold_out.folds and _depends_on_rows(design, survey))
    )
    keeps_cells = folds_learn_terms or (job.hold_out.refit and survey.held_out_rows > 0)
    unfitted, blocks = encode(survey, design, model_for, keeps_cells=keeps_cells)
    recipes = [FoldRecipe(job, survey)] * folds if folds_learn_terms else []
    data = TrainingSet(job, unfitted, blocks, survey.held_out_rows, survey, recipes)
    if job.standard_errors:
        from mlsgd_cli.prepare.redundancy import without_redundant

        return without_redundant(runtime, data)
    return data


def _depends_on_rows(design: Design, survey: Survey) -> bool:
    """Whether plain columns would be encoded otherwise from other rows: by another mean, or other commonest levels."""
    has_gaps = any(survey.findings.census.counts[Finding.GAP, column] for column in design.filled_columns)
    return has_gaps or any(isinstance(term, Levels) and term.size >= term.most for term in design.terms)


def _read_validation(runtime: Runtime, source: Input, model: Model) -> EvaluationSet:
    schema, weight = source.schemas[0], model.weight_col
    if weight and schema.find(weight) is None:
        runtime.reporter.warn(f"{schema.source} has no column {quoted(weight)}, so its rows count equally.")
        weight = None
    extra = ExtraColumns(labelled=True, weight_col=weight, class_weights=model.class_weights)
    reader = ModelReader.of(model, source, extra, runtime.reporter)
    return EvaluationSet(schema.source, *reader.load(runtime, source, "Validation: "))
